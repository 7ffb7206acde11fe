//! The metadata that passes and the back end rely on.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Verifier;
use super::rules::{Rule, require};
use crate::debug_info::{DebugKind, Field};
use crate::ir::{
    Attachment, Constant, DebugRecord, DebugRecordKind, Inst, Metadata, Module, Name, Node, Opcode,
    Type, Value,
};

impl Verifier<'_> {
    pub(super) fn check_attachment(
        &self,
        inst: Inst,
        Attachment { kind, node }: Attachment,
    ) -> Rule {
        let (module, body) = (self.module, self.body);
        let (opcode, ty) = (body.opcode(inst), body.ty(inst));
        let members = || module.metadata.members(node);
        let name = || module.names.text(kind);
        let is_pointer_load = || opcode == Opcode::Load && module.types.is_pointer(ty);
        let only_number = || match *members() {
            [only] => constant(module, only).filter(|&it| module.constant_type(it) == Type::I64),
            _ => None,
        };
        let fits = match kind {
            Name::TBAA => {
                use Opcode::*;
                matches!(
                    opcode,
                    Load | Store | Call | Invoke | VaArg | AtomicRmw | CmpXchg
                )
            }
            Name::NOALIAS | Name::ALIAS_SCOPE => return Ok(()),
            Name::PROF => return self.check_profile(inst, members()),
            Name::RANGE => {
                require!(
                    opcode == Opcode::Load || opcode.is_call(),
                    "`!range` is for loads and calls"
                );
                return check_range(module, module.types.scalar_of(ty), members());
            }
            Name::NONNULL => is_pointer_load() && members().is_empty(),
            _ => match &module.names[kind] {
                b"align" => {
                    let bytes = only_number().and_then(|it| module.as_unsigned(it));
                    is_pointer_load()
                        && bytes.is_some_and(|it| it.is_power_of_two() && it <= 1 << 32)
                }
                b"dereferenceable" | b"dereferenceable_or_null" => {
                    (is_pointer_load() || opcode == Opcode::IntToPtr) && only_number().is_some()
                }
                b"fpmath" => module.types.scalar_of(ty).is_float() && members().len() == 1,
                b"invariant.group" => matches!(opcode, Opcode::Load | Opcode::Store),
                _ => true,
            },
        };
        require!(fits, "this `!{}` does not suit its instruction", name());
        Ok(())
    }

    fn check_profile(&self, inst: Inst, members: &[Option<Metadata>]) -> Rule {
        let (module, body) = (self.module, self.body);
        let text = |member: &Option<Metadata>| module.metadata.as_string((*member)?);
        let tag = members
            .first()
            .and_then(text)
            .ok_or("`!prof` must start with a string")?;
        if tag != Name::BRANCH_WEIGHTS {
            return Ok(());
        }
        // A string may say where the weights came from.
        let weights = &members[1 + usize::from(members.get(1).and_then(text).is_some())..];
        let opcode = body.opcode(inst);
        let wanted = match opcode {
            Opcode::Call => 1,
            Opcode::Select => 2,
            Opcode::Invoke if weights.len() == 1 => 1,
            _ => body
                .operands(inst)
                .iter()
                .filter(|it| opcode.is_terminator() && it.as_block().is_some())
                .count(),
        };
        require!(
            weights.len() == wanted,
            "this takes {wanted} branch weights, not {}",
            weights.len()
        );
        let is_number = |&weight| {
            constant(module, weight)
                .and_then(|it| module.as_int(it))
                .is_some()
        };
        require!(
            weights.iter().all(is_number),
            "a branch weight must be a number"
        );
        Ok(())
    }

    /// A location must be one, and the chains of its scopes and inlined calls must end.
    #[inline]
    pub(super) fn check_location(&mut self, location: Metadata) -> Rule {
        if self.last_location.replace(location) == Some(location) {
            return Ok(());
        }
        let store = &self.module.metadata;
        let mut scopes = smallvec::SmallVec::<[_; 8]>::new();
        let mut next = Some(location);
        self.walk_count += 1;
        while let Some(handle) = next {
            let node = store
                .as_debug(handle)
                .filter(|it| it.kind == DebugKind::Location);
            let node = node.ok_or("a debug location must be a `!DILocation`")?;
            scopes.push(
                node.node(Field::Scope)
                    .ok_or("a `!DILocation` needs a scope")?,
            );
            next = node.node(Field::InlinedAt);
            if let Some(call) = next {
                next = next.filter(|_| !self.sound_nodes.contains_key(&call));
                let walk = *self.sound_nodes.entry(call).or_insert(self.walk_count);
                require!(
                    next.is_some() || walk != self.walk_count,
                    "a location is inlined into itself"
                );
            }
        }
        scopes
            .into_iter()
            .try_for_each(|scope| self.check_scope(scope))
    }

    fn check_scope(&mut self, mut scope: Metadata) -> Rule {
        self.walk_count += 1;
        loop {
            let node = self.module.metadata.as_debug(scope);
            match node.map(|it| (it.kind, it.node(Field::Scope))) {
                Some((DebugKind::Subprogram, _)) => return Ok(()),
                Some((DebugKind::LexicalBlock | DebugKind::LexicalBlockFile, Some(parent))) => {
                    if let Some(&walk) = self.sound_nodes.get(&scope) {
                        require!(walk != self.walk_count, "a scope lies inside itself");
                        return Ok(());
                    }
                    self.sound_nodes.insert(scope, self.walk_count);
                    scope = parent;
                }
                _ => return Err("a location's scope must lie in a `!DISubprogram`".into()),
            }
        }
    }

    pub(super) fn check_debug_record(&mut self, record: &DebugRecord) -> Rule {
        use DebugKind::*;
        let (kinds, values): (&[_], _) = match record.kind {
            DebugRecordKind::Label => (&[Label, Location], 0),
            DebugRecordKind::Assign => (
                &[LocalVariable, Expression, AssignId, Expression, Location],
                2,
            ),
            _ => (&[LocalVariable, Expression, Location], 1),
        };
        let found = record
            .nodes
            .iter()
            .map(|&it| self.module.metadata.as_debug(it).map(|it| it.kind));
        let has_values =
            record.values.len() == values || record.is_list && record.values.len() + 1 >= values;
        require!(
            has_values && found.eq(kinds.iter().copied().map(Some)),
            "this `#{}` has the wrong kinds of argument",
            record.kind.keyword()
        );
        let exists = |value: &Value| {
            value.as_block().is_none()
                && value
                    .as_inst()
                    .is_none_or(|it| self.body.type_column().get(it).is_some())
        };
        require!(
            record.values.iter().flatten().all(exists),
            "a debug record names no value"
        );
        self.check_location(record.nodes[kinds.len() - 1])
    }
}

