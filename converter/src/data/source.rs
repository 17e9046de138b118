//! Which files hold the samples, and in which format.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::Path;

use walkdir::{DirEntry, WalkDir};

use super::numpy::{Archive, NPY_MAGIC, ZIP_MAGIC};
use super::part::{Form, Part, Request};
use super::{DataOptions, arrays, bail, images, sound, table};
use crate::files;

/// A kind of file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Format {
    Table,
    Arrays,
    Sound,
    Image,
}

impl Format {
    /// Recognizes a file from its first bytes.
    pub fn of_file(path: &Path) -> io::Result<Self> {
        let mut start = Vec::new();
        files::open(path)?.take(512).read_to_end(&mut start)?;
        let starts = |magics: &[&[u8]]| magics.iter().any(|magic| start.starts_with(magic));
        Ok(match () {
            () if starts(&[NPY_MAGIC, ZIP_MAGIC, b"PK\x05\x06"]) => Self::Arrays,
            () if starts(&[b"\x89PNG", b"\xff\xd8\xff"]) => Self::Image,
            () if starts(&[b"RIFF"]) => Self::Sound,
            () if starts(&[b"\xff\xfe", b"\xfe\xff"]) || !start.contains(&0) => Self::Table,
            () => bail!("this is not an .npy, .npz, PNG, JPEG, WAV or CSV file: convert it to one of those"),
        })
    }

    fn of_extension(extension: &str) -> Option<Self> {
        Some(match extension {
            "png" | "jpg" | "jpeg" | "jpe" | "jfif" => Self::Image,
            "wav" | "wave" => Self::Sound,
            "npy" | "npz" => Self::Arrays,
            "csv" | "tsv" => Self::Table,
            _ => return None,
        })
    }

    fn name(self) -> &'static str {
        match self {
            Self::Table => "CSV",
            Self::Arrays => "NumPy",
            Self::Sound => "WAV",
            Self::Image => "image",
        }
    }

    /// Fails if an option is set that would do nothing.
    pub fn check(self, options: &DataOptions) -> io::Result<()> {
        let timed = [Self::Table, Self::Arrays, Self::Sound];
        let uses: [(_, _, &[Self]); _] = [
            ("--resize", options.resize.is_some(), &[Self::Image]),
            ("--bgr", options.bgr, &[Self::Image]),
            ("--window", options.window.is_some(), &timed),
            ("--hop", options.hop.is_some(), &timed),
            ("--columns", !options.columns.is_empty(), &[Self::Table]),
            ("--skip-rows", options.skip_rows.is_some(), &[Self::Table]),
            ("--decimal", options.decimal.is_some(), &[Self::Table]),
            ("--sample-rate", options.sample_rate.is_some(), &[Self::Sound]),
            ("--features", options.features.is_some(), &[Self::Sound]),
            ("--label-column", options.label_column.is_some(), &[Self::Table, Self::Arrays]),
        ];
        match uses.iter().find(|(_, is_set, formats)| *is_set && !formats.contains(&self)) {
            Some((option, ..)) => bail!("{option} does not apply to {} files", self.name()),
            None => Ok(()),
        }
    }

    pub fn read(self, path: &Path, request: Request) -> io::Result<Part> {
        match self {
            Self::Table => table::read(path, request),
            Self::Arrays => arrays::read(Archive::open(path)?, request),
            Self::Sound => sound::read(path, request),
            Self::Image => images::read(path, request),
        }
    }

    /// The samples in a file, which is not decoded if that can be avoided.
    pub fn count(self, path: &Path, request: Request) -> io::Result<(usize, Option<Form>)> {
        match self {
            Self::Image => Ok((1, None)),
            Self::Sound => sound::count(path, request),
            Self::Table | Self::Arrays => self.read(path, request).map(|part| (part.len, part.form)),
        }
    }
}

/// The files of the format that a folder has most of.
#[derive(Debug)]
pub(super) struct Listing {
    pub format: Format,
    /// Relative to the folder, and sorted.
    pub files: Vec<Box<Path>>,
    /// Names the other files.
    pub note: Option<String>,
}

impl Listing {
    pub fn new(folder: &Path) -> io::Result<Self> {
        let (mut formats, mut extensions) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, usize>::new());
        let entries = WalkDir::new(folder).follow_links(true).into_iter();
        for entry in entries.filter_entry(|entry| entry.depth() == 0 || !is_litter(entry)) {
            let entry = entry?;
            if entry.file_type().is_file() {
                let path = entry.path().strip_prefix(folder).unwrap_or(entry.path());
                let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
                if let Some(format) = Format::of_extension(&extension) {
                    formats.entry(format).or_default().push(Box::<Path>::from(path));
                }
                *extensions.entry(extension).or_default() += 1;
            }
        }
        let chosen = formats.into_iter().max_by_key(|(_, files)| files.len());
        let taken = chosen.as_ref().map(|(format, _)| *format);
        extensions.retain(|extension, _| taken.is_none() || Format::of_extension(extension) != taken);
        let others = extensions.iter().map(|(extension, count)| match &extension[..] {
            "" => format!("{count} without an extension"),
            _ => format!("{count} .{}", extension.escape_debug()),
        });
        let others = Some(Vec::from_iter(others).join(", ")).filter(|others| !others.is_empty());
        let Some((format, mut files)) = chosen else {
            let others = others.map(|others| format!(", only {others}")).unwrap_or_default();
            bail!("the folder has no PNG, JPEG, WAV, .npy, .npz or CSV files{others}");
        };
        files.sort_unstable();
        let note = others.map(|others| format!("only the {} files are read, not {others}", format.name()));
        Ok(Self { format, files, note })
    }
}

/// Whether an operating system or an editor left it there.
fn is_litter(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy().to_lowercase();
    name.starts_with('.') || ["__macosx", "thumbs.db", "desktop.ini", "@eadir"].contains(&&name[..])
}
