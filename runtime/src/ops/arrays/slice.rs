//! SLICE and STRIDED_SLICE. The position may be computed at run time, but the size is fixed.

use crate::arena::Reader;
use crate::ops::operand::IntegerOperand;
use crate::ops::prelude::*;
use crate::ops::strided::Strided;
use crate::ops::walk::Walk;

/// The part of the input that a slice takes.
#[derive(Default)]
pub struct Region {
    pub start: usize,
    pub walk: Walk,
    pub shape: Shape,
}

impl Region {
    /// Takes `len` indices of the next axis, whose neighbours lie `stride` apart.
    fn take(&mut self, first: i64, len: usize, step: i64, stride: usize) -> Result<()> {
        self.start += if len > 0 { first as usize * stride } else { 0 };
        self.walk.push(len, if len > 1 { step as isize * stride.cast_signed() } else { 1 })
    }
}

/// How inputs 1 to 3 describe a region.
pub trait Notation: Plain {
    type Options;
    /// How many of those inputs there are.
    const OPERANDS: usize;

    fn new(options: &Self::Options) -> Self;
    fn region(&self, input: &Shape, operands: [Integers; 3]) -> Result<Region>;
}

plan_data! {
    /// A start and a size for each axis.
    pub struct Sizes {}

    /// Python's notation. Bit `n` of a mask belongs to entry `n` of the operands.
    pub struct Strides {
        begin_mask: i32,
        end_mask: i32,
        ellipsis_mask: i32,
        new_axis_mask: i32,
        shrink_axis_mask: i32,
        end_is_offset: u32,
    }
}

impl Notation for Sizes {
    type Options = ();
    const OPERANDS: usize = 2;

    fn new(_: &()) -> Self {
        Self {}
    }

    fn region(&self, input: &Shape, [begins, sizes, _]: [Integers; 3]) -> Result<Region> {
        require([begins.len(), sizes.len()] == [input.len(); 2], "the bounds are not one for each axis")?;
        let mut region = Region::default();
        for (axis, (begin, size)) in begins.iter().zip(sizes.iter()).enumerate() {
            let room = (input[axis] as i64).saturating_sub(begin);
            let len = if size == -1 { room } else { size };
            require(begin >= 0 && (0..=room).contains(&len), "the slice is out of bounds")?;
            region.take(begin, len as usize, 1, input.stride(axis))?;
            region.shape.push(len as usize)?;
        }
        Ok(region)
    }
}

impl Strides {
    /// The first index and the number of indices that `entry` takes from an axis of `dim`.
    fn range(&self, entry: usize, [begin, end, step]: [i64; 3], dim: i64) -> Result<(i64, usize)> {
        require(step != 0, "a stride is zero")?;
        let (first, past) = if step > 0 { (0, dim) } else { (dim - 1, -1) };
        let position = |index: i64| if index < 0 { index + dim } else { index };
        let inside = |index: i64| position(index).clamp(first.min(past), first.max(past));
        let begin = if has(self.begin_mask, entry) { first } else { begin };
        if has(self.shrink_axis_mask, entry) {
            require((-dim..dim).contains(&begin), "an index is out of range")?;
            return Ok((position(begin), 1));
        }
        let begin = inside(begin);
        let end = if self.end_is_offset != 0 { end.saturating_add(begin) } else { end };
        let end = if has(self.end_mask, entry) { past } else { inside(end) };
        let distance = ((end - begin) * step.signum()).max(0) as usize;
        Ok((begin, distance.div_ceil(step.unsigned_abs().min(1 << 30) as usize)))
    }
}

fn has(mask: i32, entry: usize) -> bool {
    mask >> entry & 1 != 0
}

impl Notation for Strides {
    type Options = StridedSliceOptions;
    const OPERANDS: usize = 3;

    fn new(options: &StridedSliceOptions) -> Self {
        let StridedSliceOptions {
            begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask, ..
        } = *options;
        let end_is_offset = options.end_is_offset.into();
        Self { begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask, end_is_offset }
    }

    fn region(&self, input: &Shape, operands: [Integers; 3]) -> Result<Region> {
        const TOO_MANY: &str = "the slice has more entries than the input has axes";
        let entries = operands[0].len();
        require(
            operands.iter().all(|list| list.len() == entries),
            "the bounds and strides differ in length",
        )?;
        require(entries < 32, TOO_MANY)?;
        let count = |mask: i32| (0..entries).filter(|&entry| has(mask, entry)).count();
        require(count(self.ellipsis_mask) <= 1, "the slice has more than one ellipsis")?;
        let unnamed = input.len().checked_sub(count(!(self.ellipsis_mask | self.new_axis_mask)));
        let mut unnamed = unnamed.ok_or(Cause::Invalid(TOO_MANY))?;

        let (mut region, mut axis) = (Region::default(), 0);
        // Without an ellipsis, one is implied at the end.
        for entry in 0..=entries {
            if entry == entries || has(self.ellipsis_mask, entry) {
                for _ in 0..core::mem::take(&mut unnamed) {
                    region.take(0, input[axis], 1, input.stride(axis))?;
                    region.shape.push(input[axis])?;
                    axis += 1;
                }
            } else if has(self.new_axis_mask, entry) {
                region.shape.push(1)?;
            } else {
                let bounds = operands.map(|list| list.get(entry));
                let (first, len) = self.range(entry, bounds, input[axis] as i64)?;
                region.take(first, len, bounds[2], input.stride(axis))?;
                if !has(self.shrink_axis_mask, entry) {
                    region.shape.push(len)?;
                }
                axis += 1;
            }
        }
        Ok(region)
    }
}

