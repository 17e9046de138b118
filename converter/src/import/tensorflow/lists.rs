//! TensorLists, and the TensorArrays of TensorFlow 1, whose flow stands for their contents.

use std::rc::Rc;

use super::Node;
use super::binding::Binding;
use crate::Result;
use crate::graph::{Graph, Operator, Shape, TensorType, ValueId};
use crate::import::operands::{size, sizes};
use crate::import::{invalid, refusal, require};
use crate::limits::{LIST_ITEMS, Work};

pub(super) const OPERATORS: &[&str] = &[
    "EmptyTensorList",
    "TensorArrayConcatV3",
    "TensorArrayGatherV3",
    "TensorArrayReadV3",
    "TensorArrayScatterV3",
    "TensorArraySizeV3",
    "TensorArraySplitV3",
    "TensorArrayV3",
    "TensorArrayWriteV3",
    "TensorListConcat",
    "TensorListConcatV2",
    "TensorListElementShape",
    "TensorListFromTensor",
    "TensorListGather",
    "TensorListGetItem",
    "TensorListLength",
    "TensorListPopBack",
    "TensorListPushBack",
    "TensorListReserve",
    "TensorListResize",
    "TensorListScatter",
    "TensorListScatterIntoExistingList",
    "TensorListScatterV2",
    "TensorListSetItem",
    "TensorListSplit",
    "TensorListStack",
];

/// A list of tensors whose length is known.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct List {
    contents: Contents,
    dtype: TensorType,
    /// The shape of the items that were never set, which are zeros.
    element: Option<Shape>,
    /// Whether setting an item beyond its end makes it longer.
    grows: bool,
}

#[derive(Clone, Debug, PartialEq)]
enum Contents {
    Items(Vec<Option<ValueId>>),
    /// Along a first axis, which a position that is only known at run time needs.
    Stacked(ValueId),
}

impl List {
    fn unset(len: usize, dtype: TensorType, element: Option<Shape>) -> Result<Self> {
        let mut list = Self { contents: Contents::Items(Vec::new()), dtype, element, grows: false };
        list.resize(Vec::new(), len).map(|()| list)
    }

    /// This list with the contents of a `stacked` tensor.
    pub fn holding(&self, graph: &Graph, stacked: ValueId) -> Result<Self> {
        require(!graph[stacked].shape.is_empty(), "a scalar cannot be split into the items of a list")?;
        let (dtype, element) = (graph[stacked].dtype, Some(graph[stacked].shape.without(0)?));
        Ok(Self { contents: Contents::Stacked(stacked), dtype, element, grows: self.grows })
    }

    /// This list, now that the shape of its items is known.
    pub fn with_element(&self, element: Shape) -> Self {
        Self { element: Some(element), ..self.clone() }
    }

    /// Whether no item was set, so that it belongs to no graph.
    pub fn is_unset(&self) -> bool {
        matches!(&self.contents, Contents::Items(items) if items.iter().all(Option::is_none))
    }

    /// Whether it has items of a known shape, and so can be stacked.
    pub fn has_shape(&self, graph: &Graph) -> bool {
        self.element.is_some() && self.len(graph) > 0
    }

    pub fn len(&self, graph: &Graph) -> usize {
        match self.contents {
            Contents::Items(ref items) => items.len(),
            Contents::Stacked(stacked) => graph[stacked].shape[0],
        }
    }

    fn zeros(&self, graph: &mut Graph, outer: &[usize]) -> Result<ValueId> {
        let element =
            self.element.ok_or_else(|| refusal("the shape of the list's items is not known: declare it"))?;
        graph.filled(0, self.dtype, &[outer, &element].concat())
    }

    pub fn stack(&self, graph: &mut Graph) -> Result<ValueId> {
        match self.contents {
            Contents::Stacked(stacked) => Ok(stacked),
            Contents::Items(ref items) if self.is_unset() => self.zeros(graph, &[items.len()]),
            Contents::Items(_) => {
                let items = self.filled(graph)?;
                graph.stack(&items, 0)
            }
        }
    }

    fn items(&self, graph: &mut Graph) -> Result<Vec<Option<ValueId>>> {
        match self.contents {
            Contents::Items(ref items) => Ok(items.clone()),
            Contents::Stacked(stacked) => {
                check_len(self.len(graph))?;
                Ok(graph.unstack(stacked, 0)?.into_iter().map(Some).collect())
            }
        }
    }

    /// The items, with zeros for those that were never set.
    fn filled(&self, graph: &mut Graph) -> Result<Vec<ValueId>> {
        let items = self.items(graph)?;
        let zeros = items.contains(&None).then(|| self.zeros(graph, &[])).transpose()?;
        Ok(items.into_iter().filter_map(|item| item.or(zeros)).collect())
    }

    fn resize(&mut self, mut items: Vec<Option<ValueId>>, len: usize) -> Result<()> {
        check_len(len)?;
        items.resize(len, None);
        self.contents = Contents::Items(items);
        Ok(())
    }

