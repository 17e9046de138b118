//! The custom operators that TensorFlow Lite Micro ships.

use super::prelude::*;
use crate::ops::custom::{detection, filter_bank, noise, rfft, spectrum, streaming};

/// Like `kernels!`, with each operator's name as files spell it, and with one type for each operand.
macro_rules! custom_kernels {
    ($($operator:literal {
        $($kernel:ident: ($($input:ident),*) -> $output:ident = $lower:path, $routine:ty;)*
    })*) => {
        $($(
            #[doc = concat!("The custom operator `", $operator, "` for `", stringify!(($($input),*) -> $output), "`.")]
            pub const $kernel: Kernel =
                Kernel::custom(stringify!($kernel), $operator, $lower, &[RoutineRef::of::<$routine>()]).with_types(
                    &[$(Types::of(&[TensorType::$input])),*],
                    Types::of(&[TensorType::$output]),
                );
        )*)*

        pub(super) const FAMILY: &[Kernel] = &[$($($kernel,)*)*];
    };
}

custom_kernels! {
    "SignalFramer" {
        SIGNAL_FRAMER: (Int16) -> Int16 = streaming::lower_framer, streaming::Framer;
    }
    "SignalDelay" {
        SIGNAL_DELAY: (Int16) -> Int16 = streaming::lower_delay, streaming::Delay;
    }
    "SignalStacker" {
        SIGNAL_STACKER: (Int16) -> Int16 = streaming::lower_stacker, streaming::Stacker;
    }
    "SignalOverlapAdd" {
        SIGNAL_OVERLAP_ADD_I16: (Int16) -> Int16 = streaming::lower_overlap_add::<i16>, streaming::OverlapAdd<i16>;
        SIGNAL_OVERLAP_ADD_F32: (Float32) -> Float32
            = streaming::lower_overlap_add::<f32>, streaming::OverlapAdd<f32>;
    }
    "CIRCULAR_BUFFER" {
        CIRCULAR_BUFFER: (Int8) -> Int8 = streaming::lower_circular_buffer, streaming::CircularBuffer;
    }
    "SignalWindow" {
        SIGNAL_WINDOW: (Int16, Int16) -> Int16 = spectrum::lower_window, spectrum::Window;
    }
    "SignalFftAutoScale" {
        SIGNAL_FFT_AUTO_SCALE: (Int16) -> Int16 = spectrum::lower_auto_scale, spectrum::AutoScale;
    }
    "SignalRfft" {
        SIGNAL_RFFT_I16: (Int16) -> Int16 = rfft::lower_forward::<i16>, rfft::Forward<i16>;
        SIGNAL_RFFT_I32: (Int32) -> Int32 = rfft::lower_forward::<i32>, rfft::Forward<i32>;
        SIGNAL_RFFT_F32: (Float32) -> Float32 = rfft::lower_forward::<f32>, rfft::Forward<f32>;
    }
    "SignalIrfft" {
        SIGNAL_IRFFT_I16: (Int16) -> Int16 = rfft::lower_inverse::<i16>, rfft::Inverse<i16>;
        SIGNAL_IRFFT_I32: (Int32) -> Int32 = rfft::lower_inverse::<i32>, rfft::Inverse<i32>;
        SIGNAL_IRFFT_F32: (Float32) -> Float32 = rfft::lower_inverse::<f32>, rfft::Inverse<f32>;
    }
    "SignalEnergy" {
        SIGNAL_ENERGY: (Int16) -> Uint32 = spectrum::lower_energy, spectrum::Energy;
    }
    "SignalFilterBank" {
        SIGNAL_FILTER_BANK: (Uint32, Int16, Int16, Int16, Int16, Int16) -> Uint64
            = filter_bank::lower, filter_bank::FilterBank;
    }
    "SignalFilterBankSquareRoot" {
        SIGNAL_FILTER_BANK_SQUARE_ROOT: (Uint64, Int32) -> Uint32
            = filter_bank::lower_square_root, filter_bank::SquareRoot;
    }
    "SignalFilterBankSpectralSubtraction" {
        SIGNAL_FILTER_BANK_SPECTRAL_SUBTRACTION: (Uint32) -> Uint32 = noise::lower_subtraction, noise::Subtraction;
    }
    "SignalPCAN" {
        SIGNAL_PCAN: (Uint32, Uint32, Int16) -> Uint32 = noise::lower_gain_control, noise::GainControl;
    }
    "SignalFilterBankLog" {
        SIGNAL_FILTER_BANK_LOG: (Uint32) -> Int16 = filter_bank::lower_log, filter_bank::Log;
    }
    "TFLite_Detection_PostProcess" {
        DETECTION_POST_PROCESS_F32: (Float32, Float32, Float32) -> Float32
            = detection::lower::<f32>, detection::PostProcess<f32>;
        DETECTION_POST_PROCESS_U8: (Uint8, Uint8, Uint8) -> Float32
            = detection::lower::<u8>, detection::PostProcess<u8>;
    }
}
