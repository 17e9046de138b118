//! What the options say about a model's inputs and outputs, in whichever format.

use std::collections::HashSet;

use super::invalid;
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
    if names.is_empty() {
        return Ok(ports.to_vec());
    }
    let find = |(position, name): (usize, &String)| {
        if names[..position].contains(name) {
            return Err(invalid(format!("the {kind} '{name}' is named twice")));
        }
        ports.iter().find(|port| port.name == *name).cloned().ok_or_else(|| {
            let known = listed(ports.iter().map(|port| port.name.as_str()));
            invalid(format!("the model has no {kind} '{name}'; its {kind}s are: {known}"))
        })
    };
    names.iter().enumerate().map(find).collect()
}
