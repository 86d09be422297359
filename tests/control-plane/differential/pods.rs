//! Random pods: those that already run, and those that are asked about.

use serde_json::{Value, json};

use super::constraints::{self, PREFERRED, REQUIRED};
use super::world::{APPS, CONTROLLERS, GPU, IMAGES, SLOTS, Theme, World};
use super::{devices, profiles, storage};
use crate::dice::Dice;
use crate::harness::Witness;
use crate::harness::objects::{ZONE, with};

/// Objects whose names end with this are deleted, but a grace period or a finalizer keeps them as terminating.
pub const TERMINATING: &str = "-terminating";
/// Pods whose names hold this get another `version` label after the API server has merged their label keys.
pub const RELABELLED: &str = "-relabelled";

const SMALL: Sizes =
    Sizes { cpu: &["0", "50m", "100m", "0.25", "500m", "0.1m"], memory: &["0", "128Mi", "200M", "0.5Gi", "0.1Gi"] };
const USUAL: Sizes = Sizes { cpu: &["0", "100m", "500m", "1", "1500m"], memory: &["128Mi", "1Gi", "1.5Gi", "2e9"] };
const LARGE: Sizes = Sizes { cpu: &["1", "2", "3920m", "4", "7", "17"], memory: &["1Gi", "4Gi", "7680Mi", "15Gi"] };

#[derive(Clone, Copy)]
struct Sizes {
    cpu: &'static [&'static str],
    memory: &'static [&'static str],
}

/// A pod that is judged against the filters and never bound.
pub fn probe(dice: &mut Dice, world: &World, name: &str) -> Value {
    let sizes = dice.pick(&match world.theme {
        Theme::Topology | Theme::Storage | Theme::Devices => [SMALL, SMALL, SMALL, USUAL],
        Theme::Priority => [USUAL, USUAL, LARGE, LARGE],
        Theme::Nodes | Theme::Profiles | Theme::Everything => [SMALL, USUAL, USUAL, LARGE],
    });
    let mut pod = base(dice, world, name, sizes);
    add_node_constraints(dice, world, &mut pod, world.chance_of(Theme::Nodes) * 2 / 3);
    add_pod_constraints(dice, &mut pod, world.chance_of(Theme::Topology) + 10);
    add_volumes(dice, world, &mut pod, world.chance_of(Theme::Storage) * 2);
    if !world.claims.is_empty() && dice.percent(12) {
        extend(&mut pod["spec"]["volumes"], [storage::ephemeral(dice)]);
    }
    devices::add_claims(dice, world, &mut pod);
    profiles::assign(dice, world, &mut pod);
    if dice.percent(5) {
        spoil(dice, &mut pod);
    }
    pod
}

/// A pod that is likely to have a choice of nodes, and that the scheduler may bind.
pub fn scored(dice: &mut Dice, world: &World, name: &str) -> Value {
    let sizes = dice.pick(&[SMALL, SMALL, USUAL]);
    let mut pod = base(dice, world, name, sizes);
    add_node_constraints(dice, world, &mut pod, 6);
    add_pod_constraints(dice, &mut pod, 5);
    add_pod_preferences(dice, &mut pod, 25);
    let app = app(&pod);
    if dice.percent(50) {
        pod["spec"]["tolerations"] = json!([{ "operator": "Exists", "effect": "NoSchedule" }]);
    }
    if dice.percent(30) {
        let term = |dice: &mut Dice| json!({ "weight": dice.between(1..=100), "preference": constraints::node_term(dice, world) });
        pod["spec"]["affinity"]["nodeAffinity"][PREFERRED] = json!(dice.times(1..=3, term));
    }
    if dice.percent(30) {
        extend(&mut pod["spec"]["topologySpreadConstraints"], constraints::spread(dice, &app, "ScheduleAnyway"));
    }
    if dice.percent(30) {
        let (version, kind) = dice.pick(CONTROLLERS);
        let owner = json!({ "apiVersion": version, "kind": kind, "name": app, "uid": app, "controller": true });
        pod["metadata"]["ownerReferences"] = json!([owner]);
    }
    devices::add_claims(dice, world, &mut pod);
    profiles::assign(dice, world, &mut pod);
    with(pod, json!({ "metadata": { "annotations": { Witness::LET_BIND: "" } } }))
}

