//! The emulated boards that run firmware.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
pub use flatling_converter::report::Core;
use wait_timeout::ChildExt;

use crate::setup;

/// An emulated board.
#[derive(Clone, Copy)]
pub struct Board {
    emulator: &'static str,
    machine: &'static [&'static str],
    /// How many instructions one count of the firmware's stopwatch stands for.
    pub instructions_per_tick: f64,
}

impl Board {
    /// A true Cortex-M0, which faults on unaligned accesses. It has 16 KB of RAM.
    pub const MICROBIT: Self = Self::arm(&["-M", "microbit"], 62.5);

    /// The board that the example's memory map is for.
    pub fn of(core: Core) -> Self {
        match core {
            // Really a Cortex-M3, but with room for any model.
            Core::M0 => Self::arm(&["-M", "mps2-an385"], 40.0),
            Core::M4 => Self::arm(&["-M", "mps2-an386"], 40.0),
            Core::M55 => Self::arm(&["-M", "mps3-an547"], 31.25),
            Core::Rv32 => Self {
                emulator: "qemu-system-riscv32",
                machine: &["-M", "virt", "-bios", "none"],
                instructions_per_tick: 1.0,
            },
        }
    }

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
