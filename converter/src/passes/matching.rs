//! Reads float arithmetic for what it computes, so that rules need not list its spellings.

use flatling_schema::BuiltinOperator;

use crate::graph::{Graph, Node, Operator, ValueId, has_activation};

/// How far back a pattern may reach, which keeps matching in constant time.
const DEPTH: usize = 6;

/// The coefficients of a polynomial, the constant first.
pub type Cubic = [f32; 4];

/// The value of a float constant with one element.
pub fn scalar(graph: &Graph, value: ValueId) -> Option<f32> {
    match *graph[value].elements()? {
        [only] => Some(only),
        _ => None,
    }
}

/// Whether two constants differ by no more than writing them with six digits explains.
pub fn is_close(a: f32, b: f32) -> bool {
    (a - b).abs() <= 1e-5 * a.abs().min(b.abs())
}

/// The operands of a node that has two, in both orders.
pub fn operands_both_ways(node: &Node) -> impl Iterator<Item = (ValueId, ValueId)> + use<> {
    node.optional(0).zip(node.optional(1)).into_iter().flat_map(|(a, b)| [(a, b), (b, a)])
}

/// Whether `node` is the operator `code`, with no fused activation.
pub fn is_plain(node: &Node, code: BuiltinOperator) -> bool {
    node.builtin().is_some_and(|operator| operator.code() == code && !has_activation(operator))
}

/// The node that gives `value`, if it [`is_plain`] `code` and free to run later.
pub fn made_by(graph: &Graph, value: ValueId, code: BuiltinOperator) -> Option<&Node> {
    graph.producer(value).filter(|node| is_plain(node, code) && !graph.touches_state(node))
}

fn is_product(node: &Node) -> bool {
    is_plain(node, BuiltinOperator::Mul)
}

/// `value` as the product of something and a float constant.
pub fn scaled(graph: &Graph, value: ValueId) -> Option<(ValueId, ValueId)> {
    let node = graph.producer(value).filter(|node| is_product(node))?;
    operands_both_ways(node).find(|&(_, constant)| graph[constant].elements::<f32>().is_some())
}

/// The result of a MUL as a number times other factors, taken from the MULs that only it needs.
pub fn factors(graph: &Graph, node: &Node) -> Option<(f32, Vec<ValueId>)> {
    let mut open: Vec<_> = is_product(node).then(|| node.operands().map(|factor| (factor, 0)).collect())?;
    let (mut scale, mut factors) = (1.0, Vec::new());
    while let Some((value, depth)) = open.pop() {
        match (scalar(graph, value), graph.sole_producer(value)) {
            (Some(number), _) => scale *= number,
            (_, Some(inner)) if is_product(inner) && depth < DEPTH => {
                open.extend(inner.operands().map(|factor| (factor, depth + 1)));
            }
            _ => factors.push(value),
        }
    }
    Some((scale, factors))
}

/// The node whose result `value` is, give or take scaling and shifting by numbers.
pub fn under_scales_and_shifts(graph: &Graph, value: ValueId) -> Option<&Node> {
    let step = |node: &&Node| {
        let is_affine = matches!(node.builtin()?, Operator::Add(_) | Operator::Mul(_));
        let (input, _) =
            operands_both_ways(node).find(|&(_, other)| is_affine && scalar(graph, other).is_some())?;
        graph.producer(input)
    };
    std::iter::successors(graph.producer(value), step).take(DEPTH).last()
}

/// `value` as a polynomial of `x`.
pub fn polynomial(graph: &Graph, value: ValueId, x: ValueId) -> Option<Cubic> {
    polynomial_within(graph, value, x, DEPTH)
}

/// What `node` gives before its fused activation, as a polynomial of `x`.
pub fn before_activation(graph: &Graph, node: &Node, x: ValueId) -> Option<Cubic> {
    combine(graph, node, x, DEPTH)
}

fn polynomial_within(graph: &Graph, value: ValueId, x: ValueId, depth: usize) -> Option<Cubic> {
    if value == x {
        return Some([0.0, 1.0, 0.0, 0.0]);
    }
    if let Some(number) = scalar(graph, value) {
        return Some([number, 0.0, 0.0, 0.0]);
    }
    let node = graph.producer(value).filter(|node| !node.builtin().is_some_and(has_activation))?;
    combine(graph, node, x, depth.checked_sub(1)?)
}

fn combine(graph: &Graph, node: &Node, x: ValueId, depth: usize) -> Option<Cubic> {
    let operator = node
        .builtin()
        .filter(|operator| matches!(operator, Operator::Add(_) | Operator::Sub(_) | Operator::Mul(_)))?;
    let a = polynomial_within(graph, node.input(0), x, depth)?;
    let b = polynomial_within(graph, node.input(1), x, depth)?;
    let degree = |cubic: Cubic| cubic.iter().rposition(|&coefficient| coefficient != 0.0).unwrap_or(0);
    let term = |power: usize| match operator {
        Operator::Add(_) => a[power] + b[power],
        Operator::Sub(_) => a[power] - b[power],
        _ => (0..=power).map(|low| a[low] * b[power - low]).sum(),
    };
    (!matches!(operator, Operator::Mul(_)) || degree(a) + degree(b) <= 3).then(|| std::array::from_fn(term))
}
