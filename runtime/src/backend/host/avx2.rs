//! x86-64 with AVX2 and FMA. int8 is widened to 16 bits, where `vpmaddwd` is exact.

use core::arch::x86_64::*;
use core::mem::transmute;
use std::arch::is_x86_feature_detected;

use super::transpose::ROW_BYTES;
use super::{BLOCK, Channels, Finish, Isa, LANES, Lanes, Task, Words};
use crate::backend::Backend;

/// Proof that this machine has AVX2 and FMA.
#[derive(Clone, Copy)]
pub struct Avx2(());

/// Whether `backend` is one of this architecture's, and this machine has its instructions.
#[inline]
pub fn supports(backend: Backend) -> bool {
    backend == Backend::Avx2 && is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")
}

/// Runs `task`, if this machine [`supports`] the back end.
pub fn run_int8(backend: Backend, task: impl Task<i8>) -> Option<()> {
    Avx2::of(backend).map(|lanes| task.run(lanes))
}

impl Avx2 {
    #[inline]
    pub fn of(backend: Backend) -> Option<Self> {
        supports(backend).then_some(Self(()))
    }
}

impl Isa for Avx2 {
    const BACKEND: Backend = Backend::Avx2;

    #[inline(always)]
    fn enabled(self, work: impl FnOnce()) {
        #[target_feature(enable = "avx2,fma")]
        fn call(work: impl FnOnce()) {
            work();
        }
        // SAFETY: `self` proves the features.
        unsafe { call(work) }
    }
}

// SAFETY: `__m256i` is any 32 bytes.
unsafe impl Lanes<i8> for Avx2 {
    type Vector = __m256i;
    type Staged = i16;

    operations! {
        fn splat(self, word: i32) -> __m256i {
            _mm256_set1_epi32(word)
        }

        fn add(self, left: __m256i, right: __m256i) -> __m256i {
            _mm256_add_epi32(left, right)
        }

        fn subtract(self, left: __m256i, right: __m256i) -> __m256i {
            _mm256_sub_epi32(left, right)
        }

        fn multiply(self, left: __m256i, right: __m256i) -> __m256i {
            _mm256_mullo_epi32(left, right)
        }

        fn dot(self, sums: __m256i, values: __m256i, weights: __m256i) -> __m256i {
            _mm256_add_epi32(sums, _mm256_madd_epi16(values, weights))
        }

        // A multiple of 3 is divided exactly by multiplying with the inverse of 3 modulo 2^32.
        fn without_excess(self, sums: __m256i) -> __m256i {
            _mm256_srai_epi32::<3>(_mm256_mullo_epi32(sums, _mm256_set1_epi32(0xaaaa_aaab_u32.cast_signed())))
        }

        fn mix(self, rows: [&[i8; 2 * LANES]; 4], factors: [i16; 3]) -> [i16; 2 * LANES] {
            let mut sum = self.to_shorts(rows[3], 0);
            unroll!(3, |row| sum = _mm256_add_epi16(sum, _mm256_mullo_epi16(self.to_shorts(rows[row], 0), _mm256_set1_epi16(factors[row]))));
            transmute::<__m256i, [i16; 2 * LANES]>(sum)
        }

        fn totals(self, vectors: [__m256i; LANES]) -> __m256i {
            let [a, b, c, d, e, f, g, h] = vectors;
            let first = _mm256_hadd_epi32(_mm256_hadd_epi32(a, b), _mm256_hadd_epi32(c, d));
            let second = _mm256_hadd_epi32(_mm256_hadd_epi32(e, f), _mm256_hadd_epi32(g, h));
            let crossed = _mm256_permute2x128_si256::<0x21>(first, second);
            _mm256_add_epi32(_mm256_blend_epi32::<0xf0>(first, second), crossed)
        }

        // Both roundings are added to the 64-bit product at once. The second goes away from zero, so a
        // negative product gets one of its units less.
        fn scale(self, sums: __m256i, channels: &Channels, is_rectified: bool) -> __m256i {
            let scales = &channels.scales;
            let mantissas: __m256i = transmute(scales.mantissas);
            let [even, odd]: [__m256i; 2] = transmute(scales.roundings);
            let even = rounded_products(sums, mantissas, even, is_rectified);
            let odd = rounded_products(odd_lanes(sums), odd_lanes(mantissas), odd, is_rectified);
            let shifts = _mm256_sub_epi32(Lanes::<i8>::load(self, &scales.right_shifts), _mm256_set1_epi32(1));
            _mm256_srav_epi32(_mm256_blend_epi32::<0b1010_1010>(odd_lanes(even), odd), shifts)
        }

        fn narrow(self, results: [__m256i; 4], finish: &Finish<i8>) -> [i8; 4 * LANES] {
            let ([a, b, c, d], (min, max)) = (results, finish.bounds);
            let zero_point = _mm256_set1_epi16(finish.zero_point);
            let bytes = _mm256_packs_epi16(
                _mm256_adds_epi16(_mm256_packs_epi32(a, b), zero_point),
                _mm256_adds_epi16(_mm256_packs_epi32(c, d), zero_point),
            );
            let bytes = _mm256_min_epi8(_mm256_max_epi8(bytes, _mm256_set1_epi8(min)), _mm256_set1_epi8(max));
            // Packing works within each half of a register.
            transmute::<__m256i, [i8; 4 * LANES]>(_mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)))
        }

        fn interleave(self, rows: [&[i8; 2 * LANES]; 4]) -> [u32; 2 * LANES] {
            let [a, b]: [__m128i; 2] = transmute([*rows[0], *rows[1]]);
            let halves = [_mm256_cvtepi8_epi16(_mm_unpacklo_epi8(a, b)), _mm256_cvtepi8_epi16(_mm_unpackhi_epi8(a, b))];
            transmute::<[__m256i; 2], [u32; 2 * LANES]>(halves)
        }
    }

    #[inline(always)]
    unsafe fn load_narrow(self, weights: *const u8) -> __m256i {
        // SAFETY: the caller's, and `self` proves the features.
        unsafe { _mm256_cvtepi8_epi16(_mm_loadu_si128(weights.cast())) }
    }
}

