//! Where UNIDIRECTIONAL_SEQUENCE_LSTM has its operands. Each range runs over the four gates.

use std::ops::Range;

use super::Node;

pub const WEIGHTS: Range<usize> = 1..5;
pub const RECURRENT_WEIGHTS: Range<usize> = 5..9;
pub const BIASES: Range<usize> = 12..16;
pub const HIDDEN: usize = 18;
pub const CELL: usize = 19;
pub const OPERANDS: usize = 24;

/// Whether it has the operands above, and none of the optional ones.
pub fn is_plain(node: &Node) -> bool {
    let is_usual = |position| {
        position < RECURRENT_WEIGHTS.end || BIASES.contains(&position) || [HIDDEN, CELL].contains(&position)
    };
    (0..OPERANDS).all(|position| node.optional(position).is_some() == is_usual(position))
}
