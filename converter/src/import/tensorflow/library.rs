//! The functions that nodes can call, and what operators call their outputs.

use std::cell::OnceCell;
use std::collections::HashMap;

use super::body::Body;
use super::{operators, proto, structure};

pub(super) struct Function<'m> {
    pub source: &'m proto::Function,
    /// The position of the file that it comes from.
    pub file: usize,
    body: OnceCell<Body<'m>>,
}

pub(super) struct Library<'m> {
    /// The functions of the model, then those of each file of composites.
    files: Vec<HashMap<&'m str, Function<'m>>>,
    /// Those of the user's own operators.
    definitions: Vec<proto::Definition>,
}

impl<'m> Library<'m> {
    pub fn new(
        graphs: impl IntoIterator<Item = &'m proto::Graph>,
        definitions: Vec<proto::Definition>,
    ) -> Self {
        let functions = |(file, graph): (usize, &'m proto::Graph)| {
            let entry = |source: &'m proto::Function| {
                (source.definition.name.as_str(), Function { source, file, body: OnceCell::new() })
            };
            graph.library.iter().flat_map(|library| &library.functions).map(entry).collect()
        };
        Self { files: graphs.into_iter().enumerate().map(functions).collect(), definitions }
    }

    pub fn function(&self, file: usize, name: &str) -> Option<&Function<'m>> {
        self.files[file].get(name)
    }

    /// The function that stands for `operator` in a node of `file`.
    ///
    /// A composite replaces the model's operator even if that is supported, and may itself use the supported one.
    pub fn decomposition(&self, file: usize, operator: &str) -> Option<&Function<'m>> {
        let composite = self.files[1..].iter().find_map(|functions| functions.get(operator));
        let is_supported = || operators::find(operator).is_some() || structure::find(operator).is_some();
        composite
            .filter(|_| file == 0)
            .or_else(|| self.function(file, operator).or(composite).filter(|_| !is_supported()))
    }

    pub fn definition(&self, operator: &str) -> Option<&proto::Definition> {
        self.definitions.iter().find(|definition| definition.name == operator)
    }

    pub fn body<'a>(&self, function: &'a Function<'m>) -> &'a Body<'m> {
        function.body.get_or_init(|| Body::of_function(function, self))
    }

    /// The position among all outputs of `node` of the first one that is called `name`, if that is known.
    pub fn first_output(&self, file: usize, node: &proto::Node, name: &str) -> Option<usize> {
        let operator = node.operator.as_str();
        let own = || Some(structure::find(operator)?.outputs);
        if let Some(names) = operators::find(operator).map(|entry| entry.outputs).or_else(own) {
            return if names.is_empty() { Some(0) } else { names.split(' ').position(|other| other == name) };
        }
        let decomposed = || Some(&self.decomposition(file, operator)?.source.definition);
        let outputs = &self.definition(operator).or_else(decomposed)?.outputs;
        let count = |output: &proto::Argument| {
            let names = [&output.count_attribute, &output.types_attribute];
            match names.into_iter().find_map(|name| node.setting(name)) {
                Some(&proto::Setting::Integer(count)) => count as u16 as usize,
                Some(proto::Setting::List(list)) => list.types.len(),
                _ => 1,
            }
        };
        Some(outputs[..outputs.iter().position(|output| output.name == name)?].iter().map(count).sum())
    }
}
