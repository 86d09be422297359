//! What a run did, as changes to the cluster, for the next workload of a release to see.

use smol_str::format_smolstr;

use super::{MAX_ASIDE, Purpose, Run};
use crate::api::{Key, Kind, Object, PersistentVolume, Str};
use crate::cluster::Change;
use crate::judge::Judgement;
use crate::workload::Controller;

impl Run<'_> {
    pub fn finish(self) -> (Judgement, Vec<Change>) {
        if self.purpose != Purpose::Commit {
            return (self.judgement, Vec::new());
        }
        let (cluster, subject) = (self.cluster(), self.subject());
        let overlay = self.cycle.overlay();
        let delete = |(namespace, name): (&Str, &Str)| {
            Change::Delete(Key { kind: Kind::Pod, namespace: namespace.clone(), name: name.clone() })
        };
        let evicted = overlay.evicted().map(|id| (cluster.pod(id).namespace(), &cluster.pod(id).name));
        let dropped = self.dropped.iter().map(|name| (&subject.namespace, name));
        let mut changes: Vec<Change> = evicted.chain(dropped).map(delete).collect();

        let is_named =
            matches!(subject.controller, Controller::None | Controller::StatefulSet) && !subject.meta().name.is_empty();
        let mut suffixes = 0_u32..;
        let placed = self.placed.iter().map(|&(node, ordinal)| (cluster.node_name(node), ordinal));
        for (node, ordinal) in placed.chain(self.stranded_ordinals().map(|ordinal| ("", ordinal))) {
            let pending_pod = self.factory.replica(ordinal);
            let mut pod = pending_pod.pod;
            if !is_named {
                let mut names = suffixes.by_ref().map(|suffix| format_smolstr!("{}-{suffix}", pod.metadata.name));
                pod.metadata.name =
                    names.find(|name| cluster.pod_id(&subject.namespace, name).is_none()).unwrap_or_default();
            }
            pod.spec.node_name = node.into();
            changes.extend(
                pending_pod
                    .claims
                    .into_iter()
                    .map(|claim| Change::Release(Object::PersistentVolumeClaim(Box::new(claim)))),
            );
            changes.push(Change::Release(Object::Pod(Box::new(pod))));
        }
        for (_, claim, volume) in overlay.bindings() {
            let Some(mut volume) = cluster.get::<PersistentVolume>("", volume).cloned() else { continue };
            let taker = volume.spec.claim_ref.get_or_insert_default();
            (taker.namespace, taker.name) = (subject.namespace.clone(), claim.clone());
            changes.push(Change::Put(Object::PersistentVolume(Box::new(volume))));
        }
        changes.extend(
            self.quota_usage.close().into_iter().map(|quota| Change::Put(Object::ResourceQuota(Box::new(quota)))),
        );
        (self.judgement, changes)
    }

    /// These are stored as Pending pods, so that the workload gets their quota back if it is tried again.
    fn stranded_ordinals(&self) -> impl Iterator<Item = u32> {
        let (cluster, subject) = (self.cluster(), self.subject());
        let is_seated = move |ordinal: u32| {
            let stays = |id| !self.cycle.overlay().is_evicted(id);
            self.placed.iter().any(|&(_, placed)| placed == ordinal)
                || cluster.pod_id(&subject.namespace, &format!("{}-{ordinal}", subject.name)).is_some_and(stays)
        };
        let is_open = move |ordinal: &u32| subject.controller != Controller::StatefulSet || !is_seated(*ordinal);
        (self.ordinal..u32::MAX).filter(is_open).take(self.stranded.min(MAX_ASIDE) as usize)
    }
}
