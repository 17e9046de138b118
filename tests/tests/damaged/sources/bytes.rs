//! Damages binary files.

use fastrand::Rng;

use super::{near, text};

pub fn damage(bytes: &mut Vec<u8>, random: &mut Rng) {
    if random.u8(..10) == 0 {
        bytes.truncate(random.usize(..=bytes.len()));
    } else {
        // Most headers come first.
        let end = if random.bool() { bytes.len() } else { bytes.len().min(128) };
        change_number(&mut bytes[..end], random);
    }
}

/// Changes a little-endian integer, preferably one that is not in a run of zeros.
pub fn change_number(bytes: &mut [u8], random: &mut Rng) {
    let width = random.choice([1, 1, 2, 4, 4, 8]).unwrap();
    let places = Vec::from_iter((0..8).filter_map(|_| random.choice(0..bytes.len() / width)));
    let Some(place) = places.iter().find(|&place| bytes[place * width] != 0).or(places.first()) else {
        return;
    };
    let (number, mut old) = (&mut bytes[place * width..][..width], [0; 8]);
    old[..width].copy_from_slice(number);
    number.copy_from_slice(&near(i64::from_le_bytes(old), random).to_le_bytes()[..width]);
}

/// Changes a checkpoint's index of one block, and mends the checksums so that the change is read.
pub fn damage_table(table: &mut [u8], random: &mut Rng) {
    const FOOTER_BYTES: usize = 48;
    const CHECKSUM_BYTES: usize = 4;

    let Some(footer) = table.len().checked_sub(FOOTER_BYTES) else { return };
    let mut places = &table[footer..];
    let [metadata, _, index] = [(); 3].map(|()| prost::decode_length_delimiter(&mut places).unwrap_or(0));
    change_number(table, random);
    for block in [0..metadata, index..footer] {
        let Some((covered, checksum)) =
            table.get_mut(block).and_then(|block| block.split_last_chunk_mut::<CHECKSUM_BYTES>())
        else {
            continue;
        };
        *checksum = crc32c::crc32c(covered).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes();
    }
}

/// Changes a PNG file, and mends the checksum of each chunk so that the change is read.
pub fn damage_png(file: &mut Vec<u8>, random: &mut Rng) {
    const SIGNATURE_BYTES: usize = 8;

    damage(file, random);
    let mut rest = file.get_mut(SIGNATURE_BYTES..).unwrap_or_default();
    // A chunk is its length, four letters, its data and the checksum of those two.
    while let Some((len, chunk)) = rest.split_first_chunk_mut()
        && let Some((covered, after)) = chunk.split_at_mut_checked(4 + u32::from_be_bytes(*len) as usize)
        && let Some((checksum, after)) = after.split_first_chunk_mut()
    {
        (*checksum, rest) = (crc32fast::hash(covered).to_be_bytes(), after);
    }
}

/// Changes the text at the start of an `.npy` file, and the length that is stated for it.
pub fn damage_array_header(file: &mut Vec<u8>, random: &mut Rng) {
    const START: usize = 10;

    let Some(end) = file.iter().skip(START).position(|&byte| byte == b'\n').map(|len| START + len) else {
        return;
    };
    let mut header = file[START..end].trim_ascii_end().to_vec();
    text::damage(
        &mut header,
        b"{'descr': '>i2' '|b1' '<c8' '<U3', 'fortran_order': True, 'shape': (2, 0, 1)}",
        random,
    );
    file[START - 2..START].copy_from_slice(&(header.len() as u16 + 1).to_le_bytes());
    file.splice(START..end, header);
}
