//! Random operators with careless operands. Their outputs are declared as the shape rule says, which
//! takes them past the checks that stop most damaged files.

use fastrand::Rng;
use flatling_runtime::TensorType::{
    self, Bool, Complex64, Float16, Float32, Int4, Int8, Int16, Int32, Int64, Uint8,
};
use flatling_runtime::{
    Backend, Config, HeapArena, Interpreter, Kernel, ModelGraph, Operator, Plan, Preserve, Types,
    element_bits, kernels,
};
use flatling_schema::options::*;
use flatling_schema::{Activation, BuiltinOperator as Code, MirrorMode, Padding, owned, view};

use crate::model::Model;

const TYPES: [TensorType; 10] = [Float32, Int8, Uint8, Int16, Int32, Int64, Bool, Float16, Complex64, Int4];

/// Draws one operator. The same seed gives the same one.
struct Draw {
    rng: Rng,
    /// Whether numbers may be extreme.
    is_wild: bool,
}

impl Draw {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn number(&mut self) -> i32 {
        match self.is_wild && self.rng.u8(..4) == 0 {
            true => self.pick(&[i32::MIN, i32::MAX, -7, -2, 9, 300, 1 << 15, (1 << 29) + 1]),
            false => self.pick(&[-1, 0, 0, 0, 1, 1, 1, 1, 2, 2, 3]),
        }
    }

    fn real(&mut self) -> f32 {
        match self.is_wild && self.rng.bool() {
            true => self.pick(&[1e-38, 1e-9, 1e-4, 40.0, 1e9, f32::MAX, 0.0, -1.0, f32::NAN]),
            false => self.pick(&[1.0 / 16.0, 1.0 / 128.0, 1.0 / 256.0, 1.0 / 32768.0, 1.0 / 65536.0, 0.3]),
        }
    }

    fn dtype(&mut self, types: Types, usual: TensorType) -> TensorType {
        let taken: Vec<_> = TYPES.into_iter().filter(|&dtype| types.contains(dtype)).collect();
        if types.contains(usual) && self.rng.u8(..16) > 0 { usual } else { self.pick(&taken) }
    }

    fn dim(&mut self) -> i32 {
        match self.is_wild && self.rng.u8(..4) == 0 {
            true => self.pick(&[0, 0, 0, 60, 700, 1 << 14, 1 << 28]),
            false => self.pick(&[1, 1, 2, 2, 3, 4]),
        }
    }

    fn quantization(&mut self, dtype: TensorType, channels: usize) -> Option<owned::Quantization> {
        let [least, greatest] = match dtype {
            Int8 | Int4 => [-128, 127],
            Uint8 => [0, 255],
            Int16 => [-32768, 32767],
            Int32 if self.rng.u8(..4) == 0 => [-32768, 32767],
            _ => return None,
        };
        let (scales, zero_point) =
            (vec![self.real(); channels], self.pick(&[0, least, greatest, least + 128]));
        let zero_points = vec![if dtype == Int16 && self.rng.bool() { 0 } else { zero_point }; channels];
        (self.rng.u8(..12) > 0).then(|| owned::Quantization { scales, zero_points, ..Default::default() })
    }

    fn options(&mut self, code: Code, inputs: i32) -> owned::BuiltinOptions {
        let ([a, b, c, d, e], real) = ([(); 5].map(|()| self.number()), self.real());
        let (yes, also) = (self.rng.bool(), self.rng.bool());
        let activation = self.pick(&[Activation::None, Activation::None, Activation::Relu6]);
        match code {
            Code::AveragePool2d | Code::MaxPool2d | Code::L2Pool2d => {
                let padding = if yes { Padding::Same } else { Padding::Valid };
                Pool2dOptions { padding, stride_x: a, stride_y: b, width: c, height: d, activation }.into()
            }
            Code::Concatenation => ConcatenationOptions { axis: a, activation }.into(),
            Code::Cumsum => CumsumOptions { exclusive: yes, reverse: also }.into(),
            Code::DepthToSpace => DepthToSpaceOptions { block: a }.into(),
            Code::Div => DivOptions { activation }.into(),
            Code::Gather => GatherOptions { axis: a, batch_dims: b }.into(),
            Code::LeakyRelu => LeakyReluOptions { alpha: real }.into(),
            Code::LocalResponseNormalization => {
                LocalResponseNormalizationOptions { radius: a, bias: real, alpha: real, beta: real }.into()
            }
            Code::MirrorPad if yes => MirrorPadOptions { mode: MirrorMode::Symmetric }.into(),
            Code::OneHot => OneHotOptions { axis: a }.into(),
            Code::Pack => PackOptions { count: inputs, axis: a }.into(),
            Code::ResizeBilinear => {
                ResizeBilinearOptions { align_corners: yes, half_pixel_centers: also }.into()
            }
            Code::ResizeNearestNeighbor => {
                ResizeNearestOptions { align_corners: yes, half_pixel_centers: also }.into()
            }
            Code::ReverseSequence => ReverseSequenceOptions { sequence_axis: a, batch_axis: b }.into(),
            Code::Softmax => SoftmaxOptions { beta: real }.into(),
            Code::SpaceToDepth => SpaceToDepthOptions { block: a }.into(),
            Code::Split => SplitOptions { parts: a.min(9) }.into(),
            Code::StridedSlice => StridedSliceOptions {
                begin_mask: a,
                end_mask: b,
                ellipsis_mask: if yes { c } else { 0 },
                new_axis_mask: if yes { d } else { 0 },
                shrink_axis_mask: e,
                end_is_offset: also,
            }
            .into(),
            Code::Unpack => UnpackOptions { count: a.min(9), axis: b }.into(),
            _ => Default::default(),
        }
    }

