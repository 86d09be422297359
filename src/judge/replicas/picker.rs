//! Chooses the node for each next pod: by score where that matters and can be afforded, and otherwise in order.

use super::work_budget::{self, Budget};
use crate::cluster::{NodeId, NodeSet};
use crate::scheduler::Probe;

/// The work that one run may put into scoring, which leaves most of the budget for the pods that come after.
const MOST_SCORING: u64 = 12_000_000;
/// When this many candidates in a row no longer fit, a whole domain has closed, and it is cheaper to ask afresh.
const MOST_MISSES: usize = 8;

#[derive(Clone)]
pub(super) struct Picker<'a> {
    budget: &'a Budget,
    /// Nodes that were feasible when last asked.
    pub candidates: NodeSet,
    scored: u64,
    /// Whether the probe has yet to weigh each node, as it does for its first choice.
    is_fresh: bool,
}

impl<'a> Picker<'a> {
    pub fn new(budget: &'a Budget) -> Self {
        Self { budget, candidates: NodeSet::default(), scored: 0, is_fresh: true }
    }

    /// For a probe that takes the place of the last.
    pub fn start_over(&mut self) {
        (self.candidates, self.is_fresh) = (NodeSet::default(), true);
    }

    pub fn may_score(&self) -> bool {
        self.scored < MOST_SCORING
    }

    pub fn pick(&mut self, probe: &mut Probe, by_score: bool) -> Option<NodeId> {
        if by_score && self.may_score() { self.best(probe) } else { self.any(probe) }
    }

    fn best(&mut self, probe: &mut Probe) -> Option<NodeId> {
        let weighed = if std::mem::take(&mut self.is_fresh) { work_budget::size(probe.nodes()) } else { 0 };
        let work = work_budget::size(&probe.feasible()) + work_budget::survey(probe);
        self.scored += work;
        self.budget.spend(weighed + work + work_budget::survey(probe));
        probe.choose()
    }

    fn any(&mut self, probe: &Probe) -> Option<NodeId> {
        let first = |nodes: &NodeSet| nodes.iter().next();
        for _ in 0..MOST_MISSES {
            let Some(node) = first(&self.candidates) else { break };
            if probe.fits_on(node) {
                return Some(node);
            }
            self.candidates.remove(node);
        }
        self.budget.spend(work_budget::survey(probe));
        self.candidates = probe.feasible();
        first(&self.candidates)
    }
}
