//! The help and the fixes for slips that are easy to misread.

use super::{pod, project};

const LINT: &str = "lint --format json --cluster cluster.yaml -";

#[test]
fn bare_gpu_is_not_taken_for_cpu() {
    for input in [pod("web", "1, gpu: 2"), pod("web", "1").replace("cpu", "gpu")] {
        let finding = &project().pipe(input, LINT).findings()[0];
        assert!(finding["help"].as_str().unwrap().contains("nvidia.com/gpu"), "{finding}");
        assert!(finding["patch"].is_null(), "{finding}");
    }
}

#[test]
fn renamed_resource_overwrites_no_other() {
    assert!(project().pipe(pod("web", "1, cpus: 2"), LINT).findings()[0]["patch"].is_null());
}

#[test]
fn unreadable_request_is_not_also_called_missing() {
    let findings = project().pipe(pod("web", "1").replace("1Gi", "2GB"), LINT).findings();
    assert_eq!(Vec::from_iter(findings.iter().map(|finding| &finding["rule"])), ["invalid-field"]);
}

#[test]
fn fargate_taint_is_not_to_be_tolerated() {
    let node = "
apiVersion: v1
kind: Node
metadata: {name: fargate-1, labels: {eks.amazonaws.com/compute-type: fargate}}
spec: {taints: [{key: eks.amazonaws.com/compute-type, value: fargate, effect: NoSchedule}]}
status: {allocatable: {cpu: 2, memory: 4Gi, pods: 1}}";
    let finding = &project().with("cluster.yaml", node).pipe(pod("web", "1"), LINT).findings()[0];
    assert!(finding["help"].as_str().unwrap().contains("fargateNamespaces"), "{finding}");
    assert!(finding["patch"].is_null(), "{finding}");
}

#[test]
fn mapping_that_is_a_level_too_deep_is_lifted() {
    let limits = pod("web", "1, limits: {cpu: 2}");
    let labels = pod("web", "1") + "  nodeSelector: {matchLabels: {disktype: ssd}}";
    for (input, path) in [(limits, "/spec/containers/0/resources/limits"), (labels, "/spec/nodeSelector/disktype")] {
        let finding = &project().pipe(input, LINT).findings()[0];
        assert_eq!(finding["patch"][1]["path"], path, "{finding}");
    }
}

#[test]
fn whole_cores_are_pointed_out_though_a_pool_has_no_bound() {
    let pool = "---\napiVersion: karpenter.sh/v1\nkind: NodePool\nmetadata: {name: any}\n";
    let help = |cpu| {
        let run = project().pipe(pod("web", cpu) + pool, LINT);
        assert_eq!(run.verdicts(), ["web scales-up"]);
        run.findings()[0]["help"].clone()
    };
    assert_eq!(help("500"), "500 means 500 whole cores; thousandths of a core are written 500m");
    assert!(help("64").is_null());
}
