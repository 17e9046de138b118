//! Installs flatling as its users do, and has each installation do the main job outside the checkout.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use xtask::board::{Board, Core, Printed};
use xtask::setup::provide_target;
use xtask::{read, root, run};

#[derive(clap::Args)]
pub struct Arguments {
    /// The ways to try [default: all]
    only: Vec<Way>,
    /// The commit to install. Changes that are not committed play no part
    #[arg(long, default_value = "HEAD")]
    revision: String,
    /// Build with optimization, as users do, which takes several times as long
    #[arg(long)]
    release: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Way {
    /// Only package the crates, which takes seconds
    Package,
    /// The command line and a firmware's dependencies, from the repository's URL
    Git,
    /// The same from the packaged crates
    Crates,
    /// A wheel that is built from the source distribution, in a new Python environment
    Wheel,
}

const LIBRARIES: [&str; 5] =
    ["flatling-schema", "flatling-runtime", "flatling-converter", "flatling-macros", "flatling-firmware"];

pub fn main(arguments: &Arguments) -> Result<()> {
    let commit = read(Command::new("git").current_dir(root()).args(["rev-parse", &arguments.revision]))?;
    for &way in if arguments.only.is_empty() { Way::value_variants() } else { &arguments.only } {
        let folder = tempfile::tempdir()?;
        let trial = Trial { folder: folder.path(), commit: commit.trim(), is_release: arguments.release };
        read(trial.command("git").args(["clone", "--no-checkout"]).arg(root()).arg("source"))?;
        read(trial.command("git").args(["-C", "source", "checkout", "--detach", trial.commit]))?;
        run(trial.command("cp").args(["-r", "source/no_std_example", "firmware"]))?;
        match way {
            Way::Package => trial.package(),
            Way::Git => trial.git(),
            Way::Crates => trial.crates(),
            Way::Wheel => trial.wheel(),
        }?;
        println!("{way:?}: works");
    }
    Ok(())
}

/// A folder with a clone as `source`, and a copy of the example as `firmware`.
struct Trial<'a> {
    folder: &'a Path,
    commit: &'a str,
    is_release: bool,
}

