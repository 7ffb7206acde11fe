//! Splits aggregates and vectors that hold references, so that only plain references cross a
//! safepoint or need a base.
//!
//! Such a value becomes its parts: its references, and its largest members that hold none. It is
//! put together again just before each instruction that needs it whole.
//!
//! Requires: every block is reachable, and the edges of invokes are isolated.

use smallvec::SmallVec;

use sheaf_core::analysis::Cfg;
use sheaf_core::ir::{
    Body, Builder, BundleView, Detail, Flags, GcStrategy, Inst, Module, Name, Opcode, Position,
    Predicate, Type, TypeData, Value,
};
use sheaf_core::store::{Span, Sparse};
use sheaf_core::{Error, ErrorKind, Result};

use super::is_safepoint;

/// The most parts of one value.
const MAX_PARTS: usize = 1 << 12;

type Parts = SmallVec<Value, 4>;

/// Whether `ty` holds references without being one.
pub(super) fn is_compound(module: &Module, strategy: &GcStrategy, ty: Type) -> bool {
    !ty.is_common_scalar()
        && !module.types.is_pointer(ty)
        && strategy.holds_references(&module.types, ty)
}

pub(super) fn run(
    module: &Module,
    body: &mut Body,
    strategy: &GcStrategy,
    cfg: &Cfg,
) -> Result<()> {
    let shapes = Shapes { module, strategy };
    let insts = Vec::from_iter(cfg.order().iter().flat_map(|&block| body.insts(block)));
    for inst in body.parameters().chain(insts.iter().copied()) {
        if shapes.count(body.ty(inst)) > MAX_PARTS {
            let message = format!(
                "a value that holds references is scalable, or has more than {MAX_PARTS} parts"
            );
            let kind = ErrorKind::Unsupported;
            return Err(Error::in_body(kind, module, body, Some(inst), message));
        }
    }
    let mut splitter = Splitter {
        shapes,
        spans: Sparse::default(),
        pool: Vec::new(),
        wholes: Sparse::default(),
        stretch: 1,
        split: Vec::new(),
    };
    for parameter in body.parameters() {
        splitter.take_apart(body, parameter, body.start_of(body.entry()));
    }
    for inst in insts {
        splitter.visit(body, inst);
    }
    splitter.finish(body);
    Ok(())
}

/// How types break into parts. Types nest to a limited depth, so these walks may recurse.
#[derive(Clone, Copy)]
struct Shapes<'a> {
    module: &'a Module,
    strategy: &'a GcStrategy,
}

impl<'a> Shapes<'a> {
    fn is_compound(self, ty: Type) -> bool {
        is_compound(self.module, self.strategy, ty)
    }

