//! Damages texts, word by word and line by line.

use fastrand::Rng;

use super::{near, rearrange};

/// Between spaces.
const ODD_WORDS: &str =
    " 99999999999999999999 0x 1e99 nan -0.0 ? * \" ' \\ é \u{feff} \r \n { } < > ( ) [ ] # % ^ : , ; @";

/// Words and single symbols.
fn tokens(text: &str) -> Vec<&str> {
    let is_inside = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let pieces = text.split_inclusive(|letter| !is_inside(letter));
    let halves = pieces
        .flat_map(|piece| <[_; 2]>::from(piece.split_at(piece.trim_end_matches(|it| !is_inside(it)).len())));
    halves.filter(|token| !token.is_empty()).collect()
}

pub fn damage(bytes: &mut Vec<u8>, donor: &[u8], random: &mut Rng) {
    let (text, donor) = (String::from_utf8_lossy(bytes), String::from_utf8_lossy(donor));
    let by_lines = random.u8(..4) == 0;
    let [mut parts, others] = [&text, &donor]
        .map(|text| if by_lines { text.split_inclusive('\n').collect() } else { tokens(text) });
    let filled = Vec::from_iter((0..parts.len()).filter(|&at| !parts[at].trim().is_empty()));
    let Some(at) = random.choice(filled) else { return };
    let is_number = |part: &str| part.starts_with(|letter: char| letter.is_ascii_digit());
    let renumbered;
    match random.u8(..8) {
        0 | 1 => rearrange(&mut parts, at, random),
        2 => parts[at] = random.choice(Vec::from_iter(ODD_WORDS.split(' '))).unwrap(),
        3..=5 if let Some(at) = (at..parts.len()).find(|&at| is_number(parts[at])) => {
            // A size may be followed by others, as in `2x3xf32`.
            let rest = parts[at].trim_start_matches(|letter: char| letter.is_ascii_digit());
            let old = parts[at][..parts[at].len() - rest.len()].parse().unwrap_or(0);
            renumbered = format!("{}{rest}", near(old, random));
            parts[at] = &renumbered;
        }
        _ => {
            // One that follows the same two tokens is likely to fit here.
            let (before, pool) =
                (&parts[at.saturating_sub(2)..at], if random.bool() { &others } else { &parts });
            let alike =
                pool.windows(3).filter(|window| by_lines || window[..2] == *before).map(|window| window[2]);
            parts[at] = random.choice(Vec::from_iter(alike)).unwrap_or_default();
        }
    }
    *bytes = parts.concat().into_bytes();
}
