//! A common view of the float layers with constant weights, for the rules that fold things into them.

use flatling_runtime::Shape;
use flatling_schema::options::Conv2dOptions;
use flatling_schema::{Activation, Padding};

use crate::Result;
use crate::graph::{Graph, Node, Operator, TensorType, Value, ValueId};

/// A convolution or a fully connected layer.
#[derive(Clone)]
pub(crate) struct Layer {
    pub operator: Operator,
    pub name: String,
    pub input: ValueId,
    pub weights: ValueId,
    pub bias: Option<ValueId>,
}

/// The fused activation of an operator that can have one.
pub(crate) fn activation_mut(operator: &mut Operator) -> Option<&mut Activation> {
    match operator {
        Operator::Conv2d(options) => Some(&mut options.activation),
        Operator::DepthwiseConv2d(options) => Some(&mut options.activation),
        Operator::FullyConnected(options) => Some(&mut options.activation),
        Operator::AveragePool2d(options) | Operator::MaxPool2d(options) => Some(&mut options.activation),
        Operator::Add(options) => Some(&mut options.activation),
        Operator::Mul(options) => Some(&mut options.activation),
        _ => None,
    }
}

/// Whether `operator` applies a fused activation.
pub(crate) fn has_activation(operator: &Operator) -> bool {
    activation_mut(&mut operator.clone()).is_some_and(|activation| *activation != Activation::None)
}

/// The axis of an operator's weights that runs over its output channels, if it has weights.
pub(crate) fn channel_axis(operator: &Operator) -> Option<usize> {
    match operator {
        Operator::Conv2d(_) | Operator::FullyConnected(_) => Some(0),
        Operator::DepthwiseConv2d(_) => Some(3),
        _ => None,
    }
}

impl Layer {
    /// The layer that `node` is, if it is one in float with constant weights.
    pub fn of(graph: &Graph, node: &Node) -> Option<Self> {
        let operator = node.builtin().filter(|operator| channel_axis(operator).is_some())?.clone();
        let layer = Self {
            operator,
            name: node.name.clone(),
            input: node.input(0),
            weights: node.input(1),
            bias: node.optional(2),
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
        Ok(graph.add_node(self.operator, vec![Some(self.input), Some(self.weights), self.bias])?[0])
    }
}

/// Gives each convolution a bias, which LiteRT requires.
pub(super) fn add_missing_biases(graph: &mut Graph) -> Result<()> {
    graph.sweep(|graph, node| {
        let is_convolution =
            matches!(node.builtin(), Some(Operator::Conv2d(_) | Operator::DepthwiseConv2d(_)));
        if !is_convolution || node.optional(2).is_some() || graph[node.input(0)].dtype != TensorType::Float32
        {
            return Ok(None);
        }
        let bias = graph.vector(vec![0f32; graph[node.outputs[0]].shape.innermost()])?;
        graph.add(node.op.clone(), &[node.input(0), node.input(1), bias]).map(|output| Some(vec![output]))
    })?;
    Ok(())
}
