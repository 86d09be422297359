//! Random devices, and claims for them.
//!
//! Kubernetes 1.34 tries pools and slices in no fixed order, so nothing here lets that order decide whether a pod fits:
//! a node's GPUs are in one slice, and only they lack attributes or meet `All` with a constraint.
//!
//! With consumable capacity on, 1.34.3 looks a device up in its slice by its place in the request, and so checks the wrong
//! one or crashes. There each NIC has a slice of its own and is asked for singly, and nothing asks for `All`.
//! It also charges a shared counter for a tainted device that it passes over, so no partition has a taint.

use serde_json::{Value, json};

use super::pods::extend;
use super::world::{GPU, World, ZONES};
use crate::dice::Dice;
use crate::harness::objects::{ZONE, with};

/// What Kubernetes 1.36 turns on.
pub const GATES: &str = "--feature-gates=DRAExtendedResource=true,DRAPartitionableDevices=true,DRAConsumableCapacity=true,DRADeviceTaints=true";
/// With the gate for taints on, the scheduler does not start until it has listed the DeviceTaintRules.
pub const TAINT_RULES_API: &str = "--runtime-config=resource.k8s.io/v1alpha3=true";
const API: &str = "resource.k8s.io/v1";
const GPUS: &str = "gpu.example.com";
const NICS: &str = "nic.example.net";
const LICENCES: &str = "licence.example.org";
const NUMA: &str = "topology.example.com/numa";
const TEMPLATES: usize = 40;
const CLAIMS: usize = 12;

/// `$A` is the device's attributes in its driver's domain, and `$C` its capacities.
const GPU_SELECTORS: &[&str] = &[
    "$A.model == 'A100'",
    "$A.model == 'B200'",
    "$A.model.lowerAscii().matches('^[ah]100$')",
    "$A.model in ['T4', 'H100'] && $A.index < 3",
    "$A.index % 2 == 0",
    "$A.uuid.endsWith('-1')",
    "$A.firmware.isGreaterThan(semver('2.0.0-rc.1'))",
    "$A.firmware.major() == 1 || $A.firmware == semver('v2.1', true)",
    "$C.memory.compareTo(quantity('40Gi')) >= 0",
    "$C.memory.isLessThan(quantity('40G'))",
    "$C.memory.asInteger() / 1073741824 > 80",
    "cel.bind(gpu, $A, gpu.index >= 1 && gpu.model != 'T4')",
    "['A100', 'T4'].exists(model, model == $A.model)",
    "has($A.link) && $A.link == 'fast'",
    "$A.?link.orValue('slow') == 'slow'",
    "!('link' in $A) || device.attributes['topology.example.com'].numa == 1",
    "$A.link == 'fast'",
    "$A.firmware == '2.1.0'",
];
const NIC_SELECTORS: &[&str] =
    &["$A.rdma", "!$A.rdma", "$A.mtu >= 9000", "size($A) == 2 && $A.exists(name, name == 'mtu')"];

pub fn classes(is_gated: bool) -> Vec<Value> {
    let class = |(name, driver): (&str, &str)| {
        let mut spec = json!({ "selectors": [selector(driver, &format!("device.driver == '{driver}'"))] });
        if is_gated && name == "gpu" {
            spec["extendedResourceName"] = json!(GPU);
        }
        json!({ "apiVersion": API, "kind": "DeviceClass", "metadata": { "name": name }, "spec": spec })
    };
    [("gpu", GPUS), ("nic", NICS), ("licence", LICENCES), ("fpga", "fpga.example.io")].map(class).into()
}

fn selector(driver: &str, expression: &str) -> Value {
    let expression = expression.replace("$A", &format!("device.attributes['{driver}']"));
    json!({ "cel": { "expression": expression.replace("$C", "device.capacity[device.driver]") } })
}

