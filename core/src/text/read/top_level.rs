//! The order in which the items of a module are read.

use std::iter::Flatten;
use std::vec;

use bumpalo::Bump;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::cursor::{Cursor, Ident, error_at};
use super::metadata::NumberedNodes;
use super::split::{Extent, Items, Named, skip_group, split};
use super::{Parser, Source, redefined, unsupported};
use crate::ir::{ComdatInfo, ComdatSelection, Global, Module, TypeData};
use crate::read::{BodySource, ReadOptions};
use crate::store::Handle;
use crate::{Error, Result, limits, upgrade, verify};

/// Reads all of a module but its function bodies.
pub fn open<'a>(text: &'a [u8], options: &ReadOptions) -> Result<(Module, Source<'a>)> {
    if text.len() > limits::INPUT_BYTES {
        return Err(unsupported(0, "a module's text must be smaller than 4 GiB"));
    }
    let other_format = match text {
        [0xff, 0xfe, ..]
        | [0xfe, 0xff, ..]
        | [0, 1..=255, 0, 1..=255, ..]
        | [1..=255, 0, 1..=255, 0, ..] => Some("UTF-16; save it as UTF-8"),
        [0x7f, b'E', b'L', b'F', ..] => Some("an ELF file, not LLVM IR"),
        [0x1f, 0x8b, ..] => Some("compressed with gzip; unpack it first"),
        _ => None,
    };
    if let Some(format) = other_format {
        return Err(error_at(0, format!("the input is {format}")));
    }
    let (items, cut) = split(text);
    let opened = cut.and_then(|()| read_items(text, options, items, false));
    opened.map_err(|error| first_fault(text, error))
}

/// Items are not read in their order, so the fault that was met may only follow from another: a
/// name seems undefined because its definition is mistyped, say. This reads ever less of the text,
/// with undefined names allowed, until no earlier fault turns up.
#[cold]
fn first_fault(text: &[u8], mut error: Error) -> Error {
    let mut end = text.len();
    // Each round ends in a later step of `read_items` than the one before, so few are needed.
    for _ in 0..16 {
        let (mut items, cut) = split(text);
        items.truncate(end);
        let read =
            read_items(text, &ReadOptions::EVERYTHING, items, true).and_then(|(module, source)| {
                let arena = Bump::new();
                module.globals.defined_functions().try_for_each(|function| {
                    let body = source.read(&module, function, &arena)?;
                    verify::first_type_fault(&module, &body).map_or(Ok(()), Err)
                })
            });
        let found = read.and(if end == text.len() { cut } else { Ok(()) });
        let Some((at, earlier)) = found.err().and_then(|it| Some((it.origin().offset()?, it)))
        else {
            break;
        };
        (error, end) = (earlier, at.min(end.saturating_sub(1)));
    }
    error
}

fn read_items<'a>(
    text: &'a [u8],
    options: &ReadOptions,
    items: Items<'a>,
    is_lenient: bool,
) -> Result<(Module, Source<'a>)> {
    // Debug info is needed whole, and is read faster in parallel than on demand.
    let is_debug_root = |it: &Extent| text[it.start..].starts_with(b"!llvm.dbg.cu");
    let is_eager = options.optimizer_metadata || items.named_metadata.iter().any(is_debug_root);
    let mut module = Module::default();
    module.expect_globals(items.globals.len());
    let mut source = Source {
        text,
        options: *options,
        is_lenient,
        expanded_bytes: 0.into(),
        types: FxHashMap::default(),
        comdats: FxHashMap::default(),
        attribute_groups: FxHashMap::default(),
        globals: None,
        nodes: NumberedNodes::new(&module.metadata, items.nodes, is_eager)?,
        definitions: Default::default(),
        upgrades: Default::default(),
        idle: Default::default(),
    };
    for &extent in &items.properties {
        read_property(&mut module, text, extent)?;
    }
    source.read_types(&mut module, &items.types)?;
    source.read_comdats(&mut module, &items.comdats)?;
    source.read_attribute_groups(&module, &items.attribute_groups)?;
    source.read_globals(&mut module, &items.globals)?;
    if is_eager {
        _ = source.parse_each(&module, source.nodes.all(), |parser, node| {
            parser.read_numbered(node)
        })?;
    }
    source.read_named_metadata(&mut module, &items.named_metadata)?;
    source.upgrades = upgrade::module(&mut module);
    module.settle_tables();
    Ok((module, source))
}

