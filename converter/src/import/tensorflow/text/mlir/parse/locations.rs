//! Locations. They are read only for the names of the nodes that operations came from.

use std::collections::HashMap;
use std::rc::Rc;

use nom::character::complete::{digit1, one_of};

use super::super::syntax::{Clue, Location};
use super::{Parser, SQUARE, sigil_name};
use crate::Result;

/// The node's name that each alias gives.
#[derive(Default)]
pub struct Names<'a>(HashMap<&'a str, Rc<str>>);

impl Names<'_> {
    /// The name of the node that `location` belongs to.
    pub fn resolve(&self, location: &Location) -> Option<Rc<str>> {
        location.iter().find_map(|clue| match clue {
            Clue::Name(name) => Some(name.as_str().into()),
            Clue::Alias(alias) => self.0.get(alias).cloned(),
        })
    }
}

impl<'a> Parser<'a> {
    pub(super) fn define_location(&mut self, alias: &'a str) -> Result<()> {
        let location = self.location()?;
        if let Some(name) = self.locations.resolve(&location) {
            self.locations.0.insert(alias, name);
        }
        Ok(())
    }

    /// Reads `loc(...)` if it is next.
    pub(super) fn location(&mut self) -> Result<Location<'a>> {
        if self.keyword("loc") { self.location_in_brackets() } else { Ok(Vec::new()) }
    }

    fn location_in_brackets(&mut self) -> Result<Location<'a>> {
        self.open("(")?;
        let location = self.bare_location()?;
        self.close(")").map(|()| location)
    }

    fn bare_location(&mut self) -> Result<Location<'a>> {
        if let Some(alias) = self.take(sigil_name) {
            Ok(vec![Clue::Alias(alias)])
        } else if self.keyword("unknown") {
            Ok(Vec::new())
        } else if self.keyword("fused") {
            self.skip_parameters()?;
            Ok(self.list(SQUARE, Self::bare_location)?.into_iter().flatten().collect())
        } else if self.keyword("callsite") {
            self.open("(")?;
            let callee = self.bare_location()?;
            self.expect("at")?;
            self.bare_location()?;
            self.close(")").map(|()| callee)
        } else if self.sees("\"") {
            self.named_location()
        } else {
            Err(self.expected("a location"))
        }
    }

    fn named_location(&mut self) -> Result<Location<'a>> {
        let name = self.name()?;
        if self.sees(":") {
            // A file's name, with lines and columns.
            while self.take(one_of(":")).is_some() || self.take(digit1).is_some() || self.keyword("to") {}
            return Ok(Vec::new());
        }
        if self.sees("(") {
            self.location_in_brackets()?;
        }
        // TensorFlow writes the operator as `Add:`, and a node of a function as `node@function`.
        let node = name.split('@').next().filter(|node| !node.is_empty() && !node.ends_with(':'));
        Ok(node.map(|node| Clue::Name(node.into())).into_iter().collect())
    }
}
