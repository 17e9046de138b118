//! Reductions, running sums, the positions of extremes, and Fourier transforms.

use flatling_schema::options::CumsumOptions;

use super::prelude::*;
use crate::graph::Reduction;

const LENGTHS: &str = "Lengths that are powers of two.";

pub(super) const OPERATORS: Family = &[
    one("All", "keep_dims", |g, n| g.reduce(Reduction::All, n.input(0)?, &reduced(n)?, keeps_dims(n)?)),
    one("Any", "keep_dims", |g, n| g.reduce(Reduction::Any, n.input(0)?, &reduced(n)?, keeps_dims(n)?)),
    one("ArgMax", "output_type", |g, n| extreme_index(g, n, true)),
    one("ArgMin", "output_type", |g, n| extreme_index(g, n, false)),
    one("Bucketize", "boundaries", |g, n| {
        let (reals, rank) = (g.cast(n.input(0)?, TensorType::Float32)?, n.shape(0)?.len());
        let inputs = [g.expand_dims(reals, rank)?, g.vector(n.real_list("boundaries")?.to_vec())?];
        count(g, Operator::GreaterEqual, inputs)
    }),
    one("Cumsum", "exclusive reverse", |g, n| {
        let options =
            CumsumOptions { exclusive: n.flag("exclusive", false)?, reverse: n.flag("reverse", false)? };
        g.widened([n.input(0)?], |g, [input]| g.running_sum(input, axis_at(n, 1, 0)?, options))
    }),
    one("EuclideanNorm", "keep_dims", |g, n| {
        let squares = g.times(n.input(0)?, n.input(0)?)?;
        reduce(g, n, Reduction::Sum, squares).and_then(|sum| g.add(Operator::Sqrt, &[sum]))
    })
    .limits("Float."),
    one("InTopK InTopKV2", "k", is_in_top).limits("Finite predictions."),
    one("Max", "keep_dims", |g, n| reduce(g, n, Reduction::Max, n.input(0)?)),
    one("Mean", "keep_dims", |g, n| reduce(g, n, Reduction::Mean, n.input(0)?)),
    one("Min", "keep_dims", |g, n| reduce(g, n, Reduction::Min, n.input(0)?)),
    one("Prod", "keep_dims", |g, n| reduce(g, n, Reduction::Product, n.input(0)?)),
    one("RFFT", "", |g, n| {
        let last = n.shape(0)?.axis(-1)?;
        let rows = g.expand_dims(n.input(0)?, last)?;
        spectrum(g, rows, &[1, size(n.integer_at(1)?)?]).and_then(|spectra| g.pick(spectra, last, 0))
    })
    .limits(LENGTHS),
    one("RFFT2D", "", |g, n| spectrum(g, n.input(0)?, &n.sizes_at(1)?)).limits(LENGTHS),
    one("Sum", "keep_dims", |g, n| reduce(g, n, Reduction::Sum, n.input(0)?)),
    many("TopKV2", "index_type sorted", |g, n| {
        let mut results = g.top(n.input(0)?, size(n.integer_at(1)?)?)?;
        results[1] = g.cast(results[1], n.dtype("index_type", TensorType::Int32)?)?;
        Ok(results)
    })
    .giving("values indices"),
];

fn keeps_dims(n: &Node) -> Result<bool> {
    n.flag("keep_dims", false)
}

fn reduced(n: &Node) -> Result<Vec<usize>> {
    let mut axes = axes(&n.integers(1)?, n.shape(0)?.len())?;
    axes.sort_unstable();
    Ok(axes)
}

fn reduce(g: &mut Graph, n: &Node, kind: Reduction, input: ValueId) -> Result<ValueId> {
    g.widened([input], |g, [input]| g.reduce(kind, input, &reduced(n)?, keeps_dims(n)?))
}

fn extreme_index(g: &mut Graph, n: &Node, is_greatest: bool) -> Result<ValueId> {
    let wanted = n.dtype("output_type", TensorType::Int64)?;
    let computed = if wanted == TensorType::Int64 { wanted } else { TensorType::Int32 };
    let index = g.extreme_index(n.input(0)?, axis_at(n, 1, 0)?, is_greatest, computed)?;
    g.cast(index, wanted)
}

/// How often `comparison` holds along the last axis.
fn count(g: &mut Graph, comparison: Operator, inputs: [ValueId; 2]) -> Result<ValueId> {
    let truths = g.add(comparison, &inputs)?;
    let ones = g.cast(truths, TensorType::Int32)?;
    g.reduce(Reduction::Sum, ones, &[g[ones].shape.axis(-1)?], false)
}

fn is_in_top(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let targets = g.expand_dims(n.input(1)?, 1)?;
    let own = g.gather_in_batches(n.input(0)?, targets, 1, 1)?;
    let most = size(if n.has("k") { n.required_integer("k")? } else { n.integer_at(2)? })?;
    let inputs = [count(g, Operator::Greater, [n.input(0)?, own])?, g.scalar(most as i32)];
    g.add(Operator::Less, &inputs)
}

/// LiteRT takes only powers of two.
fn spectrum(g: &mut Graph, input: ValueId, lengths: &[usize]) -> Result<ValueId> {
    if let Some(length) = lengths.iter().find(|length| !length.is_power_of_two()) {
        return Err(refusal(format!("the fft_length {length} is not supported: use a power of two")));
    }
    let lengths = g.indices(lengths)?;
    g.add(Operator::Rfft2d, &[input, lengths])
}
