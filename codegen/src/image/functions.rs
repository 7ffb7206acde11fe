//! Places functions, and fills in their code, pools and unwind tables.

use object::elf;
use rustc_hash::FxHashMap;
use sheaf_core::Result;
use sheaf_core::ir::{Global, Linkage, Name, Value};

use super::variables::Placed;
use super::{Class, Definition, Fixup, Layout, Section, Symbol, in_parallel};
use crate::RelocationModel;
use crate::code::{Code, MAX_PATCH_BYTES, Relocation, RelocationKind, Target};
use crate::constants::{self, Anchor, Data};
use crate::stackmap::compact;
use crate::unwind::{exceptions, frame};

/// The personality routines that do nothing in a frame without landing pads.
const PASSIVE_PERSONALITIES: [&[u8]; 3] = [
    b"__gxx_personality_v0",
    b"__gcc_personality_v0",
    b"rust_eh_personality",
];

/// A function on its way into the image.
pub(crate) struct Function {
    pub global: Global,
    pub code: Box<Code>,
    /// Its prefix data, padded to the size of its type, and then any patchable prefix.
    pub prefix: Data,
    /// The references in its prologue data, whose bytes are in the text.
    prologue: Vec<constants::Reference>,
    pub alignment: u64,
    /// Where it is entered. Set once it is placed.
    pub entry: (Section, u64),
    pub pool: (Section, u64),
    /// The symbols of [`Code::libraries`].
    libraries: Vec<Symbol>,
    pub personality: Option<Global>,
    /// Whether the assembler has given it its place.
    pub is_placed: bool,
    /// Set if the assembler writes its frame entry: the symbol for its exception table.
    pub table_symbol: Option<Symbol>,
}

/// What a worker makes of a function.
struct Encoded {
    text_fixups: Vec<Fixup>,
    pool_fixups: Vec<Fixup>,
    program: Vec<u8>,
    table: Option<exceptions::Table>,
    compact: Option<compact::Encoded>,
}

/// `.eh_frame` so far.
#[derive(Default)]
struct Frames {
    bytes: Vec<u8>,
    fixups: Vec<Fixup>,
    /// Where the common entry for each personality routine starts.
    commons: FxHashMap<Option<Global>, usize>,
}

impl<'m> Layout<'m> {
    pub(super) fn prepare_functions(
        &mut self,
        codes: Vec<(Global, Box<Code>)>,
    ) -> Result<Vec<Function>> {
        let mut functions = Vec::with_capacity(codes.len());
        for (global, code) in codes {
            if self.module.globals[global].linkage != Linkage::AvailableExternally {
                functions.push(self.prepare_function(global, code)?);
            }
        }
        Ok(functions)
    }

    fn prepare_function(&mut self, global: Global, mut code: Box<Code>) -> Result<Function> {
        let module = self.module;
        let info = module.function(global);
        let mut prologue = self.function_data(global, info.prologue)?;
        if !prologue.bytes.is_empty() {
            let length = prologue.bytes.len() as u32;
            code.move_offsets(|offset| offset + length);
            prologue.bytes.append(&mut code.text);
            code.text = prologue.bytes;
        }
        if code.text.is_empty() {
            // Two functions must not share an address.
            code.text.push(Class::CODE.padding());
        }
        let explicit = module.globals[global].align.map_or(1, |it| it.bytes());
        let mut prefix = self.function_data(global, info.prefix)?;
        if let Some(count) = module.function_number(global, Name::PATCHABLE_PREFIX) {
            const NOP: u8 = 0x90;
            if u64::from(count) > MAX_PATCH_BYTES {
                return Err(self.refuse(global, "it has more than 16 MiB of patchable bytes"));
            }
            prefix
                .bytes
                .extend(std::iter::repeat_n(NOP, count as usize));
        }
        let unplaced = (Section::at(0), 0);
        Ok(Function {
            global,
            prefix,
            prologue: prologue.references,
            alignment: explicit.max(code.alignment.into()),
            entry: unplaced,
            pool: unplaced,
            libraries: (code.libraries.iter())
                .map(|name| self.symbol_named(name.as_bytes()))
                .collect(),
            personality: self.personality(global, &code)?,
            is_placed: false,
            table_symbol: None,
            code,
        })
    }

    fn function_data(&self, function: Global, value: Option<Value>) -> Result<Data> {
        let Some(value) = value else {
            return Ok(Data::default());
        };
        let refuse = |why| self.refuse(function, why);
        let mut data = constants::encode(self.module, value).map_err(refuse)?;
        match self.module.types.size(self.module.constant_type(value)) {
            size @ ..constants::MAX_BYTES => data.bytes.resize(size as usize, 0),
            _ => return Err(refuse(constants::Refusal::TooLarge)),
        }
        Ok(data)
    }

