//! WAV files.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use super::bail;

const INTEGERS: u16 = 1;
const FLOATS: u16 = 3;
/// The real format is the start of an identifier further on.
const EXTENSIBLE: u16 = 0xfffe;

/// A recording, at the start of its frames.
pub(super) struct Wav {
    pub rate: u32,
    pub channels: usize,
    pub frames: usize,
    /// Whether the file ends before its header says, as when a recorder loses power.
    pub is_cut_short: bool,
    /// The bytes in one value.
    width: usize,
    is_float: bool,
    data: io::Take<BufReader<File>>,
}

impl Wav {
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut file = BufReader::new(File::open(path)?);
        let (len, mut start) = (file.get_ref().metadata()?.len(), [0; 12]);
        if file.read_exact(&mut start).is_err() || (&start[..4], &start[8..]) != (b"RIFF", b"WAVE") {
            bail!("this is not a WAV file: convert it to one");
        }
        let mut format = [0; 26];
        let declared = loop {
            let mut header = [[0; 4]; 2];
            if file.read_exact(header.as_flattened_mut()).is_err() {
                bail!("the file ends before its sound starts");
            }
            let size = u64::from(u32::from_le_bytes(header[1]));
            // Chunks are padded to an even size.
            let next = file.stream_position()? + size.next_multiple_of(2);
            match &header[0] {
                b"data" => break size,
                b"fmt " => file.read_exact(&mut format[..size.min(26) as usize])?,
                _ => {}
            }
            file.seek(SeekFrom::Start(next))?;
        };
        let word = |offset: usize| u16::from_le_bytes([format[offset], format[offset + 1]]);
        let (channels, rate) = (usize::from(word(2)), u32::from(word(4)) | u32::from(word(6)) << 16);
        let encoding = if word(0) == EXTENSIBLE { word(24) } else { word(0) };
        let width = usize::from(word(14)).div_ceil(8);
        if channels == 0 || rate == 0 {
            bail!("the header has no channels or no sample rate: the file is damaged");
        }
        let is_plain = matches!((encoding, width), (INTEGERS, 1..=4) | (FLOATS, 4 | 8));
        if !is_plain || usize::from(word(12)) != channels * width {
            bail!("the sound is compressed (format {encoding}): save it as PCM or floating point");
        }
        // A program that writes to a pipe cannot go back, and declares nothing or nearly the most that fits.
        let (left, is_streamed) = (len - file.stream_position()?, declared == 0 || declared >= 0x7fff_0000);
        let size = if declared == 0 { left } else { declared.min(left) };
        let frames = size as usize / (channels * width);
        if frames == 0 {
            bail!("the recording is empty");
        }
        let (is_cut_short, is_float) = (declared > left && !is_streamed, encoding == FLOATS);
        let data = file.take((frames * channels * width) as u64);
        Ok(Self { rate, channels, frames, is_cut_short, width, is_float, data })
    }

    /// The next frames, with full scale at 1. They are fewer than `count` only at the end.
    pub fn read(&mut self, count: usize) -> io::Result<Vec<f32>> {
        let mut bytes = Vec::new();
        self.data.by_ref().take((count * self.channels * self.width) as u64).read_to_end(&mut bytes)?;
        let value = |bytes: &[u8]| {
            let mut word = [0; 8];
            word[8 - bytes.len()..].copy_from_slice(bytes);
            let bits = u64::from_le_bytes(word);
            match (self.is_float, self.width) {
                (true, 4) => f32::from_bits((bits >> 32) as u32),
                (true, _) => f64::from_bits(bits) as f32,
                (false, 1) => f32::from(bytes[0]) / 128.0 - 1.0,
                (false, _) => bits.cast_signed() as f32 / -(i64::MIN as f32),
            }
        };
        Ok(bytes.chunks_exact(self.width).map(value).collect())
    }
}
