//! The graph of a front end.

use flatling_runtime::Affine;

use super::tables::{self, Filters, WEIGHT_BITS};
use super::{Compression, FrontEnd, METADATA};
use crate::export::export;
use crate::graph::TensorType::{self, Bool, Int16, Int32, Uint32, Uint64};
use crate::graph::{Control, Graph, Model, Op, Operator, Shape, Value, ValueId};
use crate::{Error, Result};

/// The steps in one unit of the natural logarithm.
const LOG_STEPS: i32 = 64;
/// The steps in one unit of the features that TensorFlow's speech models are trained on.
const PCAN_STEPS: f32 = 25.6;
/// The fractional bits of the noise estimate.
const NOISE_BITS: i32 = 10;

impl FrontEnd {
    /// Writes the model, which flatling and TensorFlow Lite Micro run alike.
    pub fn to_tflite(&self) -> Result<Vec<u8>> {
        self.check()?;
        let mut graph = Graph::default();
        let audio = graph.add_input("audio", Value::new(Int16, Shape::new([self.hop])?));
        let (frame, ready) = self.frame(&mut graph, audio)?;
        let mut amplitudes = self.amplitudes(&mut graph, frame)?;
        // The FFT divides by its length, and the root of a filter's weights multiplies.
        let lost_bits = self.fft_length().ilog2() as i32 - WEIGHT_BITS / 2;
        let mut steps = LOG_STEPS as f32;
        if self.compression == Compression::Pcan {
            (amplitudes, steps) = (self.normalize(&mut graph, amplitudes, lost_bits)?, PCAN_STEPS);
        }
        let options = [("input_correction_bits", lost_bits), ("output_scale", LOG_STEPS)];
        let [features] =
            signal(&mut graph, "FilterBankLog", &options, &[amplitudes], [(Int16, &[self.bins])])?;
        graph[features].scales = Affine { scale: steps.recip(), zero_point: 0 }.into();
        graph.add_output("features", features);
        graph.add_output("ready", ready);
        let settings = serde_json::to_vec(self).map_err(|error| Error::Data(error.to_string()))?;
        export(&Model { metadata: vec![(METADATA.into(), settings.into())], ..graph.into() })
    }

    /// The latest window, and whether there is one yet.
    fn frame(&self, graph: &mut Graph, audio: ValueId) -> Result<(ValueId, ValueId)> {
        let options = [("frame_size", self.window as i32), ("frame_step", self.hop as i32), ("prefill", 0)];
        let [frames, ready] =
            signal(graph, "Framer", &options, &[audio], [(Int16, &[1, self.window]), (Bool, &[])])?;
        let mut frame = graph.reshape(frames, &[self.window])?;
        if self.window > self.hop {
            // Until then TFLM leaves the frame unwritten, and whatever is there would enter the noise estimate.
            let silence = graph.scalar(0i16);
            frame = graph.add(Operator::SelectV2, &[ready, frame, silence])?;
        }
        Ok((frame, ready))
    }

    /// The root of the energy in each mel filter.
    fn amplitudes(&self, graph: &mut Graph, frame: ValueId) -> Result<ValueId> {
        let (len, lines) = (self.fft_length(), self.fft_length() / 2 + 1);
        let (whole, bins) = ((Int16, &[self.window][..]), &[self.bins]);
        let weights = graph.vector(tables::window(self.window))?;
        let [frame] = signal(graph, "Window", &[("shift", WEIGHT_BITS)], &[frame, weights], [whole])?;
        let [frame, shift] = signal(graph, "FftAutoScale", &[], &[frame], [whole, (Int32, &[])])?;
        let options = [("T", Int16 as i32), ("fft_length", len as i32)];
        let [spectrum] = signal(graph, "Rfft", &options, &[frame], [(Int16, &[2 * lines])])?;
        let options = [("start_index", 0), ("end_index", lines as i32)];
        let [energy] = signal(graph, "Energy", &options, &[spectrum], [(Uint32, &[lines])])?;

        let Filters { falling, rising, first_bins, first_weights, widths } = Filters::new(self)?;
        let mut inputs = vec![energy];
        graph.scope = "mel filters".into();
        for table in [falling, rising, first_bins, first_weights, widths] {
            inputs.push(graph.vector(table)?);
        }
        let [sums] =
            signal(graph, "FilterBank", &[("num_channels", self.bins as i32)], &inputs, [(Uint64, bins)])?;
        Ok(signal(graph, "FilterBankSquareRoot", &[], &[sums, shift], [(Uint32, bins)])?[0])
    }

    /// Subtracts the noise of each channel, and divides by nearly all of it.
    fn normalize(&self, graph: &mut Graph, amplitudes: ValueId, lost_bits: i32) -> Result<ValueId> {
        const FRACTION_BITS: i32 = 14;
        let fraction = |value: f32| (value * (1 << FRACTION_BITS) as f32) as i32;
        let (even, odd, channels) = (fraction(0.025), fraction(0.06), (Uint32, &[self.bins][..]));
        let options = [
            ("num_channels", self.bins as i32),
            ("smoothing", even),
            ("one_minus_smoothing", fraction(1.0) - even),
            ("alternate_smoothing", odd),
            ("alternate_one_minus_smoothing", fraction(1.0) - odd),
            ("min_signal_remaining", fraction(0.05)),
            ("smoothing_bits", NOISE_BITS),
            ("spectral_subtraction_bits", FRACTION_BITS),
            ("clamping", 0),
        ];
        let [clean, noise] =
            signal(graph, "FilterBankSpectralSubtraction", &options, &[amplitudes], [channels; 2])?;
        let gains = graph.vector(tables::gains(NOISE_BITS - lost_bits))?;
        // The gain has 21 fractional bits, and the ratio of signal to noise is to have 12.
        Ok(signal(graph, "PCAN", &[("snr_shift", 21 - 12 - lost_bits)], &[clean, noise, gains], [channels])?
            [0])
    }
}

/// Adds one of the signal operators.
fn signal<const N: usize>(
    graph: &mut Graph,
    name: &str,
    options: &[(&str, i32)],
    inputs: &[ValueId],
    outputs: [(TensorType, &[usize]); N],
) -> Result<[ValueId; N]> {
    let mut builder = flexbuffers::Builder::default();
    let mut map = builder.start_map();
    options.iter().for_each(|&(key, value)| map.push(key, value));
    map.end_map();
    let control = Control::Custom { name: format!("Signal{name}"), options: builder.take_buffer().into() };
    let outputs = outputs.iter().map(|(dtype, dims)| Ok((*dtype, Shape::new(dims.iter().copied())?)));
    graph.scope = name.into();
    let op = Op::Control(control, outputs.collect::<Result<_>>()?);
    let results = graph.add_node(op, inputs.iter().copied().map(Some).collect())?;
    Ok(std::array::from_fn(|index| results[index]))
}
