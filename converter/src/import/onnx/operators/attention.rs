//! Attention and rotary positions, as matrix products and arithmetic.

use super::prelude::*;
use crate::graph::{Function, Reduction};

pub(super) const OPERATORS: Family = &[
    many(
        "Attention",
        "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size scale \
         softcap softmax_precision",
        attention,
    )
    .limits("No `nonpad_kv_seqlen`, and the scores cannot be used."),
    one("RotaryEmbedding", "interleaved num_heads rotary_embedding_dim", rotary_embedding),
];

/// What a masked score gets. It is finite so that a row with nothing to attend to gives no NaN.
const MASKED: f32 = -1e30;

/// An input as [batch, heads, sequence, size]. One of three dimensions has as many heads as `attribute` says.
fn heads(g: &mut Graph, n: &Node, index: usize, attribute: &str) -> Result<ValueId> {
    let input = n.input(index)?;
    let [batch, len, size] = *n.shape(index)? else {
        return Ok(n.shape(index)?.dims::<4>().map(|_| input)?);
    };
    let count = n.count(attribute)?;
    let split = g.reshape(input, &[batch, len, count, size / count])?;
    g.swap_axes(split, 1, 2)
}

/// `result`, which has heads, in the form of the first input.
fn like_input(g: &mut Graph, n: &Node, result: ValueId) -> Result<ValueId> {
    if n.shape(0)?.len() == 4 {
        return Ok(result);
    }
    let [batch, count, len, size] = g[result].shape.dims()?;
    let joined = g.swap_axes(result, 1, 2)?;
    g.reshape(joined, &[batch, len, count * size])
}

fn attention(g: &mut Graph, n: &Node) -> Result<Vec<ValueId>> {
    let query = heads(g, n, 0, "q_num_heads")?;
    let mut with_past = |index| {
        let new = heads(g, n, index, "kv_num_heads")?;
        let past = n.optional(index + 3).filter(|&past| g[past].shape.elements() > 0);
        Ok::<_, crate::Error>((past.map_or(Ok(new), |past| g.concat(&[past, new], 2))?, g[new].shape[2]))
    };
    let ((key, new_keys), (value, _)) = (with_past(1)?, with_past(2)?);
    let ([batch, count, len, size], [_, shared, total, _]) = (g[query].shape.dims()?, g[key].shape.dims()?);
    require(
        shared > 0 && count.is_multiple_of(shared),
        "its query heads are not a multiple of its key heads",
    )?;

    // The query heads that share a key head are put one after the other, so that nothing is repeated.
    let rows = count / shared * len;
    let (grouped, columns) = (g.reshape(query, &[batch, shared, rows, size])?, g.swap_axes(key, 2, 3)?);
    let scores = g.matmul(grouped, columns)?;
    let scores = g.reshape(scores, &[batch, count, len, total])?;
    let mut scores = g.scale_shift(scores, n.real("scale", (size as f32).sqrt().recip())?, 0.0)?;
    let cap = n.real("softcap", 0.0)?;
    if cap > 0.0 {
        scores = g.scale_shift(scores, cap.recip(), 0.0)?;
        scores = g.activate(scores, Function::Tanh)?;
        scores = g.scale_shift(scores, cap, 0.0)?;
    }
    let weights = match bias(g, n, [len, total], total - new_keys)? {
        None => g.softmax(scores, 3)?,
        Some(bias) => {
            let (scores, last) = (g.plus(scores, bias)?, g[bias].shape.len() - 1);
            let (best, least) = (g.reduce(Reduction::Max, bias, &[last], true)?, g.scalar(MASKED / 2.0));
            let attends = g.add(Operator::Greater, &[best, least])?;
            let (weights, attends) = (g.softmax(scores, 3)?, g.cast(attends, TensorType::Float32)?);
            g.times(weights, attends)?
        }
    };
    let weights = g.reshape(weights, &[batch, shared, rows, total])?;
    let result = g.matmul(weights, value)?;
    let result = g.reshape(result, &[batch, count, len, g[value].shape[3]])?;
    Ok(vec![like_input(g, n, result)?, key, value])
}

/// What the mask, causality and the window add to the scores of `len` queries that follow `past` keys.
fn bias(g: &mut Graph, n: &Node, [len, total]: [usize; 2], past: usize) -> Result<Option<ValueId>> {
    let as_bias = |g: &mut Graph, mask: ValueId| match g[mask].dtype {
        TensorType::Bool => {
            g.cast(mask, TensorType::Float32).and_then(|ones| g.scale_shift(ones, -MASKED, MASKED))
        }
        _ => g.cast(mask, TensorType::Float32).and_then(|mask| g.clip(mask, MASKED, f32::INFINITY)),
    };
    let mut bias = None;
    if let Some(mask) = n.optional(3) {
        let (given, shape) = (as_bias(g, mask)?, g[mask].shape);
        let mut amounts = vec![[0, 0]; shape.len()];
        amounts.last_mut().ok_or_else(|| invalid("its mask is a scalar"))?[1] =
            total.saturating_sub(shape.innermost());
        bias = Some(g.pad_with(given, &amounts, MASKED)?);
    }
    let left = n.integer("left_window_size", -1)?;
    let right = if n.flag("is_causal", false)? { 0 } else { n.integer("right_window_size", -1)? };
    if left >= 0 || right >= 0 {
        let allowed = g.booleans(&[len, total], |index| {
            let ahead = (index % total) as i64 - (index / total + past) as i64;
            (left < 0 || ahead >= -left) && (right < 0 || ahead <= right)
        })?;
        let window = as_bias(g, allowed)?;
        bias = Some(bias.map_or(Ok(window), |bias| g.plus(bias, window))?);
    }
    Ok(bias)
}

fn rotary_embedding(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let input = heads(g, n, 0, "num_heads")?;
    let [batch, count, len, size] = g[input].shape.dims()?;
    let rotated =
        Some(node::size(n.integer("rotary_embedding_dim", 0)?)?).filter(|&dim| dim > 0).unwrap_or(size);
    let mut table = |index| {
        let table =
            n.optional(3).map_or(n.input(index), |positions| g.gather(n.input(index)?, positions, 0))?;
        g.expand_dims(table, 1)
    };
    let (cosines, sines) = (table(1)?, table(2)?);

    let (axis, pairs) =
        if n.flag("interleaved", false)? { (4, [rotated / 2, 2]) } else { (3, [2, rotated / 2]) };
    let part = g.slice(input, 3, 0..rotated)?;
    let part = g.reshape(part, &[batch, count, len, pairs[0], pairs[1]])?;
    let (x, y) = (g.pick(part, axis, 0)?, g.pick(part, axis, 1)?);
    let terms = [g.times(x, cosines)?, g.times(y, sines)?, g.times(x, sines)?, g.times(y, cosines)?];
    let turned = [g.minus(terms[0], terms[1])?, g.plus(terms[2], terms[3])?];
    let turned = g.stack(&turned, axis)?;
    let mut result = g.reshape(turned, &[batch, count, len, rotated])?;
    if rotated < size {
        let rest = g.slice(input, 3, rotated..size)?;
        result = g.concat(&[result, rest], 3)?;
    }
    like_input(g, n, result)
}
