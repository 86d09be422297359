//! Random volumes, claims and attach limits.

use serde_json::{Value, json};

use super::pods::{TERMINATING, extend};
use super::world::{OLD_ZONE, RACK, REGION, World, ZONES};
use crate::dice::Dice;
use crate::harness::objects::{HOSTNAME, ZONE, with};

/// Claims whose names start with this are bound to a volume that exists.
pub const BOUND: &str = "bound-";
const DISK: &str = "disk.csi.example";
const SIZED: &str = "sized.csi.example";
/// The driver under which in-tree EBS volumes are counted.
const MIGRATED: &str = "ebs.csi.aws.com";
/// The label that it gives a node, and that stands for the zone of an in-tree volume there.
pub const MIGRATED_ZONE: &str = "topology.ebs.csi.aws.com/zone";
const DELAYED: &[&str] =
    &["anywhere", "zonal", "zonal", "local", "local", "local", "sized", "sized", "in-tree", "split"];
const SIZES: &[&str] = &["1Gi", "5Gi", "20Gi"];

fn storage(kind: &str, name: &str, rest: Value) -> Value {
    with(json!({ "apiVersion": "storage.k8s.io/v1", "kind": kind, "metadata": { "name": name } }), rest)
}

pub fn classes() -> Vec<Value> {
    let delayed = |name, provisioner: &str| {
        storage(
            "StorageClass",
            name,
            json!({ "provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer" }),
        )
    };
    let two_zones = json!([{ "matchLabelExpressions": [{ "key": ZONE, "values": ZONES[..2] }] }]);
    let either = json!([
        { "matchLabelExpressions": [{ "key": ZONE, "values": [ZONES[0]] }, { "key": REGION, "values": ["north"] }] },
        { "matchLabelExpressions": [{ "key": RACK, "values": ["r1", "r2"] }] },
    ]);
    let default = json!({ "annotations": { "storageclass.kubernetes.io/is-default-class": "true" } });
    vec![
        storage("StorageClass", "immediate", json!({ "provisioner": DISK })),
        delayed("anywhere", DISK),
        with(delayed("zonal", DISK), json!({ "allowedTopologies": two_zones, "metadata": default })),
        with(delayed("split", DISK), json!({ "allowedTopologies": either })),
        delayed("local", "kubernetes.io/no-provisioner"),
        delayed("in-tree", "kubernetes.io/aws-ebs"),
        delayed("sized", SIZED),
        storage("CSIDriver", SIZED, json!({ "spec": { "storageCapacity": true } })),
    ]
}

pub fn add(dice: &mut Dice, world: &mut World) {
    for index in 0..dice.between(4..=7) {
        add_bound(dice, world, &format!("{BOUND}{index}"));
    }
    for index in 0..dice.between(3..=6) {
        let name = format!("unbound-{index}{}", if dice.percent(5) { TERMINATING } else { "" });
        add_unbound(dice, world, &name);
    }
    for index in 0..dice.between(1..=5) {
        let name = format!("free-{index}{}", if dice.percent(10) { TERMINATING } else { "" });
        let volume = free_volume(dice, world, &name);
        world.objects.push(held_if_terminating(volume, &name));
    }
    // The names that these probes' ephemeral volumes would want.
    for index in 0..6 {
        world.objects.push(claim(&format!("probe-{index}-scratch"), "anywhere", "ReadWriteOnce", SIZES[0]));
    }
    for zone in dice.some(ZONES, 3) {
        let mut capacity = json!({ "storageClassName": "sized", "capacity": dice.pick(SIZES) });
        if dice.percent(90) {
            capacity["nodeTopology"] = json!({ "matchLabels": { ZONE: zone } });
        }
        if dice.percent(30) {
            capacity["maximumVolumeSize"] = json!(dice.pick(SIZES));
        }
        world.objects.push(storage("CSIStorageCapacity", zone, capacity));
    }
    for (index, node) in world.nodes.iter().enumerate() {
        if dice.percent(60) {
            let mut csi_node = storage("CSINode", node, json!({}));
            for name in [DISK, MIGRATED] {
                let limit = dice.percent(85).then(|| json!({ "count": dice.between(1..=2) }));
                extend(
                    &mut csi_node["spec"]["drivers"],
                    [json!({ "name": name, "nodeID": node, "allocatable": limit })],
                );
            }
            if dice.percent(75) {
                let plugins = "kubernetes.io/aws-ebs,kubernetes.io/azure-disk";
                csi_node["metadata"]["annotations"] =
                    json!({ "storage.alpha.kubernetes.io/migrated-plugins": plugins });
            }
            if dice.percent(80) {
                let labels = &mut world.objects[index]["metadata"]["labels"];
                labels[MIGRATED_ZONE] = labels.get(ZONE).cloned().unwrap_or(json!(ZONES[0]));
            }
            world.objects.push(csi_node);
        }
        if dice.percent(25) {
            let source = json!({ "persistentVolumeName": format!("{BOUND}{}", dice.between(0..=3)) });
            let spec = json!({ "attacher": DISK, "nodeName": node, "source": source });
            world.objects.push(storage("VolumeAttachment", node, json!({ "spec": spec })));
        }
    }
}

