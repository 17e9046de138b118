//! UNIDIRECTIONAL_SEQUENCE_LSTM. A row is one time step of one sequence.

mod float;
mod integer;
mod products;

pub use float::Float;
pub use integer::Integer;
pub use products::Packed;

use super::state;
use crate::backend::Backend;
use crate::ops::prelude::*;
use crate::piece::elements;

/// The input, forget, cell and output gates, in the order of the operands.
const GATES: usize = 4;
/// The gate that proposes the cell's new value. It alone does not end in the logistic function.
const CELL_GATE: usize = 2;

/// Where the operands start that each gate has: the weights for the input and for the hidden state.
const WEIGHTS: [usize; 2] = [1, 5];
const PEEPHOLES: Range<usize> = 9..12;
const BIASES: usize = 12;
const PROJECTION: Range<usize> = 16..18;
const HIDDEN_STATE: usize = 18;
const CELL_STATE: usize = 19;
const LAYER_NORM: Range<usize> = 20..24;

pub fn shape(_: &SequenceLstmOptions, inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    // Every variant has an output gate.
    let (input, recurrent) = (inputs.input(0)?, inputs.input(WEIGHTS[1] + GATES - 1)?);
    let [outer, inner, _] = input.shape.dims()?;
    outputs(input.dtype, Shape::new([outer, inner, recurrent.shape.innermost()])?)
}

/// One gate's weights for the input and for the hidden state, and its bias.
type GateTensors<'a> = [TensorInfo<'a>; 3];

/// One gate's operands.
pub struct Gate<'a, C: Cell> {
    /// For the input and for the hidden state.
    weights: [&'a [C::Weight]; 2],
    bias: &'a [C::Bias],
}

/// The arithmetic of a time step.
pub trait Cell: Sized + 'static {
    /// The type of the input, the hidden state and the output.
    type Value: Element;
    type Weight: Element;
    type Bias: Plain;
    /// The type of the cell state.
    type State: Element;
    type Params: Plain;

    const BIAS_TYPE: TensorType;
    /// About how many cycles one unit's activations take on a small core.
    const UNIT_COST: usize;

    /// The operands' types and shapes are already checked.
    fn prepare(options: &SequenceLstmOptions, node: &Node) -> Result<Self::Params>;
    fn scratch_bytes(backend: Backend, features: usize, units: usize) -> usize;

    /// Where each gate's operands are, given the input and the hidden state that they multiply.
    fn store_gates(
        gates: &[GateTensors; GATES],
        _sources: [&TensorInfo; 2],
        plan: &mut PlanBuilder,
    ) -> Result<[GateSpans; GATES]> {
        gates_in_place(gates, plan)
    }

    fn advance(
        params: &Self::Params,
        backend: Backend,
        gates: &[Gate<Self>; GATES],
        input: &[Self::Value],
        states: (&mut [Self::Value], &mut [Self::State]),
        scratch: &mut [u8],
    );
}

plan_data! {
    #[derive(Default)]
    pub struct GateSpans {
        weights: [Span; 2],
        bias: Span,
    }

    pub struct LstmParams {
        gates: [GateSpans; GATES],
        /// The hidden state and the cell state.
        states: [Span; 2],
        /// The [`Cell::Params`].
        cell: Span,
        features: u32,
        units: u32,
        sequences: u32,
        /// How many rows in turn belong to one sequence.
        run: u32,
    }
}

fn gates_in_place(gates: &[GateTensors; GATES], plan: &mut PlanBuilder) -> Result<[GateSpans; GATES]> {
    let mut spans = [GateSpans::default(); GATES];
    for (spans, [input, hidden, bias]) in spans.iter_mut().zip(gates) {
        *spans = GateSpans { weights: [plan.read(input)?, plan.read(hidden)?], bias: plan.read(bias)? };
    }
    Ok(spans)
}

fn refuse_variants(options: &SequenceLstmOptions, node: &Node) -> Result<()> {
    let has = |operands: Range<usize>| {
        node.input_indices().take(operands.end).skip(operands.start).any(|index| index != -1)
    };
    refuse(node.optional(WEIGHTS[0])?.is_none(), "an LSTM with coupled input and forget gates (CIFG)")?;
    refuse(has(PEEPHOLES), "an LSTM with peephole connections")?;
    refuse(has(PROJECTION), "an LSTM with a projection")?;
    refuse(has(LAYER_NORM), "an LSTM with layer normalization")?;
    refuse(options.diagonal_recurrence, "an LSTM with diagonal recurrent weights")?;
    require(options.cell_clip >= 0.0, "the cell's clip is negative")
}

