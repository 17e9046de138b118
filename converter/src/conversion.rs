//! The stages of a conversion, in order.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use flatling_runtime::{Config, Plan, kernels};

use crate::compare::{Comparison, Depth};
use crate::quantize::{self, Calibration, Outcome};
use crate::report::{Core, Report};
use crate::{
    Error, Options, Progress, Result, Target, Unsupported, export, graph, has_custom_kernel, import, limits,
    passes, tflm,
};

/// The result of a conversion.
#[derive(Debug)]
#[non_exhaustive]
pub struct Converted {
    /// The `.tflite` file.
    pub bytes: Vec<u8>,
    /// What it costs, with the memory that it needs on a Cortex-M4.
    pub report: Report,
    /// How often each rewrite applied.
    pub rewrites: BTreeMap<&'static str, usize>,
    /// The operators of a quantized model that were left in float.
    pub left_in_float: BTreeSet<String>,
    /// The layers that moved to 16 bits: to meet the error budget, or because int8 lost the result altogether.
    pub widened: Vec<String>,
    /// How far a quantized model is from the float one: on the calibration data, or else on random inputs.
    pub comparison: Option<Comparison>,
    /// What looks wrong with the calibration data, and what was done other than as asked.
    pub warnings: Vec<String>,
    /// The nodes that keep TensorFlow Lite Micro from running the file.
    pub tflm_obstacles: Vec<Unsupported>,
    /// The custom operators that flatling has no kernel for. Whoever runs the file must supply them.
    pub foreign_operators: BTreeSet<String>,
}

/// Converts the model at `source`, whose format is recognized from its contents.
pub fn convert(source: &Path, options: &Options, progress: &mut dyn Progress) -> Result<Converted> {
    convert_model(import(source, options)?, options, progress)
}

/// Simplifies, quantizes and writes a model that [`import`] has read.
pub fn convert_model(
    mut model: graph::Model,
    options: &Options,
    progress: &mut dyn Progress,
) -> Result<Converted> {
    let mut rewrites = passes::Counts::default();
    progress.stage("import", &model);
    passes::optimize(&mut model, options, &mut rewrites)?;
    // Quantizing rewrites copies of a graph again and again, as the options ask and not the source.
    model.graphs.iter_mut().for_each(|graph| graph.budget = limits::Budget::default());
    progress.stage("optimize", &model);
    let (mut calibration, mut outcome) = (None, Outcome::default());
    if let Some(quantization) = &options.quantization {
        calibration = Calibration::of(&model, quantization)?;
        let (calibration, target) = (calibration.as_ref(), options.target);
        outcome = quantize::quantize(&mut model, quantization, calibration, target, &mut rewrites, progress)?;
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
    let report = Report::new(&bytes, Core::M4.backend())?;
    if foreign_operators.is_empty() && report.problem.is_some() {
        // Whatever else is written loads. The report has the reason only as text, without the source's names.
        Plan::new(&bytes, Config::new(kernels::ALL)).map_err(|error| {
            let error = Error::from(error).named_by(&model);
            if options.quantization.is_some() { quantize::advise(error) } else { error }
        })?;
    }
    let depth = if options.compare_layers { Depth::Layers } else { Depth::Outputs };
    let (comparison, mut warnings) = match calibration {
        Some(calibration) => calibration.judge(&bytes, depth, progress)?,
        None => Default::default(),
    };
    let Outcome { left_in_float, widened, warning } = outcome;
    warnings.extend(warning);
    Ok(Converted {
        bytes,
        report,
        rewrites,
        left_in_float,
        widened,
        comparison,
        warnings,
        tflm_obstacles,
        foreign_operators,
    })
}

fn foreign_operators(model: &graph::Model) -> BTreeSet<String> {
    let names =
        model.graphs.iter().flat_map(graph::Graph::nodes).filter_map(|node| match node.control()? {
            graph::Control::Custom { name, .. } => Some(name),
            _ => None,
        });
    names.filter(|name| !has_custom_kernel(name)).cloned().collect()
}
