//! A DaemonSet: one pod for each node that it targets, replaced node by node.

use std::sync::Arc;

use foldhash::HashMap;
use jsonptr::PointerBuf;
use serde_json::json;

use super::conclude::note;
use super::{Run, Stop, work_budget};
use crate::api::{IntOrPercent, StrategyType};
use crate::cluster::{NodeId, NodeSet};
use crate::finding::{Finding, Fix, Rule, Severity, Verdict};
use crate::scheduler::{Overlay, SchedulingCycle};
use crate::text::words::{agree, count, list};
use crate::workload::{Controller, OwnedPod, Running};

/// The target nodes that are left without a pod of the new template.
#[derive(Default)]
struct Shortfall<'a> {
    /// Their new pod is Pending.
    full: Vec<NodeId>,
    /// Those among them whose old pod stays until the new one runs.
    surging: Vec<OwnedPod<'a>>,
    /// How many the rollout does not come to.
    unreached: usize,
}

impl<'a> Run<'a> {
    /// How many pods the workload wants. For a DaemonSet that is known only now.
    pub fn count_targets(&mut self) -> u32 {
        if self.subject().controller == Controller::DaemonSet {
            self.judgement.replicas.wanted = self.targets().len() as u32;
        }
        self.judgement.replicas.wanted
    }

    fn selected(&self) -> NodeSet {
        let (cluster, spec) = (self.cluster(), &self.cycle.pending_pod().pod.spec);
        let selected = cluster.nodes_for(spec);
        match spec.node_name.as_str() {
            "" => selected,
            name => selected.iter().filter(|&node| cluster.node_name(node) == name).collect(),
        }
    }

    fn targets(&self) -> NodeSet {
        let tolerations = &self.cycle.pending_pod().pod.spec.tolerations;
        self.selected().minus(&self.cluster().nodes_repelling(|taint| taint.repels(tolerations)))
    }

    pub(super) fn no_target(&self) -> Finding {
        let case = self.case(&self.cycle);
        let cause = case.explain(&case.decide()).into_iter().next().filter(|cause| cause.rule != Rule::CannotTell);
        let mut finding = note(Rule::NoPods, self.subject().pod_spec_pointer(), "it targets no node");
        if let Some(cause) = cause {
            finding.message = format!("{}: {}", finding.message, cause.message);
            (finding.pointer, finding.help) = (cause.pointer, cause.help);
        }
        finding
    }

    pub(super) fn daemon_set(&mut self, running: Running<'a>) {
        let cluster = self.cluster();
        let (selected, mut open) = (self.selected(), self.targets());
        let mut old = HashMap::default();
        let pods = running.current.iter().map(|&pod| (pod, true)).chain(running.old.iter().map(|&pod| (pod, false)));
        for (pod, is_current) in pods {
            match pod.id.map(|id| cluster.pod(id).node) {
                Some(node) if open.contains(node) && is_current => {
                    open.remove(node);
                    self.judgement.replicas.fit += 1;
                }
                Some(node) if open.contains(node) && !old.contains_key(&node) => drop(old.insert(node, pod)),
                // A taint keeps new pods off a node, but not the one that is there.
                Some(node) if selected.contains(node) && is_current => {}
                _ => self.remove(pod),
            }
        }
        if self.missing() == 0 && !cluster.present().is_empty() {
            return;
        }
        self.expect(1);
        let decision = self.decide();
        if matches!(decision.verdict, Verdict::Never | Verdict::Unknown) {
            self.decision = Some(decision);
            return self.conclude(Some(Stop::Settled));
        } else if decision.verdict == Verdict::Fits {
            self.report(&decision);
        } else if self.judge.nodes {
            self.judgement.nodes = Some(self.case(&self.cycle).node_report());
        }
        self.has_begun = true;

        let mut nodes: Vec<NodeId> = open.iter().collect();
        nodes.sort_unstable_by_key(|&node| (old.contains_key(&node), cluster.node_name(node)));
        let mut shortfall = Shortfall::default();
        let stop = self.visit(&nodes, &old, &mut shortfall).err();
        self.explain_shortfall(&shortfall);
        self.expect(self.missing());
        self.conclude(stop);
    }

