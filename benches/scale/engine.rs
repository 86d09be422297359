//! The engine in process, with no cache of answers.

use podfit::bench::Engine;

use crate::cluster::{self, Shape};
use crate::measure::{heading, speed_up, time};
use crate::real::Scheduler;

pub fn run(shape: Shape, scheduler: Option<&Scheduler>) {
    let mut engine = Engine::default();
    shape.objects().for_each(|object| engine.put(&object));
    let peer = |probe: &str| scheduler.map(|scheduler| scheduler[probe].filtering);

    heading("A converted pod's verdict and feasible set", "podfit", "kube-scheduler");
    for (name, pod) in cluster::probes() {
        let decide = engine.prepare(&pod);
        let (verdict, feasible) = decide();
        if let Some(scheduler) = scheduler {
            assert_eq!(feasible, scheduler[name].feasible, "podfit and kube-scheduler differ on {name}");
        }
        let target = if name == "plain" { 1000.0 } else { 500.0 };
        speed_up(&format!("{name}: {verdict}, on {feasible} nodes"), time(&decide), peer(name), target);
    }

    heading("A whole judgement, from the manifest", "podfit", "its plain");
    for (what, pod, verdict, has_fix) in [
        ("a mistyped selector, explained and fixed", cluster::mistyped(), "never", true),
        ("too large a request, explained and fixed", cluster::too_big(), "never", true),
        ("a preemption", cluster::preemptor(), "preempts", false),
        ("anti-affinity to every pod", cluster::avoiding_every_pod(), "waits", false),
    ] {
        let answer = engine.judge(&pod);
        assert!(answer.verdict == verdict && (answer.has_fix || !has_fix), "{what}: {answer:?}");
        speed_up(what, time(|| engine.judge(&pod)), peer("plain"), 20.0);
    }

    heading("Placing replicas, scores included", "podfit", "3 spread pods");
    let replicas = shape.nodes.min(5000) / 5;
    let deployment = cluster::wide_deployment(shape, replicas);
    assert_eq!(engine.judge(&deployment).fit, replicas, "every replica has a place");
    let what = format!("{replicas} replicas with spread and anti-affinity");
    speed_up(&what, time(|| engine.judge(&deployment)), peer("spread").map(|one| one * 3), 1.0);
}
