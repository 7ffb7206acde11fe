//! Opens a file: finds its module, reads the top level, and notes where each body lies.

mod attributes;
mod calls;
mod constants;
mod debug_nodes;
mod function;
mod globals;
mod instructions;
mod metadata;
mod top_level;
mod types;
mod values;

use std::sync::OnceLock;

use bumpalo::Bump;

use self::attributes::AttributeTable;
use self::constants::BlockAddresses;
use self::metadata::{Kinds, Slot};
use self::types::TypeTable;
use self::values::Values;
use super::codes::{self, block, identification};
use super::stream::{BlockInfo, BlockRef, Buffer, Entry, Fields, Records};
use super::{corrupt, unsupported};
use crate::ir::{Body, Global, Module, Name};
use crate::read::{BodySource, ReadOptions};
use crate::store::Column;
use crate::upgrade::{self, Upgrades};
use crate::{Error, Origin, Result, limits};

/// Reads everything but the function bodies.
pub fn open<'a>(bytes: &'a [u8], options: &ReadOptions) -> Result<(Module, Source<'a>)> {
    let outline = Outline::read(bytes).map_err(|error| explain(error, "bitcode"))?;
    let mut module = Module::default();
    let mut source = Source {
        file: outline.file,
        options: *options,
        types: TypeTable::default(),
        attributes: AttributeTable::default(),
        values: Values::default(),
        metadata: Vec::new(),
        kinds: Kinds::default(),
        bundle_tags: Vec::new(),
        scopes: vec![Name::SINGLE_THREAD, Name::EMPTY],
        bodies: Column::default(),
        block_addresses: BlockAddresses::default(),
        upgrades: Upgrades::default(),
    };
    let subject = match outline.producer.as_str() {
        "" => "bitcode".into(),
        producer => format!("bitcode from {}", producer.escape_debug()),
    };
    source
        .read_module(&mut module, outline.module, outline.strings)
        .map_err(|error| explain(error, &subject))?;
    source.upgrades = upgrade::module(&mut module);
    module.settle_tables();
    Ok((module, source))
}

/// The unread bodies of a bitcode file, and the tables that they refer to.
pub struct Source<'a> {
    file: File<'a>,
    options: ReadOptions,
    types: TypeTable,
    attributes: AttributeTable,
    values: Values,
    metadata: Vec<Slot>,
    kinds: Kinds,
    bundle_tags: Vec<Name>,
    scopes: Vec<Name>,
    bodies: Column<Global, Option<StoredBody>>,
    /// Those that the module's own constants take.
    block_addresses: BlockAddresses,
    upgrades: Upgrades,
}

#[derive(Clone)]
struct StoredBody {
    block: BlockRef,
    /// Those that the body takes, once another function has asked.
    block_addresses: OnceLock<Box<BlockAddresses>>,
}

impl BodySource for Source<'_> {
    fn read(&self, module: &Module, function: Global, _arena: &Bump) -> Result<Body> {
        function::read(self, module, function).map_err(|error| {
            let subject = format!("bitcode of {}", module.display_global(function));
            explain(error, &subject)
        })
    }

    fn estimate(&self, function: Global) -> usize {
        const BITS_PER_INSTRUCTION: usize = 48;
        let stored = self.stored_body(function);
        stored.map_or(0, |it| it.block.bits() / BITS_PER_INSTRUCTION)
    }
}

impl Source<'_> {
    fn stored_body(&self, function: Global) -> Result<&StoredBody> {
        let stored = self.bodies.get(function).and_then(Option::as_ref);
        stored.ok_or_else(|| corrupt("a function that is used as defined has no body"))
    }
}

/// The name of a global, comdat, type, value or block.
fn identifier(module: &Module, text: &[u8]) -> Result<Name> {
    match text.contains(&0) {
        true => Err(corrupt("a name holds a zero byte")),
        false => Ok(module.names.intern(text)),
    }
}

/// The bytes of a file, and the abbreviations that its blocks share.
struct File<'a> {
    bytes: &'a [u8],
    info: BlockInfo,
}

impl File<'_> {
    fn records(&self, block: BlockRef) -> Records<'_> {
        Records::new(self.bytes, block, self.info.of(block))
    }

    /// Calls `visit` with the code, the fields and the blob of each record of the block.
    #[inline(always)]
    fn each_record<'s>(
        &'s self,
        block: BlockRef,
        mut visit: impl FnMut(u32, Fields<'_>, &'s [u8]) -> Result<()>,
    ) -> Result<()> {
        let mut records = self.records(block);
        let mut buffer = Buffer::default();
        let mut read = || {
            while let Some(code) = records.next_record(&mut buffer)? {
                visit(code, buffer.fields(), records.blob())?;
            }
            Ok(())
        };
        read().map_err(|error| locate(error, records.byte_offset()))
    }

    /// Reads a block that is a list of strings.
    fn names(&self, block: BlockRef, module: &Module) -> Result<Vec<Name>> {
        let mut names = Vec::new();
        self.each_record(block, |_, fields, _| {
            names.push(module.names.intern(fields.text()));
            Ok(())
        })?;
        Ok(names)
    }
}

