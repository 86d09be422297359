//! Random releases. Each has a namespace and nodes of its own, so that many run on one control plane at once.
//!
//! The scheduler breaks ties at random and the controllers race each other, so only releases whose
//! outcome neither can change are made: the pods that compete for a node are all of one size.

use serde_json::{Value, json};

use crate::dice::Dice;
use crate::harness::objects::{HOSTNAME, ZONE, deployment, namespace, node, pod, pod_spec, with};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const NEW_IMAGE: &str = "registry.example/app:2";

pub struct Scenario {
    /// Its namespace, and the value of its nodes' `pool` label.
    pub name: String,
    /// What exists before the release.
    pub setup: Vec<Value>,
    pub release: Vec<Value>,
    /// Whether the workloads race for the same room, so that only the sum of their counts is settled.
    pub races: bool,
    /// How many pods of 1 cpu and 1Gi each node has room for.
    slots: Vec<usize>,
}

type Recipe = fn(&mut Scenario, &mut Dice);

const RECIPES: &[(&str, Recipe)] = &[
    ("new", Scenario::new_workload),
    ("rollout", Scenario::deployment_rollout),
    ("new", Scenario::new_workload),
    ("daemons", Scenario::new_daemon_set),
    ("rollout", Scenario::deployment_rollout),
    ("in-place", Scenario::in_place_rollout),
    ("new", Scenario::new_workload),
    ("resized", Scenario::resizing_recreate),
    ("rescaled", Scenario::same_template),
    ("follower", Scenario::affinity_target_comes_later),
    ("quota-rollout", Scenario::rollout_under_quota),
    ("shared", Scenario::shared_room),
    ("rescaled-rollout", Scenario::rollout_with_another_count),
    ("stalled-daemons", Scenario::daemon_rollout_beside_a_full_node),
    ("room-freed", Scenario::room_freed_later),
    ("larger", Scenario::rollout_to_larger_pods),
    ("partition", Scenario::partitioned_rollout),
    ("held-back", Scenario::rollout_that_waits_for_a_person),
    ("local-disks", Scenario::stateful_set_on_local_disks),
];

impl Scenario {
    pub fn generate(seed: u64) -> Self {
        let (dice, (title, recipe)) = (&mut Dice::new(seed), RECIPES[seed as usize % RECIPES.len()]);
        let name = format!("{title}-{seed}");
        let slots = dice.times(2..=5, |dice| dice.between(1..=3));
        let mut scenario = Self { setup: vec![namespace(&name)], release: Vec::new(), races: false, name, slots };
        for (index, slots) in scenario.slots.iter().enumerate() {
            let (enough, plenty) = (format!("{slots}.5"), "64");
            let (cpu, memory, pods) =
                dice.pick(&[(&*enough, plenty, 110), (plenty, &*enough, 110), (plenty, plenty, *slots)]);
            let labels =
                json!({ "pool": scenario.name, ZONE: format!("{}-zone-{}", scenario.name, dice.between(0..=2)) });
            let extra =
                json!({ "metadata": { "labels": labels }, "status": { "allocatable": { "pods": pods.to_string() } } });
            scenario.setup.push(with(node(&scenario.node_name(index), cpu, &format!("{memory}Gi")), extra));
        }
        recipe(&mut scenario, dice);
        for object in scenario.setup.iter_mut().chain(&mut scenario.release) {
            if !matches!(object["kind"].as_str(), Some("Node" | "Namespace" | "PersistentVolume" | "StorageClass")) {
                object["metadata"]["namespace"] = json!(scenario.name);
            }
        }
        scenario
    }

    fn node_name(&self, index: usize) -> String {
        format!("{}-node-{index}", self.name)
    }

    fn room(&self) -> usize {
        self.slots.iter().sum()
    }

    fn spec(&self) -> Value {
        with(pod_spec("1", "1Gi"), json!({ "nodeSelector": { "pool": self.name } }))
    }

    /// A pod spec that may allow only one pod a node, and how many such pods fit.
    fn maybe_exclusive_spec(&self, dice: &mut Dice) -> (Value, usize) {
        match dice.between(0..=2) {
            0 => (self.spec(), self.room()),
            1 => (with(self.spec(), affinity("podAntiAffinity", "app", HOSTNAME)), self.slots.len()),
            _ => (with_host_port(self.spec()), self.slots.len()),
        }
    }

