//! Enums whose variants each have one spelling in LLVM's text.

/// Declares an enum with `ALL`, `keyword` and `from_keyword`. Rows that end in `= number` also
/// give it `bitcode` and `from_bitcode`.
#[macro_export]
macro_rules! keywords {
    ($(#[$meta:meta])* $visibility:vis enum $name:ident {
        $($(#[$row_meta:meta])* $variant:ident $keyword:literal = $number:literal,)+
    }) => {
        $crate::keywords! {
            $(#[$meta])* $visibility enum $name { $($(#[$row_meta])* $variant $keyword,)+ }
        }

        impl $name {
            /// The number that stands for it in bitcode.
            pub const fn bitcode(self) -> u64 {
                match self { $(Self::$variant => $number),+ }
            }

            pub const fn from_bitcode(number: u64) -> Option<Self> {
                match number {
                    $($number => Some(Self::$variant),)+
                    _ => None,
                }
            }
        }
    };
    ($(#[$meta:meta])* $visibility:vis enum $name:ident {
        $($(#[$row_meta:meta])* $variant:ident $keyword:literal,)+
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $visibility enum $name {
            $($(#[$row_meta])* $variant,)+
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub const fn keyword(self) -> &'static str {
                const KEYWORDS: &[&str] = &[$($keyword),+];
                KEYWORDS[self as usize]
            }

            #[inline]
            pub fn from_keyword(word: &[u8]) -> Option<Self> {
                $(if word == $keyword.as_bytes() {
                    return Some(Self::$variant);
                })+
                None
            }
        }
    };
}
