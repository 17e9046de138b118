//! Layers that multiply by a matrix, or look rows up in one.

use std::collections::HashMap;

use crate::Result;
use crate::graph::{Reduction, ValueId};
use crate::import::keras::activations::activate;
use crate::import::keras::call::Call;
use crate::import::keras::operations;

pub fn dense(call: &mut Call, input: ValueId) -> Result<ValueId> {
    let units = call.get("units")?;
    let kernel = call.transposed_weight("kernel", &[call.shape(input).innermost(), units], &[1, 0])?;
    let bias = call.bias(&[units])?;
    let output = call.graph.dense(input, kernel, bias)?;
    activate(call, output)
}

pub fn einsum_dense(call: &mut Call, input: ValueId) -> Result<ValueId> {
    let equation = call.get::<String>("equation")?.replace(' ', "");
    let terms =
        equation.split_once("->").and_then(|(operands, result)| Some((operands.split_once(',')?, result)));
    let ((left, right), result) =
        terms.ok_or_else(|| call.refuse(format_args!("the equation '{equation}'")))?;
    let stated: Vec<Option<usize>> = call.list("output_shape")?.unwrap_or_default();

    // The stated shape leaves out the batch, and any axes under an ellipsis.
    let is_from_end = left.starts_with('.');
    let letters = |term: &str| term.chars().filter(char::is_ascii_alphabetic).collect::<Vec<_>>();
    let (shape, result_letters) = (call.shape(input), letters(result));
    let skipped = if is_from_end { shape.len().saturating_sub(letters(left).len()) } else { 0 };
    let mut sizes: HashMap<_, _> = letters(left).into_iter().zip(shape[skipped..].iter().copied()).collect();
    for (&letter, &size) in result_letters.iter().rev().zip(stated.iter().rev()) {
        sizes.extend(size.map(|size| (letter, size)));
    }
    let size = |call: &Call, letter| {
        sizes.get(&letter).copied().ok_or_else(|| call.damaged("has an axis of no size"))
    };
    let dims = right.chars().map(|letter| size(call, letter)).collect::<Result<Vec<_>>>()?;
    let kernel = call.weight("kernel", &dims)?;
    let mut output = call.graph.einsum(&equation, &[input, kernel])?;

    if let Some(axes) = call.optional::<String>("bias_axes")? {
        let biased = result_letters.iter().skip_while(|&&letter| !axes.contains(letter));
        let dims = biased.map(|&letter| if axes.contains(letter) { size(call, letter) } else { Ok(1) });
        let mut dims = dims.collect::<Result<Vec<_>>>()?;
        if !is_from_end {
            dims.resize(dims.len() + call.shape(output).len().saturating_sub(result_letters.len()), 1);
        }
        let bias = call.weight("bias", &dims)?;
        output = call.graph.plus(output, bias)?;
    }
    activate(call, output)
}

pub fn embedding(call: &mut Call) -> Result<ValueId> {
    call.ignore("input_length");
    let table = call.weight("embeddings", &[call.get("input_dim")?, call.get("output_dim")?])?;
    let input = call.input()?;
    let indices = call.index(input)?;
    call.graph.gather(table, indices, 0)
}

pub fn category_encoding(call: &mut Call) -> Result<ValueId> {
    let modes = [("multi_hot", Some(Reduction::Max)), ("count", Some(Reduction::Sum)), ("one_hot", None)];
    let (input, mode) = (call.input()?, call.choice("output_mode", &modes)?);
    let (shape, classes) = (call.shape(input), call.get("num_tokens")?);
    let encoded = operations::encode_one_hot(call, input, classes, shape.len(), [1.0, 0.0])?;
    match (mode, shape.len().checked_sub(1)) {
        (Some(reduction), Some(last)) => call.graph.reduce(reduction, encoded, &[last], false),
        (None, Some(last)) if shape[last] == 1 && (last > 0 || call.is_keras_2()) => {
            call.graph.pick(encoded, last, 0)
        }
        _ => Ok(encoded),
    }
}
