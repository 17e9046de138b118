//! A layout of the tensors for TensorFlow Lite Micro (TFLM), where its own takes more memory than is needed.
//!
//! TFLM places the largest tensor first, each as low as it fits, which can leave holes. Here they are placed in the
//! order of time, at either end of an arena of a given size.

use std::cmp::Reverse;
use std::ops::Range;

use bytes::Bytes;
use flatling_runtime::element_bits;
use flatling_schema::{BuiltinOperator, owned};

/// The name of the metadata that TFLM takes the layout from.
pub const NAME: &str = "OfflineMemoryAllocation";
const ALIGNMENT: usize = 16;
/// Placing takes time for each pair of tensors. Larger models are not for microcontrollers.
const MOST_TENSORS: usize = 1000;
const MOST_BYTES: usize = 16 << 20;

/// A tensor that TFLM keeps in its arena, and the operators that it lasts through.
struct Life {
    tensor: usize,
    bytes: usize,
    times: Range<usize>,
}

/// The metadata for a model, if it saves enough.
pub(super) fn layout(subgraphs: &[owned::Subgraph], codes: &[owned::OperatorCode]) -> Option<Bytes> {
    let [graph] = subgraphs else { return None };
    // TFLM fits its kernels' own buffers around the layout, and this one's is larger than the tensors.
    let is_awkward = |code: &owned::OperatorCode| {
        *code == owned::OperatorCode::new(BuiltinOperator::TransposeConv, code.version)
    };
    let lives = lives(graph).filter(|lives| lives.len() <= MOST_TENSORS && !codes.iter().any(is_awkward))?;
    let bytes_at = |time| lives.iter().filter(|life| life.times.contains(&time)).map(|life| life.bytes).sum();
    let least: usize =
        lives.iter().map(|life| bytes_at(life.times.start)).max().filter(|&least| least <= MOST_BYTES)?;
    // The other kernels' buffers could use up a smaller gain.
    let most = largest_first(&lives).checked_sub((least / 16).max(1024))?;
    let spare = most.checked_sub(least)?;
    let offsets =
        (0..=8).find_map(|step| at_either_end(&lives, (least + spare * step / 8) / ALIGNMENT * ALIGNMENT))?;

    let mut all = vec![-1; graph.tensors.len()];
    lives.iter().zip(offsets).for_each(|(life, offset)| all[life.tensor] = offset as i32);
    // The version and the number of subgraphs come first.
    Some([1, 1, all.len() as i32].into_iter().chain(all).flat_map(i32::to_le_bytes).collect())
}

/// In the order of their first use.
fn lives(graph: &owned::Subgraph) -> Option<Vec<Life>> {
    let operators = graph.operators.iter().map(|operator| [&operator.inputs[..], &operator.outputs].concat());
    let uses = [graph.inputs.clone()].into_iter().chain(operators).chain([graph.outputs.clone()]);
    let (mut lives, mut positions) = (Vec::new(), vec![None; graph.tensors.len()]);
    for (time, tensors) in uses.enumerate() {
        for index in tensors.into_iter().filter_map(|index| usize::try_from(index).ok()) {
            let tensor = &graph.tensors[index];
            if tensor.buffer != 0 || tensor.is_variable || tensor.shape.contains(&0) {
                continue;
            }
            let bits = tensor
                .shape
                .iter()
                .try_fold(element_bits(tensor.dtype)?, |bits, &len| bits.checked_mul(len as usize))?;
            let position = *positions[index].get_or_insert_with(|| {
                lives.push(Life {
                    tensor: index,
                    bytes: bits.div_ceil(8 * ALIGNMENT) * ALIGNMENT,
                    times: time..time,
                });
                lives.len() - 1
            });
            lives[position].times.end = time + 1;
        }
    }
    Some(lives)
}

/// The stretches below `size` that no `placed` tensor takes at any of `times`, lowest first.
fn gaps(placed: &[(&Life, usize)], times: &Range<usize>, size: usize) -> Vec<Range<usize>> {
    let meets = |life: &Life| life.times.start < times.end && times.start < life.times.end;
    let mut taken: Vec<_> =
        placed.iter().filter(|(life, _)| meets(life)).map(|&(life, at)| (at, at + life.bytes)).collect();
    taken.sort_unstable();
    let mut free = 0;
    let gap_before = |(start, end): (usize, usize)| {
        let gap = free..start;
        free = free.max(end);
        gap
    };
    taken.into_iter().chain([(size, size)]).map(gap_before).collect()
}

/// The size of TFLM's own layout.
fn largest_first(lives: &[Life]) -> usize {
    let (mut order, mut placed) = (Vec::from_iter(lives), Vec::new());
    order.sort_by_key(|life| Reverse((life.bytes, life.tensor)));
    for life in order {
        let lowest = gaps(&placed, &life.times, usize::MAX).into_iter().find(|gap| gap.len() >= life.bytes);
        placed.extend(lowest.map(|gap| (life, gap.start)));
    }
    placed.iter().map(|(life, offset)| offset + life.bytes).max().unwrap_or(0)
}

/// An offset for each tensor, if all fit in `size`. Each goes where it leaves the next operator the widest gap.
fn at_either_end(lives: &[Life], size: usize) -> Option<Vec<usize>> {
    let (mut alive, mut offsets) = (Vec::<(&Life, usize)>::new(), Vec::new());
    for life in lives {
        alive.retain(|(other, _)| other.times.end > life.times.start);
        let room = gaps(&alive, &life.times, size).into_iter().filter(|gap| gap.len() >= life.bytes);
        let widest_after = |&offset: &usize| {
            let (placed, next) = ([&alive[..], &[(life, offset)]].concat(), life.times.start + 1);
            gaps(&placed, &(next..next + 1), size).iter().map(Range::len).max()
        };
        let offset = room.flat_map(|gap| [gap.start, gap.end - life.bytes]).rev().max_by_key(widest_after)?;
        alive.push((life, offset));
        offsets.push(offset);
    }
    Some(offsets)
}