    /// The routine that unwinding must call in this function, if any.
    fn personality(&self, function: Global, code: &Code) -> Result<Option<Global>> {
        let Some(value) = self.module.function(function).personality else {
            return Ok(None);
        };
        let has_pads = !code.exceptions.call_sites.is_empty();
        match constants::evaluate(self.module, value).and_then(|it| it.plus) {
            Some(Anchor::Global(routine)) => {
                let is_passive = PASSIVE_PERSONALITIES.contains(&self.module.symbol(routine));
                Ok((has_pads || !is_passive).then_some(routine))
            }
            // Such as `personality i32 1`, which names no routine to call.
            _ => Ok(None),
        }
    }

    pub(super) fn place_functions(&mut self, functions: &mut [Function]) {
        for function in functions {
            let (global, code) = (function.global, &mut function.code);
            let size = code.text.len() as u64;
            if !function.is_placed {
                let named = self.module.globals[global].section;
                let section = self.section_for(global, named, b".text".into(), Class::CODE);
                let before = function.prefix.bytes.len() as u64;
                let start = self.image.sections[section].reserve(before + size, function.alignment);
                function.entry = (section, start + before);
            }
            let (section, entry) = function.entry;
            self.define(
                global.into(),
                Definition::At(section, entry),
                elf::STT_FUNC,
                size,
            );
            if !code.labels.is_empty() {
                code.labels.sort_unstable_by_key(|label| label.id);
                self.labels.insert(global, std::mem::take(&mut code.labels));
            }
            if !code.pool.bytes.is_empty() {
                let is_absolute = |it: &Relocation| it.kind == RelocationKind::Absolute64;
                let needs_loader = self.options.relocation_model == RelocationModel::Pic
                    && code.pool.relocations.iter().any(is_absolute);
                let section = match needs_loader {
                    true => self.companion_section(global, ".data.rel.ro", Class::WRITABLE),
                    false => self.companion_section(global, ".rodata", Class::READ_ONLY),
                };
                let (size, alignment) = (code.pool.bytes.len(), code.pool.alignment.max(1));
                let offset = self.image.sections[section].reserve(size as u64, alignment.into());
                function.pool = (section, offset);
            }
        }
    }

    pub(super) fn fill_functions(&mut self, functions: &mut [Function]) -> Result<()> {
        let bytes = functions.iter().map(|it| it.code.text.len()).sum();
        let encoded = in_parallel(functions.iter_mut().collect(), bytes, |it| self.encode(it));
        let mut frames = Frames::default();
        let mut compact_maps = Vec::new();
        for (function, encoded) in functions.iter_mut().zip(encoded) {
            let mut encoded = encoded?;
            let table = (encoded.table).map(|table| self.add_exception_table(function, table));
            if function.table_symbol.is_none() {
                self.add_frame(&mut frames, function, table, &encoded.program);
            }
            compact_maps.extend(encoded.compact.map(|maps| (function.entry, maps)));

            let (section, entry) = function.entry;
            if !function.prefix.bytes.is_empty() {
                self.fill_variables(vec![Placed {
                    owner: function.global,
                    position: (section, entry - function.prefix.bytes.len() as u64),
                    data: std::mem::take(&mut function.prefix),
                }])?;
            }
            let mut text = Placed {
                owner: function.global,
                position: function.entry,
                data: Data {
                    bytes: std::mem::take(&mut function.code.text),
                    references: std::mem::take(&mut function.prologue),
                },
            };
            encoded.text_fixups.extend(self.resolve(&mut text)?);
            self.image.sections[section].fill(entry, text.data.bytes, encoded.text_fixups);
            let pool = std::mem::take(&mut function.code.pool.bytes);
            if !pool.is_empty() {
                let (section, offset) = function.pool;
                self.image.sections[section].fill(offset, pool, encoded.pool_fixups);
            }
        }
        if !frames.bytes.is_empty() {
            let section = self.shared_section(".eh_frame", Class::UNWIND);
            self.image.sections[section].append(frames.bytes, 8, frames.fixups);
        }
        self.add_compact_maps(compact_maps);
        self.add_fault_maps(functions);
        self.add_patchable_entries(functions);
        self.add_llvm_maps(functions);
        Ok(())
    }

