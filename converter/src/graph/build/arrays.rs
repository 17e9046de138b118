//! Moving elements about.

use std::ops::Range;

use flatling_schema::MirrorMode;
use flatling_schema::options::*;

use crate::Result;
use crate::graph::{Graph, Operator, Shape, TensorType, ValueId};

/// TensorFlow Lite Micro's limit.
pub(crate) const MOST_CONCATENATED: usize = 10;

/// Evenly spaced positions along an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Steps {
    /// The first position.
    pub start: usize,
    /// How many there are.
    pub len: usize,
    /// The distance from each to the next.
    pub step: isize,
}

impl From<Range<usize>> for Steps {
    fn from(range: Range<usize>) -> Self {
        Self { start: range.start, len: range.len(), step: 1 }
    }
}

impl Steps {
    /// The last position, or the first if there are none.
    fn last(&self) -> i128 {
        self.start as i128 + self.len.saturating_sub(1) as i128 * self.step as i128
    }
}

impl Graph {
    /// Adds a node that only moves the elements of its first input, so that its result keeps their scales.
    pub fn rearrange(&mut self, operator: Operator, inputs: &[ValueId]) -> Result<ValueId> {
        Ok(self.rearrange_from(inputs[0], operator, inputs)?[0])
    }

    fn rearrange_from(
        &mut self,
        source: ValueId,
        operator: Operator,
        inputs: &[ValueId],
    ) -> Result<Vec<ValueId>> {
        let scales = self[source].scales.clone();
        let inputs = inputs.iter().copied().map(Some).collect();
        self.add_node_with(operator, inputs, |_, output| output.scales = scales.clone())
    }

    /// `input` with other dimensions.
    pub fn reshape(&mut self, input: ValueId, dims: &[usize]) -> Result<ValueId> {
        if *self[input].shape == *dims {
            return Ok(input);
        }
        let dims = self.indices(dims)?;
        self.rearrange(Operator::Reshape(ReshapeOptions::default()), &[input, dims])
    }

    /// `input` with a new dimension of 1 at `axis`.
    pub fn expand_dims(&mut self, input: ValueId, axis: usize) -> Result<ValueId> {
        let mut dims = self[input].shape.to_vec();
        self.require(axis <= dims.len(), "an axis is out of range")?;
        dims.insert(axis, 1);
        self.reshape(input, &dims)
    }

    /// `input` with its axes in the order of `permutation`.
    pub fn transpose(&mut self, input: ValueId, permutation: &[usize]) -> Result<ValueId> {
        if permutation.iter().copied().eq(0..self[input].shape.len()) {
            return Ok(input);
        }
        let permutation = self.indices(permutation)?;
        self.rearrange(Operator::Transpose, &[input, permutation])
    }

    /// `input` with two axes exchanged.
    pub fn swap_axes(&mut self, input: ValueId, first: usize, second: usize) -> Result<ValueId> {
        self.dim(input, first.max(second))?;
        let mut permutation: Vec<_> = (0..self[input].shape.len()).collect();
        permutation.swap(first, second);
        self.transpose(input, &permutation)
    }

    /// `input` with zeros before and after each axis.
    pub fn pad(&mut self, input: ValueId, amounts: &[[usize; 2]]) -> Result<ValueId> {
        self.add_padding(Operator::Pad, input, amounts, None)
    }

    /// A float `input` with `fill` before and after each axis.
    pub fn pad_with(&mut self, input: ValueId, amounts: &[[usize; 2]], fill: f32) -> Result<ValueId> {
        if fill == 0.0 {
            return self.pad(input, amounts);
        }
        let fill = self.scalar(fill.clamp(f32::MIN, f32::MAX));
        self.add_padding(Operator::Padv2, input, amounts, Some(fill))
    }

    /// `input` with its mirror image before and after each axis.
    pub fn mirror_pad(
        &mut self,
        input: ValueId,
        amounts: &[[usize; 2]],
        mode: MirrorMode,
    ) -> Result<ValueId> {
        self.add_padding(Operator::MirrorPad(MirrorPadOptions { mode }), input, amounts, None)
    }

    fn add_padding(
        &mut self,
        operator: Operator,
        input: ValueId,
        amounts: &[[usize; 2]],
        fill: Option<ValueId>,
    ) -> Result<ValueId> {
        if amounts.iter().all(|&amount| amount == [0, 0]) {
            return Ok(input);
        }
        let list = self.indices(amounts.as_flattened())?;
        let amounts = self.reshape(list, &[amounts.len(), 2])?;
        let inputs: Vec<_> = [input, amounts].into_iter().chain(fill).collect();
        self.rearrange(operator, &inputs)
    }

