//! The pools that the policy declares.

use super::labels::Offer;
use super::node_template::{NodeTemplate, selects};
use super::pool::Pool;
use super::{Query, karpenter, node_groups};
use crate::settings::DeclaredPool;

/// The declared pools, then those of `found` that none of them stands for.
pub fn replacing<'a>(Query { cluster, settings, need }: Query<'a>, mut found: Vec<Pool<'a>>) -> Vec<Pool<'a>> {
    let mut pools = Vec::new();
    for declared in &settings.pools {
        let replaced = found.extract_if(.., |pool| pool.names.iter().any(|name| *name == declared.name));
        let reported = replaced.fold(0_u32, |sum, pool| sum.saturating_add(pool.nodes));
        let labelled = declared.labels.requirements().map(|label| cluster.nodes_meeting(&label));
        let present = labelled.reduce(|all, next| all.and(&next)).map_or(0, |nodes| nodes.len());
        // The provider labels each node with its pool's name, whether or not the declaration repeats that.
        let mut shape = shape(declared);
        for key in node_groups::POOL_LABELS.into_iter().chain([karpenter::POOL_LABEL]) {
            if !declared.labels.has(key) && selects(&need.pod.spec, key, &declared.name) {
                shape.labels.set(key, declared.name.as_str());
            }
        }
        pools.push(Pool {
            title: format!("pool {}", declared.name),
            shapes: vec![shape],
            nodes: reported.max(present.try_into().unwrap_or(u32::MAX)),
            max_nodes: declared.max_nodes,
            ..Pool::default()
        });
    }
    pools.append(&mut found);
    pools
}

pub fn shape(declared: &DeclaredPool) -> NodeTemplate<'_> {
    let taints: Vec<_> = declared.taints.iter().map(|taint| taint.0.clone()).collect();
    NodeTemplate::described(Offer::described(&declared.labels, &[], []), taints, declared.allocatable.clone())
}
