//! Gives a number to all that the module's tables hold, each after what it refers to.

use std::collections::hash_map::Entry;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Context;
use crate::ir::{AttributeList, AttributeSet, Metadata, Module, Name, Node, Type, Value};

/// A list whose entries records name by number.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Table {
    Types,
    Groups,
    Lists,
    /// Their numbers follow those of the globals.
    Constants,
    /// This and the next two share the numbers of metadata, in this order.
    Strings,
    Wrapped,
    Nodes,
    Kinds,
    Tags,
    Scopes,
    Sections,
    Strategies,
}

const TABLE_COUNT: usize = Table::Strategies as usize + 1;

/// An entry of a table.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Key {
    Type(Type),
    /// The attributes for one place of a signature.
    Group(u32, AttributeSet),
    List(AttributeList),
    /// Any constant, or a global.
    Constant(Value),
    /// A constant as metadata.
    Wrapped(Value),
    /// A tuple or a debug-info node.
    Node(Metadata),
    EmptyTuple,
    /// The `!DIExpression` that gives this number.
    Bound(i64),
    /// An entry of a table of strings.
    Named(Table, Name),
}

impl Key {
    /// Strings and constants that are equal share an entry, whatever their handles.
    pub fn metadata(module: &Module, handle: Metadata) -> Self {
        match module.metadata[handle] {
            Node::String(name) => Self::Named(Table::Strings, name),
            Node::Constant(value) => Self::Wrapped(value),
            _ => Self::Node(handle),
        }
    }

    fn table(self) -> Table {
        match self {
            Self::Type(_) => Table::Types,
            Self::Group(..) => Table::Groups,
            Self::List(_) => Table::Lists,
            Self::Constant(_) => Table::Constants,
            Self::Wrapped(_) => Table::Wrapped,
            Self::Node(_) | Self::EmptyTuple | Self::Bound(_) => Table::Nodes,
            Self::Named(table, _) => table,
        }
    }

    pub fn name(self) -> Name {
        let Self::Named(_, name) = self else {
            unreachable!("an entry of a table of strings")
        };
        name
    }

    pub fn constant(self) -> Value {
        let Self::Constant(value) = self else {
            unreachable!("an entry of the table of constants")
        };
        value
    }
}

/// Answers a record that asks for numbers.
pub trait Ids {
    /// Whether the answers are true, so that the record is worth writing.
    const IS_FINAL: bool;

    /// It counts from 0.
    fn id(&mut self, key: Key) -> u64;

    fn ty(&mut self, ty: Type) -> u64 {
        self.id(Key::Type(ty))
    }

    /// It counts from 1, and 0 is none.
    fn optional(&mut self, key: Option<Key>) -> u64 {
        key.map_or(0, |key| self.id(key) + 1)
    }

    fn attributes(&mut self, list: AttributeList) -> u64 {
        self.optional((list != AttributeList::EMPTY).then_some(Key::List(list)))
    }
}

/// What some records refer to, in order of first use.
#[derive(Default)]
pub struct Uses {
    seen: FxHashSet<Key>,
    keys: Vec<Key>,
}

impl Ids for Uses {
    const IS_FINAL: bool = false;

    fn id(&mut self, key: Key) -> u64 {
        if self.seen.insert(key) {
            self.keys.push(key);
        }
        0
    }
}

/// Lists every use, repeats included.
impl Ids for Vec<Key> {
    const IS_FINAL: bool = false;

    fn id(&mut self, key: Key) -> u64 {
        self.push(key);
        0
    }
}

pub struct Numbering {
    tables: [Vec<Key>; TABLE_COUNT],
    ids: FxHashMap<Key, u64>,
    /// The number of the first value of a function.
    pub value_count: u64,
    /// The number of the first metadata of a function.
    pub metadata_count: u64,
}

impl Numbering {
    pub fn new(context: &Context<'_>, roots: impl Iterator<Item = Uses>) -> Self {
        let globals = context.globals.iter().map(|&it| Key::Constant(it.into()));
        let mut ids: FxHashMap<Key, u64> = globals.zip(0..).collect();
        let mut tables: [Vec<Key>; TABLE_COUNT] = Default::default();

        // Metadata nests without limit, so the walk keeps its own stack. A key is listed when it
        // comes up the second time, after all that it refers to.
        let mut stack: Vec<(Key, bool)> = Vec::new();
        let (mut used, mut fields) = (Vec::new(), Vec::new());
        for root in roots.flat_map(|uses| uses.keys) {
            stack.push((root, false));
            while let Some((key, is_expanded)) = stack.pop() {
                if is_expanded {
                    tables[key.table() as usize].push(key);
                } else if let Entry::Vacant(entry) = ids.entry(key) {
                    entry.insert(0);
                    stack.push((key, true));
                    context.describe(key, &mut used, &mut fields);
                    stack.extend(used.drain(..).rev().map(|key| (key, false)));
                }
            }
        }

        let len = |table: Table| tables[table as usize].len() as u64;
        let mut starts = [0; TABLE_COUNT];
        starts[Table::Constants as usize] = context.globals.len() as u64;
        starts[Table::Wrapped as usize] = len(Table::Strings);
        starts[Table::Nodes as usize] = len(Table::Strings) + len(Table::Wrapped);
        for (keys, start) in tables.iter().zip(starts) {
            ids.extend(keys.iter().copied().zip(start..));
        }
        Self {
            value_count: starts[Table::Constants as usize] + len(Table::Constants),
            metadata_count: starts[Table::Nodes as usize] + len(Table::Nodes),
            tables,
            ids,
        }
    }

    pub fn keys(&self, table: Table) -> &[Key] {
        &self.tables[table as usize]
    }
}

impl Ids for &Numbering {
    const IS_FINAL: bool = true;

    fn id(&mut self, key: Key) -> u64 {
        self.ids[&key]
    }
}
