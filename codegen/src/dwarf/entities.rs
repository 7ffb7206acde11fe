//! The entries that own no code: types, namespaces, declarations and global variables.
//!
//! An entry is made, under that of its scope, when something first refers to it. It is described
//! later, from a work list, so that long chains of types cost no stack.

use gimli::constants::*;
use gimli::write::{AttributeValue, Expression};
use rustc_hash::FxHashMap;
use sheaf_core::debug_info::{DebugKind, DebugNode, Field, Operand, subprogram_flag};
use sheaf_core::ir::{Constant, Global, Metadata, Value};
use sheaf_core::limits;

use super::unit::{Entry, Unit};
use super::{address, expression};
use crate::image::Definition;

/// Bits of a node's `flags`.
mod flag {
    pub const ACCESS: u64 = 3;
    pub const FORWARD: u64 = 1 << 2;
    pub const VIRTUAL: u64 = 1 << 5;
    pub const STATIC_MEMBER: u64 = 1 << 12;
    pub const BIT_FIELD: u64 = 1 << 19;
    pub const PASS_BY_VALUE: u64 = 1 << 22;
    pub const PASS_BY_REFERENCE: u64 = 1 << 23;
}

/// The flags that are attributes of their own.
const FLAG_ATTRIBUTES: [(u64, DwAt); 10] = [
    (flag::FORWARD, DW_AT_declaration),
    (1 << 6, DW_AT_artificial),
    (1 << 7, DW_AT_explicit),
    (1 << 8, DW_AT_prototyped),
    (1 << 11, DW_AT_GNU_vector),
    (flag::STATIC_MEMBER, DW_AT_declaration),
    (flag::STATIC_MEMBER, DW_AT_external),
    (1 << 15, DW_AT_export_symbols),
    (1 << 20, DW_AT_noreturn),
    (1 << 24, DW_AT_enum_class),
];

/// The fields that are a number, or a variable or expression that gives one.
const BOUNDS: [(Field, DwAt); 9] = [
    (Field::Count, DW_AT_count),
    (Field::LowerBound, DW_AT_lower_bound),
    (Field::UpperBound, DW_AT_upper_bound),
    (Field::Stride, DW_AT_byte_stride),
    (Field::DataLocation, DW_AT_data_location),
    (Field::Associated, DW_AT_associated),
    (Field::Allocated, DW_AT_allocated),
    (Field::Rank, DW_AT_rank),
    (Field::StringLengthExpression, DW_AT_string_length),
];

fn tag_of(node: &DebugNode) -> Option<DwTag> {
    Some(match node.kind {
        DebugKind::Subprogram => DW_TAG_subprogram,
        DebugKind::SubroutineType => DW_TAG_subroutine_type,
        DebugKind::Namespace => DW_TAG_namespace,
        DebugKind::Module => DW_TAG_module,
        DebugKind::CommonBlock => DW_TAG_common_block,
        DebugKind::GlobalVariable => DW_TAG_variable,
        DebugKind::Enumerator => DW_TAG_enumerator,
        DebugKind::Subrange | DebugKind::SubrangeType => DW_TAG_subrange_type,
        DebugKind::GenericSubrange => DW_TAG_generic_subrange,
        DebugKind::TemplateTypeParameter => DW_TAG_template_type_parameter,
        _ => DwTag(node.number(Field::Tag).filter(|&tag| tag != 0)? as u16),
    })
}

fn flags_of(node: &DebugNode) -> u64 {
    node.number(Field::Flags).unwrap_or(0)
}

impl<'a> Unit<'a> {
    /// Adds what the compile unit lists, whether or not any code uses it.
    pub fn add_listed(&mut self, unit: Metadata, globals: &FxHashMap<Metadata, Global>) {
        let Some(unit) = self.node(unit) else { return };
        for field in [Field::Enums, Field::RetainedTypes, Field::Imports] {
            for (member, _) in self.members(unit.node(field)) {
                self.entry(member);
            }
        }
        // A variable that was split has several expressions.
        let mut variables: Vec<(Entry, Vec<_>)> = Vec::new();
        let mut indices = FxHashMap::default();
        for (member, pair) in self.members(unit.node(Field::Globals)) {
            let Some(entry) = pair.node(Field::Var).and_then(|it| self.entry(it)) else {
                continue;
            };
            let global = globals.get(&member).copied().filter(|&global| {
                self.layout.image.symbols[global.into()].definition != Definition::Undefined
            });
            let index = *indices.entry(entry.id).or_insert_with(|| {
                variables.push((entry, Vec::new()));
                variables.len() - 1
            });
            let expression = pair.node(Field::Expr).and_then(|it| self.node(it));
            let is_constant = |it: &&DebugNode| it.numbers().next() == Some(DW_OP_constu.0.into());
            let expression = expression.filter(|it| global.is_some() || is_constant(it));
            variables[index].1.extend(expression.map(|it| (it, global)));
        }
        for (entry, mut parts) in variables.into_iter().filter(|(_, parts)| !parts.is_empty()) {
            let location = expression::location(&mut parts, |&global, out| {
                let Some(global) = global else { return };
                let is_thread_local = self.module.globals[global].thread_local.is_some();
                out.op_addr(address((global.into(), 0), is_thread_local));
                if is_thread_local {
                    out.op(DW_OP_GNU_push_tls_address);
                }
            });
            if let Some(location) = location {
                self.set(entry, DW_AT_location, AttributeValue::Exprloc(location));
            }
        }
    }

