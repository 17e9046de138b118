//! Numbers as spreadsheets spell them.

use crate::error::quoted;

/// What stands in a cell for a number that is not there.
const MISSING: [&str; 8] = ["na", "n/a", "#n/a", "null", "none", "nil", "?", "-"];

/// The value of `cell` if `mark` is its decimal mark.
fn parse(cell: &str, mark: char) -> Option<f64> {
    const GROUPING: [char; 7] = ['.', ',', ' ', '\u{a0}', '\u{202f}', '\'', '’'];
    if (mark == '.' || !cell.contains('.'))
        && let Ok(value) = cell.parse()
    {
        return Some(value);
    }
    if let Some(truth) = ["false", "true"].iter().position(|word| cell.eq_ignore_ascii_case(word)) {
        return Some(truth as f64);
    }
    let cell = cell.replace('−', "-");
    let (whole, fraction) = cell.split_once(mark).unwrap_or((&cell, "0"));
    let groups: Vec<_> = whole.trim_start_matches(['-', '+']).split(GROUPING).collect();
    let is_grouped = (1..=3).contains(&groups[0].len())
        && !groups[0].starts_with('0')
        && groups[1..]
            .iter()
            .all(|group| group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit()));
    let has_digits = cell.contains(|letter: char| letter.is_ascii_digit());
    let spelled = format!("{}.{fraction}", whole.replace(GROUPING, ""));
    spelled.parse().ok().filter(|_| has_digits && (groups.len() == 1 || is_grouped))
}

/// Whether `cell` is a number with either decimal mark.
pub(super) fn is_number(cell: &str) -> bool {
    parse(cell, '.').or_else(|| parse(cell, ',')).is_some()
}

/// Whether `cell` is a number, or says that one is missing.
pub(super) fn is_numeric(cell: &str) -> bool {
    is_number(cell) || MISSING.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// Reads the numbers of one file, which all have the same decimal mark.
pub(super) struct Numbers {
    mark: Option<char>,
    /// Whether `1.234` may mean a thousand and more, as it does where semicolons part the cells.
    doubts_points: bool,
}

impl Numbers {
    /// Unless the mark is `stated`, it is that of the first of `cells` that can be read in only one way.
    pub fn new<'a>(stated: Option<char>, delimiter: u8, mut cells: impl Iterator<Item = &'a str>) -> Self {
        Self { mark: stated.or_else(|| cells.find_map(only_mark)), doubts_points: delimiter == b';' }
    }

    /// The value of `cell`, or why it has none.
    pub fn read(&mut self, cell: &str) -> Result<f64, String> {
        if self.mark.is_none() && cell.contains(['.', ',']) {
            self.mark = only_mark(cell).or((!self.doubts_points && !cell.contains(',')).then_some('.'));
            if self.mark.is_none() && is_number(cell) {
                return Err(format!(
                    "'{cell}' may have decimals or thousands: give the decimal mark with --decimal . or --decimal ,"
                ));
            }
        }
        let mark = self.mark.unwrap_or('.');
        match parse(cell, mark) {
            Some(value) if value.is_finite() => Ok(value),
            None if is_number(cell) => {
                Err(format!("'{cell}' does not have the file's decimal mark '{mark}'"))
            }
            _ if cell.is_empty() => Err("the cell is empty: fill it in, or remove the row".into()),
            _ => Err(format!("{} is not a number: repair it, or remove the row", quoted(cell))),
        }
    }
}

fn only_mark(cell: &str) -> Option<char> {
    match (parse(cell, '.'), parse(cell, ',')) {
        (Some(_), None) => Some('.'),
        (None, Some(_)) => Some(','),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_read_with_their_mark() {
        for (cell, mark, value) in [
            ("-1.5e-3", '.', Some(-0.0015)),
            ("−1,5E-03", ',', Some(-0.0015)),
            ("1,234.5", '.', Some(1234.5)),
            ("-1.234.567,5", ',', Some(-1_234_567.5)),
            ("1\u{a0}234", ',', Some(1234.0)),
            ("1'234.5", '.', Some(1234.5)),
            (",5", ',', Some(0.5)),
            ("TRUE", ',', Some(1.0)),
            ("1,5", '.', None),
            ("0.123", ',', None),
            ("01.02.2024", ',', None),
            ("", '.', None),
            ("-", '.', None),
            ("5%", '.', None),
        ] {
            assert_eq!(parse(cell, mark), value, "{cell}");
        }
    }
}
