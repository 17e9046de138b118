//! The mean and the covariance of the values that a row of weights is multiplied with.

use std::collections::HashMap;
use std::ops::Range;

use ndarray::linalg::general_mat_mul;
use ndarray::{Array2, ArrayView2};

use super::calibrate::Run;
use super::roles::{self, Role};
use crate::graph::{Graph, Node, Operator, ValueId, lstm};
use crate::passes::layer::Layer;

/// Covariances are kept within blocks of about this many columns at most, which bounds time and memory.
const WIDEST_BLOCK: usize = 384;

/// How many patches wait for one product of matrices.
const BATCH: usize = 64;

/// A tensor of weights, as rows that each make one sum of a patch of the input.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Matrix {
    pub rows: usize,
    /// Equal runs of rows see equal runs of the input's channels.
    pub groups: usize,
    /// A row sees this many pixels, and this many channels of each.
    taps: usize,
    depth: usize,
    /// The distances among the weights from one row to the next, and from one tap to the next.
    pub row_stride: usize,
    tap_stride: usize,
    /// Whether each row has a bias that can make up for a mean error.
    has_bias: bool,
}

/// Where the patches of one use of the weights lie in its input.
struct Patches {
    input: ValueId,
    /// `None` if a patch is one row of the input.
    axes: Option<[Axis; 2]>,
}

/// How a convolution slides along its height or its width.
#[derive(Clone, Copy)]
struct Axis {
    input: usize,
    output: usize,
    taps: usize,
    stride: usize,
    dilation: usize,
    padding: usize,
}

/// Some columns of one group of rows.
pub(super) struct Block {
    /// Positions in a patch, which holds all taps of one channel and then those of the next.
    pub columns: Range<usize>,
    /// The sum of the outer products of the patches, less their origin.
    products: Array2<f32>,
}

/// What one tensor of weights was multiplied with.
pub(super) struct Moments {
    pub matrix: Matrix,
    /// In the order of their groups.
    pub blocks: Vec<Block>,
    /// How many patches the sums are of.
    pub count: usize,
    uses: Vec<Patches>,
    /// How many patches to take from each sample, on average.
    rate: f64,
    pending: Vec<f32>,
    /// The first patch. Sums are taken around it, so that a large mean does not drown the variance.
    origin: Vec<f32>,
    sums: Vec<f64>,
}

/// Empty moments for each tensor of weights of `graph`, which is to run on that many samples.
pub(super) fn of_graph(graph: &Graph, samples: usize) -> HashMap<ValueId, Moments> {
    let mut all = HashMap::new();
    for (weights, matrix, patches) in graph.nodes().flat_map(|node| products(graph, node)) {
        if graph[weights].shape.elements() > 0 && graph[patches.input].data.is_none() {
            let moments = all.entry(weights).or_insert_with(|| Moments::new(matrix, samples));
            moments.uses.extend((moments.matrix == matrix).then_some(patches));
        }
    }
    all
}

/// The weights of `node`, and what each is applied to.
fn products(graph: &Graph, node: &Node) -> Vec<(ValueId, Matrix, Patches)> {
    let dense = |weights: ValueId, input, has_bias| {
        let (shape, depth) = (graph[weights].shape, graph[weights].shape.innermost());
        let rows = shape.elements() / depth.max(1);
        let matrix = Matrix { rows, groups: 1, taps: 1, depth, row_stride: depth, tap_stride: 0, has_bias };
        (weights, matrix, Patches { input, axes: None })
    };
    if let Role::Lstm = roles::of_node(graph, node) {
        let forward = lstm::WEIGHTS.map(|at| dense(node.input(at), node.input(0), true));
        return forward
            .chain(lstm::RECURRENT_WEIGHTS.map(|at| dense(node.input(at), node.outputs[0], true)))
            .collect();
    }
    let Some(layer) = Layer::of(graph, node) else { return Vec::new() };
    let Some(sliding) = layer.sliding() else {
        // Each tap of a transposed convolution is a row of its own, and they share the bias.
        let is_dense = !matches!(layer.operator, Operator::TransposeConv(_));
        // A layer may be given a bias, unless that would be one more for each step of a sequence.
        let has_bias = is_dense && (layer.bias.is_some() || graph.uses(layer.weights) == 1);
        return vec![dense(layer.weights, layer.input, has_bias)];
    };
    let [input, weights, output] = [layer.input, layer.weights, node.outputs[0]].map(|id| graph[id].shape);
    let padding = layer.padding_amounts(graph, sliding.padding);
    let axes = [(1, sliding.stride_y, sliding.dilation_y), (2, sliding.stride_x, sliding.dilation_x)].map(
        |(axis, stride, dilation)| Axis {
            input: input[axis],
            output: output[axis],
            taps: weights[axis],
            stride: stride as usize,
            dilation: dilation as usize,
            padding: padding[axis - 1][0],
        },
    );
    let (rows, taps) = (layer.channels(graph), weights[1] * weights[2]);
    let (depth, row_stride, tap_stride) = match layer.operator {
        Operator::DepthwiseConv2d(_) => (1, 1, rows),
        _ => (weights[3], taps * weights[3], weights[3]),
    };
    let groups = input[3] / depth.max(1);
    let matrix = Matrix { rows, groups, taps, depth, row_stride, tap_stride, has_bias: true };
    vec![(layer.weights, matrix, Patches { input: layer.input, axes: Some(axes) })]
}

