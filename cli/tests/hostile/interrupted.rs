//! A command that is stopped as it writes leaves the old file as it was.

use std::os::unix::process::ExitStatusExt;

use super::*;

/// Each ends in the file that it writes.
const COMMANDS: [&str; 10] = [
    "flatling convert source -o old.tflite",
    "flatling convert source -o new.tflite --report old.html",
    "flatling inspect model.tflite --report old.html",
    "flatling run model.tflite --input data.npy -o old.npz",
    "flatling run model.tflite --input data.npy -o old.npy",
    "flatling run model.tflite --input data.npy -o old.csv",
    "flatling c-array model.tflite -o old.c",
    "flatling features -o old.tflite",
    "tf_tfl_translate source -o old.tflite",
    "tf_tfl_translate source -output-mlir -o old.mlir",
];

#[test]
fn old_files_survive_a_kill_and_a_full_disk() {
    let folder = Folder::with("source", tensorflow::sound_source());
    folder.write("data.npy", samples::npy(&samples::header("False", "(4,)"), &[0; 4]));
    assert!(folder.run(CAPS, "flatling convert source -o model.tflite").status.success());
    for line in COMMANDS {
        let old = line.rsplit(' ').next().unwrap();
        let is_intact = || fs::read(folder.path(old)).unwrap() == b"old";
        folder.write(old, "old");

        // With no room, a write fails if the signal for that is ignored, and else ends the process as SIGKILL does.
        let files = fs::read_dir(folder.0.path()).unwrap().count();
        let full = folder.run("ulimit -f 0; trap '' XFSZ", line);
        let message = String::from_utf8_lossy(&full.stderr);
        assert!(full.status.code() == Some(1) && message.contains("cannot write"), "{line}: {message}");
        assert!(is_intact() && fs::read_dir(folder.0.path()).unwrap().count() == files, "{line}");
        assert!(
            folder.run("ulimit -f 0; ulimit -c 0", line).status.signal().is_some() && is_intact(),
            "{line}"
        );

        assert!(folder.run(CAPS, line).status.success() && !is_intact(), "{line}");
    }
}
