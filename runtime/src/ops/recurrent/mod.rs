//! Layers with state.

pub mod lstm;
pub mod svdf;
