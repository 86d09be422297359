//! What holds for every built-in kind. Each has an example, which states its pods and selects `disk: ssd` once.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::{CLUSTER, results, summary};
use crate::project::Project;

fn shipped(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

fn examples() -> Vec<String> {
    let folder = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/kinds/examples")).unwrap();
    folder.map(|entry| fs::read_to_string(entry.unwrap().path()).unwrap()).collect()
}

fn after<'t>(text: &'t str, prefix: &str, end: char) -> &'t str {
    text.split_once(prefix).unwrap().1.split(end).next().unwrap()
}

/// The kind, the group and the source of each.
fn listed() -> Vec<[String; 3]> {
    let table = Project::new().run("kinds").exits(0).stdout;
    let cells = |line: &str| line.split("  ").map(str::trim).filter(|it| !it.is_empty()).map(String::from).collect();
    table.lines().skip(1).map(|line| <[String; 3]>::try_from(Vec::from_iter::<Vec<_>>(cells(line))).unwrap()).collect()
}

#[test]
fn each_kind_has_an_example_that_fits_with_the_pods_it_states() {
    let mut covered = BTreeSet::new();
    for file in examples() {
        let results = results("", &file);
        assert_eq!(results.len(), file.split("---\n").count());
        for (example, result) in file.split("---\n").zip(results) {
            let pods = after(example, "example.com/pods: \"", '"');
            assert_eq!(summary(&result), format!("fits {pods}/{pods}"), "{result:#}");
            covered.insert([after(example, "kind: ", '\n'), after(example, "apiVersion: ", '/')].map(String::from));
        }
    }
    assert_eq!(covered, listed().into_iter().map(|[kind, group, _]| [kind, group]).collect());
}

#[test]
fn slip_is_marked_on_its_line_and_the_fix_patches_that_field() {
    for file in examples().iter().map(|file| file.replace("ssd", "sdd")) {
        for result in results("", &file) {
            let kind = result["kind"].as_str().unwrap();
            // One that targets no node makes no pods.
            if matches!(kind, "DaemonSet" | "BroadcastJob" | "Beat") {
                continue;
            }
            // These are laid over or under other objects before they run.
            let is_partial = kind.ends_with("WorkflowTemplate") || kind == "LLMInferenceService";
            assert_eq!(result["verdict"], if is_partial { "unknown" } else { "never" }, "{result:#}");
            let finding = &result["findings"][0];
            let line = file.lines().nth(finding["line"].as_u64().unwrap() as usize - 1).unwrap();
            assert!(line.contains("sdd"), "{line} is marked for {result:#}");
            let (patch, field) = (&finding["patch"][0], finding["pointer"].as_str().unwrap());
            assert!(patch["value"].to_string().contains("ssd"), "{result:#}");
            assert!(patch["path"].as_str().unwrap().starts_with(field), "{result:#}");
        }
    }
}

#[test]
fn file_of_a_kind_is_a_policy_that_gives_the_same_answers() {
    let file = Project::new().run("kinds rayjob").exits(0).stdout;
    let policy = format!("customKinds:\n{}", file.replace("group: ray.io\n", "group: example.com\n"));
    let input = shipped("tests/cli/kinds/examples/kuberay.yaml");
    let project = Project::new().with("policy.yaml", policy).with("cluster.yaml", CLUSTER);
    let run = project.pipe(
        input.replace("ray.io", "example.com"),
        "lint - --cluster cluster.yaml --config policy.yaml --format json",
    );
    assert_eq!(run.exits(0).verdicts(), ["raycluster fits", "rayjob fits", "raycronjob fits", "rayservice fits"]);
    Project::new().run("kinds JobSett").refuses("did you mean JobSet?");
}

#[test]
fn webhook_is_registered_for_each_kind() {
    let rules = Project::new().run("kinds --webhook-rules").exits(0).stdout;
    let indented: String = rules.lines().map(|line| format!("      {line}\n")).collect();
    for path in ["manifests/webhook.yaml", "manifests/chart/templates/webhook.yaml"] {
        assert!(shipped(path).contains(&indented), "{path} needs these rules:\n{indented}");
    }
}

#[test]
fn docs_list_each_kind_with_its_source() {
    let page = shipped("docs/kinds.md");
    for [kind, _, source] in listed() {
        let is_its_row = |row: &str| row.contains(&source) && row.split([' ', ',']).any(|word| word == kind);
        assert!(page.lines().any(is_its_row), "docs/kinds.md lacks {kind} from {source}");
    }
}
