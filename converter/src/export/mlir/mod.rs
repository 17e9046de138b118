//! Prints a model in MLIR's `tfl` dialect, as `tf_tfl_translate --output-mlir` does.

mod attributes;
mod literals;

use std::collections::HashMap;
use std::fmt::Write;

use flatling_schema::BuiltinOperator as Code;
use literals::{dictionary, elements, joined, quoted, tensor_type};

use crate::graph::{Control, DEFAULT_SIGNATURE, Graph, Model, Node, Op, Port, ValueId};

/// How to print. Each field stands for one of MLIR's printer flags.
#[derive(Clone, Debug)]
pub struct Style {
    /// Whether each operation ends with the name of the source's node.
    pub locations: bool,
    /// Whether those names go without `loc(...)`, which MLIR cannot read back.
    pub pretty_locations: bool,
    /// Whether every operation has the generic form.
    pub generic: bool,
    /// The elements of larger constants are left out.
    pub most_printed: usize,
    /// Larger constants are in hexadecimal.
    pub most_decimal: usize,
}

impl Default for Style {
    fn default() -> Self {
        Self {
            locations: false,
            pretty_locations: false,
            generic: false,
            most_printed: usize::MAX,
            most_decimal: 100,
        }
    }
}

/// The text of `model`, at any stage of its conversion. Its first graph is `@main`.
pub fn mlir(model: &Model, style: &Style) -> String {
    let mut text = String::from(if style.generic { "\"builtin.module\"() ({\n" } else { "module {\n" });
    for (index, graph) in model.graphs.iter().enumerate() {
        let (names, results, arguments) = Default::default();
        Printer { text: &mut text, model, graph, style, names, results, arguments }.function(index);
    }
    text + if style.generic { "}) : () -> ()\n" } else { "}\n" }
}

/// The name of the function for the graph at `index`.
fn function_name(model: &Model, index: usize) -> String {
    match model.graphs.get(index).map(|graph| graph.name.as_str()) {
        _ if index == 0 => "main".into(),
        None | Some("" | "main") => super::callee_name(index),
        Some(name) => name.into(),
    }
}

fn symbol(model: &Model, index: usize) -> String {
    let name = function_name(model, index);
    let is_bare = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    format!("@{}", if is_bare { name } else { quoted(name) })
}

/// The operators that are printed without quotes.
fn has_custom_form(code: Code) -> bool {
    use Code::*;
    matches!(code, Add | Sub | Mul | Div | FloorDiv | Pow | SquaredDifference | LogicalAnd | LogicalOr)
        || matches!(code, Less | LessEqual | Greater | GreaterEqual | NotEqual)
}

/// Types as the results of a function have them: in brackets, unless there is one.
fn result_types(types: &[String]) -> String {
    if let [only] = types { only.clone() } else { format!("({})", joined(types)) }
}

struct Printer<'a> {
    text: &'a mut String,
    model: &'a Model,
    graph: &'a Graph,
    style: &'a Style,
    /// `None` is the operand that is left out.
    names: HashMap<Option<ValueId>, String>,
    /// How many names of each kind were given.
    results: usize,
    arguments: usize,
}

