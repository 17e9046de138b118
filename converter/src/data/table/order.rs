//! What a table's header says about the order of its columns.

use std::collections::HashMap;

use super::layout::Layout;
use crate::data::part::{Form, Request, Slot};

impl Layout {
    /// Sorts `columns` by the inputs that they are named after, and notes any that look shuffled.
    pub fn arrange(&mut self, columns: &mut [usize], inputs: &[Slot]) {
        let owner = |&column: &usize| {
            let name = self.header.cell(column);
            let named = |name: &str| inputs.iter().position(|input| input.name.eq_ignore_ascii_case(name));
            named(name).or_else(|| named(numbered(name)?.0))
        };
        let is_filled = |(position, input): (usize, &Slot)| {
            columns.iter().filter(|column| owner(column) == Some(position)).count() == input.elements()
        };
        if inputs.len() > 1 && inputs.iter().enumerate().all(is_filled) {
            columns.sort_by_key(owner);
        }
        let mut latest = HashMap::new();
        let steps_back = |&column: &usize| {
            let (stem, number) = numbered(self.header.cell(column))?;
            let (before, greater) = latest.insert(stem, (column, number))?;
            (greater > number).then_some([before, column])
        };
        if let Some([first, second]) =
            columns.iter().find_map(steps_back).map(|pair| pair.map(|it| self.describe(it)))
        {
            self.notes.push(format!(
                "the columns are read in the file's order, with {first} before {second}: give the model's order with --columns"
            ));
        }
    }

    /// The names of the chosen `columns`, which the other files of a folder must have too.
    pub fn form(&self, columns: &[usize], request: Request) -> Option<Form> {
        let name = |column: usize| self.header.cell(column).to_lowercase();
        let found = format!("the columns {:?}", Vec::from_iter(columns.iter().copied().map(name)));
        // Columns that are chosen by number may be called anything, but the same names must not have moved.
        let named = if request.options.columns.is_empty() { 0 } else { self.header.cells.len() };
        let mut group = Vec::from_iter((0..named).map(name));
        group.sort_unstable();
        (!self.header.cells.is_empty()).then_some(Form {
            found,
            group,
            way: "name the model's with --columns",
        })
    }
}

/// The stem of a name such as `pixel_7` or `accZ`, and its place among those with that stem.
fn numbered(name: &str) -> Option<(&str, usize)> {
    let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let (stem, number) = match name[stem.len()..].parse() {
        Ok(number) => (stem, number),
        Err(_) => {
            (name.strip_suffix(['x', 'y', 'z', 'X', 'Y', 'Z'])?, usize::from(name.bytes().last()? | 0x20))
        }
    };
    Some((stem.trim_end_matches(['_', '-', '.', ' ']), number))
}
