//! The code blocks of a Markdown page.

/// Stands for any words in the results that a page shows.
const ANY: &str = "…";
/// How far a percentage may be off, since training differs from machine to machine.
const POINTS: f64 = 4.0;

pub struct Block<'a> {
    /// The number of its first line.
    pub line: usize,
    pub language: &'a str,
    /// What follows the language on that line, which readers do not see.
    pub note: &'a str,
    /// The last code span of the text before it.
    pub name: Option<&'a str>,
    pub body: &'a str,
}

pub fn blocks(page: &str) -> Vec<Block<'_>> {
    let (parts, mut line) = (Vec::from_iter(page.split("```")), 1);
    let blocks = parts.as_chunks().0.iter().map(|[prose, fenced]| {
        let (opening, body) = fenced.split_once('\n').unwrap_or_default();
        let (language, note) = opening.split_once(' ').unwrap_or((opening, ""));
        let first = line + prose.matches('\n').count();
        line = first + fenced.matches('\n').count();
        Block { line: first, language, note, name: prose.rsplit('`').nth(1), body }
    });
    blocks.collect()
}

/// The first line of `shown` that `printed` lacks, going through both in order.
pub fn first_missing<'a>(shown: &'a str, printed: &str) -> Option<&'a str> {
    let mut printed = printed.lines();
    shown.lines().find(|pattern| !printed.any(|line| fits(&words(pattern), &words(line))))
}

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

fn fits(pattern: &[&str], line: &[&str]) -> bool {
    let percent = |word: &str| word.split_once('%')?.0.parse::<f64>().ok();
    match (pattern, line) {
        ([ANY, rest @ ..], _) => (0..=line.len()).any(|skip| fits(rest, &line[skip..])),
        ([shown, rest @ ..], [word, line @ ..]) => {
            let is_near = percent(shown).zip(percent(word)).is_some_and(|(a, b)| (a - b).abs() <= POINTS);
            (shown == word || is_near) && fits(rest, line)
        }
        _ => pattern.is_empty() && line.is_empty(),
    }
}
