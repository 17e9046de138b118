//! Finds every tensor's shape from those of the inputs, with the operators' own shape rules.
//!
//! Small results that follow from shapes and constants alone are computed too, since later shapes depend on
//! them, as in a chain of SHAPE, STRIDED_SLICE, PACK and RESHAPE.

use std::collections::BTreeMap;
use std::vec::Vec;

use bytes::Bytes;
use flatling_schema::options::{CallOnceOptions, IfOptions, WhileOptions};
use flatling_schema::{BuiltinOperator, I32, view};

use super::budget::Budget;
use super::{model, rewrite};
use crate::error::{Cause, Error, Result, refuse, require};
use crate::heap::{HeapArena, Plan};
use crate::interpreter::Interpreter;
use crate::operator::{Inputs, Operator};
use crate::ops::operand::store_integer;
use crate::prepare::{Config, ModelGraph, Node};
use crate::shape::Shape;
use crate::tensor::TensorInfo;

/// No larger tensor describes a shape, so none is worth computing ahead.
const MOST_FOLDED_ELEMENTS: usize = 64;
/// As deep as prepare goes.
const DEEPEST_CALL: usize = 8;

/// What has been found out about one tensor.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Fact {
    pub shape: Shape,
    /// Its value, if that is the same in every invocation.
    pub data: Option<Bytes>,
    /// Whether the shape depends on values, and so is only what the file states.
    is_stated: bool,
}

impl From<Shape> for Fact {
    fn from(shape: Shape) -> Self {
        Self { shape, ..Self::default() }
    }
}

/// One subgraph, with the facts of its inputs and of what it computes.
pub(super) struct Inferred<'a> {
    pub graph: ModelGraph<'a>,
    pub facts: BTreeMap<i32, Fact>,
    arguments: Vec<Fact>,
}

impl Inferred<'_> {
    /// The tensor at `index`, as far as it is known.
    pub fn tensor(&self, index: i32) -> Result<TensorInfo<'_>> {
        let stated = self.graph.tensor(index)?;
        Ok(match self.facts.get(&index) {
            Some(Fact { shape, data, .. }) => {
                let data = data.as_deref().or((shape.elements() == 0).then_some(&[]));
                TensorInfo { shape: *shape, data, ..stated }
            }
            None => stated,
        })
    }

    fn fact(&self, index: i32) -> Result<Fact> {
        let tensor = self.tensor(index)?;
        let data = tensor.data.filter(|_| is_small(&tensor)).map(Bytes::copy_from_slice);
        Ok(Fact { data: data.map(model::aligned).transpose()?, ..tensor.shape.into() })
    }

    fn results(&self) -> Result<Vec<Fact>> {
        self.graph.view().outputs()?.iter().map(|index| Ok(self.tensor(index.get())?.shape.into())).collect()
    }
}

fn is_small(tensor: &TensorInfo) -> bool {
    tensor.elements() <= MOST_FOLDED_ELEMENTS && !tensor.is_variable
}

/// The inference of a whole model.
pub(super) struct Inference<'a> {
    pub model: view::Model<'a>,
    /// The subgraphs that have been reached.
    pub graphs: BTreeMap<usize, Inferred<'a>>,
    config: Config<'a>,
    budget: Budget,
    depth: usize,
}

impl<'a> Inference<'a> {
    pub fn new(file: &'a [u8], config: Config<'a>) -> Result<Self> {
        let model = view::Model::read(file)?;
        Ok(Self { model, graphs: BTreeMap::new(), config, budget: Budget::of(file), depth: 0 })
    }

    /// Whether the file states any shape that is not the inferred one.
    pub fn contradicts_file(&self) -> bool {
        self.graphs.values().any(|Inferred { graph, facts, .. }| {
            facts
                .iter()
                .any(|(&index, fact)| graph.tensor(index).is_ok_and(|stated| stated.shape != fact.shape))
        })
    }

    /// Infers `subgraph` from the facts of its inputs, and returns the shapes of its outputs.
    pub fn call(&mut self, subgraph: usize, arguments: Vec<Fact>) -> Result<Vec<Fact>, Error> {
        let graph = ModelGraph::new(self.model, subgraph)?;
        let inputs = self.budget.list(graph.view().inputs()?, I32::get)?;
        self.budget.spend(size_of_val(graph.view().outputs()?))?;
        if let Some(earlier) = self.graphs.get(&subgraph) {
            refuse(earlier.arguments != arguments, "a subgraph that is called with different shapes")?;
            return Ok(earlier.results()?);
        }
        refuse(self.depth > DEEPEST_CALL, "a subgraph that calls itself, or calls nested more than 8 deep")?;
        require(inputs.len() == arguments.len(), "a subgraph has another number of inputs than it is given")?;
        let facts = inputs.into_iter().zip(arguments.iter().cloned()).collect();
        let mut inferred = Inferred { graph, facts, arguments };
        self.depth += 1;
        for position in 0..graph.node_count()? {
            let node = graph.node(position)?;
            self.budget.spend(4 * (node.reading_cost() + node.count() + node.output_count()))?;
            let results = self.node(&node, &inferred).map_err(|error| match error.operator {
                Some(_) => error,
                None => node.blame(error.cause, node.output_indices().next()),
            })?;
            inferred.facts.extend(node.output_indices().zip(results));
        }
        self.depth -= 1;
        Ok(self.graphs.entry(subgraph).or_insert(inferred).results()?)
    }

