//! The geometry of a window that slides over an NHWC image.
//!
//! A windowed step has one row for each output pixel, counted through the whole batch.

use flatling_schema::Padding;

use super::prelude::*;

plan_data! {
    /// The window along one axis.
    pub struct Slide {
        pub input: u32,
        pub output: u32,
        pub taps: u16,
        pub stride: u16,
        pub dilation: u16,
        /// The padding before the first element.
        pub padding: u16,
    }

    pub struct Window {
        pub y: Slide,
        pub x: Slide,
    }
}

/// The taps along one axis that fall inside the image.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Inside {
    /// How many taps fall before the image.
    pub skipped: usize,
    pub count: usize,
    /// The input position of the first one inside.
    pub start: usize,
}

impl Slide {
    /// A window of one tap that visits `len` positions.
    pub const fn pointwise(len: usize) -> Self {
        Self { input: len as u32, output: len as u32, taps: 1, stride: 1, dilation: 1, padding: 0 }
    }

    pub fn new(input: usize, taps: i64, stride: i32, dilation: i32, padding: Padding) -> Result<Self> {
        require(
            taps > 0 && stride > 0 && dilation > 0,
            "a window's size, stride and dilation must be positive",
        )?;
        require(input > 0, "the image is empty")?;
        let extent = (taps - 1) * i64::from(dilation) + 1;
        refuse(extent.max(stride.into()).max(dilation.into()) > 0xffff, "a window or a stride above 65,535")?;
        let (extent, stride) = (extent as usize, stride as usize);
        let output = match padding {
            Padding::Same => input.div_ceil(stride),
            Padding::Valid => {
                input.checked_sub(extent).ok_or(Cause::Invalid("the window is larger than the image"))?
                    / stride
                    + 1
            }
        };
        let padding = ((output - 1) * stride + extent).saturating_sub(input) / 2;
        let [taps, stride, dilation, padding] =
            [taps as usize, stride, dilation as usize, padding].map(|n| n as u16);
        Ok(Self { input: input as u32, output: output as u32, taps, stride, dilation, padding })
    }

    /// The same window, over an input that lacks the `padding` before and after it.
    pub fn without(self, [before, after]: [u16; 2]) -> Self {
        Self {
            input: self.input - u32::from(before) - u32::from(after),
            padding: self.padding + before,
            ..self
        }
    }

    /// The input position of the first tap for an output position. It may be in the padding.
    #[inline]
    fn origin(&self, position: usize) -> isize {
        (position * usize::from(self.stride)).cast_signed() - self.padding as isize
    }

    /// The distance from the first tap to just past the last.
    #[inline]
    pub fn extent(&self) -> isize {
        (self.taps as isize - 1) * self.dilation as isize + 1
    }

    #[inline]
    pub fn inside(&self, position: usize) -> Inside {
        let (origin, dilation) = (self.origin(position), usize::from(self.dilation));
        let taps_in = |distance: isize| match distance {
            ..=0 => 0,
            _ if dilation == 1 => distance.cast_unsigned(),
            _ => distance.cast_unsigned().div_ceil(dilation),
        };
        let taps = usize::from(self.taps);
        let skipped = taps_in(-origin).min(taps);
        let count = (taps - skipped).saturating_sub(taps_in(origin + self.extent() - self.input as isize));
        Inside { skipped, count, start: (origin + (skipped * dilation).cast_signed()).cast_unsigned() }
    }

    /// The output positions whose taps are all inside the image.
    #[inline]
    fn unpadded(&self) -> Range<usize> {
        let positions = |distance: isize| match (distance.max(0).cast_unsigned(), usize::from(self.stride)) {
            (distance, 1) => distance,
            (distance, 2) => distance.div_ceil(2),
            (distance, stride) => distance.div_ceil(stride),
        };
        let end = positions(self.input as isize + self.padding as isize - self.extent() + 1);
        positions(self.padding as isize)..end.min(self.output as usize)
    }

    #[inline]
    fn is_pointwise(&self) -> bool {
        self.taps == 1 && self.stride == 1 && self.input == self.output
    }
}

/// The zeros that `padding` puts before and after an axis of `len`, for a window of `taps`.
pub fn padding_amounts(
    len: usize,
    taps: usize,
    stride: i32,
    dilation: i32,
    padding: Padding,
) -> Result<[usize; 2]> {
    let slide = Slide::new(len, taps as i64, stride, dilation, padding)?;
    let end = slide.origin(slide.output as usize - 1) + slide.extent();
    Ok([slide.padding.into(), end.cast_unsigned().saturating_sub(len)])
}

/// Output pixels that lie side by side and have the same taps inside the image.
pub struct Stretch {
    pub pixels: usize,
    pub y: Inside,
    pub x: Inside,
    /// The index of the input pixel under the first pixel's first tap inside, if there is such a tap.
    pub first_input: usize,
}

