//! Fills each fuzzer's corpus with the fixtures. Given a find of `convert`, it unpacks that beside itself instead.

#[path = "../../tests/tests/damaged/mutate.rs"]
mod mutate;
#[allow(dead_code, reason = "nothing is damaged or converted here")]
#[path = "../../tests/tests/damaged/sources/mod.rs"]
mod sources;

use std::path::Path;
use std::{env, fs, io};

use prost::Message;

fn main() -> io::Result<()> {
    if let Some(find) = env::args_os().nth(1) {
        sources::Source::decode(&fs::read(&find)?[..])?.save(&Path::new(&find).with_added_extension("files"));
        return Ok(());
    }
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (fixtures, corpus) = (here.join("../tests/fixtures"), here.join("corpus/load_and_invoke"));
    fs::create_dir_all(&corpus)?;
    for entry in fs::read_dir(fixtures.join("operators"))? {
        for case in flatling_cases::parse(&fs::read(entry?.path())?) {
            fs::write(corpus.join(case.name), case.model)?;
        }
    }
    for entry in fs::read_dir(fixtures.join("damaged"))? {
        let entry = entry?;
        fs::copy(entry.path(), corpus.join(entry.file_name()))?;
    }
    let corpus = here.join("corpus/convert");
    fs::create_dir_all(&corpus)?;
    for (number, source) in sources::seeds(&fixtures).values().flatten().enumerate() {
        fs::write(corpus.join(format!("{number}.{}", source.kind())), source.encode_to_vec())?;
    }
    Ok(())
}
