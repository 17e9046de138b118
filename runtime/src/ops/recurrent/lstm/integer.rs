//! A time step in int8 or int16, with int8 weights and an int16 cell.
//!
//! A gate's two products are each scaled to Q3.12 and then added. Its activation takes that to Q0.15.

use super::products::Products;
use super::{CELL_GATE, CELL_STATE, Cell, GATES, Gate, GateSpans, GateTensors, HIDDEN_STATE, WEIGHTS};
use crate::backend::{Backend, Packing};
use crate::ops::activation::{clamp, saturate};
use crate::ops::linear::Arithmetic;
use crate::ops::prelude::*;
use crate::ops::recurrent::take;

/// The fractional bits of a gate before its activation, and after.
const SUM_BITS: i32 = 12;
const GATE_BITS: i32 = 15;
/// The activations take Q3.12 times this.
const TABLE_STEPS: i32 = 3;

/// Drops the fractional bits that a product with a gate adds, rounding twice as a multiplier of 2^-15 does.
#[inline]
fn per_gate(product: i32) -> i32 {
    let half = (product + 1) >> 1;
    (half + (half >> 31) + (1 << (GATE_BITS - 2))) >> (GATE_BITS - 1)
}

plan_data! {
    pub struct IntegerParams {
        /// For the products with the input and with the hidden state, of each gate.
        to_sum: [[Multiplier; GATES]; 2],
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

pub struct Integer<P>(PhantomData<P>);

impl<P: Products> Cell for Integer<P> {
    type Value = P::Value;
    type Weight = i8;
    type Bias = <P::Value as Arithmetic>::Sum;
    type State = i16;
    type Params = IntegerParams;

    const BIAS_TYPE: TensorType = P::BIAS_TYPE;
    const UNIT_COST: usize = 80;

    fn prepare(options: &SequenceLstmOptions, node: &Node) -> Result<IntegerParams> {
        refuse(
            options.activation != Activation::Tanh,
            "a quantized LSTM with an activation other than TANH",
        )?;
        let (input, hidden) = (node.input(0)?, node.input(HIDDEN_STATE)?);
        let scales = [input.affine()?.scale, hidden.affine()?.scale];
        let mut to_sum = [[Multiplier::new(0.0)?; GATES]; 2];
        for (side, multipliers) in to_sum.iter_mut().enumerate() {
            for (gate, multiplier) in multipliers.iter_mut().enumerate() {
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
            zero_points: [P::zero_point(&input)? as i16, P::zero_point(&hidden)? as i16],
            cell_bounds: if options.cell_clip > 0.0 { [-clip, clip] } else { [i16::MIN, i16::MAX] },
            cell_shifts: [shift.max(0) as u16, (-shift).max(0) as u16],
        })
    }

    fn scratch_bytes(backend: Backend, _: usize, units: usize) -> usize {
        (2 * rows(units, backend.packing()))
            .saturating_mul(size_of::<i32>())
            .saturating_add(P::scratch_bytes(units))
    }

    fn store_gates(
        gates: &[GateTensors; GATES],
        sources: [&TensorInfo; 2],
        plan: &mut PlanBuilder,
    ) -> Result<[GateSpans; GATES]> {
        P::store_gates(gates, sources, plan)
    }

    /// Each pass is over a whole vector, so that a back end can take it over.
    fn advance(
        params: &IntegerParams,
        backend: Backend,
        gates: &[Gate<Self>; GATES],
        input: &[P::Value],
        (hidden, cell): (&mut [P::Value], &mut [i16]),
        mut scratch: &mut [u8],
    ) {
        let units = hidden.len();
        let rows = rows(units, backend.native_packing());
        let (values, spare) = (take::<i32>(&mut scratch, rows), take::<i32>(&mut scratch, rows));
        for (side, (source, results)) in
            [(input, &mut *values), (hidden, &mut *spare)].into_iter().enumerate()
        {
            let multipliers = &params.to_sum[side];
            P::multiply(
                backend,
                gates,
                (side, source, params.zero_points[side].into()),
                (units, multipliers),
                results,
                scratch,
            );
        }
        let values = &mut values[..GATES * units];
        let to_steps = |sum| TABLE_STEPS * i32::from(saturate::<i16>(sum));
        if P::SCALES {
            values.iter_mut().zip(&*spare).for_each(|(value, other)| *value = to_steps(*value + other));
        } else {
            backend.add_scaled([values, spare], units, &params.to_sum, to_steps);
        }
        let (first_two, rest) = values.split_at_mut(CELL_GATE * units);
        let (proposal, output) = rest.split_at_mut(units);
        backend.logistic(first_two);
        backend.tanh(proposal);
        backend.logistic(output);

        let (admitted, kept) = first_two.split_at_mut(units);
        for (((admitted, kept), &proposal), &cell) in
            admitted.iter_mut().zip(&mut *kept).zip(&*proposal).zip(&*cell)
        {
            *admitted *= proposal;
            *kept = per_gate(*kept * i32::from(cell));
        }
        backend.scale_to_16_bits(admitted, units, &[params.to_cell]);

        let ([min, max], [left, right]) = (params.cell_bounds.map(i32::from), params.cell_shifts);
        for ((cell, squashed), &kept) in cell.iter_mut().zip(&mut *admitted).zip(&*kept) {
            let value = clamp(kept + *squashed, min, max);
            (*cell, *squashed) = (value as i16, ((TABLE_STEPS << left) * value + (1 << right >> 1)) >> right);
        }
        backend.tanh(admitted);
        output.iter_mut().zip(&*admitted).for_each(|(output, squashed)| *output *= squashed);
        backend.scale_to_16_bits(output, units, &[params.to_hidden]);
        let zero_point = i32::from(params.zero_points[1]);
        hidden.iter_mut().zip(&*output).for_each(|(hidden, value)| *hidden = saturate(value + zero_point));
    }
}

/// Room for a result for each gate and unit, in whole blocks of packed rows.
#[inline]
pub fn rows(units: usize, packing: Option<Packing>) -> usize {
    packing.map_or(GATES * units, |packing| packing.rows(GATES * units))
}
