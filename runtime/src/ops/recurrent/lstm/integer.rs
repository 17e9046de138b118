//! A time step in int8 or int16, with int8 weights and an int16 cell.
//!
//! A gate's two products are each scaled to Q3.12 and then added. Its activation takes that to Q0.15.

use core::mem;

use flatling_schema::I64;

use super::{CELL_GATE, CELL_STATE, Cell, GATES, Gate, HIDDEN_STATE, WEIGHTS};
use crate::ops::activation::{clamp, saturate};
use crate::ops::linear::Arithmetic;
use crate::ops::prelude::*;
use crate::ops::products::numbers::scale_wide;
use crate::ops::recurrent::{dot_rows, take};
use crate::ops::sigmoid16::{logistic, tanh};

/// The fractional bits of a gate before its activation, and after.
const SUM_BITS: i32 = 12;
const GATE_BITS: i32 = 15;
/// The activations take Q3.12 times this.
const TABLE_STEPS: i32 = 3;
/// Drops the fractional bits that a product with a gate adds.
const PER_GATE: Multiplier = Multiplier { mantissa: 1 << 30, right_shift: GATE_BITS - 1 };

/// A type of activation.
pub trait Number: Arithmetic<Weight = i8> {
    const BIAS_TYPE: TensorType;

    fn zero_point(tensor: &TensorInfo) -> Result<i32>;
    fn scale(sum: Self::Sum, bias: Self::Sum, multiplier: Multiplier) -> i32;
}

impl Number for i8 {
    const BIAS_TYPE: TensorType = TensorType::Int32;

    fn zero_point(tensor: &TensorInfo) -> Result<i32> {
        tensor.zero_point()
    }

    #[inline]
    fn scale(sum: i32, bias: i32, multiplier: Multiplier) -> i32 {
        multiplier.apply(sum.wrapping_add(bias))
    }
}

impl Number for i16 {
    const BIAS_TYPE: TensorType = TensorType::Int64;

    fn zero_point(tensor: &TensorInfo) -> Result<i32> {
        tensor.symmetric_scale().map(|_| 0)
    }

    #[inline]
    fn scale(sum: I64, bias: I64, multiplier: Multiplier) -> i32 {
        scale_wide(sum.get().wrapping_add(bias.get()), multiplier)
    }
}

plan_data! {
    pub struct IntegerParams {
        /// For each gate's products with the input and with the hidden state.
        to_sum: [[Multiplier; 2]; GATES],
        /// For a product of two gates.
        to_cell: Multiplier,
        to_hidden: Multiplier,
        /// Of the input and of the hidden state.
        zero_points: [i16; 2],
        cell_bounds: [i16; 2],
        /// How far left the cell is shifted, and then how far right, to be Q3.12.
        cell_shifts: [u16; 2],
    }
}

pub struct Integer<T>(PhantomData<T>);

impl<T: Number> Cell for Integer<T> {
    type Value = T;
    type Weight = i8;
    type Bias = T::Sum;
    type State = i16;
    type Params = IntegerParams;

    const BIAS_TYPE: TensorType = T::BIAS_TYPE;
    const UNIT_COST: usize = 80;

    fn prepare(options: &SequenceLstmOptions, node: &Node) -> Result<IntegerParams> {
        refuse(
            options.activation != Activation::Tanh,
            "a quantized LSTM with an activation other than TANH",
        )?;
        let (input, hidden) = (node.input(0)?, node.input(HIDDEN_STATE)?);
        let scales = [input.affine()?.scale, hidden.affine()?.scale];
        let mut to_sum = [[PER_GATE; 2]; GATES];
        for (gate, multipliers) in to_sum.iter_mut().enumerate() {
            for (side, multiplier) in multipliers.iter_mut().enumerate() {
                let weights = node.input(WEIGHTS[side] + gate)?.symmetric_scale()?;
                *multiplier =
                    Multiplier::new(f64::from(scales[side]) * f64::from(weights) * f64::from(1 << SUM_BITS))?;
            }
        }

        let cell_scale = node.input(CELL_STATE)?.symmetric_scale()?;
        let shift = libm::roundf(libm::log2f(cell_scale)) as i32 + SUM_BITS;
        refuse(!(-18..=14).contains(&shift), "a cell state whose scale is below 2^-30 or above 4")?;
        let clip = (f64::from(options.cell_clip) / f64::from(cell_scale)) as i16;
        let from_gates = |scale| Multiplier::ratio(1.0 / (1 << (2 * GATE_BITS)) as f32, scale);
        Ok(IntegerParams {
            to_sum,
            to_cell: from_gates(cell_scale)?,
            to_hidden: from_gates(scales[1])?,
            zero_points: [T::zero_point(&input)? as i16, T::zero_point(&hidden)? as i16],
            cell_bounds: if options.cell_clip > 0.0 { [-clip, clip] } else { [i16::MIN, i16::MAX] },
            cell_shifts: [shift.max(0) as u16, (-shift).max(0) as u16],
        })
    }

