//! The main graph's inputs and outputs, which the options may move to any named value.

use std::collections::{HashMap, HashSet};

use super::tensor::Element;
use super::walk::{Binding, Walker};
use super::{invalid, order, proto, refusal, require};
use crate::error::listed;
use crate::graph::{Graph, Value, ValueId};
use crate::import::ports::{given_shape, input_shape, left_out};
use crate::{Options, Result};

pub(super) fn translate<'m>(
    mut walker: Walker<'m>,
    source: &'m proto::Graph,
    options: &'m Options,
) -> Result<Graph> {
    let constants: HashSet<_> = source.initializers.iter().map(|tensor| tensor.name.as_str()).collect();
    let own_inputs: Vec<_> = names(&source.inputs).filter(|name| !constants.contains(name)).collect();
    let inputs = chosen(&options.inputs, &own_inputs, source, "input")?;
    let outputs = chosen(&options.outputs, &names(&source.outputs).collect::<Vec<_>>(), source, "output")?;
    require(!outputs.is_empty(), "the model has no outputs: name some with --outputs")?;
    let is_input: HashSet<_> = inputs.iter().copied().collect();
    let (nodes, read) = order::needed(&source.nodes, outputs.iter().copied(), |name| is_input.contains(name));
    if let Some(name) = own_inputs.iter().find(|name| read.contains(*name) && !is_input.contains(*name)) {
        return Err(left_out(name));
    }
    let declared = source.others.iter().chain(&source.outputs).chain(&source.inputs);
    let declared: Declared = declared.map(|value| (value.name.as_str(), value)).collect();

    walker.bind_initializers(source)?;
    for name in inputs {
        let input = add_input(&mut walker.graph, name, &declared, options);
        let input = walker.attempt(&format!("the input '{name}'"), input)?;
        walker.bind(name, input.map_or(Binding::Refused, Binding::Tensor));
    }
    walker.run(&nodes, &read, &is_input)?;
    for name in outputs {
        let output = add_output(&mut walker, name, &declared);
        walker.attempt(&format!("the output '{name}'"), output)?;
    }
    walker.finish()
}

type Declared<'m> = HashMap<&'m str, &'m proto::Declaration>;

fn names(values: &[proto::Declaration]) -> impl Iterator<Item = &str> {
    values.iter().map(|value| value.name.as_str())
}

/// The names that the options give, or else the source's `own`.
fn chosen<'m>(
    given: &'m [String],
    own: &[&'m str],
    source: &proto::Graph,
    kind: &str,
) -> Result<Vec<&'m str>> {
    let exists = |name: &String| {
        names(&source.inputs).any(|input| input == name)
            || source.initializers.iter().any(|tensor| tensor.name == *name)
            || !name.is_empty() && source.nodes.iter().any(|node| node.outputs.contains(name))
    };
    match given.iter().find(|name| !exists(name)) {
        Some(name) => Err(invalid(format!(
            "the model has no value '{name}'; its {kind}s are: {}",
            listed(own.iter().copied())
        ))),
        None if given.is_empty() => Ok(own.to_vec()),
        None => Ok(given.iter().map(String::as_str).collect()),
    }
}

fn add_input(graph: &mut Graph, name: &str, declared: &Declared, options: &Options) -> Result<ValueId> {
    let declaration = declared.get(name).filter(|declaration| declaration.of.is_some());
    let not_a_tensor = || refusal("it is not a tensor: export with one input for each tensor");
    let tensor = declaration.map(|declaration| declaration.tensor().ok_or_else(not_a_tensor)).transpose()?;
    // A value in the middle of a graph is seldom declared.
    let element = tensor.map_or(Ok(Element::Float { bits: 32 }), |tensor| Element::of(tensor.element))?;
    let given = given_shape(name, options);
    let size = |dim: &proto::Dimension| {
        let known = dim.size.and_then(|size| usize::try_from(size).ok());
        known.or_else(|| given.is_none().then(|| size_named(&dim.name, declared, options))?)
    };
    let dims = tensor.and_then(|tensor| Some(Vec::from_iter(tensor.shape.as_ref()?.dims.iter().map(size))));
    let shape = input_shape(name, given, dims.as_deref())?;
    Ok(graph.add_input(name, Value::new(element.port_dtype()?, shape)))
}

/// The size that the options give to the dimension `name` in some other input.
fn size_named(name: &str, declared: &Declared, options: &Options) -> Option<usize> {
    options.input_shapes.iter().filter(|_| !name.is_empty()).find_map(|(input, sizes)| {
        let dims = &declared.get(input.as_str())?.tensor()?.shape.as_ref()?.dims;
        dims.iter().zip(sizes).find(|(dim, _)| dim.name == name).map(|(_, &size)| size)
    })
}

fn add_output(walker: &mut Walker, name: &str, declared: &Declared) -> Result<()> {
    let value = match walker.resolve(name)? {
        Binding::Refused => return Ok(()),
        binding => walker.tensor(&binding)?,
    };
    if let Some(tensor) =
        declared.get(name).and_then(|value| value.tensor()).filter(|tensor| tensor.element != 0)
    {
        let dtype = Element::of(tensor.element)?.port_dtype()?;
        require(walker.graph[value].dtype == dtype, "it is declared with another type than it has")?;
    }
    walker.graph.add_output(name, value);
    Ok(())
}
