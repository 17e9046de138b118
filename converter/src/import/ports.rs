//! What the options say about a model's inputs and outputs, in whichever format.

use std::collections::HashSet;

use super::{invalid, require};
use crate::error::listed;
use crate::graph::{Graph, Port, Shape};
use crate::{Options, Result};

/// The shape that the options give to the input `name`.
pub(super) fn given_shape<'a>(name: &str, options: &'a Options) -> Option<&'a [usize]> {
    options.input_shapes.iter().find(|(other, _)| other == name).map(|(_, dims)| &dims[..])
}

/// The shape of the input `name`: the `given` one, or else the `declared` one, where `None` is unknown.
pub(super) fn input_shape(
    name: &str,
    given: Option<&[usize]>,
    declared: Option<&[Option<usize>]>,
) -> Result<Shape> {
    let spelled = |unknown: &str| {
        let dims =
            declared.into_iter().flatten().map(|dim| dim.map_or(unknown.into(), |dim| dim.to_string()));
        Vec::from_iter(dims).join(",")
    };
    let fits = |dims: &[usize], declared: &[Option<usize>]| {
        dims.len() == declared.len()
            && dims.iter().zip(declared).all(|(&dim, known)| known.is_none_or(|known| known == dim))
    };
    let problem = match (given, declared) {
        (Some(dims), Some(declared)) if !fits(dims, declared) => {
            format!("has shape [{}], which {dims:?} does not fit", spelled("?"))
        }
        (Some(dims), _) => return Ok(Shape::new(dims.iter().copied())?),
        (None, Some([batch, rest @ ..])) if rest.contains(&None) => {
            let example = spelled("N").replacen('N', "1", usize::from(batch.is_none()));
            format!("has shape [{}]: fix its size with --input-shape {name}={example}", spelled("?"))
        }
        (None, Some(declared)) => return Ok(Shape::new(declared.iter().map(|dim| dim.unwrap_or(1)))?),
        (None, None) => format!("has no shape in the file: give it with --input-shape {name}=1,..."),
    };
    Err(invalid(format!("the input '{name}' {problem}")))
}

/// Keeps the inputs and outputs that the options name, in their order.
pub(super) fn select(graph: &mut Graph, options: &Options) -> Result<()> {
    let shaped: Vec<_> = options.input_shapes.iter().map(|(name, _)| name.clone()).collect();
    pick(graph.inputs(), &shaped, "input")?;
    let (all_inputs, inputs) = (graph.inputs().to_vec(), pick(graph.inputs(), &options.inputs, "input")?);
    let kept: HashSet<_> = inputs.iter().map(|port| port.value).collect();
    graph.set_ports(inputs, pick(graph.outputs(), &options.outputs, "output")?);
    match all_inputs.iter().find(|port| graph.uses(port.value) > 0 && !kept.contains(&port.value)) {
        Some(port) => Err(left_out(&port.name)),
        None => Ok(()),
    }
}

/// The error for an input that is needed, and that the options do not keep.
pub(super) fn left_out(name: &str) -> crate::Error {
    invalid(format!("the outputs depend on the input '{name}': add it to --inputs"))
}

fn pick(ports: &[Port], names: &[String], kind: &str) -> Result<Vec<Port>> {
    Ok(named(ports, |port| &port.name, names, kind)?.into_iter().cloned().collect())
}

/// Those of `all`, which are a model's ports or signatures, that have the given `names`, or all if there are none.
pub(super) fn named<'a, T>(
    all: &'a [T],
    name_of: fn(&T) -> &str,
    names: &[String],
    kind: &str,
) -> Result<Vec<&'a T>> {
    if names.is_empty() {
        return Ok(all.iter().collect());
    }
    let find = |(position, name): (usize, &String)| {
        require(!names[..position].contains(name), &format!("the {kind} '{name}' is named twice"))?;
        all.iter().find(|item| name_of(item) == name).ok_or_else(|| {
            invalid(format!(
                "the model has no {kind} '{name}'; its {kind}s are: {}",
                listed(all.iter().map(name_of))
            ))
        })
    };
    names.iter().enumerate().map(find).collect()
}
