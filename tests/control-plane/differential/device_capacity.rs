//! `capacity` for a Deployment with a claim template, against the real controllers and scheduler.

use std::process::Command;

use serde_json::{Value, json};

use super::devices;
use crate::harness::objects::{deployment, node, pod_spec, with};
use crate::harness::{Plane, Process, eventually, kube_program};

const REPLICAS: usize = 12;

#[test]
fn capacity_counts_the_replicas_that_get_devices() {
    let plane = Plane::start();
    let object = |kind: &str, name: &str, spec: Value| {
        plane.api.create(
            &json!({ "apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": { "name": name }, "spec": spec }),
        );
    };
    devices::classes(false).iter().for_each(|class| _ = plane.api.create(class));
    // Pairs on one NUMA node: two, one, none, and three of which cpu leaves room for two.
    for (name, cpu, numa) in
        [("a", "16", &[0, 0, 1, 1, 1][..]), ("b", "16", &[0, 1, 0]), ("c", "16", &[0, 1]), ("d", "2", &[0; 6])]
    {
        plane.api.create(&node(name, cpu, "64Gi"));
        let gpu = |(index, numa)| json!({ "name": format!("gpu-{index}"), "attributes": { "numa": { "int": numa } } });
        let (devices, pool) =
            (Value::from_iter(numa.iter().enumerate().map(gpu)), json!({ "name": name, "resourceSliceCount": 1 }));
        object(
            "ResourceSlice",
            name,
            json!({ "driver": "gpu.example.com", "nodeName": name, "pool": pool, "devices": devices }),
        );
    }
    let requests = json!([{ "name": "gpus", "exactly": { "deviceClassName": "gpu", "count": 2 } }]);
    let claim = json!({ "requests": requests, "constraints": [{ "matchAttribute": "gpu.example.com/numa" }] });
    object("ResourceClaimTemplate", "pair", json!({ "spec": { "devices": claim } }));
    let claims = json!({ "resourceClaims": [{ "name": "gpus", "resourceClaimTemplateName": "pair" }] });
    let trainer = deployment("trainer", REPLICAS, with(pod_spec("1", "1Gi"), claims));
    let report = plane.podfit(&["capacity", "--live", "--format", "json", "-"], &trainer.to_string()).json();
    let predicted = report["results"][0]["capacity"]["more"].clone();

    plane.start_scheduler();
    let mut controllers = Command::new(kube_program("kube-controller-manager"));
    controllers.arg("--kubeconfig").arg(plane.kubeconfig()).args(["--leader-elect=false", "--secure-port=0"]);
    let _controllers = Process::spawn(controllers.arg("--controllers=deployment,replicaset,resourceclaim-controller"));
    plane.api.create(&trainer);
    let bound = eventually("the scheduler has tried every replica", || {
        let pods = plane.api.list("/api/v1/namespaces/default/pods");
        let is_refused = |pod: &&Value| {
            pod["status"]["conditions"][0]["message"].as_str().is_some_and(|it| it.contains("cannot allocate"))
        };
        let bound = pods.iter().filter(|pod| pod["spec"].get("nodeName").is_some()).count();
        (bound + pods.iter().filter(is_refused).count() == REPLICAS).then_some(bound)
    });
    assert_eq!((predicted, bound), (json!(bound), 5));
}
