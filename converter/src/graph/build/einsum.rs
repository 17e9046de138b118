//! Einstein summation, as transposes around matrix products.

use flatling_schema::options::BatchMatmulOptions;

use crate::Result;
use crate::graph::{Graph, Operator, Reduction, ValueId};

/// The name of an axis. Those of an ellipsis count from its end, so that they broadcast.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Label {
    Ellipsis(std::cmp::Reverse<usize>),
    Letter(char),
}

/// A value with a name for each axis.
#[derive(Clone)]
struct Term {
    value: ValueId,
    labels: Vec<Label>,
}

/// The labels of `text`, whose ellipsis, if it has one, stands for `hidden(letters)` axes.
fn parse(text: &str, hidden: impl Fn(usize) -> usize) -> Option<Vec<Label>> {
    let (before, after) = text.split_once("...").unwrap_or((text, ""));
    let hidden = if text.contains("...") { hidden(before.len() + after.len()) } else { 0 };
    let letter = |letter: char| letter.is_ascii_alphabetic().then_some(Label::Letter(letter));
    let ellipsis = (0..hidden).rev().map(|axis| Some(Label::Ellipsis(std::cmp::Reverse(axis))));
    before.chars().map(letter).chain(ellipsis).chain(after.chars().map(letter)).collect()
}

fn repeats(labels: &[Label]) -> bool {
    labels.iter().enumerate().any(|(index, label)| labels[..index].contains(label))
}

fn select(labels: &[Label], keep: impl Fn(&Label) -> bool) -> Vec<Label> {
    labels.iter().copied().filter(keep).collect()
}

impl Graph {
    /// NumPy's `einsum`. A product with a constant becomes FULLY_CONNECTED where it can.
    pub fn einsum(&mut self, equation: &str, operands: &[ValueId]) -> Result<ValueId> {
        let (terms, output) = self
            .parse_equation(&equation.replace(' ', ""), operands)
            .ok_or_else(|| self.invalid(format!("the equation '{equation}' does not fit its operands")))?;
        if terms.iter().any(|term| repeats(&term.labels)) {
            return Err(self.refuse(format!("the equation '{equation}' takes a diagonal")));
        }
        let mut result = terms[0].clone();
        for (index, term) in terms.iter().enumerate().skip(1) {
            let later = terms[index + 1..].iter().flat_map(|term| &term.labels);
            let mut needed = output.clone();
            for label in later {
                if !needed.contains(label) {
                    needed.push(*label);
                }
            }
            result = self.contract(result, term.clone(), &needed)?;
        }
        let result = self.sum_out(result, |label| output.contains(label))?;
        self.arrange(&result, &output)
    }

    fn parse_equation(&self, equation: &str, operands: &[ValueId]) -> Option<(Vec<Term>, Vec<Label>)> {
        let (inputs, output) = equation.split_once("->").map_or((equation, None), |(a, b)| (a, Some(b)));
        let term = |(text, &value): (&str, &ValueId)| {
            let rank = self[value].shape.len();
            let labels = parse(text, |letters| rank.saturating_sub(letters))?;
            (labels.len() == rank).then_some(Term { value, labels })
        };
        let terms: Vec<_> = inputs.split(',').zip(operands).map(term).collect::<Option<_>>()?;
        let all: Vec<_> = terms.iter().flat_map(|term| term.labels.clone()).collect();
        let is_hidden = |label: &Label| matches!(label, Label::Ellipsis(_));
        let mut implicit =
            select(&all, |label| is_hidden(label) || all.iter().filter(|other| *other == label).count() == 1);
        implicit.sort_unstable();
        implicit.dedup();
        let output = match output {
            Some(text) => parse(text, |_| select(&implicit, is_hidden).len())?,
            None => implicit,
        };
        let fits = inputs.split(',').count() == operands.len()
            && !repeats(&output)
            && output.iter().all(|label| all.contains(label));
        fits.then_some((terms, output))
    }

    fn size(&self, term: &Term, label: &Label) -> Option<usize> {
        term.labels.iter().position(|other| other == label).map(|axis| self[term.value].shape[axis])
    }

    fn sizes(&self, term: &Term, labels: &[Label]) -> Vec<usize> {
        labels.iter().filter_map(|label| self.size(term, label)).collect()
    }

