//! How a layer's input is cut into bands, and where a patch lies in a staged band.

use super::weights::Filters;
use crate::backend::Backend;
use crate::backend::host::{Kind, LANES, Layout, Number, TILE_PIXELS, winograd};
use crate::ops::linear::conv::Product;
use crate::ops::prelude::*;
use crate::ops::window::{Slide, Window};

/// What a band should take, to stay in the first-level cache...
const SMALL_BAND_BYTES: usize = 16 << 10;
/// ...and may take, to have enough pixels for each fetch of the weights and few rows that are staged twice.
const LARGE_BAND_BYTES: usize = 192 << 10;
const LEAST_BAND_PIXELS: usize = 96;
/// A step may read this far past its values, where its weights are zero. Bands also start on such a boundary.
pub const SLACK_BYTES: usize = 64;

/// The shape of a layer.
#[derive(Clone, Copy)]
pub struct Convolution {
    /// A one-dimensional window lies along y, which is the axis that bands divide.
    window: Window,
    channels: usize,
    groups: usize,
    filters: usize,
    /// The size of the input and of the output.
    elements: usize,
    batch: usize,
    /// Whether the weights take nine bits, as uint8 ones do once they are centred.
    has_wide_weights: bool,
}

impl Convolution {
    pub fn new(
        Filters { layer, kept, .. }: &Filters,
        &Product { window: Window { y, x }, channels, groups }: &Product,
    ) -> Self {
        let is_flat = y.input == 1 && y.output == 1 && y.taps == 1 && y.padding == 0;
        let window = if is_flat { Window { y: x, x: Slide::pointwise(1) } } else { Window { y, x } };
        let elements = layer.input.elements() + layer.output.elements();
        let batch = layer.output.elements() / layer.channels() / (y.output as usize * x.output as usize);
        let has_wide_weights = layer.weights.dtype == TensorType::Uint8;
        Self { window, channels, groups, filters: kept.len(), elements, batch, has_wide_weights }
    }

    /// The fastest way to compute a layer that is not depthwise.
    pub fn best_kind<T: Number>(&self, backend: Backend) -> Kind {
        /// Below this many bytes in a row of a patch, mixing the planes takes what they save.
        const LEAST_ROW_BYTES: usize = 64;
        /// With more weights than this for each patch, fetching twice as many takes what they save.
        const MOST_WEIGHTS_PER_PATCH: usize = 16 << 10;
        let Window { y, x } = self.window;
        let (height, width) = (y.output as usize, x.output as usize);
        let (row, sets) = (usize::from(x.taps) * self.channels, height.div_ceil(winograd::ROWS));
        let suits_winograd = Kind::has_winograd::<T>(backend)
            && (y.taps, y.stride, y.dilation, self.groups) == (3, 1, 1, 1)
            && row * Layout::of::<T>(backend, Kind::Winograd).value_bytes >= LEAST_ROW_BYTES
            && 3 * row < winograd::MOST_DEPTH >> u8::from(self.has_wide_weights)
            && self.filters > LANES
            && 4 * sets * winograd::PLANES <= 3 * 3 * height
            && sets * width >= TILE_PIXELS.max(3 * row * self.filters / MOST_WEIGHTS_PER_PATCH);
        match self.batch * height * width {
            pixels if pixels <= Kind::most_vector_pixels::<T>(backend) && !self.has_wide_weights => {
                Kind::Vector
            }
            _ if suits_winograd => Kind::Winograd,
            _ => Kind::Matrix,
        }
    }
}

