//! Fills the fuzzer's corpus with the recorded models, and the extreme ones.

use std::path::Path;
use std::{fs, io};

fn main() -> io::Result<()> {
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
    Ok(())
}
