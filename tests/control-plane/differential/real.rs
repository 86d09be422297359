//! Puts a generated cluster on the control plane, and asks the real scheduler about it.

use std::collections::{BTreeMap, HashSet};

use serde_json::{Value, json};

use super::constraints::REQUIRED;
use super::devices;
use super::pods::{RELABELLED, TERMINATING, extend, start_time};
use super::storage::{BOUND, MIGRATED_ZONE, ephemeral_claims};
use super::world::{self, GPU, PASSING_TAINTS, World};
use crate::harness::objects::{pod, pod_spec, with};
use crate::harness::{Answer, Plane, Process, Refusal, Witness, address, until};
use crate::recording::{Eviction, Trial, Truth, full_name};

const EVICTIONS_PER_CLUSTER: usize = 6;

pub struct Real {
    pub plane: Plane,
    pub is_gated: bool,
    witness: Witness,
    /// The present cluster's KubeSchedulerConfiguration.
    configuration: Value,
    /// What the present cluster is made of, as the API server returned it.
    made: Vec<Value>,
}

impl Real {
    pub fn start(is_gated: bool) -> Self {
        let plane = Plane::start_with(if is_gated { &[devices::GATES, devices::TAINT_RULES_API] } else { &[] });
        let real = Self { plane, is_gated, witness: Witness::start(), configuration: json!({}), made: Vec::new() };
        let classes = devices::classes(is_gated).into_iter().filter(|_| real.minor() >= 34);
        for object in world::foundation().into_iter().chain(classes) {
            real.plane.api.create(&object);
        }
        real
    }

    pub fn minor(&self) -> u32 {
        self.plane.version().split('.').nth(1).and_then(|minor| minor.parse().ok()).expect("a minor version")
    }