impl Trial<'_> {
    /// All trials build in one folder, so that each dependency is built once.
    fn command(&self, program: impl AsRef<Path>) -> Command {
        let (mut command, shared) = (Command::new(program.as_ref()), root().join("target/install"));
        command.current_dir(self.folder).env("CARGO_TARGET_DIR", &shared).env("FLATLING_CACHE", shared);
        command
    }

    fn install(&self) -> Command {
        let mut cargo = self.command("cargo");
        cargo.args(["install", "--quiet", "--root", "."]).args((!self.is_release).then_some("--debug"));
        cargo
    }

    /// Unpacks the crates in `crates`, and has cargo take them in place of the registry's.
    fn package(&self) -> Result<()> {
        let names = || LIBRARIES.into_iter().chain(["flatling"]);
        let mut cargo = self.command("cargo");
        cargo.args(["package", "--locked", "--no-verify", "--manifest-path", "source/Cargo.toml"]);
        read(cargo.args(names().flat_map(|name| ["--package", name])).env("CARGO_TARGET_DIR", "packed"))?;
        for name in names() {
            let unpacked = self.folder.join("crates").join(name);
            let archive = format!("packed/package/{name}-{}.crate", env!("CARGO_PKG_VERSION"));
            fs::create_dir_all(&unpacked)?;
            run(self.command("tar").args(["-xzf", &archive, "--strip-components=1", "-C"]).arg(&unpacked))?;
            for file in ["README.md", "LICENSE-MIT", "LICENSE-APACHE"] {
                ensure!(unpacked.join(file).is_file(), "the package of {name} lacks {file}");
            }
        }
        let patches = LIBRARIES.map(|name| format!("{name}.path = \"crates/{name}\"\n"));
        fs::create_dir(self.folder.join(".cargo"))?;
        Ok(fs::write(
            self.folder.join(".cargo/config.toml"),
            format!("[patch.crates-io]\n{}", patches.concat()),
        )?)
    }

    fn git(&self) -> Result<()> {
        let url = format!("file://{}", root().display());
        run(self.install().args(["--locked", "--git", &url, "--rev", self.commit, "flatling"]))?;
        self.run_firmware(&format!("{{ git = {url:?}, rev = {:?} }}", self.commit))?;
        self.use_command_line()
    }

    fn crates(&self) -> Result<()> {
        self.package()?;
        run(self.install().args(["--path", "crates/flatling"]))?;
        self.run_firmware(&format!("{:?}", env!("CARGO_PKG_VERSION")))?;
        // What is installed must not need them.
        for name in ["crates", ".cargo"] {
            fs::remove_dir_all(self.folder.join(name))?;
        }
        self.use_command_line()
    }

    fn wheel(&self) -> Result<()> {
        const PROGRAM: &str = "import flatling, numpy as np
samples = np.load('firmware/model/calibration.npy')
file = flatling.convert('firmware/model/digits.keras', quantize='int8', calibration=samples, float_io=True)
classify = flatling.Interpreter(model_content=file).get_signature_runner()
*pixels, digit = np.fromfile('firmware/model/samples.bin', np.uint8)[:65]
assert classify(pixels=np.float32(pixels).reshape(1, 8, 8, 1))['scores'].argmax() == digit";

        for name in ["builder", "."] {
            run(self.command("python3").args(["-m", "venv", name]))?;
        }
        read(self.command(self.folder.join("builder/bin/pip")).args(["install", "maturin"]))?;
        let mut maturin = self.command(self.folder.join("builder/bin/maturin"));
        maturin.args(["build", "--sdist", "--out", "dist", "-m", "source/bindings/python/Cargo.toml"]);
        read(maturin.args(self.is_release.then_some("--release")))?;
        let mut files = fs::read_dir(self.folder.join("dist"))?.flatten().map(|entry| entry.path());
        let wheel =
            files.find(|path| path.extension().is_some_and(|end| end == "whl")).context("no wheel")?;
        read(self.command(self.program("pip")).arg("install").arg(wheel))?;
        read(self.command(self.program("python")).args(["-c", PROGRAM]))?;
        self.use_command_line()
    }

    fn program(&self, name: &str) -> PathBuf {
        self.folder.join("bin").join(name)
    }

    fn use_command_line(&self) -> Result<()> {
        fs::remove_dir_all(self.folder.join("source"))?;
        for (line, expected) in [
            ("convert digits.keras -o int8.tflite --quantize int8 --calibration calibration.npy", "top-1"),
            ("run int8.tflite --input calibration.npy -o scores.npy", "[100, 10]"),
            ("c-library int8.tflite --core m4 -o library", "int8_model"),
        ] {
            let mut flatling = self.command(self.program("flatling"));
            provide_target(&mut flatling, Core::M4.target())?;
            let printed =
                read(flatling.args(line.split(' ')).current_dir(self.folder.join("firmware/model")))?;
            ensure!(printed.contains(expected), "flatling {line} printed:\n{printed}");
        }
        Ok(())
    }

    /// Runs the example, with `source` in place of the paths of the runtime and the macros.
    fn run_firmware(&self, source: &str) -> Result<()> {
        let folder = self.folder.join("firmware");
        let mut manifest = fs::read_to_string(folder.join("Cargo.toml"))?;
        for name in ["macros", "runtime"] {
            manifest = manifest.replace(&format!("{{ path = \"../{name}\" }}"), source);
        }
        fs::write(folder.join("Cargo.toml"), manifest)?;
        Board::of(Core::M4).install()?;
        let mut cargo = self.command("cargo");
        provide_target(&mut cargo, Core::M4.target())?;
        let printed =
            read(cargo.arg("run").args(self.is_release.then_some("--release")).current_dir(folder))?;
        let printed = Printed(printed);
        ensure!(printed.number("correct")? >= 95, "the firmware misreads the digits:\n{}", printed.0);
        Ok(())
    }
}
