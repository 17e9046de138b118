//! A module's entry points, the names of their ports, and the initial values of its variables.

use std::collections::{HashMap, HashSet};

use super::body::{Body, Bound, yielded};
use super::syntax::{Attribute, Operation, Type};
use super::{Function, Module, settings};
use crate::Result;
use crate::graph::DEFAULT_SIGNATURE;
use crate::import::tensorflow::proto::{self, Setting};
use crate::import::tensorflow::{Signature, Source, tensor};
use crate::limits::Work;

const EXPORTED: &str = "tf_saved_model.exported_names";
const ENTRY: &str = "tf.entry_function";

/// A graph with the nodes of every entry point, so that the options can cut it at any of them.
pub fn read(module: &Module) -> Result<Source> {
    let (mut body, mut source) = (Body::new(module), Source::default());
    for (name, function) in entry_points(module) {
        source.signatures.push(body.entry(name, function)?);
    }
    source.graph.nodes = body.nodes;
    source.variables = variables(module);
    Ok(source)
}

/// The functions that run once, when a SavedModel is loaded.
pub fn initializers<'m>(module: &Module<'m>) -> HashSet<&'m str> {
    let lists = module.operations.iter().flat_map(|operation| operation.attribute("initializers").items());
    lists.filter_map(Attribute::text).collect()
}

/// The functions that are signatures, with their names. The first rule that finds any decides.
fn entry_points<'m>(module: &Module<'m>) -> Vec<(&'m str, Function<'m>)> {
    let initializers = initializers(module);
    let functions = || module.functions().filter(|function| !initializers.contains(function.name));
    let exported = functions().filter_map(|function| {
        let names = function.operation.attribute(EXPORTED).items().iter().filter_map(Attribute::text);
        // A function with several names would otherwise be in the file as often.
        Some((names.min_by_key(|name| *name != DEFAULT_SIGNATURE)?, function))
    });
    let exported = Vec::from_iter(exported);
    if !exported.is_empty() {
        return exported;
    }
    let attributes = functions()
        .flat_map(|function| function.region.descendants())
        .flat_map(|operation| operation.attributes.values());
    let called: HashSet<_> = attributes
        .flat_map(|attribute| attribute.items().iter().chain([attribute]))
        .filter_map(|attribute| attribute.text().filter(|_| matches!(attribute, Attribute::Symbol(..))))
        .collect();
    let rules: [&dyn Fn(&Function) -> bool; 4] = [
        &|function| function.name == "main",
        &|function| function.operation.attributes.contains_key(ENTRY),
        &|function| {
            function.operation.attribute("sym_visibility").text() != Some("private")
                && !called.contains(function.name)
        },
        &|function| !called.contains(function.name),
    ];
    let mut found = rules.iter().map(|rule| Vec::from_iter(functions().filter(rule)));
    match &found.find(|functions| !functions.is_empty()).unwrap_or_default()[..] {
        &[only] => vec![(DEFAULT_SIGNATURE, only)],
        several => several.iter().map(|&function| (function.name, function)).collect(),
    }
}

/// The names of the `count` inputs or outputs of `function`, whose attributes are listed under `key`.
fn port_names(function: &Operation, side: &str, key: &str, count: usize) -> Vec<String> {
    let listed = function.attribute(ENTRY).entry(&format!("{side}s")).text().unwrap_or_default();
    let mut listed = listed.split(',').map(str::trim);
    let mut taken = HashSet::new();
    let name = |position: usize| {
        let attributes = function.attribute(key).item(position);
        let path = attributes.entry("tf_saved_model.index_path").items().last().and_then(Attribute::text);
        let names = [path, listed.next(), attributes.entry("tf._user_specified_name").text()];
        let name = names.into_iter().flatten().find(|name| !name.is_empty() && taken.insert(*name));
        name.map_or_else(|| format!("{side}_{position}"), String::from)
    };
    (0..count).map(name).collect()
}

impl<'m> Body<'m, '_> {
    fn entry(&mut self, name: &str, Function { operation, region, .. }: Function<'m>) -> Result<Signature> {
        let mut signature = Signature { name: name.into(), ..Signature::default() };
        let names = port_names(operation, "input", "arg_attrs", region.arguments.len());
        self.values.clear();
        for (position, ((value, stated), name)) in region.arguments.iter().zip(names).enumerate() {
            let node = match operation
                .attribute("arg_attrs")
                .item(position)
                .entry("tf_saved_model.bound_input")
                .text()
            {
                Some(global) => self.global(operation, global, stated)?,
                None => {
                    let node = self.push(&name, "Placeholder", Vec::new(), settings::declaring(stated));
                    signature.inputs.push((name, node.clone()));
                    node
                }
            };
            self.values.insert(value, vec![Bound::Tensor(node, None)]);
        }
        self.region(region)?;
        let results = self.tensors(yielded(region))?;
        signature.outputs =
            port_names(operation, "output", "res_attrs", results.len()).into_iter().zip(results).collect();
        Ok(Signature { effects: std::mem::take(&mut self.effects), ..signature })
    }

    /// Adds the node for an argument that is bound to the global `name`.
    fn global(&mut self, function: &Operation, name: &str, stated: &Type) -> Result<String> {
        let undefined = || self.module.error(function.place, format!("@{name} is not defined"));
        let global = self.module.symbols.get(name).ok_or_else(undefined)?;
        if tensor::name(stated.dtype) != "RESOURCE" {
            let attributes = settings::of_node(global, "Const");
            self.module.budget.spend(Work::Letters(proto::letters(&attributes)))?;
            return Ok(self.push(name, "Const", Vec::new(), attributes));
        }
        let mut attributes = stated.contents.as_deref().map(settings::declaring).unwrap_or_default();
        attributes.insert("shared_name".into(), Setting::Text(name.to_owned().into()).into());
        Ok(self.push(name, "VarHandleOp", Vec::new(), attributes))
    }
}

/// The initial values of the globals, and the constants that initializers assign, by their shared names.
fn variables(module: &Module) -> HashMap<String, proto::Tensor> {
    let value = |operation: &Operation| match operation.attribute("value") {
        Attribute::Tensor(tensor) => Some((**tensor).clone()),
        _ => None,
    };
    let mut variables: HashMap<_, _> =
        module.symbols.iter().filter_map(|(&name, global)| Some((name.into(), value(global)?))).collect();
    let initializers = initializers(module);
    for function in module.functions().filter(|function| initializers.contains(function.name)) {
        let mut producers = HashMap::new();
        for operation in function.region.descendants() {
            let wrapped = operation.regions.first().and_then(|region| region.operations.first());
            producers.extend(operation.results.iter().map(|result| (result.0, wrapped.unwrap_or(operation))));
            let assignment = || {
                let [handle, contents] = &operation.operands[..] else { return None };
                let name = producers.get(handle.name)?.attribute("shared_name").text()?;
                // One that is computed gets no type, so that its variable is refused and does not start from zeros.
                Some((name.into(), producers.get(contents.name).copied().and_then(value).unwrap_or_default()))
            };
            variables.extend(assignment().filter(|_| operation.name == "tf.AssignVariableOp"));
        }
    }
    variables
}
