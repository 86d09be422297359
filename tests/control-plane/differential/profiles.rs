//! Random scheduler configurations.

use serde_json::{Value, json};

use super::constraints::{PREFERRED, REQUIRED};
use super::pods::extend;
use super::world::{GPU, RACK, SLOTS, World};
use crate::dice::Dice;
use crate::harness::objects::{HOSTNAME, ZONE, with};

const SECOND_PROFILE: &str = "packer";
const FILTERS: &[&str] = &[
    "NodeUnschedulable",
    "TaintToleration",
    "NodeAffinity",
    "NodePorts",
    "NodeResourcesFit",
    "PodTopologySpread",
    "InterPodAffinity",
];
const SCORES: &[&str] = &[
    "TaintToleration",
    "NodeAffinity",
    "NodeResourcesFit",
    "PodTopologySpread",
    "InterPodAffinity",
    "NodeResourcesBalancedAllocation",
    "ImageLocality",
];

pub fn configuration(dice: &mut Dice) -> Value {
    let profiles = ["default-scheduler", SECOND_PROFILE].map(|name| profile(dice, name));
    json!({ "apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration", "profiles": profiles })
}

/// Sends the pod to one of the two profiles.
pub fn assign(dice: &mut Dice, world: &World, pod: &mut Value) {
    let Some(configuration) = &world.scheduler else { return };
    let profile = &configuration["profiles"][dice.between(0..=1)];
    pod["spec"]["schedulerName"] = profile["schedulerName"].clone();
    // To learn whether a pod with an affinity could ever run, the test turns the affinity into a spread constraint.
    let written = profile.to_string();
    if ["PodTopologySpread", "InterPodAffinity"].iter().any(|plugin| written.contains(plugin))
        && let Some(affinity) = pod.pointer_mut("/spec/affinity/podAffinity").and_then(Value::as_object_mut)
    {
        affinity.remove(REQUIRED);
    }
}

fn profile(dice: &mut Dice, name: &str) -> Value {
    let named = |names: Vec<&str>| names.into_iter().map(|name| json!({ "name": name })).collect::<Vec<_>>();
    let weighted = |dice: &mut Dice| {
        let names = dice.some(SCORES, 2);
        names.into_iter().map(|name| json!({ "name": name, "weight": dice.between(0..=5) })).collect::<Vec<_>>()
    };
    let mut plugins = json!({});
    if dice.percent(25) {
        plugins["multiPoint"]["disabled"] = json!(named(dice.some(FILTERS, 2)));
    } else if dice.percent(30) {
        plugins["multiPoint"]["enabled"] = json!(weighted(dice));
    }
    if dice.percent(30) {
        plugins["filter"]["disabled"] = json!(named(dice.some(FILTERS, 2)));
    }
    if dice.percent(15) {
        plugins["postFilter"]["disabled"] = json!(named(vec![dice.pick(&["*", "DefaultPreemption"])]));
    }
    if plugins["multiPoint"].get("disabled").is_none() {
        if dice.percent(40) {
            plugins["score"]["enabled"] = json!(weighted(dice));
        }
        if dice.percent(20) {
            plugins["filter"]["enabled"] = json!(named(dice.some(FILTERS, 2)));
        }
    }
    if dice.percent(30) {
        let all = plugins["score"].get("enabled").map(|_| "*");
        plugins["score"]["disabled"] = json!(named(all.map_or_else(|| dice.some(SCORES, 2), |all| vec![all])));
    }

    let mut config = Value::Null;
    let mut configure = |name: &str, args: Value| extend(&mut config, [json!({ "name": name, "args": args })]);
    configure("NodeResourcesFit", fit_args(dice));
    if dice.percent(45) {
        let mut added = json!({ PREFERRED: [{ "weight": dice.between(1..=100), "preference": label_term(dice) }] });
        if dice.percent(70) {
            added[REQUIRED] = json!({ "nodeSelectorTerms": dice.times(1..=2, label_term) });
        }
        configure("NodeAffinity", json!({ "addedAffinity": added }));
    }
    if dice.percent(45) {
        let keys = dice.some(&[ZONE, HOSTNAME, RACK], 2).into_iter().skip(dice.between(0..=4) / 4);
        let constraint = |key| {
            let when = dice.pick(&["DoNotSchedule", "ScheduleAnyway"]);
            json!({ "topologyKey": key, "maxSkew": dice.between(1..=2), "whenUnsatisfiable": when })
        };
        configure(
            "PodTopologySpread",
            json!({ "defaultingType": "List", "defaultConstraints": keys.map(constraint).collect::<Vec<_>>() }),
        );
    }
    if dice.percent(25) {
        let args = json!({ "hardPodAffinityWeight": dice.pick(&[0, 5, 100]), "ignorePreferredTermsOfExistingPods": dice.percent(50) });
        configure("InterPodAffinity", args);
    }
    if dice.percent(25) {
        let resources = resources(dice).into_iter().map(|it| with(it, json!({ "weight": 1 })));
        configure("NodeResourcesBalancedAllocation", json!({ "resources": resources.collect::<Vec<_>>() }));
    }
    json!({ "schedulerName": name, "plugins": plugins, "pluginConfig": config })
}

fn label_term(dice: &mut Dice) -> Value {
    let (key, value) = dice.pick(&[(ZONE, "zone-a"), (ZONE, "zone-b"), (RACK, "r1"), ("disk", "ssd")]);
    json!({ "matchExpressions": [{ "key": key, "operator": dice.pick(&["In", "NotIn", "NotIn"]), "values": [value] }] })
}

fn resources(dice: &mut Dice) -> Vec<Value> {
    let names = dice.some(&["cpu", "memory", "ephemeral-storage", GPU, SLOTS], 4);
    names.into_iter().map(|name| json!({ "name": name, "weight": dice.between(1..=5) })).collect()
}

fn fit_args(dice: &mut Dice) -> Value {
    let kind = dice.pick(&["LeastAllocated", "MostAllocated", "RequestedToCapacityRatio"]);
    let mut args = json!({ "scoringStrategy": { "type": kind } });
    if dice.percent(60) {
        args["scoringStrategy"]["resources"] = json!(resources(dice));
    }
    if kind == "RequestedToCapacityRatio" {
        let shape = dice.pick(&[&[(0, 0), (100, 10)][..], &[(0, 10), (100, 0)], &[(10, 2), (45, 9), (80, 0)]]);
        let points = shape.iter().map(|(utilization, score)| json!({ "utilization": utilization, "score": score }));
        args["scoringStrategy"]["requestedToCapacityRatio"]["shape"] = points.collect();
    }
    match dice.between(0..=4) {
        0 => args["ignoredResources"] = json!([GPU, SLOTS, "cpu"]),
        1 => args["ignoredResourceGroups"] = json!(["example.com"]),
        _ => {}
    }
    args
}
