//! Operators whose results are known when converting, since every shape is.

use super::super::tensor::{Element, narrow};
use super::super::walk::{Binding, Walker};
use super::prelude::*;
use super::{Results, walking};

pub(super) const OPERATORS: Family = &[
    walking("Constant", "value value_float value_floats value_int value_ints", constant),
    walking("ConstantOfShape", "value", constant_of_shape),
    one("EyeLike", "dtype k", eye),
    one("NonZero", "", |g, n| g.nonzero(n.shape(0)?, &n.reals(0)?)).limits("A constant input."),
    one("Range", "stash_type", range).limits("Constant inputs."),
    one("Shape", "end start", shape).accepting_quantized(),
    one("Size", "", |g, n| Ok(g.scalar(n.shape(0)?.elements() as i32))).accepting_quantized(),
];

fn constant<'m>(walker: &mut Walker<'m>, n: &Node<'m>) -> Results<'m> {
    let g = &mut walker.graph;
    let value = if let Some(stored) = n.stored("value")? {
        return Ok(vec![Binding::Stored(stored)]);
    } else if let Some(integers) = n.integer_list("value_ints")? {
        g.vector(integers.iter().copied().map(narrow).collect::<Result<_>>()?)?
    } else if n.has("value_floats") {
        g.vector(n.real_list("value_floats")?.to_vec())?
    } else if n.has("value_float") {
        g.scalar(n.real("value_float", 0.0)?)
    } else {
        g.scalar(narrow(n.required_integer("value_int")?)?)
    };
    Ok(vec![Binding::Tensor(value)])
}

fn constant_of_shape<'m>(walker: &mut Walker<'m>, n: &Node<'m>) -> Results<'m> {
    let given = n.stored("value")?.map(|stored| walker.tensor(&Binding::Stored(stored))).transpose()?;
    let (g, shape) = (&mut walker.graph, Shape::from_signed(n.integers(0)?)?);
    let element = match given {
        Some(given) => g.reshape(given, &[])?,
        None => g.scalar(0f32),
    };
    let filled = g.broadcast_to(element, &shape)?;
    Ok(vec![Binding::Tensor(filled)])
}

fn eye(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let (dims, diagonal) = (n.shape(0)?.dims()?, n.integer("k", 0)?);
    let dtype =
        if n.has("dtype") { Element::of(n.required_integer("dtype")?)?.dtype() } else { n.value(0)?.dtype };
    let ones = g.diagonals(dims, |offset| offset == diagonal)?;
    g.cast(ones, dtype)
}

fn range(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let dtype = n.value(0)?.dtype;
    let number = |index| match dtype {
        TensorType::Float32 => n.real_at(index).map(f64::from),
        _ => n.integer_at(index).map(|integer| integer as f64),
    };
    let (start, limit, step) = (number(0)?, number(1)?, number(2)?);
    require(step != 0.0, "its step is zero")?;
    let (len, element) = (((limit - start) / step).ceil() as usize, |at| start + at as f64 * step);
    if dtype == TensorType::Float32 {
        return g.vector(tabulate(len, |at| element(at) as f32)?);
    }
    let integers = g.vector(tabulate(len, |at| element(at) as i32)?)?;
    g.cast(integers, dtype)
}

fn shape(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let shape = n.shape(0)?;
    let rank = shape.len() as i64;
    let bound = |at: i64| (if at < 0 { at + rank } else { at }).clamp(0, rank) as usize;
    let (start, end) = (bound(n.integer("start", 0)?), bound(n.integer("end", rank)?));
    g.indices(&shape[start..end.max(start)])
}
