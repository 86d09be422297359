//! What a pod asks of a node: its requests, limits, host ports and QoS class.

use super::{
    Condition, Container, ContainerPort, Pod, PodSpec, QosClass, ResourceRequirements, Resources, Str, Version,
    resource,
};
use crate::api::quantity::Quantity;

/// What the LeastAllocated score charges a container that states no cpu or no memory request.
const STAND_INS: [(&str, Quantity); 2] =
    [(resource::CPU, Quantity::from_millis(100)), (resource::MEMORY, Quantity::from_units(200 << 20))];

impl PodSpec {
    /// The defaults that the API server gives a Pod. A template gets none of them.
    pub fn apply_field_defaults(&mut self, version: Version) {
        self.apply_decoding_defaults(version);
        self.apply_late_defaults(version);
    }

    /// Those that admission sees.
    pub fn apply_decoding_defaults(&mut self, version: Version) {
        let host_network = self.host_network;
        for container in self.all_containers_mut() {
            let ResourceRequirements { requests, limits } = &mut container.resources;
            requests.fill(limits);
            for port in container.ports.iter_mut().filter(|port| host_network && port.host_port == 0) {
                port.host_port = port.container_port;
            }
        }
        let own = self.resources.take().filter(|_| version.has_pod_level_resources());
        let is_late = version.defaults_pod_level_resources_last();
        self.resources = own.map(|own| if is_late { own } else { self.with_pod_level_defaults(own, false) });
    }

    /// Those that follow the admission plugins, and so count what a LimitRange gave the containers.
    pub fn apply_late_defaults(&mut self, version: Version) {
        let is_stated = |own: &mut ResourceRequirements| *own != ResourceRequirements::default();
        let Some(own) = self.resources.take_if(|own| version.defaults_pod_level_resources_last() && is_stated(own))
        else {
            return;
        };
        let (mut own, limited) = (self.with_pod_level_defaults(own, true), self.aggregate(|it| &it.resources.limits));
        let all_limit = |name: &str| self.all_containers().all(|it| it.resources.limits.has(name));
        let requests = own.requests.iter().filter(|(name, _)| resource::is_pod_level(name) && all_limit(name));
        let limits = requests.map(|(name, request)| (name.clone(), request.max(limited.get(name).unwrap_or_default())));
        own.limits.fill(&limits.collect());
        self.resources = Some(own);
    }

    fn with_pod_level_defaults(&self, mut own: ResourceRequirements, is_late: bool) -> ResourceRequirements {
        let only = |all: Resources, keep: &dyn Fn(&str) -> bool| -> Resources {
            all.iter().filter(|(name, _)| keep(name)).map(|(name, quantity)| (name.clone(), quantity)).collect()
        };
        if own != ResourceRequirements::default() {
            let limited = self.aggregate(|container| &container.resources.limits);
            own.limits.fill(&only(limited, &|name| resource::is_hugepages(name) && !own.requests.has(name)));
        }
        if is_late || !own.limits.is_empty() {
            own.requests
                .fill(&only(self.container_requests(), &|name| matches!(name, resource::CPU | resource::MEMORY)));
            own.requests.fill(&only(own.limits.clone(), &resource::is_pod_level));
        }
        own
    }

    /// The most that the containers hold at one time: all that keep running, or an init container beside the
    /// sidecars that started before it.
    fn aggregate<'a, R: std::borrow::Borrow<Resources>>(&'a self, of: impl Fn(&'a Container) -> R) -> Resources {
        let (mut running, mut startup) = (Resources::default(), Resources::default());
        for container in &self.init_containers {
            if container.is_sidecar() {
                running.add(of(container).borrow());
            } else {
                let mut beside_sidecars = running.clone();
                beside_sidecars.add(of(container).borrow());
                startup.raise(&beside_sidecars);
            }
        }
        self.containers.iter().for_each(|container| running.add(of(container).borrow()));
        running.raise(&startup);
        running
    }

    /// The containers' requests alone, without pod-level resources and overhead.
    pub fn container_requests(&self) -> Resources {
        self.aggregate(|container| &container.resources.requests)
    }

    /// The effective request, which the scheduler holds against a node.
    pub fn requests(&self, version: Version) -> Resources {
        let mut requests = self.with_own(self.container_requests(), version, |own| &own.requests);
        requests.add(&self.overhead);
        requests
    }

    /// The effective limits, which a quota counts. Overhead is added only where there is a limit.
    pub fn limits(&self, version: Version) -> Resources {
        let containers = self.aggregate(|container| &container.resources.limits);
        let limits = self.with_own(containers, version, |own| &own.limits);
        let overhead = |name, limit| self.overhead.get(name).filter(|_| limit != Quantity::ZERO).unwrap_or_default();
        limits.iter().map(|(name, limit)| (name.clone(), limit + overhead(name, limit))).collect()
    }

