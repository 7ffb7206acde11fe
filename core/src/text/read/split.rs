//! Cuts a module into its top-level items without parsing them, so that they can be read in any
//! order and on any thread.
//!
//! Ensures: the cut is right for any layout, and for any bytes in strings and comments.
//! Cost: linear. Bracketed groups, which are nearly all of a module, are crossed with `memchr`.

use memchr::{memchr, memchr_iter, memchr3, memrchr3};
use rayon::prelude::*;

use super::cursor::{Cursor, Ident, end_of_block_comment, end_of_line, error_at};
use crate::Result;

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";
/// A large text is cut in parts, on several threads, from guesses that are checked afterwards.
const LEAST_PART_BYTES: usize = 128 << 10;

/// Where an item lies. `end` is the start of the next one.
#[derive(Clone, Copy)]
pub struct Extent {
    pub start: usize,
    pub end: usize,
}

/// An item that defines a name.
pub struct Named<'a> {
    pub name: Ident<'a>,
    pub extent: Extent,
}

/// The items of a module by kind, each kind in source order.
#[derive(Default)]
pub struct Items<'a> {
    /// `target`, `source_filename` and `module asm`.
    pub properties: Vec<Extent>,
    pub types: Vec<Named<'a>>,
    pub comdats: Vec<Extent>,
    pub attribute_groups: Vec<Extent>,
    /// Variables, aliases, ifuncs and functions.
    pub globals: Vec<Named<'a>>,
    pub nodes: Vec<(u32, Extent)>,
    pub named_metadata: Vec<Extent>,
}

/// The items, and the fault that ended the cut early, if any. The item that holds the fault then
/// runs to the end of the text, so that reading it can find the cause.
pub fn split(text: &[u8]) -> (Items<'_>, Result<()>) {
    let after_mark = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
    let start = Cursor::new(text, text.len() - after_mark.len()).at;
    let mut whole = Part::cut(text, start, start);
    if text.len() >= 2 * LEAST_PART_BYTES {
        let count = (text.len() / LEAST_PART_BYTES).min(4 * rayon::current_num_threads());
        let guesses = (1..count).map(|index| guess_item(text, index * text.len() / count));
        let bounds = Vec::from_iter([start].into_iter().chain(guesses).chain([text.len()]));
        let cut = |bounds: &[usize]| Part::cut(text, bounds[0], bounds[1]);
        for part in bounds.par_windows(2).map(cut).collect::<Vec<_>>() {
            // A guess may lie inside a string or a comment, and then the cut before it passes it by.
            if whole.outcome.is_ok() && whole.end == part.start {
                whole.append(part);
            }
        }
    }
    if whole.outcome.is_ok() {
        whole.append(Part::cut(text, whole.end, text.len()));
    }
    (whole.items, whole.outcome)
}

/// A place at or after `from` where an item is likely to start.
fn guess_item(text: &[u8], from: usize) -> usize {
    let starts_item = |&at: &usize| {
        matches!(
            text[at..],
            [b'@' | b'!', ..] | [b'd', b'e', b'f', b'i', b'n', b'e', b' ', ..]
        )
    };
    let mut lines = memchr_iter(b'\n', &text[from..]).map(|distance| from + distance + 1);
    lines.find(starts_item).unwrap_or(text.len())
}

/// Consecutive items.
struct Part<'a> {
    start: usize,
    end: usize,
    items: Items<'a>,
    outcome: Result<()>,
}

impl<'a> Part<'a> {
    /// The items that start from `start`, which is on a token, and before `limit`.
    fn cut(text: &'a [u8], start: usize, limit: usize) -> Self {
        let (mut cursor, mut items, mut outcome) =
            (Cursor::new(text, start), Items::default(), Ok(()));
        while cursor.at < limit && outcome.is_ok() {
            outcome = items.add_next(&mut cursor);
        }
        Self {
            start,
            end: cursor.at,
            items,
            outcome,
        }
    }

    fn append(&mut self, next: Self) {
        let Items {
            properties,
            types,
            comdats,
            attribute_groups,
            globals,
            nodes,
            named_metadata,
        } = next.items;
        self.items.properties.extend(properties);
        self.items.types.extend(types);
        self.items.comdats.extend(comdats);
        self.items.attribute_groups.extend(attribute_groups);
        self.items.globals.extend(globals);
        self.items.nodes.extend(nodes);
        self.items.named_metadata.extend(named_metadata);
        (self.end, self.outcome) = (next.end, next.outcome);
    }
}

