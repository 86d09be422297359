//! The table that `--nodes` puts under a verdict: what each node says to the first replica.

use std::cmp::Reverse;
use std::io::{self, Write};

use super::printable;
use crate::scheduler::NodeOutcome;
use crate::scheduler::{NodeReport, NodeRow};

pub(super) fn write(nodes: &NodeReport, out: &mut impl Write) -> io::Result<()> {
    let mut rows: Vec<&NodeRow> = nodes.rows.iter().collect();
    rows.sort_by_key(|row| match row.outcome {
        NodeOutcome::Scored { total, .. } => Reverse(Some(total)),
        NodeOutcome::Rejected(_) => Reverse(None),
    });
    let width = rows.iter().map(|row| row.name.len()).max().unwrap_or(0);
    for NodeRow { name, outcome } in rows {
        let is_among = |names: &[String]| names.binary_search(name).is_ok();
        let (state, detail) = match outcome {
            NodeOutcome::Scored { total, parts } => {
                (if is_among(&nodes.best) { "best" } else { "feasible" }, score(*total, parts))
            }
            NodeOutcome::Rejected(reasons) => {
                (if is_among(&nodes.preemptible) { "preemptible" } else { "rejected" }, reasons.join(", "))
            }
        };
        let line = format!("    {:width$}  {state:11}  {}", printable(name), printable(&detail));
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(())
}

fn score(total: i64, parts: &[(&str, i64)]) -> String {
    let parts: Vec<String> =
        parts.iter().filter(|(_, score)| *score != 0).map(|(plugin, score)| format!("{plugin} {score}")).collect();
    if parts.is_empty() { String::new() } else { format!("score {total}: {}", parts.join(", ")) }
}
