//! Sources and sample data: sound ones, ways to damage them, and what is then done with them. The fuzzer shares this.

mod bytes;
mod json;
mod protobuf;
mod seeds;
mod text;
mod usage;

use fastrand::Rng;
pub use seeds::seeds;

/// The files of one model, or one file of samples. The name of the first says what they are.
#[derive(Clone, prost::Message)]
pub struct Source {
    #[prost(message, repeated, tag = "1")]
    pub files: Vec<File>,
    /// For a graph that has several ends.
    #[prost(string, repeated, tag = "2")]
    pub outputs: Vec<String>,
}

#[derive(Clone, prost::Message)]
pub struct File {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(bytes = "vec", tag = "2")]
    pub bytes: Vec<u8>,
}

impl Source {
    pub fn kind(&self) -> &str {
        self.files.first().map_or("", |file| &file.name)
    }

    /// Makes a few changes that follow the structure of one file, some with parts of a `donor` of the same kind.
    pub fn damage(&mut self, donor: &Self, random: &mut Rng) {
        let position = if random.bool() { 0 } else { random.usize(..self.files.len()) };
        let File { name, bytes } = &mut self.files[position];
        let donor = donor.files.iter().find(|file| file.name == *name).map_or(&[][..], |file| &file.bytes);
        for _ in 0..random.choice([1, 1, 1, 2, 2, 4]).unwrap() {
            match name.rsplit('.').next().unwrap_or_default() {
                "index" => bytes::damage_table(bytes, random),
                "png" => bytes::damage_png(bytes, random),
                _ if random.u8(..20) == 0 => bytes::damage(bytes, random),
                "onnx" | "pb" | "meta" => protobuf::damage(bytes, donor, random),
                "json" => json::damage(bytes, donor, random),
                "pbtxt" | "mlir" | "csv" => text::damage(bytes, donor, random),
                "npy" if random.bool() => bytes::damage_array_header(bytes, random),
                "tflite" => crate::mutate::mutate(bytes, random),
                _ => bytes::damage(bytes, random),
            }
        }
    }
}

/// A neighbour of `old`, a small number, or a limit of some type.
fn near(old: i64, random: &mut Rng) -> i64 {
    match random.u8(..8) {
        0 | 1 => old.wrapping_add(if random.bool() { 1 } else { -1 }),
        2 => 0,
        3..=5 => random.i64(-3..10),
        _ => {
            let power = 1i64 << random.choice([7, 8, 12, 16, 20, 24, 28, 29, 30, 31, 32, 62, 63]).unwrap();
            random.choice([power, power.wrapping_sub(1), power.wrapping_neg()]).unwrap()
        }
    }
}

/// Drops, repeats or moves an item.
fn rearrange<T: Clone>(items: &mut Vec<T>, at: usize, random: &mut Rng) {
    match random.u8(..4) {
        0 | 1 => drop(items.remove(at)),
        2 => drop(items.splice(at..at, vec![items[at].clone(); random.choice([1, 1, 2, 7]).unwrap()])),
        _ => {
            let other = random.usize(at.saturating_sub(2)..items.len().min(at + 3));
            items.swap(at, other);
        }
    }
}
