//! `If` and `Case`. The branch that a constant picks is inlined, and otherwise each becomes a graph for IF.

use super::super::Node;
use super::super::binding::{Binding, Slot};
use super::super::calls::Callee;
use super::super::walk::Walker;
use super::trace::{Passed, Traced, like};
use crate::graph::{Control, Graph, Operator, TensorType, Value, ValueId};
use crate::import::{invalid, refusal, require};
use crate::limits::CALL_DEPTH;
use crate::{Error, Result};

/// A scalar that says whether `value` is a number other than zero, or else whether it has elements.
pub fn truth(graph: &mut Graph, value: ValueId) -> Result<ValueId> {
    let Value { dtype, shape, .. } = graph[value];
    if !shape.is_empty() {
        return graph.booleans(&[], |_| shape.elements() > 0);
    }
    if dtype == TensorType::Bool {
        return Ok(value);
    }
    let zero = graph.filled(0, dtype, &[])?;
    graph.add(Operator::NotEqual, &[value, zero])
}

/// The [`truth`] of `predicate`, if it does not depend on the data.
pub fn known_truth(graph: &mut Graph, predicate: &Binding) -> Result<Option<bool>> {
    let truth = predicate.tensor().map(|value| truth(graph, value)).transpose()?;
    Ok(truth.and_then(|truth| Some(*graph[truth].data.as_ref()?.first()? != 0)))
}

pub fn uneven() -> Error {
    refusal("the data decides the shape of its result: make both branches give the same shape")
}

pub fn either(walker: &mut Walker, node: &Node, inputs: Vec<Binding>) -> Result<Slot> {
    let branches = [walker.callee(node.callee("then_branch")?)?, walker.callee(node.callee("else_branch")?)?];
    let mut inputs: Vec<_> = inputs.into_iter().map(|input| walker.dereference(input)).collect();
    require(!inputs.is_empty(), "it has no condition")?;
    let predicate = inputs.remove(0);
    let run =
        |walker: &mut _, branch: usize, arguments| Walker::call(walker, &branches[branch], arguments, "");
    choose(walker, predicate, inputs, &run).map(Slot::new)
}

pub fn case(walker: &mut Walker, node: &Node, inputs: Vec<Binding>) -> Result<Slot> {
    let branches =
        node.list("branches")?.into_iter().flat_map(|list| &list.callees).map(|callee| walker.callee(callee));
    let branches = branches.collect::<Result<Vec<_>>>()?;
    require(!branches.is_empty() && !inputs.is_empty(), "it has no branches, or no index")?;
    let inputs = inputs.into_iter().map(|input| walker.dereference(input)).collect();
    cases_from(walker, &branches, 0, inputs).map(Slot::new)
}

/// Runs the branch that the first of `inputs` names, which is not before `first`. The last is also the default.
fn cases_from<'m>(
    walker: &mut Walker<'m>,
    branches: &[Callee<'m>],
    mut first: usize,
    inputs: Vec<Binding>,
) -> Result<Vec<Binding>> {
    let (graph, last) = (&mut walker.scope.graph, branches.len() - 1);
    let known = inputs[0].tensor().and_then(|index| graph[index].integers()?.first().copied());
    if let Some(index) = known {
        first = usize::try_from(index).map_or(last, |index| index.min(last));
    }
    if known.is_some() || first == last {
        return walker.call(&branches[first], inputs[1..].to_vec(), "");
    }
    require(first < CALL_DEPTH, "it has too many branches")?;
    let mut predicate = inputs[0].clone();
    if let Binding::Tensor(index) = predicate {
        let (index, this) = (graph.reshape(index, &[])?, graph.scalar(first as i32));
        predicate = Binding::Tensor(graph.add(Operator::Equal, &[index, this])?);
    }
    choose(walker, predicate, inputs, &|walker, branch, arguments| match branch {
        0 => walker.call(&branches[first], arguments[1..].to_vec(), ""),
        _ => cases_from(walker, branches, first + 1, arguments),
    })
}

type Run<'a, 'm> = &'a dyn Fn(&mut Walker<'m>, usize, Vec<Binding>) -> Result<Vec<Binding>>;