impl Printer<'_> {
    fn line(&mut self, depth: usize, line: &str, source: &str) {
        let _ = write!(self.text, "{:1$}{line}", "", 2 * depth);
        let _ = match (self.style.locations && !source.is_empty(), self.style.pretty_locations) {
            (false, _) => writeln!(self.text),
            (true, false) => writeln!(self.text, " loc({})", quoted(source)),
            (true, true) => writeln!(self.text, " {}", quoted(source)),
        };
    }

    fn types(&self, values: impl IntoIterator<Item = Option<ValueId>>) -> Vec<String> {
        values
            .into_iter()
            .map(|value| value.map_or("none".into(), |value| tensor_type(&self.graph[value])))
            .collect()
    }

    /// Names for the arguments of a block, and their declarations.
    fn block_arguments(&mut self, types: &[String]) -> (Vec<String>, String) {
        let names: Vec<_> =
            (self.arguments..).take(types.len()).map(|index| format!("%arg{index}")).collect();
        self.arguments += types.len();
        let declared = joined(names.iter().zip(types).map(|(name, stated)| format!("{name}: {stated}")));
        (names, declared)
    }

    /// What goes before an operation with `count` results, and their names.
    fn definition(&mut self, count: usize) -> (String, Vec<String>) {
        let name = format!("%{}", self.results);
        self.results += usize::from(count > 0);
        match count {
            0 => Default::default(),
            1 => (format!("{name} = "), vec![name]),
            _ => (format!("{name}:{count} = "), (0..count).map(|index| format!("{name}#{index}")).collect()),
        }
    }

    fn function(&mut self, index: usize) {
        let values = |ports: &[Port]| Vec::from_iter(ports.iter().map(|port| Some(port.value)));
        let (inputs, outputs) = (values(self.graph.inputs()), values(self.graph.outputs()));
        let (input_types, output_types) = (self.types(inputs.clone()), self.types(outputs.clone()));
        let (arguments, declared) = self.block_arguments(&input_types);
        self.names.extend(inputs.into_iter().zip(arguments));
        let (attributes, results) = (self.function_attributes(), result_types(&output_types));
        let is_private = self.graph.name.is_empty();
        if self.style.generic {
            let mut properties = vec![
                ("function_type", format!("({}) -> {results}", joined(&input_types))),
                ("sym_name", quoted(function_name(self.model, index))),
            ];
            properties.extend(is_private.then(|| ("sym_visibility", quoted("private"))));
            self.line(1, &format!("\"func.func\"(){} ({{", dictionary(" <", properties, ">")), "");
            self.line(1, &format!("^bb0({declared}):"), "");
        } else {
            let (visibility, name) = (if is_private { "private " } else { "" }, symbol(self.model, index));
            let results = if outputs.is_empty() { String::new() } else { format!(" -> {results}") };
            let attributes = dictionary(" attributes ", attributes.clone(), "");
            self.line(1, &format!("func.func {visibility}{name}({declared}){results}{attributes} {{"), "");
        }
        self.graph.nodes().for_each(|node| self.node(node));
        let (returned, types) = (joined(self.operands(&outputs)), joined(&output_types));
        if self.style.generic {
            self.line(2, &format!("\"func.return\"({returned}) : ({types}) -> ()"), "");
            self.line(1, &format!("}}){} : () -> ()", dictionary(" ", attributes, "")), "");
        } else {
            let operands = if outputs.is_empty() { String::new() } else { format!(" {returned} : {types}") };
            self.line(2, &format!("return{operands}"), "");
            self.line(1, "}", "");
        }
    }

    fn function_attributes(&self) -> attributes::List {
        let Graph { name, .. } = self.graph;
        if name.is_empty() {
            return Vec::new();
        }
        let names = |ports: &[Port]| quoted(Vec::from_iter(ports.iter().map(|port| &*port.name)).join(","));
        let (inputs, outputs) = (names(self.graph.inputs()), names(self.graph.outputs()));
        let ports = vec![("control_outputs", quoted("")), ("inputs", inputs), ("outputs", outputs)];
        let is_only = self.model.graphs.iter().all(|graph| ["", DEFAULT_SIGNATURE].contains(&&*graph.name));
        let exported = (!is_only).then(|| ("tf_saved_model.exported_names", format!("[{}]", quoted(name))));
        [("tf.entry_function", dictionary("", ports, ""))].into_iter().chain(exported).collect()
    }

    /// The names of `values`. Constants are printed before their first use.
    fn operands(&mut self, values: &[Option<ValueId>]) -> Vec<String> {
        let name = |&value: &Option<ValueId>| {
            if !self.names.contains_key(&value) {
                let (definition, mut names) = self.definition(1);
                let source = value.map_or("", |value| &self.graph[value].name);
                self.line(2, &(definition + &self.constant(value)), source);
                self.names.insert(value, names.remove(0));
            }
            self.names[&value].clone()
        };
        values.iter().map(name).collect()
    }

    fn constant(&self, value: Option<ValueId>) -> String {
        let Some(value) = value.map(|value| &self.graph[value]) else {
            return "\"tfl.no_value\"() <{value}> : () -> none".into();
        };
        let (stated, elements) = (tensor_type(value), elements(value, self.style));
        let variable = if value.is_variable { " {tfl.is_variable = true}" } else { "" };
        let (name, quantized) = match (value.scales.scales.is_empty(), value.is_variable) {
            (true, false) if !self.style.generic => return format!("arith.constant {elements}"),
            (true, false) => ("arith.constant", String::new()),
            (true, true) => ("tfl.pseudo_const", String::new()),
            (false, _) => ("tfl.pseudo_qconst", format!("qtype = {stated}, ")),
        };
        format!("\"{name}\"() <{{{quantized}value = {elements}}}>{variable} : () -> {stated}")
    }

    fn node(&mut self, node: &Node) {
        let operands = joined(self.operands(&node.inputs));
        let outputs = || node.outputs.iter().copied().map(Some);
        let (inputs, results) = (self.types(node.inputs.clone()), self.types(outputs()));
        let (definition, names) = self.definition(results.len());
        self.names.extend(outputs().zip(names));
        let (name, attributes) = attributes::of_node(self.model, self.graph, node);
        let signature = format!(": ({}) -> {}", joined(&inputs), result_types(&results));
        let is_custom =
            !self.style.generic && node.builtin().is_some_and(|operator| has_custom_form(operator.code()));
        let line = if let Op::Control(Control::While { condition, body }, _) = node.op {
            self.line(2, &format!("{definition}\"{name}\"({operands}) ({{"), "");
            self.calling_region(condition, &inputs);
            self.line(2, "}, {", "");
            self.calling_region(body, &inputs);
            format!("}}) {signature}")
        } else if is_custom && inputs.iter().all(|input| *input == results[0]) {
            format!("{definition}{name} {operands}{} : {}", dictionary(" ", attributes, ""), results[0])
        } else {
            let name = if is_custom { name } else { quoted(name) };
            format!("{definition}{name}({operands}){} {signature}", dictionary(" <", attributes, ">"))
        };
        self.line(2, &line, &node.name);
    }

    /// A region of a loop, which yields what the graph at `callee` gives.
    fn calling_region(&mut self, callee: usize, inputs: &[String]) {
        let results = self.model.graphs.get(callee).map_or_else(Vec::new, |graph| {
            graph.outputs().iter().map(|port| tensor_type(&graph[port.value])).collect()
        });
        let ((arguments, declared), (definition, names)) =
            (self.block_arguments(inputs), self.definition(results.len()));
        let (callee, arguments) = (symbol(self.model, callee), joined(arguments));
        let call = match self.style.generic {
            true => format!("\"func.call\"({arguments}) <{{callee = {callee}}}>"),
            false => format!("func.call {callee}({arguments})"),
        };
        self.line(2, &format!("^bb0({declared}):"), "");
        self.line(3, &format!("{definition}{call} : ({}) -> {}", joined(inputs), result_types(&results)), "");
        self.line(3, &format!("\"tfl.yield\"({}) : ({}) -> ()", joined(names), joined(results)), "");
    }
}
