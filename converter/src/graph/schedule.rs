//! The order of the nodes, where the source's keeps very many tensors alive.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Graph, Node, ValueId};

/// Up to this many the source's order stays. Planning an arena takes time for each pair of them.
const MOST_ALIVE: usize = 128;

impl Graph {
    /// Has each node that frees a tensor run as early as it can, if far fewer tensors are then alive at once.
    pub(crate) fn schedule(&mut self) {
        let own: Vec<_> = (0..self.nodes.len()).filter(|&position| self.nodes[position].is_some()).collect();
        let alive = self.most_alive(&own);
        if alive <= MOST_ALIVE {
            return;
        }
        let order = self.eager(&own);
        if self.most_alive(&order) <= alive / 2 {
            let mut nodes = std::mem::take(&mut self.nodes);
            order
                .into_iter()
                .filter_map(|position| nodes[position].take())
                .for_each(|node| self.append(node));
        }
    }

    fn at(&self, position: usize) -> &Node {
        self.nodes[position].as_ref().expect("only the positions of nodes are scheduled")
    }

    /// How many results wait to be read at the worst point of `order`.
    fn most_alive(&self, order: &[usize]) -> usize {
        let mut unread: Vec<_> = self.links.iter().map(|links| links.uses).collect();
        let (mut alive, mut most) = (0usize, 0);
        for node in order.iter().map(|&position| self.at(position)) {
            alive += node.outputs.iter().filter(|&&output| self.uses(output) > 0).count();
            most = most.max(alive);
            for input in node.operands().filter(|&input| self.producer(input).is_some()) {
                unread[input.index()] -= 1;
                alive = alive.saturating_sub(usize::from(unread[input.index()] == 0));
            }
        }
        most
    }

    /// The nodes in their `own` order, but with each last reader of a result moved up. Those that may touch state
    /// keep their order.
    fn eager(&self, own: &[usize]) -> Vec<usize> {
        // A variable has several producers, but they and its readers are all ordered anyway.
        let producer =
            |input: ValueId| self.links[input.index()].producer.filter(|_| !self[input].is_variable);
        let (mut followers, mut awaited) = (vec![Vec::new(); self.nodes.len()], vec![0; self.nodes.len()]);
        let mut last_ordered = None;
        for &position in own {
            let node = self.at(position);
            let is_ordered = node.control().is_some() || self.touches_state(node);
            let previous = if is_ordered { last_ordered.replace(position) } else { None };
            for before in node.operands().filter_map(producer).chain(previous) {
                followers[before].push(position);
                awaited[position] += 1;
            }
        }
        let (mut order, mut unread) = (Vec::new(), Vec::from_iter(self.links.iter().map(|links| links.uses)));
        let first = own.iter().filter(|&&position| awaited[position] == 0);
        let mut ready: BinaryHeap<_> = first.map(|&position| (false, Reverse(position))).collect();
        while let Some((_, Reverse(position))) = ready.pop() {
            order.push(position);
            self.at(position).operands().for_each(|input| unread[input.index()] -= 1);
            for &follower in &followers[position] {
                awaited[follower] -= 1;
                if awaited[follower] == 0 {
                    let is_freed = |input: ValueId| producer(input).is_some() && unread[input.index()] == 1;
                    ready.push((self.at(follower).operands().any(is_freed), Reverse(follower)));
                }
            }
        }
        order
    }
}
