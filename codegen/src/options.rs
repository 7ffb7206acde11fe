//! What the caller chooses about generated code.

use sheaf_core::ir::Module;

/// How code is generated. Attributes of a function override the fields that they correspond to.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub level: Level,
    pub relocation_model: RelocationModel,
    /// `None` leaves the choice to the module's `Code Model` flag, and then to [`CodeModel::Small`].
    pub code_model: Option<CodeModel>,
    pub features: Features,
    pub frame_pointer: FramePointer,
    /// Puts each function in a section of its own.
    pub function_sections: bool,
    /// Puts each variable in a section of its own.
    pub data_sections: bool,
    /// Lets a load or store fault instead of a null test that is marked `!make.implicit`.
    pub implicit_null_checks: bool,
    /// Starts each function with one five-byte `nop`, which a JIT can turn into a jump.
    pub patchable_entries: bool,
    /// Proves each register allocation right with the symbolic checker.
    pub check_allocation: bool,
    pub stack_maps: StackMapFormats,
}

impl Options {
    /// The code model that `module` is compiled for.
    pub fn code_model_of(&self, module: &Module) -> CodeModel {
        self.code_model
            .unwrap_or_else(|| match module.flag("Code Model") {
                Some(2) => CodeModel::Kernel,
                Some(3) => CodeModel::Medium,
                Some(4) => CodeModel::Large,
                _ => CodeModel::Small,
            })
    }
}

/// Which sections hold the stack maps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StackMapFormats {
    /// `.llvm_stackmaps`, version 3.
    #[default]
    Llvm,
    /// `.sheaf_stackmaps`.
    Compact,
    Both,
}

impl StackMapFormats {
    pub fn has_llvm(self) -> bool {
        self != Self::Compact
    }

    pub fn has_compact(self) -> bool {
        self != Self::Llvm
    }
}

/// How much time goes into the quality of code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Level {
    /// `-O0`.
    Quick,
    /// `-O1` and above.
    #[default]
    Optimize,
}

/// Where the linked code may be loaded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RelocationModel {
    /// At the address that the linker chooses.
    Static,
    /// Anywhere, in an executable or a shared library.
    #[default]
    Pic,
}

/// How far apart code and data may lie.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CodeModel {
    /// Everything within 2 GiB.
    #[default]
    Small,
    /// Everything in the top 2 GiB of the address space.
    Kernel,
    /// Code within 2 GiB, large data anywhere.
    Medium,
    /// Anything anywhere.
    Large,
}

/// Which functions keep the address of their frame in `rbp`, besides those that need to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum FramePointer {
    #[default]
    None,
    NonLeaf,
    All,
}

/// Declares each extension with its name in `target-features` and those that it implies.
macro_rules! features {
    ($($bit:literal $feature:ident $name:literal [$($implied:ident)*];)+) => {
        bitflags::bitflags! {
            /// The extensions beyond SSE2 that generated code may use.
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
            pub struct Features: u32 {
                $(const $feature = 1 << $bit;)+
            }
        }

        /// Each row comes after those that it implies.
        const FEATURES: &[(&str, Features, Features)] = &[
            $(($name, Features::$feature, Features::empty()$(.union(Features::$implied))*),)+
        ];
    };
}

features! {
    0  SSE3   "sse3"   [];
    1  SSSE3  "ssse3"  [SSE3];
    2  SSE41  "sse4.1" [SSSE3];
    3  CRC32  "crc32"  [];
    4  SSE42  "sse4.2" [SSE41];
    5  POPCNT "popcnt" [];
    6  CX16   "cx16"   [];
    7  AVX    "avx"    [SSE42];
    8  AVX2   "avx2"   [AVX];
    9  FMA    "fma"    [AVX];
    10 F16C   "f16c"   [AVX];
    11 BMI1   "bmi"    [];
    12 BMI2   "bmi2"   [];
    13 LZCNT  "lzcnt"  [];
    14 MOVBE  "movbe"  [];
    15 AES    "aes"    [];
    16 PCLMUL "pclmul" [];
    17 SHA    "sha"    [];
    18 AVX512 "avx512f" [AVX2 FMA F16C];
    29 RETPOLINE_CALLS "retpoline-indirect-calls" [];
    30 RETPOLINE_BRANCHES "retpoline-indirect-branches" [];
    31 RETPOLINE "retpoline" [RETPOLINE_CALLS RETPOLINE_BRANCHES];
}

