//! Layers with state.

mod float;
pub mod lstm;
pub mod svdf;

use super::linear::Arithmetic;
use super::prelude::*;

/// Adds to each of `sums` the dot product of `input`, less its zero point, and a row of `weights`.
#[inline(never)]
pub fn dot_rows<T: Arithmetic>(input: &[T], zero_point: i32, weights: &[T::Weight], sums: &mut [T::Sum]) {
    for (sum, row) in sums.iter_mut().zip(weights.chunks_exact(input.len())) {
        *sum = T::dot(*sum, input, row, |value| value.centre(zero_point));
    }
}

/// The input at `index`, which must be a variable of `elements` values of `dtype`, and no other operand.
fn state<'a>(node: &'a Node, index: usize, dtype: TensorType, elements: usize) -> Result<TensorInfo<'a>> {
    let state = node.input(index)?;
    require(state.is_variable, "a state is not a variable tensor")?;
    require(state.dtype == dtype, "a state has the wrong type")?;
    require(state.elements() == elements, "a state has the wrong size")?;
    let uses = node.input_indices().chain(node.output_indices()).filter(|&other| other as u32 == state.index);
    require(uses.count() == 1, "a state is another operand too")?;
    Ok(state)
}

/// Takes `len` elements off the front of `memory`, which prepare has sized and aligned for them.
#[inline]
fn take<'a, T: Plain>(memory: &mut &'a mut [u8], len: usize) -> &'a mut [T] {
    let elements;
    (elements, *memory) = plain::split_mut(core::mem::take(memory), len).unwrap_or_default();
    elements
}
