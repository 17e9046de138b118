//! A table of what models cost on the emulated cores.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use xtask::board::Core;
use xtask::cost::Cost;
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
    let cores = if cores.is_empty() { &Core::ALL[..] } else { &cores };
    println!("core  emulated instructions     arena  stack  load stack     flash  model");
    for model in &models {
        let name = model.file_name().unwrap_or_default().display();
        for &core in cores {
            let cost @ Cost { instructions, arena, stack, load_stack, flash, .. } =
                Cost::measure(model, core, loaded)?;
            println!("{core:4}  {instructions:21}  {arena:8}  {stack:5}  {load_stack:10}  {flash:8}  {name}");
            for (operator, instructions) in cost.operators.iter().filter(|_| operators) {
                println!("{instructions:27}  {operator}");
            }
        }
    }
    Ok(())
}
