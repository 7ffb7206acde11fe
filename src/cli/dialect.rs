//! The way that LLVM's tools are called: one dash or two, response files, and flags that mean
//! nothing to Sheaf.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use sheaf::Error;

/// The flags that cannot change what the output does: they tune or check LLVM's own algorithms,
/// grant a freedom that Sheaf does not use, or ask for what it does anyway.
///
/// `name` is a switch, `name=` takes any value, and `name=value` is accepted with that value only.
const WITHOUT_EFFECT: &[&str] = &[
    // Checks and reports.
    "color",
    "disable-verify",
    "fatal-warnings",
    "no-warn",
    "stats",
    "verify-analysis-invalidation",
    "verify-dom-info",
    "verify-loop-info",
    "verify-memoryssa",
    "verify-regalloc",
    "verify-scev",
    // The form of the output.
    "addrsig",
    "asm-verbose",
    "discard-value-names",
    "dwarf-directory",
    "non-global-value-max-name-size=",
    "preserve-bc-uselistorder",
    "preserve-ll-uselistorder",
    "unique-section-names",
    // Tuning.
    "aa-pipeline=",
    "align-loops=",
    "debugger-tune=",
    "disable-block-placement",
    "disable-branch-fold",
    "disable-cgp",
    "disable-loop-unrolling",
    "disable-lsr",
    "disable-machine-cse",
    "disable-machine-licm",
    "disable-machine-sink",
    "disable-peephole",
    "disable-post-ra",
    "disable-tail-duplicate",
    "enable-misched",
    "enable-post-misched",
    "enable-scoped-noalias",
    "enable-shrink-wrap",
    "enable-tail-merge",
    "enable-tbaa",
    "fast-isel",
    "fast-isel-abort=",
    "global-isel",
    "global-isel-abort=",
    "mc-relax-all",
    "mtune=",
    "optimize-regalloc",
    "regalloc=",
    "rs4gc-clobber-non-live",
    "rs4gc-remat-derived-at-uses",
    "vectorize-loops",
    "vectorize-slp",
    "x86-relax-relocations",
    // Freedoms.
    "enable-no-infs-fp-math",
    "enable-no-nans-fp-math",
    "enable-no-signed-zeros-fp-math",
    "enable-no-trapping-fp-math",
    "enable-unsafe-fp-math",
    "fixup-allow-gcptr-in-csr",
    "fp-contract=",
    "max-registers-for-gc-values=",
    "use-registers-for-deopt-values",
    "use-registers-for-gc-values-in-landing-pad",
    // What Sheaf does anyway.
    "emulated-tls=0",
    "emulated-tls=false",
    "enable-new-pm",
    "exception-model=default",
    "exception-model=dwarf",
    "float-abi=default",
    "float-abi=hard",
    "march=x86-64",
    "no-x86-call-frame-opt",
    "opaque-pointers",
    "thread-model=posix",
    "x=ir",
    "x86-asm-syntax=att",
];

/// Replaces each `@FILE` with the words in that file, which are quoted as for a shell.
pub fn expand_response_files(
    words: impl DoubleEndedIterator<Item = OsString>,
) -> Result<Vec<OsString>, Error> {
    // Files may name each other, and so themselves.
    const MAX_FILES: usize = 1000;
    let (mut pending, mut expanded, mut files) = (Vec::from_iter(words.rev()), Vec::new(), 0);
    while let Some(word) = pending.pop() {
        let path = word.as_bytes().strip_prefix(b"@").map(OsStr::from_bytes);
        let Some(path) = path.map(Path::new).filter(|path| path.exists()) else {
            expanded.push(word);
            continue;
        };
        let refuse = |reason: &str| Error::about(path.display(), "cannot read flags", reason);
        files += 1;
        if files > MAX_FILES {
            return Err(refuse("response files name each other in a circle"));
        }
        let mut text = std::fs::read(path).map_err(|error| refuse(&error.to_string()))?;
        text.retain(|&byte| byte != b'\r');
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
        let inner = shlex::bytes::split(text).ok_or_else(|| refuse("a quote is not closed"))?;
        pending.extend(inner.into_iter().rev().map(OsString::from_vec));
    }
    Ok(expanded)
}

/// Spells the flags of `tool` as clap does, and drops those without effect.
pub fn translate(tool: &clap::Command, words: Vec<OsString>) -> Vec<OsString> {
    let mut words = words.into_iter().peekable();
    let mut translated = Vec::new();
    while let Some(word) = words.next_if(|word| word != "--") {
        let bytes = word.as_bytes();
        let flag = bytes.strip_prefix(b"--").or(bytes.strip_prefix(b"-"));
        let Some(flag) = flag.filter(|flag| !flag.is_empty()) else {
            translated.push(word);
            continue;
        };
        let text = String::from_utf8_lossy(flag);
        let (name, value) = match text.split_once('=') {
            Some((name, value)) => (name, Some(value)),
            None => (&*text, None),
        };
        let known = tool.get_arguments().find(|it| is_called(it, name));
        let following = words.peek().and_then(|it| it.to_str());
        if let (None, Some(count)) = (known, idle_words(name, value, following)) {
            words.by_ref().take(count - 1).for_each(drop);
            continue;
        }
        let is_short = name.len() == 1 || matches!(flag, [b'O', _] | [b'j', b'0'..=b'9', ..]);
        let dashes: &[u8] = if is_short { b"-" } else { b"--" };
        let mut spelled = OsString::from_vec([dashes, flag].concat());
        // Joined to its flag, a value such as `-avx` cannot be taken for a flag itself.
        if value.is_none()
            && known.is_some_and(|it| it.get_action().takes_values() && !it.is_require_equals_set())
            && let Some(value) = words.next()
        {
            spelled.push("=");
            spelled.push(value);
        }
        translated.push(spelled);
    }
    translated.extend(words);
    translated
}

fn is_called(flag: &clap::Arg, name: &str) -> bool {
    flag.get_long() == Some(name)
        || flag.get_short().is_some_and(|it| name.chars().eq([it]))
        || flag.get_all_aliases().is_some_and(|it| it.contains(&name))
}

/// How many words a flag without effect takes up, or `None` if it is not one.
fn idle_words(name: &str, value: Option<&str>, following: Option<&str>) -> Option<usize> {
    WITHOUT_EFFECT.iter().find_map(|row| {
        let rest = row.strip_prefix(name)?;
        if rest.is_empty() {
            return Some(1);
        }
        let wanted = rest.strip_prefix('=')?;
        let fits = wanted.is_empty() || wanted == value.or(following)?;
        fits.then_some(if value.is_some() { 1 } else { 2 })
    })
}
