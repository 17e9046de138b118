//! Errors. Each names its cause and, where there is one, the way out.

use std::borrow::Borrow;
use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use crate::graph::Model;

/// The result of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a conversion, or reading data, failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read or written.
    #[error("cannot {action} {}: {reason}", path.display())]
    Io {
        /// "read" or "write".
        action: &'static str,
        /// The file.
        path: PathBuf,
        /// What the system said.
        reason: io::Error,
    },
    /// The source is damaged, or does not fit the options.
    #[error("{0}")]
    Source(String),
    /// The source has nodes that cannot be converted faithfully.
    #[error("{}", list(.0))]
    Unsupported(Vec<Unsupported>),
    /// A node's operands do not fit its operator.
    #[error("{node}: {cause}")]
    Node {
        /// The node's name, its operator and its inputs' shapes.
        node: String,
        /// What is wrong.
        cause: flatling_runtime::Cause,
    },
    /// Calibration or input data is damaged, or does not fit the model.
    #[error("{0}")]
    Data(String),
    /// The runtime refused a model.
    #[error(transparent)]
    Runtime(#[from] flatling_runtime::Error),
}

/// A node that cannot be converted.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Unsupported {
    /// Its name and kind, as the source has them.
    pub node: String,
    /// Why, and what to do instead.
    pub reason: String,
}

impl Unsupported {
    /// Both may quote the source, whose names can be of any length.
    pub(crate) fn new(node: impl Into<String>, reason: impl Into<String>) -> Self {
        const LONGEST: usize = 600;
        Self { node: shortened(&node.into(), LONGEST), reason: shortened(&reason.into(), LONGEST) }
    }
}

/// Collects the nodes that cannot be converted, so that one error lists them all.
#[derive(Debug, Default)]
pub struct Refusals(Vec<Unsupported>);

impl Refusals {
    /// Notes a node, once however often it is met.
    pub fn add(&mut self, node: impl Into<String>, reason: impl Into<String>) {
        self.0.push(Unsupported::new(node, reason));
    }

    /// The value of `result`, or `None` if it is a refusal, which is noted. Other errors are passed on.
    pub fn attempt<T>(&mut self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(Error::Unsupported(nodes)) => {
                self.0.extend(nodes);
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    /// Fails if any node was noted.
    pub fn finish(mut self) -> Result<()> {
        let mut seen = HashSet::new();
        self.0.retain(|node| seen.insert(node.clone()));
        if self.0.is_empty() { Ok(()) } else { Err(Error::Unsupported(self.0)) }
    }
}

fn list(nodes: &[Unsupported]) -> String {
    const MOST_LISTED: usize = 100;

    if let [Unsupported { node, reason }] = nodes {
        return format!("cannot convert {node}: {reason}");
    }
    let lines =
        nodes.iter().take(MOST_LISTED).map(|Unsupported { node, reason }| format!("\n  {node}: {reason}"));
    let rest = if nodes.len() > MOST_LISTED { "\n  ..." } else { "" };
    format!("cannot convert {} nodes:{}{rest}", nodes.len(), String::from_iter(lines))
}

/// `names` for a message, of which there may be thousands.
pub(crate) fn listed<S: Borrow<str>>(names: impl IntoIterator<Item = S>) -> String {
    const MOST_LISTED: usize = 24;

    let mut names = names.into_iter();
    let first = Vec::from_iter(names.by_ref().take(MOST_LISTED));
    match names.count() {
        _ if first.is_empty() => "none".into(),
        0 => first.join(", "),
        rest => format!("{} and {rest} more", first.join(", ")),
    }
}

/// `text` with no more than its first `letters`.
pub(crate) fn shortened(text: &str, letters: usize) -> String {
    text.char_indices().nth(letters).map_or_else(|| text.into(), |(end, _)| format!("{}...", &text[..end]))
}

/// A piece of a file as a message quotes it.
pub(crate) fn quoted(text: &str) -> String {
    format!("'{}'", shortened(text, 40).escape_debug())
}

impl From<flatling_runtime::Cause> for Error {
    fn from(cause: flatling_runtime::Cause) -> Self {
        Self::Runtime(cause.into())
    }
}

impl From<flatling_schema::ReadError> for Error {
    fn from(error: flatling_schema::ReadError) -> Self {
        Self::Runtime(error.into())
    }
}

impl Error {
    pub(crate) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |reason| Self::Io { action, path: path.to_owned(), reason }
    }

    pub(crate) fn unsupported(node: impl Into<String>, reason: impl Into<String>) -> Self {
        Self::Unsupported(vec![Unsupported::new(node, reason)])
    }

    /// Puts the source's name in place of an operator's position in the exported `model`.
    pub(crate) fn named_by(self, model: &Model) -> Self {
        if let Self::Runtime(flatling_runtime::Error { cause, subgraph, operator: Some(site), .. }) = self
            && let Some(graph) = model.graphs.get(usize::from(subgraph))
            && let Some(node) = graph.nodes().nth(site.index as usize)
        {
            return Self::Node { node: graph.describe(node), cause };
        }
        self
    }
}
