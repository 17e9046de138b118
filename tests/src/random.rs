//! Seeded random networks, of the layers that back ends have their own loops for.

use fastrand::Rng;
use flatling_converter::export::export;
use flatling_converter::graph::{Graph, Operator, Scales, Shape, TensorType, Value, ValueId};
use flatling_runtime::{Affine, Backend, Config, Interpreter, Plan, Preserve, kernels};
use flatling_schema::options::*;
use flatling_schema::{Activation, Padding};

/// How a convolution slides, as `[y, x]`.
#[derive(Clone, Copy)]
pub struct Sliding {
    /// The window's size.
    pub taps: [usize; 2],
    /// The window's step.
    pub stride: [i32; 2],
    /// The distance between taps.
    pub dilation: [i32; 2],
    /// Whether the window may reach past the border.
    pub padding: Padding,
}

impl Sliding {
    /// A square window with SAME padding.
    pub fn square(taps: usize, stride: i32) -> Self {
        Self { taps: [taps; 2], stride: [stride; 2], dilation: [1; 2], padding: Padding::Same }
    }
}

/// A network under construction, with random weights and scales.
pub struct Network {
    graph: Graph,
    rng: Rng,
    /// Whether values, zero points and multipliers go to their limits, or are like a trained network's.
    is_extreme: bool,
    /// Whether it is in float32, and not in int8.
    is_float: bool,
}

impl Network {
    /// An empty network.
    pub fn new(seed: u64, is_extreme: bool) -> Self {
        Self { graph: Graph::default(), rng: Rng::with_seed(seed), is_extreme, is_float: false }
    }

    /// The same in float32.
    pub fn in_float(self) -> Self {
        Self { is_float: true, ..self }
    }

    /// The file, with `output` as its one output.
    pub fn finish(mut self, output: ValueId) -> Vec<u8> {
        self.graph.add_output("output", output);
        export(&self.graph.into()).unwrap()
    }

