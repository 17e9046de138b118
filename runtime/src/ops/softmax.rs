//! SOFTMAX over the last axis.

use super::activation::saturate;
use super::number::{Number, greater};
use super::prelude::*;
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
            backend.vectorized(
                #[inline(always)]
                |math| {
                    for (input, output) in input.chunks_exact(depth).zip(output.chunks_exact_mut(depth)) {
                        let max = f32::fold(input, f32::MIN, greater);
                        output.iter_mut().zip(input).for_each(|(power, x)| *power = (x - max) * params.beta);
                    }
                    // All rows at once, since they may be shorter than a vector.
                    for power in &mut *output {
                        *power = math.exp(*power);
                    }
                    for output in output.chunks_exact_mut(depth) {
                        let scale = 1.0 / f32::fold(output, 0.0, |sum, exp| sum + exp);
                        output.iter_mut().for_each(|exp| *exp *= scale);
                    }
                },
            );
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

    /// Stores the result for every difference, or nothing if computing those of `node` is cheaper.
    pub fn tabulate(&self, node: &Node, plan: &mut PlanBuilder) -> Result<Span> {
        let worth_a_table = node.input(0)?.elements() >= if plan.tables_are_cheap() { 64 } else { 1024 };
        plan.table(if worth_a_table { 256 } else { 0 }, |table| {
            table.iter_mut().zip(0..=u8::MAX).for_each(|(entry, difference)| *entry = self.of(difference));
            Ok(())
        })
    }

    /// [`Exponential::of`], from the `table` if there is one.
    #[inline(always)]
    pub fn look_up(&self, table: &[i32], difference: u8) -> i32 {
        table.first_chunk::<256>().map_or_else(|| self.of(difference), |table| table[usize::from(difference)])
    }

    /// `e^(-beta * difference)` as Q0.
    #[inline(never)]
    fn of(&self, difference: u8) -> i32 {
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
    let table = exponential.tabulate(node, plan)?;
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
        let (depth, backend) = (params.depth as usize, piece.backend);
        piece.open::<In, Out>(|Operands { input, output, reader, .. }| {
            let table = reader.get::<i32>(params.table)?;
            for (input, output) in input.chunks_exact(depth).zip(output.chunks_exact_mut(depth)) {
                match table.first_chunk::<256>() {
                    Some(table) if cfg!(hosted) => backend.vectorized_for::<Out>(
                        #[inline(always)]
                        |_| normalize::<_, _, 64>(input, output, |difference| table[usize::from(difference)]),
                    ),
                    _ => normalize::<_, _, 1>(input, output, |difference| {
                        params.exponential.look_up(table, difference)
                    }),
                }
            }
            Ok(())
        })
    }
}

/// Computes one row. Looking up `N` exponentials at a time lets the arithmetic after that vectorize.
#[inline(always)]
fn normalize<In: Element, Out: Element, const N: usize>(
    input: &[In],
    output: &mut [Out],
    exponential: impl Fn(u8) -> i32,
) {
    let max = input.iter().copied().fold(In::LOWEST, greater).to_i32();
    let exponential = |value: &In| exponential((max - value.to_i32()) as u8).cast_unsigned();
    // Nothing here is negative, which makes each rounding an addition and a shift.
    let terms = input.iter().map(|value| (exponential(value) + (1 << (SUM_BITS - 1))) >> SUM_BITS);
    let sum = terms.map(u64::from).sum::<u64>().min(i32::MAX as u64) as i32;
    let (scale, shift) = fixed_point::reciprocal(sum, SUM_BITS as i32);
    let shift = (shift + 31 - 8 * size_of::<Out>() as i32).min(32).cast_unsigned();
    let mut found = [0; N];
    for (input, output) in input.chunks(N).zip(output.chunks_mut(N)) {
        found.iter_mut().zip(input).for_each(|(exp, value)| *exp = exponential(value));
        for (output, &exp) in output.iter_mut().zip(&found) {
            let halves = (u64::from(scale.cast_unsigned()) * u64::from(exp) + (1 << 30)) >> 31;
            let steps = ((halves as u32 >> (shift - 1)) + 1) >> 1;
            *output = saturate(steps.cast_signed() + Out::LOWEST.to_i32());
        }
    }
}
