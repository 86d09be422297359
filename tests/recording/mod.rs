//! What the real API server and scheduler made of some pods on one cluster, and podfit's answers held against it.
//!
//! The control-plane suite makes recordings. They can be saved, and replayed with no control plane.

pub mod evidence;
mod tally;

use std::collections::BTreeMap;
use std::fs;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use tally::Tally;

const ALLOCATOR_ERROR: &str = "running \"DynamicResources\" filter plugin: ";

#[derive(Serialize, Deserialize)]
pub struct Recording {
    pub seed: u64,
    /// A `List` under a snapshot's header.
    pub cluster: Value,
    /// A KubeSchedulerConfiguration.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scheduler: Option<Value>,
    pub truth: Truth,
}

#[derive(Serialize, Deserialize)]
pub struct Truth {
    /// Each was judged against the cluster alone.
    pub probes: Vec<Trial>,
    /// Each was judged after those before it had been bound.
    pub bindings: Vec<Trial>,
    /// Each came after the bindings, and after the victims of those before it had gone.
    pub evictions: Vec<Eviction>,
}

/// Where the scheduler chose to preempt for a pod, and whom.
#[derive(Serialize, Deserialize)]
pub struct Eviction {
    pub pod: Value,
    pub node: String,
    pub victims: Vec<String>,
}

/// One pod, and the truth about it.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Trial {
    pub pod: Value,
    pub verdict: String,
    /// For `never`: podfit may allow for a driver that has yet to publish its devices or to label a node.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub may_wait: bool,
    /// Why the API server refused the pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub qos_class: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub feasible: Vec<String>,
    /// The pods that would be evicted, for each node on which preemption works.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub victims: BTreeMap<String, Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// Each node's total, if the scheduler had a choice and was let to make it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub scores: BTreeMap<String, i64>,
    /// The pod as it was stored, once bound.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bound: Option<Value>,
    /// Its ResourceClaims as they were then stored.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub claims: Vec<Value>,
}

impl Recording {
    /// Runs `podfit lint` on every pod. `results` are those for the probes, if they were got by another route.
    pub fn replay(&self, results: Option<Vec<Value>>, tally: &mut Tally) {
        let Truth { probes, bindings, evictions } = &self.truth;
        let results = results.unwrap_or_else(|| self.lint(&self.cluster, probes.iter().map(|trial| &trial.pod)));
        assert_eq!(results.len(), probes.len(), "one result for each pod, at seed {}", self.seed);
        for (trial, result) in probes.iter().zip(&results) {
            self.check(&self.cluster, trial, result, tally);
        }
        let mut cluster = self.cluster.clone();
        for trial in bindings {
            self.check(&cluster, trial, &self.lint(&cluster, [&trial.pod])[0], tally);
            let items = cluster["items"].as_array_mut().expect("items");
            items.retain(|it| {
                it["kind"] != "ResourceClaim" || trial.claims.iter().all(|new| full_name(new) != full_name(it))
            });
            items.extend(trial.bound.iter().chain(&trial.claims).cloned());
        }
        for Eviction { pod, node, victims } in evictions {
            tally.coverage.evictions += 1;
            if !evicts(&self.lint(&cluster, [pod])[0], node, victims) {
                self.disagree(&cluster, pod, format!("the scheduler chose to evict {victims:?} from {node}"), tally);
            }
            let items = cluster["items"].as_array_mut().expect("items");
            items.retain(|item| item["kind"] != "Pod" || !victims.contains(&full_name(item)));
        }
    }

    fn version(&self) -> &str {
        self.cluster["podfit"]["serverVersion"].as_str().expect("a server version")
    }

    fn check(&self, cluster: &Value, trial: &Trial, result: &Value, tally: &mut Tally) {
        tally.count(trial, result);
        let faults = trial.faults(result, self.version());
        if !faults.is_empty() {
            self.disagree(cluster, &trial.pod, faults.join("; "), tally);
        }
    }

    fn disagree(&self, cluster: &Value, pod: &Value, fault: String, tally: &mut Tally) {
        let name = pod["metadata"]["name"].as_str().expect("a name");
        let folder = evidence::save(&format!("differential-{}-{}-{name}", self.version(), self.seed), cluster, pod);
        if let Some(scheduler) = &self.scheduler {
            fs::write(folder.join("scheduler.yaml"), evidence::yaml(scheduler)).expect("a file for the case");
        }
        tally.disagree(folder, fault);
    }

    fn lint<'p>(&self, cluster: &Value, pods: impl IntoIterator<Item = &'p Value>) -> Vec<Value> {
        lint(cluster, self.scheduler.as_ref(), pods)
    }
}

