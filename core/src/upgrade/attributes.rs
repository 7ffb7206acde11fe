//! Old spellings of function attributes.

use crate::ir::{Attribute, AttributeKind, Name, Names};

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
