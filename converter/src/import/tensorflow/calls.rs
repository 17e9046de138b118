//! Calls of functions, which are inlined with their callers' settings for any placeholders.

use std::borrow::Cow;

use prost::Message;

use super::binding::Binding;
use super::library::Function;
use super::proto::{self, Attributes, Setting};
use super::walk::Walker;
use crate::Result;
use crate::import::{check_depth, invalid};
use crate::limits::Work;

/// One call of a function.
#[derive(Default)]
pub(super) struct Frame {
    pub file: usize,
    attributes: Attributes,
    /// What its nodes' names start with.
    pub prefix: String,
    pub depth: usize,
}

/// A function, with settings for its placeholders.
pub(super) struct Callee<'m> {
    pub function: &'m Function<'m>,
    pub attributes: Attributes,
}

impl<'m> Walker<'m> {
    /// `attributes`, with the caller's settings for any placeholders.
    pub fn substituted<'a>(&self, attributes: &'a Attributes) -> Cow<'a, Attributes> {
        let mut result = Cow::Borrowed(attributes);
        for (name, attribute) in attributes {
            if let Some(Setting::Placeholder(other)) = &attribute.setting {
                let Some(setting) = self.frame.attributes.get(other) else {
                    result.to_mut().remove(name);
                    continue;
                };
                if self.budget.spend(Work::Letters(setting.encoded_len())).is_err() {
                    break;
                }
                result.to_mut().insert(name.clone(), setting.clone());
            }
        }
        result
    }

    /// The function that an attribute names.
    pub fn callee(&self, callee: &proto::Callee) -> Result<Callee<'m>> {
        let function = self.library.function(self.frame.file, &callee.name);
        let function =
            function.ok_or_else(|| invalid(format!("the function '{}' is missing", callee.name)))?;
        Ok(Callee { function, attributes: self.substituted(&callee.attributes).into_owned() })
    }

    /// Inlines a function. The names of its nodes get `prefix` in front.
    pub fn call(
        &mut self,
        callee: &Callee<'m>,
        arguments: Vec<Binding>,
        prefix: &str,
    ) -> Result<Vec<Binding>> {
        let (function, depth) = (callee.function, self.frame.depth + 1);
        check_depth(depth)?;
        let (body, definition) = (self.library.body(function), &function.source.definition);
        if arguments.len() != body.arguments {
            return Err(invalid(format!(
                "the function '{}' takes {} inputs",
                definition.name, body.arguments
            )));
        }
        let defaults =
            definition.attributes.iter().filter_map(|it| Some((it.name.clone(), it.default.clone()?)));
        let attributes = defaults.chain(callee.attributes.clone()).collect();
        self.budget.note(Work::Letters(proto::letters(&attributes) + definition.attributes.len()));
        let frame = Frame {
            file: function.file,
            attributes,
            prefix: format!("{}{prefix}", self.frame.prefix),
            depth,
        };
        let (caller, name) = (std::mem::replace(&mut self.frame, frame), self.scope.graph.scope.clone());
        let results = self.run(body, arguments);
        (self.frame, self.scope.graph.scope) = (caller, name);
        results
    }
}
