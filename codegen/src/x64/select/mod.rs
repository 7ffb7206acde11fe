//! Chooses machine instructions for legalized IR.
//!
//! The walk goes backwards, so it meets every use of a value before the value. A use either *names* the
//! value, asking for it in a register, or folds its computation into a larger instruction. An
//! instruction without effects that nothing has named is skipped, whether it was folded or dead.
//!
//! Cost: linear, since each pattern looks at a bounded number of instructions.

mod address;
mod arguments;
mod assembly;
mod atomics;
mod bits;
mod bulk;
mod calls;
mod condition;
mod control;
mod divide;
mod entry;
mod extended;
mod float;
mod integer;
mod intrinsics;
mod lifetimes;
mod records;
mod stack;
mod stores;
mod survey;
mod switch;
mod symbols;
mod tail_calls;
mod variables;

use std::fmt::Display;
use std::ops::{Deref, DerefMut};

use bumpalo::Bump;
use rustc_hash::FxHashMap;
use sheaf_core::analysis::Cfg;
use sheaf_core::ir::{
    Block, Body, Constant, GcStrategy, Inst, Module, Name, Opcode, Type, TypeData, Value,
    is_plain_access,
};
use sheaf_core::store::{Handle, Scratch};
use sheaf_core::{Error, ErrorKind, Result};
use smallvec::SmallVec;

use self::entry::Incoming;
use self::survey::{BlockNote, Note, Survey};
use super::builder::{Builder, MachineCode};
use super::instruction::{Address, Input};
use super::plan::Plan;
use super::settings::Settings;
use super::table::Op;
use crate::code::Code;
use crate::machine::{Bank, RegisterFile, VReg};
use crate::{Features, Level, Options};

/// What selection makes of a function.
pub struct Selection {
    pub machine: MachineCode,
    /// The tables that are known before emission.
    pub code: Box<Code>,
    pub plan: Plan,
    /// The registers that it may use.
    pub registers: RegisterFile,
}

pub fn select(
    module: &Module,
    body: &Body,
    cfg: &Cfg,
    options: &Options,
    settings: Settings,
    arena: &Bump,
) -> Result<Box<Selection>> {
    let mut selector = Selector::new(module, body, cfg, options, settings, arena);
    selector.add_blocks(cfg.order().len());
    selector.take_survey();
    selector.plan_entry()?;
    for &block in cfg.order().iter().rev() {
        selector.select_block(block)?;
    }
    let registers = selector.settle_frame()?;
    let (mut machine, code) = selector.builder.finish();
    machine.function.returns_twice = selector.survey.returns_twice;
    // An unwinder finds only these, whatever else a callee preserves.
    if selector
        .strategy
        .is_some_and(|it| it.references_in_registers)
    {
        machine.function.root_registers = super::convention::SYSTEM_V_PRESERVED;
    }
    Ok(Box::new(Selection {
        machine,
        code,
        plan: selector.plan,
        registers,
    }))
}

/// The values of a tuple's parts, or the one value of a scalar.
pub type Parts = SmallVec<VReg, 4>;

pub struct Selector<'a> {
    pub module: &'a Module,
    pub body: &'a Body,
    pub features: Features,
    pub plan: Plan,
    builder: Builder,
    cfg: &'a Cfg,
    options: &'a Options,
    settings: Settings,
    strategy: Option<&'a GcStrategy>,
    /// With a spare row at the end.
    notes: Scratch<'a, Inst, Note>,
    block_notes: Scratch<'a, Block, BlockNote>,
    survey: Survey,
    incoming: Incoming,
    /// The instruction whose code is being written, and its block.
    root: Inst,
    current: Block,
    /// The floating values of constants other than integers.
    known_constants: FxHashMap<Value, VReg>,
    /// Where values pass between the x87 stack and registers.
    scratch: Option<Address>,
    /// The first fault that a method without a `Result` has met.
    fault: Option<Error>,
}

impl Deref for Selector<'_> {
    type Target = Builder;

    #[inline(always)]
    fn deref(&self) -> &Builder {
        &self.builder
    }
}

impl DerefMut for Selector<'_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Builder {
        &mut self.builder
    }
}

impl<'a> Selector<'a> {
    #[inline(always)]
    fn new(
        module: &'a Module,
        body: &'a Body,
        cfg: &'a Cfg,
        options: &'a Options,
        settings: Settings,
        arena: &'a Bump,
    ) -> Self {
        Self {
            module,
            body,
            features: settings.features,
            plan: Plan::default(),
            builder: Builder::new(settings.features.contains(Features::AVX), body.inst_bound()),
            cfg,
            options,
            settings,
            strategy: module.strategy_of(body.function()),
            notes: Scratch::filled_in(arena, body.inst_bound() + 1, Note::default()),
            block_notes: Scratch::filled_in(arena, body.block_bound(), BlockNote::default()),
            survey: Survey::default(),
            incoming: Incoming::default(),
            root: body.terminator(body.entry()),
            current: body.entry(),
            known_constants: FxHashMap::default(),
            scratch: None,
            fault: None,
        }
    }

