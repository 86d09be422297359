//! How the index grows with the cluster, and with time. Each measure has a process of its own, so that
//! none inherits another's heap.

use std::process::Command;
use std::time::Duration;

use podfit::bench::Engine;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::cluster::{self, Shape};
use crate::harness;
use crate::measure::{Target, compare, cost, heading, mebibytes, own_memory, time, time_once};
use crate::probes;

/// At 5,000 nodes; other sizes get as many for each node.
const CHANGES: usize = 1_000_000;

#[derive(Serialize, Deserialize)]
struct Index {
    building: Duration,
    mebibytes: f64,
    verdicts: Vec<(String, Duration)>,
}

fn in_child<T: DeserializeOwned>(child: &str, nodes: usize) -> T {
    let mut command = Command::new(std::env::current_exe().expect("the benchmark's own path"));
    let output = harness::run(command.args(["--child", child, "--nodes", &nodes.to_string()]), "").ok();
    serde_json::from_value(output.json()).expect("the child's figures")
}

fn to_parent(figures: &impl Serialize) {
    println!("{}", serde_json::to_string(figures).expect("figures as JSON"));
}

pub fn run(shape: Shape) {
    let sizes = [(shape.nodes / 10).max(cluster::REPLICAS), shape.nodes, shape.nodes * 10];
    let indexes: [Index; 3] = sizes.map(|nodes| in_child("index", nodes));
    for step in 0..2 {
        let (small, large, factor) = (&indexes[step], &indexes[step + 1], (sizes[step + 1] / sizes[step]) as f64);
        heading("Growth", &format!("{} nodes", sizes[step + 1]), &format!("{} nodes", sizes[step]));
        let ratio = large.mebibytes / small.mebibytes;
        compare(
            "the index's memory",
            mebibytes(large.mebibytes),
            mebibytes(small.mebibytes),
            ratio,
            Target::AtMost(factor),
        );
        cost("building it", large.building, small.building, factor);
        for ((name, large), (_, small)) in large.verdicts.iter().zip(&small.verdicts) {
            cost(name, *large, *small, factor);
        }
    }
}

pub fn index(shape: Shape) {
    let (before, mut engine) = (own_memory(), Engine::default());
    let building = shape.objects().map(|object| time_once(|| engine.put(&object)).0).sum();
    let mebibytes = own_memory() - before;
    let probes = probes::five().into_iter().chain([("anti-affinity to every pod", probes::avoiding_every_pod(1))]);
    let verdicts = probes.map(|(name, pod)| (name.to_owned(), time(engine.prepare(&pod)))).collect();
    to_parent(&Index { building, mebibytes, verdicts });
}

pub fn run_churn(shape: Shape) {
    let samples: Vec<(usize, f64)> = in_child("churn", shape.nodes);
    heading("Memory while pods are replaced, with ever new labels", "then", "at the start");
    let (_, start) = samples[0];
    for (changes, then) in &samples[1..] {
        compare(
            &format!("after {changes} changes"),
            mebibytes(*then),
            mebibytes(start),
            then / start,
            Target::AtMost(1.1),
        );
    }
}

pub fn churn(shape: Shape) {
    const SAMPLES: usize = 5;
    let mut engine = Engine::default();
    shape.objects().for_each(|object| engine.put(&object));
    let (mut samples, mut replacements) = (vec![(0, own_memory())], shape.replacements());
    let between_samples = CHANGES * shape.nodes / 5000 / SAMPLES;
    for sample in 1..=SAMPLES {
        for (old, new) in replacements.by_ref().take(between_samples / 2) {
            engine.apply(Engine::deletion(&old));
            engine.put(&new);
        }
        samples.push((sample * between_samples, own_memory()));
    }
    assert_eq!(engine.pods(), shape.pods(), "each new pod has replaced an old one");
    to_parent(&samples);
}
