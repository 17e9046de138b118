//! The operators that give a graph its structure, and that the walk therefore translates itself.

use super::binding::{Binding, Slot};
use super::control::{branches, loops, switch};
use super::walk::Walker;
use super::{Node, lists, proto, variables};
use crate::import::{invalid, refusal};
use crate::{Error, Result};

/// What an operator's translation can be given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Takes {
    /// References to variables are read first, and if an input was refused, so are all outputs.
    Values,
    Anything,
}

type Translate = fn(&mut Walker, &Node, &proto::Node, Vec<Binding>) -> Result<Slot>;

pub(super) struct Structural {
    pub takes: Takes,
    /// The names of its outputs, between spaces, if it has more than one name.
    pub outputs: &'static str,
    pub translate: Translate,
}

pub(super) fn find(operator: &str) -> Option<Structural> {
    let (takes, translate): (_, Translate) = match operator {
        "Const" | "HostConst" => (Takes::Values, |walker, node, _, _| {
            Ok(one(Binding::Tensor(walker.scope.graph.add_value(node.stored("value")?))))
        }),
        "Placeholder" | "PlaceholderV2" => {
            (Takes::Values, |_, _, _, _| Err(invalid("the outputs depend on this input: add it to --inputs")))
        }
        "Identity"
        | "IdentityN"
        | "Snapshot"
        | "StopGradient"
        | "PreventGradient"
        | "CheckNumerics"
        | "CheckNumericsV2"
        | "Print"
        | "PlaceholderWithDefault"
        | "GuaranteeConst"
        | "DeepCopy"
        | "DebugGradientIdentity"
        | "DebugIdentity"
        | "DebugIdentityV2"
        | "XlaSharding"
        | "TPUReplicatedInput"
        | "TPUReplicatedOutput" => (Takes::Anything, |walker, _, _, inputs| {
            Ok(Slot::new(inputs.into_iter().map(|input| walker.dereference(input)).collect()))
        }),
        "RefIdentity" => (Takes::Anything, |_, _, _, inputs| Ok(Slot::new(inputs))),
        "NoOp"
        | "DisableCopyOnRead"
        | "ControlTrigger"
        | "Assert"
        | "PrintV2"
        | "TPUReplicateMetadata"
        | "TensorArrayCloseV3" => (Takes::Anything, |_, _, _, _| Ok(Slot::new(Vec::new()))),
        "PartitionedCall"
        | "StatefulPartitionedCall"
        | "TPUPartitionedCall"
        | "BatchFunction"
        | "XlaLaunch" => (Takes::Anything, call),
        "If" | "StatelessIf" => {
            (Takes::Anything, |walker, node, _, inputs| branches::either(walker, node, inputs))
        }
        "Case" | "StatelessCase" => {
            (Takes::Anything, |walker, node, _, inputs| branches::case(walker, node, inputs))
        }
        "While" | "StatelessWhile" => {
            (Takes::Anything, |walker, node, _, inputs| loops::repeat(walker, node, inputs))
        }
        "Switch" | "RefSwitch" => (Takes::Anything, |walker, _, _, inputs| switch::switch(walker, inputs)),
        // Only the walk's guards know which input it takes.
        "Merge" | "RefMerge" => (Takes::Anything, |_, _, _, _| Err(invalid("it has no inputs"))),
        "ToBool" => (Takes::Values, |walker, node, _, _| {
            Ok(one(Binding::Tensor(branches::truth(&mut walker.scope.graph, node.input(0)?)?)))
        }),
        _ if variables::translates(operator) => (Takes::Anything, variables::translate),
        _ if lists::OPERATORS.contains(&operator) => (Takes::Values, |walker, node, _, inputs| {
            lists::translate(&mut walker.scope.graph, node, &inputs).map(Slot::new)
        }),
        _ => return None,
    };
    let outputs = match operator {
        "Switch" | "RefSwitch" => "output_false output_true",
        "Merge" | "RefMerge" => "output value_index",
        "TensorArrayV3" => "handle flow",
        "TensorArrayConcatV3" => "value lengths",
        "TensorListConcat" | "TensorListConcatV2" => "tensor lengths",
        "TensorListPopBack" => "output_handle tensor",
        _ => "",
    };
    Some(Structural { takes, outputs, translate })
}

pub(super) fn one(output: Binding) -> Slot {
    Slot::new(vec![output])
}

fn call(walker: &mut Walker, node: &Node, source: &proto::Node, mut inputs: Vec<Binding>) -> Result<Slot> {
    let callee =
        walker.callee(node.callee(if node.operator == "XlaLaunch" { "function" } else { "f" })?)?;
    if node.operator == "TPUPartitionedCall" {
        // The last input picks a device.
        inputs.pop();
    }
    let arguments = inputs.into_iter().map(|input| walker.dereference(input)).collect();
    // The node's own name says nothing, but its scope is often a layer's name.
    let scope = &source.name[..source.name.rfind('/').map_or(0, |at| at + 1)];
    walker.call(&callee, arguments, scope).map(Slot::new)
}

/// Why an `operator` that has no translation is refused.
pub(super) fn unknown(operator: &str) -> Error {
    refusal(match operator {
        "XlaCallModule" => {
            "it holds StableHLO, which is not read: export without native serialization".into()
        }
        "Enter" | "RefEnter" | "Exit" | "RefExit" | "NextIteration" | "RefNextIteration" | "LoopCond" => {
            "its loop is incomplete: the file is damaged".into()
        }
        _ => format!(
            "the operator {operator} is not supported: leave it out with --inputs or --outputs, decompose it with \
             --composites, or keep it with --custom-operators"
        ),
    })
}
