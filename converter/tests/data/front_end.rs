//! Feature models, and WAV files read through them.

use flatling_converter::audio::{Compression, FrontEnd};
use flatling_converter::data::Dataset;
use flatling_converter::graph::TensorType;

use crate::support::*;

/// The features of the first frames of `sound`.
fn features(front_end: &FrontEnd, sound: &[f32], frames: usize) -> Vec<f32> {
    let file = Files::one(wav(front_end.sample_rate, 1, 16, sound));
    let model = file.add("features.tflite", front_end.to_tflite().unwrap());
    file.read(&floats(&[1, frames, front_end.bins]), options! { features: model })[..frames * front_end.bins]
        .into()
}

#[test]
fn the_default_repeats_the_features_of_tflms_speech_example() {
    let recorded = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/audio/speech_features.npz");
    let [audio, expected] = &Dataset::open(recorded.as_ref()).unwrap().arrays[..] else { panic!() };
    assert_eq!(expected.dtype, TensorType::Int8);
    let found = features(&FrontEnd::default(), &audio.floats().unwrap(), expected.shape[0]);
    // That example rescales its features to int8 in this way.
    let narrow = |feature: &f32| (((feature * 25.6).round() as i32 * 256 + 333) / 666 - 128).min(127) as u8;
    assert_eq!(Vec::from_iter(found.iter().map(narrow)), expected.bytes);
}

#[test]
fn a_tone_lands_in_its_mel_bin_with_the_logarithm_of_its_amplitude() {
    for (sample_rate, window, hop, bins) in
        [(16_000, 400, 160, 40), (8000, 256, 256, 20), (44_100, 2048, 441, 64)]
    {
        let (low, high, compression) = (20.0, sample_rate as f32 / 2.0, Compression::Log);
        let front_end = FrontEnd { sample_rate, window, hop, bins, low, high, compression };
        let mel = |hertz: f32| f64::from(hertz / 700.0).ln_1p();
        let bin = bins / 2;
        let centre =
            700.0 * (mel(low) + (mel(high) - mel(low)) * (bin + 1) as f64 / (bins + 1) as f64).exp_m1();
        let loud = tone(centre, sample_rate, front_end.samples_for(1));
        let quiet = Vec::from_iter(loud.iter().map(|value| value / 8.0));
        let [loud, quiet] = [loud, quiet].map(|sound| features(&front_end, &sound, 1));
        assert_eq!((0..bins).max_by(|&a, &b| loud[a].total_cmp(&loud[b])), Some(bin));
        assert_near(&[loud[bin] - quiet[bin]], &[8f32.ln()], 0.03);
    }
}

#[test]
fn each_recording_starts_afresh_whether_the_model_is_run_or_named() {
    let (front_end, clip) = (FrontEnd::default(), wav(16_000, 1, 16, &tone(440.0, 16_000, 1280)));
    let (files, model) =
        (Files::folder(&[("1.wav", &clip), ("2.wav", &clip)]), front_end.to_tflite().unwrap());
    assert_eq!((FrontEnd::of_model(&model).as_ref(), front_end.frames_in(1280)), (Some(&front_end), 3));
    let named = files.read(&floats(&[1, 3, 40]), options! { features: files.add(".model", &model) });
    let [run, ready] = &files.run(&model, options! {}, false).unwrap()[..] else { panic!() };
    assert_eq!(ready.bytes, [0, 1, 1, 1, 0, 1, 1, 1]);
    assert_eq!(named, run.floats().unwrap()[40..160].repeat(2));
    assert_eq!(run.floats().unwrap()[..160], run.floats().unwrap()[160..]);
}

#[test]
fn settings_that_cannot_work_are_refused() {
    let usual = FrontEnd::default;
    for (front_end, part) in [
        (FrontEnd { window: 30, hop: 20, ..usual() }, "such as 30ms"),
        (FrontEnd { hop: 481, ..usual() }, "the window's 480"),
        (FrontEnd { high: 9000.0, ..usual() }, "0 to 8000 Hz"),
        (FrontEnd { bins: 0, ..usual() }, "allows 1 to 256"),
        (FrontEnd { bins: 200, ..usual() }, "fewer mel bins"),
    ] {
        assert_says(front_end.to_tflite().unwrap_err(), part);
    }
    let file = Files::one(wav(16_000, 1, 16, &[0.0]));
    let other = file.add("other.tflite", floats(&[1]));
    file.refuses(&floats(&[1, 40]), options! { features: other }, "is no feature model");
    let features = file.add("features.tflite", usual().to_tflite().unwrap());
    file.refuses(&floats(&[1, 49, 10, 1]), options! { features: features }, "steps of 40 values");
}
