//! Chooses the scale and zero point of every activation.

use flatling_runtime::Affine;

use super::calibrate::Range;
use super::roles::Role;
use crate::graph::{Graph, TensorType, ValueId};

/// The quantization of each value, given its measured range.
pub(super) fn choose(graph: &Graph, roles: &[Role], ranges: Vec<Range>) -> Vec<Affine> {
    let mut groups = Groups { parents: (0..ranges.len()).collect(), ranges, fixed: Vec::new() };
    groups.fixed = vec![None; groups.ranges.len()];
    for (node, role) in graph.nodes().zip(roles) {
        match role {
            Role::Fixed(affine) => groups.fixed[node.outputs[0].index()] = Some(*affine),
            Role::Preserving => {
                let operands = node.operands().chain(node.outputs.iter().copied());
                let floats: Vec<_> = operands
                    .filter(|&id| graph[id].dtype == TensorType::Float32 && graph[id].data.is_none())
                    .collect();
                groups.join(&floats, node.outputs[0]);
            }
            Role::Free | Role::Weighted(_) => {}
        }
    }
    (0..groups.parents.len()).map(|index| groups.affine(index)).collect()
}

/// Values that share a scale, as a union-find forest. Each root holds what is known of its group.
struct Groups {
    parents: Vec<usize>,
    ranges: Vec<Range>,
    fixed: Vec<Option<Affine>>,
}

impl Groups {
    fn root(&mut self, mut index: usize) -> usize {
        while self.parents[index] != index {
            self.parents[index] = self.parents[self.parents[index]];
            index = self.parents[index];
        }
        index
    }

    /// Joins `values` to the group of `output`. One whose fixed scale cannot hold the output stays apart,
    /// and is requantized on the way in.
    fn join(&mut self, values: &[ValueId], output: ValueId) {
        let needed = self.ranges[output.index()];
        for value in values {
            let (from, to) = (self.root(value.index()), self.root(output.index()));
            let range = self.ranges[from].union(self.ranges[to]).union(needed);
            let fixed = self.fixed[from].or(self.fixed[to]);
            let agree =
                [from, to].iter().all(|&root| self.fixed[root].is_none() || self.fixed[root] == fixed);
            if agree && fixed.is_none_or(|affine| holds(affine, range)) {
                (self.parents[from], self.ranges[to], self.fixed[to]) = (to, range, fixed);
            }
        }
    }

    fn affine(&mut self, index: usize) -> Affine {
        let root = self.root(index);
        self.fixed[root].unwrap_or_else(|| spanning(self.ranges[root]))
    }
}

/// Whether `affine` reaches all of `range`, give or take the one step that a sigmoid's scale lacks.
fn holds(affine: Affine, range: Range) -> bool {
    affine.dequantize(-128) <= range.min && range.max <= affine.dequantize(128)
}

/// The int8 quantization that just spans `range`.
fn spanning(range: Range) -> Affine {
    /// For a tensor that was always zero, where any scale will do but an extreme one upsets its neighbours.
    const IDLE_SCALE: f32 = 1.0 / 256.0;
    let scale = ((f64::from(range.max) - f64::from(range.min)) / 255.0) as f32;
    let scale = if scale.is_normal() { scale } else { IDLE_SCALE };
    Affine { scale, zero_point: ((-128.0 - range.min / scale).round() as i32).clamp(-128, 127) }
}
