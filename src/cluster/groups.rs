//! The pods by namespace and labels. Pods that no selector can tell apart share a group, so a selector is
//! tested once for all of them, and only against the groups that have one of its labels.
//!
//! A label whose value differs between one controller's pods, such as a StatefulSet's pod name, does not part them.
//! Only a selector that asks about it is tested against each pod.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use slab::Slab;

use super::postings::Postings;
use super::{NodeId, PodId};
use crate::api::{LabelSelector, Labels, Str};
use crate::work;

#[derive(Clone, Debug)]
struct Group {
    identity: Arc<Identity>,
    members: Vec<Member>,
}

/// What the pods of a group have in common.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Identity {
    pub namespace: Str,
    pub labels: Arc<Labels>,
    /// The keys of the further labels, for which each pod has a value of its own.
    pub own_keys: Box<[Str]>,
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
    by_own_key: Postings<Str, u32>,
}

impl Groups {
    pub fn insert(&mut self, identity: Identity, member: Member) -> (Arc<Identity>, Place) {
        let id = self.ids.get(&identity).copied().unwrap_or_else(|| self.open(identity));
        let group = &mut self.groups[id as usize];
        group.members.push(member);
        (group.identity.clone(), Place { group: id, position: group.members.len() as u32 - 1 })
    }

    fn open(&mut self, mut identity: Identity) -> u32 {
        Arc::make_mut(&mut identity.labels).shrink_to_fit();
        let identity = Arc::new(identity);
        let id = self.groups.insert(Group { identity: identity.clone(), members: Vec::with_capacity(1) }) as u32;
        let space = self.spaces.entry(identity.namespace.clone()).or_default();
        space.all.insert(id);
        identity.labels.iter().for_each(|(key, value)| space.by_label.insert((key.clone(), value.clone()), id));
        identity.own_keys.iter().for_each(|key| space.by_own_key.insert(key.clone(), id));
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
        identity.own_keys.iter().for_each(|key| space.by_own_key.remove(key, id));
        space.all.remove(&id);
        if space.all.is_empty() {
            self.spaces.remove(&identity.namespace);
        }
    }

    pub fn namespaces(&self) -> impl Iterator<Item = &Str> {
        self.spaces.keys()
    }

    /// The pods that match, in runs. `labels_of` gives all the labels of one pod.
    pub fn matching<'a>(
        &'a self,
        namespace: &str,
        selector: &LabelSelector,
        labels_of: impl Fn(PodId) -> &'a Labels,
    ) -> Vec<&'a [Member]> {
        let Some(space) = self.spaces.get(namespace) else { return Vec::new() };
        let reach = |&(key, values): &(&Str, &[Str])| {
            work::charge(8 * values.len());
            let sharing = values.iter().map(|value| space.by_label.count(&(key.clone(), value.clone())));
            space.by_own_key.count(key) + sharing.sum::<usize>()
        };
        let mut candidates: Vec<u32> = match selector.anchors().min_by_key(reach) {
            Some((key, values)) => {
                let values: BTreeSet<&Str> = values.iter().collect();
                let sharing = values.into_iter().flat_map(|value| space.by_label.get(&(key.clone(), value.clone())));
                sharing.chain(space.by_own_key.get(key)).collect()
            }
            None => space.all.iter().copied().collect(),
        };
        work::charge(8 + 4 * candidates.len());
        // Ids follow the order in memory, which matters when a selector has to visit every group.
        candidates.sort_unstable();
        let mut runs = Vec::new();
        for Group { identity, members } in candidates.into_iter().map(|id| &self.groups[id as usize]) {
            if identity.own_keys.iter().any(|key| selector.mentions(key)) {
                runs.extend(members.chunks(1).filter(|one| selector.matches(labels_of(one[0].pod))));
            } else if selector.matches(&identity.labels) {
                runs.push(members.as_slice());
            }
        }
        runs
    }

    #[cfg(test)]
    pub fn entries(&self) -> usize {
        self.groups.len()
            + self.ids.len()
            + self
                .spaces
                .values()
                .map(|space| 1 + space.all.len() + space.by_label.entries() + space.by_own_key.entries())
                .sum::<usize>()
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;
    use rand_chacha::ChaCha8Rng;
    use serde_json::{Map, Value, json};

    use crate::api::{Kind, LabelSelector, Object, Operator, Requirement};
    use crate::cluster::{Change, Cluster};

    fn pod(name: &str, owner: u32, labels: &Value) -> Object {
        let owner =
            json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": format!("o{owner}"), "controller": true});
        let metadata = json!({"name": name, "labels": labels, "ownerReferences": [owner]});
        Object::read_in(Kind::Pod, &json!({"metadata": metadata, "spec": {"nodeName": "a"}}), "default").unwrap()
    }

    #[test]
    fn label_of_its_own_does_not_cost_a_pod_its_group() {
        let mut cluster = Cluster::default();
        for name in (0..100).map(|ordinal| format!("db-{ordinal}")) {
            cluster.apply(Change::Put(pod(&name, 0, &json!({"app": "db", "pod-name": name}))));
        }
        let runs =
            |key, value| cluster.groups_matching("default", &LabelSelector::of([(key, value)].into_iter().collect()));
        assert_eq!(runs("app", "db").iter().map(|run| run.len()).collect::<Vec<_>>(), [1, 99]);
        assert_eq!(cluster.pod(runs("pod-name", "db-57").concat()[0].pod).name, "db-57");
    }

    #[test]
    fn selector_finds_the_pods_whose_written_labels_match() {
        const WORDS: [&str; 3] = ["a", "b", "c"];
        let (mut dice, mut cluster, mut matched) = (ChaCha8Rng::seed_from_u64(3), Cluster::default(), 0);
        let mut written = std::collections::BTreeMap::new();
        for _ in 0..1500 {
            let labels =
                (0..3).map(|_| WORDS.sample_array(&mut dice).unwrap()).map(|[key, value]| (key.into(), value.into()));
            let labels = Value::Object(labels.collect::<Map<_, _>>());
            let object = pod(&format!("p{}", dice.random_range(0..25)), dice.random_range(0..4), &labels);
            if dice.random_ratio(1, 4) {
                written.remove(&object.key());
                cluster.apply(Change::Delete(object.key()));
            } else {
                written.insert(object.key(), object.meta().labels.clone());
                cluster.apply(Change::Put(object));
            }
            let requirement = |_| {
                let operators = [Operator::In, Operator::NotIn, Operator::Exists, Operator::DoesNotExist];
                let [key, value] = WORDS.sample_array(&mut dice).unwrap();
                Requirement::new(key, *operators.choose(&mut dice).unwrap(), [value, value])
            };
            let selector = LabelSelector { match_expressions: (0..2).map(requirement).collect(), ..Default::default() };
            let found = cluster.pods_matching("default", &selector).map(|id| cluster.pod(id));
            let mut found: Vec<_> = found.map(|pod| (&pod.name, pod.labels())).collect();
            found.sort();
            let right = written.iter().filter(|(_, labels)| selector.matches(labels));
            assert_eq!(found, right.map(|(key, labels)| (&key.name, labels)).collect::<Vec<_>>(), "{selector}");
            matched += found.len();
        }
        assert!(matched > 3000, "only {matched} pods matched");
        written.into_keys().for_each(|key| cluster.apply(Change::Delete(key)));
        assert_eq!(cluster.entries(), 0);
    }
}
