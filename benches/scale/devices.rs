//! Resource claims on 500 nodes of 8 GPUs: the engine in process, beside kube-scheduler's own clock.

use podfit::bench::Engine;
use serde_json::{Value, json};

use crate::harness::Plane;
use crate::harness::objects::{node, pod, pod_spec, with};
use crate::measure::{heading, speed_up, time};
use crate::real::time_scheduler;

const NODES: usize = 500;
const GPUS: usize = 8;
const DRIVER: &str = "gpu.example.com";

/// The name, the count, a condition on the attributes, the verdict, and how often kube-scheduler is asked.
/// It tries every order of the seven GPUs, which takes it most of a minute.
const CLAIMS: [(&str, usize, &str, &str, usize); 3] = [
    ("one-gpu", 1, "model == 'H100'", "fits", 10),
    ("none-match", 1, "model == 'B200'", "never", 10),
    ("eight-of-seven", 8, "index < 7", "never", 1),
];

pub fn run() {
    let (plane, mut engine) = (Plane::start(), Engine::default());
    for object in objects() {
        plane.api.create(&object);
        engine.put(&object);
    }
    let claiming = |name| {
        pod(
            name,
            with(pod_spec("1", "1Gi"), json!({ "resourceClaims": [{ "name": "gpus", "resourceClaimName": name }] })),
        )
    };
    let (_, _, scheduler) = time_scheduler(&plane, CLAIMS.map(|(name, .., rounds)| (name, claiming(name), rounds)));
    drop(plane);

    heading("A verdict on a claim, on 500 nodes of 8 GPUs", "podfit", "kube-scheduler");
    for (name, _, _, verdict, _) in CLAIMS {
        let probe = claiming(name);
        let decide = engine.prepare(&probe);
        assert_eq!(decide(), (verdict, scheduler[name].feasible), "podfit and kube-scheduler differ on {name}");
        speed_up(&format!("{name}: {verdict}"), time(&decide), Some(scheduler[name].filtering), 200.0);
    }
}

fn objects() -> Vec<Value> {
    let object = |kind: &str, name: &str, spec: Value| json!({ "apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": { "name": name }, "spec": spec });
    let selectors = |expression: String| json!([{ "cel": { "expression": expression } }]);
    let of_class = format!("device.driver == '{DRIVER}' && device.attributes['{DRIVER}'].type == 'gpu'");
    let mut objects = vec![object("DeviceClass", "gpu", json!({ "selectors": selectors(of_class) }))];
    for name in (0..NODES).map(|index| format!("node-{index}")) {
        let devices: Value = (0..GPUS).map(|index| gpu(&name, index)).collect();
        let pool = json!({ "name": name, "resourceSliceCount": 1 });
        objects.push(node(&name, "96", "1Ti"));
        objects.push(object(
            "ResourceSlice",
            &name,
            json!({ "driver": DRIVER, "nodeName": name, "pool": pool, "devices": devices }),
        ));
    }
    for (name, count, condition, ..) in CLAIMS {
        let selectors = selectors(format!("device.attributes['{DRIVER}'].{condition}"));
        let request =
            json!({ "name": "gpu", "exactly": { "deviceClassName": "gpu", "count": count, "selectors": selectors } });
        objects.push(object("ResourceClaim", name, json!({ "devices": { "requests": [request] } })));
    }
    objects
}

/// With as many attributes as a real driver publishes, and a UUID that sets each apart.
fn gpu(node: &str, index: usize) -> Value {
    let attributes = json!({
        "type": { "string": "gpu" },
        "model": { "string": "H100" },
        "architecture": { "string": "Hopper" },
        "index": { "int": index },
        "uuid": { "string": format!("GPU-{node}-{index}") },
        "driverVersion": { "version": "580.65.6" },
        "computeCapability": { "version": "9.0.0" },
        "resource.kubernetes.io/pcieRoot": { "string": format!("pci0000:{}", index / 2) },
    });
    json!({ "name": format!("gpu-{index}"), "attributes": attributes, "capacity": { "memory": { "value": "80Gi" } } })
}