    fn select_block(&mut self, block: Block) -> Result<()> {
        let body = self.body;
        self.current = block;
        let terminator = body.terminator(block);
        self.start(terminator);
        // A tail call takes the instructions after it with it.
        let mut rest = self.terminator(terminator)?;
        while let Some(inst) = body.previous_inst(rest) {
            rest = inst;
            let opcode = body.opcode(inst);
            if matches!(opcode, Opcode::Phi | Opcode::LandingPad) {
                break;
            }
            if self.notes[inst].name.is_some() || self.notes[inst].is_required {
                self.start(inst);
                if let Some(result) = self.instruction(inst, opcode)?
                    && let Some(name) = self.notes[inst].name
                {
                    self.builder.rename(name, result);
                }
            }
        }
        self.builder.start_run(None);
        self.open_block(block);
        self.fault.take().map_or(Ok(()), Err)
    }

    #[inline]
    fn start(&mut self, inst: Inst) {
        self.root = inst;
        self.builder.start_run(self.body.location(inst));
    }

    /// Writes the code of an instruction that is no terminator, and returns its result if it is a scalar.
    fn instruction(&mut self, inst: Inst, opcode: Opcode) -> Result<Option<VReg>> {
        use Opcode::*;
        let body = self.body;
        let result = match opcode {
            Call => return self.call_instruction(inst),
            Primitive => return extended::instruction(self, inst),
            Parameter | InsertValue => return Ok(None),
            ExtractValue => {
                let [tuple, index] = body.leading(inst);
                self.part(tuple, self.module.as_int(index).unwrap_or(0) as usize)
            }
            Freeze => self.freeze(body.operand(inst, 0)),
            Select if self.type_of(body.operand(inst, 0)) == Type::I1 => self.select(inst),
            Alloca => self.alloca(inst)?,
            Fence => return Ok(self.fence(inst)),
            CmpXchg => return Ok(self.compare_and_exchange(inst)),
            FCmp if self.type_of(body.operand(inst, 0)) == Type::FP80 => self.boolean(inst),
            _ if !self.is_scalar(body.ty(inst))
                || !self.is_scalar(self.type_of(body.operand(inst, 0))) =>
            {
                return extended::instruction(self, inst);
            }
            Load => self.load_instruction(inst),
            Store => return Ok(self.store_instruction(inst)),
            GetElementPtr => self.element_address(inst),
            ICmp | FCmp => self.boolean(inst),
            Add | Sub | And | Or | Xor => self.arithmetic(inst, opcode),
            Mul => self.multiply(inst),
            UDiv | SDiv | URem | SRem => return Ok(self.divide(inst, opcode)),
            Shl | LShr | AShr => self.shift(inst, opcode),
            FAdd | FSub | FMul | FDiv | FNeg => self.float_arithmetic(inst, opcode),
            FPToUI | FPToSI | UIToFP | SIToFP | FPTrunc | FPExt => self.float_cast(inst, opcode),
            AtomicRmw => return self.read_modify_write(inst),
            _ if opcode.is_cast() => self.cast(inst, opcode),
            _ => return Err(self.unsupported(format_args!("this `{}`", opcode.keyword()))),
        };
        Ok(Some(result))
    }

    /// Whether `ty` is void, or among the types that this module, rather than `extended`, knows.
    #[inline]
    fn is_scalar(&self, ty: Type) -> bool {
        ty <= Type::VOID || self.module.types.is_pointer(ty)
    }

    /// An error at the instruction that is being selected.
    #[cold]
    pub fn unsupported(&self, construct: impl Display) -> Error {
        self.error(
            ErrorKind::Unsupported,
            format_args!("cannot compile {construct}"),
        )
    }

    #[cold]
    fn error(&self, kind: ErrorKind, message: impl Display) -> Error {
        Error::in_body(kind, self.module, self.body, Some(self.root), message)
    }

    /// Notes an error, for a caller that must go on with a value.
    #[cold]
    pub fn refuse(&mut self, construct: impl Display) -> VReg {
        self.fault = self.fault.take().or(Some(self.unsupported(construct)));
        self.builder.constant(0)
    }

    #[inline]
    fn optimizes(&self) -> bool {
        self.settings.level == Level::Optimize
    }

