//! The reader of LLVM text.
//!
//! [`open`] cuts the module into items, reads types and attribute groups, and then reads the
//! globals and metadata in parallel. Bodies are read later, straight into their columns.
//!
//! Ensures: every name is defined, and every value has the type that is written before it. All
//! other rules are the verifier's.

mod annotations;
mod attributes;
mod body;
mod calls;
mod constants;
mod cursor;
mod debug_nodes;
mod floats;
mod globals;
mod instructions;
mod locals;
mod metadata;
mod numbers;
mod split;
mod top_level;
mod types;

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use bumpalo::Bump;
use rustc_hash::FxHashMap;

use self::body::BodyScratch;
pub(super) use self::cursor::is_name_byte;
use self::cursor::{Cursor, Ident, ShortName, error_at};
use self::metadata::NumberedNodes;
use self::split::Extent;
pub use self::top_level::open;
use crate::ir::{
    Attribute, AttributeList, AttributeSet, Body, Comdat, Global, Module, Name, Type, Value,
};
use crate::read::{BodySource, ReadOptions};
use crate::store::Column;
use crate::upgrade::{self, Upgrades};
use crate::{Result, limits};

/// The text of a module, and what its top level has defined.
pub struct Source<'a> {
    text: &'a [u8],
    options: ReadOptions,
    /// Whether a name that is never defined gets a stand-in, for a search for other faults.
    is_lenient: bool,
    /// The size of the large constants so far that a few bytes of text have described.
    expanded_bytes: AtomicUsize,
    /// `None` while the definition is still to be read.
    types: FxHashMap<Ident<'a>, Option<Type>>,
    comdats: FxHashMap<Name, Comdat>,
    attribute_groups: FxHashMap<u32, AttributeSet>,
    /// `None` until every global has its handle.
    globals: Option<FxHashMap<Ident<'a>, Global>>,
    nodes: NumberedNodes,
    definitions: Column<Global, Option<Definition<'a>>>,
    upgrades: Upgrades,
    /// The caches that no worker is using.
    idle: Mutex<Vec<Caches<'a>>>,
}

/// Where a function's body is, and what reading it needs from elsewhere.
#[derive(Clone)]
struct Definition<'a> {
    /// From its opening brace.
    extent: Extent,
    parameters: Vec<(Option<Ident<'a>>, usize)>,
    /// The blocks whose address is taken, and a place that takes it.
    labels: Vec<(Ident<'a>, usize)>,
}

impl BodySource for Source<'_> {
    fn read(&self, module: &Module, function: Global, _: &Bump) -> Result<Body> {
        let definition = self.definition(function);
        let (mut body, has_retired) = self.parse(module, definition.extent.start, |parser| {
            Ok((
                parser.body(function, definition)?,
                parser.has_retired_expression,
            ))
        })?;
        self.upgrades.body(module, &mut body);
        if has_retired {
            upgrade::expand_expressions(module, &mut body);
        }
        Ok(body)
    }

    fn estimate(&self, function: Global) -> usize {
        const BYTES_PER_INSTRUCTION: usize = 48;
        let Extent { start, end } = self.definition(function).extent;
        (end - start) / BYTES_PER_INSTRUCTION
    }
}

impl<'a> Source<'a> {
    fn definition(&self, function: Global) -> &Definition<'a> {
        self.definitions[function]
            .as_ref()
            .expect("a function with a body")
    }

    /// Runs `read` on a parser at `at`, then reads the numbered metadata that it has mentioned.
    fn parse<T>(
        &self,
        module: &Module,
        at: usize,
        read: impl FnOnce(&mut Parser<'a, '_>) -> Result<T>,
    ) -> Result<T> {
        let idle = || self.idle.lock().expect("no worker has panicked");
        let mut caches = idle().pop().unwrap_or_default();
        let mut parser = Parser {
            cursor: Cursor::new(self.text, at),
            module,
            source: self,
            caches: &mut caches,
            depth: 0,
            pointee: None,
            has_retired_expression: false,
        };
        let result = read(&mut parser)?;
        parser.read_wanted_nodes()?;
        // After an error the stacks may hold anything, so those caches are not reused.
        idle().push(caches);
        Ok(result)
    }
}

