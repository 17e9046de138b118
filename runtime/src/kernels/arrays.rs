//! Operators that move data.

use super::prelude::*;

kernels! {
    Reshape {
        RESHAPE: (ANY) -> ANY = reshape::lower, [copy::Contiguous];
    }
    Transpose {
        TRANSPOSE: (ANY) -> ANY = transpose::lower, [copy::Contiguous, copy::Gather];
    }
    Pad {
        PAD: (ANY) -> ANY = pad::lower, [pad::Pad];
    }
}
