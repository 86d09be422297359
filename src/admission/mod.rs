//! What happens to a pod on its way in: defaults, LimitRanges, quotas and validation.

mod limit_range;
mod plugins;
mod quota;
mod validation;

pub use plugins::merge_label_keys;
pub use quota::{QuotaCost, QuotaUsage, Tightest, charge_released_claims};

use crate::api::Pod;
use crate::cluster::Cluster;
use crate::finding::{Finding, Verdict};
use crate::workload::{PodSet, Provenance};

/// Whether it is a Pod that the API server has already finished.
pub fn is_admitted(pod_set: &PodSet, provenance: Provenance) -> bool {
    pod_set.is_pod() && !matches!(provenance, Provenance::File)
}

/// The pod after admission, less what differs between replicas, and the API server's reasons to refuse it.
pub fn finish(pod_set: &PodSet, cluster: &Cluster, provenance: Provenance, revision: &str) -> (Pod, Vec<Finding>) {
    let (mut pod, mut refusals) = (pod_set.pod(revision), Vec::new());
    if is_admitted(pod_set, provenance) {
        plugins::complete(&mut pod.spec, cluster);
        if matches!(provenance, Provenance::Restart) {
            pod.spec.node_name = Default::default();
        }
    } else {
        plugins::admit(&mut pod, pod_set, cluster, &mut refusals);
        // What a class that is not there would have added cannot be known.
        if refusals.iter().all(|refusal| refusal.implies != Some(Verdict::Unknown)) {
            quota::demand_values(pod_set, &pod.spec, cluster, &mut refusals);
        }
    }
    // A value that could not be read was left out, and would be reported again as missing.
    let mut faults = pod_set.faults().to_vec();
    if faults.is_empty() {
        validation::validate(pod_set, &pod.spec, cluster.version(), &mut faults);
        if !is_admitted(pod_set, provenance) {
            validation::check_label_keys(pod_set, cluster.version(), &mut faults);
        }
        faults.append(&mut refusals);
    }
    (pod, faults)
}
