//! Assembly macros for the cores with the DSP extension.

/// Runs assembly that needs every register, `r6` and `r7` included, which `asm!` cannot name.
///
/// The arguments are in their registers and also on the stack: `rN` at `[sp, #4 * N]`, and `lr` at `[sp, #52]`.
/// Every slot but those of `r6` and `r7` may be overwritten.
macro_rules! framed_asm {
    ([$($register:tt: $argument:expr),* $(,)?] $(clobbers [$($clobber:tt),*])?, $($line:expr),* $(,)?) => {
        core::arch::asm!(
            "push {{r0-r12, lr}}",
            $($line,)*
            "ldrd r6, r7, [sp, #24]",
            "add sp, sp, #56",
            $(inout($register) $argument => _,)*
            $($(out($clobber) _,)*)?
        )
    };
}

/// Applies a `Scaler` to `$value` in place. With `rectified`, a negative result may be one too high.
macro_rules! scale {
    ($value:literal, $doubled:literal, $shift:literal, $offset:literal) => {
        scale!(exact, $value, $doubled, $shift, $offset)
    };
    ($rounding:ident, $value:literal, $doubled:literal, $shift:literal, $offset:literal) => {
        concat!(
            concat!("smmlar ", $value, ", ", $value, ", ", $doubled, ", ", $value, "\n"),
            if_exact!($rounding, concat!("add ", $value, ", ", $value, ", ", $value, ", asr #31\n")),
            concat!("asrs ", $value, ", ", $value, ", ", $shift, "\n"),
            concat!("adc ", $value, ", ", $value, ", ", $offset, "\n"),
        )
    };
}

/// The instructions that round a negative tie away from zero, which a rectified result has no use for.
macro_rules! if_exact {
    (exact, $lines:expr) => {
        $lines
    };
    (rectified, $lines:expr) => {
        ""
    };
}
