//! What the pod would ask of a node that does not exist yet, and what the autoscalers say to that.

use std::borrow::Cow;

use super::eligibility::{Eligibility, PermanentConstraint};
use super::unmodelled::cannot_tell;
use super::{Case, warning};
use crate::api::{NodeSelector, NodeSelectorTerm, Operator, PodAffinityTerm, Requirement, Str, label, resource};
use crate::autoscaler::{NodeRequest, Outlook, offered_values, outlook, untolerated};
use crate::cluster::{NodeSet, TermEffect};
use crate::finding::{Finding, Fix, Rule, Severity, Verdict};
use crate::scheduler::Constraint;
use crate::workload::Controller;

const MAX_POOLS: usize = 6;

impl Case<'_> {
    pub(super) fn outlook(&self, eligibility: &Eligibility) -> Outlook {
        let (cluster, is_daemon) = (self.cluster(), self.subject.controller == Controller::DaemonSet);
        let mut pod = Cow::Borrowed(self.pod());
        if self.is_pinned_daemon() {
            pod.to_mut().spec.affinity.node_affinity.required = self.written().affinity.node_affinity.required.clone();
        }
        let pins = eligibility.facts.iter().filter_map(|(fact, _)| match fact {
            PermanentConstraint::Volume(pin) => Some(pin.selector.clone()),
            _ => None,
        });
        let need = NodeRequest {
            pod: &pod,
            requests: &self.cycle.pending_pod().requests,
            replicas: self.replicas.max(1),
            one_per_node: self.spec().host_ports(cluster.version()).next().is_some()
                || self.keys_kept_apart().any(|key| key == label::HOSTNAME),
            is_template: !self.subject.is_pod() && !is_daemon,
            lasting: &pins.collect::<Vec<_>>(),
            keys: &self.topology_keys().map(|(key, _)| key.clone()).collect::<Vec<_>>(),
            for_now: &[],
        };
        // What is open today takes longer to work out, and matters only if some pool would otherwise grow.
        let hoped = outlook(cluster, self.settings, &need);
        let Outlook::Adds { message, .. } = &hoped else { return hoped };
        let Some(for_now) = self.open_domains().filter(|_| !is_daemon) else {
            let but = if is_daemon {
                "no node is added for a DaemonSet"
            } else {
                "a new node would not lift what holds it back"
            };
            return Outlook::Later { message: format!("{message} that would suit it, but {but}") };
        };
        let replicas = need.replicas.min(self.spare_domains(&for_now));
        if for_now.is_empty() && replicas == need.replicas {
            return hoped;
        }
        outlook(cluster, self.settings, &NodeRequest { for_now: &for_now, replicas, ..need })
    }

    pub(super) fn matches_itself(&self, term: &PodAffinityTerm) -> bool {
        let meta = &self.pod().metadata;
        self.cluster().term_matches(term, &meta.namespace, &meta.namespace, &meta.labels)
    }

    /// The topology keys of which no two replicas may share a value.
    fn keys_kept_apart(&self) -> impl Iterator<Item = &Str> {
        let terms = self.spec().affinity.pod_anti_affinity.required.iter();
        terms.filter(|term| self.matches_itself(term)).map(|term| &term.topology_key)
    }

    /// Where other pods and unbound claims let a new node help today. `None` if that is nowhere.
    fn open_domains(&self) -> Option<Vec<NodeSelector>> {
        if self.cycle.rejection().is_some() {
            return None;
        }
        let (cluster, spec, nodes) = (self.cluster(), self.spec(), self.cycle.nodes());
        let (mut open, mut repelled) = (self.claim_domains()?, NodeSet::default());
        let selector = |key: &str, operator, nodes: &NodeSet| {
            let values = self.values_on(key, nodes);
            let term =
                (!values.is_empty()).then(|| NodeSelectorTerm::of(vec![Requirement::new(key, operator, values)]));
            term.map(|term| NodeSelector { terms: vec![term] })
        };
        // A new node is a new host, so nothing that is counted by host can be there.
        let closing =
            |key: &str, nodes: &NodeSet| (key != label::HOSTNAME).then(|| selector(key, Operator::NotIn, nodes))?;
        for result in self.cycle.filter_results() {
            let failing = nodes.clone().minus(&result.passing);
            match result.constraint {
                Constraint::ClaimInUse(_) if !failing.is_empty() => return None,
                Constraint::Skew(index) => {
                    open.extend(closing(&spec.topology_spread_constraints[index].topology_key, &failing));
                }
                Constraint::AntiAffinity(index) => {
                    open.extend(closing(&spec.affinity.pod_anti_affinity.required[index].topology_key, &failing));
                }
                Constraint::Affinity if !self.is_first_of_its_kind() => {
                    for term in &spec.affinity.pod_affinity.required {
                        let key = Some(&term.topology_key).filter(|key| *key != label::HOSTNAME)?;
                        open.push(selector(key, Operator::In, &result.passing)?);
                    }
                }
                Constraint::Repelled => repelled = failing,
                _ => {}
            }
        }
        let meta = &self.pod().metadata;
        for (indexed, holders) in
            cluster.terms_matching(&meta.namespace, &meta.labels).filter(|(it, _)| it.effect == TermEffect::Bars)
        {
            // The overlay may have evicted some of the holders.
            let held = holders.keys().copied().filter(|&node| repelled.contains(node));
            open.extend(closing(&indexed.term.topology_key, &held.collect()));
        }
        Some(open)
    }

    /// Whether the pod's affinity is met by the rule for the first pod of a group, in any domain.
    fn is_first_of_its_kind(&self) -> bool {
        let terms = &self.spec().affinity.pod_affinity.required;
        terms.iter().all(|term| self.matches_itself(term)) && self.companion(terms).is_none()
    }

    /// How many replicas that keep apart by zone or the like could each get a domain of their own.
    fn spare_domains(&self, open: &[NodeSelector]) -> u32 {
        let requirements = || open.iter().flat_map(|it| &it.terms).flat_map(|term| &term.match_expressions);
        let spare = |key: &Str| {
            let mut values = offered_values(self.cluster(), self.settings, key);
            values.extend(self.values_on(key, self.cycle.nodes()).into_iter().map(Str::from));
            values.sort_unstable();
            values.dedup();
            let closed = || requirements().filter(|it| it.key == *key && it.operator == Operator::NotIn);
            values.iter().filter(|value| closed().all(|it| it.accepts(Some(value)))).count()
        };
        // With no spare value known, it is for the pools to say whether they have one.
        let fewest = self.keys_kept_apart().filter(|key| *key != label::HOSTNAME).map(spare).min();
        fewest.map_or(u32::MAX, |fewest| u32::try_from(fewest).unwrap_or(u32::MAX).max(1))
    }

    /// What the autoscalers mean for the verdict.
    pub(super) fn pools(&self, outlook: &Outlook, verdict: Verdict) -> Option<Finding> {
        let pointer = self.spec_pointer();
        Some(match outlook {
            Outlook::Adds { .. } if verdict == Verdict::Unknown => return None,
            Outlook::Adds { message, .. } if verdict == Verdict::ScalesUp => {
                let message = format!("no present node can take it, but {message}");
                // A pool with no bound on size takes even `cpu: 500`, which no cloud will.
                let help = self.meant_millis(resource::CPU, 0).map(|(help, _)| help);
                Finding { help, ..Finding::new(Rule::ScaleUp, Severity::Note, pointer, message) }
            }
            Outlook::Adds { message, replicas } => {
                let message = format!("{message} for only {replicas} of the {} replicas that are left", self.replicas);
                warning(Rule::NodePool, pointer, message)
            }
            Outlook::Later { message } => warning(Rule::NodePool, pointer, message),
            Outlook::Unreadable { message, help } => {
                let severity = if verdict == Verdict::Unknown { Severity::Warning } else { Severity::Note };
                Finding { severity, ..cannot_tell(pointer, message).with_help(help) }
                    .proposing(self.ways_into_pools(verdict))
            }
            Outlook::RuledOut(reasons) if reasons.is_empty() => return None,
            Outlook::RuledOut(reasons) => {
                let severity = if verdict == Verdict::Never { Severity::Error } else { Severity::Note };
                let mut message =
                    format!("no node can be added for it: {}", reasons[..reasons.len().min(MAX_POOLS)].join("; "));
                if reasons.len() > MAX_POOLS {
                    message += &format!("; and {} more", reasons.len() - MAX_POOLS);
                }
                Finding::new(Rule::NodePool, severity, pointer, message).proposing(self.ways_into_pools(verdict))
            }
        })
    }

    /// The tolerations that would open a pool to a pod that has nowhere else to go.
    fn ways_into_pools(&self, verdict: Verdict) -> Vec<Fix> {
        if verdict == Verdict::Waits {
            return Vec::new();
        }
        let pools = untolerated(self.cluster(), self.settings, self.spec(), &self.cycle.pending_pod().requests);
        pools.iter().take(3).map(|taints| self.toleration_patch(&taints.iter().collect::<Vec<_>>())).collect()
    }
}
