//! Where a table's data starts, and which of its columns feed the model.

use std::io;

use super::numbers::{is_number, is_numeric};
use super::rows::Row;
use crate::data::part::{Request, Slot, Windows};
use crate::data::{bail, labels};
use crate::error::{listed, quoted};

/// What the first rows of a file show.
pub(super) struct Layout {
    /// The position of the first row of data among them.
    pub start: usize,
    /// Has no cells if the columns have no names.
    pub header: Row,
    /// One for each column.
    pub kinds: Vec<Kind>,
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Empty,
    Text,
    Numbers,
}

/// Whether a row is a remark, as loggers and `numpy.savetxt` write them.
pub(super) fn is_comment(row: &Row) -> bool {
    let Some(rest) = row.cell(0).strip_prefix('#') else { return false };
    // Spreadsheets start their errors with the same sign, and people their row numbers.
    let is_error = rest.ends_with(['!', '?', '#']) || is_numeric(row.cell(0));
    rest.is_empty() || rest.starts_with(' ') || !is_error && !row.cells.iter().any(|cell| is_number(cell))
}

impl Layout {
    pub fn new(head: &[Row], skip_rows: Option<usize>) -> io::Result<Self> {
        let numbers = |row: &Row| row.cells.iter().filter(|cell| is_numeric(cell)).count();
        let skipped = head.iter().take_while(|row| row.line <= skip_rows.unwrap_or(0)).count();
        let mut counts: Vec<_> = head[skipped..].iter().filter(|row| !is_comment(row)).map(numbers).collect();
        counts.retain(|&count| count > 0);
        counts.sort_unstable();
        let Some(&usual) = counts.get(counts.len() / 2) else { bail!("it has no rows of numbers") };
        let width = usual_width(head[skipped..].iter().filter(|row| !is_comment(row) && numbers(row) > 0));
        // A title may have a number or two. A row of data with a few bad cells must not pass for one.
        let is_data = |row: &Row| {
            let is_bare = row.cells.iter().all(|cell| cell.is_empty() || is_numeric(cell));
            let is_units = row.cells.iter().all(|cell| cell == "-" || !is_numeric(cell));
            let is_whole = row.cells.len() >= width && row.cells.iter().any(|cell| is_number(cell));
            !is_comment(row) && !is_units && (2 * numbers(row) >= usual || is_bare || is_whole)
        };
        let mut start = skipped;
        let mut notes = Vec::new();
        if skip_rows.is_none() {
            start = head.iter().position(is_data).unwrap_or(0);
            // Whatever stands above a header is no data.
            let is_header = |row: &Row| numbers(row) == 0 && row.cells.len() >= width && !is_comment(row);
            if let Some(header) = head.iter().take_while(|row| numbers(row) < usual).position(is_header) {
                start = header + head[header..].iter().position(is_data).unwrap_or(0);
            }
            start += usize::from(is_numbered_header(&head[start..], &mut notes));
        }
        let (above, rows) = head.split_at(start);
        let rows: Vec<_> = rows.iter().filter(|row| !is_comment(row)).collect();
        let header = above
            .iter()
            .map(|row| uncommented(row, width))
            .find(|row| row.cells.len() >= width && is_filled(row));
        let header = header.unwrap_or_default();
        // One number is enough, so that a column with bad cells is refused and not left out.
        let kind = |column: usize| match rows.iter().map(|row| row.cell(column)) {
            cells if cells.clone().any(is_number) => Kind::Numbers,
            cells if cells.clone().all(str::is_empty) => Kind::Empty,
            _ => Kind::Text,
        };
        Ok(Self { start, kinds: (0..width.max(header.cells.len())).map(kind).collect(), header, notes })
    }

    /// A column's name, or else its number.
    pub fn describe(&self, column: usize) -> String {
        match self.header.cell(column) {
            "" => (column + 1).to_string(),
            name => quoted(name),
        }
    }

    pub fn list(&self, columns: impl IntoIterator<Item = usize>) -> String {
        listed(columns.into_iter().map(|column| self.describe(column)))
    }

    /// The columns that a name, a number from 1 or a range of numbers stands for.
    fn find(&self, key: &str) -> io::Result<std::ops::Range<usize>> {
        let (names, key) = (&self.header.cells, key.trim());
        let named = names.iter().position(|name| name == key);
        if let Some(column) = named.or_else(|| names.iter().position(|name| name.eq_ignore_ascii_case(key))) {
            return Ok(column..column + 1);
        }
        let (first, last) = key.split_once('-').unwrap_or((key, key));
        match (first.parse::<usize>(), last.parse()) {
            (Ok(first @ 1..), Ok(last)) if first <= last && last <= self.kinds.len() => Ok(first - 1..last),
            _ => bail!("there is no column '{key}': the columns are {}", self.list(0..self.kinds.len())),
        }
    }

    /// The column of classes.
    pub fn label(&self, request: Request) -> io::Result<Option<usize>> {
        match &request.options.label_column {
            Some(key) => Ok(Some(self.find(key)?.start)),
            None => Ok(self.header.cells.iter().position(|name| labels::is_usual_name(name))),
        }
    }

