//! What calibration learns about each tensor.

use std::collections::HashMap;

use flatling_schema::Activation;
use rayon::prelude::*;

use super::Calibration;
use super::calibrate::{self, Run};
use super::extremes::Extremes;
use super::lattice::Lattice;
use super::moments::{self, Moments};
use super::range::Range;
use super::readers::Reader;
use super::roles::{self, Role};
use super::tails::Tails;
use crate::graph::{Graph, Model, Node, Operator, TensorType, ValueId, activation_mut, activation_of};
use crate::{Error, Progress, Result};

/// What was seen of one value.
#[derive(Clone, Default)]
pub(super) struct Seen {
    pub range: Range,
    pub tails: Tails,
    /// Of a computed value's channels, before any fused rectifier. That hides how near to zero a channel came.
    pub extremes: Option<Extremes>,
    pub lattice: Option<Lattice>,
}

/// What was seen of one graph.
pub(super) struct Measured {
    /// For each value.
    pub values: Vec<Seen>,
    /// The nodes whose input's range is chosen by their result, by that result.
    pub readers: HashMap<ValueId, Reader>,
    /// What each tensor of weights is multiplied with.
    pub moments: HashMap<ValueId, Moments>,
}

/// How much to measure.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    /// Only ranges and extremes.
    Channels,
    Everything,
}

pub(super) fn measure(
    model: &Model,
    calibration: &Calibration,
    extent: Extent,
    progress: &mut dyn Progress,
) -> Result<Vec<Measured>> {
    let mut probed = model.clone();
    let unrectified = probed.graphs.iter_mut().map(split_rectifiers).collect::<Result<Vec<_>>>()?;
    let mut measurements = of_constants(model)?;
    for (graph, measured) in model.graphs.iter().zip(&mut measurements) {
        measured.expect(graph, extent, calibration.len());
    }
    let task = if extent == Extent::Channels { "measuring channels" } else { "calibrating" };
    calibrate::run(&probed, calibration, task, progress, &mut |run| {
        measurements[run.graph].add(&model.graphs[run.graph], &unrectified[run.graph], run)
    })?;
    let moments = measurements.iter_mut().flat_map(|measured| measured.moments.values_mut());
    Vec::from_iter(moments).into_par_iter().for_each(Moments::flush);
    Ok(measurements)
}

/// What is known without any sample.
pub(super) fn of_constants(model: &Model) -> Result<Vec<Measured>> {
    let of_graph = |graph: &Graph| {
        let seen = |id: ValueId| {
            let values = graph[id].elements().unwrap_or_default();
            let not_finite = || Error::Source(format!("the constant '{}' holds NaN", graph[id].name));
            let mut lattice = (!values.is_empty()).then(Lattice::default);
            lattice.iter_mut().for_each(|lattice| lattice.add(values));
            Ok(Seen { range: Range::of(values).ok_or_else(not_finite)?, lattice, ..Seen::default() })
        };
        let values = graph.value_ids().map(seen).collect::<Result<_>>()?;
        Ok(Measured { values, readers: HashMap::new(), moments: HashMap::new() })
    };
    model.graphs.iter().map(of_graph).collect()
}

/// Makes each fused rectifier a node of its own. Returns what each takes, by its result, which keeps its id.
fn split_rectifiers(graph: &mut Graph) -> Result<HashMap<ValueId, ValueId>> {
    let mut unrectified = HashMap::new();
    graph.sweep(|graph, node| {
        let is_float = |_: &Operator| graph[node.outputs[0]].dtype == TensorType::Float32;
        let Some(mut operator) = node.builtin().cloned().filter(is_float) else { return Ok(None) };
        let rectifier = match activation_of(&operator) {
            Activation::Relu => Operator::Relu,
            Activation::Relu6 => Operator::Relu6,
            _ => return Ok(None),
        };
        activation_mut(&mut operator).into_iter().for_each(|activation| *activation = Activation::None);
        let before = graph.add_value(graph[node.outputs[0]].clone());
        graph.push(Node { op: operator.into(), outputs: vec![before], ..node.clone() });
        graph.push(Node::new(&node.name, rectifier, &[before], node.outputs.clone()));
        unrectified.insert(node.outputs[0], before);
        Ok(Some(node.outputs.clone()))
    })?;
    Ok(unrectified)
}

impl Measured {
    /// Sets up what the runs of `graph` on that many samples will be added to.
    fn expect(&mut self, graph: &Graph, extent: Extent, samples: usize) {
        for node in graph.nodes().filter(|node| !matches!(roles::of_node(graph, node), Role::Preserving)) {
            for &output in node.outputs.iter().filter(|&&id| graph[id].dtype == TensorType::Float32) {
                self.values[output.index()].extremes = Some(Extremes::new(graph[output].shape.innermost()));
            }
        }
        if extent == Extent::Everything {
            let pointwise = graph.nodes().filter(|node| node.is_pointwise()).map(|node| node.outputs[0]);
            for id in graph.inputs().iter().map(|port| port.value).chain(pointwise) {
                self.values[id.index()].lattice = Some(Lattice::default());
            }
            let reader = |node: &Node| Some((*node.outputs.first()?, Reader::of(graph, node, samples)?));
            self.readers = graph.nodes().filter_map(reader).collect();
            self.moments = moments::of_graph(graph, samples);
        }
    }

    fn add(&mut self, graph: &Graph, unrectified: &HashMap<ValueId, ValueId>, run: &Run) -> Result<()> {
        /// With fewer values than this, waking another thread takes longer than the work.
        const LEAST_SHARED: usize = 1 << 15;

        let is_light = run.floats.iter().map(|values| values.len()).sum::<usize>() < LEAST_SHARED;
        let least_run = if is_light { usize::MAX } else { 1 };
        let ids = Vec::from_iter(graph.value_ids());
        let add = |(seen, id): (&mut Seen, &ValueId)| {
            let before = run.floats[unrectified.get(id).unwrap_or(id).index()];
            seen.add(run.floats[id.index()], before).is_none().then_some(*id)
        };
        let spoilt: Vec<_> =
            self.values.par_iter_mut().zip(&ids).with_min_len(least_run).filter_map(add).collect();
        if let Some(&any) = spoilt.first() {
            let first = graph.nodes().flat_map(|node| &node.outputs).find(|id| spoilt.contains(id));
            let name = &graph[*first.unwrap_or(&any)].name;
            return Err(Error::Data(format!("{}: it makes '{name}' NaN or infinite", run.label)));
        }
        self.readers.values_mut().for_each(|reader| reader.add(run));
        let moments = Vec::from_iter(self.moments.values_mut());
        moments.into_par_iter().with_min_len(least_run).for_each(|moments| moments.add(run));
        Ok(())
    }
}

impl Seen {
    /// Notes a sample, unless one of its values is NaN or infinite.
    fn add(&mut self, values: &[f32], unrectified: &[f32]) -> Option<()> {
        if !values.is_empty() {
            let range = Range::of(values)?;
            self.range = self.range.union(range);
            self.tails.add(range);
            self.extremes.iter_mut().for_each(|extremes| extremes.add(unrectified));
            self.lattice.iter_mut().for_each(|lattice| lattice.add(values));
        }
        Some(())
    }
}