pub fn add(dice: &mut Dice, world: &mut World) {
    let mut slices = Vec::new();
    for node in &world.nodes {
        if dice.percent(75) {
            slices.extend(gpu_slices(dice, world, node));
        }
        let count = dice.pick(&[0, 1, 1, 2]);
        for part in 0..count {
            let nics = (0..dice.between(1..=2 - usize::from(world.is_gated)))
                .map(|index| nic(dice, world, format!("nic-{part}-{index}")))
                .collect();
            let announced = count + usize::from(part == 0 && count == 1 && dice.percent(6));
            slices.push(slice(
                &format!("{node}-nics-{part}"),
                NICS,
                node,
                announced,
                json!({ "nodeName": node }),
                nics,
            ));
        }
    }
    slices.push(licences(dice, world));
    for slice in slices.iter().filter(|slice| slice["spec"]["pool"]["generation"] == 1) {
        for device in slice["spec"]["devices"].as_array().expect("devices") {
            if dice.percent(22) {
                let claim = holder(dice, world.objects.len(), slice, device);
                world.device_claims.push(json!({ "resourceClaimName": claim["metadata"]["name"] }));
                world.objects.push(claim);
            }
        }
    }
    world.device_claims.truncate(5);
    world.objects.extend(slices);
    for index in 0..TEMPLATES + CLAIMS {
        let (name, spec) = (format!("wanted-{index}"), claim_spec(dice, world));
        let (kind, field, spec) = match index < TEMPLATES {
            true => ("ResourceClaimTemplate", "resourceClaimTemplateName", json!({ "spec": spec })),
            false => ("ResourceClaim", "resourceClaimName", spec),
        };
        let metadata = json!({ "name": name, "namespace": "shop" });
        world.objects.push(json!({ "apiVersion": API, "kind": kind, "metadata": metadata, "spec": spec }));
        world.device_claims.push(json!({ field: name }));
    }
}

fn slice(name: &str, driver: &str, pool: &str, count: usize, reach: Value, devices: Vec<Value>) -> Value {
    let pool = json!({ "name": pool, "generation": 1, "resourceSliceCount": count });
    let spec = with(json!({ "driver": driver, "pool": pool, "devices": devices }), reach);
    json!({ "apiVersion": API, "kind": "ResourceSlice", "metadata": { "name": name }, "spec": spec })
}

fn gpu_slices(dice: &mut Dice, world: &World, node: &str) -> Vec<Value> {
    let (model, memory) = dice.pick(&[("A100", "40Gi"), ("A100", "80Gi"), ("H100", "80Gi"), ("T4", "16G")]);
    let (firmware, link) =
        (dice.pick(&["1.9.3", "2.0.0-beta.2", "2.1.0"]), dice.pick(&["fast", "fast", "fast", "slow", ""]));
    let is_partitioned = world.is_gated && dice.percent(40);
    let count = dice.pick(&[1, 2, 4, 4, 6]);
    let mut gpu = |index: usize| {
        let mut attributes = json!({
            "model": { "string": model }, "index": { "int": index }, "firmware": { "version": firmware },
            "uuid": { "string": format!("{node}-{index}") }, NUMA: { "int": dice.between(0..=1) } });
        if !link.is_empty() {
            attributes["link"] = json!({ "string": link });
        }
        let mut gpu = json!({ "name": format!("gpu-{index}"), "attributes": attributes, "capacity": { "memory": { "value": memory } } });
        if is_partitioned {
            gpu["consumesCounters"] =
                json!([{ "counterSet": "card", "counters": { "cores": { "value": dice.pick(&["1", "2", "4"]) } } }]);
        }
        if world.is_gated && dice.percent(12) && !is_partitioned {
            gpu["taints"] = json!([{ "key": "example.com/worn", "effect": dice.pick(&["NoSchedule", "NoExecute"]) }]);
        }
        gpu
    };
    let mut current =
        slice(&format!("{node}-gpus"), GPUS, node, 1, json!({ "nodeName": node }), (0..count).map(&mut gpu).collect());
    let stale =
        slice(&format!("{node}-old-gpus"), GPUS, node, 1, json!({ "nodeName": node }), (0..8).map(&mut gpu).collect());
    if is_partitioned {
        current["spec"]["sharedCounters"] = json!([{ "name": "card", "counters": { "cores": { "value": "6" } } }]);
    }
    let stale =
        (!is_partitioned && dice.percent(12)).then(|| with(stale, json!({ "spec": { "pool": { "generation": 0 } } })));
    [current].into_iter().chain(stale).collect()
}

