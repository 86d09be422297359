//! From an object to the pods that it stands for: what its controller makes, and what the API server then does.

mod admission;
mod kinds;
mod limit_range;
mod pods;
mod quota;
mod reading;
mod running;
mod subject;
mod validation;

pub use admission::merge_label_keys;
pub use kinds::Controller;
pub use pods::pin;
pub use quota::{QuotaCost, QuotaUsage, Tightest, charge_released_claims};
pub use running::{OwnedPod, Provenance, Running};
pub use subject::Subject;

use crate::api::Pod;
use crate::cluster::Cluster;
use crate::finding::{Finding, Verdict};

impl Subject<'_> {
    /// Whether it is a Pod that the API server has already finished.
    pub fn is_admitted(&self, provenance: Provenance) -> bool {
        self.is_pod() && !matches!(provenance, Provenance::File)
    }

    /// Its pod after admission, less what differs between replicas, and the API server's reasons to refuse it.
    pub fn finish(&self, cluster: &Cluster, provenance: Provenance, revision: &str) -> (Pod, Vec<Finding>) {
        let (mut pod, mut refusals) = (self.pod(revision), Vec::new());
        if self.is_admitted(provenance) {
            admission::complete(&mut pod.spec, cluster);
            if matches!(provenance, Provenance::Restart) {
                pod.spec.node_name = Default::default();
            }
        } else {
            admission::admit(&mut pod, self, cluster, &mut refusals);
            // What a class that is not there would have added cannot be known.
            if refusals.iter().all(|refusal| refusal.implies != Some(Verdict::Unknown)) {
                quota::demand_values(self, &pod.spec, cluster, &mut refusals);
            }
        }
        // A value that could not be read was left out, and would be reported again as missing.
        let mut faults = self.faults().to_vec();
        if faults.is_empty() {
            validation::validate(self, &pod.spec, cluster.version(), &mut faults);
            if !self.is_admitted(provenance) {
                validation::check_label_keys(self, cluster.version(), &mut faults);
            }
            faults.append(&mut refusals);
        }
        (pod, faults)
    }
}
