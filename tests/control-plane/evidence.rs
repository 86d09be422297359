//! Writes a failing case down as YAML that `podfit lint` reads.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::harness::Plane;
use crate::harness::objects::list;

/// The collections that the generators fill.
const COLLECTIONS: &[(&str, &str)] = &[
    ("Namespace", "/api/v1/namespaces"),
    ("Node", "/api/v1/nodes"),
    ("Pod", "/api/v1/pods"),
    ("Service", "/api/v1/services"),
    ("LimitRange", "/api/v1/limitranges"),
    ("ResourceQuota", "/api/v1/resourcequotas"),
    ("PersistentVolume", "/api/v1/persistentvolumes"),
    ("PersistentVolumeClaim", "/api/v1/persistentvolumeclaims"),
    ("ReplicationController", "/api/v1/replicationcontrollers"),
    ("Deployment", "/apis/apps/v1/deployments"),
    ("ReplicaSet", "/apis/apps/v1/replicasets"),
    ("StatefulSet", "/apis/apps/v1/statefulsets"),
    ("DaemonSet", "/apis/apps/v1/daemonsets"),
    ("PodDisruptionBudget", "/apis/policy/v1/poddisruptionbudgets"),
    ("PriorityClass", "/apis/scheduling.k8s.io/v1/priorityclasses"),
    ("RuntimeClass", "/apis/node.k8s.io/v1/runtimeclasses"),
    ("StorageClass", "/apis/storage.k8s.io/v1/storageclasses"),
    ("CSIDriver", "/apis/storage.k8s.io/v1/csidrivers"),
    ("CSINode", "/apis/storage.k8s.io/v1/csinodes"),
    ("CSIStorageCapacity", "/apis/storage.k8s.io/v1/csistoragecapacities"),
    ("VolumeAttachment", "/apis/storage.k8s.io/v1/volumeattachments"),
];

/// The cluster as the API server has stored it, in one `List`.
pub fn dump(plane: &Plane) -> Value {
    let mut items: Vec<Value> = COLLECTIONS.iter().flat_map(|(_, path)| plane.api.list(path)).collect();
    for item in &mut items {
        json_patch::merge(item, &json!({ "metadata": { "managedFields": null } }));
    }
    list(&items)
}

/// A dump under a snapshot's header, which tells podfit the server's version and that nothing is left out.
pub fn dump_with_header(plane: &Plane) -> Value {
    let kinds: Vec<&str> = COLLECTIONS.iter().map(|(kind, _)| *kind).collect();
    let mut dump = dump(plane);
    dump["podfit"] =
        json!({ "format": 1, "takenAt": "2025-01-01T00:00:00Z", "serverVersion": plane.version(), "kinds": kinds });
    dump
}

/// Saves `cluster.yaml` and `input.yaml` under `target/tmp`, and gives the folder.
pub fn save(name: &str, cluster: &Value, input: &Value) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    fs::create_dir_all(&folder).expect("a folder for the case");
    for (file, value) in [("cluster.yaml", cluster), ("input.yaml", input)] {
        fs::write(folder.join(file), yaml(value)).expect("a file for the case");
    }
    folder
}

/// Block style down to the values that fit a line, which stay JSON so that nothing needs YAML's quoting rules.
pub fn yaml(value: &Value) -> String {
    const WIDTH: usize = 100;
    let entry = |lead: String, value: &Value| match value.to_string() {
        line if line.len() <= WIDTH || value.is_string() => format!("{lead} {line}\n"),
        _ => yaml(value).lines().fold(lead + "\n", |text, line| text + "  " + line + "\n"),
    };
    match value {
        Value::Object(fields) => fields.iter().map(|(key, value)| entry(format!("{key}:"), value)).collect(),
        Value::Array(items) => items.iter().map(|item| entry("-".to_owned(), item)).collect(),
        scalar => format!("{scalar}\n"),
    }
}