#[inline]
#[target_feature(enable = "avx2")]
fn odd_lanes(vector: __m256i) -> __m256i {
    _mm256_shuffle_epi32::<0b11_11_01_01>(vector)
}

/// The 64-bit products of the even lanes, plus `rounding`.
#[inline]
#[target_feature(enable = "avx2")]
fn rounded_products(sums: __m256i, mantissas: __m256i, rounding: __m256i, is_rectified: bool) -> __m256i {
    let products = _mm256_mul_epi32(sums, mantissas);
    if is_rectified {
        return _mm256_add_epi64(products, rounding);
    }
    let less = _mm256_castsi256_pd(_mm256_sub_epi64(rounding, _mm256_set1_epi64x(1 << 31)));
    let chosen = _mm256_blendv_pd(_mm256_castsi256_pd(rounding), less, _mm256_castsi256_pd(products));
    _mm256_add_epi64(products, _mm256_castpd_si256(chosen))
}

impl Words for Avx2 {
    operations! {
        fn widen(self, values: &[i8; LANES]) -> __m256i {
            _mm256_cvtepi8_epi32(_mm_loadl_epi64(values.as_ptr().cast()))
        }

        fn and(self, left: __m256i, right: __m256i) -> __m256i {
            _mm256_and_si256(left, right)
        }

        fn min(self, left: __m256i, right: __m256i) -> __m256i {
            _mm256_min_epi32(left, right)
        }

        fn max(self, left: __m256i, right: __m256i) -> __m256i {
            _mm256_max_epi32(left, right)
        }

        fn shift_left(self, values: __m256i, bits: __m256i) -> __m256i {
            _mm256_sllv_epi32(values, bits)
        }

        fn shift_right(self, values: __m256i, bits: __m256i) -> __m256i {
            _mm256_srav_epi32(values, bits)
        }

        fn has_negative(self, values: __m256i) -> bool {
            _mm256_movemask_ps(_mm256_castsi256_ps(values)) != 0
        }

        fn multiply_high(self, values: __m256i, mantissas: __m256i) -> __m256i {
            let half = _mm256_set1_epi64x(1 << 30);
            let even = rounded_products(values, mantissas, half, true);
            let odd = rounded_products(odd_lanes(values), odd_lanes(mantissas), half, true);
            _mm256_blend_epi32::<0b1010_1010>(_mm256_srli_epi64::<31>(even), _mm256_add_epi64(odd, odd))
        }

        fn to_shorts(self, values: &[i8; 2 * LANES], zero_point: i16) -> __m256i {
            _mm256_sub_epi16(Lanes::<i8>::load_narrow(self, values.as_ptr().cast()), _mm256_set1_epi16(zero_point))
        }

        fn dot_shorts(self, sums: __m256i, values: __m256i, weights: __m256i) -> __m256i {
            Lanes::<i8>::dot(self, sums, values, weights)
        }

        fn zip<const SIZE: usize>(self, rows: [[u8; ROW_BYTES]; 2]) -> [[u8; ROW_BYTES]; 2] {
            let [a, b]: [__m128i; 2] = transmute(rows);
            transmute::<[__m128i; 2], [[u8; ROW_BYTES]; 2]>(match SIZE {
                1 => [_mm_unpacklo_epi8(a, b), _mm_unpackhi_epi8(a, b)],
                _ => [_mm_unpacklo_epi32(a, b), _mm_unpackhi_epi32(a, b)],
            })
        }

        // A shuffle looks in a sixteenth of the table, and gives zero where the index has its top bit set. That
        // picks between the table's halves, and the next three bits pick among the shuffles.
        fn look_up(self, table: &[u8; 256], indices: [u8; BLOCK]) -> [u8; BLOCK] {
            let (parts, low): (*const __m128i, __m256i) = (table.as_ptr().cast(), _mm256_loadu_si256(indices.as_ptr().cast()));
            let (high, mut found) = (_mm256_xor_si256(low, _mm256_set1_epi8(i8::MIN)), [low; 8]);
            unroll!(8, |index| {
                let part = |index| _mm256_broadcastsi128_si256(_mm_loadu_si128(parts.add(index)));
                found[index] = _mm256_or_si256(_mm256_shuffle_epi8(part(index), low), _mm256_shuffle_epi8(part(index + 8), high));
            });
            let bits = [_mm256_slli_epi16::<3>(low), _mm256_slli_epi16::<2>(low), _mm256_slli_epi16::<1>(low)];
            unroll!(3, |level| unroll!(4 >> level, |index| {
                found[index] = _mm256_blendv_epi8(found[2 * index], found[2 * index + 1], bits[level]);
            }));
            transmute::<__m256i, [u8; BLOCK]>(found[0])
        }
    }
}

