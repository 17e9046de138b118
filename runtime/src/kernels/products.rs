//! The other matrix products, and linear layers in the other types.

use super::prelude::*;

kernels! {}
