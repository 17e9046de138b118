//! Functions of one quantized value in the reference's integer arithmetic.

use super::domain::{self, Domain};
use crate::ops::activation::saturate;
use crate::ops::approximate::inverse_root;
use crate::ops::number::Integer;
use crate::ops::prelude::*;
use crate::ops::unary::{self, Function};

/// A function from steps above the input's zero point to steps above the output's.
pub trait Curve: Plain {
    type Options;

    /// Takes the two scales.
    fn new(options: &Self::Options, input: f64, output: f64) -> Result<Self>;
    fn at(&self, x: i32) -> i32;
}

/// A [`Curve`] on stored values.
pub struct On<C, T>(PhantomData<(C, T)>);

/// What [`On`] keeps.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, packed)]
pub struct Placed<C> {
    zero_points: [i32; 2],
    curve: C,
}

impl<C: Curve, T: Element> Function for On<C, T> {
    type Options = C::Options;
    type Params = Placed<C>;
    type In = T;
    type Out = T;

    fn prepare(options: &C::Options, input: &TensorInfo, output: &TensorInfo) -> Result<Placed<C>> {
        let (input, output) = (input.affine()?, output.affine()?);
        let curve = C::new(options, input.scale.into(), output.scale.into())?;
        Ok(Placed { zero_points: [input.zero_point, output.zero_point], curve })
    }

    #[inline]
    fn apply(&Placed { zero_points: [from, to], curve }: &Placed<C>, value: T) -> T {
        saturate(curve.at(value.to_i32() - from).saturating_add(to))
    }
}

plan_data! {
    pub struct Abs {
        slope: Multiplier,
    }

    pub struct LeakyRelu {
        above: Multiplier,
        below: Multiplier,
        /// -1 if the slope below zero is negative, or else 1.
        sign: i32,
    }

    pub struct Rsqrt {
        factor: Multiplier,
    }

    pub struct HardSwish {
        /// From 1/128 of an input step to the gate's unit, 3/32768, and to an output step.
        to_gate: Multiplier,
        to_output: Multiplier,
    }
}

impl Curve for Abs {
    type Options = ();

    fn new(_: &(), input: f64, output: f64) -> Result<Self> {
        Ok(Self { slope: Multiplier::new(input / output)? })
    }

    #[inline]
    fn at(&self, x: i32) -> i32 {
        self.slope.apply(x.abs())
    }
}

impl Curve for LeakyRelu {
    type Options = LeakyReluOptions;

    fn new(options: &LeakyReluOptions, input: f64, output: f64) -> Result<Self> {
        Ok(Self {
            above: Multiplier::new(input / output)?,
            below: Multiplier::new(input * f64::from(options.alpha.abs()) / output)?,
            sign: if options.alpha < 0.0 { -1 } else { 1 },
        })
    }

    #[inline]
    fn at(&self, x: i32) -> i32 {
        if x >= 0 { self.above.apply(x) } else { self.below.apply(x).wrapping_mul(self.sign) }
    }
}

impl Curve for Rsqrt {
    type Options = ();

    fn new(_: &(), input: f64, output: f64) -> Result<Self> {
        Ok(Self { factor: Multiplier::new(1.0 / (libm::sqrt(input) * output))? })
    }

    fn at(&self, x: i32) -> i32 {
        const FRACTION_BITS: i32 = 20;
        if x <= 0 {
            return i32::MAX;
        }
        self.factor.shifted(-FRACTION_BITS).apply(inverse_root(x).shifted(FRACTION_BITS).apply(1))
    }
}

/// Lowers a root, which an input below zero makes fail.
pub fn lower_root<F>(_: &(), node: &Node, plan: &mut PlanBuilder) -> Result<()>
where
    F: Function<Options = (), In: Element + Integer, Out: Element>,
{
    let input = node.input(0)?;
    if input.zero_point()? > F::In::LOWEST.to_i32() {
        domain::check::<F::In>(Domain::NotNegative, &input, plan)?;
    }
    unary::lower_quantized::<F>(&(), node, plan)
}

impl Curve for HardSwish {
    type Options = ();

    fn new(_: &(), input: f64, output: f64) -> Result<Self> {
        let fine = input / 128.0;
        let to_output = Multiplier::new(fine / output)?;
        refuse(to_output.right_shift < 0, "an output step of 1/128 of the input's or less")?;
        Ok(Self { to_gate: Multiplier::new(fine / (3.0 / 32768.0))?, to_output })
    }

    /// All in 16 bits.
    fn at(&self, x: i32) -> i32 {
        let times = |value: i32, by: Multiplier| (value * by.short_mantissa() + (1 << 14)) >> 15;
        let doubled = |value: i32, times: i32| i32::from(saturate::<i16>(value << times.min(16)));
        let (fine, shift) = (x << 7, self.to_gate.right_shift);
        let gate = match shift {
            ..0 => doubled(times(doubled(fine, -shift - 1), self.to_gate), 1),
            _ => fixed_point::shift_right(times(fine, self.to_gate), shift.cast_unsigned()),
        };
        let gated = ((gate + (1 << 15)) >> 1) * times(fine, self.to_output) / (1 << 15);
        fixed_point::shift_right(gated, self.to_output.right_shift.cast_unsigned())
    }
}
