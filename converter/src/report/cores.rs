//! The processor cores that memory is planned and firmware is built for.

use std::fmt;
use std::str::FromStr;

use flatling_runtime::Backend;

/// A family of processor cores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Core {
    /// Cortex-M0, M0+ and M3.
    M0,
    /// Cortex-M4, M7 and M33.
    M4,
    /// Cortex-M55 and M85.
    M55,
    /// 32-bit RISC-V.
    Rv32,
}

impl Core {
    /// Every core.
    pub const ALL: [Self; 4] = [Self::M0, Self::M4, Self::M55, Self::Rv32];

    /// What the command line calls it.
    pub fn name(self) -> &'static str {
        self.facts().0
    }

    /// The back end that its firmware gets.
    pub fn backend(self) -> Backend {
        self.facts().1
    }

    /// The target triple of the core that the family is named after.
    pub fn target(self) -> &'static str {
        self.facts().2
    }

    fn facts(self) -> (&'static str, Backend, &'static str) {
        match self {
            Self::M0 => ("m0", Backend::Thumb, "thumbv6m-none-eabi"),
            Self::M4 => ("m4", Backend::ArmDsp, "thumbv7em-none-eabihf"),
            Self::M55 => ("m55", Backend::Helium, "thumbv8m.main-none-eabihf"),
            Self::Rv32 => ("rv32", Backend::Riscv, "riscv32imac-unknown-none-elf"),
        }
    }
}

impl fmt::Display for Core {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Core {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|core| core.name() == name);
        found.ok_or_else(|| format!("the cores are {}", Self::ALL.map(Self::name).join(", ")))
    }
}
