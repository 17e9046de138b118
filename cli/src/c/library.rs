//! `flatling c-library`.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use flatling_converter::{read_file, write_atomically};
use flatling_runtime::owned::Model;
use flatling_runtime::{Config, Kernel, Mode, Plan, Preserve, Sizes, kernels};

use super::processor::{FloatAbi, Processor};
use super::{build, header, identifier_for, parse_identifier};
use crate::host;

/// Build models into a static library for C firmware, with a header and a CMake file. Needs cargo
#[derive(clap::Args)]
pub struct Arguments {
    /// .tflite files. NAME=FILE gives one another name in C than its file's
    #[arg(required = true)]
    models: Vec<PathBuf>,
    /// The processor
    #[arg(long)]
    core: Processor,
    /// The firmware's -mfloat-abi [default: hard on Arm cores that can have an FPU, else soft]
    #[arg(long)]
    float_abi: Option<FloatAbi>,
    /// Let inputs keep their values across invocations, at the cost of their memory
    #[arg(long)]
    preserve_inputs: bool,
    /// The folder to write to
    #[arg(short, long)]
    output: PathBuf,
}

/// A model, planned for the processor.
pub struct BuiltIn {
    /// A C identifier in small letters.
    pub name: String,
    pub model: Model,
    pub kernels: Vec<Kernel>,
    pub plan: Vec<u8>,
    pub sizes: Sizes,
}

const LIBRARY: &str = "libflatling_models.a";
const HEADER: &str = "flatling_models.h";

pub fn main(arguments: &Arguments) -> Result<String> {
    let target = arguments.core.target(arguments.float_abi)?;
    let preserve = if arguments.preserve_inputs { Preserve::Inputs } else { Preserve::Outputs };
    let config =
        Config { backend: target.backend, mode: Mode::BuiltIn, preserve, ..Config::new(kernels::ALL) };
    let mut models: Vec<BuiltIn> = Vec::new();
    for argument in &arguments.models {
        let (name, path) = name_and_path(argument);
        let is_new = models.iter().all(|other| other.name != name);
        ensure!(is_new, "two models would be called {name} in C: give one as NAME=FILE");
        let file = read_file(path)?;
        let planned = plan(name, file.clone(), config);
        models.push(planned.map_err(|error| anyhow!("{}: {error}{}", path.display(), host::advice(file)))?);
    }
    let (folder, header) = (&arguments.output, header::write(&models, &target)?);
    let cache = env::var_os("FLATLING_CACHE").map_or(folder.clone(), PathBuf::from);
    let library = build::library(&models, &target, &cache.join("flatling-build"))?;
    build::create_folder(folder)?;
    write_atomically(&folder.join(LIBRARY), &library)?;
    write_atomically(&folder.join(HEADER), header.as_bytes())?;
    write_atomically(&folder.join("flatling.cmake"), cmake(&target.gcc_flags).as_bytes())?;

    let lines = models.iter().map(|BuiltIn { name, kernels, plan, sizes, .. }| {
        let (arena, plan, kernels) = (sizes.planned_arena(), plan.len(), kernels.len());
        format!(
            "\n  {name}_model: {arena} bytes of arena, {plan} bytes of plan and weights, {kernels} kernels"
        )
    });
    let (folder, flags, lines) = (folder.display(), target.gcc_flags, lines.collect::<String>());
    Ok(format!("wrote {LIBRARY}, {HEADER} and flatling.cmake in {folder}, for {flags}{lines}"))
}

fn name_and_path(argument: &Path) -> (String, &Path) {
    let pair = argument.to_str().and_then(|text| text.split_once('=')).filter(|_| !argument.exists());
    let named = pair.and_then(|(name, path)| Some((parse_identifier(name).ok()?, Path::new(path))));
    let (name, path) = named.unwrap_or_else(|| (identifier_for(argument), argument));
    (name.to_ascii_lowercase(), path)
}

fn plan(name: String, file: Vec<u8>, config: Config) -> Result<BuiltIn> {
    let model = Model::new(file)?;
    // Steps refer to kernels by position, so the plan is made again for the short list.
    let kernels = Plan::kernels_for(&[Plan::new(model.as_bytes(), config)?]);
    let plan = Plan::new(model.as_bytes(), Config { kernels: &kernels, ..config })?;
    let (plan, sizes) = (plan.as_bytes().into(), plan.sizes());
    Ok(BuiltIn { name, model, kernels, plan, sizes })
}

fn cmake(gcc_flags: &str) -> String {
    format!(
        r#"# Written by flatling c-library, for {gcc_flags}.
# include() this file, then: target_link_libraries(firmware PRIVATE flatling::models)
add_library(flatling::models STATIC IMPORTED)
set_target_properties(flatling::models PROPERTIES
    IMPORTED_LOCATION "${{CMAKE_CURRENT_LIST_DIR}}/{LIBRARY}"
    INTERFACE_INCLUDE_DIRECTORIES "${{CMAKE_CURRENT_LIST_DIR}}"
    INTERFACE_LINK_OPTIONS "LINKER:--gc-sections;LINKER:-z,noexecstack")
"#
    )
}
