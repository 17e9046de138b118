//! Builds the C firmware as its users do, and compares it with the Rust firmware for the same model.

use anyhow::{Result, ensure};
use xtask::board::{Board, Core};
use xtask::firmware::Build;
use xtask::setup::{self, Packages};
use xtask::{read, run};

use super::{Folders, in_root};

pub fn test(folders @ Folders { built, work }: &Folders) -> Result<()> {
    Packages::ARM_GCC.provide("arm-none-eabi-gcc")?;
    Packages::ARM_GCC.provide("cmake")?;
    let (core, folder) = (Core::M4, work.join("firmware"));
    let mut flatling = in_root(built.join("flatling"));
    setup::provide_target(&mut flatling, core.target())?;
    flatling.args(["c-library", "no_std_example/model/digits.tflite", "--core", "m4", "-o"]);
    run(folders.share(&mut flatling).arg(folder.join("models")))?;
    read(in_root("cmake").args(["-S", "examples/c_firmware", "-B"]).arg(&folder))?;
    read(in_root("cmake").arg("--build").arg(&folder))?;
    Build::digits(core).write(&folder.join("rust.elf"))?;

    let (c, rust) =
        (Board::of(core).run(&folder.join("digits.elf"))?, Board::of(core).run(&folder.join("rust.elf"))?);
    ensure!(
        c.number("samples")? > 0 && c.all("a").eq(rust.all("a")),
        "the scores differ from Rust's:\n{}",
        c.0
    );
    let (c_ticks, rust_ticks) = (c.number("ticks")?, rust.number("ticks")?);
    println!("C firmware: the same scores as in Rust, in {c_ticks} emulated ticks against {rust_ticks}");
    ensure!(100 * c_ticks <= 102 * rust_ticks, "that is over 2% slower");
    Ok(())
}
