//! The cluster and the pods that are timed against it.
//!
//! Nodes come in 20 pools of three sizes over three zones, and three pools are tainted. Pods come in apps
//! of 50 replicas over 20 namespaces, and every tenth app keeps its replicas on different nodes.

use rand::prelude::*;
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::harness::objects::{self, HOSTNAME, ZONE, with};

pub const REPLICAS: usize = 50;
const PODS_PER_NODE: usize = 30;
const NAMESPACES: usize = 20;
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

#[derive(Clone, Copy)]
pub struct Shape {
    pub nodes: usize,
    /// Whether each pod has a label of its own, as those of StatefulSets and Jobs do.
    pub own_labels: bool,
}

impl Shape {
    pub fn apps(self) -> usize {
        self.nodes * PODS_PER_NODE / REPLICAS
    }

    pub fn pods(self) -> usize {
        self.apps() * REPLICAS
    }

    /// Everything, made as it is asked for.
    pub fn objects(self) -> impl Iterator<Item = Value> {
        namespaces().chain(self.each_node()).chain(self.each_pod())
    }

    pub fn each_node(self) -> impl Iterator<Item = Value> {
        let mut random = ChaCha8Rng::seed_from_u64(self.nodes as u64);
        (0..self.nodes).map(move |index| node(index, random.random_range(900..1100)))
    }

    pub fn each_pod(self) -> impl Iterator<Item = Value> {
        (0..self.apps()).flat_map(move |app| self.replicas(app))
    }

    /// The running pods of one app. Any number names an app, so churn never runs out of new ones.
    pub fn replicas(self, app: usize) -> impl Iterator<Item = Value> {
        let mut random = ChaCha8Rng::seed_from_u64(app as u64);
        let cpu = ["100m", "250m", "500m"][random.random_range(0..3)];
        let memory = ["256Mi", "1Gi", "2Gi"][random.random_range(0..3)];
        let template = pod("", app, cpu, memory, if app.is_multiple_of(10) { apart(app) } else { json!({}) });
        let nodes = rand::seq::index::sample(&mut random, self.nodes, REPLICAS);
        nodes.into_iter().enumerate().map(move |(replica, node)| {
            let (mut pod, name) = (template.clone(), json!(format!("app-{app}-{replica}")));
            if self.own_labels {
                pod["metadata"]["labels"]["statefulset.kubernetes.io/pod-name"] = name.clone();
            }
            pod["metadata"]["name"] = name;
            pod["spec"]["nodeName"] = json!(node_name(node));
            pod
        })
    }

    /// Without end, the oldest pod and a pod of a new app to take its place.
    pub fn replacements(self) -> impl Iterator<Item = (Value, Value)> {
        (0..).flat_map(move |app| self.replicas(app).zip(self.replicas(app + self.apps())))
    }
}

pub fn namespaces() -> impl Iterator<Item = Value> {
    (0..NAMESPACES).map(|index| objects::namespace(&format!("team-{index}")))
}

fn node_name(index: usize) -> String {
    format!("node-{index:05}")
}

fn node(index: usize, reserved_mebibytes: usize) -> Value {
    let pool = index % 20;
    let cpu = [16, 32, 64][pool % 3];
    let memory = format!("{}Mi", cpu * 4096 - reserved_mebibytes);
    let labels = json!({
        ZONE: format!("zone-{}", index % 3),
        "pool": format!("pool-{pool}"),
        "kubernetes.io/arch": if pool % 5 == 4 { "arm64" } else { "amd64" },
        "node.kubernetes.io/instance-type": format!("m.{cpu}"),
    });
    let taint = json!({ "key": "dedicated", "value": format!("pool-{pool}"), "effect": "NoSchedule" });
    let disk = json!({ "ephemeral-storage": "95Gi" });
    with(
        objects::node(&node_name(index), &format!("{}m", cpu * 1000 - 110), &memory),
        json!({
            "metadata": { "labels": labels },
            "spec": { "taints": (pool >= 17).then_some([taint]) },
            "status": { "capacity": disk, "allocatable": disk },
        }),
    )
}

