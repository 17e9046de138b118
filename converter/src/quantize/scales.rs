//! Chooses the encoding of every activation, across all the graphs of a model.

use std::collections::HashMap;

use flatling_runtime::Affine;

use super::Encoding;
use super::calibrate::Measured;
use super::range::Range;
use super::roles::Role;
use crate::graph::{Control, Graph, Model, Node, Operator, TensorType, ValueId, lstm};

/// From this many uses of the same weights on, their layers share an input scale, and with it one bias.
const LEAST_TIED_USES: usize = 6;

/// The encoding of each value of each graph.
pub(super) struct Choices {
    pub values: Vec<Vec<Encoding>>,
    /// For each graph, what its callers expect its outputs in.
    pub results: Vec<Option<Vec<Encoding>>>,
}

pub(super) fn choose(model: &Model, roles: &[Vec<Role>], measurements: Vec<Measured>) -> Choices {
    let mut chooser = Chooser::default();
    for measured in measurements {
        chooser.offsets.push(chooser.groups.len());
        chooser.groups.extend(measured.ranges.into_iter().map(|range| Group { range, fixed: None }));
    }
    chooser.parents = (0..chooser.groups.len()).collect();
    let sites = || {
        model.graphs.iter().zip(roles).enumerate().flat_map(|(index, (graph, roles))| {
            graph.nodes().zip(roles).map(move |(node, &role)| Site { index, graph, node, role })
        })
    };
    sites().for_each(|site| chooser.require(model, &site));
    sites().for_each(|site| chooser.prefer(model, &site));

    let values: Vec<Vec<_>> = (model.graphs.iter().enumerate())
        .map(|(index, graph)| {
            graph.value_ids().map(|id| chooser.encoding(chooser.place(index, id))).collect()
        })
        .collect();
    let mut results = vec![None; model.graphs.len()];
    for site in sites() {
        for callee in returning(site.node) {
            results[callee] =
                Some(site.node.outputs.iter().map(|id| values[site.index][id.index()]).collect());
        }
    }
    Choices { values, results }
}

/// The graphs whose outputs become those of `node`.
fn returning(node: &Node) -> Vec<usize> {
    match node.control() {
        Some(&Control::While { body, .. }) => vec![body],
        other => other.map(Control::callees).unwrap_or_default(),
    }
}

/// A node, and the graph that it is in.
struct Site<'a> {
    index: usize,
    graph: &'a Graph,
    node: &'a Node,
    role: Role,
}

/// What is known of values that share a scale.
#[derive(Clone, Copy)]
struct Group {
    range: Range,
    fixed: Option<Affine>,
}

/// A value of any graph.
type Place = usize;

/// A union-find forest of the values, with each group at its root.
#[derive(Default)]
struct Chooser {
    offsets: Vec<Place>,
    parents: Vec<Place>,
    groups: Vec<Group>,
    /// Values that are not int8, and so are in no group.
    pinned: HashMap<Place, Encoding>,
    /// The first handle of each variable, which stands for its contents.
    variables: HashMap<(String, String), Place>,
    /// The first result of each graph's callers, by the graph and the position.
    returned: HashMap<(usize, usize), Place>,
    /// The first input that each of some weights is applied to.
    tied: HashMap<Place, Place>,
}

impl Chooser {
    fn place(&self, graph: usize, id: ValueId) -> Place {
        self.offsets[graph] + id.index()
    }

    fn root(&mut self, mut place: Place) -> Place {
        while self.parents[place] != place {
            self.parents[place] = self.parents[self.parents[place]];
            place = self.parents[place];
        }
        place
    }

    /// What the kernels insist on.
    fn require(&mut self, model: &Model, &Site { index, graph, node, role }: &Site) {
        let offset = self.offsets[index];
        let place = |id: ValueId| offset + id.index();
        match role {
            Role::Fixed(affine) => self.fix(place(node.outputs[0]), Some(affine)),
            Role::Lstm => {
                self.unite(place(node.input(lstm::HIDDEN)), place(node.outputs[0]));
                let cell = place(node.input(lstm::CELL));
                self.pinned.insert(cell, cell_encoding(self.groups[cell].range));
            }
            Role::Float => {
                let variables = node.operands().filter(|&id| graph[id].is_variable);
                self.pinned.extend(variables.map(|id| (place(id), Encoding::FLOAT)));
            }
            Role::Conversion => {
                let (input, output) = (node.input(0), node.outputs[0]);
                let int8 = |id: ValueId| graph[id].affine().filter(|_| graph[id].dtype == TensorType::Int8);
                self.fix(place(output), int8(input));
                self.fix(place(input), int8(output).filter(|_| graph.uses(input) == 1));
            }
            // A result that holds an LSTM's cell keeps its 16 bits, so that the cell is read only after the LSTM.
            Role::Preserving if matches!(node.builtin(), Some(Operator::Concatenation(_))) => {
                let pinned = node.operands().find_map(|id| self.pinned.get(&place(id)).copied());
                self.pinned.extend(pinned.map(|encoding| (place(node.outputs[0]), encoding)));
            }
            _ => {}
        }
        match node.control() {
            Some(Control::Handle { container, name }) => {
                let first = *self
                    .variables
                    .entry((container.clone(), name.clone()))
                    .or_insert(place(node.outputs[0]));
                self.unite(place(node.outputs[0]), first);
            }
            Some(Control::Read) => self.unite(place(node.outputs[0]), place(node.input(0))),
            Some(&Control::While { condition, body }) => {
                for callee in [condition, body] {
                    for (port, &output) in model.graphs[callee].inputs().iter().zip(&node.outputs) {
                        self.unite(self.place(callee, port.value), place(output));
                    }
                }
            }
            Some(&Control::If { then, otherwise }) => {
                for (a, b) in model.graphs[then].inputs().iter().zip(model.graphs[otherwise].inputs()) {
                    self.unite(self.place(then, a.value), self.place(otherwise, b.value));
                }
            }
            _ => {}
        }
        for callee in returning(node) {
            for (position, &output) in node.outputs.iter().enumerate() {
                let first = *self.returned.entry((callee, position)).or_insert(place(output));
                self.unite(place(output), first);
            }
        }
    }

