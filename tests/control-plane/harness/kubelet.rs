//! A kubelet's part in a pod's life: bound pods become ready, and deleted ones go.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde_json::{Value, json};

use super::{Api, address};

const PAUSE: Duration = Duration::from_millis(50);

/// Stands in for the kubelets of all nodes, until it is dropped.
#[must_use = "dropping the kubelet stops it"]
pub struct Kubelet {
    running: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Kubelet {
    pub fn start(api: &Api) -> Self {
        let (api, (stop, stopped)) = (api.clone(), mpsc::channel());
        let thread = thread::spawn(move || {
            while stopped.recv_timeout(PAUSE) == Err(RecvTimeoutError::Timeout) {
                Self::sync(&api);
            }
        });
        Self { running: Some((stop, thread)) }
    }

    /// One pass over all pods. Errors are passed over: a pod may go, or the API server restart, at any time.
    fn sync(api: &Api) {
        let Ok(mut list) = api.call("GET", "/api/v1/pods?fieldSelector=spec.nodeName!%3D", None) else { return };
        for pod in list["items"].as_array_mut().into_iter().flatten() {
            json_patch::merge(pod, &json!({ "apiVersion": "v1", "kind": "Pod" }));
            // The uid keeps a late write off a StatefulSet's next pod of the same name.
            let uid = &pod["metadata"]["uid"];
            if pod["metadata"].get("deletionTimestamp").is_some() {
                let options = json!({ "gracePeriodSeconds": 0, "preconditions": { "uid": uid } });
                let _ = api.call("DELETE", &address(pod), Some(&options));
            } else if pod["status"]["phase"] == "Pending" {
                let patch = json!({ "metadata": { "uid": uid }, "status": ready(pod) });
                let _ = api.call("PATCH", &format!("{}/status", address(pod)), Some(&patch));
            }
        }
    }
}

impl Drop for Kubelet {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

fn ready(pod: &Value) -> Value {
    let since = &pod["metadata"]["creationTimestamp"];
    let condition = |name| json!({ "type": name, "status": "True", "lastTransitionTime": since });
    json!({ "phase": "Running", "startTime": since, "conditions": [condition("PodScheduled"), condition("Ready")] })
}
