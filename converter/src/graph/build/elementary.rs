//! Elementary functions and kinds of division that the format has no operator for.

use super::math::Binary;
use crate::Result;
use crate::graph::{Function, Graph, Operator, ValueId};

/// A function of each float element. Those that pass through zero lose digits near it, but for the angles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "they have their usual names")]
pub enum Elementary {
    Acos,
    Acosh,
    Asin,
    Asinh,
    Atan,
    Atanh,
    Cosh,
    Expm1,
    Log1p,
    Sinh,
    Tan,
}

impl Graph {
    /// `function` of each element of a float `x`.
    pub fn elementary(&mut self, x: ValueId, function: Elementary) -> Result<ValueId> {
        use Elementary::*;
        match function {
            Acos => self.other_leg(x).and_then(|leg| self.angle(leg, x)),
            Asin => self.other_leg(x).and_then(|leg| self.angle(x, leg)),
            Atan => self.number_like(1.0, x).and_then(|one| self.angle(x, one)),
            Acosh => self.log_of_root_sum(x, -1.0),
            Asinh => {
                // The sum would cancel for negative inputs.
                let (size, sign) = (self.add(Operator::Abs, &[x])?, self.add(Operator::Sign, &[x])?);
                let result = self.log_of_root_sum(size, 1.0)?;
                self.times(result, sign)
            }
            Atanh => {
                let (above, below) = (self.log_of_one_plus(x, 1.0)?, self.log_of_one_plus(x, -1.0)?);
                let twice = self.minus(above, below)?;
                self.scale_shift(twice, 0.5, 0.0)
            }
            Cosh => self.hyperbolic(x, Self::plus),
            Sinh => self.hyperbolic(x, Self::minus),
            Expm1 => self.activate(x, Function::Exp).and_then(|power| self.scale_shift(power, 1.0, -1.0)),
            Log1p => self.log_of_one_plus(x, 1.0),
            Tan => {
                let (sine, cosine) = (self.add(Operator::Sin, &[x])?, self.add(Operator::Cos, &[x])?);
                self.divide(sine, cosine)
            }
        }
    }

    /// The angle of the point `(x, y)`. LiteRT's ATAN2 does not broadcast, so this does.
    pub fn angle(&mut self, y: ValueId, x: ValueId) -> Result<ValueId> {
        let shape = self[y].shape.broadcast(&self[x].shape)?;
        let inputs = [self.broadcast_to(y, &shape)?, self.broadcast_to(x, &shape)?];
        self.add(Operator::Atan2, &inputs)
    }

    fn hyperbolic(&mut self, x: ValueId, combine: Binary) -> Result<ValueId> {
        let negated = self.add(Operator::Neg, &[x])?;
        let (rising, falling) = (self.activate(x, Function::Exp)?, self.activate(negated, Function::Exp)?);
        let twice = combine(self, rising, falling)?;
        self.scale_shift(twice, 0.5, 0.0)
    }

    /// `sqrt(1 - x^2)`.
    fn other_leg(&mut self, x: ValueId) -> Result<ValueId> {
        let factors = [self.scale_shift(x, 1.0, 1.0)?, self.scale_shift(x, -1.0, 1.0)?];
        let square = self.times(factors[0], factors[1])?;
        self.add(Operator::Sqrt, &[square])
    }

    /// `ln(x + sqrt(x^2 + offset))`.
    fn log_of_root_sum(&mut self, x: ValueId, offset: f32) -> Result<ValueId> {
        let square = self.times(x, x)?;
        let shifted = self.scale_shift(square, 1.0, offset)?;
        let root = self.add(Operator::Sqrt, &[shifted])?;
        let sum = self.plus(x, root)?;
        self.add(Operator::Log, &[sum])
    }

    /// `ln(1 + scale * x)`.
    fn log_of_one_plus(&mut self, x: ValueId, scale: f32) -> Result<ValueId> {
        let sum = self.scale_shift(x, scale, 1.0)?;
        self.add(Operator::Log, &[sum])
    }

    /// One over `x`.
    pub fn reciprocal(&mut self, x: ValueId) -> Result<ValueId> {
        let one = self.number_like(1.0, x)?;
        self.divide(one, x)
    }

    /// The quotient, or zero where the divisor is. No infinity is computed, since it would have no range.
    pub fn divide_or_zero(&mut self, dividend: ValueId, divisor: ValueId) -> Result<ValueId> {
        let (zero, one) = (self.number_like(0.0, divisor)?, self.number_like(1.0, divisor)?);
        let is_zero = self.add(Operator::Equal, &[divisor, zero])?;
        let (dividend, divisor) =
            (self.select(is_zero, zero, dividend)?, self.select(is_zero, one, divisor)?);
        self.divide(dividend, divisor)
    }

    /// What is left of a division, with the sign of the divisor.
    pub fn modulo(&mut self, dividend: ValueId, divisor: ValueId) -> Result<ValueId> {
        self.add(Operator::FloorMod, &[dividend, divisor])
    }

    /// What is left of a division, with the sign of the dividend.
    pub fn remainder(&mut self, dividend: ValueId, divisor: ValueId) -> Result<ValueId> {
        let sizes = [self.add(Operator::Abs, &[dividend])?, self.add(Operator::Abs, &[divisor])?];
        let (size, sign) = (self.modulo(sizes[0], sizes[1])?, self.add(Operator::Sign, &[dividend])?);
        self.times(size, sign)
    }
}
