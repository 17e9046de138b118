//! Operations that select parts of a tensor.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::arrays::along_axis;
use super::reductions::axes_or_all;
use crate::Result;
use crate::graph::{Steps, Subscript, ValueId};
use crate::import::keras::call::Call;

/// An item between Python's square brackets. `None`, which adds an axis, is the absence of one.
#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields)]
enum Item {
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

pub fn subscript(call: &mut Call) -> Result<ValueId> {
    let input = call.input()?;
    let items: Vec<Option<Item>> = call.list((1, "key slice_spec"))?.unwrap_or(vec![None]);
    let subscript = |item| match item {
        None => Subscript::NewAxis,
        Some(Item::Ellipsis { .. }) => Subscript::Ellipsis,
        Some(Item::Index(index)) => Subscript::Index(index),
        Some(Item::Slice { start, stop, step }) => {
            Subscript::Slice { start, stop, step: step.unwrap_or(1).into() }
        }
    };
    call.graph.subscript(input, &items.into_iter().map(subscript).collect::<Vec<_>>())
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
        indices = call.graph.wrap_indices(indices, call.shape(input)[axis])?;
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
            cuts.windows(2).map(|pair| Steps::python(len, pair[0], pair[1], 1).len).collect()
        }
    };
    call.graph.split(input, axis, &sizes)
}

pub fn unstack(call: &mut Call) -> Result<Vec<ValueId>> {
    call.ignore("num");
    let input = call.input()?;
    let axis = call.axis(input, 0)?;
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
        None => (call.graph.flatten(input)?, vec![0]),
    };
    if shifts.len() != 1 && shifts.len() != axes.len() {
        return Err(call.refuse("several shifts along one axis"));
    }
    for (axis, shift) in axes.into_iter().zip(shifts.iter().cycle()) {
        rolled = call.graph.roll(rolled, axis, *shift)?;
    }
    call.graph.reshape(rolled, &call.shape(input))
}
