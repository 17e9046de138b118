//! Bounds on what a small file can unfold into.

use prost::Message;

use super::proto;
use crate::Result;
use crate::graph::Graph;
use crate::import::require;

const MOST_STEPS: usize = 1_000_000;
const STEPS_PER_NODE: usize = 4;
const MOST_COMPUTED_BYTES: usize = 512 << 20;
const COMPUTED_BYTES_PER_STORED_BYTE: usize = 8;
const WALKS_PER_SIGNATURE: usize = 4;
/// Any further ones bring no more allowance.
const MOST_SIGNATURES: usize = 16;

pub(super) struct Budget {
    steps: usize,
    bytes: usize,
}

impl Budget {
    /// For translating some `signatures` of a source with the given `graphs` and saved `variables`.
    pub fn new<'a>(
        graphs: impl Iterator<Item = &'a proto::Graph> + Clone,
        variables: impl Iterator<Item = &'a proto::Tensor>,
        signatures: usize,
    ) -> Self {
        let functions =
            graphs.clone().flat_map(|graph| &graph.library).flat_map(|library| &library.functions);
        let nodes = graphs
            .clone()
            .flat_map(|graph| &graph.nodes)
            .chain(functions.flat_map(|function| &function.nodes));
        let bytes =
            graphs.map(Message::encoded_len).chain(variables.map(Message::encoded_len)).sum::<usize>();
        let walks = WALKS_PER_SIGNATURE * signatures.min(MOST_SIGNATURES);
        Self {
            steps: MOST_STEPS + STEPS_PER_NODE * walks * nodes.count(),
            bytes: bytes
                .saturating_mul(COMPUTED_BYTES_PER_STORED_BYTE * walks)
                .saturating_add(MOST_COMPUTED_BYTES),
        }
    }

    /// Counts `steps`. Once it has failed, it always does.
    pub fn spend(&mut self, steps: usize) -> Result<()> {
        self.steps = self.steps.saturating_sub(steps);
        require(
            self.steps > 0,
            "the model unfolds into too many operators: shorten its loops, or lower --unroll",
        )?;
        require(self.bytes > 0, "the model's constants unfold into far more memory than the file has")
    }

    /// Counts the values of `graph` after the `first`, and those of their bytes that `is_new` admits to.
    pub fn count(
        &mut self,
        graph: &mut Graph,
        first: usize,
        mut is_new: impl FnMut(&mut bytes::Bytes) -> bool,
    ) {
        self.steps = self.steps.saturating_sub((graph.value_ids().len() - first) / 4);
        for id in graph.value_ids_from(first) {
            let size = graph[id].data.as_mut().map_or(0, |data| if is_new(data) { data.len() } else { 0 });
            self.bytes = self.bytes.saturating_sub(size);
        }
    }
}
