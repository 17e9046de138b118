//! DEQUANTIZE, and the EMBEDDING_LOOKUP that dequantizes the rows that it finds.

use super::copy;
use super::operand::IntegerOperand;
use super::prelude::*;
use super::products::int4;
use super::unary::{self, Function};

pub struct Dequantize<T>(PhantomData<T>);

impl<T: Element> Function for Dequantize<T> {
    type Options = ();
    type Params = Affine;
    type In = T;
    type Out = f32;
    const COST: usize = 20;

    fn prepare(_: &(), input: &TensorInfo, _: &TensorInfo) -> Result<Affine> {
        only_if(input.quantization.scales.len() <= 1)?;
        input.affine()
    }

    #[inline]
    fn apply(affine: &Affine, value: T) -> f32 {
        affine.dequantize(value)
    }
}

/// Widens compressed weights once if tables are cheap, and anything else at each invocation.
pub fn lower<F: Function<Options = (), Out = f32>>(
    _: &(),
    node: &Node,
    plan: &mut PlanBuilder,
) -> Result<()> {
    let (input, output) = (node.input(0)?, node.output(0)?);
    let Some(data) = input.data.filter(|_| plan.tables_are_cheap()) else {
        return unary::lower::<F>(&(), node, plan);
    };
    let params = F::prepare(&(), &input, &output)?;
    let values = bytemuck::try_cast_slice::<_, F::In>(data).map_err(|_| Cause::UnalignedModel);
    let values = if data.is_empty() { &[] } else { values? };
    let table =
        plan.table_value(values.len(), |table| unary::map(values, table, |value| F::apply(&params, value)))?;
    copy::forward(table, &output, plan)
}

plan_data! {
    /// The meaning of each element of a tensor of bytes.
    pub struct Channels {
        /// An [`Affine`] for each channel.
        affines: Span,
        /// How many elements in a row share one.
        run: u32,
        is_signed: u32,
    }
}

impl Channels {
    /// The meaning of `tensor`, and its elements as one byte each.
    fn new(tensor: &TensorInfo, plan: &mut PlanBuilder) -> Result<(Self, Value)> {
        let count = tensor.quantization.scales.len().max(1);
        let mut run = tensor.elements();
        if count > 1 {
            let axis = tensor.shape.axis(tensor.quantization.axis.into())?;
            require(tensor.shape[axis] == count, "the scales are not one for each channel")?;
            run = tensor.shape.stride(axis);
        }
        (0..count).try_for_each(|channel| tensor.channel_affine(channel).map(drop))?;
        let affines = plan.table(count, |affines| {
            (0..)
                .zip(affines)
                .try_for_each(|(channel, affine)| tensor.channel_affine(channel).map(|found| *affine = found))
        })?;
        let bytes =
            if tensor.dtype == TensorType::Int4 { int4::unpacked(tensor, plan) } else { plan.value(tensor) };
        Ok((Self { affines, run: run as u32, is_signed: (tensor.dtype != TensorType::Uint8).into() }, bytes?))
    }

    /// Dequantizes `bytes`, the first of which is element `first` of the tensor.
    fn widen(
        &self,
        affines: &[Affine],
        first: usize,
        mut bytes: &[u8],
        mut output: &mut [f32],
    ) -> Result<()> {
        let (run, mut position) = (self.run as usize, first);
        while !output.is_empty() {
            let (affine, len) =
                (affines[position / run % affines.len()], output.len().min(run - position % run));
            let part;
            (part, output) = output.split_at_mut(len);
            unary::map(bytes, part, |byte| match self.is_signed {
                0 => affine.dequantize(byte),
                _ => affine.dequantize(byte.cast_signed()),
            })?;
            (bytes, position) = (&bytes[len..], position + len);
        }
        Ok(())
    }
}

pub fn lower_channels(_: &(), node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let (channels, bytes) = Channels::new(&node.input(0)?, plan)?;
    let spec = StepSpec::new(bytes, plan.output(&node.output(0)?)?, Rows::new(bytes.len(), 20));
    plan.emit::<Channels>(channels, spec)
}

impl Routine for Channels {
    type Params = Self;

    fn reads(_: &Self, rows: Range<usize>) -> Option<Range<usize>> {
        Some(rows)
    }

    fn run(channels: &Self, piece: &mut Piece) -> Result<()> {
        piece.open(|Operands { input, input_start, output, reader, .. }| {
            channels.widen(reader.get(channels.affines)?, input_start, input, output)
        })
    }
}

plan_data! {
    /// A row is one entry of the table.
    pub struct Embedding {
        channels: Channels,
        indices: IntegerOperand,
        width: u32,
    }
}

pub fn lower_embedding(_: &(), node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let (table, output) = (node.input(1)?, node.output(0)?);
    let ((channels, bytes), width) = (Channels::new(&table, plan)?, table.shape.stride(0));
    let params =
        Embedding { channels, indices: IntegerOperand::new(&node.input(0)?, plan)?, width: width as u32 };
    let rows = Rows::new(output.elements().checked_div(width).unwrap_or(0), width.saturating_mul(20));
    let spec = StepSpec::new(bytes, plan.output(&output)?, rows);
    plan.emit::<Embedding>(params, spec)
}

impl Routine for Embedding {
    type Params = Self;

    fn run(params: &Self, piece: &mut Piece) -> Result<()> {
        let (rows, width) = (piece.rows.clone(), params.width as usize);
        piece.open::<u8, f32>(|Operands { input, output, reader, .. }| {
            let (indices, affines) = (params.indices.open(reader)?, reader.get(params.channels.affines)?);
            rows.zip(output.chunks_exact_mut(width)).try_for_each(|(row, output)| {
                let first = indices.index(row, input.len() / width)? * width;
                params.channels.widen(affines, first, &input[first..], output)
            })
        })
    }
}
