//! Where the record of each kind of debug-info node keeps its fields. Both directions ask this table.
//!
//! A record starts with a header whose lowest bit says that the node is distinct. Later versions of
//! LLVM add fields at the end, so a short record leaves the rest absent.

use std::sync::LazyLock;

use crate::debug_info::{DebugKind, Field, FieldSpec};

/// How a field of a record is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Coding {
    /// As its format implies. Metadata and strings count from 1, and 0 is none.
    Plain,
    /// Metadata that is always there, counted from 0.
    Required,
    /// A number plus one, or 0 for none.
    Biased,
    /// A number, except that this one means none.
    Unless(u64),
    /// A string that is left out of the record when there is none, and may be empty.
    Trailing,
    /// A field of the record that is always zero, before this one.
    AfterZero,
    /// With [`LANGUAGE_IS_NAME`], the `sourceLanguageName` instead.
    Language,
    /// Every field of [`POINTER_AUTHENTICATION`], packed.
    PointerAuthentication,
    /// The width of an enumerator's value.
    Width,
    /// The words of that value, to the end of the record.
    Words,
    /// A count of words and a width in one field, then the words.
    CountedWords,
    /// The members of a tuple, to the end of the record.
    Members,
}

pub const LANGUAGE_IS_NAME: u64 = 1 << 63;

/// Each field with its lowest bit and its width.
pub const POINTER_AUTHENTICATION: [(Field, u32, u32); 5] = [
    (Field::PtrAuthKey, 0, 4),
    (Field::PtrAuthIsAddressDiscriminated, 4, 1),
    (Field::PtrAuthExtraDiscriminator, 5, 16),
    (Field::PtrAuthIsaPointer, 21, 1),
    (Field::PtrAuthAuthenticatesNullValues, 22, 1),
];

#[derive(Clone, Copy)]
pub struct Place {
    pub coding: Coding,
    pub spec: FieldSpec,
    /// The index among the node's operands.
    pub position: usize,
}

pub struct Layout {
    pub kind: DebugKind,
    pub code: u32,
    /// The bits of the header that mark the current form of the record.
    pub version: u64,
    /// The one among them that says that sizes are metadata, as they are since LLVM 21.
    pub sizes_are_metadata: u64,
    /// A field that is the second bit of the header.
    pub flag: Option<Field>,
    pub places: Box<[Place]>,
}

impl Layout {
    pub fn of(kind: DebugKind) -> &'static Self {
        let found = LAYOUTS.iter().find(|layout| layout.kind == kind);
        found.expect("every kind has a row")
    }

    pub fn with_code(code: u32) -> Option<&'static Self> {
        LAYOUTS.iter().find(|layout| layout.code == code)
    }

    fn new(kind: DebugKind, code: u32, version: u64, fields: &[(Field, Coding)]) -> Self {
        let place = |&(field, coding)| {
            let position = kind.position(field).expect("a field of this kind");
            Place {
                coding,
                spec: kind.fields()[position],
                position,
            }
        };
        Self {
            kind,
            code,
            version,
            sizes_are_metadata: if kind == DebugKind::CompositeType {
                4
            } else {
                2
            },
            flag: match kind {
                DebugKind::Enumerator => Some(Field::IsUnsigned),
                DebugKind::Namespace => Some(Field::ExportSymbols),
                DebugKind::Label => Some(Field::IsArtificial),
                _ => None,
            },
            places: fields.iter().map(place).collect(),
        }
    }
}

macro_rules! layouts {
    (@coding) => { Coding::Plain };
    (@coding $coding:expr) => { $coding };
    ($($kind:ident $code:literal $version:literal { $($field:ident $(: $coding:expr)?),* })+) => {
        static LAYOUTS: LazyLock<Vec<Layout>> = LazyLock::new(|| {
            use Coding::*;
            vec![$(Layout::new(
                DebugKind::$kind,
                $code,
                $version,
                &[$((Field::$field, layouts!(@coding $($coding)?))),*],
            )),+]
        });
    };
}

