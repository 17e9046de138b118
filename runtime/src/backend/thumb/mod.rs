//! Inner loops in the 16-bit Thumb instructions that every Cortex-M has.
//!
//! Only eight registers can do more than add, and `asm!` cannot name two of those, so each loop parks `r6`
//! and `r7` itself. No access is wider than its data's alignment.

/// Loads `r8` to `r11` from `r5`, which moves past them. Those registers cannot be operands.
macro_rules! load_sums {
    () => {
        "ldm r5!, {{r6, r7}}\n mov r8, r6\n mov r9, r7\n ldm r5!, {{r6, r7}}\n mov r10, r6\n mov r11, r7\n"
    };
}

/// Moves the sums to `r0` to `r3`, and restores `r6` and `r7`.
macro_rules! return_sums {
    () => {
        "mov r0, r8\n mov r1, r9\n mov r2, r10\n mov r3, r11\n pop {{r6, r7}}\n"
    };
}

pub mod depthwise;
pub mod matmul;
pub mod vector;

use super::Backend;

pub const BACKEND: Backend = Backend::Thumb;
/// See [`Layers::FILTERS`](super::tuned::Layers::FILTERS).
pub const FILTERS: usize = 1;
