//! The files that belong to a model. It must not pull any other file of its user's into the converted one.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use bytes::Bytes;

use super::invalid;
use crate::files::folder_of;
use crate::limits::Budget;
use crate::{Error, Result, read_file};

/// Where the further files of a model may be.
pub(super) struct Folder<'a> {
    model: &'a Path,
    pub budget: &'a Budget,
    /// The files that the budget has been extended for.
    seen: HashSet<PathBuf>,
}

impl<'a> Folder<'a> {
    /// The folder of the file `model`.
    pub fn of(model: &'a Path, budget: &'a Budget) -> Self {
        Self { model, budget, seen: HashSet::new() }
    }

    /// The real path and the length of the file that the model calls `name`.
    ///
    /// If the model is a link, others may lead to the folder that it really is in, as in a Hugging Face cache.
    pub fn locate(&mut self, name: &Path) -> Result<(PathBuf, u64)> {
        let fail = |reason: &str| invalid(format!("'{}' {reason}", name.display()));
        let outside = || fail("is outside the model's folder: copy it there, and do not link to it");
        if !name.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            return Err(outside());
        }
        let unreadable = |reason| fail(&format!("cannot be read ({reason}): put it beside the model"));
        let named = folder_of(self.model).canonicalize().map_err(unreadable)?;
        let path = named.join(name).canonicalize().map_err(unreadable)?;
        let is_with_model = |model: PathBuf| path.starts_with(folder_of(&model));
        if !path.starts_with(&named) && !self.model.canonicalize().is_ok_and(is_with_model) {
            return Err(outside());
        }
        let metadata = path.metadata().map_err(Error::io("read", &path))?;
        if !metadata.is_file() {
            return Err(fail("is not a regular file"));
        }
        if self.seen.insert(path.clone()) {
            self.budget.extend(metadata.len());
        }
        Ok((path, metadata.len()))
    }

    /// All of the file that the model calls `name`.
    pub fn read(&mut self, name: &Path) -> Result<Bytes> {
        let bytes = self.budget.hold(read_file(&self.locate(name)?.0)?.into());
        self.budget.check().map(|()| bytes)
    }
}
