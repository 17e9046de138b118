//! Disjoint sets of numbers.

/// A union-find forest.
pub(super) struct Forest(Vec<usize>);

impl Forest {
    /// Each number below `len` in a set of its own.
    pub fn new(len: usize) -> Self {
        Self((0..len).collect())
    }

    /// The number that stands for the set of `member`.
    pub fn root(&mut self, mut member: usize) -> usize {
        while self.0[member] != member {
            self.0[member] = self.0[self.0[member]];
            member = self.0[member];
        }
        member
    }

    /// Merges two sets, and returns the root of the result.
    pub fn unite(&mut self, a: usize, b: usize) -> usize {
        let [from, to] = [a, b].map(|member| self.root(member));
        self.0[from] = to;
        to
    }
}