// The kind, the code of its record and its version, with the commonest first.
layouts! {
    Location 7 0 { Line, Column, Scope: Required, InlinedAt, IsImplicitCode, AtomGroup, AtomRank }
    LocalVariable 28 2 { Scope, Name, File, Line, Type, Arg, Flags, Align, Annotations }
    DerivedType 17 2 {
        Tag, Name, File, Line, Scope, BaseType, Size, Align, Offset, Flags, ExtraData,
        DwarfAddressSpace: Biased, Annotations, PtrAuthKey: PointerAuthentication
    }
    Subprogram 21 6 {
        Scope, Name, LinkageName, File, Line, Type, ScopeLine, ContainingType, SpFlags, VirtualIndex,
        Flags, Unit, TemplateParams, Declaration, RetainedNodes, ThisAdjustment, ThrownTypes,
        Annotations, TargetFuncName, KeyInstructions
    }
    LexicalBlock 22 0 { Scope, File, Line, Column }
    Expression 29 6 {}
    AssignId 47 0 {}
    CompositeType 18 6 {
        Tag, Name, File, Line, Scope, BaseType, Size, Align, Offset, Flags, Elements, RuntimeLang,
        VtableHolder, TemplateParams, Identifier, Discriminator, DataLocation, Associated,
        Allocated, Rank, Annotations, NumExtraInhabitants, Specification,
        EnumKind: Unless(u32::MAX.into()), BitStride
    }
    SubroutineType 19 2 { Flags, Types, Cc }
    LexicalBlockFile 23 0 { Scope, File, Discriminator }
    TemplateTypeParameter 25 0 { Name, Type, Defaulted }
    TemplateValueParameter 26 0 { Tag, Name, Type, Defaulted, Value }
    Enumerator 14 4 { Value: Width, Name, Value: Words }
    Subrange 13 4 { Count, LowerBound, UpperBound, Stride }
    Namespace 24 0 { Scope, Name }
    ImportedEntity 31 0 { Tag, Scope, Entity, Line, Name, File, Elements }
    GlobalVariable 27 4 {
        Scope, Name, LinkageName, File, Line, Type, IsLocal, IsDefinition, Declaration,
        TemplateParams, Align, Annotations
    }
    GlobalVariableExpression 37 0 { Var, Expr }
    BasicType 15 2 { Tag, Name, Size, Align, Encoding, Flags, NumExtraInhabitants, DataSize }
    File 16 0 { Filename, Directory, ChecksumKind: Unless(0), Checksum, Source: Trailing }
    Label 40 0 { Scope, Name, File, Line, Column, CoroSuspendIdx: Unless(u64::MAX) }
    CompileUnit 20 0 {
        Language: Language, File, Producer, IsOptimized, Flags, RuntimeVersion, SplitDebugFilename,
        EmissionKind, Enums, RetainedTypes, Globals: AfterZero, Imports, DwoId, Macros,
        SplitDebugInlining, DebugInfoForProfiling, NameTableKind, RangesBaseAddress, Sysroot, Sdk,
        SourceLanguageVersion
    }
    Macro 33 0 { Type, Line, Name, Value }
    MacroFile 34 0 { Type, Line, File, Nodes }
    Module 32 0 { File, Scope, Name, ConfigMacros, IncludePath, ApiNotes, Line, IsDecl }
    CommonBlock 44 0 { Scope, Declaration, Name, File, Line }
    StringType 41 2 {
        Tag, Name, StringLength, StringLengthExpression, StringLocationExpression, Size, Align,
        Encoding
    }
    GenericSubrange 45 0 { Count, LowerBound, UpperBound, Stride }
    SubrangeType 48 2 {
        Name, File, Line, Scope, Size, Align, Flags, BaseType, LowerBound, UpperBound, Stride, Bias
    }
    FixedPointType 49 2 {
        Tag, Name, Size, Align, Encoding, Flags, Kind, Factor, Numerator: CountedWords,
        Denominator: CountedWords
    }
    ObjCProperty 30 0 { Name, File, Line, Setter, Getter, Attributes, Type }
    Generic 12 0 { Tag, Header: AfterZero, Operands: Members }
    ArgList 46 0 {}
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_field_has_a_place() {
        for &kind in DebugKind::ALL {
            let layout = Layout::of(kind);
            for spec in kind.fields() {
                let field = spec.field;
                let is_placed = layout.places.iter().any(|it| it.spec.field == field)
                    || layout.flag == Some(field)
                    || POINTER_AUTHENTICATION.iter().any(|it| it.0 == field)
                    || field == Field::SourceLanguageName;
                assert!(is_placed, "{kind:?} loses {field:?}");
            }
        }
    }
}
