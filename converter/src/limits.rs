//! Limits on what a file can ask of the converter, all well above what real ones do. `docs/limits.md` states them.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;

use crate::{Error, Result};

/// The size of a file that is read whole. Checkpoints hold an optimizer's state beside the weights.
pub const FILE_BYTES: u64 = 8 << 30;

/// The weights in a converted model: the runtime's limit, which is also half of the format's.
pub const WEIGHT_BYTES: usize = 1 << 30;

/// How deeply brackets may nest in a text, as in protobuf's own parsers.
pub const TEXT_DEPTH: usize = 100;

/// How deeply functions, loops and branches may nest. Each branch of a `Case` lies inside the one before.
pub const CALL_DEPTH: usize = 48;

/// The signatures of one source.
pub const SIGNATURES: usize = 256;

/// The passes of a loop that is unrolled without being asked to be.
pub const PASSES: usize = 4096;

/// The parts that a tensor is split into, or the outputs of any other node.
pub const PARTS: usize = u16::MAX as usize;

/// The items of a TensorList.
pub const LIST_ITEMS: usize = 1 << 20;

/// The entries of a table that an operator needs, such as a mask or a list of positions.
pub const TABLE_ENTRIES: usize = 1 << 26;

/// What one repeated number is filled up to.
pub const FILLED_BYTES: usize = 256 << 20;

/// A constant result that is larger than this, and than its operands, is left for run time.
pub const FOLDED_BYTES: usize = 64 << 20;

/// The height and the width of an image.
pub const IMAGE_SIDE: u32 = 1 << 15;

/// The pixels of an image.
pub const IMAGE_BYTES: u64 = 512 << 20;

/// A Keras model's description. The largest real ones have a few megabytes.
pub const DESCRIPTION_BYTES: u64 = 32 << 20;

/// The header of an `.npy` file, as in NumPy itself.
pub const ARRAY_HEADER_BYTES: usize = 10_000;

/// What `len` bytes of a source may unpack to. Trained weights hardly compress, and pruned ones tenfold.
pub fn unpacked_source(len: usize) -> u64 {
    (len as u64).saturating_mul(32).saturating_add(64 << 20)
}

/// What `len` bytes of samples may unpack to. Those can be mostly zeros, and go to a temporary file.
pub fn unpacked_samples(len: u64) -> u64 {
    len.saturating_mul(256).saturating_add(1 << 30)
}

/// The work that any source may cause, in nodes, and the bytes of a source that allow for one more.
const NODES: u64 = 1_000_000;
const SOURCE_BYTES_PER_NODE: u64 = 16;

/// The constants that any source may unfold into, and how many more each of its bytes allows.
const CONSTANT_BYTES: u64 = 512 << 20;
const CONSTANT_BYTES_PER_SOURCE_BYTE: u64 = 32;

/// Some of the work of a conversion.
#[derive(Clone, Copy)]
pub enum Work {
    /// Nodes of the source that are visited.
    Nodes(usize),
    /// Tensors that are added to a graph.
    Values(usize),
    /// Operands, attributes and other entries of lists.
    Items(usize),
    /// Letters of names, which are copied into tensors and messages.
    Letters(usize),
    /// Arithmetic on constants.
    Products(usize),
    /// Bytes of constants that are read or written.
    Bytes(usize),
}

impl Work {
    const NODE: u64 = 1 << 15;

    /// Roughly in proportion to its time and memory.
    fn cost(self) -> u64 {
        let (count, per_node) = match self {
            Self::Nodes(count) => (count, 1),
            Self::Values(count) => (count, 2),
            Self::Items(count) => (count, 16),
            Self::Letters(count) => (count, 256),
            Self::Products(count) => (count, 4096),
            Self::Bytes(count) => (count, Self::NODE),
        };
        (count as u64).saturating_mul(Self::NODE / per_node)
    }
}

/// What one source may still unfold into, through functions, loops, shared layers and constant folding.
///
/// Clones draw on the same account. The default has no limit.
#[derive(Clone, Debug, Default)]
pub struct Budget(Option<Arc<Mutex<Account>>>);