fn pod(name: &str, app: usize, cpu: &str, memory: &str, more: Value) -> Value {
    let setting = |index| json!({ "name": format!("SETTING_{index}"), "value": format!("value-{app}-{index}") });
    let container = json!({
        "name": "app",
        "image": format!("registry.example/app-{app}:1"),
        "env": (0..6).map(setting).collect::<Value>(),
        "resources": { "requests": { "cpu": cpu, "memory": memory } },
    });
    let labels = json!({ "app": format!("app-{app}"), "pod-template-hash": format!("{app:08x}") });
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": { "name": name, "namespace": format!("team-{}", app % NAMESPACES), "labels": labels },
        "spec": with(json!({ "containers": [container] }), more),
    })
}

fn same_app(app: usize, key: &str) -> Value {
    json!({ "labelSelector": { "matchLabels": { "app": format!("app-{app}") } }, "topologyKey": key })
}

fn avoiding(term: Value) -> Value {
    json!({ "affinity": { "podAntiAffinity": { REQUIRED: [term] } } })
}

fn apart(app: usize) -> Value {
    avoiding(same_app(app, HOSTNAME))
}

fn spread(app: usize, keys: &[&str]) -> Value {
    let hard = |key: &&str| with(same_app(app, key), json!({ "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule" }));
    json!({ "topologySpreadConstraints": keys.iter().map(hard).collect::<Value>() })
}

fn probe(name: &str, app: usize, more: Value) -> Value {
    pod(name, app, "250m", "512Mi", more)
}

pub fn plain() -> Value {
    probe("plain", 1, json!({}))
}

/// The pods that kube-scheduler is timed on too, each with its name.
pub fn probes() -> [(&'static str, Value); 5] {
    let two_zones = json!({ "matchExpressions": [{ "key": ZONE, "operator": "In", "values": ["zone-0", "zone-1"] }] });
    let selective = json!({
        "nodeSelector": { "kubernetes.io/arch": "amd64" },
        "tolerations": [{ "key": "dedicated", "operator": "Exists" }],
        "affinity": { "nodeAffinity": { REQUIRED: { "nodeSelectorTerms": [two_zones] } } },
    });
    [
        ("plain", plain()),
        ("selector", probe("selector", 1, selective)),
        ("anti-affinity", probe("anti-affinity", 10, apart(10))),
        ("spread", probe("spread", 1, spread(1, &[ZONE, HOSTNAME]))),
        ("too-big", too_big()),
    ]
}

pub fn too_big() -> Value {
    pod("too-big", 1, "100", "512Mi", json!({}))
}

pub fn mistyped() -> Value {
    probe("mistyped", 1, json!({ "nodeSelector": { "kubernetes.io/arch": "amd46" } }))
}

/// It needs all but a sliver of the largest kind of node.
pub fn preemptor() -> Value {
    pod("preemptor", 1, "63", "512Mi", json!({ "priorityClassName": "system-cluster-critical" }))
}

pub fn avoiding_every_pod() -> Value {
    let selector = json!({ "matchExpressions": [{ "key": "app", "operator": "Exists" }] });
    probe("loner", 1, avoiding(json!({ "labelSelector": selector, "namespaceSelector": {}, "topologyKey": HOSTNAME })))
}

/// A Deployment of an app that does not run yet, one pod to a node and even over the zones.
pub fn wide_deployment(shape: Shape, replicas: usize) -> Value {
    let app = shape.apps();
    let spec = probe("", app, with(apart(app), spread(app, &[ZONE])))["spec"].take();
    with(objects::deployment(&format!("app-{app}"), replicas, spec), json!({ "metadata": { "namespace": "team-0" } }))
}

/// A Deployment as people write one.
pub fn deployment_yaml(index: usize) -> String {
    let team = index % NAMESPACES;
    format!(
        "---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: service-{index}
  namespace: team-{team}
  labels:
    app: service-{index}
spec:
  replicas: 3
  selector:
    matchLabels:
      app: service-{index}
  template:
    metadata:
      labels:
        app: service-{index}
    spec:
      nodeSelector:
        kubernetes.io/arch: amd64
      containers:
        - name: app
          image: registry.example/service-{index}:1
          ports:
            - containerPort: 8080
          env:
            - name: LOG_LEVEL
              value: info
            - name: UPSTREAM
              value: service-{team}.team-{team}.svc
          readinessProbe:
            httpGet:
              path: /readyz
              port: 8080
          resources:
            requests:
              cpu: 250m
              memory: 512Mi
            limits:
              memory: 512Mi
"
    )
}
