//! The cores that firmware is built for, and the emulated boards that run it.

use std::fmt;
use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use flatling_runtime::Backend;
use wait_timeout::ChildExt;

use crate::setup;

/// A processor core.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Core {
    /// Cortex-M0+
    M0,
    /// Cortex-M4
    M4,
    /// Cortex-M55
    M55,
    /// RV32IMAC
    Rv32,
}

/// An emulated board.
#[derive(Clone, Copy)]
pub struct Board {
    emulator: &'static str,
    machine: &'static [&'static str],
    /// How many instructions one count of the firmware's stopwatch stands for.
    pub instructions_per_tick: f64,
}

impl Core {
    /// Its target triple.
    pub fn target(self) -> &'static str {
        match self {
            Self::M0 => "thumbv6m-none-eabi",
            Self::M4 => "thumbv7em-none-eabihf",
            Self::M55 => "thumbv8m.main-none-eabihf",
            Self::Rv32 => "riscv32imac-unknown-none-elf",
        }
    }

    /// The back end that its firmware should get.
    pub fn backend(self) -> Backend {
        match self {
            Self::M0 => Backend::Thumb,
            Self::M4 => Backend::ArmDsp,
            Self::M55 => Backend::Helium,
            Self::Rv32 => Backend::Riscv,
        }
    }

    /// The board that the example's memory map is for.
    pub fn board(self) -> Board {
        match self {
            // Really a Cortex-M3, but with room for any model.
            Self::M0 => Board::arm(&["-M", "mps2-an385"], 40.0),
            Self::M4 => Board::arm(&["-M", "mps2-an386"], 40.0),
            Self::M55 => Board::arm(&["-M", "mps3-an547"], 31.25),
            Self::Rv32 => Board {
                emulator: "qemu-system-riscv32",
                machine: &["-M", "virt", "-bios", "none"],
                instructions_per_tick: 1.0,
            },
        }
    }
}

impl fmt::Display for Core {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

impl Board {
    /// A true Cortex-M0, which faults on unaligned accesses. It has 16 KB of RAM.
    pub const MICROBIT: Self = Self::arm(&["-M", "microbit"], 62.5);

    const fn arm(machine: &'static [&'static str], instructions_per_tick: f64) -> Self {
        Self { emulator: "qemu-system-arm", machine, instructions_per_tick }
    }

    /// Makes sure that its emulator is there.
    pub fn install(self) -> Result<()> {
        setup::emulator(self.emulator)
    }

    /// Runs `elf` to its end in the folder that it is in, and returns what it printed.
    pub fn run(self, elf: &Path) -> Result<Printed> {
        const LIMIT: Duration = Duration::from_secs(900);
        self.install()?;
        let log = elf.with_extension("log");
        let file = File::create(&log)?;
        // With `-icount`, time is counted in instructions, so every figure repeats exactly.
        let mut emulator = Command::new(self.emulator)
            .args(self.machine)
            .args(["-display", "none", "-monitor", "none", "-serial", "none", "-nic", "none"])
            .args(["-semihosting", "-icount", "shift=0", "-kernel"])
            .arg(elf)
            .current_dir(elf.parent().context("the firmware's path has no folder")?)
            .stdin(Stdio::null())
            .stdout(file.try_clone()?)
            .stderr(file)
            .spawn()?;
        let status = emulator.wait_timeout(LIMIT)?;
        let text = fs::read_to_string(log)?;
        let Some(status) = status else {
            emulator.kill()?;
            bail!("the firmware was still running after {LIMIT:?}:\n{text}");
        };
        ensure!(status.success(), "the firmware failed with {status}:\n{text}");
        Ok(Printed(text))
    }
}

/// What firmware printed: lines that start with a name.
pub struct Printed(pub String);

impl Printed {
    /// The rest of each line that starts with `name`.
    pub fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> {
        self.0.lines().filter_map(move |line| line.strip_prefix(name)?.strip_prefix(' '))
    }

    /// The rest of the first line that starts with `name`.
    pub fn text(&self, name: &str) -> Result<&str> {
        self.all(name).next().with_context(|| format!("the firmware printed no '{name}':\n{}", self.0))
    }

    /// The number on the first line that starts with `name`.
    pub fn number(&self, name: &str) -> Result<usize> {
        Ok(self.text(name)?.parse()?)
    }
}

/// Bytes as firmware prints them.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
