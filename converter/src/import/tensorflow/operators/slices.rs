//! Slices. Their position may depend on the data, as long as their size does not.

use super::prelude::*;
use crate::graph::{Steps, Subscript};

const MASKS: &str = "begin_mask ellipsis_mask end_mask new_axis_mask shrink_axis_mask";

pub(super) const OPERATORS: Family = &[
    one("Slice", "", slice).limits("The position may be computed."),
    one("StridedSlice", MASKS, |g, n| strided_slice(g, n, n.input(0)?)).limits(
        "An index may be computed, and so may a start whose end is a constant further on. Such a slice must \
         stay inside its axis.",
    ),
    one("TensorStridedSliceUpdate", MASKS, |g, n| {
        g.replace(n.input(0)?, n.input(4)?, |g, all| strided_slice(g, n, all))
    }),
    one("XlaDynamicUpdateSlice", "", |g, n| {
        let starts = g.cast(n.input(2)?, TensorType::Int32)?;
        g.rearrange(Operator::DynamicUpdateSlice, &[n.input(0)?, n.input(1)?, starts])
    })
    .limits("The position may be computed."),
];

/// An integer as `offset`, plus a multiple of one that is only known at run time.
#[derive(Clone, Copy)]
struct Linear {
    /// A list, a position in it, and the factor.
    unknown: Option<(ValueId, usize, i64)>,
    offset: i64,
}

impl Linear {
    /// The element of `list` at `index`, as far as the arithmetic that gave it can be followed.
    fn of(g: &Graph, list: ValueId, index: usize) -> Self {
        const DEPTH: usize = 8;
        Self::within(g, list, index, DEPTH)
    }

    fn within(g: &Graph, list: ValueId, index: usize, depth: usize) -> Self {
        let index = index % g[list].shape.elements().max(1);
        if let Some(&offset) = g[list].integers().as_ref().and_then(|all| all.get(index)) {
            return Self { unknown: None, offset };
        }
        let is_integer = matches!(g[list].dtype, TensorType::Int32 | TensorType::Int64);
        let followed = || {
            let node = g.producer(list).filter(|_| is_integer && depth > 0 && g[list].shape.len() <= 1)?;
            let operand = |position, index| Some(Self::within(g, node.optional(position)?, index, depth - 1));
            match node.builtin()? {
                Operator::Reshape(_) => operand(0, index),
                Operator::Cast(options) if options.from != TensorType::Float32 => operand(0, index),
                Operator::Pack(_) => operand(index, 0),
                Operator::Concatenation(_) => {
                    let places =
                        |(position, part): (_, ValueId)| (0..g[part].shape[0]).map(move |at| (position, at));
                    let (position, at) = node.operands().enumerate().flat_map(places).nth(index)?;
                    operand(position, at)
                }
                Operator::Add(_) => operand(0, index)?.plus(operand(1, index)?),
                Operator::Sub(_) => operand(0, index)?.plus(operand(1, index)?.times(-1)?),
                Operator::Mul(_) => {
                    let (left, right) = (operand(0, index)?, operand(1, index)?);
                    right.known().map_or_else(|| right.times(left.known()?), |factor| left.times(factor))
                }
                _ => None,
            }
        };
        followed().unwrap_or(Self { unknown: Some((list, index, 1)), offset: 0 })
    }

    /// It as an int32 scalar.
    fn compute(self, g: &mut Graph) -> Result<ValueId> {
        let offset = g.scalar(self.offset as i32);
        let Some((list, index, factor)) = self.unknown else { return Ok(offset) };
        let (list, by) = (g.flatten(list)?, g.scalar(factor as i32));
        let element = g.pick(list, 0, index)?;
        let element = g.cast(element, TensorType::Int32)?;
        let product = if factor == 1 { element } else { g.times(element, by)? };
        if self.offset == 0 { Ok(product) } else { g.plus(product, offset) }
    }

    fn known(self) -> Option<i64> {
        self.unknown.is_none().then_some(self.offset)
    }

    fn times(self, by: i64) -> Option<Self> {
        let unknown = match self.unknown {
            Some((list, index, factor)) => Some((list, index, factor.checked_mul(by)?)),
            None => None,
        };
        Some(Self { unknown, offset: self.offset.checked_mul(by)? })
    }

