//! The flags that several commands share.

use clap::{Args, ValueEnum};
use sheaf::{CodeModel, Error, FramePointer, Level, Options, RelocationModel, StackMapFormats};

/// What `opt --version` and `llc --version` print. Build tools look for LLVM's version in it.
pub const TOOL_VERSION: &str = concat!(
    env!("CARGO_PKG_VERSION"),
    ", for the IR of LLVM version 22.1.0"
);

/// What follows `-O`.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum LevelFlag {
    #[value(name = "0")]
    Quick,
    #[value(name = "2", aliases = ["1", "3", "s", "z"])]
    Optimize,
}

impl From<LevelFlag> for Level {
    fn from(flag: LevelFlag) -> Self {
        match flag {
            LevelFlag::Quick => Self::Quick,
            LevelFlag::Optimize => Self::Optimize,
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Target")]
pub struct TargetFlags {
    /// Overrides the module's triple and data layout
    #[arg(long, value_name = "TRIPLE")]
    mtriple: Option<String>,
    /// The processor whose extensions may be used, or `native`
    #[arg(long, value_name = "CPU")]
    mcpu: Option<String>,
    /// Extensions to add or remove, as in +avx2,-bmi
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    mattr: Vec<String>,
    /// Where the linked code may be loaded
    #[arg(long, value_name = "MODEL")]
    relocation_model: Option<RelocationFlag>,
    /// How far apart code and data may lie
    #[arg(long, value_name = "MODEL")]
    code_model: Option<CodeModelFlag>,
    /// Which functions keep a frame pointer
    #[arg(long, value_name = "WHICH")]
    frame_pointer: Option<FramePointerFlag>,
    /// Says what gc "NAME" means, as in vm,spaces=1+2,poll=vm.poll,deopt=vm.deopt,reserved=r15
    #[arg(long, value_name = "STRATEGY", value_parser = super::strategy::parse)]
    gc_strategy: Vec<sheaf::GcStrategy>,
    /// Which stack map sections to write
    #[arg(long, value_name = "FORMAT", default_value = "llvm")]
    stackmaps: StackMapFlag,
    /// Puts each function in a section of its own
    #[arg(long)]
    function_sections: bool,
    /// Puts each variable in a section of its own
    #[arg(long)]
    data_sections: bool,
    /// Makes only `musttail` calls into jumps
    #[arg(long)]
    disable_tail_calls: bool,
    /// Lets an access fault in place of a null test marked !make.implicit
    #[arg(long, alias = "enable-implicit-null-checks")]
    implicit_null_checks: bool,
    /// Proves each register allocation right
    #[arg(long, alias = "verify-machineinstrs")]
    check_allocation: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum RelocationFlag {
    #[value(alias = "dynamic-no-pic")]
    Static,
    Pic,
}

#[derive(Clone, Copy, ValueEnum)]
enum CodeModelFlag {
    Small,
    Kernel,
    Medium,
    Large,
}

#[derive(Clone, Copy, ValueEnum)]
enum FramePointerFlag {
    None,
    NonLeaf,
    All,
}

#[derive(Clone, Copy, ValueEnum)]
enum StackMapFlag {
    Llvm,
    Compact,
    Both,
}

/// Features that change the calling convention or harden code, which Sheaf cannot honour.
const REFUSED_FEATURES: &[&str] = &[
    "-64bit",
    "-sse",
    "-sse2",
    "-x87",
    "+soft-float",
    "+retpoline",
    "+retpoline-external-thunk",
    "+retpoline-indirect-branches",
    "+retpoline-indirect-calls",
    "+lvi-cfi",
    "+lvi-load-hardening",
    "+seses",
    "+harden-sls-ijmp",
    "+harden-sls-ret",
];

impl TargetFlags {
    pub fn apply(self, options: &mut Options) -> Result<(), Error> {
        let features = self.mattr.join(",");
        if let Some(item) = features.split(',').find(|it| REFUSED_FEATURES.contains(it)) {
            return Err(Error::new(format_args!("-mattr={item} is not supported")));
        }
        let code = &mut options.code;
        let cpu = self.mcpu.as_deref().unwrap_or_default();
        code.features = sheaf::features_of(cpu)?.adjusted(&features);
        code.relocation_model = match self.relocation_model {
            None => code.relocation_model,
            Some(RelocationFlag::Static) => RelocationModel::Static,
            Some(RelocationFlag::Pic) => RelocationModel::Pic,
        };
        code.code_model = self.code_model.map(|model| match model {
            CodeModelFlag::Small => CodeModel::Small,
            CodeModelFlag::Kernel => CodeModel::Kernel,
            CodeModelFlag::Medium => CodeModel::Medium,
            CodeModelFlag::Large => CodeModel::Large,
        });
        let frame_pointer = self.frame_pointer.map(|which| match which {
            FramePointerFlag::None => (FramePointer::None, "none"),
            FramePointerFlag::NonLeaf => (FramePointer::NonLeaf, "non-leaf"),
            FramePointerFlag::All => (FramePointer::All, "all"),
        });
        code.frame_pointer = frame_pointer.unwrap_or_default().0;
        code.stack_maps = match self.stackmaps {
            StackMapFlag::Llvm => StackMapFormats::Llvm,
            StackMapFlag::Compact => StackMapFormats::Compact,
            StackMapFlag::Both => StackMapFormats::Both,
        };
        code.function_sections = self.function_sections;
        code.data_sections = self.data_sections;
        code.implicit_null_checks = self.implicit_null_checks;
        code.check_allocation = self.check_allocation;

        // As attributes, these reach the optimizer and whoever compiles IR that is written out.
        let attributes = [
            (
                "target-cpu",
                self.mcpu.as_deref().filter(|&it| it != "native"),
            ),
            (
                "target-features",
                Some(&*features).filter(|it| !it.is_empty()),
            ),
            ("frame-pointer", frame_pointer.map(|it| it.1)),
            (
                "disable-tail-calls",
                self.disable_tail_calls.then_some("true"),
            ),
        ];
        let given = |(key, value): (&str, Option<&str>)| Some((key.into(), value?.into()));
        options.function_attributes = attributes.into_iter().filter_map(given).collect();
        options.strategies = self.gc_strategy;
        options.triple = self.mtriple.filter(|triple| !triple.is_empty());
        Ok(())
    }
}
