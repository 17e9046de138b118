//! Numbers as the file stores them.

use core::cmp::Ordering;
use core::fmt;

use bytemuck::{Pod, Zeroable};

macro_rules! unaligned {
    ($($name:ident($number:ty)),*) => {$(
        #[doc = concat!("A little-endian `", stringify!($number), "` at any address.")]
        #[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
        #[repr(transparent)]
        pub struct $name([u8; size_of::<$number>()]);

        impl $name {
            /// Zero.
            pub const ZERO: Self = Self([0; _]);

            /// Stores `number`.
            #[inline(always)]
            pub const fn new(number: $number) -> Self {
                Self(number.to_le_bytes())
            }

            /// The number.
            #[inline(always)]
            pub const fn get(self) -> $number {
                <$number>::from_le_bytes(self.0)
            }
        }

        impl From<$number> for $name {
            #[inline(always)]
            fn from(number: $number) -> Self {
                Self::new(number)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                self.get().fmt(formatter)
            }
        }
    )*};
}
unaligned!(F32(f32), I32(i32), I64(i64));

impl PartialOrd for I64 {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.get().partial_cmp(&other.get())
    }
}
