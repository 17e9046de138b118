//! The size of a difference between two series of numbers.

use serde::{Serialize, Serializer};

/// How far some values are from those that were expected.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Deviation {
    /// The sum of the squares of the expected values.
    pub signal: f64,
    /// That of the differences. It is infinite if only one side of a pair was finite.
    pub noise: f64,
    /// The largest difference, unless the channels were rescaled.
    pub largest: Option<f32>,
}

impl Deviation {
    /// The signal to noise ratio in dB, which is infinite if there is no difference.
    pub fn sqnr_db(&self) -> f64 {
        if self.noise == 0.0 { f64::INFINITY } else { 10.0 * (self.signal / self.noise).log10() }
    }

    /// The root mean square of the differences, as a share of that of the expected values.
    pub fn relative(&self) -> f64 {
        10f64.powf(-self.sqnr_db() / 20.0)
    }

    pub(super) fn add(&mut self, expected: &[f32], found: &[f32]) {
        let mut largest = self.largest.unwrap_or(0.0);
        for (&expected, &found) in expected.iter().zip(found) {
            let difference = match (expected - found).abs() {
                finite if finite.is_finite() => finite,
                _ if expected == found || expected.is_nan() && found.is_nan() => 0.0,
                _ => f32::INFINITY,
            };
            self.signal += if expected.is_finite() { f64::from(expected).powi(2) } else { 0.0 };
            self.noise += f64::from(difference).powi(2);
            largest = largest.max(difference);
        }
        self.largest = Some(largest);
    }
}

impl Serialize for Deviation {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Figures {
            sqnr_db: f64,
            relative: f64,
            largest: Option<f32>,
        }
        Figures { sqnr_db: self.sqnr_db(), relative: self.relative(), largest: self.largest }
            .serialize(serializer)
    }
}

/// The sums for a straight line from found to expected values, in each channel.
pub(super) struct Fit {
    /// Of 1, found, expected, found², found × expected and expected².
    sums: Vec<[f64; 6]>,
}

impl Fit {
    pub fn new(channels: usize) -> Self {
        Self { sums: vec![[0.0; 6]; channels] }
    }

    pub fn add(&mut self, expected: &[f32], found: &[f32]) {
        for (expected, found) in expected.chunks(self.sums.len()).zip(found.chunks(self.sums.len())) {
            for ((&y, &x), sums) in expected.iter().zip(found).zip(&mut self.sums) {
                let (x, y) = (f64::from(x), f64::from(y));
                sums.iter_mut().zip([1.0, x, y, x * x, x * y, y * y]).for_each(|(sum, term)| *sum += term);
            }
        }
    }

    /// What the lines leave, unless there are so few values that they would fit anything.
    pub fn deviation(&self) -> Option<Deviation> {
        let mut deviation = Deviation::default();
        for &[count, x, y, xx, xy, yy] in &self.sums {
            if count < 4.0 {
                return None;
            }
            let (xx, xy) = (xx - x * x / count, xy - x * y / count);
            let explained = y * y / count + if xx > 1e-12 * x * x / count { xy * xy / xx } else { 0.0 };
            deviation.signal += yy;
            deviation.noise += (yy - explained).max(0.0) * count / (count - 2.0);
        }
        Some(deviation)
    }
}
