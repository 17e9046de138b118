//! PNG and JPEG files.

use std::io::Cursor;

use flatling_converter::data::{ChannelAxis, Resize, Scaling};
use flatling_converter::graph::TensorType;
use image::{DynamicImage, GrayImage, ImageBuffer, ImageFormat, Luma, RgbImage, RgbaImage};

use crate::support::*;

fn encode(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    image.into().write_to(&mut file, format).unwrap();
    file.into_inner()
}

/// Two pixels side by side.
fn pair() -> Vec<u8> {
    encode(RgbImage::from_raw(2, 1, vec![255, 0, 0, 10, 20, 30]).unwrap(), ImageFormat::Png)
}

pub fn grey(level: u8) -> Vec<u8> {
    encode(GrayImage::from_pixel(2, 2, Luma([level])), ImageFormat::Png)
}

#[test]
fn pixels_are_laid_out_as_the_input_is() {
    let file = Files::one(pair());
    let (last, first) = ([255.0, 0.0, 0.0, 10.0, 20.0, 30.0], [255.0, 10.0, 0.0, 20.0, 0.0, 30.0]);
    assert_eq!(file.read(&floats(&[1, 1, 2, 3]), options! {}), last);
    assert_eq!(file.read(&floats(&[1, 3, 1, 2]), options! {}), first);
    assert_eq!(file.read(&floats(&[1, 6]), options! {}), last);
    assert_eq!(file.read(&floats(&[1, 6]), options! { channel_axis: ChannelAxis::First }), first);
    assert_eq!(
        file.read(&floats(&[1, 1, 2, 3]), options! { bgr: true }),
        [0.0, 0.0, 255.0, 30.0, 20.0, 10.0]
    );
    assert_eq!(file.read(&floats(&[1, 1, 2, 1]), options! {}), [76.0, 18.0]);
    file.refuses(&floats(&[1, 7]), options! {}, "an image of 2x1 does not fill");
    file.refuses(&floats(&[1, 5, 5, 5]), options! {}, "1, 3 or 4 channels");
}

#[test]
fn mean_and_scale_follow_the_channels() {
    let scaling = || options! { scaling: Scaling { mean: vec![5.0, 10.0, 20.0], scale: vec![0.1] } };
    let file = Files::one(pair());
    assert_eq!(file.read(&floats(&[1, 1, 2, 3]), scaling()), [25.0, -1.0, -2.0, 0.5, 1.0, 1.0]);
    assert_eq!(file.read(&floats(&[1, 3, 1, 2]), scaling()), [25.0, 0.5, -1.0, 1.0, -2.0, 1.0]);
    file.refuses(&floats(&[1, 2, 2, 1]), scaling(), "for 3 channels");
}

#[test]
fn grey_deep_and_transparent_images_become_colours() {
    let model = floats(&[1, 2, 2, 3]);
    assert_eq!(Files::one(grey(7)).read(&model, options! {}), [7.0; 12]);
    let deep = encode(ImageBuffer::from_pixel(2, 2, Luma([257u16 * 100 + 128])), ImageFormat::Png);
    assert_near(&Files::one(deep).read(&model, options! {}), &[100.5; 12], 0.01);
    let hidden = Files::one(encode(RgbaImage::from_pixel(4, 4, [9, 9, 9, 0].into()), ImageFormat::Png));
    assert_eq!(hidden.read(&model, options! {}), [9.0; 12]);
    assert_says(hidden.warnings(&model, options! {}), "transparency is dropped");
}

#[test]
fn each_way_of_resizing_keeps_its_part() {
    let stripes = GrayImage::from_fn(12, 4, |x, _| Luma([[40, 100, 200][x as usize / 4]]));
    let (file, model) = (Files::one(encode(stripes, ImageFormat::Png)), floats(&[1, 3, 3, 1]));
    let row = [49.0, 105.0, 186.0];
    assert_near(&file.read(&model, options! {}), &row.repeat(3), 0.5);
    assert_eq!(file.read(&model, options! { resize: Resize::Crop }), [100.0; 9]);
    assert_near(
        &file.read(&model, options! { resize: Resize::Pad }),
        [[0.0; 3], row, [0.0; 3]].as_flattened(),
        0.5,
    );
}