pub fn lower<C: Cell>(options: &SequenceLstmOptions, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    refuse_variants(options, node)?;
    let (input, output) = (node.input(0)?, node.output(0)?);
    let ([outer, inner, features], units) =
        (input.shape.dims()?, node.input(WEIGHTS[1] + GATES - 1)?.shape.innermost());
    require(input.elements() > 0 && units > 0, "the input or the weights are empty")?;
    let (sequences, run) = if options.time_major { (inner, 1) } else { (outer, inner) };

    let operand = |index: usize, dtype: TensorType, shape: &[usize]| {
        let tensor = node.input(index)?;
        require(tensor.dtype == dtype, "a gate's weights or bias have the wrong type")?;
        require(*tensor.shape == *shape, "a gate's weights or bias have the wrong shape")?;
        Ok::<_, Cause>(tensor)
    };
    let mut gates = [[input; 3]; GATES];
    for (index, gate) in gates.iter_mut().enumerate() {
        for (side, depth) in [features, units].into_iter().enumerate() {
            gate[side] = operand(WEIGHTS[side] + index, C::Weight::TYPE, &[units, depth])?;
        }
        gate[2] = operand(BIASES + index, C::BIAS_TYPE, &[units])?;
    }
    let hidden = state(node, HIDDEN_STATE, C::Value::TYPE, sequences * units)?;
    let cell = state(node, CELL_STATE, C::State::TYPE, sequences * units)?;
    let params = LstmParams {
        gates: C::store_gates(&gates, [&input, &hidden], plan)?,
        states: [plan.read(&hidden)?, plan.read(&cell)?],
        cell: plan.list(&[C::prepare(options, node)?])?,
        features: features as u32,
        units: units as u32,
        sequences: sequences as u32,
        run: run as u32,
    };
    let cost = (features + units).saturating_mul(GATES).saturating_add(C::UNIT_COST).saturating_mul(units);
    let (rows, scratch) =
        (Rows::new(outer * inner, cost / 4), C::scratch_bytes(plan.backend(), features, units));
    let spec = StepSpec { input: plan.value(&input)?, output: plan.output(&output)?, scratch, rows };
    plan.emit::<Lstm<C>>(params, spec)
}

pub struct Lstm<C>(PhantomData<C>);

impl<C: Cell> Routine for Lstm<C> {
    type Params = LstmParams;
    const IS_ORDERED: bool = true;

    fn reads(params: &LstmParams, rows: Range<usize>) -> Option<Range<usize>> {
        Some(scaled(rows, params.features as usize * size_of::<C::Value>()))
    }

    fn run(params: &LstmParams, piece: &mut Piece) -> Result<()> {
        let (rows, features, units) = (piece.rows.clone(), params.features as usize, params.units as usize);
        let backend = piece.backend;
        piece.open_with(params.states, |Operands { input, output, scratch, reader, .. }, [hidden, cell]| {
            let mut gates = [(); GATES].map(|()| Gate::<C> { weights: [&[]; 2], bias: &[] });
            for (gate, GateSpans { weights, bias }) in gates.iter_mut().zip(params.gates) {
                *gate = Gate {
                    weights: [reader.get(weights[0])?, reader.get(weights[1])?],
                    bias: reader.get(bias)?,
                };
            }
            let cell_params = reader.one(params.cell)?;
            let (hidden, cell) = (elements(hidden)?, elements(cell)?);
            for ((row, input), output) in rows.zip(input.chunks(features)).zip(output.chunks_mut(units)) {
                let first = row / params.run as usize % params.sequences as usize * units;
                let (hidden, cell) = (&mut hidden[first..][..units], &mut cell[first..][..units]);
                C::advance(cell_params, backend, &gates, input, (hidden, cell), plain::bytes_mut(scratch));
                output.copy_from_slice(hidden);
            }
            Ok(())
        })
    }
}
