//! The products of an integer LSTM's gates with its input and with its hidden state.

use flatling_schema::I64;

use super::integer::{Integer, rows};
use super::{GATES, Gate, GateSpans, GateTensors, gates_in_place};
use crate::backend::Backend;
use crate::ops::activation::saturate;
use crate::ops::linear::constant::fold;
use crate::ops::linear::{Arithmetic, packed};
use crate::ops::prelude::*;
use crate::ops::products::numbers::scale_wide;
use crate::ops::recurrent::take;

/// Which of a gate's two products it is, the vector that it takes, and that vector's zero point.
/// The first product has the bias.
pub type Source<'a, T> = (usize, &'a [T], i32);

/// A type of activation, and a way of storing the weights.
pub trait Products: Sized + 'static {
    type Value: Arithmetic<Weight = i8>;
    const BIAS_TYPE: TensorType = TensorType::Int32;
    const SCALES: bool = false;

    fn zero_point(tensor: &TensorInfo) -> Result<i32> {
        tensor.zero_point()
    }

    fn scratch_bytes(_units: usize) -> usize {
        0
    }

    fn store_gates(
        gates: &[GateTensors; GATES],
        _: [&TensorInfo; 2],
        plan: &mut PlanBuilder,
    ) -> Result<[GateSpans; GATES]> {
        gates_in_place(gates, plan)
    }

    /// Fills `results` with the products of so many units of each gate. Unless the type [`Self::SCALES`] them
    /// and saturates them to 16 bits, that is left to do.
    fn multiply(
        backend: Backend,
        gates: &[Gate<Integer<Self>>; GATES],
        source: Source<Self::Value>,
        scaling: (usize, &[Multiplier; GATES]),
        results: &mut [i32],
        scratch: &mut [u8],
    );
}

impl Products for i8 {
    type Value = Self;

    fn scratch_bytes(units: usize) -> usize {
        units.saturating_mul(size_of::<i32>())
    }

    #[inline]
    fn multiply(
        backend: Backend,
        gates: &[Gate<Integer<Self>>; GATES],
        (side, source, zero_point): Source<Self>,
        (units, _): (usize, &[Multiplier; GATES]),
        results: &mut [i32],
        mut scratch: &mut [u8],
    ) {
        let zeros = take(&mut scratch, if side == 0 { 0 } else { units });
        zeros.fill(0);
        for (index, gate) in gates.iter().enumerate() {
            let (starts, sums) =
                (if side == 0 { gate.bias } else { &*zeros }, &mut results[scaled(index..index + 1, units)]);
            backend.dot_rows(source, zero_point, gate.weights[side], starts, sums);
        }
    }
}

impl Products for i16 {
    type Value = Self;
    const BIAS_TYPE: TensorType = TensorType::Int64;
    const SCALES: bool = true;

    fn zero_point(tensor: &TensorInfo) -> Result<i32> {
        tensor.symmetric_scale().map(|_| 0)
    }

    fn multiply(
        _: Backend,
        gates: &[Gate<Integer<Self>>; GATES],
        (side, source, _): Source<Self>,
        (units, multipliers): (usize, &[Multiplier; GATES]),
        results: &mut [i32],
        _: &mut [u8],
    ) {
        for ((gate, &multiplier), results) in
            gates.iter().zip(multipliers).zip(results.chunks_exact_mut(units))
        {
            for ((result, row), &bias) in
                results.iter_mut().zip(gate.weights[side].chunks_exact(source.len())).zip(gate.bias)
            {
                let sum = Self::dot(if side == 0 { bias } else { I64::ZERO }, source, row, |value| value);
                *result = saturate::<Self>(scale_wide(sum.get(), multiplier)).into();
            }
        }
    }
}

/// int8, with the rows of all gates in one packed matrix for each product.
///
/// The first gate holds both matrices, and as its bias the sums that the two products start from.
pub struct Packed;

impl Products for Packed {
    type Value = i8;

    fn store_gates(
        gates: &[GateTensors; GATES],
        sources: [&TensorInfo; 2],
        plan: &mut PlanBuilder,
    ) -> Result<[GateSpans; GATES]> {
        only_if(gates.as_flattened().iter().all(|tensor| tensor.data.is_some()))?;
        only_if(gates.iter().all(|[input, hidden, _]| plan.is_sole_use(input) && plan.is_sole_use(hidden)))?;
        let units = gates[0][2].elements();
        let row = |side: usize, index: usize| {
            let weights = &gates[index / units][side];
            &weights.values::<i8>().unwrap_or_default()
                [scaled(index % units..index % units + 1, weights.shape[1])]
        };
        let all_rows = |side| (0..GATES * units).map(move |index| row(side, index));
        let steps = sources[0].shape.outer(2);
        let packing = packed::packing_for(all_rows(0), steps, plan)
            .and(packed::packing_for(all_rows(1), steps, plan))
            .ok_or(Cause::Declined)?;
        let mut first = GateSpans::default();
        for (side, span) in first.weights.iter_mut().enumerate() {
            let weights = packed::pack(packing, all_rows(side), gates[0][side].shape[1], plan)?;
            *span = plan.span(weights);
        }
        let rows = rows(units, Some(packing));
        first.bias = plan.table(2 * rows, |table| {
            for (side, starts) in table.chunks_exact_mut(rows).enumerate() {
                for (index, (start, row)) in starts.iter_mut().zip(all_rows(side)).enumerate() {
                    let bias = if side == 0 { gates[index / units][2].values()?[index % units] } else { 0 };
                    *start =
                        fold(bias, row.iter(), sources[side].zero_point()?).wrapping_sub(packing.excess(row));
                }
            }
            Ok(())
        })?;
        Ok(core::array::from_fn(|gate| if gate == 0 { first } else { GateSpans::default() }))
    }

    #[inline]
    fn multiply(
        backend: Backend,
        [all, ..]: &[Gate<Integer<Self>>; GATES],
        (side, source, _): Source<i8>,
        _: (usize, &[Multiplier; GATES]),
        results: &mut [i32],
        _: &mut [u8],
    ) {
        backend.dot_packed(
            source,
            all.weights[side],
            &all.bias[scaled(side..side + 1, results.len())],
            results,
        );
    }
}