    fn scratch_bytes(_: usize, units: usize) -> usize {
        units.saturating_mul(size_of::<T::Sum>() + size_of::<[i16; GATES]>())
    }

    fn advance(
        params: &IntegerParams,
        gates: &[Gate<Self>; GATES],
        input: &[T],
        (hidden, cell): (&mut [T], &mut [i16]),
        mut scratch: &mut [u8],
    ) {
        let sums = take::<T::Sum>(&mut scratch, hidden.len());
        let values = take::<[i16; GATES]>(&mut scratch, hidden.len());
        let [input_zero, hidden_zero] = params.zero_points.map(i32::from);
        sums.fill(Default::default());
        for (index, (gate, &[from_input, from_hidden])) in gates.iter().zip(&params.to_sum).enumerate() {
            dot_rows(input, input_zero, gate.weights[0], sums);
            start_gate::<T>(sums, gate.bias, from_input, values, index);
            dot_rows(hidden, hidden_zero, gate.weights[1], sums);
            match index {
                CELL_GATE => finish_gate::<T>(sums, from_hidden, tanh, values, index),
                _ => finish_gate::<T>(sums, from_hidden, logistic, values, index),
            }
        }
        update_cell(params, values, cell);
        update_hidden(params, values, cell, hidden);
    }
}

// Each loop is a function of its own, so that on a small core its constants stay in registers.

/// Sets each unit's `gate` from the products with the input, and clears those.
#[inline(never)]
fn start_gate<T: Number>(
    sums: &mut [T::Sum],
    bias: &[T::Sum],
    multiplier: Multiplier,
    values: &mut [[i16; GATES]],
    gate: usize,
) {
    for ((sum, &bias), values) in sums.iter_mut().zip(bias).zip(values) {
        values[gate % GATES] = saturate(T::scale(mem::take(sum), bias, multiplier));
    }
}

/// Adds the products with the hidden state to each unit's `gate`, clears those, and activates the gate.
#[inline(never)]
fn finish_gate<T: Number>(
    sums: &mut [T::Sum],
    multiplier: Multiplier,
    activation: impl Fn(i32) -> i16,
    values: &mut [[i16; GATES]],
    gate: usize,
) {
    for (sum, values) in sums.iter_mut().zip(values) {
        let value = &mut values[gate % GATES];
        let total =
            narrow(i32::from(*value) + narrow(T::scale(mem::take(sum), Default::default(), multiplier)));
        *value = activation(TABLE_STEPS * total);
    }
}

#[inline(never)]
fn update_cell(params: &IntegerParams, values: &[[i16; GATES]], cell: &mut [i16]) {
    let [min, max] = params.cell_bounds.map(i32::from);
    for (cell, values) in cell.iter_mut().zip(values) {
        let [input, forget, proposal, _] = values.map(i32::from);
        // The forget gate is below 1, so what it keeps needs no saturation.
        let kept = PER_GATE.apply(forget * i32::from(*cell));
        *cell = clamp(kept + narrow(params.to_cell.apply(input * proposal)), min, max) as i16;
    }
}

#[inline(never)]
fn update_hidden<T: Number>(params: &IntegerParams, values: &[[i16; GATES]], cell: &[i16], hidden: &mut [T]) {
    let ([left, right], zero_point) = (params.cell_shifts, params.zero_points[1].into());
    for ((hidden, &cell), &[.., output]) in hidden.iter_mut().zip(cell).zip(values) {
        let squashed = tanh(((TABLE_STEPS << left) * i32::from(cell) + (1 << right >> 1)) >> right);
        *hidden = saturate(
            params.to_hidden.apply(i32::from(squashed) * i32::from(output)).wrapping_add(zero_point),
        );
    }
}

/// Saturates to the range of int16.
#[inline]
fn narrow(value: i32) -> i32 {
    clamp(value, i16::MIN.into(), i16::MAX.into())
}
