//! One `podfit serve` process.

use std::net::TcpStream;
use std::path::Path;
use std::sync::Arc;

use rustix::process::{Pid, Signal, kill_process};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore};
use serde_json::{Value, json};
use ureq::Agent;
use ureq::tls::TlsConfig;

use crate::harness::{Process, eventually, podfit, until};

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, which loopback does not need")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

pub struct Replica {
    pub process: Process,
}

impl Replica {
    pub fn spawn(args: &[String], kubeconfig: &Path) -> Self {
        Self { process: Process::spawn(podfit().args(args).env("KUBECONFIG", kubeconfig).env_remove("RUST_LOG")) }
    }

    /// The log's records with this message.
    pub fn logged(&self, message: &str) -> Vec<Value> {
        let log = self.process.log();
        let records = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        records.filter(|record| record["message"].as_str().is_some_and(|text| text.contains(message))).collect()
    }

    fn url(&self, which: &str) -> http::Uri {
        let listening = eventually("podfit listens", || self.logged("listening").pop());
        listening[which].as_str().unwrap().parse().unwrap()
    }

    pub fn port(&self) -> u16 {
        self.url("webhook").port_u16().unwrap()
    }

    pub fn admin_port(&self) -> u16 {
        self.url("admin").port_u16().unwrap()
    }

    /// The body of an answer from the admin port, if its status is 200.
    pub fn admin(&self, path: &str) -> Option<String> {
        let agent: Agent = Agent::config_builder().proxy(None).build().into();
        agent.get(format!("http://127.0.0.1:{}{path}", self.admin_port())).call().ok()?.body_mut().read_to_string().ok()
    }

    pub fn wait_until_ready(&self) {
        until("podfit is ready", || self.admin("/readyz").is_some());
    }

    /// The value of one series, written as the page writes it.
    pub fn metric(&self, series: &str) -> Option<f64> {
        self.admin("/metrics")?.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
    }

    #[track_caller]
    pub fn wait_for_metric(&self, series: &str, value: f64) {
        until(&format!("{series} is {value}"), || self.metric(series) == Some(value));
    }

    /// The certificate that a new connection is shown, if `bundle` vouches for it under the Service's name.
    pub fn presents(&self, bundle: &str) -> std::io::Result<CertificateDer<'static>> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(bundle.as_bytes()).flatten());
        let config = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions().unwrap();
        let config = config.with_root_certificates(roots).with_no_client_auth();
        let mut client = ClientConnection::new(Arc::new(config), "podfit.podfit.svc".try_into().unwrap()).unwrap();
        client.complete_io(&mut TcpStream::connect(("127.0.0.1", self.port()))?)?;
        Ok(client.peer_certificates().unwrap()[0].clone())
    }

    /// Asks this replica directly, as the API server would if it were up.
    pub fn review(&self, review: &Value) -> Value {
        let tls = TlsConfig::builder().disable_verification(true).unversioned_rustls_crypto_provider(provider());
        let agent: Agent = Agent::config_builder().proxy(None).tls_config(tls.build()).build().into();
        agent.post(self.url("webhook")).send_json(review).unwrap().body_mut().read_json::<Value>().unwrap()["response"]
            .take()
    }

    /// The verdict on creating the object, and whether that is allowed.
    pub fn verdict(&self, object: &Value) -> (String, bool) {
        let request = json!({ "uid": "1", "operation": "CREATE", "object": object });
        let response =
            self.review(&json!({ "apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request }));
        (response["auditAnnotations"]["verdict"].as_str().unwrap().to_owned(), response["allowed"] == true)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.process.id().cast_signed()).unwrap(), signal).unwrap();
    }
}
