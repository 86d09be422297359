//! Each form of the report.

use quick_xml::events::Event;
use serde_json::{Value, json};

use super::{pod, project};
use crate::project::{PODFIT, Run};

const SHOP: &str = include_str!("fixtures/shop.yaml");

fn report(flags: &str) -> Run {
    let project = project().with("shop.yaml", SHOP).with("broken.yaml", "kind: Pod\n  name: web\n");
    project.run(&format!("lint --cluster cluster.yaml {flags} shop.yaml broken.yaml")).exits(2)
}

#[test]
fn text() {
    insta::assert_snapshot!(report("--nodes").stdout);
}

#[test]
fn json() {
    insta::assert_snapshot!(report("--format json --nodes").stdout);
}

#[test]
fn sarif() {
    let mut log = report("--format sarif").json();
    let driver = &mut log["runs"][0]["tool"]["driver"];
    assert_eq!(driver["semanticVersion"].take(), env!("CARGO_PKG_VERSION"));
    for rule in driver["rules"].as_array_mut().unwrap() {
        assert!(rule["help"].take()["markdown"].as_str().unwrap().contains("```diff"));
    }
    insta::assert_snapshot!(format!("{log:#}"));
}

#[test]
fn junit() {
    insta::assert_snapshot!(report("--format junit").stdout);
}

#[test]
fn github() {
    insta::assert_snapshot!(report("--format github").stdout);
}

#[test]
fn quiet_text_has_no_notes_and_no_list_of_verdicts() {
    let text = report("--quiet").stdout;
    assert!(text.contains("warning[") && !text.contains("note[") && !text.contains("Pod shop/debug"), "{text}");
}

#[test]
fn colour_follows_the_environment() {
    let is_coloured = |variables: &[(&str, &str)]| {
        let project = project();
        let run = Run::of(project.command(PODFIT).args(["lint", "-"]).envs(variables.to_vec()).write_stdin(SHOP));
        run.stdout.contains('\u{1b}')
    };
    assert!(!is_coloured(&[]));
    assert!(is_coloured(&[("CLICOLOR_FORCE", "1")]));
    assert!(!is_coloured(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
}

#[test]
fn fingerprints_outlast_edits_elsewhere_and_tell_findings_apart() {
    let fingerprints = |text: String| -> Vec<Value> {
        let log = project().pipe(text, "lint --format sarif --cluster cluster.yaml -").json();
        log["runs"][0]["results"].as_array().unwrap().iter().map(|it| it["partialFingerprints"].clone()).collect()
    };
    let twice = fingerprints(SHOP.repeat(2));
    assert!(twice.iter().all(|print| twice.iter().filter(|other| *other == print).count() == 1));
    assert_eq!(fingerprints(SHOP.into()), fingerprints(format!("# moved\n\n{}", SHOP.replace("sdd", "hdd"))));
}

#[test]
fn piped_helm_output_is_marked_on_its_template() {
    let run = project().pipe(SHOP, "lint --format github --cluster cluster.yaml -");
    assert!(
        run.stdout.starts_with("::error title=podfit node-selector,file=shop/templates/web.yaml::"),
        "{}",
        run.stdout
    );
}

#[test]
fn long_line_is_cut_around_the_value_and_keeps_its_column() {
    let container =
        json!({"name": "app", "args": ["x".repeat(70_000)], "resources": {"limits": {"cpu": 1, "memory": "5m"}}});
    let line =
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": {"containers": [container]}});
    let line = line.to_string();
    let text = project().pipe(line.clone(), "lint -").stdout;
    assert!(text.contains(&format!("<stdin>:1:{}\n", line.find("\"5m\"").unwrap() + 1)) && text.len() < 1000, "{text}");
}

#[cfg(unix)]
#[test]
fn hostile_names_stay_text_in_every_format() {
    const NAME: &str = "a\n::error::b ##[error]c <x y=\"&\">]]> %0A [d](e) \u{1b}[31m\u{202e}\u{ffff}\u{1}";
    const FILE: &str = "a,b:c %<&\"\n::error::.yaml";
    let manifest = pod(&json!(NAME).to_string().replace('\u{ffff}', "\\uffff"), "1").replace("1Gi", "1m");
    let project = project().with(FILE, manifest);
    let run = |format: &str| {
        project.run(&format!("lint --fail-on warning --cluster cluster.yaml --format {format} .")).exits(1)
    };

    assert_eq!(run("json").json()["results"][0]["name"], NAME);
    for format in ["text", "github", "junit"] {
        let text = run(format).stdout;
        assert!(!text.contains(['\u{1b}', '\u{202e}', '\u{ffff}', '\u{1}']), "{text}");
        assert!(!text.lines().any(|line| line.trim_start().starts_with("::error::")), "{text}");
    }
    let commands = run("github").stdout;
    assert!(
        commands.contains(",file=a%2Cb%3Ac %25<&\"\\n%3A%3Aerror%3A%3A.yaml,line=") && commands.contains("%250A"),
        "{commands}"
    );

    let result = &run("sarif").json()["runs"][0]["results"][0];
    let uri = &result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"];
    assert_eq!(uri, "a%2Cb%3Ac%20%25%3C%26%22%0A%3A%3Aerror%3A%3A.yaml");
    assert!(result["message"]["text"].as_str().unwrap().contains(r"\[d\](e)"));

    let xml = run("junit").stdout;
    let mut reader = quick_xml::Reader::from_str(&xml);
    let events = std::iter::from_fn(|| Some(reader.read_event().unwrap()).filter(|event| *event != Event::Eof));
    assert_eq!(events.filter(|event| matches!(event, Event::Start(_) | Event::Empty(_))).count(), 4, "{xml}");
}