    /// The shape of a value.
    pub fn shape(&self, value: ValueId) -> Shape {
        self.graph[value].shape
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn affine(&mut self) -> Affine {
        let any = self.rng.i32(-128..=127);
        let zero_point = if self.is_extreme { self.pick(&[-128, -128, 127, 0, any, any]) } else { -128 };
        Affine { scale: 0.02 + 0.1 * self.rng.f32(), zero_point }
    }

    fn activation(&mut self) -> Activation {
        use Activation::{None, Relu, Relu6};
        if self.is_extreme { self.pick(&[None, None, Relu, Relu6]) } else { Relu }
    }

    /// Adds an input.
    pub fn input(&mut self, dims: &[usize]) -> ValueId {
        let shape = Shape::new(dims.iter().copied()).unwrap();
        let value = match self.is_float {
            true => Value::new(TensorType::Float32, shape),
            false => Value { scales: self.affine().into(), ..Value::new(TensorType::Int8, shape) },
        };
        self.graph.add_input(&format!("input_{}", self.graph.inputs().len()), value)
    }

    fn add(&mut self, operator: Operator, inputs: &[ValueId], affine: Affine) -> ValueId {
        let inputs = inputs.iter().copied().map(Some).collect();
        let scales: Scales = if self.is_float { Scales::default() } else { affine.into() };
        self.graph.add_node_with(operator, inputs, |_, output| output.scales = scales.clone()).unwrap()[0]
    }

    /// A layer whose weights have `dims`, and the output channels along `axis`.
    fn layer(&mut self, operator: Operator, input: ValueId, dims: &[usize], axis: usize) -> ValueId {
        let output = self.affine();
        let [weights, bias] = self.constants(&operator, input, (dims, axis), output);
        self.add(operator, &[input, weights, bias], output)
    }

    /// The weights and the bias of such a layer.
    fn constants(
        &mut self,
        operator: &Operator,
        input: ValueId,
        (dims, axis): (&[usize], usize),
        output: Affine,
    ) -> [ValueId; 2] {
        let (shape, channels) = (Shape::new(dims.iter().copied()).unwrap(), dims[axis]);
        if self.is_float {
            let reach = 2.0 / ((shape.elements() / channels) as f32).sqrt();
            let mut values = |len| Vec::from_iter((0..len).map(|_| reach * (2.0 * self.rng.f32() - 1.0)));
            let (weights, bias) = (Value::constant(shape, values(shape.elements())), values(channels));
            return [self.graph.add_value(weights), self.graph.vector::<f32>(bias).unwrap()];
        }
        // Mostly uniform weights; but also the two that overflow narrow sums, and pruned filters.
        let kinds: Vec<_> =
            (0..channels).map(|_| if self.is_extreme { self.rng.u8(..12) } else { u8::MAX }).collect();
        let all_zero = self.is_extreme && self.rng.u8(..4) == 0;
        let weight = |index: usize| match kinds[index / shape.stride(axis) % channels] {
            0 => -128,
            1 => 127,
            2 => 0,
            3..=7 if all_zero => 0,
            _ => self.rng.i8(-127 - i8::from(self.is_extreme && channels % 2 == 0)..=127),
        };
        let weights = Value::constant(shape, (0..shape.elements()).map(weight).collect());

        let spread = 5000.0 * ((shape.elements() / channels) as f32).sqrt();
        let unit = output.scale / self.graph[input].affine().unwrap().scale;
        let odd_one = self.is_extreme.then(|| self.rng.usize(..4 * channels));
        let mut scale = |channel| match odd_one == Some(channel) {
            true => unit * self.pick(&[1e-12, 1e-8, 0.4, 0.6, 3.0]),
            false => unit * (20.0 + 60.0 * self.rng.f32()) / spread,
        };
        let mut scales: Vec<_> = (0..channels).map(&mut scale).collect();
        if matches!(operator, Operator::FullyConnected(_)) && (!self.is_extreme || self.rng.bool()) {
            scales.truncate(1);
        }
        let bias = (0..channels).map(|_| (spread * (2.0 * self.rng.f32() - 1.0)) as i32).collect();
        let weights = self.graph.add_value(Value { scales: Scales::symmetric(scales, axis), ..weights });
        [weights, self.graph.vector::<i32>(bias).unwrap()]
    }

    /// Adds a convolution.
    pub fn conv(&mut self, input: ValueId, filters: usize, groups: usize, sliding: Sliding) -> ValueId {
        let Sliding { taps, stride: [stride_y, stride_x], dilation: [dilation_y, dilation_x], padding } =
            sliding;
        let activation = self.activation();
        let options = Conv2dOptions {
            padding,
            stride_x,
            stride_y,
            dilation_x,
            dilation_y,
            activation,
            ..Default::default()
        };
        self.layer(
            Operator::Conv2d(options),
            input,
            &[filters, taps[0], taps[1], self.shape(input)[3] / groups],
            0,
        )
    }

    /// Adds a transposed convolution that multiplies the image's sides by the strides.
    pub fn transposed_conv(&mut self, input: ValueId, filters: usize, sliding: Sliding) -> ValueId {
        let (Sliding { taps, stride: [stride_y, stride_x], .. }, output) = (sliding, self.affine());
        let [batch, height, width, depth] = self.shape(input).dims().unwrap();
        let operator =
            Operator::TransposeConv(TransposeConvOptions { stride_x, stride_y, ..Default::default() });
        let [weights, bias] =
            self.constants(&operator, input, (&[filters, taps[0], taps[1], depth], 0), output);
        let size = vec![batch as i32, height as i32 * stride_y, width as i32 * stride_x, filters as i32];
        let size = self.graph.vector(size).unwrap();
        self.add(operator, &[size, weights, input, bias], output)
    }

    /// Adds an operator that keeps its input's scale, and takes a list of `axes`.
    pub fn along(&mut self, operator: Operator, input: ValueId, axes: &[i32]) -> ValueId {
        let axes = self.graph.vector(axes.to_vec()).unwrap();
        self.graph.rearrange(operator, &[input, axes]).unwrap()
    }

    /// Adds a depthwise convolution.
    pub fn depthwise(&mut self, input: ValueId, multiplier: usize, sliding: Sliding) -> ValueId {
        let Sliding { taps, stride: [stride_y, stride_x], dilation: [dilation_y, dilation_x], padding } =
            sliding;
        let (activation, dims) =
            (self.activation(), [1, taps[0], taps[1], self.shape(input)[3] * multiplier]);
        let multiplier = multiplier as i32;
        let options = DepthwiseConv2dOptions {
            padding,
            stride_x,
            stride_y,
            dilation_x,
            dilation_y,
            activation,
            multiplier,
        };
        self.layer(Operator::DepthwiseConv2d(options), input, &dims, 3)
    }

    /// Adds a fully connected layer over `depth` values at a time.
    pub fn dense(&mut self, input: ValueId, units: usize, depth: usize) -> ValueId {
        let options = FullyConnectedOptions { activation: self.activation(), ..Default::default() };
        self.layer(Operator::FullyConnected(options), input, &[units, depth], 0)
    }

    /// Adds two values.
    pub fn plus(&mut self, left: ValueId, right: ValueId) -> ValueId {
        let (options, affine) =
            (AddOptions { activation: self.activation(), ..Default::default() }, self.affine());
        self.add(Operator::Add(options), &[left, right], affine)
    }

    /// Adds an operator whose output may have any scale.
    pub fn apply(&mut self, operator: Operator, inputs: &[ValueId]) -> ValueId {
        let affine = self.affine();
        self.add(operator, inputs, affine)
    }

    /// Multiplies a value by its logistic function.
    pub fn swish(&mut self, input: ValueId) -> ValueId {
        let gate = self.add(Operator::Logistic, &[input], Affine { scale: 1.0 / 256.0, zero_point: -128 });
        let options = MulOptions { activation: self.activation() };
        self.apply(Operator::Mul(options), &[gate, input])
    }

    /// Adds average or max pooling.
    pub fn pool(&mut self, input: ValueId, is_average: bool, sliding: Sliding) -> ValueId {
        let Sliding { taps: [height, width], stride: [stride_y, stride_x], padding, .. } = sliding;
        let options = Pool2dOptions {
            padding,
            stride_x,
            stride_y,
            width: width as i32,
            height: height as i32,
            ..Default::default()
        };
        let operator =
            if is_average { Operator::AveragePool2d(options) } else { Operator::MaxPool2d(options) };
        self.graph.rearrange(operator, &[input]).unwrap()
    }

    /// Adds a softmax.
    pub fn softmax(&mut self, input: ValueId) -> ValueId {
        self.add(
            Operator::Softmax(SoftmaxOptions { beta: 1.0 }),
            &[input],
            Affine { scale: 1.0 / 256.0, zero_point: -128 },
        )
    }

    fn any_sliding(&mut self, input: ValueId) -> Sliding {
        let (size, shape) = (self.pick(&[1, 1, 3, 3, 3, 0, 0]), self.shape(input));
        let taps = [(); 2].map(|()| if size == 0 { self.rng.usize(1..=6) } else { size });
        let [stride, dilation] = [5, 9]
            .map(|odds| if self.rng.u8(..odds) < 2 { [(); 2].map(|()| self.rng.i32(1..=3)) } else { [1; 2] });
        let fits = (0..2).all(|axis| (taps[axis] - 1) * (dilation[axis] as usize) < shape[axis + 1]);
        Sliding {
            taps,
            stride,
            dilation,
            padding: if fits && self.rng.bool() { Padding::Valid } else { Padding::Same },
        }
    }

    fn any_channels(&mut self) -> usize {
        let any = self.rng.usize(1..=21);
        self.pick(&[any, any, 1, 3, 4, 8, 16, 16, 32, 40])
    }

    fn any_layer(&mut self, input: ValueId) -> ValueId {
        let (sliding, channels, filters) =
            (self.any_sliding(input), self.shape(input)[3], self.any_channels());
        match self.rng.u8(..14) {
            0..=3 => self.conv(input, filters, 1, sliding),
            4 if channels.is_multiple_of(2) => self.conv(input, filters.next_multiple_of(2), 2, sliding),
            4..=7 => self.depthwise(input, 1, sliding),
            8 if channels <= 8 => {
                let multiplier = self.pick(&[2, 3, 8]);
                self.depthwise(input, multiplier, sliding)
            }
            8 | 9 => {
                let is_average = self.rng.bool();
                self.pool(input, is_average, Sliding { dilation: [1; 2], ..sliding })
            }
            10 => {
                let amounts = [(); 2].map(|()| [self.rng.usize(..3), self.rng.usize(..3)]);
                let padded = self.graph.pad(input, &[[0; 2], amounts[0], amounts[1], [0; 2]]).unwrap();
                if self.rng.bool() {
                    self.depthwise(padded, 1, sliding)
                } else {
                    self.conv(padded, filters, 1, sliding)
                }
            }
            kind => {
                let same = Sliding { stride: [1; 2], padding: Padding::Same, ..sliding };
                let branch = if kind == 11 {
                    self.depthwise(input, 1, same)
                } else {
                    self.conv(input, filters, 1, same)
                };
                let branch =
                    if kind == 11 { branch } else { self.conv(branch, channels, 1, Sliding::square(1, 1)) };
                if self.rng.bool() { self.plus(input, branch) } else { self.plus(branch, input) }
            }
        }
    }
}

/// A short chain of layers with odd shapes and extreme values.
pub fn chain(seed: u64) -> Vec<u8> {
    chain_up_to(Network::new(seed, true), 14)
}

/// Like [`chain`], on an image of up to `size` pixels each way.
pub fn chain_up_to(mut network: Network, size: usize) -> Vec<u8> {
    let (batch, channels) = (network.pick(&[1, 1, 1, 2]), network.any_channels());
    let [height, width] =
        [(); 2].map(|()| if network.rng.u8(..6) == 0 { 1 } else { network.rng.usize(1..=size) });
    let mut value = network.input(&[batch, height, width, channels]);
    let has_head = network.rng.u8(..4) == 0;
    for _ in 0..network.rng.usize(usize::from(!has_head)..=3) {
        value = network.any_layer(value);
    }
    if has_head {
        let (shape, units) = (network.shape(value), network.any_channels());
        let depth = if shape.elements() < 700 && network.rng.bool() { shape.elements() } else { shape[3] };
        value = network.dense(value, units, depth);
    }
    network.finish(value)
}

/// Random bytes for a model's inputs, and the outputs that the portable loops give with nothing fused or shared.
pub fn reference(model: &[u8], seed: u64) -> (Vec<u8>, Vec<u8>) {
    let config =
        Config { backend: Backend::Portable, preserve: Preserve::Everything, ..Config::new(kernels::ALL) };
    let plan = Plan::new(model, config).unwrap();
    let mut arena = plan.arena();
    let mut interpreter = Interpreter::new(plan.program(), &mut arena).unwrap();
    let (mut rng, mut inputs) = (Rng::with_seed(seed), Vec::new());
    for index in 0..interpreter.inputs().len() {
        let input = interpreter.input(index).unwrap();
        let (is_float, bytes) = (input.dtype() == TensorType::Float32, input.into_bytes());
        let saturated = [None, None, None, None, None, None, Some(0x7f), Some(0x80)][rng.usize(..8)];
        bytes.fill_with(|| saturated.filter(|_| rng.u8(..16) > 0).unwrap_or_else(|| rng.u8(..)));
        if is_float {
            bytes.as_chunks_mut().0.fill_with(|| (2.0 * rng.f32() - 1.0).to_le_bytes());
        }
        inputs.extend_from_slice(bytes);
    }
    interpreter.invoke().unwrap();
    (inputs, interpreter.output(0).unwrap().as_bytes().to_vec())
}
