//! Does to any bytes what firmware does to a model, within bounds. The fuzzer shares this file.

use flatling_runtime::{Backend, Config, Error, HeapArena, Interpreter, Mode, Preserve, Progress, kernels};

const ARENA_BYTES: usize = 96 << 10;
const MOST_STEPS: usize = 100;
const MOST_SIGNATURES: usize = 3;

/// Loads and runs `bytes`. Any result is fine, but not a panic. The length picks the configuration.
pub fn exercise(bytes: &[u8]) -> Result<(), Error> {
    // Most files are whole words long.
    exercise_as(bytes, bytes.len() as u64 / 4)
}

/// The same, in the configuration that `seed` picks. Any four in a row cover each mode, and the fastest kernels.
pub fn exercise_as(bytes: &[u8], seed: u64) -> Result<(), Error> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut config = Config::new(kernels::ALL);
    let backend = *random.choice(Vec::from_iter(Backend::ALL.iter().filter(|b| b.is_available()))).unwrap();
    let ways = [
        (backend, Mode::Loaded),
        (backend, Mode::BuiltIn),
        (backend, Mode::Hosted),
        (Backend::native(), Mode::Hosted),
    ];
    (config.backend, config.mode) = ways[seed as usize % ways.len()];
    config.preserve = random
        .choice([Preserve::Outputs, Preserve::Outputs, Preserve::Inputs, Preserve::Everything])
        .unwrap();
    config.loop_limit = 8;

    let mut model = HeapArena::new(bytes.len());
    model.copy_from_slice(bytes);
    let mut arena = HeapArena::new(ARENA_BYTES);
    let mut interpreter = Interpreter::load_with(&model, config, &mut arena)?;
    let mut outcome = Ok(());
    for signature in Vec::from_iter(interpreter.signatures().take(MOST_SIGNATURES)) {
        interpreter.select_signature(signature)?;
        // An invocation that fails must leave the interpreter fit for the next.
        for values in [Values::Zeros, Values::Extremes, Values::Any] {
            outcome = outcome.and(invoke(&mut interpreter, values, &mut random));
        }
    }
    outcome.and(interpreter.reset())
}

#[derive(Clone, Copy)]
enum Values {
    /// These are valid as indices and lengths.
    Zeros,
    Extremes,
    Any,
}

fn invoke(interpreter: &mut Interpreter, values: Values, random: &mut fastrand::Rng) -> Result<(), Error> {
    for index in 0..interpreter.inputs().len() {
        let bytes = interpreter.input(index)?.into_bytes();
        match values {
            Values::Zeros => bytes.fill(0),
            Values::Any => random.fill(bytes),
            Values::Extremes => {
                let words = [0, u32::MAX, 1 << 31, u32::MAX >> 1, 0x8080_8080, 0x8000_8000, 0x7f80_0000];
                for chunk in bytes.chunks_mut(4) {
                    chunk.copy_from_slice(&random.choice(words).unwrap().to_le_bytes()[..chunk.len()]);
                }
            }
        }
    }
    for _ in 0..MOST_STEPS {
        std::hint::black_box(interpreter.upcoming());
        if interpreter.step()? == Progress::Done {
            return read_outputs(interpreter);
        }
    }
    Ok(())
}

fn read_outputs(interpreter: &Interpreter) -> Result<(), Error> {
    for (index, port) in interpreter.outputs().enumerate() {
        let output = interpreter.output(index)?;
        std::hint::black_box((port.name(), port.quantization()));
        let mut real = vec![0.0; port.shape().elements().min(output.as_bytes().len())];
        // Some types have no real values.
        std::hint::black_box(output.copy_real(&mut real).is_ok());
    }
    Ok(())
}