    /// The part of `input` in `range` along `axis`.
    pub fn slice(&mut self, input: ValueId, axis: usize, range: Range<usize>) -> Result<ValueId> {
        let steps = self.steps_along(input, axis, range)?;
        self.strided_slice(input, &steps)
    }

    /// The part of `input` at `index` along `axis`, without that axis.
    pub fn pick(&mut self, input: ValueId, axis: usize, index: usize) -> Result<ValueId> {
        let mut dims = self[input].shape.to_vec();
        self.require(index < self.dim(input, axis)?, "an index is out of range")?;
        if dims.remove(axis) > 1 && dims.len() < 4 {
            let steps = self.steps_along(input, axis, index..index + 1)?;
            return self.add_strided_slice(input, &steps, 1 << axis);
        }
        let part = self.slice(input, axis, index..index + 1)?;
        self.reshape(part, &dims)
    }

    fn steps_along(&self, input: ValueId, axis: usize, range: Range<usize>) -> Result<Vec<Steps>> {
        self.dim(input, axis)?;
        let mut steps: Vec<Steps> = self[input].shape.iter().map(|&dim| (0..dim).into()).collect();
        steps[axis] = range.into();
        Ok(steps)
    }

    /// The elements of `input` at the given positions along each axis.
    pub fn strided_slice(&mut self, input: ValueId, steps: &[Steps]) -> Result<ValueId> {
        let shape = self[input].shape;
        let fits = |(steps, &dim): (&Steps, &usize)| {
            steps.len == 0 || steps.step != 0 && steps.start < dim && (0..dim as i128).contains(&steps.last())
        };
        let fits = steps.len() == shape.len() && steps.iter().zip(shape.iter()).all(fits);
        self.require(fits, "a slice is out of range")?;
        let plain = |&steps: &Steps| match steps.len {
            0 => (0..0).into(),
            1 => Steps { step: 1, ..steps },
            _ => steps,
        };
        let steps: Vec<_> = steps.iter().map(plain).collect();
        if steps.iter().any(|steps| steps.step != 1) {
            return self.add_strided_slice(input, &steps, 0);
        }
        let (starts, lens): (Vec<_>, Vec<_>) = steps.iter().map(|steps| (steps.start, steps.len)).unzip();
        if lens == *shape {
            return Ok(input);
        }
        let inputs = [input, self.indices(&starts)?, self.indices(&lens)?];
        self.rearrange(Operator::Slice, &inputs)
    }

    fn add_strided_slice(
        &mut self,
        input: ValueId,
        steps: &[Steps],
        shrink_axis_mask: i32,
    ) -> Result<ValueId> {
        let mut options = StridedSliceOptions { shrink_axis_mask, ..Default::default() };
        let end =
            |steps: &Steps| if steps.len == 0 { 0 } else { steps.last() as i32 + steps.step.signum() as i32 };
        // An end of -1 would count from the back.
        options.end_mask =
            steps.iter().enumerate().map(|(axis, steps)| i32::from(end(steps) < 0) << axis).sum();
        let starts = self.vector(steps.iter().map(|steps| steps.start as i32).collect())?;
        let ends = self.vector(steps.iter().map(end).collect())?;
        let strides = self.vector(steps.iter().map(|steps| steps.step as i32).collect())?;
        self.rearrange(Operator::StridedSlice(options), &[input, starts, ends, strides])
    }

    /// `parts` joined along `axis`.
    pub fn concat(&mut self, parts: &[ValueId], axis: usize) -> Result<ValueId> {
        let &first = parts.first().ok_or_else(|| self.invalid("there is nothing to concatenate"))?;
        self.dim(first, axis)?;
        let mut parts = parts.to_vec();
        parts.retain(|&part| self[part].shape.get(axis) != Some(&0));
        if parts.len() <= 1 {
            return Ok(parts.pop().unwrap_or(first));
        }
        if parts.len() > MOST_CONCATENATED {
            let runs = parts.chunks(MOST_CONCATENATED).map(|run| self.concat(run, axis));
            let runs = runs.collect::<Result<Vec<_>>>()?;
            return self.concat(&runs, axis);
        }
        let options = ConcatenationOptions { axis: axis as i32, ..Default::default() };
        self.rearrange(Operator::Concatenation(options), &parts)
    }

    /// `parts` joined along a new `axis`.
    pub fn stack(&mut self, parts: &[ValueId], axis: usize) -> Result<ValueId> {
        match *parts {
            [] => Err(self.invalid("there is nothing to stack")),
            [only] => self.expand_dims(only, axis),
            _ => self.rearrange(
                Operator::Pack(PackOptions { count: parts.len() as i32, axis: axis as i32 }),
                parts,
            ),
        }
    }

