use super::*;

impl Scene {
    fn count(&self, object: &Value) -> Value {
        only(&self.0.pipe(object.to_string(), "capacity - --cluster cluster.json --format json"))
    }
}

#[test]
fn room_is_counted_by_zone_and_node_with_what_is_stranded() {
    let tainted = with(node("c-1"), json!({ "spec": { "taints": [{ "key": "dedicated", "effect": "NoSchedule" }] } }));
    let result =
        Scene::of([node("a-2"), tainted, pod("db", "b-1", &plain("3"))]).count(&pod("web", "", &plain("1500m")));
    assert_eq!(result["capacity"], json!({ "more": 4 }));
    let room = json!({
        "byZone": { "a": 4, "b": 0 },
        "byNode": { "a-1": 2, "a-2": 2, "b-1": 0 },
        "runsOut": [{ "constraint": "cpu", "nodes": 3 }],
        "rulesOut": [{ "constraint": "taints", "nodes": 1 }],
        "stranded": { "free": { "cpu": "3", "memory": "19Gi" }, "replicas": 2 },
    });
    assert_eq!(result["room"], room);
}

#[test]
fn each_kind_of_limit_is_named() {
    let port = json!({ "containers": [{ "name": "app", "image": "app", "ports": [{ "containerPort": 80, "hostPort": 80 }] }] });
    let scene = Scene::of([node("a-2"), node("a-3")]);
    for (spec, more, limit) in [
        (plain("100m"), 32, "memory"),
        (json!({ "containers": [{ "name": "app", "image": "app" }] }), 440, "pod count"),
        (port, 4, "host ports"),
        (apart("web"), 4, "anti-affinity by hostname"),
        (spread("web"), 9, "spread by zone"),
    ] {
        let result = scene.count(&workload("Deployment", "web", 1, &spec));
        assert_eq!(
            (&result["capacity"]["more"], &result["room"]["runsOut"][0]["constraint"]),
            (&json!(more), &json!(limit))
        );
    }
}

#[test]
fn count_is_on_top_of_what_runs_and_preempts_nothing() {
    let scene = Scene::of([deployed("web", &["a-1", "a-1", "b-1"], &plain("1"))]);
    assert_eq!(scene.count(&workload("Deployment", "web", 3, &plain("1")))["capacity"]["more"], 5);
    let urgent = spec("1", json!({ "priorityClassName": "system-cluster-critical" }));
    assert_eq!(scene.count(&pod("urgent", "", &urgent))["capacity"]["more"], 5);
}

#[test]
fn daemon_set_has_room_for_one_on_each_node_that_lacks_it() {
    let running = owned_by("DaemonSet", "agent", pod("agent", "a-1", &plain("1")));
    assert_eq!(Scene::of([running]).count(&workload("DaemonSet", "agent", 0, &plain("1")))["capacity"]["more"], 1);
}

#[test]
fn each_replica_of_a_stateful_set_takes_a_volume_of_its_own() {
    let class = json!({
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": { "name": "local" },
        "provisioner": "kubernetes.io/no-provisioner",
        "volumeBindingMode": "WaitForFirstConsumer",
    });
    let terms = json!({ "storageClassName": "local", "accessModes": ["ReadWriteOnce"] });
    let volume = |name| {
        let spec = with(terms.clone(), json!({ "capacity": { "storage": "10Gi" } }));
        json!({ "apiVersion": "v1", "kind": "PersistentVolume", "metadata": { "name": name }, "spec": spec, "status": { "phase": "Available" } })
    };
    let claim = json!({ "metadata": { "name": "data" }, "spec": with(terms.clone(), json!({ "resources": { "requests": { "storage": "5Gi" } } })) });
    let set =
        with(workload("StatefulSet", "db", 1, &plain("1")), json!({ "spec": { "volumeClaimTemplates": [claim] } }));
    assert_eq!(Scene::of([class, volume("x"), volume("y"), volume("z")]).count(&set)["capacity"]["more"], 3);
}

#[test]
fn quota_that_admits_fewer_is_named() {
    let result = Scene::of([quota(5, 2)]).count(&pod("web", "", &plain("1")));
    assert_eq!(
        (&result["capacity"]["more"], &result["room"]["quota"]),
        (&json!(8), &json!({ "name": "team", "more": 3 }))
    );
}

#[test]
fn pod_that_no_node_suits_has_no_room_and_says_why() {
    let result = Scene::of([]).count(&pod("web", "", &on_disk("sdd")));
    assert_eq!((&result["capacity"]["more"], &result["verdict"]), (&json!(0), &json!("never")));
    finding(&result, "node-selector");
}

#[test]
fn count_that_would_not_end_stops() {
    let endless = with(node("c-1"), json!({ "status": { "allocatable": { "pods": "1P" } } }));
    let result =
        Scene::of([endless]).count(&pod("web", "", &json!({ "containers": [{ "name": "app", "image": "app" }] })));
    assert_eq!(result["capacity"], json!({ "more": 1_000_000, "atLeast": true }));
}

#[test]
fn input_without_a_workload_is_refused() {
    Scene::of([]).0.pipe(quota(1, 0).to_string(), "capacity - --cluster cluster.json").refuses("no Pod or workload");
    Project::new().pipe(pod("web", "", &plain("1")).to_string(), "capacity -").refuses("--cluster FILE or --live");
}

#[test]
fn count_too_large_to_score_is_still_exact() {
    let nodes = (2..=1_000).map(|n| node(&format!("a-{n}"))).chain((2..=1_500).map(|n| node(&format!("b-{n}"))));
    let result = Scene::of(nodes).count(&workload("Deployment", "web", 1, &spread("web")));
    assert_eq!(result["room"]["byZone"], json!({ "a": 4_000, "b": 4_001 }));
}
