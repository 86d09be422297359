//! The nodes that have gone lately, whose like may come back.

use std::collections::VecDeque;

use crate::api::Node;

/// A cluster that replaces its nodes all day must not grow the list without end.
const MAX_COUNT: usize = 1000;

#[derive(Debug, Default)]
pub(super) struct RemovedNodes {
    /// With the time at which each left, oldest first.
    nodes: VecDeque<(i64, Box<Node>)>,
    now: i64,
    remember_for: i64,
}

impl RemovedNodes {
    pub fn tick(&mut self, now: i64, remember_for: i64) {
        (self.now, self.remember_for) = (now, remember_for);
        self.nodes.retain(|&(left, _)| now.saturating_sub(left) < remember_for);
    }

    pub fn remember(&mut self, node: Box<Node>) {
        if self.remember_for <= 0 {
            return;
        }
        if self.nodes.len() >= MAX_COUNT {
            // A large pool that drains must not push out the only record of a small one.
            let is_like =
                |other: &Node| other.spec.taints == node.spec.taints && other.allocatable() == node.allocatable();
            self.nodes.remove(self.nodes.iter().position(|(_, other)| is_like(other)).unwrap_or(0));
        }
        self.nodes.push_back((self.now, node));
    }

    pub fn iter(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().rev().map(|(_, node)| &**node)
    }
}