#[test]
fn a_photo_is_turned_upright() {
    let left_is_white = GrayImage::from_fn(16, 8, |x, _| Luma([if x < 8 { 255 } else { 0 }]));
    let mut jpeg = encode(left_is_white, ImageFormat::Jpeg);
    // One EXIF entry: orientation 6, a quarter turn clockwise.
    jpeg.splice(
        2..2,
        *b"\xff\xe1\0\x22Exif\0\0MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0",
    );
    let found = Files::one(jpeg).read(&floats(&[1, 16, 8, 1]), options! {});
    assert_near(&found, [[255.0; 64], [0.0; 64]].as_flattened(), 2.0);
}

#[test]
fn a_damaged_image_is_named() {
    let noise = GrayImage::from_fn(64, 64, |x, y| Luma([(x * x * 7 + y * y * 13) as u8]));
    for (name, format) in [("cut.png", ImageFormat::Png), ("cut.jpg", ImageFormat::Jpeg)] {
        let file = encode(noise.clone(), format);
        Files::folder(&[(name, &file[..file.len() / 2])]).refuses(&floats(&[1, 2, 2]), options! {}, name);
    }
}

#[test]
fn an_image_of_any_proportions_fills_an_input_of_any() {
    let sides = || [1, 2, 7, 300].into_iter().flat_map(|height| [1, 3, 200].map(|width| (height, width)));
    for (height, width) in sides() {
        let file = Files::one(encode(GrayImage::from_pixel(width, height, Luma([9])), ImageFormat::Png));
        for (dims, resize) in
            [[1, 5], [5, 1], [4, 3]].into_iter().flat_map(|it| [(it, Resize::Crop), (it, Resize::Pad)])
        {
            let found = file.read(&floats(&[1, dims[0], dims[1], 1]), options! { resize: resize });
            assert!(found.contains(&9.0) && found.len() == dims[0] * dims[1], "{width}x{height}: {found:?}");
        }
    }
}

#[test]
fn stray_files_are_passed_over() {
    let files = Files::folder(&[("b/2.PNG", grey(2)), ("a/is a png.jpg", grey(1))]);
    for litter in [".DS_Store", "a/._1.png", "a/Thumbs.db", "__MACOSX/a/1.png", ".ipynb_checkpoints/1.png"] {
        files.add(litter, "litter");
    }
    let model = floats(&[1, 1, 1, 1]);
    assert_eq!(
        (files.read(&model, options! {}), &files.warnings(&model, options! {})[..]),
        (vec![1.0, 2.0], "")
    );
    files.add("a/3.webp", "unread");
    assert_says(files.warnings(&model, options! {}), "not 1 .webp");
    Files::folder(&[("1.bmp", "")]).refuses(&model, options! {}, "only 1 .bmp");
}

#[test]
fn a_quantized_input_gets_real_pixels_or_says_how() {
    let (file, dims) = (Files::one(grey(200)), [1, 1, 1, 1]);
    let byte = |model: &[u8], options| file.run(model, options, true).unwrap()[0].bytes[0];
    assert_eq!(byte(&quantized(TensorType::Uint8, &dims, 1.0 / 128.0, 128), options! {}), 200);
    assert_eq!(byte(&quantized(TensorType::Int8, &dims, 1.0, -128), options! {}), 72);
    for (scale, zero_point, range) in [(1.0 / 255.0, -128, "0..1"), (1.0 / 127.0, 0, "-1..1")] {
        let model = quantized(TensorType::Int8, &dims, scale, zero_point);
        file.refuses(&model, options! {}, &format!("--pixels {range}"));
        assert_eq!(byte(&model, options! { scaling: Scaling::of_pixels(range) }), 72);
    }
}
