//! A position in LLVM text, and the tokens that can be taken from it.
//!
//! There are no token objects: the grammar asks for what it expects, and a keyword test is one or
//! two wide compares. Each method that takes a token also takes the space and comments after it, so
//! the cursor always rests on the start of a token.

use std::borrow::Cow;

use memchr::{memchr, memchr2, memmem};

use crate::{Error, Origin, Result};

/// May start space or a comment.
const TRIVIA: u8 = 1;
/// May be part of a keyword.
const WORD: u8 = 2;
/// May be part of a name or label that has no quotes.
const NAME: u8 = 4;

static CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0;
    while byte < classes.len() {
        classes[byte] = match byte as u8 {
            b' ' | b'\t' | b'\r' | b'\n' | b';' | b'/' => TRIVIA,
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' => WORD | NAME,
            b'-' | b'$' | b'.' => NAME,
            _ => 0,
        };
        byte += 1;
    }
    classes
};

#[inline(always)]
fn is(class: u8, byte: u8) -> bool {
    CLASSES[usize::from(byte)] & class != 0
}

/// Whether `byte` can stand in a name without quotes.
#[inline(always)]
pub fn is_name_byte(byte: u8) -> bool {
    is(NAME, byte)
}

/// What follows a sigil such as `%` or `@`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Ident<'a> {
    Number(u32),
    Name(Cow<'a, [u8]>),
}

impl std::fmt::Display for Ident<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Number(number) => number.fmt(out),
            Self::Name(name) => String::from_utf8_lossy(name).escape_debug().fmt(out),
        }
    }
}

/// A name of at most 16 bytes, as one integer.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ShortName(u128);

impl ShortName {
    const LONGEST: usize = 16;

    /// The first `len` bytes of `text`, none of which is zero.
    #[inline(always)]
    pub fn new(text: &[u8], len: usize) -> Option<Self> {
        let unused = (1..=Self::LONGEST)
            .contains(&len)
            .then(|| 8 * (Self::LONGEST - len))?;
        Some(Self(u128::from_le_bytes(window(text)) << unused >> unused))
    }
}

/// The first `N` bytes, with zeros past the end.
#[inline(always)]
fn window<const N: usize>(text: &[u8]) -> [u8; N] {
    text.first_chunk().copied().unwrap_or_else(|| padded(text))
}

#[cold]
fn padded<const N: usize>(text: &[u8]) -> [u8; N] {
    std::array::from_fn(|index| text.get(index).copied().unwrap_or(0))
}

/// A word with `byte` in each of its lanes.
const fn lanes(byte: u8) -> u64 {
    u64::from_le_bytes([byte; 8])
}

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    text: &'a [u8],
    pub at: usize,
}

impl<'a> Cursor<'a> {
    /// A cursor on the first token at or after `at`.
    pub fn new(text: &'a [u8], at: usize) -> Self {
        let mut cursor = Self { text, at };
        cursor.skip_trivia();
        cursor
    }

