//! One row for each kind of debug-info node. Readers, printers and DWARF all ask this table.

use super::Vocabulary::{self, *};

/// How a field is written, and what it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Any metadata, or null.
    Metadata,
    /// A string. The empty one is the same as none.
    String,
    /// A number of at most so many bits.
    Unsigned(u8),
    Signed,
    Bool,
    /// A number that has a name.
    Keyword(Vocabulary),
    /// Named bits, joined by `|`.
    Bits(Vocabulary),
    /// A size or an offset: a number, or metadata that computes one.
    Size,
    /// An array bound: a signed number, or metadata that computes one.
    Bound,
    /// An integer constant of any width.
    Wide,
}

/// What it means when a field is left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Absent {
    /// It must be written, though metadata may be written as `null`.
    Forbidden,
    /// This number, or no metadata.
    Means(u64),
    /// Something other than any number.
    Unknown,
}

#[derive(Clone, Copy, Debug)]
pub struct FieldSpec {
    pub field: Field,
    pub format: Format,
    pub absent: Absent,
}

macro_rules! fields {
    ($($field:ident $name:literal)+) => {
        /// The name of a field, in whichever kinds of node have it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Field {
            $($field),+
        }

        impl Field {
            const COUNT: usize = [$($name),+].len();

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$field => $name),+
                }
            }
        }
    };
}

fields! {
    Align "align"  Allocated "allocated"  Annotations "annotations"  ApiNotes "apinotes"  Arg "arg"
    Associated "associated"  AtomGroup "atomGroup"  AtomRank "atomRank"  Attributes "attributes"
    BaseType "baseType"  Bias "bias"  BitStride "bitStride"  Cc "cc"  Checksum "checksum"
    ChecksumKind "checksumkind"  Column "column"  ConfigMacros "configMacros"
    ContainingType "containingType"  CoroSuspendIdx "coroSuspendIdx"  Count "count"
    DataLocation "dataLocation"  DataSize "dataSize"  DebugInfoForProfiling "debugInfoForProfiling"
    Declaration "declaration"  Defaulted "defaulted"  Denominator "denominator"
    Directory "directory"  Discriminator "discriminator"  DwarfAddressSpace "dwarfAddressSpace"
    DwoId "dwoId"  Elements "elements"  EmissionKind "emissionKind"  Encoding "encoding"
    Entity "entity"  EnumKind "enumKind"  Enums "enums"  ExportSymbols "exportSymbols"  Expr "expr"
    ExtraData "extraData"  Factor "factor"  File "file"  Filename "filename"  Flags "flags"
    Getter "getter"  Globals "globals"  Header "header"  Identifier "identifier"  Imports "imports"
    IncludePath "includePath"  InlinedAt "inlinedAt"  IsArtificial "isArtificial"  IsDecl "isDecl"
    IsDefinition "isDefinition"  IsImplicitCode "isImplicitCode"  IsLocal "isLocal"
    IsOptimized "isOptimized"  IsUnsigned "isUnsigned"  KeyInstructions "keyInstructions"
    Kind "kind"  Language "language"  Line "line"  LinkageName "linkageName"
    LowerBound "lowerBound"  Macros "macros"  Name "name"  NameTableKind "nameTableKind"
    Nodes "nodes"  NumExtraInhabitants "num_extra_inhabitants"  Numerator "numerator"
    Offset "offset"  Operands "operands"  Producer "producer"  PtrAuthKey "ptrAuthKey"
    PtrAuthIsAddressDiscriminated "ptrAuthIsAddressDiscriminated"
    PtrAuthExtraDiscriminator "ptrAuthExtraDiscriminator"  PtrAuthIsaPointer "ptrAuthIsaPointer"
    PtrAuthAuthenticatesNullValues "ptrAuthAuthenticatesNullValues"
    RangesBaseAddress "rangesBaseAddress"  Rank "rank"  RetainedNodes "retainedNodes"
    RetainedTypes "retainedTypes"  RuntimeLang "runtimeLang"  RuntimeVersion "runtimeVersion"
    Scope "scope"  ScopeLine "scopeLine"  Sdk "sdk"  Setter "setter"  Size "size"  Source "source"
    SourceLanguageName "sourceLanguageName"  SourceLanguageVersion "sourceLanguageVersion"
    SpFlags "spFlags"  Specification "specification"  SplitDebugFilename "splitDebugFilename"
    SplitDebugInlining "splitDebugInlining"  Stride "stride"  StringLength "stringLength"
    StringLengthExpression "stringLengthExpression"
    StringLocationExpression "stringLocationExpression"  Sysroot "sysroot"  Tag "tag"
    TargetFuncName "targetFuncName"  TemplateParams "templateParams"
    ThisAdjustment "thisAdjustment"  ThrownTypes "thrownTypes"  Type "type"  Types "types"
    Unit "unit"  UpperBound "upperBound"  Value "value"  Var "var"  VirtualIndex "virtualIndex"
    VtableHolder "vtableHolder"
}