    fn with_own(
        &self,
        mut total: Resources,
        version: Version,
        list: fn(&ResourceRequirements) -> &Resources,
    ) -> Resources {
        let own = self.resources.iter().filter(|_| version.has_pod_level_resources()).flat_map(|own| list(own).iter());
        for (name, quantity) in own.filter(|(name, _)| resource::is_pod_level(name)) {
            total.set(name.clone(), quantity);
        }
        total
    }

    /// The cpu and memory that LeastAllocated charges the pod that is being scheduled.
    pub fn scored_requests(&self) -> [i64; 2] {
        let mut total = self.aggregate(|container| padded(container.resources.requests.clone(), |_| true));
        total.add(&self.overhead);
        STAND_INS.map(|(name, _)| total.amount(name))
    }

    pub fn host_ports(&self, version: Version) -> impl Iterator<Item = &ContainerPort> + Clone {
        let sidecars = self.init_containers.iter().filter(move |it| it.is_sidecar() && version.counts_sidecar_ports());
        self.containers.iter().chain(sidecars).flat_map(|it| &it.ports).filter(|port| port.host_port > 0)
    }

    pub fn qos_class(&self, version: Version) -> QosClass {
        let counts =
            |own: &&ResourceRequirements| !version.ignores_empty_pod_level_resources() || **own != Default::default();
        let own = self.resources.as_ref().filter(|own| version.has_pod_level_resources() && counts(own));
        let containers = self.all_containers().filter(|_| own.is_none()).map(|container| &container.resources);
        let (mut any, mut guaranteed) = (false, true);
        for name in [resource::CPU, resource::MEMORY] {
            let (mut requested, mut limited) = (Quantity::ZERO, Quantity::ZERO);
            for ResourceRequirements { requests, limits } in containers.clone().chain(own) {
                let [request, limit] = [requests, limits].map(|list| list.get(name).unwrap_or_default());
                (requested, limited) = (requested + request, limited + limit);
                guaranteed &= limit > Quantity::ZERO;
            }
            any |= requested.max(limited) > Quantity::ZERO;
            guaranteed &= requested == limited;
        }
        match (any, guaranteed) {
            (false, _) => QosClass::BestEffort,
            (true, true) => QosClass::Guaranteed,
            (true, false) => QosClass::Burstable,
        }
    }
}

fn padded(mut requests: Resources, applies: impl Fn(&str) -> bool) -> Resources {
    for (name, stand_in) in STAND_INS {
        if !requests.has(name) && applies(name) {
            requests.set(name, stand_in);
        }
    }
    requests
}

/// What a pod takes from the node that it is on, in the scheduler's units.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Usage {
    /// Every scheduled resource above zero, with the pod itself as one of `pods`, which comes first.
    pub amounts: Vec<(Str, i64)>,
    /// The cpu and memory that LeastAllocated charges for it.
    pub scored: [i64; 2],
}

impl Usage {
    pub fn of(&self, name: &str) -> i64 {
        self.amounts.iter().find(|(resource, _)| resource == name).map_or(0, |&(_, amount)| amount)
    }
}

impl Pod {
    /// The requests of a pod that is on a node, where a resize in progress holds the larger of old and new.
    pub fn held(&self) -> (Resources, Usage) {
        let (spec, version) = (&self.spec, Version::default());
        let finish = |containers| {
            let mut total = spec.with_own(containers, version, |own| &own.requests);
            total.add(&spec.overhead);
            total
        };
        let requests = finish(spec.aggregate(|container| self.resized(container)));
        let has_own = spec.resources.iter().flat_map(|own| own.requests.iter()).any(|it| resource::is_pod_level(it.0));
        let pads = |name: &str| !has_own || !requests.has(name);
        let scored = finish(spec.aggregate(|container| padded(self.resized(container), pads)));
        let asked = requests.iter().filter(|(name, _)| resource::is_scheduled(name));
        let amounts = asked.map(|(name, quantity)| (name.clone(), quantity.amount(name))).filter(|it| it.1 > 0);
        let usage = Usage {
            amounts: [(resource::PODS.into(), 1)].into_iter().chain(amounts).collect(),
            scored: STAND_INS.map(|(name, _)| scored.amount(name)),
        };
        (requests, usage)
    }

    /// As [`Self::held`], if on this version that is not what the spec alone gives.
    pub fn held_otherwise(&self, version: Version) -> Option<(Resources, Usage)> {
        if version.scores_sidecars() || !self.spec.init_containers.iter().any(Container::is_sidecar) {
            return self.is_resizing().then(|| self.held());
        }
        let pad = |requests| padded(requests, |_| true);
        let (mut charged, mut sidecars) = (Resources::default(), Resources::default());
        self.spec.containers.iter().for_each(|container| charged.add(&pad(container.resources.requests.clone())));
        for container in &self.spec.init_containers {
            let mut beside_sidecars = sidecars.clone();
            beside_sidecars.add(&container.resources.requests);
            if container.is_sidecar() {
                sidecars = beside_sidecars.clone();
            }
            charged.raise(&pad(beside_sidecars));
        }
        charged.add(&self.spec.overhead);
        let (requests, usage) = self.held();
        Some((requests, Usage { scored: STAND_INS.map(|(name, _)| charged.amount(name)), ..usage }))
    }