impl Matrix {
    /// The length of a row.
    pub fn columns(&self) -> usize {
        self.taps * self.depth
    }

    /// Where in a row the weight for a position in a patch is.
    pub fn offset(&self, column: usize) -> usize {
        column % self.taps * self.tap_stride + column / self.taps % self.depth
    }
}

impl Patches {
    fn count(&self, values: &[f32], channels: usize) -> usize {
        let pixels = values.len() / channels;
        self.axes.map_or(pixels, |[y, x]| pixels / (y.input * x.input).max(1) * y.output * x.output)
    }

    /// Copies the patch at `index` into `patch`, which holds the zeros of any padding.
    fn copy(&self, values: &[f32], channels: usize, index: usize, patch: &mut [f32]) {
        let pixel = |at: usize| &values[at * channels..][..channels];
        let Some([y, x]) = self.axes else { return patch.copy_from_slice(pixel(index)) };
        let (image, row, column) =
            (index / x.output / y.output, index / x.output % y.output, index % x.output);
        let source = |axis: Axis, output: usize, tap: usize| {
            (output * axis.stride + tap * axis.dilation)
                .checked_sub(axis.padding)
                .filter(|&at| at < axis.input)
        };
        let taps = y.taps * x.taps;
        for tap in 0..taps {
            if let Some((row, column)) = source(y, row, tap / x.taps).zip(source(x, column, tap % x.taps)) {
                let slots = patch[tap..].iter_mut().step_by(taps);
                slots
                    .zip(pixel((image * y.input + row) * x.input + column))
                    .for_each(|(slot, &value)| *slot = value);
            }
        }
    }
}

impl Moments {
    fn new(matrix: Matrix, samples: usize) -> Self {
        let columns = matrix.columns();
        // Whole channels if they fit, since the taps of one are the most alike.
        let unit = if matrix.taps <= WIDEST_BLOCK { matrix.taps } else { 1 };
        let width = columns.div_ceil(columns.div_ceil(WIDEST_BLOCK)).next_multiple_of(unit);
        let of_group = |group: usize| {
            (0..columns).step_by(width).map(move |start| {
                let (first, len) = (group * columns + start, width.min(columns - start));
                Block { columns: first..first + len, products: Array2::zeros((len, len)) }
            })
        };
        Self {
            matrix,
            blocks: (0..matrix.groups).flat_map(of_group).collect(),
            count: 0,
            uses: Vec::new(),
            rate: (8 * width).max(1024) as f64 / samples as f64,
            pending: Vec::new(),
            origin: Vec::new(),
            sums: vec![0.0; matrix.groups * columns],
        }
    }

    pub fn add(&mut self, run: &Run) {
        /// Its multiples fall evenly, and never in step with the rows of an image.
        const GOLDEN: f64 = 0.618_033_988_749_895;

        let [first, end] = [run.sample, run.sample + 1].map(|at| (at as f64 * self.rate).ceil() as usize);
        let (channels, len) = (self.matrix.groups * self.matrix.depth, self.sums.len());
        for position in 0..self.uses.len() {
            let values = run.floats[self.uses[position].input.index()];
            let (present, wanted) = (self.uses[position].count(values, channels), end - first);
            for number in 0..wanted.min(present) {
                let scattered = ((first + number) as f64 * GOLDEN).fract() * present as f64;
                let (index, start) =
                    (if wanted < present { scattered as usize } else { number }, self.pending.len());
                self.pending.resize(start + len, 0.0);
                self.uses[position].copy(values, channels, index, &mut self.pending[start..]);
                if self.pending.len() == BATCH * len {
                    self.flush();
                }
            }
        }
    }

    /// Adds the patches that wait to the sums.
    pub fn flush(&mut self) {
        let (len, count) = (self.sums.len(), self.pending.len() / self.sums.len());
        if count == 0 {
            return;
        }
        if self.origin.is_empty() {
            self.origin = self.pending[..len].to_vec();
        }
        for patch in self.pending.chunks_exact_mut(len) {
            for ((value, origin), sum) in patch.iter_mut().zip(&self.origin).zip(&mut self.sums) {
                *value -= origin;
                *sum += f64::from(*value);
            }
        }
        let patches = ArrayView2::from_shape((count, len), &self.pending).expect("only whole patches wait");
        for Block { columns, products } in &mut self.blocks {
            let part = patches.slice_axis(ndarray::Axis(1), columns.clone().into());
            general_mat_mul(1.0, &part.t(), &part, 1.0, products);
        }
        self.count += count;
        self.pending.clear();
    }

    /// The mean at a position in a patch.
    fn mean(&self, column: usize) -> f64 {
        f64::from(self.origin[column]) + self.sums[column] / self.count as f64
    }

    /// What an error in the weight for `column` adds to the mean of its sum, if a bias can take that away.
    pub fn correctable_mean(&self, column: usize) -> f64 {
        if self.matrix.has_bias { self.mean(column) } else { 0.0 }
    }

    /// The mean product of two of a block's columns, less what a bias can make up for.
    pub fn covariance(&self, block: &Block, a: usize, b: usize) -> f64 {
        let (start, count) = (block.columns.start, self.count as f64);
        let products = f64::from(block.products[(a - start, b - start)]);
        let central = (products - self.sums[a] * self.sums[b] / count) / count;
        if self.matrix.has_bias { central } else { central + self.mean(a) * self.mean(b) }
    }
}
