//! TensorFlow's way of setting one item of a list in a loop: a CONCATENATION of a SLICE up to the item, the
//! item, and a SLICE after it. The slices change size at each turn but their sum does not, so the three
//! operators run as one step.

use flatling_schema::BuiltinOperator as Code;

use super::slice::{Bounds, Sizes};
use crate::ops::prelude::*;
use crate::ops::strided::Strided;

/// How many operators may lie between a slice and its concatenation.
const REACH: usize = 64;

/// The two slices that `join` concatenates, if it is a splice.
fn slices<'m>(join: &Node<'m>) -> Result<Option<[Node<'m>; 2]>> {
    if join.code() != Code::Concatenation
        || join.count() != 3
        || join.options::<ConcatenationOptions>()?.axis != 0
    {
        return Ok(None);
    }
    let [Some(head), Some(tail)] = [changing_slice(join, 0)?, changing_slice(join, 2)?] else {
        return Ok(None);
    };
    Ok((head.input(0)?.index == tail.input(0)?.index).then_some([head, tail]))
}

/// The SLICE of changing size that gives `join` its input at `index`, if that can wait until `join` runs.
fn changing_slice<'m>(join: &Node<'m>, index: usize) -> Result<Option<Node<'m>>> {
    let tensor = join.input(index)?.index.cast_signed();
    for position in (join.index().saturating_sub(REACH)..join.index()).rev() {
        let node = join.graph().node(position)?;
        // These may change a variable that the slice reads.
        if matches!(node.code(), Code::AssignVariable | Code::If | Code::While | Code::CallOnce) {
            break;
        }
        if node.code() == Code::Slice && node.output_indices().eq([tensor]) {
            let operands = [node.input(0)?, node.input(1)?, node.input(2)?];
            // The item's position is the size of the first slice, and decides the start of the second.
            let moves = operands[if index == 0 { 2 } else { 1 }].data.is_none();
            return Ok((moves && !operands.iter().any(|operand| operand.is_variable)).then_some(node));
        }
    }
    Ok(None)
}

/// Leaves a SLICE to the splice that it is part of.
pub fn defer(_: &(), node: &Node, _: &mut PlanBuilder) -> Result<()> {
    let (graph, output) = (node.graph(), node.output(0)?.index.cast_signed());
    for position in (node.index() + 1..graph.node_count()?).take(REACH) {
        let reader = graph.node(position)?;
        if reader.input_indices().take(3).any(|input| input == output) {
            return only_if(slices(&reader)?.iter().flatten().any(|slice| slice.index() == node.index()));
        }
    }
    Err(Cause::Declined)
}

plan_data! {
    /// The step's input is the list.
    pub struct Splice {
        slices: [Bounds; 2],
        item: Span,
        elements: u32,
        element_bytes: u32,
    }
}

pub fn lower(_: &ConcatenationOptions, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let [head, tail] = slices(node)?.ok_or(Cause::Declined)?;
    let (list, item, output) = (head.input(0)?, node.input(1)?, node.output(0)?);
    require(list.dtype == output.dtype && item.dtype == output.dtype, "the inputs differ in type")?;
    let is_rescaled =
        [list, item].iter().any(|input| input.quantization.scales != output.quantization.scales);
    refuse(output.is_quantized() && is_rescaled, "a list whose items differ in scale")?;
    let params = Splice {
        slices: [Bounds::new::<Sizes>(&(), &head, plan)?, Bounds::new::<Sizes>(&(), &tail, plan)?],
        item: plan.read(&item)?,
        elements: output.elements() as u32,
        element_bytes: output.element_bytes()? as u32,
    };
    let spec = StepSpec::new(plan.value(&list)?, plan.output(&output)?, Rows::new(output.elements(), 6));
    plan.emit::<Splice>(params, spec)
}

impl Routine for Splice {
    type Params = Self;

    fn run(params: &Self, piece: &mut Piece) -> Result<()> {
        let (rows, size) = (piece.rows.clone(), params.element_bytes as usize);
        let backend = piece.backend;
        piece.open::<u8, u8>(|Operands { input, output, reader, .. }| {
            let (head, tail) =
                (params.slices[0].region::<Sizes>(reader)?, params.slices[1].region::<Sizes>(reader)?);
            let item = reader.get::<u8>(params.item)?;
            let lens = [head.shape.elements(), item.len() / size, tail.shape.elements()];
            refuse(
                lens.iter().sum::<usize>() != params.elements as usize,
                "a list whose length changes at run time",
            )?;
            let mut start = 0;
            for (region, len) in [Some(&head), None, Some(&tail)].into_iter().zip(lens) {
                let [from, to] = [start, start + len].map(|at| at.clamp(rows.start, rows.end));
                let output = &mut output[scaled(from - rows.start..to - rows.start, size)];
                match region {
                    _ if from == to => {}
                    Some(region) => {
                        let source = Strided::new(input, size, region.walk.axes(), region.start);
                        source.copy(backend, from - start..to - start, output);
                    }
                    None => output.copy_from_slice(&item[scaled(from - start..to - start, size)]),
                }
                start += len;
            }
            Ok(())
        })
    }
}