plan_data! {
    pub struct Bands {
        pub window: Window,
        /// Of the input.
        pub channels: u32,
        pub groups: u32,
        pub filters: u32,
        /// The pixels in a staged row, with its padding.
        pub staged_width: u32,
        pub pixel_bytes: u32,
        /// Every this many rows of the padded input, one is staged.
        pub pitch: u32,
        /// The staged rows that a patch covers, from first to last.
        pub patch_rows: u32,
        /// The staged rows from one row of patches to the next.
        pub rows_per_step: u32,
        /// Of the output.
        pub rows_per_band: u32,
        /// About how many multiplications a result is worth.
        pub result_work: u32,
        pub steps_per_run: u32,
        /// A [`Kind`].
        kind: u16,
        /// Not zero if the input is fit to be read as it is.
        pub is_direct: u16,
    }
}

impl Bands {
    #[inline]
    pub fn kind(&self) -> Kind {
        Kind::from_index(self.kind as u8)
    }

    /// The output pixels in a row.
    #[inline]
    pub fn width(&self) -> usize {
        self.window.x.output as usize
    }

    #[inline]
    pub fn row_work(&self) -> usize {
        (self.width() * self.filters as usize).saturating_mul(self.result_work as usize)
    }

    #[inline]
    pub fn row_bytes(&self) -> usize {
        (self.staged_width as usize).saturating_mul(self.pixel_bytes as usize)
    }

    /// The staged rows for so many of the output.
    #[inline]
    pub fn staged_rows(&self, rows: usize) -> usize {
        (rows.div_ceil(self.kind().rows()) - 1) * self.rows_per_step as usize + self.patch_rows as usize
    }

    pub fn scratch_bytes(&self) -> usize {
        let staged = self.staged_rows(self.rows_per_band as usize).saturating_mul(self.row_bytes());
        if self.is_direct == 0 { staged.saturating_add(2 * SLACK_BYTES) } else { 0 }
    }

    /// The length of the row that stands in for padding. Only rows that are combined read more than its first value.
    pub fn blank_len(&self) -> usize {
        if matches!(self.kind(), Kind::Depthwise | Kind::Winograd) {
            self.window.x.input as usize * self.channels as usize
        } else {
            1
        }
    }

    fn best_rows(&self) -> usize {
        let step_bytes = (self.rows_per_step as usize).saturating_mul(self.row_bytes());
        let overlap = (self.patch_rows as usize).div_ceil(self.rows_per_step as usize) - 1;
        let wanted = LEAST_BAND_PIXELS.div_ceil(self.width()).max(4 * overlap);
        let rows =
            (SMALL_BAND_BYTES / step_bytes).max(wanted.min((LARGE_BAND_BYTES / step_bytes).max(overlap)));
        let whole_tiles = TILE_PIXELS / gcd(TILE_PIXELS, self.width());
        let rows = self.kind().rows()
            * if rows >= whole_tiles { rows.next_multiple_of(whole_tiles) } else { rows.max(1) };
        let height = self.window.y.output as usize;
        if 2 * height < 3 * rows { height } else { rows }
    }
}

/// A layer's bands, and the order of its weights.
pub struct Geometry {
    pub bands: Bands,
    pub layout: Layout,
    /// A patch has runs down and across...
    run_counts: [usize; 2],
    /// ...which are so many bytes apart.
    run_distances: [usize; 2],
    /// The weights of a channel in one run.
    pub run_len: usize,
    /// Weights that are too wide for the layout are split in two, and each part goes over all the runs.
    pub passes: usize,
}

