//! Finds the arithmetic of an LSTM, a GRU or a simple RNN between a loop's states and their next values.

use super::affine::{Affine, Matrix, picked, producer, row, width};
use crate::graph::{Cell, Function, Graph, Operator, ValueId};

/// One step of a recurrent layer.
pub struct Found {
    pub cell: Cell,
    /// What goes into each gate, in the cell's order, from the input and the hidden state.
    pub gates: Vec<Affine>,
    /// What a GRU adds to its candidate's product with the state, before the reset gate applies.
    pub recurrent_bias: Option<Vec<f32>>,
    /// The hidden state, then an LSTM's cell.
    pub states: Vec<ValueId>,
}

pub struct Matcher<'a> {
    pub graph: &'a Graph,
    /// The values that change from pass to pass, each with its next one.
    pub states: &'a [(ValueId, ValueId)],
    /// Whether a value is the output of a layer that was already found.
    pub is_given: &'a dyn Fn(ValueId) -> bool,
    /// How many weights the body has.
    pub weights: usize,
}

/// A function of an affine map.
struct Gate(Function, Affine);

impl Matcher<'_> {
    /// The layer that takes the state `hidden` to `next`.
    pub fn find(&self, hidden: ValueId, next: ValueId) -> Option<Found> {
        self.lstm(hidden, next).or_else(|| self.gru(hidden, next)).or_else(|| {
            let Gate(activation, map) = self.gate(next)?;
            Some(Found {
                cell: Cell::Simple { activation },
                gates: vec![map],
                recurrent_bias: None,
                states: vec![hidden],
            })
        })
    }

    fn lstm(&self, hidden: ValueId, next: ValueId) -> Option<Found> {
        self.factors(next).find_map(|(output_gate, squashed)| {
            let (output, next_cell) = self.activation(squashed);
            let &(cell, _) = self.states.iter().find(|(_, next)| *next == next_cell)?;
            let Gate(gate, output_gate) = self.gate(output_gate)?;
            self.terms(next_cell).find_map(|(kept, added)| {
                let forget = self.factors(kept).find(|&(_, other)| other == cell)?.0;
                let Gate(_, forget) = self.gate(forget).filter(|forget| forget.0 == gate)?;
                self.factors(added).find_map(|(input, candidate)| {
                    let Gate(_, input) = self.gate(input).filter(|input| input.0 == gate)?;
                    let Gate(activation, candidate) = self.gate(candidate)?;
                    Some(Found {
                        cell: Cell::Lstm { gate, activation, output },
                        gates: vec![input, forget.clone(), candidate, output_gate.clone()],
                        recurrent_bias: None,
                        states: vec![hidden, cell],
                    })
                })
            })
        })
    }

    fn gru(&self, hidden: ValueId, next: ValueId) -> Option<Found> {
        self.terms(next).find_map(|(kept, added)| {
            let Gate(gate, update) = self.gate(self.factors(kept).find(|&(_, other)| other == hidden)?.0)?;
            let is_complement = |other: Gate| other.0 == gate && other.1 == update.negated();
            let (_, candidate) =
                self.factors(added).find(|&(share, _)| self.gate(share).is_some_and(is_complement))?;
            // Only the sigmoid has a complement.
            (gate == Function::Sigmoid).then_some(())?;
            let Gate(activation, candidate) = self.gate(candidate)?;
            candidate.terms.iter().find_map(|(&product, weights)| {
                self.factors(product).find_map(|(reset, recalled)| {
                    let Gate(_, reset) = self.gate(reset).filter(|reset| reset.0 == gate)?;
                    let mut recalled = self.map(recalled)?;
                    let reset_after = recalled.plain() != Some(hidden);
                    let mut weights = weights.clone();
                    if reset_after {
                        (weights == Matrix::identity(weights.width)).then_some(())?;
                        weights = recalled.terms.remove(&hidden).filter(|_| recalled.terms.is_empty())?;
                    }
                    let mut candidate = candidate.clone();
                    candidate.terms.remove(&product);
                    candidate.terms.insert(hidden, weights).is_none().then(|| Found {
                        cell: Cell::Gru { gate, activation, reset_after },
                        gates: vec![update.clone(), reset, candidate],
                        recurrent_bias: reset_after.then_some(recalled.bias),
                        states: vec![hidden],
                    })
                })
            })
        })
    }

    fn terms(&self, value: ValueId) -> impl Iterator<Item = (ValueId, ValueId)> {
        self.operands(value, |operator| matches!(operator, Operator::Add(_)))
    }

    fn factors(&self, value: ValueId) -> impl Iterator<Item = (ValueId, ValueId)> {
        self.operands(value, |operator| matches!(operator, Operator::Mul(_)))
    }

    /// The operands in both orders, if `value` comes from such an operator that broadcasts neither.
    fn operands(
        &self,
        value: ValueId,
        is_kind: fn(&Operator) -> bool,
    ) -> impl Iterator<Item = (ValueId, ValueId)> {
        let node =
            producer(self.graph, value).filter(|(_, operator)| is_kind(operator)).map(|(node, _)| node);
        let node = node
            .filter(|node| node.operands().all(|input| self.graph[input].shape == self.graph[value].shape));
        // Where dropout is off, a state is still multiplied by its mask of ones.
        let plain = |value| self.map(value).and_then(|map| map.plain()).unwrap_or(value);
        node.map(|node| (plain(node.input(0)), plain(node.input(1))))
            .into_iter()
            .flat_map(|(a, b)| [(a, b), (b, a)])
    }

    /// `value` as a function of another, which may be the linear one of itself.
    fn activation(&self, value: ValueId) -> (Function, ValueId) {
        let Some((node, operator)) = producer(self.graph, value) else { return (Function::Linear, value) };
        let function = match operator {
            Operator::Logistic => Function::Sigmoid,
            Operator::Tanh => Function::Tanh,
            Operator::Relu => Function::Relu,
            Operator::Relu6 => Function::Relu6,
            Operator::Elu => Function::Elu(1.0),
            Operator::LeakyRelu(options) => Function::LeakyRelu(options.alpha),
            _ => return (Function::Linear, value),
        };
        (function, node.input(0))
    }

    fn map(&self, value: ValueId) -> Option<Affine> {
        Affine::of(
            self.graph,
            value,
            &Vec::from_iter(0..width(self.graph, value)?),
            self.is_given,
            self.weights,
        )
    }

    fn gate(&self, mut value: ValueId) -> Option<Gate> {
        let units = width(self.graph, value)?;
        let difference = producer(self.graph, value).filter(|(node, operator)| {
            matches!(operator, Operator::Sub(_))
                && row(self.graph, node.input(0), units) == Some(vec![1.0; units])
        });
        if let Some((node, _)) =
            difference.filter(|(node, _)| self.graph[node.input(1)].shape == self.graph[value].shape)
        {
            value = node.input(1);
        } else if difference.is_some() {
            return None;
        }
        let (value, columns) = picked(self.graph, value).unwrap_or_else(|| (value, (0..units).collect()));
        let (function, value) = self.activation(value);
        let map = Affine::of(self.graph, value, &columns, self.is_given, self.weights)?;
        match difference {
            None => Some(Gate(function, map)),
            Some(_) => (function == Function::Sigmoid).then(|| Gate(function, map.negated())),
        }
    }
}
