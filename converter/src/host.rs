//! Running models on this machine.

use flatling_runtime::{Config, Mode, Plan, kernels};

use crate::Result;

/// How to run models on this machine.
pub(crate) fn host_config() -> Config<'static> {
    Config { mode: Mode::Hosted, ..Config::new(kernels::ALL) }
}

/// Prepares a `.tflite` file to run on this machine.
pub fn plan_for_host(model: &[u8]) -> Result<Plan<'_>> {
    Ok(Plan::new(model, host_config())?)
}

/// Whether the runtime has the custom operator called `name`.
pub(crate) fn has_custom_kernel(name: &str) -> bool {
    kernels::ALL.iter().any(|kernel| kernel.custom_name() == Some(name))
}