    fn members(self, ty: Type) -> impl Iterator<Item = (u32, Type)> + use<'a> {
        let types = &self.module.types;
        let count = types.member_count(ty).unwrap_or(0) as u32;
        (0..count).filter_map(move |index| Some((index, types.member(ty, index.into())?)))
    }

    fn count(self, ty: Type) -> usize {
        match self.module.types[ty] {
            _ if !self.is_compound(ty) => 1,
            TypeData::Vector { scalable: true, .. } => usize::MAX,
            TypeData::Vector { len, .. } => len as usize,
            TypeData::Array { element, len } => self.count(element).saturating_mul(len as usize),
            // It stops early, since a type may name others that name others.
            _ => (self.members(ty))
                .try_fold(0, |sum, (_, it)| {
                    Some(self.count(it).saturating_add(sum)).filter(|&sum| sum <= MAX_PARTS)
                })
                .unwrap_or(usize::MAX),
        }
    }

    fn list(self, ty: Type, types: &mut Vec<Type>) {
        match self.is_compound(ty) {
            true => self.members(ty).for_each(|(_, it)| self.list(it, types)),
            false => types.push(ty),
        }
    }

    /// Follows `indices` while they select compound members. Returns the first part of what they
    /// reach, its type, and the indices that lead on inside that part.
    fn locate(self, mut ty: Type, mut indices: &[Value]) -> (usize, Type, &[Value]) {
        let mut first = 0;
        while let (true, [index, rest @ ..]) = (self.is_compound(ty), indices) {
            let index = self.module.as_unsigned(*index).expect("a constant index");
            let before = self.members(ty).take(index as usize);
            first += before.map(|(_, it)| self.count(it)).sum::<usize>();
            ty = self.module.types.member(ty, index).expect("a member");
            indices = rest;
        }
        (first, ty, indices)
    }

    fn explode(self, builder: &mut Builder<'_>, value: Value, parts: &mut Parts) {
        let ty = builder.type_of(value);
        if !self.is_compound(ty) {
            return parts.push(value);
        }
        for (index, _) in self.members(ty) {
            let member = self.member(builder, value, index);
            self.explode(builder, member, parts);
        }
    }

    fn member(self, builder: &mut Builder<'_>, value: Value, index: u32) -> Value {
        let constant = self.module.constant_member(value, index.into());
        constant.unwrap_or_else(
            || match self.module.types.as_vector(builder.type_of(value)) {
                Some(_) => builder.extract_element(value, index),
                None => builder.extract_value(value, index),
            },
        )
    }

    /// One lane of a vector, or a scalar that stands for all lanes.
    fn lane(self, builder: &mut Builder<'_>, value: Value, lane: usize) -> Value {
        match self.module.types.as_vector(builder.type_of(value)) {
            Some(_) => self.member(builder, value, lane as u32),
            None => value,
        }
    }

    fn assemble(self, builder: &mut Builder<'_>, ty: Type, parts: &mut &[Value]) -> Value {
        if !self.is_compound(ty) {
            return *parts.split_off_first().expect("enough parts");
        }
        let is_vector = self.module.types.as_vector(ty).is_some();
        self.members(ty)
            .fold(self.module.poison(ty), |whole, (index, member)| {
                let member = self.assemble(builder, member, parts);
                match is_vector {
                    true => builder.insert_element(whole, member, index),
                    false => builder.insert_value(whole, member, index),
                }
            })
    }
}

struct Splitter<'a> {
    shapes: Shapes<'a>,
    spans: Sparse<Inst, Span>,
    pool: Vec<Value>,
    /// A whole value, and the stretch in which it is valid.
    wholes: Sparse<Inst, Option<(Value, u32)>>,
    /// Counts the runs of instructions that have no safepoint or block boundary in them.
    stretch: u32,
    /// The instructions that their parts replace.
    split: Vec<Inst>,
}

