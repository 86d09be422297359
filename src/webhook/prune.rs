//! Reads the object of a review without the fields that no judgement looks at. They are most of it.

use std::fmt;

use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

/// What to leave out of a mapping, or of each mapping in a list.
#[derive(Clone, Copy)]
struct Pruned {
    unread: &'static [&'static str],
    within: &'static [(&'static str, Pruned)],
}

const METADATA: Pruned = Pruned { unread: &["managedFields"], within: &[] };

/// A template is kept whole, since a change to any field of it starts a rollout.
const WORKLOAD: Pruned = Pruned { unread: &[], within: &[("metadata", METADATA)] };

const POD: Pruned = Pruned { unread: &["status"], within: &[("metadata", METADATA), ("spec", POD_SPEC)] };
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

pub fn read(json: &str, is_pod: bool) -> serde_json::Result<Map<String, Value>> {
    let lean = if is_pod { POD } else { WORKLOAD };
    match lean.deserialize(&mut serde_json::Deserializer::from_str(json))? {
        Value::Object(object) => Ok(object),
        _ => Err(Error::custom("it is not a JSON object")),
    }
}

impl<'de> DeserializeSeed<'de> for Pruned {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Pruned {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON object or a list of them")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        #[derive(Deserialize)]
        struct Key<'a>(#[serde(borrow)] std::borrow::Cow<'a, str>);

        let mut map = Map::new();
        while let Some(Key(key)) = entries.next_key()? {
            match self.within.iter().find(|(field, _)| *field == key) {
                Some(&(_, inner)) => _ = map.insert(key.into(), entries.next_value_seed(inner)?),
                None if self.unread.contains(&&*key) => _ = entries.next_value::<IgnoredAny>()?,
                None => _ = map.insert(key.into(), entries.next_value()?),
            }
        }
        Ok(map.into())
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
        let lean = |object: &Value, is_pod| Value::from(read(&object.to_string(), is_pod).unwrap());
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