impl Geometry {
    /// Declines a window that is nearly all padding or holes, since staging would take more than the layer.
    pub fn new<T: Number>(convolution: Convolution, kind: Kind, backend: Backend) -> Result<Self> {
        let Convolution { window: window @ Window { y, x }, channels, groups, filters, elements, .. } =
            convolution;
        let (layout, is_depthwise) = (Layout::of::<T>(backend, kind), kind == Kind::Depthwise);
        let is_mixed = kind == Kind::Winograd;
        let (height, width) = (if is_mixed { winograd::PLANES } else { y.taps.into() }, usize::from(x.taps));
        // A depthwise lane holds the taps of several rows.
        let lane_rows = if is_depthwise { layout.group } else { 1 };
        let (rows_of_runs, spacing) = (height.div_ceil(lane_rows), lane_rows * usize::from(y.dilation));
        let pixel_bytes = channels * lane_rows * layout.value_bytes;

        let reach = |slide: Slide| {
            (slide.output as usize - 1) * usize::from(slide.stride)
                + usize::from(slide.taps - 1) * usize::from(slide.dilation)
                + 1
        };
        let is_unpadded = |slide: Slide| slide.padding == 0 && reach(slide) <= slide.input as usize;
        let staged_width = if is_unpadded(x) { x.input as usize } else { reach(x) };
        let taps_are_adjacent = !is_depthwise && groups == 1 && (x.dilation == 1 || width == 1);
        let rows_are_adjacent =
            taps_are_adjacent && !is_mixed && staged_width == width && (spacing == 1 || height == 1);
        let (run_counts, run_len) = match () {
            () if is_depthwise => ([rows_of_runs, width], lane_rows),
            () if rows_are_adjacent => ([1, 1], height * width * channels),
            () if taps_are_adjacent => ([height, 1], width * channels),
            () => ([height, width], channels / groups),
        };
        let has_whole_steps =
            if is_depthwise { channels.is_multiple_of(LANES) } else { run_len.is_multiple_of(layout.group) };
        let is_direct = !is_mixed
            && pixel_bytes == channels * size_of::<T>()
            && has_whole_steps
            && is_unpadded(y)
            && is_unpadded(x);
        let pitch =
            if is_direct { 1 } else { gcd(y.stride.into(), if rows_of_runs == 1 { 0 } else { spacing }) };

        let steps_per_run = run_len.div_ceil(layout.group);
        let passes = if convolution.has_wide_weights && layout.weight_bytes == 1 { 2 } else { 1 };
        let products = passes * run_counts[0] * run_counts[1] * steps_per_run * layout.group;
        only_if(staged_width.saturating_mul(pixel_bytes).max(products) < 1 << 28)?;
        let mut bands = Bands {
            window,
            channels: channels as u32,
            groups: groups as u32,
            filters: filters as u32,
            staged_width: staged_width as u32,
            pixel_bytes: pixel_bytes as u32,
            pitch: pitch as u32,
            patch_rows: ((rows_of_runs - 1) * spacing / pitch + 1) as u32,
            rows_per_step: (if is_mixed { height } else { usize::from(y.stride) / pitch }) as u32,
            rows_per_band: 1,
            result_work: (if is_depthwise { 2 * products } else { products / kind.rows() } + 12) as u32,
            steps_per_run: steps_per_run as u32,
            kind: kind as u16,
            is_direct: is_direct.into(),
        };
        bands.rows_per_band = bands.best_rows() as u32;
        let staged = bands.staged_rows(y.output as usize).saturating_mul(bands.row_bytes());
        only_if(staged <= elements.saturating_mul(64).clamp(1 << 20, 1 << 29))?;
        let run_distances = [spacing / pitch * bands.row_bytes(), usize::from(x.dilation) * pixel_bytes];
        Ok(Self { bands, layout, run_counts, run_distances, run_len, passes })
    }

    fn runs(&self) -> usize {
        self.passes * self.run_counts[0] * self.run_counts[1]
    }

    /// The packed weights of a channel.
    pub fn padded_depth(&self) -> usize {
        self.runs() * self.run_len.next_multiple_of(self.layout.group)
    }

    /// Stores where each run starts in a patch.
    pub fn store_runs(&self, plan: &mut PlanBuilder) -> Result<Span> {
        let ([rows, across], [down, right]) = (self.run_counts, self.run_distances);
        plan.table(self.runs(), |starts: &mut [u32]| {
            for (run, start) in starts.iter_mut().enumerate() {
                *start = (run / across % rows * down + run % across * right) as u32;
            }
            Ok(())
        })
    }
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}
