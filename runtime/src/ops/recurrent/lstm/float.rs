//! A time step in float32.

use super::{CELL_GATE, Cell, GATES, Gate, WEIGHTS};
use crate::backend::Backend;
use crate::ops::activation::clamp;
use crate::ops::prelude::*;
use crate::ops::real::{self, Math};
use crate::ops::recurrent::float::{FloatActivation, Weight};
use crate::ops::recurrent::take;

plan_data! {
    pub struct FloatParams {
        /// The scale of each gate's weights for the input and for the hidden state.
        scales: [[f32; 2]; GATES],
        activation: FloatActivation,
        clip: f32,
        is_asymmetric: u32,
    }
}

/// With float32 weights, or the int8 weights of a dynamic-range model.
pub struct Float<W>(PhantomData<W>);

impl<W: Weight> Cell for Float<W> {
    type Value = f32;
    type Weight = W;
    type Bias = f32;
    type State = f32;
    type Params = FloatParams;

    const BIAS_TYPE: TensorType = TensorType::Float32;
    const UNIT_COST: usize = 600;

    fn prepare(options: &SequenceLstmOptions, node: &Node) -> Result<FloatParams> {
        let mut scales = [[0.0; 2]; GATES];
        for (gate, scales) in scales.iter_mut().enumerate() {
            for (scale, first) in scales.iter_mut().zip(WEIGHTS) {
                *scale = W::scale(&node.input(first + gate)?)?;
            }
        }
        Ok(FloatParams {
            scales,
            activation: FloatActivation::new(options.activation)?,
            clip: if options.cell_clip > 0.0 { options.cell_clip } else { f32::INFINITY },
            is_asymmetric: options.asymmetric_inputs.into(),
        })
    }

    fn scratch_bytes(_: Backend, features: usize, units: usize) -> usize {
        units.saturating_mul(GATES * size_of::<f32>()).saturating_add(W::scratch_bytes(features.max(units)))
    }

    fn advance(
        params: &FloatParams,
        backend: Backend,
        gates: &[Gate<Self>; GATES],
        input: &[f32],
        (hidden, cell): (&mut [f32], &mut [f32]),
        mut scratch: &mut [u8],
    ) {
        let units = hidden.len();
        let sums = take::<f32>(&mut scratch, GATES * units);
        gates
            .iter()
            .zip(sums.chunks_exact_mut(units))
            .for_each(|(gate, sums)| sums.copy_from_slice(gate.bias));
        for (side, values) in [input, hidden].into_iter().enumerate() {
            let values = W::operand(values, params.is_asymmetric != 0, scratch);
            for ((gate, scales), sums) in gates.iter().zip(params.scales).zip(sums.chunks_exact_mut(units)) {
                W::dot_rows(backend, values, gate.weights[side], scales[side], sums);
            }
        }
        let (first_two, rest) = sums.split_at_mut(CELL_GATE * units);
        let (proposal, output) = rest.split_at_mut(units);
        real::apply_in_place(backend, first_two, Math::logistic);
        params.activation.apply_in_place(backend, proposal);
        real::apply_in_place(backend, output, Math::logistic);
        let (admitted, kept) = first_two.split_at(units);
        for (cell, ((admitted, kept), proposal)) in
            cell.iter_mut().zip(admitted.iter().zip(kept).zip(&*proposal))
        {
            *cell = clamp(kept * *cell + admitted * proposal, -params.clip, params.clip);
        }
        hidden.copy_from_slice(cell);
        params.activation.apply_in_place(backend, hidden);
        hidden.iter_mut().zip(&*output).for_each(|(hidden, output)| *hidden *= output);
    }
}
