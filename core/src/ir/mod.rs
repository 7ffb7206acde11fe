//! The IR. It means what LLVM's IR means, but is laid out in columns.
//!
//! A [`Module`] holds all that functions share. Workers see it through `&`, and may still intern
//! types and constants and declare functions. A [`Body`] belongs to one worker at a time.

mod attributes;
mod body;
mod builder;
mod constant;
mod convention;
mod detail;
mod effects;
mod global;
mod intrinsic;
mod keyword;
mod metadata;
mod module;
mod name;
mod opcode;
mod signature;
mod strategy;
mod types;
mod value;

pub use attributes::{
    Attribute, AttributeKind, AttributeList, AttributeListData, AttributeSet, AttributeShape,
    Attributes,
};
pub use body::{
    Block, Body, Bundle, BundleView, Call, CallSite, DebugRecord, DebugRecordKind, Head, Inst,
    Position,
};
pub use builder::Builder;
pub use constant::{Constant, ConstantId, Expression, InlineAssembly};
pub use convention::Convention;
pub use detail::{Access, Align, Detail, Flags, Ordering, Predicate, RmwOperation};
pub use effects::{MemoryEffects, is_plain_access};
pub use global::{
    Comdat, ComdatInfo, ComdatSelection, DllStorage, FunctionInfo, Global, GlobalAttachments,
    GlobalInfo, GlobalKind, Globals, Linkage, SanitizerMark, TlsModel, UnnamedAddress,
    VariableInfo, Visibility,
};
pub use intrinsic::{Intrinsic, IntrinsicEffect};
pub use metadata::{Attachment, Metadata, MetadataStore, Node};
pub use module::{Bodies, Module, Program};
pub use name::{Name, Names};
pub use opcode::{Opcode, OpcodeTraits};
pub use signature::Signature;
pub use strategy::GcStrategy;
pub use types::{FunctionType, Layout, StructName, Type, TypeData, Types};
pub use value::{Value, ValueKind};
