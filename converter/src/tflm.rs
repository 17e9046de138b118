//! What TensorFlow Lite Micro can run.

use flatling_schema::BuiltinOperator as Code;

use crate::Unsupported;
use crate::graph::TensorType::{Bool, Float16, Float32, Int8, Int16, Int32, Int64, Uint8};
use crate::graph::{Control, Graph, Model, Node, Op, lstm};

/// The nodes of `model` that TensorFlow Lite Micro cannot run.
pub(crate) fn obstacles(model: &Model) -> Vec<Unsupported> {
    let of_graph = |graph: &Graph| -> Vec<_> {
        let refused = |node| Some(Unsupported { reason: obstacle(graph, node)?, node: graph.describe(node) });
        graph.nodes().filter_map(refused).collect()
    };
    model.graphs.iter().flat_map(of_graph).collect()
}

/// Whether it has the operator at all.
pub(crate) fn has(code: Code) -> bool {
    use Code::*;
    let lacking = [
        Atan2,
        ComplexAbs,
        Gelu,
        Imag,
        LocalResponseNormalization,
        OneHot,
        Pow,
        Range,
        Rank,
        Real,
        ReduceAny,
        ReduceProd,
        Relu0To1,
        ReluN1To1,
        ReverseSequence,
        Rfft2d,
        ScatterNd,
        Select,
        Sign,
        Tile,
        TopkV2,
    ];
    !lacking.contains(&code)
}

fn obstacle(graph: &Graph, node: &Node) -> Option<String> {
    let code = match &node.op {
        Op::Builtin(operator) => operator.code(),
        Op::Control(Control::While { .. }, _) => return Some("TFLM miscomputes some WHILE loops".into()),
        _ => return None,
    };
    if !has(code) {
        return Some(format!("TFLM has no {code}"));
    }
    let tensors = || node.operands().chain(node.outputs.iter().copied()).map(|id| &graph[id]);
    let data = &graph[node.optional(usize::from(code == Code::Split))?];
    let (from, to) = (data.dtype, graph[*node.outputs.first()?].dtype);
    let has_type = |dtype| tensors().any(|tensor| tensor.dtype == dtype);
    let has_weights = |dtype| node.optional(1).is_some_and(|weights| graph[weights].dtype == dtype);
    let takes_types = match code {
        Code::Reshape
        | Code::Squeeze
        | Code::Concatenation
        | Code::Pack
        | Code::Slice
        | Code::BroadcastTo => true,
        Code::Quantize | Code::Dequantize if tensors().any(|tensor| tensor.scales.scales.len() > 1) => {
            return Some(format!("TFLM has no {code} with a scale for each channel"));
        }
        Code::Quantize => !has_type(Uint8) || has_type(Int8),
        Code::Dequantize => from != Float16,
        Code::Cast => !has_type(Int64) && !has_type(Uint8) && to != Bool,
        Code::ArgMax | Code::ArgMin | Code::Gather | Code::GatherNd => {
            !has_type(Int64) && matches!(from, Float32 | Int8)
        }
        Code::Neg | Code::Sqrt | Code::Square | Code::Exp | Code::Log | Code::Sin | Code::Cos => {
            from == Float32
        }
        Code::FloorDiv | Code::FloorMod | Code::Floor | Code::Ceil | Code::Round => from == Float32,
        Code::Mean | Code::Sum | Code::ReduceMax | Code::ReduceMin | Code::Abs | Code::Transpose => {
            matches!(from, Float32 | Int8 | Int16)
        }
        Code::SelectV2 => !matches!(to, Int32 | Int64 | Bool),
        Code::Add | Code::Sub | Code::Mul | Code::Div => !matches!(from, Int64 | Uint8),
        Code::TransposeConv => !has_type(Uint8) && (to != Float32 || has_weights(Float32)),
        _ => from != Uint8 && !(from == Float32 && has_weights(Int8)),
    };
    let most_axes = match code {
        Code::StridedSlice | Code::Prelu | Code::SquaredDifference => 4,
        Code::Transpose | Code::Slice | Code::Pad | Code::Padv2 | Code::BroadcastTo | Code::MirrorPad => 5,
        _ => usize::MAX,
    };
    if !takes_types {
        Some(format!("TFLM has no {code} from {from} to {to}"))
    } else if tensors().any(|tensor| tensor.shape.len() > most_axes) {
        Some(format!("TFLM has no {code} of more than {most_axes} dimensions"))
    } else if code == Code::Concatenation && node.inputs.len() > crate::graph::MOST_CONCATENATED {
        Some(format!("TFLM has no {code} of so many inputs"))
    } else if code == Code::UnidirectionalSequenceLstm && !lstm::is_plain(node) {
        Some("TFLM has no LSTM with peepholes, projection, normalization or coupled gates".into())
    } else {
        None
    }
}
