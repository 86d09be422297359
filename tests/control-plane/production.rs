//! Faults of the API server, of RBAC and of podfit itself.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::objects::{HOSTNAME, deployment, node, pod, pod_spec, with};
use crate::harness::{Plane, address, eventually, until};
use crate::install::{kustomize, objects};
use crate::installed::{Installed, Load, Reply, impossible, labelled, running_on, selecting, shipped, text_of};

const NODES_STALE: &str = "podfit_cache_stale{kind=\"Node\"}";

#[test]
fn after_an_api_server_crash_and_a_compaction_its_answers_equal_a_fresh_starts() {
    // With no watch cache, history comes from etcd alone, so it is the compaction that ends the watches.
    let mut installed = Installed::on(Plane::start_with(&["--watch-cache=false", "--etcd-compaction-interval=1s"]));
    // A fresh start cannot know of departed nodes.
    installed.set_policy("rememberNodesFor: 0s\n");
    let api = installed.plane.api.clone();
    let pool = |name: &str| labelled(node(name, "4", "8Gi"), "pool", name);
    ["gone", "freed", "filled", "tainted"].iter().for_each(|name| _ = api.create(&pool(name)));
    let recovered = installed.serve(&["--stale-after=12s"]);
    let tenant = api.create(&running_on("freed", "old-tenant", "4"));
    let probes = ["gone", "freed", "filled", "tainted", "added"].map(|name| pod(name, selecting("pool", name)));
    installed.wait_for(&probes[1], "warned", Reply::is_warned);
    let before = probes.each_ref().map(|probe| installed.dry_run(probe));

    installed.plane.stop_api_server();
    recovered.wait_for_metric(NODES_STALE, 1.0);
    assert_eq!(recovered.verdict(&probes[4]), ("unknown".to_owned(), true));
    assert!(recovered.admin("/readyz").is_some());
    assert!(recovered.metric("podfit_watch_errors_total{kind=\"Node\"}") > Some(0.0));

    recovered.signal(Signal::STOP);
    installed.plane.start_api_server();
    api.delete(&pool("gone"));
    api.delete(&tenant);
    api.create(&pool("added"));
    // The webhook, which is paused, is not called for this namespace.
    api.create(&with(running_on("filled", "new-tenant", "4"), json!({ "metadata": { "namespace": "kube-system" } })));
    let taints = json!({ "spec": { "taints": [{ "key": "dedicated", "value": "db", "effect": "NoSchedule" }] } });
    let version = api.patch(&address(&pool("tainted")), &taints)["metadata"]["resourceVersion"].clone();
    let history = format!("/api/v1/nodes?resourceVersionMatch=Exact&resourceVersion={}", version.as_str().unwrap());
    until("etcd has compacted the changes", || {
        api.call("GET", &history, None).is_err_and(|refusal| refusal.code == 410)
    });
    recovered.signal(Signal::CONT);

    until("every kind is current again", || {
        let page = recovered.admin("/metrics").unwrap_or_default();
        page.lines().filter(|line| line.starts_with("podfit_cache_stale{")).all(|line| line.ends_with(" 0"))
    });
    let kinds: [fn(&Reply) -> bool; 5] =
        [Reply::is_denied, Reply::is_allowed, Reply::is_warned, Reply::is_denied, Reply::is_allowed];
    let after: Vec<Reply> =
        probes.iter().zip(kinds).map(|(probe, kind)| installed.wait_for(probe, "answered anew", kind)).collect();
    assert!(before.iter().zip(&after).all(|(before, after)| before != after), "{before:#?}");

    drop(recovered);
    let _fresh = installed.serve(&[]);
    assert_eq!(after, probes.each_ref().map(|probe| installed.dry_run(probe)));
}

