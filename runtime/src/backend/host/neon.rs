//! AArch64. Four int8 values share a lane, and the three back ends differ only in how they multiply those.

use core::arch::aarch64::*;
use core::arch::asm;
use core::mem::transmute;
use std::arch::is_aarch64_feature_detected;

use super::steps::Steps;
use super::transpose::ROW_BYTES;
use super::{BLOCK, Channels, Finish, Isa, Kind, LANES, Lanes, Layout, Task, Words};
use crate::backend::Backend;

const BASE: u8 = 0;
const DOT: u8 = 1;
const I8MM: u8 = 2;

/// Proof that this machine has the extensions up to `LEVEL`.
#[derive(Clone, Copy)]
pub struct Neon<const LEVEL: u8>(());

/// What every core has.
pub type Base = Neon<BASE>;

/// Whether `backend` is one of this architecture's, and this machine has its instructions.
#[inline]
pub fn supports(backend: Backend) -> bool {
    match backend {
        Backend::Neon => true,
        Backend::NeonDot => is_aarch64_feature_detected!("dotprod"),
        Backend::NeonI8mm => is_aarch64_feature_detected!("dotprod") && is_aarch64_feature_detected!("i8mm"),
        _ => false,
    }
}

/// Runs `task`, if this machine [`supports`] the back end.
pub fn run_int8(backend: Backend, task: impl Task<i8>) -> Option<()> {
    supports(backend).then(|| match backend {
        Backend::NeonI8mm => task.run(Neon::<I8MM>(())),
        Backend::NeonDot => task.run(Neon::<DOT>(())),
        _ => task.run(Neon::<BASE>(())),
    })
}

impl Base {
    #[inline]
    pub fn of(backend: Backend) -> Option<Self> {
        supports(backend).then_some(Self(()))
    }
}

impl<const LEVEL: u8> Isa for Neon<LEVEL> {
    const BACKEND: Backend = [Backend::Neon, Backend::NeonDot, Backend::NeonI8mm][LEVEL as usize];

    #[inline(always)]
    fn enabled(self, work: impl FnOnce()) {
        #[inline(never)]
        fn call(work: impl FnOnce()) {
            work();
        }
        #[target_feature(enable = "dotprod")]
        fn call_with_dot(work: impl FnOnce()) {
            work();
        }
        #[target_feature(enable = "dotprod,i8mm")]
        fn call_with_i8mm(work: impl FnOnce()) {
            work();
        }
        // SAFETY: `self` proves the features.
        unsafe {
            if const { LEVEL == I8MM } {
                call_with_i8mm(work);
            } else if const { LEVEL == DOT } {
                call_with_dot(work);
            } else {
                call(work);
            }
        }
    }
}

#[inline]
#[target_feature(enable = "dotprod")]
fn sdot(sums: int32x4_t, left: int32x4_t, right: int32x4_t) -> int32x4_t {
    vdotq_s32(sums, vreinterpretq_s8_s32(left), vreinterpretq_s8_s32(right))
}

