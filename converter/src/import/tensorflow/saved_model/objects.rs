//! The functions of a SavedModel's objects, such as `__call__` or `encoder.predict`, which need not be signatures.
//!
//! Each is given placeholders and a call in the graph, as TensorFlow does for a signature.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Debug;

use bytes::Bytes;
use prost::Message;

use super::super::proto::{self, Callee, Node, Setting};
use super::super::{Signature, decode};
use crate::Result;
use crate::import::{invalid, require};
use crate::limits::{Budget, Work};

/// A `SavedObjectGraph`, or a checkpoint's `TrackableObjectGraph`, which numbers its objects alike.
#[derive(PartialEq, Message)]
struct ObjectGraph<O: Message + Default + Debug> {
    #[prost(message, repeated, tag = "1")]
    objects: Vec<O>,
    #[prost(btree_map = "string, message", tag = "2")]
    traces: BTreeMap<String, Trace>,
}

/// A `SavedObject`.
#[derive(PartialEq, Message)]
struct Object {
    #[prost(message, repeated, tag = "1")]
    children: Vec<Child>,
    /// The traces of a `tf.function`.
    #[prost(message, optional, tag = "6")]
    function: Option<Names>,
    /// The one trace of a concrete function.
    #[prost(message, optional, tag = "8")]
    concrete: Option<Names>,
    /// The node of a constant.
    #[prost(message, optional, tag = "9")]
    constant: Option<Names>,
}

#[derive(PartialEq, Message)]
struct Child {
    #[prost(uint32, tag = "1")]
    object: u32,
    #[prost(string, tag = "2")]
    name: String,
}

#[derive(PartialEq, Message)]
struct Names {
    #[prost(string, repeated, tag = "1")]
    names: Vec<String>,
}

/// A `TrackableObject`.
#[derive(PartialEq, Message)]
struct Checkpointed {
    #[prost(message, repeated, tag = "2")]
    tensors: Vec<Key>,
}

#[derive(PartialEq, Message)]
struct Key {
    #[prost(bytes = "bytes", tag = "3")]
    key: Bytes,
}

/// A `SavedConcreteFunction`.
#[derive(PartialEq, Message)]
struct Trace {
    /// The objects that are passed after its arguments.
    #[prost(uint32, repeated, tag = "2")]
    captured: Vec<u32>,
    #[prost(message, required, tag = "3")]
    arguments: Structure,
    #[prost(message, required, tag = "4")]
    results: Structure,
}

/// A `StructuredValue`. Python's own values need no tensor, and so are not read.
#[derive(PartialEq, Message)]
struct Structure {
    #[prost(message, optional, tag = "33")]
    tensor: Option<Spec>,
    #[prost(bytes = "bytes", optional, tag = "34")]
    composite: Option<Bytes>,
    #[prost(message, optional, tag = "51")]
    list: Option<Items>,
    #[prost(message, optional, tag = "52")]
    tuple: Option<Items>,
    #[prost(message, optional, tag = "53")]
    dictionary: Option<Dictionary>,
    #[prost(message, optional, tag = "54")]
    record: Option<Record>,
}

#[derive(PartialEq, Message)]
struct Spec {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, required, tag = "2")]
    shape: proto::Shape,
    #[prost(int32, tag = "3")]
    dtype: i32,
}

#[derive(PartialEq, Message)]
struct Items {
    #[prost(message, repeated, tag = "1")]
    items: Vec<Structure>,
}

#[derive(PartialEq, Message)]
struct Dictionary {
    #[prost(btree_map = "string, message", tag = "1")]
    fields: BTreeMap<String, Structure>,
}

/// A named tuple.
#[derive(PartialEq, Message)]
struct Record {
    #[prost(message, repeated, tag = "2")]
    fields: Vec<Field>,
}

#[derive(PartialEq, Message)]
struct Field {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(message, required, tag = "2")]
    value: Structure,
}

impl Structure {
    /// Adds its tensors in the order that functions take them, each with the innermost key that it is under.
    fn flatten<'a>(&'a self, key: &'a str, tensors: &mut Vec<(&'a str, &'a Spec)>) -> Result<()> {
        require(self.composite.is_none(), "it has sparse or ragged tensors: export it with dense ones")?;
        tensors.extend(self.tensor.iter().map(|spec| (key, spec)));
        let items = self.list.iter().chain(&self.tuple).flat_map(|list| &list.items).map(|item| ("", item));
        let entries = self.dictionary.iter().flat_map(|it| &it.fields).map(|(key, value)| (&**key, value));
        let fields = self.record.iter().flat_map(|it| &it.fields).map(|field| (&*field.key, &field.value));
        items.chain(entries).chain(fields).try_for_each(|(key, inner)| inner.flatten(key, tensors))
    }

    /// Its tensors, with distinct names: what `name` makes of each one's key, or else `kind` and its position.
    fn ports(
        &self,
        kind: &str,
        name: for<'a> fn(&'a str, &'a Spec) -> &'a str,
    ) -> Result<Vec<(String, &Spec)>> {
        let (mut tensors, mut counts) = (Vec::new(), HashMap::<_, usize>::new());
        self.flatten("", &mut tensors)?;
        tensors.iter().for_each(|&(key, spec)| *counts.entry(name(key, spec)).or_default() += 1);
        let port = |(position, (key, spec))| match name(key, spec) {
            name if !name.is_empty() && counts[name] == 1 => (name.into(), spec),
            _ => (format!("{kind}_{position}"), spec),
        };
        Ok(tensors.into_iter().enumerate().map(port).collect())
    }
}

