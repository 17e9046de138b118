//! Does with a source what the commands do. Any result is fine, but not a panic.

use std::fs;
use std::io::{Cursor, Write};
use std::num::NonZero;
use std::path::Path;

use fastrand::Rng;
use flatling_converter::data::{Data, DataOptions, Resize};
use flatling_converter::export::export;
use flatling_converter::graph::{Graph, Shape, TensorType, Value};
use flatling_converter::{Options, Result, Target, convert, convert_model, import_bytes, plan_for_host};
use flatling_runtime::Interpreter;
use zip::write::SimpleFileOptions;

use super::Source;

impl Source {
    /// Converts a model, or runs one on samples. The length of the first file picks the options.
    pub fn exercise(&self) -> Result<()> {
        let mut random = Rng::with_seed(self.files[0].bytes.len() as u64);
        let mut rarely = || random.u8(..6) == 0;
        let options = Options {
            outputs: self.outputs.clone(),
            channels_last: rarely(),
            stateless: rarely(),
            unroll: rarely().then_some(1),
            target: if rarely() { Target::Tflm } else { Target::LiteRt },
            ..Options::default()
        };
        let from_memory =
            |bytes| convert_model(import_bytes("model".as_ref(), bytes, &options)?, &options, &mut ());
        match (self.kind(), &self.files[..]) {
            ("config.json", _) => from_memory(self.zipped()).map(drop),
            (kind, _) if kind.starts_with("data.") => self.on_disk(|path| run_samples(path, &mut random)),
            (_, [only]) => from_memory(only.bytes.clone()).map(drop),
            _ => self.on_disk(|path| convert(path, &options, &mut ()).map(drop)),
        }
    }

    /// Writes the files to `folder`.
    pub fn save(&self, folder: &Path) {
        for file in &self.files {
            let path = folder.join(&file.name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, &file.bytes).unwrap();
        }
    }

    fn on_disk(&self, work: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let folder = tempfile::tempdir().unwrap();
        self.save(folder.path());
        work(&folder.path().join(self.kind()))
    }

    fn zipped(&self) -> Vec<u8> {
        let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
        let options = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        for file in &self.files {
            archive.start_file(&file.name, options).unwrap();
            archive.write_all(&file.bytes).unwrap();
        }
        archive.finish().unwrap().into_inner()
    }
}

/// Reads the samples at `path` for a few models that give their input back, until one fits.
fn run_samples(path: &Path, random: &mut Rng) -> Result<()> {
    let extension = path.extension().unwrap_or_default();
    let is_image = extension == "png" || extension == "jpg";
    let options = DataOptions {
        resize: random.choice([Resize::Stretch, Resize::Crop, Resize::Pad]).filter(|_| is_image),
        hop: NonZero::new(random.usize(..2)).filter(|_| !is_image && random.bool()),
        sample_rate: NonZero::new(11_025).filter(|_| extension == "wav" && random.bool()),
        labels: (extension != "wav" && !is_image && random.u8(..4) == 0).then(|| path.into()),
        ..DataOptions::default()
    };
    let data = Data::open(path, options)?;
    let run = |dims: &[usize]| {
        let mut graph = Graph::default();
        let value = graph.add_input("x", Value::new(TensorType::Float32, Shape::new(dims.iter().copied())?));
        graph.add_output("y", value);
        let model = export(&graph.into())?;
        let plan = plan_for_host(&model)?;
        let mut arena = plan.arena();
        let mut interpreter = Interpreter::new(plan.program(), &mut arena)?;
        let samples = data.samples_for(interpreter.inputs())?;
        samples.run(&mut interpreter, false, &mut ())?;
        samples.warnings(&model).and(samples.labels()).map(drop)
    };
    if is_image {
        return run(&[1, 5, 4, 3]);
    }
    run(&[1, 2]).or_else(|_| run(&[1, 4])).or_else(|_| run(&[1, 2, 2]))
}
