//! `invalid` against the API server's own refusals, for seeded pods that are often a little wrong.

use serde_json::{Map, Value, json};

use crate::dice::{Dice, setting};
use crate::evidence;
use crate::harness::objects::{ZONE, deployment, list, namespace, node, pod, pod_spec, with};
use crate::harness::{Plane, collection, until};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
const NAMESPACES: [&str; 6] = ["plain", "defaults", "bounds", "ratio", "whole", "quota"];

#[test]
fn invalid_is_what_the_api_server_refuses() {
    let plane = Plane::start();
    plane.start_controllers();
    plane.apply(&list(&ground()).to_string()).ok();
    until("the quota has been counted", || {
        plane.api.list("/api/v1/resourcequotas").iter().all(|quota| quota["status"].get("used").is_some())
    });
    plane.write("cluster.json", &evidence::dump_with_header(&plane).to_string());

    let first = setting("PODFIT_SEED", 1);
    let pairs: Vec<[Value; 2]> = (first..first + setting("PODFIT_PODS", 1500)).map(pod_and_deployment).collect();
    let arguments = ["lint", "--independent", "--cluster", "cluster.json", "--format", "json", "-"];
    let report = plane.podfit(&arguments, &list(pairs.as_flattened()).to_string()).json();
    let results = report["results"].as_array().expect("results");
    assert_eq!(results.len(), 2 * pairs.len());

    let (mut faults, mut refused) = (Vec::new(), 0);
    for (pair, results) in pairs.iter().zip(results.chunks(2)) {
        let [bare, wrapped] =
            pair.each_ref().map(|it| plane.api.call("POST", &format!("{}?dryRun=All", collection(it)), Some(it)));
        let is_class_missing = pair[0]["spec"].to_string().contains("absent");
        refused += usize::from(bare.is_err());
        // A quota may be lifted, so it only keeps a template's pods from being made.
        let is_held_by_quota = wrapped.is_ok() && bare.as_ref().is_err_and(|it| it.message.contains("failed quota"));
        let names_quota = || results[1]["findings"].as_array().into_iter().flatten().any(|it| it["rule"] == "quota");
        let agrees = [
            (results[0]["verdict"] == "invalid") == bare.is_err()
                && bare.iter().all(|made| made["status"]["qosClass"] == results[0]["qosClass"]),
            match is_held_by_quota {
                true => results[1]["verdict"] != "invalid" && results[1]["replicas"]["fit"] == 0 && names_quota(),
                false => (results[1]["verdict"] == "invalid") == (bare.is_err() || wrapped.is_err()),
            } || is_class_missing,
        ];
        if let Some(which) = agrees.iter().position(|agrees| !agrees) {
            let said = [&bare, &wrapped].map(|answer| answer.as_ref().err().map(|refusal| &refusal.message));
            faults.push(format!("{}\n  the API server: {said:?}\n  podfit: {}", pair[which], results[which]));
        }
    }
    println!("the API server refused {refused} of {} pods", pairs.len());
    assert!(faults.is_empty(), "{} disagree:\n{}", faults.len(), faults[..faults.len().min(12)].join("\n"));
    assert!((pairs.len() / 5..pairs.len() * 4 / 5).contains(&refused), "the pods are too much alike");
}

fn ground() -> Vec<Value> {
    let object = |kind: &str, namespace: &str, spec: Value| json!({ "apiVersion": "v1", "kind": kind, "metadata": { "name": "only", "namespace": namespace }, "spec": spec });
    let range = |namespace, item: Value| object("LimitRange", namespace, json!({ "limits": [item] }));
    let mut objects = NAMESPACES.map(namespace).to_vec();
    objects.extend([
        node("a", "8", "32Gi"),
        range("defaults", json!({ "type": "Container", "default": { "cpu": "1" }, "defaultRequest": { "memory": "1Gi" } })),
        range("bounds", json!({ "type": "Container", "min": { "cpu": "500m" }, "max": { "memory": "1Gi" } })),
        range("ratio", json!({ "type": "Container", "maxLimitRequestRatio": { "cpu": "2" } })),
        range("whole", json!({ "type": "Pod", "min": { "memory": "1Gi" }, "max": { "cpu": "2" } })),
        object("ResourceQuota", "quota", json!({ "hard": { "cpu": "1000", "limits.memory": "1000Gi" } })),
        json!({ "apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": { "name": "high" }, "value": 10 }),
        json!({ "apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": { "name": "sandbox" }, "handler": "sandbox",
            "overhead": { "podFixed": { "cpu": "1" } }, "scheduling": { "nodeSelector": { "a": "b" } } }),
    ]);
    objects
}

fn pod_and_deployment(seed: u64) -> [Value; 2] {
    let dice = &mut Dice::new(seed);
    let (namespace, change) = match dice.percent(50) {
        true => (dice.pick(&NAMESPACES), sizes(dice)),
        false => ("plain", placement(dice)),
    };
    let (name, spec) = (format!("case-{seed}"), with(pod_spec("1", "1Gi"), change));
    [pod(&name, spec.clone()), deployment(&name, 1, spec)]
        .map(|it| with(it, json!({ "metadata": { "namespace": namespace } })))
}

/// A mapping in which each field has one of its choices. A null stands for an absent field.
fn some(dice: &mut Dice, choices: Value) -> Value {
    let fields = choices.as_object().into_iter().flatten();
    let chosen = fields.map(|(name, values)| (name.clone(), dice.pick(values.as_array().expect("a list of choices"))));
    chosen.filter(|(_, value)| !value.is_null()).collect::<Map<_, _>>().into()
}

