//! What each node allocates and has free, as one column for each resource.

use foldhash::HashMap;

use super::NodeId;
use crate::api::{Resources, Str, Usage};

#[derive(Clone, Debug, Default)]
pub(super) struct NodeResources(HashMap<Str, Column>);

/// Indexed by node. A node past the end has none of the resource.
#[derive(Clone, Debug, Default)]
struct Column {
    allocatable: Vec<i64>,
    /// Negative on an overcommitted node.
    free: Vec<i64>,
    /// Wide enough never to saturate, so that removing a pod undoes adding it.
    used: Vec<i128>,
    /// The nodes and pods that name the resource. The column goes with the last.
    mentions: usize,
}

impl NodeResources {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(Str::as_str)
    }

    pub fn allocatable(&self, resource: &str) -> &[i64] {
        self.0.get(resource).map_or(&[], |column| &column.allocatable)
    }

    pub fn free(&self, resource: &str) -> &[i64] {
        self.0.get(resource).map_or(&[], |column| &column.free)
    }

    /// `sign` is 1 to add what the node allocates, and -1 to take it away again.
    pub fn offer(&mut self, node: NodeId, allocatable: &Resources, sign: i8) {
        for (name, quantity) in allocatable.iter() {
            let amount = if sign > 0 { quantity.amount(name) } else { 0 };
            self.change(name, node, sign, |allocatable, _| *allocatable = amount);
        }
    }

    pub fn charge(&mut self, node: NodeId, usage: &Usage, sign: i8) {
        for (name, amount) in &usage.amounts {
            self.change(name, node, sign, |_, used| *used += i128::from(*amount) * i128::from(sign));
        }
    }

    fn change(&mut self, name: &Str, node: NodeId, sign: i8, change: impl FnOnce(&mut i64, &mut i128)) {
        let (column, index) = (self.0.entry(name.clone()).or_default(), node.index());
        if index >= column.free.len() {
            column.allocatable.resize(index + 1, 0);
            column.free.resize(index + 1, 0);
            column.used.resize(index + 1, 0);
        }
        change(&mut column.allocatable[index], &mut column.used[index]);
        column.free[index] =
            (i128::from(column.allocatable[index]) - column.used[index]).try_into().unwrap_or(i64::MIN);
        column.mentions = column.mentions.saturating_add_signed(sign.into());
        if column.mentions == 0 {
            self.0.remove(name);
        }
    }

    #[cfg(test)]
    pub fn entries(&self) -> usize {
        self.0.len()
    }
}
