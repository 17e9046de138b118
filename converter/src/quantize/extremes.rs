//! How far each channel of a tensor reaches in each sample.

/// The extremes of one channel on one side, over the samples. The lower side's are negated.
#[derive(Clone, Copy)]
pub(super) struct Side {
    sum: f64,
    squares: f64,
    pub greatest: f32,
}

/// What is known of each index along a tensor's last axis.
#[derive(Clone)]
pub(super) struct Extremes {
    pub samples: usize,
    /// For each channel, its lower and its upper side.
    pub channels: Vec<[Side; 2]>,
    /// For each channel, the sum of each sample's mean.
    means: Vec<f64>,
}

impl Extremes {
    pub fn new(channels: usize) -> Self {
        let side = Side { sum: 0.0, squares: 0.0, greatest: f32::MIN };
        Self { samples: 0, channels: vec![[side; 2]; channels], means: vec![0.0; channels] }
    }

    /// Notes one sample, which has finite values.
    pub fn add(&mut self, values: &[f32]) {
        let width = self.channels.len();
        let (mut mins, mut maxes, mut sums) =
            (vec![f32::MAX; width], vec![f32::MIN; width], vec![0f32; width]);
        for row in values.chunks_exact(width) {
            // Comparisons in place of `f32::min` let this vectorize.
            for (((&value, min), max), sum) in row.iter().zip(&mut mins).zip(&mut maxes).zip(&mut sums) {
                *min = if value < *min { value } else { *min };
                *max = if value > *max { value } else { *max };
                *sum += value;
            }
        }
        self.samples += 1;
        for (channel, sides) in self.channels.iter_mut().enumerate() {
            self.means[channel] += f64::from(sums[channel]) / (values.len() / width) as f64;
            for (side, extreme) in sides.iter_mut().zip([-mins[channel], maxes[channel]]) {
                side.sum += f64::from(extreme);
                side.squares += f64::from(extreme).powi(2);
                side.greatest = side.greatest.max(extreme);
            }
        }
    }

    /// The mean of all of a channel's values.
    pub fn mean(&self, channel: usize) -> f32 {
        (self.means[channel] / self.samples.max(1) as f64) as f32
    }

    /// The mean and the standard deviation of the extremes on one side.
    pub fn spread(&self, side: &Side) -> (f32, f32) {
        let [mean, squares] = [side.sum, side.squares].map(|total| total / self.samples.max(1) as f64);
        (mean as f32, (squares - mean * mean).max(0.0).sqrt() as f32)
    }
}
