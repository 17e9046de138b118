//! The whole path on the bundled model: convert, quantize, run on the host, and run on an emulated core.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use flatling_converter::data::Dataset;
use flatling_converter::quantize::Quantization;
use flatling_converter::{Options, convert, plan_for_host};
use flatling_runtime::Interpreter;
use xtask::board::{Board, Core, hex};
use xtask::firmware::Build;
use xtask::root;

const PIXELS: usize = 64;

pub fn main(core: Core) -> Result<()> {
    let (bundled, folder) = (root().join("no_std_example/model"), root().join("target/demo"));
    let (source, samples) = (bundled.join("digits.keras"), fs::read(bundled.join("samples.bin"))?);
    fs::create_dir_all(&folder)?;

    let float = convert(&source, &Options::default(), &mut ())?.bytes;
    let quantization = Quantization::int8(Dataset::open(&bundled.join("calibration.npy"))?);
    let int8 =
        convert(&source, &Options { quantization: Some(quantization), ..Options::default() }, &mut ())?.bytes;
    let model = folder.join("digits.tflite");
    fs::write(&model, &int8)?;
    println!("converted digits.keras: {} bytes in float32, {} bytes in int8", float.len(), int8.len());

    let count = samples.len() / (PIXELS + 1);
    let (on_host, float_correct) = (classify(&int8, &samples)?, classify(&float, &samples)?.correct);
    println!("host, float32:      {float_correct} of {count} digits correct");
    println!("host, int8:         {} of {count} digits correct", on_host.correct);
    run_on(core, &model, &on_host)
}

fn run_on(core: Core, model: &Path, on_host: &Results) -> Result<()> {
    let elf = model.with_extension("elf");
    eprintln!("building firmware for {}", core.target());
    Build { model: Some(model), ..Build::digits(core) }.write(&elf)?;
    let printed = Board::of(core).run(&elf)?;
    let label = format!("emulated {core}, int8:");
    println!("{label:19} {} of {} digits correct", printed.number("correct")?, printed.number("samples")?);

    let scores = printed.all("a").filter_map(|line| line.rsplit(' ').next());
    ensure!(scores.eq(&on_host.scores), "the firmware's scores differ from the host's:\n{}", printed.0);
    println!("every score on the {core} equals the host's, bit for bit");
    let instructions = printed.number("ticks")? as f64 * Board::of(core).instructions_per_tick;
    let (arena, backend) = (printed.number("arena")?, printed.text("backend")?);
    println!(
        "one digit takes {instructions:.0} emulated instructions in an arena of {arena} bytes, on the {backend} back end"
    );
    Ok(())
}

struct Results {
    correct: usize,
    /// Each sample's output, in hexadecimal.
    scores: Vec<String>,
}

fn classify(model: &[u8], samples: &[u8]) -> Result<Results> {
    let plan = plan_for_host(model)?;
    let mut arena = plan.arena();
    let mut interpreter = Interpreter::new(plan.program(), &mut arena)?;
    let mut results = Results { correct: 0, scores: Vec::new() };
    for [pixels @ .., label] in samples.as_chunks::<{ PIXELS + 1 }>().0 {
        interpreter.input(0)?.set_real(&pixels.map(f32::from))?;
        interpreter.invoke()?;
        let (output, mut scores) = (interpreter.output(0)?, [0.0; 10]);
        output.copy_real(&mut scores)?;
        let digit = (0..scores.len()).max_by(|&a, &b| scores[a].total_cmp(&scores[b]));
        results.correct += usize::from(digit == Some(usize::from(*label)));
        results.scores.push(hex(output.as_bytes()));
    }
    Ok(results)
}
