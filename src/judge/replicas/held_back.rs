//! Workloads whose controller will not replace the old pods by itself.
//!
//! Their rollout is played out all the same, to find what would stop it once someone lets it go on.

use jsonptr::PointerBuf;

use super::Run;
use super::conclude::note;
use crate::api::StrategyType;
use crate::finding::{Rule, Verdict};
use crate::text::words::{agree, count};
use crate::workload::{Controller, Provenance};

impl Run<'_> {
    /// Any other verdict says more than `waits` would, and a restart asks only whether the pods would find nodes again.
    pub(super) fn may_hold_back(&self) -> bool {
        matches!(self.judgement.verdict, Verdict::Fits | Verdict::Waits)
            && !matches!(self.factory.provenance, Provenance::Restart)
    }

    /// Takes back the part of the count that needs someone's hand. `current` and `old` are the pods that it had.
    pub(super) fn hold_back(&mut self, current: u32, old: u32) {
        let (subject, replicas) = (self.subject(), self.judgement.replicas);
        if !self.may_hold_back() {
            return;
        }
        let kept = old.min(replicas.wanted.saturating_sub(current));
        let until_deleted = || {
            let (pods, keep) = (count(kept as usize, "pod"), agree(kept as usize, "keeps", "keep"));
            format!("{pods} {keep} the old template until deleted")
        };
        let (fit, field, message) = match subject.controller {
            // While paused, it still scales the one ReplicaSet that it has.
            Controller::Deployment
                if subject.spec().paused && current < replicas.wanted && (current == 0 || old > 0) =>
            {
                (current, "paused", "it is paused, so its rollout waits until it is resumed".to_owned())
            }
            _ if kept == 0 => return,
            Controller::StatefulSet | Controller::DaemonSet
                if subject.spec().update_strategy.r#type == StrategyType::OnDelete =>
            {
                (replicas.fit.saturating_sub(kept), "updateStrategy", format!("with OnDelete, {}", until_deleted()))
            }
            Controller::ReplicaSet | Controller::ReplicationController => (
                replicas.fit.saturating_sub(kept),
                "template",
                format!("a {} has no rollout: {}", subject.kind, until_deleted()),
            ),
            _ => return,
        };
        self.judgement.verdict = Verdict::Waits;
        self.judgement.replicas.fit = fit.max(current.min(replicas.fit));
        self.judgement.findings.push(note(Rule::RolloutHeld, PointerBuf::from_tokens(["spec", field]), message));
    }
}
