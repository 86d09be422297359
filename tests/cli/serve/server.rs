//! A running webhook, and reviews to send it.

use std::fs::{self, File};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::{Value, json};
use tempfile::TempDir;
use ureq::Agent;
use ureq::tls::TlsConfig;

pub const CLUSTER: &str = concat!("--cluster=", env!("CARGO_MANIFEST_DIR"), "/tests/cli/serve/cluster.yaml");
pub const LOOPBACK: [&str; 2] = ["--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0"];
pub const CERTIFICATE: [&str; 2] = ["--tls-cert=certs/tls.crt", "--tls-key=certs/tls.key"];
/// Only a test that fails ever waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// The binary, working in `folder` and cut off from the developer's own cluster.
pub fn podfit(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_podfit"));
    command.current_dir(folder).env("KUBECONFIG", "/nonexistent").env_remove("KUBERNETES_SERVICE_HOST");
    command.env("NO_COLOR", "1");
    command
}

/// A folder with `certs/`, and these files.
pub fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    assert!(podfit(folder.path()).arg("certs").output().unwrap().status.success());
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    folder
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, which loopback does not need")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

pub struct Server {
    child: Child,
    folder: TempDir,
    agent: Agent,
    pub webhook: http::Uri,
    admin: String,
}

impl Server {
    /// With the test cluster, and a deadline that a busy machine does not miss.
    pub fn start(flags: &[&str]) -> Self {
        Self::start_in(folder(&[]), &[&[CLUSTER, "--deadline=5s"], flags].concat())
    }

    pub fn with_policy(policy: &str) -> Self {
        Self::start_in(folder(&[("policy.yaml", policy)]), &[CLUSTER, "--deadline=5s", "--config=policy.yaml"])
    }

    pub fn start_in(folder: TempDir, flags: &[&str]) -> Self {
        let log = File::create(folder.path().join("log")).unwrap();
        let mut command = podfit(folder.path());
        command.args(["serve", "--log-format=json"]).args(LOOPBACK).args(flags).env("RUST_LOG", "trace").stderr(log);
        let tls =
            TlsConfig::builder().disable_verification(true).unversioned_rustls_crypto_provider(provider()).build();
        let config = Agent::config_builder().tls_config(tls).proxy(None).http_status_as_error(false);
        let agent = config.timeout_global(Some(PATIENCE)).build().into();
        let mut server = Self {
            child: command.spawn().unwrap(),
            folder,
            agent,
            webhook: http::Uri::default(),
            admin: String::new(),
        };

        until("podfit listens", || {
            assert!(server.child.try_wait().unwrap().is_none(), "podfit exited:\n{}", server.log());
            let log = server.log();
            let mut records = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
            let Some(record) = records.find(|record| record["message"] == "listening") else { return false };
            server.webhook = record["webhook"].as_str().unwrap().parse().unwrap();
            server.admin = record["admin"].as_str().unwrap().to_owned();
            true
        });
        server
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap()
    }

    pub fn post(&self, body: &[u8]) -> (u16, String) {
        let mut response = self.agent.post(format!("{}?timeout=30s", self.webhook)).send(body).unwrap();
        (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
    }

    /// The `response` to a review, after checking all that the API server checks.
    #[track_caller]
    pub fn ask(&self, review: &Value) -> Value {
        let (code, text) = self.post(review.to_string().as_bytes());
        assert_eq!(code, 200, "{text}");
        let mut answer: Value = serde_json::from_str(&text).unwrap();
        assert_eq!((&answer["apiVersion"], &answer["kind"]), (&review["apiVersion"], &review["kind"]));
        assert_eq!(answer["response"]["uid"], review["request"]["uid"]);
        answer["response"].take()
    }

    pub fn admin(&self, path: &str) -> (u16, String) {
        let mut response = self.agent.get(format!("{}{path}", self.admin)).call().unwrap();
        (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
    }

    pub fn metric(&self, series: &str) -> Option<f64> {
        self.admin("/metrics").1.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
    }

    pub fn socket(&self) -> TcpStream {
        let socket = TcpStream::connect(self.webhook.authority().unwrap().as_str()).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket
    }

    /// A connection that trusts only `certs/ca.crt`, for the name that the API server checks.
    pub fn connect(&self) -> std::io::Result<StreamOwned<ClientConnection, TcpStream>> {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_file(self.path("certs/ca.crt")).unwrap()).unwrap();
        let config = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions().unwrap();
        let config = config.with_root_certificates(roots).with_no_client_auth();
        let mut client = ClientConnection::new(Arc::new(config), "podfit.podfit.svc".try_into().unwrap()).unwrap();
        let mut socket = self.socket();
        client.complete_io(&mut socket)?;
        Ok(StreamOwned::new(client, socket))
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn wait(&mut self) -> ExitStatus {
        until("podfit exits", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Both fail only if it has already gone.
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

pub fn with(mut value: Value, patch: Value) -> Value {
    json_patch::merge(&mut value, &patch);
    value
}

pub fn pod(cpu: &str) -> Value {
    let resources = json!({ "requests": { "cpu": cpu, "memory": "2Gi" } });
    let spec = json!({ "containers": [{ "name": "app", "image": "app:1", "resources": resources }] });
    json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": "web" }, "spec": spec })
}

/// A Pod that no node can run.
pub fn mistyped() -> Value {
    with(pod("1"), json!({ "spec": { "nodeSelector": { "disktype": "sdd" } } }))
}

pub fn deployment(replicas: u32, pod: &Value) -> Value {
    let labels = json!({ "app": "web" });
    let template = json!({ "metadata": { "labels": labels }, "spec": pod["spec"] });
    let spec = json!({ "replicas": replicas, "selector": { "matchLabels": labels }, "template": template });
    json!({ "apiVersion": "apps/v1", "kind": "Deployment", "metadata": { "name": "web" }, "spec": spec })
}

pub fn create(object: &Value) -> Value {
    let request = json!({
        "uid": "705ab4f5-6393-11e8-b7cc-42010a800002",
        "operation": "CREATE",
        "namespace": "shop",
        "userInfo": { "username": "deployer", "groups": ["system:authenticated"] },
        "object": object,
        "oldObject": null,
    });
    json!({ "apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request })
}

pub fn update(old: &Value, new: &Value) -> Value {
    with(create(new), json!({ "request": { "operation": "UPDATE", "oldObject": old } }))
}
