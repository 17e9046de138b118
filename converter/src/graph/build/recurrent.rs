//! Recurrent layers. They stay whole until a pass sees which of their results are used.

use flatling_runtime::{Cause, Inputs, Outputs, Shape};

use crate::Result;
use crate::graph::{Function, Graph, Op, ValueId};

/// The arithmetic of one step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell {
    /// `h = activation(W x + R h)`.
    Simple {
        /// Usually tanh.
        activation: Function,
    },
    /// A gated recurrent unit, with weights in the order update, reset, candidate.
    Gru {
        /// Usually the sigmoid.
        gate: Function,
        /// Of the candidate, usually tanh.
        activation: Function,
        /// Whether the reset gate applies after the recurrent product.
        reset_after: bool,
    },
    /// Long short-term memory, with weights in the order input, forget, candidate, output.
    Lstm {
        /// Usually the sigmoid.
        gate: Function,
        /// Of the candidate, usually tanh.
        activation: Function,
        /// Of the cell on its way out, usually tanh.
        output: Function,
    },
}

impl Cell {
    /// How many blocks of rows its weights have.
    pub fn gates(self) -> usize {
        match self {
            Self::Simple { .. } => 1,
            Self::Gru { .. } => 3,
            Self::Lstm { .. } => 4,
        }
    }

    /// How many tensors it carries from step to step.
    pub fn states(self) -> usize {
        if matches!(self, Self::Lstm { .. }) { 2 } else { 1 }
    }
}

/// A recurrent layer in one direction.
#[derive(Clone, Debug)]
pub struct Recurrent {
    /// The arithmetic of one step.
    pub cell: Cell,
    /// `[gates * units, features]`.
    pub weights: ValueId,
    /// `[gates * units, units]`.
    pub recurrent_weights: ValueId,
    /// `[gates * units]`, added to the product with the input.
    pub bias: Option<ValueId>,
    /// `[gates * units]`, added to the product with the state.
    pub recurrent_bias: Option<ValueId>,
    /// `[3 * units]`, for an LSTM's input, forget and output gates.
    pub peepholes: Option<ValueId>,
    /// `[batch, units]` each: the hidden state, then an LSTM's cell. One that is left out is zero.
    pub initial_states: Vec<Option<ValueId>>,
    /// Whether the input is read from its end. The output is in the order of the steps all the same.
    pub backwards: bool,
    /// Whether each invocation starts from the last one's states.
    pub stateful: bool,
    /// A bound on the size of what goes into each gate.
    pub clip: Option<f32>,
}

impl Recurrent {
    /// A stateless forward layer with no biases.
    pub fn new(cell: Cell, weights: ValueId, recurrent_weights: ValueId) -> Self {
        let (bias, recurrent_bias, peepholes, initial_states, backwards, stateful, clip) = Default::default();
        Self {
            cell,
            weights,
            recurrent_weights,
            bias,
            recurrent_bias,
            peepholes,
            initial_states,
            backwards,
            stateful,
            clip,
        }
    }
}

/// The results of a recurrent layer.
#[derive(Clone, Debug)]
pub struct RecurrentOutputs {
    /// `[batch, time, units]`.
    pub sequence: ValueId,
    /// `[batch, units]` each: the last hidden state, then an LSTM's last cell.
    pub states: Vec<ValueId>,
}

/// The settings of [`Op::Recurrent`], as in [`Recurrent`].
///
/// The node's operands are the input, both weights, both biases, the peepholes and the initial states.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Recurrence {
    pub(crate) cell: Cell,
    pub(crate) stateful: bool,
    pub(crate) clip: Option<f32>,
}

impl Recurrence {
    pub(crate) fn infer(&self, inputs: &dyn Inputs, outputs: Outputs) -> Result<(), Cause> {
        let (input, units) = (inputs.input(0)?, inputs.input(2)?.shape.innermost());
        let ([batch, time, features], rows) = (input.shape.dims()?, self.cell.gates() * units);
        let state = [batch, units];
        let expected: [&[usize]; 7] =
            [&[rows, features], &[rows, units], &[rows], &[rows], &[3 * units], &state, &state];
        for (index, dims) in expected.into_iter().enumerate() {
            if inputs.optional(index + 1)?.is_some_and(|operand| *operand.shape != *dims) {
                return Err(Cause::Invalid("the weights or the initial states do not fit the input"));
            }
        }
        if input.elements() == 0 || units == 0 {
            return Err(Cause::Invalid("the sequence or the state is empty"));
        }
        outputs(input.dtype, Shape::new([batch, time, units])?)?;
        (0..self.cell.states()).try_for_each(|_| outputs(input.dtype, Shape::new(state)?))
    }
}

impl Graph {
    /// Runs `layer` over an `input` of `[batch, time, features]`.
    pub fn recurrent(&mut self, mut input: ValueId, layer: &Recurrent) -> Result<RecurrentOutputs> {
        let Recurrent {
            cell,
            weights,
            recurrent_weights,
            bias,
            recurrent_bias,
            peepholes,
            stateful,
            clip,
            ..
        } = *layer;
        self.require(layer.initial_states.len() <= cell.states(), "there are too many initial states")?;
        self.require(peepholes.is_none() || cell.states() == 2, "only an LSTM has peepholes")?;
        if layer.backwards {
            input = self.reverse(input, &[1])?;
        }
        let is_zero =
            |&state: &ValueId| self[state].elements::<f32>().is_some_and(|all| all.iter().all(|&x| x == 0.0));
        let initial: Vec<_> =
            layer.initial_states.iter().map(|state| state.filter(|state| !is_zero(state))).collect();
        if stateful && initial.iter().any(Option::is_some) {
            return Err(self.refuse("a stateful layer cannot have an initial state too: drop one of them"));
        }
        let mut inputs =
            vec![Some(input), Some(weights), Some(recurrent_weights), bias, recurrent_bias, peepholes];
        inputs.extend(initial);
        let mut states = self.add_node(Op::Recurrent(Recurrence { cell, stateful, clip }), inputs)?;
        Ok(RecurrentOutputs { sequence: states.remove(0), states })
    }
}
