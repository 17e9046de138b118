//! Orders of axes. A value *in* an order is that value transposed by it.

use std::ops::Deref;

/// A permutation of a tensor's axes, as TRANSPOSE takes it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Order(Vec<usize>);

impl Order {
    pub fn identity(rank: usize) -> Self {
        (0..rank).collect()
    }

    /// From channels first to channels last.
    pub fn channels_last(rank: usize) -> Self {
        [0].into_iter().chain(2..rank).chain([1]).collect()
    }

    pub fn is_identity(&self) -> bool {
        self.is_sorted()
    }

    /// Where `axis` ends up.
    pub fn position(&self, axis: usize) -> usize {
        self.iter().take_while(|&&other| other != axis).count()
    }

    pub fn inverse(&self) -> Self {
        (0..self.len()).map(|axis| self.position(axis)).collect()
    }

    /// The one transpose that does this one and then `next`.
    pub fn then(&self, next: &Self) -> Self {
        Self(next.apply(self))
    }

    /// `items`, one for each axis, in this order.
    pub fn apply<T: Clone>(&self, items: &[T]) -> Vec<T> {
        self.iter().map(|&axis| items[axis].clone()).collect()
    }

    /// Whether a tensor of `dims` lies alike in memory in both orders.
    pub fn agrees_with(&self, other: &Self, dims: &[usize]) -> bool {
        self.long_axes(dims).eq(other.long_axes(dims))
    }

    /// Whether transposing a tensor of `dims` is only a reshape.
    pub fn moves_nothing(&self, dims: &[usize]) -> bool {
        self.long_axes(dims).is_sorted()
    }

    fn long_axes(&self, dims: &[usize]) -> impl Iterator<Item = usize> {
        self.iter().copied().filter(|&axis| dims[axis] != 1)
    }

    /// The order of what is left when `axes` are dropped.
    pub fn without(&self, axes: &[usize]) -> Self {
        let renumber = |&axis: &usize| (0..axis).filter(|other| !axes.contains(other)).count();
        self.iter().filter(|axis| !axes.contains(axis)).map(renumber).collect()
    }

    /// An order of `rank` axes that leaves `axes` in place, and has the others in this order.
    pub fn around(&self, axes: &[usize], rank: usize) -> Self {
        let others: Vec<_> = (0..rank).filter(|axis| !axes.contains(axis)).collect();
        let mut order = Self::identity(rank);
        others.iter().zip(self.apply(&others)).for_each(|(&position, axis)| order.0[position] = axis);
        order
    }

    /// The order that a tensor of `from` in this order has once it is reshaped to `to`, without moving anything.
    ///
    /// A reshape splits and merges runs of axes. There is such an order if this one keeps each run together.
    pub fn reshaped(&self, from: &[usize], to: &[usize]) -> Option<Self> {
        if self.is_identity() {
            return Some(Self::identity(to.len()));
        }
        let starts = |dims: &[usize]| -> Vec<usize> {
            (0..dims.len()).map(|axis| dims[..axis].iter().product()).collect()
        };
        let (from_starts, to_starts) = (starts(from), starts(to));
        // A run is known by the product of the dimensions before it, which both shapes have.
        let run = |start: usize| {
            let shared = from_starts.iter().filter(|other| to_starts.contains(other));
            shared.filter(|&&other| other <= start && other < from.iter().product()).max().copied()
        };
        let mut runs = Vec::new();
        let long_axes: Vec<_> = self.long_axes(from).collect();
        for axes in long_axes.chunk_by(|&left, &right| run(from_starts[left]) == run(from_starts[right])) {
            let this = run(from_starts[axes[0]]);
            if !axes.is_sorted() || runs.contains(&this) {
                return None;
            }
            runs.push(this);
        }
        let mut order = Self::identity(to.len());
        let is_batch = |axis: usize| axis == 0 && to[0] == 1;
        let place = |axis: usize| runs.iter().position(|&this| this == run(to_starts[axis]));
        order.0.sort_by_key(|&axis| if is_batch(axis) { None } else { place(axis) });
        Some(order)
    }
}

impl Deref for Order {
    type Target = [usize];

    fn deref(&self) -> &[usize] {
        &self.0
    }
}

impl FromIterator<usize> for Order {
    fn from_iter<I: IntoIterator<Item = usize>>(axes: I) -> Self {
        Self(axes.into_iter().collect())
    }
}
