//! Enums whose variants each have one spelling in LLVM's text.

/// Declares an enum with `ALL`, `keyword` and `from_keyword`.
#[macro_export]
macro_rules! keywords {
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
