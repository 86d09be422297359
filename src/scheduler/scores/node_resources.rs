//! LeastAllocated and BalancedAllocation, over cpu and memory.

use super::{MAX_SCORE, PodContext, PodOnNode, each};
use crate::api::resource::{CPU, MEMORY};
use crate::cluster::NodeId;

/// Each pair is cpu, then memory.
pub struct Load {
    nodes: Vec<NodeLoad>,
    pending_pod: Charge,
    balance: Balance,
}

/// Stand-ins replace missing requests for LeastAllocated; BalancedAllocation takes the true ones.
#[derive(Clone, Copy, Default)]
struct Charge {
    padded: [i64; 2],
    true_requests: [i64; 2],
}

#[derive(Clone, Copy, Default)]
struct NodeLoad {
    allocatable: [i64; 2],
    used: Charge,
    least_allocated: i32,
    balanced: i32,
}

#[derive(Clone, Copy)]
enum Balance {
    Skipped,
    Reached,
    Gained,
}

impl Load {
    pub fn new(context: PodContext) -> Self {
        let (cluster, version) = (context.cluster, context.cluster.version());
        let true_requests = [CPU, MEMORY].map(|name| context.pending_pod.usage.of(name));
        let balance = if true_requests == [0, 0] && version.skips_balance_without_requests() {
            Balance::Skipped
        } else if version.scores_change_in_balance() {
            Balance::Gained
        } else {
            Balance::Reached
        };
        let pending_pod = Charge { padded: context.spec().scored_requests(), true_requests };
        let mut load = Self { nodes: vec![NodeLoad::default(); cluster.width()], pending_pod, balance };
        let allocatable = [CPU, MEMORY].map(|name| cluster.allocatable_column(name));
        let free = [CPU, MEMORY].map(|name| cluster.free_column(name));
        for id in cluster.present().iter() {
            let [allocatable, free] =
                [allocatable, free].map(|it| it.map(|column| column.get(id.index()).copied().unwrap_or(0)));
            let padded = cluster.seat(id).scored.map(|used| used.try_into().unwrap_or(i64::MAX));
            let used = Charge { padded, true_requests: [0, 1].map(|it| allocatable[it].saturating_sub(free[it])) };
            load.nodes[id.index()] = load.assess(allocatable, used);
        }
        load
    }

    pub fn shift(&mut self, placed_pod: &PodOnNode, sign: i32) {
        let NodeLoad { allocatable, used, .. } = self.nodes[placed_pod.node.index()];
        let moved = Charge {
            padded: placed_pod.usage.scored,
            true_requests: [CPU, MEMORY].map(|name| placed_pod.usage.of(name)),
        };
        self.nodes[placed_pod.node.index()] = self.assess(allocatable, used.plus(moved, sign.into()));
    }

    fn assess(&self, allocatable: [i64; 2], used: Charge) -> NodeLoad {
        let after = used.plus(self.pending_pod, 1);
        let balanced = match self.balance {
            Balance::Skipped => 0,
            Balance::Reached => evenness(allocatable, after.true_requests),
            Balance::Gained => {
                let gain = evenness(allocatable, after.true_requests) - evenness(allocatable, used.true_requests);
                MAX_SCORE / 2 + (MAX_SCORE / 2 + gain) / 2
            }
        };
        NodeLoad {
            allocatable,
            used,
            least_allocated: emptiness(allocatable, after.padded) as i32,
            balanced: balanced as i32,
        }
    }

    pub fn least_allocated(&self, nodes: &[NodeId], scores: &mut [i64]) {
        each(nodes, scores, |node| self.nodes[node.index()].least_allocated.into());
    }

    pub fn balanced(&self, nodes: &[NodeId], scores: &mut [i64]) {
        each(nodes, scores, |node| self.nodes[node.index()].balanced.into());
    }
}

impl Charge {
    fn plus(self, other: Self, sign: i64) -> Self {
        let add = |a: [i64; 2], b: [i64; 2]| [0, 1].map(|it| a[it].saturating_add(b[it] * sign));
        Self { padded: add(self.padded, other.padded), true_requests: add(self.true_requests, other.true_requests) }
    }
}

/// The mean share that is free. A resource that the node does not allocate is left out.
fn emptiness(allocatable: [i64; 2], requested: [i64; 2]) -> i64 {
    let share = |it: usize| {
        (allocatable[it] - requested[it].clamp(0, allocatable[it])).saturating_mul(MAX_SCORE) / allocatable[it]
    };
    match allocatable {
        [0, 0] => 0,
        [_, 0] => share(0),
        [0, _] => share(1),
        _ => (share(0) + share(1)) / 2,
    }
}

/// How alike the two shares in use are.
fn evenness(allocatable: [i64; 2], requested: [i64; 2]) -> i64 {
    if allocatable.contains(&0) {
        return MAX_SCORE;
    }
    let [cpu, memory] = [0, 1].map(|it| (requested[it] as f64 / allocatable[it] as f64).min(1.0));
    ((1.0 - ((cpu - memory) / 2.0).abs()) * MAX_SCORE as f64) as i64
}
