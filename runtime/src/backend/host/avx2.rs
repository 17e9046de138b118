//! x86-64 with AVX2 and FMA. int8 is widened to 16 bits, where `vpmaddwd` is exact.

use core::arch::x86_64::*;
use core::mem::transmute;
use std::arch::is_x86_feature_detected;

use super::{Channels, Finish, Isa, LANES, Lanes, Task, Words};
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

        fn dot(self, sums: __m256i, values: __m256i, weights: __m256i) -> __m256i {
            _mm256_add_epi32(sums, _mm256_madd_epi16(values, weights))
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

        fn add(self, left: __m256i, right: __m256i) -> __m256i {
            _mm256_add_epi32(left, right)
        }

        fn multiply(self, left: __m256i, right: __m256i) -> __m256i {
            _mm256_mullo_epi32(left, right)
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

        fn dot(self, sums: __m256, values: __m256, weights: __m256) -> __m256 {
            _mm256_fmadd_ps(values, weights, sums)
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
