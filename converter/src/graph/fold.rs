//! Constant folding. The runtime does the arithmetic, on a model of the one node.

use bytes::Bytes;
use flatling_runtime::{Cause, Interpreter, Operator};

use super::{Graph, Node, Value, ValueId};
use crate::export::export;
use crate::limits::{FOLDED_BYTES, Work};
use crate::{Error, Result, plan_for_host};

impl Graph {
    /// New constants for the results of `node`, if they can be computed now.
    pub(crate) fn fold(&mut self, node: &Node) -> Result<Option<Vec<ValueId>>> {
        if let Some(constant) = self.fold_shape(node)? {
            return Ok(Some(vec![constant]));
        }
        let is_empty = |&output: &ValueId| self[output].shape.elements() == 0;
        if node.builtin().is_some() && !self.touches_state(node) && node.outputs.iter().all(is_empty) {
            let empty = |&output: &ValueId| {
                self.add_value(Value { data: Some(Bytes::new()), ..self[output].clone() })
            };
            return Ok(Some(node.outputs.iter().map(empty).collect()));
        }
        let bytes = |id: ValueId| self[id].info(0).bytes().unwrap_or(usize::MAX);
        let size_in = node.operands().map(bytes).fold(0, usize::saturating_add);
        let size_out = node.outputs.iter().copied().map(bytes).fold(0, usize::saturating_add);
        // Folding DEQUANTIZE would undo the compression of the weights.
        if matches!(node.builtin(), None | Some(Operator::Dequantize))
            || node.operands().any(|input| self[input].data.is_none())
            || self.touches_state(node)
            || size_out > size_in.max(FOLDED_BYTES)
        {
            return Ok(None);
        }
        self.budget.spend(Work::Products(self.products(node)))?;
        let results = match self.evaluate(node) {
            Ok(results) => results,
            // A later pass may still remove the node, or turn it into something that runs.
            Err(Error::Runtime(error)) if matches!(error.cause, Cause::NoKernel { .. }) => return Ok(None),
            Err(Error::Runtime(error)) => {
                return Err(Error::Node { node: self.describe(node), cause: error.cause });
            }
            Err(other) => return Err(other),
        };
        let constants = node.outputs.iter().zip(results).map(|(&output, data)| {
            let constant = Value { data: Some(data), ..self[output].clone() };
            self.add_value(constant)
        });
        Ok(Some(constants.collect()))
    }

    /// Roughly how much arithmetic a node takes.
    fn products(&self, node: &Node) -> usize {
        let shape = |index| node.optional(index).map(|input| self[input].shape).unwrap_or_default();
        let sizes = |ids: &mut dyn Iterator<Item = ValueId>| ids.map(|id| self[id].shape.elements()).sum();
        let (read, written): (usize, usize) =
            (sizes(&mut node.operands()), sizes(&mut node.outputs.iter().copied()));
        let times = |count: usize, each: usize| count.saturating_mul(each).saturating_add(read);
        match node.builtin() {
            Some(Operator::Reshape(_)) => 0,
            Some(Operator::Conv2d(_) | Operator::FullyConnected(_)) => times(written, shape(1).stride(0)),
            Some(Operator::DepthwiseConv2d(_)) => times(written, shape(1).outer(3)),
            Some(Operator::TransposeConv(_)) => times(shape(2).outer(3), shape(1).elements()),
            Some(Operator::BatchMatmul(options)) => {
                let depth = shape(0).iter().rev().nth(options.transpose_left.into()).copied();
                times(written, depth.unwrap_or(1))
            }
            Some(Operator::AveragePool2d(pool) | Operator::MaxPool2d(pool) | Operator::L2Pool2d(pool)) => {
                let window = (pool.width as usize).saturating_mul(pool.height as usize);
                times(written, window.min(shape(0).outer(3)))
            }
            Some(Operator::LocalResponseNormalization(options)) => {
                times(written, 2 * (options.radius as usize).min(shape(0).innermost()))
            }
            _ => times(written, 1),
        }
    }

    /// The result of a node that only asks for its input's shape, which is always known.
    fn fold_shape(&mut self, node: &Node) -> Result<Option<ValueId>> {
        let Some(shape) = node.optional(0).map(|input| self[input].shape) else { return Ok(None) };
        let numbers = match node.builtin() {
            Some(Operator::Shape(_)) => self.indices(&shape)?,
            Some(Operator::Rank) => self.scalar(shape.len() as i32),
            _ => return Ok(None),
        };
        self.cast(numbers, self[node.outputs[0]].dtype).map(Some)
    }

    /// The bytes of the results of a node whose operands are constants.
    pub(crate) fn evaluate(&self, node: &Node) -> Result<Vec<Bytes>> {
        if let Some(Operator::Reshape(_)) = node.builtin() {
            return Ok(self[node.input(0)].data.iter().cloned().collect());
        }
        let model = export(&self.outline(&[node], &[], &node.outputs).into())?;
        let plan = plan_for_host(&model)?;
        let mut arena = plan.arena();
        let mut interpreter = Interpreter::new(plan.program(), &mut arena)?;
        interpreter.invoke()?;
        (0..node.outputs.len())
            .map(|index| Ok(Bytes::copy_from_slice(interpreter.output(index)?.as_bytes())))
            .collect()
    }
}
