//! Attention, and the masked softmax that it is built on.

use flatling_runtime::Shape;

use crate::Result;
use crate::graph::{Function, Reduction, TensorType, ValueId};
use crate::import::keras::call::Call;
use crate::import::operands::inverse;

/// How far below all others a masked score is put. Its weight is then under float32's resolution.
const MASKED_GAP: f32 = 20.0;

/// The softmax along the last axis, of the scores where the float `mask` is 1.
///
/// Keras subtracts 1e9 from the others, which would leave nothing of the scores in 8 bits. Since a softmax
/// ignores a common shift, this lifts all scores well above zero, and zeroes the masked ones.
fn masked_softmax(call: &mut Call, mut scores: ValueId, mask: Option<ValueId>) -> Result<ValueId> {
    let last = call.axis_among(call.shape(scores).len(), -1)?;
    if let Some(mask) = mask {
        let least = call.graph.reduce(Reduction::Min, scores, &[last], true)?;
        let floor = call.graph.scale_shift(least, 1.0, -MASKED_GAP)?;
        let lifted = call.graph.minus(scores, floor)?;
        scores = call.graph.times(lifted, mask)?;
    }
    call.graph.softmax(scores, last)
}

/// The mask that the options `use_causal_mask` and `sliding_window` ask for, if any.
fn band_mask(call: &mut Call, queries: usize, keys: usize) -> Result<Option<ValueId>> {
    let (is_causal, window) = (call.flag("use_causal_mask causal", false)?, call.optional("sliding_window")?);
    if !is_causal && window.is_none() {
        return Ok(None);
    }
    let is_seen = |query: usize, key| {
        (key <= query || !is_causal) && window.is_none_or(|window| query.abs_diff(key) < window)
    };
    call.graph.table(&[queries, keys], |index| f32::from(is_seen(index / keys, index % keys))).map(Some)
}

/// The `Softmax` layer. Over several axes, it treats them as one.
pub fn softmax(call: &mut Call, input: ValueId) -> Result<ValueId> {
    call.ignore("robust_masking");
    let (shape, axes) = (call.shape(input), call.axes(input, "axis")?.unwrap_or_default());
    let (mut order, count): (Vec<_>, _) =
        ((0..shape.len()).filter(|axis| !axes.contains(axis)).collect(), axes.len());
    order.extend(axes);
    let moved: Vec<_> = order.iter().map(|&axis| shape[axis]).collect();
    let (outer, inner) = moved.split_at(moved.len() - count);
    let scores = call.graph.transpose(input, &order)?;
    let scores = call.graph.reshape(scores, &[outer, &[inner.iter().product()]].concat())?;
    let weights = call.graph.softmax(scores, outer.len())?;
    let weights = call.graph.reshape(weights, &moved)?;
    call.graph.transpose(weights, &inverse(&order))
}

/// `Attention` and `AdditiveAttention`.
pub fn single_head(call: &mut Call) -> Result<Vec<ValueId>> {
    let (query, value, key) = match call.inputs()?[..] {
        [query, value] => (query, value, value),
        [query, value, key] => (query, value, key),
        _ => return Err(call.damaged("takes two or three inputs")),
    };
    let rank = call.shape(key).len();
    let (steps, last) = (call.axis_among(rank, -2)?, rank - 1);
    let is_additive = call.layer.class == "AdditiveAttention";
    let scale_dims = if is_additive { vec![call.shape(query).innermost()] } else { Vec::new() };
    let scale = call.optional_weight("scale", "use_scale", &scale_dims)?;
    let scaled = |call: &mut Call, x| scale.map_or(Ok(x), |scale| call.graph.times(x, scale));
    let scores = if call.choice("score_mode", &[("dot", false), ("concat", true)])? || is_additive {
        let (queries, keys) = (call.graph.expand_dims(query, last)?, call.graph.expand_dims(key, steps)?);
        let sums = call.graph.plus(queries, keys)?;
        let sums = if is_additive { sums } else { scaled(call, sums)? };
        let terms = call.graph.activate(sums, Function::Tanh)?;
        let factor = if is_additive { scale } else { Some(call.weight("concat_score_weight", &[])?) };
        let terms = factor.map_or(Ok(terms), |factor| call.graph.times(terms, factor))?;
        call.graph.reduce(Reduction::Sum, terms, &[rank], false)?
    } else {
        let keys = call.graph.swap_axes(key, steps, last)?;
        let products = call.graph.matmul(query, keys)?;
        scaled(call, products)?
    };
    let shape = call.shape(scores);
    let mask = band_mask(call, shape[call.axis_among(shape.len(), -2)?], shape.innermost())?;
    let weights = masked_softmax(call, scores, mask)?;
    let output = call.graph.matmul(weights, value)?;
    Ok(if call.flag("return_attention_scores", false)? { vec![output, weights] } else { vec![output] })
}

