//! Random releases, counted by podfit and then applied with the real controllers and scheduler.
//!
//! `PODFIT_RELEASES` sets how many are compared, and `PODFIT_SEED` the first. Each has a seed of its own.

mod scenarios;

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use self::scenarios::Scenario;
use crate::dice::setting;
use crate::evidence;
use crate::harness::objects::list;
use crate::harness::{Kubelet, Plane, address, eventually_within, until};

const RELEASES_PER_PLANE: usize = 48;
/// Above the longest pause between a scheduler's or a controller's steps on a busy machine.
const QUIET: Duration = Duration::from_secs(5);
/// How long a count that differs from podfit's gets to change: after a refusal by quota, controllers back off.
const QUIET_IF_IN_DOUBT: Duration = Duration::from_secs(45);

#[test]
fn replica_counts_equal_what_ends_up_running() {
    let first_seed = setting("PODFIT_SEED", 1);
    let count = setting("PODFIT_RELEASES", RELEASES_PER_PLANE as u64);
    let scenarios: Vec<_> = (first_seed..first_seed + count).map(Scenario::generate).collect();
    let comparisons: Vec<_> = scenarios.chunks(RELEASES_PER_PLANE).flat_map(compare).collect();

    let short = comparisons.iter().filter(|comparison| comparison.real.fit < comparison.real.wanted).count();
    println!("{} counts from {count} releases; in {short}, not every replica ended up running", comparisons.len());
    let faults: Vec<_> = comparisons.iter().filter_map(|comparison| comparison.fault.as_deref()).collect();
    assert!(faults.is_empty(), "{} counts disagree:\n{}", faults.len(), faults.join("\n"));
    if scenarios.len() >= RELEASES_PER_PLANE {
        assert!(
            short * 5 >= comparisons.len() && short * 5 <= comparisons.len() * 4,
            "the releases are too much alike"
        );
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Count {
    wanted: u64,
    fit: u64,
    /// Whether the verdict is `fits`. The only other that these releases can have is `waits`.
    fits: bool,
}

struct Comparison {
    real: Count,
    fault: Option<String>,
}

fn compare(scenarios: &[Scenario]) -> Vec<Comparison> {
    let plane = Plane::start();
    let _scheduler = plane.scheduler(&json!({ "podMaxBackoffSeconds": 1 }), &["--secure-port=0"]);
    plane.start_controllers_and_binder();
    let _kubelet = Kubelet::start(&plane.api);

    let setup: Vec<_> = scenarios.iter().flat_map(|scenario| scenario.setup.clone()).collect();
    let (workloads, ground): (Vec<_>, Vec<_>) =
        setup.into_iter().partition(|object| object["spec"].get("template").is_some());
    plane.apply(&list(&ground).to_string()).ok();
    until("every quota has been counted", || {
        plane.api.list("/api/v1/resourcequotas").iter().all(|quota| quota["status"].get("used").is_some())
    });
    until("every claim is bound and every volume seen", || {
        let mut storage = ["/api/v1/persistentvolumeclaims", "/api/v1/persistentvolumes"]
            .into_iter()
            .flat_map(|path| plane.api.list(path));
        storage.all(|object| object["status"]["phase"] != "Pending")
    });
    if !workloads.is_empty() {
        plane.apply(&list(&workloads).to_string()).ok();
    }
    settle(&plane, |pods| workloads.iter().all(|workload| count(&plane, workload, pods).fits));

    let cluster = evidence::dump(&plane);
    plane.write("cluster.json", &cluster.to_string());
    let release: Vec<_> = scenarios.iter().flat_map(|scenario| scenario.release.clone()).collect();
    let report = plane
        .podfit(&["lint", "--cluster", "cluster.json", "--format", "json", "-"], &list(&release).to_string())
        .json();
    let predicted = by_scenario(scenarios, |workload| predicted(&report, workload));

    plane.apply(&list(&release).to_string()).ok();
    let observe = |pods: &[Value]| by_scenario(scenarios, |workload| count(&plane, workload, pods));
    let pods = settle(&plane, |pods| observe(pods) == predicted);

    let compared = scenarios.iter().zip(predicted).zip(observe(&pods));
    let comparisons = compared.flat_map(|((scenario, ours), real)| {
        let fault = (ours != real).then(|| describe(scenario, &cluster, &ours, &real));
        real.into_iter()
            .enumerate()
            .map(move |(at, real)| Comparison { real, fault: fault.clone().filter(|_| at == 0) })
    });
    comparisons.collect()
}

/// The count of each workload of each scenario, or their sum where they race.
fn by_scenario(scenarios: &[Scenario], count: impl Fn(&Value) -> Count) -> Vec<Vec<Count>> {
    let add = |a: Count, b: Count| Count { wanted: a.wanted + b.wanted, fit: a.fit + b.fit, fits: a.fits && b.fits };
    let counts = |scenario: &Scenario| {
        let each = scenario.release.iter().map(&count);
        if scenario.races { each.reduce(add).into_iter().collect() } else { each.collect() }
    };
    scenarios.iter().map(counts).collect()
}

fn predicted(report: &Value, workload: &Value) -> Count {
    let is_it =
        |result: &&Value| ["namespace", "name"].iter().all(|field| result[field] == workload["metadata"][field]);
    let result = report["results"].as_array().into_iter().flatten().find(is_it).expect("a result for each workload");
    assert!(result["verdict"] == "fits" || result["verdict"] == "waits", "{result:#}");
    let number = |field: &str| result["replicas"][field].as_u64().expect("a count of replicas");
    Count { wanted: number("wanted"), fit: number("fit"), fits: result["verdict"] == "fits" }
}

/// How many pods the workload wants, and how many of its present template run.
fn count(plane: &Plane, workload: &Value, pods: &[Value]) -> Count {
    let spec = &workload["spec"];
    let wanted = match workload["kind"].as_str() {
        Some("DaemonSet") => plane.api.get(&address(workload))["status"]["desiredNumberScheduled"].as_u64(),
        Some("Job") => ["parallelism", "completions"].iter().filter_map(|field| spec[field].as_u64()).min(),
        _ => spec["replicas"].as_u64(),
    };
    let runs = |pod: &&Value| {
        pod["status"]["phase"] == "Running"
            && pod["metadata"]["namespace"] == workload["metadata"]["namespace"]
            && ["/metadata/labels/app", "/spec/containers/0/image"]
                .iter()
                .all(|at| pod.pointer(at) == spec["template"].pointer(at))
    };
    let (wanted, fit) = (wanted.expect("a wanted count"), pods.iter().filter(runs).count() as u64);
    Count { wanted, fit, fits: fit == wanted }
}

/// Waits until no pod has changed for a while, and for longer if the pods are not `as_expected`.
fn settle(plane: &Plane, as_expected: impl Fn(&[Value]) -> bool) -> Vec<Value> {
    let (mut seen, mut changed) = (Vec::new(), Instant::now());
    eventually_within(Duration::from_secs(600), "the pods stop changing", || {
        let pods = plane.api.list("/api/v1/pods");
        let state = |pod: &Value| {
            [&pod["metadata"]["uid"], &pod["spec"]["nodeName"], &pod["status"]["phase"]].map(Value::clone)
        };
        let states: Vec<_> = pods.iter().map(state).collect();
        if states != seen {
            (seen, changed) = (states, Instant::now());
        }
        let quiet = changed.elapsed();
        (quiet > QUIET_IF_IN_DOUBT || (quiet > QUIET && as_expected(&pods))).then_some(pods)
    })
}

/// Saves the scenario's part of the cluster with its release.
fn describe(scenario: &Scenario, cluster: &Value, ours: &[Count], real: &[Count]) -> String {
    let is_its_own = |object: &&Value| {
        let metadata = &object["metadata"];
        [&metadata["name"], &metadata["namespace"], &metadata["labels"]["pool"]]
            .iter()
            .any(|name| **name == *scenario.name)
    };
    let own: Vec<_> = cluster["items"].as_array().into_iter().flatten().filter(is_its_own).cloned().collect();
    let release = list(&scenario.release);
    let folder = evidence::save(&format!("release-{}", scenario.name), &list(&own), &release);
    format!("{}: podfit says {ours:?}, but it is {real:?}\n{}", folder.display(), evidence::yaml(&release))
}
