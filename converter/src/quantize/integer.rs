//! Full-integer quantization: equalize the float graphs, calibrate them, choose scales, rewrite and correct.

use std::collections::HashMap;

use super::measure::{self, Extent};
use super::precisions::{self, Assignment, Pins};
use super::range::Range;
use super::rewrite::{self, Ports};
use super::roles::Role;
use super::scales::Choices;
use super::weights::Rounder;
use super::{
    Calibration, Outcome, Precision, Quantization, Scheme, advise, budget, correct, equalize, prepare,
    windows,
};
use crate::graph::{Graph, Model, Operator, TensorType, ValueId};
use crate::passes::{Counts, common, qdq};
use crate::{Error, Progress, Result, Target};

pub(super) fn quantize(
    model: &mut Model,
    quantization: &Quantization,
    calibration: Option<&Calibration>,
    target: Target,
    counts: &mut Counts,
    progress: &mut dyn Progress,
) -> Result<Outcome> {
    if model.graphs.iter().filter(|graph| !graph.name.is_empty()).count() != 1 {
        return Err(Error::Source(
            "only a model with one signature can be quantized to integers: choose one with --signatures"
                .into(),
        ));
    }
    let usual = if quantization.scheme == Scheme::Int8 { Precision::Int8 } else { Precision::Int16 };
    // Without samples, what the source's own ranges do not make integer stays in float.
    let inside = if calibration.is_some() { usual } else { Precision::Float32 };
    for graph in &mut model.graphs {
        match calibration {
            Some(_) => prepare::prepare(graph, usual)?,
            None => qdq::complete(graph, counts)?,
        }
    }
    let mut pins = precisions::resolve(model, &quantization.pins)?;
    let measurements = match calibration {
        Some(calibration) => {
            if usual == Precision::Int8 {
                equalize::equalize(model, calibration, counts, progress)?;
            }
            measure::measure(model, calibration, Extent::Everything, progress)?
        }
        None => measure::of_constants(model)?,
    };
    let ranges = [Precision::Int8, Precision::Int16].map(|precision| {
        let assignment = Assignment::new(model, precision, &pins, target);
        let graphs = model.graphs.iter().zip(&assignment.graphs).zip(&measurements);
        graphs
            .map(|((graph, assigned), measured)| windows::ranges(graph, &assigned.roles, measured, precision))
            .collect()
    });
    let mut quantizer = Quantizer {
        model,
        calibration,
        target,
        inside,
        ports: Ports { usual, inputs: quantization.input_type, outputs: quantization.output_type },
        ranges,
        rounders: measurements.into_iter().map(|measured| Rounder::new(measured.moments)).collect(),
    };
    let mut widened = match quantization.least_sqnr_db.zip(calibration) {
        Some((least_db, calibration)) => {
            budget::meet(&mut quantizer, calibration, &pins, least_db, progress)?
        }
        None => Vec::new(),
    };
    let wide = |name: &String| (name.clone(), Precision::Int16);
    pins.extend(widened.iter().map(wide));
    let (mut quantized, mut warning) = (quantizer.finished(&pins, progress)?, None);
    let is_plain = usual == Precision::Int8 && pins.is_empty() && quantization.least_sqnr_db.is_none();
    if let Some(calibration) = calibration.filter(|_| is_plain)
        && let Some((rescued, layers, why)) =
            budget::rescue(&mut quantizer, calibration, &quantized, progress)?
    {
        pins.extend(layers.iter().map(wide));
        (quantized, widened, warning) = (rescued, layers, Some(why));
    }

    let assignment = Assignment::new(model, inside, &pins, target);
    let roles = assignment.graphs.iter().flat_map(|assigned| &assigned.roles);
    let nodes = model.graphs.iter().flat_map(Graph::nodes).zip(roles);
    let left_in_float =
        nodes.filter(|(_, role)| matches!(role, Role::Float)).map(|(node, _)| node.op.to_string()).collect();
    model.graphs = quantized.graphs;
    let is_lookup = |operator: &&Operator| matches!(operator, Operator::Cast(options) if options.from == TensorType::Int8);
    let operators = model.graphs.iter().flat_map(Graph::nodes).filter_map(|node| node.builtin());
    if let lookups @ 1.. = operators.filter(is_lookup).count() {
        *counts.entry("function made a lookup table").or_default() += lookups;
    }
    Ok(Outcome { left_in_float, widened, warning })
}

/// A calibrated float model, from which quantized ones with any mix of precisions can be made.
pub(super) struct Quantizer<'a> {
    pub model: &'a Model,
    calibration: Option<&'a Calibration>,
    target: Target,
    /// The precision of the nodes that are not pinned.
    inside: Precision,
    ports: Ports,
    /// For int8 and for int16, the range of each value of each graph.
    ranges: [Vec<Vec<Range>>; 2],
    rounders: Vec<Rounder>,
}

impl Quantizer<'_> {
    /// How the nodes are quantized if those that are not pinned have the `usual` precision.
    pub fn assign(&self, usual: Precision, pins: &Pins) -> Assignment {
        Assignment::new(self.model, usual, pins, self.target)
    }

    /// The quantized graphs, and the counterparts of the main graph's values.
    pub fn draft(&mut self, assignment: &Assignment) -> Result<(Model, HashMap<ValueId, ValueId>)> {
        let choices = Choices::new(self.model, assignment, &self.ranges, self.calibration.is_some());
        let (mut graphs, mut counterparts) = (Vec::new(), None);
        for (index, rounder) in self.rounders.iter_mut().enumerate() {
            let (graph, own) = rewrite::graph(self.model, index, assignment, &choices, self.ports, rounder)?;
            graphs.push(graph);
            counterparts.get_or_insert(own);
        }
        Ok((Model { graphs, ..Model::default() }, counterparts.unwrap_or_default()))
    }

    /// The quantized graphs, with their biases corrected.
    pub fn finished(&mut self, pins: &Pins, progress: &mut dyn Progress) -> Result<Model> {
        let (mut quantized, counterparts) = self.draft(&self.assign(self.inside, pins))?;
        if let Some(calibration) = self.calibration {
            correct::biases(self.model, &mut quantized, &counterparts, calibration, progress)
                .map_err(advise)?;
        }
        for graph in &mut quantized.graphs {
            common::share(graph, &mut Counts::new())?;
            graph.verify()?;
        }
        Ok(quantized)
    }
}
