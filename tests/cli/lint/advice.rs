//! Advice that would mislead is not given.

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
