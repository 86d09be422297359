//! `podfit snapshot` and `lint --live` against a real API server, and manifests as the real kubectl reads them.

use std::fs;

use serde_json::{Value, json};

use crate::harness::objects::{deployment, list, node, pod, pod_spec, with};
use crate::harness::{Kubelet, Output, Plane, until};

const SECRET: &str = "planted-value";

fn lint(plane: &Plane, source: &[&str], input: &str) -> Output {
    plane.podfit(&[&["lint", "--format", "json", "--independent", "--nodes", "-"], source].concat(), input)
}

fn verdicts(report: &Output) -> Vec<String> {
    let results = report.json()["results"].take();
    results.as_array().unwrap().iter().map(|result| result["verdict"].as_str().unwrap().to_owned()).collect()
}

fn snapshot(plane: &Plane, name: &str) -> String {
    let path = plane.path(name).display().to_string();
    plane.podfit(&["snapshot", "-o", &path], "").ok();
    path
}

fn with_secrets(mut spec: Value) -> Value {
    let secrets = json!({"env": [{"name": "TOKEN", "value": SECRET}], "command": [SECRET], "args": [SECRET]});
    json_patch::merge(&mut spec["containers"][0], &secrets);
    spec
}

#[test]
fn live_cluster_snapshot_and_kubectl_get_give_the_same_verdicts() {
    let plane = Plane::start();
    plane.start_scheduler();
    plane.start_controllers();
    let _kubelet = Kubelet::start(&plane.api);
    plane.api.create(&node("general", "4", "8Gi"));
    let taint = json!({"spec": {"taints": [{"key": "dedicated", "effect": "NoSchedule"}]}});
    plane.api.create(&with(node("reserved", "16", "64Gi"), taint));
    let class = json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "high"}, "value": 9});
    let running = deployment("running", 1, with_secrets(pod_spec("3", "1Gi")));
    plane.apply(&list(&[class, running.clone()]).to_string()).ok();
    let path = "/apis/apps/v1/namespaces/default/deployments/running";
    until("the Deployment is available", || plane.api.get(path)["status"]["availableReplicas"] == 1);

    let of_class = |class| with(pod_spec("2", "1Gi"), json!({"priorityClassName": class}));
    let probes = list(&[
        pod("fits", pod_spec("1", "1Gi")),
        pod("preempts", of_class("high")),
        deployment("waits", 3, pod_spec("500m", "1Gi")),
        pod("never", pod_spec("8", "1Gi")),
        pod("invalid", of_class("absent")),
    ]);
    let dump = plane
        .kubectl(&["get", "nodes,namespaces,pods,deployments,replicasets,priorityclasses", "-A", "-o", "json"], "");
    let dump = plane.write("dump.json", &dump.ok().stdout).display().to_string();
    let (plain, packed) = (snapshot(&plane, "cluster.json"), snapshot(&plane, "cluster.json.gz"));

    let live = lint(&plane, &["--live"], &probes.to_string());
    assert_eq!(verdicts(&live), ["fits", "preempts", "waits", "never", "invalid"]);
    for file in [&dump, &plain, &packed] {
        assert_eq!(
            lint(&plane, &["--cluster", file], &probes.to_string()).json()["results"],
            live.json()["results"],
            "{file}"
        );
    }

    // The one difference: a snapshot cannot show that a template is unchanged, and the report says so.
    let again = |source: &[&str]| lint(&plane, source, &running.to_string());
    assert_eq!([verdicts(&again(&["--live"])), verdicts(&again(&["--cluster", &dump]))], [["fits"], ["fits"]]);
    assert!(again(&["--cluster", &plain]).stdout.contains("assumed-change"));
}

