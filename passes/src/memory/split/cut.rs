//! Cuts accesses until each lies in one piece, and moves the pieces that stay in memory.

use sheaf_core::ir::{
    Access, Align, AttributeList, Builder, Detail, Inst, Module, Opcode, Position, Type, TypeData,
    Value,
};
use smallvec::SmallVec;

use super::pieces::{self, Piece, overlapping};
use super::{Object, Role, Splitter, Use};
use crate::edit::SsaBuilder;
use crate::memory::{Bulk, accessed};

/// An aggregate with more scalars in it is not loaded or stored by parts.
const MAX_SCALARS: u64 = 32;

/// An object stays whole if its copies would turn into more accesses than this, for each of them.
const MAX_GROWTH: usize = 48;

impl Splitter<'_> {
    pub(super) fn split_into_pieces(&mut self, object: Object, ssa: &mut SsaBuilder<'_>) {
        let data = &self.objects[object];
        let (alloca, uses) = (data.alloca, data.uses.clone());
        let pieces = pieces::choose(self.module, &uses, data.size);
        let is_read =
            |it: &Use| it.role == Role::Source || self.body.opcode(it.inst) == Opcode::Load;
        if !uses.iter().any(is_read) {
            return self
                .retire(object)
                .iter()
                .for_each(|it| self.body.remove(it.inst));
        }
        let is_copy = |it: &&Use| matches!(it.role, Role::Source | Role::Target);
        let is_too_fine = |it: &Use| overlapping(&pieces, it.start, it.end).len() > MAX_GROWTH;
        // Bytes that managed code copies may be references, which no integer may hold.
        let is_unsafe = self.is_managed && pieces.iter().any(|it| it.is_chunk || it.ty.is_none());
        if is_unsafe
            || matches!(pieces[..], [Piece { ty: None, .. }])
            || uses.iter().filter(is_copy).any(is_too_fine)
        {
            return;
        }
        self.objects[object].is_queued = true;
        for access in &uses {
            let parts = &pieces[overlapping(&pieces, access.start, access.end)];
            match (access.role, parts) {
                (Role::Marker, _) | (Role::Typed(_) | Role::Chunk(_), [_]) => {}
                (Role::Source | Role::Target, [Piece { ty: None, .. }]) => {}
                (Role::Source | Role::Target, _) => self.cut_bulk(access, parts),
                _ => self.cut_integer(access, parts),
            }
        }
        let (markers, mut accesses): (Vec<Use>, Vec<Use>) = self
            .retire(object)
            .into_iter()
            .partition(|it| it.role == Role::Marker);
        accesses.sort_by_key(|it| it.start);
        for piece in &pieces {
            let first = accesses.partition_point(|it| it.start < piece.start);
            let own = accesses[first..]
                .iter()
                .take_while(|it| it.start < piece.end);
            let mut own: SmallVec<Use, 4> = own.chain(&markers).copied().collect();
            match piece.ty {
                Some(_) => self.promote(piece, &mut own, ssa),
                None => self.rehouse(alloca, piece, &own),
            }
        }
        markers.iter().for_each(|it| self.body.remove(it.inst));
    }

    /// An address `bytes` past another, before `inst`.
    fn address(&mut self, inst: Inst, base: Value, bytes: u64) -> Value {
        let address = Builder::before(self.module, self.body, inst).offset(base, bytes as i64);
        if let Some(new) = address.as_inst().filter(|_| address != base) {
            self.scan(new, 0, Role::Typed);
        }
        address
    }

    fn load(
        &mut self,
        inst: Inst,
        order: u32,
        role: fn(Type) -> Role,
        ty: Type,
        (base, bytes): (Value, u64),
    ) -> Value {
        let address = self.address(inst, base, bytes);
        let value = Builder::before(self.module, self.body, inst).load(ty, address, Align::ONE);
        self.scan(value.as_inst().expect("just built"), order, role);
        value
    }

    fn store(
        &mut self,
        inst: Inst,
        order: u32,
        role: fn(Type) -> Role,
        value: Value,
        (base, bytes): (Value, u64),
    ) {
        let address = self.address(inst, base, bytes);
        let store = Builder::before(self.module, self.body, inst).store(value, address, Align::ONE);
        self.scan(store, order, role);
    }

    fn cut_bulk(&mut self, access: &Use, parts: &[Piece]) {
        let (module, Use { inst, order, .. }) = (self.module, *access);
        let bulk = Bulk::of(module, self.body, inst).expect("a copy or a fill");
        for part in parts {
            let (start, end) = (part.start.max(access.start), part.end.min(access.end));
            let skipped = start - access.start;
            let Some(mut ty) = part.ty else {
                let target = self.address(inst, bulk.target, skipped);
                let source = if bulk.is_copy() {
                    self.address(inst, bulk.source, skipped)
                } else {
                    bulk.source
                };
                let len = module.int(Type::I64, (end - start) as i64);
                let new = Bulk {
                    target,
                    source,
                    len,
                    ..bulk
                }
                .emit(&mut Builder::before(module, self.body, inst));
                self.scan(new, order, Role::Typed);
                continue;
            };
            let mut role: fn(Type) -> Role = if part.is_chunk {
                Role::Chunk
            } else {
                Role::Typed
            };
            if (start, end) != (part.start, part.end) {
                (ty, role) = (module.types.int(8 * (end - start) as u32), Role::Chunk);
            }
            let value = match bulk.is_copy() {
                true => self.load(inst, order, role, ty, (bulk.source, skipped)),
                false => Bulk::filling(module, bulk.source, ty).expect("a plain type"),
            };
            self.store(inst, order, role, value, (bulk.target, skipped));
        }
        self.body.remove(inst);
    }

    fn cut_integer(&mut self, access: &Use, parts: &[Piece]) {
        let (module, Use { inst, order, .. }) = (self.module, *access);
        let (whole, address) = accessed(module, self.body, inst);
        let mut loaded = None;
        for part in parts {
            let (start, end) = (part.start.max(access.start), part.end.min(access.end));
            let (ty, place) = (
                module.types.int(8 * (end - start) as u32),
                (address, start - access.start),
            );
            if self.body.opcode(inst) == Opcode::Load {
                let value = self.load(inst, order, Role::Chunk, ty, place);
                let mut builder = Builder::before(module, self.body, inst);
                let value = super::promote::deposit(&mut builder, value, whole, place.1);
                loaded = Some(loaded.map_or(value, |rest| builder.binary(Opcode::Or, rest, value)));
            } else {
                let value = self.body.operand(inst, 0);
                let value = super::promote::extract(
                    &mut Builder::before(module, self.body, inst),
                    value,
                    ty,
                    place.1,
                );
                self.store(inst, order, Role::Chunk, value, place);
            }
        }
        match loaded {
            Some(value) => self.body.replace(inst, value),
            None => self.body.remove(inst),
        }
    }

    /// Loads or stores an aggregate member by member. Returns false if it has too many.
    pub(super) fn cut_aggregate(&mut self, inst: Inst, order: u32) -> bool {
        let module = self.module;
        let (ty, address) = accessed(module, self.body, inst);
        if scalar_count(module, ty) > MAX_SCALARS {
            return false;
        }
        let is_load = self.body.opcode(inst) == Opcode::Load;
        let mut whole = if is_load {
            module.poison(ty)
        } else {
            self.body.operand(inst, 0)
        };
        for index in 0..module.types.member_count(ty).expect("an aggregate") {
            let place = (address, module.types.member_offset(ty, index));
            if is_load {
                let member = module.types.member(ty, index).expect("a member");
                let value = self.load(inst, order, Role::Typed, member, place);
                whole = Builder::before(module, self.body, inst).insert_value(
                    whole,
                    value,
                    index as u32,
                );
            } else {
                let value =
                    Builder::before(module, self.body, inst).extract_value(whole, index as u32);
                self.store(inst, order, Role::Typed, value, place);
            }
        }
        match is_load {
            true => self.body.replace(inst, whole),
            false => self.body.remove(inst),
        }
        true
    }

    /// Gives a piece a stack object of its own.
    fn rehouse(&mut self, old: Inst, piece: &Piece, uses: &[Use]) {
        let (module, (ty, align)) = (self.module, self.body.allocated(old));
        let align = align
            .unwrap_or(module.types.align(ty))
            .at_offset(piece.start);
        let alloca = self.body.duplicate(old);
        let ty = module.types.array(Type::I8, piece.end - piece.start);
        self.body.set_detail(
            alloca,
            Detail::Alloca {
                ty,
                align: Some(align),
            },
        );
        self.body.set_operands(alloca, &[module.int(Type::I32, 1)]);
        self.body
            .place(alloca, self.body.start_of(self.body.entry()));
        let object = self.add_object(alloca);
        for &access in uses {
            let (mut inst, mut start, mut end) = (access.inst, 0, piece.end - piece.start);
            if access.role == Role::Marker {
                inst = self.body.duplicate(inst);
                self.body.place(inst, Position::Before(access.inst));
            } else {
                (start, end) = (access.start - piece.start, access.end - piece.start);
            }
            let (index, address) = (
                access.operand(self.body),
                self.address(inst, alloca.into(), start),
            );
            self.body.operands_mut(inst)[index] = address;
            // What was said of the old address may be false of the new one.
            match self.body.detail(inst) {
                Detail::Access(_) => self.body.set_detail(
                    inst,
                    Detail::Access(Access::aligned(align.at_offset(start))),
                ),
                _ => self.body.call_mut(inst).attributes = AttributeList::EMPTY,
            }
            self.objects[object].uses.push(Use {
                inst,
                start,
                end,
                ..access
            });
        }
    }
}

fn scalar_count(module: &Module, ty: Type) -> u64 {
    match &module.types[ty] {
        TypeData::Array { element, len } => {
            scalar_count(module, *element).saturating_mul(*len).max(1)
        }
        TypeData::Struct { fields, .. } => {
            // It stops early, since a type may name others that name others.
            let add = |sum: u64, &field| {
                Some(sum.saturating_add(scalar_count(module, field)))
                    .filter(|&it| it <= MAX_SCALARS)
            };
            fields
                .iter()
                .try_fold(0, add)
                .map_or(u64::MAX, |sum| sum.max(1))
        }
        _ => 1,
    }
}
