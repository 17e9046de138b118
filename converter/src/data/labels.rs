//! The class of each sample.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use super::bail;
use super::column::decode;
use super::numpy::{Archive, Stored};
use super::part::Windows;
use super::source::Format;
use super::table::{Row, Rows};

/// The class of each sample.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Labels {
    /// Positions among the model's scores, if the data has classes.
    pub indices: Option<Vec<usize>>,
    /// How the classes were numbered, if the data leaves that open, or why what looked like labels is none.
    pub note: Option<String>,
}

/// Whether a column or an array with this name holds classes.
pub(super) fn is_usual_name(name: &str) -> bool {
    ["label", "labels", "class", "target", "targets"].iter().any(|usual| name.eq_ignore_ascii_case(usual))
}

/// Classes as the data spells them.
#[derive(Default)]
pub(super) struct Names {
    /// A position in `names` for each sample.
    ids: Vec<u32>,
    names: Vec<String>,
    known: HashMap<String, u32>,
    /// Whether they come from folders, which Keras and PyTorch number alphabetically even if they are numbers.
    pub are_folders: bool,
}

impl Names {
    pub fn push(&mut self, name: &str) {
        let id = self.known.get(name).copied().unwrap_or_else(|| {
            self.known.insert(name.into(), self.names.len() as u32);
            self.names.push(name.into());
            self.names.len() as u32 - 1
        });
        self.ids.push(id);
    }

    pub fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }

    pub fn append(&mut self, other: &Self) {
        other.ids.iter().for_each(|&id| self.push(&other.names[id as usize]));
    }

    /// Reads class numbers, or rows in which the greatest number marks the class.
    pub fn of_array(array: Stored) -> io::Result<Self> {
        let (len, mut names) = (array.shape.first().copied().unwrap_or(1), Self::default());
        let rows = array.into_rows()?;
        for row in 0..len {
            match decode(rows.dtype, &rows.read(row)?).as_deref() {
                Some([class]) => names.push(&class.to_string()),
                Some(scores) if are_shares(scores) => {
                    let best = (0..scores.len()).rev().max_by(|&a, &b| scores[a].total_cmp(&scores[b]));
                    names.push(&best.unwrap_or(0).to_string());
                }
                _ => bail!("the labels in '{}' are neither class numbers nor one-hot rows", rows.name),
            }
        }
        Ok(names)
    }

    /// Reads an array, or text with a class on each line. A line may start with the name of one of `files`.
    ///
    /// Each of those comes with the number of its samples.
    pub fn of_file(path: &Path, len: usize, files: &[(&Path, usize)]) -> io::Result<Self> {
        if Format::of_file(path)? == Format::Arrays {
            let mut archive = Archive::open(path)?;
            let usual = archive.names.iter().position(|name| is_usual_name(name) || name == "y");
            let Some(index) = usual.or((archive.names.len() == 1).then_some(0)) else {
                bail!("it has the arrays {:?}: call one 'labels'", archive.names);
            };
            return Self::of_array(archive.array(index)?);
        }
        let mut rows = Rows::open(path, None)?.peekable();
        let header = rows
            .next_if(|row| row.as_ref().is_ok_and(|row| row.cells.iter().any(|cell| is_usual_name(cell))));
        let column =
            header.transpose()?.and_then(|row| row.cells.iter().position(|cell| is_usual_name(cell)));
        let class = |row: &Row| row.cell(column.unwrap_or(row.cells.len() - 1)).to_owned();
        let mut names = Self::default();
        let has_files = matches!(rows.peek(), Some(Ok(row)) if row.cells.len() > 1) && !files.is_empty();
        if !has_files {
            rows.try_for_each(|row| row.map(|row| names.push(&class(&row))))?;
            // A line too many, whose word never comes again, is a header.
            if names.ids.len() == len + 1
                && !names.ids[1..].contains(&0)
                && index_of(&names.names[0]).is_none()
            {
                names.ids.remove(0);
            }
            return Ok(names);
        }
        let key = usize::from(column == Some(0));
        let listed = rows.map(|row| row.map(|row| (row.cell(key).replace('\\', "/"), class(&row))));
        let listed = listed.collect::<io::Result<HashMap<_, _>>>()?;
        for &(file, count) in files {
            let keys = [Some(file.as_os_str()), file.file_name(), file.file_stem()].into_iter().flatten();
            let Some(class) =
                keys.filter_map(|key| listed.get(&key.to_string_lossy().replace('\\', "/"))).next()
            else {
                bail!("no line starts with {}", file.display());
            };
            (0..count).for_each(|_| names.push(class));
        }
        Ok(names)
    }

    /// Gives each window the class that most of its time steps have, and of equals the latest.
    pub fn of_windows(self, windows: Windows) -> Self {
        let commonest = |ids: &[u32]| {
            let mut counts = HashMap::<_, usize>::new();
            ids.iter().for_each(|id| *counts.entry(id).or_default() += 1);
            ids.iter().copied().max_by_key(|id| counts[id])
        };
        let ids = self.ids.windows(windows.steps).step_by(windows.hop).filter_map(commonest).collect();
        Self { ids, ..self }
    }

    /// Numbers the classes of `len` samples: as in `classes`, or by themselves, or else alphabetically.
    pub fn resolve(self, len: usize, classes: &[String]) -> io::Result<Labels> {
        if self.ids.len() != len {
            bail!("there are {} labels for {len} samples", self.ids.len());
        }
        let mut used: Vec<_> = self.ids.clone();
        used.sort_unstable();
        used.dedup();
        let mut sorted: Vec<_> = used.iter().map(|&id| self.names[id as usize].clone()).collect();
        sorted.sort_unstable();
        let are_numbers = sorted.iter().all(|name| index_of(name).is_some());
        let mut note = None;
        if classes.is_empty() && !are_numbers {
            if let Some(name) = sorted
                .iter()
                .find(|name| name.is_empty() || name.parse::<f64>().is_ok() && index_of(name).is_none())
            {
                bail!("the label '{name}' is no class number: list the classes with --classes");
            }
            let (first, last) = (&sorted[0], sorted.len() - 1);
            note = Some(format!(
                "the classes are numbered alphabetically, from '{first}' as 0 to '{}' as {last}: if the model has others, list them with --classes",
                sorted[last]
            ));
        } else if classes.is_empty() && self.are_folders && !sorted.is_sorted_by_key(|name| index_of(name)) {
            note = Some("each folder's name is taken as its class number: if training sorted the names as text, list them in that order with --classes".into());
        }
        let order = if classes.is_empty() && !are_numbers { &sorted[..] } else { classes };
        let positions: HashMap<_, _> = order.iter().zip(0..).collect();
        let index = |&id: &u32| {
            let name = &self.names[id as usize];
            let Some(index) = positions.get(name).copied().or_else(|| index_of(name).filter(|_| are_numbers))
            else {
                bail!("the class '{name}' is not among --classes");
            };
            Ok(index)
        };
        Ok(Labels { indices: Some(self.ids.iter().map(index).collect::<io::Result<_>>()?), note })
    }
}

/// Whether `scores` are a one-hot row, or a smoothed one.
fn are_shares(scores: &[f64]) -> bool {
    scores.iter().all(|&score| score >= 0.0) && (scores.iter().sum::<f64>() - 1.0).abs() < 0.01
}

/// The class that a name such as `3` or `3.0` is the number of.
fn index_of(name: &str) -> Option<usize> {
    let number: f64 = name.replace(',', ".").parse().ok()?;
    (number >= 0.0 && number.fract() == 0.0).then_some(number as usize)
}
