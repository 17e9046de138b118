//! Finds few layers that, in 16 bits, bring the error of every output within a budget.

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

/// Ranking takes each layer alone, so some of its choices may be needless. This many are tried without.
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
    let mut layers = search.candidates();
    let best_db = search.worst_db(&layers)?;
    if best_db < least_db || best_db.is_nan() {
        return Err(Error::Source(format!(
            "the error budget is {least_db:.1} dB, but even with every layer in 16 bits an output reaches only \
             {best_db:.1} dB: allow more error, widen the ports with --input-type and --output-type, or keep the \
             weights of some layers in float with --pin NAME=float32"
        )));
    }
    search.rank(&mut layers, progress)?;

    // The first `enough` layers meet the budget, and the first `too_few` do not.
    let (mut too_few, mut enough) = (0, layers.len());
    let steps = enough.next_power_of_two().ilog2() as usize + MOST_RECONSIDERED;
    let mut done = 0;
    let mut meets = |layers: &[String]| {
        done += 1;
        progress.report("choosing layers", done, steps + 1);
        search.worst_db(layers).map(|db| db >= least_db)
    };
    while enough - too_few > 1 {
        let middle = too_few.midpoint(enough);
        *(if meets(&layers[..middle])? { &mut enough } else { &mut too_few }) = middle;
    }
    layers.truncate(enough);
    for position in (0..enough - 1).rev().take(MOST_RECONSIDERED) {
        let others = [&layers[..position], &layers[position + 1..]].concat();
        if meets(&others)? {
            layers = others;
        }
    }
    progress.report("choosing layers", steps + 1, steps + 1);
    Ok(layers)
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

    /// The names of the layers that are in int8 and not pinned.
    fn candidates(&self) -> Vec<String> {
        let assignment = self.quantizer.assign(Precision::Int8, self.pins);
        let graphs = self.quantizer.model.graphs.iter().zip(&assignment.graphs);
        let nodes = graphs.flat_map(|(graph, assigned)| graph.nodes().zip(&assigned.roles));
        let is_free =
            |name: &String, role: &Role| !matches!(role, Role::Float) && !self.pins.contains_key(name);
        let mut names = Vec::from_iter(
            nodes.filter(|(node, role)| is_free(&node.name, role)).map(|(node, _)| node.name.clone()),
        );
        names.sort();
        names.dedup();
        names
    }

    /// The signal to noise ratio of each output, in dB.
    fn ratios(&self, model: &Model, samples: usize) -> Result<Vec<f64>> {
        let comparison = self.calibration.compare(&export(model)?, samples, Depth::Outputs, &mut ());
        let comparison = comparison.map_err(|error| advise(error.named_by(model)))?;
        Ok(comparison.outputs.iter().map(|output| output.deviation.sqnr_db()).collect())
    }

    /// That of the worst output of the finished model, with `layers` in 16 bits.
    fn worst_db(&mut self, layers: &[String]) -> Result<f64> {
        let model = self.quantizer.finished(&self.pins_with(layers, Precision::Int16), &mut ())?;
        Ok(self.ratios(&model, Calibration::MOST_COMPARED)?.into_iter().fold(f64::INFINITY, f64::min))
    }

    /// Sorts by the error that 16 bits take away when all other layers are in float.
    fn rank(&mut self, layers: &mut Vec<String>, progress: &mut dyn Progress) -> Result<()> {
        let mut ranked = Vec::new();
        for name in layers.iter() {
            let mut noise = |precision| -> Result<f64> {
                let assignment =
                    self.quantizer.assign(Precision::Float32, &self.pins_with([name], precision));
                let (model, _) = self.quantizer.draft(&assignment)?;
                Ok(self
                    .ratios(&model, PROBED_SAMPLES)?
                    .iter()
                    .map(|db| 10f64.powf(-db / 10.0).min(1e6))
                    .sum())
            };
            ranked.push((noise(Precision::Int8)? - noise(Precision::Int16)?, name.clone()));
            progress.report("ranking layers", ranked.len(), layers.len());
        }
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        *layers = ranked.into_iter().map(|(_, name)| name).collect();
        Ok(())
    }
}
