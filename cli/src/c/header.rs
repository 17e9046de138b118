//! The header of a C library.

use std::fmt::Write;

use anyhow::Result;
use flatling_runtime::TensorType;
use flatling_runtime::owned::{Model, TensorId};

use super::library::BuiltIn;
use super::processor::Target;
use super::string_literal;

const API: &str = include_str!(env!("FIRMWARE_HEADER"));

pub fn write(models: &[BuiltIn], target: &Target) -> Result<String> {
    let mut text = format!(
        "/* Written by flatling c-library, for {}. */\n#ifndef FLATLING_MODELS_H\n#define FLATLING_MODELS_H\n\n\
         #ifdef __cplusplus\nextern \"C\" {{\n#endif\n\n{API}",
        target.gcc_flags
    );
    let scratch = models.iter().map(|model| model.sizes.scratch).max().unwrap_or(0);
    writeln!(
        text,
        "\n/* Enough for all the models to take turns in. */\n#define FLATLING_SHARED_SCRATCH_BYTES {scratch}"
    )?;
    for model in models {
        write_model(&mut text, model)?;
    }
    Ok(text + "\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n")
}

fn write_model(text: &mut String, built_in: &BuiltIn) -> Result<()> {
    let BuiltIn { name, model, sizes, .. } = built_in;
    writeln!(text, "\n/* ---- {name} ---- */\n\nextern const flatling_model {name}_model;")?;
    define(text, name, "ARENA_BYTES", sizes.planned_arena())?;
    define(text, name, "STATE_BYTES", sizes.state)?;
    define(text, name, "SCRATCH_BYTES", sizes.scratch)?;
    for (position, signature) in model.signatures().iter().enumerate() {
        let prefix = if position == 0 { name.clone() } else { format!("{name}_signature_{position}") };
        if model.signatures().len() > 1 {
            text.push('\n');
            define(text, &prefix, "KEY", string_literal(signature.key.as_deref().unwrap_or_default()))?;
        }
        for (kind, ids, names) in [
            ("input", &signature.inputs, &signature.named_inputs),
            ("output", &signature.outputs, &signature.named_outputs),
        ] {
            for (position, &id) in ids.iter().enumerate() {
                let name = names.iter().find(|(_, named)| *named == id).map(|(name, _)| name.as_str());
                write_port(text, &format!("{prefix}_{kind}_{position}"), model, id, name)?;
            }
        }
    }
    Ok(())
}

fn write_port(
    text: &mut String,
    prefix: &str,
    model: &Model,
    id: TensorId,
    name: Option<&str>,
) -> Result<()> {
    let graph = model.graph(id.subgraph)?;
    let tensor = graph.tensor(id.index)?;
    let dims: Vec<_> = tensor.shape.iter().map(usize::to_string).collect();
    writeln!(text, "\ntypedef {} {prefix}_t; /* {} {} */", c_type(tensor.dtype), tensor.dtype, tensor.shape)?;
    define(text, prefix, "NAME", string_literal(name.unwrap_or(graph.tensor_view(id.index)?.name()?)))?;
    define(text, prefix, "SHAPE", format!("{{{}}}", dims.join(", ")))?;
    define(text, prefix, "ELEMENTS", tensor.elements())?;
    define(text, prefix, "BYTES", tensor.bytes()?)?;
    if let (true, Ok(affine)) = (tensor.is_quantized(), tensor.affine()) {
        define(text, prefix, "SCALE", format!("{:e}f", affine.scale))?;
        define(text, prefix, "ZERO_POINT", format!("({})", affine.zero_point))?;
    }
    Ok(())
}

fn define(text: &mut String, prefix: &str, suffix: &str, value: impl std::fmt::Display) -> std::fmt::Result {
    writeln!(text, "#define {}_{suffix} {value}", prefix.to_ascii_uppercase())
}

/// A type that C lacks is given as its bytes.
fn c_type(dtype: TensorType) -> String {
    use TensorType::*;
    match dtype {
        Float32 => "float".into(),
        Float64 => "double".into(),
        Int8 | Int16 | Int32 | Int64 | Uint16 | Uint32 | Uint64 => {
            format!("{}_t", dtype.name().to_ascii_lowercase())
        }
        _ => "uint8_t".into(),
    }
}