    /// What saves a conversion.
    fn prefer(&mut self, model: &Model, &Site { index, graph, node, role }: &Site) {
        let offset = self.offsets[index];
        let place = |id: ValueId| offset + id.index();
        let is_float = |graph: &Graph, id: ValueId| graph[id].dtype == TensorType::Float32;
        match (role, node.control()) {
            (Role::Preserving, _) => {
                let is_table = matches!(node.builtin(), Some(Operator::Gather(_) | Operator::GatherNd));
                let tensors = node.outputs.iter().copied().chain(node.operands());
                for id in tensors.filter(|&id| is_float(graph, id) && (is_table || graph[id].data.is_none()))
                {
                    self.join(place(id), place(node.outputs[0]));
                }
            }
            (Role::Weighted(layout), _) if graph.uses(node.input(layout.weights)) >= LEAST_TIED_USES => {
                let input = place(node.input(layout.input));
                let first = *self.tied.entry(place(node.input(layout.weights))).or_insert(input);
                self.join(input, first);
            }
            (Role::Passing, Some(Control::Assign)) => self.join(place(node.input(1)), place(node.input(0))),
            (Role::Passing, Some(control)) => {
                for callee in control.callees() {
                    for (id, port) in
                        node.operands().skip(control.own_operands()).zip(model.graphs[callee].inputs())
                    {
                        self.join(place(id), self.place(callee, port.value));
                    }
                }
                for callee in returning(node) {
                    for (port, &output) in model.graphs[callee].outputs().iter().zip(&node.outputs) {
                        self.join(self.place(callee, port.value), place(output));
                    }
                }
            }
            _ => {}
        }
    }

    fn fix(&mut self, place: Place, affine: Option<Affine>) {
        let root = self.root(place);
        self.groups[root].fixed = self.groups[root].fixed.or(affine);
    }

    fn merged(&mut self, a: Place, b: Place) -> ([Place; 2], [Group; 2], Group) {
        let roots = [self.root(a), self.root(b)];
        let [a, b] = roots.map(|root| self.groups[root]);
        (roots, [a, b], Group { range: a.range.union(b.range), fixed: a.fixed.or(b.fixed) })
    }

    fn unite(&mut self, a: Place, b: Place) {
        let ([from, to], _, group) = self.merged(a, b);
        (self.parents[from], self.groups[to]) = (to, group);
    }

    /// Unites two groups, unless a fixed scale cannot hold both. A value is then converted on its way.
    fn join(&mut self, a: Place, b: Place) {
        let (_, parts, whole) = self.merged(a, b);
        let suits = |part: &Group| match part.fixed {
            Some(_) => part.fixed == whole.fixed,
            None => whole.fixed.is_none_or(|affine| part.range.fits(affine)),
        };
        if parts.iter().all(suits) && !self.pinned.contains_key(&a) && !self.pinned.contains_key(&b) {
            self.unite(a, b);
        }
    }

    fn encoding(&mut self, place: Place) -> Encoding {
        let root = self.root(place);
        let Group { range, fixed } = self.groups[root];
        self.pinned
            .get(&place)
            .copied()
            .unwrap_or_else(|| Encoding::int8(fixed.unwrap_or_else(|| range.spanning())))
    }
}

/// The cell's scale is a power of two. Only its last value was seen, so it gets room for twice that.
fn cell_encoding(range: Range) -> Encoding {
    // TensorFlow Lite Micro's tanh is wrong for finer scales, and LiteRT refuses coarser ones.
    let integer_bits = (2.0 * range.max.max(-range.min)).log2().ceil().clamp(3.0, 6.0);
    let affine = Affine { scale: (integer_bits - 15.0).exp2(), zero_point: 0 };
    Encoding { dtype: TensorType::Int16, affine: Some(affine) }
}
