//! Runs a front end over recordings.

use std::io;
use std::path::Path;

use flatling_runtime::Interpreter;

use super::FrontEnd;
use crate::{Error, Result, plan_for_host, read_file};

/// Takes some values of a stream.
type Sink<'a, T> = &'a mut dyn FnMut(&[T]) -> io::Result<()>;

pub(crate) struct Extractor {
    pub front_end: FrontEnd,
    model: Vec<u8>,
}

impl Extractor {
    pub fn open(path: &Path) -> Result<Self> {
        let model = read_file(path)?;
        let foreign = || {
            Error::Data(format!("{} is no feature model: write one with flatling features", path.display()))
        };
        Ok(Self { front_end: FrontEnd::of_model(&model).ok_or_else(foreign)?, model })
    }

    /// Starts afresh, and gives `keep` each frame of the sound that `play` gives to its argument.
    pub fn run(&self, keep: Sink<f32>, play: impl FnOnce(Sink<i16>) -> io::Result<()>) -> io::Result<()> {
        let FrontEnd { hop, bins, .. } = self.front_end;
        let plan = plan_for_host(&self.model).map_err(io::Error::other)?;
        let mut arena = plan.arena();
        let mut interpreter = Interpreter::new(plan.program(), &mut arena).map_err(io::Error::other)?;
        let mut invoke = |audio: &[i16], features: &mut [f32]| {
            interpreter.input("audio")?.set(audio)?;
            interpreter.invoke()?;
            interpreter.output("features")?.copy_real(features)?;
            Ok::<_, Error>(interpreter.output("ready")?.as_bytes() != [0])
        };
        let (mut waiting, mut features) = (Vec::new(), vec![0.0; bins]);
        play(&mut |samples| {
            waiting.extend_from_slice(samples);
            for audio in waiting.chunks_exact(hop) {
                if invoke(audio, &mut features).map_err(io::Error::other)? {
                    keep(&features)?;
                }
            }
            waiting.drain(..waiting.len() / hop * hop);
            Ok(())
        })
    }
}