// SAFETY: `__m256` is any 32 bytes.
unsafe impl Lanes<f32> for Avx2 {
    type Vector = __m256;
    type Staged = f32;

    operations! {
        fn splat(self, word: f32) -> __m256 {
            _mm256_set1_ps(word)
        }

        fn add(self, left: __m256, right: __m256) -> __m256 {
            _mm256_add_ps(left, right)
        }

        fn subtract(self, left: __m256, right: __m256) -> __m256 {
            _mm256_sub_ps(left, right)
        }

        fn multiply(self, left: __m256, right: __m256) -> __m256 {
            _mm256_mul_ps(left, right)
        }

        fn dot(self, sums: __m256, values: __m256, weights: __m256) -> __m256 {
            _mm256_fmadd_ps(values, weights, sums)
        }

        fn totals(self, vectors: [__m256; LANES]) -> __m256 {
            let [a, b, c, d, e, f, g, h] = vectors;
            let first = _mm256_hadd_ps(_mm256_hadd_ps(a, b), _mm256_hadd_ps(c, d));
            let second = _mm256_hadd_ps(_mm256_hadd_ps(e, f), _mm256_hadd_ps(g, h));
            _mm256_add_ps(_mm256_blend_ps::<0xf0>(first, second), _mm256_permute2f128_ps::<0x21>(first, second))
        }

        fn narrow(self, results: [__m256; 4], finish: &Finish<f32>) -> [f32; 4 * LANES] {
            let (min, max, mut results) = (_mm256_set1_ps(finish.bounds.0), _mm256_set1_ps(finish.bounds.1), results);
            // In this order of operands, NaN stays NaN.
            for result in &mut results {
                *result = _mm256_min_ps(max, _mm256_max_ps(min, *result));
            }
            transmute::<[__m256; 4], [f32; 4 * LANES]>(results)
        }
    }
}
