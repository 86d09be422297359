//! Whether an update leaves scheduling no worse than it was.

use super::replicas::Purpose;
use super::{Judge, Judgement};
use crate::api::{PodSpec, Str};
use crate::cluster::Cluster;
use crate::finding::{Rule, Verdict};
use crate::workload::{Provenance, Subject};

pub(super) fn is_no_worse(judge: &Judge, cluster: &Cluster, old: &Subject, new: &Subject, after: &Judgement) -> bool {
    // An update cannot move a Pod, and must always be able to clear up after one.
    if new.is_pod() || after.verdict == Verdict::Fits {
        return true;
    }
    if new.count(cluster) <= old.count(cluster) && is_scheduled_alike(old, new) {
        return true;
    }
    // Pods that run only because they came before a change to the nodes say nothing for their template.
    let is_same = old.template_value() == new.template_value();
    let provenance = if is_same { Provenance::Request(Some(old)) } else { Provenance::Restart };
    let (before, _) = Judge { nodes: false, ..*judge }.judge(cluster, old, provenance, Purpose::Trial);
    // A missing class hides what else is wrong, and mending it must not bring that out as a denial.
    if before.no_present_node_fits && before.findings.iter().any(|finding| finding.rule == Rule::MissingClass) {
        return true;
    }
    let short = |judgement: &Judgement| judgement.replicas.wanted.saturating_sub(judgement.replicas.fit);
    match (before.verdict.distance(), after.verdict.distance()) {
        (Some(was), Some(is)) => is < was || (is == was && short(after) <= short(&before)),
        // What was not finished cannot show that the update does harm.
        _ => before.no_present_node_fits || (judge.out_of_time)(),
    }
}

fn is_scheduled_alike(old: &Subject, new: &Subject) -> bool {
    let essence = |subject: &Subject| -> PodSpec {
        let mut spec = subject.template().spec.clone();
        spec.all_containers_mut().for_each(|container| container.image = Str::default());
        spec.volumes.retain(|volume| volume.has_claim() || volume.is_inline_disk());
        spec
    };
    essence(old) == essence(new) && old.spec().volume_claim_templates == new.spec().volume_claim_templates
}