fn read_property(module: &mut Module, text: &[u8], extent: Extent) -> Result<()> {
    let mut cursor = Cursor::new(text, extent.start);
    if cursor.eat_word("module") {
        cursor.expect_word("asm")?;
        // LLVM 23 may name a processor and its features, which the assembler needs no word of.
        if cursor.peek() == b'(' {
            skip_group(&mut cursor)?;
        }
        loop {
            module.assembly.extend_from_slice(&cursor.string()?);
            if module.assembly.last().is_some_and(|&last| last != b'\n') {
                module.assembly.push(b'\n');
            }
            if cursor.peek() != b'"' {
                break;
            }
        }
    } else {
        let layout = module.data_layout;
        let property = match cursor.eat_word("target") {
            false if cursor.eat_word("source_filename") => &mut module.source_filename,
            true if cursor.eat_word("triple") => &mut module.triple,
            true if cursor.eat_word("datalayout") => &mut module.data_layout,
            _ => return Err(cursor.expected("`triple` or `datalayout`")),
        };
        cursor.expect(b'=')?;
        let (at, value) = (cursor.at, cursor.string()?);
        *property = Some(module.names.intern(&value));
        if module.data_layout != layout {
            verify::check_data_layout(&value).map_err(|message| error_at(at, message))?;
        }
    }
    if cursor.at != extent.end {
        return Err(cursor.expected("a definition or a declaration"));
    }
    Ok(())
}

impl<'a> Source<'a> {
    /// Reads `items` in parallel. The error is that of the first faulty one.
    fn parse_each<I: Sync, T: Send>(
        &self,
        module: &Module,
        items: &[I],
        read: impl for<'r> Fn(&mut Parser<'a, 'r>, &I) -> Result<T> + Sync,
    ) -> Result<Flatten<vec::IntoIter<Vec<T>>>> {
        /// Enough to be worth waking a thread for.
        const BATCH: usize = 64;
        let read_batch = |batch: &[I]| {
            self.parse(module, self.text.len(), |parser| {
                let mut results = Vec::with_capacity(batch.len());
                for item in batch {
                    results.push(read(parser, item)?);
                }
                Ok(results)
            })
        };
        let batches: Vec<_> = match items.len() <= 2 * BATCH {
            true => vec![read_batch(items)],
            false => items.par_chunks(BATCH).map(read_batch).collect(),
        };
        let batches: Vec<_> = batches.into_iter().collect::<Result<_>>()?;
        Ok(batches.into_iter().flatten())
    }

