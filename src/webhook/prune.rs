//! Reads the object of a review without the fields that no judgement looks at. They are most of it.

use serde::de::Error;
use serde_json::{Map, Value};

use crate::watch::Pruned;

/// The most memory for the tree of one object. That holds some 5,000 mappings, beside those of any long `env`.
const MAX_TREE_BYTES: usize = 4 << 20;

const POD: Pruned = Pruned { unread: &["status"], within: &[("metadata", Pruned::METADATA), ("spec", POD_SPEC)] };
const POD_SPEC: Pruned = Pruned { unread: &[], within: &[("containers", CONTAINER), ("initContainers", CONTAINER)] };
const CONTAINER: Pruned = Pruned {
    unread: &[
        "args",
        "command",
        "env",
        "envFrom",
        "imagePullPolicy",
        "lifecycle",
        "livenessProbe",
        "readinessProbe",
        "securityContext",
        "startupProbe",
        "terminationMessagePath",
        "terminationMessagePolicy",
        "volumeMounts",
    ],
    within: &[],
};

/// `None` if what is left is still too large.
pub fn read(json: &str, is_pod: bool) -> serde_json::Result<Option<Map<String, Value>>> {
    let pruned = if is_pod { POD } else { Pruned::WORKLOAD };
    match pruned.read(&mut serde_json::Deserializer::from_str(json), MAX_TREE_BYTES)? {
        Some(Value::Object(object)) => Ok(Some(object)),
        Some(_) => Err(Error::custom("it is not a JSON object")),
        None => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn pod_loses_its_env_and_template_keeps_it() {
        let container = json!({ "name": "app", "env": [{ "name": "TOKEN" }], "ports": [{ "hostPort": 80 }] });
        let metadata = json!({ "name": "web", "managedFields": [{}] });
        let pod = json!({ "metadata": metadata, "spec": { "containers": [container], "initContainers": null } });
        let kept = json!({ "containers": [{ "name": "app", "ports": [{ "hostPort": 80 }] }], "initContainers": null });
        let lean = |object: &Value, is_pod| Value::from(read(&object.to_string(), is_pod).unwrap().unwrap());
        assert_eq!(lean(&pod, true), json!({ "metadata": { "name": "web" }, "spec": kept }));

        let spec = json!({ "template": { "spec": { "containers": [container] } } });
        let deployment = json!({ "metadata": metadata, "spec": spec });
        assert_eq!(lean(&deployment, false), json!({ "metadata": { "name": "web" }, "spec": spec }));
    }

    #[test]
    fn object_must_be_a_mapping() {
        assert!(["[]", "7", r#"{"metadata": "web"}"#].iter().all(|json| read(json, true).is_err()));
    }
}
