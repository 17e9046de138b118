//! Graphs built by hand, taken through the passes, the quantizer and the exporter, and then run.

mod arrays;
mod export;
mod fusions;
mod layout;
mod quantizer;
mod random;
mod recurrent;
mod support;
mod text;
mod tflite_source;
mod unfold;
