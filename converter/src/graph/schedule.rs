//! The order of the nodes, where the source's keeps very many tensors alive.

use super::{Graph, Node, ValueId};

/// Up to this many the source's order stays. Planning an arena takes time for each pair of them.
const MOST_ALIVE: usize = 128;

impl Graph {
    /// Has each node run just before its result is first needed, if far fewer tensors are then alive at once.
    pub(crate) fn schedule(&mut self) {
        let own: Vec<_> = (0..self.nodes.len()).filter(|&position| self.nodes[position].is_some()).collect();
        let alive = self.most_alive(&own);
        if alive <= MOST_ALIVE {
            return;
        }
        let order = self.on_demand(&own);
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

    /// The nodes depth first, with the deepest operand of each first. Those that may touch state keep their order.
    fn on_demand(&self, own: &[usize]) -> Vec<usize> {
        let (mut needs, mut depths) = (vec![Vec::new(); self.nodes.len()], vec![0; self.nodes.len()]);
        let mut last_ordered = None;
        for &position in own {
            let node = self.at(position);
            // A variable has several producers, but they and its readers are all ordered anyway.
            let producer =
                |input: ValueId| self.links[input.index()].producer.filter(|_| !self[input].is_variable);
            let mut before: Vec<_> = node.operands().filter_map(producer).collect();
            if node.control().is_some() || self.touches_state(node) {
                before.extend(last_ordered.replace(position));
            }
            before.sort_by_key(|&other| (depths[other], std::cmp::Reverse(other)));
            depths[position] = before.last().map_or(0, |&deepest| depths[deepest] + 1);
            needs[position] = before;
        }
        // From the end, since the last nodes need the others.
        let (mut order, mut is_seen) = (Vec::new(), vec![false; self.nodes.len()]);
        let mut stack: Vec<_> = own.iter().map(|&position| (position, false)).collect();
        while let Some((position, is_ready)) = stack.pop() {
            if is_ready {
                order.push(position);
            } else if !std::mem::replace(&mut is_seen[position], true) {
                stack.push((position, true));
                stack.extend(needs[position].iter().map(|&other| (other, false)));
            }
        }
        order
    }
}