/// The results of branch 0 if `predicate` holds, and else of branch 1.
fn choose<'m>(
    walker: &mut Walker<'m>,
    predicate: Binding,
    arguments: Vec<Binding>,
    run: Run<'_, 'm>,
) -> Result<Vec<Binding>> {
    if let Some(holds) = known_truth(&mut walker.scope.graph, &predicate)? {
        return run(walker, usize::from(!holds), arguments);
    }
    let (passed, mut branches) = loop {
        let passed = walker.pass_all(&arguments);
        let mut trace =
            |branch| walker.trace(&passed, |_| false, |walker, arguments| run(walker, branch, arguments));
        let branches = [trace(0)?, trace(1)?];
        let untracked: Vec<_> = branches.iter().flat_map(|branch| branch.untracked.clone()).collect();
        if untracked.is_empty() {
            break (passed, branches);
        }
        untracked.into_iter().for_each(|variable| walker.track(variable));
    };
    require(branches[0].results.len() == branches[1].results.len(), "its branches differ in their outputs")?;

    let all = |branch: &Traced| [&branch.results[..], &branch.contents].concat();
    let pairs = all(&branches[0]).into_iter().zip(all(&branches[1]));
    let (mut results, mut computed, mut outputs) = (Vec::new(), Vec::new(), [Vec::new(), Vec::new()]);
    for (position, (first, second)) in pairs.enumerate() {
        let result = match settled(walker, &predicate, &passed, &branches, [&first, &second]) {
            Some(result) => result,
            None => {
                computed.push(position);
                outputs
                    .iter_mut()
                    .zip([first.value, second.value])
                    .for_each(|(list, value)| list.extend(value));
                first.binding
            }
        };
        results.push(result);
    }
    if !computed.is_empty() {
        let predicate = predicate.tensor().ok_or_else(|| invalid("its condition is not a tensor"))?;
        branches.iter_mut().zip(&outputs).for_each(|(branch, outputs)| branch.prune(outputs.iter().copied()));
        let read: Vec<_> =
            (0..passed.len()).filter(|&at| branches.iter().any(|branch| branch.reads(at))).collect();
        let [then, otherwise] = branches;
        let types =
            outputs[0].iter().map(|&value| (then.graph[value].dtype, then.graph[value].shape)).collect();
        let then = walker.add_callee(then.finish(&read, &outputs[0]));
        let otherwise = walker.add_callee(otherwise.finish(&read, &outputs[1]));

        let graph = &mut walker.scope.graph;
        let mut operands = vec![truth(graph, predicate)?];
        operands.extend(read.iter().filter_map(|&position| passed[position].value));
        for (position, value) in
            computed.into_iter().zip(graph.control(Control::If { then, otherwise }, &operands, types)?)
        {
            results[position] = like(graph, &results[position], value)?;
        }
    }
    Ok(walker.settle(results))
}

/// The result that the branches give as `sides`, unless IF has to compute it.
fn settled(
    walker: &mut Walker,
    predicate: &Binding,
    passed: &[Passed],
    branches: &[Traced; 2],
    sides: [&Passed; 2],
) -> Option<Binding> {
    let values = sides[0].value.zip(sides[1].value);
    let argument = |branch: &Traced, value| branch.inputs.iter().position(|&input| input == Some(value));
    match values {
        Some((first, second))
            if let Some(position) = argument(&branches[0], first)
                && branches[1].inputs[position] == Some(second)
                && sides[0].binding.tensor().is_some() == passed[position].binding.tensor().is_some() =>
        {
            return Some(passed[position].binding.clone());
        }
        None if sides[0].value == sides[1].value && sides[0].binding == sides[1].binding => {
            return Some(sides[0].binding.clone());
        }
        _ => {}
    }
    let faults = [predicate, &sides[0].binding, &sides[1].binding].into_iter().filter_map(Binding::fault);
    if let Some(fault) = walker.faults.join(faults.collect()) {
        return Some(Binding::Refused(fault));
    }
    let values = values.map(|(first, second)| [&branches[0].graph[first], &branches[1].graph[second]]);
    match values.filter(|[first, second]| (first.dtype, first.shape) == (second.dtype, second.shape)) {
        Some([first, second]) if first.data.is_some() && first.data == second.data => {
            let constant = walker.scope.graph.add_value(first.clone());
            like(&walker.scope.graph, &sides[0].binding, constant).ok()
        }
        Some(_) => None,
        None => Some(walker.refuse(format!("the branch '{}'", walker.scope.graph.scope), uneven())),
    }
}
