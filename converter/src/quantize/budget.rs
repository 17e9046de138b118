//! Finds the layers that need 16 bits: few that bring every output within a budget, or all where int8 is no use.

use std::collections::HashSet;

use super::integer::Quantizer;
use super::precisions::Pins;
use super::roles::Role;
use super::{Calibration, Precision, advise};
use crate::compare::Depth;
use crate::export::export;
use crate::graph::Model;
use crate::{Error, Progress, Result};

/// On how many samples each layer's own error is measured.
const PROBED_SAMPLES: usize = 8;

/// Each is probed with a whole model, so more layers than this are taken in runs.
const MOST_RANKED: usize = 48;

/// Ranking takes each run alone, so some of its choices may be needless. This many are tried without.
const MOST_RECONSIDERED: usize = 16;

/// The layers to widen, the most harmful first, so that each output reaches `least_db`.
pub(super) fn meet(
    quantizer: &mut Quantizer,
    calibration: &Calibration,
    pins: &Pins,
    least_db: f64,
    progress: &mut dyn Progress,
) -> Result<Vec<String>> {
    let mut search = Search { quantizer, calibration, pins };
    if search.worst_db(&[])? >= least_db {
        return Ok(Vec::new());
    }
    let layers = search.candidates();
    let best_db = search.worst_db(&layers)?;
    if best_db < least_db || best_db.is_nan() {
        return Err(Error::Source(format!(
            "the error budget is {least_db:.1} dB, but even with every layer in 16 bits an output reaches only \
             {best_db:.1} dB: allow more error, widen the ports with --input-type and --output-type, or keep the \
             weights of some layers in float with --pin NAME=float32"
        )));
    }
    let mut runs = search.ranked(&layers, progress)?;

    // The first `enough` runs meet the budget, and the first `too_few` do not.
    let (mut too_few, mut enough) = (0, runs.len());
    let steps = enough.next_power_of_two().ilog2() as usize + MOST_RECONSIDERED;
    let mut done = 0;
    let mut meets = |runs: &[&[String]]| {
        done += 1;
        progress.report("choosing layers", done, steps + 1);
        search.worst_db(&runs.concat()).map(|db| db >= least_db)
    };
    while enough - too_few > 1 {
        let middle = too_few.midpoint(enough);
        *(if meets(&runs[..middle])? { &mut enough } else { &mut too_few }) = middle;
    }
    runs.truncate(enough);
    for position in (0..enough - 1).rev().take(MOST_RECONSIDERED) {
        let others = [&runs[..position], &runs[position + 1..]].concat();
        if meets(&others)? {
            runs = others;
        }
    }
    progress.report("choosing layers", steps + 1, steps + 1);
    Ok(runs.concat())
}

/// All layers and a warning, if `plain` int8 loses an output altogether and 16 bits bring it back.
pub(super) fn rescue(
    quantizer: &mut Quantizer,
    calibration: &Calibration,
    plain: &Model,
    progress: &mut dyn Progress,
) -> Result<Option<(Model, Vec<String>, String)>> {
    /// Below this, the error is more than half of the result.
    const LOST_DB: f64 = 6.0;
    const LEAST_GAIN_DB: f64 = 10.0;

    let search = Search { quantizer, calibration, pins: &Pins::new() };
    // A few samples clear most models.
    if search.worst_of(plain, PROBED_SAMPLES)? >= 2.0 * LOST_DB {
        return Ok(None);
    }
    let plain_db = search.worst_of(plain, Calibration::MOST_COMPARED)?;
    if plain_db >= LOST_DB {
        return Ok(None);
    }
    let layers = search.candidates();
    let wide = search.quantizer.finished(&search.pins_with(&layers, Precision::Int16), progress)?;
    let is_better =
        search.worst_of(&wide, Calibration::MOST_COMPARED)? >= (plain_db + LEAST_GAIN_DB).max(LOST_DB);
    let warning = format!(
        "with int8 activations an output is mostly error ({plain_db:.1} dB), so they have 16 bits: --error-budget \
         looks for fewer layers to widen, and --pin '*=int8' widens none"
    );
    Ok(is_better.then_some((wide, layers, warning)))
}

struct Search<'a, 'm> {
    quantizer: &'a mut Quantizer<'m>,
    calibration: &'a Calibration,
    pins: &'a Pins,
}

impl Search<'_, '_> {
    fn pins_with<'n>(&self, layers: impl IntoIterator<Item = &'n String>, precision: Precision) -> Pins {
        self.pins
            .clone()
            .into_iter()
            .chain(layers.into_iter().map(|name| (name.clone(), precision)))
            .collect()
    }

    /// The names of the layers that are in int8 and not pinned. Those of one kind, which err alike, are together.
    fn candidates(&self) -> Vec<String> {
        let assignment = self.quantizer.assign(Precision::Int8, self.pins);
        let graphs = self.quantizer.model.graphs.iter().zip(&assignment.graphs);
        let nodes = graphs.flat_map(|(graph, assigned)| graph.nodes().zip(&assigned.roles));
        let is_free =
            |name: &String, role: &Role| !matches!(role, Role::Float) && !self.pins.contains_key(name);
        let free = nodes.filter(|(node, role)| is_free(&node.name, role)).map(|(node, _)| node);
        let mut seen = HashSet::new();
        let mut firsts = Vec::from_iter(free.filter(|node| seen.insert(&node.name)));
        firsts.sort_by_cached_key(|node| node.op.to_string());
        firsts.into_iter().map(|node| node.name.clone()).collect()
    }

    /// The signal to noise ratio of each output, in dB.
    fn ratios(&self, model: &Model, samples: usize) -> Result<Vec<f64>> {
        let comparison = self.calibration.compare(&export(model)?, samples, Depth::Outputs, &mut ());
        let comparison = comparison.map_err(|error| advise(error.named_by(model)))?;
        Ok(comparison.outputs.iter().map(|output| output.deviation.sqnr_db()).collect())
    }

    /// That of the worst output.
    fn worst_of(&self, model: &Model, samples: usize) -> Result<f64> {
        Ok(self.ratios(model, samples)?.into_iter().fold(f64::INFINITY, f64::min))
    }

    /// That of the worst output of the finished model, with `layers` in 16 bits.
    fn worst_db(&mut self, layers: &[String]) -> Result<f64> {
        let model = self.quantizer.finished(&self.pins_with(layers, Precision::Int16), &mut ())?;
        self.worst_of(&model, Calibration::MOST_COMPARED)
    }

    /// Runs of `layers`, by the error that 16 bits take away when all other layers are in float.
    fn ranked<'l>(&mut self, layers: &'l [String], progress: &mut dyn Progress) -> Result<Vec<&'l [String]>> {
        let runs = layers.chunks(layers.len().div_ceil(MOST_RANKED).max(1));
        let (mut ranked, total) = (Vec::new(), runs.len());
        for run in runs {
            let mut noise = |precision| -> Result<f64> {
                let assignment = self.quantizer.assign(Precision::Float32, &self.pins_with(run, precision));
                let (model, _) = self.quantizer.draft(&assignment)?;
                Ok(self
                    .ratios(&model, PROBED_SAMPLES)?
                    .iter()
                    .map(|db| 10f64.powf(-db / 10.0).min(1e6))
                    .sum())
            };
            ranked.push((noise(Precision::Int8)? - noise(Precision::Int16)?, run));
            progress.report("ranking layers", ranked.len(), total);
        }
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        Ok(ranked.into_iter().map(|(_, run)| run).collect())
    }
}
