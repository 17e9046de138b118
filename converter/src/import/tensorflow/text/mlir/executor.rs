//! The `tf_executor` dialect: graphs, islands, and the nodes of TensorFlow 1's control flow.

use super::body::{Body, Bound, yielded};
use super::syntax::Operation;
use crate::Result;

impl<'m> Body<'m, '_> {
    /// Adds the operation `tf_executor.operator`, and returns its results.
    pub fn executor(&mut self, operation: &'m Operation<'m>, operator: &str) -> Result<Vec<Bound<'m>>> {
        let (mut inputs, mut controls, mut token) = (Vec::new(), Vec::new(), None);
        for operand in &operation.operands {
            match self.value(operand)? {
                Bound::Tensor(name, _) => inputs.push(name),
                Bound::Control(node) => controls.extend(node),
                Bound::Token(node) => token = Some(node),
            }
        }
        let (operator, outputs) = match operator {
            "graph" => return self.graph(operation),
            "island" => return self.island(operation, controls),
            "Switch" | "Merge" => (operator, 2),
            "Enter" | "Exit" | "LoopCond" => (operator, 1),
            "ControlTrigger" => (operator, 0),
            "NextIteration.Source" => ("NextIteration", 1),
            "NextIteration.Sink" => ("NextIteration", 0),
            _ => {
                let message = format!("{} is not supported: use TensorFlow 2's control flow", operation.name);
                return Err(self.module.error(operation.place, message));
            }
        };
        inputs.extend(controls.iter().map(|node| format!("^{node}")));
        // A source and its sink are the two ends of one node.
        if let Some(source) = token {
            self.nodes[source].inputs.extend(inputs);
            return Ok(Vec::new());
        }
        let position = self.nodes.len();
        let mut results = self.node(operation, operator, inputs, Default::default(), outputs);
        results.extend((operator == "NextIteration").then_some(Bound::Token(position)));
        results.push(Bound::Control(Some(self.nodes[position].name.clone())));
        Ok(results)
    }

    /// Only what a graph fetches runs, whatever else has effects.
    fn graph(&mut self, graph: &'m Operation<'m>) -> Result<Vec<Bound<'m>>> {
        let earlier = self.effects.len();
        let mut fetched = self.inline(graph)?;
        self.effects.truncate(earlier);
        fetched.retain_mut(|value| match value {
            Bound::Control(node) => {
                self.effects.extend(node.take());
                false
            }
            _ => true,
        });
        Ok(fetched)
    }

    fn island(&mut self, island: &'m Operation<'m>, controls: Vec<String>) -> Result<Vec<Bound<'m>>> {
        let [region] = self.regions(island)?;
        let (name, earlier) = (self.name_of(island), self.effects.len());
        let awaited = self.join(&name, controls);
        let (first, outer) = (self.nodes.len(), std::mem::replace(&mut self.awaited, awaited.clone()));
        let mut results = self.inline(island)?;
        self.awaited = outer;
        let mut finished: Vec<_> = self.nodes[first..].iter().map(|node| node.name.clone()).collect();
        let is_plain = finished.len() == 1 || (self.effects.len() == earlier && awaited.is_none());
        finished.extend(awaited.filter(|_| finished.is_empty()));
        let control = self.join(&name, finished);
        // Whatever reads a result runs after the whole island.
        if !is_plain {
            for (result, tensor) in results.iter_mut().zip(self.tensors(yielded(region))?) {
                let inputs =
                    [tensor].into_iter().chain(control.iter().map(|node| format!("^{node}"))).collect();
                *result = Bound::Tensor(self.push(&name, "Identity", inputs, Default::default()), None);
            }
        }
        results.push(Bound::Control(control));
        Ok(results)
    }

    /// One node that runs after all of `nodes`.
    fn join(&mut self, name: &str, mut nodes: Vec<String>) -> Option<String> {
        if nodes.len() < 2 {
            return nodes.pop();
        }
        let inputs = nodes.iter().map(|node| format!("^{node}")).collect();
        Some(self.push(&format!("{name}/after"), "NoOp", inputs, Default::default()))
    }
}
