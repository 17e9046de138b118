//! SOFTMAX over the last axis.

use super::activation::saturate;
use super::prelude::*;
use super::real;
use super::sigmoid::require_fixed_output;
pub use super::unary::shape;

/// A step with one row for each vector along the last axis, and that vector's length.
pub fn rows_of_last_axis(node: &Node, cost: usize, plan: &mut PlanBuilder) -> Result<(StepSpec, u32)> {
    let input = node.input(0)?;
    let depth = input.shape.innermost();
    let rows = Rows::new(input.elements().checked_div(depth).unwrap_or(0), depth.saturating_mul(cost));
    Ok((StepSpec::new(plan.value(&input)?, plan.output(&node.output(0)?)?, rows), depth as u32))
}

plan_data! {
    pub struct FloatParams {
        depth: u32,
        beta: f32,
    }
}

pub fn lower_float(options: &SoftmaxOptions, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let (spec, depth) = rows_of_last_axis(node, 100, plan)?;
    plan.emit::<Float>(FloatParams { depth, beta: options.beta }, spec)
}

pub struct Float;

impl Routine for Float {
    type Params = FloatParams;

    fn reads(params: &FloatParams, rows: Range<usize>) -> Option<Range<usize>> {
        Some(scaled(rows, params.depth as usize * size_of::<f32>()))
    }

    fn run(params: &FloatParams, piece: &mut Piece) -> Result<()> {
        let (depth, backend) = (params.depth as usize, piece.backend);
        piece.open::<f32, f32>(|Operands { input, output, .. }| {
            for (input, output) in input.chunks_exact(depth).zip(output.chunks_exact_mut(depth)) {
                let max = real::fold(input, f32::MIN, real::greater);
                output.iter_mut().zip(input).for_each(|(power, x)| *power = (x - max) * params.beta);
            }
            // All rows at once, since they may be shorter than a vector.
            real::apply_in_place(backend, output, real::exp);
            for output in output.chunks_exact_mut(depth) {
                let sum = real::fold(output, 0.0, |sum, exp| sum + exp);
                output.iter_mut().for_each(|exp| *exp /= sum);
            }
            Ok(())
        })
    }
}

/// Differences from the maximum are Q5, and sums of exponentials Q12.
const DIFFERENCE_BITS: u32 = 5;
const SUM_BITS: u32 = 12;

plan_data! {
    /// The exponential of the difference between two one-byte values.
    pub struct Exponential {
        pub to_q5: Multiplier,
        /// Beyond this difference the exponential counts as zero.
        pub radius: i32,
    }

    pub struct QuantizedParams {
        depth: u32,
        exponential: Exponential,
        /// The exponential of every difference, or nothing if computing them is cheaper.
        table: Span,
    }
}

impl Exponential {
    pub fn new(beta: f32, input: Affine) -> Result<Self> {
        let real = f64::from(beta) * f64::from(input.scale) * f64::from(1 << (31 - DIFFERENCE_BITS));
        let to_q5 = Multiplier::new(real.min(i32::MAX.into()))?;
        Ok(Self { to_q5, radius: to_q5.input_radius(DIFFERENCE_BITS) })
    }

    /// `e^(-beta * difference)` as Q0.
    #[inline(never)]
    pub fn of(&self, difference: u8) -> i32 {
        let difference = i32::from(difference);
        if difference > self.radius {
            0
        } else {
            fixed_point::exp_of_negative(self.to_q5.apply(-difference), DIFFERENCE_BITS)
        }
    }
}

pub fn lower_quantized<In: Element, Out: Element>(
    options: &SoftmaxOptions,
    node: &Node,
    plan: &mut PlanBuilder,
) -> Result<()> {
    let scale = 1.0 / (1u32 << (8 * size_of::<Out>())) as f32;
    require_fixed_output(&node.output(0)?, Affine { scale, zero_point: Out::LOWEST.to_i32() })?;
    let exponential = Exponential::new(options.beta, node.input(0)?.affine()?)?;
    let worth_a_table = node.input(0)?.elements() >= if plan.tables_are_cheap() { 64 } else { 1024 };
    let table = plan.table(if worth_a_table { 256 } else { 0 }, |table| {
        table.iter_mut().zip(0..=u8::MAX).for_each(|(entry, difference)| *entry = exponential.of(difference));
        Ok(())
    })?;
    let (spec, depth) = rows_of_last_axis(node, 100, plan)?;
    plan.emit::<Quantized<In, Out>>(QuantizedParams { depth, exponential, table }, spec)
}

/// From int8 or uint8 to either, or to int16.
pub struct Quantized<In, Out>(PhantomData<(In, Out)>);

impl<In: Element, Out: Element> Routine for Quantized<In, Out> {
    type Params = QuantizedParams;

    fn reads(params: &QuantizedParams, rows: Range<usize>) -> Option<Range<usize>> {
        Some(scaled(rows, params.depth as usize))
    }

    fn run(params: &QuantizedParams, piece: &mut Piece) -> Result<()> {
        let depth = params.depth as usize;
        piece.open::<In, Out>(|Operands { input, output, reader, .. }| {
            let table = reader.get::<i32>(params.table)?.first_chunk::<256>();
            for (input, output) in input.chunks_exact(depth).zip(output.chunks_exact_mut(depth)) {
                let max = input.iter().map(|value| value.to_i32()).fold(i32::MIN, i32::max);
                let exponentials = input.iter().map(|value| {
                    let difference = (max - value.to_i32()) as u8;
                    table.map_or_else(
                        || params.exponential.of(difference),
                        |table| table[usize::from(difference)],
                    )
                });
                // Nothing here is negative, which makes each rounding an addition and a shift.
                let terms =
                    exponentials.clone().map(|exp| (exp.cast_unsigned() + (1 << (SUM_BITS - 1))) >> SUM_BITS);
                let sum = terms.map(u64::from).sum::<u64>().min(i32::MAX as u64) as i32;
                let (scale, shift) = fixed_point::reciprocal(sum, SUM_BITS as i32);
                let shift = (shift + 31 - 8 * size_of::<Out>() as i32).min(32).cast_unsigned();
                for (output, exp) in output.iter_mut().zip(exponentials) {
                    let halves =
                        (u64::from(scale.cast_unsigned()) * u64::from(exp.cast_unsigned()) + (1 << 30)) >> 31;
                    let steps = ((halves as u32 >> (shift - 1)) + 1) >> 1;
                    *output = saturate(steps.cast_signed() + Out::LOWEST.to_i32());
                }
            }
            Ok(())
        })
    }
}
