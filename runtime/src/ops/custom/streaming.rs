//! Operators that keep the recent past of a signal.

use super::{ends, further_output, option, require_size, rows_of, spec, state};
use crate::ops::prelude::*;
use crate::piece::elements;
use crate::shape::MAX_SIZE;

const SIZES: Range<u32> = 0..MAX_SIZE as u32;

plan_data! {
    pub struct DelayParams {
        history: Span,
        len: u32,
        delay: u32,
    }

    pub struct FramerParams {
        /// The number of steps seen so far, each row's last samples, and the output that says "valid".
        writes: [Span; 3],
        rows: u32,
        size: u32,
        step: u32,
        /// How many steps come before the first that completes a frame.
        warm_up: u32,
    }

    pub struct StackerParams {
        /// Two counts, the frames that wait, and the output that says "valid".
        writes: [Span; 3],
        left_context: u32,
        /// How many values each output retires.
        step: u32,
    }

    pub struct OverlapParams {
        sums: Span,
        frames: u32,
        size: u32,
        step: u32,
    }

    pub struct CircularParams {
        /// The invocations since the last that went on.
        waited: Span,
        period: u32,
    }
}

/// Drops the start of `window` to make room for `new` at its end.
fn slide<T: Copy>(window: &mut [T], new: &[T]) {
    let kept = window.len() - new.len();
    window.copy_within(new.len().., 0);
    window[kept..].copy_from_slice(new);
}

pub fn lower_delay(node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let (input, output) = ends(node, 1, 1)?;
    require_size(&output, &input.shape)?;
    let ((rows, len), delay) = (rows_of(&input)?, option(node, "delay_length", SIZES)?);
    let [_, history] = state::<i16>(0, &[rows, delay as usize], plan)?;
    let spec = spec(node, Rows::new(rows, len + delay as usize), plan)?;
    plan.emit::<Delay>(DelayParams { history, len: len as u32, delay }, spec)
}

/// Gives each row's samples some time later.
pub struct Delay;

impl Routine for Delay {
    type Params = DelayParams;

    fn run(params: &DelayParams, piece: &mut Piece) -> Result<()> {
        let (rows, len, delay) = (piece.rows.clone(), params.len as usize, params.delay as usize);
        piece.open_with::<i16, i16, 1>([params.history], |Operands { input, output, .. }, [history]| {
            let history = elements::<i16>(history)?;
            for (output, row) in output.chunks_mut(len).zip(rows) {
                let history = &mut history[row * delay..][..delay];
                let (due, later) = input[row * len..][..len].split_at(len.saturating_sub(delay));
                output[..later.len()].copy_from_slice(&history[..later.len()]);
                output[later.len()..].copy_from_slice(due);
                slide(history, later);
            }
            Ok(())
        })
    }
}

pub fn lower_framer(node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let (input, output) = ends(node, 1, 2)?;
    let (size, prefill) = (option(node, "frame_size", 1..SIZES.end)?, option(node, "prefill", ..)? != 0);
    let step = option(node, "frame_step", 1..=if prefill { size } else { SIZES.end })?;
    let (rows, len) = rows_of(&input)?;
    require(len.is_multiple_of(step as usize), "the input does not divide into frame steps")?;
    require_size(&output, &[rows, len / step as usize, size as usize])?;
    // With no zeros in front, frames start at multiples of the step, and so end before the newest sample.
    let (kept, warm_up) = if prefill { (size, 0) } else { (size.next_multiple_of(step), (size - 1) / step) };
    let [seen, windows] = state::<i16>(size_of::<u32>(), &[rows, kept as usize], plan)?;
    let writes = [seen, windows, further_output(node, 1, TensorType::Bool, 1, plan)?];
    let spec = spec(node, Rows::WHOLE, plan)?;
    plan.emit::<Framer>(FramerParams { writes, rows: rows as u32, size, step, warm_up }, spec)
}

/// Cuts each row into overlapping frames.
pub struct Framer;

impl Routine for Framer {
    type Params = FramerParams;

    fn run(params: &FramerParams, piece: &mut Piece) -> Result<()> {
        let [rows, size, step] = [params.rows, params.size, params.step].map(|value| value as usize);
        piece.open_with::<i16, i16, 3>(
            params.writes,
            |Operands { input, output, .. }, [seen, windows, valid]| {
                let (seen, windows) = (&mut elements::<u32>(seen)?[0], elements::<i16>(windows)?);
                let (frames, kept) = (input.len() / rows / step, windows.len() / rows);
                let missing = params.warm_up - *seen;
                for (index, (frame, new)) in output.chunks_mut(size).zip(input.chunks(step)).enumerate() {
                    let window = &mut windows[index / frames * kept..][..kept];
                    slide(window, new);
                    if index % frames < missing as usize {
                        frame.fill(0)
                    } else {
                        frame.copy_from_slice(&window[..size])
                    }
                }
                *seen += missing.min(frames as u32);
                valid.fill((missing == 0).into());
                Ok(())
            },
        )
    }
}

