use super::*;

#[test]
fn pods_of_one_owner_are_folded_and_the_fix_is_to_its_template() {
    let scene = Scene::of([deployed("web", &["", "", ""], &on_disk("sdd")), pod("runs", "a-1", &plain("1"))]);
    let result = only(&scene.json("why").exits(1));
    assert_eq!(
        (&result["kind"], &result["name"], &result["verdict"]),
        (&json!("Deployment"), &json!("web"), &json!("never"))
    );
    assert_eq!(result["pending"][0]["pods"], json!(["web-5d8f-0", "web-5d8f-1", "web-5d8f-2"]));
    let patch = json!([{ "op": "replace", "path": "/spec/template/spec/nodeSelector/disk", "value": "ssd" }]);
    assert_eq!(finding(&result, "node-selector")["patch"], patch);
}

#[test]
fn funnel_and_nearest_misses_show_where_the_nodes_go() {
    let cordoned = with(node("c-1"), json!({ "spec": { "unschedulable": true } }));
    let slow = with(node("c-2"), json!({ "metadata": { "labels": { "disk": "hdd" } } }));
    let busy = [pod("db", "a-1", &plain("3")), pod("cache", "a-1", &plain("200m")), pod("batch", "b-1", &plain("4"))];
    let run = Scene::of([cordoned, slow, list(busy), pod("web", "", &on_disk("ssd"))]).json("why web").exits(0);
    let expected = json!([{
        "pods": ["web"],
        "funnel": [
            { "constraint": "all nodes", "left": 4, "ruledOut": 0 },
            { "constraint": "cordons", "left": 3, "ruledOut": 1 },
            { "constraint": "node selector", "left": 2, "ruledOut": 1 },
            { "constraint": "cpu", "left": 0, "ruledOut": 2 },
        ],
        "nearestMisses": [
            { "node": "a-1", "reasons": ["lacks 200m cpu; default/db (3) and default/cache (200m) hold the most there"] },
            { "node": "b-1", "reasons": ["lacks 1 cpu; default/batch (4) holds the most there"] },
            { "node": "c-1", "reasons": ["is cordoned"] },
        ],
    }]);
    assert_eq!(only(&run)["pending"], expected);
}

#[test]
fn pod_that_admission_changed_is_judged_as_it_is() {
    let mut injected = on_disk("sdd");
    injected["containers"].as_array_mut().unwrap().insert(0, json!({ "name": "proxy", "image": "proxy" }));
    let result = only(&Scene::of([deployed_as("web", &[""], &on_disk("sdd"), &injected)]).json("why"));
    assert_eq!(finding(&result, "node-selector")["patch"][0]["path"], "/spec/template/spec/nodeSelector/disk");
    says(&result, "assumed-change", "differ from its template");
}

#[test]
fn template_that_is_already_mended_gets_no_fix() {
    let result = only(&Scene::of([deployed_as("web", &[""], &on_disk("ssd"), &on_disk("sdd"))]).json("why"));
    assert_eq!((&result["verdict"], &finding(&result, "node-selector")["patch"]), (&json!("never"), &Value::Null));
}

#[test]
fn pod_that_fits_is_told_what_else_holds_it() {
    let waiting = |reason| json!({ "name": "app", "state": { "waiting": { "reason": reason } } });
    let tried = json!({ "type": "PodScheduled", "status": "False", "reason": "Unschedulable" });
    for (node, spec, status, rule, words) in [
        (
            "",
            json!({ "schedulingGates": [{ "name": "example.com/quota" }] }),
            json!({}),
            "cannot-tell",
            "example.com/quota",
        ),
        ("", json!({ "schedulerName": "yunikorn" }), json!({}), "cannot-tell", "yunikorn"),
        ("", json!({}), json!({ "nominatedNodeName": "a-1" }), "not-started", "nominated to a-1"),
        ("", json!({}), json!({}), "not-started", "has not tried it yet"),
        ("", json!({}), json!({ "conditions": [tried] }), "not-started", "when the scheduler last tried"),
        (
            "a-1",
            json!({}),
            json!({ "containerStatuses": [waiting("ImagePullBackOff")] }),
            "not-started",
            "ImagePullBackOff",
        ),
        (
            "a-1",
            json!({}),
            json!({ "containerStatuses": [waiting("PodInitializing")] }),
            "not-started",
            "init container",
        ),
        ("z-9", json!({}), json!({}), "not-started", "no such node"),
    ] {
        let held = with(
            pod("web", node, &with(plain("1"), spec)),
            json!({ "status": with(status, json!({ "phase": "Pending" })) }),
        );
        says(&only(&Scene::of([held]).json("why").exits(0)), rule, words);
    }
}

