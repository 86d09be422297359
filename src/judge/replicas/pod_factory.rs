//! Makes each replica of a subject as the scheduler would get it.

use crate::api::{Inclusion, Pod};
use crate::cluster::Cluster;
use crate::scheduler::Incoming;
use crate::workload::{Controller, Origin, Subject, merge_label_keys, pin};

pub struct Stamp<'a> {
    pub cluster: &'a Cluster,
    pub subject: &'a Subject<'a>,
    pub origin: Origin<'a>,
    /// After admission.
    pod: Pod,
}

impl<'a> Stamp<'a> {
    pub fn new(cluster: &'a Cluster, subject: &'a Subject<'a>, origin: Origin<'a>, mut pod: Pod) -> Self {
        if subject.controller == Controller::DaemonSet {
            // Each such pod is tied to one node, so that is the only domain it is compared with.
            let spreads = pod.spec.topology_spread_constraints.iter_mut();
            for spread in
                spreads.filter(|it| it.node_affinity_policy != Some(Inclusion::Ignore) && it.min_domains <= Some(1))
            {
                spread.max_skew = i32::MAX;
            }
        }
        Self { cluster, subject, origin, pod }
    }

    pub fn replica(&self, ordinal: u32) -> Incoming {
        let Self { cluster, subject, .. } = *self;
        let mut pod = self.pod.clone();
        let claims = subject.number(&mut pod, ordinal, cluster);
        if !subject.is_admitted(self.origin) {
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
        let mut incoming = Incoming::new(pod, cluster.version());
        (incoming.claims, incoming.siblings) = (claims, siblings);
        incoming
    }

    /// A DaemonSet's pod for one node.
    pub fn pinned(&self, node: &str) -> Incoming {
        let mut incoming = self.replica(0);
        pin(&mut incoming.pod.spec, node);
        incoming
    }
}