/// The region, if all that describes it is constant.
fn fixed_region<N: Notation>(options: &N::Options, inputs: &dyn Inputs) -> Result<Option<Region>> {
    let mut operands = [Integers::default(); 3];
    for (operand, index) in operands.iter_mut().zip(1..=N::OPERANDS) {
        let tensor = inputs.input(index)?;
        if tensor.data.is_none() {
            return Ok(None);
        }
        *operand = Integers::of(&tensor)?;
    }
    N::new(options).region(&inputs.input(0)?.shape, operands).map(Some)
}

pub fn shape(_: &(), inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    let shape = match fixed_region::<Sizes>(&(), inputs)? {
        Some(region) => region.shape,
        None => {
            inputs.input(2)?.integers().and_then(Shape::from_signed).or_else(|_| inputs.declared_output(0))?
        }
    };
    outputs(inputs.input(0)?.dtype, shape)
}

pub fn strided_shape(options: &StridedSliceOptions, inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    let region = fixed_region::<Strides>(options, inputs)?;
    outputs(
        inputs.input(0)?.dtype,
        region.map_or_else(|| inputs.declared_output(0), |region| Ok(region.shape))?,
    )
}

pub fn lower_fixed<N: Notation>(options: &N::Options, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let region = fixed_region::<N>(options, node)?.ok_or(Cause::Declined)?;
    super::view(region.start, &region.walk, node, plan)
}

plan_data! {
    /// A region that is found anew at each invocation.
    pub struct Bounds {
        notation: Span,
        operands: [IntegerOperand; 3],
        dims: [u32; MAX_RANK],
        rank: u32,
    }

    pub struct MovingParams {
        bounds: Bounds,
        elements: u32,
        element_bytes: u32,
    }
}

impl Bounds {
    /// Refers to the operands of `node`, for the next step.
    pub fn new<N: Notation>(options: &N::Options, node: &Node, plan: &mut PlanBuilder) -> Result<Self> {
        let (shape, mut operands) = (node.input(0)?.shape, [IntegerOperand::default(); 3]);
        for (operand, index) in operands.iter_mut().zip(1..=N::OPERANDS) {
            *operand = IntegerOperand::new(&node.input(index)?, plan)?;
        }
        let notation = plan.list(bytemuck::bytes_of(&N::new(options)))?;
        Ok(Self { notation, operands, dims: shape.stored(), rank: shape.len() as u32 })
    }

    pub fn region<N: Notation>(&self, reader: Reader) -> Result<Region> {
        let shape = Shape::new(self.dims.iter().take(self.rank as usize).map(|&dim| dim as usize))?;
        let [begins, ends, strides] = self.operands.map(|operand| operand.open(reader));
        let notation = bytemuck::try_pod_read_unaligned(reader.get(self.notation)?).unwrap_or(N::zeroed());
        notation.region(&shape, [begins?, ends?, strides?])
    }
}

pub fn lower_moving<N: Notation>(options: &N::Options, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let (input, output) = (node.input(0)?, node.output(0)?);
    let params = MovingParams {
        bounds: Bounds::new::<N>(options, node, plan)?,
        elements: output.elements() as u32,
        element_bytes: output.element_bytes()? as u32,
    };
    let spec = StepSpec::new(plan.value(&input)?, plan.output(&output)?, Rows::new(output.elements(), 6));
    plan.emit::<Moving<N>>(params, spec)
}

pub struct Moving<N>(PhantomData<N>);

impl<N: Notation> Routine for Moving<N> {
    type Params = MovingParams;

    fn run(params: &MovingParams, piece: &mut Piece) -> Result<()> {
        let (rows, backend) = (piece.rows.clone(), piece.backend);
        piece.open::<u8, u8>(|Operands { input, output, reader, .. }| {
            let Region { start, walk, shape } = params.bounds.region::<N>(reader)?;
            refuse(shape.elements() != params.elements as usize, "a slice whose size changes at run time")?;
            Strided::new(input, params.element_bytes as usize, walk.axes(), start)
                .copy(backend, rows, output);
            Ok(())
        })
    }
}
