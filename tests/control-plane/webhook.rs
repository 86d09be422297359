//! What a deployer sees from `kubectl apply`.

use std::fs;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::harness::objects::{deployment, namespace, node, pod, pod_spec, with};
use crate::harness::{Kubelet, Plane, address, eventually, until};
use crate::installed::{Installed, Reply, labelled, running_on, selecting, text_of};

fn with_one_node() -> Installed {
    let installed = Installed::new();
    installed.plane.api.create(&labelled(node("small", "4", "8Gi"), "disktype", "ssd"));
    installed
}

fn within(namespace: &str, object: &Value) -> Value {
    with(object.clone(), json!({ "metadata": { "namespace": namespace } }))
}

#[test]
fn pod_is_allowed_warned_or_denied_and_a_dry_run_says_the_same() {
    let installed = with_one_node();
    let _replica = installed.serve(&[]);
    installed.plane.api.create(&running_on("small", "tenant", "2"));
    let (fits, waits) = (pod("fits", pod_spec("1", "2Gi")), pod("waits", pod_spec("3", "2Gi")));
    let never = pod("never", selecting("disktype", "sdd"));
    installed.wait_for(&waits, "warned", Reply::is_warned);

    let rehearsed = [&fits, &waits, &never].map(|pod| installed.dry_run(pod));
    let applied = [&never, &waits, &fits].map(|pod| installed.apply(pod));
    assert!(rehearsed.iter().eq(applied.iter().rev()), "{rehearsed:#?}\n{applied:#?}");
    let [denied, warned, allowed] = applied;
    assert_eq!(allowed, Reply::Allowed);
    warned.assert_warned("Pod default/waits will wait: spec.containers[0].resources.requests.cpu: ");
    for words in
        ["Error from server (Forbidden)", "spec.nodeSelector.disktype", "disktype=sdd", "fix: ", "podfit/ignore"]
    {
        denied.assert_denied(words);
    }
    assert!(!denied.text().contains("NodePool"), "{denied:?}");

    let causes = &installed.plane.api.try_create(&never).unwrap_err().status["details"]["causes"];
    assert_eq!(
        (&causes[0]["reason"], &causes[0]["field"]),
        (&json!("node-selector"), &json!("spec.nodeSelector.disktype"))
    );

    // Events are written in order, so one for a dry run would be there before the one that is awaited.
    let events = eventually("the warning is an Event", || {
        let events = installed.plane.api.list("/api/v1/namespaces/default/events");
        (!events.is_empty()).then_some(events)
    });
    let uid = &installed.plane.api.get(&address(&waits))["metadata"]["uid"];
    assert!(
        matches!(&events[..], [only] if only["involvedObject"]["uid"] == *uid && only["reason"] == "WillWait"),
        "{events:#?}"
    );
}

#[test]
fn answer_follows_a_node_joining_and_a_pod_binding_and_finishing() {
    let installed = with_one_node();
    let _replica = installed.serve(&[]);
    let (api, big) = (&installed.plane.api, pod("big", pod_spec("6", "1Gi")));
    installed.dry_run(&big).assert_denied("spec.containers[0].resources.requests.cpu");

    api.create(&node("large", "8", "16Gi"));
    installed.wait_for(&big, "allowed", Reply::is_allowed);

    let tenant = api.create(&pod("tenant", pod_spec("5", "1Gi")));
    installed.plane.start_scheduler();
    installed.wait_for(&big, "warned", Reply::is_warned);
    assert_eq!(api.get(&address(&tenant))["spec"]["nodeName"], "large");

    api.patch(&format!("{}/status", address(&tenant)), &json!({ "status": { "phase": "Succeeded" } }));
    installed.wait_for(&big, "allowed", Reply::is_allowed);
}

#[test]
fn denial_waits_for_a_node_that_is_on_its_way_into_the_cache() {
    let installed = with_one_node();
    let _replica = installed.serve(&["--denial-grace=1s"]);
    for round in 0..20 {
        let name = format!("fresh-{round}");
        installed.plane.api.create(&labelled(node(&name, "4", "8Gi"), "pool", &name));
        installed.plane.api.create(&pod(&name, selecting("pool", &name)));
    }
}