    fn item(&self, graph: &mut Graph, position: usize) -> Result<ValueId> {
        require(position < self.len(graph), "its position is outside the list")?;
        match self.contents {
            Contents::Items(ref items) => items[position].map_or_else(|| self.zeros(graph, &[]), Ok),
            Contents::Stacked(stacked) => graph.pick(stacked, 0, position),
        }
    }

    /// The item at a scalar position, or a stack of those at several.
    fn get(&self, graph: &mut Graph, positions: ValueId) -> Result<ValueId> {
        match graph[positions].integers().as_deref().map(sizes).transpose()? {
            Some(known) if graph[positions].shape.is_empty() => self.item(graph, known[0]),
            Some(known) if known.iter().copied().eq(0..self.len(graph)) => self.stack(graph),
            _ => {
                let stacked = self.stack(graph)?;
                graph.gather(stacked, positions, 0)
            }
        }
    }

    fn put(mut self, graph: &mut Graph, entries: &[(usize, ValueId)], grows: bool) -> Result<Self> {
        let mut items = self.items(graph)?;
        let len = entries.iter().map(|(position, _)| position + 1).fold(items.len(), usize::max);
        require(grows || len == items.len(), "its position is outside the list")?;
        check_len(len)?;
        items.resize(len, None);
        for &(position, item) in entries {
            (items[position], self.dtype) = (Some(item), graph[item].dtype);
            self.element.get_or_insert(graph[item].shape);
        }
        Ok(Self { contents: Contents::Items(items), ..self })
    }

    fn set(mut self, graph: &mut Graph, position: ValueId, item: ValueId, grows: bool) -> Result<Self> {
        if let Some(&[position]) = graph[position].integers().as_deref() {
            return self.put(graph, &[(size(position)?, item)], grows);
        }
        let (shape, dtype) = (graph[item].shape, graph[item].dtype);
        if self.is_unset() {
            (self.element, self.dtype) = (Some(shape), dtype);
        }
        if grows || self.element != Some(shape) {
            return Err(refusal(
                "the data decides the size of its list: give the TensorArray a fixed size and shape",
            ));
        }
        let (stacked, item) = (self.stack(graph)?, graph.expand_dims(item, 0)?);
        let first_axis = graph.vector((0..=shape.len()).map(|axis| i32::from(axis == 0)).collect())?;
        // DYNAMIC_UPDATE_SLICE would move a position back inside the list. GATHER fails on it, as TensorFlow does.
        let (all, position) = (graph.iota(&[self.len(graph)])?, graph.reshape(position, &[])?);
        let position = graph.gather(all, position, 0)?;
        let start = graph.times(first_axis, position)?;
        let stacked = graph.add(Operator::DynamicUpdateSlice, &[stacked, item, start])?;
        self.holding(graph, stacked)
    }

    /// Sets the items at `positions` to the parts of `stacked`.
    fn scatter(self, graph: &mut Graph, positions: &[i64], stacked: ValueId, grows: bool) -> Result<Self> {
        let (positions, len) = (sizes(positions)?, self.len(graph));
        require(
            graph[stacked].shape.first() == Some(&positions.len()),
            "it has not one position for each item",
        )?;
        if positions.iter().copied().eq(0..if grows { len.max(positions.len()) } else { len }) {
            return self.holding(graph, stacked);
        }
        let entries: Vec<_> = positions.into_iter().zip(graph.unstack(stacked, 0)?).collect();
        self.put(graph, &entries, grows)
    }

    fn split(self, graph: &mut Graph, whole: ValueId, lengths: &[i64]) -> Result<Self> {
        let entries: Vec<_> = graph.split(whole, 0, &sizes(lengths)?)?.into_iter().enumerate().collect();
        self.put(graph, &entries, true)
    }

    /// The items joined along their first axis, and the size of each along it.
    fn concat(&self, graph: &mut Graph) -> Result<Vec<Binding>> {
        let items = self.filled(graph)?;
        let whole = graph.concat(&items, 0)?;
        let lengths =
            items.iter().map(|&item| graph[item].shape.first().map_or(0, |&len| len as i64)).collect();
        Ok(vec![Binding::Tensor(whole), Binding::Tensor(graph.vector::<i64>(lengths)?)])
    }
}

fn check_len(len: usize) -> Result<()> {
    if len > LIST_ITEMS { Err(refusal(format!("its list has {len} items: make it shorter"))) } else { Ok(()) }
}

/// The shape that the input at `index` gives, if it gives all of it.
fn element(node: &Node, index: usize) -> Result<Option<Shape>> {
    let value = node.value(index)?;
    Ok(value.integers().filter(|_| !value.shape.is_empty()).and_then(|dims| Shape::from_signed(dims).ok()))
}

