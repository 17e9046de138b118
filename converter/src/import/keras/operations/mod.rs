//! The table of operations: those of `keras.ops` by their class, and TensorFlow's by their name.

mod arrays;
mod indexing;
mod math;
mod products;
mod reductions;

pub use arrays::{concatenate, encode_one_hot};
use math::{binary, logical, pairwise, unary};
pub use products::contract;
pub use reductions::axes_or_all;
use reductions::reduce;

use super::layers::{elementwise, images, normalization, pooling};
use super::table::Table;
use super::table::Translation::{Map, One, Several};
use crate::graph::{Elementary, Graph, Operator, Pooling, Reduction};

pub const TABLE: Table = &[
    (
        "Arithmetic",
        &[
            ("Add tf.__operators__.add tf.math.add", One(|call| binary(call, Graph::plus))),
            ("Subtract tf.math.subtract", One(|call| binary(call, Graph::minus))),
            ("Multiply tf.math.multiply", One(|call| binary(call, Graph::times))),
            ("Divide TrueDivide tf.math.divide tf.math.truediv", One(math::divide)),
            ("DivideNoNan tf.math.divide_no_nan", One(math::divide_or_zero)),
            (
                "FloorDivide tf.math.floordiv tf.compat.v1.floor_div",
                One(|call| pairwise(call, Operator::FloorDiv)),
            ),
            ("Mod tf.math.floormod", One(|call| pairwise(call, Operator::FloorMod))),
            ("Power tf.math.pow", One(|call| binary(call, Graph::power))),
            ("Maximum tf.math.maximum", One(|call| binary(call, Graph::maximum))),
            ("Minimum tf.math.minimum", One(|call| binary(call, Graph::minimum))),
            ("tf.math.squared_difference", One(|call| pairwise(call, Operator::SquaredDifference))),
            ("tf.math.add_n", One(math::sum_of_all)),
            ("tf.nn.bias_add", Map(math::add_bias)),
            ("Clip tf.clip_by_value", One(math::clip)),
            ("ReLU", Map(elementwise::relu)),
            ("Negative tf.math.negative", One(|call| unary(call, Operator::Neg))),
            ("Abs Absolute tf.math.abs", One(|call| unary(call, Operator::Abs))),
            ("Sign tf.math.sign", One(|call| unary(call, Operator::Sign))),
            ("Square tf.math.square", One(|call| call.input().and_then(|x| call.graph.times(x, x)))),
            ("Sqrt tf.math.sqrt", Map(|call, x| call.graph.add(Operator::Sqrt, &[x]))),
            ("Rsqrt tf.math.rsqrt", Map(|call, x| call.graph.add(Operator::Rsqrt, &[x]))),
            ("Reciprocal tf.math.reciprocal", Map(|call, x| call.graph.reciprocal(x))),
            ("Expm1 tf.math.expm1", Map(|call, x| call.graph.elementary(x, Elementary::Expm1))),
            ("Log tf.math.log", Map(|call, x| math::logarithm(call, x, 1.0))),
            ("Log1p tf.math.log1p", Map(|call, x| call.graph.elementary(x, Elementary::Log1p))),
            ("Log2", Map(|call, x| math::logarithm(call, x, std::f32::consts::LOG2_E))),
            ("Log10", Map(|call, x| math::logarithm(call, x, std::f32::consts::LOG10_E))),
            ("Sin tf.math.sin", Map(|call, x| call.graph.add(Operator::Sin, &[x]))),
            ("Cos tf.math.cos", Map(|call, x| call.graph.add(Operator::Cos, &[x]))),
            ("Floor tf.math.floor", Map(|call, x| call.graph.add(Operator::Floor, &[x]))),
            ("Ceil tf.math.ceil", Map(|call, x| call.graph.add(Operator::Ceil, &[x]))),
            ("Round tf.math.round", One(math::round)),
        ],
    ),
    (
        "Logic and types",
        &[
            ("Equal tf.math.equal", One(|call| pairwise(call, Operator::Equal))),
            ("NotEqual tf.math.not_equal", One(|call| pairwise(call, Operator::NotEqual))),
            ("Less tf.math.less", One(|call| pairwise(call, Operator::Less))),
            ("LessEqual tf.math.less_equal", One(|call| pairwise(call, Operator::LessEqual))),
            ("Greater tf.math.greater", One(|call| pairwise(call, Operator::Greater))),
            ("GreaterEqual tf.math.greater_equal", One(|call| pairwise(call, Operator::GreaterEqual))),
            ("LogicalAnd tf.math.logical_and", One(|call| logical(call, Operator::LogicalAnd))),
            ("LogicalOr tf.math.logical_or", One(|call| logical(call, Operator::LogicalOr))),
            ("LogicalNot tf.math.logical_not", One(math::not)),
            ("Where tf.where", One(math::select)),
            (
                "Cast ConvertToTensor Copy StopGradient tf.cast tf.convert_to_tensor tf.identity tf.stop_gradient",
                One(math::cast),
            ),
        ],
    ),
    (
        "Reductions",
        &[
            (
                "Mean Average tf.math.reduce_mean",
                Map(|call, x| reductions::reduce_value(call, x, Reduction::Mean)),
            ),
            ("Sum tf.math.reduce_sum", One(|call| reduce(call, Reduction::Sum))),
            ("Prod tf.math.reduce_prod", One(|call| reduce(call, Reduction::Product))),
            ("Max Amax tf.math.reduce_max", One(|call| reduce(call, Reduction::Max))),
            ("Min Amin tf.math.reduce_min", One(|call| reduce(call, Reduction::Min))),
            ("Any tf.math.reduce_any", One(|call| reductions::quantify(call, Reduction::Any))),
            ("All tf.math.reduce_all", One(|call| reductions::quantify(call, Reduction::All))),
            ("Var tf.math.reduce_variance", Map(reductions::variance)),
            ("Std tf.math.reduce_std", Map(reductions::deviation)),
            ("Moments tf.nn.moments", Several(reductions::moments)),
            ("Norm tf.norm tf.compat.v1.norm", Map(reductions::norm)),
            ("Logsumexp tf.math.reduce_logsumexp", Map(reductions::log_sum_exp)),
            ("Argmax tf.math.argmax", One(|call| reductions::position(call, true))),
            ("Argmin tf.math.argmin", One(|call| reductions::position(call, false))),
            ("TopK tf.math.top_k", Several(reductions::top)),
            ("Cumsum tf.math.cumsum", One(reductions::running_sum)),
        ],
    ),
    (
        "Products",
        &[
            ("Matmul tf.linalg.matmul", Map(products::matmul)),
            ("Dot", Map(products::dot)),
            ("Tensordot tf.tensordot", Map(products::tensordot)),
            ("Einsum", One(products::einsum)),
        ],
    ),
    (
        "Shapes",
        &[
            ("tf.shape tf.compat.v1.shape", One(arrays::shape)),
            ("Reshape Ravel tf.reshape", One(arrays::reshape)),
            ("ExpandDims tf.expand_dims", One(arrays::expand_dims)),
            ("Squeeze tf.squeeze tf.compat.v1.squeeze", One(arrays::squeeze)),
            ("Transpose tf.transpose tf.compat.v1.transpose", One(arrays::transpose)),
            ("Swapaxes", One(arrays::swap_axes)),
            ("Moveaxis", One(arrays::move_axes)),
            ("BroadcastTo tf.broadcast_to", One(arrays::broadcast)),
            ("Tile tf.tile", One(arrays::tile)),
            ("Repeat tf.repeat", One(arrays::repeat)),
            ("Pad tf.pad tf.compat.v1.pad", One(arrays::pad)),
            ("Concatenate tf.concat", One(|call| concatenate(call, 0))),
            ("Stack tf.stack", One(arrays::stack)),
            ("ZerosLike tf.zeros_like", One(|call| arrays::filled(call, 0))),
            ("OnesLike tf.ones_like", One(|call| arrays::filled(call, 1))),
            ("OneHot tf.one_hot", One(arrays::one_hot)),
        ],
    ),
    (
        "Indexing",
        &[
            ("GetItem tf.__operators__.getitem", One(indexing::subscript)),
            ("Slice tf.slice", One(indexing::slice)),
            ("Take tf.gather tf.compat.v1.gather", One(indexing::take)),
            ("Split tf.split", Several(indexing::split)),
            ("Unstack tf.unstack", Several(indexing::unstack)),
            ("Flip tf.reverse", One(indexing::flip)),
            ("Roll tf.roll", One(indexing::roll)),
        ],
    ),
    (
        "Networks and images",
        &[
            ("MaxPool", Map(|call, x| pooling::windows(call, x, Pooling::Max))),
            ("AveragePool", Map(|call, x| pooling::windows(call, x, Pooling::Average))),
            ("Normalize tf.math.l2_normalize", Map(normalization::unit)),
            ("LayerNorm", Map(normalization::layer_operation)),
            ("RMSNorm", Map(normalization::root_mean_square_operation)),
            ("Resize tf.image.resize", Map(images::resizing)),
            ("DepthToSpace tf.nn.depth_to_space", One(|call| arrays::move_blocks(call, true))),
            ("SpaceToDepth tf.nn.space_to_depth", One(|call| arrays::move_blocks(call, false))),
        ],
    ),
];
