//! What the fields of TensorFlow's messages are called in text.

use super::protobuf::{Field, Message, Value, messages, whole};
use crate::Result;
use crate::import::tensorflow::proto::*;
use crate::import::tensorflow::tensor;

/// A `DataType`, by its name or its code.
#[derive(Default)]
struct DataType(i32);

impl Field for DataType {
    fn read(&mut self, value: Value) -> Result<()> {
        let code = |atom: &str| tensor::code(atom).or_else(|| whole(atom));
        value.scalar("a type such as DT_FLOAT", code).map(|code| self.0 = code)
    }
}

impl From<DataType> for i32 {
    fn from(dtype: DataType) -> Self {
        dtype.0
    }
}

messages! {
    Graph { "node" => nodes, "library" => library }
    Library { "function" => functions }
    Node { "name" => name, "op" => operator, "input" => inputs, "attr" => attributes }
    Function {
        "signature" => definition,
        "node_def" => nodes,
        "ret" => results,
        "attr" => attributes,
        "control_ret" => effects,
    }
    Definition { "name" => name, "input_arg" => inputs, "output_arg" => outputs, "attr" => attributes }
    Argument {
        "name" => name,
        "type" => dtype as DataType,
        "type_attr" => type_attribute,
        "number_attr" => count_attribute,
        "type_list_attr" => types_attribute,
    }
    Parameter { "name" => name, "default_value" => default }
    Callee { "name" => name, "attr" => attributes }
    Shape { "dim" => dims, "unknown_rank" => is_rank_unknown }
    Dimension { "size" => size }
    Tensor {
        "dtype" => dtype as DataType,
        "tensor_shape" => shape,
        "tensor_content" => raw,
        "float_val" => floats,
        "double_val" => doubles,
        "int_val" => narrow,
        "string_val" => texts,
        "scomplex_val" => complex,
        "int64_val" => wide,
        "bool_val" => flags,
        "half_val" => halves,
        "uint32_val" => unsigned,
        "uint64_val" => wide_unsigned,
    }
}

impl Message for Attribute {
    fn read_field(&mut self, name: &str, value: Value) -> Result<()> {
        self.setting = Some(match name {
            "list" => Setting::List(Box::new(value.get()?)),
            "s" => Setting::Text(value.get()?),
            "i" => Setting::Integer(value.get()?),
            "f" => Setting::Real(value.get()?),
            "b" => Setting::Flag(value.get()?),
            "type" => Setting::Type(value.get::<DataType>()?.0),
            "shape" => Setting::Shape(value.get()?),
            "tensor" => Setting::Tensor(Box::new(value.get()?)),
            "placeholder" => Setting::Placeholder(value.get()?),
            "func" => Setting::Callee(value.get()?),
            _ => return value.skip(),
        });
        Ok(())
    }
}

impl Message for List {
    fn read_field(&mut self, name: &str, value: Value) -> Result<()> {
        match name {
            "s" => value.merge(&mut self.texts),
            "i" => value.merge(&mut self.integers),
            "f" => value.merge(&mut self.reals),
            "b" => value.merge(&mut self.flags),
            "type" => value.get::<Vec<DataType>>().map(|types| self.types.extend(types.iter().map(|t| t.0))),
            "shape" => value.merge(&mut self.shapes),
            "tensor" => value.merge(&mut self.tensors),
            "func" => value.merge(&mut self.callees),
            _ => value.skip(),
        }
    }
}
