//! Products of batches of matrices as one FULLY_CONNECTED for each pair.

use super::{Rewritten, Rule, rule};
use crate::Result;
use crate::graph::{Graph, Node, Operator, TensorType, ValueId};

pub(crate) const RULES: &[Rule] = &[rule("BATCH_MATMUL unfolded", batch_matmul)];

/// Each costs a few operators, so a file with more would be mostly those.
const MOST_PRODUCTS: usize = 4096;

fn batch_matmul(graph: &mut Graph, node: &Node) -> Rewritten {
    let Some(Operator::BatchMatmul(options)) = node.builtin() else { return Ok(None) };
    let shape = graph[node.outputs[0]].shape;
    let batch = &shape[..shape.len() - 2];
    let is_float = node.operands().all(|operand| graph[operand].dtype == TensorType::Float32);
    if !is_float || !(1..=MOST_PRODUCTS).contains(&batch.iter().product()) {
        let reason =
            format!("only 1 to {MOST_PRODUCTS} float products are unfolded; drop -unfold_batchmatmul");
        return Err(graph.refuse(reason));
    }
    let rows = matrices(graph, node.input(0), batch, options.transpose_left)?;
    let weights = matrices(graph, node.input(1), batch, !options.transpose_right)?;
    let products = rows.into_iter().zip(weights).map(|(rows, weights)| graph.dense(rows, weights, None));
    let products = products.collect::<Result<Vec<_>>>()?;
    let joined = graph.concat(&products, 0)?;
    graph.reshape(joined, &shape).map(Some)
}

/// The matrix of `operand` for each position in `batch`, which its own leading axes broadcast to.
fn matrices(
    graph: &mut Graph,
    mut operand: ValueId,
    batch: &[usize],
    transpose: bool,
) -> Result<Vec<ValueId>> {
    let axes = graph[operand].shape.len() - 2;
    if transpose {
        operand = graph.swap_axes(operand, axes, axes + 1)?;
    }
    let shape = graph[operand].shape;
    let (own, rows, count) = (&shape[..axes], shape[axes], shape[..axes].iter().product());
    let stacked = graph.reshape(operand, &[count * rows, shape[axes + 1]])?;
    let parts = graph.split(stacked, 0, &vec![rows; count])?;
    let part = |mut position: usize| {
        let (mut index, mut stride) = (0, 1);
        for (&size, &whole) in own.iter().rev().zip(batch.iter().rev()) {
            (index, stride, position) =
                (index + position % whole % size * stride, stride * size, position / whole);
        }
        parts[index]
    };
    Ok((0..batch.iter().product()).map(part).collect())
}