/// For each node of a chain of locations or scopes, the walk that first reached it.
pub type SoundNodes = FxHashMap<Metadata, u32>;

fn constant(module: &Module, member: Option<Metadata>) -> Option<Value> {
    module.metadata.as_constant(member?)
}

/// Pairs of bounds, in signed order, that neither touch nor overlap. The last may wrap around.
fn check_range(module: &Module, ty: Type, members: &[Option<Metadata>]) -> Rule {
    let (pairs, rest) = members.as_chunks::<2>();
    require!(
        !pairs.is_empty() && rest.is_empty(),
        "`!range` needs pairs of bounds"
    );
    let bound = |member| {
        let value = constant(module, member).filter(|&it| module.constant_type(it) == ty);
        let is_number = |&it: &Value| {
            module.as_int(it).is_some()
                || matches!(module.interned(it), Some(Constant::WideInt { .. }))
        };
        value
            .filter(is_number)
            .ok_or("a bound of `!range` must be a number of the value's type")
    };
    let mut ranges = smallvec::SmallVec::<[_; 2]>::new();
    for &[low, high] in pairs {
        let (low, high) = (bound(low)?, bound(high)?);
        require!(low != high, "the two bounds of a range cannot be equal");
        ranges.extend(module.as_int(low).zip(module.as_int(high)));
    }
    let are_apart = ranges
        .array_windows()
        .all(|[left, right]| left.0 < left.1 && left.1 < right.0);
    let wraps_apart = match ranges[..] {
        [first, .., last] => last.0 < last.1 || last.1 < first.0,
        _ => true,
    };
    require!(
        are_apart && wraps_apart,
        "the ranges of `!range` must be in order and apart"
    );
    Ok(())
}

/// One entry of `!llvm.module.flags`. `keys` holds those of the entries before it.
pub fn check_module_flag(module: &Module, flag: Metadata, keys: &mut FxHashSet<Name>) -> Rule {
    const REQUIRE: u64 = 3;
    let store = &module.metadata;
    let [behavior, Some(key), value] = *store.members(flag) else {
        return Err("a module flag has a behaviour, a key and a value".into());
    };
    let key = store
        .as_string(key)
        .ok_or("the key of a module flag must be a string")?;
    let name = || module.names.text(key);
    let behavior = constant(module, behavior).and_then(|it| module.as_unsigned(it));
    let fits = match behavior {
        Some(1 | 2 | 4) => true,
        Some(REQUIRE) => value.is_some_and(|it| store.members(it).len() == 2),
        Some(5 | 6) => value.is_some_and(|it| matches!(store[it], Node::Tuple { .. })),
        Some(7 | 8) => constant(module, value)
            .and_then(|it| module.as_int(it))
            .is_some(),
        _ => {
            return Err(format!(
                "the module flag {:?} needs a behaviour from 1 to 8",
                name()
            ));
        }
    };
    require!(
        fits,
        "the value of the module flag {:?} does not suit its behaviour",
        name()
    );
    require!(
        behavior == Some(REQUIRE) || keys.insert(key),
        "the module flag {:?} is given twice",
        name()
    );
    Ok(())
}
