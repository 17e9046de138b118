//! What a binding adds to an invocation.
//!
//! The difference between two timings of a whole model is lost in their noise. So a binding also runs a hollow
//! model, which has the same input and output and no operators, and all of that time counts as its own.

use std::path::{self, Path};
use std::process::Command;

use anyhow::{Result, bail, ensure};
use flatling_converter::{read_file, write_atomically};
use flatling_runtime::ModelGraph;
use flatling_runtime::schema::{BufferPool, FORMAT_VERSION, owned, view};
use xtask::read;

const MOST_PERCENT: f64 = 5.0;

/// `timer` prints, for each model, the fewest nanoseconds to set the input, invoke, and copy the output.
pub fn check(binding: &str, mut timer: Command, model: &Path, work: &Path) -> Result<()> {
    let hollow_path = work.join("hollow.tflite");
    write_atomically(&hollow_path, &hollow(&read_file(model)?)?)?;
    let printed = read(timer.arg(path::absolute(model)?).arg(hollow_path))?;
    let [whole, added] = printed.lines().map(str::parse).collect::<Result<Vec<f64>, _>>()?[..] else {
        bail!("the timer printed:\n{printed}");
    };
    let percent = 100.0 * added / (whole - added);
    println!(
        "{binding}: {:.1} us a call, of which the binding adds {added:.0} ns ({percent:.1}%)",
        whole / 1000.0
    );
    ensure!((0.0..MOST_PERCENT).contains(&percent), "that is {MOST_PERCENT}% or more");
    Ok(())
}

fn hollow(file: &[u8]) -> Result<Vec<u8>> {
    let graph = ModelGraph::new(view::Model::read(file)?, 0)?;
    let ([input], [output]) = (graph.view().inputs()?, graph.view().outputs()?) else {
        bail!("the model to time must have one input and one output");
    };
    let ports = [graph.tensor(input.get())?, graph.tensor(output.get())?];
    let mut tensors = ports.map(|port| owned::Tensor {
        dtype: port.dtype,
        shape: port.shape.iter().map(|&dim| dim as i32).collect(),
        ..Default::default()
    });
    let mut buffers = BufferPool::default();
    tensors[1].buffer = buffers.add(vec![0; ports[1].bytes()?].into());
    let main =
        owned::Subgraph { tensors: tensors.into(), inputs: vec![0], outputs: vec![1], ..Default::default() };
    Ok(owned::Model {
        version: FORMAT_VERSION,
        subgraphs: vec![main],
        buffers: buffers.finish(),
        ..Default::default()
    }
    .to_bytes())
}
