//! Parses MLIR text. Each file here adds one part of the grammar to [`Parser`].

mod attributes;
mod custom;
mod dense;
mod locations;
mod operations;
mod types;

use std::collections::HashMap;
use std::ops::{Deref, DerefMut};

use nom::Parser as _;
use nom::branch::alt;
use nom::bytes::complete::{tag, take_while1};
use nom::character::complete::{anychar, char, one_of};
use nom::combinator::recognize;

use super::super::scan::{Escape, Place, Scanner, Token, digits, word};
use super::COMMENT;
use super::syntax::Operation;
use crate::Result;

/// A parsed file, with what is needed to name its nodes and to point at its faults.
pub struct File<'a> {
    pub scanner: Scanner<'a>,
    pub operations: Vec<Operation<'a>>,
    /// The node's name that each alias of a location gives.
    pub locations: locations::Names<'a>,
}

pub fn file(bytes: &[u8]) -> Result<File<'_>> {
    /// How many bytes aliases may stand for in all, besides a multiple of the text's own.
    const LEAST_EXPANSION: usize = 1 << 20;

    let (aliases, locations, resources) = Default::default();
    let expansion_left = LEAST_EXPANSION + 8 * bytes.len();
    let scanner = Scanner::new(bytes, COMMENT)?;
    let mut parser = Parser { scanner, aliases, expansion_left, locations, resources };
    parser.find_resources()?;
    let mut operations = Vec::new();
    while !parser.is_finished() && !parser.sees(dense::RESOURCES) {
        match parser.take(sigil_name) {
            Some(alias) => parser.define_alias(alias)?,
            None => operations.push(parser.operation()?),
        }
    }
    Ok(File { scanner: parser.scanner, operations, locations: parser.locations })
}

struct Parser<'a> {
    scanner: Scanner<'a>,
    /// Where each alias of an attribute or a type is defined, and in how many bytes.
    aliases: HashMap<&'a str, (Place, usize)>,
    /// Aliases of aliases could otherwise double the work on each line.
    expansion_left: usize,
    locations: locations::Names<'a>,
    /// Where the data of each `dense_resource` is.
    resources: HashMap<String, (Place, usize)>,
}

impl<'a> Deref for Parser<'a> {
    type Target = Scanner<'a>;

    fn deref(&self) -> &Scanner<'a> {
        &self.scanner
    }
}

impl DerefMut for Parser<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.scanner
    }
}

impl<'a> Parser<'a> {
    fn define_alias(&mut self, alias: &'a str) -> Result<()> {
        self.expect("=")?;
        if self.sees("loc(") {
            return self.define_location(alias);
        }
        let definition = self.span(Self::attribute)?;
        self.aliases.insert(alias, definition);
        Ok(())
    }

    /// Where the text that `parse` reads starts, and how long it is.
    fn span<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<(Place, usize)> {
        let start = self.place();
        parse(self)?;
        Ok((start, self.offset(self.place()) - self.offset(start)))
    }

    /// Reads the `length` bytes at `start` with `parse`, as if they stood here.
    fn expand<T>(
        &mut self,
        (start, length): (Place, usize),
        parse: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let resume = self.place();
        self.expansion_left = self.expansion_left.checked_sub(length).ok_or_else(|| {
            self.error(resume, "aliases stand for more than 8 times the size of the file: write them out")
        })?;
        self.descend()?;
        self.seek(start);
        let expanded = parse(self)?;
        self.seek(resume);
        self.ascend();
        Ok(expanded)
    }

    /// Reads items with commas between them, inside brackets.
    fn list<T>(
        &mut self,
        (open, close): (&str, &str),
        item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.open(open)?;
        let items = if self.sees(close) { Vec::new() } else { self.separated(item)? };
        if self.closes(close) { Ok(items) } else { Err(self.expected(&format!("',' or '{close}'"))) }
    }

    /// Reads one or more items with commas between them.
    fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn bytes(&mut self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.string('"', escape, &mut bytes).map(|()| bytes)
    }

    /// A word, or any text in quotes.
    fn name(&mut self) -> Result<String> {
        if !self.sees("\"") {
            return self.require(suffix, "a name").map(String::from);
        }
        let (start, bytes) = (self.place(), self.bytes()?);
        self.utf8(start, bytes)
    }

    fn symbol(&mut self) -> Result<String> {
        self.expect("@")?;
        self.name()
    }

    /// Passes over the `<...>` of an attribute or a type that is of no use, if there is one.
    fn skip_parameters(&mut self) -> Result<()> {
        if self.eat("<") { self.skip_to_end_of_parameters() } else { Ok(()) }
    }

    fn skip_to_end_of_parameters(&mut self) -> Result<()> {
        let mut depth = 1;
        while depth > 0 {
            if self.sees("\"") {
                self.bytes()?;
                continue;
            }
            match self.require(alt((tag("->"), tag(">="), tag("<="), recognize(anychar))), "'>'")? {
                "<" => depth += 1,
                ">" => depth -= 1,
                _ => {}
            }
        }
        Ok(())
    }
}

const ROUND: (&str, &str) = ("(", ")");
const SQUARE: (&str, &str) = ("[", "]");
const CURLY: (&str, &str) = ("{", "}");

fn escape(text: &str) -> Token<'_, Escape> {
    let named = alt((one_of("\\\""), char('n').map(|_| '\n'), char('t').map(|_| '\t')));
    alt((digits(2, 2, 16).map(|byte| Escape::Byte(byte as u8)), named.map(Escape::Character))).parse(text)
}

/// What follows `%`, `^` or `@`.
fn suffix(text: &str) -> Token<'_, &str> {
    take_while1(|c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '$' | '-')).parse(text)
}

/// An alias, or a dialect's attribute or type, with its `#` or `!`.
fn sigil_name(text: &str) -> Token<'_, &str> {
    recognize((one_of("#!"), word)).parse(text)
}
