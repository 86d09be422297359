use super::*;

#[test]
fn update_that_is_no_worse_is_marked_so() {
    let old = web(3, TYPO);
    let world = nodes().deployed(&old, "---");
    for (new, is_no_worse) in [
        (with_new_image(&old), true),
        (web(2, TYPO), true),
        (merged(old.clone(), "metadata: {finalizers: []}"), true),
        (web(3, "nodeSelector: {topology.kubernetes.io/zone: zone-8}"), true),
        (web(4, TYPO), false),
    ] {
        let judgement = world.review(&new, Some(&old));
        assert_eq!((judgement.verdict, judgement.no_worse), (Never, is_no_worse), "{new}");
    }
}

#[test]
fn typo_in_a_working_template_is_worse() {
    let judgement = nodes().deployed(&web(3, ""), "abc").review(&web(3, TYPO), Some(&web(3, "")));
    assert_eq!((judgement.verdict, judgement.no_worse), (Never, false));
    assert!(!nodes().review(&web(3, TYPO), Some(&web(0, TYPO))).no_worse);
}

#[test]
fn template_that_the_nodes_have_outlived_may_still_be_changed() {
    let (old, new) = (web(2, TYPO), web(2, &format!("{TYPO}, {}", requesting("cpu: 500m"))));
    assert!(nodes().deployed(&old, "ab").review(&new, Some(&old)).no_worse);
}

#[test]
fn restart_stamp_starts_a_rollout() {
    let old = web(3, &pod_term("podAntiAffinity", HOSTNAME, "web"));
    let new =
        merged(old.clone(), "spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}}}}");
    let world = nodes().deployed(&old, "abc");
    assert_eq!(world.review(&old, Some(&old)).verdict, Fits);
    assert!(has(&world.review(&new, Some(&old)), Rule::RolloutDeadlock));
}