    fn node(&mut self, node: &Node, known: &Inferred) -> Result<Vec<Fact>, Error> {
        let arguments = |skip| node.input_indices().skip(skip).map(|index| known.fact(index));
        match node.code() {
            BuiltinOperator::If => {
                let IfOptions { then_subgraph, else_subgraph } = node.options()?;
                let arguments = arguments(1).collect::<Result<Vec<_>>>()?;
                let results = self.call(then_subgraph as usize, arguments.clone())?;
                let others = self.call(else_subgraph as usize, arguments)?;
                let agree =
                    results.iter().zip(&others).all(|(one, other)| one.shape.has_layout_of(&other.shape));
                refuse(!agree, "a branch whose results differ in shape from the other's")?;
                Ok(results)
            }
            BuiltinOperator::While => self.repeat(node.options()?, arguments(0).collect::<Result<_>>()?),
            BuiltinOperator::CallOnce => {
                self.call(node.options::<CallOnceOptions>()?.subgraph as usize, Vec::new())
            }
            // These have no shape rules. Their kernels check what the file states.
            BuiltinOperator::Custom
            | BuiltinOperator::VarHandle
            | BuiltinOperator::ReadVariable
            | BuiltinOperator::AssignVariable => Ok(Vec::new()),
            _ => Ok(self.apply(node, known)?),
        }
    }

    fn repeat(&mut self, options: WhileOptions, mut variables: Vec<Fact>) -> Result<Vec<Fact>, Error> {
        let body = ModelGraph::new(self.model, options.body_subgraph as usize)?.view();
        let (inputs, outputs) = (body.inputs()?, body.outputs()?);
        for (position, variable) in variables.iter_mut().enumerate() {
            variable.data.take_if(|_| inputs.get(position) != outputs.get(position));
        }
        self.call(options.condition_subgraph as usize, variables.clone())?;
        let results = self.call(options.body_subgraph as usize, variables.clone())?;
        let stays = variables.iter().zip(&results).all(|(one, next)| one.shape.has_layout_of(&next.shape));
        refuse(!stays, "a loop variable that changes its shape")?;
        Ok(variables)
    }

    /// The results of an operator that has a shape rule.
    fn apply(&mut self, node: &Node, known: &Inferred) -> Result<Vec<Fact>> {
        let operator = Operator::read(node)?;
        let infer = |trusts_file| {
            let mut results = Vec::new();
            operator.infer(&Operands { node, known, trusts_file }, &mut |_, shape| {
                require(results.len() < node.output_count(), "an output is missing")?;
                results.push(Fact { shape, data: None, is_stated: trusts_file });
                Ok(())
            })?;
            Ok(results)
        };
        // The slices that a splice joins change their sizes, so only the whole has a shape.
        let is_stated = |index| known.facts.get(&index).is_some_and(|fact| fact.is_stated);
        let may_splice =
            matches!(operator, Operator::Concatenation(_)) && node.input_indices().any(is_stated);
        let mut results = infer(may_splice).or_else(|cause: Cause| infer(true).map_err(|_| cause))?;
        let is_foldable = |(index, result): (usize, &Fact)| {
            node.output(index).is_ok_and(|stated| is_small(&TensorInfo { shape: result.shape, ..stated }))
        };
        if results.iter().enumerate().all(is_foldable) {
            // What cannot be computed now is left for prepare or the invocation to explain.
            let values = self.fold(node, known, &results).unwrap_or_default();
            for (result, value) in results.iter_mut().zip(values) {
                result.data = Some(Bytes::from_owner(value));
            }
        }
        Ok(results)
    }

    /// The values of the results, or none if they depend on an input.
    fn fold(&mut self, node: &Node, known: &Inferred, results: &[Fact]) -> Result<Vec<HeapArena>, Error> {
        let operands = Operands { node, known, trusts_file: false };
        let numbers = match node.code() {
            BuiltinOperator::Shape => Some(operands.input(0)?.shape.to_vec()),
            BuiltinOperator::Rank => Some([operands.input(0)?.shape.len()].into()),
            _ => None,
        };
        if let Some(numbers) = numbers {
            let width = node.output(0)?.element_bytes()?;
            let mut value = HeapArena::new(numbers.len() * width);
            value
                .chunks_exact_mut(width)
                .zip(numbers)
                .for_each(|(to, number)| store_integer(number as i64, to));
            return Ok([value].into());
        }
        for index in 0..node.count() {
            if operands.optional(index)?.is_some_and(|input| input.data.is_none() || !is_small(&input)) {
                return Ok(Vec::new());
            }
        }
        let file = rewrite::one_operator(node, known, results, &mut self.budget)?;
        let plan = Plan::new(&file, Config::new(self.config.kernels))?;
        let mut arena = plan.arena();
        let mut interpreter = Interpreter::new(plan.program(), &mut arena)?;
        interpreter.invoke()?;
        (0..results.len()).map(|index| Ok(interpreter.output(index)?.as_bytes().into())).collect()
    }
}

/// A node's inputs, with their inferred shapes.
struct Operands<'a> {
    node: &'a Node<'a>,
    known: &'a Inferred<'a>,
    /// Whether a rule may fall back on the output shape that the file states.
    trusts_file: bool,
}

impl Inputs for Operands<'_> {
    fn count(&self) -> usize {
        self.node.count()
    }

    fn optional(&self, index: usize) -> Result<Option<TensorInfo<'_>>> {
        let Some(stated) = self.node.optional(index)? else { return Ok(None) };
        let tensor = self.known.tensor(stated.index.cast_signed())?;
        // TFLite ignores a new shape that is not a vector, and takes the one in the options.
        let is_ignored =
            self.node.code() == BuiltinOperator::Reshape && index == 1 && tensor.shape.len() != 1;
        Ok((!is_ignored).then_some(tensor))
    }

    fn declared_output(&self, index: usize) -> Result<Shape> {
        refuse(!self.trusts_file, "a shape that depends on the values of an input")?;
        self.node.declared_output(index)
    }
}
