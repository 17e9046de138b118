//! The library's options for the flags.

use anyhow::{Context, Result, anyhow, bail, ensure};
use flatling_converter::export::Style;
use flatling_converter::quantize::{PortType, Quantization, Scheme};
use flatling_converter::tensorflow::{Format, Range, TensorFlowOptions, element_type};
use flatling_converter::{Options, read_file};

use crate::flags::Flags;

pub fn from_flags(flags: &Flags) -> Result<Options> {
    ensure!(
        flags.emit_builtin_tflite_ops,
        "-emit-builtin-tflite-ops=false is not supported: flatling writes no Flex operators"
    );
    ensure!(
        flags.select_user_tf_ops.is_empty() || flags.emit_select_tf_ops,
        "-select-user-tf-ops needs -emit-select-tf-ops"
    );
    let inputs = names(&flags.tf_input_arrays);
    let quantization = quantization(flags)?;
    let is_integer = quantization.as_ref().is_some_and(|quantization| quantization.scheme == Scheme::Int8);
    let dtype = |name: &str| if name.is_empty() { Ok(None) } else { Ok(Some(element_type(name)?)) };
    let signature = |name: &String| name.strip_prefix("signatures.").unwrap_or(name).into();
    let tensorflow = TensorFlowOptions {
        format: format(flags)?,
        tags: if flags.input.is_dir() { names(&flags.tf_savedmodel_tags) } else { Vec::new() },
        signatures: names(&flags.tf_savedmodel_exported_names).iter().map(signature).collect(),
        input_types: for_inputs(&inputs, "tf-input-data-types", &flags.tf_input_data_types, ',', dtype)?,
        control_outputs: names(&flags.tf_control_output_arrays),
        composites: flags.composites.clone(),
        custom_operators: flags.emit_custom_ops,
        operator_definitions: flags.tf_custom_opdefs.clone(),
        ranges: if is_integer { ranges(flags, &inputs)? } else { Vec::new() },
        ..TensorFlowOptions::default()
    };
    Ok(Options {
        input_shapes: for_inputs(&inputs, "tf-input-shapes", &flags.tf_input_shapes, ':', shape)?,
        inputs,
        outputs: names(&flags.tf_output_arrays),
        quantization,
        unfold_batch_matmul: flags.unfold_batchmatmul,
        tensorflow,
        ..Options::default()
    })
}

pub fn style(flags: &Flags) -> Style {
    Style {
        locations: flags.mlir_print_debuginfo,
        pretty_locations: flags.mlir_pretty_debuginfo,
        generic: flags.mlir_print_op_generic,
        most_printed: flags.mlir_elide_elementsattrs_if_larger.unwrap_or(usize::MAX),
        most_decimal: flags.mlir_print_elementsattrs_with_hex_if_larger.try_into().unwrap_or(usize::MAX),
    }
}

fn names(list: &str) -> Vec<String> {
    list.split(',').map(str::trim).filter(|name| !name.is_empty()).map(String::from).collect()
}

fn format(flags: &Flags) -> Result<Option<Format>> {
    Ok(
        match (
            flags.savedmodel_signaturedefs_to_mlir || flags.savedmodel_objectgraph_to_mlir,
            flags.input_mlir,
        ) {
            (true, true) => bail!("-input-mlir does not go with the flags for a SavedModel"),
            (true, false) => Some(Format::SavedModel),
            (false, true) => Some(Format::Mlir),
            (false, false) => None,
        },
    )
}

/// Pairs the inputs with the entries of `list`, the value of `flag`. `parse` gives `None` for one that says nothing.
fn for_inputs<T>(
    inputs: &[String],
    flag: &str,
    list: &str,
    separator: char,
    parse: impl Fn(&str) -> Result<Option<T>>,
) -> Result<Vec<(String, T)>> {
    if list.is_empty() {
        return Ok(Vec::new());
    }
    let (entries, count) = (list.split(separator).map(str::trim), list.split(separator).count());
    ensure!(count == inputs.len(), "-{flag} lists {count}, but -tf-input-arrays lists {}", inputs.len());
    let pair = |(input, entry): (&String, &str)| {
        let parsed = parse(entry).with_context(|| format!("-{flag}, for '{input}'"));
        Some(parsed.transpose()?.map(|value| (input.clone(), value)))
    };
    inputs.iter().zip(entries).filter_map(pair).collect()
}

/// `*`, for an unknown rank, leaves the shape to the graph.
fn shape(text: &str) -> Result<Option<Vec<usize>>> {
    let size = |(axis, size): (usize, &str)| match size {
        "-1" | "?" if axis == 0 => Ok(1),
        "-1" | "?" => {
            bail!("only the batch may be unknown, since shapes are static: give the size of axis {axis}")
        }
        _ => size.parse().map_err(|_| anyhow!("'{size}' is not a size")),
    };
    (text != "*").then(|| names(text).iter().map(String::as_str).enumerate().map(size).collect()).transpose()
}

fn quantization(flags: &Flags) -> Result<Option<Quantization>> {
    let of_weights = |scheme| Ok(Some(Quantization { scheme, ..Quantization::default() }));
    let integers = match (&*flags.weight_quantization, &*flags.tf_inference_type) {
        ("INT8", _) => return of_weights(Scheme::Dynamic),
        ("FLOAT16", _) => return of_weights(Scheme::Float16),
        ("NONE", "" | "DT_FLOAT") => return Ok(None),
        ("NONE", "DT_QINT8") => PortType::Int8,
        ("NONE", "DT_QUINT8") => PortType::Uint8,
        ("NONE", other) => {
            bail!("-tf-inference-type={other} is not supported: use DT_FLOAT, DT_QINT8 or DT_QUINT8")
        }
        (other, _) => bail!("-weight_quantization={other} is not known: use NONE, INT8 or FLOAT16"),
    };
    let ports = Some(if flags.emit_quant_adaptor_ops { PortType::Float32 } else { integers });
    Ok(Some(Quantization {
        scheme: Scheme::Int8,
        input_type: ports,
        output_type: ports,
        ..Quantization::default()
    }))
}

fn ranges(flags: &Flags, inputs: &[String]) -> Result<Vec<Range>> {
    let number = |text: &str| text.parse().map(Some).map_err(|_| anyhow!("'{text}' is not a number"));
    let mins = for_inputs(inputs, "tf-input-min-values", &flags.tf_input_min_values, ',', number)?;
    let maxes = for_inputs(inputs, "tf-input-max-values", &flags.tf_input_max_values, ',', number)?;
    ensure!(mins.len() == maxes.len(), "-tf-input-min-values and -tf-input-max-values go together");
    let of_inputs = mins.into_iter().zip(maxes).map(|((input, min), (_, max))| Range::new(&input, min, max));
    let mut ranges = Vec::from_iter(of_inputs);
    if !flags.quant_stats.is_empty() {
        let text = read_file(flags.quant_stats.as_ref())?;
        ranges.extend(Range::from_statistics(&text).with_context(|| flags.quant_stats.clone())?);
    }
    Ok(ranges)
}
