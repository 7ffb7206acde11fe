//! Rules for loads, stores, copies and fills.

use sheaf_core::ir::{
    Access, Align, Builder, Detail, Flags, Inst, Intrinsic, Name, Opcode, Position, Type, Value,
    is_plain_access,
};
use smallvec::SmallVec;

use super::Combiner;
use crate::fold;
use crate::memory::{Bulk, History, Location, Source, split_offset};

/// The back end moves this many bytes in line, even if they may overlap.
const MAX_INLINE_MOVE: u64 = 64;

impl Combiner<'_> {
    pub(super) fn load(&mut self, load: Inst) -> Option<Value> {
        self.drop_scopes(load);
        let (ty, address) = (self.body.ty(load), self.body.operand(load, 0));
        if !is_plain_access(self.body, load) {
            return None;
        } else if address.is_constant()
            && let Some((Some(global), offset)) = fold::constant_address(self.module, address)
            && let Some(value) = fold::load_from_global(self.module, global, offset, ty)
        {
            return Some(value);
        } else if let Some(value) = self.load_chosen(load, address) {
            return Some(value);
        }
        let history = self.history.as_mut()?;
        let location = history.note_load(self.body, load);
        let source = history.source_of_load(self.body, load, location)?;
        self.materialize(load, &location, source)
    }

    /// Nothing here reads alias scopes, and copying code would make them wrong.
    pub(super) fn drop_scopes(&mut self, inst: Inst) {
        let is_scope = |kind| matches!(kind, Name::NOALIAS | Name::ALIAS_SCOPE);
        self.body.retain_attachments(inst, |it| !is_scope(it.kind));
    }

    pub(super) fn is_invariant_load(&self, load: Inst) -> bool {
        let is_read_only = |it: &History<'_>| it.accessed(self.body, load).is_read_only();
        is_plain_access(self.body, load)
            && (self.body.attachment(load, Name::INVARIANT_LOAD).is_some()
                || self.history.as_ref().is_some_and(is_read_only))
    }

    /// A load from one of two stack objects loads both, so that they can become values. This is
    /// what is left of `std::min` and its kind. A load from null or another address is from that.
    fn load_chosen(&mut self, load: Inst, address: Value) -> Option<Value> {
        let [condition, if_true, if_false] = self.parts(address, Opcode::Select)?;
        if self.body.ty(address.as_inst()?) == Type::PTR && !self.null_is_valid() {
            // Control only goes on if the address is not null.
            for (holds, taken, other) in [(true, if_true, if_false), (false, if_false, if_true)] {
                if self.module.is_zero(other) {
                    self.learn(condition, holds);
                    return self.set_operand(load, 0, taken);
                }
            }
        }
        let is_safe = |it| crate::memory::is_loadable(self.module, self.body, it, load);
        if !is_safe(if_true) || !is_safe(if_false) {
            return None;
        }
        let [if_true, if_false] = [if_true, if_false].map(|address| {
            crate::memory::prepare_to_load(self.body, address);
            let (ty, detail) = (self.body.ty(load), self.body.detail(load));
            self.build(Opcode::Load, ty, &[address], detail, Flags::empty())
        });
        Some(self.choose(condition, if_true, if_false))
    }

    fn materialize(&mut self, load: Inst, location: &Location, source: Source) -> Option<Value> {
        let ty = self.body.ty(load);
        let (event, inst, offset) = match source {
            Source::Access {
                event,
                inst,
                offset,
            } => (event, inst, offset),
            Source::Merge(_) => return Some(self.merged_value(load, location, source)),
        };
        match (
            self.body.opcode(inst),
            Bulk::of(self.module, self.body, inst),
        ) {
            (Opcode::Load, _) => self.coerce(inst.into(), offset, ty),
            (Opcode::Store, _) => self.coerce(self.body.operand(inst, 0), offset, ty),
            (_, None) => Some(self.module.undef(ty)),
            (_, Some(bulk)) if !bulk.is_copy() => Bulk::filling(self.module, bulk.source, ty),
            (_, Some(bulk)) => {
                let address = self.copied_from(&bulk, event, offset, location)?;
                let detail = Detail::Access(Access::aligned(Align::ONE));
                Some(self.build(Opcode::Load, ty, &[address], detail, Flags::empty()))
            }
        }
    }

    /// Where a part of what a copy wrote into a stack object can still be read at its source.
    fn copied_from(
        &mut self,
        copy: &Bulk,
        event: crate::memory::Event,
        offset: u64,
        part: &Location,
    ) -> Option<Value> {
        let history = self.history.as_mut()?;
        let mut origin = history.aliases.location(self.body, copy.source, part.size);
        origin.offset = origin.offset.wrapping_add(offset as i64);
        let pays =
            origin.is_read_only() || self.body.defined_by(part.object, Opcode::Alloca).is_some();
        let is_valid = copy.intrinsic == Intrinsic::Memcpy
            && !self.is_managed
            && self.module.type_of(self.body, copy.source) == Type::PTR;
        (pays && is_valid && history.is_unchanged(self.body, origin, event))
            .then(|| self.offset(copy.source, offset as i64, Flags::empty()))
    }

    /// The value of a source that gives all of a load, in its type.
    fn merged_value(&mut self, load: Inst, location: &Location, source: Source) -> Value {
        let merge = match source {
            Source::Access { inst, .. } if self.body.opcode(inst) == Opcode::Load => {
                return inst.into();
            }
            Source::Access { inst, .. } => return self.body.operand(inst, 0),
            Source::Merge(merge) => merge,
        };
        let data = &self.history.as_ref().expect("it found the merge").merges[merge];
        if let Some(phi) = data.phi {
            return phi;
        }
        let (block, edges, ty) = (data.block, data.edges.clone(), self.body.ty(load));
        let mut operands = SmallVec::<Value, 8>::new();
        for &from in self.cfg.predecessors(block) {
            let value = match edges.iter().find(|edge| edge.0 == from) {
                Some(&(_, Some(source))) => self.merged_value(load, location, source),
                Some(_) => self.load_on_edge(load, location, from),
                None => self.module.poison(ty),
            };
            operands.extend([value, from.into()]);
        }
        let phi = self.add_phi(block, ty, &operands);
        self.history.as_mut().expect("it found the merge").merges[merge].phi = Some(phi);
        phi
    }

    /// Moves a load up into the one predecessor that lacks its value.
    fn load_on_edge(
        &mut self,
        load: Inst,
        location: &Location,
        from: sheaf_core::ir::Block,
    ) -> Value {
        let phi = self.body.defined_by(location.base, Opcode::Phi);
        let phi = phi.filter(|&it| self.body.block_of(it) == Some(self.block));
        let base = phi
            .and_then(|it| self.body.incoming_from(it, from))
            .unwrap_or(location.base);
        let end = self.body.terminator(from);
        let mut builder = Builder::before(self.module, self.body, end);
        let address = match location.offset {
            0 => base,
            bytes => builder.offset_by(base, self.module.int(Type::I64, bytes)),
        };
        let copy = self.body.duplicate(load);
        self.body.set_operands(copy, &[address]);
        self.body.place(copy, Position::Before(end));
        copy.into()
    }

    /// The `ty` that lies `offset` bytes into `value`.
    fn coerce(&mut self, value: Value, offset: u64, ty: Type) -> Option<Value> {
        let (types, whole) = (&self.module.types, self.type_of(value));
        if whole == ty {
            return Some(value);
        } else if value.is_constant()
            && let Some(part) = fold::load(self.module, value, offset, ty)
        {
            return Some(part);
        }
        // A reference is never turned into a number, and a bit has no bytes of its own.
        let is_plain = |it: Type| it.is_common_scalar() && it != Type::PTR1 && it != Type::I1;
        if !is_plain(whole) || !is_plain(ty) {
            return None;
        }
        let [wide, narrow] = [whole, ty].map(|it| types.int(8 * types.size(it) as u32));
        let number = self.cast(
            if whole == Type::PTR {
                Opcode::PtrToInt
            } else {
                Opcode::BitCast
            },
            value,
            wide,
        );
        let shifted = self.binary_with(Opcode::LShr, number, 8 * offset as i64);
        let part = self.cast(Opcode::Trunc, shifted, narrow);
        Some(self.cast(
            if ty == Type::PTR {
                Opcode::IntToPtr
            } else {
                Opcode::BitCast
            },
            part,
            ty,
        ))
    }

    pub(super) fn store(&mut self, store: Inst) -> Option<Value> {
        self.drop_scopes(store);
        let [value, address] = self.body.leading(store);
        if !is_plain_access(self.body, store) {
            return None;
        } else if self.module.is_undefined(value) && !self.is_managed {
            return self.erase(store);
        } else if self.body.access(store).is_atomic() {
            return None;
        }
        // A store of what was just loaded from there changes nothing.
        let load = self
            .body
            .defined_by(value, Opcode::Load)
            .filter(|&it| self.body.operand(it, 0) == address)?;
        let history = self.history.as_mut()?;
        let location = history.aliases.accessed(self.body, store);
        let location = history.aliases.location(self.body, address, location.size);
        let is_same =
            is_plain_access(self.body, load) && history.holds_result_of(self.body, load, location);
        if is_same { self.erase(store) } else { None }
    }

    pub(super) fn bulk(&mut self, inst: Inst, bulk: Bulk) -> Option<Value> {
        let len = self.unsigned(bulk.len);
        if len == Some(0)
            || bulk.target == bulk.source
            || self.module.is_undefined(bulk.source) && !bulk.is_copy()
        {
            return self.erase(inst);
        }
        // In managed code the bytes may be a reference, which must not pass through an integer.
        if let (Some(len @ (1 | 2 | 4 | 8)), false) = (len, self.is_managed) {
            let ty = self.module.types.int(8 * len as u32);
            let detail = Detail::Access(Access::aligned(Align::ONE));
            let value = match bulk.is_copy() {
                true => self.build(Opcode::Load, ty, &[bulk.source], detail, Flags::empty()),
                false => Bulk::filling(self.module, bulk.source, ty)?,
            };
            self.build(
                Opcode::Store,
                Type::VOID,
                &[value, bulk.target],
                detail,
                Flags::empty(),
            );
            return self.erase(inst);
        }
        let history = self.history.as_mut().filter(|_| bulk.is_copy())?;
        let [target, source] =
            [bulk.target, bulk.source].map(|it| history.aliases.location(self.body, it, len));
        let may_overlap = history.aliases.may_alias(self.body, &target, &source);
        if bulk.intrinsic == Intrinsic::Memmove && (!may_overlap || source.is_read_only()) {
            return self.replace_bulk(
                inst,
                Bulk {
                    intrinsic: Intrinsic::Memcpy,
                    ..bulk
                },
            );
        }
        let Source::Access {
            event,
            inst: writer,
            offset,
        } = history.writer_of(self.body, source)?
        else {
            return None;
        };
        let Some(earlier) = Bulk::of(self.module, self.body, writer) else {
            let is_fresh =
                self.module.intrinsic(self.body, writer) == Some(Intrinsic::LifetimeStart);
            return if is_fresh { self.erase(inst) } else { None };
        };
        if !earlier.is_copy() {
            return self.replace_bulk(
                inst,
                Bulk {
                    target: bulk.target,
                    len: bulk.len,
                    ..earlier
                },
            );
        }
        let mut origin = history.aliases.location(self.body, earlier.source, len);
        origin.offset = origin.offset.wrapping_add(offset as i64);
        let is_same =
            split_offset(self.module, self.body, bulk.target) == (origin.base, origin.offset);
        let intrinsic = match history.aliases.may_alias(self.body, &target, &origin)
            && !origin.is_read_only()
        {
            true => (is_same || len? <= MAX_INLINE_MOVE).then_some(Intrinsic::Memmove)?,
            false => Intrinsic::Memcpy,
        };
        let source = self.copied_from(&earlier, event, offset, &source)?;
        self.replace_bulk(
            inst,
            Bulk {
                intrinsic,
                source,
                ..bulk
            },
        )
    }

    fn replace_bulk(&mut self, old: Inst, bulk: Bulk) -> Option<Value> {
        let new = bulk.emit(&mut Builder::before(self.module, self.body, old));
        self.insert(new);
        self.erase(old)
    }
}