    fn new_workload(&mut self, dice: &mut Dice) {
        let mut spec = self.spec();
        match dice.between(0..=6) {
            0 => spec = with(spec, affinity("podAntiAffinity", "app", ZONE)),
            1 | 2 => {
                spec["topologySpreadConstraints"] = json!([{
                    "topologyKey": dice.pick(&[ZONE, HOSTNAME]),
                    "maxSkew": dice.between(1..=2),
                    "whenUnsatisfiable": "DoNotSchedule",
                    "labelSelector": { "matchLabels": { "app": "app" } },
                }]);
            }
            3 => self
                .setup
                .push(quota(dice.pick(&["pods", "requests.cpu", "count/pods"]), dice.between(1..=self.room()))),
            4 => {
                spec["containers"][0]["resources"] = json!({});
                let limits = json!([{ "type": "Container", "default": { "cpu": "1", "memory": "1Gi" } }]);
                let range = json!({ "apiVersion": "v1", "kind": "LimitRange", "metadata": { "name": "sizes" } });
                self.setup.push(with(range, json!({ "spec": { "limits": limits } })));
            }
            _ => spec = self.maybe_exclusive_spec(dice).0,
        }
        let kind =
            dice.pick(&["Deployment", "ReplicaSet", "ReplicationController", "StatefulSet", "StatefulSet", "Job"]);
        let mut workload = workload(kind, "app", dice.between(2..=self.room() + 3), spec);
        if kind == "StatefulSet" {
            workload["spec"]["podManagementPolicy"] = json!(dice.pick(&["OrderedReady", "Parallel"]));
        }
        if kind == "Job" && dice.percent(50) {
            workload["spec"]["completions"] = json!(dice.between(1..=self.room()));
        }
        self.release.push(workload);
    }

    fn new_daemon_set(&mut self, dice: &mut Dice) {
        for index in 0..self.slots.len() {
            let obstacle = match dice.between(0..=5) {
                0 | 1 => {
                    let spec = with(self.spec(), json!({ "nodeName": self.node_name(index) }));
                    self.setup
                        .extend((0..self.slots[index]).map(|n| pod(&format!("filler-{index}-{n}"), spec.clone())));
                    continue;
                }
                2 => json!({ "unschedulable": true }),
                3 if index > 0 => json!({ "taints": [{ "key": "dedicated", "effect": "NoSchedule" }] }),
                _ => continue,
            };
            self.setup[index + 1]["spec"] = obstacle;
        }
        self.release.push(workload("DaemonSet", "app", 0, self.spec()));
    }

    fn deployment_rollout(&mut self, dice: &mut Dice) {
        let (spec, room) = self.maybe_exclusive_spec(dice);
        let mut old = deployment("app", room - dice.pick(&[0, 0, 0, 1]), spec);
        old["spec"]["strategy"] = strategy(dice);
        self.roll(old);
    }

    fn rollout_under_quota(&mut self, dice: &mut Dice) {
        // The controller's pause doubles with each refusal, so a longer rollout can rest for minutes.
        let replicas = dice.between(1..=(self.room() - 1).min(2));
        self.setup.push(quota("requests.cpu", replicas + dice.between(0..=1)));
        let mut old = deployment("app", replicas, self.spec());
        old["spec"]["strategy"] = strategy(dice);
        self.roll(old);
    }

    fn in_place_rollout(&mut self, dice: &mut Dice) {
        let (spec, room) = self.maybe_exclusive_spec(dice);
        let mut old = workload(dice.pick(&["StatefulSet", "DaemonSet"]), "app", room, spec);
        if dice.percent(60) {
            // A DaemonSet's surge stalls on the first full node that it comes to, so all must be alike.
            let alike = self.slots.iter().all(|slots| *slots > 1) || room == self.slots.len();
            old["spec"]["updateStrategy"] = match old["kind"].as_str() {
                Some("StatefulSet") => json!({ "rollingUpdate": { "partition": 0 } }),
                _ if alike => json!({ "rollingUpdate": { "maxSurge": 1, "maxUnavailable": 0 } }),
                _ => json!({ "rollingUpdate": { "maxUnavailable": "50%" } }),
            };
        }
        self.roll(old);
    }

    fn resizing_recreate(&mut self, dice: &mut Dice) {
        let old = deployment("app", dice.between(2..=self.room()), self.spec());
        self.roll(with(old, json!({ "spec": { "strategy": { "type": "Recreate" } } })));
        let requests = json!({ "cpu": "1500m", "memory": "1536Mi" });
        self.release[0]["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"] = requests;
    }

    fn same_template(&mut self, dice: &mut Dice) {
        let (spec, room) = self.maybe_exclusive_spec(dice);
        let kind = dice.pick(&["Deployment", "Deployment", "StatefulSet"]);
        let before = room - dice.between(0..=1);
        self.setup.push(workload(kind, "app", before, spec.clone()));
        self.release.push(workload(kind, "app", dice.pick(&[before, before, 1, room, room + 2]), spec));
    }