const NODE: Format = Format::Metadata;
const TEXT: Format = Format::String;
const BOOL: Format = Format::Bool;
const SIZE: Format = Format::Size;
const BOUND: Format = Format::Bound;
const WIDE: Format = Format::Wide;
const SIGNED: Format = Format::Signed;
const U16: Format = Format::Unsigned(16);
const U32: Format = Format::Unsigned(32);
const U64: Format = Format::Unsigned(64);
const TAG: Format = Format::Keyword(Tag);
const ENCODING: Format = Format::Keyword(Encoding);
const FLAGS: Format = Format::Bits(Flag);

use Absent::{Forbidden as Required, Means, Unknown};
use Format::{Bits, Keyword};

macro_rules! kinds {
    (@absent) => { Means(0) };
    (@absent $absent:expr) => { $absent };
    ($($(#[$meta:meta])* $kind:ident $name:literal {
        $($field:ident: $format:expr $(=> $absent:expr)?),*
    })+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum DebugKind {
            $($(#[$meta])* $kind),+
        }

        impl DebugKind {
            pub const ALL: &[Self] = &[$(Self::$kind),+];

            /// The name in text, without its `!`.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$kind => $name),+
                }
            }

            /// The fields, in the order in which a node stores and prints them.
            pub const fn fields(self) -> &'static [FieldSpec] {
                match self {
                    $(Self::$kind => &[$(FieldSpec {
                        field: Field::$field,
                        format: $format,
                        absent: kinds!(@absent $($absent)?),
                    }),*]),+
                }
            }
        }
    };
}

