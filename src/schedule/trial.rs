//! A copy of a probe's checks, in which pods can be moved to see what would follow.

use super::filters::{Check, Motive};
use super::{Probe, Tenant};
use crate::cluster::NodeId;

pub struct Trial<'p, 'c> {
    probe: &'p Probe<'c>,
    /// In step with the probe's own. `None` for one that the scheduler would leave out.
    checks: Vec<Option<Check<'c>>>,
}

impl<'c> Probe<'c> {
    pub(super) fn trial(&self) -> Trial<'_, 'c> {
        let checks = self.checks.iter().map(|check| (!check.is_skipped(self.scene())).then(|| check.clone()));
        Trial { probe: self, checks: checks.collect() }
    }
}

impl Trial<'_, '_> {
    pub fn shift(&mut self, tenant: &Tenant, sign: i32) {
        let scene = self.probe.scene();
        self.checks.iter_mut().flatten().for_each(|check| check.shift(scene, tenant, sign, Motive::Trial));
    }

    /// The pod must fit both with the node's nominated pods and without them, since they may never come.
    pub fn admits(&mut self, node: NodeId) -> bool {
        let has_nominees = self.probe.nominees_on(node).next().is_some();
        self.passes(node) && (!has_nominees || self.beside_nominees(node, |trial| trial.passes(node)))
    }

    fn passes(&self, node: NodeId) -> bool {
        self.checks.iter().flatten().all(|check| check.admits(self.probe.scene(), node))
    }

    /// Whether the node passes each check.
    pub fn results(&self, node: NodeId) -> Vec<bool> {
        self.checks.iter().map(|check| check.as_ref().is_none_or(|it| it.admits(self.probe.scene(), node))).collect()
    }

    pub fn beside_nominees<T>(&mut self, node: NodeId, ask: impl FnOnce(&Self) -> T) -> T {
        let probe = self.probe;
        probe.nominees_on(node).for_each(|nominee| self.shift(&nominee, 1));
        let answer = ask(self);
        probe.nominees_on(node).for_each(|nominee| self.shift(&nominee, -1));
        answer
    }
}
