//! The little that Sheaf knows of assembly text: its comments, strings and names.

/// `text` as the GNU assembler reads it, without comments. It is empty if nothing else was there.
///
/// LLVM's assembler also takes `//` comments, and means `noprefix` by a bare `.intel_syntax`.
pub(crate) fn normalize(mut text: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    while let [first, rest @ ..] = text {
        let line_end = || {
            text.iter()
                .position(|&it| it == b'\n')
                .unwrap_or(text.len())
        };
        let (length, is_kept) = match (first, rest) {
            (b'#', _) | (b'/', [b'/', ..]) => (line_end(), false),
            (b'/', [b'*', comment @ ..]) => {
                out.push(b' ');
                let end = comment.windows(2).position(|pair| pair == b"*/");
                (end.map_or(text.len(), |end| end + 4), false)
            }
            (b'"', _) => (1 + string_length(rest), true),
            (b'\'', [b'\\', _, b'\'', ..]) => (4, true),
            (b'\'', [_, b'\'', ..]) => (3, true),
            _ => (1, true),
        };
        let (token, rest) = text.split_at(length);
        if is_kept {
            out.extend_from_slice(token);
        }
        text = rest;
    }
    let mut lines = Vec::with_capacity(out.len());
    for line in out.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii) {
        if !line.is_empty() {
            lines.extend_from_slice(line);
            if line == b".intel_syntax" {
                lines.extend(b" noprefix");
            }
            lines.push(b'\n');
        }
    }
    lines
}

/// The length of a string after its opening quote.
fn string_length(text: &[u8]) -> usize {
    let mut is_escaped = false;
    let end = text.iter().position(|&byte| {
        let ends = byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        ends
    });
    end.map_or(text.len(), |end| end + 1)
}

pub(crate) fn contains(text: &[u8], word: &str) -> bool {
    text.windows(word.len()).any(|it| it == word.as_bytes())
}

pub(super) fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$')
}

/// Whether `name` can be written without quotes.
pub(super) fn is_plain_name(name: &[u8]) -> bool {
    !matches!(name, [] | [b'0'..=b'9' | b'$', ..] | b".") && name.iter().copied().all(is_name_byte)
}

#[cfg(test)]
mod tests {
    use super::normalize;

    #[test]
    fn comments_go_and_strings_stay() {
        assert!(normalize(b"/*%rax*/ # a\n\t// b\n").is_empty());
        let text = b".intel_syntax\n.ascii \"a#\\\"//\" // c\nmov al, '#' /* d\n */ + 1";
        let expected = b".intel_syntax noprefix\n.ascii \"a#\\\"//\"\nmov al, '#'   + 1\n";
        assert_eq!(normalize(text), expected);
    }
}
