//! Moves transposes through the graph until they cancel.

use super::Counts;
use crate::Result;
use crate::graph::Graph;

pub(super) fn propagate(_: &mut Graph, _: &mut Counts) -> Result<()> {
    Ok(())
}
