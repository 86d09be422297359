//! `capacity`, `why` and `audit`, held to what the real scheduler then does.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::harness::objects::{HOSTNAME, ZONE, deployment, node, pod, pod_spec, with};
use crate::harness::{Kubelet, Plane, address, eventually, until};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PODS: &str = "/api/v1/namespaces/default/pods";

fn labelled(node: Value, labels: Value) -> Value {
    with(node, json!({ "metadata": { "labels": labels } }))
}

fn on_pool(pool: &str, spec: Value) -> Value {
    with(spec, json!({ "nodeSelector": { "pool": pool } }))
}

fn one_per_node(app: &str) -> Value {
    let term = json!({ "labelSelector": { "matchLabels": { "app": app } }, "topologyKey": HOSTNAME });
    json!({ "affinity": { "podAntiAffinity": { REQUIRED: [term] } } })
}

/// The scheduler's `PodScheduled` condition, once it has one.
fn decision(pod: &Value) -> Option<&Value> {
    pod["status"]["conditions"].as_array()?.iter().find(|condition| condition["type"] == "PodScheduled")
}

fn is_bound_once_created(plane: &Plane, pod: &Value) -> bool {
    plane.api.create(pod);
    eventually("the scheduler decides", || Some(decision(&plane.api.get(&address(pod)))?["status"] == "True"))
}

fn wait_for_pods(plane: &Plane, running: usize, unschedulable: usize) -> Vec<Value> {
    eventually(&format!("{running} pods run and {unschedulable} are unschedulable"), || {
        let pods = plane.api.list(PODS);
        let counts = (pods.iter().filter(|pod| pod["status"]["phase"] == "Running").count(), stuck(&pods).count());
        (counts == (running, unschedulable) && pods.len() == running + unschedulable).then_some(pods)
    })
}

fn stuck(pods: &[Value]) -> impl Iterator<Item = &Value> {
    pods.iter().filter(|pod| decision(pod).is_some_and(|decision| decision["reason"] == "Unschedulable"))
}

fn results(plane: &Plane, args: &[&str], input: &str) -> Vec<Value> {
    let mut report = plane.podfit(&[args, &["--format", "json"]].concat(), input).json();
    serde_json::from_value(report["results"].take()).expect("a list of results")
}

#[track_caller]
fn named<'a>(results: &'a [Value], name: &str) -> &'a Value {
    results.iter().find(|result| result["name"] == name).unwrap_or_else(|| panic!("no {name} in {results:#?}"))
}

fn has_rule(result: &Value, rule: &str) -> bool {
    result["findings"].as_array().into_iter().flatten().any(|finding| finding["rule"] == rule)
}

#[test]
fn scheduler_binds_exactly_as_many_pods_as_capacity_says() {
    let spread = json!({ "topologySpreadConstraints": [{
        "topologyKey": ZONE,
        "maxSkew": 1,
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": { "matchLabels": { "app": "spread" } },
    }] });
    // Each has three nodes of its own, the first of them alone in its zone and already running one such pod.
    let limits = [
        ("cpu", pod_spec("900m", "1Mi"), 13),
        ("memory", pod_spec("1m", "3Gi"), 7),
        ("pods", pod_spec("1m", "1Mi"), 22),
        ("apart", with(pod_spec("1m", "1Mi"), one_per_node("apart")), 2),
        ("spread", with(pod_spec("1", "1Mi"), spread), 4),
    ];
    let replica = |limit: &str, spec: &Value, name: String| {
        with(pod(limit, on_pool(limit, spec.clone())), json!({ "metadata": { "name": name } }))
    };

    let plane = Plane::start();
    for (limit, spec, _) in &limits {
        for (index, (zone, cpu, memory, pods)) in
            [("a", "2", "4Gi", "5"), ("b", "4", "8Gi", "8"), ("b", "8", "16Gi", "10")].iter().enumerate()
        {
            let node = with(
                node(&format!("{limit}-{index}"), cpu, memory),
                json!({ "status": { "allocatable": { "pods": pods } } }),
            );
            plane.api.create(&labelled(node, json!({ "pool": limit, ZONE: zone })));
        }
        let first = replica(limit, spec, format!("{limit}-running"));
        plane.api.create(&with(first, json!({ "spec": { "nodeName": format!("{limit}-0") } })));
    }
    plane.start_scheduler();

    for (limit, spec, worked_out) in &limits {
        let asked = replica(limit, spec, (*limit).to_owned()).to_string();
        let more =
            results(&plane, &["capacity", "--live", "-"], &asked)[0]["capacity"]["more"].as_u64().expect("a count");
        let bound = (0..=more).filter(|n| is_bound_once_created(&plane, &replica(limit, spec, format!("{limit}-{n}"))));
        assert_eq!(
            (bound.count() as u64, more),
            (*worked_out, *worked_out),
            "bound and promised, with {limit} as the limit"
        );
    }
}

