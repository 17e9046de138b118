//! MLIR's attributes as a GraphDef has them, with those that MLIR leaves to the types of results.

use super::syntax::{Attribute, Dictionary, Operation, Type};
use crate::import::tensorflow::operators;
use crate::import::tensorflow::proto::{self, Attributes, Setting};

/// An attribute, the result whose element type it states, and the operators that have it.
const TYPES_OF_RESULTS: &[(&str, usize, &str)] = &[
    ("DstT", 0, "Cast"),
    ("T", 0, "QuantizeV2"),
    ("Tcomplex", 0, "RFFT RFFT2D RFFT3D"),
    ("Tout", 0, "Angle BatchMatMulV3 Complex ComplexAbs Imag Real"),
    ("Treal", 0, "IRFFT IRFFT2D IRFFT3D"),
    (
        "dtype",
        0,
        "Dequantize Empty FakeParam Placeholder PlaceholderV2 PlaceholderWithDefault ReadVariableOp \
         ResourceGather ResourceGatherNd TensorArrayConcatV3 TensorArrayGatherV3 TensorArrayReadV3 Variable \
         VariableV2",
    ),
    (
        "element_dtype",
        0,
        "TensorListConcat TensorListConcatV2 TensorListGather TensorListGetItem TensorListStack",
    ),
    ("element_dtype", 1, "TensorListPopBack"),
    ("index_type", 1, "TopKV2"),
    ("out_idx", 1, "ListDiff Unique UniqueV2"),
    ("out_type", 0, "LowerBound Shape ShapeN Size UpperBound VariableShape"),
    ("output_type", 0, "ArgMax ArgMin"),
    ("shape_type", 0, "TensorListElementShape"),
    ("type", 0, "Bitcast"),
];

pub fn named<const N: usize>(settings: [(&str, Setting); N]) -> Attributes {
    settings.into_iter().map(|(key, setting)| (key.into(), setting.into())).collect()
}

/// The attributes of a node that declares a tensor of the type `stated`.
pub fn declaring(stated: &Type) -> Attributes {
    named([("dtype", Setting::Type(stated.dtype)), ("shape", Setting::Shape(stated.shape()))])
}

/// The attributes of the node for `operation`, whose operator is `operator`.
pub fn of_node(operation: &Operation, operator: &str) -> Attributes {
    let mut attributes = implied(operation, operator);
    attributes.extend(converted(&operation.attributes));
    attributes.remove("name");
    if let Some(callee) = attributes.remove("callee") {
        attributes.insert("f".into(), callee);
    }
    attributes
}

/// A function's own attributes are those with the prefix `tf.`.
pub fn of_function(function: &Operation) -> Attributes {
    let own = |(key, value): (String, _)| Some((key.strip_prefix("tf.")?.into(), value));
    converted(&function.attributes).into_iter().filter_map(own).collect()
}

fn implied(operation: &Operation, operator: &str) -> Attributes {
    let results = &operation.result_types;
    let (first, count) = (results.first(), Setting::Integer(results.len() as i64));
    let contents = first.and_then(|result| result.contents.as_deref());
    let mut attributes = match (operator, first, contents) {
        ("Const", ..) => return Attributes::new(),
        ("Split" | "SplitV", ..) => named([("num_split", count)]),
        ("Unpack", ..) => named([("num", count)]),
        ("Placeholder" | "PlaceholderWithDefault", Some(stated), _) | ("VarHandleOp", _, Some(stated)) => {
            declaring(stated)
        }
        ("TensorListReserve" | "EmptyTensorList", _, Some(stated)) => {
            named([("element_dtype", Setting::Type(stated.dtype))])
        }
        // A custom operator has no other source for its results.
        _ if operators::find(operator).is_none() && !results.is_empty() => {
            let types = proto::List {
                types: results.iter().map(|result| result.dtype).collect(),
                ..Default::default()
            };
            let shapes =
                proto::List { shapes: results.iter().map(Type::shape).collect(), ..Default::default() };
            named([
                ("_output_types", Setting::List(types.into())),
                ("_output_shapes", Setting::List(shapes.into())),
            ])
        }
        _ => Attributes::new(),
    };
    for &(key, result, operators) in TYPES_OF_RESULTS {
        if operators.split(' ').any(|name| name == operator) {
            attributes
                .extend(results.get(result).map(|result| (key.into(), Setting::Type(result.dtype).into())));
        }
    }
    attributes
}

fn converted(dictionary: &Dictionary) -> Attributes {
    dictionary.iter().filter_map(|(key, attribute)| Some((key.clone(), setting(attribute)?.into()))).collect()
}

fn setting(attribute: &Attribute) -> Option<Setting> {
    Some(match attribute {
        Attribute::Flag(flag) => Setting::Flag(*flag),
        Attribute::Integer(integer) => Setting::Integer(*integer),
        Attribute::Real(real) => Setting::Real(*real),
        Attribute::Text(text) => Setting::Text(text.clone()),
        Attribute::Symbol(name, settings) => {
            Setting::Callee(proto::Callee { name: name.clone(), attributes: converted(settings) })
        }
        Attribute::Placeholder(name) => Setting::Placeholder(name.clone()),
        Attribute::Type(stated) => Setting::Type(stated.dtype),
        Attribute::Shape(shape) => Setting::Shape(shape.clone()),
        Attribute::Tensor(tensor) => Setting::Tensor(tensor.clone()),
        Attribute::Array(items) => Setting::List(Box::new(list(items)?)),
        Attribute::Dictionary(_) | Attribute::Unread => return None,
    })
}

fn list(items: &[Attribute]) -> Option<proto::List> {
    let mut list = proto::List::default();
    for item in items {
        match setting(item)? {
            Setting::Flag(flag) => list.flags.push(flag),
            Setting::Integer(integer) => list.integers.push(integer),
            Setting::Real(real) => list.reals.push(real),
            Setting::Text(text) => list.texts.push(text),
            Setting::Callee(callee) => list.callees.push(callee),
            Setting::Type(dtype) => list.types.push(dtype),
            Setting::Shape(shape) => list.shapes.push(shape),
            Setting::Tensor(tensor) => list.tensors.push(*tensor),
            Setting::List(_) | Setting::Placeholder(_) => return None,
        }
    }
    Some(list)
}