    /// The one entry for `node`, unless it is of a kind that has none.
    pub fn entry(&mut self, node: Metadata) -> Option<Entry> {
        if let Some(&known) = self.entries.get(&node) {
            return Some(known);
        }
        tag_of(self.node(node)?)?;
        // The scopes that have no entry yet, from the inside out. Blocks and files are passed over.
        let (mut chain, mut parent, mut next) = (Vec::new(), self.root, Some(node));
        for _ in 0..limits::NESTING {
            let Some((scope, data)) = next.and_then(|it| Some((it, self.node(it)?))) else {
                break;
            };
            if let Some(&known) = self.entries.get(&scope) {
                parent = known;
                break;
            }
            chain.push((scope, data));
            // A definition lies outside of the type that declares it.
            next = data
                .node(Field::Scope)
                .filter(|_| data.node(Field::Declaration).is_none());
        }
        for (scope, data) in chain.into_iter().rev() {
            parent = self.entry_under(parent, scope, data).unwrap_or(parent);
        }
        Some(parent)
    }

    fn entry_under(&mut self, parent: Entry, node: Metadata, data: &'a DebugNode) -> Option<Entry> {
        if let Some(&known) = self.entries.get(&node) {
            return Some(known);
        }
        let entry = self.add(parent, tag_of(data)?);
        self.entries.insert(node, entry);
        self.pending.push((entry, data));
        Some(entry)
    }

    /// A child for a node that many parents may share, and that has no children itself.
    fn add_part(&mut self, parent: Entry, node: &'a DebugNode) -> Option<Entry> {
        let entry = self.add(parent, tag_of(node)?);
        self.describe_plainly(entry, node);
        Some(entry)
    }

    pub fn set_reference(&mut self, entry: Entry, name: DwAt, node: Option<Metadata>) {
        if let Some(target) = node.and_then(|node| self.entry(node)) {
            self.set(entry, name, AttributeValue::UnitRef(target.id));
        }
    }

    /// Writes the attributes and children of `node`.
    pub fn describe(&mut self, entry: Entry, node: &'a DebugNode) {
        self.describe_plainly(entry, node);
        for (_, parameter) in self.members(node.node(Field::TemplateParams)) {
            let part = self.add_part(entry, parameter);
            for (_, packed) in self.members(parameter.node(Field::Value)) {
                self.add_part(part.unwrap_or(entry), packed);
            }
        }
        match node.kind {
            DebugKind::CompositeType => self.describe_composite(entry, node),
            DebugKind::SubroutineType => self.describe_signature(entry, node, true),
            DebugKind::Subprogram => self.describe_subprogram(entry, node),
            _ => {}
        }
    }