pub(super) fn translate(graph: &mut Graph, node: &Node, inputs: &[Binding]) -> Result<Vec<Binding>> {
    let outputs = apply(graph, node, inputs)?;
    // Each change makes a copy.
    for binding in inputs.iter().chain(&outputs) {
        if let Binding::List(list) = binding
            && let Contents::Items(items) = &list.contents
        {
            graph.budget.spend(Work::Letters(items.len() / 8))?;
        }
    }
    Ok(outputs)
}

fn apply(graph: &mut Graph, node: &Node, inputs: &[Binding]) -> Result<Vec<Binding>> {
    let given = |index: usize| match inputs.get(index) {
        Some(Binding::List(list)) => Ok(List::clone(list)),
        _ => Err(invalid(format!("its input {index} is not a list"))),
    };
    let shaped = |index| {
        let list = given(0)?;
        Ok::<_, crate::Error>(List { element: list.element.or(element(node, index)?), ..list })
    };
    let new = |len, element| List::unset(len, node.dtype("element_dtype", TensorType::Float32)?, element);
    let list = |list: List| vec![Binding::List(Rc::new(list))];
    let tensor = |value| vec![Binding::Tensor(value)];
    Ok(match node.operator {
        "EmptyTensorList" => list(new(0, element(node, 0)?)?),
        "TensorListReserve" => list(new(size(node.integer_at(1)?)?, element(node, 0)?)?),
        "TensorListFromTensor" => list(new(0, None)?.holding(graph, node.input(0)?)?),
        "TensorListStack" => tensor(shaped(1)?.stack(graph)?),
        "TensorListGetItem" | "TensorListGather" => tensor(shaped(2)?.get(graph, node.input(1)?)?),
        "TensorListSetItem" => {
            let grows = node.flag("resize_if_index_out_of_bounds", false)?;
            list(given(0)?.set(graph, node.input(1)?, node.input(2)?, grows)?)
        }
        "TensorListPushBack" => {
            list(given(0)?.put(graph, &[(given(0)?.len(graph), node.input(1)?)], true)?)
        }
        "TensorListPopBack" => {
            let mut rest = shaped(1)?;
            let len = rest.len(graph).checked_sub(1).ok_or_else(|| invalid("its list is empty"))?;
            let last = rest.item(graph, len)?;
            rest.resize(rest.items(graph)?, len)?;
            [list(rest), tensor(last)].concat()
        }
        "TensorListResize" => {
            let mut resized = given(0)?;
            resized.resize(resized.items(graph)?, size(node.integer_at(1)?)?)?;
            list(resized)
        }
        "TensorListScatter" | "TensorListScatterV2" => {
            let len = if node.input_count() > 3 { size(node.integer_at(3)?.max(0))? } else { 0 };
            list(new(len, element(node, 2)?)?.scatter(graph, &node.integers(1)?, node.input(0)?, true)?)
        }
        "TensorListScatterIntoExistingList" => {
            list(given(0)?.scatter(graph, &node.integers(2)?, node.input(1)?, true)?)
        }
        "TensorListSplit" => list(new(0, None)?.split(graph, node.input(0)?, &node.integers(2)?)?),
        "TensorListConcat" | "TensorListConcatV2" => given(0)?.concat(graph)?,
        "TensorListLength" => tensor(graph.scalar(given(0)?.len(graph) as i32)),
        "TensorListElementShape" => {
            let shape = given(0)?.element.map_or(Ok(graph.scalar(-1i32)), |shape| graph.indices(&shape))?;
            tensor(graph.cast(shape, node.dtype("shape_type", TensorType::Int32)?)?)
        }
        "TensorArrayV3" => {
            let dims = node
                .declared_shape("element_shape")?
                .and_then(|dims| dims.into_iter().collect::<Option<Vec<_>>>());
            let (dtype, element) =
                (node.dtype("dtype", TensorType::Float32)?, dims.map(Shape::new).transpose()?);
            let array = List::unset(size(node.integer_at(0)?)?, dtype, element)?;
            let array = list(List { grows: node.flag("dynamic_size", false)?, ..array });
            [array.clone(), array].concat()
        }
        operator => {
            let flow = given(inputs.len().saturating_sub(1))?;
            let grows = flow.grows;
            match operator {
                "TensorArrayReadV3" | "TensorArrayGatherV3" => tensor(flow.get(graph, node.input(1)?)?),
                "TensorArrayWriteV3" => list(flow.set(graph, node.input(1)?, node.input(2)?, grows)?),
                "TensorArrayScatterV3" => {
                    list(flow.scatter(graph, &node.integers(1)?, node.input(2)?, grows)?)
                }
                "TensorArraySplitV3" => list(flow.split(graph, node.input(1)?, &node.integers(2)?)?),
                "TensorArrayConcatV3" => flow.concat(graph)?,
                _ => tensor(graph.scalar(flow.len(graph) as i32)),
            }
        }
    })
}