pub fn lower_stacker(node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let (input, output) = ends(node, 1, 2)?;
    let channels = option(node, "num_channels", 1..)?;
    let left_context = option(node, "stacker_left_context", SIZES)?;
    let frames = left_context + 1 + option(node, "stacker_right_context", SIZES)?;
    require_size(&input, &[channels as usize])?;
    require_size(&output, &[frames as usize, channels as usize])?;
    let step = option(node, "stacker_step", 1..=frames)? * channels;
    let [counts, stack] = state::<i16>(size_of::<[u32; 2]>(), &output.shape, plan)?;
    let writes = [counts, stack, further_output(node, 1, TensorType::Bool, 1, plan)?];
    let spec = spec(node, Rows::WHOLE, plan)?;
    plan.emit::<Stacker>(StackerParams { writes, left_context, step }, spec)
}

/// Gives a frame with its neighbours on both sides. The very first frame stands in for those before it.
pub struct Stacker;

impl Routine for Stacker {
    type Params = StackerParams;

    fn run(params: &StackerParams, piece: &mut Piece) -> Result<()> {
        piece.open_with::<i16, i16, 3>(
            params.writes,
            |Operands { input, output, .. }, [counts, stack, valid]| {
                let ([filled, started], stack) =
                    (&mut elements::<[u32; 2]>(counts)?[0], elements::<i16>(stack)?);
                for _ in 0..=if *started == 0 { params.left_context } else { 0 } {
                    stack[*filled as usize..][..input.len()].copy_from_slice(input);
                    *filled += input.len() as u32;
                }
                *started = 1;
                let is_full = *filled as usize == stack.len();
                if is_full {
                    output.copy_from_slice(stack);
                    stack.copy_within(params.step as usize.., 0);
                    *filled -= params.step;
                } else {
                    output.fill(0);
                }
                valid.fill(is_full.into());
                Ok(())
            },
        )
    }
}

pub fn lower_overlap_add<T: Element>(node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let (input, output) = ends(node, 1, 1)?;
    let &[.., frames, size] = &*input.shape else {
        return Err(Cause::Invalid("an operand has the wrong number of dimensions"));
    };
    let (rows, step) = (rows_of(&input)?.0 / frames, option(node, "frame_step", 1..=size as u32)?);
    require_size(&output, &[rows, frames, step as usize])?;
    let [_, sums] = state::<T>(0, &[rows, size], plan)?;
    let spec = spec(node, Rows::new(rows, (frames * size).saturating_mul(12)), plan)?;
    plan.emit::<OverlapAdd<T>>(OverlapParams { sums, frames: frames as u32, size: size as u32, step }, spec)
}

/// Joins overlapping frames into a signal.
pub struct OverlapAdd<T>(PhantomData<T>);

impl<T: Element> Routine for OverlapAdd<T> {
    type Params = OverlapParams;

    fn run(params: &OverlapParams, piece: &mut Piece) -> Result<()> {
        let [frames, size, step] = [params.frames, params.size, params.step].map(|value| value as usize);
        let first_frame = piece.rows.start * frames;
        let add = |a: T, b: T| match T::TYPE {
            TensorType::Float32 => T::from_f32(a.to_f32() + b.to_f32()),
            _ => T::from_i32((a.to_i32() + b.to_i32()).clamp(T::LOWEST.to_i32(), T::HIGHEST.to_i32())),
        };
        piece.open_with::<T, T, 1>([params.sums], |Operands { input, output, .. }, [sums]| {
            let sums = elements::<T>(sums)?;
            for (output, frame) in output.chunks_mut(step).zip(first_frame..) {
                let sums = &mut sums[frame / frames * size..][..size];
                sums.iter_mut()
                    .zip(&input[frame * size..])
                    .for_each(|(sum, &sample)| *sum = add(*sum, sample));
                output.copy_from_slice(&sums[..step]);
                sums.copy_within(step.., 0);
                sums[size - step..].fill(T::default());
            }
            Ok(())
        })
    }
}

pub fn lower_circular_buffer(node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let (input, output) = ends(node, 1, 1)?;
    let [batches, slots, width, depth] = output.shape.dims()?;
    refuse(batches != 1 || slots == 0, "a circular buffer with a batch, or with no slots")?;
    require_size(&input, &[width, depth])?;
    require(output.is_variable, "the output of a circular buffer is not a variable tensor")?;
    // Older files state no period, and TFLM goes by the shape.
    let period = match (node.custom_options()?.optional::<i32>("cycles_max")?, slots, [width, depth]) {
        (Some(period @ 1..), ..) => period.cast_unsigned(),
        (_, 5 | 13 | 25, _) => 1,
        // For this shape, its choice depends on which models the process has loaded before.
        (_, _, [2, 96]) => return Err(Cause::BadOption("cycles_max")),
        _ => 2,
    };
    let [_, waited] = state::<u32>(0, &[], plan)?;
    let spec = spec(node, Rows::WHOLE, plan)?;
    plan.emit::<CircularBuffer>(CircularParams { waited, period }, spec)
}

/// Appends the input to a variable tensor. Only one invocation in each period goes on from here.
pub struct CircularBuffer;

impl Routine for CircularBuffer {
    type Params = CircularParams;

    fn run(params: &CircularParams, piece: &mut Piece) -> Result<()> {
        let mut waits = false;
        piece.open_with::<u8, u8, 1>([params.waited], |Operands { input, output, .. }, [waited]| {
            slide(output, input);
            let waited = &mut elements::<u32>(waited)?[0];
            *waited = (*waited + 1) % params.period;
            waits = *waited != 0;
            Ok(())
        })?;
        if waits {
            piece.end_invocation();
        }
        Ok(())
    }
}
