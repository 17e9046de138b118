//! A common view of the float layers with constant weights, for the rules that fold things into them.

use flatling_runtime::Shape;
use flatling_schema::Padding;
use flatling_schema::options::Conv2dOptions;

use super::Rewritten;
use crate::Result;
use crate::graph::{Graph, Node, Operator, TensorType, Value, ValueId};

/// A convolution, transposed or not, or a fully connected layer.
#[derive(Clone)]
pub(crate) struct Layer {
    pub operator: Operator,
    pub name: String,
    pub input: ValueId,
    pub weights: ValueId,
    pub bias: Option<ValueId>,
    /// The operand that gives a transposed convolution's size.
    output_shape: Option<ValueId>,
}

/// Where a layer with weights has its operands.
#[derive(Clone, Copy)]
pub(crate) struct Layout {
    pub input: usize,
    pub weights: usize,
    pub bias: usize,
    /// The axis of the weights that runs over the output channels.
    pub channel_axis: usize,
}

impl Layout {
    /// The layout of `operator`, if it has weights.
    pub fn of(operator: &Operator) -> Option<Self> {
        let usual = Self { input: 0, weights: 1, bias: 2, channel_axis: 0 };
        match operator {
            Operator::Conv2d(_) | Operator::FullyConnected(_) => Some(usual),
            Operator::DepthwiseConv2d(_) => Some(Self { channel_axis: 3, ..usual }),
            Operator::TransposeConv(_) => Some(Self { input: 2, bias: 3, ..usual }),
            _ => None,
        }
    }

    /// Whether the operand at `position` is the weights or the bias.
    pub fn replaces(&self, position: usize) -> bool {
        position == self.weights || position == self.bias
    }
}

impl Layer {
    /// The layer that `node` is, if it is one in float with constant weights.
    pub fn of(graph: &Graph, node: &Node) -> Option<Self> {
        let (operator, layout) = (node.builtin()?, Layout::of(node.builtin()?)?);
        let layer = Self {
            operator: operator.clone(),
            name: node.name.clone(),
            input: node.input(layout.input),
            weights: node.input(layout.weights),
            bias: node.optional(layout.bias),
            output_shape: (layout.input != 0).then(|| node.input(0)),
        };
        graph[layer.weights].elements::<f32>()?;
        let bias_fits = |bias| {
            graph[bias].elements::<f32>().is_some_and(|bias: &[f32]| bias.len() == layer.channels(graph))
        };
        (graph[layer.input].dtype == TensorType::Float32 && layer.bias.is_none_or(bias_fits)).then_some(layer)
    }

    fn is_depthwise(&self) -> bool {
        matches!(self.operator, Operator::DepthwiseConv2d(_))
    }

    /// Whether every output sees every tap, so that a shift of the input moves all of them alike.
    pub fn sees_whole_windows(&self, graph: &Graph) -> bool {
        let is_padded = |sliding: Conv2dOptions| self.padding_amounts(graph, sliding.padding) != [[0; 2]; 2];
        self.output_shape.is_none() && !self.sliding().is_some_and(is_padded)
    }

    /// The number of output channels.
    pub fn channels(&self, graph: &Graph) -> usize {
        graph[self.weights].shape[if self.is_depthwise() { 3 } else { 0 }]
    }

    /// The bias, or zeros.
    pub fn bias_values(&self, graph: &Graph) -> Vec<f32> {
        self.bias
            .and_then(|bias| graph[bias].elements())
            .map_or_else(|| vec![0.0; self.channels(graph)], <[f32]>::to_vec)
    }

    /// Calls `visit` with each weight, its output channel, and its channel along the input's last axis.
    pub fn for_each_weight(&self, graph: &Graph, mut visit: impl FnMut(f32, usize, usize)) {
        let (weights, channels) =
            (graph[self.weights].elements::<f32>().unwrap_or_default(), self.channels(graph));
        let (inputs, depth) = (graph[self.input].shape.innermost(), graph[self.weights].shape.innermost());
        if self.is_depthwise() {
            let pairs = weights.iter().zip((0..channels).cycle());
            return pairs.for_each(|(&weight, output)| visit(weight, output, output / (channels / inputs)));
        }
        for (output, row) in weights.chunks_exact(weights.len() / channels).enumerate() {
            // A convolution's group sees some of the channels. A flattened input repeats them all.
            let first = output / (channels / (inputs / depth).clamp(1, channels)) * depth % inputs;
            let sources = (first..first + depth.min(inputs)).cycle();
            row.iter().zip(sources).for_each(|(&weight, input)| visit(weight, output, input));
        }
    }

