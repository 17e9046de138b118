//! Tests of the quantizer.
