//! Adding elements around the edges.

use flatling_schema::MirrorMode;
use flatling_schema::options::MirrorPadOptions;

use crate::Result;
use crate::graph::{Graph, Operator, ValueId};

impl Graph {
    /// `input` with zeros before and after each axis.
    pub fn pad(&mut self, input: ValueId, amounts: &[[usize; 2]]) -> Result<ValueId> {
        self.add_padding(Operator::Pad, input, amounts, None)
    }

    /// A float `input` with `fill` before and after each axis.
    pub fn pad_with(&mut self, input: ValueId, amounts: &[[usize; 2]], fill: f32) -> Result<ValueId> {
        if fill == 0.0 {
            return self.pad(input, amounts);
        }
        let fill = self.scalar(fill.clamp(f32::MIN, f32::MAX));
        self.add_padding(Operator::Padv2, input, amounts, Some(fill))
    }

    /// `input` with the one element of `fill` before and after each axis.
    pub fn pad_by(&mut self, input: ValueId, amounts: &[[usize; 2]], fill: ValueId) -> Result<ValueId> {
        if self[fill].data.as_ref().is_some_and(|data| data.iter().all(|&byte| byte == 0)) {
            return self.pad(input, amounts);
        }
        if let Some(&[fill]) = self[fill].elements() {
            return self.pad_with(input, amounts, fill);
        }
        let fill = self.reshape(fill, &[])?;
        self.add_padding(Operator::Padv2, input, amounts, Some(fill))
    }

    /// `input` with its mirror image before and after each axis.
    pub fn mirror_pad(
        &mut self,
        input: ValueId,
        amounts: &[[usize; 2]],
        mode: MirrorMode,
    ) -> Result<ValueId> {
        self.add_padding(Operator::MirrorPad(MirrorPadOptions { mode }), input, amounts, None)
    }

    fn add_padding(
        &mut self,
        operator: Operator,
        input: ValueId,
        amounts: &[[usize; 2]],
        fill: Option<ValueId>,
    ) -> Result<ValueId> {
        if amounts.iter().all(|&amount| amount == [0, 0]) {
            return Ok(input);
        }
        let amounts = self.margins(amounts)?;
        let inputs: Vec<_> = [input, amounts].into_iter().chain(fill).collect();
        self.rearrange(operator, &inputs)
    }

    /// Adds an int32 constant of what lies before and after each axis.
    pub(crate) fn margins(&mut self, amounts: &[[usize; 2]]) -> Result<ValueId> {
        let list = self.indices(amounts.as_flattened())?;
        self.reshape(list, &[amounts.len(), 2])
    }
}