impl Window {
    /// The same window in the form that runs best: a one-dimensional one lies along x, where taps are adjacent.
    pub fn flattened(self, batch: usize) -> Self {
        let Self { y, x } = self;
        if self.is_pointwise() {
            Self { y: Slide::pointwise(1), x: Slide::pointwise(batch * y.input as usize * x.input as usize) }
        } else if x.input == 1 && x.taps == 1 && x.output == 1 {
            Self { y: Slide::pointwise(1), x: y }
        } else {
            self
        }
    }

    /// Whether each output pixel reads just the input pixel at its own position.
    #[inline]
    pub fn is_pointwise(&self) -> bool {
        self.y.is_pointwise() && self.x.is_pointwise()
    }

    #[inline]
    pub fn taps(&self) -> usize {
        usize::from(self.y.taps) * usize::from(self.x.taps)
    }

    pub fn output_shape(&self, batch: usize, channels: usize) -> Result<Shape> {
        Shape::new([batch, self.y.output as usize, self.x.output as usize, channels])
    }

    /// The batch index, y and x of an output pixel.
    #[inline]
    fn split(&self, pixel: usize) -> [usize; 3] {
        let (height, width) = (self.y.output as usize, self.x.output as usize);
        // Some cores divide in software, and a batch of one needs just this division.
        let (row, x) = (pixel / width, pixel % width);
        if row < height { [0, row, x] } else { [row / height, row % height, x] }
    }

    /// The input pixels that cover what the output `pixels` read.
    pub fn reads(&self, pixels: Range<usize>) -> Range<usize> {
        if self.is_pointwise() {
            return pixels;
        }
        let (height, width) = (self.y.input as isize, self.x.input as isize);
        let (first, last) = (self.split(pixels.start), self.split(pixels.end - 1));
        let index = |batch: usize, y: isize, x: isize| {
            ((batch.cast_signed() * height + y.max(0).min(height - 1)) * width + x.max(0).min(width - 1))
                .cast_unsigned()
        };
        // Near the top or the bottom, the next output row reads the same input row again, from its start.
        let is_one_row = first[..2] == last[..2];
        let (top, bottom) = (self.y.origin(first[1]), self.y.origin(last[1]) + self.y.extent() - 1);
        let left = if is_one_row || (0..height - 1).contains(&top) { self.x.origin(first[2]) } else { 0 };
        let right = if is_one_row || (1..height).contains(&bottom) {
            self.x.origin(last[2]) + self.x.extent()
        } else {
            width
        };
        index(first[0], top, left)..index(last[0], bottom, right - 1) + 1
    }

    /// The output `pixels` in order, as stretches.
    #[inline]
    pub fn stretches(&self, pixels: Range<usize>) -> Stretches<'_> {
        let [batch, y, x] = self.split(pixels.start);
        let (rows, unpadded) = (self.y.inside(y), self.x.unpadded());
        Stretches {
            window: self,
            left: pixels.len(),
            image: batch * self.y.input as usize,
            y,
            x,
            rows,
            unpadded,
        }
    }

    /// How many input pixels lie between one row of taps and the next.
    #[inline]
    pub fn row_step(&self) -> usize {
        usize::from(self.y.dilation).wrapping_mul(self.x.input as usize)
    }
}

/// See [`Window::stretches`].
pub struct Stretches<'a> {
    window: &'a Window,
    left: usize,
    /// The first input row of the current image, counted through the batch.
    image: usize,
    y: usize,
    x: usize,
    rows: Inside,
    unpadded: Range<usize>,
}

impl Iterator for Stretches<'_> {
    type Item = Stretch;

    #[inline(always)]
    fn next(&mut self) -> Option<Stretch> {
        let Window { y: down, x: across } = self.window;
        if self.left == 0 {
            return None;
        }
        if self.x == across.output as usize {
            (self.y, self.x) = (self.y + 1, 0);
            if self.y == down.output as usize {
                (self.image, self.y) = (self.image + down.input as usize, 0);
            }
            self.rows = down.inside(self.y);
        }
        let (pixels, x) = if self.unpadded.contains(&self.x) {
            let start = across.origin(self.x).cast_unsigned();
            (
                self.left.min(self.unpadded.end - self.x),
                Inside { skipped: 0, count: across.taps.into(), start },
            )
        } else {
            (1, across.inside(self.x))
        };
        (self.left, self.x) = (self.left - pixels, self.x + pixels);
        let row = self.image.wrapping_add(self.rows.start);
        Some(Stretch {
            pixels,
            y: self.rows,
            x,
            first_input: row.wrapping_mul(across.input as usize).wrapping_add(x.start),
        })
    }
}