fn nic(dice: &mut Dice, world: &World, name: String) -> Value {
    let attributes = json!({
        "rdma": { "bool": dice.percent(50) }, "mtu": { "int": dice.pick(&[1500, 9000]) }, NUMA: { "int": dice.between(0..=1) } });
    let nic = json!({ "name": name, "attributes": attributes });
    if !world.is_gated || dice.percent(40) {
        return nic;
    }
    let policy = dice.pick(&[
        Value::Null,
        json!({ "default": "2", "validRange": { "min": "2", "max": "8", "step": "2" } }),
        json!({ "default": "1", "validValues": ["1", "5"] }),
    ]);
    let bandwidth = json!({ "value": "10", "requestPolicy": policy });
    with(nic, json!({ "allowMultipleAllocations": true, "capacity": { "bandwidth": bandwidth } }))
}

/// Devices that belong to no node.
fn licences(dice: &mut Dice, world: &World) -> Value {
    let zone = |dice: &mut Dice| {
        let term = json!({ "matchExpressions": [{ "key": ZONE, "operator": "In", "values": dice.some(ZONES, 2) }] });
        json!({ "nodeSelector": { "nodeSelectorTerms": [term] } })
    };
    let mut devices: Vec<_> =
        (0..dice.between(1..=4)).map(|index| json!({ "name": format!("seat-{index}") })).collect();
    let reach = if world.is_gated && dice.percent(50) {
        devices = devices.into_iter().map(|device| with(device, zone(dice))).collect();
        json!({ "perDeviceNodeSelection": true })
    } else if dice.percent(50) {
        zone(dice)
    } else {
        json!({ "allNodes": true })
    };
    slice("licences", LICENCES, "seats", 1, reach, devices)
}

/// A claim that has the device. It is reserved, or the scheduler would free it for the first pod that it holds back.
fn holder(dice: &mut Dice, number: usize, slice: &Value, device: &Value) -> Value {
    let spec = &slice["spec"];
    let mut result =
        json!({ "request": "held", "driver": spec["driver"], "pool": spec["pool"]["name"], "device": device["name"] });
    let is_admin = device.get("allowMultipleAllocations").is_none() && dice.percent(10);
    if is_admin {
        result["adminAccess"] = json!(true);
    } else if device.get("allowMultipleAllocations").is_some() {
        result["shareID"] = json!(format!("00000000-0000-4000-8000-{number:012}"));
        result["consumedCapacity"] = json!({ "bandwidth": dice.pick(&["2", "6"]) });
    }
    let mut allocation = json!({ "devices": { "results": [result] } });
    if let Some(node) = spec.get("nodeName") {
        let term = json!({ "matchFields": [{ "key": "metadata.name", "operator": "In", "values": [node] }] });
        allocation["nodeSelector"] = json!({ "nodeSelectorTerms": [term] });
    }
    json!({
        "apiVersion": API, "kind": "ResourceClaim", "metadata": { "name": format!("held-{number}"), "namespace": "shop" },
        "spec": { "devices": { "requests": [{ "name": "held", "exactly": { "deviceClassName": "gpu", "adminAccess": is_admin } }] } },
        "status": { "allocation": allocation, "reservedFor": [{ "resource": "pods", "name": "elsewhere", "uid": "elsewhere" }] },
    })
}

fn claim_spec(dice: &mut Dice, world: &World) -> Value {
    let mut requests = Vec::new();
    for index in 0..dice.pick(&[1, 1, 1, 2, 2, 3]) {
        let name = format!("r{index}");
        requests.push(if dice.percent(22) {
            let options =
                (0..dice.between(2..=3)).map(|it| with(request(dice, world), json!({ "name": format!("o{it}") })));
            json!({ "name": name, "firstAvailable": options.collect::<Vec<_>>() })
        } else {
            json!({ "name": name, "exactly": with(request(dice, world), json!({ "adminAccess": dice.percent(7) })) })
        });
    }
    let mut devices = json!({ "requests": requests });
    let has_all = devices.to_string().contains("\"All\"");
    if (!has_all || (requests.len() == 1 && requests[0]["exactly"]["deviceClassName"] == "gpu")) && dice.percent(35) {
        let attribute = dice.pick(&[NUMA, NUMA, NUMA, "gpu.example.com/model", "gpu.example.com/link"]);
        let mut constraint = json!({ "matchAttribute": attribute });
        if dice.percent(30) {
            constraint["requests"] =
                json!([if requests[0].get("exactly").is_some() { "r0" } else { dice.pick(&["r0", "r0/o1"]) }]);
        }
        let are_single = requests.iter().all(|it| it["exactly"]["count"] == 1);
        if world.is_gated && are_single && dice.percent(50) {
            constraint = json!({ "distinctAttribute": NUMA });
        }
        devices["constraints"] = json!([constraint]);
    }
    json!({ "devices": devices })
}