#[test]
fn why_explains_the_pods_that_the_scheduler_left_pending() {
    let plane = Plane::start();
    for name in ["general-1", "general-2"] {
        plane.api.create(&labelled(node(name, "4", "8Gi"), json!({ "pool": "general" })));
    }
    plane.start_scheduler();
    plane.start_controllers();
    let _kubelet = Kubelet::start(&plane.api);
    plane.api.create(&deployment("web", 4, with(pod_spec("1", "1Gi"), one_per_node("web"))));
    wait_for_pods(&plane, 2, 2);
    plane.api.create(&pod("typo", on_pool("generl", pod_spec("1", "1Gi"))));
    plane.api.create(&pod("large", pod_spec("3500m", "1Gi")));
    let pods = wait_for_pods(&plane, 2, 4);

    let all = results(&plane, &["why"], "");
    assert_eq!(all.len(), 3, "the Deployment's two pods are folded into one result: {all:#?}");
    for (app, verdict, rule) in
        [("web", "waits", "pod-anti-affinity"), ("typo", "never", "node-selector"), ("large", "waits", "no-room")]
    {
        let result = named(&all, app);
        assert!(result["verdict"] == verdict && has_rule(result, rule), "{result:#}");
        let pending = stuck(&pods).find(|pod| pod["metadata"]["labels"]["app"] == app).and_then(decision);
        let real = pending.and_then(|decision| decision["message"].as_str()).expect("the scheduler's message");
        let ours = result["schedulerMessage"].as_str().expect("podfit's message");
        assert!(real.starts_with(ours), "the scheduler says {real:?}, and podfit {ours:?}");
    }

    let text = plane.podfit(&["why", "typo"], "").stdout;
    assert!(text.contains("pool=generl") && text.contains("pool=general") && !text.contains("large"), "{text}");
    assert_eq!(results(&plane, &["why", "deployment/web"], "").len(), 1);
}

#[test]
fn audit_finds_a_running_deployment_whose_node_label_has_gone() {
    let plane = Plane::start();
    let node = plane.api.create(&labelled(node("fast-1", "8", "16Gi"), json!({ "pool": "fast" })));
    plane.start_scheduler();
    plane.start_controllers();
    let _kubelet = Kubelet::start(&plane.api);
    plane.api.create(&deployment("db", 1, on_pool("fast", pod_spec("1", "1Gi"))));
    plane.api.create(&deployment("web", 1, pod_spec("1", "1Gi")));
    let pods = wait_for_pods(&plane, 2, 0);
    assert_eq!(results(&plane, &["audit"], ""), Vec::<Value>::new());

    plane.api.patch(&address(&node), &json!({ "metadata": { "labels": { "pool": null } } }));
    let found = results(&plane, &["audit"], "");
    let db = named(&found, "db");
    assert!(found.len() == 1 && db["kind"] == "Deployment" && db["verdict"] == "never", "{found:#?}");
    assert!(has_rule(db, "node-selector"), "{db:#}");
    assert_eq!(plane.podfit(&["audit"], "").code, Some(1));

    // A restart bears it out.
    pods.iter().for_each(|pod| plane.api.delete(pod));
    let pods = wait_for_pods(&plane, 1, 1);
    assert!(stuck(&pods).all(|pod| pod["metadata"]["labels"]["app"] == "db"));
}

#[test]
fn audit_without_a_zone_names_the_pods_that_its_drain_leaves_pending() {
    let plane = Plane::start();
    for (name, zone, pool) in [("a-1", "a", "general"), ("a-2", "a", "fast"), ("b-1", "b", "general")] {
        plane.api.create(&labelled(node(name, "8", "16Gi"), json!({ ZONE: zone, "pool": pool })));
    }
    plane.start_scheduler();
    plane.start_controllers();
    let _kubelet = Kubelet::start(&plane.api);
    let small = pod_spec("100m", "128Mi");
    let in_zone_a = json!({ "weight": 100, "preference": { "matchExpressions": [{ "key": ZONE, "operator": "In", "values": ["a"] }] } });
    let prefers_zone_a =
        json!({ "affinity": { "nodeAffinity": { "preferredDuringSchedulingIgnoredDuringExecution": [in_zone_a] } } });
    for workload in [
        deployment("pinned", 1, on_pool("fast", small.clone())),
        deployment("apart", 3, with(small.clone(), one_per_node("apart"))),
        deployment("large", 2, on_pool("general", pod_spec("5", "1Gi"))),
        deployment("mobile", 2, with(small, prefers_zone_a)),
    ] {
        plane.api.create(&workload);
    }
    let before = wait_for_pods(&plane, 8, 0);

    let found = results(&plane, &["audit", "--without", &format!("{ZONE}=a")], "");
    let displaced: Vec<_> = found.iter().filter(|result| has_rule(result, "displaced")).collect();

    plane.kubectl(&["cordon", "a-1", "a-2"], "").ok();
    let canary = pod("canary", on_pool("fast", pod_spec("0", "0")));
    until("the scheduler has seen the cordons", || {
        let is_bound = is_bound_once_created(&plane, &canary);
        plane.api.delete(&canary);
        !is_bound
    });
    let drained: Vec<_> = before.iter().filter(|pod| pod["spec"]["nodeName"] != "b-1").collect();
    assert!(drained.iter().any(|pod| pod["metadata"]["labels"]["app"] == "mobile"), "some pod must find a new place");
    drained.iter().for_each(|pod| plane.api.delete(pod));
    let after = wait_for_pods(&plane, 4, 4);

    let pending: BTreeSet<_> = stuck(&after).map(|pod| pod["metadata"]["labels"]["app"].as_str()).collect();
    assert_eq!(displaced.iter().map(|result| result["name"].as_str()).collect::<BTreeSet<_>>(), pending, "{found:#?}");
    let said = json!(displaced).to_string();
    for pod in &before {
        let stays_pending = drained.contains(&pod) && pending.contains(&pod["metadata"]["labels"]["app"].as_str());
        let name = pod["metadata"]["name"].as_str().expect("a name");
        assert!(!stays_pending || said.contains(name), "{name} is not named in {displaced:#?}");
    }
}