    /// `term` with its axes in the order of `labels`.
    fn arrange(&mut self, term: &Term, labels: &[Label]) -> Result<ValueId> {
        let axis = |label| term.labels.iter().position(|other| other == label);
        self.transpose(term.value, &labels.iter().filter_map(axis).collect::<Vec<_>>())
    }

    /// `term` summed over the axes that are not to be kept.
    fn sum_out(&mut self, term: Term, keep: impl Fn(&Label) -> bool) -> Result<Term> {
        let labels = select(&term.labels, &keep);
        let summed = |&axis: &usize| !keep(&term.labels[axis]) && self[term.value].shape[axis] != 1;
        let axes: Vec<_> = (0..term.labels.len()).filter(summed).collect();
        let sum = self.reduce(Reduction::Sum, term.value, &axes, false)?;
        Ok(Term { value: self.reshape(sum, &self.sizes(&term, &labels))?, labels })
    }

    /// `term` without the axes that nothing else has, and those that broadcast against `other`.
    fn reduce_for(&mut self, term: Term, other: &Term, needed: &[Label]) -> Result<Term> {
        let kept = select(&term.labels, |label| match self.size(other, label) {
            Some(size) => size == 1 || self.size(&term, label) != Some(1),
            None => needed.contains(label),
        });
        self.sum_out(term, |label| kept.contains(label))
    }

    /// The product of two terms, summed over the axes that are not `needed`.
    fn contract(&mut self, left: Term, right: Term, needed: &[Label]) -> Result<Term> {
        let left = self.reduce_for(left, &right, needed)?;
        let mut right = self.reduce_for(right, &left, needed)?;
        let mut left = self.reduce_for(left, &right, needed)?;
        // Weights go on the right. So does the term with the last axis, which saves a transpose.
        let rank = |term: &Term, other: &Term| {
            let ends =
                needed.last().is_some_and(|last| term.labels.contains(last) && !other.labels.contains(last));
            (self[term.value].data.is_some(), ends)
        };
        if rank(&left, &right) > rank(&right, &left) {
            (left, right) = (right, left);
        }
        let having = |sides| {
            select(needed, |label| (left.labels.contains(label), right.labels.contains(label)) == sides)
        };
        let [batch, rows, columns] = [(true, true), (true, false), (false, true)].map(having);
        let summed = select(&left.labels, |label| !needed.contains(label));
        let shared = [&batch[..], &summed].concat();
        self.require(
            self.sizes(&left, &shared) == self.sizes(&right, &shared),
            "the operands' sizes differ",
        )?;

        let value = if batch.is_empty() && self[right.value].data.is_some() {
            let input = self.regroup(&left, &rows, &[&summed])?;
            let weights = self.regroup(&right, &[], &[&columns, &summed])?;
            self.dense(input, weights, None)?
        } else {
            let transpose_right = right.labels.last().is_some_and(|last| summed.contains(last));
            let matrix: [&[Label]; 2] =
                if transpose_right { [&columns, &summed] } else { [&summed, &columns] };
            // Runtimes take few batch axes.
            let (apart, merged): (&[Label], &[&[Label]]) =
                if batch.len() <= 2 { (&batch, &[]) } else { (&[], &[&batch]) };
            let inputs = [
                self.regroup(&left, apart, &[merged, &[&rows, &summed]].concat())?,
                self.regroup(&right, apart, &[merged, &matrix].concat())?,
            ];
            self.add(
                Operator::BatchMatmul(BatchMatmulOptions { transpose_right, ..Default::default() }),
                &inputs,
            )?
        };
        let dims =
            [self.sizes(&left, &batch), self.sizes(&left, &rows), self.sizes(&right, &columns)].concat();
        Ok(Term { value: self.reshape(value, &dims)?, labels: [batch, rows, columns].concat() })
    }

    /// `term` with an axis for each of `apart`, and then one for each group of `merged`.
    fn regroup(&mut self, term: &Term, apart: &[Label], merged: &[&[Label]]) -> Result<ValueId> {
        let arranged = self.arrange(term, &[apart, &merged.concat()].concat())?;
        let mut dims = self.sizes(term, apart);
        dims.extend(merged.iter().map(|group| self.sizes(term, group).iter().product::<usize>()));
        self.reshape(arranged, &dims)
    }
}
