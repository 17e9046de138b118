//! Activation functions, including those that the format has no operator for.

use flatling_schema::options::{GeluOptions, LeakyReluOptions};

use crate::Result;
use crate::graph::{Graph, Op, Operator, ValueId};

/// A function that is applied to each element.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "each variant's formula names its fields")]
pub enum Function {
    /// `x`
    Linear,
    /// `max(x, 0)`
    Relu,
    /// `clip(x, 0, 6)`
    Relu6,
    /// `1 / (1 + exp(-x))`
    Sigmoid,
    /// `tanh(x)`
    Tanh,
    /// `exp(x)`
    Exp,
    /// The error function.
    Erf,
    /// `x > 0 ? x : alpha * x`
    LeakyRelu(f32),
    /// `x > 0 ? x : alpha * (exp(x) - 1)`
    Elu(f32),
    /// `x > 0 ? x : alpha * (exp(x / alpha) - 1)`
    Celu(f32),
    /// `scale * elu(x, alpha)`
    Selu { alpha: f32, scale: f32 },
    /// `log(1 + exp(x))`
    Softplus,
    /// `x / (1 + |x|)`
    Softsign,
    /// `x * sigmoid(x)`
    Silu,
    /// `x * tanh(softplus(x))`
    Mish,
    /// `log(sigmoid(x))`
    LogSigmoid,
    /// `clip(slope * x + offset, 0, 1)`
    HardSigmoid { slope: f32, offset: f32 },
    /// `x * relu6(x + 3) / 6`
    HardSwish,
    /// `clip(x, -1, 1)`
    HardTanh,
    /// `x` times the normal distribution function, or its `approximate` form with tanh.
    Gelu { approximate: bool },
    /// `x > threshold ? x : value`
    Threshold { threshold: f32, value: f32 },
    /// `|x| > threshold ? x : 0`
    HardShrink(f32),
    /// `x - clip(x, -threshold, threshold)`
    SoftShrink(f32),
    /// `x - tanh(x)`
    TanhShrink,
}

impl Function {
    /// SELU with the constants that make it self-normalizing.
    pub const SELU: Self = Self::Selu { alpha: 1.673_263_2, scale: 1.050_701 };
}

