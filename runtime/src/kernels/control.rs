//! Control flow and variables.

use super::prelude::*;

kernels! {}
