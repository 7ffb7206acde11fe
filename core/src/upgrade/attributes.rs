//! Old spellings of attributes.

use crate::ir::{
    Attribute, AttributeKind, AttributeSet, Constant, InlineAssembly, Intrinsic, Module, Name,
    Names, Type, Value,
};

/// Values of the `memory` attribute, which has a read and a write bit for each location.
pub mod memory {
    /// The locations in the order of their bits. The one with no name is all other memory.
    pub const LOCATIONS: [&str; 6] = [
        "argmem",
        "inaccessiblemem",
        "errnomem",
        "",
        "target_mem0",
        "target_mem1",
    ];
    pub const ACCESSES: [&str; 4] = ["none", "read", "write", "readwrite"];

    pub const READ: u64 = 0b0101_0101_0101;
    pub const WRITE: u64 = READ << 1;
    pub const ANY: u64 = READ | WRITE;
    pub const ARGUMENTS: u64 = 0b11;
    pub const INACCESSIBLE: u64 = 0b11 << 2;
    pub const TARGET: u64 = 0b1111 << 8;
}

/// Upgrades the attributes of a function or a call, as opposed to a result or parameter.
///
/// A reader gives `argmemonly` and its kin as `memory` attributes. All of these, `readnone`,
/// `readonly` and `writeonly` become one `memory` that allows what each of them allows.
pub fn function_attributes(names: &Names, attributes: &mut Vec<Attribute>) {
    let (mut allowed, mut frame_pointer) = (None, None);
    let mut null_is_valid = false;
    attributes.retain(|attribute| {
        let limit = match *attribute {
            Attribute::Flag(AttributeKind::ReadNone) => 0,
            Attribute::Flag(AttributeKind::ReadOnly) => memory::READ,
            Attribute::Flag(AttributeKind::WriteOnly) => memory::WRITE,
            Attribute::Int(AttributeKind::Memory, limit) => limit,
            Attribute::String { key, value } => {
                let is_true = &names[value] == b"true";
                match &names[key] {
                    b"no-frame-pointer-elim" if is_true => frame_pointer = Some("all"),
                    b"no-frame-pointer-elim" => frame_pointer = frame_pointer.or(Some("none")),
                    b"no-frame-pointer-elim-non-leaf" if frame_pointer == Some("all") => {}
                    b"no-frame-pointer-elim-non-leaf" => frame_pointer = Some("non-leaf"),
                    b"null-pointer-is-valid" => null_is_valid = is_true,
                    _ => return true,
                }
                return false;
            }
            _ => return true,
        };
        allowed = Some(allowed.unwrap_or(memory::ANY) & limit);
        false
    });
    attributes.extend(allowed.map(|it| Attribute::Int(AttributeKind::Memory, it)));
    attributes.extend(null_is_valid.then_some(Attribute::Flag(AttributeKind::NullPointerIsValid)));
    attributes.extend(frame_pointer.map(|value| Attribute::String {
        key: Name::FRAME_POINTER,
        value: names.intern(value),
    }));
}

/// Adds the `elementtype` that a typed pointer used to imply: on the callee of a statepoint, and on
/// operands that inline assembly takes by address. `pointees` has an index and a target type for
/// each argument that was a typed pointer.
pub fn element_types(
    module: &Module,
    callee: Value,
    pointees: &[(usize, Type)],
    arguments: &mut [AttributeSet],
) {
    let function = callee
        .as_global()
        .and_then(|it| module.globals[it].as_function());
    let needs_type: Vec<bool> = match module.interned(callee) {
        Some(Constant::Assembly(assembly)) => (assembly.operands())
            .filter(|it| !it.starts_with(b"=") || InlineAssembly::is_indirect(it))
            .map(InlineAssembly::is_indirect)
            .collect(),
        _ if function.is_some_and(|it| it.intrinsic == Some(Intrinsic::Statepoint)) => {
            vec![false, false, true]
        }
        _ => return,
    };
    for &(index, ty) in pointees {
        let set = &mut arguments[index];
        if needs_type.get(index) == Some(&true)
            && !module.attributes.has(*set, AttributeKind::ElementType)
        {
            *set = module
                .attributes
                .with(*set, Attribute::Type(AttributeKind::ElementType, ty));
        }
    }
}