/// The sizes of an attention layer with several heads.
struct Heads {
    queries: usize,
    /// How many heads the keys and values have. Each serves a run of the query's heads.
    keys: usize,
    key_size: usize,
    value_size: usize,
}

pub fn multi_head(call: &mut Call) -> Result<Vec<ValueId>> {
    call.ignore("query_shape key_shape value_shape softmax_robust_masking flash_attention");
    let (heads, key_size) = (call.get("num_heads")?, call.get("key_dim")?);
    attend(
        call,
        &Heads { queries: heads, keys: heads, key_size, value_size: call.or("value_dim", key_size)? },
    )
}

pub fn grouped_query(call: &mut Call) -> Result<Vec<ValueId>> {
    call.ignore("flash_attention");
    let (queries, keys, size) =
        (call.get("num_query_heads")?, call.get("num_key_value_heads")?, call.get("head_dim")?);
    attend(call, &Heads { queries, keys, key_size: size, value_size: size })
}

/// The dense layer `part`, from the dimensions `from` to `to`. Each are merged in the last axis.
fn project(call: &mut Call, part: &str, input: ValueId, from: &[usize], to: &[usize]) -> Result<ValueId> {
    let order: Vec<_> = (from.len()..from.len() + to.len()).chain(0..from.len()).collect();
    let kernel = call.transposed_weight(&format!("{part}_dense/kernel"), &[from, to].concat(), &order)?;
    let [inputs, outputs] = [from, to].map(|dims| dims.iter().product());
    let kernel = call.graph.reshape(kernel, &[outputs, inputs])?;
    let bias = call.optional_weight(&format!("{part}_dense/bias"), "use_bias", to)?;
    let bias = bias.map(|bias| call.graph.reshape(bias, &[outputs])).transpose()?;
    call.graph.dense(input, kernel, bias)
}

/// Moves between `[.., heads * size]` and `[batch, heads, steps, size]`, where the steps are all positions
/// along the attended axes and the batch is those along the others.
struct Layout {
    attended: Vec<usize>,
    /// The axes of `[.., heads, size]` in the order of the second form.
    order: Vec<usize>,
}

impl Layout {
    fn new(call: &Call, query: ValueId) -> Result<Self> {
        let heads = call.axis_among(call.shape(query).len(), -1)?;
        let attended = call.axes(query, "attention_axes")?.unwrap_or_else(|| (1..heads).collect());
        if attended.contains(&heads) {
            return Err(call.refuse("attention along the features"));
        }
        let others = (0..=heads).filter(|axis| !attended.contains(axis));
        Ok(Self { order: others.chain(attended.iter().copied()).chain([heads + 1]).collect(), attended })
    }

    /// `value` in the second form, and its dimensions before the batch and the steps are merged.
    fn split(&self, call: &mut Call, value: ValueId, heads: usize, size: usize) -> Result<(ValueId, Shape)> {
        let shape = call.shape(value);
        let value = call.graph.reshape(value, &[&shape[..shape.len() - 1], &[heads, size]].concat())?;
        let value = call.graph.transpose(value, &self.order)?;
        let (moved, at) = (call.shape(value), self.heads_axis());
        let dims = [moved[..at].iter().product(), heads, self.steps(&moved).iter().product(), size];
        Ok((call.graph.reshape(value, &dims)?, moved))
    }

    fn heads_axis(&self) -> usize {
        self.order.len() - self.attended.len() - 2
    }

    fn steps<'s>(&self, moved: &'s [usize]) -> &'s [usize] {
        &moved[self.heads_axis() + 1..moved.len() - 1]
    }
}

