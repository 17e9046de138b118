//! CSV files, with a sample or a time step in each row.

mod layout;
mod numbers;
mod order;
mod rows;

use std::io::{self, Write};
use std::path::Path;

use flatling_runtime::TensorType;
use layout::{Kind, Layout, is_comment};
use numbers::Numbers;
pub(super) use rows::{Row, Rows};

use super::bail;
use super::column::{Column, Store, spool};
use super::labels::Names;
use super::part::{Part, Request};

pub(super) fn read(path: &Path, request: Request) -> io::Result<Part> {
    let mut rows = Rows::open(path, request.options.decimal)?;
    let head = read_head(&mut rows, request.options.skip_rows.unwrap_or(0))?;
    let mut layout = Layout::new(&head, request.options.skip_rows)?;
    let (columns, windows) = layout.choose(request)?;
    let label = layout.label(request)?.filter(|_| request.wants_labels);
    let cells = head[layout.start..].iter().flat_map(|row| columns.iter().map(|&column| row.cell(column)));
    let mut numbers = Numbers::new(request.options.decimal, rows.delimiter, cells);

    let (mut copy, mut labels, mut len) = (spool(), Names::default(), 0);
    for row in head.into_iter().skip(layout.start).map(Ok).chain(rows) {
        let row = row?;
        // Logs that were joined repeat their header.
        if is_comment(&row) || row.cells == layout.header.cells {
            continue;
        }
        check(&row, &layout)?;
        for &column in &columns {
            match numbers.read(row.cell(column)) {
                Ok(value) => copy.write_all(&value.to_le_bytes())?,
                Err(reason) => bail!("line {}, column {}: {reason}", row.line, layout.describe(column)),
            }
        }
        if let Some(column) = label {
            labels.push(row.cell(column));
        }
        len += 1;
    }

    let store = Store::of_spool(copy)?;
    let mut start = 0;
    let inputs = request.inputs.iter().map(|input| {
        let column = Column::new(&input.name, TensorType::Float64, store.clone(), input.elements());
        let column = Column { start, stride: columns.len(), ..column };
        start += (input.elements() * size_of::<f64>()) as u64;
        column
    });
    let mut part = Part::new(inputs.collect(), len);
    if let Some(windows) = windows {
        (part, labels) = (windows.cut(part.columns.remove(0), len)?, labels.of_windows(windows));
    }
    let form = layout.form(&columns, request);
    Ok(Part { labels: label.map(|_| labels), notes: layout.notes, form, ..part })
}

/// The rows from which the layout is told. Of those to skip, only the last few are kept.
fn read_head(rows: &mut Rows, skip: usize) -> io::Result<Vec<Row>> {
    const ROWS: std::ops::Range<usize> = 8..100;
    const MOST_CELLS: usize = 20_000;
    let (mut head, mut cells) = (Vec::new(), 0);
    while head.len() < ROWS.start || head.len() < ROWS.end && cells < MOST_CELLS {
        let Some(row) = rows.next().transpose()? else { break };
        if row.line.saturating_add(2) > skip {
            cells += row.cells.len();
            head.push(row);
        }
    }
    Ok(head)
}

/// Refuses a row whose numbers would be read, but are not a sample's.
fn check(row: &Row, layout: &Layout) -> io::Result<()> {
    const SUMMARIES: [&str; 7] = ["total", "totals", "grand total", "subtotal", "sum", "average", "mean"];
    let (line, width) = (row.line, layout.kinds.len());
    let used = layout.kinds.iter().rposition(|&kind| kind == Kind::Numbers).map_or(0, |last| last + 1);
    if row.cells.len() > width || row.cells.len() < used {
        bail!("line {line} has {} cells, but the others have {width}: repair or remove it", row.cells.len());
    }
    if SUMMARIES.iter().any(|word| row.cell(0).trim_end_matches(':').eq_ignore_ascii_case(word)) {
        bail!("line {line} is a summary ('{}'), not a sample: remove it", row.cell(0));
    }
    Ok(())
}
