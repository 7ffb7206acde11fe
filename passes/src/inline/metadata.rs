//! The metadata of inlined code: where it came from, and what must be unique to each copy.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use sheaf_core::debug_info::{DebugKind, DebugNode, Field, Operand};
use sheaf_core::ir::{Attachment, Body, Inst, Intrinsic, Metadata, Module, Name, Node, Value};

/// Translates the metadata of one callee for one site.
pub(super) struct Provenance<'a> {
    module: &'a Module,
    /// The site's location. Without one, the callee's have no place in the caller.
    site: Option<Metadata>,
    /// A copy of `site` that tells this call from others in the same place.
    inlined_at: Option<Metadata>,
    copies: FxHashMap<Metadata, Metadata>,
}

impl<'a> Provenance<'a> {
    pub(super) fn new(module: &'a Module, caller: &Body, call: Inst) -> Self {
        Self {
            module,
            site: caller.location(call),
            inlined_at: None,
            copies: FxHashMap::default(),
        }
    }

    /// Translates what `copy` brought from the callee.
    pub(super) fn adapt(&mut self, body: &mut Body, copy: Inst) {
        let location = body.location(copy).and_then(|it| self.location(it));
        body.set_location(copy, location.or(self.site));

        let is_shared = |it: &Attachment| {
            matches!(
                it.kind,
                Name::TBAA | Name::PROF | Name::RANGE | Name::NONNULL
            )
        };
        if !body.attachments(copy).iter().all(is_shared) {
            let mut attachments = SmallVec::<_, 4>::from(body.attachments(copy));
            for attachment in &mut attachments {
                attachment.node = match attachment.kind {
                    Name::NOALIAS | Name::ALIAS_SCOPE => self.scopes(attachment.node),
                    Name::LOOP => self.loop_id(attachment.node),
                    _ => self.assignment(attachment.node),
                };
            }
            body.set_attachments(copy, &attachments);
        }
        if self.module.intrinsic(body, copy) == Some(Intrinsic::NoAliasScopeDecl)
            && let Some(list) = body.operand(copy, 1).as_metadata()
        {
            body.operands_mut(copy)[1] = self.scopes(list).into();
        }
    }

    /// Copies the callee's debug records, once `copy_of` knows every instruction that was copied.
    pub(super) fn copy_records(
        &mut self,
        body: &mut Body,
        callee: &Body,
        copy_of: impl Fn(Inst) -> Option<Value>,
    ) {
        for record in callee.debug_records() {
            let Some(before) = copy_of(record.before).and_then(Value::as_inst) else {
                continue;
            };
            let Some(location) = record.nodes.last().and_then(|&it| self.location(it)) else {
                continue;
            };
            let mut record = record.clone();
            record.before = before;
            for value in &mut record.values {
                *value = value.and_then(|value| value.as_inst().map_or(Some(value), &copy_of));
            }
            record.nodes.pop();
            for node in &mut record.nodes {
                *node = self.assignment(*node);
            }
            record.nodes.push(location);
            body.debug_records_mut().push(record);
        }
    }

    fn debug(&self, node: Metadata, kind: DebugKind) -> Option<&'a DebugNode> {
        let node = self.module.metadata.as_debug(node);
        node.filter(|node| node.kind == kind)
    }

    /// `location` with the site at the far end of its inlined-at chain.
    fn location(&mut self, location: Metadata) -> Option<Metadata> {
        let metadata = &self.module.metadata;
        let site = self.debug(self.site?, DebugKind::Location)?;
        let mut outer = *self.inlined_at.get_or_insert_with(|| {
            metadata.add(Node::Debug(DebugNode {
                distinct: true,
                ..site.clone()
            }))
        });
        let mut chain = SmallVec::<(Metadata, &DebugNode), 4>::new();
        let mut next = Some(location);
        while let Some(link) = next {
            if let Some(&copy) = self.copies.get(&link) {
                outer = copy;
                break;
            }
            let node = self.debug(link, DebugKind::Location)?;
            // Stands until the true copy is made, and so ends a chain that is circular.
            self.copies.insert(link, outer);
            chain.push((link, node));
            next = node.node(Field::InlinedAt);
        }
        for (link, node) in chain.into_iter().rev() {
            let mut node = node.clone();
            node.set(Field::InlinedAt, Operand::Node(outer));
            outer = metadata.add(Node::Debug(node));
            self.copies.insert(link, outer);
        }
        Some(outer)
    }

    /// An assignment's identity links a store to a record. Any other node stays as it is.
    fn assignment(&mut self, node: Metadata) -> Metadata {
        match self.debug(node, DebugKind::AssignId) {
            Some(id) => self.copy(node, |_, _| Node::Debug(id.clone())),
            None => node,
        }
    }

    /// What the callee promised about aliasing held within one call, so each copy gets new scopes.
    fn scopes(&mut self, list: Metadata) -> Metadata {
        let metadata = &self.module.metadata;
        self.copy(list, |this, _| {
            let scopes = metadata.members(list).iter().flatten();
            Node::Tuple {
                distinct: false,
                members: scopes.map(|&scope| Some(this.scope(scope))).collect(),
            }
        })
    }

    fn scope(&mut self, scope: Metadata) -> Metadata {
        self.identified(scope, |this, index, member| match index {
            1 => Some(this.identified(member, |_, _, name| Some(name))),
            _ => Some(member),
        })
    }

    fn loop_id(&mut self, id: Metadata) -> Metadata {
        self.identified(id, |this, _, member| {
            match this.debug(member, DebugKind::Location) {
                Some(_) => this.location(member),
                None => Some(member),
            }
        })
    }

    /// A copy of a tuple whose first member is its identity, with the others mapped or dropped.
    fn identified(
        &mut self,
        node: Metadata,
        map: impl Fn(&mut Self, usize, Metadata) -> Option<Metadata>,
    ) -> Metadata {
        let members = self.module.metadata.members(node);
        self.copy(node, |this, copy| {
            let others = members.iter().enumerate().skip(1);
            let others = others.filter_map(|(index, &member)| map(this, index, member?));
            Node::Tuple {
                distinct: true,
                members: std::iter::once(copy).chain(others).map(Some).collect(),
            }
        })
    }

    fn copy(&mut self, node: Metadata, make: impl FnOnce(&mut Self, Metadata) -> Node) -> Metadata {
        if let Some(&copy) = self.copies.get(&node) {
            return copy;
        }
        let copy = self.module.metadata.reserve();
        self.copies.insert(node, copy);
        let contents = make(self, copy);
        self.module.metadata.define(copy, contents);
        copy
    }
}
