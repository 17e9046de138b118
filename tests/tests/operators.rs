//! Every recorded case, with each way of preparing a model and on each back end that runs here.
//!
//! `FLATLING_CASES` names another folder of `.cases` files, as `tests/oracle` makes them. That folder then
//! gets `results.tsv`, and in `failed/` each failing model with its expected and found values.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};

use flatling_cases::{Case, Failure};
use flatling_runtime::{
    Backend, Config, Error, HeapArena, Interpreter, Mode, Plan, Preserve, TensorType, kernels,
};
use flatling_tests::backends;

/// What went wrong: one line, and the values behind it.
struct Mismatch {
    summary: String,
    values: String,
}

impl From<Error> for Mismatch {
    fn from(error: Error) -> Self {
        Self { summary: error.to_string(), values: String::new() }
    }
}

fn for_each_case(folder: &Path, mut visit: impl FnMut(&Case)) {
    let paths: BTreeSet<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    for path in paths.iter().filter(|path| path.extension().is_some_and(|extension| extension == "cases")) {
        flatling_cases::parse(&fs::read(path).unwrap()).for_each(|case| visit(&case));
    }
}

fn configs() -> impl Iterator<Item = Config<'static>> {
    let ways = [
        (Mode::Loaded, Preserve::Outputs),
        (Mode::BuiltIn, Preserve::Outputs),
        (Mode::Hosted, Preserve::Outputs),
        (Mode::Loaded, Preserve::Inputs),
        (Mode::Hosted, Preserve::Everything),
    ];
    backends().flat_map(move |backend| {
        ways.map(move |(mode, preserve)| {
            let mut config = Config::new(kernels::ALL);
            (config.backend, config.mode, config.preserve) = (backend, mode, preserve);
            config
        })
    })
}

/// Runs the case twice, with a reset between, in an arena of exactly the stated size.
fn check(case: &Case, config: Config) -> Result<(), Mismatch> {
    let plan = Plan::new(case.model, config)?;
    let is_loaded = config.mode == Mode::Loaded;
    let mut arena = if is_loaded { HeapArena::new(plan.sizes().loaded_arena()) } else { plan.arena() };
    // Nothing may rely on what the arena held before.
    arena.fill(0xa5);
    let mut interpreter = match is_loaded {
        true => Interpreter::load_with(case.model, config, &mut arena)?,
        false => Interpreter::new(plan.program(), &mut arena)?,
    };
    for when in ["", "after a reset, "] {
        match case.check(&mut interpreter) {
            Ok(()) if config.mode == Mode::BuiltIn => interpreter.reset()?,
            Ok(()) => break,
            Err(Failure::Runtime(error)) => return Err(error.into()),
            Err(Failure::Differs { sample, output }) => {
                let Mismatch { summary, values } = compare(case, &interpreter, sample, output);
                let summary = format!("{when}output {output} of sample {sample}: {summary}");
                return Err(Mismatch { summary, values });
            }
        }
    }
    Ok(())
}

/// Describes how an output differs from its record.
fn compare(case: &Case, interpreter: &Interpreter, sample: usize, output: usize) -> Mismatch {
    let size = |index| interpreter.output(index).unwrap().as_bytes().len();
    let start = sample * (0..interpreter.outputs().len()).map(size).sum::<usize>()
        + (0..output).map(size).sum::<usize>();
    let port = interpreter.output(output).unwrap();
    let recorded = case.outputs.get(start..start + size(output)).unwrap_or_default();
    let (expected, found) = (numbers(port.dtype(), recorded), numbers(port.dtype(), port.as_bytes()));
    let gap = |&index: &usize| (expected[index] - found[index]).abs();
    let wrong: Vec<_> =
        (0..expected.len()).filter(|&at| expected[at].to_bits() != found[at].to_bits()).collect();
    let summary = match wrong.iter().max_by(|a, b| gap(a).total_cmp(&gap(b))) {
        Some(&at) => {
            format!(
                "{} of {} differ; [{at}] is {}, not {}",
                wrong.len(),
                found.len(),
                found[at],
                expected[at]
            )
        }
        None => "the size differs".into(),
    };
    let mut values = format!("expected {expected:?}\nfound    {found:?}\n");
    let mut inputs = case.inputs;
    for (index, port) in (0..=sample).flat_map(|_| interpreter.inputs().enumerate()) {
        let width = flatling_runtime::element_bits(port.dtype()).unwrap() / 8;
        let bytes = inputs.split_off(..port.shape().iter().product::<usize>() * width).unwrap();
        values += &format!("input {index}  {:?}\n", numbers(port.dtype(), bytes));
    }
    Mismatch { summary, values }
}