pub fn running(dice: &mut Dice, world: &World, name: &str) -> Value {
    let name = name.to_owned() + dice.pick(&[&[""; 8][..], &[TERMINATING, RELABELLED]].concat());
    let mut pod = base(dice, world, &name, USUAL);
    pod["spec"]["nodeName"] = json!(node_or_none(dice, world));
    pod["spec"]["priorityClassName"] = json!(dice.pick(&["", "", "", "low", "low", "mid", "high"]));
    add_pod_constraints(dice, &mut pod, world.chance_of(Theme::Topology) / 3);
    add_pod_preferences(dice, &mut pod, 12);
    add_volumes(dice, world, &mut pod, world.chance_of(Theme::Storage));
    if !world.claims.is_empty() && dice.percent(10) {
        extend(&mut pod["spec"]["volumes"], [storage::ephemeral(dice)]);
    }
    let phase = dice.pick(&[&["Running"; 12][..], &["Pending", "Succeeded", "Failed"]].concat());
    pod["status"] = json!({ "phase": phase, "startTime": start_time(dice.between(2..=28), world.objects.len()) });
    // A kubelet would not admit it, and the scheduler frees a port as soon as one of its holders goes.
    let on_same_node = world.objects.iter().filter(|other| other["spec"]["nodeName"] == pod["spec"]["nodeName"]);
    if on_same_node.flat_map(ports).any(|taken| ports(&pod).any(|port| port == taken)) {
        for list in ["containers", "initContainers"] {
            let containers = pod["spec"].get_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
            containers.for_each(|container| container["ports"] = json!([]));
        }
    }
    if dice.percent(5) {
        pod["spec"]["schedulerName"] = json!("another");
    }
    if dice.percent(5) {
        pod["metadata"]["annotations"] = json!({ "kubernetes.io/config.mirror": "1" });
    }
    if dice.percent(12) {
        add_resize(dice, &mut pod);
    }
    pod
}

/// `place` keeps it apart from all others: of two victims with one priority and start, the scheduler spares either.
pub fn start_time(day: usize, place: usize) -> String {
    format!("2025-01-{day:02}T00:{:02}:{:02}Z", place / 60, place % 60)
}

fn ports(pod: &Value) -> impl Iterator<Item = (u64, &str)> {
    let containers = ["containers", "initContainers"].into_iter().filter_map(|list| pod["spec"][list].as_array());
    let ports = containers.flatten().filter_map(|container| container["ports"].as_array()).flatten();
    ports.filter_map(|port| Some((port["containerPort"].as_u64()?, port["protocol"].as_str().unwrap_or("TCP"))))
}

/// A pending pod that holds a place on a node. It may not preempt, or the scheduler would withdraw the nomination.
pub fn nominated(dice: &mut Dice, world: &World, name: &str) -> Value {
    let mut pod = base(dice, world, name, USUAL);
    pod["spec"]["priorityClassName"] = json!(dice.pick(&["polite-low", "polite-mid", "polite-high"]));
    add_pod_constraints(dice, &mut pod, 15);
    with(pod, json!({ "status": { "nominatedNodeName": node_or_none(dice, world) } }))
}

/// Now and then a pod has outlived its node.
fn node_or_none(dice: &mut Dice, world: &World) -> String {
    if dice.percent(3) { "gone".to_owned() } else { dice.pick(&world.nodes) }
}

fn app(pod: &Value) -> String {
    pod["metadata"]["labels"]["app"].as_str().expect("an app label").to_owned()
}

/// Appends to a list that may not exist yet.
pub fn extend(list: &mut Value, more: impl IntoIterator<Item = Value>) {
    *list = list.as_array().into_iter().flatten().cloned().chain(more).collect();
}