#[derive(Debug, Default)]
struct Account {
    source_bytes: u64,
    work_left: u64,
    most_bytes: u64,
    /// The address and the length of each large constant that is in memory, and the sum of those lengths.
    held: HashSet<(usize, usize)>,
    held_bytes: u64,
    /// Why it is used up, which is final.
    overdraft: Option<&'static str>,
}

fn lock(account: &Mutex<Account>) -> MutexGuard<'_, Account> {
    account.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Budget {
    /// The budget of a source that has `len` bytes.
    pub fn for_source(len: usize) -> Self {
        let account =
            Account { work_left: NODES * Work::NODE, most_bytes: CONSTANT_BYTES, ..Account::default() };
        let budget = Self(Some(Arc::new(Mutex::new(account))));
        budget.extend(len as u64);
        budget
    }

    /// Allows for `len` more bytes of the source, such as a file of weights.
    pub fn extend(&self, len: u64) {
        let Some(mut account) = self.0.as_deref().map(lock) else { return };
        let len = len.min(FILE_BYTES);
        account.source_bytes += len;
        account.work_left += len * (Work::NODE / SOURCE_BYTES_PER_NODE);
        account.most_bytes += len * CONSTANT_BYTES_PER_SOURCE_BYTE;
    }

    /// Allows for translating the source once for each of its `signatures`, up to a few.
    pub fn extend_for(&self, signatures: usize) {
        let len = self.0.as_deref().map_or(0, |account| lock(account).source_bytes);
        self.extend(len * (signatures.clamp(1, 16) as u64 - 1));
    }

    /// Counts `work`. If that is too much, the next check fails.
    pub fn note(&self, work: Work) {
        let Some(mut account) = self.0.as_deref().map(lock) else { return };
        account.work_left = account.work_left.saturating_sub(work.cost());
        if account.work_left == 0 {
            account.overdraft.get_or_insert(
                "the model unfolds into too many operators, or too much arithmetic on constants: shorten its \
                 loops and sequences, or lower --unroll",
            );
        }
    }

    /// Counts `work`, and fails if the budget is used up.
    pub fn spend(&self, work: Work) -> Result<()> {
        self.note(work);
        self.check()
    }

    /// Fails if the budget is used up.
    pub fn check(&self) -> Result<()> {
        let overdraft = self.0.as_deref().and_then(|account| lock(account).overdraft);
        overdraft.map_or(Ok(()), |reason| Err(Error::Source(reason.into())))
    }

    /// `data`, which counts against the budget until its last clone is dropped.
    pub fn hold(&self, data: Bytes) -> Bytes {
        /// Smaller constants are bounded by their number.
        const LEAST_HELD: usize = 256;

        let Some(shared) = self.0.as_ref().filter(|_| data.len() >= LEAST_HELD) else { return data };
        let mut account = lock(shared);
        if !account.held.insert(place(&data)) {
            return data;
        }
        account.held_bytes += data.len() as u64;
        if account.held_bytes > account.most_bytes {
            account.overdraft.get_or_insert(
                "the model's constants unfold into far more memory than the file has: make them inputs, or \
                 make them smaller",
            );
        }
        drop(account);
        self.note(Work::Bytes(data.len()));
        Bytes::from_owner(Held { data, account: shared.clone() })
    }
}

fn place(data: &[u8]) -> (usize, usize) {
    (data.as_ptr().addr(), data.len())
}

struct Held {
    data: Bytes,
    account: Arc<Mutex<Account>>,
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.data
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let mut account = lock(&self.account);
        account.held.remove(&place(&self.data));
        account.held_bytes -= self.data.len() as u64;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_constant_counts_once_and_only_while_it_is_in_memory() {
        let (budget, large) = (Budget::for_source(0), || Bytes::from(vec![0; 300 << 20]));
        drop(budget.hold(large()));
        let first = budget.hold(large());
        let _again = budget.hold(first.clone());
        assert!(budget.check().is_ok());
        drop(budget.hold(large()));
        assert!(budget.check().unwrap_err().to_string().contains("far more memory"));
    }

    #[test]
    fn a_larger_source_may_cause_more_work() {
        let allows = |budget: Budget| budget.spend(Work::Nodes(2_000_000)).is_ok();
        assert!(!allows(Budget::for_source(15_000_000)));
        assert!(allows(Budget::for_source(17_000_000)) && allows(Budget::default()));
    }
}
