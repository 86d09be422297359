//! Why some nodes cannot give a pod's claims their devices: what rules devices out, and who holds the rest.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::device_claims::{claim_name, request_name, selector_name};
use super::phrases::Among;
use super::{Explainer, warning};
use crate::api::{ResourceClaim, Str};
use crate::cluster::{DeviceId, NodeId, NodeSet};
use crate::finding::{Finding, Rule};
use crate::scheduler::devices::{Alternative, DeviceClaims, Match, broken_selectors};
use crate::text::words::{agree, count, list};

/// The most devices whose values or holders are looked up for one message.
const MAX_SAMPLED: usize = 512;

/// What some nodes have for one alternative.
#[derive(Default)]
struct Supply {
    /// The devices of its class, by what becomes of them. One that several nodes reach is there once.
    devices: BTreeMap<Match, Vec<DeviceId>>,
    /// The most suitable devices that one node has, and the most free ones.
    most: Option<(usize, NodeId)>,
    most_free: usize,
    faulty_pool: Option<String>,
}

impl Supply {
    fn of(&self, outcome: Match) -> &[DeviceId] {
        self.devices.get(&outcome).map_or(&[], Vec::as_slice)
    }

    fn total(&self) -> usize {
        self.devices.values().map(Vec::len).sum()
    }

    fn suffices(&self, alternative: &Alternative, is_for_now: bool) -> bool {
        let most = self.most.map_or(0, |(most, _)| most);
        match alternative.spec.exact_count() {
            Some(count) => count <= if is_for_now { self.most_free } else { most },
            None => most > 0 && (!is_for_now || self.most_free == most),
        }
    }
}

