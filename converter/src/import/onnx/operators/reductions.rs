//! Reductions, running sums, and the positions of extremes.

use flatling_schema::options::CumsumOptions;

use super::prelude::*;
use crate::graph::Reduction;

const AXES: &str = "axes keepdims noop_with_empty_axes";
const INDEX: &str = "axis keepdims select_last_index";

pub(super) const OPERATORS: Family = &[
    one("ArgMax", INDEX, |g, n| arg_extreme(g, n, true)),
    one("ArgMin", INDEX, |g, n| arg_extreme(g, n, false)),
    one("CumSum", "exclusive reverse", cumulative_sum),
    one("ReduceL1", AXES, |g, n| sum_of(g, n, Operator::Abs)),
    one("ReduceL2", AXES, |g, n| {
        sum_of(g, n, Operator::Square).and_then(|sum| g.add(Operator::Sqrt, &[sum]))
    }),
    one("ReduceLogSum", AXES, |g, n| {
        reduce(g, n, Reduction::Sum).and_then(|sum| g.add(Operator::Log, &[sum]))
    }),
    one("ReduceLogSumExp", AXES, |g, n| g.log_sum_exp(n.input(0)?, &axes(n)?, n.flag("keepdims", true)?)),
    one("ReduceMax", AXES, |g, n| reduce(g, n, Reduction::Max)).moving(),
    one("ReduceMean", AXES, |g, n| reduce(g, n, Reduction::Mean)),
    one("ReduceMin", AXES, |g, n| reduce(g, n, Reduction::Min)).moving(),
    one("ReduceProd", AXES, |g, n| reduce(g, n, Reduction::Product)),
    one("ReduceSum", AXES, |g, n| reduce(g, n, Reduction::Sum)),
    one("ReduceSumSquare", AXES, |g, n| sum_of(g, n, Operator::Square)),
    many("TopK", "axis largest sorted k", top_k),
];

fn reduce(g: &mut Graph, n: &Node, reduction: Reduction) -> Result<ValueId> {
    let dtype = n.value(0)?.dtype;
    let numbers =
        if dtype == TensorType::Bool { g.cast(n.input(0)?, TensorType::Int32)? } else { n.input(0)? };
    let mut result = g.reduce(reduction, numbers, &axes(n)?, n.flag("keepdims", true)?)?;
    if dtype == TensorType::Bool {
        // The greatest of no elements is the least integer, which has to count as false.
        let zero = g.scalar(0i32);
        result = g.add(Operator::Greater, &[result, zero])?;
    }
    g.cast(result, dtype)
}

fn axes(n: &Node) -> Result<Vec<usize>> {
    let rank = n.shape(0)?.len();
    let mut axes = node::axes(&n.list("axes", 1)?.unwrap_or_default(), rank)?;
    if axes.is_empty() && !n.flag("noop_with_empty_axes", false)? {
        axes.extend(0..rank);
    }
    axes.sort_unstable();
    Ok(axes)
}

fn sum_of(g: &mut Graph, n: &Node, function: Operator) -> Result<ValueId> {
    let terms = g.add(function, &[n.input(0)?])?;
    g.reduce(Reduction::Sum, terms, &axes(n)?, n.flag("keepdims", true)?)
}

fn arg_extreme(g: &mut Graph, n: &Node, greatest: bool) -> Result<ValueId> {
    let (input, axis) = (n.input(0)?, n.axis(0)?);
    let index = if n.flag("select_last_index", false)? {
        let (reversed, last) = (g.reverse(input, &[axis])?, g.scalar(n.shape(0)?[axis] as i32 - 1));
        let from_end = g.extreme_index(reversed, axis, greatest, TensorType::Int32)?;
        g.minus(last, from_end)?
    } else {
        g.extreme_index(input, axis, greatest, TensorType::Int32)?
    };
    if n.flag("keepdims", true)? { g.expand_dims(index, axis) } else { Ok(index) }
}

fn cumulative_sum(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let axis = n.shape(0)?.axis(n.integer_at(1)?)?;
    let options =
        CumsumOptions { exclusive: n.flag("exclusive", false)?, reverse: n.flag("reverse", false)? };
    g.running_sum(n.input(0)?, axis, options)
}

/// The results are always sorted, which `sorted = 0` allows too.
fn top_k(g: &mut Graph, n: &Node) -> Result<Vec<ValueId>> {
    let (axis, last) = (n.axis(-1)?, n.shape(0)?.len().saturating_sub(1));
    let count = if n.optional(1).is_some() { n.integer_at(1)? } else { n.required_integer("k")? };
    let (count, largest) = (node::size(count)?, n.flag("largest", true)?);
    let signed = |g: &mut Graph, value| if largest { Ok(value) } else { g.add(Operator::Neg, &[value]) };
    let input = g.swap_axes(n.input(0)?, axis, last)?;
    let input = signed(g, input)?;
    let mut results = g.top(input, count)?;
    results[0] = signed(g, results[0])?;
    results.into_iter().map(|result| g.swap_axes(result, axis, last)).collect()
}
