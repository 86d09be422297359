//! The output of `podfit pools`.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::Value;

use super::escape::{printable, write_json};
use crate::api::{Resources, resource};
use crate::autoscaler::{NodeSummary, PoolSummary};
use crate::text::words::{agree, count, list};

pub fn json(pools: &[PoolSummary], out: &mut impl Write) -> io::Result<()> {
    #[derive(Serialize)]
    struct Document<'a> {
        version: u32,
        pools: &'a [PoolSummary],
    }
    write_json(&Document { version: 1, pools }, out)
}

pub fn text(pools: &[PoolSummary], out: &mut impl Write) -> io::Result<()> {
    if pools.is_empty() {
        return writeln!(
            out,
            "podfit sees no autoscaler, so it takes the present nodes for all there can be.\n\
             If the cluster can grow, declare its pools in the policy; --draft prints a start."
        );
    }
    for pool in pools {
        writeln!(out, "{}", printable(&pool.title))?;
        for (heading, text) in rows(pool).iter().filter(|(_, text)| !text.is_empty()) {
            writeln!(out, "  {heading:8} {}", printable(text))?;
        }
        writeln!(out)?;
    }
    let unread = pools.iter().filter(|pool| !pool.is_readable && !pool.doubts.is_empty()).count();
    let all = count(pools.len(), "pool");
    match unread {
        0 => writeln!(out, "{all}"),
        _ => writeln!(
            out,
            "{all}; podfit cannot read {unread}, so it denies no pod that {} might run. --draft prints what to fill in",
            agree(unread, "it", "they")
        ),
    }
}

fn rows(pool: &PoolSummary) -> Vec<(&'static str, String)> {
    let most = pool.max_nodes.map(|most| format!(" of at most {most}")).unwrap_or_default();
    let nodes = if pool.name.is_some() { format!("{}{most}", pool.nodes) } else { String::new() };
    let mut rows = vec![
        ("from", pool.source.clone()),
        ("nodes", nodes),
        ("left", amounts(&pool.limits_left)),
        ("state", pool.held_back.as_ref().map(|why| format!("it {why}")).unwrap_or_default()),
    ];
    for node in &pool.makes {
        rows.push(("makes", makes(node)));
        rows.extend(node.labels.iter().enumerate().map(|(at, it)| (if at == 0 { "labels" } else { "" }, it.clone())));
        rows.push(("taints", node.taints.join(", ")));
    }
    for doubt in &pool.doubts {
        let costs = format!("unknown in place of never for {}", doubt.costs);
        rows.extend([("doubt", doubt.doubt.clone()), ("  costs", costs), ("  help", doubt.help.clone())]);
    }
    rows
}

fn makes(node: &NodeSummary) -> String {
    let bounds = amounts(&node.at_most);
    let Some(types) = &node.machine_types else {
        return if bounds.is_empty() { "nodes of any size".into() } else { format!("nodes with {bounds}") };
    };
    let known = format!("{} of {}", count(types.count, "known machine type"), types.cloud);
    let largest = if types.count > 0 { format!(", with up to {}", amounts(&types.largest)) } else { String::new() };
    let bounds = if bounds.is_empty() { bounds } else { format!("; the pool allows {bounds}") };
    format!("{known}{largest}{bounds}")
}

fn amounts(resources: &Resources) -> String {
    list(resources.iter().map(|(name, quantity)| format!("{} {name}", quantity.show(name))), usize::MAX)
}

/// A policy that changes no verdict until it is filled in.
pub fn draft(pools: &[PoolSummary], out: &mut impl Write) -> io::Result<()> {
    let doubted = pools.iter().filter(|pool| !pool.is_declared && !pool.doubts.is_empty());
    let (mut named, nameless): (Vec<_>, Vec<_>) = doubted.partition(|pool| pool.name.is_some());
    named.dedup_by_key(|pool| pool.name.as_ref());
    writeln!(out, "pools:{}", if named.is_empty() { " []" } else { "" })?;
    for pool in &named {
        let step = match pool.is_readable {
            true => "Fill in what you know, and podfit keeps the rest as it reads it",
            false => "podfit cannot read it. Fill in all that its nodes have, then delete `extends`",
        };
        writeln!(out, "  # {}. {step}.", printable(&pool.title))?;
        // A string of JSON is one of YAML, and so are its escapes.
        write!(out, "  - name: ")?;
        write_json(&Value::from(pool.name.as_deref()), out)?;
        writeln!(out, "    extends: true\n    labels: {{}}\n    taints: []")?;
        writeln!(out, "    allocatable: {{}}  # such as {{{}}}", example_size(pool))?;
        pool.max_nodes
            .iter()
            .filter(|_| !pool.is_readable)
            .try_for_each(|most| writeln!(out, "    maxNodes: {most}"))?;
    }
    if pools.is_empty() || !nameless.is_empty() {
        let whose = list(nameless.iter().map(|pool| printable(&pool.title)), 3);
        let whose = if whose.is_empty() { "an autoscaler that leaves no trace".into() } else { whose };
        writeln!(out, "# For {whose}, add an entry for each kind of node:")?;
        writeln!(out, "#  - {{name: NAME, labels: {{}}, taints: [], allocatable: {{{SOME_SIZE}}}, maxNodes: 10}}")?;
    }
    writeln!(out, "# Once every pool that podfit cannot read has an entry:\n# noOtherPools: true")
}

const SOME_SIZE: &str = "cpu: 8, memory: 30Gi";

/// The largest that a pool which podfit can read is known to make.
fn example_size(pool: &PoolSummary) -> String {
    let most = |name: &'static str| {
        let each = pool.makes.iter().filter(|_| pool.is_readable).filter_map(|node| {
            let largest = node.machine_types.as_ref().and_then(|types| types.largest.get(name));
            largest.into_iter().chain(node.at_most.get(name)).min()
        });
        Some(format!("{name}: {}", each.max()?.show(name)))
    };
    most(resource::CPU).zip(most(resource::MEMORY)).map_or(SOME_SIZE.into(), |(cpu, memory)| format!("{cpu}, {memory}"))
}
