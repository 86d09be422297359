//! A small blocking client of the Kubernetes API, on JSON values.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, http};

const CLUSTER_SCOPED: &[&str] = &[
    "CSIDriver",
    "CSINode",
    "ClusterRole",
    "ClusterRoleBinding",
    "CustomResourceDefinition",
    "DeviceClass",
    "MutatingWebhookConfiguration",
    "Namespace",
    "Node",
    "NodePool",
    "PersistentVolume",
    "PriorityClass",
    "ResourceSlice",
    "RuntimeClass",
    "StorageClass",
    "ValidatingWebhookConfiguration",
    "VolumeAttachment",
];

/// An answer of 400 or above, or with `code` 0 no answer at all.
#[derive(Debug)]
pub struct Refusal {
    pub code: u16,
    pub message: String,
    /// The `Status` object, if the answer was one.
    pub status: Value,
}

#[derive(Clone)]
pub struct Api {
    agent: Agent,
    url: String,
    token: String,
}

impl Api {
    /// A client of any HTTPS server whose certificate `ca_pem` vouches for.
    pub fn new(url: &str, ca_pem: &str, token: &str) -> Self {
        let authority = Certificate::from_pem(ca_pem.as_bytes()).expect("a PEM certificate");
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, which loopback does not need")]
        let provider = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::new_with_certs(&[authority]))
            .unversioned_rustls_crypto_provider(Arc::new(provider))
            .build();
        let config = Agent::config_builder()
            .tls_config(tls)
            .proxy(None)
            .http_status_as_error(false)
            .max_idle_connections(32)
            .max_idle_connections_per_host(32)
            .timeout_global(Some(Duration::from_secs(120)))
            .build();
        Self { agent: config.into(), url: url.to_owned(), token: token.to_owned() }
    }

    /// One request. PATCH is a JSON merge patch, and an answer that is no JSON comes back as a string.
    pub fn call(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Value, Refusal> {
        let unanswered = |error: ureq::Error| Refusal { code: 0, message: error.to_string(), status: Value::Null };
        let request = http::Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.url))
            .header("Authorization", format!("Bearer {}", self.token))
            .header("Content-Type", if method == "PATCH" { "application/merge-patch+json" } else { "application/json" })
            .body(body.map(Value::to_string).unwrap_or_default())
            .expect("a well-formed request");
        let mut response = self.agent.run(request).map_err(unanswered)?;
        let text = response.body_mut().with_config().limit(u64::MAX).read_to_string().map_err(unanswered)?;
        let answer = serde_json::from_str(&text).unwrap_or(Value::String(text));
        match response.status().as_u16() {
            ..400 => Ok(answer),
            code => {
                let message = answer["message"].as_str().or(answer.as_str()).unwrap_or_default().to_owned();
                Err(Refusal { code, message, status: answer })
            }
        }
    }

    #[track_caller]
    fn must(&self, method: &str, path: &str, body: Option<&Value>) -> Value {
        match self.call(method, path, body) {
            Ok(answer) => answer,
            Err(refusal) => panic!("{method} {path} got {}: {}", refusal.code, refusal.message),
        }
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.must("GET", path, None)
    }

    /// The items of a collection, each with the `apiVersion` and `kind` that the API leaves out.
    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Value> {
        let mut list = self.get(path);
        let mut items: Vec<Value> = serde_json::from_value(list["items"].take()).expect("a list with items");
        for item in &mut items {
            item["apiVersion"] = list["apiVersion"].clone();
            item["kind"] = json!(list["kind"].as_str().and_then(|kind| kind.strip_suffix("List")));
        }
        items
    }

    #[track_caller]
    pub fn patch(&self, path: &str, patch: &Value) -> Value {
        self.must("PATCH", path, Some(patch))
    }

    /// Creates the object, with the status that a kubelet or a controller would have written.
    pub fn try_create(&self, object: &Value) -> Result<Value, Refusal> {
        let made = self.call("POST", &format!("{}?fieldValidation=Strict", collection(object)), Some(object))?;
        match object.get("status") {
            Some(status) if object["kind"] != "Node" => {
                self.call("PATCH", &format!("{}/status", address(&made)), Some(&json!({ "status": status })))
            }
            _ => Ok(made),
        }
    }

    #[track_caller]
    pub fn create(&self, object: &Value) -> Value {
        match self.try_create(object) {
            Ok(made) => made,
            Err(refusal) => panic!("{}\nwas refused: {}", object, refusal.message),
        }
    }

    /// Deletes the object with no grace period. One that has gone already is no error.
    #[track_caller]
    pub fn delete(&self, object: &Value) {
        let path = format!("{}?gracePeriodSeconds=0&propagationPolicy=Background", address(object));
        match self.call("DELETE", &path, None) {
            Ok(_) | Err(Refusal { code: 404, .. }) => {}
            Err(refusal) => panic!("DELETE {path} got {}: {}", refusal.code, refusal.message),
        }
    }
}

/// The path of the collection that holds the object.
pub fn collection(object: &Value) -> String {
    let version = object["apiVersion"].as_str().expect("an apiVersion");
    let kind = object["kind"].as_str().expect("a kind");
    let root = if version.contains('/') { "apis" } else { "api" };
    let singular = kind.to_lowercase();
    let plural = match singular.strip_suffix('y') {
        Some(stem) => format!("{stem}ies"),
        None if singular.ends_with('s') => format!("{singular}es"),
        None => format!("{singular}s"),
    };
    if CLUSTER_SCOPED.contains(&kind) {
        return format!("/{root}/{version}/{plural}");
    }
    let namespace = object["metadata"]["namespace"].as_str().unwrap_or("default");
    format!("/{root}/{version}/namespaces/{namespace}/{plural}")
}

/// The path of the object itself.
pub fn address(object: &Value) -> String {
    format!("{}/{}", collection(object), object["metadata"]["name"].as_str().expect("a name"))
}
