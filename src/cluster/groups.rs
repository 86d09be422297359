//! The pods by namespace and labels. Pods that no selector can tell apart share a group, so a selector is
//! tested once for all of them, and only against the groups that have one of its labels.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use slab::Slab;

use super::postings::Postings;
use super::{Identity, NodeId, PodId};
use crate::api::{LabelSelector, Str};
use crate::work;

#[derive(Clone, Debug)]
pub struct Group {
    pub identity: Arc<Identity>,
    pub members: Vec<Member>,
}

/// What counting needs of a pod, so that it need not visit the pod itself.
#[derive(Clone, Copy, Debug)]
pub struct Member {
    pub pod: PodId,
    pub node: NodeId,
    pub terminating: bool,
}

/// Where a pod is among the groups.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    group: u32,
    position: u32,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Groups {
    groups: Slab<Group>,
    ids: HashMap<Arc<Identity>, u32>,
    spaces: HashMap<Str, Space>,
}

/// The groups of one namespace.
#[derive(Clone, Debug, Default)]
struct Space {
    all: HashSet<u32>,
    by_label: Postings<(Str, Str), u32>,
}

impl Groups {
    pub fn insert(&mut self, identity: Identity, member: Member) -> (Arc<Identity>, Place) {
        let id = self.ids.get(&identity).copied().unwrap_or_else(|| self.open(identity));
        let group = &mut self.groups[id as usize];
        group.members.push(member);
        (group.identity.clone(), Place { group: id, position: group.members.len() as u32 - 1 })
    }

    fn open(&mut self, mut identity: Identity) -> u32 {
        identity.labels.shrink_to_fit();
        let identity = Arc::new(identity);
        let id = self.groups.insert(Group { identity: identity.clone(), members: Vec::with_capacity(1) }) as u32;
        let space = self.spaces.entry(identity.namespace.clone()).or_default();
        space.all.insert(id);
        identity.labels.iter().for_each(|(key, value)| space.by_label.insert((key.clone(), value.clone()), id));
        self.ids.insert(identity, id);
        id
    }

    /// Returns the pod that has moved into `place`, if one has.
    pub fn remove(&mut self, place: Place) -> Option<PodId> {
        let members = &mut self.groups[place.group as usize].members;
        members.swap_remove(place.position as usize);
        let moved = members.get(place.position as usize).map(|member| member.pod);
        if members.is_empty() {
            self.close(place.group);
        }
        moved
    }

    fn close(&mut self, id: u32) {
        let Group { identity, .. } = self.groups.remove(id as usize);
        self.ids.remove(&identity);
        let Some(space) = self.spaces.get_mut(&identity.namespace) else { return };
        identity.labels.iter().for_each(|(key, value)| space.by_label.remove(&(key.clone(), value.clone()), id));
        space.all.remove(&id);
        if space.all.is_empty() {
            self.spaces.remove(&identity.namespace);
        }
    }

    pub fn namespaces(&self) -> impl Iterator<Item = &Str> {
        self.spaces.keys()
    }

    pub fn matching(&self, namespace: &str, selector: &LabelSelector) -> Vec<&Group> {
        let Some(space) = self.spaces.get(namespace) else { return Vec::new() };
        let labels = |(key, values): (&Str, &[Str])| -> Vec<(Str, Str)> {
            work::charge(8 * values.len());
            values.iter().map(|value| (key.clone(), value.clone())).collect()
        };
        let reach = |labels: &Vec<(Str, Str)>| labels.iter().map(|label| space.by_label.count(label)).sum::<usize>();
        let mut candidates: Vec<u32> = match selector.anchors().map(labels).min_by_key(reach) {
            Some(mut rarest) => {
                rarest.sort_unstable();
                rarest.dedup();
                rarest.iter().flat_map(|label| space.by_label.get(label)).collect()
            }
            None => space.all.iter().copied().collect(),
        };
        work::charge(8 + 4 * candidates.len());
        // Ids follow the order in memory, which matters when a selector has to visit every group.
        candidates.sort_unstable();
        let groups = candidates.into_iter().map(|id| &self.groups[id as usize]);
        groups.filter(|group| selector.matches(&group.identity.labels)).collect()
    }

    #[cfg(test)]
    pub fn entries(&self) -> usize {
        self.groups.len()
            + self.ids.len()
            + self.spaces.values().map(|space| 1 + space.all.len() + space.by_label.entries()).sum::<usize>()
    }
}
