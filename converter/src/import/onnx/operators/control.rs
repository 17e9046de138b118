//! Branches, loops and sequences, all of which are resolved when converting.

use super::super::walk::{Binding, Walker};
use super::arrays::concat;
use super::prelude::*;
use super::{Results, walking};
use crate::limits::{PASSES, Work};

pub(super) const OPERATORS: Family = &[
    walking("ConcatFromSequence", "axis new_axis", concat_sequence),
    walking("If", "else_branch then_branch", branch).limits(
        "If the condition depends on the data, both branches run, and their results must have equal shapes.",
    ),
    walking("Loop", "body", repeat).limits("It is unrolled, so its end must not depend on the data."),
    walking(
        "Scan",
        "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes scan_output_directions",
        scan,
    )
    .limits("It is unrolled."),
    walking("SequenceAt", "", |w, n| {
        let items = sequence(w, n)?;
        Ok(vec![Binding::Tensor(items[position(n, 1, items.len(), 0)?])])
    }),
    walking("SequenceConstruct", "", |_, n| Ok(vec![Binding::Sequence(n.inputs()?.into())])),
    walking("SequenceEmpty", "dtype", |_, _| Ok(vec![Binding::Sequence([].into())])),
    walking("SequenceErase", "", |w, n| {
        let mut items = sequence(w, n)?;
        items.remove(position(n, 1, items.len(), 0)?);
        Ok(vec![Binding::Sequence(items.into())])
    }),
    walking("SequenceInsert", "", |w, n| {
        let mut items = sequence(w, n)?;
        items.insert(position(n, 2, items.len(), 1)?, n.input(1)?);
        Ok(vec![Binding::Sequence(items.into())])
    }),
    walking("SequenceLength", "", |w, n| {
        Ok(vec![Binding::Tensor(w.graph.scalar(sequence(w, n)?.len() as i32))])
    }),
    walking("SplitToSequence", "axis keepdims", split_to_sequence),
];

fn check_repeats(count: usize) -> Result<()> {
    let reason =
        || refusal(format!("it repeats more than {PASSES} times: use an LSTM, GRU or RNN, or fewer steps"));
    if count > PASSES { Err(reason()) } else { Ok(()) }
}

fn is_refused(bindings: &[Binding]) -> bool {
    bindings.iter().any(|binding| matches!(binding, Binding::Refused))
}

fn all_refused<'m>(n: &Node) -> Results<'m> {
    Ok(vec![Binding::Refused; n.output_count()])
}

fn branch<'m>(walker: &mut Walker<'m>, n: &Node<'m>) -> Results<'m> {
    let branches = [n.subgraph("then_branch")?, n.subgraph("else_branch")?];
    if n.value(0)?.data.is_some() {
        return walker.inline(branches[usize::from(n.integer_at(0)? == 0)], Vec::new());
    }
    let (taken, otherwise) =
        (walker.inline(branches[0], Vec::new())?, walker.inline(branches[1], Vec::new())?);
    if is_refused(&taken) || is_refused(&otherwise) {
        return all_refused(n);
    }
    let condition = walker.graph.reshape(n.input(0)?, &[])?;
    let select = |(taken, otherwise)| {
        let (taken, otherwise) = (walker.tensor(taken)?, walker.tensor(otherwise)?);
        let [first, second] = [taken, otherwise].map(|value| &walker.graph[value]);
        if (first.shape, &first.scales) != (second.shape, &second.scales) {
            return Err(refusal(format!("the data decides the shape or scale of its result: {CUT_IT_OFF}")));
        }
        walker.graph.add(Operator::SelectV2, &[condition, taken, otherwise]).map(Binding::Tensor)
    };
    taken.iter().zip(&otherwise).map(select).collect()
}

/// Adds the results of one pass to the lists of `collected` ones.
fn collect(walker: &mut Walker, collected: &mut Vec<Vec<ValueId>>, results: &[Binding]) -> Result<()> {
    collected.resize(results.len(), Vec::new());
    collected
        .iter_mut()
        .zip(results)
        .try_for_each(|(list, result)| walker.tensor(result).map(|value| list.push(value)))
}

fn repeat<'m>(walker: &mut Walker<'m>, n: &Node<'m>) -> Results<'m> {
    let body = n.subgraph("body")?;
    let most = if n.optional(0).is_some() { n.integer_at(0)? } else { i64::MAX };
    let mut condition = n.optional(1).map_or_else(|| walker.graph.booleans(&[], |_| true), Ok)?;
    let mut carried: Vec<_> = (2..n.input_count()).map(|index| n.binding(index)).collect();
    require(body.outputs.len() > carried.len(), "its body has too few outputs")?;
    let mut collected = Vec::new();
    for pass in 0..most {
        match walker.graph[condition].data.as_deref() {
            Some([0]) => break,
            Some(_) => check_repeats(pass as usize + 1)?,
            None => {
                return Err(refusal("the data decides when it ends: export with a fixed number of passes"));
            }
        }
        let counters = [walker.graph.scalar(pass as i32), condition].map(Binding::Tensor);
        let results = walker.inline(body, [&counters[..], &carried].concat())?;
        if is_refused(&results) {
            return all_refused(n);
        }
        // Without a condition of its own, a loop does not heed its body's.
        if n.optional(1).is_some() {
            condition = walker.tensor(&results[0])?;
        }
        let (next, emitted) = results[1..].split_at(carried.len());
        collect(walker, &mut collected, emitted)?;
        carried = next.to_vec();
    }
    let stacked = collected.iter().map(|list| walker.graph.stack(list, 0).map(Binding::Tensor));
    carried.into_iter().map(Ok).chain(stacked).collect()
}