impl Trial {
    /// The nodes that tie for the top score. The scheduler scores nothing if only one is feasible.
    pub fn best(&self) -> Vec<&String> {
        let top = self.scores.values().max();
        self.feasible.iter().filter(|node| self.scores.get(*node) == top).collect()
    }

    pub fn met_allocator_error(&self) -> bool {
        self.message.as_ref().is_some_and(|message| message.starts_with(ALLOCATOR_ERROR))
    }

    fn faults(&self, result: &Value, version: &str) -> Vec<String> {
        let mut faults = Vec::new();
        let mut compare = |what: &str, ours: &Value, real: Value| {
            if *ours != real {
                faults.push(format!("{what} is {ours}, not {real}"));
            }
        };
        if !(self.may_wait && result["verdict"] == "waits") {
            compare("verdict", &result["verdict"], json!(self.verdict));
        }
        if let Some(refusal) = &self.refusal {
            return faults.into_iter().map(|fault| format!("{fault} ({refusal})")).collect();
        }
        compare("feasibleNodes", &result["feasibleNodes"], json!(self.feasible));
        compare("preemptibleNodes", &result["preemptibleNodes"], json!(Vec::from_iter(self.victims.keys())));
        // podfit words its message as these releases do, whatever the server.
        if self.met_allocator_error() {
            // The rest names a generated claim, on whichever node the scheduler came to first.
            let ours = result["schedulerMessage"].as_str().map(|it| it.starts_with(ALLOCATOR_ERROR));
            compare("whether the allocator fails", &json!(ours), json!(true));
        } else if version.starts_with("v1.34.") && !["v1.34.0", "v1.34.1"].contains(&version) {
            compare("schedulerMessage", &result["schedulerMessage"], json!(self.message));
        }
        if self.bound.is_some() {
            compare("bestNodes", &result["bestNodes"], json!(self.best()));
        }
        compare("qosClass", &result["qosClass"], json!(self.qos_class));
        if !self.scores.is_empty() {
            let rows = result["nodes"].as_array().into_iter().flatten();
            let totals = rows.filter_map(|row| Some((row["name"].as_str()?, row.get("score")?.clone())));
            compare("the scores", &totals.collect(), json!(self.scores));
        }
        if result["verdict"] == "preempts" && !self.victims.iter().any(|(node, pods)| evicts(result, node, pods)) {
            faults.push(format!("no finding names the victims on one of these nodes: {:?}", self.victims));
        }
        faults
    }
}

pub fn full_name(pod: &Value) -> String {
    ["namespace", "name"].map(|field| pod["metadata"][field].as_str().expect("a name")).join("/")
}

/// Whether the finding on preemption names this node and these pods, or the first few of them.
fn evicts(result: &Value, node: &str, pods: &[String]) -> bool {
    const MOST_NAMED: usize = 5;
    let findings = result["findings"].as_array().into_iter().flatten();
    findings.filter(|finding| finding["rule"] == "preemption").filter_map(|finding| finding["message"].as_str()).any(
        |message| {
            let named: Vec<_> = message.split(' ').filter(|word| word.contains('/')).collect();
            message.split(' ').any(|word| word == node)
                && named.iter().all(|name| pods.iter().any(|pod| pod == name))
                && named.len() >= pods.len().min(MOST_NAMED)
        },
    )
}

/// The arguments that make `lint` judge each pod on its standard input alone.
pub const LINT: [&str; 6] = ["lint", "--independent", "--nodes", "--format", "json", "-"];

fn lint<'p>(cluster: &Value, scheduler: Option<&Value>, pods: impl IntoIterator<Item = &'p Value>) -> Vec<Value> {
    let folder = tempfile::tempdir().expect("a temporary folder");
    fs::write(folder.path().join("cluster.json"), cluster.to_string()).expect("a writable temporary folder");
    let mut command = assert_cmd::Command::new(env!("CARGO_BIN_EXE_podfit"));
    command.current_dir(&folder).args(LINT).args(["--cluster", "cluster.json"]);
    if let Some(scheduler) = scheduler {
        fs::write(folder.path().join("scheduler.json"), scheduler.to_string()).expect("a writable temporary folder");
        command.args(["--scheduler-config", "scheduler.json"]);
    }
    let input = json!({ "apiVersion": "v1", "kind": "List", "items": Vec::from_iter(pods) }).to_string();
    let output = command.write_stdin(input).output().expect("podfit runs");
    let mut report: Value = serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("podfit gave no report: {}", String::from_utf8_lossy(&output.stderr)));
    serde_json::from_value(report["results"].take()).expect("a list of results")
}
