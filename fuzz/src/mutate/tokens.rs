//! Changes a module's text by tokens, types and lines, without parsing it. The verifier is left to
//! judge the result.

use std::ops::Range;

use fastrand::Rng;
use sheaf::Pipeline;
use sheaf_core::ir::Intrinsic;

use super::vocabulary::*;
use crate::targets::verifier::SETTINGS;

/// One change to a module, or now and then a new one from the generator.
pub fn text(bytes: &[u8], random: &mut Rng) -> Option<Vec<u8>> {
    const ATTEMPTS: usize = 10;
    if random.u8(..100) == 0 {
        let choices = Vec::from_iter((0..random.usize(50..500)).map(|_| random.u8(..)));
        return Some(crate::generate::module(&choices).into_bytes());
    }
    let text = str::from_utf8(bytes).ok()?;
    let tokens = tokenize(text);
    let mut editor = Editor {
        text,
        tokens: &tokens,
        random,
    };
    let changed = (0..ATTEMPTS).find_map(|_| editor.change().filter(|it| it != text));
    changed.map(String::into_bytes)
}

/// `first` with a line of `second` put into it, or followed by all of `second` under other names.
pub fn mix(first: &[u8], second: &[u8], seed: u32) -> Vec<u8> {
    let random = &mut Rng::with_seed(seed.into());
    let [first, second] = [first, second].map(String::from_utf8_lossy);
    let mut lines = Vec::from_iter(first.lines().map(str::to_owned));
    if random.u8(..8) > 0 {
        let line = random.choice(Vec::from_iter(second.lines())).unwrap_or("");
        lines.insert(random.usize(..=lines.len()), line.into());
    } else {
        let is_new = |line: &&str| !line.starts_with("declare") || !first.contains(*line);
        let rename = |line: &str| line.replace('@', "@x").replace("@xllvm.", "@llvm.");
        lines.extend(second.lines().filter(is_new).map(rename));
    }
    lines.join("\n").into_bytes()
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Local,
    Global,
    Metadata,
    Number,
    String,
    Type,
    Other,
}

#[derive(Clone)]
struct Token {
    kind: Kind,
    range: Range<usize>,
}

/// A vector type or a pointer with its address space is one token. Comments are left out.
fn tokenize(text: &str) -> Vec<Token> {
    let is_name = |it: char| it.is_ascii_alphanumeric() || "_.$-".contains(it);
    let (mut tokens, mut start) = (Vec::new(), 0);
    while let Some(first) = text[start..].chars().next() {
        let rest = &text[start + first.len_utf8()..];
        let through = |end| rest.find(end).map_or(rest.len(), |it| it + 1);
        let name = rest.find(|it| !is_name(it)).unwrap_or(rest.len());
        let starts_with_digit = rest.starts_with(|it: char| it.is_ascii_digit());
        let (kind, length) = match first {
            ';' => (None, through('\n')),
            _ if first.is_whitespace() => (None, 0),
            '"' => (Some(Kind::String), through('"')),
            '%' => (Some(Kind::Local), name),
            '@' => (Some(Kind::Global), name),
            '!' if name > 0 => (Some(Kind::Metadata), name),
            '0'..='9' | '-' => (Some(Kind::Number), name),
            '<' if starts_with_digit => (Some(Kind::Type), through('>')),
            'p' if rest.starts_with("tr addrspace(") => (Some(Kind::Type), through(')')),
            'i' if starts_with_digit => (Some(Kind::Type), name),
            _ if is_name(first) => {
                let word = &text[start..=start + name];
                let is_type = word == "void" || SCALARS.split('|').any(|it| it == word);
                (Some(if is_type { Kind::Type } else { Kind::Other }), name)
            }
            _ => (Some(Kind::Other), 0),
        };
        let range = start..start + first.len_utf8() + length;
        start = range.end;
        tokens.extend(kind.map(|kind| Token { kind, range }));
    }
    tokens
}