    fn encode(&self, function: &mut Function) -> Result<Encoded> {
        self.check_records(function)?;
        let mut text_fixups = Vec::with_capacity(function.code.relocations.len());
        let (section, entry) = function.entry;
        for relocation in std::mem::take(&mut function.code.relocations) {
            let fixup = self.fixup(function, relocation);
            let is_relative = matches!(
                relocation.kind,
                RelocationKind::Relative32 | RelocationKind::Call32
            );
            let distance = fixup.addend - (entry + u64::from(fixup.offset)) as i64;
            match i32::try_from(distance) {
                Ok(distance)
                    if is_relative && fixup.symbol == self.image.sections[section].symbol =>
                {
                    let field = &mut function.code.text[fixup.offset as usize..][..4];
                    field.copy_from_slice(&distance.to_le_bytes());
                }
                _ => text_fixups.push(fixup),
            }
        }
        let pool_relocations = std::mem::take(&mut function.code.pool.relocations);
        let code = &function.code;
        let has_records = !code.stack_maps.records.is_empty();
        Ok(Encoded {
            text_fixups,
            pool_fixups: (pool_relocations.into_iter())
                .map(|relocation| self.fixup(function, relocation))
                .collect(),
            program: frame::program(&code.unwind),
            table: (function.personality)
                .map(|_| exceptions::table(&code.exceptions, code.text.len() as u32)),
            compact: (has_records && self.options.stack_maps.has_compact())
                .then(|| compact::encode(&code.stack_maps)),
        })
    }

    /// The symbol and addend for `target`, in a field of `function` that is relative or not.
    pub fn locate(&self, function: &Function, target: Target, is_relative: bool) -> (Symbol, i64) {
        let inside = |(section, start): (Section, u64), offset: u32| {
            self.address((section, start + u64::from(offset)))
        };
        match target {
            Target::Global(global) => {
                // Within its section the address needs no fixup. Elsewhere a local name reads better.
                let symbol = &self.image.symbols[global.into()];
                let is_nameless = !symbol.is_local() || symbol.is_temporary();
                let position = self.fixed_position(global).filter(|_| is_relative);
                (position.filter(|&(section, _)| is_nameless || section == function.entry.0))
                    .map_or((global.into(), 0), |position| self.address(position))
            }
            Target::Library(index) => (function.libraries[index as usize], 0),
            Target::Text(offset) => inside(function.entry, offset),
            Target::Pool(offset) => inside(function.pool, offset),
            Target::Label(owner, label) => (self.label_position(owner, label))
                .map_or((owner.into(), 0), |position| self.address(position)),
        }
    }

    fn fixup(&self, function: &Function, relocation: Relocation) -> Fixup {
        let kind = relocation.kind;
        let is_relative = matches!(kind, RelocationKind::Relative32 | RelocationKind::Call32);
        let (symbol, base) = self.locate(function, relocation.target, is_relative);
        let addend = base + i64::from(relocation.addend);
        Fixup::new(relocation.offset, kind, (symbol, addend))
    }

    fn add_exception_table(
        &mut self,
        function: &Function,
        table: exceptions::Table,
    ) -> (Section, u64) {
        // The linker makes the slots that hold the addresses of the type infos.
        let fixups = (table.types.into_iter())
            .map(|(field, global)| Fixup::new(field, RelocationKind::GotSlot, (global.into(), 0)));
        let section =
            self.companion_section(function.global, ".gcc_except_table", Class::READ_ONLY);
        let offset = self.image.sections[section].append(table.bytes, 1, fixups.collect());
        if let Some(symbol) = function.table_symbol {
            self.define(symbol, Definition::At(section, offset), elf::STT_NOTYPE, 0);
        }
        (section, offset)
    }

    /// A new slot with the address of a personality routine, so that `.eh_frame` needs no loader.
    pub fn personality_slot(&mut self, routine: Global) -> (Symbol, i64) {
        let name = self.own_name(b".data.rel.ro.personality", routine);
        let section = self.join_section(name, Class::WRITABLE, None);
        if self.image.sections[section].pieces.is_empty() {
            let fixup = Fixup::new(0, RelocationKind::Absolute64, (routine.into(), 0));
            self.image.sections[section].append(vec![0; 8], 8, vec![fixup]);
        }
        self.address((section, 0))
    }

    fn add_frame(
        &mut self,
        frames: &mut Frames,
        function: &Function,
        table: Option<(Section, u64)>,
        program: &[u8],
    ) {
        let Frames {
            bytes,
            fixups,
            commons,
        } = frames;
        let mut refer = |entry: usize, field: u32, address| {
            fixups.push(Fixup::new(
                entry as u32 + field,
                RelocationKind::Relative32,
                address,
            ));
        };
        let common = *commons.entry(function.personality).or_insert_with(|| {
            let start = bytes.len();
            frame::common_entry(table.is_some(), bytes);
            if let Some(routine) = function.personality {
                refer(
                    start,
                    frame::PERSONALITY_FIELD,
                    self.personality_slot(routine),
                );
            }
            start
        });
        refer(bytes.len(), frame::CODE_FIELD, self.address(function.entry));
        if let Some(table) = table {
            refer(bytes.len(), frame::TABLE_FIELD, self.address(table));
        }
        let size = function.code.text.len() as u32;
        frame::function_entry(common, table.is_some(), size, program, bytes);
    }
}