/// Its intrinsic is not stable.
#[inline]
#[target_feature(enable = "i8mm")]
fn smmla(mut sums: int32x4_t, left: int32x4_t, right: int32x4_t) -> int32x4_t {
    // SAFETY: arithmetic on registers.
    unsafe {
        asm!(
            "smmla {:v}.4s, {:v}.16b, {:v}.16b",
            inout(vreg) sums,
            in(vreg) left,
            in(vreg) right,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sums
}

/// Like `sdot`, if no weight is -128. Then the sum of two products fits in 16 bits.
#[inline]
#[target_feature(enable = "neon")]
fn pairwise_dot(sums: int32x4_t, values: int32x4_t, weights: int32x4_t) -> int32x4_t {
    let (values, weights) = (vreinterpretq_s8_s32(values), vreinterpretq_s8_s32(weights));
    let low = vmull_s8(vget_low_s8(values), vget_low_s8(weights));
    vpadalq_s16(sums, vpaddq_s16(low, vmull_high_s8(values, weights)))
}

/// Evaluates an expression for both registers of each vector that it names.
macro_rules! halves {
    (|$($vector:ident),*| $result:expr) => {
        [{ $(let $vector = $vector[0];)* $result }, { $(let $vector = $vector[1];)* $result }]
    };
}

/// [`Lanes::totals`], given the instruction that adds neighbouring lanes.
#[inline(always)]
fn totals<R: Copy>(vectors: [[R; 2]; LANES], pairs: impl Fn(R, R) -> R) -> [R; 2] {
    let [a, b, c, d, e, f, g, h] = vectors.map(|[low, high]| pairs(low, high));
    [pairs(pairs(a, b), pairs(c, d)), pairs(pairs(e, f), pairs(g, h))]
}

type Integers = [int32x4_t; 2];

// SAFETY: two registers are any 32 bytes.
unsafe impl<const LEVEL: u8> Lanes<i8> for Neon<LEVEL> {
    type Vector = Integers;
    type Staged = i8;

    operations! {
        fn splat(self, word: i32) -> Integers {
            [vdupq_n_s32(word); 2]
        }

        fn add(self, left: Integers, right: Integers) -> Integers {
            halves!(|left, right| vaddq_s32(left, right))
        }

        fn subtract(self, left: Integers, right: Integers) -> Integers {
            halves!(|left, right| vsubq_s32(left, right))
        }

        fn multiply(self, left: Integers, right: Integers) -> Integers {
            halves!(|left, right| vmulq_s32(left, right))
        }

        fn dot(self, sums: Integers, values: Integers, weights: Integers) -> Integers {
            if const { LEVEL == BASE } {
                halves!(|sums, values, weights| pairwise_dot(sums, values, weights))
            } else {
                halves!(|sums, values, weights| sdot(sums, weights, values))
            }
        }

        fn totals(self, vectors: [Integers; LANES]) -> Integers {
            totals(vectors, |left, right| vpaddq_s32(left, right))
        }

        fn scale(self, sums: Integers, channels: &Channels, is_rectified: bool) -> Integers {
            let [mantissas, shifts]: [Integers; 2] = transmute([channels.scales.mantissas, channels.scales.right_shifts]);
            halves!(|sums, mantissas, shifts| {
                let high = vqrdmulhq_s32(sums, mantissas);
                // Taking one off a negative number makes its ties round away from zero.
                vrshlq_s32(if is_rectified { high } else { vsraq_n_s32::<31>(high, high) }, vnegq_s32(shifts))
            })
        }

        fn narrow(self, results: [Integers; 4], finish: &Finish<i8>) -> [i8; 4 * LANES] {
            let ([a, b, c, d], (min, max)) = (results, finish.bounds);
            let (first, second) = ([a, c], [b, d]);
            let shorts = |[low, high]: Integers| vqaddq_s16(vqmovn_high_s32(vqmovn_s32(low), high), vdupq_n_s16(finish.zero_point));
            transmute::<[int8x16_t; 2], [i8; 4 * LANES]>(halves!(|first, second| {
                let bytes = vqmovn_high_s16(vqmovn_s16(shorts(first)), shorts(second));
                vminq_s8(vmaxq_s8(bytes, vdupq_n_s8(min)), vdupq_n_s8(max))
            }))
        }

        fn interleave(self, rows: [&[i8; 2 * LANES]; 4]) -> [u32; 2 * LANES] {
            let [a, b, c, d]: [int8x16_t; 4] = transmute([*rows[0], *rows[1], *rows[2], *rows[3]]);
            let [upper, lower]: [[int16x8_t; 2]; 2] = transmute([vzipq_s8(a, b), vzipq_s8(c, d)]);
            transmute::<[int16x8x2_t; 2], [u32; 2 * LANES]>(halves!(|upper, lower| vzipq_s16(upper, lower)))
        }
    }

    #[inline(always)]
    unsafe fn accumulate<const R: usize, const V: usize>(
        self,
        kind: Kind,
        steps: &Steps<R>,
        sums: &mut [[Integers; V]; R],
    ) {
        // SAFETY: the caller's, and `self` proves the features.
        unsafe {
            if const { LEVEL == I8MM } && kind == Kind::Matrix {
                accumulate_by_blocks(steps, sums);
            } else {
                steps.accumulate::<i8, Self, V>(self, kind, sums);
            }
        }
    }
}

/// [`Lanes::accumulate`] with `smmla`, which multiplies eight values of two pixels by those of two channels.
///
/// # Safety
/// The machine has i8mm, and all that `steps` describes is readable.
#[inline(always)]
unsafe fn accumulate_by_blocks<const R: usize, const V: usize>(
    steps: &Steps<R>,
    sums: &mut [[Integers; V]; R],
) {
    let (pairs, lower) = (R.div_ceil(2), |pair: usize| (2 * pair + 1).min(R - 1));
    // SAFETY: the caller's.
    unsafe {
        // Swapping the middle quarters of two registers turns two rows into two blocks, and back.
        let swap = |upper: int32x4_t, lower: int32x4_t| {
            let (upper, lower) = (vreinterpretq_s64_s32(upper), vreinterpretq_s64_s32(lower));
            [vreinterpretq_s32_s64(vzip1q_s64(upper, lower)), vreinterpretq_s32_s64(vzip2q_s64(upper, lower))]
        };
        let mut blocks = [[[sums[0][0]; 2]; V]; R];
        unroll!(pairs, |pair| {
            unroll!(V, |vector| {
                let (upper, lower) = (sums[2 * pair][vector], sums[lower(pair)][vector]);
                blocks[pair][vector] = halves!(|upper, lower| swap(upper, lower));
            })
        });
        let layout = Layout::of::<i8>(Backend::NeonI8mm, Kind::Matrix);
        steps.for_each(
            layout,
            #[inline(always)]
            |offset, weights| {
                let row = |row: usize| steps.patches[row].add(offset).cast::<int32x2_t>().read_unaligned();
                let mut values = [sums[0][0][0]; R];
                unroll!(pairs, |pair| values[pair] = vcombine_s32(row(2 * pair), row(lower(pair))));
                unroll!(V, |vector| {
                    unroll!(4, |index| {
                        let weights = weights
                            .add(vector * steps.weight_stride)
                            .cast::<int32x4_t>()
                            .add(index)
                            .read_unaligned();
                        unroll!(pairs, |pair| {
                            let block = &mut blocks[pair][vector][index / 2][index % 2];
                            *block = smmla(*block, values[pair], weights);
                        });
                    })
                });
            },
        );
        unroll!(R, |row| {
            unroll!(V, |vector| {
                let block = blocks[row / 2][vector];
                sums[row][vector] = halves!(|block| swap(block[0], block[1])[row % 2]);
            })
        });
    }
}

impl Words for Base {
    operations! {
        fn widen(self, values: &[i8; LANES]) -> Integers {
            let shorts = vmovl_s8(vld1_s8(values.as_ptr()));
            [vmovl_s16(vget_low_s16(shorts)), vmovl_high_s16(shorts)]
        }

        fn and(self, left: Integers, right: Integers) -> Integers {
            halves!(|left, right| vandq_s32(left, right))
        }

        fn min(self, left: Integers, right: Integers) -> Integers {
            halves!(|left, right| vminq_s32(left, right))
        }

        fn max(self, left: Integers, right: Integers) -> Integers {
            halves!(|left, right| vmaxq_s32(left, right))
        }

        fn shift_left(self, values: Integers, bits: Integers) -> Integers {
            halves!(|values, bits| vshlq_s32(values, bits))
        }

        fn shift_right(self, values: Integers, bits: Integers) -> Integers {
            halves!(|values, bits| vshlq_s32(values, vnegq_s32(bits)))
        }

        fn multiply_high(self, values: Integers, mantissas: Integers) -> Integers {
            halves!(|values, mantissas| vqrdmulhq_s32(values, mantissas))
        }

        fn has_negative(self, values: Integers) -> bool {
            vminvq_s32(vminq_s32(values[0], values[1])) < 0
        }

        fn to_shorts(self, values: &[i8; 2 * LANES], zero_point: i16) -> Integers {
            let (values, zero_point) = (vld1q_s8(values.as_ptr()), vdupq_n_s8(zero_point as i8));
            let low = vsubl_s8(vget_low_s8(values), vget_low_s8(zero_point));
            [vreinterpretq_s32_s16(low), vreinterpretq_s32_s16(vsubl_high_s8(values, zero_point))]
        }

        fn dot_shorts(self, sums: Integers, values: Integers, weights: Integers) -> Integers {
            halves!(|sums, values, weights| {
                let (values, weights) = (vreinterpretq_s16_s32(values), vreinterpretq_s16_s32(weights));
                vmlal_high_s16(vmlal_s16(sums, vget_low_s16(values), vget_low_s16(weights)), values, weights)
            })
        }

        fn zip<const SIZE: usize>(self, rows: [[u8; ROW_BYTES]; 2]) -> [[u8; ROW_BYTES]; 2] {
            let [a, b]: [uint8x16_t; 2] = transmute(rows);
            let (c, d) = (vreinterpretq_u32_u8(a), vreinterpretq_u32_u8(b));
            transmute::<[uint8x16_t; 2], [[u8; ROW_BYTES]; 2]>(match SIZE {
                1 => [vzip1q_u8(a, b), vzip2q_u8(a, b)],
                _ => [vreinterpretq_u8_u32(vzip1q_u32(c, d)), vreinterpretq_u8_u32(vzip2q_u32(c, d))],
            })
        }

        // Each instruction looks in a quarter of the table, and keeps what it has where the index is beyond that.
        fn look_up(self, table: &[u8; 256], indices: [u8; BLOCK]) -> [u8; BLOCK] {
            let (mut indices, mut found) = (transmute::<[u8; BLOCK], [uint8x16_t; 2]>(indices), [vdupq_n_u8(0); 2]);
            for quarter in table.as_chunks::<64>().0 {
                let quarter = vld1q_u8_x4(quarter.as_ptr());
                found = halves!(|found, indices| vqtbx4q_u8(found, quarter, indices));
                indices = halves!(|indices| vsubq_u8(indices, vdupq_n_u8(64)));
            }
            transmute::<[uint8x16_t; 2], [u8; BLOCK]>(found)
        }
    }
}

type Floats = [float32x4_t; 2];

// SAFETY: two registers are any 32 bytes.
unsafe impl Lanes<f32> for Base {
    type Vector = Floats;
    type Staged = f32;

    operations! {
        fn splat(self, word: f32) -> Floats {
            [vdupq_n_f32(word); 2]
        }

        fn add(self, left: Floats, right: Floats) -> Floats {
            halves!(|left, right| vaddq_f32(left, right))
        }

        fn subtract(self, left: Floats, right: Floats) -> Floats {
            halves!(|left, right| vsubq_f32(left, right))
        }

        fn multiply(self, left: Floats, right: Floats) -> Floats {
            halves!(|left, right| vmulq_f32(left, right))
        }

        fn dot(self, sums: Floats, values: Floats, weights: Floats) -> Floats {
            halves!(|sums, values, weights| vfmaq_f32(sums, weights, values))
        }

        fn totals(self, vectors: [Floats; LANES]) -> Floats {
            totals(vectors, |left, right| vpaddq_f32(left, right))
        }

        fn narrow(self, results: [Floats; 4], finish: &Finish<f32>) -> [f32; 4 * LANES] {
            let (min, max, mut results) = (vdupq_n_f32(finish.bounds.0), vdupq_n_f32(finish.bounds.1), results);
            for result in results.as_flattened_mut() {
                *result = vminq_f32(vmaxq_f32(*result, min), max);
            }
            transmute::<[Floats; 4], [f32; 4 * LANES]>(results)
        }
    }
}
