//! The loops of TensorFlow 1, rewritten as `While` nodes.
//!
//! Each loop is a frame that tensors come into through `Enter` and leave through `Exit`. A variable of the loop
//! goes round `Merge`, `Switch` and `NextIteration`.

use std::collections::{BTreeSet, HashMap, HashSet};

use bytes::Bytes;

use super::super::body::{node_of, readers};
use super::super::proto::{self, Argument, Callee, Definition, Function, Node, Setting};
use crate::limits::CALL_DEPTH;

struct Frame {
    parent: Option<usize>,
    depth: usize,
    nodes: Vec<Node>,
}

/// The operator of `node`, without the prefix of the kinds that pass references.
fn kind(node: &Node) -> &str {
    node.operator.strip_prefix("Ref").unwrap_or(&node.operator)
}

/// Rewrites the loops of `graph` and of its functions. An incomplete one is left for the walk to refuse.
pub fn rewrite(graph: &mut proto::Graph) {
    let mut made = Vec::new();
    let functions = &mut graph.library.get_or_insert_default().functions;
    for nodes in functions.iter_mut().map(|function| &mut function.nodes).chain([&mut graph.nodes]) {
        if nodes.iter().any(|node| kind(node) == "Enter") {
            rewrite_nodes(nodes, &mut made);
        }
    }
    functions.append(&mut made);
}

fn rewrite_nodes(nodes: &mut Vec<Node>, made: &mut Vec<Function>) {
    let (places, mut frames) = find_frames(nodes);
    for (node, place) in std::mem::take(nodes).into_iter().zip(places) {
        place.map_or(&mut *nodes, |frame| &mut frames[frame].nodes).push(node);
    }
    // A frame is found after its parent.
    while let Some(frame) = frames.pop() {
        let outside = outline(&frame.nodes, made).unwrap_or(frame.nodes);
        frame.parent.map_or(&mut *nodes, |parent| &mut frames[parent].nodes).extend(outside);
    }
}

/// The frames, and the one that each node is in. `Enter` and `Exit` count as inside.
fn find_frames(nodes: &[Node]) -> (Vec<Option<usize>>, Vec<Frame>) {
    let readers = readers(nodes);
    let names: HashSet<_> = nodes.iter().map(|node| node.name.as_str()).collect();
    let is_source = |&index: &usize| !nodes[index].inputs.iter().any(|input| names.contains(node_of(input)));
    let mut open: Vec<(usize, Option<usize>)> =
        (0..nodes.len()).filter(is_source).map(|index| (index, None)).collect();
    let (mut frames, mut known) = (Vec::<Frame>::new(), HashMap::<(Option<usize>, Bytes), _>::new());
    let (mut places, mut depths) = (vec![None; nodes.len()], vec![None; nodes.len()]);
    while let Some((index, mut place)) = open.pop() {
        let node = &nodes[index];
        // Tools that strip control inputs leave constants outside, so the deepest input decides.
        let depth = place.map_or(0, |frame| frames[frame].depth);
        if depths[index] >= Some(depth) || depth > CALL_DEPTH {
            continue;
        }
        let name = node.setting("frame_name");
        if let ("Enter", Some(Setting::Text(name))) = (kind(node), name) {
            place = Some(*known.entry((place, name.clone())).or_insert_with(|| {
                frames.push(Frame { parent: place, depth: depth + 1, nodes: Vec::new() });
                frames.len() - 1
            }));
        }
        (places[index], depths[index]) = (place, Some(depth));
        let after = if kind(node) == "Exit" { place.and_then(|frame| frames[frame].parent) } else { place };
        open.extend(readers.get(node.name.as_str()).into_iter().flatten().map(|&reader| (reader, after)));
    }
    (places, frames)
}

