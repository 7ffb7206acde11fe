//! Which addresses belong to which type id, and which function a table holds in a slot.

use rustc_hash::{FxHashMap, FxHashSet};
use sheaf_core::ir::{
    Attachment, Constant, Global, GlobalInfo, GlobalKind, Linkage, Metadata, Module, Name, Node,
    Opcode, Type, Value,
};

use crate::fold;

/// What `!type` metadata and type tests name a set of addresses by.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum TypeId {
    Named(Name),
    Numbered(Value),
    /// A node, which no other module can name.
    Local(Metadata),
    /// A function's own value. Nothing is a member of it.
    Invalid,
}

impl TypeId {
    fn of(module: &Module, node: Metadata) -> Self {
        match module.metadata[node] {
            Node::String(name) => Self::Named(name),
            Node::Constant(value) => Self::Numbered(value),
            _ => Self::Local(node),
        }
    }

    pub fn of_argument(module: &Module, argument: Value) -> Self {
        (argument.as_metadata()).map_or(Self::Invalid, |node| Self::of(module, node))
    }

    pub fn is_local(self) -> bool {
        matches!(self, Self::Local(_))
    }
}

/// How much of the program the module is known to be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum World {
    /// Perhaps only one translation unit.
    Local,
    /// All that link-time optimization sees, so `!vcall_visibility` says what is closed.
    LinkageUnit,
    Whole,
}

impl World {
    /// Whether `members` are all the tables that a pointer of type `id` can be.
    pub fn is_closed(self, module: &Module, id: TypeId, members: &[Member]) -> bool {
        match (self, id) {
            (Self::Local, _) => id.is_local(),
            (Self::LinkageUnit, _) => members.iter().all(|it| is_hidden(module, it.global)),
            // A C++ class whose `type_info` is elsewhere, as a library's is, has tables there too.
            (Self::Whole, TypeId::Named(name)) => (module.names[name].strip_prefix(b"_ZTS"))
                .and_then(|class| module.find_global([b"_ZTI", class].concat()))
                .is_none_or(|type_info| !module.globals[type_info].is_declaration()),
            (Self::Whole, _) => true,
        }
    }
}

fn is_hidden(module: &Module, table: Global) -> bool {
    let kind = module.names.find("vcall_visibility");
    let mut attachments = module.globals[table].attachments.iter();
    let level = (attachments.find(|it| Some(it.kind) == kind))
        .and_then(|it| *module.metadata.members(it.node).first()?)
        .and_then(|level| module.as_int(module.metadata.as_constant(level)?));
    level.is_some_and(|level| level != 0)
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Member {
    pub global: Global,
    pub offset: u64,
}

/// The members of each type id, in the order of their globals.
pub struct Members(FxHashMap<TypeId, Vec<Member>>);

impl Members {
    pub fn of(module: &Module) -> Self {
        let mut sets: FxHashMap<TypeId, Vec<Member>> = FxHashMap::default();
        let mut seen = FxHashSet::default();
        for global in module.globals.in_order(&module.names) {
            seen.clear();
            let attachments = module.globals[global].attachments.iter();
            for (id, offset) in attachments.filter_map(|&it| parse(module, it)) {
                let id = TypeId::of(module, id);
                if seen.insert((id, offset)) {
                    sets.entry(id).or_default().push(Member { global, offset });
                }
            }
        }
        Self(sets)
    }

    pub fn get(&self, id: TypeId) -> &[Member] {
        self.0.get(&id).map_or(&[], Vec::as_slice)
    }
}

/// The type id and the offset that a `!type` attachment gives.
pub fn parse(module: &Module, attachment: Attachment) -> Option<(Metadata, u64)> {
    let (Name::TYPE, &[Some(offset), Some(id)]) =
        (attachment.kind, module.metadata.members(attachment.node))
    else {
        return None;
    };
    Some((
        id,
        module.as_unsigned(module.metadata.as_constant(offset)?)?,
    ))
}

/// Whether a variable's contents may be copied into another global, and it become an alias.
pub fn is_movable(info: &GlobalInfo) -> bool {
    info.as_variable()
        .is_some_and(|it| it.initializer.is_some())
        && !matches!(
            info.linkage,
            Linkage::AvailableExternally | Linkage::Appending
        )
        && info.thread_local.is_none()
        && info.section.is_none()
        && info.pointer_type == Type::PTR
}

/// A constant address as a place in a function or variable, through any aliases.
pub fn locate(module: &Module, mut value: Value) -> Option<Member> {
    let mut offset = 0u64;
    // The verifier refuses a cycle of aliases.
    loop {
        let (global, step) = fold::constant_address(module, value)?;
        let global = global?;
        offset = offset.wrapping_add(step as u64);
        let info = &module.globals[global];
        match info.kind {
            GlobalKind::Alias { target } if !info.linkage.is_interposable() => value = target,
            _ => return Some(Member { global, offset }),
        }
    }
}

/// The function, or the alias of one, that lies `offset` bytes past a member of a constant table:
/// as a pointer, or as its distance from the table.
pub fn function_in_slot(module: &Module, member: Member, offset: u64) -> Option<Global> {
    let info = &module.globals[member.global];
    let table = info
        .as_variable()
        .filter(|it| it.is_constant && !it.externally_initialized)?;
    let (table, offset) = (table.initializer?, member.offset.checked_add(offset)?);
    info.thread_local.is_none().then_some(())?;
    let mut entry = [Type::PTR, Type::I32, Type::I64]
        .into_iter()
        .find_map(|ty| fold::load(module, table, offset, ty))?;
    let target = loop {
        entry = match module.constant(entry)?.as_ref() {
            Constant::Global(global) | Constant::DsoLocalEquivalent(global) => break *global,
            Constant::Expression(it) => match (it.opcode, &*it.operands) {
                (Opcode::Trunc | Opcode::PtrToInt, &[inner]) => inner,
                (Opcode::Sub, &[inner, base]) if is_address_in(module, base, member.global) => {
                    inner
                }
                _ => return None,
            },
            _ => return None,
        };
    };
    let place = locate(module, target.into())?;
    let is_function = module.globals[place.global].as_function().is_some() && place.offset == 0;
    (is_function && module.globals[target].pointer_type == Type::PTR).then_some(target)
}

fn is_address_in(module: &Module, integer: Value, table: Global) -> bool {
    matches!(module.interned(integer), Some(Constant::Expression(it))
        if it.opcode == Opcode::PtrToInt
            && locate(module, it.operands[0]).is_some_and(|place| place.global == table))
}
