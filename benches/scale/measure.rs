//! Timing, memory, and the lines of the report.

use std::fmt::Display;
use std::fs;
use std::hint::black_box;
use std::thread;
use std::time::{Duration, Instant};

/// The most that `serve` or `lint` should ever hold.
pub const MEMORY_TARGET: Target = Target::AtMost(160.0);

/// The mean time of a call, from the median of five batches.
pub fn time<T>(mut call: impl FnMut() -> T) -> Duration {
    const BATCH: Duration = Duration::from_millis(100);
    let batch = |_| {
        let (started, mut calls) = (Instant::now(), 0);
        while started.elapsed() < BATCH {
            black_box(call());
            calls += 1;
        }
        started.elapsed() / calls
    };
    percentile(&mut (0..5).map(batch).collect::<Vec<_>>(), 50)
}

pub fn time_once<T>(call: impl FnOnce() -> T) -> (Duration, T) {
    let started = Instant::now();
    let value = call();
    (started.elapsed(), value)
}

pub fn percentile(times: &mut [Duration], percent: usize) -> Duration {
    times.sort_unstable();
    times[times.len() * percent / 100]
}

/// The peak resident memory of a running process, in MiB.
pub fn peak_memory(process: u32) -> Option<f64> {
    status(process, "VmHWM:")
}

pub fn own_memory() -> f64 {
    status(std::process::id(), "VmRSS:").expect("Linux's /proc")
}

fn status(process: u32, field: &str) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kibibytes: f64 = status.split_once(field)?.1.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes / 1024.0)
}

pub fn hardware() -> String {
    let processors = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = processors.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let build = if cfg!(debug_assertions) { " (an unoptimised build: these figures mean nothing)" } else { "" };
    format!("{cores} cores of {}{build}", model.map_or(std::env::consts::ARCH, |(_, name)| name))
}

#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
}

impl Target {
    fn held_against(self, figure: f64) -> String {
        let (sign, bound, is_met) = match self {
            Self::AtLeast(bound) => (">=", bound, figure >= bound),
            Self::AtMost(bound) => ("<=", bound, figure <= bound),
        };
        format!("{} ({sign} {bound})", if is_met { "met" } else { "MISSED" })
    }
}

pub fn heading(title: &str, ours: &str, peer: &str) {
    println!();
    line(title, ours, peer, "ratio", "target");
    println!("{}", "-".repeat(112));
}

pub fn line(what: &str, ours: impl Display, peer: impl Display, ratio: impl Display, target: impl Display) {
    println!("{}", format!("{what:<52} {ours:>12} {peer:>16} {ratio:>10}  {target}").trim_end());
}

/// Two figures and their ratio, which the caller turns the way that the target is stated.
pub fn compare(what: &str, ours: impl Display, peer: impl Display, ratio: f64, target: Target) {
    let decimals = if ratio < 100.0 { 2 } else { 0 };
    line(what, ours, peer, format!("{ratio:.decimals$}"), target.held_against(ratio));
}

/// How many times faster podfit is, if the peer was measured.
pub fn speed_up(what: &str, ours: Duration, peer: Option<Duration>, times: f64) {
    match peer {
        Some(peer) => compare(what, shown(ours), shown(peer), peer.div_duration_f64(ours), Target::AtLeast(times)),
        None => line(what, shown(ours), "", "", ""),
    }
}

/// podfit's time as a multiple of the peer's.
pub fn cost(what: &str, ours: Duration, peer: Duration, most: f64) {
    compare(what, shown(ours), shown(peer), ours.div_duration_f64(peer), Target::AtMost(most));
}

pub fn memory(what: &str, ours: f64, peer: Option<f64>) {
    line(what, mebibytes(ours), peer.map(mebibytes).unwrap_or_default(), "", MEMORY_TARGET.held_against(ours));
}

pub fn mebibytes(amount: f64) -> String {
    format!("{amount:.1} MiB")
}

pub fn shown(time: Duration) -> String {
    format!("{time:.1?}")
}
