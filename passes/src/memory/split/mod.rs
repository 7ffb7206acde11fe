//! Scalar replacement: cuts each stack object whose address does not escape into the pieces that
//! are accessed, and turns those into SSA values.
//!
//! Cutting a copy gives the object at its other end accesses of known types, so that one is looked
//! at (again) next. A piece that cannot be a value becomes a smaller stack object.
//!
//! Cost: one walk to find the accesses, then near linear in each object's.

mod cut;
mod pieces;
mod promote;

use std::collections::VecDeque;

use sheaf_core::ir::{Block, Body, Flags, Inst, Intrinsic, Module, Opcode, Type, Value};
use sheaf_core::store::{Column, Sparse};
use smallvec::SmallVec;

use super::{Bulk, accessed, stack_object_size};
use crate::edit::{self, SsaBuilder};
use crate::{Context, fold};

/// Splits and promotes.
pub fn run(context: &Context<'_>, body: &mut Body) {
    replace(context.module, body, true);
}

/// Promotes only the objects that are loaded and stored whole, as one type.
pub fn promote_whole(context: &Context<'_>, body: &mut Body) {
    replace(context.module, body, false);
}

pub(crate) fn replace(module: &Module, body: &mut Body, may_cut: bool) {
    const MAX_ROUNDS: usize = 4;
    for _ in 0..MAX_ROUNDS {
        if !round(module, body, may_cut) {
            break;
        }
        body.sweep();
    }
}

/// Returns whether the address of an object was stored in one that is now gone.
fn round(module: &Module, body: &mut Body, may_cut: bool) -> bool {
    let is_candidate = |&inst: &Inst| {
        stack_object_size(module, body, inst.into()).is_some()
            && !body
                .flags(inst)
                .intersects(Flags::INALLOCA | Flags::SWIFTERROR)
    };
    let allocas: Vec<Inst> = body.insts(body.entry()).filter(is_candidate).collect();
    if allocas.is_empty() {
        return false;
    }
    let cfg = edit::remove_unreachable(body);
    let mut splitter = Splitter {
        module,
        is_managed: module.function(body.function()).gc.is_some(),
        body,
        may_cut,
        objects: Column::default(),
        pointers: Sparse::default(),
        queue: VecDeque::new(),
        leaks: Vec::new(),
    };
    allocas
        .into_iter()
        .for_each(|it| _ = splitter.add_object(it));
    if !splitter.scan_all(cfg.order()) {
        return false;
    }
    let mut ssa = SsaBuilder::new(module, &cfg);
    // An object that is only copied goes last, when its neighbours have told it their types.
    let mut rest = splitter.objects.keys();
    while let Some(object) = splitter.queue.pop_front().or_else(|| rest.next()) {
        splitter.split(object, &mut ssa);
    }
    splitter
        .leaks
        .iter()
        .any(|&store| !splitter.body.is_placed(store))
}

sheaf_core::handle! {
    struct Object;
}

struct ObjectData {
    alloca: Inst,
    size: u64,
    uses: SmallVec<Use, 4>,
    /// The `getelementptr`s that point into it.
    addresses: Vec<Inst>,
    /// Whether it has to stay as it is.
    is_pinned: bool,
    is_queued: bool,
}

/// One access to the bytes `start..end` of an object.
#[derive(Clone, Copy, Debug)]
struct Use {
    inst: Inst,
    /// Ascends within a block, and the uses in a block are consecutive.
    order: u32,
    start: u64,
    end: u64,
    role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Role {
    /// A load or a store.
    Typed(Type),
    /// A load or a store of an integer that stands for bytes of unknown type.
    Chunk(Type),
    /// Of a copy or a fill.
    Target,
    Source,
    /// The start or the end of its lifetime.
    Marker,
}

impl Use {
    fn ty(&self) -> Option<Type> {
        match self.role {
            Role::Typed(ty) | Role::Chunk(ty) => Some(ty),
            _ => None,
        }
    }

    /// Which operand is the address.
    fn operand(&self, body: &Body) -> usize {
        match self.role {
            Role::Target => 1,
            Role::Source => 2,
            _ => body.operands(self.inst).len() - 1,
        }
    }
}

struct Splitter<'a> {
    module: &'a Module,
    body: &'a mut Body,
    may_cut: bool,
    is_managed: bool,
    objects: Column<Object, ObjectData>,
    /// The object and offset that each address is known to have.
    pointers: Sparse<Inst, Option<(Object, u32)>>,
    queue: VecDeque<Object>,
    /// The stores of an object's address.
    leaks: Vec<Inst>,
}