fn scan<'m>(walker: &mut Walker<'m>, n: &Node<'m>) -> Results<'m> {
    let body = n.subgraph("body")?;
    let states = n
        .input_count()
        .checked_sub(n.count("num_scan_inputs")?)
        .filter(|&states| states <= body.outputs.len());
    let states = states.filter(|_| n.opset >= 9).ok_or_else(|| invalid("its inputs do not fit its body"))?;
    let setting = |name, index: usize| {
        Ok::<_, crate::Error>(*n.integer_list(name)?.and_then(|list| list.get(index)).unwrap_or(&0))
    };
    let mut scanned = Vec::new();
    for index in states..n.input_count() {
        let axis = n.shape(index)?.axis(setting("scan_input_axes", index - states)?)?;
        check_repeats(n.shape(index)?[axis])?;
        let mut items = walker.graph.unstack(n.input(index)?, axis)?;
        if setting("scan_input_directions", index - states)? != 0 {
            items.reverse();
        }
        scanned.push(items);
    }
    require(scanned.iter().all(|items| items.len() == scanned[0].len()), "its inputs differ in length")?;

    let (mut carried, mut collected) =
        ((0..states).map(|index| n.binding(index)).collect::<Vec<_>>(), Vec::new());
    for pass in 0..scanned[0].len() {
        carried.extend(scanned.iter().map(|items| Binding::Tensor(items[pass])));
        carried = walker.inline(body, carried)?;
        if is_refused(&carried) {
            return all_refused(n);
        }
        collect(walker, &mut collected, &carried.split_off(states))?;
    }
    for (index, mut list) in collected.into_iter().enumerate() {
        if setting("scan_output_directions", index)? != 0 {
            list.reverse();
        }
        carried.push(Binding::Tensor(stack(&mut walker.graph, &list, setting("scan_output_axes", index)?)?));
    }
    Ok(carried)
}

fn stack(g: &mut Graph, items: &[ValueId], axis: i64) -> Result<ValueId> {
    let &first = items.first().ok_or_else(|| invalid("it has nothing to join"))?;
    g.stack(items, node::axes(&[axis], g[first].shape.len() + 1)?[0])
}

/// A copy of the first input.
fn sequence(walker: &Walker, n: &Node) -> Result<Vec<ValueId>> {
    match n.binding(0) {
        Binding::Sequence(items) => {
            walker.graph.budget.spend(Work::Letters(items.len())).map(|()| items.to_vec())
        }
        _ => Err(invalid("its first input is not a sequence")),
    }
}

/// The position that the input at `index` gives among `len` items and `beyond` more, or else the last.
fn position(n: &Node, index: usize, len: usize, beyond: i64) -> Result<usize> {
    let len = len as i64;
    let at = if n.optional(index).is_some() { n.integer_at(index)? } else { len + beyond - 1 };
    require((-len..len + beyond).contains(&at), "its position is outside the sequence")?;
    Ok(if at < 0 { at + len } else { at } as usize)
}

fn concat_sequence<'m>(walker: &mut Walker<'m>, n: &Node<'m>) -> Results<'m> {
    let join = if n.flag("new_axis", false)? { stack } else { concat };
    let items = sequence(walker, n)?;
    Ok(vec![Binding::Tensor(join(&mut walker.graph, &items, n.required_integer("axis")?)?)])
}

fn split_to_sequence<'m>(walker: &mut Walker<'m>, n: &Node<'m>) -> Results<'m> {
    let (g, input, axis) = (&mut walker.graph, n.input(0)?, n.axis(0)?);
    let (len, is_given) = (n.shape(0)?[axis], n.optional(1).is_some());
    let sizes = if is_given && !n.shape(1)?.is_empty() {
        node::sizes(&n.integers(1)?)?
    } else {
        let size = if is_given { node::size(n.integer_at(1)?)?.max(1) } else { 1 };
        check_repeats(len.div_ceil(size))?;
        tabulate(len.div_ceil(size), |part| size.min(len - part * size))?
    };
    check_repeats(sizes.len())?;
    let items = if is_given || n.flag("keepdims", true)? {
        g.split(input, axis, &sizes)?
    } else {
        g.unstack(input, axis)?
    };
    Ok(vec![Binding::Sequence(items.into())])
}
