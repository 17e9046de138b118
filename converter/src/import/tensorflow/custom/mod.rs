//! Operators that are written as custom ones, with their attributes as a flexbuffer.

mod flexbuffer;

use std::collections::{BTreeMap, HashSet};

use super::body::node_of;
use super::proto::{self, Argument, Definition, Setting};
use super::{Node, tensor};
use crate::graph::{Control, Graph, Shape, TensorType, ValueId};
use crate::import::{invalid, refusal};
use crate::limits::PARTS;
use crate::{Options, Result};

/// The detector's last stage. Its graphs state no shapes, since TensorFlow has no kernel for it.
const DETECTION: &str = "TFLite_Detection_PostProcess";

/// The attributes of a node, with the defaults of its definition.
type Settings<'a> = BTreeMap<&'a str, &'a Setting>;

/// The attribute of a node whose outputs only leave the graph. Their shapes are left to its kernel.
const IS_END: &str = "_is_end";

/// Marks the nodes that nothing reads but identities, which in turn nothing reads.
pub(super) fn mark_ends(graph: &mut proto::Graph, options: &Options) {
    if !options.tensorflow.custom_operators && options.tensorflow.operator_definitions.is_empty() {
        return;
    }
    let read_by = |readers: &dyn Fn(&&proto::Node) -> bool| -> HashSet<String> {
        graph
            .nodes
            .iter()
            .filter(readers)
            .flat_map(|node| &node.inputs)
            .map(|input| node_of(input).into())
            .collect()
    };
    let read = read_by(&|_| true);
    let needed = read_by(&|node| node.operator != "Identity" || read.contains(&node.name));
    for node in graph.nodes.iter_mut().filter(|node| !needed.contains(&node.name)) {
        node.attributes.insert(IS_END.into(), Setting::Flag(true).into());
    }
}

/// Adds `node` as a custom operator.
pub(super) fn lower(graph: &mut Graph, node: &Node, definition: Option<&Definition>) -> Result<Vec<ValueId>> {
    let parameters = definition.iter().flat_map(|definition| &definition.attributes);
    let defaults = parameters
        .filter_map(|parameter| Some((&*parameter.name, parameter.default.as_ref()?.setting.as_ref()?)));
    let own = node.attribute_names().filter_map(|name| Some((name, node.setting(name)?)));
    let settings: Settings = defaults.chain(own).collect();
    let inputs = node.inputs()?;
    let results = if node.operator == DETECTION {
        detections(node)?
    } else {
        let first = inputs.first().map(|&input| graph[input].dtype);
        results(node, types(node, definition, &settings)?, first)?
    };
    // Those with an underscore are TensorFlow's own notes, and some kernels find options by their position.
    let is_option = |key: &str| !key.starts_with('_') && key != "device" && !key.contains('\0');
    let options = flexbuffer::map(settings.into_iter().filter(|(key, _)| is_option(key))).into();
    graph.control(Control::Custom { name: node.operator.into(), options }, &inputs, results)
}

/// The boxes, their classes, their scores, and how many there are.
fn detections(node: &Node) -> Result<Vec<(TensorType, Shape)>> {
    let most = node
        .required_integer("max_detections")?
        .saturating_mul(node.integer("max_classes_per_detection", 1)?);
    let shapes: [&[i64]; 4] = [&[1, most, 4], &[1, most], &[1, most], &[1]];
    shapes.iter().map(|dims| Ok((TensorType::Float32, Shape::from_signed(dims.iter().copied())?))).collect()
}

/// The `DataType` of each output, if the node or its definition gives them.
fn types(node: &Node, definition: Option<&Definition>, settings: &Settings) -> Result<Option<Vec<i32>>> {
    let of_output = |output: &Argument| {
        let setting = |name: &String| settings.get(name.as_str());
        let dtype = match (setting(&output.types_attribute), setting(&output.type_attribute)) {
            (Some(Setting::List(list)), _) => return Ok(list.types.clone()),
            (_, Some(Setting::Type(dtype))) => *dtype,
            _ if output.dtype != 0 => output.dtype,
            _ => {
                return Err(invalid(format!(
                    "it has no attribute for the type of its output '{}'",
                    output.name
                )));
            }
        };
        match setting(&output.count_attribute) {
            Some(&&Setting::Integer(count)) if (0..=PARTS as i64).contains(&count) => {
                Ok(vec![dtype; count as usize])
            }
            _ if output.count_attribute.is_empty() => Ok(vec![dtype]),
            _ => Err(invalid(format!("its {} is not a number of outputs", output.count_attribute))),
        }
    };
    match (node.list("_output_types")?, definition) {
        (Some(list), _) => Ok(Some(list.types.clone())),
        (_, Some(definition)) => {
            Ok(Some(definition.outputs.iter().map(of_output).collect::<Result<Vec<_>>>()?.concat()))
        }
        _ => Ok(None),
    }
}

/// The type and shape of each output. With no `types`, they have that of the attribute `T` or of the `first` input.
fn results(
    node: &Node,
    types: Option<Vec<i32>>,
    first: Option<TensorType>,
) -> Result<Vec<(TensorType, Shape)>> {
    let shapes = node.list("_output_shapes")?.map_or(&[][..], |list| &list.shapes);
    let types = match types {
        Some(types) => types.into_iter().map(tensor::dtype).collect::<Result<_>>()?,
        None => vec![node.dtype("T", first.unwrap_or_default())?; shapes.len().max(1)],
    };
    let shape = |index: usize| {
        let sizes = shapes.get(index)?.sizes()?;
        // As with inputs, an unknown batch is that of the first operand, or else 1.
        let batch = || node.shape(0).ok().and_then(|shape| shape.first().copied()).unwrap_or(1);
        sizes
            .into_iter()
            .enumerate()
            .map(|(axis, size)| size.or_else(|| (axis == 0).then(batch)))
            .collect::<Option<Vec<_>>>()
    };
    let result = |(index, dtype)| {
        let unknown = || {
            refusal(format!(
                "the shape of its output {index} is unknown: state it in the attribute _output_shapes"
            ))
        };
        Ok((dtype, Shape::new(shape(index).or(node.has(IS_END).then(Vec::new)).ok_or_else(unknown)?)?))
    };
    types.into_iter().enumerate().map(result).collect()
}
