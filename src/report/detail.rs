//! The bars and tables of `why` and `capacity`.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};

use super::{Options, printable};
use crate::api::Str;
use crate::inspect::{CapacityDetail, Detail, Limit, Stall};
use crate::judge::Judgement;
use crate::text::words::{agree, count, list};

const BAR: usize = 30;
/// How many groups of pods, and how many nodes, the text shows. JSON has them all.
const STALLS: usize = 3;
const NODES: usize = 10;

pub(super) fn write(judgement: &Judgement, detail: &Detail, options: Options, out: &mut impl Write) -> io::Result<()> {
    let mut page = Page { colour: options.colour, out };
    match detail {
        Detail::Pending(stalls) => page.stalls(judgement, stalls),
        Detail::Displaced(_) => Ok(()),
        Detail::Room(room) => page.room(judgement, room),
    }
}

struct Page<'a, W> {
    colour: bool,
    out: &'a mut W,
}

impl<W: Write> Page<'_, W> {
    fn stalls(&mut self, judgement: &Judgement, stalls: &[Stall]) -> io::Result<()> {
        let (shown, rest) = stalls.split_at(stalls.len().min(STALLS));
        shown.iter().try_for_each(|stall| self.stall(judgement, stall))?;
        let pods: Vec<&Str> = rest.iter().flat_map(|stall| &stall.pods).collect();
        if !pods.is_empty() {
            let more = count(pods.len(), "more Pending pod");
            self.heading(&format!("{} has {more}, held back in other ways: {}", judgement.title(), list(pods, 3)))?;
            writeln!(self.out)?;
        }
        Ok(())
    }

    fn stall(&mut self, judgement: &Judgement, Stall { pods, funnel, nearest_misses }: &Stall) -> io::Result<()> {
        self.heading(&match pods.len() {
            _ if judgement.kind == "Pod" => format!("{} is Pending", judgement.title()),
            n => format!("{} has {}: {}", judgement.title(), count(n, "Pending pod"), list(pods, 3)),
        })?;
        let all = funnel.first().map_or(0, |step| step.left);
        let width = funnel.iter().map(|step| step.constraint.len()).max().unwrap_or(0);
        let (digits, mut before) = (all.to_string().len(), all);
        for step in funnel {
            let bar = self.bar(step.left, before, all);
            let name = printable(&step.constraint);
            let fails = match step.ruled_out {
                0 => String::new(),
                n => format!("  {n} {}", agree(n, "fails", "fail")),
            };
            writeln!(self.out, "{}", format!("  {name:width$}  {:digits$}  {bar}{fails}", step.left).trim_end())?;
            before = step.left;
        }
        for (index, miss) in nearest_misses.iter().enumerate() {
            let label = if index == 0 { "\n  nearest:" } else { "          " };
            writeln!(self.out, "{label} {}", printable(&format!("{} {}", miss.node, miss.reasons.join(", and "))))?;
        }
        writeln!(self.out)
    }

    fn room(&mut self, judgement: &Judgement, room: &CapacityDetail) -> io::Result<()> {
        let role = if room.role.is_empty() { String::new() } else { format!(", {}", room.role) };
        self.heading(&format!("{}{role}: {}", judgement.title(), judgement.capacity.unwrap_or_default()))?;
        let width = room.by_zone.keys().chain(room.by_node.keys()).map(|name| name.len()).max().unwrap_or(0).max(7);
        if room.by_zone.keys().any(|zone| !zone.is_empty()) {
            self.shares("zone", &room.by_zone, width)?;
        }
        self.shares("node", &room.by_node, width)?;

        let limits = |limits: &[Limit]| {
            list(limits.iter().map(|it| format!("{} ({})", it.constraint, count(it.nodes, "node"))), 5)
        };
        let free = list(room.stranded.free.iter().map(|(name, amount)| format!("{amount} {name}")), 5);
        let stranded = match room.stranded.replicas {
            0 => free,
            n => format!("{free}: enough for {n} more, but on no single node"),
        };
        let quota = room.quota.as_ref().map(|it| format!("ResourceQuota {} admits only {} more", it.name, it.more));
        let lines = [
            ("runs out", limits(&room.runs_out)),
            ("stranded", stranded),
            ("ruled out", limits(&room.rules_out)),
            ("quota", quota.unwrap_or_default()),
        ];
        for (label, text) in lines.iter().filter(|(_, text)| !text.is_empty()) {
            writeln!(self.out, "  {label:9}  {}", printable(text))?;
        }
        writeln!(self.out)
    }

    /// The zones or nodes with the most room, the roomiest first.
    fn shares(&mut self, noun: &str, shares: &BTreeMap<Str, u32>, width: usize) -> io::Result<()> {
        let mut rows: Vec<(&str, usize)> = shares.iter().map(|(name, more)| (name.as_str(), *more as usize)).collect();
        rows.sort_by_key(|&(_, more)| Reverse(more));
        let (shown, rest) = rows.split_at(rows.len().min(NODES));
        let most = shown.first().map_or(0, |&(_, more)| more);
        let (total, mut label) = (rows.iter().map(|(_, more)| more).sum::<usize>(), format!("by {noun}"));
        for &(name, more) in shown {
            let (name, bar) = (printable(if name.is_empty() { "no zone" } else { name }), self.bar(more, more, most));
            let digits = total.to_string().len();
            writeln!(
                self.out,
                "{}",
                format!("  {:9}  {name:width$}  {more:digits$}  {bar}", std::mem::take(&mut label)).trim_end()
            )?;
        }
        if !rest.is_empty() {
            let more: usize = rest.iter().map(|(_, more)| more).sum();
            writeln!(self.out, "  {:9}  and {more} on {}", "", count(rest.len(), &format!("other {noun}")))?;
        }
        Ok(())
    }

    fn heading(&mut self, text: &str) -> io::Result<()> {
        let style = self.style(Style::new().bold());
        writeln!(self.out, "{style}{}{style:#}", printable(text))
    }

    /// Solid for what is left, and shaded for what has just been lost. Anything above zero shows.
    fn bar(&self, left: usize, before: usize, whole: usize) -> String {
        let cells = |n: usize| (n * BAR).div_ceil(whole.max(1));
        let (solid, lost) = (cells(left), cells(before) - cells(left));
        let (green, red) = (self.style(AnsiColor::Green.on_default()), self.style(AnsiColor::Red.on_default()));
        format!(
            "{green}{}{green:#}{red}{}{red:#}{}",
            "█".repeat(solid),
            "░".repeat(lost),
            " ".repeat(BAR - solid - lost)
        )
    }

    fn style(&self, style: Style) -> Style {
        if self.colour { style } else { Style::new() }
    }
}
