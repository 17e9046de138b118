//! Variables. One that nothing assigns is a constant. Any other is read when an invocation starts, and written when
//! it ends; in between the walk knows what it holds.

use std::borrow::Cow;
use std::collections::HashMap;

use super::faults::Fault;
use super::proto::{self, Setting};
use super::structure::one;
use super::walk::{Binding, Slot, Walker};
use super::{Node, Operands, operators, tensor};
use crate::Result;
use crate::graph::{Shape, Value};
use crate::import::{invalid, refusal};

pub(super) const OPERATORS: &[&str] = &[
    "Variable",
    "VariableV2",
    "VarHandleOp",
    "ReadVariableOp",
    "VariableShape",
    "VarIsInitializedOp",
    "IsVariableInitialized",
    "ResourceGather",
    "ResourceGatherNd",
    "Assign",
    "AssignAdd",
    "AssignSub",
    "AssignVariableOp",
    "AssignAddVariableOp",
    "AssignSubVariableOp",
    "DisableCopyOnRead",
];

/// Names one of the [`Variables`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Variable(usize);

pub(super) struct Record {
    pub name: String,
    /// The name of the first node that declares it.
    pub node: String,
    /// What it holds at first.
    pub initial: Result<Value, Fault>,
    /// Whether the source has contents for it.
    pub is_saved: bool,
    /// Its type and shape, if its node has them in full.
    pub declared: Option<Value>,
}

pub(super) struct Variables<'m> {
    saved: &'m HashMap<String, proto::Tensor>,
    known: HashMap<String, Variable>,
    records: Vec<Record>,
}

impl<'m> Variables<'m> {
    pub fn new(saved: &'m HashMap<String, proto::Tensor>) -> Self {
        Self { saved, known: HashMap::new(), records: Vec::new() }
    }
}

impl std::ops::Index<Variable> for Variables<'_> {
    type Output = Record;

    fn index(&self, variable: Variable) -> &Record {
        &self.records[variable.0]
    }
}

impl std::ops::IndexMut<Variable> for Variables<'_> {
    fn index_mut(&mut self, variable: Variable) -> &mut Record {
        &mut self.records[variable.0]
    }
}

pub(super) fn is_variable(node: &proto::Node) -> bool {
    OPERATORS[..3].contains(&node.operator.as_str())
}

/// What identifies the variable that `node` declares.
pub(super) fn name_of(node: &proto::Node) -> &str {
    /// TensorFlow's name for a variable that is shared with no other node.
    const ANONYMOUS: &str = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

    let shared = match node.attributes.get("shared_name").and_then(|attribute| attribute.setting.as_ref()) {
        Some(Setting::Text(name)) => str::from_utf8(name).ok(),
        _ => None,
    };
    shared.filter(|name| !["", ANONYMOUS].contains(name)).unwrap_or(&node.name)
}

impl Walker<'_> {
    /// What `variable` holds by now.
    pub fn read(&mut self, variable: Variable) -> Binding {
        let scope = &mut self.scope;
        let freeze = || match &self.variables[variable].initial {
            Ok(value) => Binding::Tensor(scope.graph.add_value(value.clone())),
            Err(fault) => Binding::Refused(*fault),
        };
        scope
            .contents
            .get(&variable)
            .unwrap_or_else(|| scope.frozen.entry(variable).or_insert_with(freeze))
            .clone()
    }

    /// Counts `variable` among those that may change.
    pub fn track(&mut self, variable: Variable) {
        let contents = self.read(variable);
        self.scope.contents.insert(variable, contents);
    }

    /// `binding`, or what it holds if it refers to a variable.
    pub fn dereference(&mut self, binding: Binding) -> Binding {
        if let Binding::Reference(variable) = binding { self.read(variable) } else { binding }
    }

    /// Gives up on the variables that a node which cannot be converted may have changed.
    pub fn spoil(&mut self, operator: &str, inputs: &[Binding], fault: Fault) {
        let updates = ["Assign", "Apply", "Scatter", "CountUpTo"].iter().any(|word| operator.contains(word));
        let only_reads = OPERATORS.contains(&operator) && !updates;
        for input in inputs {
            match *input {
                Binding::Resource(variable) if !only_reads => {
                    self.scope.contents.insert(variable, Binding::Refused(fault))
                }
                Binding::Reference(variable) if updates => {
                    self.scope.contents.insert(variable, Binding::Refused(fault))
                }
                _ => None,
            };
        }
    }

    fn declare(&mut self, node: &Node, source: &proto::Node) -> Result<Variable> {
        let name = name_of(source);
        if let Some(&variable) = self.variables.known.get(name) {
            return Ok(variable);
        }
        let saved = self.variables.saved.get(name);
        let initial = match saved {
            Some(tensor) if tensor.dtype != 0 => {
                tensor::load(tensor).map(|value| Value { name: name.into(), ..value })
            }
            Some(_) => Err(invalid("the checkpoint has no numbers for it: save the model again")),
            None => Err(invalid("its value is not in the source: freeze the graph, or convert a SavedModel")),
        };
        let initial =
            initial.map_err(|error| self.faults.add(format!("the variable '{name}'"), error, Vec::new()));
        let dims =
            node.declared_shape("shape")?.and_then(|dims| dims.into_iter().collect::<Option<Vec<_>>>());
        let dtype = node.type_code("dtype")?.and_then(|code| tensor::dtype(code).ok());
        let declared =
            dtype.zip(dims).and_then(|(dtype, dims)| Some(Value::new(dtype, Shape::new(dims).ok()?)));
        let (variable, node) = (Variable(self.variables.records.len()), source.name.clone());
        self.variables.records.push(Record {
            name: name.into(),
            node,
            initial,
            is_saved: saved.is_some(),
            declared,
        });
        self.variables.known.insert(name.into(), variable);
        Ok(variable)
    }
}

