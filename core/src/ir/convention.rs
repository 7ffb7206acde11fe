//! Calling conventions.

/// A calling convention, by LLVM's number for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Convention(pub u16);

macro_rules! conventions {
    ($($constant:ident $number:literal $keyword:literal,)+) => {
        impl Convention {
            $(pub const $constant: Self = Self($number);)+

            /// `None` for one that is written `cc N`.
            pub fn keyword(self) -> Option<&'static str> {
                match self.0 {
                    $($number => Some($keyword),)+
                    _ => None,
                }
            }

            pub fn from_keyword(word: &[u8]) -> Option<Self> {
                $(if word == $keyword.as_bytes() {
                    return Some(Self::$constant);
                })+
                None
            }
        }
    };
}

conventions! {
    C 0 "ccc",
    FAST 8 "fastcc",
    COLD 9 "coldcc",
    GHC 10 "ghccc",
    ANY_REGISTER 13 "anyregcc",
    PRESERVE_MOST 14 "preserve_mostcc",
    PRESERVE_ALL 15 "preserve_allcc",
    SWIFT 16 "swiftcc",
    CXX_FAST_TLS 17 "cxx_fast_tlscc",
    TAIL 18 "tailcc",
    CFGUARD_CHECK 19 "cfguard_checkcc",
    SWIFT_TAIL 20 "swifttailcc",
    PRESERVE_NONE 21 "preserve_nonecc",
    X86_STDCALL 64 "x86_stdcallcc",
    X86_FASTCALL 65 "x86_fastcallcc",
    X86_THISCALL 70 "x86_thiscallcc",
    INTEL_OPENCL 77 "intel_ocl_bicc",
    SYSTEM_V 78 "x86_64_sysvcc",
    WIN64 79 "win64cc",
    X86_VECTORCALL 80 "x86_vectorcallcc",
    X86_INTERRUPT 83 "x86_intrcc",
    X86_REGCALL 92 "x86_regcallcc",
    GRAAL 107 "graalcc",
    // Those of other targets, which are only read and printed.
    ARM_APCS 66 "arm_apcscc",
    ARM_AAPCS 67 "arm_aapcscc",
    ARM_AAPCS_VFP 68 "arm_aapcs_vfpcc",
    MSP430_INTERRUPT 69 "msp430_intrcc",
    PTX_KERNEL 71 "ptx_kernel",
    PTX_DEVICE 72 "ptx_device",
    SPIR_FUNCTION 75 "spir_func",
    SPIR_KERNEL 76 "spir_kernel",
    HHVM 81 "hhvmcc",
    HHVM_C 82 "hhvm_ccc",
    AVR_INTERRUPT 84 "avr_intrcc",
    AVR_SIGNAL 85 "avr_signalcc",
    AMDGPU_KERNEL 91 "amdgpu_kernel",
    AARCH64_VECTOR 97 "aarch64_vector_pcs",
    M68K_RTD 106 "m68k_rtdcc",
}
