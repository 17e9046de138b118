//! Moving elements about.

use flatling_runtime::Affine;
use flatling_schema::options::*;

use crate::Result;
use crate::graph::{Graph, Operator, Shape, TensorType, ValueId};
use crate::limits::PARTS;

/// TensorFlow Lite Micro's limit.
pub(crate) const MOST_CONCATENATED: usize = 10;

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

    /// What `value` is a reshape of.
    pub fn reshaped(&self, value: ValueId) -> Option<ValueId> {
        let node =
            self.producer(value).filter(|node| matches!(node.builtin(), Some(Operator::Reshape(_))))?;
        Some(node.input(0))
            .filter(|&input| self[input].scales == self[value].scales && !self.touches_state(node))
    }

    /// `input` with the dimensions `wanted`, one of which may be -1 for whatever is left.
    pub fn reshape_open(&mut self, input: ValueId, wanted: &[i64]) -> Result<ValueId> {
        let (old, open) = (self[input].shape, wanted.iter().position(|&dim| dim == -1));
        let known = wanted.iter().enumerate().map(|(axis, &dim)| if Some(axis) == open { 1 } else { dim });
        let mut shape = Shape::from_signed(known)?;
        if let Some(open) = open {
            shape = shape.with(open, old.elements() / shape.elements().max(1))?;
        }
        if shape.elements() != old.elements() {
            let reason =
                format!("it cannot reshape {old} to {wanted:?}; was it exported for another input shape?");
            return Err(self.invalid(reason));
        }
        self.reshape(input, &shape)
    }

    /// `input` with one dimension.
    pub fn flatten(&mut self, input: ValueId) -> Result<ValueId> {
        self.reshape(input, &[self[input].shape.elements()])
    }

    /// `input` without `axes`, or else without all its dimensions of 1.
    pub fn squeeze(&mut self, input: ValueId, axes: Option<&[usize]>) -> Result<ValueId> {
        let shape = self[input].shape;
        let fits = axes.into_iter().flatten().all(|&axis| shape.get(axis) == Some(&1));
        self.require(fits, "it drops an axis whose size is not 1")?;
        let is_kept = |axis: &usize| axes.map_or(shape[*axis] != 1, |axes| !axes.contains(axis));
        self.reshape(input, &Vec::from_iter((0..shape.len()).filter(is_kept).map(|axis| shape[axis])))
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

    /// `input` with its second axis moved to the end.
    pub fn channels_last(&mut self, input: ValueId) -> Result<ValueId> {
        self.dim(input, 1)?;
        self.transpose(input, &Vec::from_iter([0].into_iter().chain(2..self[input].shape.len()).chain([1])))
    }

    /// `input` with its last axis moved to the second place.
    pub fn channels_first(&mut self, input: ValueId) -> Result<ValueId> {
        self.dim(input, 1)?;
        let last = self[input].shape.len() - 1;
        self.transpose(input, &Vec::from_iter([0, last].into_iter().chain(1..last)))
    }

    /// Does `work`, which wants the channels last, on an `input` that has them first.
    pub fn with_channels_last(
        &mut self,
        input: ValueId,
        work: impl FnOnce(&mut Self, ValueId) -> Result<ValueId>,
    ) -> Result<ValueId> {
        let input = self.channels_last(input)?;
        let result = work(self, input)?;
        self.channels_first(result)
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
        if let Some((source, count)) = self.repeated_parts(&parts, axis) {
            return self.repeat(source, axis, count);
        }
        if parts.len() > MOST_CONCATENATED {
            let runs = parts.chunks(MOST_CONCATENATED).map(|run| self.concat(run, axis));
            let runs = runs.collect::<Result<Vec<_>>>()?;
            return self.concat(&runs, axis);
        }
        let options = ConcatenationOptions { axis: axis as i32, ..Default::default() };
        self.rearrange(Operator::Concatenation(options), &parts)
    }

    /// The tensor and the count, if `parts` are each of its slices along `axis` so many times in turn.
    fn repeated_parts(&self, parts: &[ValueId], axis: usize) -> Option<(ValueId, usize)> {
        let split =
            self.producer(parts[0]).filter(|node| matches!(node.builtin(), Some(Operator::Split(_))))?;
        let (source, count) = (split.input(1), parts.len() / split.outputs.len());
        let repeated = split.outputs.iter().flat_map(|part| std::iter::repeat_n(part, count));
        let is_sliced =
            self[source].shape.get(axis) == Some(&split.outputs.len()) && self[parts[0]].shape[axis] == 1;
        (count > 1 && is_sliced && repeated.eq(parts)).then_some((source, count))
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

    /// `input` cut along `axis` into parts of the given sizes, some of which may be zero.
    pub fn split(&mut self, input: ValueId, axis: usize, sizes: &[usize]) -> Result<Vec<ValueId>> {
        let total = sizes.iter().try_fold(0usize, |total, &size| total.checked_add(size));
        let adds_up = !sizes.is_empty() && total == Some(self.dim(input, axis)?);
        self.require(adds_up, "the sizes of the parts do not add up")?;
        if sizes.contains(&0) {
            let (dtype, shape) = (self[input].dtype, self[input].shape);
            let filled: Vec<_> = sizes.iter().copied().filter(|&size| size > 0).collect();
            let mut parts =
                if filled.is_empty() { Vec::new() } else { self.split(input, axis, &filled)? }.into_iter();
            let nothing = self.empty(dtype, shape.with(axis, 0)?);
            return Ok(sizes
                .iter()
                .map(|&size| (size > 0).then(|| parts.next()).flatten().unwrap_or(nothing))
                .collect());
        }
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
            count if count > PARTS => {
                Err(self.refuse(format!("it makes more than {PARTS} parts: slice out those that are needed")))
            }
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

    /// `input` moved along `axis` by `shift` places, with what leaves at one end coming in at the other.
    pub fn roll(&mut self, input: ValueId, axis: usize, shift: i64) -> Result<ValueId> {
        let len = self.dim(input, axis)?;
        let moved = shift.rem_euclid(len.max(1) as i64) as usize;
        let parts = self.split(input, axis, &[len - moved, moved])?;
        self.concat(&[parts[1], parts[0]], axis)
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

    /// `input` with each part along `axis` repeated in place.
    pub fn repeat(&mut self, input: ValueId, axis: usize, count: usize) -> Result<ValueId> {
        let (len, shape) = (self.dim(input, axis)?, self[input].shape);
        let parts = self.reshape(input, &[shape.outer(axis + 1), 1, shape.stride(axis)])?;
        let repeated = self.tile(parts, &[1, count, 1])?;
        self.reshape(repeated, &shape.with(axis, len.saturating_mul(count))?)
    }

    /// `input` repeated along each axis. TensorFlow Lite Micro has no TILE, so this broadcasts.
    pub fn tile(&mut self, mut input: ValueId, repeats: &[usize]) -> Result<ValueId> {
        self.require(repeats.len() == self[input].shape.len(), "the repeats are not one for each axis")?;
        // Runtimes broadcast up to five dimensions.
        let dims = self[input].shape;
        if dims.len() <= 5 && dims.iter().zip(repeats).all(|(&dim, &count)| dim == 1 || count == 1) {
            let dims: Vec<_> = dims.iter().zip(repeats).map(|(dim, count)| dim * count).collect();
            return self.broadcast_to(input, &dims);
        }
        for (axis, &count) in repeats.iter().enumerate().filter(|(_, count)| **count != 1) {
            let shape = self[input].shape;
            let [outer, inner] = [&shape[..axis], &shape[axis..]].map(|dims| dims.iter().product());
            let runs = self.reshape(input, &[outer, 1, inner])?;
            let repeated = self.broadcast_to(runs, &[outer, count, inner])?;
            input = self.reshape(repeated, &shape.with(axis, shape[axis].saturating_mul(count))?)?;
        }
        Ok(input)
    }

    /// `input`, which is float or has scales, as integers of `dtype` with `affine`.
    pub fn quantize(&mut self, input: ValueId, dtype: TensorType, affine: Affine) -> Result<ValueId> {
        if self[input].dtype == dtype && self[input].affine() == Some(affine) {
            return Ok(input);
        }
        let results = self.add_node_with(Operator::Quantize, vec![Some(input)], |_, result| {
            (result.dtype, result.scales) = (dtype, affine.into());
        })?;
        Ok(results[0])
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