fn base(dice: &mut Dice, world: &World, name: &str, sizes: Sizes) -> Value {
    let namespace =
        dice.pick(&[&["shop"; 12][..], &["data", "data", "data", "defaulted", "defaulted", "bounded"]].concat());
    let mut labels = json!({ "app": dice.pick(APPS) });
    for (key, values) in [("tier", ["front", "back"]), ("version", ["v1", "v2"])] {
        if dice.percent(60) {
            labels[key] = json!(dice.pick(&values));
        }
    }

    let mut spec = json!({ "containers": [container(dice, "app", sizes)] });
    if dice.percent(20) {
        extend(&mut spec["containers"], [container(dice, "helper", SMALL)]);
    }
    for name in ["first", "second", "third"] {
        if dice.percent(10) {
            let restart = if dice.percent(50) { json!({ "restartPolicy": "Always" }) } else { json!({}) };
            extend(&mut spec["initContainers"], [with(container(dice, name, sizes), restart)]);
        }
    }
    if world.minor >= 32 && dice.percent(6) {
        for side in dice.some(&["requests", "limits"], 2) {
            spec["resources"][side] = dice.pick(&[
                json!({}),
                json!({ "cpu": "3" }),
                json!({ "memory": "6Gi" }),
                json!({ "cpu": "3", "memory": "6Gi" }),
                json!({ "cpu": "3", "memory": "6Gi" }),
                json!({ "memory": "6Gi", "hugepages-2Mi": "512Mi" }),
            ]);
        }
    }
    if dice.percent(8) {
        let list = if spec.get("initContainers").is_some() { "initContainers" } else { "containers" };
        spec["hostNetwork"] = json!(true);
        spec[list][0]["ports"] = json!([{ "containerPort": dice.pick(&[80, 443]) }]);
    }
    if dice.percent(45) {
        spec["priorityClassName"] = json!(dice.pick(&["low", "mid", "high", "high", "polite-high"]));
    }
    if dice.percent(8) {
        spec["runtimeClassName"] = json!(dice.pick(&["sandbox", "pinned"]));
    }
    let metadata = json!({ "name": name, "namespace": namespace, "labels": labels });
    json!({ "apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec })
}

fn container(dice: &mut Dice, name: &str, sizes: Sizes) -> Value {
    let image = dice.pick(IMAGES).0.trim_end_matches(":latest");
    let mut resources = json!({});
    for (resource, amounts) in [("cpu", sizes.cpu), ("memory", sizes.memory)] {
        let amount = dice.pick(amounts);
        for side in
            dice.pick(&[&[][..], &["requests"], &["requests"], &["requests"], &["limits"], &["requests", "limits"]])
        {
            resources[side][resource] = json!(amount);
        }
    }
    if dice.percent(6) {
        resources["requests"]["ephemeral-storage"] = json!(dice.pick(&["1Gi", "8Gi", "50Gi"]));
    }
    if dice.percent(4) {
        resources["limits"][GPU] = json!(dice.pick(&[1, 1, 2]));
    }
    if dice.percent(2) {
        resources["requests"][SLOTS] = json!(dice.pick(&["0", "1", "1500m"]));
    }
    if dice.percent(3) {
        resources["limits"]["hugepages-2Mi"] = json!(dice.pick(&["64Mi", "512Mi"]));
    }
    let mut container = json!({ "name": name, "image": image, "resources": resources });
    if dice.percent(12) {
        let port = dice.pick(&[80, 80, 443]);
        let (protocol, ip) =
            (dice.pick(&["TCP", "TCP", "UDP"]), dice.pick(&["", "", "0.0.0.0", "127.0.0.1", "127.0.0.2", "::"]));
        container["ports"] = json!([{ "containerPort": port, "hostPort": port, "protocol": protocol, "hostIP": ip }]);
    }
    container
}

fn add_node_constraints(dice: &mut Dice, world: &World, pod: &mut Value, chance: usize) {
    if dice.percent(chance) {
        pod["spec"]["nodeSelector"] = constraints::node_selector(dice);
    }
    if dice.percent(chance) {
        pod["spec"]["affinity"]["nodeAffinity"][REQUIRED] = constraints::required_node_affinity(dice, world);
    }
    if dice.percent(50) {
        pod["spec"]["tolerations"] = json!(dice.times(1..=3, constraints::toleration));
    }
}

fn add_pod_constraints(dice: &mut Dice, pod: &mut Value, chance: usize) {
    let app = app(pod);
    for (side, chance) in [("podAffinity", chance * 2 / 3), ("podAntiAffinity", chance)] {
        if dice.percent(chance) {
            let most = dice.pick(&[1, 2]);
            pod["spec"]["affinity"][side][REQUIRED] =
                json!(dice.times(1..=most, |dice| constraints::pod_term(dice, &app)));
        }
    }
    if dice.percent(chance) {
        pod["spec"]["topologySpreadConstraints"] = json!(constraints::spread(dice, &app, "DoNotSchedule"));
    }
}

fn add_pod_preferences(dice: &mut Dice, pod: &mut Value, chance: usize) {
    let app = app(pod);
    for side in ["podAffinity", "podAntiAffinity"] {
        if dice.percent(chance) {
            let terms = dice.times(1..=2, |dice| constraints::weighted_pod_term(dice, &app));
            pod["spec"]["affinity"][side][PREFERRED] = json!(terms);
        }
    }
}

fn add_volumes(dice: &mut Dice, world: &World, pod: &mut Value, chance: usize) {
    if pod["metadata"]["namespace"] == "shop" && dice.percent(chance) {
        pod["spec"]["volumes"] = storage::volumes(dice, world);
    }
}

/// The status of a container that has not yet got the size that its spec asks for.
fn add_resize(dice: &mut Dice, pod: &mut Value) {
    for (containers, statuses) in [("containers", "containerStatuses"), ("initContainers", "initContainerStatuses")] {
        let Some(name) = pod["spec"][containers][0].get("name") else { continue };
        let mut status = json!({ "name": name, "image": IMAGES[0].0, "imageID": "", "ready": true, "restartCount": 0 });
        let amounts = |dice: &mut Dice| json!({ "cpu": dice.pick(USUAL.cpu), "memory": dice.pick(USUAL.memory) });
        status["allocatedResources"] = amounts(dice);
        if dice.percent(85) {
            status["resources"] = json!({ "requests": amounts(dice) });
        }
        pod["status"][statuses] = json!([status]);
    }
    if dice.percent(75) {
        let (status, reason) = (dice.pick(&["True", "True", "False"]), dice.pick(&["Infeasible", "Deferred"]));
        pod["status"]["conditions"] = json!([{ "type": "PodResizePending", "status": status, "reason": reason }]);
    }
}

/// Gives the pod one fault for which the API server refuses it.
fn spoil(dice: &mut Dice, pod: &mut Value) {
    let resources =
        |resources| json!({ "containers": [{ "name": "app", "image": IMAGES[0].0, "resources": resources }] });
    let terms = |terms| json!({ "affinity": { "nodeAffinity": { REQUIRED: { "nodeSelectorTerms": terms } } } });
    let expression = |expression| terms(json!([{ "matchExpressions": [expression] }]));
    let spread = |fault| {
        let sound = json!({ "topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule" });
        json!({ "topologySpreadConstraints": [with(sound, fault)] })
    };
    let anti_affinity = |term| json!({ "affinity": { "podAntiAffinity": { REQUIRED: [term] } } });
    let fault = dice.pick(&[
        json!({ "priorityClassName": "absent" }),
        json!({ "priorityClassName": "mid", "priority": 7 }),
        json!({ "priorityClassName": "mid", "preemptionPolicy": "Never" }),
        json!({ "runtimeClassName": "absent" }),
        json!({ "runtimeClassName": "pinned", "nodeSelector": { "disk": "hdd" } }),
        json!({ "runtimeClassName": null, "overhead": { "cpu": "1" } }),
        json!({ "nodeSelector": { "disk": "not a label" } }),
        json!({ "nodeSelector": { "a/b/c": "ssd" } }),
        json!({ "tolerations": [{ "key": "spot", "operator": "Exists", "value": "a" }] }),
        json!({ "tolerations": [{ "value": "a" }] }),
        json!({ "tolerations": [{ "key": "spot", "effect": "NoSchedule", "tolerationSeconds": 5 }] }),
        json!({ "tolerations": [{ "key": "spot", "effect": "Noschedule" }] }),
        resources(json!({ "requests": { "cpu": "2" }, "limits": { "cpu": "1" } })),
        resources(json!({ "requests": { "cpu": "-1" } })),
        resources(json!({ "requests": { "memory": "2GB" } })),
        resources(json!({ "requests": { "gpu": 1 } })),
        resources(json!({ "requests": { GPU: 1 } })),
        resources(json!({ "limits": { GPU: "500m" } })),
        resources(json!({ "requests": { GPU: 1 }, "limits": { GPU: 2 } })),
        terms(json!([])),
        terms(json!([{ "matchFields": [{ "key": "spec.unschedulable", "operator": "In", "values": ["false"] }] }])),
        terms(json!([{ "matchFields": [{ "key": "metadata.name", "operator": "In", "values": ["node-0", "node-1"] }] }])),
        expression(json!({ "key": "disk", "operator": "In" })),
        expression(json!({ "key": "disk", "operator": "Exists", "values": ["ssd"] })),
        expression(json!({ "key": "disk", "operator": "Equals", "values": ["ssd"] })),
        expression(json!({ "key": "generation", "operator": "Gt", "values": ["1", "2"] })),
        spread(json!({ "maxSkew": 0 })),
        spread(json!({ "topologyKey": "" })),
        spread(json!({ "whenUnsatisfiable": "ScheduleAnyway", "minDomains": 2 })),
        spread(json!({ "nodeTaintsPolicy": "Honour" })),
        spread(json!({ "matchLabelKeys": ["version"] })),
        anti_affinity(json!({ "labelSelector": {}, "topologyKey": "" })),
        anti_affinity(json!({ "labelSelector": { "matchExpressions": [{ "key": "app", "operator": "In" }] }, "topologyKey": ZONE })),
    ]);
    json_patch::merge(&mut pod["spec"], &fault);
}