fn held_if_terminating(object: Value, name: &str) -> Value {
    with(object, json!({ "metadata": { "finalizers": name.ends_with(TERMINATING).then_some(["example.com/hold"]) } }))
}

fn claim(name: &str, class: &str, mode: &str, size: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": { "name": name, "namespace": "shop" },
        "spec": { "storageClassName": class, "accessModes": [mode], "resources": { "requests": { "storage": size } } },
    })
}

fn volume(name: &str, class: &str, mode: &str, size: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": { "name": name },
        "spec": {
            "storageClassName": class,
            "accessModes": [mode],
            "capacity": { "storage": size },
            "csi": { "driver": DISK, "volumeHandle": name },
        },
    })
}

fn pinned(dice: &mut Dice, world: &World) -> Value {
    if dice.percent(8) {
        let name = json!({ "key": "metadata.name", "operator": "In", "values": [dice.pick(&world.nodes)] });
        return json!({ "required": { "nodeSelectorTerms": [{ "matchFields": [name] }] } });
    }
    let expression = if dice.percent(50) {
        json!({ "key": dice.pick(&[ZONE, ZONE, OLD_ZONE]), "operator": "In", "values": dice.some(ZONES, 2) })
    } else {
        json!({ "key": HOSTNAME, "operator": "In", "values": [dice.pick(&world.nodes)] })
    };
    json!({ "required": { "nodeSelectorTerms": [{ "matchExpressions": [expression] }] } })
}

fn completed(volume: &str) -> Value {
    json!({ "metadata": { "annotations": { "pv.kubernetes.io/bind-completed": "yes" } }, "spec": { "volumeName": volume } })
}

fn add_bound(dice: &mut Dice, world: &mut World, name: &str) {
    let mode = dice.pick(&["ReadWriteOnce", "ReadWriteOnce", "ReadWriteMany", "ReadWriteOncePod"]);
    let mut volume = volume(name, "immediate", mode, "5Gi");
    volume["spec"]["claimRef"] = json!({ "namespace": "shop", "name": name });
    if dice.percent(50) {
        volume["spec"]["nodeAffinity"] = pinned(dice, world);
    }
    if dice.percent(25) {
        let key = dice.pick(&[ZONE, ZONE, OLD_ZONE]);
        volume["metadata"]["labels"] = json!({ key: dice.some(ZONES, 2).join("__") });
    }
    if dice.percent(10) {
        volume["metadata"]["labels"][REGION] = json!("north");
    }
    if dice.percent(30) {
        let ebs = json!({ "csi": null, "awsElasticBlockStore": { "volumeID": format!("vol-{name}") } });
        let disk = json!({ "kind": "Managed", "diskName": name, "diskURI": format!("/subscriptions/{name}") });
        let azure = json!({ "csi": null, "azureDisk": disk });
        json_patch::merge(&mut volume["spec"], dice.pick(&[&ebs, &ebs, &ebs, &azure]));
    }
    let claim = with(claim(name, "immediate", mode, "5Gi"), completed(name));
    let status = json!({ "status": { "phase": dice.pick(&["Bound", "Bound", "Bound", "Pending"]) } });
    world.objects.extend([volume, claim].map(|object| with(object, status.clone())));
    world.claims.push(name.to_owned());
}

fn add_unbound(dice: &mut Dice, world: &mut World, name: &str) {
    let class = if dice.percent(10) { "immediate" } else { dice.pick(DELAYED) };
    // EBS makes no shared volume. podfit says so, but the scheduler does not know, and no provisioner runs here.
    let shared = if class == "in-tree" { "ReadWriteOnce" } else { "ReadWriteMany" };
    let claim = claim(name, class, dice.pick(&["ReadWriteOnce", "ReadWriteOnce", shared]), dice.pick(SIZES));
    let oddity = match dice.between(0..=29) {
        0..=2 => {
            json!({ "metadata": { "annotations": { "volume.kubernetes.io/selected-node": dice.pick(&world.nodes) } } })
        }
        3 => json!({ "metadata": { "annotations": { "volume.beta.kubernetes.io/storage-class": "zonal" } } }),
        4 | 5 => json!({ "spec": { "selector": { "matchLabels": { "speed": "fast" } } } }),
        6 => json!({ "spec": { "volumeMode": "Block" } }),
        7 => json!({ "spec": { "storageClassName": "absent" } }),
        8 => json!({ "spec": { "volumeName": "free-0" } }),
        9 => completed("gone"),
        10 => with(completed("gone"), json!({ "status": { "phase": "Lost" } })),
        11 => json!({ "spec": { "storageClassName": "" } }),
        12 if world.minor >= 34 => json!({ "spec": { "volumeAttributesClassName": "gold" } }),
        _ => json!({}),
    };
    world.objects.push(held_if_terminating(with(claim, oddity), name));
    world.claims.push(name.to_owned());
}

