//! What the `tfl` dialect calls each operator and its options.

use flatling_schema::{Activation, MirrorMode, Padding, WeightOrder};

use super::literals::{hexadecimal, joined, quoted, real, tensor_type};
use super::{function_name, symbol};
use crate::graph::{Control, Graph, Model, Node, Op, Operator};

/// Attributes, each with its text.
pub type List = Vec<(&'static str, String)>;

/// The type of an option.
trait Spelled {
    fn spelled(&self) -> String;
}

macro_rules! spelled {
    ($($($type:ty),* => |$option:ident| $text:expr;)*) => {$($(
        impl Spelled for $type {
            fn spelled(&self) -> String {
                let $option = self;
                $text
            }
        }
    )*)*};
}

spelled! {
    i32 => |integer| format!("{integer} : i32");
    f32 => |number| format!("{} : f32", real(*number));
    bool => |flag| flag.to_string();
    Activation, Padding => |choice| quoted(choice.name());
    WeightOrder => |order| quoted(if *order == WeightOrder::RowMajor { "DEFAULT" } else { "SHUFFLED4x16INT8" });
    MirrorMode => |mode| format!("#tfl<mirror_pad_attr {mode}>");
    flatling_schema::List => |axes| format!("[{}]", joined(axes.iter()));
}

/// Lists operators with the attribute that each field of their options is.
macro_rules! options {
    ($($($operator:ident)|* { $($field:ident: $attribute:ident),* $(,)? })*) => {
        fn options(operator: &Operator) -> List {
            match operator {
                $($(Operator::$operator(options))|* => vec![$((stringify!($attribute), options.$field.spelled())),*],)*
                _ => Vec::new(),
            }
        }
    };
}

options! {
    Conv2d {
        padding: padding, stride_x: stride_w, stride_y: stride_h, activation: fused_activation_function,
        dilation_x: dilation_w_factor, dilation_y: dilation_h_factor,
    }
    DepthwiseConv2d {
        padding: padding, stride_x: stride_w, stride_y: stride_h, activation: fused_activation_function,
        dilation_x: dilation_w_factor, dilation_y: dilation_h_factor, multiplier: depth_multiplier,
    }
    TransposeConv {
        padding: padding, stride_x: stride_w, stride_y: stride_h, activation: fused_activation_function,
    }
    AveragePool2d | MaxPool2d | L2Pool2d {
        padding: padding, stride_x: stride_w, stride_y: stride_h, activation: fused_activation_function,
        width: filter_width, height: filter_height,
    }
    FullyConnected {
        activation: fused_activation_function, weight_order: weights_format, keep_dims: keep_num_dims,
        asymmetric_inputs: asymmetric_quantize_inputs,
    }
    BatchMatmul { transpose_left: adj_x, transpose_right: adj_y, asymmetric_inputs: asymmetric_quantize_inputs }
    UnidirectionalSequenceLstm {
        activation: fused_activation_function, cell_clip: cell_clip, projection_clip: proj_clip,
        time_major: time_major, asymmetric_inputs: asymmetric_quantize_inputs,
        diagonal_recurrence: diagonal_recurrent_tensors,
    }
    Svdf { rank: rank, activation: fused_activation_function, asymmetric_inputs: asymmetric_quantize_inputs }
    Mean | Sum | ReduceProd | ReduceMax | ReduceMin | ReduceAll | ReduceAny { keep_dims: keep_dims }
    Cumsum { exclusive: exclusive, reverse: reverse }
    Softmax { beta: beta }
    L2Normalization { activation: fused_activation_function }
    LocalResponseNormalization { radius: radius, bias: bias, alpha: alpha, beta: beta }
    Add { activation: fused_activation_function }
    Sub { activation: fused_activation_function }
    Mul { activation: fused_activation_function }
    Div { activation: fused_activation_function }
    LeakyRelu { alpha: alpha }
    Gelu { approximate: approximate }
    Squeeze { axes: squeeze_dims }
    MirrorPad { mode: mode }
    Concatenation { axis: axis, activation: fused_activation_function }
    Pack { count: values_count, axis: axis }
    Unpack { count: num, axis: axis }
    Split { parts: num_splits }
    SplitV { parts: num_splits }
    StridedSlice {
        begin_mask: begin_mask, end_mask: end_mask, ellipsis_mask: ellipsis_mask, new_axis_mask: new_axis_mask,
        shrink_axis_mask: shrink_axis_mask, end_is_offset: offset,
    }
    Gather { axis: axis, batch_dims: batch_dims }
    ReverseSequence { sequence_axis: seq_dim, batch_axis: batch_dim }
    SpaceToDepth { block: block_size }
    DepthToSpace { block: block_size }
    ResizeNearestNeighbor { align_corners: align_corners, half_pixel_centers: half_pixel_centers }
    ResizeBilinear { align_corners: align_corners, half_pixel_centers: half_pixel_centers }
    OneHot { axis: axis }
}

/// The attributes that hold the types of an LSTM's intermediates.
const INTERMEDIATES: [&str; 5] = [
    "input_to_input_intermediate",
    "input_to_forget_intermediate",
    "input_to_cell_intermediate",
    "input_to_output_intermediate",
    "effective_hidden_scale_intermediate",
];

/// The name of the operation for `node`, and its attributes.
pub fn of_node(model: &Model, graph: &Graph, node: &Node) -> (String, List) {
    let name = |code: flatling_schema::BuiltinOperator| format!("tfl.{}", code.name().to_lowercase());
    match &node.op {
        Op::Builtin(operator) => {
            let mut list = options(operator);
            // The dialect makes this one optional.
            list.retain(|(key, value)| (*key, &**value) != ("asymmetric_quantize_inputs", "false"));
            list.extend(
                INTERMEDIATES.into_iter().zip(node.intermediates.iter().map(|&id| tensor_type(&graph[id]))),
            );
            if *operator == Operator::Quantize {
                list.push(("qtype", tensor_type(&graph[node.outputs[0]])));
            }
            (name(operator.code()), list)
        }
        Op::Control(Control::If { then, otherwise }, _) => {
            let (then, otherwise) = (symbol(model, *then), symbol(model, *otherwise));
            (
                "tf.If".into(),
                vec![("then_branch", then), ("else_branch", otherwise), ("is_stateless", false.spelled())],
            )
        }
        Op::Control(control, _) => (name(control.code()), of_control(model, control)),
        // These are gone once the passes have run.
        Op::Recurrent(recurrence) => {
            ("flatling.recurrent".into(), vec![("form", quoted(format!("{recurrence:?}")))])
        }
        Op::Erf => ("tf.Erf".into(), Vec::new()),
    }
}

fn of_control(model: &Model, control: &Control) -> List {
    match control {
        Control::CallOnce(graph) => vec![("session_init_function", quoted(function_name(model, *graph)))],
        Control::Handle { container, name } => {
            vec![("container", quoted(container)), ("shared_name", quoted(name))]
        }
        Control::Custom { name, options } => vec![
            ("custom_code", quoted(name)),
            ("custom_option", format!("#tfl<const_bytes : {}>", hexadecimal(options))),
        ],
        _ => Vec::new(),
    }
}