impl Splitter<'_> {
    fn visit(&mut self, body: &mut Body, inst: Inst) {
        let module = self.shapes.module;
        if self.split_operation(body, inst) || body.opcode(inst) == Opcode::Phi {
            return;
        }
        if body.opcode(inst).is_call() {
            self.split_state(body, inst);
        }
        let state = state_range(body, inst);
        for index in (0..body.operands(inst).len()).filter(|it| !state.contains(it)) {
            if let Some(used) = body.operand(inst, index).as_inst()
                && self.shapes.is_compound(body.ty(used))
            {
                body.operands_mut(inst)[index] = self.whole(body, used, inst);
            }
        }
        if body.flags(inst).contains(Flags::MUSTTAIL) {
            return self.wholes.set(inst, Some((inst.into(), self.stretch)));
        }
        if is_safepoint(module, body, inst) || body.opcode(inst).is_terminator() {
            self.stretch += 1;
        }
        match body.opcode(inst) {
            Opcode::Invoke | Opcode::CallBranch => {
                let block = body.block_at(Position::Before(inst));
                let normal = body.successors(block).next().expect("a successor");
                self.take_apart(body, inst, body.after_phis(normal));
                self.stretch += 1;
            }
            opcode if !opcode.is_terminator() => self.take_apart(body, inst, body.after(inst)),
            _ => {}
        }
    }

    fn take_apart(&mut self, body: &mut Body, inst: Inst, position: Position) {
        if self.shapes.is_compound(body.ty(inst)) {
            let mut parts = Parts::new();
            let builder = &mut Builder::new(self.shapes.module, body, position);
            self.shapes.explode(builder, inst.into(), &mut parts);
            self.spans.set(inst, Span::append(&mut self.pool, parts));
            self.wholes.set(inst, Some((inst.into(), self.stretch)));
        }
    }

    fn whole(&mut self, body: &mut Body, value: Inst, user: Inst) -> Value {
        if let Some((whole, stretch)) = self.wholes.get(value)
            && stretch == self.stretch
        {
            return whole;
        }
        let (ty, mut parts) = (body.ty(value), &self.pool[self.spans.get(value).range()]);
        let builder = &mut Builder::before(self.shapes.module, body, user);
        let whole = self.shapes.assemble(builder, ty, &mut parts);
        self.wholes.set(value, Some((whole, self.stretch)));
        whole
    }

    fn parts(&self, builder: &mut Builder<'_>, value: Value) -> Parts {
        let mut parts = Parts::new();
        match value.as_inst() {
            Some(inst) if self.shapes.is_compound(builder.body.ty(inst)) => {
                parts.extend_from_slice_copy(&self.pool[self.spans.get(inst).range()]);
            }
            _ => self.shapes.explode(builder, value, &mut parts),
        }
        parts
    }

    /// In deopt state an aggregate becomes its parts. A vector keeps its one location, and is
    /// always built anew, so that its lanes can be read off its definition.
    fn split_state(&mut self, body: &mut Body, call: Inst) {
        let module = self.shapes.module;
        let state = body.bundle(call, Name::DEOPT).unwrap_or_default();
        let is_compound = |&it: &Value| self.shapes.is_compound(module.type_of(body, it));
        if !state.iter().any(is_compound) {
            return;
        }
        let mut operands = Vec::new();
        for value in Vec::from(state) {
            let builder = &mut Builder::before(module, body, call);
            let (ty, parts) = (builder.type_of(value), self.parts(builder, value));
            match module.types.as_vector(ty) {
                Some(_) if value.is_constant() => operands.push(value),
                Some(_) => operands.push(self.shapes.assemble(builder, ty, &mut &parts[..])),
                None => operands.extend(parts),
            }
        }
        let (tag, operands) = (Name::DEOPT, &operands[..]);
        body.set_bundle(call, BundleView { tag, operands });
    }

    /// Does an operation on the parts, if it only moves references about or offsets them.
    fn split_operation(&mut self, body: &mut Body, inst: Inst) -> bool {
        let (module, ty) = (self.shapes.module, body.ty(inst));
        let is_compound = |&it: &Value| self.shapes.is_compound(module.type_of(body, it));
        let from_compound = body.operands(inst).first().is_some_and(is_compound);
        let applies = match body.opcode(inst) {
            Opcode::ExtractValue | Opcode::ExtractElement => from_compound,
            Opcode::BitCast | Opcode::AddrSpaceCast => from_compound && is_compound(&inst.into()),
            Opcode::Phi | Opcode::Select | Opcode::Freeze | Opcode::GetElementPtr => {
                is_compound(&inst.into())
            }
            Opcode::InsertValue | Opcode::InsertElement | Opcode::ShuffleVector => from_compound,
            _ => false,
        };
        if !applies {
            return false;
        }
        let parts = self.compute(&mut Builder::before(module, body, inst), inst);
        if self.shapes.is_compound(ty) {
            self.spans.set(inst, Span::append(&mut self.pool, parts));
            self.split.push(inst);
        } else {
            body.replace(inst, parts[0]);
        }
        true
    }

    fn compute(&self, builder: &mut Builder<'_>, inst: Inst) -> Parts {
        let (shapes, module) = (self.shapes, self.shapes.module);
        let (opcode, ty) = (builder.body.opcode(inst), builder.body.ty(inst));
        let operands = Parts::from(builder.body.operands(inst));
        let mut types = Vec::new();
        shapes.list(ty, &mut types);
        if opcode == Opcode::Phi {
            let phi = |ty| builder.operation(Opcode::Phi, ty, &[]);
            return types.into_iter().map(phi).collect();
        }
        let mut parts = self.parts(builder, operands[usize::from(opcode == Opcode::Select)]);
        match opcode {
            Opcode::ExtractValue => {
                let (first, _, rest) = shapes.locate(builder.type_of(operands[0]), &operands[1..]);
                parts = Parts::from(&parts[first..][..types.len()]);
                if !rest.is_empty() {
                    parts[0] = builder.operation(opcode, ty, &[&parts[..], rest].concat());
                }
            }
            Opcode::InsertValue => {
                let (first, holder, rest) = shapes.locate(ty, &operands[2..]);
                let mut member = self.parts(builder, operands[1]);
                if !rest.is_empty() {
                    let operands = [&[parts[first], member[0]], rest].concat();
                    member[0] = builder.operation(opcode, holder, &operands);
                }
                parts[first..][..member.len()].copy_from_slice(&member);
            }
            Opcode::ExtractElement => {
                let lanes = parts.iter().copied().enumerate().skip(1);
                let choose = |rest, (lane, it)| if_lane(builder, operands[1], lane, it, rest);
                parts = Parts::from(&[lanes.fold(parts[0], choose)]);
            }
            Opcode::InsertElement => {
                for (lane, part) in parts.iter_mut().enumerate() {
                    *part = if_lane(builder, operands[2], lane, operands[1], *part);
                }
            }
            Opcode::ShuffleVector => {
                parts.extend(self.parts(builder, operands[1]));
                let pick = |(lane, &ty)| {
                    let index = module.constant_member(operands[2], lane as u64);
                    let index = index.and_then(|it| module.as_unsigned(it));
                    index.map_or_else(|| module.zero(ty), |it| parts[it as usize])
                };
                parts = types.iter().enumerate().map(pick).collect();
            }
            Opcode::Select => {
                let others = self.parts(builder, operands[2]);
                for (lane, part) in parts.iter_mut().enumerate() {
                    let condition = shapes.lane(builder, operands[0], lane);
                    *part = builder.select(condition, *part, others[lane]);
                }
            }
            Opcode::GetElementPtr => {
                parts.resize(types.len(), parts[0]);
                let detail = Detail::Element(builder.body.element_type(inst));
                for (lane, part) in parts.iter_mut().enumerate() {
                    let indices = operands[1..].iter();
                    let indices = indices.map(|&it| shapes.lane(builder, it, lane));
                    let operands = Parts::from_iter(std::iter::once(*part).chain(indices));
                    let offset = builder.emit(opcode, types[lane], &operands, detail);
                    *builder.body.flags_mut(offset) = builder.body.flags(inst);
                    *part = offset.into();
                }
            }
            _ => {
                for (part, ty) in parts.iter_mut().zip(types) {
                    *part = builder.operation(opcode, ty, &[*part]);
                }
            }
        }
        parts
    }

    fn finish(self, body: &mut Body) {
        let module = self.shapes.module;
        for &inst in &self.split {
            if body.opcode(inst) == Opcode::Phi {
                let phis = &self.pool[self.spans.get(inst).range()];
                let mut incoming = vec![Vec::new(); phis.len()];
                for (value, from) in Vec::from_iter(body.incoming(inst)) {
                    let end = body.terminator(from);
                    let parts = self.parts(&mut Builder::before(module, body, end), value);
                    for (list, part) in incoming.iter_mut().zip(parts) {
                        list.extend([part, from.into()]);
                    }
                }
                for (phi, list) in phis.iter().zip(incoming) {
                    body.set_operands(phi.as_inst().expect("a phi"), &list);
                }
            }
            body.remove(inst);
        }
        body.sweep();
    }
}

/// `chosen` if `index` is `lane`, and else `other`.
fn if_lane(
    builder: &mut Builder<'_>,
    index: Value,
    lane: usize,
    chosen: Value,
    other: Value,
) -> Value {
    let module = builder.module;
    match module.as_unsigned(index) {
        Some(index) if index == lane as u64 => chosen,
        Some(_) => other,
        None => {
            let index = builder.resize(Opcode::ZExt, index, Type::I64);
            let lane = module.int(Type::I64, lane as i64);
            let is_chosen = builder.compare(Predicate::Eq, index, lane);
            builder.select(is_chosen, chosen, other)
        }
    }
}

fn state_range(body: &Body, inst: Inst) -> std::ops::Range<usize> {
    let range = body.opcode(inst).is_call();
    let range = range.then(|| body.bundle_range(inst, Name::DEOPT));
    range.flatten().unwrap_or_default()
}
