//! Where the pod's claims let it go: for good if they are bound, and for now if they are not.

use jsonptr::PointerBuf;

use super::Case;
use super::unmodelled::cannot_tell;
use crate::api::{Kind, NodeSelector, NodeSelectorTerm, PersistentVolume, Requirement, Str, annotation};
use crate::cluster::NodeSet;
use crate::finding::{Finding, at};
use crate::scheduler::{ClaimState, Fault, Migration, Mount, zone_rules};

/// The nodes from which a bound volume can be reached, by one of its rules.
pub(super) struct Pin {
    /// An index into the pod's volumes.
    pub volume: usize,
    pub claim: Str,
    pub persistent_volume: Str,
    pub selector: NodeSelector,
    /// The selector in words.
    pub place: String,
}

impl<'a> Case<'a> {
    pub(super) fn mount(&self, index: usize) -> Option<&'a Mount<'a>> {
        self.cycle.volumes().iter().find(|mount| mount.index == index)
    }

    pub(super) fn unbound_mounts(&self) -> impl Iterator<Item = &'a Mount<'a>> {
        self.cycle.volumes().iter().filter(|mount| mount.volume().is_none())
    }

    /// Each with the present nodes that it allows.
    pub(super) fn pins(&self) -> Vec<(Pin, NodeSet)> {
        let (cluster, mut pins) = (self.cluster(), Vec::new());
        for mount in self.cycle.volumes() {
            // A claim that took its volume only when an earlier replica was placed might have taken another.
            let is_settled = mount.claim.as_ref().is_some_and(|claim| !claim.spec.volume_name.is_empty());
            let Some(bound) = mount.volume().filter(|_| is_settled) else { continue };
            let zones = zone_rules(bound)
                .map(|(selector, label)| (selector, label.to_string()))
                .filter(|_| !mount.is_ephemeral);
            let reaching = |(selector, place)| (cluster.nodes_matching(&selector), selector, place);
            let affinity = match Migration::of(bound) {
                Some(migration) => Some(self.migrated_rule(bound, migration)),
                None => affinity_rule(bound).map(reaching),
            };
            pins.extend(affinity.into_iter().chain(zones.map(reaching)).map(|(nodes, selector, place)| {
                let (claim, persistent_volume) = (mount.name.clone(), bound.metadata.name.clone());
                (Pin { volume: mount.index, claim, persistent_volume, selector, place }, nodes)
            }));
        }
        pins
    }

    /// Where a CSI driver has taken an in-tree volume over and has labelled the node, that label decides.
    fn migrated_rule(&self, volume: &PersistentVolume, migration: Migration) -> (NodeSet, NodeSelector, String) {
        let (cluster, key) = (self.cluster(), migration.zone_key);
        let anywhere = || {
            let terms =
                [Requirement::exists(key), Requirement::absent(key)].map(|it| NodeSelectorTerm::of(vec![it])).into();
            (NodeSelector { terms }, String::new())
        };
        let (mut selector, as_written) = affinity_rule(volume).unwrap_or_else(anywhere);
        let labelled = migration.nodes(cluster).and(&cluster.nodes_with(key));
        let mut nodes = cluster.nodes_matching(&selector).minus(&labelled);
        nodes.unite(&migration.reach(cluster).and(&labelled));
        let place = if labelled.is_empty() { as_written } else { place(&migration.affinity) };
        // A new node may be of either sort.
        selector.terms.extend(migration.affinity.terms);
        (nodes, selector, place)
    }

    /// Where a new node could bind the unbound claims. `None` if it could not.
    pub(super) fn claim_domains(&self) -> Option<Vec<NodeSelector>> {
        let mut selectors = Vec::new();
        for mount in self.unbound_mounts() {
            let is_under_way = mount.claim.as_ref()?.metadata.annotation(annotation::SELECTED_NODE).is_some();
            selectors.extend(mount.class.filter(|class| class.provisions() && !is_under_way)?.topologies());
        }
        Some(selectors)
    }

    /// A claim, class or volume that is missing from an input which holds nothing of its kind.
    pub(super) fn unread_storage(&self) -> Option<Finding> {
        self.cycle.volumes().iter().find_map(|mount| {
            let ClaimState::Faulty(fault) = &mount.state else { return None };
            let (kind, what) = match fault {
                Fault::Missing => (Kind::PersistentVolumeClaim, format!("claim {}", mount.name)),
                Fault::MissingVolume(volume) => (Kind::PersistentVolume, format!("volume {volume}")),
                Fault::Unbound if mount.class.is_none() => match mount.claim.as_ref()?.class() {
                    None if mount.is_new => (Kind::StorageClass, "the default StorageClass".to_owned()),
                    None | Some("") => return None,
                    Some(class) => (Kind::StorageClass, format!("StorageClass {class}")),
                },
                _ => return None,
            };
            let message = format!("it needs {what}, and the cluster's input holds no {kind} to check that against");
            let help = format!("add {} to the cluster's input, or use `podfit snapshot`", kind.plural());
            (!self.cluster().knows(kind))
                .then(|| cannot_tell(self.volume_pointer(mount.index), message).with_help(help))
        })
    }

    /// Where the volume at this index of the pod is written.
    pub(super) fn volume_pointer(&self, index: usize) -> PointerBuf {
        let volumes = at!(self.spec_pointer(), "volumes");
        let Some(name) = self.spec().volumes.get(index).map(|volume| &volume.name) else { return volumes };
        let templates = &self.subject.spec().volume_claim_templates;
        if let Some(index) = templates.iter().position(|claim| claim.metadata.name == *name) {
            return at!(PointerBuf::from_tokens(["spec", "volumeClaimTemplates"]), index);
        }
        match self.written().volumes.iter().enumerate().find(|(_, volume)| volume.name == *name) {
            Some((index, it)) if it.persistent_volume_claim.is_some() => {
                at!(volumes, index, "persistentVolumeClaim", "claimName")
            }
            Some((index, it)) if it.ephemeral.is_some() => at!(volumes, index, "ephemeral", "volumeClaimTemplate"),
            Some((index, _)) => at!(volumes, index),
            None => volumes,
        }
    }
}

fn affinity_rule(volume: &PersistentVolume) -> Option<(NodeSelector, String)> {
    let terms = &volume.spec.node_affinity.required.as_ref()?.terms;
    // The scheduler takes `matchFields` here as always true.
    if terms.iter().any(|term| term.match_expressions.is_empty() && !term.is_empty()) {
        return None;
    }
    let terms = terms.iter().map(|term| NodeSelectorTerm::of(term.match_expressions.clone())).collect();
    let selector = NodeSelector { terms };
    let place = place(&selector);
    Some((selector, place))
}

/// "zone=a or zone=b and disk=ssd".
pub(super) fn place(selector: &NodeSelector) -> String {
    let term = |term: &NodeSelectorTerm| {
        term.match_expressions.iter().map(ToString::to_string).collect::<Vec<_>>().join(" and ")
    };
    selector.terms.iter().take(4).map(term).collect::<Vec<_>>().join(" or ")
}