#[test]
fn snapshot_holds_no_env_command_or_last_applied_annotation() {
    let plane = Plane::start();
    plane.api.create(&node("general", "4", "8Gi"));
    let spec = with_secrets(pod_spec("1", "1Gi"));
    plane.apply(&list(&[pod("lone", spec.clone()), deployment("web", 1, spec)]).to_string()).ok();
    let stored = plane.api.get("/api/v1/namespaces/default/pods/lone");
    assert!(
        stored["metadata"]["annotations"].to_string().contains(SECRET) && stored["spec"].to_string().contains(SECRET)
    );

    let text = fs::read_to_string(snapshot(&plane, "cluster.json")).unwrap();
    assert!(text.contains(r#""name":"lone""#) && text.contains(r#""name":"web""#), "{text}");
    assert!(!text.contains(SECRET) && !text.contains("last-applied"), "{text}");
    let objects = |text: &str| text.split_once('\n').unwrap().1.to_owned();
    assert_eq!(objects(&plane.podfit(&["snapshot"], "").ok().stdout), objects(&text));
}

#[test]
fn shipped_role_is_enough_and_each_forbidden_kind_is_named() {
    let plane = Plane::start();
    plane.api.create(&node("general", "4", "8Gi"));
    plane.apply(include_str!("../../manifests/snapshot-role.yaml")).ok();
    plane.kubectl(&["create", "clusterrole", "few", "--verb=list", "--resource=nodes,pods"], "").ok();
    let file = plane.write("cluster.json", "old");
    let take = |account: &str, role: Option<&str>| {
        plane.kubectl(&["create", "serviceaccount", account], "").ok();
        if let Some(role) = role {
            let (role, subject) = (format!("--clusterrole={role}"), format!("--serviceaccount=default:{account}"));
            plane.kubectl(&["create", "clusterrolebinding", account, &role, &subject], "").ok();
            let user = format!("--as=system:serviceaccount:default:{account}");
            until("the binding holds", || plane.kubectl(&["auth", "can-i", "list", "nodes", &user], "").succeeded());
        }
        let kubeconfig = plane.service_account_kubeconfig("default", account);
        plane.podfit(&["snapshot", "--kubeconfig", kubeconfig.to_str().unwrap(), "-o", file.to_str().unwrap()], "")
    };

    let refused = take("nobody", None);
    assert!(!refused.succeeded() && refused.stderr.contains("a snapshot needs the nodes"), "{refused:?}");
    assert_eq!(fs::read_to_string(&file).unwrap(), "old");

    let partial = take("some", Some("few")).ok();
    for kind in ["priorityclasses", "persistentvolumeclaims", "deployments"] {
        assert!(partial.stderr.contains(&format!("the snapshot lacks {kind}")), "{partial:?}");
    }
    let classed = pod("web", with(pod_spec("1", "1Gi"), json!({"priorityClassName": "high"})));
    assert_eq!(verdicts(&lint(&plane, &["--cluster", file.to_str().unwrap()], &classed.to_string())), ["unknown"]);

    let whole = take("ci", Some("podfit-snapshot")).ok();
    assert!(!whole.stderr.contains("warning"), "{whole:?}");
}

/// Each case is the rest of a Pod's spec. Whatever the reason, podfit must call invalid just what is refused.
#[test]
fn kubectl_and_the_api_server_refuse_what_lint_calls_an_error() {
    let plane = Plane::start();
    let container = |more: &str| format!("containers: [{{name: a, image: a, {more}}}]");
    let port = |number: u16| format!("{{containerPort: {number}, hostPort: 80}}");
    let plain = container("");
    let sidecar =
        |ports: &str| format!("initContainers: [{{name: b, image: b, restartPolicy: Always, ports: [{ports}]}}]");
    let cases = [
        format!("{plain}, nodeSelector: {{gpu: yes}}"),
        format!("{plain}, nodeSelector: {{gpu: 'yes', on: x, 010: 1:30}}").replace("1:30", "2024-01-01"),
        format!("{plain}, nodeselector: {{a: b}}"),
        format!("{plain}, toleration: [{{operator: Exists}}]"),
        format!("{plain}, terminationGracePeriodSeconds: 0.0, priority: 0.0"),
        container("resources: {cpu: 1}"),
        container("resources: {requests: {cpu: 010}, limits: {cpu: 9}}"),
        container("resources: {requests: {cpu: '010'}, limits: {cpu: 9}}"),
        container("resources: {requests: {cpu: 2, cpu: 1}, limits: {cpu: 1}}"),
        container("resources: {limits: &l {cpu: 1}, requests: {cpu: 2, <<: *l}}"),
        container("resources: {limits: &l {cpu: 1}, requests: {<<: *l, cpu: 2}}"),
        container("resources: {requests: {cpu: 0.0002}, limits: {cpu: 0.0001}}"),
        container("resources: {requests: {cpu: .inf}}"),
        container(&format!("ports: [{}, {}]", port(1), port(2))),
        container(&format!("ports: [{}, {{containerPort: 2, hostPort: 80, hostIP: 0.0.0.0}}]", port(1))),
        format!("{}, {}", container(&format!("ports: [{}]", port(1))), sidecar(&port(2))),
        format!("{plain}, {}", sidecar(&format!("{}, {}", port(1), port(2)))),
        format!("hostNetwork: true, {}", container("ports: [{containerPort: 80}, {containerPort: 80}]")),
    ];
    for spec in cases {
        let manifest = format!("apiVersion: v1\nkind: Pod\nmetadata: {{name: a}}\nspec: {{{spec}}}\n");
        let real = plane.kubectl(&["create", "--dry-run=server", "-f", "-"], &manifest);
        let ours = plane.podfit(&["lint", "-"], &manifest);
        assert_eq!(ours.succeeded(), real.succeeded(), "{spec}\n{real:?}\n{ours:?}");
    }
}
