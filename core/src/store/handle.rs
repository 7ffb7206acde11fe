//! Four-byte typed indices, whose `Option` is four bytes too.

/// An index into the columns of one kind of thing.
pub trait Handle: Copy + Eq {
    fn new(index: usize) -> Self;
    fn index(self) -> usize;
}

/// Declares types that implement [`Handle`].
#[macro_export]
macro_rules! handle {
    ($($(#[$meta:meta])* $visibility:vis struct $name:ident;)+) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $visibility struct $name(::std::num::NonZeroU32);

        impl $name {
            /// The handle of row `index`.
            #[inline(always)]
            pub const fn at(index: usize) -> Self {
                Self(::std::num::NonZeroU32::MIN.saturating_add(index as u32))
            }
        }

        impl $crate::store::Handle for $name {
            #[inline(always)]
            fn new(index: usize) -> Self {
                Self::at(index)
            }

            #[inline(always)]
            fn index(self) -> usize {
                self.0.get() as usize - 1
            }
        }

        impl ::std::fmt::Debug for $name {
            fn fmt(&self, out: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                write!(out, "{}{}", stringify!($name), self.0.get() - 1)
            }
        }
    )+};
}
