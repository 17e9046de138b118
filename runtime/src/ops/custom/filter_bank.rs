//! Sums a spectrum into channels, and compresses their range.

use super::{ends, option, require_size, spec};
use crate::ops::prelude::*;

plan_data! {
    /// The spectrum is cut into bands. A channel rises over one band and falls over the next.
    pub struct FilterBankParams {
        falling_weights: Span,
        rising_weights: Span,
        /// For each band: its first bin, its first weight, and its number of bins.
        bands: [Span; 3],
    }

    pub struct LogParams {
        input_shift: u32,
        output_scale: u32,
    }
}

pub fn lower(node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let (input, output) = ends(node, 6, 1)?;
    let channels = option(node, "num_channels", 1..)? as usize;
    require_size(&output, &[channels])?;
    let mut tables = [Span::default(); 5];
    for (table, index) in tables.iter_mut().zip(1..) {
        let tensor = node.input(index)?;
        require(index < 3 || tensor.elements() > channels, "a filter bank lists too few bands")?;
        *table = plan.read(&tensor)?;
    }
    let [falling_weights, rising_weights, bands @ ..] = tables;
    let spec = spec(node, Rows::new(channels, (input.elements() / channels).saturating_mul(24)), plan)?;
    plan.emit::<FilterBank>(FilterBankParams { falling_weights, rising_weights, bands }, spec)
}

/// Weighted sums of overlapping ranges of bins.
pub struct FilterBank;

impl Routine for FilterBank {
    type Params = FilterBankParams;

    fn run(params: &FilterBankParams, piece: &mut Piece) -> Result<()> {
        let channels = piece.rows.clone();
        piece.open::<u32, [u8; 8]>(|Operands { input, output, reader, .. }| {
            let [first_bins, first_weights, widths] = params.bands.map(|table| reader.get::<i16>(table));
            let (first_bins, first_weights, widths) = (first_bins?, first_weights?, widths?);
            let sum = |weights: &[i16], band: usize| {
                let width = usize::try_from(widths[band]).unwrap_or(0);
                let range = |first: i16| usize::try_from(first).ok().map(|first| first..first + width);
                let bins = input.get(range(first_bins[band])?)?.iter();
                let products = bins.zip(weights.get(range(first_weights[band])?)?);
                Some(products.map(|(&bin, &weight)| i64::from(bin) * i64::from(weight)).sum::<i64>())
            };
            let (rising, falling) = (reader.get(params.rising_weights)?, reader.get(params.falling_weights)?);
            for (output, channel) in output.iter_mut().zip(channels) {
                let sums = sum(rising, channel).zip(sum(falling, channel + 1));
                let (rising, falling) =
                    sums.ok_or(Cause::Invalid("a band of the filter bank is out of range"))?;
                *output = rising.wrapping_add(falling).to_le_bytes();
            }
            Ok(())
        })
    }
}

pub fn lower_square_root(node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let ((input, output), shift) = (ends(node, 2, 1)?, node.input(1)?);
    require_size(&output, &input.shape)?;
    require_size(&shift, &[])?;
    let (shift, spec) = (plan.read(&shift)?, spec(node, Rows::new(input.elements(), 200), plan)?);
    plan.emit::<SquareRoot>(shift, spec)
}

/// The square root, shifted right by the second input.
pub struct SquareRoot;

impl Routine for SquareRoot {
    type Params = Span;

    fn reads(_: &Span, rows: Range<usize>) -> Option<Range<usize>> {
        Some(scaled(rows, size_of::<u64>()))
    }

    fn run(shift: &Span, piece: &mut Piece) -> Result<()> {
        piece.open::<[u8; 8], u32>(|Operands { input, output, reader, .. }| {
            let shift = *reader.one::<u32>(*shift)?;
            require(shift < u32::BITS, "a shift is out of range")?;
            output
                .iter_mut()
                .zip(input)
                .for_each(|(output, &input)| *output = nearest_root(u64::from_le_bytes(input)) >> shift);
            Ok(())
        })
    }
}

/// The root of a 32-bit number never rounds up to 17 bits, nor that of a 64-bit number to 33.
fn nearest_root(value: u64) -> u32 {
    let root = value.isqrt();
    let most = if value >> 32 == 0 { u16::MAX.into() } else { u32::MAX.into() };
    (root + u64::from(value - root * root > root)).min(most) as u32
}

pub fn lower_log(node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let (input, output) = ends(node, 1, 1)?;
    require_size(&output, &input.shape)?;
    let params = LogParams {
        input_shift: option(node, "input_correction_bits", ..32)?,
        output_scale: option(node, "output_scale", ..)?,
    };
    let spec = spec(node, Rows::new(input.elements(), 50), plan)?;
    plan.emit::<Log>(params, spec)
}

/// The natural logarithm, scaled.
pub struct Log;

impl Routine for Log {
    type Params = LogParams;

    fn reads(_: &LogParams, rows: Range<usize>) -> Option<Range<usize>> {
        Some(scaled(rows, size_of::<u32>()))
    }

    fn run(params: &LogParams, piece: &mut Piece) -> Result<()> {
        piece.open::<u32, i16>(|Operands { input, output, .. }| {
            for (output, input) in output.iter_mut().zip(input) {
                let product =
                    natural_log((input << params.input_shift).max(1)).wrapping_mul(params.output_scale);
                *output = (product.wrapping_add(HALF) >> 16).min(i16::MAX as u32) as i16;
            }
            Ok(())
        })
    }
}

/// With 16 fractional bits, as all numbers below have.
const HALF: u32 = 1 << 15;
const SEGMENTS: usize = 128;

/// How far `log2(1 + x)` lies above `x`, at the ends of equal segments of [0, 1].
static LOG_EXCESS: [u16; SEGMENTS + 1] = {
    let mut table = [0; SEGMENTS + 1];
    let mut index = 0;
    while index < SEGMENTS {
        // ln(1 + x) is 2 artanh(x / (2 + x)).
        let x = index as f64 / SEGMENTS as f64;
        let ratio = x / (2.0 + x);
        let (mut log, mut power, mut exponent) = (0.0, ratio, 1.0);
        while exponent < 40.0 {
            log += 2.0 * power / exponent;
            (power, exponent) = (power * ratio * ratio, exponent + 2.0);
        }
        table[index] = ((log / core::f64::consts::LN_2 - x) * 65536.0 + 0.5) as u16;
        index += 1;
    }
    table
};

fn natural_log(value: u32) -> u32 {
    const LN_2: u64 = (core::f64::consts::LN_2 * 65536.0) as u64;
    let fraction = (value << value.leading_zeros() >> 15 & 0xffff).cast_signed();
    let (segment, within) = (fraction as usize >> 9, fraction & 0x1ff);
    let (low, high) = (i32::from(LOG_EXCESS[segment]), i32::from(LOG_EXCESS[segment + 1]));
    // TFLM divides the slope by 2^16, though a segment is 2^9 wide.
    let log2 = (value.ilog2() << 16) + (fraction + low + (((high - low) * within) >> 16)).cast_unsigned();
    ((LN_2 * u64::from(log2) + u64::from(HALF)) >> 16) as u32
}