kinds! {
    Location "DILocation" {
        Line: U32, Column: U16, Scope: NODE => Required, InlinedAt: NODE, IsImplicitCode: BOOL,
        AtomGroup: U64, AtomRank: Format::Unsigned(8)
    }
    /// Has no named fields: its operands are numbers, each operation followed by its arguments.
    Expression "DIExpression" {}
    /// Has no named fields: its operands are values.
    ArgList "DIArgList" {}
    AssignId "DIAssignID" {}
    LocalVariable "DILocalVariable" {
        Name: TEXT, Arg: U16, Scope: NODE => Required, File: NODE, Line: U32, Type: NODE,
        Flags: FLAGS, Align: U32, Annotations: NODE
    }
    DerivedType "DIDerivedType" {
        Tag: TAG => Required, Name: TEXT, Scope: NODE, File: NODE, Line: U32,
        BaseType: NODE => Required, Size: SIZE, Align: U32, Offset: SIZE, Flags: FLAGS,
        ExtraData: NODE, DwarfAddressSpace: U32 => Unknown, Annotations: NODE,
        PtrAuthKey: Format::Unsigned(4), PtrAuthIsAddressDiscriminated: BOOL,
        PtrAuthExtraDiscriminator: U16, PtrAuthIsaPointer: BOOL, PtrAuthAuthenticatesNullValues: BOOL
    }
    Subprogram "DISubprogram" {
        Name: TEXT, LinkageName: TEXT, Scope: NODE, File: NODE, Line: U32, Type: NODE,
        ScopeLine: U32, ContainingType: NODE, VirtualIndex: U32, ThisAdjustment: SIGNED,
        Flags: FLAGS, SpFlags: Bits(SubprogramFlag) => Required, Unit: NODE, TemplateParams: NODE,
        Declaration: NODE, RetainedNodes: NODE, ThrownTypes: NODE, Annotations: NODE,
        TargetFuncName: TEXT, KeyInstructions: BOOL
    }
    LexicalBlock "DILexicalBlock" { Scope: NODE => Required, File: NODE, Line: U32, Column: U16 }
    LexicalBlockFile "DILexicalBlockFile" {
        Scope: NODE => Required, File: NODE, Discriminator: U32 => Required
    }
    SubroutineType "DISubroutineType" {
        Flags: FLAGS, Cc: Keyword(CallingConvention), Types: NODE => Required
    }
    CompositeType "DICompositeType" {
        Tag: TAG => Required, Name: TEXT, Scope: NODE, File: NODE, Line: U32, BaseType: NODE,
        Size: SIZE, Align: U32, Offset: SIZE, NumExtraInhabitants: U32, Flags: FLAGS,
        Elements: NODE, RuntimeLang: Keyword(Language), VtableHolder: NODE, TemplateParams: NODE,
        Identifier: TEXT, Discriminator: NODE, DataLocation: NODE, Associated: NODE,
        Allocated: NODE, Rank: BOUND => Unknown, Annotations: NODE, Specification: NODE,
        EnumKind: Keyword(EnumKind) => Unknown, BitStride: NODE
    }
    BasicType "DIBasicType" {
        Tag: TAG => Means(0x24), Name: TEXT, Size: SIZE, Align: U32, DataSize: U32,
        Encoding: ENCODING, NumExtraInhabitants: U32, Flags: FLAGS
    }
    Enumerator "DIEnumerator" { Name: TEXT => Required, Value: WIDE => Required, IsUnsigned: BOOL }
    Subrange "DISubrange" {
        Count: BOUND => Unknown, LowerBound: BOUND => Unknown, UpperBound: BOUND => Unknown,
        Stride: BOUND => Unknown
    }
    TemplateTypeParameter "DITemplateTypeParameter" {
        Name: TEXT, Type: NODE => Required, Defaulted: BOOL
    }
    TemplateValueParameter "DITemplateValueParameter" {
        Tag: TAG => Means(0x30), Name: TEXT, Type: NODE, Defaulted: BOOL, Value: NODE => Required
    }
    Namespace "DINamespace" { Name: TEXT, Scope: NODE => Required, ExportSymbols: BOOL }
    ImportedEntity "DIImportedEntity" {
        Tag: TAG => Required, Name: TEXT, Scope: NODE => Required, Entity: NODE, File: NODE,
        Line: U32, Elements: NODE
    }
    GlobalVariable "DIGlobalVariable" {
        Name: TEXT, LinkageName: TEXT, Scope: NODE, File: NODE, Line: U32, Type: NODE,
        IsLocal: BOOL, IsDefinition: BOOL => Means(1), Declaration: NODE, TemplateParams: NODE,
        Align: U32, Annotations: NODE
    }
    GlobalVariableExpression "DIGlobalVariableExpression" {
        Var: NODE => Required, Expr: NODE => Required
    }
    File "DIFile" {
        Filename: TEXT => Required, Directory: TEXT => Required,
        ChecksumKind: Keyword(Checksum) => Unknown, Checksum: TEXT, Source: TEXT => Unknown
    }
    CompileUnit "DICompileUnit" {
        Language: Keyword(Language) => Unknown,
        SourceLanguageName: Keyword(LanguageName) => Unknown,
        SourceLanguageVersion: U32, File: NODE => Required, Producer: TEXT, IsOptimized: BOOL,
        Flags: TEXT, RuntimeVersion: U32, SplitDebugFilename: TEXT, EmissionKind: Keyword(Emission),
        Enums: NODE, RetainedTypes: NODE, Globals: NODE, Imports: NODE, Macros: NODE, DwoId: U64,
        SplitDebugInlining: BOOL => Means(1), DebugInfoForProfiling: BOOL,
        NameTableKind: Keyword(NameTable), RangesBaseAddress: BOOL, Sysroot: TEXT, Sdk: TEXT
    }
    Label "DILabel" {
        Scope: NODE => Required, Name: TEXT => Required, File: NODE => Required,
        Line: U32 => Required, Column: U16, IsArtificial: BOOL, CoroSuspendIdx: U32 => Unknown
    }
    Macro "DIMacro" {
        Type: Keyword(MacroInfo) => Required, Line: U32, Name: TEXT => Required, Value: TEXT
    }
    MacroFile "DIMacroFile" {
        Type: Keyword(MacroInfo) => Means(3), Line: U32, File: NODE => Required, Nodes: NODE
    }
    Module "DIModule" {
        Scope: NODE => Required, Name: TEXT => Required, ConfigMacros: TEXT, IncludePath: TEXT,
        ApiNotes: TEXT, File: NODE, Line: U32, IsDecl: BOOL
    }
    CommonBlock "DICommonBlock" {
        Scope: NODE => Required, Declaration: NODE, Name: TEXT, File: NODE, Line: U32
    }
    StringType "DIStringType" {
        Tag: TAG => Means(0x12), Name: TEXT, StringLength: NODE, StringLengthExpression: NODE,
        StringLocationExpression: NODE, Size: SIZE, Align: U32, Encoding: ENCODING
    }
    GenericSubrange "DIGenericSubrange" {
        Count: BOUND => Unknown, LowerBound: BOUND => Unknown, UpperBound: BOUND => Unknown,
        Stride: BOUND => Unknown
    }
    SubrangeType "DISubrangeType" {
        Name: TEXT, Scope: NODE, File: NODE, Line: U32, Size: SIZE, Align: U32, Flags: FLAGS,
        BaseType: NODE, LowerBound: BOUND => Unknown, UpperBound: BOUND => Unknown,
        Stride: BOUND => Unknown, Bias: BOUND => Unknown
    }
    FixedPointType "DIFixedPointType" {
        Tag: TAG => Means(0x24), Name: TEXT, Size: SIZE, Align: U32, Encoding: ENCODING,
        Flags: FLAGS, Kind: Keyword(FixedPoint), Factor: SIGNED, Numerator: WIDE, Denominator: WIDE
    }
    ObjCProperty "DIObjCProperty" {
        Name: TEXT, File: NODE, Line: U32, Setter: TEXT, Getter: TEXT, Attributes: U32, Type: NODE
    }
    /// Its `operands` field is a tuple that is always written in place, without `!`.
    Generic "GenericDINode" { Tag: TAG => Required, Header: TEXT, Operands: NODE }
}

impl DebugKind {
    pub fn from_name(name: &[u8]) -> Option<Self> {
        let is_named = |kind: &Self| kind.name().as_bytes() == name;
        Self::ALL.iter().copied().find(is_named)
    }

    /// Where a node of this kind keeps `field`.
    #[inline]
    pub fn position(self, field: Field) -> Option<usize> {
        static POSITIONS: [[Option<u8>; Field::COUNT]; DebugKind::ALL.len()] = {
            let mut positions = [[None; Field::COUNT]; DebugKind::ALL.len()];
            let mut kind = 0;
            while kind < positions.len() {
                let (fields, mut index) = (DebugKind::ALL[kind].fields(), 0);
                while index < fields.len() {
                    positions[kind][fields[index].field as usize] = Some(index as u8);
                    index += 1;
                }
                kind += 1;
            }
            positions
        };
        POSITIONS[self as usize][field as usize].map(usize::from)
    }
}
