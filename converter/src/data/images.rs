//! PNG and JPEG files.

use std::io::{self, Cursor};
use std::path::Path;

use flatling_runtime::TensorType;
use image::imageops::{self, FilterType};
use image::{DynamicImage, ImageDecoder, ImageReader};

use super::column::{Column, Store};
use super::part::{Part, Request, Slot};
use super::{ChannelAxis, Resize, bail, doubts};
use crate::files::read_whole;
use crate::limits::{IMAGE_BYTES, IMAGE_SIDE};

/// How an input holds an image.
struct Frame {
    height: usize,
    width: usize,
    channels: usize,
    is_planar: bool,
}

impl Frame {
    fn new(input: &Slot, image: &DynamicImage, axis: Option<ChannelAxis>) -> io::Result<Self> {
        let are_colours = |channels| [1, 3, 4].contains(&channels);
        let frame = |height, width, channels, is_planar| Ok(Self { height, width, channels, is_planar });
        let (height, width) = (image.height() as usize, image.width() as usize);
        let flat_channels = input.elements().checked_div(height * width).unwrap_or(0);
        let dims = if let [1, dims @ ..] = &input.shape[..]
            && dims.len() != 2
        {
            dims
        } else {
            &input.shape[..]
        };
        match *dims {
            [h, w, c] if are_colours(c) && axis != Some(ChannelAxis::First) => frame(h, w, c, false),
            [c, h, w] if are_colours(c) && (c == 1 || axis != Some(ChannelAxis::Last)) => {
                frame(h, w, c, true)
            }
            [h, w] => frame(h, w, 1, false),
            [len] if are_colours(flat_channels) && flat_channels * height * width == len => {
                frame(height, width, flat_channels, axis == Some(ChannelAxis::First))
            }
            [_] => bail!(
                "{input}, which an image of {width}x{height} does not fill: save it in the model's size"
            ),
            _ => bail!("{input}, which is not that of one image with 1, 3 or 4 channels"),
        }
    }

    /// The image at the frame's size, as 16-bit RGBA.
    fn fit(&self, mut image: DynamicImage, resize: Resize) -> Vec<u16> {
        let (width, height) = (self.width as u32, self.height as u32);
        if (image.width(), image.height()) == (width, height) {
            return image.into_rgba16().into_raw();
        }
        // The largest size within `outer` that has the proportions of `inner`.
        let within = |outer: (u32, u32), inner: (u32, u32)| {
            let factor =
                (f64::from(outer.0) / f64::from(inner.0)).min(f64::from(outer.1) / f64::from(inner.1));
            [inner.0, inner.1].map(|side| (f64::from(side) * factor).round().max(1.0) as u32)
        };
        let (found, mut size) = ((image.width(), image.height()), [width, height]);
        match resize {
            Resize::Stretch => {}
            Resize::Crop => {
                let [across, down] = within(found, (width, height));
                image = image.crop_imm((found.0 - across) / 2, (found.1 - down) / 2, across, down);
            }
            Resize::Pad => size = within((width, height), found),
        }
        let resized = image.resize_exact(size[0], size[1], FilterType::Triangle).into_rgba16();
        let mut frame = image::ImageBuffer::from_pixel(width, height, image::Rgba([0, 0, 0, u16::MAX]));
        imageops::replace(
            &mut frame,
            &resized,
            ((width - size[0]) / 2).into(),
            ((height - size[1]) / 2).into(),
        );
        frame.into_raw()
    }
}

pub(super) fn read(path: &Path, request: Request) -> io::Result<Part> {
    let (input, options) = (request.only_input("an image")?, request.options);
    // A uint8 input takes the pixels as they are, as it does any array of its own type.
    if options.scaling.is_none()
        && input.dtype != TensorType::Uint8
        && let Some(advice) = input.range().and_then(doubts::pixels_for)
    {
        bail!("pixels run from 0 to 255, but {advice}");
    }
    let file = read_whole(path)?;
    if is_cut_jpeg(&file) {
        bail!("the file is cut short: repair or remove it");
    }
    let image = decode(&file)?;
    let frame = Frame::new(input, &image, options.channel_axis)?;
    let is_deep = image.color().bytes_per_pixel() > image.color().channel_count();
    let pixels = frame.fit(image, options.resize.unwrap_or_default());
    let pixels = pixels.as_chunks::<4>().0;

    let level = |pixel: usize, channel: usize| {
        let rgba = pixels[pixel].map(|level| f32::from(level) / 257.0);
        match channel {
            // The weights of BT.601, as in Pillow, OpenCV and TensorFlow.
            _ if frame.channels == 1 => rgba[1] + 0.299 * (rgba[0] - rgba[1]) + 0.114 * (rgba[2] - rgba[1]),
            0 | 2 if options.bgr => rgba[2 - channel],
            _ => rgba[channel],
        }
    };
    let levels = (0..input.elements()).map(|index| match frame.is_planar {
        true => level(index % pixels.len(), index / pixels.len()),
        false => level(index / frame.channels, index % frame.channels),
    });
    let holds_fractions = input.dtype == TensorType::Float32 || options.scaling.is_some();
    let (dtype, bytes) = if is_deep && holds_fractions {
        (TensorType::Float32, bytemuck::cast_slice(&Vec::from_iter(levels)).to_vec())
    } else {
        (TensorType::Uint8, levels.map(|level| level.round() as u8).collect())
    };
    let column = Column::new(&input.name, dtype, Store::new(Cursor::new(bytes)), input.elements());
    let mut part = Part::new(vec![column], 1);
    if frame.channels < 4 && pixels.iter().any(|pixel| pixel[3] == 0) {
        part.notes.push("transparency is dropped, so the model sees the colours that it hid".into());
    }
    Ok(part)
}

/// Whether a JPEG file lacks its end marker. The decoder would paint the rest grey.
fn is_cut_jpeg(file: &[u8]) -> bool {
    const START_OF_SCAN: u8 = 0xda;
    let Some(mut rest) = file.strip_prefix(b"\xff\xd8") else { return false };
    // A thumbnail in one of the segments before the scan has an end marker of its own.
    while let &[0xff, marker @ ..=0xfe, high, low, ..] = rest
        && marker != START_OF_SCAN
    {
        rest = rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default();
    }
    !rest.windows(2).any(|bytes| bytes == b"\xff\xd9")
}

/// The image as a viewer shows it, whatever its file is called.
fn decode(file: &[u8]) -> io::Result<DynamicImage> {
    let reader = ImageReader::new(Cursor::new(file)).with_guessed_format()?;
    let mut decoder = reader.into_decoder().map_err(io::Error::other)?;
    let (width, height) = decoder.dimensions();
    if width.max(height) > IMAGE_SIDE || decoder.total_bytes() > IMAGE_BYTES {
        let most = IMAGE_BYTES >> 20;
        bail!(
            "it has {width}x{height} pixels, and the limits are {IMAGE_SIDE} a side and {most} MiB: scale it down"
        );
    }
    let orientation = decoder.orientation().map_err(io::Error::other)?;
    let mut image = DynamicImage::from_decoder(decoder).map_err(io::Error::other)?;
    image.apply_orientation(orientation);
    Ok(image)
}
