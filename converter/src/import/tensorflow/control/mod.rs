//! Branches and loops.

pub(super) mod branches;
pub(super) mod counting;
pub(super) mod frames;
pub(super) mod loops;
pub(super) mod switch;
pub(super) mod trace;
