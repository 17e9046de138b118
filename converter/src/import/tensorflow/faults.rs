//! Why tensors cannot be computed. A fault is only reported if an output turns out to depend on it.

use std::collections::HashMap;

use crate::import::order;
use crate::{Error, Refusals, Result, Unsupported};

/// Names one of the [`Faults`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Fault(usize);

impl Fault {
    /// Of an output that was left out because nothing reads it.
    pub const UNREAD: Self = Self(0);
}

/// Each fault's own reason, if it has one, and the faults of its inputs.
pub(super) struct Faults(Vec<(Option<Unsupported>, Vec<Fault>)>);

impl Default for Faults {
    fn default() -> Self {
        let reason = "its node has no such output, or it is not supported".into();
        Self(vec![(Some(Unsupported { node: "a tensor that was asked for".into(), reason }), Vec::new())])
    }
}

impl Faults {
    /// Notes what is wrong with `subject`, whose inputs may have had `causes` of their own.
    pub fn add(&mut self, subject: String, error: Error, causes: Vec<Fault>) -> Fault {
        let reason: String = match error {
            Error::Unsupported(nodes) => nodes.into_iter().map(|node| node.reason).collect(),
            Error::Node { cause, .. } | Error::Runtime(flatling_runtime::Error { cause, .. }) => {
                cause.to_string()
            }
            other => other.to_string(),
        };
        self.0.push((Some(Unsupported::new(subject, reason)), causes));
        Fault(self.0.len() - 1)
    }

    /// One fault that stands for all of `causes`, if there are any.
    pub fn join(&mut self, mut causes: Vec<Fault>) -> Option<Fault> {
        causes.dedup();
        if causes.len() <= 1 {
            return causes.pop();
        }
        Some(self.derive(causes))
    }

    /// A new fault that only follows from `causes`.
    pub fn derive(&mut self, causes: Vec<Fault>) -> Fault {
        self.0.push((None, causes));
        Fault(self.0.len() - 1)
    }

    /// Fails with all that led to `faults`, if there are any.
    pub fn report(&self, faults: impl IntoIterator<Item = Fault>) -> Result<()> {
        /// Further nodes with the same fault tell nothing new.
        const MOST_ALIKE: usize = 3;

        let causes = |index: usize| self.0[index].1.iter().map(|cause| cause.0);
        let reached = order::needed(self.0.len(), faults.into_iter().map(|fault| fault.0), causes);
        let (mut refusals, mut counts) = (Refusals::default(), HashMap::<_, usize>::new());
        for Unsupported { node, reason } in reached.into_iter().filter_map(|index| self.0[index].0.as_ref()) {
            if *counts.entry(reason).and_modify(|count| *count += 1).or_default() < MOST_ALIKE {
                refusals.add(node, reason);
            }
        }
        refusals.finish()
    }
}