/// The outermost blocks of a file.
struct Outline<'a> {
    file: File<'a>,
    module: BlockRef,
    strings: &'a [u8],
    producer: String,
}

impl<'a> Outline<'a> {
    fn read(bytes: &'a [u8]) -> Result<Self> {
        if bytes.len() > limits::INPUT_BYTES {
            return Err(unsupported("a module of 4 GiB or more"));
        }
        let bytes = unwrap(bytes).ok_or_else(|| corrupt("the header is invalid or cut short"))?;
        let file = File {
            bytes,
            info: BlockInfo::default(),
        };
        let mut blocks = Records::top_level(bytes, codes::MAGIC.len());
        let (mut module, mut strings, mut producer) = (None, &[][..], String::new());
        let mut buffer = Buffer::default();
        // Archivers pad the end of a file, with fewer bytes than a block takes.
        while blocks.byte_offset() + 8 < bytes.len() {
            let offset = blocks.byte_offset();
            let entry = blocks.next(&mut buffer);
            let Entry::Block(block) = entry.map_err(|error| locate(error, offset))? else {
                break;
            };
            match block.id {
                block::IDENTIFICATION => producer = file.producer(block)?,
                block::MODULE if module.is_some() => {
                    return Err(unsupported("a file with several modules"));
                }
                block::MODULE => module = Some(block),
                block::STRINGS => {
                    let mut records = Records::new(bytes, block, &[]);
                    records.next_record(&mut buffer)?;
                    strings = records.blob();
                }
                _ => {}
            }
        }
        Ok(Self {
            file,
            module: module.ok_or_else(|| corrupt("the file holds no module"))?,
            strings,
            producer,
        })
    }
}

impl File<'_> {
    fn producer(&self, block: BlockRef) -> Result<String> {
        let mut producer = String::new();
        self.each_record(block, |code, mut fields, _| {
            match code {
                identification::PRODUCER => {
                    producer = String::from_utf8_lossy(&fields.text()).into();
                }
                identification::EPOCH if fields.0 != [0] => {
                    return Err(unsupported(format!("epoch {}", fields.take()?)));
                }
                _ => {}
            }
            Ok(())
        })?;
        Ok(producer)
    }
}

/// The bitstream within a file, which may have a wrapper around it.
fn unwrap(bytes: &[u8]) -> Option<&[u8]> {
    let stream = match bytes.as_chunks().0 {
        [magic, _version, offset, size, ..] if magic == codes::WRAPPER_MAGIC => {
            let [offset, size] = [offset, size].map(|&word| u32::from_le_bytes(word) as usize);
            bytes.get(offset..offset + size)?
        }
        _ => bytes,
    };
    stream.starts_with(codes::MAGIC).then_some(stream)
}

/// Notes the byte of the stream at which an error was met, unless a closer one is known.
#[cold]
fn locate(error: Error, offset: usize) -> Error {
    match error.origin().offset() {
        Some(_) => error,
        None => Error::new(error.kind(), Origin::at(offset), error.message()),
    }
}

/// Moves the place into the message, since callers take an origin to be a place in text.
#[cold]
fn explain(error: Error, subject: &str) -> Error {
    let message = match error.origin().offset() {
        Some(offset) => format!("in the {subject}, near byte {offset}: {error}"),
        None => format!("in the {subject}: {error}"),
    };
    Error::new(error.kind(), Origin::UNKNOWN, message)
}

/// The entry of a table that a field names.
#[inline(always)]
fn entry<T: Copy>(table: &[T], index: u64, what: &str) -> Result<T> {
    (table.get(index as usize).copied()).ok_or_else(|| undefined(what, index))
}

/// As [`entry`], for a field that counts from 1 and is 0 for none.
#[inline(always)]
fn optional_entry<T: Copy>(table: &[T], field: u64, what: &str) -> Result<Option<T>> {
    let index = field.checked_sub(1);
    index.map(|index| entry(table, index, what)).transpose()
}

/// What a field means, if `meaning` knows its number.
#[inline(always)]
fn known<T>(field: u64, meaning: impl FnOnce(u64) -> Option<T>, what: &str) -> Result<T> {
    meaning(field).ok_or_else(|| unknown(what, field))
}

#[cold]
fn undefined(what: &str, index: u64) -> Error {
    corrupt(&format!("{what} number {index} is not defined"))
}

#[cold]
fn unknown(what: &str, number: u64) -> Error {
    corrupt(&format!("{number} is not a known {what}"))
}

#[cold]
fn too_deep(what: &str, limit: usize) -> Error {
    unsupported(format!(
        "{what} that holds itself or nests over {limit} deep"
    ))
}
