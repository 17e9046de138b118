//! Kernels of the user's own.

use flatling_runtime::extend::*;
use flatling_runtime::schema::BuiltinOperator;
use flatling_runtime::{Cause, Config, Inputs, Kernel, Node, Plan, TensorType, Types, kernels};

use crate::model::{Model, call, load_with, refusal};

const FLOAT: Types = Types::of(&[TensorType::Float32]);

/// Adds a weighted input to a running total, and gives the total.
struct Integrate;

impl Routine for Integrate {
    type Params = Params;

    fn run(params: &Params, piece: &mut Piece) -> Result<(), Cause> {
        piece.open_with::<f32, f32, 1>([params.total], |Operands { input, output, .. }, [total]| {
            let total = elements::<f32>(total)?;
            total.iter_mut().zip(input).for_each(|(total, input)| *total += params.weight * input);
            output.copy_from_slice(total);
            Ok(())
        })
    }
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Params {
    total: Span,
    weight: f32,
}

fn spec(node: &Node, plan: &mut PlanBuilder) -> Result<StepSpec, Cause> {
    node.require_operands(1, 1)?;
    Ok(StepSpec::new(plan.value(&node.input(0)?)?, plan.output(&node.output(0)?)?, Rows::WHOLE))
}

const INTEGRATE: Kernel = Kernel::custom(
    "INTEGRATE",
    "Integrate",
    |node, plan| {
        let spec = spec(node, plan)?;
        let total = plan.operator_state(spec.output.len(), 0)?;
        let params = Params { total: plan.span(total), weight: node.custom_options()?.get("weight")? };
        plan.emit::<Integrate>(params, spec)
    },
    &[RoutineRef::of::<Integrate>()],
)
.with_types(&[FLOAT], FLOAT);

fn integrating(model: &mut Model, name: &str, options: &[(&str, f64)]) -> Vec<i32> {
    let [input] = model.floats([2]);
    let output = model.like(input);
    model.custom(name, options, &[input], &[output]);
    vec![output]
}

#[test]
fn a_custom_operator_has_options_and_state() {
    let model = Model::build(|model| integrating(model, "Integrate", &[("weight", 0.5), ("other", 3.0)]));
    let mut interpreter = load_with(&model, Config::new(&[kernels::SIGNAL_RFFT_F32, INTEGRATE]));
    for _ in 0..2 {
        assert_eq!(call(&mut interpreter, &[&[2.0, 4.0]]), [[1.0, 2.0]]);
        assert_eq!(call(&mut interpreter, &[&[2.0, 4.0]]), [[2.0, 4.0]]);
        interpreter.reset().unwrap();
    }
}

#[test]
fn an_operator_has_one_state_wherever_it_is_called_from() {
    let model = Model::build(|model| {
        let shared = model.subgraph(|model| integrating(model, "Integrate", &[("weight", 1.0)]));
        let input = model.floats([2]);
        [true, false]
            .map(|truth| model.truth(truth))
            .map(|truth| model.branch(truth, [shared; 2], &input))
            .concat()
    });
    let mut interpreter = load_with(&model, Config::new(&[kernels::IF, INTEGRATE]));
    assert_eq!(call(&mut interpreter, &[&[1.0, 2.0]]), [[1.0, 2.0], [2.0, 4.0]]);
}

#[test]
fn errors_name_the_custom_operator_and_the_option() {
    let named = |name: &str| Model::build(|model| integrating(model, name, &[]));
    assert_eq!(
        refusal(&named("FlexErf")),
        "operator 0 (CUSTOM FlexErf): tensor 1 (FLOAT32): no kernel for this operator is available"
    );
    assert!(refusal(&named(&"€".repeat(40))).contains(&format!("(CUSTOM {})", "€".repeat(12))));
    assert!(
        refusal(&named(&format!("a{}", "€".repeat(40)))).contains(&format!("(CUSTOM a{})", "€".repeat(11)))
    );
    let error = Plan::new(&named("Integrate"), Config::new(&[INTEGRATE])).map(drop).unwrap_err();
    assert_eq!(error.cause, Cause::BadOption("weight"));
}

/// Stands for a vendor's RELU. It leaks, so that the test can tell it from the builtin one.
struct VendorRelu;

impl Routine for VendorRelu {
    type Params = ();

    fn run(_: &(), piece: &mut Piece) -> Result<(), Cause> {
        piece.open::<f32, f32>(|Operands { input, output, .. }| {
            output.iter_mut().zip(input).for_each(|(output, input)| *output = input.max(input / 4.0));
            Ok(())
        })
    }
}

#[test]
fn a_vendors_kernel_takes_the_cases_that_it_wants() {
    fn lower(node: &Node, plan: &mut PlanBuilder) -> Result<(), Cause> {
        if !node.input(0)?.elements().is_multiple_of(2) {
            return Err(Cause::Declined);
        }
        let spec = spec(node, plan)?;
        plan.emit::<VendorRelu>((), spec)
    }
    const VENDOR: Kernel =
        Kernel::builtin("VENDOR", BuiltinOperator::Relu, lower, &[RoutineRef::of::<VendorRelu>()])
            .with_types(&[FLOAT], FLOAT);

    let model = Model::build(|model| {
        model.floats([2, 1]).map(|input| model.apply(BuiltinOperator::Relu, &[input])).into()
    });
    let kernels = [&[VENDOR], kernels::ALL].concat();
    let outputs = call(&mut load_with(&model, Config::new(&kernels)), &[&[-4.0, 4.0], &[-4.0]]);
    assert_eq!(outputs, [vec![-1.0, 4.0], vec![0.0]]);
}

fn sample_options() -> Vec<u8> {
    let mut builder = flexbuffers::Builder::default();
    let mut map = builder.start_map();
    map.push("negative", -300);
    map.push("large", 1u64 << 40);
    map.push("flag", true);
    map.push("real", 0.1f64);
    map.push("text", "seven");
    map.end_map();
    builder.take_buffer()
}

#[test]
fn options_are_read_by_name_and_type() {
    let bytes = sample_options();
    let options = CustomOptions::new(&bytes).unwrap();
    assert_eq!((options.get("negative"), options.get("large")), (Ok(-300), Ok(1i64 << 40)));
    assert_eq!((options.get("flag"), options.get("real")), (Ok(true), Ok(0.1f32)));
    assert_eq!(options.optional::<i32>("neg"), Ok(None));
    for name in ["negative", "large", "real", "text", "missing"] {
        assert_eq!(options.get::<u32>(name), Err(Cause::BadOption(name)));
    }
}

#[test]
fn damaged_options_never_panic() {
    let (mut read, mut refused) = (0, 0);
    for position in 0..sample_options().len() {
        for byte in [0, 1, 8, 0x27, 0x7f, 0xff] {
            let mut bytes = sample_options();
            bytes[position] = byte;
            for bytes in [&bytes[..], &bytes[position..], &bytes[..position]] {
                match CustomOptions::new(bytes).and_then(|options| options.get::<f32>("real")) {
                    Ok(_) => read += 1,
                    Err(_) => refused += 1,
                }
            }
        }
    }
    assert!(read > 0 && refused > 0);
}