    pub fn text(&self) -> &'a [u8] {
        self.text
    }

    #[inline(always)]
    pub fn rest(&self) -> &'a [u8] {
        self.text.get(self.at..).unwrap_or_default()
    }

    pub fn is_at_end(&self) -> bool {
        self.at >= self.text.len()
    }

    /// The first byte of the next token, or zero at the end.
    #[inline(always)]
    pub fn peek(&self) -> u8 {
        self.peek_at(0)
    }

    #[inline(always)]
    pub fn peek_at(&self, distance: usize) -> u8 {
        self.text.get(self.at + distance).copied().unwrap_or(0)
    }

    /// The bytes at `distance`, with zeros past the end.
    #[inline(always)]
    pub fn peek_bytes<const N: usize>(&self, distance: usize) -> [u8; N] {
        // A place fits 32 bits, which spares the sum a test for overflow.
        let start = (self.at + distance) as u32 as usize;
        match self.text.get(start..start + N) {
            Some(bytes) => window(bytes),
            None => padded(self.text.get(start..).unwrap_or_default()),
        }
    }

    /// Takes a token of `len` bytes.
    #[inline(always)]
    pub fn advance(&mut self, len: usize) {
        self.at += len;
        match self.peek_bytes(0) {
            [b' ', next] if !is(TRIVIA, next) => self.at += 1,
            [next, _] if !is(TRIVIA, next) => {}
            _ => self.skip_line_break(),
        }
    }

    /// Moves to the first token at or after `at`.
    pub fn seek(&mut self, at: usize) {
        self.at = at;
        self.skip_trivia();
    }

    /// As `skip_trivia`, but quick for what lies between two instructions.
    #[inline(never)]
    fn skip_line_break(&mut self) {
        match self.peek_bytes(0) {
            [b'\n', b' ', b' ', next] if !is(TRIVIA, next) => self.at += 3,
            [b'\n', b'\n', next, _] if !is(TRIVIA, next) => self.at += 2,
            _ => self.skip_trivia(),
        }
    }

    #[inline(never)]
    fn skip_trivia(&mut self) {
        let (text, mut at) = (self.text, self.at);
        while let Some(&byte) = text.get(at) {
            at = match byte {
                b'\n' => at + 1,
                // The comment after a label is padded out to a column.
                b' ' => {
                    let others =
                        u128::from_le_bytes(window(&text[at..])) ^ u128::from_le_bytes([b' '; 16]);
                    at + others.trailing_zeros() as usize / 8
                }
                _ if !is(TRIVIA, byte) => break,
                b';' => end_of_line(text, at),
                b'/' => match end_of_block_comment(text, at) {
                    Some(end) => end,
                    None => break,
                },
                _ => at + 1,
            };
        }
        self.at = at;
    }

    #[inline(always)]
    pub fn eat(&mut self, punctuation: u8) -> bool {
        let found = self.peek() == punctuation;
        if found {
            self.advance(1);
        }
        found
    }

    #[inline(always)]
    pub fn expect(&mut self, punctuation: u8) -> Result<()> {
        if self.eat(punctuation) {
            return Ok(());
        }
        Err(self.expected_token(&[punctuation]))
    }

    /// Takes `token`, whatever follows it.
    #[inline(always)]
    pub fn eat_bytes(&mut self, token: &str) -> bool {
        let found = self.starts_with(token);
        if found {
            self.advance(token.len());
        }
        found
    }

    /// Whether the next token is `keyword`, and not a label that starts like it.
    #[inline(always)]
    pub fn is_at(&self, keyword: &str) -> bool {
        self.starts_with(keyword) && self.ends_keyword(keyword.len())
    }

    #[inline(always)]
    pub fn starts_with(&self, token: &str) -> bool {
        let start = self.at as u32 as usize;
        self.text.get(start..start + token.len()) == Some(token.as_bytes())
    }

    #[inline(always)]
    fn ends_keyword(&self, len: usize) -> bool {
        self.peek_at(len) == b' ' || self.ends_keyword_tightly(len)
    }

    #[inline(never)]
    fn ends_keyword_tightly(&self, len: usize) -> bool {
        !is(WORD, self.peek_at(len)) && self.peek_at(self.run(NAME, len)) != b':'
    }

    #[inline(always)]
    pub fn eat_word(&mut self, keyword: &str) -> bool {
        let found = self.is_at(keyword);
        if found {
            self.advance(keyword.len());
        }
        found
    }

    #[inline(always)]
    pub fn expect_word(&mut self, keyword: &str) -> Result<()> {
        if self.eat_word(keyword) {
            return Ok(());
        }
        Err(self.expected_token(keyword.as_bytes()))
    }

    /// The distance to the first byte, at `from` or later, that is not of `class`.
    #[inline(always)]
    fn run(&self, class: u8, from: usize) -> usize {
        let mut end = from;
        loop {
            let bytes: [u8; 8] = self.peek_bytes(end);
            match bytes.iter().position(|&byte| !is(class, byte)) {
                Some(len) => return end + len,
                None => end += bytes.len(),
            }
        }
    }

    /// As `run` for [`NAME`], but quick for the long names of C++ and Rust: sixteen bytes of letters,
    /// digits and underscores are told by a few vector instructions.
    #[inline]
    fn long_name(&self) -> usize {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() | (byte == b'_');
        let mut len = 0;
        while (self.peek_bytes::<16>(len).into_iter()).fold(true, |all, it| all & is_plain(it)) {
            len += 16;
        }
        self.run(NAME, len)
    }

    /// The name without quotes at `distance` and its length, if it is short.
    #[inline(always)]
    pub fn peek_short_name(&self, distance: usize) -> Option<(ShortName, usize)> {
        let len = self.run(NAME, distance) - distance;
        Some((
            ShortName::new(self.text.get(self.at + distance..)?, len)?,
            len,
        ))
    }

    /// Whether a common type is next, and so none of the keywords that may come before one.
    #[inline(always)]
    pub fn is_at_common_type(&self) -> bool {
        matches!(
            self.peek_bytes(0),
            [b'i', b'1'..=b'9', _] | [b'p', b't', b'r'] | [b'v', b'o', _]
        )
    }

    /// The letters, digits and underscores at the cursor, which stays.
    #[inline(always)]
    pub fn peek_word(&self) -> &'a [u8] {
        &self.rest()[..self.run(WORD, 0)]
    }

    /// The bytes at the cursor that could be a name without quotes. The cursor stays.
    #[inline(always)]
    pub fn peek_name(&self) -> &'a [u8] {
        &self.rest()[..self.run(NAME, 0)]
    }

    /// Takes the next keyword if `lookup` knows it.
    #[inline]
    pub fn eat_keyword<T>(&mut self, lookup: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        let word = self.peek_word();
        if word.is_empty() || !self.ends_keyword(word.len()) {
            return None;
        }
        let found = lookup(word)?;
        self.advance(word.len());
        Some(found)
    }

    /// The value and length of the digits at `distance`. The value is right for 19 digits or fewer.
    #[inline(always)]
    pub fn peek_digits(&self, distance: usize) -> (u64, usize) {
        // Up to seven digits are converted at once, with no branch on how many there are.
        let digits = u64::from_le_bytes(self.peek_bytes(distance)) ^ lanes(b'0');
        let others = (digits | digits.wrapping_add(lanes(0x80 - 10))) & lanes(0x80);
        if others == 0 {
            return self.peek_many_digits(distance);
        }
        let len = others.trailing_zeros() as usize / 8;
        let digits = digits << 8 << (56 - 8 * len);
        let pairs = digits.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
        let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
        (fours.wrapping_mul(10_000 << 32 | 1) >> 32, len)
    }

    #[inline(never)]
    fn peek_many_digits(&self, distance: usize) -> (u64, usize) {
        let (mut value, mut len) = (0u64, 0);
        loop {
            let digit = self.peek_at(distance + len).wrapping_sub(b'0');
            if digit > 9 {
                return (value, len);
            }
            value = value.wrapping_mul(10).wrapping_add(u64::from(digit));
            len += 1;
        }
    }

    /// Takes an unsigned number that fits `T`.
    #[inline(always)]
    pub fn number<T: TryFrom<u64>>(&mut self) -> Result<T> {
        let (value, len) = match self.peek_digits(0) {
            (value, len @ 1..=19) => (value, len),
            _ => self.peek_long_number()?,
        };
        let value = T::try_from(value).map_err(|_| self.error("this number is too large"))?;
        self.advance(len);
        Ok(value)
    }

    #[cold]
    fn peek_long_number(&self) -> Result<(u64, usize)> {
        let word = self.peek_word();
        let (digits, radix) = match word.strip_prefix(b"u0x") {
            Some(digits) => (digits, 16),
            None if self.peek().is_ascii_digit() => (word, 10),
            None => return Err(self.expected("a number")),
        };
        let value = u64::from_str_radix(&String::from_utf8_lossy(digits), radix);
        value
            .map(|value| (value, word.len()))
            .map_err(|_| self.expected("a number of at most 64 bits"))
    }

    /// Takes a number with an optional minus sign.
    pub fn signed(&mut self) -> Result<i64> {
        let start = self.at;
        let is_negative = self.peek() == b'-';
        self.at += usize::from(is_negative);
        let magnitude = i128::from(self.number::<u64>()?);
        i64::try_from(if is_negative { -magnitude } else { magnitude })
            .map_err(|_| error_at(start, "this number is too large"))
    }

    /// Takes a quoted string, and resolves its escapes.
    pub fn string(&mut self) -> Result<Cow<'a, [u8]>> {
        self.raw_string().map(unescape)
    }

    /// Takes a quoted string as it is written.
    pub fn raw_string(&mut self) -> Result<&'a [u8]> {
        let Some(inside) = self.rest().strip_prefix(b"\"") else {
            return Err(self.expected("a string"));
        };
        let len = memchr(b'"', inside).ok_or_else(|| self.error("this string never ends"))?;
        self.advance(len + 2);
        Ok(&inside[..len])
    }

    /// Takes a sigil and a number, if that is what comes next.
    #[inline(always)]
    pub fn eat_numbered(&mut self) -> Option<u32> {
        let (value, len @ 1..=9) = self.peek_digits(1) else {
            return None;
        };
        self.advance(1 + len);
        Some(value as u32)
    }

    /// Takes a sigil and the name or number after it.
    #[inline]
    pub fn ident(&mut self) -> Result<Ident<'a>> {
        self.at += 1;
        if self.peek().is_ascii_digit() {
            return self.number().map(Ident::Number);
        }
        self.name().map(Ident::Name)
    }

    /// Takes a name, with or without quotes.
    #[inline]
    pub fn name(&mut self) -> Result<Cow<'a, [u8]>> {
        let name = &self.rest()[..self.long_name()];
        if name.is_empty() {
            return self.quoted_name();
        }
        self.advance(name.len());
        Ok(name.into())
    }

    fn quoted_name(&mut self) -> Result<Cow<'a, [u8]>> {
        let start = self.at;
        if self.peek() != b'"' {
            return Err(self.expected("a name"));
        }
        let name = self.string()?;
        if name.contains(&0) {
            return Err(error_at(start, "a name cannot hold a zero byte"));
        }
        Ok(name)
    }

    /// Takes `!` and the name after it, in which escapes need no quotes.
    #[inline]
    pub fn metadata_name(&mut self) -> Cow<'a, [u8]> {
        let mut end = self.run(NAME, 1);
        let has_escape = self.peek_at(end) == b'\\';
        while self.peek_at(end) == b'\\' {
            end = self.run(NAME, end + 1);
        }
        let name = &self.rest()[1..end];
        self.advance(end);
        if has_escape {
            unescape(name)
        } else {
            name.into()
        }
    }

    /// Whether the next token is `!name`.
    #[inline(always)]
    pub fn is_at_metadata_name(&self) -> bool {
        let first = self.peek_at(1);
        self.peek() == b'!' && (is(NAME, first) || first == b'\\') && !first.is_ascii_digit()
    }

    /// Takes `name:` or `"name":` if that comes next.
    #[inline]
    pub fn eat_label(&mut self) -> Result<Option<Ident<'a>>> {
        if self.peek() == b'"' {
            let name = self.quoted_name()?;
            self.expect(b':')?;
            return Ok(Some(Ident::Name(name)));
        }
        let name = self.peek_name();
        if name.is_empty() || self.peek_at(name.len()) != b':' {
            return Ok(None);
        }
        if name.iter().all(u8::is_ascii_digit) {
            let number = self.number()?;
            self.advance(1);
            return Ok(Some(Ident::Number(number)));
        }
        self.advance(name.len() + 1);
        Ok(Some(Ident::Name(name.into())))
    }

    /// After an item of a list: takes a comma and says that more follows, or takes `close`.
    #[inline(always)]
    pub fn more(&mut self, close: u8) -> Result<bool> {
        if self.eat(b',') {
            return Ok(true);
        }
        self.expect(close).map(|()| false)
    }

    #[cold]
    pub fn error(&self, message: impl Into<String>) -> Error {
        error_at(self.at, message)
    }

    #[cold]
    fn expected_token(&self, token: &[u8]) -> Error {
        self.expected(&format!("`{}`", String::from_utf8_lossy(token)))
    }

    /// The error for a next token that is not `what`.
    #[cold]
    pub fn expected(&self, what: &str) -> Error {
        const LONGEST_QUOTE: usize = 40;
        let found = match self.peek() {
            _ if self.is_at_end() => "the end of the input".to_owned(),
            b'"' => "a string".to_owned(),
            b'/' if self.peek_at(1) == b'*' => "a comment that never ends".to_owned(),
            first if !first.is_ascii_graphic() => {
                let start = &self.rest()[..self.rest().len().min(4)];
                match start
                    .utf8_chunks()
                    .next()
                    .and_then(|it| it.valid().chars().next())
                {
                    Some('\u{feff}') => "a byte order mark".to_owned(),
                    Some('\u{a0}') => "a no-break space".to_owned(),
                    Some(other @ '\u{80}'..) => format!("the character U+{:04X}", other as u32),
                    _ => format!("the byte {first:#04x}"),
                }
            }
            first => {
                let is_name = is(NAME, first) || b"%@!#".contains(&first);
                let len = if is_name { self.run(NAME, 1) } else { 1 };
                let token = &self.rest()[..len.min(LONGEST_QUOTE)];
                format!("`{}`", String::from_utf8_lossy(token))
            }
        };
        self.error(format!("expected {what}, but found {found}"))
    }
}

