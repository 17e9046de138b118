//! Padding with a constant.

use super::operand::store_integer;
use super::prelude::*;

/// The amounts before and after each axis, from input 1.
pub fn amounts(input: &Shape, inputs: &dyn Inputs) -> Result<[[usize; 2]; MAX_RANK]> {
    let tensor = inputs.input(1)?;
    require(tensor.elements() == 2 * input.len(), "the paddings are not two for each axis")?;
    let mut amounts = [[0; 2]; MAX_RANK];
    for (amount, value) in amounts.as_flattened_mut().iter_mut().zip(tensor.integers()?) {
        *amount = Shape::from_signed([value])?[0];
    }
    Ok(amounts)
}

pub fn shape<O>(_: &O, inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    let input = inputs.input(0)?;
    let padded = input.shape.iter().zip(amounts(&input.shape, inputs)?);
    outputs(input.dtype, Shape::new(padded.map(|(dim, [before, after])| before + dim + after))?)
}

plan_data! {
    struct PaddedAxis {
        before: u32,
        input: u32,
        output: u32,
    }

    pub struct PadParams {
        /// The axes outside a row, innermost first.
        outer: [PaddedAxis; MAX_RANK - 1],
        /// The innermost padded axis together with those inside it, in bytes.
        row: PaddedAxis,
        /// The element to pad with.
        fill: Span,
    }
}

/// Pads with input 2, or else with zero.
pub fn lower(_: &(), node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let (input, output) = (node.input(0)?, node.output(0)?);
    let (size, zero) = (output.element_bytes()?, output.zero_point()?);
    if output.elements() == 0 {
        return Ok(());
    }
    let fill = match node.optional(2)? {
        Some(value) => {
            require(
                value.dtype == input.dtype && value.elements() == 1,
                "the value is not one element of the input's type",
            )?;
            plan.read(&value)?
        }
        None => plan.table(size, |bytes| {
            store_integer(zero.into(), bytes);
            Ok(())
        })?,
    };
    let amounts = amounts(&input.shape, node)?;
    let (source, target) = (plan.value(&input)?, plan.output(&output)?);
    let padded = |axis: usize, unit: usize| {
        let ([before, after], dim) = (amounts[axis], input.shape.get(axis).copied().unwrap_or(1));
        let [before, input, output] =
            [before, dim, before + dim + after].map(|len| len.wrapping_mul(unit) as u32);
        PaddedAxis { before, input, output }
    };
    let row_axis = amounts.iter().rposition(|&amount| amount != [0, 0]).unwrap_or(0);
    let unpadded = PaddedAxis { before: 0, input: 1, output: 1 };
    let params = PadParams {
        outer: core::array::from_fn(|depth| {
            row_axis.checked_sub(depth + 1).map_or(unpadded, |axis| padded(axis, 1))
        }),
        row: padded(row_axis, input.shape.stride(row_axis) * size),
        fill,
    };
    let row_bytes = params.row.output as usize;
    let rows = Rows::new(target.len().checked_div(row_bytes).unwrap_or(0), row_bytes.saturating_mul(8) + 100);
    plan.emit::<Pad>(params, StepSpec::new(source, target, rows))
}

impl PadParams {
    /// How many input rows come before output row `row`, and whether that row holds one.
    fn locate(&self, row: usize) -> (usize, bool) {
        let (mut rest, mut rows_before, mut inner_rows, mut is_inside) = (row as u32, 0, 1, true);
        for axis in self.outer.iter().filter(|axis| axis.output != 1 || axis.input != 1) {
            let index = rest % axis.output;
            rest /= axis.output;
            if !(axis.before..axis.before + axis.input).contains(&index) {
                (rows_before, is_inside) = (0, false);
            }
            rows_before += index.saturating_sub(axis.before).min(axis.input) * inner_rows;
            inner_rows *= axis.input;
        }
        ((rows_before + rest * inner_rows) as usize, is_inside)
    }
}

fn fill(bytes: &mut [u8], element: &[u8]) {
    match element {
        [first, rest @ ..] if rest.iter().all(|byte| byte == first) => bytes.fill(*first),
        _ => bytes.iter_mut().zip(element.iter().cycle()).for_each(|(byte, &fill)| *byte = fill),
    }
}

pub struct Pad;

impl Routine for Pad {
    type Params = PadParams;

    fn reads(params: &PadParams, rows: Range<usize>) -> Option<Range<usize>> {
        Some(scaled(params.locate(rows.start).0..params.locate(rows.end).0, params.row.input as usize))
    }

    fn run(params: &PadParams, piece: &mut Piece) -> Result<()> {
        let rows = piece.rows.clone();
        let [before, len, row_bytes] =
            [params.row.before, params.row.input, params.row.output].map(|n| n as usize);
        piece.open::<u8, u8>(|Operands { mut input, output, reader, .. }| {
            let element = reader.get(params.fill)?;
            for (row, output) in rows.zip(output.chunks_exact_mut(row_bytes)) {
                if params.locate(row).1 {
                    fill(&mut output[..before], element);
                    output[before..][..len].copy_from_slice(&input[..len]);
                    fill(&mut output[before + len..], element);
                    input = &input[len..];
                } else {
                    fill(output, element);
                }
            }
            Ok(())
        })
    }
}