fn free_volume(dice: &mut Dice, world: &World, name: &str) -> Value {
    let class = dice.pick(&["local", "local", "local", "zonal"]);

    // Of two volumes of one size the scheduler takes either, and which one can decide whether a second claim is met.
    let size = format!("{}Mi", dice.pick(&[5120, 20480]) + world.objects.len());
    let mut volume = volume(name, class, "ReadWriteOnce", &size);
    volume["spec"]["nodeAffinity"] = pinned(dice, world);
    volume["status"] = json!({ "phase": dice.pick(&["Available", "Available", "Available", "Available", "Released"]) });
    let oddity = match dice.between(0..=13) {
        0 | 1 => json!({ "metadata": { "labels": { "speed": "fast" } } }),
        2 => json!({ "spec": { "accessModes": ["ReadWriteOnce", "ReadWriteMany"] } }),
        3 => json!({ "spec": { "claimRef": { "namespace": "shop", "name": name.replace("free", "unbound") } } }),
        4 => {
            json!({ "spec": { "claimRef": { "namespace": "shop", "name": "unbound-0", "uid": "of-an-earlier-claim" } } })
        }
        5 => json!({ "spec": { "volumeMode": "Block" } }),
        6 if world.minor >= 34 => json!({ "spec": { "volumeAttributesClassName": "gold" } }),
        _ => json!({}),
    };
    with(volume, oddity)
}

/// A pod's volumes: claims if the cluster has any, and now and then an inline disk.
pub fn volumes(dice: &mut Dice, world: &World) -> Value {
    let mut sources = Vec::new();
    if world.claims.is_empty() || dice.percent(20) {
        let (disk, read_only) = (dice.pick(&["one", "one", "one", "two"]), dice.percent(40));
        let target =
            json!({ "targetPortal": "127.0.0.1:3260", "iqn": format!("iqn.2025-01.example:{disk}"), "lun": 0 });
        sources.push(match dice.between(0..=4) {
            0 => json!({ "gcePersistentDisk": { "pdName": disk, "readOnly": read_only } }),
            1 => json!({ "awsElasticBlockStore": { "volumeID": format!("vol-{disk}"), "readOnly": read_only } }),
            2 => json!({ "rbd": { "monitors": dice.some(&["a", "b"], 2), "image": "data", "readOnly": read_only } }),
            3 => json!({ "csi": { "driver": DISK } }),
            _ => json!({ "iscsi": with(target, json!({ "readOnly": read_only })) }),
        });
    } else {
        let mut claims = dice.some(&world.claims, 2);
        if dice.percent(10) {
            claims.push(dice.pick(&["absent", &claims[0]]).to_owned());
        }
        sources.extend(claims.iter().map(|claim| json!({ "persistentVolumeClaim": { "claimName": claim } })));
    }
    let named = |(index, source)| with(source, json!({ "name": format!("volume-{index}") }));
    sources.into_iter().enumerate().map(named).collect()
}

/// Its class is never immediate: podfit counts on a provisioner for a new claim, and none runs here.
pub fn ephemeral(dice: &mut Dice) -> Value {
    let mut claim = claim("", dice.pick(DELAYED), "ReadWriteOnce", dice.pick(SIZES));
    if dice.percent(20) {
        claim["spec"]["storageClassName"] = Value::Null;
    }
    json!({ "name": "scratch", "ephemeral": { "volumeClaimTemplate": { "spec": claim["spec"].take() } } })
}

/// The claims that the ephemeral volume controller would make for a stored pod.
pub fn ephemeral_claims(pod: &Value) -> Vec<Value> {
    let meta = &pod["metadata"];
    let owner =
        json!({ "apiVersion": "v1", "kind": "Pod", "name": meta["name"], "uid": meta["uid"], "controller": true });
    let claim = |volume: &Value| {
        let spec = volume.pointer("/ephemeral/volumeClaimTemplate/spec")?;
        let name = format!("{}-{}", meta["name"].as_str()?, volume["name"].as_str()?);
        let metadata = json!({ "name": name, "namespace": meta["namespace"], "ownerReferences": [owner] });
        Some(json!({ "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec }))
    };
    pod["spec"]["volumes"].as_array().into_iter().flatten().filter_map(claim).collect()
}