impl Features {
    const V2: Self = Self::SSE42
        .union(Self::CRC32)
        .union(Self::POPCNT)
        .union(Self::CX16);
    const V3: Self = Self::V2
        .union(Self::AVX2)
        .union(Self::FMA)
        .union(Self::F16C)
        .union(Self::BMI1)
        .union(Self::BMI2)
        .union(Self::LZCNT)
        .union(Self::MOVBE);

    /// The extensions of a processor, by its name in `-mcpu` and `target-cpu`.
    pub fn of_cpu(name: &str) -> Option<Self> {
        let features = match name {
            "" | "generic" | "x86-64" | "k8" | "opteron" | "athlon64" | "athlon-fx" => {
                Self::empty()
            }
            "nocona" | "k8-sse3" | "opteron-sse3" | "athlon64-sse3" | "amdfam10" | "barcelona" => {
                Self::SSE3
            }
            "core2" | "atom" | "bonnell" | "btver1" => Self::SSSE3 | Self::CX16,
            "penryn" => Self::SSE41 | Self::CX16,
            "x86-64-v2" | "nehalem" | "corei7" | "westmere" | "silvermont" | "slm" | "goldmont"
            | "goldmont-plus" | "tremont" => Self::V2,
            "sandybridge" | "corei7-avx" | "ivybridge" | "core-avx-i" | "btver2" | "bdver1"
            | "bdver2" | "bdver3" => Self::V2 | Self::AVX,
            "x86-64-v3" | "haswell" | "core-avx2" | "broadwell" | "skylake" | "alderlake"
            | "raptorlake" | "meteorlake" | "arrowlake" | "lunarlake" | "pantherlake"
            | "gracemont" | "sierraforest" | "bdver4" | "znver1" | "znver2" | "znver3" => Self::V3,
            "x86-64-v4" | "skylake-avx512" | "skx" | "cascadelake" | "cooperlake"
            | "cannonlake" | "icelake-client" | "icelake-server" | "tigerlake" | "rocketlake"
            | "sapphirerapids" | "emeraldrapids" | "graniterapids" | "znver4" | "znver5" => {
                Self::V3 | Self::AVX512
            }
            _ => return None,
        };
        Some(features.with_implied())
    }

    /// Applies a list such as `+avx2,-bmi`. Extensions that Sheaf never uses are skipped.
    pub fn adjusted(mut self, list: &str) -> Self {
        for item in list.as_bytes().split(|&byte| byte == b',') {
            let name = match item {
                [b'+' | b'-', name @ ..] | name => name,
            };
            let Some(&(_, feature, _)) = FEATURES.iter().find(|row| row.0.as_bytes() == name)
            else {
                continue;
            };
            self = match item.starts_with(b"-") {
                true => (self - feature).without_unsupported(),
                false => (self | feature).with_implied(),
            };
        }
        self
    }

    fn with_implied(self) -> Self {
        FEATURES
            .iter()
            .rev()
            .fold(self, |all, &(_, feature, implied)| {
                if all.contains(feature) {
                    all | implied
                } else {
                    all
                }
            })
    }

    fn without_unsupported(self) -> Self {
        FEATURES.iter().fold(self, |all, &(_, feature, implied)| {
            if all.contains(implied) {
                all
            } else {
                all - feature
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Features;

    #[test]
    fn features_follow_what_they_imply() {
        let wide = Features::empty().adjusted("+avx2,+cmov");
        assert!(wide.contains(Features::AVX | Features::SSE3));
        assert_eq!(wide.adjusted("-ssse3"), Features::SSE3);
    }
}
