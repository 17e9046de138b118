//! Matrix products.

use flatling_schema::options::{BatchMatmulOptions, FullyConnectedOptions};

use crate::Result;
use crate::graph::{Graph, Operator, Reduction, TensorType, ValueId};

impl Graph {
    /// The product of `input`'s last axis with each row of `weights`, which are `[outputs, inputs]`.
    pub fn dense(&mut self, input: ValueId, weights: ValueId, bias: Option<ValueId>) -> Result<ValueId> {
        let (shape, matrix) = (self[input].shape, self[weights].shape);
        if matrix.len() != 2 || shape.last() != matrix.last() {
            return Err(self.invalid(format!("weights of shape {matrix} do not fit an input of {shape}")));
        }
        self.check_bias(bias, matrix[0])?;
        let options = FullyConnectedOptions { keep_dims: shape.len() != 2, ..Default::default() };
        Ok(self.add_node(Operator::FullyConnected(options), vec![Some(input), Some(weights), bias])?[0])
    }

    pub(super) fn check_bias(&self, bias: Option<ValueId>, channels: usize) -> Result<()> {
        let fits = bias.is_none_or(|bias| *self[bias].shape == [channels]);
        self.require(fits, "the bias is not one value for each output channel")
    }

    /// [`Graph::matmul`], after exchanging the last two axes of each operand that `is_transposed`.
    pub fn matmul_transposed(
        &mut self,
        mut operands: [ValueId; 2],
        is_transposed: [bool; 2],
    ) -> Result<ValueId> {
        let [left, right] = operands;
        if is_transposed == [false, true]
            && self[right].shape.len() == 2
            && self[right].elements::<f32>().is_some()
        {
            return self.dense(left, right, None);
        }
        for (operand, _) in operands.iter_mut().zip(is_transposed).filter(|(_, is_transposed)| *is_transposed)
        {
            let rows = self[*operand].shape.axis(-2)?;
            *operand = self.swap_axes(*operand, rows, rows + 1)?;
        }
        self.matmul(operands[0], operands[1])
    }

    /// The matrix product under NumPy's rules.
    pub fn matmul(&mut self, left: ValueId, right: ValueId) -> Result<ValueId> {
        let (left_shape, right_shape) = (self[left].shape, self[right].shape);
        match (&*left_shape, &*right_shape) {
            ([], _) | (_, []) => Err(self.invalid("a matrix product needs operands with dimensions")),
            (_, [_]) => {
                let column = self.expand_dims(right, 1)?;
                let product = self.matmul(left, column)?;
                self.pick(product, left_shape.len() - 1, 0)
            }
            ([.., _, depth], [.., other, _]) if depth != other => {
                Err(self
                    .invalid(format!("matrices of shapes {left_shape} and {right_shape} have no product")))
            }
            // The format has no product of plain integers.
            ([.., _, _], _) if self[left].dtype != TensorType::Float32 => {
                self.widened([left, right], |graph, [left, right]| {
                    let columns = graph.expand_dims(left, left_shape.len())?;
                    let rows = graph.expand_dims(right, right_shape.len() - 2)?;
                    let terms = graph.times(columns, rows)?;
                    graph.reduce(Reduction::Sum, terms, &[graph[terms].shape.len() - 2], false)
                })
            }
            // Weights go on the right.
            ([_, _], [_, _]) if self[left].data.is_some() && self[right].data.is_none() => {
                let rows = self.swap_axes(right, 0, 1)?;
                let product = self.dense(rows, left, None)?;
                self.swap_axes(product, 0, 1)
            }
            (_, [batch @ .., depth, units])
                if self[right].elements::<f32>().is_some() && batch.iter().all(|&dim| dim == 1) =>
            {
                let matrix = self.reshape(right, &[*depth, *units])?;
                let weights = self.transpose(matrix, &[1, 0])?;
                let product = self.dense(left, weights, None)?;
                let ones = vec![1; batch.len().saturating_sub(left_shape.len().saturating_sub(2))];
                self.reshape(product, &[&ones[..], &self[product].shape].concat())
            }
            ([_], _) => {
                let row = self.expand_dims(left, 0)?;
                let product = self.matmul(row, right)?;
                self.pick(product, right_shape.len() - 2, 0)
            }
            _ => self.add(Operator::BatchMatmul(BatchMatmulOptions::default()), &[left, right]),
        }
    }
}
