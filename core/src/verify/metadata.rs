//! The metadata that passes and the back end rely on.

use rustc_hash::FxHashMap;

use super::Verifier;
use super::instructions::is_made_of_floats;
use super::rules::{Rule, require};
use crate::debug_info::{DebugKind, Field};
use crate::ir::{
    Attachment, Constant, DebugRecord, DebugRecordKind, GlobalInfo, Inst, Metadata, Module, Name,
    Node, Opcode, Type, Value,
};
use crate::store::Handle;

impl Verifier<'_> {
    pub(super) fn check_attachment(
        &mut self,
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
            _ if !module.metadata.is_node(node) => false,
            // A location is not stored as an attachment.
            Name::DBG | Name::EMPTY => false,
            Name::TBAA => {
                use Opcode::*;
                matches!(
                    opcode,
                    Load | Store | Call | Invoke | VaArg | AtomicRmw | CmpXchg
                ) && (self.sound_tags.contains(&node)
                    || is_access_tag(module, members()) && self.sound_tags.insert(node))
            }
            Name::NOALIAS | Name::ALIAS_SCOPE => return self.check_alias_scopes(node),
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
                b"fpmath" => {
                    let accuracy = match *members() {
                        [only] => constant(module, only).and_then(|it| module.interned(it)),
                        _ => None,
                    };
                    is_made_of_floats(module, ty)
                        && matches!(
                            accuracy,
                            Some(Constant::Float {
                                ty: Type::FLOAT,
                                bits: 1..0x7f80_0000
                            })
                        )
                }
                b"annotation" => {
                    let is_text = |it: &Option<Metadata>| {
                        it.is_some_and(|it| module.metadata.as_constant(it).is_none())
                    };
                    !members().is_empty() && members().iter().all(is_text)
                }
                b"llvm.access.group" => {
                    let is_group = |it| match &module.metadata[it] {
                        Node::Tuple { distinct, members } => *distinct && members.is_empty(),
                        _ => false,
                    };
                    is_group(node) || members().iter().all(|it| it.is_some_and(is_group))
                }
                b"invariant.group" => matches!(opcode, Opcode::Load | Opcode::Store),
                _ => true,
            },
        };
        require!(fits, "this `!{}` does not suit its instruction", name());
        Ok(())
    }

    /// A list of scopes, each of which has an identity and a domain that has one too.
    pub(super) fn check_alias_scopes(&mut self, list: Metadata) -> Rule {
        let store = &self.module.metadata;
        if !self.sound_scopes.insert(list) {
            return Ok(());
        }
        let names = |node, name: Option<Metadata>| {
            name.is_some_and(|it| it == node || store.as_string(it).is_some())
        };
        let is_domain =
            |node| matches!(*store.members(node), [name] | [name, _] if names(node, name));
        let is_scope = |node| match *store.members(node) {
            [name, Some(domain)] | [name, Some(domain), _] => {
                names(node, name) && is_domain(domain)
            }
            _ => false,
        };
        require!(
            store
                .members(list)
                .iter()
                .all(|it| it.is_some_and(is_scope)),
            "an alias scope needs a name and a domain, which needs a name too"
        );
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
        let mut scopes = smallvec::SmallVec::<_, 8>::new();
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
                    .is_none_or(|it| it.index() < self.body.inst_bound())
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

pub fn constant(module: &Module, member: Option<Metadata>) -> Option<Value> {
    module.metadata.as_constant(member?)
}

/// A `!tbaa` tag: a base type, an access type and an offset, or in the oldest form a named type.
fn is_access_tag(module: &Module, members: &[Option<Metadata>]) -> bool {
    let is_type = |node| matches!(module.metadata[node], Node::Tuple { .. });
    let is_number = |&member: &Option<Metadata>| {
        constant(module, member).is_some_and(|it| module.as_int(it).is_some())
    };
    match *members {
        [Some(name), ..] if module.metadata.as_string(name).is_some() => true,
        [Some(base), Some(access), ref numbers @ ..] => {
            // Only the types of tags that give a size start with something other than a name.
            let first = module.metadata.members(access).first().copied().flatten();
            let is_named = first.is_some_and(|it| module.metadata.as_string(it).is_some());
            is_type(base)
                && is_type(access)
                && (is_named || numbers.len() > 1)
                && (1..=3).contains(&numbers.len())
                && numbers.iter().all(is_number)
                && leads_to_access(module, base, numbers[0], access) != Some(false)
        }
        _ => false,
    }
}

/// Whether `base` holds a scalar `access` at `offset`, or `None` for types that the passes ignore too.
fn leads_to_access(
    module: &Module,
    base: Metadata,
    offset: Option<Metadata>,
    access: Metadata,
) -> Option<bool> {
    // Types may be cyclic.
    const MAX_DEPTH: usize = 64;
    // Nodes are not made unique, so names are compared.
    let name = |ty| {
        module
            .metadata
            .as_string((*module.metadata.members(ty).first()?)?)
    };
    let (mut ty, mut offset) = (base, module.as_unsigned(constant(module, offset)?)?);
    for _ in 0..MAX_DEPTH {
        if name(ty)? == name(access)? && offset == 0 {
            let parent = |&ty: &Metadata| Some(module.tbaa_member(ty, 0)?.0);
            let ancestors = std::iter::successors(Some(access), parent);
            let is_scalar = |ty| match *module.metadata.members(ty) {
                [] | [_] | [_, _] => true,
                [_, _, start] => constant(module, start).is_some_and(|it| module.is_zero(it)),
                _ => false,
            };
            return Some(ancestors.take(MAX_DEPTH).all(is_scalar));
        }
        let Some(inner) = module.tbaa_member(ty, offset) else {
            return Some(false);
        };
        (ty, offset) = inner;
    }
    None
}

pub fn check_global_attachments(module: &Module, info: &GlobalInfo) -> Rule {
    let function = info.as_function();
    for (index, &Attachment { kind, node }) in info.attachments.iter().enumerate() {
        let members = module.metadata.members(node);
        let is_repeated = || {
            info.attachments[..index]
                .iter()
                .rev()
                .any(|it| it.kind == kind)
        };
        let fits = match (&module.names[kind], function) {
            _ if kind == Name::EMPTY || !module.metadata.is_node(node) => false,
            (b"dbg", Some(function)) => {
                !is_repeated()
                    && module.metadata.as_debug(node).is_some_and(|it| {
                        it.kind == DebugKind::Subprogram && it.distinct == function.has_body
                    })
            }
            (b"prof", Some(function)) => {
                function.has_body
                    && !is_repeated()
                    && members.len() >= 2
                    && members[0].is_some_and(|it| module.metadata.as_string(it).is_some())
            }
            (b"associated", _) => {
                let is_pointer = |it| module.types.is_pointer(module.constant_type(it));
                matches!(*members, [only] if constant(module, only).is_some_and(is_pointer))
            }
            (b"absolute_symbol", _) => {
                let is_full = |&it: &Option<Metadata>| {
                    constant(module, it).and_then(|it| module.as_int(it)) == Some(-1)
                };
                members.len() == 2 && members.iter().all(is_full)
                    || check_range(module, Type::I64, members).is_ok()
            }
            _ => true,
        };
        require!(fits, "this `!{}` does not suit it", module.names.text(kind));
    }
    Ok(())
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
    let mut ranges = smallvec::SmallVec::<_, 2>::new();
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