    /// The columns that feed the model, and the windows that their rows are cut into if those are time steps.
    pub fn choose(&mut self, request: Request) -> io::Result<(Vec<usize>, Option<Windows>)> {
        let (options, label) = (request.options, self.label(request)?);
        let elements: usize = request.inputs.iter().map(Slot::elements).sum();
        let is_log = |columns: usize| match (options.window, request.inputs) {
            (Some(window), _) => window.get().checked_mul(columns) == Some(elements),
            (None, [input]) => (columns != elements || options.hop.is_some()) && has_axis_for(input, columns),
            _ => false,
        };
        let is_windowed = options.window.is_some() || options.hop.is_some();
        let fits = |columns: &[usize]| is_log(columns.len()) || !is_windowed && columns.len() == elements;

        let mut columns = Vec::new();
        for key in &options.columns {
            columns.extend(self.find(key)?);
        }
        let mut left_out = Vec::new();
        if columns.is_empty() {
            let is_named =
                |column| !self.header.cell(column).is_empty() || column == 0 && !self.header.cells.is_empty();
            let is_known =
                |column| Some(column) == label || is_named(column) && is_counter(self.header.cell(column));
            let filled = (0..self.kinds.len()).filter(|&column| self.kinds[column] != Kind::Empty);
            (columns, left_out) =
                filled.partition(|&column| self.kinds[column] == Kind::Numbers && !is_known(column));
            let text: Vec<_> = left_out.iter().copied().filter(|&column| !is_known(column)).collect();
            if !text.is_empty() {
                self.notes.push(format!("column {} holds text, and is left out", self.list(text)));
            }
            self.arrange(&mut columns, request.inputs);
        }
        if !fits(&columns) {
            let (count, names) = (columns.len(), self.list(columns));
            let inputs = Vec::from_iter(request.inputs.iter().map(Slot::to_string)).join(", and ");
            let (need, way) = match options.window {
                Some(window) => (format!("a window of {window} rows"), ""),
                None => ("a row".into(), ", or give --window if each row is a time step"),
            };
            let besides =
                if left_out.is_empty() { String::new() } else { format!(" besides {}", self.list(left_out)) };
            bail!(
                "it has {count} columns of values ({names}){besides}, but {inputs}, so {need} needs {elements} numbers: choose them with --columns{way}"
            );
        }
        let windows = || Windows::new(request.only_input("a log")?, columns.len(), options);
        let windows = is_log(columns.len()).then(windows).transpose()?;
        Ok((columns, windows))
    }
}

/// The median number of cells.
fn usual_width<'a>(rows: impl Iterator<Item = &'a Row>) -> usize {
    let mut widths: Vec<_> = rows.map(|row| row.cells.len()).collect();
    widths.sort_unstable();
    widths.get(widths.len() / 2).copied().unwrap_or(0)
}

/// Whether most cells have something in them, as a header's have and a padded title's have not.
fn is_filled(row: &Row) -> bool {
    let cells = row.cells.iter().skip_while(|cell| cell.is_empty());
    2 * cells.clone().filter(|cell| !cell.is_empty()).count() > cells.count()
}

fn uncommented(row: &Row, width: usize) -> Row {
    let mut row = row.clone();
    if is_comment(&row) {
        row.cells[0] = row.cells[0].trim_start_matches(['#', ' ']).into();
        row.cells.drain(..usize::from(row.cells[0].is_empty() && row.cells.len() > width));
    }
    row
}

/// Whether the first of `rows` is the header 0, 1, 2 that pandas gives columns without names.
fn is_numbered_header(rows: &[Row], notes: &mut Vec<String>) -> bool {
    let [first, second, ..] = rows else { return false };
    let has_index = first.cell(0).is_empty() && !second.cell(0).is_empty();
    let mut cells = &first.cells[usize::from(has_index)..];
    if cells.last().is_some_and(|name| labels::is_usual_name(name)) {
        cells = &cells[..cells.len() - 1];
    }
    if cells.len() < 2 || !cells.iter().enumerate().all(|(index, cell)| *cell == index.to_string()) {
        return false;
    }
    if cells.len() < first.cells.len() {
        return true;
    }
    let (line, is_header) = (first.line, second.cells.iter().all(|cell| cell.contains(['.', ','])));
    let (taken, other, skip) =
        if is_header { ("a header", "data", line - 1) } else { ("data", "a header", line) };
    notes.push(format!(
        "line {line} counts from 0, and is taken as {taken}: if it is {other}, use --skip-rows {skip}"
    ));
    is_header
}

/// Whether a column with this name tells when or where a row was taken, instead of what was measured.
fn is_counter(name: &str) -> bool {
    const NAMES: [&str; 16] = [
        "",
        "t",
        "ts",
        "time",
        "timestamp",
        "date",
        "datetime",
        "seconds",
        "ms",
        "millis",
        "micros",
        "index",
        "id",
        "unnamed",
        "sample",
        "step",
    ];
    const UNITS: [&str; 10] = ["s", "ms", "us", "µs", "ns", "sec", "utc", "stamp", "elapsed", "0"];
    let name = name.to_lowercase();
    let mut words = name.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
    let first = words.next().unwrap_or_default();
    NAMES.contains(&first) && words.all(|word| UNITS.contains(&word) && (word != "0" || first == "unnamed"))
}

/// Whether the input's shape says by itself that it takes time steps of `channels` values.
fn has_axis_for(input: &Slot, channels: usize) -> bool {
    match input.dims()[..] {
        [a, b] => a == channels || b == channels,
        [_] => channels == 1 && input.shape.len() > 2,
        _ => false,
    }
}
