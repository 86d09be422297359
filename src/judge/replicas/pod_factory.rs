//! Makes each replica of a subject as the scheduler would get it.

use crate::api::{NodeInclusionPolicy, Pod};
use crate::cluster::Cluster;
use crate::scheduler::PendingPod;
use crate::workload::{Controller, Provenance, Subject, merge_label_keys, pin};

pub struct PodFactory<'a> {
    pub cluster: &'a Cluster,
    pub subject: &'a Subject<'a>,
    pub provenance: Provenance<'a>,
    /// After admission.
    pod: Pod,
}

impl<'a> PodFactory<'a> {
    pub fn new(cluster: &'a Cluster, subject: &'a Subject<'a>, provenance: Provenance<'a>, mut pod: Pod) -> Self {
        if subject.controller == Controller::DaemonSet {
            // Each such pod is tied to one node, so that is the only domain it is compared with.
            let spreads = pod.spec.topology_spread_constraints.iter_mut();
            for spread in spreads
                .filter(|it| it.node_affinity_policy != Some(NodeInclusionPolicy::Ignore) && it.min_domains <= Some(1))
            {
                spread.max_skew = i32::MAX;
            }
        }
        Self { cluster, subject, provenance, pod }
    }

    pub fn replica(&self, ordinal: u32) -> PendingPod {
        let Self { cluster, subject, .. } = *self;
        let mut pod = self.pod.clone();
        let claims = subject.number(&mut pod, ordinal, cluster);
        if !subject.is_admitted(self.provenance) {
            merge_label_keys(&mut pod, cluster);
        }
        let siblings = match subject.controller {
            Controller::None | Controller::DaemonSet | Controller::Job | Controller::CronJob => None,
            Controller::Deployment | Controller::Custom => {
                // The controller that the scheduler sees is the ReplicaSet of one revision.
                let mut selector = subject.selector();
                if let Some((key, revision)) =
                    subject.revision_label().and_then(|key| Some((key, pod.metadata.labels.get(key)?)))
                {
                    selector.match_labels.insert(key, revision);
                }
                Some(selector)
            }
            _ => Some(subject.selector()),
        };
        let mut pending_pod = PendingPod::new(pod, cluster.version());
        (pending_pod.claims, pending_pod.siblings) = (claims, siblings);
        pending_pod
    }

    /// A DaemonSet's pod for one node.
    pub fn pinned(&self, node: &str) -> PendingPod {
        let mut pending_pod = self.replica(0);
        pin(&mut pending_pod.pod.spec, node);
        pending_pod
    }
}
