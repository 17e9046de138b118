//! LevelDB's sorted table, which is a checkpoint's index.

use bytes::{Buf, Bytes};

use crate::limits::unpacked_source;

const FOOTER_BYTES: usize = 48;
const MAGIC: u64 = 0xdb47_7524_8b80_fb57;

/// The checksum of `bytes`, masked as tables and checkpoints store it.
pub fn checksum(bytes: &[u8]) -> u32 {
    crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8)
}

/// The keys and values of the table in `file`, or `None` if it is damaged.
pub fn read(file: &Bytes) -> Option<Vec<(Vec<u8>, Bytes)>> {
    let mut footer = file.slice(file.len().checked_sub(FOOTER_BYTES)?..);
    footer.ends_with(&MAGIC.to_le_bytes()).then_some(())?;
    let _metadata = (number(&mut footer)?, number(&mut footer)?);
    let mut reader = Reader { file, allowance: unpacked_source(file.len()) };
    let mut entries = Vec::new();
    for (_, place) in reader.block(footer)? {
        entries.extend(reader.block(place)?);
    }
    Some(entries)
}

struct Reader<'a> {
    file: &'a Bytes,
    /// How far compression and shared prefixes may still unfold it.
    allowance: u64,
}

impl Reader<'_> {
    /// The entries of the block whose offset and size `place` starts with.
    fn block(&mut self, mut place: Bytes) -> Option<Vec<(Vec<u8>, Bytes)>> {
        let mut block = self.unpack(number(&mut place)?, number(&mut place)?)?;
        // It ends with the places where keys are written in full, and their count.
        let restarts = u32::from_le_bytes(*block.last_chunk()?) as usize;
        block.truncate(block.len().checked_sub(restarts.checked_add(1)?.checked_mul(4)?)?);
        let (mut key, mut entries) = (Vec::new(), Vec::new());
        while block.has_remaining() {
            let (shared, own, len) = (number(&mut block)?, number(&mut block)?, number(&mut block)?);
            (shared <= key.len() && own.checked_add(len)? <= block.len()).then_some(())?;
            key.truncate(shared);
            key.extend(block.split_to(own));
            self.spend(key.len() + size_of::<(Vec<u8>, Bytes)>())?;
            entries.push((key.clone(), block.split_to(len)));
        }
        Some(entries)
    }

    fn unpack(&mut self, offset: usize, size: usize) -> Option<Bytes> {
        let (covered, rest) = self.file.get(offset..)?.split_at_checked(size.checked_add(1)?)?;
        (checksum(covered).to_le_bytes() == *rest.first_chunk()?).then_some(())?;
        self.spend(size)?;
        match covered.split_last()? {
            (0, plain) => Some(self.file.slice_ref(plain)),
            (1, packed) => {
                self.spend(snap::raw::decompress_len(packed).ok()?)?;
                snap::raw::Decoder::new().decompress_vec(packed).ok().map(Bytes::from)
            }
            _ => None,
        }
    }

    fn spend(&mut self, bytes: usize) -> Option<()> {
        self.allowance.checked_sub(bytes as u64).map(|rest| self.allowance = rest)
    }
}

fn number(bytes: &mut Bytes) -> Option<usize> {
    prost::decode_length_delimiter(bytes).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_unpacks_only_within_the_allowance() {
        let mut block = snap::raw::Encoder::new().compress_vec(&[7; 1000]).unwrap();
        let size = block.len();
        block.push(1);
        block.extend(checksum(&block).to_le_bytes());
        let unpack = |allowance| Reader { file: &block.clone().into(), allowance }.unpack(0, size);
        assert_eq!((unpack(2000).as_deref(), unpack(999)), (Some(&[7; 1000][..]), None));
    }
}
