//! Invokes a model on zeros, for profilers and instruction counters: `invoke MODEL COUNT`.

use std::error::Error;

use flatling_runtime::owned::{Model, Options, OwnedInterpreter};

fn main() -> Result<(), Box<dyn Error>> {
    let [_, model, count] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: invoke MODEL COUNT".into());
    };
    let mut interpreter = OwnedInterpreter::new(Model::read(model)?, Options::default())?;
    for _ in 0..count.parse::<u32>()? {
        interpreter.invoke()?;
    }
    Ok(())
}
