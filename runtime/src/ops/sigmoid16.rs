//! LOGISTIC and TANH in int16, which interpolate in one table.

use super::prelude::*;
use super::sigmoid::require_fixed_output;
use super::unary::Function;

/// The logistic function at `n / 24`, in units of 2^-16. The reference's values stray from the nearest by
/// up to a few units, to balance the error of interpolation, so they cannot be computed.
pub static SAMPLES: [u16; 256] = [
    32768, 33451, 34133, 34813, 35493, 36169, 36843, 37513, 38180, 38841, 39498, 40149, 40794, 41432, 42064,
    42688, 43304, 43912, 44511, 45102, 45683, 46255, 46817, 47369, 47911, 48443, 48964, 49475, 49975, 50464,
    50942, 51409, 51865, 52311, 52745, 53169, 53581, 53983, 54374, 54755, 55125, 55485, 55834, 56174, 56503,
    56823, 57133, 57433, 57724, 58007, 58280, 58544, 58800, 59048, 59288, 59519, 59743, 59959, 60168, 60370,
    60565, 60753, 60935, 61110, 61279, 61441, 61599, 61750, 61896, 62036, 62172, 62302, 62428, 62549, 62666,
    62778, 62886, 62990, 63090, 63186, 63279, 63368, 63454, 63536, 63615, 63691, 63765, 63835, 63903, 63968,
    64030, 64090, 64148, 64204, 64257, 64308, 64357, 64405, 64450, 64494, 64536, 64576, 64614, 64652, 64687,
    64721, 64754, 64786, 64816, 64845, 64873, 64900, 64926, 64950, 64974, 64997, 65019, 65039, 65060, 65079,
    65097, 65115, 65132, 65149, 65164, 65179, 65194, 65208, 65221, 65234, 65246, 65258, 65269, 65280, 65291,
    65301, 65310, 65319, 65328, 65337, 65345, 65352, 65360, 65367, 65374, 65381, 65387, 65393, 65399, 65404,
    65410, 65415, 65420, 65425, 65429, 65433, 65438, 65442, 65445, 65449, 65453, 65456, 65459, 65462, 65465,
    65468, 65471, 65474, 65476, 65479, 65481, 65483, 65485, 65488, 65489, 65491, 65493, 65495, 65497, 65498,
    65500, 65501, 65503, 65504, 65505, 65507, 65508, 65509, 65510, 65511, 65512, 65513, 65514, 65515, 65516,
    65517, 65517, 65518, 65519, 65520, 65520, 65521, 65522, 65522, 65523, 65523, 65524, 65524, 65525, 65525,
    65526, 65526, 65526, 65527, 65527, 65528, 65528, 65528, 65529, 65529, 65529, 65529, 65530, 65530, 65530,
    65530, 65531, 65531, 65531, 65531, 65531, 65532, 65532, 65532, 65532, 65532, 65532, 65533, 65533, 65533,
    65533, 65533, 65533, 65533, 65533, 65534, 65534, 65534, 65534, 65534, 65534, 65534, 65534, 65534, 65534,
    65535,
];

/// The table at `|x| / 2^bits`, times `2^bits`. Beyond its end, results round as those at its end do.
#[inline]
fn interpolate(x: i32, bits: u32) -> i32 {
    let position = x.unsigned_abs().min((255 << bits) - 1);
    let [low, high] = [0, 1].map(|next| i32::from(SAMPLES[(position >> bits) as usize + next]));
    (low << bits) + (position & ((1 << bits) - 1)).cast_signed() * (high - low)
}

/// The logistic function of `x / (3 * 4096)`, in units of 2^-15.
#[inline]
pub fn logistic(x: i32) -> i16 {
    // Flipping its 25 bits mirrors the result.
    let result = interpolate(x, 9) ^ ((x >> 31).cast_unsigned() >> 7).cast_signed();
    ((result + (1 << 9)) >> 10) as i16
}

/// The hyperbolic tangent of `x / (3 * 4096)`, in units of 2^-15.
#[inline]
pub fn tanh(x: i32) -> i16 {
    let result = (interpolate(x, 8) - (1 << 23)) ^ (x >> 31);
    ((result + (1 << 7)) >> 8) as i16
}

plan_data! {
    /// Takes an input to units of `1 / (3 * 4096)`.
    pub struct Rescale {
        multiplier: i32,
        shift: u32,
    }
}

/// TANH if `IS_TANH`, or else LOGISTIC.
pub struct Sigmoid<const IS_TANH: bool>;

impl<const IS_TANH: bool> Function for Sigmoid<IS_TANH> {
    type Options = ();
    type Params = Rescale;
    type In = i16;
    type Out = i16;

    fn prepare(_: &(), input: &TensorInfo, output: &TensorInfo) -> Result<Rescale> {
        require_fixed_output(output, Affine { scale: 1.0 / 32768.0, zero_point: 0 })?;
        let scale = input.symmetric_scale()?;
        // The reference takes a scale whose logarithm is within 0.001 of a whole number for a power of two.
        let is_near = |power: f32| (0.999_307..1.000_693_4).contains(&(scale * 4096.0 / power));
        if is_near(1.0) || IS_TANH && is_near(2.0) {
            return Ok(Rescale { multiplier: if is_near(1.0) { 3 } else { 6 }, shift: 0 });
        }
        let (mut multiplier, mut shift) = (f64::from(scale) * 4096.0 * 3.0, 0);
        while multiplier <= 32767.0 / 2.0 && shift <= 30 {
            (multiplier, shift) = (multiplier * 2.0, shift + 1);
        }
        Ok(Rescale { multiplier: multiplier as i32, shift })
    }

    #[inline]
    fn apply(&Rescale { multiplier, shift }: &Rescale, value: i16) -> i16 {
        let x =
            i32::from(value).saturating_mul(multiplier).saturating_add((1u32 << shift >> 1).cast_signed())
                >> shift;
        if IS_TANH { tanh(x) } else { logistic(x) }
    }
}