#[test]
fn pods_of_one_owner_with_different_causes_keep_them_apart() {
    let member = |name: &str, claim| owned_by("StatefulSet", "db", pod(name, "", &mounting(claim)));
    let scene = Scene::of([storage("far", "z"), member("db-0", "far"), member("db-1", "missing")]);
    let result = only(&scene.json("why sts/db"));
    assert_eq!((&result["verdict"], &result["replicas"]), (&json!("never"), &json!({ "wanted": 2, "fit": 0 })));
    assert_eq!(result["pending"].as_array().unwrap().len(), 2);
    assert!(result["findings"].to_string().contains("missing"), "{result:#}");
}

#[test]
fn target_takes_the_spellings_of_kubectl() {
    let scene = Scene::of([deployed("web", &["", "a-1"], &on_disk("sdd")), pod("other", "", &plain("9"))]);
    for target in
        ["deployment/web", "deploy/web", "Deployments.apps/web", "rs/web-5d8f", "web-5d8f-0", "pod/web-5d8f-0"]
    {
        assert_eq!(scene.json(&format!("why {target}")).verdicts(), ["web never"], "{target}");
    }
    assert_eq!(scene.text("why web-5d8f-1").exits(0).stdout, "it has no Pending pod\n");
    scene.text("why deploy/wbe").refuses("did you mean web?");
    scene.text("why deploy/web -n shop").refuses("there is one with -n default");
    scene.text("why web").refuses("did you mean deployment/web?");
    scene.text("why deploy/").refuses("such as deployment/web");
}

#[test]
fn workload_that_quota_leaves_without_pods_is_explained() {
    let scene = Scene::of([workload("Deployment", "web", 2, &plain("1")), quota(0, 0)]);
    says(&only(&scene.json("why deployment/web")), "quota", "team");
}

#[test]
fn namespace_flags_choose_what_is_listed() {
    let scene = Scene::of([with(pod("web", "", &plain("9")), json!({ "metadata": { "namespace": "shop" } }))]);
    let run = scene.text("why").exits(0);
    assert!(run.stdout == "no pod is Pending\n" && run.stderr.contains("-A shows all"), "{run:#?}");
    assert!(scene.text("why -n shpo").stderr.contains("no namespace shpo; did you mean shop?"));
    for flags in ["-n shop", "-A", "-n other -A"] {
        assert_eq!(scene.json(&format!("why {flags}")).verdicts(), ["web never"]);
    }
}

#[test]
fn names_from_the_cluster_cannot_steer_the_terminal() {
    let scene = Scene::of([
        pod("db\u{1b}[2J", "a-1", &plain("4")),
        pod("web\u{1b}[2J", "", &spec("1", json!({ "nodeSelector": { ZONE: "a" } }))),
    ]);
    let text = scene.text("why").stdout;
    assert!(text.contains("db\\u{1b}") && !text.contains('\u{1b}'), "{text}");
}

#[test]
fn no_node_is_a_near_miss_for_a_pod_whose_claim_is_missing() {
    let tainted = with(node("c-1"), json!({ "spec": { "taints": [{ "key": "dedicated", "effect": "NoSchedule" }] } }));
    let result = only(&Scene::of([tainted, storage("other", "a"), pod("db", "", &mounting("data"))]).json("why"));
    assert_eq!(result["pending"][0]["nearestMisses"], json!([]));
}
