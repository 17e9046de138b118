//! CONCATENATION and PACK.

use crate::kernel::Types;
use crate::ops::activation::saturate;
use crate::ops::operand::Chain;
use crate::ops::prelude::*;
use crate::ops::strided::copy_short;
use crate::ops::{copy, unary};

pub fn shape(options: &ConcatenationOptions, inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    refuse(options.activation != Activation::None, "an activation fused into a concatenation")?;
    match inputs.declared_output(0) {
        // This may be a splice, whose inputs have no fixed shapes. If not, `lower` checks them.
        Ok(shape) if inputs.count() == 3 && options.axis == 0 => outputs(inputs.input(0)?.dtype, shape),
        _ => fixed_shape(options, inputs, outputs),
    }
}

fn fixed_shape(options: &ConcatenationOptions, inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    let first = inputs.input(0)?;
    let (axis, mut len) = (first.shape.axis(options.axis.into())?, 0usize);
    for index in 0..inputs.count() {
        let input = inputs.input(index)?;
        require(input.dtype == first.dtype, "the inputs differ in type")?;
        let fits = input.shape.len() > axis && input.shape.with(axis, 1) == first.shape.with(axis, 1);
        require(fits, "the inputs differ in a dimension other than the joined one")?;
        len = len.saturating_add(input.shape[axis]);
    }
    outputs(first.dtype, first.shape.with(axis, len)?)
}

pub fn pack_shape(options: &PackOptions, inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    require(options.count as usize == inputs.count(), "the count is not the number of inputs")?;
    let first = inputs.alike()?;
    outputs(first.dtype, first.shape.inserted(first.shape.new_axis(options.axis.into())?, inputs.count())?)
}

pub fn lower(options: &ConcatenationOptions, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    node.check_outputs(Types::ANY, &|outputs| fixed_shape(options, node, outputs))?;
    let shape = node.input(0)?.shape;
    join(shape.outer(shape.axis(options.axis.into())?), node, plan)
}

pub fn lower_pack(options: &PackOptions, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let shape = node.input(0)?.shape;
    join(shape.outer(shape.new_axis(options.axis.into())?), node, plan)
}

plan_data! {
    /// The output is lines, each of which has a stretch from every input in turn. Sizes are in bytes.
    pub struct JoinParams {
        /// The inputs, with a table for each that changes its scale.
        inputs: Chain,
        lines: u32,
        line: u32,
        /// Where the stretch of the step's input starts in a line, and its length.
        streamed: [u32; 2],
    }
}

fn join(lines: usize, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let output = node.output(0)?;
    output.element_bytes()?;
    if output.elements() == 0 {
        return Ok(());
    }
    // The output can overwrite the step's input, so that should be the largest one that dies here.
    let mut streamed = (0, 0);
    for index in 0..node.count() {
        let input = node.input(index)?;
        if input.elements() == output.elements() && rescaling(&input, &output)?.is_none() {
            return copy::forward(plan.value(&input)?, &output, plan);
        }
        if plan.is_last_use(&input) {
            streamed = streamed.max((input.elements(), index));
        }
    }
    let line = output.bytes()? / lines;
    let mut params =
        JoinParams { inputs: Chain::default(), lines: lines as u32, line: line as u32, streamed: [0; 2] };
    let mut start = line;
    for index in (0..node.count()).rev() {
        let input = node.input(index)?;
        let len = input.bytes()? / lines;
        start -= len;
        let table = match rescaling(&input, &output)? {
            Some(rescale) => unary::byte_table(&rescale, plan)?,
            None => Span::default(),
        };
        if index == streamed.1 {
            params.streamed = [start as u32, len as u32];
        }
        // The step's input stands in the chain as no bytes.
        let data = if index == streamed.1 { Span::default() } else { plan.read(&input)? };
        if len > 0 {
            params.inputs.prepend(data, table, plan)?;
        }
    }
    let rows = Rows { count: output.bytes()?, multiple: 16, cost: 16 };
    let spec = StepSpec::new(plan.value(&node.input(streamed.1)?)?, plan.output(&output)?, rows);
    plan.emit::<Join>(params, spec)
}

/// What takes a byte of `input` to the scale of `output`, if they differ, as they may in older uint8 models.
fn rescaling(input: &TensorInfo, output: &TensorInfo) -> Result<Option<impl Fn(u8) -> u8 + use<>>> {
    if !(input.is_quantized() && output.is_quantized() && input.element_bytes()? == 1) {
        return Ok(None);
    }
    let (from, to, is_signed) = (input.affine()?, output.affine()?, input.dtype == TensorType::Int8);
    let scale = from.scale * (1.0 / to.scale);
    let rescale = move |value: f32| {
        (libm::roundf(value * scale - from.zero_point as f32 * scale) as i32).saturating_add(to.zero_point)
    };
    Ok((from != to).then_some(move |byte: u8| match is_signed {
        true => saturate::<i8>(rescale(byte.cast_signed().into())).cast_unsigned(),
        false => saturate(rescale(byte.into())),
    }))
}

pub struct Join;

impl Routine for Join {
    type Params = JoinParams;

    fn reads(params: &JoinParams, rows: Range<usize>) -> Option<Range<usize>> {
        let (line, [start, len]) = (params.line as usize, params.streamed.map(|n| n as usize));
        let before = |byte: usize| byte / line * len + (byte % line).saturating_sub(start).min(len);
        Some(before(rows.start)..before(rows.end))
    }

    fn run(params: &JoinParams, piece: &mut Piece) -> Result<()> {
        let (bytes, line) = (piece.rows.clone(), params.line as usize);
        piece.open::<u8, u8>(|Operands { input, input_start, output, reader, .. }| {
            let mut offset = 0;
            params.inputs.for_each(reader, |data, table| {
                let (source, skipped, len) = match data.len() {
                    0 => (input, input_start, params.streamed[1] as usize),
                    len => (reader.get(data)?, 0, len / params.lines as usize),
                };
                let table = reader.get::<[u8; 256]>(table)?.first();
                for index in bytes.start / line..bytes.end.div_ceil(line) {
                    let stretch = index * line + offset;
                    let (start, end) = (stretch.max(bytes.start), (stretch + len).min(bytes.end));
                    if start < end {
                        let target = &mut output[start - bytes.start..end - bytes.start];
                        copy_short(&source[index * len + start - stretch - skipped..][..end - start], target);
                        if let Some(table) = table {
                            target.iter_mut().for_each(|byte| *byte = table[usize::from(*byte)]);
                        }
                    }
                }
                offset += len;
                Ok(())
            })
        })
    }
}