fn sizes(dice: &mut Dice) -> Value {
    let resources = |dice: &mut Dice| {
        let mut requests =
            some(dice, json!({ "cpu": [null, null, "0", "250m", "1", "2"], "memory": [null, "512Mi", "1Gi"] }));
        let mut limits = some(dice, json!({ "cpu": [null, "1", "2", "2"], "memory": [null, "1Gi", "1Gi", "2Gi"] }));
        if dice.percent(15) {
            let name = dice.pick(&["example.com/gpu", "hugepages-2Mi", "ephemeral-storage", "gpu", "kubernetes.io/x"]);
            for side in [&mut requests, &mut limits] {
                *side = with(
                    side.take(),
                    json!({ name: dice.pick(&[None, None, Some("2Mi"), Some("2Mi"), Some("500m"), Some("0")]) }),
                );
            }
        }
        json!({ "requests": requests, "limits": limits })
    };
    let container = |name: &str, dice: &mut Dice| json!({ "name": name, "image": "app", "resources": resources(dice) });
    let mut spec = json!({ "containers": [container("app", dice)] });
    if dice.percent(30) {
        spec["initContainers"] =
            json!([with(container("init", dice), some(dice, json!({ "restartPolicy": [null, "Always"] })))]);
    }
    if dice.percent(20) {
        spec["resources"] = resources(dice);
    }
    with(spec, some(dice, json!({ "runtimeClassName": [null, null, null, null, "sandbox"] })))
}

fn placement(dice: &mut Dice) -> Value {
    let requirement = |dice: &mut Dice| {
        some(
            dice,
            json!({
                "key": ["a", "a", "metadata.name", "metadata.name", "example.com/a", "Example.com/a"],
                "operator": ["In", "In", "In", "NotIn", "Exists", "Gt"],
                "values": [null, ["1"], ["1"], ["b"], ["b", "c"], ["-1"], [""]],
            }),
        )
    };
    let selector = |dice: &mut Dice| {
        let expressions = json!({ "matchExpressions": [requirement(dice)] });
        dice.pick(&[
            Value::Null,
            json!({}),
            json!({ "matchLabels": { "a": "b" } }),
            json!({ "matchLabels": { "app": "b" } }),
            expressions,
        ])
    };
    let hard_or_soft = |dice: &mut Dice, hard: Value, field: &str, term: Value| match dice.percent(60) {
        true => json!({ REQUIRED: hard }),
        false => json!({ PREFERRED: [{ "weight": dice.pick(&[0, 1, 50, 100, 100, 101]), field: term }] }),
    };
    let keys = json!([null, null, null, null, ["app"], ["tier"], ["no key"]]);
    match dice.between(0..=5) {
        0 => {
            let term =
                json!({ dice.pick(&["matchExpressions", "matchExpressions", "matchFields"]): [requirement(dice)] });
            json!({ "affinity": { "nodeAffinity": hard_or_soft(dice, json!({ "nodeSelectorTerms": [term] }), "preference", term) } })
        }
        1 => {
            let choices = json!({
                "labelSelector": [selector(dice)], "topologyKey": [ZONE, ZONE, ZONE, ZONE, "a", null, "no key"],
                "matchLabelKeys": keys, "mismatchLabelKeys": keys, "namespaces": [null, null, null, ["plain"], ["Plain"]],
            });
            let term = some(dice, choices);
            json!({ "affinity": { "podAntiAffinity": hard_or_soft(dice, json!([term]), "podAffinityTerm", term) } })
        }
        2 => {
            let choices = json!({
                "labelSelector": [selector(dice)], "topologyKey": [ZONE, ZONE, ZONE, "no key", null], "maxSkew": [1, 1, 1, 2, 2, 0],
                "whenUnsatisfiable": ["DoNotSchedule", "DoNotSchedule", "DoNotSchedule", "ScheduleAnyway", null],
                "minDomains": [null, null, null, 2, 0], "matchLabelKeys": keys,
            });
            json!({ "topologySpreadConstraints": [some(dice, choices)] })
        }
        3 => json!({ "tolerations": [some(dice, json!({
            "key": [null, "a", "a", "a", "no key"], "operator": [null, "Equal", "Exists", "Exists", "Gt"], "value": [null, null, "b", "no value"],
            "effect": [null, "NoSchedule", "NoExecute"], "tolerationSeconds": [null, null, 5],
        }))] }),
        4 => {
            let port = json!({ "containerPort": [80, 80, 81], "hostPort": [null, null, 80, 81, 70000], "protocol": [null, "UDP"] });
            let container = |name, dice: &mut Dice| json!({ "name": name, "image": "app", "ports": dice.times(1..=2, |dice| some(dice, port.clone())) });
            json!({ "hostNetwork": dice.percent(50), "containers": [container("app", dice)], "initContainers": [container("init", dice)] })
        }
        _ => some(
            dice,
            json!({
                "priorityClassName": [null, null, "high", "high", "absent"], "priority": [null, null, null, 0, 10],
                "preemptionPolicy": [null, null, null, "PreemptLowerPriority", "Never"],
                "runtimeClassName": [null, null, "sandbox", "sandbox", "absent"], "overhead": [null, null, null, { "cpu": "1" }, { "cpu": "2" }],
                "nodeSelector": [null, null, { "a": "b" }, { "a": "c" }], "nodeName": [null, null, null, null, "a", "Node_A"],
            }),
        ),
    }
}
