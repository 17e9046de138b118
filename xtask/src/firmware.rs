//! Builds firmware.

use std::fs;
use std::path::{self, Path};

use anyhow::{Context, Result, ensure};
use flatling_converter::data::Dataset;
use flatling_converter::{plan_for_host, read_file, write_atomically};
use flatling_runtime::Interpreter;

use crate::board::{Board, Core, Printed, hex};
use crate::elf::Image;
use crate::{read, root, setup};

/// One program of the example, or of another firmware crate.
pub struct Build<'a> {
    /// The core that it is for.
    pub core: Core,
    /// The crate's folder.
    pub folder: &'a str,
    /// The program's name.
    pub program: &'a str,
    /// The crate's features.
    pub features: &'a [&'a str],
    /// A model in place of the example's own.
    pub model: Option<&'a Path>,
    /// The bytes of samples in place of the example's own.
    pub samples: Option<&'a [u8]>,
}

impl<'a> Build<'a> {
    /// The example that classifies digits.
    pub fn digits(core: Core) -> Self {
        Self { core, folder: "no_std_example", program: "digits", features: &[], model: None, samples: None }
    }

    /// The program that invokes `model` once on `sample`.
    pub fn measure(core: Core, model: &'a Path, sample: &'a [u8], features: &'a [&'a str]) -> Self {
        Self { program: "measure", features, model: Some(model), samples: Some(sample), ..Self::digits(core) }
    }

    /// Builds it, and copies it to `elf`.
    pub fn write(&self, elf: &Path) -> Result<()> {
        let target = self.core.target();
        let mut cargo = setup::firmware_cargo(self.folder, "build", target)?;
        // Every build has the same output file, so they take turns.
        let folder = root().join("target/firmware");
        let _alone = setup::turn(&folder, "build")?;

        cargo.args([
            "--release",
            "--locked",
            "--quiet",
            "--bin",
            self.program,
            "--features",
            &self.features.join(","),
        ]);
        cargo.env_remove("FLATLING_MODEL").env_remove("FLATLING_SAMPLES");
        if let Some(model) = self.model {
            cargo.env("FLATLING_MODEL", path::absolute(model)?);
        }
        if let Some(samples) = self.samples {
            fs::write(folder.join("samples.bin"), samples)?;
            cargo.env("FLATLING_SAMPLES", folder.join("samples.bin"));
        }
        read(&mut cargo)?;
        Ok(write_atomically(elf, &read_file(&folder.join(target).join("release").join(self.program))?)?)
    }
}

/// Builds and runs the measuring firmware, and checks its outputs against the host's.
pub fn run_checked(model: &Path, core: Core, board: Board, features: &[&str]) -> Result<(Image, Printed)> {
    let (folder, on_host) = (tempfile::tempdir()?, Invocation::new(model, None)?);
    let elf = folder.path().join("firmware.elf");
    Build::measure(core, model, &on_host.sample, features).write(&elf)?;
    let printed = board.run(&elf)?;
    for (index, output) in on_host.outputs.iter().enumerate() {
        let agrees = printed.text(&format!("output_{index}"))? == hex(output);
        ensure!(agrees, "output {index} of {} on the {core} differs from the host's", model.display());
    }
    Ok((Image::open(&elf)?, printed))
}

/// One invocation on the host.
pub struct Invocation {
    /// The bytes of all inputs.
    pub sample: Vec<u8>,
    /// The bytes of each output.
    pub outputs: Vec<Vec<u8>>,
}

impl Invocation {
    /// Invokes the model at `path` on the first sample of `data`, or else on a fixed pattern.
    pub fn new(path: &Path, data: Option<&Path>) -> Result<Self> {
        let model = read_file(path)?;
        let plan = plan_for_host(&model).with_context(|| path.display().to_string())?;
        let mut arena = plan.arena();
        let mut interpreter = Interpreter::new(plan.program(), &mut arena)?;
        if let Some(data) = data {
            Dataset::open(data)?.samples_for(interpreter.inputs())?.feed(0, &mut interpreter)?;
        }
        let mut sample = Vec::new();
        for index in 0..interpreter.inputs().len() {
            let input = interpreter.input(index)?;
            // Other inputs may be indices or sizes, where only zero is sure to be valid.
            let gets_pattern = data.is_none() && input.quantization().is_some();
            let bytes = input.into_bytes();
            if gets_pattern {
                bytes
                    .iter_mut()
                    .enumerate()
                    .for_each(|(index, byte)| *byte = (index * 167 + index / 7) as u8);
            }
            sample.extend_from_slice(bytes);
        }
        interpreter.invoke()?;
        let output = |index| Ok(interpreter.output(index)?.as_bytes().to_vec());
        Ok(Self { sample, outputs: (0..interpreter.outputs().len()).map(output).collect::<Result<_>>()? })
    }
}
