//! RESIZE_NEAREST_NEIGHBOR and RESIZE_BILINEAR. A step has one row for each output pixel.

use super::arrays::pick::{self, Blocks, Source};
use super::arrays::sized_by;
use super::prelude::*;

fn resized(inputs: &dyn Inputs) -> Result<Shape> {
    let [batch, height, width, channels] = inputs.input(0)?.shape.dims()?;
    let shape = sized_by(inputs, 1, |size| {
        Shape::joined(&[&[batch], &Shape::from_signed(size.iter())?, &[channels]])
    })?;
    let [new_batch, new_height, new_width, new_channels] = shape.dims()?;
    require([new_batch, new_channels] == [batch, channels], "the output does not match the input")?;
    require(![height, width, new_height, new_width].contains(&0), "the image is empty")?;
    Ok(shape)
}

pub fn shape<O>(_: &O, inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    outputs(inputs.input(0)?.dtype, resized(inputs)?)
}

plan_data! {
    /// How positions along one axis of the output map to the input.
    pub struct Scaling {
        input: u32,
        output: u32,
        /// The input's steps in one of the output's, as a float and in units of 1/1024.
        ratio: f32,
        fixed_ratio: u32,
        aligns_corners: u16,
        /// Not zero if pixels are measured at their centres.
        is_centred: u16,
    }

    pub struct Image {
        y: Scaling,
        x: Scaling,
    }
}

impl Image {
    fn new(aligns_corners: bool, is_centred: bool, node: &Node) -> Result<Self> {
        let (input, output) = (node.input(0)?.shape, resized(node)?);
        refuse(input[1].max(input[2]) >= 1 << 20, "resizing an image with a side of 2^20 or more")?;
        let [y, x] = [1, 2].map(|axis| {
            let (input, output) = (input[axis] as u32, output[axis] as u32);
            let (from, to) =
                if aligns_corners && output > 1 { (input - 1, output - 1) } else { (input, output) };
            let (ratio, fixed_ratio) = (from as f32 / to as f32, (from * ONE as u32 + to / 2) / to);
            let [aligns_corners, is_centred] = [aligns_corners, is_centred].map(u16::from);
            Scaling { input, output, ratio, fixed_ratio, aligns_corners, is_centred }
        });
        Ok(Self { y, x })
    }

    /// The first input line of an output pixel's image, and the pixel's y and x.
    fn split(&self, pixel: usize) -> (usize, u32, u32) {
        let (line, x) = (pixel as u32 / self.x.output, pixel as u32 % self.x.output);
        ((line / self.y.output * self.y.input) as usize, line % self.y.output, x)
    }

    /// The whole lines of input pixels under the output `pixels`, given those under each `y`.
    fn reads(&self, pixels: Range<usize>, lines: impl Fn(u32) -> [usize; 2]) -> Range<usize> {
        let ((first, top, _), (last, bottom, _)) = (self.split(pixels.start), self.split(pixels.end - 1));
        scaled(first + lines(top)[0]..last + lines(bottom)[1] + 1, self.x.input as usize)
    }
}

/// The unit of fixed-point positions.
const ONE: i32 = 1 << 10;

impl Scaling {
    fn inside(&self, index: i32) -> usize {
        (index.max(0) as u32).min(self.input - 1) as usize
    }

    fn half(&self) -> f32 {
        if self.is_centred != 0 { 0.5 } else { 0.0 }
    }

    fn nearest(&self, index: u32) -> usize {
        let position = (index as f32 + self.half()) * self.ratio;
        self.inside(if self.aligns_corners != 0 { libm::roundf(position) } else { position } as i32)
    }
}

plan_data! {
    pub struct Nearest {
        blocks: Blocks,
        image: Image,
    }
}

pub fn lower_nearest(options: &ResizeNearestOptions, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let (input, image) =
        (node.input(0)?, Image::new(options.align_corners, options.half_pixel_centers, node)?);
    pick::lower(Nearest { blocks: Blocks::new(&input, input.shape.innermost())?, image }, node, plan)
}

impl Source for Nearest {
    fn blocks(&self) -> &Blocks {
        &self.blocks
    }

    fn locate(&self, row: usize, _: Integers) -> Result<Option<usize>> {
        let (image, (first, y, x)) = (&self.image, self.image.split(row));
        Ok(Some((first + image.y.nearest(y)) * image.x.input as usize + image.x.nearest(x)))
    }

    fn reads(&self, rows: Range<usize>) -> Option<Range<usize>> {
        Some(self.image.reads(rows, |y| [self.image.y.nearest(y); 2]))
    }
}

/// How four pixels combine.
pub trait Blend: 'static {
    type Element: Element;
    type Weight: Copy;

    /// The two input positions around an output position, and the weight of the second.
    fn neighbours(scaling: &Scaling, index: u32) -> ([usize; 2], Self::Weight);
    /// `corners` is indexed by y and then by x.
    fn blend(corners: [[Self::Element; 2]; 2], y: Self::Weight, x: Self::Weight) -> Self::Element;
}

/// For float32 and uint8.
pub struct Float<T>(PhantomData<T>);

impl<T: Element> Blend for Float<T> {
    type Element = T;
    type Weight = f32;

    #[inline]
    fn neighbours(scaling: &Scaling, index: u32) -> ([usize; 2], f32) {
        let position = (index as f32 + scaling.half()) * scaling.ratio - scaling.half();
        // A negative position is above -1, so both its neighbours are the first pixel.
        let below = position as i32;
        let around = [below, below.saturating_add((position > below as f32).into())]
            .map(|index| scaling.inside(index));
        (around, position - around[0] as f32)
    }