    /// Reads each type after those that it holds, without recursion.
    fn read_types(&mut self, module: &mut Module, items: &[Named<'a>]) -> Result<()> {
        let mut by_name = FxHashMap::default();
        for item in items {
            if by_name.insert(&item.name, item).is_some() {
                return Err(redefined(item.extent.start, '%', &item.name));
            }
            self.types.insert(item.name.clone(), None);
        }
        let mut waiting = FxHashSet::default();
        let mut stack: Vec<&Named> = items.iter().rev().collect();
        while let Some(&Named { name, extent }) = stack.last().copied().as_ref() {
            if self.types[name].is_some() {
                stack.pop();
                continue;
            }
            let (ty, unread) = self.parse(module, extent.start, |parser| {
                parser.cursor.ident()?;
                parser.cursor.advance(1);
                let ty = parser.type_definition(name)?;
                parser.finish_item(*extent)?;
                Ok((ty, std::mem::take(&mut parser.caches.unread_types)))
            })?;
            if unread.is_empty() {
                self.types.insert(name.clone(), Some(ty));
            } else if waiting.insert(name) {
                stack.extend(unread.iter().map(|name| by_name[name]));
            } else {
                return Err(error_at(extent.start, format!("`%{name}` contains itself")));
            }
        }
        let mut listed = FxHashSet::default();
        let is_identified = |ty: &_| {
            let data = &module.types[*ty];
            matches!(
                data,
                TypeData::Opaque(_) | TypeData::Struct { name: Some(_), .. }
            )
        };
        let types = items.iter().filter_map(|item| self.types[&item.name]);
        module.named_types = (types.filter(is_identified))
            .filter(|&ty| listed.insert(ty))
            .collect();
        Ok(())
    }

    fn read_comdats(&mut self, module: &mut Module, items: &[Extent]) -> Result<()> {
        let comdats = self.parse_each(module, items, |parser, &extent| {
            parser.cursor.at = extent.start + 1;
            let name = parser.module.names.intern(parser.cursor.name()?);
            parser.cursor.expect(b'=')?;
            parser.cursor.expect_word("comdat")?;
            let selection = parser.cursor.eat_keyword(|word| match word {
                b"noduplicates" => Some(ComdatSelection::NoDeduplicate),
                _ => ComdatSelection::from_keyword(word),
            });
            let selection = selection.ok_or_else(|| parser.cursor.expected("a selection kind"))?;
            parser.finish_item(extent)?;
            Ok(ComdatInfo { name, selection })
        })?;
        for (info, extent) in comdats.zip(items) {
            let comdat = module.comdats.push(info);
            if self.comdats.insert(info.name, comdat).is_some() {
                return Err(redefined(extent.start, '$', &module.names.text(info.name)));
            }
        }
        Ok(())
    }

    fn read_attribute_groups(&mut self, module: &Module, items: &[Extent]) -> Result<()> {
        let groups = self.parse_each(module, items, |parser, &extent| {
            parser.cursor.at = extent.start;
            parser.cursor.expect_word("attributes")?;
            parser.cursor.expect(b'#')?;
            let number: u32 = parser.cursor.number()?;
            parser.cursor.expect(b'=')?;
            parser.cursor.expect(b'{')?;
            let set = parser.function_attributes(true)?;
            if !parser.cursor.eat(b'}') {
                return Err(parser.cursor.expected("an attribute or `}`"));
            }
            parser.finish_item(extent)?;
            Ok((number, set))
        })?;
        for (number, set) in groups {
            let attributes = &module.attributes;
            let merge = |first: &mut _| {
                *first = attributes.set([&attributes[*first], &attributes[set]].concat());
            };
            (self.attribute_groups.entry(number).and_modify(merge)).or_insert(set);
        }
        Ok(())
    }

    /// First the heads, which give each global its handle, then all that may mention a global.
    fn read_globals(&mut self, module: &mut Module, items: &[Named<'a>]) -> Result<()> {
        let heads = self.parse_each(module, items, |parser, item| parser.global_head(item))?;
        let mut globals = FxHashMap::with_capacity_and_hasher(items.len(), Default::default());
        module.globals.reserve(items.len());
        self.definitions.reserve(items.len());
        let mut last_number = None;
        let mut tails = Vec::with_capacity(items.len());
        for ((info, tail, definition), Named { name, extent }) in heads.zip(items) {
            if let Ident::Number(number) = *name
                && last_number.replace(number) >= Some(number)
            {
                return Err(error_at(extent.start, "the numbers of globals must rise"));
            }
            let global = module.globals.add(&module.names, info);
            let global = global.map_err(|_| redefined(extent.start, '@', name))?;
            if *name != Ident::Name(Default::default()) {
                globals.insert(name.clone(), global);
            }
            self.definitions.put(global, definition);
            tails.push((global, *extent, tail));
        }
        self.globals = Some(globals);

        let finished = self.parse_each(module, &tails, |parser, &(global, extent, tail)| {
            let (info, body_start) = parser.global_tail(global, extent, tail)?;
            Ok((info, body_start, parser.block_addresses(tail, extent.end)))
        })?;
        for (index, (info, body_start, labels)) in finished.enumerate() {
            let global = Global::new(index);
            module.globals[global] = info;
            if let Some(definition) = &mut self.definitions[global] {
                definition.extent.start = body_start;
            }
            for (function, label, at) in labels {
                let definition = self.definitions[function].as_mut();
                definition.expect("it was checked").labels.push((label, at));
            }
        }
        Ok(())
    }

    fn read_named_metadata(&self, module: &mut Module, items: &[Extent]) -> Result<()> {
        let lists = self.parse_each(module, items, |parser, &extent| {
            parser.cursor.at = extent.start;
            let name = parser.module.names.intern(parser.cursor.metadata_name());
            for punctuation in *b"=!{" {
                parser.cursor.expect(punctuation)?;
            }
            let mut nodes = Vec::new();
            parser.list(b'}', |parser| parser.node().map(|node| nodes.push(node)))?;
            parser.finish_item(extent)?;
            Ok((name, nodes))
        })?;
        let mut positions = FxHashMap::default();
        for (name, nodes) in lists {
            let position = *positions.entry(name).or_insert_with(|| {
                module.named_metadata.push((name, Vec::new()));
                module.named_metadata.len() - 1
            });
            module.named_metadata[position].1.extend(nodes);
        }
        Ok(())
    }
}