fn request(dice: &mut Dice, world: &World) -> Value {
    let class = dice.pick(&[&["gpu"; 40][..], &["nic"; 18], &["licence"; 6], &["fpga", "absent"]].concat());
    let mut request = json!({ "deviceClassName": class });
    if world.is_gated && class == "nic" {
        request["count"] = json!(1);
    } else if !world.is_gated && dice.percent(8) {
        request["allocationMode"] = json!("All");
    } else {
        request["count"] = json!(dice.pick(&[&[1; 24][..], &[2; 10], &[3, 3, 3, 4, 5, 33]].concat()));
    }
    match class {
        "gpu" if dice.percent(55) => request["selectors"] = json!([selector(GPUS, dice.pick(GPU_SELECTORS))]),
        "nic" if dice.percent(35) => request["selectors"] = json!([selector(NICS, dice.pick(NIC_SELECTORS))]),
        _ => {}
    }
    if world.is_gated && class == "nic" && dice.percent(50) {
        request["capacity"] = json!({ "requests": { "bandwidth": dice.pick(&["1", "3", "5", "9"]) } });
    }
    if world.is_gated && class == "gpu" && dice.percent(30) {
        request["tolerations"] =
            json!([{ "key": "example.com/worn", "operator": "Exists", "effect": dice.pick(&["", "NoSchedule"]) }]);
    }
    request
}

/// Gives a pod some of the world's claims and templates.
pub fn add_claims(dice: &mut Dice, world: &World, pod: &mut Value) {
    if world.device_claims.is_empty() || pod["metadata"]["namespace"] != "shop" {
        return;
    }
    if world.is_gated && dice.percent(15) {
        pod["spec"]["containers"][0]["resources"]["limits"][GPU] = json!(dice.pick(&[1, 1, 2]));
    } else if dice.percent(if world.theme == super::world::Theme::Devices { 90 } else { 25 }) {
        let most = dice.pick(&[1, 1, 2]);
        let entries = dice.some(&world.device_claims, most).into_iter().enumerate();
        extend(
            &mut pod["spec"]["resourceClaims"],
            entries.map(|(at, it)| with(it, json!({ "name": format!("c{at}") }))),
        );
    }
}

/// Whether the allocator has a say in where the pod goes.
pub fn uses_devices(pod: &Value, is_gated: bool) -> bool {
    pod["spec"].get("resourceClaims").is_some() || (is_gated && pod["spec"].to_string().contains(GPU))
}

/// The claims that the controller would make from a stored pod's templates, each with its entry for the pod's status.
pub fn generated_claims(pod: &Value, objects: &[Value]) -> Vec<(Value, Value)> {
    let metadata = &pod["metadata"];
    let generate = |entry: &Value| {
        let wanted = entry.get("resourceClaimTemplateName")?;
        let template =
            objects.iter().find(|it| it["kind"] == "ResourceClaimTemplate" && it["metadata"]["name"] == *wanted)?;
        let name =
            format!("{}-{}-{}", metadata["name"].as_str()?, entry["name"].as_str()?, &metadata["uid"].as_str()?[..8]);
        let owner = json!({ "apiVersion": "v1", "kind": "Pod", "name": metadata["name"], "uid": metadata["uid"], "controller": true });
        let own = json!({ "name": name, "namespace": metadata["namespace"], "ownerReferences": [owner] });
        let claim =
            json!({ "apiVersion": API, "kind": "ResourceClaim", "metadata": own, "spec": template["spec"]["spec"] });
        Some((claim, json!({ "name": entry["name"], "resourceClaimName": name })))
    };
    pod["spec"]["resourceClaims"].as_array().into_iter().flatten().filter_map(generate).collect()
}
