//! Reads the arithmetic of a loop's body for the affine maps in it, however they were spelled.

use std::collections::BTreeMap;

use crate::graph::{Graph, Node, Operator, TensorType, Value, ValueId, has_activation};

/// How many nodes one map may be made of.
const MOST_NODES: usize = 64;

/// No layer is wider, and columns are listed one by one.
const MOST_COLUMNS: usize = 1 << 20;

/// A matrix that multiplies the columns of a value, with a row for each result.
#[derive(Clone, PartialEq)]
pub struct Matrix {
    pub width: usize,
    pub elements: Vec<f32>,
}

impl Matrix {
    pub fn zeros(height: usize, width: usize) -> Self {
        Self { width, elements: vec![0.0; height * width] }
    }

    /// The matrix that picks the given ones of `width` columns.
    pub fn picking(columns: &[usize], width: usize) -> Self {
        let mut matrix = Self::zeros(columns.len(), width);
        columns.iter().enumerate().for_each(|(row, column)| matrix.elements[row * width + column] = 1.0);
        matrix
    }

    pub fn identity(width: usize) -> Self {
        Self::picking(&Vec::from_iter(0..width), width)
    }

    /// A matrix of `width` columns, to which `add` contributes for each element that is not zero. Most are.
    fn spread(&self, width: usize, add: impl Fn(&mut [f32], usize, f32)) -> Self {
        let mut result = Self::zeros(self.elements.len() / self.width, width);
        for (from, to) in self.elements.chunks(self.width).zip(result.elements.chunks_mut(width)) {
            from.iter().enumerate().filter(|(_, x)| **x != 0.0).for_each(|(column, &x)| add(to, column, x));
        }
        result
    }

    /// This matrix times one with `width` columns.
    fn times(&self, other: &[f32], width: usize) -> Self {
        self.spread(width, |row, column, x| {
            row.iter_mut().zip(&other[column * width..]).for_each(|(sum, y)| *sum += x * y)
        })
    }

    fn scaled(&self, factor: impl Fn(usize) -> f32) -> Self {
        self.spread(self.width, |row, column, x| row[column] = x * factor(column))
    }
}

/// A sum of values times matrices, and a bias. Each value is `[batch, width]`, and no affine map of others.
#[derive(Clone, PartialEq)]
pub struct Affine {
    pub terms: BTreeMap<ValueId, Matrix>,
    pub bias: Vec<f32>,
}

impl Affine {
    /// The given `columns` of `value`. Values for which `is_given` holds are not looked into.
    ///
    /// A value is too wide to be part of a layer if its matrix would have more than `most` elements.
    pub fn of(
        graph: &Graph,
        value: ValueId,
        columns: &[usize],
        is_given: &dyn Fn(ValueId) -> bool,
        most: usize,
    ) -> Option<Self> {
        let is_narrow =
            |value| width(graph, value).is_none_or(|width| width.saturating_mul(columns.len()) <= most);
        let is_open = |&value: &ValueId| {
            let operands = graph.producer(value).into_iter().flat_map(Node::operands);
            !is_given(value) && operands.filter(|&input| graph[input].data.is_none()).all(is_narrow)
        };
        is_narrow(value).then_some(())?;
        let mut map = Self { terms: BTreeMap::new(), bias: vec![0.0; columns.len()] };
        let mut open = vec![(value, Matrix::picking(columns, width(graph, value)?))];
        for _ in 0..MOST_NODES {
            let Some((value, matrix)) = open.pop() else { return Some(map) };
            if graph[value].data.is_some() {
                add(&mut map.bias, &matrix.times(&row(graph, value, matrix.width)?, 1).elements);
            } else if width(graph, value)? != matrix.width {
                return None;
            } else if let Some(parts) = Some(value).filter(is_open).and_then(|it| expand(graph, it, &matrix))
            {
                open.extend(parts);
            } else {
                map.terms
                    .entry(value)
                    .and_modify(|sum| add(&mut sum.elements, &matrix.elements))
                    .or_insert(matrix);
            }
        }
        None
    }

    pub fn negated(&self) -> Self {
        let terms = self.terms.iter().map(|(&value, matrix)| (value, matrix.scaled(|_| -1.0))).collect();
        Self { terms, bias: self.bias.iter().map(|x| -x).collect() }
    }

    /// The value that this is, if it only passes one on.
    pub fn plain(&self) -> Option<ValueId> {
        let (&value, matrix) = self.terms.first_key_value().filter(|_| self.terms.len() == 1)?;
        (self.bias.iter().all(|&x| x == 0.0) && *matrix == Matrix::identity(self.bias.len())).then_some(value)
    }
}

