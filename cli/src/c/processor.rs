//! Processors, as Rust's compiler and GCC name them.

use anyhow::{Result, bail};
use clap::ValueEnum;
use flatling_runtime::Backend;

/// Finer than the cores of `inspect`, since a library must have exactly its firmware's instructions and ABI.
#[derive(Clone, Copy, ValueEnum)]
pub enum Processor {
    /// Cortex-M0 and M0+
    M0,
    /// Cortex-M3
    M3,
    /// Cortex-M4
    M4,
    /// Cortex-M7
    M7,
    /// Cortex-M23
    M23,
    /// Cortex-M33 with the DSP extension
    M33,
    /// Cortex-M55
    M55,
    /// Cortex-M85
    M85,
    /// RV32IMAC, or RV32IMAFC with hard floats
    Rv32,
    /// RV32IMC, as in the ESP32-C3
    Rv32imc,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum FloatAbi {
    /// No FPU
    Soft,
    /// An FPU, with arguments in integer registers
    Softfp,
    /// An FPU, with arguments in its own registers
    Hard,
}

/// How to build for a processor.
pub struct Target {
    pub triple: String,
    pub rust_flags: Vec<String>,
    pub backend: Backend,
    /// The flags that make C code fit.
    pub gcc_flags: String,
}

fn name_of(value: impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
}

impl Processor {
    /// Without an `abi`, Arm cores that can have an FPU use it.
    pub fn target(self, abi: Option<FloatAbi>) -> Result<Target> {
        use {Backend::*, FloatAbi::*};
        let (arch, backend, abis): (_, _, &[_]) = match self {
            Self::M0 => ("thumbv6m", Thumb, &[Soft]),
            Self::M3 => ("thumbv7m", Thumb, &[Soft]),
            Self::M23 => ("thumbv8m.base", Thumb, &[Soft]),
            Self::M4 | Self::M7 => ("thumbv7em", ArmDsp, &[Hard, Softfp, Soft]),
            Self::M33 => ("thumbv8m.main", ArmDsp, &[Hard, Softfp, Soft]),
            // Helium works in the FPU's registers.
            Self::M55 | Self::M85 => ("thumbv8m.main", Helium, &[Hard, Softfp]),
            Self::Rv32 if abi == Some(Hard) => ("rv32imafc", Riscv, &[Hard]),
            Self::Rv32 => ("rv32imac", Riscv, &[Soft, Hard]),
            Self::Rv32imc => ("rv32imc", Riscv, &[Soft]),
        };
        let (name, abi) = (name_of(self), abi.unwrap_or(abis[0]));
        if !abis.contains(&abi) {
            let names: Vec<_> = abis.iter().copied().map(name_of).collect();
            bail!("--float-abi must be {} for the {name}", names.join(" or "));
        }
        if let Some(extensions) = arch.strip_prefix("rv32") {
            let gcc_flags = format!("-march={arch} -mabi=ilp32{}", if abi == Hard { "f" } else { "" });
            let triple = format!("riscv32{extensions}-unknown-none-elf");
            return Ok(Target { triple, rust_flags: Vec::new(), backend, gcc_flags });
        }
        let rust_flags: &[&str] = match (self, abi) {
            // Naming the M7 would ask for double precision, which only some of them have.
            (Self::M4 | Self::M7, Softfp) => &["-Ctarget-cpu=cortex-m4"],
            (Self::M33, Soft) => &["-Ctarget-cpu=cortex-m33", "-Ctarget-feature=-fpregs"],
            (Self::M33, _) => &["-Ctarget-cpu=cortex-m33"],
            (Self::M55, _) => &["-Ctarget-cpu=cortex-m55"],
            (Self::M85, _) => &["-Ctarget-cpu=cortex-m85"],
            _ => &[],
        };
        Ok(Target {
            triple: format!("{arch}-none-eabi{}", if abi == Hard { "hf" } else { "" }),
            rust_flags: rust_flags.iter().map(|&flag| flag.into()).collect(),
            backend,
            gcc_flags: format!("-mcpu=cortex-{name} -mthumb -mfloat-abi={}", name_of(abi)),
        })
    }
}
