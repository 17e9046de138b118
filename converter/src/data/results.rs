//! The outputs of all samples, and the files that they are written to.

use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;

use flatling_runtime::{Interpreter, Port, TensorType};
use tempfile::SpooledTempFile;

use super::column::{decode, spool, width};
use super::numpy::{write_npy, write_npz};
use super::{Array, Samples, bail};
use crate::files::write_atomically_with;
use crate::{Error, Progress, Result};

/// Each output of a model for all samples. What is large waits in temporary files.
pub struct Results<'a> {
    samples: &'a Samples,
    /// These have no bytes.
    arrays: Vec<Array>,
    contents: Vec<BufReader<SpooledTempFile>>,
}

fn no_room(reason: io::Error) -> Error {
    Error::io("write", &std::env::temp_dir())(reason)
}

impl Samples {
    /// Runs the samples in order. Unless `raw`, the outputs are dequantized.
    pub fn run(
        &self,
        interpreter: &mut Interpreter,
        raw: bool,
        progress: &mut dyn Progress,
    ) -> Result<Results<'_>> {
        let dequantizes =
            |port: &Port| !raw && port.quantization().is_some() && port.dtype() != TensorType::Int32;
        let (mut arrays, mut outputs) = (Vec::new(), Vec::new());
        for port in interpreter.outputs() {
            let dtype = if dequantizes(&port) { TensorType::Float32 } else { port.dtype() };
            let (name, shape) = (port.name().into(), self.stacked(&port.shape()));
            arrays.push(Array { name, dtype, shape, bytes: Vec::new() });
            outputs.push((vec![0; port.shape().elements() * width(dtype)], spool()));
        }
        for sample in 0..self.len() {
            self.feed(sample, interpreter)?;
            interpreter.invoke()?;
            for (index, (latest, all)) in outputs.iter_mut().enumerate() {
                // A streaming model may stop before its outputs, which then stay as they were.
                if !interpreter.ended_early() {
                    let output = interpreter.output(index)?;
                    latest.clear();
                    if dequantizes(&output) {
                        let mut reals = vec![0.0; output.shape().elements()];
                        output.copy_real(&mut reals)?;
                        latest.extend_from_slice(bytemuck::cast_slice(&reals));
                    } else {
                        latest.extend_from_slice(output.as_bytes());
                    }
                }
                all.write_all(latest).map_err(no_room)?;
            }
            progress.report("running", sample + 1, self.len());
        }
        let contents = outputs.into_iter().map(|(_, all)| {
            let mut file = all.into_inner()?;
            file.rewind().map(|()| BufReader::new(file))
        });
        Ok(Results { samples: self, arrays, contents: contents.collect::<io::Result<_>>().map_err(no_room)? })
    }
}

impl Results<'_> {
    /// The name, type and shape of each output.
    pub fn outputs(&self) -> impl Iterator<Item = (&str, TensorType, &[usize])> {
        self.arrays.iter().map(|array| (&array.name[..], array.dtype, &array.shape[..]))
    }

    /// Reads the outputs into memory.
    pub fn into_arrays(mut self) -> Result<Vec<Array>> {
        for (array, contents) in self.arrays.iter_mut().zip(&mut self.contents) {
            contents.read_to_end(&mut array.bytes).map_err(no_room)?;
        }
        Ok(self.arrays)
    }

    /// Writes a `.csv` or an `.npy` file if `path` ends so, and otherwise an `.npz` file.
    pub fn write(mut self, path: &Path) -> Result<()> {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        write_atomically_with(path, |file| match (extension.to_str(), &self.arrays[..]) {
            (Some("csv"), _) => self.write_csv(file),
            (Some("npy"), [array]) => write_npy(array, &mut self.contents[0], file),
            (Some("npy"), all) => {
                bail!("an .npy file holds one array, but there are {}: use .npz", all.len())
            }
            _ => write_npz(self.arrays.iter().zip(&mut self.contents), BufWriter::new(file)),
        })
    }

    /// Writes a row for each sample, which starts with where that came from.
    fn write_csv(&mut self, file: impl Write) -> io::Result<()> {
        // A spreadsheet would take such a name for a formula.
        let as_text = |name: String| {
            if name.starts_with(['=', '+', '-', '@', '\t', '\r']) { format!("'{name}") } else { name }
        };
        let elements = |array: &Array| array.shape.iter().product::<usize>() / self.samples.len();
        let mut table = csv::Writer::from_writer(file);
        let names = self
            .arrays
            .iter()
            .flat_map(|array| (0..elements(array)).map(|index| format!("{}_{index}", array.name)));
        table.write_record(["sample".into()].into_iter().chain(names.map(as_text)))?;
        for sample in 0..self.samples.len() {
            table.write_field(as_text(self.samples.describe(sample)))?;
            for (array, contents) in self.arrays.iter().zip(&mut self.contents) {
                let mut bytes = vec![0; elements(array) * width(array.dtype)];
                contents.read_exact(&mut bytes)?;
                let Some(values) = decode(array.dtype, &bytes) else {
                    bail!("CSV cannot hold {}: use .npz", array.dtype)
                };
                for value in values {
                    let is_single = array.dtype == TensorType::Float32;
                    table.write_field(if is_single {
                        (value as f32).to_string()
                    } else {
                        value.to_string()
                    })?;
                }
            }
            table.write_record(None::<&[u8]>)?;
        }
        table.flush()
    }
}
