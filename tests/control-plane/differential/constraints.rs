//! Random selectors, tolerations, affinities and spread constraints.

use serde_json::{Value, json};

use super::world::{APPS, LASTING_TAINTS, PASSING_TAINTS, RACK, World, ZONES};
use crate::dice::Dice;
use crate::harness::objects::{HOSTNAME, ZONE};

pub const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
pub const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
const TOPOLOGY_KEYS: &[&str] = &[HOSTNAME, ZONE, RACK];

fn node_label(dice: &mut Dice) -> (&'static str, &'static [&'static str]) {
    dice.pick(&[(ZONE, ZONES), (ZONE, ZONES), (RACK, &["r1", "r2", "r9"]), ("disk", &["ssd", "hdd", "sdd", ""])])
}

pub fn node_selector(dice: &mut Dice) -> Value {
    let pair = |dice: &mut Dice| {
        let (key, values) = node_label(dice);
        (key, dice.pick(values))
    };
    let most = dice.pick(&[1, 1, 2]);
    dice.times(1..=most, pair).into_iter().collect()
}

fn node_expression(dice: &mut Dice) -> Value {
    let (key, values) = node_label(dice);
    match dice.pick(&["In", "In", "NotIn", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]) {
        operator @ ("In" | "NotIn") => json!({ "key": key, "operator": operator, "values": dice.some(values, 2) }),
        operator @ ("Gt" | "Lt") => {
            json!({ "key": "generation", "operator": operator, "values": [dice.pick(&["2", "7", "9"])] })
        }
        operator => json!({ "key": key, "operator": operator }),
    }
}

pub fn node_term(dice: &mut Dice, world: &World) -> Value {
    let field = |dice: &mut Dice| json!({ "key": "metadata.name", "operator": dice.pick(&["In", "In", "NotIn"]), "values": [dice.pick(&world.nodes)] });
    match dice.between(0..=19) {
        0 => json!({}),
        1..=3 => json!({ "matchFields": dice.times(1..=2, field) }),
        4 | 5 => json!({ "matchFields": [field(dice)], "matchExpressions": [node_expression(dice)] }),
        _ => json!({ "matchExpressions": dice.times(1..=2, node_expression) }),
    }
}

pub fn required_node_affinity(dice: &mut Dice, world: &World) -> Value {
    let mut terms = dice.times(1..=2, |dice| node_term(dice, world));
    if dice.percent(4) {
        // It passes validation, and then its term matches nothing.
        terms.push(json!({ "matchExpressions": [{ "key": "generation", "operator": "Gt", "values": ["old"] }] }));
    }
    json!({ "nodeSelectorTerms": terms })
}

pub fn toleration(dice: &mut Dice) -> Value {
    let key = dice.pick(LASTING_TAINTS);
    let mut toleration = match dice.between(0..=9) {
        0 => json!({ "operator": "Exists" }),
        1 => json!({ "key": dice.pick(PASSING_TAINTS), "operator": "Exists" }),
        2 => json!({ "key": "node.kubernetes.io/unschedulable" }),
        3..=5 => json!({ "key": key, "operator": "Exists" }),
        _ => json!({ "key": key, "value": dice.pick(&["a", "b", ""]) }),
    };
    if dice.percent(45) {
        toleration["effect"] = json!(dice.pick(&["NoSchedule", "NoSchedule", "NoExecute", "PreferNoSchedule"]));
    }
    if toleration["effect"] == "NoExecute" && dice.percent(50) {
        toleration["tolerationSeconds"] = json!(60);
    }
    toleration
}

/// Most often the pod's own app, as in real manifests.
fn pod_selector(dice: &mut Dice, app: &str) -> Value {
    let expression = |expression| json!({ "matchExpressions": [expression] });
    match dice.between(0..=19) {
        0 => Value::Null,
        1 => json!({}),
        2 => expression(json!({ "key": "app", "operator": "NotIn", "values": dice.some(APPS, 3) })),
        3 | 4 => expression(json!({ "key": "app", "operator": "In", "values": dice.some(APPS, 2) })),
        5 => expression(json!({ "key": "tier", "operator": dice.pick(&["Exists", "DoesNotExist"]) })),
        6 => json!({ "matchLabels": { "app": dice.pick(APPS), "tier": "front" } }),
        7..=10 => json!({ "matchLabels": { "app": dice.pick(APPS) } }),
        _ => json!({ "matchLabels": { "app": app } }),
    }
}

/// The last two may repeat a key of the selector, which the API server refuses in some cases.
fn label_keys(dice: &mut Dice) -> Value {
    json!(dice.pick(&[&["version"][..], &["version"], &["version"], &["version", "absent"], &["tier"], &["app"]]))
}

pub fn pod_term(dice: &mut Dice, app: &str) -> Value {
    let mut term = json!({ "topologyKey": dice.pick(&[HOSTNAME, HOSTNAME, ZONE, ZONE, RACK]) });
    term["labelSelector"] = pod_selector(dice, app);
    if dice.percent(15) {
        term["namespaces"] = json!(dice.some(&["shop", "data", "defaulted"], 2));
    }
    if dice.percent(20) {
        term["namespaceSelector"] = dice.pick(&[
            json!({}),
            json!({ "matchLabels": { "team": "red" } }),
            json!({ "matchLabels": { "kubernetes.io/metadata.name": "data" } }),
            json!({ "matchExpressions": [{ "key": "team", "operator": "NotIn", "values": ["red"] }] }),
            json!({ "matchExpressions": [{ "key": "env", "operator": "DoesNotExist" }] }),
        ]);
    }
    if dice.percent(15) && !term["labelSelector"].is_null() {
        term[dice.pick(&["matchLabelKeys", "mismatchLabelKeys"])] = label_keys(dice);
    }
    term
}

pub fn weighted_pod_term(dice: &mut Dice, app: &str) -> Value {
    json!({ "weight": dice.between(1..=100), "podAffinityTerm": pod_term(dice, app) })
}

pub fn spread(dice: &mut Dice, app: &str, when_unsatisfiable: &str) -> Vec<Value> {
    let keys = dice.some(TOPOLOGY_KEYS, 2);
    let constraint = |key| {
        let mut constraint = json!({
            "topologyKey": key,
            "maxSkew": dice.pick(&[1, 1, 1, 2]),
            "whenUnsatisfiable": when_unsatisfiable,
            "labelSelector": pod_selector(dice, app),
        });
        for policy in ["nodeAffinityPolicy", "nodeTaintsPolicy"] {
            if dice.percent(30) {
                constraint[policy] = json!(dice.pick(&["Honor", "Ignore"]));
            }
        }
        if when_unsatisfiable == "DoNotSchedule" && dice.percent(20) {
            constraint["minDomains"] = json!(dice.between(2..=5));
        }
        if dice.percent(15) && !constraint["labelSelector"].is_null() {
            constraint["matchLabelKeys"] = label_keys(dice);
        }
        constraint
    };
    keys.into_iter().map(constraint).collect()
}
