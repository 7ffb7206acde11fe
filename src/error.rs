//! Errors as users see them: each fault with its file, line, column and source line.

use std::fmt::{self, Display};

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use sheaf_core::ErrorKind;

/// Why a request failed: every fault that was found, in the order of the source.
#[derive(Clone)]
pub struct Error {
    diagnostics: Vec<Diagnostic>,
}

/// One fault.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Diagnostic {
    /// Whose fault it is.
    pub kind: ErrorKind,
    /// The name of the input or file that it concerns, if any.
    pub file: Option<String>,
    /// Only IR that came from text has places.
    pub place: Option<Place>,
    /// One line that says what is wrong.
    pub message: String,
}

/// A place in text.
#[derive(Clone, Debug)]
pub struct Place {
    /// Counted from 1.
    pub line: usize,
    /// In bytes, counted from 1.
    pub column: usize,
    /// The line, or of a long one the part around the column.
    excerpt: String,
    /// Where the column lies in the excerpt.
    caret: usize,
}

impl Error {
    /// An error of kind [`ErrorKind::Environment`] that concerns no file.
    pub fn new(message: impl Display) -> Self {
        let diagnostic = Diagnostic {
            kind: ErrorKind::Environment,
            file: None,
            place: None,
            message: message.to_string(),
        };
        Self {
            diagnostics: vec![diagnostic],
        }
    }

    /// As [`Error::new`], for something that could not be done with `file`.
    pub fn about(file: impl Display, action: &str, reason: impl Display) -> Self {
        let mut error = Self::new(format_args!("{action}: {reason}"));
        error.diagnostics[0].file = Some(file.to_string());
        error
    }

    /// Finds the places of `faults` in `text`, in one pass over it.
    pub(crate) fn locate(file: &str, text: &[u8], mut faults: Vec<sheaf_core::Error>) -> Self {
        faults.sort_by_key(sheaf_core::Error::origin);
        faults.dedup();
        let mut cursor = Cursor::new(text);
        let locate = |fault: sheaf_core::Error| Diagnostic {
            kind: fault.kind(),
            file: Some(file.to_owned()),
            place: fault.origin().offset().and_then(|it| cursor.advance(it)),
            message: fault.message().to_owned(),
        };
        Self {
            diagnostics: faults.into_iter().map(locate).collect(),
        }
    }

    /// The faults. There is at least one.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    /// Whether a bug in Sheaf or in a pass is among the causes.
    pub fn is_internal(&self) -> bool {
        let mut diagnostics = self.diagnostics.iter();
        diagnostics.any(|it| it.kind == ErrorKind::Internal)
    }
}

/// Counts lines up to ever later offsets.
struct Cursor<'a> {
    text: &'a [u8],
    offset: usize,
    line: usize,
    line_start: usize,
}

impl<'a> Cursor<'a> {
    fn new(text: &'a [u8]) -> Self {
        let byte_order_mark = "\u{feff}".as_bytes();
        let start = text.len() - text.strip_prefix(byte_order_mark).unwrap_or(text).len();
        Self {
            text,
            offset: start,
            line: 1,
            line_start: start,
        }
    }

    fn advance(&mut self, offset: usize) -> Option<Place> {
        const MARGIN: usize = 200;
        let offset = offset.max(self.offset);
        if self.text.is_empty() {
            return None;
        }
        for newline in memchr::memchr_iter(b'\n', self.text.get(self.offset..offset)?) {
            self.line += 1;
            self.line_start = self.offset + newline + 1;
        }
        self.offset = offset;
        let before = &self.text[self.line_start.max(offset.saturating_sub(MARGIN))..offset];
        let after = &self.text[offset..self.text.len().min(offset + MARGIN)];
        let after = &after[..memchr::memchr2(b'\n', b'\r', after).unwrap_or(after.len())];
        let [before, after] = [before, after].map(String::from_utf8_lossy);
        Some(Place {
            line: self.line,
            column: offset - self.line_start + 1,
            caret: before.len(),
            excerpt: (before + after).into_owned(),
        })
    }
}

/// `FILE:LINE:COLUMN: error: MESSAGE`, the form that editors and build tools read, and the line.
impl Display for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, &self.place) {
            (Some(file), Some(place)) => write!(out, "{file}:{}:{}: ", place.line, place.column)?,
            (Some(file), None) => write!(out, "{file}: ")?,
            (None, _) => {}
        }
        write!(out, "error: {}", self.message)?;
        let Some(place) = &self.place else {
            return Ok(());
        };
        let snippet = Snippet::source(&place.excerpt)
            .line_start(place.line)
            .annotation(AnnotationKind::Primary.span(place.caret..place.caret));
        let report = [Group::with_level(Level::ERROR).element(snippet)];
        write!(out, "\n{}", Renderer::plain().render(&report))
    }
}

impl Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, diagnostic) in self.diagnostics.iter().enumerate() {
            let separator = if index == 0 { "" } else { "\n" };
            write!(out, "{separator}{diagnostic}")?;
        }
        if self.is_internal() {
            out.write_str(
                "\nnote: to shrink the module for a report, put this run's command and flags in \
                 place of `compile` in:\n  \
                 sheaf reduce --test 'sheaf compile \"$1\" -o /dev/null; test $? = 70' FILE",
            )?;
        }
        Ok(())
    }
}

/// The same as `Display`, so that `unwrap` and a `main` that returns an error show the source.
impl fmt::Debug for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, out)
    }
}

impl std::error::Error for Error {}