impl Splitter<'_> {
    fn add_object(&mut self, alloca: Inst) -> Object {
        let size = stack_object_size(self.module, self.body, alloca.into()).expect("a fixed size");
        let object = self.objects.push(ObjectData {
            alloca,
            size,
            uses: SmallVec::new(),
            addresses: Vec::new(),
            is_pinned: size > u32::MAX.into(),
            is_queued: false,
        });
        self.pointers.set(alloca, Some((object, 0)));
        object
    }

    fn pointer(&self, value: Value) -> Option<(Object, u32)> {
        self.pointers.get(value.as_inst()?)
    }

    /// Returns false, as soon as that is known, if every object has to stay.
    fn scan_all(&mut self, blocks: &[Block]) -> bool {
        let (mut order, mut phis, mut pinned) = (0, Vec::new(), 0);
        let mut has_hope = |objects: &[ObjectData]| {
            pinned += objects[pinned..]
                .iter()
                .take_while(|it| it.is_pinned)
                .count();
            pinned < objects.len()
        };
        for &block in blocks {
            if !has_hope(self.objects.values()) {
                return false;
            }
            let mut next = self.body.first_inst(block);
            while let Some(inst) = next {
                next = self.body.next_inst(inst);
                order += 1;
                match self.body.opcode(inst) {
                    // Its operands may come later.
                    Opcode::Phi => phis.push(inst),
                    _ => self.scan(inst, order, Role::Typed),
                }
            }
        }
        phis.into_iter()
            .for_each(|phi| self.scan(phi, 0, Role::Typed));
        has_hope(self.objects.values())
    }

    /// Notes what `inst` does with any object. `typed` makes the role of a load or a store.
    fn scan(&mut self, inst: Inst, order: u32, typed: fn(Type) -> Role) {
        for index in 0..self.body.operands(inst).len() {
            let Some((object, offset)) = self.pointer(self.body.operand(inst, index)) else {
                continue;
            };
            let (start, size) = (u64::from(offset), self.objects[object].size);
            if self.body.opcode(inst) == Opcode::GetElementPtr {
                let indices = &self.body.operands(inst)[1..];
                let bytes = fold::offset(self.module, self.body.element_type(inst), indices);
                match bytes.and_then(|it| start.checked_add_signed(it)) {
                    Some(offset) if offset <= size => {
                        self.pointers.set(inst, Some((object, offset as u32)));
                        self.objects[object].addresses.push(inst);
                    }
                    _ => self.objects[object].is_pinned = true,
                }
                continue;
            }
            let access = self.classify(inst, index, size, typed);
            let Some((role, len)) = access.filter(|it| it.1 <= size - start) else {
                self.leaks
                    .extend(self.body.defined_by(inst.into(), Opcode::Store));
                self.objects[object].is_pinned = true;
                continue;
            };
            if matches!(role, Role::Typed(ty) if self.may_cut && self.module.types.is_aggregate(ty))
            {
                if !self.cut_aggregate(inst, order) {
                    self.objects[object].is_pinned = true;
                }
                return;
            }
            let data = &mut self.objects[object];
            let new = Use {
                inst,
                order,
                start,
                end: start + len,
                role,
            };
            data.uses.push(new);
            if new.ty().is_some() && !std::mem::replace(&mut data.is_queued, true) {
                self.queue.push_back(object);
            }
        }
    }

    /// The role and the length of the access that has its address in operand `index`.
    fn classify(
        &self,
        inst: Inst,
        index: usize,
        size: u64,
        typed: fn(Type) -> Role,
    ) -> Option<(Role, u64)> {
        let (module, body) = (self.module, &*self.body);
        match (body.opcode(inst), index) {
            (Opcode::Load, 0) | (Opcode::Store, 1)
                if !body.flags(inst).contains(Flags::VOLATILE) =>
            {
                let (ty, _) = accessed(module, body, inst);
                Some((typed(ty), module.types.store_size(ty)))
                    .filter(|it| it.1 > 0 || module.types.is_aggregate(ty))
            }
            (Opcode::Call, _) if body.call(inst).has_bundles() => None,
            (Opcode::Call, _) => match module.intrinsic(body, inst)? {
                Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd => Some((Role::Marker, size)),
                _ => {
                    let bulk = Bulk::of(module, body, inst)?;
                    let [target, source] =
                        [bulk.target, bulk.source].map(|it| self.pointer(it).map(|it| it.0));
                    let is_simple = target != source
                        && (bulk.is_copy() || module.as_int(bulk.source).is_some());
                    let role = if index == 1 {
                        Role::Target
                    } else {
                        Role::Source
                    };
                    Some((
                        role,
                        module
                            .as_unsigned(bulk.len)
                            .filter(|&len| is_simple && len > 0)?,
                    ))
                }
            },
            _ => None,
        }
    }

    fn split(&mut self, object: Object, ssa: &mut SsaBuilder<'_>) {
        let data = &mut self.objects[object];
        data.is_queued = false;
        if data.is_pinned {
            return;
        }
        data.uses.retain(|it| self.body.is_placed(it.inst));
        let mut accesses = data.uses.iter().filter(|it| it.role != Role::Marker);
        let first = accesses.clone().next().copied();
        let is_like_first = |it: &Use| {
            first.is_some_and(|first| {
                it.ty().is_some() && (it.ty(), it.start) == (first.ty(), first.start)
            })
        };
        if accesses.all(is_like_first) {
            let mut uses = self.retire(object);
            if let Some(first) = first {
                let piece = pieces::Piece {
                    start: first.start,
                    end: first.end,
                    ty: first.ty(),
                    is_chunk: false,
                };
                self.promote(&piece, &mut uses, ssa);
            }
            uses.iter().for_each(|it| self.body.remove(it.inst));
        } else if self.may_cut {
            self.split_into_pieces(object, ssa);
        }
    }

    /// Removes an object and the addresses in it, and returns its uses.
    fn retire(&mut self, object: Object) -> SmallVec<Use, 4> {
        let data = &mut self.objects[object];
        data.is_pinned = true;
        for address in data.addresses.drain(..).chain([data.alloca]) {
            self.body.remove(address);
        }
        let mut uses = std::mem::take(&mut data.uses);
        uses.retain(|it| self.body.is_placed(it.inst));
        uses
    }
}