/// The element type of a vector type and what precedes it, such as `<4 x `.
fn as_vector(ty: &str) -> Option<(&str, &str)> {
    let inside = ty.strip_suffix('>').filter(|_| ty.starts_with('<'))?;
    Some(inside.split_at(inside.rfind("x ")? + 2))
}

struct Editor<'a> {
    text: &'a str,
    tokens: &'a [Token],
    random: &'a mut Rng,
}

impl<'a> Editor<'a> {
    fn change(&mut self) -> Option<String> {
        match self.random.u8(..100) {
            0..14 => self.swap_token(),
            14..22 => self.use_constant(),
            22..30 => self.use_relative(),
            30..42 => self.add_sequel(),
            42..46 => self.add_ending(),
            46..58 => self.change_type(),
            58..76 => self.add_detour(),
            76..82 => self.add_statement(),
            82..90 => self.change_lines(),
            90..92 => self.drop_tokens(),
            92..96 => Some(self.choose_settings()),
            _ => Some(self.choose_passes()),
        }
    }

    fn word(&self, index: usize) -> &'a str {
        let token = self.tokens.get(index);
        token.map_or("", |it| &self.text[it.range.clone()])
    }

    /// A random token that is wanted.
    fn find(&mut self, is_wanted: impl Fn(&Self, usize) -> bool) -> Option<usize> {
        let wanted = Vec::from_iter((0..self.tokens.len()).filter(|&it| is_wanted(self, it)));
        self.random.choice(wanted)
    }

    /// A token of a kind, most often one that is close to `index`.
    fn find_near(&mut self, index: usize, kind: Kind) -> Option<usize> {
        let reach = 12 << self.random.u32(..7);
        self.find(|it, other| it.tokens[other].kind == kind && other.abs_diff(index) < reach)
    }

    fn pick(&mut self, list: &'static str) -> &'static str {
        let entries = Vec::from_iter(list.split('|'));
        entries[self.random.usize(..entries.len())]
    }

    fn any_type(&mut self) -> String {
        let scalar = self.pick(SCALARS);
        match self.random.u8(..20) {
            0 => self.pick(ODD_TYPES).into(),
            1..10 => self.pick(COMPOUNDS).replace('T', scalar),
            _ => scalar.into(),
        }
    }

    fn replace(&self, range: Range<usize>, new: &str) -> String {
        [&self.text[..range.start], new, &self.text[range.end..]].concat()
    }

    fn replace_token(&self, index: usize, new: &str) -> String {
        self.replace(self.tokens[index].range.clone(), new)
    }

    /// The line that holds a token, without its end.
    fn line_of(&self, index: usize) -> Range<usize> {
        let (before, after) = self.text.split_at(self.tokens[index].range.start);
        let start = before.rfind('\n').map_or(0, |it| it + 1);
        start..before.len() + after.find('\n').unwrap_or(after.len())
    }

    /// Whether the token is a value that follows its type.
    fn is_operand(&self, index: usize) -> bool {
        use Kind::*;
        let is_value = matches!(self.tokens[index].kind, Local | Global | Number);
        is_value && index > 0 && self.tokens[index - 1].kind == Type
    }

    /// Fills in a template of the vocabulary, for use at the token `index`.
    fn fill(&mut self, template: &str, index: usize) -> Option<String> {
        let reach = if self.is_operand(index) { 1 } else { 60 };
        let operand = self.find(|it, at| at <= index && index - at < reach && it.is_operand(at));
        let (ty, value) = operand.map_or(("i32", "0"), |at| (self.word(at - 1), self.word(at)));
        let (shape, element) = as_vector(ty).unwrap_or(("", ty));
        let shaped = |scalar: &str| match shape {
            "" => scalar.to_owned(),
            _ => format!("{shape}{scalar}>"),
        };
        let (any, alike) = (self.any_type(), shaped(self.pick(SCALARS)));
        let (mut filled, mut last) = (String::new(), ' ');
        for letter in template.chars() {
            // The capitals inside a hexadecimal number or a string stand for themselves.
            let is_inside = last.is_ascii_alphanumeric() || last == '"';
            last = letter;
            filled += &match letter {
                _ if is_inside && letter != ';' => letter.into(),
                ';' => "\n".into(),
                'T' => ty.into(),
                'V' => value.into(),
                'E' => element.into(),
                'B' => shaped("i1"),
                'U' => any.clone(),
                'W' => alike.clone(),
                'N' => format!("n{}", self.text.len()),
                'K' => self.pick(NUMBERS).into(),
                'C' => self.pick(CASTS).into(),
                'I' => format!("llvm.{}", self.random.choice(Intrinsic::ALL)?.stem()),
                'G' => {
                    let is_own = |it: &Self, at| {
                        it.word(at).starts_with('@') && !it.word(at).starts_with("@llvm.")
                    };
                    let global = self.find(is_own)?;
                    self.word(global)[1..].into()
                }
                'L' => {
                    let is_near = |at: usize| at.abs_diff(index) < 150;
                    let label = self.find(|it, at| it.word(at) == "label" && is_near(at))?;
                    self.word(label + 1).into()
                }
                _ => letter.into(),
            };
        }
        Some(filled)
    }

    /// Puts another name, type or number of the module in a token's place.
    fn swap_token(&mut self) -> Option<String> {
        let index =
            self.find(|it, at| it.tokens[at].kind != Kind::Other && it.word(at + 1) != "=")?;
        let other = match self.word(index.wrapping_sub(1)) {
            "label" => {
                1 + self.find(|it, at| it.word(at) == "label" && at.abs_diff(index) < 150)?
            }
            _ => self.find_near(index, self.tokens[index].kind)?,
        };
        Some(self.replace_token(index, self.word(other)))
    }

    fn use_constant(&mut self) -> Option<String> {
        use Kind::*;
        let is_value = |it: &Self, at: usize| {
            matches!(it.tokens[at].kind, Local | Global | Number | Metadata)
                && it.word(at + 1) != "="
        };
        let index = self.find(is_value)?;
        let list = if self.random.bool() {
            NUMBERS
        } else {
            CONSTANTS
        };
        let constant = match self.tokens[index].kind {
            Metadata => self.pick("null|!{}|!\"s\"|!{null}|!{i32 1}|i64 0|!DIExpression()"),
            _ => self.pick(list),
        };
        let constant = self.fill(constant, index)?;
        Some(self.replace_token(index, &constant))
    }

    /// Puts a word of the same family in a word's place, or one intrinsic in another's.
    fn use_relative(&mut self) -> Option<String> {
        if self.random.u8(..5) == 0 {
            let index = self.find(|it, at| it.word(at).starts_with("@llvm."))?;
            return Some(
                self.text
                    .replace(self.word(index), &self.fill("@I", index)?),
            );
        }
        let family = *self.random.choice(FAMILIES)?;
        let members = Vec::from_iter(family.split('|'));
        let index = self.find(|it, at| members.contains(&it.word(at)))?;
        let relative = self.pick(family);
        Some(self.replace_token(index, relative))
    }

    fn add_sequel(&mut self) -> Option<String> {
        let (leaders, sequels) = *self.random.choice(SEQUELS)?;
        let leaders = Vec::from_iter(leaders.split('|'));
        let index = self.find(|it, at| leaders.contains(&it.word(at)))?;
        let sequel = self.pick(sequels);
        let longer = format!("{} {}", self.word(index), self.fill(sequel, index)?);
        Some(self.replace_token(index, &longer))
    }

    fn add_ending(&mut self) -> Option<String> {
        let index = self.find(|_, _| true)?;
        let (ending, end) = (self.pick(ENDINGS), self.line_of(index).end);
        let ending = self.fill(ending, index)?;
        Some(self.replace(end..end, &ending))
    }

    /// Changes every mention of a type, and spells the numbers on those lines to suit.
    fn change_type(&mut self) -> Option<String> {
        let index = self.find(|it, at| it.tokens[at].kind == Kind::Type)?;
        let (old, new) = (self.word(index), self.any_type());
        let element = as_vector(&new).map_or(&*new, |it| it.1);
        let (mut changed, mut copied, mut latest_type) = (String::new(), 0, "");
        for (at, token) in self.tokens.iter().enumerate() {
            let word = self.word(at);
            let before = self.word(at.wrapping_sub(1));
            let is_literal = (token.kind == Kind::Number || word == "null")
                && latest_type == old
                && (before == old || before == "," || before == "[" && self.word(at + 1) == ",");
            let replacement = if token.kind == Kind::Type {
                latest_type = word;
                (word == old).then(|| new.clone())
            } else {
                is_literal.then(
                    || match element.starts_with('i') && word.parse::<i128>().is_ok() {
                        true if element == new => word.into(),
                        true => format!("splat ({element} {word})"),
                        false => "zeroinitializer".into(),
                    },
                )
            };
            if let Some(replacement) = replacement {
                changed.extend([&self.text[copied..token.range.start], &replacement]);
                copied = token.range.end;
            }
        }
        Some(changed + &self.text[copied..])
    }

    fn find_operand_in_body(&mut self) -> Option<usize> {
        self.find(|it, at| it.is_operand(at) && it.text[it.line_of(at)].starts_with([' ', '%']))
    }

    /// Sends an operand through some new instructions.
    fn add_detour(&mut self) -> Option<String> {
        let index = self.find_operand_in_body()?;
        let detour = self.pick(DETOURS);
        let (lines, result) = (self.fill(detour, index)?, self.fill("%N", index)?);
        let mut changed = self.replace_token(index, &result);
        changed.insert_str(self.line_of(index).start, &indent(&lines));
        Some(changed)
    }

    fn add_statement(&mut self) -> Option<String> {
        let index = self.find_operand_in_body()?;
        let (statement, start) = (self.pick(STATEMENTS), self.line_of(index).start);
        let lines = self.fill(statement, index)?;
        Some(self.replace(start..start, &indent(&lines)))
    }

    fn change_lines(&mut self) -> Option<String> {
        let mut lines = Vec::from_iter(self.text.lines());
        let from = self.random.choice(0..lines.len())?;
        let to = from.saturating_add_signed(self.random.isize(-8..8));
        let (to, line) = (to.min(lines.len() - 1), lines[from]);
        let copy = match line.split_once(" = ") {
            Some((name, rest)) => format!("{name}.{} = {rest}", self.text.len()),
            None => line.into(),
        };
        match self.random.u8(..4) {
            0 => drop(lines.remove(from)),
            1 => lines.insert(to, &copy),
            2 => lines.swap(from, to),
            _ => {
                lines.remove(from);
                lines.insert(to, line);
            }
        }
        Some(lines.join("\n"))
    }

    fn drop_tokens(&mut self) -> Option<String> {
        let first = self.find(|_, _| true)?;
        let last = self.tokens.get(first + self.random.usize(..4))?;
        Some(self.replace(self.tokens[first].range.start..last.range.end, ""))
    }

    fn choose_settings(&mut self) -> String {
        let chosen = SETTINGS.iter().filter(|_| self.random.u8(..6) == 0);
        let words = Vec::from_iter(chosen.map(|it| it.0)).join(" ");
        self.with_directive("; settings:", Some(&words))
    }

    fn choose_passes(&mut self) -> String {
        let passes = Vec::from_iter(Pipeline::known_passes());
        let chosen = (0..self.random.u8(..5)).map(|_| passes[self.random.usize(..passes.len())]);
        let list = Vec::from_iter(chosen).join(",");
        self.with_directive("; passes:", Some(&*list).filter(|it| !it.is_empty()))
    }

    fn with_directive(&self, name: &str, value: Option<&str>) -> String {
        let directive = value.map(|value| format!("{name} {value}"));
        let others = self.text.lines().filter(|line| !line.starts_with(name));
        Vec::from_iter(directive.as_deref().into_iter().chain(others)).join("\n")
    }
}

fn indent(lines: &str) -> String {
    format!("  {}\n", lines.replace('\n', "\n  "))
}
