//! Reads the module block but for its bodies.
//!
//! No body can be read before this is done, so its two costliest parts, the globals and the plain
//! constants, are read side by side.

use std::sync::OnceLock;

use super::attributes::AttributeTable;
use super::constants::{self, BlockAddresses};
use super::globals::{self, GlobalReader};
use super::metadata::MetadataTable;
use super::types::TypeTable;
use super::values::{ValueTable, Values};
use super::{Source, StoredBody, locate};
use crate::bitcode::codes::{self, block, module as code};
use crate::bitcode::stream::{BlockInfo, BlockRef, Buffer, Entry, Fields, RecordList, Records};
use crate::bitcode::{corrupt, unsupported};
use crate::ir::{Module, Type, Value};
use crate::{Result, verify};

/// Constants of fewer bits than this are not worth waking a thread for.
const PARALLEL_BITS: usize = 1 << 17;

/// What the first walk over the module block leaves for later.
#[derive(Default)]
struct Contents {
    attributes: Vec<BlockRef>,
    /// Those of globals and of what they name.
    records: RecordList,
    global_count: usize,
    constants: Option<BlockRef>,
    metadata: Vec<BlockRef>,
    bodies: Vec<BlockRef>,
}

impl Source<'_> {
    pub(super) fn read_module(
        &mut self,
        module: &mut Module,
        block: BlockRef,
        strings: &[u8],
    ) -> Result<()> {
        let contents = self.survey(module, block)?;
        module.expect_globals(contents.global_count);
        self.read_values(module, &contents, strings)?;
        for &block in &contents.metadata {
            let mut table = MetadataTable::extending(std::mem::take(&mut self.metadata));
            let listed = table.read(self, module, block, &ValueTable::within(&self.values))?;
            self.metadata = table.into_inner();
            module.named_metadata.extend(listed.named);
            for (global, attachment) in listed.attachments {
                module.globals[global].attachments.push(attachment);
            }
        }

        if contents.bodies.len() != module.globals.defined_functions().count() {
            return Err(corrupt("the bodies do not match the defined functions"));
        }
        self.bodies.resize(module.globals.bound(), None);
        for (function, block) in module.globals.defined_functions().zip(contents.bodies) {
            self.bodies[function] = Some(StoredBody {
                block,
                block_addresses: OnceLock::new(),
            });
        }
        Ok(())
    }

    /// Reads what depends on nothing else, and finds the rest.
    fn survey(&mut self, module: &mut Module, block: BlockRef) -> Result<Contents> {
        let mut records = Records::new(self.file.bytes, block, &[]);
        let (mut buffer, mut contents) = (Buffer::default(), Contents::default());
        loop {
            let result = match records.next(&mut buffer) {
                Ok(Entry::End) => return Ok(contents),
                Ok(Entry::Block(inner)) => self.survey_block(module, inner, &mut contents),
                Ok(Entry::Record(code)) => {
                    survey_record(module, code, buffer.fields(), &mut contents)
                }
                Err(error) => Err(error),
            };
            result.map_err(|error| locate(error, records.byte_offset()))?;
        }
    }

    fn survey_block(
        &mut self,
        module: &mut Module,
        block: BlockRef,
        contents: &mut Contents,
    ) -> Result<()> {
        let file = &self.file;
        match block.id {
            block::INFO => self.file.info = BlockInfo::read(file.bytes, block)?,
            block::TYPES => self.types = TypeTable::read(file, block, module)?,
            block::METADATA_KINDS => self.kinds.read(file, block, module, &self.options)?,
            block::BUNDLE_TAGS => self.bundle_tags = file.names(block, module)?,
            block::SYNC_SCOPES => self.scopes = file.names(block, module)?,
            block::ATTRIBUTE_GROUPS | block::ATTRIBUTE_LISTS => contents.attributes.push(block),
            block::CONSTANTS if contents.constants.is_some() => {
                return Err(corrupt("the module has two blocks of constants"));
            }
            block::CONSTANTS => contents.constants = Some(block),
            block::METADATA => contents.metadata.push(block),
            block::FUNCTION => contents.bodies.push(block),
            // Symbol tables, use-list orders and summaries say nothing that the IR holds.
            _ => {}
        }
        Ok(())
    }

    /// Reads the attributes, the globals and the constants.
    fn read_values(
        &mut self,
        module: &mut Module,
        contents: &Contents,
        strings: &[u8],
    ) -> Result<()> {
        let mut values = ValueTable::extending(Values::default());
        // The numbers of the constants follow those of the globals.
        (0..contents.global_count).for_each(|_| values.push(Value::FALSE, Type::PTR));
        let (source, shared) = (&*self, &*module);
        let read_globals = || -> Result<_> {
            let attributes = AttributeTable::read(source, shared, &contents.attributes)?;
            let mut globals =
                GlobalReader::new(strings, &source.types, attributes, contents.global_count);
            for (code, fields) in contents.records.iter() {
                globals.read(shared, code, fields)?;
            }
            Ok(globals.into_declared())
        };
        let mut scan = || {
            let scan = |block| constants::scan(source, shared, block, &mut values);
            contents.constants.map(scan).transpose()
        };
        let (declared, compounds) = match contents.constants {
            Some(block) if block.bits() >= PARALLEL_BITS => rayon::join(read_globals, scan),
            _ => (read_globals(), scan()),
        };
        let declared = declared?;

        (module.globals, module.comdats) = (declared.globals, declared.comdats);
        values.set_globals(&module.globals);
        let mut addresses = BlockAddresses::default();
        if let Some(compounds) = compounds? {
            compounds.make(self, module, &mut values, &mut addresses)?;
        }
        globals::give_operands(module, &values, declared.operands)?;
        self.attributes = declared.attributes;
        (self.values, self.block_addresses) = (values.into_inner(), addresses);
        Ok(())
    }
}

fn survey_record(
    module: &mut Module,
    code: u32,
    mut fields: Fields<'_>,
    contents: &mut Contents,
) -> Result<()> {
    let name = |module: &Module| Some(module.names.intern(fields.text()));
    match code {
        code::VERSION if fields.0 != [codes::MODULE_VERSION] => {
            return Err(unsupported(format!("format version {}", fields.take()?)));
        }
        code::TRIPLE => module.triple = name(module),
        code::DATA_LAYOUT => {
            verify::check_data_layout(&fields.text()).map_err(|message| corrupt(&message))?;
            module.data_layout = name(module);
        }
        code::SOURCE_FILENAME => module.source_filename = name(module),
        code::ASSEMBLY => {
            module.assembly.extend(fields.text());
            if module.assembly.last().is_some_and(|&last| last != b'\n') {
                module.assembly.push(b'\n');
            }
        }
        _ => {
            contents.global_count += usize::from(globals::declares_global(code));
            contents.records.push(code, fields);
        }
    }
    Ok(())
}
