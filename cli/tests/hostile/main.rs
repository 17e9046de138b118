//! The commands under caps on memory, time and disk, with files that ask for too much. `docs/limits.md` has the limits.
#![cfg(target_os = "linux")]

mod interrupted;
mod keras;
mod onnx;
mod samples;
mod tensorflow;

use std::fs;
use std::io::{Cursor, Write};
use std::path::PathBuf;
use std::process::{Command, Output};

/// Of address space, and of processor time in a debug build.
const CAPS: &str = "ulimit -v 2000000; ulimit -t 20";

const TOO_MANY_OPERATORS: &str = "unfolds into too many operators";
const TOO_MANY_CONSTANTS: &str = "unfold into far more memory than the file has";

/// Long names count for more, which keeps the tests short.
fn long(name: &str) -> String {
    name.repeat(8000)
}

struct Folder(tempfile::TempDir);

impl Folder {
    fn with(name: &str, bytes: impl AsRef<[u8]>) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write(name, bytes);
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    /// Runs one of the programs from a shell, after the shell's commands in `setup`.
    fn run(&self, setup: &str, line: &str) -> Output {
        let programs = PathBuf::from(env!("CARGO_BIN_EXE_flatling")).with_file_name("");
        let mut shell = Command::new("sh");
        shell.arg("-c").arg(format!("{setup}; exec \"$0\"/{line}")).arg(programs).current_dir(self.0.path());
        // Each thread would reserve address space of its own.
        shell.env("MALLOC_ARENA_MAX", "1").env("RAYON_NUM_THREADS", "2").output().unwrap()
    }

    #[track_caller]
    fn assert_refused(&self, line: &str, part: &str) {
        let Output { status, stderr, .. } = self.run(CAPS, &format!("flatling {line}"));
        let message = String::from_utf8_lossy(&stderr);
        assert!(status.code() == Some(1) && message.contains(part), "{status}: {message:.2000}");
    }
}

#[track_caller]
fn assert_refused(source: impl AsRef<[u8]>, part: &str) {
    Folder::with("source", source).assert_refused("convert source -o out.tflite", part);
}

fn zipped(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// Has the last member of a zip archive claim to unpack to 2 GiB.
fn inflated(mut archive: Vec<u8>) -> Vec<u8> {
    let size = archive.windows(4).rposition(|word| word == b"PK\x01\x02").unwrap() + 24;
    archive[size..size + 4].copy_from_slice(&(1u32 << 31).to_le_bytes());
    archive
}

#[test]
fn a_file_of_any_size_is_not_read() {
    let folder = Folder::with("sparse", "");
    fs::File::create(folder.path("sparse")).unwrap().set_len(9 << 30).unwrap();
    folder.assert_refused("convert sparse -o out.tflite", "larger than 8 GiB");
    folder.assert_refused("inspect sparse", "larger than 8 GiB");
    folder.assert_refused("convert /dev/zero -o out.tflite", "it is a device");
}
