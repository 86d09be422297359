//! Puts the cluster on a real control plane. Creating 150,000 pods through the API server would take most
//! of a run, so it admits one pod of each app, and copies of its answer go straight into etcd.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::cluster::{self, Shape};
use crate::harness::{Plane, collection, until};

pub fn fill(plane: &Plane, shape: Shape) {
    let api = &plane.api;
    for object in cluster::namespaces().chain(shape.each_node()) {
        api.create(&object);
    }
    let etcd: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let mut last = Value::Null;
    for app in 0..shape.apps() {
        let replicas: Vec<_> = shape.replicas(app).collect();
        let dry_run = format!("{}?dryRun=All", collection(&replicas[0]));
        last = api.call("POST", &dry_run, Some(&replicas[0])).expect("the pod is admitted");
        let put = |(replica, pod): (usize, &Value)| {
            last["metadata"]["name"] = pod["metadata"]["name"].clone();
            last["metadata"]["uid"] = json!(format!("{app:08x}-0000-4000-8000-{replica:012x}"));
            last["spec"]["nodeName"] = pod["spec"]["nodeName"].clone();
            let key = format!("/registry/pods/{}/{}", meta(pod, "namespace"), meta(pod, "name"));
            json!({ "requestPut": { "key": BASE64_STANDARD.encode(key), "value": BASE64_STANDARD.encode(last.to_string()) } })
        };
        let puts: Value = replicas.iter().enumerate().map(put).collect();
        let written = etcd.post(format!("{}/v3/kv/txn", plane.etcd_url)).send(json!({ "success": puts }).to_string());
        written.and_then(|answer| answer.into_body().read_to_vec()).expect("etcd stores the pods");
    }
    let cached = format!("{}/{}?resourceVersion=0", collection(&last), meta(&last, "name"));
    until("the API server has every pod in its cache", || api.call("GET", &cached, None).is_ok());
}

fn meta<'a>(pod: &'a Value, field: &str) -> &'a str {
    pod["metadata"][field].as_str().expect("a pod's name")
}