fn numbers(dtype: TensorType, bytes: &[u8]) -> Vec<f64> {
    fn read<const N: usize>(bytes: &[u8], number: fn([u8; N]) -> f64) -> Vec<f64> {
        bytes.as_chunks().0.iter().copied().map(number).collect()
    }
    match dtype {
        TensorType::Float32 | TensorType::Complex64 => read(bytes, |bytes| f32::from_le_bytes(bytes).into()),
        TensorType::Int8 => read(bytes, |bytes| i8::from_le_bytes(bytes).into()),
        TensorType::Int16 => read(bytes, |bytes| i16::from_le_bytes(bytes).into()),
        TensorType::Int32 | TensorType::Uint32 => read(bytes, |bytes| i32::from_le_bytes(bytes).into()),
        TensorType::Int64 | TensorType::Uint64 => read(bytes, |bytes| i64::from_le_bytes(bytes) as f64),
        _ => read(bytes, |[byte]| byte.into()),
    }
}

/// The failure under the first configuration that has one.
fn first_failure(case: &Case) -> Option<Mismatch> {
    configs().find_map(|config| {
        let result = panic::catch_unwind(AssertUnwindSafe(|| check(case, config))).unwrap_or_else(|panic| {
            let message =
                panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
            let summary = format!("panic: {}", message.unwrap_or_default().replace('\n', " "));
            Err(Mismatch { summary, values: String::new() })
        });
        let Config { backend, mode, preserve, .. } = config;
        let Mismatch { summary, values } = result.err()?;
        Some(Mismatch { summary: format!("{summary} ({backend}, {mode:?}, {preserve:?})"), values })
    })
}

/// The kernels that a case uses and the largest arena that it needs, over the plans for every back end.
fn needs(case: &Case) -> (BTreeSet<&'static str>, usize) {
    let (mut used, mut arena) = (BTreeSet::new(), 0);
    for &backend in Backend::ALL {
        for mode in [Mode::Loaded, Mode::BuiltIn, Mode::Hosted] {
            if let Ok(plan) = Plan::new(case.model, Config { backend, mode, ..Config::new(kernels::ALL) }) {
                used.extend(plan.used_kernels().iter().map(|&index| kernels::ALL[index].name()));
                arena = arena.max(plan.sizes().loaded_arena());
            }
        }
    }
    (used, arena)
}

fn report(folder: &Path, results: &mut File, case: &Case, failure: Option<&Mismatch>) {
    let (used, arena) = if failure.is_none() { needs(case) } else { Default::default() };
    let summary = failure.map_or("", |failure| &failure.summary);
    writeln!(results, "{}\t{arena}\t{}\t{summary}", case.name, Vec::from_iter(used).join(" ")).unwrap();
    if let Some(Mismatch { values, .. }) = failure {
        let failed = folder.join("failed");
        fs::create_dir_all(&failed).unwrap();
        fs::write(failed.join(format!("{}.tflite", case.name)), case.model).unwrap();
        fs::write(failed.join(format!("{}.txt", case.name)), format!("{summary}\n{values}")).unwrap();
    }
}

#[test]
fn recorded_results_hold() {
    let other = std::env::var_os("FLATLING_CASES").map(PathBuf::from);
    let mut results = other.as_ref().map(|folder| File::create(folder.join("results.tsv")).unwrap());
    let folder = other.unwrap_or_else(|| flatling_tests::fixture("operators"));
    let (mut count, mut failures) = (0, Vec::new());
    for_each_case(&folder, |case| {
        count += 1;
        let failure = first_failure(case);
        if let Some(results) = &mut results {
            report(&folder, results, case, failure.as_ref());
        }
        failures.extend(failure.map(|failure| format!("{}: {}", case.name, failure.summary)));
    });
    assert!(
        count > 0 && failures.is_empty(),
        "{} of {count} cases fail:\n{}",
        failures.len(),
        failures.join("\n")
    );
}

#[test]
fn every_kernel_has_a_recorded_case() {
    let mut unused: BTreeSet<_> = kernels::ALL.iter().map(|kernel| kernel.name()).collect();
    for_each_case(&flatling_tests::fixture("operators"), |case| unused = &unused - &needs(case).0);
    assert!(unused.is_empty(), "see tests/oracle/README.md to add cases for {unused:?}");
}
