//! Products that sum over some axes.

use serde::Deserialize;

use crate::Result;
use crate::graph::ValueId;
use crate::import::keras::call::Call;

const RIGHT: (usize, &str) = (1, "x2 b");

/// Sums the products along pairs of `axes`. The first `shared` axes of both operands are one batch.
pub fn contract(
    call: &mut Call,
    operands: [ValueId; 2],
    axes: [&[usize]; 2],
    shared: usize,
) -> Result<ValueId> {
    if axes[0].len() != axes[1].len() || axes.iter().copied().flatten().any(|&axis| axis < shared) {
        return Err(call.damaged("has axes that do not pair up"));
    }
    let letters =
        |first: u8, operand| Vec::from_iter((first..).take(call.shape(operand).len()).map(char::from));
    let (left, mut right) = (letters(b'a', operands[0]), letters(b'n', operands[1]));
    for (left_axis, right_axis) in
        (0..shared).zip(0..).chain(axes[0].iter().copied().zip(axes[1].iter().copied()))
    {
        right[right_axis] = left[left_axis];
    }
    let left_kept = (0..left.len()).filter(|axis| !axes[0].contains(axis)).map(|axis| left[axis]);
    let right_kept = right.iter().copied().filter(|letter| !left.contains(letter));
    let result: String = left_kept.chain(right_kept).collect();
    let equation = format!("{},{}->{result}", String::from_iter(&left), String::from_iter(&right));
    call.graph.einsum(&equation, &operands)
}

pub fn matmul(call: &mut Call, left: ValueId) -> Result<ValueId> {
    let operands = [left, call.float_operand(RIGHT)?];
    let either =
        |keys: [_; 2]| Ok::<_, crate::Error>(call.flag(keys[0], false)? || call.flag(keys[1], false)?);
    let is_transposed = [either(["transpose_a", "adjoint_a"])?, either(["transpose_b", "adjoint_b"])?];
    call.graph.matmul_transposed(operands, is_transposed)
}

pub fn dot(call: &mut Call, left: ValueId) -> Result<ValueId> {
    let right = call.float_operand(RIGHT)?;
    match [left, right].map(|operand| call.shape(operand).len()) {
        [0, _] | [_, 0] => call.graph.times(left, right),
        [left_rank, right_rank] => {
            contract(call, [left, right], [&[left_rank - 1], &[right_rank.saturating_sub(2)]], 0)
        }
    }
}

pub fn tensordot(call: &mut Call, left: ValueId) -> Result<ValueId> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Axes {
        Count(u8),
        Single([i64; 2]),
        Listed([Vec<i64>; 2]),
    }
    let operands = [left, call.float_operand(RIGHT)?];
    let named = match call.get("axes")? {
        Axes::Count(count) => [(-i64::from(count)..0).collect(), (0..count.into()).collect()],
        Axes::Single(axes) => axes.map(|axis| vec![axis]),
        Axes::Listed(axes) => axes,
    };
    let [left_axes, right_axes] = [0, 1].map(|side| {
        let rank = call.shape(operands[side]).len();
        named[side].iter().map(|&axis| call.axis_among(rank, axis)).collect::<Result<Vec<_>>>()
    });
    contract(call, operands, [&left_axes?, &right_axes?], 0)
}

pub fn einsum(call: &mut Call) -> Result<ValueId> {
    let operands =
        (0..call.arguments.positional.len()).map(|position| call.float_operand((position, "operands")));
    let operands = operands.collect::<Result<Vec<_>>>()?;
    call.graph.einsum(&call.get::<String>("subscripts")?, &operands)
}