impl Graph {
    /// `function` of each element of a float `x`.
    pub fn activate(&mut self, x: ValueId, function: Function) -> Result<ValueId> {
        use Function::*;
        match function {
            Linear => Ok(x),
            Relu | LeakyRelu(0.0) | Threshold { threshold: 0.0, value: 0.0 } => {
                self.add(Operator::Relu, &[x])
            }
            Relu6 => self.add(Operator::Relu6, &[x]),
            Sigmoid => self.add(Operator::Logistic, &[x]),
            Tanh => self.add(Operator::Tanh, &[x]),
            Exp => self.add(Operator::Exp, &[x]),
            Erf if self[x].data.is_some() => self.expand_erf(x),
            Erf => self.add(Op::Erf, &[x]),
            HardSwish => self.add(Operator::HardSwish, &[x]),
            LeakyRelu(alpha) => self.add(Operator::LeakyRelu(LeakyReluOptions { alpha }), &[x]),
            Gelu { approximate } => self.add(Operator::Gelu(GeluOptions { approximate }), &[x]),
            HardTanh => self.clip(x, -1.0, 1.0),
            Elu(alpha) => self.activate(x, Selu { alpha, scale: 1.0 }),
            Selu { alpha, scale } => {
                // Below zero only ELU counts, and a leaky ReLU corrects its slope there.
                let mut elu = self.add(Operator::Elu, &[x])?;
                if alpha != 1.0 {
                    elu = self.activate(elu, LeakyRelu(alpha))?;
                }
                self.scale_shift(elu, scale, 0.0)
            }
            Celu(alpha) => {
                self.require(alpha > 0.0, "the alpha of CELU must be positive")?;
                let scaled = self.scale_shift(x, alpha.recip(), 0.0)?;
                self.activate(scaled, Selu { alpha: 1.0, scale: alpha })
            }
            Softplus => {
                // The sigmoid of |x| is at least a half, so nothing overflows or vanishes.
                let size = self.add(Operator::Abs, &[x])?;
                let sigmoid = self.activate(size, Sigmoid)?;
                let (log, relu) = (self.add(Operator::Log, &[sigmoid])?, self.activate(x, Relu)?);
                self.minus(relu, log)
            }
            LogSigmoid => {
                let negated = self.scale_shift(x, -1.0, 0.0)?;
                let softplus = self.activate(negated, Softplus)?;
                self.scale_shift(softplus, -1.0, 0.0)
            }
            Softsign => {
                let size = self.add(Operator::Abs, &[x])?;
                let divisor = self.scale_shift(size, 1.0, 1.0)?;
                self.divide(x, divisor)
            }
            Silu => {
                let gate = self.activate(x, Sigmoid)?;
                self.times(x, gate)
            }
            Mish => {
                let softplus = self.activate(x, Softplus)?;
                let gate = self.activate(softplus, Tanh)?;
                self.times(x, gate)
            }
            HardSigmoid { slope, offset } => {
                let line = self.scale_shift(x, 6.0 * slope, 6.0 * offset)?;
                let clipped = self.activate(line, Relu6)?;
                self.scale_shift(clipped, 1.0 / 6.0, 0.0)
            }
            Threshold { threshold, value } => self.keep_above(x, x, threshold, value),
            HardShrink(threshold) => {
                let size = self.add(Operator::Abs, &[x])?;
                self.keep_above(x, size, threshold, 0.0)
            }
            SoftShrink(threshold) => {
                let clipped = self.clip(x, -threshold, threshold)?;
                self.minus(x, clipped)
            }
            TanhShrink => {
                let tanh = self.activate(x, Tanh)?;
                self.minus(x, tanh)
            }
        }
    }

    /// The error function to within 4e-6, as the tanh of a polynomial that was fitted by least squares.
    pub(crate) fn expand_erf(&mut self, x: ValueId) -> Result<ValueId> {
        self.tanh_of_odd_powers(x, &[1.128_359_5, 0.102_924_99, -4.864_048e-4, -4.195_012e-4, 3.278_027e-5])
    }

    /// `tanh(a x + b x^3 + ...)`, given two or more coefficients.
    pub(crate) fn tanh_of_odd_powers(&mut self, x: ValueId, coefficients: &[f32]) -> Result<ValueId> {
        let square = self.times(x, x)?;
        let mut sum = self.scalar(coefficients[coefficients.len() - 1]);
        for &coefficient in coefficients.iter().rev().skip(1) {
            let product = self.times(square, sum)?;
            sum = self.scale_shift(product, 1.0, coefficient)?;
        }
        let odd = self.times(x, sum)?;
        self.activate(odd, Function::Tanh)
    }

    /// `x` where `measure` is above `threshold`, and `otherwise` elsewhere.
    fn keep_above(
        &mut self,
        x: ValueId,
        measure: ValueId,
        threshold: f32,
        otherwise: f32,
    ) -> Result<ValueId> {
        let (threshold, otherwise) = (self.scalar(threshold), self.scalar(otherwise));
        let is_above = self.add(Operator::Greater, &[measure, threshold])?;
        self.select(is_above, x, otherwise)
    }

    /// `x > 0 ? x : alpha * x`, where `alpha` broadcasts to the shape of `x`.
    pub fn prelu(&mut self, x: ValueId, alpha: ValueId) -> Result<ValueId> {
        match self[alpha].elements() {
            Some(&[slope]) if self[alpha].shape.len() <= self[x].shape.len() => {
                self.activate(x, Function::LeakyRelu(slope))
            }
            _ => self.add(Operator::Prelu, &[x, alpha]),
        }
    }
}
