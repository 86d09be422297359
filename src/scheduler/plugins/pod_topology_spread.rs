//! PodTopologySpread: no domain may get more than `maxSkew` ahead of the emptiest.

use std::collections::BTreeMap;

use super::{Check, Constraint, Filter, Motive, Scene, Tenant, Test};
use crate::api::{Selector, Spread, Str};
use crate::cluster::{NodeId, NodeSet};
use crate::scheduler::domain_counts::Tally;

#[derive(Clone)]
pub struct Balance<'c> {
    selector: Option<Selector>,
    /// The nodes whose pods count, and whose values are the domains.
    eligible: NodeSet,
    tally: Tally<'c>,
    /// How many domains have each count. It keeps the smallest at hand as pods come and go.
    levels: BTreeMap<i32, usize>,
    /// There are fewer domains than `minDomains`.
    too_few: bool,
    /// How far above the smallest count a domain may be before this pod joins it.
    slack: i32,
}

/// How a spread constraint stands.
#[derive(Clone, Debug)]
pub struct Skew {
    /// Each domain's value, count and eligible nodes, the emptiest first and then by value.
    pub domains: Vec<(Str, i32, NodeSet)>,
    /// What the skew is measured from: the smallest count, or 0 if there are fewer domains than `minDomains`.
    pub min: i32,
}

pub fn checks<'c>(scene: Scene<'c, '_>) -> impl Iterator<Item = Check<'c>> {
    let spreads = scene.spec().hard_spreads();
    spreads.clone().flat_map(move |(index, spread)| {
        let eligible = scene.included(spread, scene.keyed(spreads.clone().map(|(_, spread)| spread)));
        [
            Check::fixed(Constraint::SpreadKey(index), scene.cluster.nodes_with(&spread.topology_key)),
            Check { constraint: Constraint::Skew(index), test: Test::Spread(Balance::new(scene, spread, eligible)) },
        ]
    })
}

impl<'c> Balance<'c> {
    fn new(scene: Scene<'c, '_>, spread: &Spread, eligible: NodeSet) -> Self {
        let (selector, mut tally) = (scene.spread_selector(spread), Tally::new(scene.cluster, &spread.topology_key));
        for group in scene.spread_groups(selector.as_ref()) {
            let counted = group.members.iter().filter(|pod| !pod.terminating && eligible.contains(pod.node));
            tally.add_all(counted.map(|pod| pod.node), 1);
        }
        let domains = tally.topology.count_among(&eligible);
        let mut levels = BTreeMap::new();
        tally.counted().for_each(|(_, count)| *levels.entry(count).or_default() += 1);
        levels.extend(Some((0, domains - levels.values().sum::<usize>())).filter(|&(_, empty)| empty > 0));
        let counts_itself = selector.as_ref().is_some_and(|selector| selector.matches(scene.labels()));
        let too_few = (domains as i64) < spread.min_domains.unwrap_or(1).into();
        Self { selector, eligible, tally, levels, too_few, slack: spread.max_skew.max(1) - i32::from(counts_itself) }
    }

    fn min(&self) -> i32 {
        self.levels.keys().next().copied().filter(|_| !self.too_few).unwrap_or(0)
    }

    fn most(&self) -> i32 {
        self.min().saturating_add(self.slack)
    }

    fn counts(&self, scene: Scene, tenant: &Tenant, motive: Motive) -> bool {
        // A trial moves the count even for the pods that were left out of it.
        let matches = |selector: &Selector| {
            (motive == Motive::Trial || !(tenant.terminating || selector.is_empty())) && selector.matches(tenant.labels)
        };
        tenant.namespace == scene.namespace()
            && self.eligible.contains(tenant.node)
            && self.selector.as_ref().is_some_and(matches)
    }

    pub fn skew(&self) -> Skew {
        let topology = self.tally.topology;
        let describe = |domain| {
            (topology.value(domain).clone(), self.tally.of(domain), topology.nodes_in([domain]).and(&self.eligible))
        };
        let mut domains: Vec<_> = topology.domains_among(&self.eligible).map(describe).collect();
        domains.sort_unstable_by(|a, b| (a.1, &a.0).cmp(&(b.1, &b.0)));
        Skew { domains, min: self.min() }
    }
}

impl<'c> Filter<'c> for Balance<'c> {
    fn admits(&self, _: Scene, node: NodeId) -> bool {
        self.tally.at(node).is_none_or(|count| count <= self.most())
    }

    fn narrow(&self, _: Scene, nodes: &mut NodeSet) {
        nodes.subtract(&self.tally.above(self.most()));
    }

    fn shift(&mut self, scene: Scene, tenant: &Tenant, sign: i32, motive: Motive) {
        let Some(count) = self.counts(scene, tenant, motive).then(|| self.tally.at(tenant.node)).flatten() else {
            return;
        };
        self.tally.add(tenant.node, sign);
        *self.levels.entry(count + sign).or_default() += 1;
        match self.levels.get_mut(&count) {
            Some(domains) if *domains > 1 => *domains -= 1,
            _ => drop(self.levels.remove(&count)),
        }
    }

    fn blames(&self, scene: Scene, tenant: &Tenant, node: NodeId) -> bool {
        self.tally.topology.are_together(tenant.node, node) && self.counts(scene, tenant, Motive::Settled)
    }
}