    /// Whether [`Self::held`] can differ from what the spec alone gives.
    fn is_resizing(&self) -> bool {
        let mut reported = self.status.container_statuses.iter().chain(&self.status.init_container_statuses);
        reported.any(|status| status.resources.is_some())
            && self.spec.all_containers().any(|container| self.resized(container) != container.resources.requests)
    }

    fn resized(&self, container: &Container) -> Resources {
        let is_init = || self.spec.init_containers.iter().any(|it| it.name == container.name && !it.is_sidecar());
        let mut statuses = self.status.container_statuses.iter().chain(&self.status.init_container_statuses);
        let status = statuses.find(|status| status.name == container.name).filter(|_| !is_init());
        let Some((status, actual)) = status.and_then(|status| Some((status, status.resources.as_ref()?))) else {
            return container.resources.requests.clone();
        };
        let mut held = actual.requests.clone();
        held.raise(&status.allocated_resources);
        if Condition::find(&self.status.conditions, "PodResizePending").is_none_or(|it| it.reason != "Infeasible") {
            held.raise(&container.resources.requests);
        }
        held
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn pod(spec: Value, status: Value) -> Pod {
        let mut pod: Pod = serde_json::from_value(json!({"spec": spec, "status": status})).unwrap();
        pod.spec.apply_field_defaults(Version::default());
        pod
    }

    fn asking(name: &str, cpu: &str) -> Value {
        json!({"name": name, "resources": {"requests": {"cpu": cpu}}})
    }

    fn cpu(spec: Value) -> i64 {
        pod(spec, json!({})).spec.requests(Version::default()).amount("cpu")
    }

    #[test]
    fn init_container_runs_beside_the_sidecars_before_it() {
        let mut sidecar = asking("s", "1");
        sidecar["restartPolicy"] = "Always".into();
        let (init, main) = (asking("i", "3"), [asking("a", "1")]);
        assert_eq!(cpu(json!({"initContainers": [sidecar, init], "containers": main})), 4000);
        assert_eq!(cpu(json!({"initContainers": [init, sidecar], "containers": main})), 3000);
    }

    #[test]
    fn limit_becomes_the_request_unless_zero_is_written() {
        let limited = |requests| json!({"containers": [{"resources": {"requests": requests, "limits": {"cpu": 2}}}]});
        assert_eq!(cpu(limited(json!({}))), 2000);
        assert_eq!(cpu(limited(json!({"cpu": 0}))), 0);
    }

    #[test]
    fn pod_level_request_replaces_the_containers_and_overhead_is_added() {
        let spec = |own| json!({"containers": [asking("a", "1")], "resources": own, "overhead": {"cpu": "250m"}});
        assert_eq!(cpu(spec(json!({"requests": {"cpu": 3}}))), 3250);
        assert_eq!(cpu(spec(json!({"limits": {"cpu": 3}}))), 1250);
        assert_eq!(cpu(json!({"containers": [{}], "resources": {"limits": {"cpu": 3}}})), 3000);
    }

    #[test]
    fn resize_holds_the_larger_amount_unless_it_is_infeasible() {
        let held = |reason| {
            let status = json!({"containerStatuses": [asking("a", "1")],
                "conditions": [{"type": "PodResizePending", "reason": reason}]});
            pod(json!({"containers": [asking("a", "8")]}), status).held().1.of("cpu")
        };
        assert_eq!((held("Deferred"), held("Infeasible")), (8000, 1000));
    }

    #[test]
    fn empty_pod_level_resources_make_a_guaranteed_pod_best_effort() {
        let containers = json!([{"resources": {"limits": {"cpu": 1, "memory": "1Gi"}}}]);
        let class = |spec| pod(spec, json!({})).spec.qos_class(Version::default());
        assert_eq!(class(json!({"containers": containers})), QosClass::Guaranteed);
        assert_eq!(class(json!({"containers": containers, "resources": {}})), QosClass::BestEffort);
        assert_eq!(class(json!({"containers": [asking("a", "1")]})), QosClass::Burstable);
        let empty = pod(json!({"containers": containers, "resources": {}}), json!({})).spec;
        assert_eq!(empty.qos_class(Version::NEWEST_KNOWN), QosClass::Guaranteed);
    }

    #[test]
    fn late_defaults_give_the_pod_a_limit_that_every_container_has() {
        let containers =
            json!([{"resources": {"limits": {"cpu": 1, "memory": "1Gi"}}}, {"resources": {"limits": {"cpu": 2}}}]);
        let mut spec: PodSpec =
            serde_json::from_value(json!({"containers": containers, "resources": {"requests": {"cpu": 4}}})).unwrap();
        spec.apply_field_defaults(Version::NEWEST_KNOWN);
        let expected = json!({"requests": {"cpu": 4, "memory": "1Gi"}, "limits": {"cpu": 4}});
        assert_eq!(spec.resources, Some(serde_json::from_value(expected).unwrap()));
    }
}
