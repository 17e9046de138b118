//! Arrays matched to a model's inputs, and cut into samples.

use std::io;

use super::bail;
use super::labels::{self, Names};
use super::numpy::{Archive, Stored};
use super::part::{Part, Request, Slot, Stacking, Windows};

pub(super) fn read(mut archive: Archive, request: Request) -> io::Result<Part> {
    let label = label_array(&archive.names, request)?;
    let chosen = match_arrays(&archive.names, label, request.inputs)?;
    let arrays = chosen.iter().map(|&index| archive.array(index)).collect::<io::Result<Vec<_>>>()?;
    let is_log = request.options.window.is_some() || request.options.hop.is_some();
    let (mut part, windows) =
        if is_log { cut_log(arrays, request)? } else { (stack(arrays, request.inputs)?, None) };
    if let Some(index) = label.filter(|index| request.wants_labels && !chosen.contains(index)) {
        let names = Names::of_array(archive.array(index)?)?;
        part.labels = Some(match windows {
            Some(windows) => names.of_windows(windows),
            None => names,
        });
    }
    Ok(part)
}

fn label_array(names: &[String], request: Request) -> io::Result<Option<usize>> {
    if let Some(wanted) = &request.options.label_column {
        let Some(index) = names.iter().position(|name| name == wanted) else {
            bail!("it has the arrays {names:?}, and none is '{wanted}'");
        };
        return Ok(Some(index));
    }
    Ok(names.iter().position(|name| labels::is_usual_name(name) || name == "y").filter(|_| names.len() > 1))
}

/// The position of each input's array: by name if all inputs are named, or else by number.
fn match_arrays(keys: &[String], label: Option<usize>, inputs: &[Slot]) -> io::Result<Vec<usize>> {
    let by_key = |key: &dyn Fn(usize) -> String| {
        (0..inputs.len())
            .map(|index| keys.iter().position(|other| *other == key(index)))
            .collect::<Option<Vec<_>>>()
    };
    let others: Vec<_> = (0..keys.len()).filter(|&index| Some(index) != label).collect();
    let matched = by_key(&|index| inputs[index].name.clone())
        .or_else(|| by_key(&|index| format!("input_{index}")))
        .or_else(|| by_key(&|index| format!("arr_{index}")).filter(|_| others.len() == inputs.len()))
        .or_else(|| (others.len() == 1 && inputs.len() == 1).then_some(others));
    let Some(matched) = matched else {
        let names: Vec<_> = inputs.iter().map(|input| &input.name).collect();
        bail!(
            "it has the arrays {keys:?}, but the model's inputs are {names:?}: use those names, or input_0, input_1 and so on"
        );
    };
    Ok(matched)
}

fn cut_log(arrays: Vec<Stored>, request: Request) -> io::Result<(Part, Option<Windows>)> {
    let input = request.only_input("a log")?;
    let log = arrays.into_iter().next().filter(|array| matches!(array.shape.len(), 1 | 2));
    let Some(log) = log else { bail!("--window and --hop need an array of [steps, channels]") };
    let steps = log.shape[0];
    let windows = Windows::new(input, log.shape.get(1).copied().unwrap_or(1), request.options)?;
    Ok((windows.cut(log.into_rows()?, steps)?, Some(windows)))
}

fn stack(arrays: Vec<Stored>, inputs: &[Slot]) -> io::Result<Part> {
    let counts = arrays.iter().zip(inputs).map(|(array, input)| count_samples(array, input));
    let counts = counts.collect::<io::Result<Vec<_>>>()?;
    let (len, stacking) = counts.first().copied().unwrap_or((1, Stacking::Single));
    if let Some((other, (count, _))) = arrays.iter().zip(&counts).find(|(_, (count, _))| *count != len) {
        bail!("'{}' has {len} samples, but '{}' has {count}", arrays[0].whole.name, other.whole.name);
    }
    let column = |array: Stored| if len == 1 { Ok(array.whole) } else { array.into_rows() };
    Ok(Part { stacking, ..Part::new(arrays.into_iter().map(column).collect::<io::Result<_>>()?, len) })
}

fn count_samples(array: &Stored, input: &Slot) -> io::Result<(usize, Stacking)> {
    let shape = &input.shape;
    // People leave out a batch or a single channel.
    let fits = |dims: &[usize]| dims.iter().copied().filter(|&dim| dim != 1).eq(input.dims());
    Ok(match array.shape.split_first() {
        Some((&count, rest)) if rest.len() >= shape.len() && fits(rest) => (count, Stacking::Leading),
        _ if fits(&array.shape) => (1, Stacking::Single),
        Some((&count, rest)) if fits(rest) => (count, Stacking::AsBatch),
        _ => {
            let sample = shape.strip_prefix(&[1]).unwrap_or(shape).iter().map(|dim| format!(", {dim}"));
            let (key, found, sample) = (&array.whole.name, &array.shape, sample.collect::<String>());
            bail!("'{key}' has shape {found:?}, but {input}: save N samples as [N{sample}]");
        }
    })
}