#[cold]
pub fn error_at(at: usize, message: impl Into<String>) -> Error {
    Error::malformed(Origin::at(at), message)
}

pub fn end_of_line(text: &[u8], at: usize) -> usize {
    memchr2(b'\n', b'\r', &text[at..]).map_or(text.len(), |len| at + len)
}

/// The position after the `/* */` comment at `at`, if one starts there and ends.
pub fn end_of_block_comment(text: &[u8], at: usize) -> Option<usize> {
    let inside = text[at..].strip_prefix(b"/*")?;
    memmem::find(inside, b"*/").map(|len| at + len + 4)
}

/// Resolves `\\` and `\XX`. Any other backslash stands for itself.
fn unescape(text: &[u8]) -> Cow<'_, [u8]> {
    if memchr(b'\\', text).is_none() {
        return text.into();
    }
    let hex = |digit: u8| char::from(digit).to_digit(16).map(|value| value as u8);
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text;
    while let Some(&first) = rest.first() {
        let (byte, len) = match *rest {
            [b'\\', b'0', b'0', ..] => (0, 3),
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high, low, ..] => match hex(high).zip(hex(low)) {
                Some((high, low)) => (high << 4 | low, 3),
                None => (first, 1),
            },
            _ => (first, 1),
        };
        bytes.push(byte);
        rest = &rest[len..];
    }
    bytes.into()
}
