//! Operands that a routine finds through its parameters, when their type or number varies.

use super::prelude::*;
use crate::arena::Reader;

plan_data! {
    /// Indices or sizes of any integer type, which may be computed at run time.
    #[derive(Default)]
    pub struct IntegerOperand {
        data: Span,
        width: u32,
    }
}

impl IntegerOperand {
    /// Refers to `tensor`, for the next step.
    pub fn new(tensor: &TensorInfo, plan: &mut PlanBuilder) -> Result<Self> {
        Ok(Self { width: Integers::width_of(tensor.dtype)? as u32, data: plan.read(tensor)? })
    }

    pub fn open<'a>(&self, reader: Reader<'a>) -> Result<Integers<'a>> {
        Ok(Integers::new(reader.get(self.data)?, self.width as usize))
    }
}

/// Stores `value` as an integer that fills `bytes`, of which there are at most 8.
#[inline]
pub fn store_integer(value: i64, bytes: &mut [u8]) {
    match bytes.as_mut_array() {
        Some(word) => *word = (value as i32).to_le_bytes(),
        None => bytes.iter_mut().zip(value.to_le_bytes()).for_each(|(byte, value)| *byte = value),
    }
}

plan_data! {
    /// Any number of operands. They are linked, because prepare has no room to collect them.
    #[derive(Default)]
    pub struct Chain {
        first: Span,
    }

    struct Link {
        operand: [Span; 2],
        rest: Chain,
    }
}

impl Chain {
    /// Puts an operand in front: its data, and a table that goes with it.
    pub fn prepend(&mut self, data: Span, table: Span, plan: &mut PlanBuilder) -> Result<()> {
        self.first = plan.list(&[Link { operand: [data, table], rest: *self }])?;
        Ok(())
    }

    /// Visits the data and the table of each operand.
    pub fn for_each(mut self, reader: Reader, mut visit: impl FnMut(Span, Span) -> Result<()>) -> Result<()> {
        while let [Link { operand: [data, table], rest }] = *reader.get(self.first)? {
            visit(data, table)?;
            self = rest;
        }
        Ok(())
    }
}
