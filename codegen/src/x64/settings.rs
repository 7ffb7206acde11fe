//! What the options and a function's attributes say, together, about its code.

use sheaf_core::ir::{AttributeKind, Global, Module, Name};

use crate::{CodeModel, Features, FramePointer, Level, Options, RelocationModel};

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub level: Level,
    pub features: Features,
    pub relocation_model: RelocationModel,
    pub code_model: CodeModel,
    pub frame_pointer: FramePointer,
}

impl Settings {
    pub fn new(module: &Module, function: Global, options: &Options) -> Self {
        let attributes = module.function_attributes(function);
        let text = |key| {
            Some(
                module
                    .names
                    .text(module.attributes.string(attributes, key)?),
            )
        };
        let of_cpu = text(Name::TARGET_CPU).and_then(|cpu| Features::of_cpu(&cpu));
        let features = options.features | of_cpu.unwrap_or_default();
        let is_quick = module.attributes.has(attributes, AttributeKind::OptNone);
        Self {
            level: if is_quick {
                Level::Quick
            } else {
                options.level
            },
            features: text(Name::TARGET_FEATURES).map_or(features, |list| features.adjusted(&list)),
            relocation_model: options.relocation_model,
            code_model: options.code_model_of(module),
            frame_pointer: match text(Name::FRAME_POINTER).as_deref() {
                None => options.frame_pointer,
                Some("none") => FramePointer::None,
                Some("non-leaf" | "non-leaf-no-reserve") => FramePointer::NonLeaf,
                Some(_) => FramePointer::All,
            },
        }
    }
}