fn add(sums: &mut [f32], terms: &[f32]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
}

/// The number of columns of a matrix of floats that has elements.
pub fn width(graph: &Graph, value: ValueId) -> Option<usize> {
    let Value { dtype, shape, .. } = graph[value];
    let is_matrix = dtype == TensorType::Float32 && shape.len() == 2 && shape.elements() > 0;
    is_matrix.then(|| shape[1]).filter(|&width| width <= MOST_COLUMNS)
}

/// The row that a constant has for every member of the batch.
pub fn row(graph: &Graph, value: ValueId, width: usize) -> Option<Vec<f32>> {
    let (elements, own) = (graph[value].elements::<f32>()?, graph[value].shape.innermost());
    let first = elements.get(..own).filter(|_| own == width || own == 1)?;
    elements.chunks(own).all(|row| row == first).then(|| first.repeat(width / own))
}

/// The node that computes `value`, and its operator, unless that has an activation fused in.
pub fn producer(graph: &Graph, value: ValueId) -> Option<(&Node, &Operator)> {
    let node = graph.producer(value)?;
    Some((node, node.builtin().filter(|operator| !has_activation(operator))?))
}

/// `matrix` times `value`, as products with the operands of its node, if that is affine.
fn expand(graph: &Graph, value: ValueId, matrix: &Matrix) -> Option<Vec<(ValueId, Matrix)>> {
    let (node, operator) = producer(graph, value)?;
    let keeps_batch = |input: ValueId| {
        graph[input].data.is_some() || graph[input].shape.first() == graph[value].shape.first()
    };
    node.operands().all(keeps_batch).then_some(())?;
    let negated = || matrix.scaled(|_| -1.0);
    match operator {
        Operator::Add(_) | Operator::AddN => {
            Some(node.operands().map(|input| (input, matrix.clone())).collect())
        }
        Operator::Sub(_) => Some(vec![(node.input(0), matrix.clone()), (node.input(1), negated())]),
        Operator::Neg => Some(vec![(node.input(0), negated())]),
        Operator::Mul(_) => (0..2).find_map(|side| {
            let factors = row(graph, node.input(side), matrix.width)?;
            Some(vec![(node.input(1 - side), matrix.scaled(|column| factors[column]))])
        }),
        Operator::FullyConnected(_) => {
            let product = matrix.times(graph[node.input(1)].elements()?, width(graph, node.input(0))?);
            let bias = node.optional(2).map(|bias| (bias, matrix.clone()));
            Some([(node.input(0), product)].into_iter().chain(bias).collect())
        }
        Operator::Concatenation(options) if options.axis.abs() == 1 => {
            let mut end = 0;
            let part = |input| {
                let start = end;
                end += width(graph, input)?;
                let place = |row: &mut [f32], column: usize, x| {
                    column
                        .checked_sub(start)
                        .and_then(|column| row.get_mut(column))
                        .into_iter()
                        .for_each(|to| *to = x)
                };
                Some((input, matrix.spread(end - start, place)))
            };
            node.operands().map(part).collect()
        }
        _ => {
            let (source, columns) = picked(graph, value)?;
            Some(vec![(
                source,
                matrix.spread(width(graph, source)?, |row, column, x| row[columns[column]] += x),
            )])
        }
    }
}

/// The value that `value` is some columns of, and which. The node is run on column numbers to find out.
pub fn picked(graph: &Graph, value: ValueId) -> Option<(ValueId, Vec<usize>)> {
    let (node, operator) = producer(graph, value)?;
    let position = match operator {
        Operator::Split(_) => 1,
        Operator::SplitV(_) | Operator::Slice | Operator::StridedSlice(_) => 0,
        _ => return None,
    };
    let (source, mut scratch) = (node.input(position), Graph::default());
    scratch.budget = graph.budget.clone();
    let (shape, from, to) = (graph[source].shape, width(graph, source)?, width(graph, value)?);
    let mut inputs: Vec<_> =
        node.operands().map(|input| Some(scratch.add_value(graph[input].clone()))).collect();
    inputs[position] = Some(scratch.iota(&shape).ok()?);
    let outputs = scratch.add_node(node.op.clone(), inputs).ok()?;
    let numbers =
        scratch[outputs[node.outputs.iter().position(|&output| output == value)?]].elements::<i32>()?;
    let columns: Vec<_> = numbers[..to].iter().map(|&number| number as usize).collect();
    let expected = (0..shape[0]).flat_map(|row| columns.iter().map(move |column| row * from + column));
    (columns.iter().all(|&column| column < from)
        && expected.eq(numbers.iter().map(|&number| number as usize)))
    .then_some((source, columns))
}
