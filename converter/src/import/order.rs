//! Which of a source's nodes its results need, and in what order.

/// The nodes that `roots` need, out of `len`, each after those that it `reads`.
///
/// The source's order is kept wherever it can run. In a cycle, one node comes before one that it reads.
pub(super) fn needed<I: IntoIterator<Item = usize>>(
    len: usize,
    roots: impl IntoIterator<Item = usize>,
    reads: impl Fn(usize) -> I,
) -> Vec<usize> {
    let (mut is_waiting, mut open) = (vec![false; len], Vec::from_iter(roots));
    while let Some(index) = open.pop() {
        if !std::mem::replace(&mut is_waiting[index], true) {
            open.extend(reads(index));
        }
    }
    let mut ordered = Vec::new();
    let mut stack: Vec<_> = (0..len).rev().map(|index| (index, false)).collect();
    while let Some((index, is_ready)) = stack.pop() {
        if is_ready {
            ordered.push(index);
        } else if std::mem::take(&mut is_waiting[index]) {
            stack.push((index, true));
            stack.extend(reads(index).into_iter().map(|read| (read, false)));
        }
    }
    ordered
}