#[test]
fn mistyped_deployment_is_denied_but_changes_that_make_nothing_worse_go_through() {
    let installed = with_one_node();
    let _replica = installed.serve(&[]);
    installed.plane.start_controllers();
    let web = deployment("web", 3, selecting("disktype", "sdd"));
    installed.apply(&web).assert_denied("spec.template.spec.nodeSelector.disktype");

    installed.create_unchecked(&web);
    let kubectl = |args: &[&str]| Reply::from(installed.plane.kubectl(args, ""));
    kubectl(&["set", "image", "deployment/web", "app=registry.example/app:2"]).assert_admitted();
    until("the new ReplicaSet has made a pod", || {
        let pods = installed.plane.api.list("/api/v1/namespaces/default/pods");
        pods.iter().any(|pod| pod["spec"]["containers"][0]["image"] == "registry.example/app:2")
    });
    kubectl(&["patch", "deployment/web", "-p", r#"{"spec":{"replicas":1}}"#]).assert_admitted();
    kubectl(&["scale", "deployment/web", "--replicas=0"]).assert_admitted();

    assert_eq!(installed.apply(&deployment("api", 1, selecting("disktype", "ssd"))), Reply::Allowed);
    installed.apply(&deployment("api", 1, selecting("disktype", "sdd"))).assert_denied("disktype=sdd");
}

#[test]
fn rollout_that_would_deadlock_is_warned_and_one_that_finishes_is_not() {
    let installed = with_one_node();
    let _replica = installed.serve(&[]);
    installed.plane.start_controllers();
    installed.plane.start_scheduler();
    let _kubelet = Kubelet::start(&installed.plane.api);
    // podfit's own two pods land on the node too.
    let full = deployment("full", 2, pod_spec("1800m", "1Gi"));
    installed.apply(&full).assert_admitted();
    until("both replicas are ready", || installed.plane.api.get(&address(&full))["status"]["readyReplicas"] == 2);
    installed.wait_for(&pod("extra", pod_spec("1", "1Gi")), "warned", Reply::is_warned);

    let mut next = full.clone();
    next["spec"]["template"]["spec"]["containers"][0]["image"] = json!("registry.example/app:2");
    installed.dry_run(&next).assert_warned("[rollout-deadlock]");
    next["spec"]["strategy"] = json!({ "rollingUpdate": { "maxSurge": 0, "maxUnavailable": 1 } });
    assert_eq!(installed.dry_run(&next), Reply::Allowed);
}

#[test]
fn namespace_label_overrides_the_mode_and_the_policy_is_reloaded() {
    let installed = with_one_node();
    let _replica = installed.serve(&[]);
    let never = pod("never", selecting("disktype", "sdd"));
    for mode in ["enforce", "warn", "off"] {
        installed.plane.api.create(&labelled(namespace(mode), "podfit/mode", mode));
    }
    installed.wait_for(&within("warn", &never), "warned", Reply::is_warned).assert_warned("can never be scheduled");
    installed.wait_for(&within("off", &never), "allowed", Reply::is_allowed);
    assert_eq!(installed.dry_run(&within("kube-system", &never)), Reply::Allowed);
    installed.dry_run(&never).assert_denied("podfit/ignore");

    installed.set_policy("mode: warn\n");
    installed.wait_for(&never, "warned", Reply::is_warned);
    installed.dry_run(&within("enforce", &never)).assert_denied("disktype=sdd");
}

#[test]
fn audit_log_has_the_verdict_and_the_reason_for_an_exemption() {
    let [policy, log] = [(); 2].map(|()| NamedTempFile::new().unwrap());
    let rule = json!({ "level": "Metadata", "verbs": ["create"], "resources": [{ "resources": ["pods"] }] });
    fs::write(&policy, json!({ "apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [rule] }).to_string())
        .unwrap();
    let flags = [("policy-file", &policy), ("log-path", &log)];
    let flags = flags.map(|(flag, file)| format!("--audit-{flag}={}", file.path().display()));
    let installed = Installed::on(Plane::start_with(&[&flags[0], &flags[1]]));
    installed.plane.api.create(&node("small", "4", "8Gi"));
    let _replica = installed.serve(&[]);
    let annotations = |name: &str| {
        eventually("the request is in the audit log", || {
            let log = text_of(&log);
            let mut records = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
            records.find(|record| record["objectRef"]["name"] == name).map(|record| record["annotations"].clone())
        })
    };

    installed.apply(&pod("typo", selecting("disktype", "sdd"))).assert_denied("disktype=sdd");
    let denied = annotations("typo");
    for (key, value) in [("verdict", "never"), ("action", "deny"), ("rules", "node-selector")] {
        assert_eq!(denied[format!("validate.podfit.internal/{key}")], value, "{denied}");
    }
    installed.create_unchecked(&pod("exempt", selecting("disktype", "sdd")));
    assert_eq!(annotations("exempt")["validate.podfit.internal/exemption"], "podfit/ignore: a fixture");
}

#[test]
fn warning_names_no_pod_of_another_namespace() {
    let installed = with_one_node();
    let _replica = installed.serve(&[]);
    let api = &installed.plane.api;
    api.create(&namespace("payroll"));
    api.create(&within("payroll", &running_on("small", "layoffs", "4")));
    api.create(&json!({
        "apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": { "name": "urgent" }, "value": 1000,
    }));
    let urgent = pod("urgent", with(pod_spec("2", "1Gi"), json!({ "priorityClassName": "urgent" })));
    let warned = installed.wait_for(&urgent, "warned", Reply::is_warned);
    warned.assert_warned("[preemption]");
    assert!(!warned.text().contains("layoffs") && !warned.text().contains("payroll"), "{warned:?}");

    installed.set_policy("nameOtherNamespaces: true\n");
    installed.wait_for(&urgent, "told whom it preempts", |reply| reply.text().contains("layoffs"));
}
