//! A StatefulSet: its missing ordinals are made from the lowest up, and the old ones replaced from the highest down.

use std::collections::BTreeMap;
use std::sync::Arc;

use jsonptr::PointerBuf;

use super::conclude::note;
use super::{Run, Stop, work_budget};
use crate::api::{PersistentVolumeClaim, Pod, StrategyType};
use crate::finding::{Finding, Rule, Severity, Verdict};
use crate::scheduler::{Overlay, PendingPod, SchedulingCycle};
use crate::text::words::count;
use crate::workload::{Controller, OwnedPod, Provenance, Running};

/// The most Pending pods that are tried in the room which one old pod frees.
const MAX_RIVALS: usize = 4;

struct Seat<'a> {
    pod: OwnedPod<'a>,
    is_current: bool,
}

impl<'a> Run<'a> {
    pub(super) fn stateful_set(&mut self, running: Running<'a>) {
        let subject = self.subject();
        let ordinals = subject.ordinals(self.judgement.replicas.wanted);
        let pods = running.current.iter().map(|&pod| Seat { pod, is_current: true });
        let pods = pods.chain(running.old.iter().map(|&pod| Seat { pod, is_current: false }));
        let mut seats = BTreeMap::new();
        for seat in pods {
            match subject.ordinal_of(seat.pod.name).filter(|ordinal| ordinals.contains(ordinal)) {
                Some(ordinal) if seat.pod.id.is_some() || !seat.is_current => drop(seats.insert(ordinal, seat)),
                _ => self.remove(seat.pod),
            }
        }
        self.judgement.replicas.fit = seats.values().filter(|seat| seat.is_current).count() as u32;

        let strategy = &subject.spec().update_strategy;
        let partition = strategy.rolling_update.partition.try_into().unwrap_or(0_u32);
        let first_updated = ordinals.start.saturating_add(partition);
        let stop = self.create_missing(&seats).and_then(|()| self.replace_from_the_top(&seats, first_updated)).err();
        self.conclude(stop);

        let mut kept = seats.range(..first_updated).filter(|(_, seat)| !seat.is_current).count();
        if kept > 0 && strategy.r#type == StrategyType::RollingUpdate {
            if stop.is_none() {
                // Those below the partition that were missing are made from the old template too.
                let made =
                    (ordinals.start..first_updated.min(ordinals.end)).len() - seats.range(..first_updated).count();
                self.judgement.replicas.fit -= made as u32;
                kept += made;
            }
            if self.may_hold_back() {
                self.judgement.verdict = Verdict::Waits;
            }
            let pointer = PointerBuf::from_tokens(["spec", "updateStrategy", "rollingUpdate", "partition"]);
            let message = format!("the partition keeps {} on the old template", count(kept, "pod"));
            self.judgement.findings.push(note(Rule::RolloutHeld, pointer, message));
        }
    }

    fn create_missing(&mut self, seats: &BTreeMap<u32, Seat>) -> Result<(), Stop> {
        let (spec, wanted) = (self.subject().spec(), self.judgement.replicas.wanted);
        let is_ordered = self.subject().starts_in_order();
        let (mut absent, mut first_stuck) = (wanted - seats.len() as u32, None);
        for ordinal in self.subject().ordinals(wanted) {
            match seats.get(&ordinal) {
                Some(seat)
                    if seat.pod.id.is_none()
                        && is_ordered
                        && spec.update_strategy.r#type == StrategyType::RollingUpdate =>
                {
                    self.turn_to(ordinal)?;
                    // With ordered start, the controller waits for a Pending pod before it does anything, even to replace it.
                    let name = seat.pod.name;
                    let message =
                        format!("the rollout cannot start: {name} is Pending, and the controller waits for it");
                    return Err(self.behind(name, message));
                }
                Some(_) => {}
                None => match self.start(ordinal, absent) {
                    Ok(()) => absent -= 1,
                    // Another ordinal may have a volume in a better place.
                    Err(stop @ (Stop::Full | Stop::Settled)) if !is_ordered && self.has_own_volumes(ordinal) => {
                        first_stuck.get_or_insert((ordinal, stop));
                    }
                    Err(stop) => return Err(stop),
                },
            }
        }
        let Some((ordinal, stop)) = first_stuck else { return Ok(()) };
        self.expect(absent);
        self.turn_to(ordinal).and(Err(stop))
    }

    fn replace_from_the_top(&mut self, seats: &BTreeMap<u32, Seat>, lowest: u32) -> Result<(), Stop> {
        let (cluster, subject) = (self.cluster(), self.subject());
        let is_rolling = subject.spec().update_strategy.r#type == StrategyType::RollingUpdate;
        let pending: Vec<(u32, &Pod)> = cluster
            .pending_in(&subject.namespace)
            .filter_map(|pod| Some((subject.ordinal_of(&pod.metadata.name)?, pod)))
            .filter(|(ordinal, _)| is_rolling && seats.contains_key(ordinal))
            .collect();
        for (&ordinal, seat) in seats.range(lowest..).rev().filter(|(_, seat)| !seat.is_current) {
            let below = pending.iter().filter(|&&(other, _)| other < ordinal);
            self.outrun(ordinal, seat.pod, below.map(|&(_, pod)| pod).take(MAX_RIVALS))?;
            self.remove(seat.pod);
            self.start(ordinal, 1)?;
        }
        Ok(())
    }

    /// A Pending pod of the old template is in the scheduler's queue already, so it may get freed room before the new
    /// pod does. The controller then waits for the new pod, and does not come to the old one.
    ///
    /// `leaving` stays in the overlay, where it stands for the rival that takes its room.
    fn outrun(&mut self, ordinal: u32, leaving: OwnedPod, rivals: impl Iterator<Item = &'a Pod>) -> Result<(), Stop> {
        let cluster = self.cluster();
        for rival in rivals {
            self.turn_to(ordinal)?;
            self.spend(4 * work_budget::fresh_look(&self.cycle))?;
            let pending_pod = Arc::new(PendingPod::new(rival.clone(), cluster.version()));
            let freed = self.cycle_without(&[leaving]);
            let mut cycle = SchedulingCycle::new(cluster, freed.overlay().clone(), pending_pod);
            let Some(node) = cycle.choose() else { continue };
            cycle.place(node);
            let after = SchedulingCycle::new(cluster, cycle.into_overlay(), self.cycle.pending_pod().clone());
            self.expect(1);
            if freed.feasible().is_empty() || self.case(&after).decide().verdict != Verdict::Waits {
                continue;
            }
            let (name, new) = (&rival.metadata.name, format!("{}-{ordinal}", self.subject().name));
            let message = format!("the rollout may stall: {name} is Pending, and can take the room that {new} needs");
            return Err(self.behind(name, message));
        }
        Ok(())
    }

    fn start(&mut self, ordinal: u32, pending: u32) -> Result<(), Stop> {
        self.expect(pending);
        self.turn_to(ordinal)?;
        self.place_or_preempt()?;
        self.judgement.replicas.fit += 1;
        Ok(())
    }

    /// Reports a rollout that a Pending pod of the old template holds up.
    fn behind(&mut self, pod: &str, message: String) -> Stop {
        let help = match self.factory.provenance {
            Provenance::Restart => format!("`podfit why {pod} -n {}` says what holds it", self.subject().namespace),
            _ => format!("after applying this, delete the pod {pod}"),
        };
        let finding =
            Finding::new(Rule::RolloutDeadlock, Severity::Warning, self.subject().pod_spec_pointer(), message);
        self.add_findings(vec![finding.with_help(help)]);
        Stop::Withheld
    }

    fn has_own_volumes(&self, ordinal: u32) -> bool {
        let subject = self.subject();
        subject.spec().volume_claim_templates.iter().any(|template| {
            let name = format!("{}-{}-{ordinal}", template.metadata.name, subject.name);
            self.cluster().get::<PersistentVolumeClaim>(&subject.namespace, &name).is_some()
        })
    }

    /// Whether `never`, which was found for one replica, holds for the others, whose volumes may be elsewhere.
    pub(super) fn is_hopeless_for_all(&self) -> bool {
        let (cluster, subject) = (self.cluster(), self.subject());
        if subject.controller != Controller::StatefulSet || !subject.has_distinct_replicas() {
            return true;
        }
        let ordinals = subject.ordinals(self.judgement.replicas.wanted);
        let claimed = cluster
            .within::<PersistentVolumeClaim>(&subject.namespace)
            .filter_map(|claim| claim.metadata.name.rsplit_once('-')?.1.parse().ok());
        let mut distinct: Vec<u32> =
            claimed.filter(|ordinal| ordinals.contains(ordinal) && self.has_own_volumes(*ordinal)).collect();
        distinct.sort_unstable();
        distinct.dedup();
        // All those with new claims are alike.
        distinct.extend(ordinals.clone().find(|&ordinal| !self.has_own_volumes(ordinal)));
        distinct.into_iter().filter(|&ordinal| ordinal != self.ordinal).all(|ordinal| {
            let cycle = SchedulingCycle::new(cluster, Overlay::default(), Arc::new(self.factory.replica(ordinal)));
            self.case(&cycle).decide().verdict == Verdict::Never
        })
    }
}
