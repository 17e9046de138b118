//! Picking and placing elements by lists of positions.

use flatling_schema::options::{GatherOptions, OneHotOptions};

use super::tabulate;
use crate::Result;
use crate::graph::{Graph, Operator, Shape, ValueId};

impl Graph {
    /// The parts of `input` at `indices` along `axis`. Constant indices may count from the end.
    pub fn gather(&mut self, input: ValueId, mut indices: ValueId, axis: usize) -> Result<ValueId> {
        let (dim, shape, picked) = (self.dim(input, axis)? as i64, self[input].shape, self[indices].shape);
        let result = Shape::joined(&[&shape[..axis], &picked, &shape[axis + 1..]])?;
        if result.elements() == 0 {
            return Ok(self.empty(self[input].dtype, result));
        }
        if let Some(known) = self[indices].integers() {
            self.require(known.iter().all(|index| (-dim..dim).contains(index)), "an index is out of range")?;
            let known: Vec<_> = known.iter().map(|index| index.rem_euclid(dim) as i32).collect();
            let run = known[0] as usize..known[0] as usize + known.len();
            if picked.is_empty() {
                return self.pick(input, axis, run.start);
            }
            let is_run = known.iter().map(|&index| index as usize).eq(run.clone());
            if is_run && (picked.len() == 1 || run.len() == shape[axis]) {
                let part = self.slice(input, axis, run)?;
                return self.reshape(part, &result);
            }
            indices = self.constant(&picked, known)?;
        }
        self.gather_in_batches(input, indices, axis, 0)
    }

    /// Like [`Graph::gather`], where the first `batch_axes` of `input` and `indices` are the same ones.
    pub fn gather_in_batches(
        &mut self,
        input: ValueId,
        indices: ValueId,
        axis: usize,
        batch_axes: usize,
    ) -> Result<ValueId> {
        let options = GatherOptions { axis: axis as i32, batch_dims: batch_axes as i32 };
        self.rearrange(Operator::Gather(options), &[input, indices])
    }

    /// `indices` into an axis of `len`, with the negative ones counted from its end.
    pub fn wrap_indices(&mut self, indices: ValueId, len: usize) -> Result<ValueId> {
        let reach = -(len as i64)..len as i64;
        let fits = self[indices].integers().is_none_or(|all| all.iter().all(|index| reach.contains(index)));
        self.require(fits && len > 0, "an index is out of range")?;
        let len = self.filled(len as i32, self[indices].dtype, &[])?;
        self.modulo(indices, len)
    }

    /// `input` with `updates` in the place of the elements that `pick` takes, always the same, from a tensor like it.
    pub fn replace(
        &mut self,
        input: ValueId,
        updates: ValueId,
        pick: impl FnOnce(&mut Self, ValueId) -> Result<ValueId>,
    ) -> Result<ValueId> {
        let shape = self[input].shape;
        let all = self.iota(&shape)?;
        let targets = pick(self, all)?;
        let picked = self[targets].shape;
        let updates = self.broadcast_to(updates, &picked)?;
        let targets = self[targets].integers().ok_or_else(|| {
            self.refuse("where it writes depends on the data, but must be known when converting")
        })?;
        let mut sources = tabulate(shape.elements(), |at| at as i32)?;
        for (target, source) in targets.into_iter().zip(sources.len() as i32..) {
            sources[target as usize] = source;
        }
        let (both, sources) =
            ([self.flatten(input)?, self.flatten(updates)?], self.constant(&shape, sources)?);
        let both = self.concat(&both, 0)?;
        self.gather(both, sources, 0)
    }

    /// An int32 constant with a column for each of `elements` that is not zero: its position in `shape`.
    pub fn nonzero(&mut self, shape: Shape, elements: &[f32]) -> Result<ValueId> {
        let found: Vec<_> = (0..elements.len()).filter(|&at| elements[at] != 0.0).collect();
        let along = |axis: usize| found.iter().map(move |at| (at / shape.stride(axis) % shape[axis]) as i32);
        self.constant(&[shape.len(), found.len()], (0..shape.len()).flat_map(along).collect())
    }

    /// A new `axis` of `classes`, with the first of two scalars at each of `indices` and else the second.
    pub fn one_hot(
        &mut self,
        indices: ValueId,
        classes: usize,
        axis: usize,
        [on, off]: [ValueId; 2],
    ) -> Result<ValueId> {
        let classes = self.scalar(i32::try_from(classes).unwrap_or(i32::MAX));
        self.add(Operator::OneHot(OneHotOptions { axis: axis as i32 }), &[indices, classes, on, off])
    }

    /// The matrices of `input` with zeros but on the diagonals that `keeps`, as [`Graph::diagonals`] counts them.
    pub fn band(&mut self, input: ValueId, keeps: impl Fn(i64) -> bool) -> Result<ValueId> {
        let [.., rows, columns] = *self[input].shape else {
            return Err(self.invalid("its input is not a matrix"));
        };
        let (kept, zero) = (self.diagonals([rows, columns], keeps)?, self.number_like(0.0, input)?);
        self.select(kept, input, zero)
    }
}
