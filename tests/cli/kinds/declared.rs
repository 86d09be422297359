//! Kinds that only the policy knows, and those that nobody does.

use super::{CLUSTER, cpus, expect, object, summary};
use crate::project::{Project, Run};

fn lint(policy: &str, input: &str) -> Run {
    let project = Project::new().with("policy.yaml", policy).with("cluster.yaml", CLUSTER);
    project.pipe(input, "lint - --cluster cluster.yaml --config policy.yaml --format json")
}

fn worker(spec: &str) -> String {
    object("example.com/v1", "Worker", "name: w", spec)
}

fn declaring(keys: &str) -> String {
    format!("customKinds: [{{group: example.com, kind: Worker, {keys}}}]")
}

#[test]
fn entry_that_not_checked_offers_covers_the_object() {
    let pod = cpus(1);
    for spec in [
        format!("count: 3, podTemplate: {{spec: {{{pod}}}}}"),
        "size: 3, pod: {containers: [{image: app}]}".to_owned(),
        format!(
            "pools: [{{replicas: 1, template: {{spec: {{{pod}}}}}}}, {{replicas: 2, template: {{spec: {{{pod}}}}}}}]"
        ),
        format!("head: {{spec: {{{pod}}}}}, rest: {{replicas: 2, template: {{spec: {{{pod}}}}}}}"),
    ] {
        let result = expect("", &worker(&spec), "unknown 0/0", "not-checked");
        let help = result["findings"][0]["help"].as_str().unwrap();
        let policy = &help[help.find("customKinds").unwrap()..];
        assert_eq!(summary(&lint(policy, &worker(&spec)).json()["results"][0]), "fits 3/3", "{policy}");
    }
}

#[test]
fn description_in_the_docs_works() {
    let blocks = include_str!("../../../docs/kinds.md").split("```yaml\n").filter_map(|rest| rest.split("```").next());
    let policy =
        blocks.filter(|block| block.starts_with("customKinds")).find(|block| block.contains("Database")).unwrap();
    let pool = format!("{{name: hot, replicas: 9, maxReplicas: 2, template: {{spec: {{{}}}}}}}", cpus(1));
    let input = object("example.com/v1", "Database", "name: db", &format!("pools: [{pool}]"));
    assert_eq!(summary(&lint(policy, &input).json()["results"][0]), "fits 3/3");
}

#[test]
fn object_without_pods_is_passed_over() {
    assert!(lint("{}", &worker("schedule: daily")).exits(0).verdicts().is_empty());
}

#[test]
fn pointer_that_finds_nothing_is_reported() {
    let input = worker(&format!("pod: {{spec: {{{}}}}}", cpus(1)));
    for (keys, verdict, pointer) in [
        ("template: /spec/podTemplate", "w unknown", "/spec/podTemplate"),
        ("template: /spec/pod, replicas: /spec/count", "w fits", "/spec/count"),
        ("roles: [{each: /spec/pools, template: $item}]", "w unknown", "/spec/pools"),
    ] {
        let run = lint(&declaring(keys), &input);
        let finding = run.findings().into_iter().find(|finding| finding["rule"] == "not-checked").expect(keys);
        assert!(finding["message"].as_str().unwrap().contains(pointer), "{finding}");
        assert_eq!(run.verdicts(), [verdict]);
    }
}

#[test]
fn fault_in_a_description_is_named_with_its_place() {
    for (keys, cause) in [
        ("template: spec/pod", "starts with a slash"),
        ("replicas: /spec/count", "needs a template, or roles"),
        ("template: {$frist: [/a, /b]}", "did you mean $first?"),
        ("template: {$if: [/a]}", "$if takes 2 or 3 arguments, and has 1"),
        ("roles: [{template: $item/pod}]", "there is no variable $item"),
        ("template: $a, let: {a: $b, b: $a}", "in a circle"),
    ] {
        let run = lint(&declaring(keys), &worker(""));
        assert!(run.stderr.contains("policy.yaml:1:"), "{run:#?}");
        run.refuses(cause);
    }
}

#[test]
fn object_with_more_roles_than_the_limit_is_not_checked() {
    let task = format!("{{replicas: 1, template: {{spec: {{{}}}}}}},", cpus(0));
    let job = object("batch.volcano.sh/v1alpha1", "Job", "name: many", &format!("tasks: [{}]", task.repeat(300)));
    expect("", &job, "unknown 0/0", "more roles than the 256");
}
