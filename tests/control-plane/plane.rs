//! The harness itself: the other tests mean nothing if these fail.

use serde_json::json;

use crate::harness::objects::{deployment, node, pod, pod_spec};
use crate::harness::{Kubelet, Plane, Witness, until};

#[test]
fn deployment_becomes_available_and_outlives_an_api_server_restart() {
    let mut plane = Plane::start();
    plane.start_scheduler();
    plane.start_controllers();
    let _kubelet = Kubelet::start(&plane.api);
    plane.api.create(&node("small", "2", "4Gi"));
    plane.apply(&deployment("web", 3, pod_spec("1", "1Gi")).to_string()).ok();

    let path = "/apis/apps/v1/namespaces/default/deployments/web";
    until("two replicas are available", || plane.api.get(path)["status"]["availableReplicas"] == 2);
    plane.start_api_server();
    assert_eq!(plane.api.get(path)["status"]["availableReplicas"], 2);
}

#[test]
fn witness_sees_feasible_nodes_and_binds_only_on_request() {
    let (plane, witness) = (Plane::start(), Witness::start());
    plane.api.create(&node("small", "2", "4Gi"));
    plane.api.create(&node("large", "8", "4Gi"));
    let _scheduler = plane.scheduler(&witness.scheduler_config(), &["--secure-port=0"]);
    let ask = |pod| witness.answer(&plane.api, &plane.api.create(&pod));

    let held = ask(pod("held", pod_spec("4", "1Gi")));
    assert_eq!((held.feasible, held.bound_to), (vec!["large".to_owned()], None));
    let huge = ask(pod("huge", pod_spec("16", "1Gi")));
    assert_eq!(huge.message.as_deref(), Some("0/2 nodes are available: 2 Insufficient cpu."));
    let mut bound = pod("bound", pod_spec("4", "1Gi"));
    bound["metadata"]["annotations"] = json!({ Witness::LET_BIND: "" });
    assert_eq!(ask(bound).bound_to.as_deref(), Some("large"));
}

#[test]
fn service_account_is_held_to_rbac() {
    let plane = Plane::start();
    plane.kubectl(&["create", "serviceaccount", "nobody"], "").ok();
    let kubeconfig = plane.service_account_kubeconfig("default", "nobody");
    let refused = plane.kubectl(&["get", "nodes", &format!("--kubeconfig={}", kubeconfig.display())], "");
    assert!(refused.stderr.contains("\"system:serviceaccount:default:nobody\" cannot list"), "{refused:?}");
}