    fn affinity_target_comes_later(&mut self, dice: &mut Dice) {
        let index = dice.between(0..=self.slots.len() - 1);
        let target = with(self.spec(), json!({ "nodeSelector": { HOSTNAME: self.node_name(index) } }));
        let follower = with(self.spec(), affinity("podAffinity", "target", dice.pick(&[HOSTNAME, ZONE])));
        self.release.extend([deployment("follower", dice.between(1..=4), follower), deployment("target", 1, target)]);
    }

    fn shared_room(&mut self, dice: &mut Dice) {
        self.races = true;
        for (kind, name) in [("Deployment", "first"), ("Job", "second"), ("StatefulSet", "third")] {
            self.release.push(workload(kind, name, dice.between(1..=self.room() * 2 / 3), self.spec()));
        }
    }

    fn rollout_with_another_count(&mut self, dice: &mut Dice) {
        let (spec, room) = self.maybe_exclusive_spec(dice);
        let mut old = deployment("app", dice.between(1..=room), spec);
        old["spec"]["strategy"] = dice.pick(&[json!({}), json!({ "type": "Recreate" })]);
        self.roll(old);
        // Where the old template is scaled up to fill the last room, its pod races the first new one for it.
        let before = self.setup.last().and_then(|old| old["spec"]["replicas"].as_u64()).unwrap_or(1) as usize;
        self.release[0]["spec"]["replicas"] = json!(dice.between(1..=before.max(room - 1)));
    }

    fn daemon_rollout_beside_a_full_node(&mut self, dice: &mut Dice) {
        let mut old = workload("DaemonSet", "app", 0, self.spec());
        old["spec"]["updateStrategy"] = json!({ "rollingUpdate": { "maxUnavailable": dice.between(1..=2) } });
        let elsewhere = json!({ "key": HOSTNAME, "operator": "NotIn", "values": [self.node_name(0)] });
        let terms = json!({ "nodeSelectorTerms": [{ "matchExpressions": [elsewhere] }] });
        old["spec"]["template"]["spec"]["affinity"] = json!({ "nodeAffinity": { REQUIRED: terms } });
        let filler = with(self.spec(), json!({ "nodeName": self.node_name(0) }));
        self.setup.extend((0..self.slots[0]).map(|n| pod(&format!("filler-{n}"), filler.clone())));
        self.roll(old);
        self.release[0]["spec"]["template"]["spec"]["affinity"] = Value::Null;
    }

    fn room_freed_later(&mut self, dice: &mut Dice) {
        self.setup.push(deployment("shrinking", self.room(), self.spec()));
        let growing = deployment("growing", dice.between(1..=self.room()), self.spec());
        self.release.extend([growing, deployment("shrinking", dice.between(1..=self.room()), self.spec())]);
    }

    /// Each node has room for one larger pod, so it does not matter which old one leaves first.
    fn rollout_to_larger_pods(&mut self, dice: &mut Dice) {
        let kind = dice.pick(&["Deployment", "StatefulSet"]);
        let mut old = workload(kind, "app", self.slots.len(), with_host_port(self.spec()));
        if kind == "Deployment" {
            old["spec"]["strategy"] = strategy(dice);
        }
        self.roll(old);
        let requests = json!({ "cpu": "1500m", "memory": "1536Mi" });
        self.release[0]["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"] = requests;
    }

    fn partitioned_rollout(&mut self, dice: &mut Dice) {
        let before = dice.between(1..=self.room());
        self.roll(workload("StatefulSet", "app", before, self.spec()));
        self.release[0]["spec"]["updateStrategy"] =
            json!({ "rollingUpdate": { "partition": dice.between(1..=before + 1) } });
        self.release[0]["spec"]["replicas"] = json!(dice.between(before..=self.room()));
    }

    fn rollout_that_waits_for_a_person(&mut self, dice: &mut Dice) {
        let (kind, before) = (dice.pick(&["Deployment", "StatefulSet", "ReplicaSet"]), dice.between(1..=self.room()));
        let mut old = workload(kind, "app", before, self.spec());
        if kind == "StatefulSet" {
            old["spec"]["updateStrategy"] = json!({ "type": "OnDelete" });
        }
        self.roll(old);
        self.release[0]["spec"]["replicas"] = json!(dice.between(before..=self.room() + 1));
        if kind == "Deployment" {
            self.release[0]["spec"]["paused"] = json!(true);
        }
    }