    /// Writes the attributes that mean the same in every kind of node.
    pub fn describe_plainly(&mut self, entry: Entry, node: &'a DebugNode) {
        let (flags, tag) = (flags_of(node), self.dwarf.unit.get(entry.id).tag());
        self.set_string(entry, DW_AT_name, node.string(Field::Name));
        self.set_string(entry, DW_AT_linkage_name, node.string(Field::LinkageName));
        if node.is_true(Field::Line) {
            self.set_file(entry, DW_AT_decl_file, node.node(Field::File));
            self.set_number(entry, DW_AT_decl_line, node.number(Field::Line));
        }
        if node.kind != DebugKind::Subprogram {
            let ty = node.node(Field::BaseType).or(node.node(Field::Type));
            self.set_reference(entry, DW_AT_type, ty);
        }
        self.set_reference(entry, DW_AT_import, node.node(Field::Entity));
        self.set_reference(entry, DW_AT_specification, node.node(Field::Declaration));
        self.set_reference(entry, DW_AT_containing_type, node.node(Field::VtableHolder));
        self.set_number(entry, DW_AT_encoding, node.number(Field::Encoding));
        self.set_number(
            entry,
            DW_AT_alignment,
            node.number(Field::Align).map(|bits| bits / 8),
        );
        self.set_flag(
            entry,
            DW_AT_export_symbols,
            node.is_true(Field::ExportSymbols),
        );
        for (bit, name) in FLAG_ATTRIBUTES {
            self.set_flag(entry, name, flags & bit != 0);
        }
        // The flags count from private, and DWARF from public.
        let access = Some(flags & flag::ACCESS).filter(|&it| it != 0);
        self.set_number(entry, DW_AT_accessibility, access.map(|access| 4 - access));
        for (field, name) in BOUNDS {
            self.set_bound(entry, name, node.get(field));
        }
        match tag {
            DW_TAG_variable if node.kind == DebugKind::GlobalVariable => {
                self.set_flag(entry, DW_AT_external, !node.is_true(Field::IsLocal));
                self.set_flag(entry, DW_AT_declaration, !node.is_true(Field::IsDefinition));
            }
            DW_TAG_member | DW_TAG_variable if flags & flag::STATIC_MEMBER != 0 => {
                self.set_constant(entry, DW_AT_const_value, node.get(Field::ExtraData), false);
            }
            DW_TAG_member | DW_TAG_inheritance => self.describe_member(entry, node),
            DW_TAG_enumerator | DW_TAG_template_value_parameter => {
                let is_unsigned = node.is_true(Field::IsUnsigned);
                self.set_constant(
                    entry,
                    DW_AT_const_value,
                    node.get(Field::Value),
                    is_unsigned,
                );
            }
            DW_TAG_ptr_to_member_type => {
                self.set_reference(entry, DW_AT_containing_type, node.node(Field::ExtraData));
            }
            DW_TAG_base_type
            | DW_TAG_structure_type
            | DW_TAG_class_type
            | DW_TAG_union_type
            | DW_TAG_enumeration_type
            | DW_TAG_string_type => {
                if let Some(bits) = node
                    .number(Field::Size)
                    .filter(|_| flags & flag::FORWARD == 0)
                {
                    self.set(
                        entry,
                        DW_AT_byte_size,
                        AttributeValue::Udata(bits.div_ceil(8)),
                    );
                }
            }
            _ => {}
        }
    }

    fn set_bound(&mut self, entry: Entry, name: DwAt, bound: Operand) {
        let value = match bound {
            // An array of unknown length.
            Operand::Number(u64::MAX) if name == DW_AT_count => None,
            Operand::Number(number) => Some(AttributeValue::Sdata(number as i64)),
            Operand::Node(node) => match self.node(node) {
                Some(data) if data.kind == DebugKind::Expression => {
                    let mut out = Expression::new();
                    expression::append(data, &mut out).map(|()| AttributeValue::Exprloc(out))
                }
                // All variables have their entries before any type is described.
                Some(_) => self
                    .entries
                    .get(&node)
                    .map(|it| AttributeValue::UnitRef(it.id)),
                None => return self.set_constant(entry, name, bound, false),
            },
            _ => None,
        };
        if let Some(value) = value {
            self.set(entry, name, value);
        }
    }

    fn set_constant(&mut self, entry: Entry, name: DwAt, operand: Operand, is_unsigned: bool) {
        let value = match operand {
            Operand::Wide(value) => Some(value),
            Operand::Node(node) => self.module.metadata.as_constant(node),
            _ => None,
        };
        if let Some(value) = value.and_then(|value| self.constant(value, is_unsigned)) {
            self.set(entry, name, value);
        }
    }

    fn constant(&self, value: Value, is_unsigned: bool) -> Option<AttributeValue> {
        let module = self.module;
        let number = match *module.constant(value)? {
            Constant::Int { .. } if is_unsigned => module.as_unsigned(value)?.into(),
            Constant::Float { bits, ty } => {
                let size = module.types.store_size(ty) as usize;
                return Some(AttributeValue::Block(bits.to_le_bytes()[..size].into()));
            }
            _ => crate::constants::evaluate(module, value)?.as_number()?,
        };
        Some(match (u64::try_from(number), i64::try_from(number)) {
            (Ok(number), _) if is_unsigned || number > i64::MAX as u64 => {
                AttributeValue::Udata(number)
            }
            (_, Ok(number)) => AttributeValue::Sdata(number),
            _ => AttributeValue::Block(number.to_le_bytes().into()),
        })
    }

