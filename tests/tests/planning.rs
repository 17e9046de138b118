//! What the planner shares and fuses.

#[allow(dead_code)]
#[path = "interpreter/model.rs"]
mod model;

use std::ops::Range;

use fastrand::Rng;
use flatling_runtime::extend::*;
use flatling_runtime::{
    Cause, Config, HeapArena, Inputs, Kernel, ModelGraph, Node, Plan, Preserve, TensorType, kernels,
};
use flatling_schema::options::Conv2dOptions;
use flatling_schema::{BuiltinOperator, Padding, view};
use flatling_tests::random::{Network, Sliding};
use model::{Model, call, load_with, run};

/// What only element `index` of the tensor `id` holds.
fn tag(id: u32, index: usize) -> i32 {
    (id << 16) as i32 + index as i32
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Probing {
    /// Read whole by every piece.
    other: Span,
    /// Of the streamed input, the other one and the output.
    ids: [u32; 3],
    /// Of the streamed input and the output.
    lens: [u32; 2],
    /// How far beyond its share of the input a piece reads.
    halo: u32,
}

/// Writes tags, and fails unless all that it reads still has its own. So does its scratch memory between pieces.
struct Probe<const IS_ORDERED: bool>;

impl<const IS_ORDERED: bool> Routine for Probe<IS_ORDERED> {
    type Params = Probing;
    const IS_ORDERED: bool = IS_ORDERED;

    fn reads(params: &Probing, rows: Range<usize>) -> Option<Range<usize>> {
        let ([input, output], halo) = (params.lens.map(|len| len as usize), params.halo as usize);
        let (start, end) = (rows.start * input / output, (rows.end * input).div_ceil(output));
        Some(4 * start.saturating_sub(halo)..4 * input.min(end + halo))
    }

    fn run(params: &Probing, piece: &mut Piece) -> Result<(), Cause> {
        let (rows, is_first, [streamed, other, own]) = (piece.rows.clone(), piece.is_first, params.ids);
        assert!(!IS_ORDERED || is_first == (rows.start == 0));
        piece.open::<i32, i32>(|Operands { input, input_start, output, scratch, reader }| {
            let is_intact =
                |values: &[i32], id, start| values.iter().zip(start..).all(|(&v, at)| v == tag(id, at));
            let holds =
                is_intact(input, streamed, input_start) && is_intact(reader.get(params.other)?, other, 0);
            if !holds || !is_first && scratch.iter().any(|&word| word != !own) {
                return Err(Cause::Invalid("live memory was overwritten"));
            }
            scratch.fill(!own);
            output.iter_mut().zip(rows).for_each(|(value, index)| *value = tag(own, index));
            Ok(())
        })
    }
}

fn lower_probe(node: &Node, plan: &mut PlanBuilder) -> Result<(), Cause> {
    let (input, output, options) = (node.input(0)?, node.output(0)?, node.custom_options()?);
    let number = |name| options.get::<u32>(name);
    let params = Probing {
        other: node.optional(1)?.map(|other| plan.read(&other)).transpose()?.unwrap_or_default(),
        ids: [number("streamed")?, number("other")?, output.index],
        lens: [input.elements() as u32, output.elements() as u32],
        halo: number("halo")?,
    };
    let rows = Rows { count: output.elements(), multiple: number("piece")? as usize, cost: usize::MAX };
    let scratch = number("scratch")? as usize;
    let spec = StepSpec { input: plan.value(&input)?, output: plan.output(&output)?, scratch, rows };
    match number("ordered")? {
        0 => plan.emit::<Probe<true>>(params, spec),
        _ => plan.emit::<Probe<false>>(params, spec),
    }
}

const PROBE: Kernel = Kernel::custom(
    "PROBE",
    "Probe",
    lower_probe,
    &[RoutineRef::of::<Probe<true>>(), RoutineRef::of::<Probe<false>>()],
);

/// A tensor, and the one whose tags it has.
#[derive(Clone, Copy)]
struct Tagged {
    index: i32,
    id: u32,
    len: usize,
}

impl Tagged {
    fn values(&self) -> Vec<i32> {
        (0..self.len).map(|index| tag(self.id, index)).collect()
    }
}

/// A random graph of probes and reshapes, with its input and outputs.
fn probes(seed: u64) -> (HeapArena, Tagged, [Tagged; 2]) {
    let (mut rng, mut tensors, mut outputs) = (Rng::with_seed(seed), Vec::new(), None);
    let file = Model::build(|m| {
        let len = rng.usize(1..200);
        tensors.push(Tagged { index: m.input(TensorType::Int32, &[len as i32]), id: 0, len });
        for _ in 0..rng.usize(2..14) {
            let (last, any) = (tensors[tensors.len() - 1], tensors[rng.usize(..tensors.len())]);
            let (input, other) =
                (if rng.u8(..5) == 0 { any } else { last }, tensors[rng.usize(..tensors.len())]);
            if rng.u8(..6) == 0 {
                tensors.push(Tagged { index: m.apply(BuiltinOperator::Reshape, &[input.index]), ..input });
                continue;
            }
            let len = if rng.bool() { input.len } else { rng.usize(1..200) };
            let index = m.tensor(TensorType::Int32, &[len as i32]);
            let options = [
                ("streamed", input.id),
                ("other", other.id),
                ("halo", rng.u32(..20).saturating_sub(8)),
                ("piece", rng.u32(1..30)),
                ("scratch", rng.u32(..200).saturating_sub(100)),
                ("ordered", rng.u32(..4)),
            ];
            let inputs = &[input.index, other.index][..1 + usize::from(rng.u8(..3) == 0)];
            m.custom("Probe", &options.map(|(name, value)| (name, value.into())), inputs, &[index]);
            tensors.push(Tagged { index, id: index as u32, len });
        }
        let chosen = outputs.insert([tensors[tensors.len() - 1], tensors[rng.usize(1..tensors.len() - 1)]]);
        chosen.iter().map(|output| output.index).collect()
    });
    (file, tensors[0], outputs.unwrap())
}

#[test]
fn no_step_overwrites_live_memory() {
    let mut tight = 0;
    for seed in 0..1000 {
        let (model, input, outputs) = probes(seed);
        for preserve in [Preserve::Outputs, Preserve::Inputs] {
            let config = Config { preserve, ..Config::new(&[PROBE, kernels::RESHAPE]) };
            let found = run::<i32, i32>(&mut load_with(&model, config), &[&input.values()]);
            assert_eq!(found, outputs.map(|output| output.values()), "seed {seed}");
        }
        let plan = Plan::new(&model, Config::new(&[PROBE, kernels::RESHAPE])).unwrap();
        let total = input.len + outputs[0].len + outputs[1].len;
        tight += usize::from(plan.sizes().scratch < 4 * total);
    }
    assert!(tight > 100, "only {tight} plans share memory between their inputs and outputs");
}

/// A causal convolution of five values with three taps, as TensorFlow writes it. It pads with `before` zeros.
fn causal(before: i32) -> HeapArena {
    Model::build(|m| {
        let (input, amounts) =
            (m.input(TensorType::Float32, &[1, 5, 1]), m.constant(&[0, 0, before, 0, 0, 0]));
        let (weights, len) = (m.constant(&[100f32, 10.0, 1.0]), 5 + before);
        (m.at(amounts).shape, m.at(weights).shape) = (vec![3, 2], vec![1, 1, 3, 1]);
        let shapes: [&[i32]; 3] = [&[1, len, 1], &[1, 1, len, 1], &[1, 1, len - 2, 1]];
        let [padded, image, output] = shapes.map(|shape| m.tensor(TensorType::Float32, shape));
        m.operator(BuiltinOperator::Pad, &[input, amounts], &[padded]);
        m.operator(BuiltinOperator::Reshape, &[padded], &[image]);
        m.operator(BuiltinOperator::Conv2d, &[image, weights], &[output]).options = Conv2dOptions {
            padding: Padding::Valid,
            stride_x: 1,
            stride_y: 1,
            dilation_x: 1,
            dilation_y: 1,
            ..Default::default()
        }
        .into();
        vec![output]
    })
}

fn is_fused(model: &[u8], kernels: &[Kernel]) -> bool {
    let plan = Plan::new(model, Config::new(kernels)).unwrap();
    plan.used_kernels().iter().any(|&index| kernels[index].name() == kernels::PAD_FUSED.name())
}

#[test]
fn a_convolution_does_the_padding_before_it() {
    let results = [0.0, 1.0, 12.0, 123.0, 234.0, 345.0];
    // With three zeros, the first window has none of the input.
    for (before, expected) in [(1, &results[2..]), (2, &results[1..]), (3, &results[..])] {
        let model = causal(before);
        assert_eq!(call(&mut model::load(&model), &[&[1.0, 2.0, 3.0, 4.0, 5.0]]), [expected]);
        assert_eq!(is_fused(&model, kernels::ALL), before < 3);
    }
}

#[test]
fn a_users_convolution_is_given_a_padded_input() {
    let lower: Lower = |node, plan| plan.value(&node.input(0)?).and(plan.output(&node.output(0)?)).map(drop);
    let own = Kernel::builtin("OWN", BuiltinOperator::Conv2d, lower, &[]);
    assert!(!is_fused(&causal(2), &[&[own], kernels::ALL].concat()));
}

/// The size of the layout for TensorFlow Lite Micro that `file` has, if any, once it is checked for live overlap.
fn checked_tflm_layout(file: &[u8]) -> Option<usize> {
    let model = view::Model::read(file).unwrap();
    let entry = model.metadata().unwrap().iter().next()?.unwrap();
    assert_eq!(entry.name().unwrap(), "OfflineMemoryAllocation");
    let bytes = model.buffers().unwrap().get(entry.buffer().unwrap() as usize).unwrap().contents().unwrap();
    let numbers = Vec::from_iter(bytes.as_chunks().0.iter().map(|&word| i32::from_le_bytes(word)));
    let graph = ModelGraph::new(model, 0).unwrap();
    assert_eq!([numbers[2] as usize, numbers.len() - 3], [graph.tensor_count(); 2]);

    let place = |index: i32| {
        let start = usize::try_from(numbers[3 + index as usize]).ok()?;
        Some(start..start + graph.tensor(index).unwrap().bytes().unwrap())
    };
    // Which tensor each byte holds. The input is tensor 0.
    let mut owners =
        vec![0; (0..graph.tensor_count() as i32).filter_map(place).map(|place| place.end).max()?];
    for node in (0..graph.node_count().unwrap()).map(|index| graph.node(index).unwrap()) {
        node.output_indices().for_each(|index| owners[place(index).unwrap()].fill(index));
        let is_intact =
            |index| place(index).is_none_or(|place| owners[place].iter().all(|&owner| owner == index));
        assert!(node.input_indices().all(is_intact));
    }
    Some(owners.len())
}

#[test]
fn a_file_has_a_layout_for_tflm_where_that_is_smaller() {
    let mobilenet = |channels| {
        let mut network = Network::new(0, false);
        let input = network.input(&[1, 96, 96, 3]);
        let mut value = network.conv(input, 8, 1, Sliding::square(3, 2));
        value = network.depthwise(value, 1, Sliding::square(3, 1));
        value = network.conv(value, channels, 1, Sliding::square(1, 1));
        checked_tflm_layout(&network.finish(value))
    };
    // Largest first, the two tensors in the middle end up one above the other.
    assert_eq!(mobilenet(16), Some(48 * 48 * (8 + 16)));
    assert_eq!(mobilenet(4), None);

    let random = |seed| {
        let (mut network, mut rng) = (Network::new(seed, false), Rng::with_seed(seed));
        let mut value = network.input(&[1, 32, 32, 3]);
        for _ in 0..5 {
            let (skipped, channels) = (value, network.shape(value)[3]);
            value = network.conv(value, rng.usize(1..12), 1, Sliding::square(1, 1));
            if rng.u8(..3) == 0 {
                value = network.conv(value, channels, 1, Sliding::square(1, 1));
                value = network.plus(value, skipped);
            }
        }
        checked_tflm_layout(&network.finish(value))
    };
    assert!((0..100).filter_map(random).count() > 0);
}
