//! The commands for C firmware. `cargo xtask bindings firmware` builds and runs a whole library.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

const DIGITS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../no_std_example/model/digits.tflite");

fn flatling(folder: &Path, arguments: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_flatling")).current_dir(folder).args(arguments).output().unwrap()
}

#[test]
fn an_array_compiles_and_holds_the_aligned_file() {
    const PROGRAM: &str = "#include <stdint.h>\n#include <stdio.h>\nint main(void) {
        fwrite(model_1_digits_tflite, 1, model_1_digits_tflite_len, stdout);
        return (uintptr_t)model_1_digits_tflite % 16;\n}\n";
    const DECLARATIONS: &str = "extern const unsigned char model_1_digits_tflite[];\nextern const unsigned model_1_digits_tflite_len;";
    let (folder, model) = (tempfile::tempdir().unwrap(), "1 #digits;.tflite");
    let folder = folder.path();
    fs::copy(DIGITS, folder.join(model)).unwrap();
    for (file, opening, sources) in [
        ("model.h", "#include \"model.h\"", &["main.c"][..]),
        ("model.c", DECLARATIONS, &["main.c", "model.c"]),
    ] {
        assert!(flatling(folder, &["c-array", model, "-o", file]).status.success());
        fs::write(folder.join("main.c"), format!("{opening}\n{PROGRAM}")).unwrap();
        let mut cc = Command::new("cc");
        cc.current_dir(folder).args(["-std=c11", "-Wall", "-Werror", "-o", "main"]).args(sources);
        assert!(cc.status().unwrap().success());
        let ran = Command::new(folder.join("main")).output().unwrap();
        assert!(ran.status.success() && ran.stdout == fs::read(DIGITS).unwrap(), "{file}");
    }
}

#[test]
fn bad_input_names_its_cause_and_writes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("text"), "not a model").unwrap();
    for (arguments, words) in [
        (&["c-array", "text"][..], "not a .tflite file"),
        (&["c-array", DIGITS, "--name", "a;b"], "a name in C"),
        (&["c-library", "name=text", "--core", "m4"], "text: not a .tflite file"),
        (&["c-library", DIGITS, DIGITS, "--core", "m4"], "NAME=FILE"),
        (&["c-library", DIGITS, "--core", "m0", "--float-abi", "hard"], "must be soft for the m0"),
    ] {
        let output = flatling(folder.path(), &[arguments, &["-o", "out"]].concat());
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && message.contains(words), "{message}");
        assert!(!folder.path().join("out").exists());
    }
}
