//! The routine behind operators whose output is blocks of the input in an irregular order.

use crate::ops::operand::IntegerOperand;
use crate::ops::prelude::*;
use crate::ops::strided::copy_short;

plan_data! {
    /// What every [`Source`] holds.
    pub struct Blocks {
        pub bytes: u32,
        /// The operand that steers the choice, if there is one.
        pub indices: IntegerOperand,
        /// The byte that fills a block with no source.
        pub fill: u32,
    }
}

impl Blocks {
    /// Blocks of `elements` of `tensor`.
    pub fn new(tensor: &TensorInfo, elements: usize) -> Result<Self> {
        let bytes = elements.saturating_mul(tensor.element_bytes()?);
        // Only an empty tensor has larger blocks than itself, and then there is nothing to pick.
        Ok(Self { bytes: bytes.min(1 << 30) as u32, indices: IntegerOperand::default(), fill: 0 })
    }

    /// These blocks, chosen by the elements of `indices`.
    pub fn by(self, indices: &TensorInfo, plan: &mut PlanBuilder) -> Result<Self> {
        Ok(Self { indices: IntegerOperand::new(indices, plan)?, ..self })
    }
}

/// Says where each block of the output comes from.
pub trait Source: Plain {
    fn blocks(&self) -> &Blocks;

    /// The input block for the output's block `row`, or `None` for padding.
    fn locate(&self, row: usize, indices: Integers) -> Result<Option<usize>>;

    /// The input blocks that cover those for `rows`, or `None` for all of them.
    fn reads(&self, _rows: Range<usize>) -> Option<Range<usize>> {
        None
    }
}

/// Fills `output` with blocks of `input`.
pub fn emit<S: Source>(source: S, input: &TensorInfo, output: Value, plan: &mut PlanBuilder) -> Result<()> {
    let bytes = source.blocks().bytes as usize;
    let rows = Rows::new(output.len().checked_div(bytes).unwrap_or(0), bytes + 100);
    let spec = StepSpec::new(plan.value(input)?, output, rows);
    plan.emit::<Pick<S>>(source, spec)
}

/// Makes the output of blocks of input 0.
pub fn lower<S: Source>(source: S, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    emit(source, &node.input(0)?, plan.output(&node.output(0)?)?, plan)
}

pub struct Pick<S>(PhantomData<S>);

impl<S: Source> Routine for Pick<S> {
    type Params = S;

    fn reads(source: &S, rows: Range<usize>) -> Option<Range<usize>> {
        Some(scaled(source.reads(rows)?, source.blocks().bytes as usize))
    }

    fn run(source: &S, piece: &mut Piece) -> Result<()> {
        run(source.blocks(), &|row, indices| source.locate(row, indices), piece)
    }
}

type Locate<'a> = &'a dyn Fn(usize, Integers) -> Result<Option<usize>>;

fn run(blocks: &Blocks, locate: Locate, piece: &mut Piece) -> Result<()> {
    let (rows, bytes) = (piece.rows.clone(), blocks.bytes as usize);
    piece.open::<u8, u8>(|Operands { input, input_start, output, reader, .. }| {
        let indices = blocks.indices.open(reader)?;
        for (row, output) in rows.zip(output.chunks_exact_mut(bytes)) {
            match locate(row, indices)? {
                Some(block) => copy_short(&input[block * bytes - input_start..][..bytes], output),
                None => output.fill(blocks.fill as u8),
            }
        }
        Ok(())
    })
}
