//! Operations that select parts of a tensor.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::arrays::along_axis;
use super::reductions::axes_or_all;
use crate::Result;
use crate::graph::{Steps, ValueId};
use crate::import::keras::call::Call;
use crate::import::keras::layers::reshaping::reshape_to;

/// An item between Python's square brackets. `None`, which adds an axis, is the absence of one.
#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields)]
enum Subscript {
    Index(i64),
    Ellipsis {
        #[serde(rename = "class_name")]
        _class: Ellipsis,
        #[serde(rename = "config")]
        _config: Option<IgnoredAny>,
    },
    Slice {
        start: Option<i64>,
        stop: Option<i64>,
        step: Option<i32>,
    },
}

#[derive(Deserialize)]
enum Ellipsis {
    #[serde(rename = "__ellipsis__")]
    Class,
}

/// The positions that Python's slice selects among `len`.
fn python_slice(len: usize, start: Option<i64>, stop: Option<i64>, step: i64) -> Steps {
    let len = len as i64;
    let (least, most) = if step < 0 { (-1, len - 1) } else { (0, len) };
    let (first, last) = if step < 0 { (most, least) } else { (least, most) };
    let clamp = |index: i64| if index < 0 { index + len } else { index }.clamp(least, most);
    let (start, stop) = (start.map_or(first, clamp), stop.map_or(last, clamp));
    let count =
        (((stop - start) * step.signum()).max(0) as usize).div_ceil(step.unsigned_abs().max(1) as usize);
    Steps { start: start.max(0) as usize, len: count, step: step as isize }
}

pub fn subscript(call: &mut Call) -> Result<ValueId> {
    let input = call.input()?;
    let items: Vec<Option<Subscript>> = call.list((1, "key slice_spec"))?.unwrap_or(vec![None]);
    let shape = call.shape(input);
    let taken = items.iter().flatten().filter(|item| !matches!(item, Subscript::Ellipsis { .. })).count();
    let mut spare = shape.len().checked_sub(taken).ok_or_else(|| call.damaged("has too many subscripts"))?;
    let mut steps: Vec<Steps> = shape.iter().map(|&dim| (0..dim).into()).collect();
    let (mut axis, mut dims) = (0, Vec::new());
    for item in items {
        match item {
            None => dims.push(1),
            Some(Subscript::Ellipsis { .. }) => {
                dims.extend(&shape[axis..axis + spare]);
                axis += std::mem::take(&mut spare);
            }
            Some(Subscript::Index(index)) => {
                let index = call
                    .axis_among(shape[axis], index)
                    .map_err(|_| call.damaged("has an index out of range"))?;
                steps[axis] = (index..index + 1).into();
                axis += 1;
            }
            Some(Subscript::Slice { start, stop, step }) => {
                steps[axis] = python_slice(shape[axis], start, stop, step.unwrap_or(1).into());
                dims.push(steps[axis].len);
                axis += 1;
            }
        }
    }
    dims.extend(&shape[axis..]);
    let part = call.graph.strided_slice(input, &steps)?;
    call.graph.reshape(part, &dims)
}

pub fn slice(call: &mut Call) -> Result<ValueId> {
    let input = call.input()?;
    let (starts, sizes): (Vec<usize>, Vec<Option<i64>>) =
        (call.get((1, "start_indices begin"))?, call.get("shape size")?);
    let shape = call.shape(input);
    let steps = starts.into_iter().zip(sizes).zip(shape.iter()).map(|((start, size), dim)| {
        let len = size.and_then(|size| usize::try_from(size).ok()).unwrap_or(dim.saturating_sub(start));
        Steps { start, len, step: 1 }
    });
    call.graph.strided_slice(input, &steps.collect::<Vec<_>>())
}

pub fn take(call: &mut Call) -> Result<ValueId> {
    if call.or("batch_dims", 0)? != 0 {
        return Err(call.refuse("gathering with batch_dims"));
    }
    let (input, indices) = (call.operand((0, "x"))?, call.operand((1, "indices"))?);
    let (input, axis) = along_axis(call, input, "tf.gather tf.compat.v1.gather")?;
    let mut indices = call.index(indices)?;
    // Keras 3 counts negative indices from the end, which GATHER does not.
    if !call.is_keras_2() && call.graph[indices].data.is_none() {
        let mut operands = [indices, call.graph.scalar(call.shape(input)[axis] as i32)];
        call.promote(&mut operands)?;
        indices = call.graph.add(crate::graph::Operator::FloorMod, &operands)?;
    }
    call.graph.gather(input, indices, axis)
}

pub fn split(call: &mut Call) -> Result<Vec<ValueId>> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Parts {
        Count(std::num::NonZeroU16),
        Listed(Vec<i32>),
    }
    call.ignore("num");
    let input = call.input()?;
    let axis = call.axis(input, 0)?;
    let len = call.shape(input)[axis];
    let sizes = match call.get("indices_or_sections num_or_size_splits")? {
        Parts::Count(count) => vec![len / usize::from(count.get()); count.get().into()],
        // TensorFlow lists sizes, with -1 for the rest.
        Parts::Listed(sizes) if call.is_keras_2() => {
            let rest = len.saturating_sub(sizes.iter().filter_map(|&size| usize::try_from(size).ok()).sum());
            sizes.into_iter().map(|size| usize::try_from(size).unwrap_or(rest)).collect()
        }
        // NumPy lists where to cut.
        Parts::Listed(cuts) => {
            let cuts: Vec<_> = [None]
                .into_iter()
                .chain(cuts.into_iter().map(|cut| Some(cut.into())))
                .chain([None])
                .collect();
            cuts.windows(2).map(|pair| python_slice(len, pair[0], pair[1], 1).len).collect()
        }
    };
    call.graph.split(input, axis, &sizes)
}

pub fn unstack(call: &mut Call) -> Result<Vec<ValueId>> {
    const MOST_PARTS: usize = u16::MAX as usize;
    call.ignore("num");
    let input = call.input()?;
    let axis = call.axis(input, 0)?;
    if call.shape(input)[axis] > MOST_PARTS {
        return Err(call.refuse(format_args!("making more than {MOST_PARTS} parts")));
    }
    call.graph.unstack(input, axis)
}

pub fn flip(call: &mut Call) -> Result<ValueId> {
    let input = call.input()?;
    call.graph.reverse(input, &axes_or_all(call, input)?)
}

pub fn roll(call: &mut Call) -> Result<ValueId> {
    let (input, shifts) = (call.input()?, call.list::<i64>("shift")?.unwrap_or_default());
    let (mut rolled, axes) = match call.axes(input, "axis")? {
        Some(axes) => (input, axes),
        None => (reshape_to(call, input, &[-1])?, vec![0]),
    };
    if shifts.len() != 1 && shifts.len() != axes.len() {
        return Err(call.refuse("several shifts along one axis"));
    }
    for (axis, shift) in axes.into_iter().zip(shifts.iter().cycle()) {
        let len = call.shape(rolled)[axis];
        let cut = len - shift.rem_euclid(len.max(1) as i64) as usize;
        let parts = [call.graph.slice(rolled, axis, cut..len)?, call.graph.slice(rolled, axis, 0..cut)?];
        rolled = call.graph.concat(&parts, axis)?;
    }
    call.graph.reshape(rolled, &call.shape(input))
}