    fn visit(
        &mut self,
        nodes: &[NodeId],
        old: &HashMap<NodeId, OwnedPod<'a>>,
        shortfall: &mut Shortfall<'a>,
    ) -> Result<(), Stop> {
        let (wanted, strategy) = (self.judgement.replicas.wanted, &self.subject().spec().update_strategy);
        let limit = |limit: Option<IntOrPercent>| limit.map_or(0, |limit| limit.rounded_up(wanted)) as usize;
        let (surge, unavailable) = match strategy.r#type {
            StrategyType::RollingUpdate => {
                (limit(strategy.rolling_update.max_surge), limit(strategy.rolling_update.max_unavailable).max(1))
            }
            _ => (0, usize::MAX),
        };
        for &node in nodes {
            self.spend(work_budget::PLACEMENT)?;
            let old = old.get(&node).copied();
            let is_paused =
                if surge > 0 { shortfall.surging.len() >= surge } else { shortfall.full.len() >= unavailable };
            if old.is_some() && is_paused {
                shortfall.unreached += 1;
                continue;
            }
            let (leaves_first, leaves_after) = if surge > 0 { (None, old) } else { (old, None) };
            leaves_first.into_iter().for_each(|pod| self.remove(pod));
            if self.place_on(node)? {
                self.judgement.replicas.fit += 1;
                leaves_after.into_iter().for_each(|pod| self.remove(pod));
            } else {
                shortfall.full.push(node);
                shortfall.surging.extend(leaves_after);
            }
        }
        Ok(())
    }

    fn place_on(&mut self, node: NodeId) -> Result<bool, Stop> {
        if self.quota_usage.room(&self.cost) == 0 {
            return Err(Stop::Quota);
        }
        if self.cycle.fits_on(node) {
            self.put(node);
            return Ok(true);
        }
        let cluster = self.cluster();
        let priority = cluster.priority_of(&self.cycle.pending_pod().pod);
        if cluster.pods_on(node).all(|pod| cluster.pod(pod).priority >= priority) {
            return Ok(false);
        }
        self.spend(work_budget::PINNED_PREEMPTION)?;
        let cycle = self.pinned(node);
        let Some(preemption) = cycle.preemption() else { return Ok(false) };
        if self.judgement.verdict != Verdict::Preempts {
            let decision = self.case(&cycle).decide();
            self.judgement.scheduler_message = cycle.message();
            self.add_findings(self.case(&cycle).explain(&decision));
        }
        self.displace(&preemption);
        Ok(true)
    }

    /// The pod for one node, against what has become of that node alone.
    fn pinned(&self, node: NodeId) -> SchedulingCycle<'a> {
        let (cluster, mut overlay) = (self.cluster(), Overlay::default());
        cluster.pods_on(node).filter(|&pod| self.cycle.overlay().is_evicted(pod)).for_each(|pod| overlay.evict(pod));
        SchedulingCycle::new(cluster, overlay, Arc::new(self.factory.pinned(cluster.node_name(node))))
    }

    fn explain_shortfall(&mut self, shortfall: &Shortfall) {
        let Some(&first) = shortfall.full.first() else { return };
        let (cluster, subject, wanted) = (self.cluster(), self.subject(), self.judgement.replicas.wanted);
        let cycle = SchedulingCycle::new(
            cluster,
            self.cycle.overlay().clone(),
            Arc::new(self.factory.pinned(cluster.node_name(first))),
        );
        let case = self.case(&cycle);
        let mut findings = case.explain(&case.decide());
        if findings.is_empty() {
            findings.push(Finding::new(Rule::NoRoom, Severity::Warning, subject.pod_spec_pointer(), "it has no room"));
        }
        let names = list(shortfall.full.iter().map(|&node| cluster.node_name(node)), 5);
        let which = if shortfall.full.len() > 1 { format!(" on {},", cluster.node_name(first)) } else { String::new() };
        let (full, targets) = (shortfall.full.len(), count(wanted as usize, "target node"));
        findings[0].message =
            format!("its pod cannot run on {full} of {targets} ({names}):{which} {}", findings[0].message);

        let freed = self.cycle_without(&shortfall.surging);
        let is_in_own_way =
            shortfall.surging.iter().filter_map(|pod| pod.id).any(|id| freed.fits_on(cluster.pod(id).node));
        let pointer = PointerBuf::from_tokens(["spec", "updateStrategy", "rollingUpdate"]);
        let stalled =
            |message: String| Finding::new(Rule::RolloutDeadlock, Severity::Warning, pointer.clone(), message);
        if is_in_own_way {
            let in_place = json!({"maxSurge": 0, "maxUnavailable": 1});
            let fix =
                Fix::new("set maxSurge to 0 and maxUnavailable to 1").set(subject.object, pointer.clone(), in_place);
            let message =
                "the rollout stalls: with maxSurge a new pod must run beside the old one, which is in its way";
            findings.insert(0, stalled(message.into()).proposing([fix]));
        } else if shortfall.unreached > 0 {
            let (left, keeps) = (count(shortfall.unreached, "node"), agree(shortfall.unreached, "keeps", "keep"));
            let message = format!("the rollout waits for the pods that cannot run, so {left} {keeps} the old template");
            let more = json!({"maxSurge": 0, "maxUnavailable": full + 1});
            let fix =
                Fix::new(format!("set maxUnavailable to {}", full + 1)).set(subject.object, pointer.clone(), more);
            findings.push(stalled(message).proposing([fix]));
        }
        self.judgement.verdict = Verdict::Waits;
        self.judgement.no_present_node_fits = self.judgement.replicas.fit == 0;
        self.judgement.scheduler_message = cycle.message();
        self.add_findings(findings);
    }
}