    #[inline(always)]
    fn blend(corners: [[T; 2]; 2], y: f32, x: f32) -> T {
        let [[top_left, top_right], [bottom_left, bottom_right]] = corners.map(|line| line.map(T::to_f32));
        let left = top_left * (1.0 - y) * (1.0 - x) + bottom_left * y * (1.0 - x);
        let sum = left + top_right * (1.0 - y) * x + bottom_right * y * x;
        T::from_f32(if T::TYPE == TensorType::Float32 { sum } else { sum + 0.5 })
    }
}

/// For int8 and int16.
pub struct Fixed<T>(PhantomData<T>);

impl<T: Element> Blend for Fixed<T> {
    type Element = T;
    type Weight = i32;

    #[inline]
    fn neighbours(scaling: &Scaling, index: u32) -> ([usize; 2], i32) {
        let ratio = i64::from(scaling.fixed_ratio);
        let centre = if scaling.is_centred != 0 { ratio / 2 - i64::from(ONE / 2) } else { 0 };
        // Beyond the border both neighbours are one pixel, so the weight no longer matters.
        let position =
            (i64::from(index) * ratio + centre).clamp(0, i64::from(scaling.input - 1) * i64::from(ONE));
        let position = position as i32;
        ([position / ONE, (position + ONE - 1) / ONE].map(|index| index as usize), position % ONE)
    }

    #[inline(always)]
    fn blend(corners: [[T; 2]; 2], y: i32, x: i32) -> T {
        let [top, bottom] = corners.map(|[left, right]| left.to_i32() * (ONE - x) + right.to_i32() * x);
        if size_of::<T>() == 1 {
            let rounded = |sum: i32| (sum + (1 << 19) + (sum >> 31)) >> 20;
            return T::from_i32(rounded(top * (ONE - y) + bottom * y));
        }
        let sum = i64::from(top) * i64::from(ONE - y) + i64::from(bottom) * i64::from(y);
        T::from_i32(((sum + (1 << 19) - i64::from(sum < 0)) >> 20) as i32)
    }
}

plan_data! {
    pub struct BilinearParams {
        image: Image,
        channels: u32,
    }
}

pub fn lower_bilinear<B: Blend>(
    options: &ResizeBilinearOptions,
    node: &Node,
    plan: &mut PlanBuilder,
) -> Result<()> {
    let ResizeBilinearOptions { align_corners, half_pixel_centers } = *options;
    require(
        !(align_corners && half_pixel_centers),
        "align_corners and half_pixel_centers exclude each other",
    )?;
    let (input, output) = (node.input(0)?, node.output(0)?);
    let (image, channels) = (Image::new(align_corners, half_pixel_centers, node)?, input.shape.innermost());
    let cost = channels.saturating_mul(30).saturating_add(150);
    let rows = Rows::new(output.elements().checked_div(channels).unwrap_or(0), cost);
    let spec = StepSpec::new(plan.value(&input)?, plan.output(&output)?, rows);
    plan.emit::<Bilinear<B>>(BilinearParams { image, channels: channels as u32 }, spec)
}

pub struct Bilinear<B>(PhantomData<B>);

impl<B: Blend> Routine for Bilinear<B> {
    type Params = BilinearParams;

    fn reads(
        BilinearParams { image, channels }: &BilinearParams,
        rows: Range<usize>,
    ) -> Option<Range<usize>> {
        let pixels = image.reads(rows, |y| B::neighbours(&image.y, y).0);
        Some(scaled(pixels, *channels as usize * size_of::<B::Element>()))
    }

    fn run(BilinearParams { image, channels }: &BilinearParams, piece: &mut Piece) -> Result<()> {
        let (mut pixel, channels, backend) = (piece.rows.start, *channels as usize, piece.backend);
        piece.open::<B::Element, B::Element>(|Operands { input, input_start, mut output, .. }| {
            while !output.is_empty() {
                let (first, y, left) = image.split(pixel);
                let ((lines, y), count) = (
                    B::neighbours(&image.y, y),
                    ((image.x.output - left) as usize).min(output.len() / channels),
                );
                let starts = lines.map(|line| {
                    ((first + line) * image.x.input as usize * channels).wrapping_sub(input_start)
                });
                let line = output.split_off_mut(..count * channels).unwrap_or_default();
                backend.vectorized(
                    #[inline(always)]
                    |_| {
                        for (x, output) in (left..).zip(line.chunks_exact_mut(channels)) {
                            let (columns, x) = B::neighbours(&image.x, x);
                            let corner = |line: usize, column: usize| {
                                &input[starts[line].wrapping_add(columns[column] * channels)..][..channels]
                            };
                            blend_pixel::<B>(
                                [corner(0, 0), corner(0, 1), corner(1, 0), corner(1, 1)],
                                [y, x],
                                output,
                            );
                        }
                    },
                );
                pixel += count;
            }
            Ok(())
        })
    }
}

#[inline(always)]
fn blend_pixel<B: Blend>(
    [a, b, c, d]: [&[B::Element]; 4],
    [y, x]: [B::Weight; 2],
    output: &mut [B::Element],
) {
    for (output, ((&a, &b), (&c, &d))) in output.iter_mut().zip(a.iter().zip(b).zip(c.iter().zip(d))) {
        *output = B::blend([[a, b], [c, d]], y, x);
    }
}