    /// The value of one of the function's string attributes.
    fn attribute(&self, key: Name) -> Option<&'a [u8]> {
        let attributes = self.module.function_attributes(self.body.function());
        Some(&self.module.names[self.module.attributes.string(attributes, key)?])
    }
}

/// From IR values to machine values.
impl<'a> Selector<'a> {
    #[inline]
    pub fn type_of(&self, value: Value) -> Type {
        self.module.type_of(self.body, value)
    }

    /// The bank of a legal type that is no tuple, and how many bytes of a register it fills.
    #[inline]
    pub fn class(&self, ty: Type) -> (Bank, u8) {
        const COMMON: [u8; 9] = [1, 1, 2, 4, 8, 8, 8, 4, 8];
        let types = &self.module.types;
        match COMMON.get(ty.index()) {
            Some(&bytes) if ty < Type::FLOAT => (Bank::General, bytes),
            Some(&bytes) => (Bank::Vector, bytes),
            None => match types.layout(ty) {
                Some(layout) if !types.is_pointer(ty) => (Bank::Vector, layout.size as u8),
                _ => (Bank::General, 8),
            },
        }
    }

    #[inline]
    pub fn size_of(&self, value: Value) -> u8 {
        self.class(self.type_of(value)).1
    }

    /// The types of a tuple's parts. A scalar is its own one part, and `void` and `token` have none.
    #[inline]
    pub fn part_types(&self, ty: Type) -> SmallVec<Type, 4> {
        match ty {
            Type::VOID | Type::TOKEN | Type::METADATA => SmallVec::new(),
            _ if ty.is_common_scalar() => SmallVec::inline([ty]),
            _ => match &self.module.types[ty] {
                TypeData::Struct { fields, .. } => SmallVec::from(&**fields),
                TypeData::Array { element, len } => smallvec::from_elem(*element, *len as usize),
                _ => SmallVec::inline([ty]),
            },
        }
    }

    /// A scalar in a register. This may write code, but only for a thread-local address does that
    /// change the flags.
    #[inline]
    pub fn register(&mut self, value: Value) -> VReg {
        match value.as_inst() {
            Some(inst) => self.name(inst),
            None => self.constant_register(value),
        }
    }

    /// As `register`, for a user that hands the value on, and so can leave `undef` undefined.
    #[inline]
    fn passed(&mut self, value: Value) -> VReg {
        // Every `i1` is 0 or 1, and a collector reads every reference.
        match self.module.is_undefined(value)
            && self.type_of(value) != Type::I1
            && !self.is_reference(value)
        {
            true => {
                let (bank, bytes) = self.class(self.type_of(value));
                self.undefined(bank, bytes)
            }
            false => self.register(value),
        }
    }

    /// A scalar in a register, or in memory if it is a load that can move here. The instruction must
    /// read no more than the value's bytes.
    #[inline]
    pub fn input(&mut self, value: Value) -> Input {
        match self.foldable_load(value) {
            Some(load) => self.address(self.body.operand(load, 0)).into(),
            None => self.register(value).into(),
        }
    }

    /// The load that gives `value`, if this is its only use and memory has not changed since.
    #[inline]
    pub fn foldable_load(&self, value: Value) -> Option<Inst> {
        let load = self.body.defined_by(value, Opcode::Load)?;
        let note = &self.notes[load];
        let is_foldable = note.uses == 1
            && note.epoch == self.notes[self.root].epoch
            && note.name.is_none()
            && is_plain_access(self.body, load);
        is_foldable.then_some(load)
    }

    /// The instruction that gives `value`, if it has `opcode`, is in this block, and has one use.
    #[inline]
    pub fn foldable(&self, value: Value, opcode: Opcode) -> Option<Inst> {
        let inst = self.body.defined_by(value, opcode)?;
        (self.notes[inst].uses == 1 && self.is_local(inst)).then_some(inst)
    }

    #[inline]
    fn is_local(&self, inst: Inst) -> bool {
        self.body.block_of(inst) == Some(self.current)
    }

    /// An integer constant or `null`, sign-extended. `true` is 1.
    #[inline]
    pub fn integer(&self, value: Value) -> Option<i64> {
        match self.module.as_int(value) {
            Some(_) if value == Value::TRUE => Some(1),
            None => match self.module.interned(value)? {
                Constant::Zero(ty) | Constant::Undef(ty) | Constant::Poison(ty) => {
                    (self.class(*ty).0 == Bank::General).then_some(0)
                }
                _ => None,
            },
            number => number,
        }
    }

    /// An integer constant that an instruction can hold.
    #[inline]
    pub fn immediate(&self, value: Value) -> Option<i32> {
        self.integer(value)?.try_into().ok()
    }