    /// Replaces the cluster. A `default_priority` other than 0 comes from a `globalDefault` class.
    pub fn load(&mut self, world: &World, default_priority: i32) {
        let api = &self.plane.api;
        self.configuration = world.scheduler.clone().unwrap_or_else(|| json!({}));
        for object in self.made.drain(..) {
            if object["metadata"]["finalizers"].is_array() || object["kind"] == "ResourceClaim" {
                api.patch(&address(&object), &json!({ "metadata": { "finalizers": null } }));
            }
            api.delete(&object);
        }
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
            if made.is_some() && address(object).contains(RELABELLED) {
                api.patch(&address(object), &json!({ "metadata": { "labels": { "version": "v3" } } }));
            }
            self.made.extend(made.iter().flat_map(ephemeral_claims).map(|claim| api.create(&claim)));
            self.made.extend(made);
        }
    }

    /// The truth about `probes`, which are never bound and so do not see each other, and about `scored`,
    /// which are bound one after another. It leaves the cluster empty.
    pub fn judge(&mut self, probes: Vec<Value>, scored: Vec<Value>) -> Truth {
        let (mut probes, scheduler) = self.ask(probes);
        let mut bindings: Vec<_> = scored.into_iter().map(|pod| self.bind(pod, &scheduler)).collect();
        // Preemption withdraws the nominations of lesser pods, which a pod of no less priority does not see.
        let of_class = |class| probes.iter().filter(move |it| it.pod["spec"]["priorityClassName"].as_str() == class);
        let evictors = [None, Some("mid"), Some("high")].into_iter().flat_map(of_class);
        let evictors = evictors.filter(|trial| trial.victims.len() > 1 && ephemeral_claims(&trial.pod).is_empty());
        let evictions =
            evictors.filter_map(|trial| self.evict(&trial.pod, &scheduler)).take(EVICTIONS_PER_CLUSTER).collect();
        drop(scheduler);

        // A pod with no place now is `never` only if the emptied, healthy cluster has none either.
        let stuck: Vec<_> = probes.iter_mut().chain(&mut bindings).filter(|trial| trial.verdict == "waits").collect();
        // podfit allows for a node with a temporary taint being new, and so yet to get its storage driver's zone label.
        let may_gain_zone = self.made.iter().filter(|it| it["kind"] == "Node").any(|node| {
            let mut taints = node["spec"]["taints"].as_array().into_iter().flatten();
            node["metadata"]["labels"].get(MIGRATED_ZONE).is_none()
                && taints.any(|taint| taint["key"].as_str().is_some_and(|key| key.starts_with("node.kubernetes.io/")))
        });
        self.empty_and_heal();
        let (hopes, _) = self.ask(stuck.iter().map(|trial| with_wishes_granted(&trial.pod)).collect());
        for (trial, hope) in stuck.into_iter().zip(hopes) {
            assert_eq!(hope.refusal, None, "a pod that was admitted before is refused");
            if hope.feasible.is_empty() {
                trial.verdict = "never".to_owned();
                trial.may_wait = devices::uses_devices(&trial.pod, self.is_gated)
                    || (may_gain_zone && self.has_zonal_volume(&trial.pod));
            }
        }
        Truth { probes, bindings, evictions }
    }

    /// The scheduler is started last, so that it has everything in its cache before its first decision.
    fn ask(&self, pods: Vec<Value>) -> (Vec<Trial>, Process) {
        let api = &self.plane.api;
        let created: Vec<_> = pods.iter().map(|pod| api.try_create(pod)).collect();
        let is_free = |claim: &Value| self.made.iter().all(|other| address(other) != address(claim));
        let claims = created.iter().flatten().flat_map(ephemeral_claims).filter(is_free);
        let mut claims: Vec<_> = claims.map(|claim| api.create(&claim)).collect();
        claims.extend(created.iter().flatten().flat_map(|pod| self.make_device_claims(pod)));
        let flags = ["--secure-port=0", "--vmodule=schedule_one=10,preemption=2", devices::GATES];
        let configuration = with(self.configuration.clone(), self.witness.scheduler_config());
        let scheduler = self.plane.scheduler(&configuration, &flags[..2 + usize::from(self.is_gated)]);
        let trial = |(pod, created): (Value, &Result<Value, Refusal>)| match created {
            Ok(created) => self.answered(pod, self.witness.answer(api, created)),
            Err(refusal) => refused(pod, refusal),
        };
        let trials = pods.into_iter().zip(&created).map(trial).collect();
        created.iter().flatten().chain(&claims).for_each(|object| api.delete(object));
        (trials, scheduler)
    }

    /// Does for a stored pod what the resource claim controller would. That one would also free the cluster's claims.
    fn make_device_claims(&self, pod: &Value) -> Vec<Value> {
        let (claims, statuses): (Vec<_>, Vec<_>) = devices::generated_claims(pod, &self.made).into_iter().unzip();
        let claims = claims.iter().map(|claim| self.plane.api.create(claim)).collect();
        if !statuses.is_empty() {
            self.plane.api.patch(
                &format!("{}/status", address(pod)),
                &json!({ "status": { "resourceClaimStatuses": statuses } }),
            );
        }
        claims
    }

    /// The claims that the scheduler has reserved for a pod, with the devices that it gave them.
    fn reserved_claims(&mut self, pod: &Value) -> Vec<Value> {
        if !devices::uses_devices(pod, self.is_gated) {
            return Vec::new();
        }
        let is_reserved = |claim: &Value| {
            claim["status"]["reservedFor"]
                .as_array()
                .into_iter()
                .flatten()
                .any(|it| it["uid"] == pod["metadata"]["uid"])
        };
        let claims = self.plane.api.list("/apis/resource.k8s.io/v1/resourceclaims").into_iter().filter(is_reserved);
        let claims: Vec<_> =
            claims.map(|claim| with(claim, json!({ "metadata": { "managedFields": null } }))).collect();
        self.made.retain(|old| claims.iter().all(|new| address(old) != address(new)));
        self.made.extend(claims.clone());
        claims
    }

    fn has_zonal_volume(&self, pod: &Value) -> bool {
        let mut claims =
            pod["spec"]["volumes"].as_array().into_iter().flatten().map(|it| &it["persistentVolumeClaim"]["claimName"]);
        // In-tree disks take their zone from that label too.
        let is_zonal = |volume: &Value| {
            [MIGRATED_ZONE, "awsElasticBlockStore"].iter().any(|it| volume["spec"].to_string().contains(it))
        };
        claims.any(|claim| {
            self.made
                .iter()
                .any(|it| it["kind"] == "PersistentVolume" && it["metadata"]["name"] == *claim && is_zonal(it))
        })
    }

    /// Lets the scheduler bind the pod. If it does, the pod stays.
    fn bind(&mut self, pod: Value, scheduler: &Process) -> Trial {
        let api = &self.plane.api;
        let created = match api.try_create(&pod) {
            Ok(created) => created,
            Err(refusal) => return refused(pod, &refusal),
        };
        let generated = self.make_device_claims(&created);
        let answer = self.witness.answer(api, &created);
        let Some(chosen) = answer.bound_to.clone() else {
            [&created].into_iter().chain(&generated).for_each(|object| api.delete(object));
            return self.answered(pod, answer);
        };
        let started = json!({ "status": { "startTime": start_time(1, self.made.len()) } });
        let bound = api.patch(&format!("{}/status", address(&pod)), &started);
        let bound = with(bound, json!({ "metadata": { "managedFields": null } }));
        let trial = Trial { scores: scores(&scheduler.log(), &pod), bound: Some(bound), ..self.answered(pod, answer) };
        assert!(trial.feasible.len() == 1 || trial.scores.keys().eq(&trial.feasible), "the log lacks a score");
        assert!(trial.best().contains(&&chosen), "bound to {chosen}, which has not the top score");
        let claims = self.reserved_claims(&created);
        self.made.push(created);
        Trial { claims, ..trial }
    }

    /// Lets the scheduler evict for the pod, if it still has to. Then the pod and its victims go.
    fn evict(&mut self, pod: &Value, scheduler: &Process) -> Option<Eviction> {
        let api = &self.plane.api;
        let pod = with(pod.clone(), json!({ "metadata": { "annotations": { Witness::LET_EVICT: "" } } }));
        let created = api.create(&pod);
        let generated = self.make_device_claims(&created);
        let mut trial = self.answered(pod, self.witness.answer(api, &created));
        [&created].into_iter().chain(&generated).for_each(|object| api.delete(object));
        if trial.victims.is_empty() {
            return None;
        }
        // The pod's own status will not do: a second try may have withdrawn its nomination already.
        let about = format!("=\"{}\"", full_name(&trial.pod));
        let log = scheduler.log();
        let mut lines = log.lines().filter(|line| line.contains(" preemption.go:") && line.contains(&about));
        let node = lines.find_map(logged_node).expect("the chosen node in the scheduler's log").to_owned();
        let victims = trial.victims.remove(&node).expect("the victims on the chosen node");
        let is_victim = |object: &mut Value| object["kind"] == "Pod" && victims.contains(&full_name(object));
        self.made.extract_if(.., is_victim).for_each(|victim| api.delete(&victim));
        Some(Eviction { pod: trial.pod, node, victims })
    }

    fn answered(&self, pod: Value, Answer { feasible, mut victims, message, qos_class, .. }: Answer) -> Trial {
        for victim in victims.values_mut().flatten() {
            let pod = self.made.iter().find(|pod| pod["metadata"]["uid"] == *victim).expect("a victim that was made");
            *victim = full_name(pod);
        }
        let verdict = match (feasible.is_empty(), victims.is_empty()) {
            (false, _) => "fits",
            (true, false) => "preempts",
            (true, true) => "waits",
        };
        Trial { pod, verdict: verdict.to_owned(), feasible, victims, message, qos_class, ..Trial::default() }
    }

    /// Takes away all that can pass: pods, attach limits, cordons, temporary taints, devices listed at 0,
    /// allocations, incomplete pools, and the wait for a storage driver to label its node.
    fn empty_and_heal(&mut self) {
        let api = &self.plane.api;
        for object in self.made.extract_if(.., |object| object["kind"] == "Pod") {
            api.delete(&object);
        }
        for object in &self.made {
            let is_alone = |pool: &Value| {
                self.made
                    .iter()
                    .filter(|it| it["spec"]["driver"] == object["spec"]["driver"] && it["spec"]["pool"] == *pool)
                    .count()
                    == 1
            };
            if object["kind"] == "ResourceClaim" && object["status"].get("allocation").is_some() {
                api.patch(
                    &format!("{}/status", address(object)),
                    &json!({ "status": { "allocation": null, "reservedFor": null } }),
                );
            } else if object["kind"] == "ResourceSlice"
                && object["spec"]["pool"]["resourceSliceCount"] == 2
                && is_alone(&object["spec"]["pool"])
            {
                api.patch(&address(object), &json!({ "spec": { "pool": { "resourceSliceCount": 1 } } }));
            }
        }
        for csi_node in self.made.iter().filter(|object| object["kind"] == "CSINode") {
            let node = api.get(&format!("/api/v1/nodes/{}", csi_node["metadata"]["name"].as_str().expect("a name")));
            if node["metadata"]["labels"].get(MIGRATED_ZONE).is_some() {
                api.patch(&address(csi_node), &json!({ "spec": { "drivers": [] } }));
            } else {
                api.delete(csi_node);
            }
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
fn with_wishes_granted(pod: &Value) -> Value {
    // Without its annotation it is not bound, and so takes no room from the next.
    let mut pod = with(pod.clone(), json!({ "metadata": { "annotations": null } }));
    let spec = &mut pod["spec"];
    let terms = spec.pointer_mut("/affinity/podAffinity").map(Value::take).unwrap_or_default();
    let keys = |list: &Value| -> HashSet<String> {
        list.as_array()
            .into_iter()
            .flatten()
            .filter(|term| term["whenUnsatisfiable"] != "ScheduleAnyway")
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

fn refused(pod: Value, refusal: &Refusal) -> Trial {
    assert!((400..500).contains(&refusal.code), "the API server failed: {refusal:?}");
    Trial { pod, verdict: "invalid".to_owned(), refusal: Some(refusal.message.clone()), ..Trial::default() }
}

fn logged_node(line: &str) -> Option<&str> {
    line.split_once(" node=\"")?.1.split('"').next()
}

/// Each node's total, from the scheduler's log.
fn scores(log: &str, pod: &Value) -> BTreeMap<String, i64> {
    let about = format!("pod=\"{}\"", full_name(pod));
    let score = |line: &str| Some((logged_node(line)?.to_owned(), line.rsplit_once(" score=")?.1.trim().parse().ok()?));
    log.lines().filter(|line| line.contains("final score") && line.contains(&about)).filter_map(score).collect()
}