impl Explainer<'_> {
    /// `is_for_now` if devices in use, tainted or still to come may be the cause.
    pub(super) fn device_shortage(&self, among: &Among, nodes: &NodeSet, is_for_now: bool) -> Finding {
        let place = among.part(nodes);
        let vague = || warning(Rule::DeviceClaim, self.spec_pointer(), format!("{place} cannot give it its devices"));
        let Some(claims) = self.cycle.device_claims() else { return vague() };
        let requests = &claims.requests;
        if let Some((claim, count)) = claims.oversized_claim() {
            let (source, most) = (&requests.claims[claim], ResourceClaim::MAX_DEVICES);
            let message = format!("{} asks for {count} devices, and a claim can have only {most}", claim_name(source));
            return self.device_warning(source, message).with_help("split it into several claims");
        }
        for request in &requests.requests {
            let nodes = nodes.clone().minus(&request.waived_on);
            let supplies: Vec<_> =
                request.alternatives.clone().map(|at| (at, self.supply(claims, at, &nodes))).collect();
            if !nodes.is_empty()
                && !supplies.iter().any(|(at, it)| it.suffices(&requests.alternatives[*at], is_for_now))
            {
                let (message, help) = self.lack(claims, supplies[0].0, &supplies[0].1, &among.part(&nodes));
                let rest = match supplies.len() - 1 {
                    0 => String::new(),
                    1 => "; its other alternative cannot be met either".to_owned(),
                    others => format!("; its {others} other alternatives cannot be met either"),
                };
                return Finding { help, ..self.device_warning(&requests.claims[request.claim], message + &rest) };
            }
        }
        self.incompatible(claims, nodes, &place, is_for_now).unwrap_or_else(vague)
    }

    fn supply(&self, claims: &DeviceClaims, at: usize, nodes: &NodeSet) -> Supply {
        let (alternative, mut supply) = (&claims.requests.alternatives[at], Supply::default());
        claims.for_each_node(nodes, |node, devices, faults| {
            let (mut suitable, mut free) = (0, 0);
            for &device in devices {
                let outcome = claims.requests.matching(alternative, device);
                if outcome.passes(alternative.class_selectors) {
                    supply.devices.entry(outcome).or_default().push(device);
                }
                suitable += usize::from(outcome >= Match::Tainted);
                free += usize::from(
                    outcome == Match::Selected && (alternative.spec.admin_access || !claims.is_in_use(device)),
                );
            }
            supply.most = supply.most.filter(|&(most, _)| most >= suitable).or(Some((suitable, node)));
            supply.most_free = supply.most_free.max(free);
            if let Some(&(slice, fault)) = faults.first().filter(|_| supply.faulty_pool.is_none()) {
                supply.faulty_pool = Some(self.pool_state(slice, fault));
            }
        });
        for devices in supply.devices.values_mut() {
            devices.sort_unstable();
            devices.dedup();
        }
        supply
    }

    /// The message and the help for an alternative that these nodes cannot meet even by itself.
    fn lack(&self, claims: &DeviceClaims, at: usize, supply: &Supply, place: &str) -> (String, Option<String>) {
        let alternative = &claims.requests.alternatives[at];
        let class = &alternative.spec.device_class_name;
        let wanted = alternative.spec.exact_count().map_or_else(|| "all devices".to_owned(), |it| count(it, "device"));
        let head = format!("{} asks for {wanted} of the class {class}", request_name(claims, alternative));
        let pool = supply.faulty_pool.clone();
        if !claims.is_published(alternative) {
            let help = pool.unwrap_or_else(|| "see whether its DRA driver runs: kubectl get resourceslices".to_owned());
            return (format!("{head}, and no driver has published one"), Some(help));
        } else if supply.total() == 0 {
            return (format!("{head}, and there is none on {place}"), pool);
        }
        let broken = broken_selectors(alternative).into_iter().find_map(|index| supply.of(Match::Error(index)).first());
        if let Some((failure, help)) = broken.and_then(|&device| self.selector_failure(claims, at, device)) {
            return (format!("{head}, but {failure}; it fails so on every device of the class"), Some(help));
        }
        let (most, node) = supply.most.map(|(most, node)| (most, self.cluster().node_name(node))).unwrap_or_default();
        if supply.suffices(alternative, false) {
            let free = if supply.most_free == 0 {
                "none is".to_owned()
            } else {
                format!("at most {} {}", supply.most_free, agree(supply.most_free, "is", "are"))
            };
            return (
                format!("{head}, and {free} free on {place}"),
                self.unavailable(claims, alternative, supply).or(pool),
            );
        }
        let worst =
            supply.devices.iter().filter(|(it, _)| **it < Match::Tainted).max_by_key(|(_, devices)| devices.len());
        let cause = worst.map(|(&outcome, devices)| {
            let part = if devices.len() == supply.total() {
                format!("all {}", devices.len())
            } else {
                format!("{} of the {}", devices.len(), supply.total())
            };
            match outcome {
                Match::RuledOut(index) | Match::Error(index) | Match::Undecided(index) => {
                    let values = self.device_values(alternative, index.into(), devices);
                    (format!("{} rules out {part}", selector_name(alternative, index.into())), values)
                }
                _ => {
                    let asked =
                        alternative.spec.capacity.requests.iter().map(|(name, it)| format!("{} {name}", it.show(name)));
                    (format!("{part} cannot give {}", list(asked, 3)), None)
                }
            }
        });
        let (cause, values) = cause.unzip();
        let message = match (most, cause) {
            (0, Some(cause)) => format!("{head}, but on {place} {cause}"),
            (_, cause) => format!(
                "{head}, and the most that one of {place} has is {most} ({node}){}",
                cause.map(|it| format!("; {it}")).unwrap_or_default()
            ),
        };
        (message, values.flatten().or(pool))
    }

    /// The values that these devices have for the fields which a selector names, the commonest first.
    pub(super) fn device_values(
        &self,
        alternative: &Alternative,
        selector: usize,
        devices: &[DeviceId],
    ) -> Option<String> {
        let describe = |wanted: &Str| {
            let mut values = BTreeMap::<String, usize>::new();
            for &id in devices.iter().step_by(devices.len().div_ceil(MAX_SAMPLED).max(1) | 1) {
                let (slice, device) = self.cluster().devices().device(id);
                let is_wanted = |name: &str| slice.qualify(name).1 == wanted;
                let attribute =
                    device.attributes.iter().find(|(name, _)| is_wanted(name)).map(|(_, it)| it.to_string());
                let capacity =
                    || device.capacity.iter().find(|(name, _)| is_wanted(name)).map(|(name, it)| it.value.show(name));
                *values.entry(attribute.or_else(capacity).unwrap_or_else(|| "nothing".to_owned())).or_default() += 1;
            }
            let mut values: Vec<_> = values.into_iter().collect();
            values.sort_by_key(|&(_, devices)| Reverse(devices));
            format!("for {wanted} they have {}", list(values.into_iter().map(|(value, _)| value), 5))
        };
        let described: Vec<String> = alternative.selectors[selector].names.iter().take(3).map(describe).collect();
        (!described.is_empty()).then(|| described.join("; "))
    }

    /// What keeps the suitable devices from the pod.
    fn unavailable(&self, claims: &DeviceClaims, alternative: &Alternative, supply: &Supply) -> Option<String> {
        let used: Vec<DeviceId> =
            supply.of(Match::Selected).iter().copied().filter(|&it| claims.is_in_use(it)).collect();
        let mut holders = BTreeSet::new();
        for &device in used.iter().take(MAX_SAMPLED) {
            let mut has_holder = false;
            for holder in claims.holders(device) {
                has_holder = true;
                let claim = self.cluster().get::<ResourceClaim>(&holder.namespace, &holder.claim);
                holders.insert(match claim.and_then(|it| it.status.reserved_for.first()) {
                    Some(pod) => self.pod_name(&holder.namespace, &pod.name),
                    None if self.may_name(&holder.namespace) => format!("claim {}/{}", holder.namespace, holder.claim),
                    None => "a claim of another namespace".to_owned(),
                });
            }
            holders.extend((!has_holder).then(|| "its other replicas".to_owned()));
        }
        let held = (!used.is_empty()).then(|| {
            format!(
                "{} {} held by {}",
                count(used.len(), "such device"),
                agree(used.len(), "is", "are"),
                list(holders, 3)
            )
        });
        let tainted = supply.of(Match::Tainted);
        let taint =
            tainted.first().and_then(|&device| claims.requests.repelling(alternative, device).into_iter().next());
        let tainted = taint.map(|taint| {
            format!(
                "{} {} a taint such as {taint}",
                count(tainted.len(), "device"),
                agree(tainted.len(), "has", "have")
            )
        });
        let causes: Vec<String> = held.into_iter().chain(tainted).collect();
        (!causes.is_empty()).then(|| causes.join(", and "))
    }

    /// For requests that each find enough devices, but not ones that go together.
    fn incompatible(&self, claims: &DeviceClaims, nodes: &NodeSet, place: &str, is_for_now: bool) -> Option<Finding> {
        let (requests, free) = (&claims.requests, if is_for_now { "free " } else { "" });
        let constrained = requests.alternatives.iter().enumerate().find(|(_, it)| !it.constraints.is_empty());
        let (at, alternative) = constrained.or(requests.alternatives.iter().enumerate().next())?;
        let source = requests.source_of(alternative);
        let held = is_for_now.then(|| self.unavailable(claims, alternative, &self.supply(claims, at, nodes))).flatten();
        let Some(constraint) = alternative.constraints.first().map(|&index| &requests.constraints[index]) else {
            let message = match requests.requests.len() {
                1 => format!(
                    "on {place}, the devices that suit {} share counters or capacity, of which too little is left",
                    request_name(claims, alternative)
                ),
                many => format!(
                    "{place} cannot meet all {many} of its device requests together from the {free}devices there"
                ),
            };
            return Some(Finding { help: held, ..self.device_warning(source, message) });
        };
        let (attribute, mut largest) = (constraint.attribute(), 0);
        claims.for_each_node(nodes, |_, devices, _| {
            let mut groups = foldhash::HashMap::<_, usize>::default();
            for &id in devices.iter().filter(|&&it| requests.matching(alternative, it) >= Match::Tainted) {
                let (slice, device) = self.cluster().devices().device(id);
                slice.attribute(device, attribute).into_iter().for_each(|value| *groups.entry(value).or_default() += 1);
            }
            largest = groups.into_values().fold(largest, usize::max);
        });
        let relation = if constraint.match_attribute.is_empty() { "differ in" } else { "share one" };
        let message = format!(
            "{} needs devices that {relation} {attribute}, and on {place} too few {free}ones do",
            claim_name(source)
        );
        let groups = match largest {
            0 => format!("no device that suits request {} has that attribute", alternative.name),
            _ => format!(
                "of the devices that suit request {}, at most {largest} on a node share a value",
                alternative.name
            ),
        };
        Some(self.device_warning(source, message).with_help(held.unwrap_or(groups)))
    }
}