    fn describe_member(&mut self, entry: Entry, node: &DebugNode) {
        let (flags, Some(offset)) = (flags_of(node), node.number(Field::Offset)) else {
            return;
        };
        if flags & flag::BIT_FIELD != 0 {
            self.set_number(entry, DW_AT_bit_size, node.number(Field::Size));
            self.set(entry, DW_AT_data_bit_offset, AttributeValue::Udata(offset));
        } else if flags & flag::VIRTUAL != 0 {
            // The offset of a virtual base lies this many bytes before the table of virtual functions.
            let mut location = Expression::new();
            location.op(DW_OP_dup);
            location.op_deref();
            location.op_constu(offset);
            location.op(DW_OP_minus);
            location.op_deref();
            location.op(DW_OP_plus);
            self.set(
                entry,
                DW_AT_data_member_location,
                AttributeValue::Exprloc(location),
            );
            self.set_number(entry, DW_AT_virtuality, Some(1));
        } else {
            self.set(
                entry,
                DW_AT_data_member_location,
                AttributeValue::Udata(offset / 8),
            );
        }
    }

    fn describe_composite(&mut self, entry: Entry, node: &'a DebugNode) {
        let passing = match flags_of(node) & (flag::PASS_BY_VALUE | flag::PASS_BY_REFERENCE) {
            flag::PASS_BY_VALUE => Some(DW_CC_pass_by_value.0.into()),
            flag::PASS_BY_REFERENCE => Some(DW_CC_pass_by_reference.0.into()),
            _ => None,
        };
        self.set_number(entry, DW_AT_calling_convention, passing);
        let discriminator = node.node(Field::Discriminator).and_then(|it| self.node(it));
        if let Some(part) = discriminator.and_then(|it| self.add_part(entry, it)) {
            self.set(entry, DW_AT_discr, AttributeValue::UnitRef(part.id));
        }
        let is_signed = (discriminator.and_then(|it| self.node(it.node(Field::BaseType)?)))
            .is_some_and(|ty| ty.number(Field::Encoding) == Some(DW_ATE_signed.0.into()));
        let has_variants = tag_of(node) == Some(DW_TAG_variant_part);
        for (element, data) in self.members(node.node(Field::Elements)) {
            let is_named_elsewhere = flags_of(data) & flag::STATIC_MEMBER != 0
                || matches!(data.kind, DebugKind::Subprogram | DebugKind::CompositeType);
            if is_named_elsewhere {
                self.entry_under(entry, element, data);
            } else if has_variants {
                let variant = self.add(entry, DW_TAG_variant);
                self.set_constant(
                    variant,
                    DW_AT_discr_value,
                    data.get(Field::ExtraData),
                    !is_signed,
                );
                self.add_part(variant, data);
            } else {
                self.add_part(entry, data);
            }
        }
    }

    fn describe_signature(&mut self, entry: Entry, signature: &DebugNode, lists_parameters: bool) {
        let types = signature
            .node(Field::Types)
            .map(|it| self.module.metadata.members(it));
        let Some((&result, parameters)) = types.and_then(|types| types.split_first()) else {
            return;
        };
        self.set_reference(entry, DW_AT_type, result);
        for &parameter in parameters {
            if parameter.is_none() {
                self.add(entry, DW_TAG_unspecified_parameters);
            } else if lists_parameters {
                let child = self.add(entry, DW_TAG_formal_parameter);
                self.set_reference(child, DW_AT_type, parameter);
                let flags = parameter.and_then(|it| self.node(it)).map_or(0, flags_of);
                let (artificial, name) = FLAG_ATTRIBUTES[1];
                self.set_flag(child, name, flags & artificial != 0);
            }
        }
    }

    fn describe_subprogram(&mut self, entry: Entry, node: &'a DebugNode) {
        const VIRTUALITY: u64 = 3;
        let flags = node.number(Field::SpFlags).unwrap_or(0);
        let is_definition = flags & subprogram_flag::DEFINITION != 0;
        self.set_flag(entry, DW_AT_declaration, !is_definition);
        self.set_flag(
            entry,
            DW_AT_external,
            flags & subprogram_flag::LOCAL_TO_UNIT == 0,
        );
        if let Some(signature) = node.node(Field::Type).and_then(|it| self.node(it)) {
            self.describe_signature(entry, signature, !is_definition);
        }
        if flags & VIRTUALITY != 0 {
            let mut slot = Expression::new();
            slot.op_constu(node.number(Field::VirtualIndex).unwrap_or(0));
            self.set_number(entry, DW_AT_virtuality, Some(flags & VIRTUALITY));
            self.set(
                entry,
                DW_AT_vtable_elem_location,
                AttributeValue::Exprloc(slot),
            );
            self.set_reference(
                entry,
                DW_AT_containing_type,
                node.node(Field::ContainingType),
            );
        }
    }
}