    /// `input` cut along `axis` into parts of the given sizes.
    pub fn split(&mut self, input: ValueId, axis: usize, sizes: &[usize]) -> Result<Vec<ValueId>> {
        let total = sizes.iter().try_fold(0usize, |total, &size| total.checked_add(size));
        let adds_up = !sizes.is_empty() && total == Some(self.dim(input, axis)?);
        self.require(adds_up, "the sizes of the parts do not add up")?;
        let (parts, axis) = (sizes.len() as i32, self.scalar(axis as i32));
        if parts == 1 {
            Ok(vec![input])
        } else if sizes.iter().all(|&size| size == sizes[0]) {
            self.rearrange_from(input, Operator::Split(SplitOptions { parts }), &[axis, input])
        } else {
            let sizes = self.indices(sizes)?;
            self.rearrange_from(input, Operator::SplitV(SplitVOptions { parts }), &[input, sizes, axis])
        }
    }

    /// The part of `input` at each index along `axis`, without that axis.
    pub fn unstack(&mut self, input: ValueId, axis: usize) -> Result<Vec<ValueId>> {
        match self.dim(input, axis)? {
            0 => Ok(Vec::new()),
            1 => Ok(vec![self.pick(input, axis, 0)?]),
            count => {
                let options = UnpackOptions { count: count as i32, axis: axis as i32 };
                self.rearrange_from(input, Operator::Unpack(options), &[input])
            }
        }
    }

    /// `input` backwards along `axes`.
    pub fn reverse(&mut self, mut input: ValueId, axes: &[usize]) -> Result<ValueId> {
        // LiteRT reverses several axes at once only if they are neighbours.
        for &axis in axes {
            if self.dim(input, axis)? > 1 {
                let axis = self.indices(&[axis])?;
                input = self.rearrange(Operator::ReverseV2, &[input, axis])?;
            }
        }
        Ok(input)
    }

    /// The parts of `input` at `indices` along `axis`. Constant indices may count from the end.
    pub fn gather(&mut self, input: ValueId, mut indices: ValueId, axis: usize) -> Result<ValueId> {
        let dim = self.dim(input, axis)? as i64;
        if let Some(known) = self[indices].integers() {
            self.require(known.iter().all(|index| (-dim..dim).contains(index)), "an index is out of range")?;
            let known: Vec<_> = known.iter().map(|index| index.rem_euclid(dim) as i32).collect();
            let shape = self[indices].shape;
            if shape.is_empty() {
                return self.pick(input, axis, known[0] as usize);
            }
            indices = self.constant(&shape, known)?;
        }
        self.rearrange(
            Operator::Gather(GatherOptions { axis: axis as i32, batch_dims: 0 }),
            &[input, indices],
        )
    }

    /// `input` stretched to `dims` under NumPy's rules.
    pub fn broadcast_to(&mut self, input: ValueId, dims: &[usize]) -> Result<ValueId> {
        let (shape, target) = (self[input].shape, Shape::new(dims.iter().copied())?);
        if shape.broadcast(&target) != Ok(target) {
            return Err(self.invalid(format!("the shape {shape} does not broadcast to {target}")));
        }
        if shape.elements() == target.elements() {
            return self.reshape(input, dims);
        }
        let dims = self.indices(dims)?;
        self.rearrange(Operator::BroadcastTo, &[input, dims])
    }

    /// `input` repeated along each axis. TensorFlow Lite Micro has no TILE, so this broadcasts.
    pub fn tile(&mut self, mut input: ValueId, repeats: &[usize]) -> Result<ValueId> {
        self.require(repeats.len() == self[input].shape.len(), "the repeats are not one for each axis")?;
        for (axis, &count) in repeats.iter().enumerate().filter(|(_, count)| **count != 1) {
            let shape = self[input].shape;
            let [outer, inner] = [&shape[..axis], &shape[axis..]].map(|dims| dims.iter().product());
            let runs = self.reshape(input, &[outer, 1, inner])?;
            let repeated = self.broadcast_to(runs, &[outer, count, inner])?;
            input = self.reshape(repeated, &shape.with(axis, shape[axis].saturating_mul(count))?)?;
        }
        Ok(input)
    }

    /// `input` converted to `dtype`, as C does it.
    pub fn cast(&mut self, input: ValueId, dtype: TensorType) -> Result<ValueId> {
        let from = self[input].dtype;
        if from == dtype {
            return Ok(input);
        }
        let operator = Operator::Cast(CastOptions { from, to: dtype });
        Ok(self.add_node_with(operator, vec![Some(input)], |_, output| output.dtype = dtype)?[0])
    }
}
