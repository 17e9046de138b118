//! Converts trained models to standard `.tflite` files, without TensorFlow or Python.
//!
//! ```no_run
//! use flatling_converter::{Options, convert, write_atomically};
//!
//! let converted = convert("model.keras".as_ref(), &Options::default(), &mut ())?;
//! write_atomically("model.tflite".as_ref(), &converted.bytes)?;
//! # Ok::<(), flatling_converter::Error>(())
//! ```
//!
//! An importer translates the source into a [`graph::Model`], [`passes`] simplify it, it is quantized if
//! that is asked for, and [`export`] writes it. Shapes and values come from the runtime's own operators.

pub mod audio;
pub mod data;
mod error;
pub mod export;
mod files;
pub mod graph;
mod import;
mod options;
pub mod passes;
pub mod quantize;
pub mod report;
mod tflm;

use std::collections::BTreeSet;
use std::path::Path;

pub use error::{Error, Refusals, Result, Unsupported};
pub use files::{read_file, write_atomically};
use flatling_runtime::{Config, Mode, Plan, kernels};
pub use import::{import, import_bytes, tensorflow};
pub use options::{Options, Progress, Target};

/// The result of a conversion.
#[derive(Debug)]
pub struct Converted {
    /// The `.tflite` file.
    pub bytes: Vec<u8>,
    /// How often each rewrite applied.
    pub rewrites: passes::Counts,
    /// The operators of a quantized model that were left in float.
    pub left_in_float: BTreeSet<String>,
    /// The nodes that keep TensorFlow Lite Micro from running the file.
    pub tflm_obstacles: Vec<Unsupported>,
    /// The custom operators that flatling has no kernel for. Whoever runs the file must supply them.
    pub foreign_operators: BTreeSet<String>,
}

/// Converts the model at `source`, whose format is recognized from its contents.
pub fn convert(source: &Path, options: &Options, progress: &mut dyn Progress) -> Result<Converted> {
    convert_model(import(source, options)?, options, progress)
}

/// Simplifies, quantizes and writes a model that is already imported or was built by hand.
pub fn convert_model(
    mut model: graph::Model,
    options: &Options,
    progress: &mut dyn Progress,
) -> Result<Converted> {
    let mut rewrites = passes::Counts::default();
    progress.stage("import", &model);
    passes::optimize_model(&mut model, options, &mut rewrites)?;
    progress.stage("optimize", &model);
    let left_in_float = match &options.quantization {
        Some(quantization) => {
            quantize::quantize(&mut model, quantization, options.target, &mut rewrites, progress)?
        }
        None => BTreeSet::new(),
    };
    if options.quantization.is_some() {
        progress.stage("quantize", &model);
    }
    passes::finish(&mut model, options, &mut rewrites)?;
    progress.stage("finish", &model);
    let tflm_obstacles = tflm::obstacles(&model);
    if options.target == Target::Tflm && !tflm_obstacles.is_empty() {
        let advise = |Unsupported { node, reason }| Unsupported {
            node,
            reason: format!(
                "{reason}; change the model, or drop --target tflm and run it on flatling or LiteRT"
            ),
        };
        return Err(Error::Unsupported(tflm_obstacles.into_iter().map(advise).collect()));
    }
    let bytes = export::export(&model)?;
    let foreign_operators = foreign_operators(&model);
    if !foreign_operators.is_empty() {
        return Ok(Converted { bytes, rewrites, left_in_float, tflm_obstacles, foreign_operators });
    }
    // Whatever else is written loads. A plan for a device leaves the weights in the file, which saves a copy of them.
    Plan::new(&bytes, Config::new(kernels::ALL)).map_err(|error| {
        match Error::from(error).named_by(&model) {
            Error::Node { node, cause } if options.quantization.is_some() => {
                Error::unsupported(node, format!("{cause}; convert without --quantize"))
            }
            other => other,
        }
    })?;
    Ok(Converted { bytes, rewrites, left_in_float, tflm_obstacles, foreign_operators })
}

fn foreign_operators(model: &graph::Model) -> BTreeSet<String> {
    let names =
        model.graphs.iter().flat_map(graph::Graph::nodes).filter_map(|node| match node.control()? {
            graph::Control::Custom { name, .. } => Some(name),
            _ => None,
        });
    names.filter(|name| !has_custom_kernel(name)).cloned().collect()
}

fn has_custom_kernel(name: &str) -> bool {
    kernels::ALL.iter().any(|kernel| kernel.custom_name() == Some(name))
}

/// How to run models on this machine.
pub fn host_config() -> Config<'static> {
    Config { mode: Mode::Hosted, ..Config::new(kernels::ALL) }
}

/// Prepares a `.tflite` file to run on this machine.
pub fn plan_for_host(model: &[u8]) -> Result<Plan<'_>> {
    Ok(Plan::new(model, host_config())?)
}
