//! Chooses the node for each of very many pods.

use crate::api::resource::{CPU, MEMORY};
use crate::cluster::{Cluster, NodeId, NodeSet};
use crate::scheduler::SchedulingCycle;

/// How many nodes are scored in all, summed over the pods.
const MAX_SCORED: usize = 2_000_000;
/// Up to this many nodes, kube-scheduler looks at them all.
const SMALL_CLUSTER: usize = 100;
/// How many nodes each later pod chooses among.
const SAMPLE: usize = 8;

/// Scores every node, as long as that is affordable. After that it goes round the nodes and takes the emptiest of a
/// few. On a large cluster kube-scheduler samples too, so its choices there could not be foretold either way.
#[derive(Default)]
pub struct Chooser {
    scored: usize,
    /// The nodes that were feasible when last asked, and that this round has not come to.
    ahead: NodeSet,
    passed: NodeSet,
}

impl Chooser {
    /// For work that is repeated for each of many owners, and so scores only on a small cluster.
    pub fn frugal(cluster: &Cluster) -> Self {
        Self { scored: if cluster.width() > SMALL_CLUSTER { MAX_SCORED } else { 0 }, ..Self::default() }
    }

    /// `None` only if no node is feasible.
    pub fn choose(&mut self, cycle: &mut SchedulingCycle) -> Option<NodeId> {
        if self.scored < MAX_SCORED {
            self.scored += cycle.cluster().width();
            return cycle.choose();
        }
        self.sample(cycle).or_else(|| {
            let feasible = cycle.feasible();
            if feasible.clone().minus(&self.passed).is_empty() {
                self.passed.subtract(&feasible);
            }
            self.ahead = feasible.minus(&self.passed);
            self.sample(cycle)
        })
    }

    fn sample(&mut self, cycle: &SchedulingCycle) -> Option<NodeId> {
        let cluster = cycle.cluster();
        let sample: Vec<NodeId> = self.ahead.iter().take(SAMPLE).collect();
        for &node in &sample {
            self.ahead.remove(node);
            self.passed.insert(node);
        }
        let columns = [CPU, MEMORY].map(|name| (cluster.free_column(name), cluster.allocatable_column(name)));
        let percent_free = |node: &NodeId| {
            let share = |(free, whole): &(&[i64], &[i64])| {
                free.get(node.index())?.saturating_mul(100).checked_div(*whole.get(node.index())?)
            };
            columns.iter().filter_map(share).fold(0, i64::saturating_add)
        };
        sample.into_iter().filter(|&node| cycle.fits_on(node)).max_by_key(percent_free)
    }
}
