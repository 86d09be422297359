//! Finds the pods that are in the way.

use super::{Constraint, Probe, Tenant};
use crate::cluster::{Group, NodeId, NodeSet, PodId, Pull};

impl Probe<'_> {
    /// The pods on whose account `node` fails the constraint, by namespace and name. For pod affinity, those that
    /// match. Only the first few nodes that hold any are searched, which is enough to name some.
    pub fn culprits(&self, constraint: &Constraint, node: NodeId) -> Vec<Tenant<'_>> {
        const MOST_NODES: usize = 8;
        let (cluster, scene) = (self.cluster(), self.scene());
        let Some(check) = self.checks.iter().find(|check| check.constraint == *constraint) else {
            return self.nominees_on(node).filter(|_| *constraint == Constraint::Nominated).collect();
        };
        let blamed_on = |host: NodeId| -> Vec<Tenant> {
            let running = cluster.pods_on(host).filter(|&id| !self.overlay().is_evicted(id));
            running.map(|id| Tenant::resident(cluster, id)).filter(|it| check.blames(scene, it, node)).collect()
        };
        let mut hosts: Vec<NodeId> = self.haunts(constraint, node).iter().collect();
        hosts.sort_unstable_by_key(|&host| (host != node, cluster.node_name(host)));
        let running = hosts.into_iter().map(blamed_on).filter(|found| !found.is_empty()).take(MOST_NODES).flatten();
        let placed = self.overlay().arrivals.iter().map(|arrival| arrival.tenant());
        let mut found: Vec<Tenant> = running.chain(placed.filter(|it| check.blames(scene, it, node))).collect();
        found.sort_by_key(|tenant| (tenant.namespace, tenant.name));
        found
    }

    /// The nodes on which a running culprit could be.
    fn haunts(&self, constraint: &Constraint, node: NodeId) -> NodeSet {
        let (cluster, scene) = (self.cluster(), self.scene());
        let spec = scene.spec();
        let hosts = |pods: &mut dyn Iterator<Item = PodId>| pods.map(|id| cluster.pod(id).node).collect::<NodeSet>();
        let domain = |key: &str| cluster.topology(key).nodes_in(cluster.topology(key).domain_of(node));
        let of_groups = |groups: Vec<&Group>| -> NodeSet {
            groups.iter().flat_map(|group| &group.members).map(|member| member.node).collect()
        };
        let within = |key: &str, groups: &dyn Fn() -> NodeSet| match domain(key) {
            nodes if nodes.len() <= 1 => nodes,
            nodes => nodes.and(&groups()),
        };
        match *constraint {
            Constraint::ClaimInUse(index) => {
                let mounts = self.volumes().iter().filter(|mount| mount.index == index);
                hosts(&mut mounts.flat_map(|mount| cluster.pods_with_claim(scene.namespace(), &mount.name)))
            }
            Constraint::Skew(index) => {
                let spread = &spec.topology_spread_constraints[index];
                within(&spread.topology_key, &|| of_groups(scene.spread_groups(scene.spread_selector(spread).as_ref())))
            }
            Constraint::Affinity => {
                spec.affinity.pod_affinity.required.first().map(|it| of_groups(scene.targeted(it))).unwrap_or_default()
            }
            Constraint::AntiAffinity(index) => {
                let term = &spec.affinity.pod_anti_affinity.required[index];
                within(&term.topology_key, &|| of_groups(scene.targeted(term)))
            }
            Constraint::Repelled => {
                let barring =
                    cluster.stances_toward(scene.namespace(), scene.labels()).filter(|it| it.0.pull == Pull::Bars);
                let near = barring.flat_map(|(stance, holders)| {
                    let topology = cluster.topology(&stance.term.topology_key);
                    holders.keys().copied().filter(move |&host| topology.are_together(host, node))
                });
                near.collect()
            }
            _ => [node].into_iter().collect(),
        }
    }
}
