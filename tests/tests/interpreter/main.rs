//! The runtime's API, control flow, state and custom operators, on models that are built here.

mod api;
mod control;
mod extend;
mod model;
mod programs;
mod signal;
mod variables;
