//! Layers with state.

use super::prelude::*;

kernels! {}
