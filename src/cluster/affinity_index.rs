//! The affinity terms of the pods that run, indexed by the pods that they could match.

use std::sync::Arc;

use foldhash::HashMap;
use slab::Slab;

use super::NodeId;
use super::postings::Postings;
use crate::api::{Affinity, Labels, PodTerm, Str};

/// How a pod regards the pods that one of its terms matches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pull {
    /// Required anti-affinity: they may not enter its domain.
    Bars,
    /// This much is added to the score of its domain.
    Weighs(i32),
}

impl Pull {
    pub fn of_terms(affinity: &Affinity) -> impl Iterator<Item = (&PodTerm, Self)> {
        let bars = affinity.pod_anti_affinity.required.iter().map(|term| (term, Self::Bars));
        let needs = affinity.pod_affinity.required.iter().map(|term| (term, Self::Weighs(1)));
        bars.chain(needs).chain(affinity.weighted_pod_terms().map(|(term, weight)| (term, Self::Weighs(weight))))
    }
}

/// One distinct term, however many pods have it.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Stance {
    /// That of the pods which have the term.
    pub namespace: Str,
    pub term: PodTerm,
    pub pull: Pull,
}

/// How many pods on each node take a stance.
pub type Holders = HashMap<NodeId, i32>;

#[derive(Debug, Default)]
pub(super) struct Stances {
    stances: Slab<(Arc<Stance>, Holders)>,
    ids: HashMap<Arc<Stance>, usize>,
    /// Under the labels of which a matching pod must have one, or under `None` if the selector names none.
    by_label: Postings<Option<(Str, Str)>, usize>,
}

impl Stances {
    /// `sign` is 1 for a pod that comes, and -1 for one that goes.
    pub fn count(&mut self, namespace: &Str, affinity: &Affinity, node: NodeId, sign: i8) {
        for (term, pull) in Pull::of_terms(affinity).filter(|(term, _)| term.label_selector.is_some()) {
            let stance = Stance { namespace: namespace.clone(), term: term.clone(), pull };
            let id = self.ids.get(&stance).copied().unwrap_or_else(|| self.open(stance));
            let holders = &mut self.stances[id].1;
            let count = holders.entry(node).or_default();
            *count += i32::from(sign);
            if *count == 0 && holders.remove(&node).is_some() && holders.is_empty() {
                self.close(id);
            }
        }
    }

    fn open(&mut self, stance: Stance) -> usize {
        let stance = Arc::new(stance);
        let id = self.stances.insert((stance.clone(), Holders::default()));
        anchors(&stance).into_iter().for_each(|label| self.by_label.insert(label, id));
        self.ids.insert(stance, id);
        id
    }

    fn close(&mut self, id: usize) {
        let (stance, _) = self.stances.remove(id);
        anchors(&stance).iter().for_each(|label| self.by_label.remove(label, id));
        self.ids.remove(&stance);
    }

    /// The stances whose selector might match `labels`, each once.
    pub fn near<'a>(&'a self, labels: &Labels) -> impl Iterator<Item = (&'a Stance, &'a Holders)> {
        let keys = labels.iter().map(|(key, value)| Some((key.clone(), value.clone()))).chain([None]);
        keys.flat_map(|key| self.by_label.get(&key)).map(|id| (&*self.stances[id].0, &self.stances[id].1))
    }

    #[cfg(test)]
    pub fn entries(&self) -> usize {
        self.stances.len() + self.ids.len() + self.by_label.entries()
    }
}

fn anchors(stance: &Stance) -> Vec<Option<(Str, Str)>> {
    match stance.term.label_selector.as_ref().and_then(|selector| selector.anchors().last()) {
        Some((key, values)) => values.iter().map(|value| Some((key.clone(), value.clone()))).collect(),
        None => vec![None],
    }
}
