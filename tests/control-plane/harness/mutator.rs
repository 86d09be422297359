//! A mutating webhook that gives pods a sidecar and a toleration, as a mesh and a policy engine would.

use std::fs;
use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::routing::post;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use k8s_openapi::ByteString;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;

use super::objects::{pod, pod_spec};
use super::{Plane, until};

/// Mutates the new pods of the namespace `default`, until it is dropped.
#[must_use = "dropping the mutator stops it"]
pub struct Mutator {
    _runtime: Runtime,
}

impl Mutator {
    pub const SIDECAR: &str = "mesh-proxy";
    pub const SIDECAR_CPU: &str = "400m";
    pub const TOLERATED: &str = "spot";

    pub fn start(plane: &Plane) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let runtime = runtime.expect("a runtime");
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).expect("a loopback port");
        let url = format!("https://{}/", listener.local_addr().expect("a bound address"));
        runtime.spawn(serve(listener, acceptor(plane)));

        let authority = ByteString(fs::read(plane.path("tls.crt")).expect("the plane's certificate"));
        plane.api.create(&json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "MutatingWebhookConfiguration",
            "metadata": { "name": "mutator" },
            "webhooks": [{
                "name": "mutator.test.example",
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "clientConfig": { "url": url, "caBundle": authority },
                "namespaceSelector": { "matchLabels": { "kubernetes.io/metadata.name": "default" } },
                "rules": [{ "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"] }],
            }],
        }));
        until("the API server calls the mutator", || {
            let probe = pod("probe", pod_spec("1m", "1Mi"));
            let made = plane.api.call("POST", "/api/v1/namespaces/default/pods?dryRun=All", Some(&probe));
            made.is_ok_and(|made| made["spec"]["containers"][1]["name"] == Self::SIDECAR)
        });
        Self { _runtime: runtime }
    }
}

fn acceptor(plane: &Plane) -> TlsAcceptor {
    let certificate = CertificateDer::from_pem_file(plane.path("tls.crt")).expect("the plane's certificate");
    let key = PrivateKeyDer::from_pem_file(plane.path("tls.key")).expect("the plane's key");
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, which loopback does not need")]
    let builder = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let builder = builder.with_safe_default_protocol_versions().expect("TLS versions").with_no_client_auth();
    Arc::new(builder.with_single_cert(vec![certificate], key).expect("a matching key")).into()
}

async fn serve(listener: TcpListener, acceptor: TlsAcceptor) {
    let service = TowerToHyperService::new(Router::new().route("/", post(mutate)));
    while let Ok((stream, _)) = listener.accept().await {
        let (acceptor, service) = (acceptor.clone(), service.clone());
        tokio::spawn(async move {
            let stream = TokioIo::new(acceptor.accept(stream).await.ok()?);
            hyper::server::conn::http1::Builder::new().serve_connection(stream, service).await.ok()
        });
    }
}

async fn mutate(body: Bytes) -> ([(&'static str, &'static str); 1], String) {
    let review: Value = serde_json::from_slice(&body).expect("JSON from the API server");
    let resources = json!({ "requests": { "cpu": Mutator::SIDECAR_CPU } });
    let sidecar = json!({ "name": Mutator::SIDECAR, "image": "registry.example/proxy:1", "resources": resources });
    // The API server's own two tolerations are already there, so the list exists.
    let patch = json!([
        { "op": "add", "path": "/spec/containers/-", "value": sidecar },
        { "op": "add", "path": "/spec/tolerations/-", "value": { "key": Mutator::TOLERATED, "operator": "Exists" } },
    ]);
    let patch = ByteString(patch.to_string().into());
    let response =
        json!({ "uid": review["request"]["uid"], "allowed": true, "patchType": "JSONPatch", "patch": patch });
    let answer = json!({ "apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response });
    ([("content-type", "application/json")], answer.to_string())
}