#[test]
fn forbidden_kind_is_named_and_spoils_only_the_verdicts_that_need_it() {
    const ROLE: &str = "/apis/rbac.authorization.k8s.io/v1/clusterroles/podfit";
    const FORBIDDEN: &str = "podfit_cache_forbidden{kind=\"PersistentVolumeClaim\"}";
    let installed = Installed::new();
    let api = &installed.plane.api;
    api.create(&node("general", "4", "8Gi"));
    let rules = api.get(ROLE)["rules"].clone();
    let fewer: Value = serde_json::from_str(&rules.to_string().replace("persistentvolumeclaims", "nothing")).unwrap();
    api.patch(ROLE, &json!({ "rules": fewer }));
    until("the role has changed", || {
        let ask = ["auth", "can-i", "list", "persistentvolumeclaims", "--as=system:serviceaccount:podfit:podfit"];
        installed.plane.kubectl(&ask, "").stdout.trim() == "no"
    });

    let replica = installed.serve(&[]);
    assert_eq!(replica.metric(FORBIDDEN), Some(1.0));
    let complaints =
        eventually("the log names the kind", || Some(replica.logged("cannot list")).filter(|all| !all.is_empty()));
    assert!(complaints.iter().all(|record| record["kind"] == "PersistentVolumeClaim"), "{complaints:#?}");

    let volumes = json!({ "volumes": [{ "name": "data", "persistentVolumeClaim": { "claimName": "data" } }] });
    let stateful = pod("stateful", with(pod_spec("1", "1Gi"), volumes));
    installed.dry_run(&stateful).assert_admitted();
    assert!(!installed.dry_run(&stateful).text().contains("will wait"));
    let unknown = |action| replica.metric(&format!("podfit_reviews_total{{verdict=\"unknown\",action=\"{action}\"}}"));
    assert_eq!(unknown("allow").unwrap() + unknown("warn").unwrap(), 2.0);
    assert_eq!(installed.dry_run(&pod("plain", pod_spec("1", "1Gi"))), Reply::Allowed);
    installed.dry_run(&pod("typo", selecting("disktype", "sdd"))).assert_denied("disktype=sdd");

    api.patch(ROLE, &json!({ "rules": rules }));
    replica.wait_for_metric(FORBIDDEN, 0.0);
    installed.dry_run(&stateful).assert_warned("will wait");
}

#[test]
fn killed_podfit_blocks_no_deploy() {
    let installed = Installed::new();
    let mut replica = installed.serve(&[]);
    installed.plane.start_controllers();
    let objects = objects(&installed.plane, &kustomize("manifests"));
    let webhook = &objects["ValidatingWebhookConfiguration/podfit"]["webhooks"][0];
    for field in ["failurePolicy", "timeoutSeconds"] {
        installed.patch_webhook(&json!({ field: webhook[field] }));
    }
    // A process that hangs is worse than one that is dead: each call has to time out.
    replica.signal(Signal::STOP);
    installed.wait_for(&impossible(), "allowed", Reply::is_allowed);
    replica.signal(Signal::KILL);
    replica.process.wait();

    assert_eq!(installed.apply(&deployment("web", 2, pod_spec("1", "1Gi"))), Reply::Allowed);
    until("the pods are made", || installed.plane.api.list("/api/v1/namespaces/default/pods").len() == 2);

    // The alert for this rests on a metric of the API server's.
    let series = "apiserver_admission_webhook_fail_open_count{name=\"validate.podfit.internal\"";
    assert!(text_of(shipped("manifests/alerts.yaml")).contains(series));
    assert!(installed.plane.api.get("/metrics").as_str().unwrap().contains(series));
}

#[test]
fn long_list_is_read_whole_and_a_page_at_a_time() {
    // One more than a page holds.
    const NODES: usize = 501;
    let installed = Installed::new();
    (0..NODES).for_each(|n| _ = installed.plane.api.create(&node(&format!("node-{n:03}"), "4", "8Gi")));
    let lists = || -> u32 {
        let page = installed.plane.api.get("/metrics");
        let words = ["apiserver_request_total{", "resource=\"nodes\"", "verb=\"LIST\""];
        let series = page.as_str().unwrap().lines().filter(|line| words.iter().all(|word| line.contains(word)));
        series.map(|line| line.rsplit_once(' ').unwrap().1.parse::<u32>().unwrap()).sum()
    };
    let before = lists();
    let replica = installed.serve(&[]);
    replica.wait_for_metric("podfit_cache_objects{kind=\"Node\"}", NODES as f64);
    assert!(lists() >= before + 2);
    assert_eq!(installed.dry_run(&pod("last", selecting(HOSTNAME, "node-500"))), Reply::Allowed);
}

#[test]
fn sigterm_under_load_drops_no_request() {
    let installed = Installed::new();
    let (mut old, new) = (installed.serve(&["--drain-delay=10s"]), installed.spawn(&[]));
    new.wait_until_ready();
    let load = Load::start(&installed.plane.api);

    // The kubelet signals first, and the Service learns of it a little later.
    old.process.terminate();
    until("the old replica is not ready", || old.admin("/readyz").is_none());
    load.wait_for_more();
    installed.set_endpoints(&[&new]);
    assert!(old.process.wait().success());
    load.assert_none_failed();
    assert!(new.metric("podfit_reviews_total{verdict=\"never\",action=\"deny\"}") > Some(0.0));
}