    fn plus(self, other: Self) -> Option<Self> {
        let unknown = match (self.unknown, other.unknown) {
            (Some(a), Some(b)) if (a.0, a.1) != (b.0, b.1) => return None,
            (Some(a), Some(b)) => Some((a.0, a.1, a.2.checked_add(b.2)?)).filter(|sum| sum.2 != 0),
            (a, b) => a.or(b),
        };
        Some(Self { unknown, offset: self.offset.checked_add(other.offset)? })
    }
}

fn moving_size() -> crate::Error {
    refusal("its size depends on the data, but must be known when converting: give it a constant size")
}

fn slice(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let (input, shape, begins, lens) = (n.input(0)?, n.shape(0)?, n.input(1)?, n.input(2)?);
    require(
        [n.shape(1)?, n.shape(2)?].iter().all(|list| **list == [shape.len()]),
        "its bounds are not one for each axis",
    )?;
    let len = |axis: usize| match Linear::of(g, lens, axis).known().ok_or_else(moving_size)? {
        -1 => size(
            (shape[axis] as i64).saturating_sub(Linear::of(g, begins, axis).known().ok_or_else(moving_size)?),
        ),
        len => size(len),
    };
    let lens = (0..shape.len()).map(len).collect::<Result<Vec<_>>>()?;
    if g[begins].data.is_some() {
        let steps = n.sizes_at(1)?.into_iter().zip(lens).map(|(start, len)| Steps { start, len, step: 1 });
        return g.strided_slice(input, &steps.collect::<Vec<_>>());
    }
    let inputs = [input, g.cast(begins, TensorType::Int32)?, g.indices(&lens)?];
    g.rearrange(Operator::Slice, &inputs)
}

fn strided_slice(g: &mut Graph, n: &Node, mut input: ValueId) -> Result<ValueId> {
    let (begins, ends, steps) = (n.input(1)?, n.input(2)?, n.integers(3)?);
    let fits = steps.len() < 32 && *n.shape(1)? == [steps.len()] && n.shape(2)? == n.shape(1)?;
    require(fits, "its bounds and strides differ in length")?;
    // The entries whose start is computed, with that and the shape of their positions.
    let (mut items, mut moving) = (Vec::new(), Vec::new());
    for (entry, &step) in steps.iter().enumerate() {
        let has = |mask| n.integer(mask, 0).map(|bits| bits >> entry & 1 == 1);
        let (begin, end) = (Linear::of(g, begins, entry), Linear::of(g, ends, entry));
        let (start, stop) = ((!has("begin_mask")?).then_some(begin), (!has("end_mask")?).then_some(end));
        let is_known = [start, stop].iter().flatten().all(|bound| bound.known().is_some());
        items.push(if has("ellipsis_mask")? {
            Subscript::Ellipsis
        } else if has("new_axis_mask")? {
            Subscript::NewAxis
        } else if has("shrink_axis_mask")? {
            moving.extend(begin.known().is_none().then_some((entry, begin, vec![])));
            Subscript::Index(begin.known().unwrap_or(0))
        } else if is_known {
            Subscript::Slice {
                start: start.and_then(Linear::known),
                stop: stop.and_then(Linear::known),
                step,
            }
        } else {
            let span = (|| stop?.plus(start?.times(-1)?)?.times(step.signum())?.known())()
                .ok_or_else(moving_size)?;
            moving.push((entry, begin, vec![size(span)?.div_ceil(size(step.saturating_abs())?.max(1))]));
            Subscript::ALL
        });
    }
    let axes = Subscript::axes(&items, g[input].shape.len());
    let axes = axes.ok_or_else(|| invalid("it has more subscripts than its input has axes"))?;
    for (entry, begin, dims) in moving.into_iter().rev() {
        let (axis, start) = (axes[entry].start, begin.compute(g)?);
        let mut positions = g.wrap_indices(start, g[input].shape[axis])?;
        if dims.is_empty() {
            items.remove(entry);
        } else {
            let offsets = g.table(&dims, |at| (at as i64 * steps[entry]) as i32)?;
            positions = g.plus(positions, offsets)?;
        }
        input = g.gather(input, positions, axis)?;
    }
    g.subscript(input, &items)
}
