//! WAV files.

use std::num::NonZeroU32;

use flatling_converter::graph::TensorType;

use crate::support::*;

const VALUES: [f32; 4] = [0.5, -1.0, 0.25, 0.0];

#[test]
fn every_sample_format_gives_the_same_sound() {
    for bits in [8, 16, 24, 32] {
        let file = Files::one(wav(8000, 1, bits, &VALUES));
        assert_eq!(file.read(&floats(&[1, 4]), options! {}), VALUES);
        let pcm = file.run(&passing(&[input(TensorType::Int16, &[4])]), options! {}, true).unwrap();
        assert_eq!(pcm[0].bytes, [16384i16, -32768, 8192, 0].map(i16::to_le_bytes).concat());
    }
}

#[test]
fn channels_are_mixed_unless_the_input_has_an_axis_for_them() {
    let file = Files::one(wav(8000, 2, 16, &[0.5, 0.0, 0.25, 0.25, -0.5, 0.5]));
    assert_eq!(file.read(&floats(&[1, 3, 1]), options! {}), [0.25, 0.25, 0.0]);
    assert_eq!(file.read(&floats(&[1, 3, 2]), options! {}), [0.5, 0.0, 0.25, 0.25, -0.5, 0.5]);
    assert_eq!(file.read(&floats(&[1, 2, 3]), options! {}), [0.5, 0.25, -0.5, 0.0, 0.25, 0.5]);
    file.refuses(&floats(&[1, 49, 40]), options! {}, "--features");
}

#[test]
fn a_short_clip_is_padded_and_a_long_one_is_cut() {
    let file = Files::one(wav(8000, 1, 16, &VALUES));
    assert_eq!(file.read(&floats(&[1, 6]), options! {}), [0.5, -1.0, 0.25, 0.0, 0.0, 0.0]);
    assert_eq!(file.read(&floats(&[1, 3]), options! {}), VALUES[..3]);
    assert_eq!(file.read(&floats(&[1, 3]), options! { hop: steps(1) }), [0.5, -1.0, 0.25, -1.0, 0.25, 0.0]);
}

#[test]
fn resampling_keeps_a_tone_in_time_and_removes_what_would_alias() {
    let resampled = |hertz, rate| {
        let file = Files::one(wav(rate, 1, 32, &tone(hertz, rate, rate as usize / 8)));
        file.read(&floats(&[1, 2000]), options! { sample_rate: NonZeroU32::new(16_000) })
    };
    for rate in [8000, 44_100, 48_000] {
        // The filter's delay is made up for to within a sample.
        assert_near(&resampled(100.0, rate)[100..1900], &tone(100.0, 16_000, 2000)[100..1900], 0.02);
    }
    assert_near(&resampled(9000.0, 48_000)[100..1900], &[0.0; 1800], 1e-4);
}

#[test]
fn files_of_several_rates_need_the_rate_of_the_model() {
    let files =
        Files::folder(&[("a.wav", wav(8000, 1, 16, &VALUES)), ("b.wav", wav(16_000, 1, 16, &VALUES))]);
    files.refuses(&floats(&[1, 4]), options! {}, "b.wav has 16000 Hz: give the model's rate");
    assert_eq!(
        files.samples(&floats(&[1, 4]), options! { sample_rate: NonZeroU32::new(16_000) }).unwrap().len(),
        3
    );
}

#[test]
fn headers_as_recorders_leave_them_are_read() {
    let (plain, model) = (wav(8000, 1, 16, &VALUES), floats(&[1, 4]));
    let odd_chunk = [&plain[..36], b"LIST\x03\0\0\0abc\0", &plain[36..], b"id3 \x02\0\0\0ab"].concat();
    let sized = |size: u32| [&plain[..40], &size.to_le_bytes(), &plain[44..]].concat();
    for file in [odd_chunk, sized(0), sized(u32::MAX)].map(Files::one) {
        assert_eq!(
            (file.read(&model, options! {}), &file.warnings(&model, options! {})[..]),
            (VALUES.into(), "")
        );
    }
    assert_says(Files::one(sized(100)).warnings(&model, options! {}), "cut short");
    let mu_law = [&plain[..20], &[7], &plain[21..]].concat();
    Files::one(mu_law).refuses(&model, options! {}, "save it as PCM");
    for len in 4..46 {
        assert!(Files::one(&plain[..len]).samples(&model, options! {}).is_err());
    }
}