impl<'a> Items<'a> {
    #[inline(always)]
    fn add_next(&mut self, cursor: &mut Cursor<'a>) -> Result<()> {
        let start = cursor.at;
        let mut outcome = Ok(());
        let mut finish = |cursor: &mut Cursor, skip: fn(&mut Cursor) -> Result<()>| {
            outcome = skip(cursor);
            let end = if outcome.is_ok() {
                cursor.at
            } else {
                cursor.text().len()
            };
            Extent { start, end }
        };
        match cursor.peek() {
            sigil @ (b'%' | b'@') => {
                let name = cursor.ident()?;
                cursor.expect(b'=')?;
                let extent = finish(cursor, skip_to_next_item);
                let list = match sigil {
                    b'%' => &mut self.types,
                    _ => &mut self.globals,
                };
                list.push(Named { name, extent });
            }
            b'!' if cursor.is_at_metadata_name() => {
                cursor.metadata_name();
                self.named_metadata.push(finish(cursor, skip_to_next_item));
            }
            b'!' => {
                cursor.advance(1);
                let number = cursor.number()?;
                cursor.expect(b'=')?;
                self.nodes.push((number, finish(cursor, skip_node)));
            }
            b'$' => {
                cursor.ident()?;
                self.comdats.push(finish(cursor, skip_to_next_item));
            }
            // A summary for ThinLTO says nothing about the module's meaning.
            b'^' => {
                cursor.ident()?;
                finish(cursor, skip_to_next_item);
            }
            _ => {
                let kind = item_keyword(cursor)
                    .ok_or_else(|| cursor.expected("a definition or a declaration"))?;
                cursor.advance(cursor.peek_word().len());
                match kind {
                    Keyword::Function => {
                        let name = skip_to_function_name(cursor)?;
                        let extent = finish(cursor, skip_to_next_item);
                        self.globals.push(Named { name, extent });
                    }
                    Keyword::Property => self.properties.push(finish(cursor, skip_to_next_item)),
                    Keyword::Attributes => self
                        .attribute_groups
                        .push(finish(cursor, skip_to_next_item)),
                    // There are no use lists to order.
                    Keyword::UseListOrder => drop(finish(cursor, skip_to_next_item)),
                }
            }
        }
        outcome
    }

    /// Drops the items that do not end by `end`.
    pub fn truncate(&mut self, end: usize) {
        for list in [
            &mut self.properties,
            &mut self.comdats,
            &mut self.attribute_groups,
            &mut self.named_metadata,
        ] {
            list.retain(|extent| extent.end <= end);
        }
        for list in [&mut self.types, &mut self.globals] {
            list.retain(|item| item.extent.end <= end);
        }
        self.nodes.retain(|(_, extent)| extent.end <= end);
    }
}

fn skip_node(cursor: &mut Cursor) -> Result<()> {
    cursor.eat_word("distinct");
    if cursor.peek() == b'!' {
        cursor.metadata_name();
    }
    match cursor.peek() {
        b'{' | b'(' => skip_group(cursor),
        _ => skip_to_next_item(cursor),
    }
}

enum Keyword {
    Function,
    Property,
    Attributes,
    UseListOrder,
}

fn item_keyword(cursor: &Cursor) -> Option<Keyword> {
    match cursor.peek_word() {
        b"define" | b"declare" => Some(Keyword::Function),
        b"source_filename" | b"module" => Some(Keyword::Property),
        // `target("name")` is a type.
        b"target" => {
            (Cursor::new(cursor.text(), cursor.at + 6).peek() != b'(').then_some(Keyword::Property)
        }
        b"attributes" => Some(Keyword::Attributes),
        b"uselistorder" | b"uselistorder_bb" => Some(Keyword::UseListOrder),
        _ => None,
    }
}

fn skip_to_function_name<'a>(cursor: &mut Cursor<'a>) -> Result<Ident<'a>> {
    let start = cursor.at;
    while cursor.peek() != b'@' {
        if !skip_token(cursor)? {
            return Err(error_at(start, "this function has no name"));
        }
    }
    cursor.ident()
}

fn skip_to_next_item(cursor: &mut Cursor) -> Result<()> {
    while skip_token(cursor)? {}
    Ok(())
}

/// Skips a token or a bracketed group, unless the next item starts here.
#[inline]
fn skip_token(cursor: &mut Cursor) -> Result<bool> {
    let start = cursor.at;
    match cursor.peek() {
        b'{' | b'(' | b'[' => skip_group(cursor)?,
        b'"' => drop(cursor.raw_string()?),
        sigil @ (b'%' | b'@' | b'$' | b'^' | b'!') => {
            if sigil == b'!' {
                cursor.metadata_name();
            } else {
                cursor.ident()?;
            }
            if cursor.peek() == b'=' {
                cursor.at = start;
                return Ok(false);
            }
        }
        _ if cursor.is_at_end() || item_keyword(cursor).is_some() => return Ok(false),
        _ => cursor.advance(cursor.peek_word().len().max(1)),
    }
    Ok(true)
}

/// Moves past the bracket that closes the one at the cursor.
///
/// Comments are everywhere but seldom hold a bracket or a quote, so the search ignores them, and
/// looks back from each find for a semicolon on the same line.
pub fn skip_group(cursor: &mut Cursor) -> Result<()> {
    let (text, open) = (cursor.text(), cursor.peek());
    let close = match open {
        b'(' => b')',
        b'[' => b']',
        _ => b'}',
    };
    // Everything before `known` has been classified, and `known` is in no string or comment.
    let mut known = cursor.at + 1;
    let mut next_mark = 0;
    let mut depth = 1usize;
    while depth > 0 {
        if next_mark < known {
            let Some(distance) = memchr3(open, close, b'"', &text[known..]) else {
                return Err(cursor.error(format!("this `{}` is never closed", char::from(open))));
            };
            next_mark = known + distance;
        }
        let found = memchr(b'/', &text[known..next_mark]).map_or(next_mark, |len| known + len);
        let before = &text[known..found];
        if memrchr3(b';', b'\n', b'\r', before).is_some_and(|index| before[index] == b';') {
            known = end_of_line(text, found);
            continue;
        }
        known = match text[found] {
            b'"' => match memchr(b'"', &text[found + 1..]) {
                Some(len) => found + len + 2,
                None => return Err(error_at(found, "this string never ends")),
            },
            b'/' => end_of_block_comment(text, found)
                .ok_or_else(|| error_at(found, "this `/` does not start a complete comment"))?,
            bracket => {
                depth = if bracket == open {
                    depth + 1
                } else {
                    depth - 1
                };
                found + 1
            }
        };
    }
    cursor.seek(known);
    Ok(())
}