/// Makes functions of a frame's `nodes`, and returns the nodes that stand for them outside.
fn outline(nodes: &[Node], made: &mut Vec<Function>) -> Option<Vec<Node>> {
    let named: HashMap<_, _> = nodes.iter().map(|node| (node.name.as_str(), node)).collect();
    let producer = |node: &Node, input: usize, of: &str| {
        named.get(node_of(node.inputs.get(input)?)).copied().filter(|producer| kind(producer) == of)
    };
    let either = |node: &Node, of: &str| producer(node, 0, of).or_else(|| producer(node, 1, of));
    let is_variable = |node: &&Node| kind(node) == "Merge" && either(node, "NextIteration").is_some();
    let variables: Vec<_> = nodes.iter().filter(is_variable).collect();
    let slots: HashMap<_, _> = variables.iter().map(|node| node.name.as_str()).zip(0..).collect();
    let goes_on = nodes.iter().find(|node| kind(node) == "LoopCond")?;
    let name = format!("{}/While", goes_on.name.trim_end_matches("/LoopCond"));

    let (mut inside, mut outside) = (Vec::new(), Vec::new());
    for node in nodes.iter().filter(|node| !is_variable(node)) {
        let retyped = |operator: &str, inputs| Node {
            name: node.name.clone(),
            operator: operator.into(),
            inputs,
            ..Node::default()
        };
        let controls = node.inputs.iter().filter(|input| input.starts_with('^')).cloned();
        match kind(node) {
            "Enter" => outside.push(retyped("RefIdentity", node.inputs.clone())),
            "Exit" => {
                let slot: usize = *slots.get(node_of(producer(node, 0, "Switch")?.inputs.first()?))?;
                outside.push(retyped("Identity", vec![format!("{name}:{slot}")]));
            }
            "Switch" if producer(node, 1, "LoopCond").is_some() => {
                // The body takes its second output, under whichever name.
                let always = format!("{name}/always");
                inside.push(retyped(
                    "Switch",
                    [node.inputs[0].clone(), always].into_iter().chain(controls).collect(),
                ));
            }
            "LoopCond" | "NextIteration" => inside.push(retyped("RefIdentity", node.inputs.clone())),
            _ => inside.push(node.clone()),
        }
    }
    let always = proto::Tensor {
        dtype: super::super::tensor::code("DT_BOOL")?,
        flags: vec![true],
        ..Default::default()
    };
    let attributes = [("value".into(), Setting::Tensor(always.into()).into())].into();
    inside.push(Node {
        name: format!("{name}/always"),
        operator: "Const".into(),
        inputs: Vec::new(),
        attributes,
    });

    // Whatever else it reads comes from outside, and is passed round unchanged.
    let own: HashSet<_> =
        inside.iter().chain(variables.iter().copied()).map(|node| node.name.as_str()).collect();
    let captured: BTreeSet<_> = inside
        .iter()
        .flat_map(|node| &node.inputs)
        .filter(|input| !own.contains(node_of(input)))
        .cloned()
        .collect();
    let (controls, captured): (Vec<_>, Vec<_>) =
        captured.into_iter().partition(|input| input.starts_with('^'));
    let around = |of: &str| {
        let names = variables.iter().map(|variable| Some(either(variable, of)?.name.clone()));
        names.chain(captured.iter().cloned().map(Some)).collect::<Option<Vec<_>>>()
    };
    let arguments: Vec<_> = variables.iter().map(|node| node.name.clone()).chain(captured.clone()).collect();
    let (inputs, results) = ([around("Enter")?, controls].concat(), around("NextIteration")?);
    let mut attributes = proto::Attributes::new();
    for (role, results) in [("cond", vec![goes_on.name.clone()]), ("body", results)] {
        // No name in a file has a space.
        let callee = Callee { name: format!("{name} {role} {}", made.len()), ..Callee::default() };
        made.push(function(&callee.name, &arguments, inside.clone(), results));
        attributes.insert(role.into(), Setting::Callee(callee).into());
    }
    outside.push(Node { name, operator: "While".into(), inputs, attributes });
    Some(outside)
}

fn function(name: &str, arguments: &[String], nodes: Vec<Node>, results: Vec<String>) -> Function {
    let argument = |name: &String| Argument { name: name.clone(), ..Argument::default() };
    let (inputs, outputs) =
        (arguments.iter().map(argument).collect(), results.iter().map(argument).collect());
    let results = results.into_iter().map(|result| (result.clone(), result)).collect();
    let definition = Definition { name: name.into(), inputs, outputs, attributes: Vec::new() };
    Function { definition, nodes, results, ..Function::default() }
}