pub(super) fn translate(
    walker: &mut Walker,
    node: &Node,
    source: &proto::Node,
    inputs: Vec<Binding>,
) -> Result<Slot> {
    let variable = match (node.operator, inputs.first()) {
        ("VarHandleOp", _) => return Ok(one(Binding::Resource(walker.declare(node, source)?))),
        ("Variable" | "VariableV2", _) => return Ok(one(Binding::Reference(walker.declare(node, source)?))),
        (_, Some(&(Binding::Resource(variable) | Binding::Reference(variable)))) => variable,
        // Freezing replaces a handle with a constant, and does not always replace what reads it.
        ("ReadVariableOp", Some(tensor @ Binding::Tensor(_))) => return Ok(one(tensor.clone())),
        (_, Some(refused @ Binding::Refused(_))) => return Ok(Slot::all(refused.clone())),
        _ => return Err(refusal("it uses a variable that was frozen: choose outputs that do not need it")),
    };
    let operand = inputs.get(1).map(|input| walker.dereference(input.clone()));
    let result = match (node.operator, operand) {
        ("VarIsInitializedOp" | "IsVariableInitialized", _) => {
            Binding::Tensor(walker.scope.graph.booleans(&[], |_| true)?)
        }
        ("ReadVariableOp" | "DisableCopyOnRead", _) => walker.read(variable),
        ("Assign" | "AssignVariableOp", Some(operand)) => operand,
        (_, operand) => {
            let operands: Vec<_> = [walker.read(variable)].into_iter().chain(operand).collect();
            match walker.faults.join(operands.iter().filter_map(Binding::fault).collect()) {
                Some(fault) => Binding::Refused(fault),
                None => compute(walker, node, &operands)?,
            }
        }
    };
    if !node.operator.starts_with("Assign") {
        return Ok(one(result));
    }
    walker.scope.contents.insert(variable, result);
    Ok(one(Binding::Reference(variable)))
}

/// What `node` computes from a variable's contents and its other input.
fn compute(walker: &mut Walker, node: &Node, operands: &[Binding]) -> Result<Binding> {
    let graph = &mut walker.scope.graph;
    let mut operands: Vec<_> = operands.iter().map_while(Binding::tensor).collect();
    let operator = match node.operator {
        "VariableShape" => "Shape",
        "ResourceGatherNd" => "GatherNd",
        "ResourceGather" => {
            let batch_dims = node.integer("batch_dims", 0)?;
            let rank = operands.get(1).map_or(0, |&indices| graph[indices].shape.len() as i64);
            operands.push(graph.scalar(if batch_dims < 0 { batch_dims + rank } else { batch_dims } as i32));
            "GatherV2"
        }
        "AssignAdd" | "AssignAddVariableOp" => "AddV2",
        _ => "Sub",
    };
    let is_kept = |name: &&str| ["batch_dims", "out_type"].contains(name);
    let kept = node
        .attribute_names()
        .filter(is_kept)
        .filter_map(|name| Some((name.into(), node.setting(name)?.clone().into())));
    let operands = Operands::new(graph, operands.into_iter().map(Some));
    let node = Node::new(operator, operands, Cow::Owned(kept.collect()), &[0]);
    let supported = operators::find(operator).ok_or_else(|| super::structure::unknown(operator))?;
    Ok(Binding::Tensor(supported.apply(graph, &node)?[0]))
}
