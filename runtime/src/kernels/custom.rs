//! The custom operators that TensorFlow Lite Micro ships.

use super::prelude::*;

kernels! {}