    /// Some ordinals may have a claim from earlier, on a node that is there or on one that is gone.
    fn stateful_set_on_local_disks(&mut self, dice: &mut Dice) {
        self.setup.push(json!({
            "apiVersion": "storage.k8s.io/v1",
            "kind": "StorageClass",
            "metadata": { "name": self.name },
            "provisioner": "kubernetes.io/no-provisioner",
            "volumeBindingMode": "WaitForFirstConsumer",
        }));
        let (modes, size) = (json!(["ReadWriteOnce"]), json!({ "storage": "1Gi" }));
        let claim = json!({ "storageClassName": self.name, "accessModes": modes, "resources": { "requests": size } });
        let nodes = self.slots.len();
        // The last is on a node that is gone. One disk a node, so that no two pods race for a node's room.
        for index in 0..=nodes {
            let name = self.node_name(index);
            let on_node = json!({ "matchExpressions": [{ "key": HOSTNAME, "operator": "In", "values": [name] }] });
            let mut volume = json!({
                "apiVersion": "v1",
                "kind": "PersistentVolume",
                "metadata": { "name": name, "labels": { "pool": self.name } },
                "spec": {
                    "storageClassName": self.name,
                    "accessModes": modes,
                    "capacity": size,
                    "local": { "path": "/mnt/disk" },
                    "nodeAffinity": { "required": { "nodeSelectorTerms": [on_node] } },
                },
            });
            if dice.percent(40) {
                // The disk that is out of reach goes to ordinal 1, so that some pod can always run.
                let ordinal = [0, nodes].into_iter().chain(2..nodes).chain([1]).nth(index);
                let name = format!("data-app-{}", ordinal.expect("an ordinal for each disk"));
                volume["spec"]["claimRef"] = json!({ "namespace": self.name, "name": name });
                let spec = with(claim.clone(), json!({ "volumeName": self.node_name(index) }));
                let kind = "PersistentVolumeClaim";
                self.setup
                    .push(json!({ "apiVersion": "v1", "kind": kind, "metadata": { "name": name }, "spec": spec }));
            }
            self.setup.push(volume);
        }
        let mut set = workload("StatefulSet", "app", dice.between(2..=nodes + 2), self.spec());
        set["spec"]["podManagementPolicy"] = json!(dice.pick(&["OrderedReady", "Parallel"]));
        set["spec"]["volumeClaimTemplates"] = json!([{ "metadata": { "name": "data" }, "spec": claim }]);
        self.release.push(set);
    }

    /// Runs a workload, and releases it again with a new image.
    fn roll(&mut self, old: Value) {
        let mut new = old.clone();
        new["spec"]["template"]["spec"]["containers"][0]["image"] = json!(NEW_IMAGE);
        self.setup.push(old);
        self.release.push(new);
    }
}

fn workload(kind: &str, name: &str, replicas: usize, spec: Value) -> Value {
    let differences = match kind {
        "ReplicationController" => json!({ "apiVersion": "v1", "spec": { "selector": null } }),
        "StatefulSet" => json!({ "spec": { "serviceName": name } }),
        "DaemonSet" => json!({ "spec": { "replicas": null } }),
        "Job" => json!({ "apiVersion": "batch/v1", "spec": {
            "replicas": null,
            "selector": null,
            "parallelism": replicas,
            "template": { "spec": { "restartPolicy": "Never" } },
        } }),
        _ => json!({}),
    };
    with(with(deployment(name, replicas, spec), differences), json!({ "kind": kind }))
}

fn strategy(dice: &mut Dice) -> Value {
    let rolling = |surge: Value, unavailable: Value| json!({ "rollingUpdate": { "maxSurge": surge, "maxUnavailable": unavailable } });
    dice.pick(&[
        json!({}),
        json!({}),
        json!({ "type": "Recreate" }),
        rolling(json!(1), json!(0)),
        rolling(json!("100%"), json!(0)),
        rolling(json!(0), json!(1)),
        rolling(json!(0), json!("10%")),
        rolling(json!("50%"), json!("30%")),
    ])
}

fn affinity(side: &str, app: &str, key: &str) -> Value {
    json!({ "affinity": { side: { REQUIRED: [{ "labelSelector": { "matchLabels": { "app": app } }, "topologyKey": key }] } } })
}

fn with_host_port(mut spec: Value) -> Value {
    spec["containers"][0]["ports"] = json!([{ "containerPort": 80, "hostPort": 80 }]);
    spec
}

fn quota(resource: &str, most: usize) -> Value {
    let spec = json!({ "hard": { resource: most.to_string() } });
    json!({ "apiVersion": "v1", "kind": "ResourceQuota", "metadata": { "name": "quota" }, "spec": spec })
}