pub struct Objects<'a> {
    graph: ObjectGraph<Object>,
    /// The node of each object that is a variable.
    variables: HashMap<usize, &'a String>,
}

impl<'a> Objects<'a> {
    /// Reads the objects as they were `saved` and `checkpointed`. `nodes` has the variable for each key.
    pub fn new(saved: Bytes, checkpointed: Bytes, nodes: &'a HashMap<Bytes, String>) -> Result<Self> {
        let checkpointed: ObjectGraph<Checkpointed> = decode(checkpointed, "checkpoint")?;
        let variable = |(object, checkpointed): (usize, &Checkpointed)| {
            Some((object, nodes.get(&checkpointed.tensors.first()?.key)?))
        };
        let variables = checkpointed.objects.iter().enumerate().filter_map(variable).collect();
        Ok(Self { graph: decode(saved, "SavedModel")?, variables })
    }

    /// The names of the outermost object's functions that were traced once.
    pub fn functions(&self) -> Vec<String> {
        let children = self.graph.objects.iter().take(1).flat_map(|root| &root.children);
        let is_function = |child: &&Child| {
            self.graph.objects.get(child.object as usize).is_some_and(|object| traces(object).len() == 1)
        };
        children.filter(is_function).map(|child| child.name.clone()).collect()
    }

    /// Adds a call of the function at `path` to `graph`, if there is one.
    pub fn export(&self, path: &str, graph: &mut proto::Graph, budget: &Budget) -> Result<Option<Signature>> {
        let objects = &self.graph.objects;
        let child = |parent: &Object, name: &str| {
            objects.get(parent.children.iter().find(|child| child.name == name)?.object as usize)
        };
        let object = objects.first().and_then(|root| path.split('.').try_fold(root, child));
        let signature = match object.map_or(&[][..], traces) {
            [] => return Ok(None),
            [function] => self.call(path, function, graph, budget),
            _ => Err(invalid("it was traced several times: save it with an input_signature")),
        };
        signature.map(Some).map_err(|error| invalid(format!("the function '{path}': {error}")))
    }

    fn call(
        &self,
        path: &str,
        function: &str,
        graph: &mut proto::Graph,
        budget: &Budget,
    ) -> Result<Signature> {
        let trace = self.graph.traces.get(function).ok_or_else(|| invalid("it is missing from the file"))?;
        budget.spend(Work::Items(trace.encoded_len()))?;
        // No name in a file has a space.
        let name = format!("call {}", graph.nodes.len());
        let mut signature = Signature { name: path.into(), ..Signature::default() };
        let inputs = trace
            .arguments
            .ports("input", |key, spec| if spec.name.is_empty() { key } else { &spec.name })?;
        for (position, (port, spec)) in inputs.into_iter().enumerate() {
            let (shape, dtype) = (Setting::Shape(spec.shape.clone()), Setting::Type(spec.dtype));
            let attributes = [("shape".into(), shape.into()), ("dtype".into(), dtype.into())].into();
            let name = format!("{name} input {position}");
            signature.inputs.push((port, name.clone()));
            graph.nodes.push(Node { name, operator: "Placeholder".into(), inputs: Vec::new(), attributes });
        }
        let outputs = trace.results.ports("output", |key, _| key)?.into_iter().enumerate();
        signature.outputs =
            outputs.map(|(position, (port, _))| (port, format!("{name}:{position}"))).collect();

        signature.effects.extend(signature.outputs.is_empty().then(|| name.clone()));

        let mut inputs: Vec<_> = signature.inputs.iter().map(|(_, node)| node.clone()).collect();
        for &object in &trace.captured {
            let constant = || self.graph.objects.get(object as usize)?.constant.as_ref()?.names.first();
            let node = self.variables.get(&(object as usize)).copied().or_else(constant);
            let node = node.ok_or_else(|| invalid("it uses a table or a file, which is not supported"))?;
            budget.spend(Work::Letters(node.len()))?;
            inputs.push(node.clone());
        }
        let callee = Setting::Callee(Callee { name: function.into(), ..Callee::default() });
        let attributes = [("f".into(), callee.into())].into();
        graph.nodes.push(Node { name, operator: "StatefulPartitionedCall".into(), inputs, attributes });
        Ok(signature)
    }
}

fn traces(object: &Object) -> &[String] {
    object.function.as_ref().or(object.concrete.as_ref()).map_or(&[], |function| &function.names)
}