    /// Adds integers of `shape`, mostly as a constant.
    fn integers(&mut self, model: &mut Model, shape: &[i32]) -> i32 {
        let mut values: Vec<_> = (0..shape.iter().product()).map(|_| self.number()).collect();
        if self.rng.u8(..4) == 0 {
            values.iter_mut().zip(0..).for_each(|(value, index)| *value = index);
        }
        let widen = |value: i32| {
            if value == i32::MIN {
                i64::MIN
            } else if value == i32::MAX {
                i64::MAX
            } else {
                value.into()
            }
        };
        let tensor = match self.rng.u8(..6) {
            0 => model.input(Int32, shape),
            1 => model.constant(&values.into_iter().map(widen).collect::<Vec<i64>>()),
            _ => model.constant(&values),
        };
        model.at(tensor).shape = shape.into();
        tensor
    }

    /// Adds the input that `role` names. See [`roles`].
    fn input(&mut self, model: &mut Model, role: char, dtype: TensorType, first: &[i32]) -> i32 {
        let (rank, few) = (first.len() as i32, self.rng.i32(0..=3));
        let shape = match role {
            'a' => return self.integers(model, &[rank]),
            'p' => return self.integers(model, &[rank, 2]),
            'n' => return self.integers(model, &[]),
            '2' => return self.integers(model, &[2]),
            '4' => return self.integers(model, &[2, 2]),
            'l' => return self.integers(model, &[few]),
            'i' => {
                let shape = [(); 3].map(|()| self.rng.i32(1..=2));
                return self.integers(model, &shape[..few as usize]);
            }
            's' => vec![],
            'y' if self.rng.bool() => {
                let kept = &first[if self.rng.bool() { 0 } else { self.rng.usize(..=first.len()) }..];
                kept.iter().map(|&dim| self.pick(&[dim, dim, dim, 1, 0])).collect()
            }
            _ => first.into(),
        };
        model.input(dtype, &shape)
    }

    /// A model of `kernel`'s operator with the given outputs or, if there are none, a guess at one.
    fn model(mut self, kernel: &Kernel, roles: &str, outputs: &[(TensorType, Vec<i32>)]) -> HeapArena {
        let (any_rank, any_type) = (self.rng.usize(0..=6), self.pick(&TYPES));
        let first: Vec<_> = (0..self.pick(&[1, 2, 4, any_rank])).map(|_| self.dim()).collect();
        let guess = [(Int32, (0..first.len()).map(|_| self.dim()).collect())];
        Model::build(|model| {
            let (mut inputs, mut dtype, mut shared) = (Vec::new(), any_type, None);
            for (index, role) in roles.chars().enumerate() {
                let usual =
                    if role == 'c' || index == 1 && roles.starts_with('c') { any_type } else { dtype };
                dtype = self.dtype(kernel.input_types().get(index).copied().unwrap_or(Types::ANY), usual);
                let input = self.input(model, role, dtype, &first);
                if "xys".contains(role) {
                    let channels = first.first().filter(|&&dim| dim < 9 && self.rng.u8(..8) == 0);
                    let own = self.quantization(dtype, channels.map_or(1, |&dim| dim as usize));
                    model.at(input).quantization =
                        if self.rng.bool() { own.clone() } else { shared.clone().unwrap_or(own.clone()) };
                    shared.get_or_insert(own);
                } else {
                    dtype = usual;
                }
                inputs.push(input);
            }
            let options = self.options(kernel.operator(), inputs.len() as i32);
            let declare = |(dtype, shape): &(TensorType, Vec<i32>)| {
                let dtype = if kernel.output_types() == Types::ANY {
                    *dtype
                } else {
                    self.dtype(kernel.output_types(), *dtype)
                };
                let output = model.tensor(dtype, shape);
                model.at(output).quantization =
                    if self.rng.bool() { self.quantization(dtype, 1) } else { shared.clone().flatten() };
                output
            };
            let outputs: Vec<_> =
                if outputs.is_empty() { &guess } else { outputs }.iter().map(declare).collect();
            model.operator(kernel.operator(), &inputs, &outputs).options = options;
            outputs
        })
    }
}