    /// The value that stands for `inst`, or for the first of its parts, until it is selected.
    #[inline]
    fn name(&mut self, inst: Inst) -> VReg {
        self.notes[inst]
            .name
            .unwrap_or_else(|| self.first_name(inst))
    }

    fn first_name(&mut self, inst: Inst) -> VReg {
        let ty = self.body.ty(inst);
        let name = match ty.is_common_scalar() {
            true => self.value_of_type(ty),
            false => {
                let parts = self.part_types(ty);
                let names: Parts = parts.iter().map(|&ty| self.value_of_type(ty)).collect();
                names
                    .first()
                    .copied()
                    .unwrap_or_else(|| self.value_of_type(Type::PTR))
            }
        };
        self.notes[inst].name = Some(name);
        if let Some(base) = self.notes[inst].base {
            let base = self.name(self.notes[base].base.unwrap_or(base));
            self.builder.set_base(name, base);
        }
        name
    }

    #[inline]
    fn value_of_type(&mut self, ty: Type) -> VReg {
        let (bank, bytes) = self.class(ty);
        self.builder.value(bank, bytes)
    }

    /// One part of a tuple that an instruction or a parameter gives.
    fn part(&mut self, tuple: Value, index: usize) -> VReg {
        match tuple.as_inst() {
            Some(inst) if self.body.opcode(inst) != Opcode::InsertValue => {
                self.notes[inst].named_parts |= 1 << index.min(7);
                VReg::new(self.name(inst).index() + index)
            }
            _ => {
                let member = self.members(tuple)[index];
                self.register(member)
            }
        }
    }

    /// Whether anything has asked for this part of the tuple `inst`.
    pub fn is_part_wanted(&self, inst: Inst, index: usize) -> bool {
        self.notes[inst].named_parts & 1 << index.min(7) != 0
    }

    /// The parts of a tuple that is built by `insertvalue`. A scalar is its own one part.
    pub fn members(&self, mut tuple: Value) -> SmallVec<Value, 4> {
        let (module, ty) = (self.module, self.type_of(tuple));
        if !module.types.is_aggregate(ty) {
            return SmallVec::inline([tuple]);
        }
        let count = module.types.member_count(ty).unwrap_or(0) as usize;
        let mut members: SmallVec<Option<Value>, 4> = smallvec::from_elem(None, count);
        while let Some(insert) = self.body.defined_by(tuple, Opcode::InsertValue) {
            let [rest, member, index] = self.body.leading(insert);
            members[module.as_int(index).unwrap_or(0) as usize].get_or_insert(member);
            tuple = rest;
        }
        let members = (0..).zip(members);
        let members =
            members.map(|(index, it)| it.or_else(|| module.constant_member(tuple, index)));
        members
            .map(|it| it.expect("legal IR builds each tuple afresh"))
            .collect()
    }

    #[inline]
    fn define(&mut self, inst: Inst, result: VReg) {
        if let Some(name) = self.notes[inst].name {
            self.builder.alias(name, result);
        }
    }

    /// Gives an instruction its result, whether that is a tuple or a scalar.
    pub fn define_parts(&mut self, inst: Inst, parts: &[VReg]) {
        if let Some(first) = self.notes[inst].name {
            for (index, &part) in (first.index()..).zip(parts) {
                self.builder.alias(VReg::new(index), part);
            }
        }
    }

    fn constant_register(&mut self, value: Value) -> VReg {
        let ty = self.module.constant_type(value);
        let (bank, bytes) = self.class(ty);
        if let Some(number) = self.integer(value) {
            // A positive number has a shorter encoding.
            return self.constant(if bytes < 8 {
                i64::from(number as u32)
            } else {
                number
            });
        }
        if let Some(&known) = self.known_constants.get(&value) {
            return known;
        }
        let result = match bank {
            Bank::General => self.symbolic_register(value),
            Bank::Vector if self.module.is_undefined(value) => self.undefined(bank, bytes),
            Bank::Vector if self.module.is_zero(value) => {
                self.floating(Op::XorpsSelf.of(bytes.max(16)), None)
            }
            Bank::Vector if ty.is_common_scalar() => self.float_constant(value),
            Bank::Vector => extended::constant(self, value),
        };
        if self.is_floating(result) {
            self.known_constants.insert(value, result);
        }
        result
    }

    /// An undefined integer is a zero here, but an undefined vector may differ from use to use.
    fn freeze(&mut self, value: Value) -> VReg {
        let source = self.register(value);
        match self.bank(source) {
            Bank::General => source,
            Bank::Vector => self.copy(source),
        }
    }
}
