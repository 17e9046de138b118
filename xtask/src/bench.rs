//! What a model costs on each emulated core.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use xtask::board::{Core, hex};
use xtask::elf::Image;
use xtask::firmware::{Build, Invocation};
use xtask::root;

#[derive(Args)]
pub struct Bench {
    /// .tflite files [default: the bundled model]
    models: Vec<PathBuf>,
    /// A core to measure on [default: all]
    #[arg(long = "core")]
    cores: Vec<Core>,
    /// Prepare the models on the device instead of at compile time
    #[arg(long)]
    loaded: bool,
    /// Also list the instructions of each operator
    #[arg(long)]
    operators: bool,
}

pub fn main(Bench { mut models, cores, loaded, operators }: Bench) -> Result<()> {
    if models.is_empty() {
        models.push(root().join("no_std_example/model/digits.tflite"));
    }
    let cores = if cores.is_empty() { Core::value_variants() } else { &cores };
    let features: &[&str] = if loaded { &["profile", "loaded"] } else { &["profile"] };
    let elf = root().join("target/bench/firmware.elf");
    fs::create_dir_all(root().join("target/bench"))?;

    println!("core  emulated instructions     arena  stack     flash  model");
    for model in &models {
        let on_host = Invocation::new(model, None)?;
        for &core in cores {
            Build::measure(core, model, &on_host.sample, features).write(&elf)?;
            let printed = core.board().run(&elf)?;
            for (index, output) in on_host.outputs.iter().enumerate() {
                let agrees = printed.text(&format!("output_{index}"))? == hex(output);
                ensure!(
                    agrees,
                    "output {index} of {} on the {core} differs from the host's",
                    model.display()
                );
            }
            let instructions = |ticks: usize| ticks as f64 * core.board().instructions_per_tick;
            println!(
                "{core:4}  {:21.0}  {:8}  {:5}  {:8}  {}",
                instructions(printed.number("ticks")?),
                printed.number("arena")?,
                printed.number("stack")?,
                Image::open(&elf)?.flash_bytes,
                model.file_name().unwrap_or_default().display(),
            );
            for line in printed.all("operator").filter(|_| operators) {
                let (operator, ticks) = line.rsplit_once(' ').context("an operator has no count")?;
                println!("{:27.0}  {operator}", instructions(ticks.parse()?));
            }
        }
    }
    Ok(())
}