/// What one worker keeps between items, so that it seldom allocates or touches a shared table.
#[derive(Default)]
struct Caches<'a> {
    names: FxHashMap<&'a [u8], Name>,
    short_names: FxHashMap<ShortName, Name>,
    sequence_types: FxHashMap<(Type, u64, u8), Type>,
    /// Literal structs and function types, by their parts and a mark for their kind.
    list_types: FxHashMap<Box<[Type]>, Type>,
    /// `undef`, `poison` and zero, by their first letter.
    blanks: FxHashMap<(Type, u8), Value>,
    attribute_sets: FxHashMap<Box<[Attribute]>, AttributeSet>,
    /// The attributes of parameters and arguments, by their text.
    spelled_sets: FxHashMap<&'a [u8], AttributeSet>,
    attribute_lists: FxHashMap<Box<[AttributeSet]>, AttributeList>,
    attributes: Vec<Attribute>,
    /// Stacks for the parts of the types and constants being read.
    type_stack: Vec<Type>,
    value_stack: Vec<Value>,
    /// The named types that the type being read holds, but whose definitions are still to be read.
    unread_types: Vec<Ident<'a>>,
    /// Indices of numbered nodes that were mentioned, and may not have been read.
    wanted_nodes: Vec<u32>,
    body: BodyScratch<'a>,
}

/// The grammar. Each file of this module adds the methods for one part of it.
struct Parser<'a, 'r> {
    cursor: Cursor<'a>,
    module: &'r Module,
    source: &'r Source<'a>,
    caches: &'r mut Caches<'a>,
    depth: usize,
    /// What the last typed pointer, such as `i8*`, pointed to.
    pointee: Option<Type>,
    has_retired_expression: bool,
}

impl<'a> Parser<'a, '_> {
    /// Runs `read` one level deeper. All recursion in the grammar goes through here.
    #[inline]
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= limits::NESTING {
            return Err(too_deep(self.cursor.at, limits::NESTING));
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    #[inline]
    fn intern(&mut self, text: std::borrow::Cow<'a, [u8]>) -> Name {
        let names = &self.module.names;
        match text {
            std::borrow::Cow::Borrowed(text) => {
                *(self.caches.names.entry(text)).or_insert_with(|| names.intern(text))
            }
            owned => names.intern(owned),
        }
    }

    /// The name of `len` bytes at `distance` from the cursor, which has no escapes.
    #[inline(always)]
    fn intern_short(&mut self, name: ShortName, distance: usize, len: usize) -> Name {
        let (names, cursor) = (&self.module.names, &self.cursor);
        let intern = || names.intern(&cursor.rest()[distance..][..len]);
        *self.caches.short_names.entry(name).or_insert_with(intern)
    }

    fn string_name(&mut self) -> Result<Name> {
        if self.cursor.peek() == b'"'
            && let Some((name, len)) = self.cursor.peek_short_name(1)
            && self.cursor.peek_at(1 + len) == b'"'
        {
            let name = self.intern_short(name, 1, len);
            self.cursor.advance(len + 2);
            return Ok(name);
        }
        let text = self.cursor.string()?;
        Ok(self.intern(text))
    }

    /// Reads items that commas separate, up to and with `close`.
    #[inline]
    fn list(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        let mut more = !self.cursor.eat(close);
        while more {
            item(self)?;
            more = self.cursor.more(close)?;
        }
        Ok(())
    }

    fn parenthesized<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.cursor.expect(b'(')?;
        let result = read(self)?;
        self.cursor.expect(b')')?;
        Ok(result)
    }

    /// Allows a constant of `bytes`, which may be far more than its text.
    fn make_room(&self, bytes: usize) -> Result<()> {
        const NEGLIGIBLE: usize = 1024;
        let used = || {
            self.source
                .expanded_bytes
                .fetch_add(bytes, Ordering::Relaxed)
        };
        if bytes <= NEGLIGIBLE || used() < limits::EXPANDED_CONSTANT_BYTES {
            return Ok(());
        }
        // Which constant is the last straw depends on timing, so none is named.
        let message = format!(
            "wide integers and splats take more than {} bytes",
            limits::EXPANDED_CONSTANT_BYTES
        );
        Err(crate::Error::unsupported(crate::Origin::UNKNOWN, message))
    }

    /// Requires that the item has been read to its end.
    fn finish_item(&self, extent: Extent) -> Result<()> {
        if self.cursor.at == extent.end {
            return Ok(());
        }
        Err(self.cursor.expected("a definition or a declaration"))
    }

    #[cold]
    fn type_name(&self, ty: Type) -> String {
        super::type_name(self.module, ty)
    }
}

#[cold]
fn too_deep(at: usize, limit: usize) -> crate::Error {
    let message = format!("this nests more than {limit} levels deep");
    unsupported(at, message)
}

#[cold]
fn unsupported(at: usize, message: impl Into<String>) -> crate::Error {
    crate::Error::unsupported(crate::Origin::at(at), message)
}

#[cold]
fn redefined(at: usize, sigil: char, name: &dyn std::fmt::Display) -> crate::Error {
    error_at(at, format!("`{sigil}{name}` is already defined"))
}

#[cold]
fn undefined(at: usize, sigil: char, name: &dyn std::fmt::Display) -> crate::Error {
    error_at(at, format!("`{sigil}{name}` is never defined"))
}
