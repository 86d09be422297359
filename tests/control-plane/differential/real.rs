//! Puts a generated cluster on the control plane, and asks the real scheduler about it.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::constraints::REQUIRED;
use super::pods::{TERMINATING, extend};
use super::storage::BOUND;
use super::world::{self, GPU, PASSING_TAINTS, World};
use crate::harness::objects::{pod, pod_spec, with};
use crate::harness::{Answer, Plane, Process, Witness, address, until};

/// The scheduler's answer, or else the API server's reason for refusing the pod.
pub type Outcome = Result<Answer, String>;

pub struct Real {
    pub plane: Plane,
    witness: Witness,
    /// What the present cluster is made of, as the API server returned it.
    made: Vec<Value>,
}

impl Real {
    pub fn start() -> Self {
        let plane = Plane::start();
        for object in world::foundation() {
            plane.api.create(&object);
        }
        Self { plane, witness: Witness::start(), made: Vec::new() }
    }

    /// The Kubernetes minor and patch version.
    pub fn version(&self) -> (u32, u32) {
        let version = self.plane.version();
        let mut numbers = version.split(|c: char| !c.is_ascii_digit()).filter_map(|part| part.parse().ok()).skip(1);
        numbers.next().zip(numbers.next()).expect("a version of three numbers")
    }

    /// Replaces the cluster. A `default_priority` other than 0 comes from a `globalDefault` class.
    pub fn load(&mut self, world: &World, default_priority: i32) {
        let api = &self.plane.api;
        self.made.drain(..).for_each(|object| api.delete(&object));
        let default_is = |priority: i32| {
            let trial = pod("trial", pod_spec("0", "0"));
            until("admission has seen the default priority class", || {
                let admitted = api.call("POST", "/api/v1/namespaces/shop/pods?dryRun=All", Some(&trial));
                admitted.is_ok_and(|pod| pod["spec"]["priority"] == priority)
            });
        };
        default_is(0);
        if default_priority != 0 {
            let class = with(world::priority_class("usual", default_priority), json!({ "globalDefault": true }));
            self.made.push(api.create(&class));
            default_is(default_priority);
        }
        for object in &world.objects {
            // A random pod may break a LimitRange or clash with itself. The cluster then does without it.
            let made = if object["kind"] == "Pod" { api.try_create(object).ok() } else { Some(api.create(object)) };
            if made.is_some() && address(object).ends_with(TERMINATING) {
                api.call("DELETE", &format!("{}?gracePeriodSeconds=3600", address(object)), None).expect("a deletion");
            }
            self.made.extend(made);
        }
    }

    /// A scheduler started after the load has all of it in its cache before its first decision.
    pub fn scheduler(&self) -> Process {
        self.plane.scheduler(&self.witness.scheduler_config(), &["--secure-port=0", "--vmodule=schedule_one=10"])
    }

    /// Asks about pods that are never bound, and so do not see each other.
    pub fn ask(&self, pods: &[Value]) -> Vec<Outcome> {
        let api = &self.plane.api;
        let created: Vec<_> = pods.iter().map(|pod| api.try_create(pod).map_err(|refusal| refusal.message)).collect();
        let answer = |pod: &Result<Value, String>| Ok(self.witness.answer(api, pod.as_ref().map_err(Clone::clone)?));
        let outcomes = created.iter().map(answer).collect();
        created.iter().flatten().for_each(|pod| api.delete(pod));
        outcomes
    }

    /// Lets the scheduler bind the pod. If it does, the pod stays and is returned as it is stored.
    pub fn bind(&mut self, pod: &Value) -> (Outcome, Option<Value>) {
        let api = &self.plane.api;
        let created = match api.try_create(pod) {
            Ok(created) => created,
            Err(refusal) => return (Err(refusal.message), None),
        };
        let answer = self.witness.answer(api, &created);
        let stored = answer.bound_to.as_ref().map(|_| api.get(&address(pod)));
        match stored {
            Some(_) => self.made.push(created),
            None => api.delete(pod),
        }
        (Ok(answer), stored)
    }

    /// Takes away all that can pass: pods, attach limits, cordons, temporary taints and devices listed at 0.
    pub fn empty_and_heal(&mut self) {
        let api = &self.plane.api;
        for object in self.made.extract_if(.., |object| object["kind"] == "Pod" || object["kind"] == "CSINode") {
            api.delete(&object);
        }
        for node in self.made.iter().filter(|object| object["kind"] == "Node") {
            let taints = node["spec"]["taints"].as_array().into_iter().flatten();
            let lasting: Vec<_> =
                taints.filter(|taint| PASSING_TAINTS.iter().all(|key| taint["key"] != *key)).collect();
            api.patch(&address(node), &json!({ "spec": { "taints": lasting, "unschedulable": false } }));
            if node["status"]["allocatable"][GPU] == "0" {
                api.patch(&format!("{}/status", address(node)), &json!({ "status": { "allocatable": { GPU: "99" } } }));
            }
        }
    }
}

/// The pod as if all that it waits for had come: the pods that it wants to join, and volumes for its claims.
/// Of a pod affinity only the need for the topology key is left, put as a spread constraint that nothing can break.
pub fn with_wishes_granted(pod: &Value) -> Value {
    let mut pod = pod.clone();
    let spec = &mut pod["spec"];
    let terms = spec.pointer_mut("/affinity/podAffinity").map(Value::take).unwrap_or_default();
    let keys = |list: &Value| -> HashSet<String> {
        list.as_array()
            .into_iter()
            .flatten()
            .filter_map(|term| Some(term["topologyKey"].as_str()?.to_owned()))
            .collect()
    };
    let needed = &keys(&terms[REQUIRED]) - &keys(&spec["topologySpreadConstraints"]);
    let need = |key| json!({ "topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule" });
    extend(&mut spec["topologySpreadConstraints"], needed.into_iter().map(need));

    if let Some(volumes) = spec["volumes"].as_array_mut() {
        volumes.retain(|volume| {
            volume["persistentVolumeClaim"]["claimName"].as_str().is_some_and(|name| name.starts_with(BOUND))
        });
    }
    pod
}

/// The nodes that tied for the top score, from the scheduler's log. It scores nothing if one node is feasible.
pub fn best_nodes(log: &str, pod: &Value, answer: &Answer) -> Vec<String> {
    if answer.feasible.len() < 2 {
        return answer.feasible.clone();
    }
    let name = |field: &str| pod["metadata"][field].as_str().expect("a name").to_owned();
    let about = format!("pod=\"{}/{}\"", name("namespace"), name("name"));
    let score = |line: &str| -> Option<(i64, String)> {
        let node = line.split_once(" node=\"")?.1.split('"').next()?;
        Some((line.rsplit_once(" score=")?.1.trim().parse().ok()?, node.to_owned()))
    };
    let lines = log.lines().filter(|line| line.contains("final score") && line.contains(&about));
    let mut scores: Vec<(i64, String)> = lines.filter_map(score).collect();
    assert_eq!(scores.len(), answer.feasible.len(), "the scheduler logged no score for some node and {about}");
    scores.sort();
    let top = scores.last().map(|(score, _)| *score);
    scores.into_iter().filter(|(score, _)| Some(*score) == top).map(|(_, node)| node).collect()
}