    /// Multiplies each weight by what `factor` gives for its output and input channel.
    pub fn scale_weights(&mut self, graph: &mut Graph, factor: impl Fn(usize, usize) -> f32) {
        let old = &graph[self.weights];
        let mut scaled = Vec::with_capacity(old.shape.elements());
        self.for_each_weight(graph, |weight, output, input| scaled.push(weight * factor(output, input)));
        self.weights =
            graph.add_value(Value { name: old.name.clone(), ..Value::constant(old.shape, scaled) });
    }

    pub fn set_bias(&mut self, graph: &mut Graph, bias: Vec<f32>) -> Result<()> {
        let bias = Value::constant(Shape::new([bias.len()])?, bias);
        self.bias = Some(graph.add_value(Value { name: format!("{}/bias", self.name), ..bias }));
        Ok(())
    }

    /// The sliding of a convolution.
    pub fn sliding(&self) -> Option<Conv2dOptions> {
        match &self.operator {
            Operator::Conv2d(options) => Some(options.clone()),
            Operator::DepthwiseConv2d(options) => Some(Conv2dOptions {
                padding: options.padding,
                stride_x: options.stride_x,
                stride_y: options.stride_y,
                dilation_x: options.dilation_x,
                dilation_y: options.dilation_y,
                ..Default::default()
            }),
            _ => None,
        }
    }

    pub fn set_padding(&mut self, padding: Padding) {
        match &mut self.operator {
            Operator::Conv2d(options) => options.padding = padding,
            Operator::DepthwiseConv2d(options) => options.padding = padding,
            _ => {}
        }
    }

    /// Sets the distance between a convolution's taps along the height and the width.
    pub fn set_dilations(&mut self, [y, x]: [i32; 2]) {
        match &mut self.operator {
            Operator::Conv2d(options) => (options.dilation_y, options.dilation_x) = (y, x),
            Operator::DepthwiseConv2d(options) => (options.dilation_y, options.dilation_x) = (y, x),
            _ => {}
        }
    }

    /// The zeros that `padding` would put before and after the height and the width of this layer's input.
    pub fn padding_amounts(&self, graph: &Graph, padding: Padding) -> [[usize; 2]; 2] {
        let Some(sliding) = self.sliding() else { return Default::default() };
        let (input, weights) = (graph[self.input].shape, graph[self.weights].shape);
        [(1, sliding.stride_y, sliding.dilation_y), (2, sliding.stride_x, sliding.dilation_x)].map(
            |(axis, stride, dilation)| {
                flatling_runtime::padding_amounts(input[axis], weights[axis], stride, dilation, padding)
                    .unwrap_or_default()
            },
        )
    }

    /// Adds the layer to `graph`, under its own name.
    pub fn add_to(self, graph: &mut Graph) -> Result<ValueId> {
        graph.scope = self.name;
        let inputs = match self.output_shape {
            Some(shape) => [shape, self.weights, self.input].into_iter().chain(self.bias).map(Some).collect(),
            None => vec![Some(self.input), Some(self.weights), self.bias],
        };
        Ok(graph.add_node(self.operator, inputs)?[0])
    }
}

/// Gives a convolution a bias, which LiteRT requires.
pub(super) fn add_missing_bias(graph: &mut Graph, node: &Node) -> Rewritten {
    let is_convolution = matches!(node.builtin(), Some(Operator::Conv2d(_) | Operator::DepthwiseConv2d(_)));
    if !is_convolution || node.optional(2).is_some() || graph[node.input(0)].dtype != TensorType::Float32 {
        return Ok(None);
    }
    let bias = graph.zeros(&[graph[node.outputs[0]].shape.innermost()])?;
    graph.add(node.op.clone(), &[node.input(0), node.input(1), bias]).map(Some)
}
