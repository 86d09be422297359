//! What happens after admission: drains, scaling, resizing, pods that are never made, and verdicts that turn out wrong.

use serde_json::json;

use crate::harness::objects::{deployment, node, pod, pod_spec, with};
use crate::harness::{Kubelet, Plane, address, eventually, until};
use crate::installed::{Installed, Reply, labelled, running_on, selecting};

#[test]
fn audit_names_the_budget_that_blocks_a_real_drain() {
    let plane = Plane::start();
    plane.api.create(&node("one", "4", "8Gi"));
    plane.start_controllers_and("disruption");
    plane.start_scheduler();
    let _kubelet = Kubelet::start(&plane.api);
    plane.api.create(&deployment("console", 1, pod_spec("100m", "64Mi")));
    let budget = plane.api.create(&json!({
        "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": { "name": "console" },
        "spec": { "minAvailable": 1, "selector": { "matchLabels": { "app": "console" } } },
    }));
    let wait_for = |field: &str| until(field, || plane.api.get(&address(&budget))["status"][field] == 1);
    wait_for("currentHealthy");
    plane.api.create(&node("two", "4", "8Gi"));
    let audit = || plane.podfit(&["audit", "--without", "one"], "").ok().stdout;
    let drain = |timeout| plane.kubectl(&["drain", "one", timeout], "");

    assert!(audit().contains("the PodDisruptionBudget console allows no disruption"), "{}", audit());
    let refused = drain("--timeout=2s");
    assert!(!refused.succeeded() && refused.stderr.contains("disruption budget"), "{refused:?}");

    plane.api.patch(&address(&budget), &json!({ "spec": { "minAvailable": null, "maxUnavailable": 1 } }));
    wait_for("disruptionsAllowed");
    assert!(!audit().contains("PodDisruptionBudget"), "{}", audit());
    drain("--timeout=60s").ok();
}

#[test]
fn why_passes_on_what_the_controller_was_told() {
    let plane = Plane::start();
    plane.api.create(&node("one", "4", "8Gi"));
    plane.kubectl(&["label", "namespace", "default", "pod-security.kubernetes.io/enforce=baseline"], "").ok();
    let on_host = |name| deployment(name, 2, with(pod_spec("100m", "64Mi"), json!({ "hostPID": true })));
    plane.api.create(&on_host("web"));
    plane.api.create(&with(on_host("db"), json!({ "kind": "StatefulSet" })));
    plane.start_controllers();
    // A Deployment has the message in a condition, and a StatefulSet only in an Event.
    until("why has both messages", || {
        let report = plane.podfit(&["why", "--format=json"], "").json();
        let results = report["results"].as_array().unwrap().iter();
        results.filter(|it| it["verdict"] == "waits" && it.to_string().contains("violates PodSecurity")).count() == 2
    });
}

#[test]
fn scale_and_resize_are_warned_of_and_never_denied() {
    let installed = Installed::new();
    let plane = &installed.plane;
    plane.api.create(&node("small", "4", "8Gi"));
    let _replica = installed.serve(&["--strict"]);
    plane.start_controllers();
    plane.start_scheduler();
    let _kubelet = Kubelet::start(&plane.api);
    let kubectl = |args: &[&str]| Reply::from(plane.kubectl(args, ""));
    let mut spec = pod_spec("1", "64Mi");
    spec["containers"][0]["env"] = json!([{ "name": "MODE", "value": "fast" }]);
    let web = plane.api.create(&deployment("web", 3, spec));
    until("its pods are ready", || plane.api.get(&address(&web))["status"]["readyReplicas"] == 3);

    // podfit's own two pods take part of the fourth cpu.
    let scale = |replicas: &str, dry_run: &str| kubectl(&["scale", "deployment/web", replicas, dry_run]);
    until("podfit has seen the pods", || scale("--replicas=200", "--dry-run=server").text().contains("(3 of 200"));
    let warned = scale("--replicas=200", "--dry-run=server");
    warned.assert_warned("Deployment default/web will wait (3 of 200 replicas fit)");
    assert!(!warned.text().contains("rollout"), "{warned:?}");
    scale("--replicas=5", "--dry-run=none").assert_warned("(3 of 5 replicas fit)");
    assert_eq!(scale("--replicas=4", "--dry-run=none"), Reply::Allowed);

    plane.api.create(&node("other", "2", "8Gi"));
    until("the fourth pod is ready", || plane.api.get(&address(&web))["status"]["readyReplicas"] == 4);
    installed.create_unchecked(&running_on("other", "cache", "500m"));
    let resize = |cpu: &str| {
        let patch =
            json!({ "spec": { "containers": [{ "name": "app", "resources": { "requests": { "cpu": cpu } } }] } });
        kubectl(&["patch", "pod/cache", "--subresource=resize", "--dry-run=server", "-p", &patch.to_string()])
    };
    until("podfit has seen the pod", || resize("1").is_allowed() && resize("1500m").is_warned());
    resize("1500m").assert_warned("its node other has room for 1, so the kubelet defers the resize");
    resize("3").assert_warned("its node other allocates 2, so the resize is infeasible");
}

#[test]
fn outcomes_catch_a_never_that_a_new_node_runs() {
    let installed = Installed::new();
    let plane = &installed.plane;
    plane.api.create(&node("small", "4", "8Gi"));
    let replica = installed.serve(&["--pending-after=2s"]);
    let outcomes = |verdict: &str, outcome: &str, count| {
        replica
            .wait_for_metric(&format!("podfit_outcomes_total{{verdict=\"{verdict}\",outcome=\"{outcome}\"}}"), count);
    };
    installed.set_policy("mode: warn\n");
    let (early, dropped) = (pod("early", selecting("disktype", "nvme")), pod("dropped", pod_spec("64", "1Gi")));
    installed.wait_for(&early, "warned", Reply::is_warned);

    // No scheduler runs yet, so even the pod that fits stays Pending.
    let template = deployment("later", 1, selecting("disktype", "nvme"));
    [&early, &dropped, &template, &pod("plain", pod_spec("1", "1Gi"))]
        .into_iter()
        .for_each(|it| _ = plane.api.create(it));
    outcomes("fits", "pending", 1.0);
    outcomes("never", "pending", 3.0);
    plane.api.delete(&dropped);

    plane.api.create(&labelled(node("fast", "4", "8Gi"), "disktype", "nvme"));
    installed.wait_for(&pod("probe", selecting("disktype", "nvme")), "allowed", Reply::is_allowed);
    plane.start_scheduler();
    outcomes("never", "bound", 1.0);
    plane.start_controllers();
    outcomes("never", "bound", 2.0);
    outcomes("fits", "bound", 1.0);
    replica.wait_for_metric("podfit_wrong_denials_total{rule=\"node-selector\"}", 2.0);
    let logged = replica.logged("but was scheduled");
    assert_eq!((&logged[0]["name"], &logged[0]["rule"]), (&json!("early"), &json!("node-selector")));
    let event = eventually("the wrong verdict is an Event", || {
        plane.api.list("/api/v1/namespaces/default/events").into_iter().find(|event| event["reason"] == "WrongVerdict")
    });
    assert!(event["message"].as_str().unwrap().contains("[node-selector]"), "{event}");
}
