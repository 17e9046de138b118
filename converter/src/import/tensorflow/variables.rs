//! Variables. One that nothing assigns is a constant. Any other is read when an invocation starts, and written when
//! it ends; in between the walk knows what it holds.

use std::borrow::Cow;
use std::collections::HashMap;

use super::binding::{Binding, Slot};
use super::faults::Fault;
use super::proto::{self, Setting};
use super::structure::one;
use super::walk::Walker;
use super::{Node, Operands, operators, tensor};
use crate::Result;
use crate::graph::{Graph, Shape, Value, ValueId};
use crate::import::{invalid, refusal};

const DECLARATIONS: [&str; 3] = ["Variable", "VariableV2", "VarHandleOp"];

/// The operators that only look at a variable, each with the one that does the same with a tensor.
const QUERIES: [(&str, &str); 6] = [
    ("ReadVariableOp", "Identity"),
    ("ResourceGather", "GatherV2"),
    ("ResourceGatherNd", "GatherNd"),
    ("VariableShape", "Shape"),
    ("VarIsInitializedOp", ""),
    ("IsVariableInitialized", ""),
];

/// Those that change one, without the `Resource` or `VariableOp` of their forms for handles.
const UPDATES: [(&str, &str); 10] = [
    ("Assign", ""),
    ("AssignAdd", "AddV2"),
    ("AssignSub", "Sub"),
    ("ScatterAdd", "TensorScatterAdd"),
    ("ScatterNdAdd", "TensorScatterAdd"),
    ("ScatterNdSub", "TensorScatterSub"),
    ("ScatterNdUpdate", "TensorScatterUpdate"),
    ("ScatterSub", "TensorScatterSub"),
    ("ScatterUpdate", "TensorScatterUpdate"),
    ("StridedSliceAssign", "TensorStridedSliceUpdate"),
];

fn query(operator: &str) -> Option<&'static str> {
    QUERIES.iter().find(|(name, _)| *name == operator).map(|&(_, plain)| plain)
}

fn update(operator: &str) -> Option<&'static str> {
    let stem = operator.strip_prefix("Resource").or(operator.strip_suffix("VariableOp")).unwrap_or(operator);
    UPDATES.iter().find(|(name, _)| *name == stem).map(|&(_, plain)| plain)
}

pub(super) fn translates(operator: &str) -> bool {
    DECLARATIONS.contains(&operator) || query(operator).or(update(operator)).is_some()
}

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
    DECLARATIONS.contains(&node.operator.as_str())
}

/// What identifies the variable that `node` declares.
pub(super) fn name_of(node: &proto::Node) -> &str {
    /// TensorFlow's name for a variable that is shared with no other node.
    const ANONYMOUS: &str = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

    let shared = match node.setting("shared_name") {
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
        for input in inputs {
            let variable = match *input {
                Binding::Resource(variable) if query(operator).is_none() => variable,
                Binding::Reference(variable) if updates => variable,
                _ => continue,
            };
            self.scope.contents.insert(variable, Binding::Refused(fault));
            // The other inputs of an update are only read.
            if updates && !operator.contains("Apply") {
                break;
            }
        }
    }

    fn declare(&mut self, node: &Node, source: &proto::Node) -> Result<Variable> {
        let name = name_of(source);
        if let Some(&variable) = self.variables.known.get(name) {
            return Ok(variable);
        }
        let saved = self.variables.saved.get(name);
        let initial = match saved {
            Some(tensor) if tensor.dtype != 0 => tensor::load(tensor).map(|value| Value {
                name: name.into(),
                data: value.data.map(|data| self.budget.hold(data)),
                ..value
            }),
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
    let others: Vec<_> = inputs[1..].iter().map(|input| walker.dereference(input.clone())).collect();
    let result = match (query(node.operator), update(node.operator), &others[..]) {
        (Some("Identity"), ..) => walker.read(variable),
        (Some(""), ..) => Binding::Tensor(walker.scope.graph.booleans(&[], |_| true)?),
        (_, Some(""), [contents]) => contents.clone(),
        (query, update, _) => {
            let operands = [vec![walker.read(variable)], others].concat();
            match walker.faults.join(operands.iter().filter_map(Binding::fault).collect()) {
                Some(fault) => Binding::Refused(fault),
                None => {
                    let operands = operands.iter().map_while(Binding::tensor).collect();
                    Binding::Tensor(compute(
                        &mut walker.scope.graph,
                        node,
                        query.or(update).unwrap_or_default(),
                        operands,
                    )?)
                }
            }
        }
    };
    if update(node.operator).is_none() {
        return Ok(one(result));
    }
    walker.scope.contents.insert(variable, result);
    Ok(one(Binding::Reference(variable)))
}

/// What `node` computes, as the plain `operator` does it with the variable's contents for its first operand.
fn compute(graph: &mut Graph, node: &Node, operator: &str, mut operands: Vec<ValueId>) -> Result<ValueId> {
    let supported = operators::find(operator).filter(|_| operands.len() == node.input_count());
    let supported = supported.ok_or_else(|| invalid("its inputs do not fit it"))?;
    if let Some(&indices) = operands.get(1) {
        let rank = graph[indices].shape.len();
        if operator == "GatherV2" {
            let batch_dims = node.integer("batch_dims", 0)?;
            operands.push(
                graph.scalar(if batch_dims < 0 { batch_dims + rank as i64 } else { batch_dims } as i32),
            );
        } else if operator.contains("Scatter") && !node.operator.contains("Nd") {
            operands[1] = graph.expand_dims(indices, rank)?;
        }
    }
    let is_kept = |name: &&str| ["batch_dims", "out_type"].contains(name) || name.ends_with("_mask");
    let kept = node.attribute_names().filter(is_kept);
    let kept = kept.filter_map(|name| Some((name.into(), node.setting(name)?.clone().into()))).collect();
    let node =
        Node::new(operator, Operands::new(graph, operands.into_iter().map(Some)), Cow::Owned(kept), &[0]);
    Ok(supported.apply(graph, &node)?[0])
}
