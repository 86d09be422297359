//! Learns from the real scheduler where a pod could run.
//!
//! A scheduler extender is shown the nodes that passed every built-in filter, and the nodes where
//! preemption would work. This one writes both down and turns them all away, so nothing is bound or evicted.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::routing::post;
use parking_lot::Mutex;
use serde_json::{Map, Value, json};
use tokio::runtime::Runtime;

use super::{Api, address, eventually};

/// What the scheduler made of a pod.
#[derive(Clone, Debug, Default)]
pub struct Answer {
    pub feasible: Vec<String>,
    /// The uids of the pods that it would evict, for each node on which that works. Empty when a node is feasible.
    pub victims: BTreeMap<String, Vec<String>>,
    /// Up to the part on preemption. `None` when a node is feasible.
    pub message: Option<String>,
    /// The node that it chose, for a pod that was let through.
    pub bound_to: Option<String>,
    /// As the API server worked it out.
    pub qos_class: Option<String>,
}

type Answers = Arc<Mutex<HashMap<String, Answer>>>;

pub struct Witness {
    answers: Answers,
    port: u16,
    _runtime: Runtime,
}

impl Witness {
    /// A pod with this annotation is let through to scoring and binding.
    pub const LET_BIND: &str = "test.example/bind";
    /// A pod with this annotation may evict others, once, if no node is feasible.
    pub const LET_EVICT: &str = "test.example/evict";

    pub fn start() -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let runtime = runtime.expect("a runtime");
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).expect("a loopback port");
        let port = listener.local_addr().expect("a bound address").port();
        let answers = Answers::default();
        let routes = Router::new().route("/filter", post(filter)).route("/preempt", post(preempt));
        let routes = routes.layer(DefaultBodyLimit::disable()).with_state(answers.clone());
        runtime.spawn(axum::serve(listener, routes).into_future());
        Self { answers, port, _runtime: runtime }
    }

    /// The part of the scheduler's configuration that makes it call here.
    pub fn scheduler_config(&self) -> Value {
        let url = format!("http://127.0.0.1:{}", self.port);
        json!({ "extenders": [{ "urlPrefix": url, "filterVerb": "filter", "preemptVerb": "preempt", "nodeCacheCapable": true }] })
    }

    /// Waits for the scheduler's decision on a pod, given as the API server returned it.
    pub fn answer(&self, api: &Api, pod: &Value) -> Answer {
        let path = address(pod);
        let (node, message) = eventually(&format!("the scheduler decides on {path}"), || {
            let pod = api.get(&path);
            let conditions = pod["status"]["conditions"].as_array()?;
            let scheduled = conditions.iter().find(|condition| condition["type"] == "PodScheduled")?;
            Some((pod["spec"]["nodeName"].as_str().map(str::to_owned), scheduled["message"].as_str().map(before_tail)))
        });
        let mut answer = self.answers.lock().get(&uid(pod)).cloned().unwrap_or_default();
        answer.bound_to = node;
        answer.qos_class = pod["status"]["qosClass"].as_str().map(str::to_owned);
        if answer.feasible.is_empty() {
            answer.message = message;
        } else {
            answer.victims.clear();
        }
        answer
    }
}

fn uid(pod: &Value) -> String {
    pod["metadata"]["uid"].as_str().expect("a uid").to_owned()
}

fn before_tail(message: &str) -> String {
    let tails = [". no new claims to deallocate", ". still not schedulable", ". preemption: ", ". not found"];
    let end = tails.iter().filter_map(|tail| message.find(tail)).min();
    message[..end.map_or(message.len(), |end| end + 1)].to_owned()
}

async fn filter(State(answers): State<Answers>, body: Bytes) -> String {
    let mut asked: Value = serde_json::from_slice(&body).expect("JSON from the scheduler");
    let mut nodes: Vec<String> = serde_json::from_value(asked["NodeNames"].take()).expect("node names");
    nodes.sort();
    let reply = if asked["Pod"]["metadata"]["annotations"].get(Witness::LET_BIND).is_some() {
        json!({ "NodeNames": nodes })
    } else {
        let refused: Map<String, Value> = nodes.iter().map(|node| (node.clone(), json!("seen"))).collect();
        json!({ "NodeNames": [], "FailedAndUnresolvableNodes": refused })
    };
    let mut answers = answers.lock();
    let answer = answers.entry(uid(&asked["Pod"])).or_default();
    // A pod that has evicted others may be tried again, and its first answer stands.
    if answer.victims.is_empty() {
        answer.feasible = nodes;
    }
    reply.to_string()
}

async fn preempt(State(answers): State<Answers>, body: Bytes) -> String {
    let asked: Value = serde_json::from_slice(&body).expect("JSON from the scheduler");
    let uids = |victims: &Value| {
        let pods = victims["Pods"].as_array().into_iter().flatten();
        pods.map(|pod| pod["UID"].as_str().expect("a uid").to_owned()).collect()
    };
    let nodes = asked["NodeNameToMetaVictims"].as_object().expect("victims");
    let mut answers = answers.lock();
    let answer = answers.entry(uid(&asked["Pod"])).or_default();
    if answer.victims.is_empty() {
        answer.victims = nodes.iter().map(|(node, victims)| (node.clone(), uids(victims))).collect();
        if answer.feasible.is_empty() && asked["Pod"]["metadata"]["annotations"].get(Witness::LET_EVICT).is_some() {
            return json!({ "NodeNameToMetaVictims": nodes }).to_string();
        }
    }
    json!({ "NodeNameToMetaVictims": {} }).to_string()
}
