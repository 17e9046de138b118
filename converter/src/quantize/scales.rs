//! Chooses the encoding of every activation, across all the graphs of a model.

use std::collections::HashMap;

use flatling_runtime::Affine;

use super::Precision;
use super::encoding::Encoding;
use super::forest::Forest;
use super::precisions::Assignment;
use super::range::Range;
use super::roles::Role;
use crate::graph::{Control, Graph, Model, Node, Operator, TensorType, ValueId, lstm};

/// From this many uses of the same weights on, their layers share an input scale, and with it one bias.
const LEAST_TIED_USES: usize = 6;

/// The encoding of each value of each graph, in each precision.
pub(super) struct Choices {
    /// In int8 and in int16. `None` where nothing says what range a value has.
    values: [Vec<Vec<Option<Encoding>>>; 2],
    /// For each graph that is called, the graph of a caller and the values that its outputs become there.
    results: HashMap<usize, (usize, Vec<ValueId>)>,
}

impl Choices {
    /// `ranges` are for int8 and for int16. Unless `is_calibrated`, only those of constants mean anything.
    pub fn new(
        model: &Model,
        assignment: &Assignment,
        ranges: &[Vec<Vec<Range>>; 2],
        is_calibrated: bool,
    ) -> Self {
        let sites = || {
            model.graphs.iter().zip(&assignment.graphs).enumerate().flat_map(|(index, (graph, assigned))| {
                graph.nodes().zip(&assigned.roles).map(move |(node, &role)| Site { index, graph, node, role })
            })
        };
        let values =
            [(&ranges[0], Precision::Int8), (&ranges[1], Precision::Int16)].map(|(ranges, precision)| {
                let mut chooser = Chooser::new(model, ranges, is_calibrated);
                sites().for_each(|site| chooser.require(model, &site));
                sites().for_each(|site| chooser.prefer(model, &site));
                let of_graph = |(index, graph): (usize, &Graph)| {
                    graph
                        .value_ids()
                        .map(|id| chooser.encoding(chooser.place(index, id), precision))
                        .collect()
                };
                model.graphs.iter().enumerate().map(of_graph).collect()
            });
        let of_site = |site: Site| {
            let caller = (site.index, site.node.outputs.clone());
            returning(site.node).into_iter().map(move |callee| (callee, caller.clone()))
        };
        Self { values, results: sites().flat_map(of_site).collect() }
    }

    pub fn get(&self, graph: usize, id: ValueId, precision: Precision) -> Option<Encoding> {
        match precision {
            Precision::Int8 => self.values[0][graph][id.index()],
            Precision::Int16 => self.values[1][graph][id.index()],
            Precision::Float32 => Some(Encoding::FLOAT),
        }
    }

    /// The value that an output of a called graph becomes, and the graph that it is in.
    pub fn result(&self, callee: usize, position: usize) -> Option<(usize, ValueId)> {
        let (caller, values) = self.results.get(&callee)?;
        Some((*caller, *values.get(position)?))
    }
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
    /// Whether the range holds for all of them.
    is_measured: bool,
}

/// A value of any graph.
type Place = usize;

/// The values in sets, with the group of each at its root.
struct Chooser {
    offsets: Vec<Place>,
    forest: Forest,
    groups: Vec<Group>,
    /// Values that have one encoding in every precision, and so are in no group.
    pinned: HashMap<Place, Encoding>,
    /// The first handle of each variable, which stands for its contents.
    variables: HashMap<(String, String), Place>,
    /// The first result of each graph's callers, by the graph and the position.
    returned: HashMap<(usize, usize), Place>,
    /// The first input that each of some weights is applied to.
    tied: HashMap<Place, Place>,
}

impl Chooser {
    fn new(model: &Model, ranges: &[Vec<Range>], is_calibrated: bool) -> Self {
        let (mut offsets, mut groups) = (Vec::new(), Vec::new());
        for (graph, ranges) in model.graphs.iter().zip(ranges) {
            offsets.push(groups.len());
            groups.extend(graph.value_ids().zip(ranges).map(|(id, &range)| Group {
                range,
                fixed: None,
                is_measured: is_calibrated || graph[id].data.is_some(),
            }));
        }
        let (pinned, variables, returned, tied) = Default::default();
        Self { offsets, forest: Forest::new(groups.len()), groups, pinned, variables, returned, tied }
    }

    fn place(&self, graph: usize, id: ValueId) -> Place {
        self.offsets[graph] + id.index()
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
        let root = self.forest.root(place);
        self.groups[root].fixed = self.groups[root].fixed.or(affine);
    }

    fn merged(&mut self, a: Place, b: Place) -> ([Group; 2], Group) {
        let roots = [self.forest.root(a), self.forest.root(b)];
        let [a, b] = roots.map(|root| self.groups[root]);
        (
            [a, b],
            Group {
                range: a.range.union(b.range),
                fixed: a.fixed.or(b.fixed),
                is_measured: a.is_measured && b.is_measured,
            },
        )
    }

    fn unite(&mut self, a: Place, b: Place) {
        let (_, group) = self.merged(a, b);
        self.groups[self.forest.unite(a, b)] = group;
    }

    /// Unites two groups, unless a fixed scale cannot hold both. A value is then converted on its way.
    fn join(&mut self, a: Place, b: Place) {
        let (parts, whole) = self.merged(a, b);
        let suits = |part: &Group| match part.fixed {
            Some(_) => part.fixed == whole.fixed,
            None => whole.fixed.is_none_or(|affine| part.range.fits(affine)),
        };
        if parts.iter().all(suits) && !self.pinned.contains_key(&a) && !self.pinned.contains_key(&b) {
            self.unite(a, b);
        }
    }

    fn encoding(&mut self, place: Place, precision: Precision) -> Option<Encoding> {
        let Group { range, fixed, is_measured } = self.groups[self.forest.root(place)];
        let chosen = match (fixed, precision) {
            (Some(affine), Precision::Int8) => Encoding::int8(affine),
            // A sigmoid's scale reaches one step short of 1 in either width.
            (Some(affine), _) => {
                Encoding::int16(affine.dequantize(128).max(-affine.dequantize(-128)) / 32768.0)
            }
            (None, Precision::Int8) => Encoding::int8(range.spanning()),
            (None, _) => Encoding::int16(range.wide_scale()),
        };
        self.pinned.get(&place).copied().or((is_measured || fixed.is_some()).then_some(chosen))
    }
}

/// The cell's scale is a power of two. Only its last value was seen, so it gets room for twice that.
fn cell_encoding(range: Range) -> Encoding {
    // TensorFlow Lite Micro's tanh is wrong for finer scales, and LiteRT refuses coarser ones.
    let integer_bits = (2.0 * range.max.max(-range.min)).log2().ceil().clamp(3.0, 6.0);
    Encoding::int16((integer_bits - 15.0).exp2())
}
