//! Puts the cluster on a real control plane. Creating 190,000 objects through the API server would take most of a
//! run, so it admits one pod of each app, and copies of its answer go straight into etcd. So do the workloads.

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
        let admitted = |pod: &Value| {
            for own in [
                "/metadata/name",
                "/metadata/uid",
                "/metadata/labels",
                "/spec/nodeName",
                "/spec/volumes/0/name",
                "/status",
            ] {
                *last.pointer_mut(own).expect("a field of any pod") = pod.pointer(own).cloned().unwrap_or_default();
            }
            put(&last)
        };
        let puts: Value = cluster::workloads(app).map(|it| put(&it)).chain(replicas.iter().map(admitted)).collect();
        let written = etcd.post(format!("{}/v3/kv/txn", plane.etcd_url)).send(json!({ "success": puts }).to_string());
        written.and_then(|answer| answer.into_body().read_to_vec()).expect("etcd stores the app");
    }
    let cached = format!("{}/{}?resourceVersion=0", collection(&last), text(&last, "/metadata/name"));
    until("the API server has every pod in its cache", || api.call("GET", &cached, None).is_ok());
}

fn put(object: &Value) -> Value {
    let [kind, namespace, name] = ["/kind", "/metadata/namespace", "/metadata/name"].map(|field| text(object, field));
    let key = format!("/registry/{}s/{namespace}/{name}", kind.to_lowercase());
    json!({ "requestPut": { "key": BASE64_STANDARD.encode(key), "value": BASE64_STANDARD.encode(object.to_string()) } })
}

fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).expect("a name")
}
