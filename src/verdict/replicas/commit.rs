//! What a run did, as changes to the cluster, for the next workload of a release to see.

use smol_str::format_smolstr;

use super::{Purpose, Run};
use crate::cluster::Change;
use crate::model::{Key, Kind, Object, PersistentVolume};
use crate::verdict::Judgement;
use crate::workload::Controller;

impl Run<'_> {
    pub fn finish(self) -> (Judgement, Vec<Change>) {
        if self.purpose != Purpose::Commit {
            return (self.judgement, Vec::new());
        }
        let (cluster, subject) = (self.cluster(), self.subject());
        let overlay = self.probe.overlay();
        let key = |id| Key {
            kind: Kind::Pod,
            namespace: cluster.pod(id).namespace().clone(),
            name: cluster.pod(id).name.clone(),
        };
        let mut changes: Vec<Change> = overlay.evicted().map(key).map(Change::Delete).collect();

        let is_named =
            matches!(subject.controller, Controller::None | Controller::StatefulSet) && !subject.meta().name.is_empty();
        let mut suffixes = 0_u32..;
        for &(node, ordinal) in &self.placed {
            let incoming = self.stamp.replica(ordinal);
            let mut pod = incoming.pod;
            if !is_named {
                let mut names = suffixes.by_ref().map(|suffix| format_smolstr!("{}-{suffix}", pod.metadata.name));
                pod.metadata.name =
                    names.find(|name| cluster.pod_id(&subject.namespace, name).is_none()).unwrap_or_default();
            }
            pod.spec.node_name = cluster.node_name(node).into();
            changes.extend(incoming.claims.into_iter().map(|claim| Change::Release(Object::Claim(Box::new(claim)))));
            changes.push(Change::Release(Object::Pod(Box::new(pod))));
        }
        for (_, claim, volume) in overlay.bindings() {
            let Some(mut volume) = cluster.get::<PersistentVolume>("", volume).cloned() else { continue };
            let taker = volume.spec.claim_ref.get_or_insert_default();
            (taker.namespace, taker.name) = (subject.namespace.clone(), claim.clone());
            changes.push(Change::Put(Object::PersistentVolume(Box::new(volume))));
        }
        changes.extend(self.ledger.close().into_iter().map(|quota| Change::Put(Object::Quota(Box::new(quota)))));
        (self.judgement, changes)
    }
}