fn attend(call: &mut Call, heads: &Heads) -> Result<Vec<ValueId>> {
    let (query, value) = (call.float_operand((0, "query"))?, call.float_operand((1, "value"))?);
    let key = if call.json((2, "key")).is_some() { call.float_operand((2, "key"))? } else { value };
    let (layout, query_shape) = (Layout::new(call, query)?, call.shape(query));
    if [key, value].iter().any(|&other| call.shape(other).len() != query_shape.len()) {
        return Err(call.damaged("has inputs of different ranks"));
    }
    let into_heads = |call: &mut Call, part, input, heads, size, scale| {
        let projected = project(call, part, input, &[call.shape(input).innermost()], &[heads, size])?;
        let scaled = call.graph.scale_shift(projected, scale, 0.0)?;
        layout.split(call, scaled, heads, size)
    };
    let scale = (heads.key_size as f32).sqrt().recip();
    let (queries, query_dims) = into_heads(call, "query", query, heads.queries, heads.key_size, scale)?;
    let (keys, key_dims) = into_heads(call, "key", key, heads.keys, heads.key_size, 1.0)?;
    let (values, _) = into_heads(call, "value", value, heads.keys, heads.value_size, 1.0)?;

    // The heads that share a key take turns as if they were more steps.
    let ([batch, _, steps, _], key_steps) = (call.shape(queries).dims()?, call.shape(keys)[2]);
    let turns = steps * heads.queries.checked_div(heads.keys).unwrap_or(0);
    let queries = call.graph.reshape(queries, &[batch, heads.keys, turns, heads.key_size])?;
    let keys = call.graph.swap_axes(keys, 2, 3)?;
    let scores = call.graph.matmul(queries, keys)?;
    let scores = call.graph.reshape(scores, &[batch, heads.queries, steps, key_steps])?;

    let score_dims = [&query_dims[..query_dims.len() - 1], layout.steps(&key_dims)].concat();
    let weights = weigh(call, scores, &score_dims, layout.attended.len())?;
    let shared = call.graph.reshape(weights, &[batch, heads.keys, turns, key_steps])?;
    let mixed = call.graph.matmul(shared, values)?;

    let last = query_shape.len() - 1;
    let mixed = call.graph.reshape(mixed, &query_dims.with(last + 1, heads.value_size)?)?;
    let mixed = call.graph.transpose(mixed, &inverse(&layout.order))?;
    let inner = [heads.queries, heads.value_size];
    let mut mixed = call.graph.reshape(mixed, &query_shape.with(last, inner[0] * inner[1])?)?;
    if call.flag("use_gate", false)? {
        let gate = project(call, "gate", query, &[query_shape[last]], &inner)?;
        let gate = call.graph.activate(gate, Function::Sigmoid)?;
        mixed = call.graph.times(mixed, gate)?;
    }
    let features = call.list("output_shape")?.unwrap_or(vec![query_shape[last]]);
    let output = project(call, "output", mixed, &inner, &features)?;
    let mut results = vec![call.graph.reshape(output, &[&query_shape[..last], &features].concat())?];
    if call.flag("return_attention_scores", false)? {
        results.push(call.graph.reshape(weights, &score_dims)?);
    }
    Ok(results)
}

/// The weights for `scores`, which Keras would give the dimensions `dims`, with `rank` attended axes.
fn weigh(call: &mut Call, scores: ValueId, dims: &[usize], rank: usize) -> Result<ValueId> {
    let shape = call.shape(scores);
    let band = band_mask(call, shape[2], shape[3])?;
    let is_plain = rank == 1 && dims.len() == 4;
    if band.is_some() && !is_plain {
        return Err(call.refuse("a causal or sliding mask over several axes"));
    }
    let Some(given) = call.optional_operand("attention_mask")? else {
        return masked_softmax(call, scores, band);
    };
    let truths = call.graph.cast(given, TensorType::Bool)?;
    let mut mask = call.float(truths)?;
    while call.shape(mask).len() < dims.len() {
        mask = call.graph.expand_dims(mask, call.shape(mask).len().saturating_sub(2 * rank))?;
    }
    if !is_plain {
        mask = call.graph.broadcast_to(mask, dims)?;
        mask = call.graph.reshape(mask, &shape)?;
    }
    let mask = band.map_or(Ok(mask), |band| call.graph.times(mask, band))?;
    let weights = masked_softmax(call, scores, Some(mask))?;
    // A query that sees nothing weighs all keys alike, except where Keras 3 goes through its `Softmax` layer.
    let is_fused =
        is_plain && call.or("dropout", 0.0)? == 0.0 && !call.flag("return_attention_scores", false)?;
    if call.is_keras_2() || is_fused { Ok(weights) } else { call.graph.times(weights, mask) }
}
