//! Writes a module as bitcode.
//!
//! Requires: the program is verified.
//! Ensures: the bytes depend on the program alone, since numbers are given in order of first use.
//!
//! Each record is described once, over [`Ids`]. A first run of that description learns what the
//! record refers to, and a second, when all has been numbered, gives its fields. Functions take
//! both runs in parallel.

mod constants;
mod function;
mod globals;
mod instructions;
mod metadata;
mod numbering;
mod types;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use self::globals::StringTable;
use self::numbering::{Ids, Key, Numbering, Table, Uses};
use super::codes::{self, ENTRY, block, identification, module};
use super::stream::Encoding::{self, Array, Blob, Fixed, Literal, Vbr};
use super::stream::Writer;
use crate::ir::{Block, Body, Global, Module, Name, Program};

/// The program as a bitcode file.
pub fn write(program: &Program) -> Vec<u8> {
    let module = &program.module;
    let globals = module.globals.in_order(&module.names);
    let bodies: Vec<&Body> = (globals.iter().filter_map(|&it| program.bodies.get(it))).collect();
    let context = Context {
        program,
        module,
        globals: &globals,
        labels: bodies.iter().flat_map(|body| number_labels(body)).collect(),
    };

    let mut own = Uses::default();
    // These two scopes have fixed numbers.
    for scope in [Name::SINGLE_THREAD, Name::EMPTY] {
        own.id(Key::Named(Table::Scopes, scope));
    }
    context.global_records(&mut own, &mut StringTable::default(), |_, _| {});
    context.listed_metadata(&mut own, |_, _| {});
    let uses: Vec<Uses> = (bodies.par_iter().map(|body| function::uses(&context, body))).collect();
    let numbering = Numbering::new(&context, std::iter::once(own).chain(uses));

    let mut strings = StringTable::default();
    let mut file = Writer::default();
    file.fixed(u32::from_le_bytes(*codes::MAGIC).into(), 32);
    file.block(block::IDENTIFICATION, 3, |out| {
        let producer = concat!("Sheaf ", env!("CARGO_PKG_VERSION"));
        out.text(identification::PRODUCER, &[], producer.as_bytes());
        out.record(identification::EPOCH, &[0]);
    });
    file.block(block::MODULE, 3, |out| {
        out.record(module::VERSION, &[codes::MODULE_VERSION]);
        let abbreviations = out.block(block::INFO, 2, |out| {
            function::Abbreviations::define(out, numbering.keys(Table::Types).len())
        });
        context.top_level(out, &numbering, &abbreviations, &mut strings);
        let encode = |body: &&Body| function::write(&context, &numbering, &abbreviations, body);
        for function in bodies.par_iter().map(encode).collect::<Vec<_>>() {
            out.embed(block::FUNCTION, function);
        }
    });
    file.block(block::STRINGS, 3, |out| {
        let abbreviation = out.define(&[Literal(ENTRY.into()), Blob]);
        out.blob(&abbreviation, &[], &strings.0);
    });
    file.finish()
}

/// What every part of the writer looks at.
struct Context<'a> {
    program: &'a Program,
    module: &'a Module,
    /// In the order of their numbers.
    globals: &'a [Global],
    /// The number of each block whose address is taken.
    labels: FxHashMap<(Global, Name), u64>,
}

fn number_labels(body: &Body) -> Vec<((Global, Name), u64)> {
    if body.labels.is_empty() {
        return Vec::new();
    }
    let numbers: FxHashMap<Block, u64> = body.blocks().zip(0..).collect();
    let number = |&(label, block)| Some(((body.function(), label), *numbers.get(&block)?));
    body.labels.iter().filter_map(number).collect()
}

impl Context<'_> {
    /// Everything in the module block that precedes the bodies.
    fn top_level(
        &self,
        out: &mut Writer,
        mut numbering: &Numbering,
        abbreviations: &function::Abbreviations,
        strings: &mut StringTable,
    ) {
        let (module, ids) = (self.module, &mut numbering);
        let name = |key: &Key| &module.names[key.name()];
        let mut fields = Vec::new();

        out.block(block::TYPES, 3, |out| self.type_table(out, ids));
        for (id, table) in [
            (block::ATTRIBUTE_GROUPS, Table::Groups),
            (block::ATTRIBUTE_LISTS, Table::Lists),
        ] {
            out.block(id, 2, |out| {
                for &key in ids.keys(table) {
                    let code = self.describe(key, ids, &mut fields);
                    out.record(code, &fields);
                }
            });
        }

        for (code, text) in [
            (module::TRIPLE, module.triple),
            (module::DATA_LAYOUT, module.data_layout),
            (module::SOURCE_FILENAME, module.source_filename),
        ] {
            text.inspect(|&text| out.text(code, &[], &module.names[text]));
        }
        if !module.assembly.is_empty() {
            out.text(module::ASSEMBLY, &[], &module.assembly);
        }
        for (code, table) in [
            (module::SECTION, Table::Sections),
            (module::GC, Table::Strategies),
        ] {
            (ids.keys(table).iter()).for_each(|key| out.text(code, &[], name(key)));
        }
        self.global_records(ids, strings, |code, fields| out.record(code, fields));

        let constants = ids.keys(Table::Constants).iter().map(|key| key.constant());
        self.constant_block(out, ids, &abbreviations.constants, constants);
        out.block(block::METADATA_KINDS, 2, |out| {
            for (id, key) in (0..).zip(ids.keys(Table::Kinds)) {
                out.text(codes::metadata::KIND, &[id], name(key));
            }
        });
        out.block(block::METADATA, 3, |out| self.metadata_table(out, ids));
        for (id, table) in [
            (block::BUNDLE_TAGS, Table::Tags),
            (block::SYNC_SCOPES, Table::Scopes),
        ] {
            if let keys @ [_, ..] = ids.keys(table) {
                out.block(id, 2, |out| {
                    keys.iter().for_each(|key| out.text(ENTRY, &[], name(key)))
                });
            }
        }
    }

    /// Puts the fields of the record that defines `key` into `fields`, and returns its code.
    fn describe(&self, key: Key, ids: &mut impl Ids, fields: &mut Vec<u64>) -> u32 {
        fields.clear();
        match key {
            Key::Type(ty) => self.type_record(ty, ids, fields),
            Key::Group(place, set) => self.group_record(place, set, ids, fields),
            Key::List(list) => self.list_record(list, ids, fields),
            Key::Constant(value) => self.constant_record(value, ids, fields),
            Key::Wrapped(_) | Key::Node(_) | Key::EmptyTuple | Key::Bound(_) => {
                self.metadata_record(key, ids, fields)
            }
            // A name refers to nothing, and the block that lists it knows its code.
            Key::Named(..) => 0,
        }
    }
}

/// The abbreviation of a record that is a string of bytes.
fn bytes_of(code: u32) -> [Encoding; 3] {
    [Literal(code.into()), Array, Fixed(8)]
}

/// The abbreviation of a record that is a list of numbers.
fn list_of(code: u32, width: u32) -> [Encoding; 3] {
    [Literal(code.into()), Array, Vbr(width)]
}