/// A letter for each input. Data: `x`, `y` for a shape near that of `x`, `s` for a scalar, `c` for a condition.
/// Integers: `n` for one, `a` for one an axis, `p` for two an axis, `2`, `4`, `l` for a list, `i` for an array.
fn roles(kernel: &Kernel) -> Option<&'static str> {
    use Code::*;
    Some(match kernel.operator() {
        Conv2d | DepthwiseConv2d | FullyConnected | TransposeConv | BatchMatmul | Svdf => return None,
        UnidirectionalSequenceLstm | If | While | CallOnce | Custom => return None,
        VarHandle | ReadVariable | AssignVariable => return None,
        // These take only several operators together.
        _ if kernel.name().ends_with("SPLICE") || kernel.name().ends_with("FUSED") => return None,
        Mean | Sum | ReduceProd | ReduceMax | ReduceMin | ReduceAll | ReduceAny => "xl",
        ReverseV2 | ReverseSequence => "xl",
        ArgMax | ArgMin | Cumsum | TopkV2 | ExpandDims => "xn",
        ResizeBilinear | ResizeNearestNeighbor | Rfft2d => "x2",
        Reshape | Transpose | Tile | BroadcastTo => "xa",
        Concatenation => "xyxx",
        Pack | AddN => "xyx",
        SpaceToBatchNd | BatchToSpaceNd => "x24",
        Gather | GatherNd => "xi",
        Select | SelectV2 => "cyy",
        Pad | MirrorPad => "xp",
        Padv2 => "xps",
        Slice => "xaa",
        StridedSlice => "xaaa",
        Split => "nx",
        SplitV => "x2n",
        EmbeddingLookup => "lx",
        DynamicUpdateSlice => "xya",
        ScatterNd => "ixa",
        Fill => "ls",
        Range => "sss",
        OneHot => "inss",
        BroadcastArgs => "ll",
        _ if kernel.input_types().len() == 2 => "xy",
        _ => "x",
    })
}

fn inferred(file: &[u8]) -> Option<Vec<(TensorType, Vec<i32>)>> {
    let node = ModelGraph::new(view::Model::read(file).unwrap(), 0).unwrap().node(0).unwrap();
    let mut outputs = Vec::new();
    let mut collect = |dtype, shape: flatling_runtime::Shape| {
        outputs.push((dtype, shape.iter().map(|&dim| dim as i32).collect()));
        Ok(())
    };
    Operator::read(&node).and_then(|operator| operator.infer(&node, &mut collect)).ok()?;
    Some(outputs)
}

/// The outputs for random inputs, or the error. `None` if the model is refused or too large to run here.
fn results(file: &[u8], config: Config, seed: u64) -> Option<Result<Vec<Vec<u8>>, String>> {
    let plan = Plan::new(file, config).ok().filter(|plan| plan.sizes().loaded_arena() < 200_000)?;
    let (mut arena, mut rng) = (plan.arena(), Rng::with_seed(seed));
    let mut interpreter = Interpreter::new(plan.program(), &mut arena).unwrap();
    for index in 0..interpreter.inputs().len() {
        let dtype = interpreter.inputs().nth(index).unwrap().dtype();
        let (width, is_small) = (element_bits(dtype).unwrap().div_ceil(8), rng.bool());
        for element in interpreter.input(index).unwrap().into_bytes().chunks_mut(width) {
            match is_small {
                true => element.copy_from_slice(&rng.u64(..3).to_le_bytes()[..width]),
                false => element.fill_with(|| [0, 0x7f, 0x80, 0xff, rng.u8(..)][rng.usize(..5)]),
            }
        }
    }
    let outcome = interpreter.invoke().map_err(|error| error.to_string());
    let output = |index| interpreter.output(index).unwrap().as_bytes().to_vec();
    Some(outcome.map(|()| (0..interpreter.outputs().len()).map(output).collect()))
}

#[test]
fn no_operands_cause_a_panic_or_a_result_that_depends_on_the_plan() {
    let wanted = std::env::var("FLATLING_HOSTILE_RUNS").map_or(10, |runs| runs.parse().unwrap());
    let mut untested: Vec<&Kernel> = Vec::new();
    for (kernel, roles) in kernels::ALL.iter().filter_map(|kernel| Some((kernel, roles(kernel)?))) {
        // The hosts' vector back ends leave these kernels to microcontrollers.
        let backend = if kernel.name().contains("SMALL") { Backend::BUILT } else { Backend::native() };
        let config = Config { backend, ..Config::new(std::slice::from_ref(kernel)) };
        let ran = (0..wanted as u64 * 500).filter(|&seed| {
            let draw = || Draw { rng: Rng::with_seed(seed), is_wild: seed % 3 > 0 };
            let attempt = || {
                let file = draw().model(kernel, roles, &inferred(&draw().model(kernel, roles, &[]))?);
                let shared = results(&file, config, seed)?;
                let apart = results(&file, Config { preserve: Preserve::Everything, ..config }, seed)?;
                assert!(shared == apart && !shared.as_ref().is_err_and(|error| error.contains("overlap")));
                Some(())
            };
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(attempt));
            outcome.unwrap_or_else(|_| panic!("{kernel:?}, seed {seed}")).is_some()
        });
        untested.extend((ran.take(wanted).count() == 0).then_some(kernel));
    }
    assert!(untested.is_empty(), "no random model ran on {untested:?}");
}
