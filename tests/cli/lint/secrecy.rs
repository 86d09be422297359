//! What a report must not put in the log of a CI job.

use serde_json::json;

use super::{pod, project};

const FORMATS: [&str; 5] = ["text", "json", "sarif", "junit", "github"];

fn report(input: &str, format: &str) -> String {
    let run = project().pipe(input, &format!("lint --cluster cluster.yaml --format {format} -"));
    run.stdout + &run.stderr
}

#[test]
fn no_format_prints_a_value_of_a_secret_or_of_env() {
    let secret = |rest: &str| format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: db}}\nstringData:{rest}\n");
    let env = json!([{"name": "KEY", "value": "hunter2"}]);
    let container = json!({"name": "app", "image": "app", "env": env, "resources": {"requests": {"cpu": 64}}});
    let with = |containers| json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": {"containers": containers}});
    let stored = json!({"apiVersion": "v1", "kind": "Secret", "stringData": {"z": "hunter2"}});
    let inputs = [
        secret("\n  password: @hunter2"),
        secret("\n  password: *hunter2"),
        secret("\n  password: !hunter2!x y"),
        secret("\n  password: \"hunter2\\q\""),
        secret("\n  password: hunter2: x"),
        secret("\n  password: hunter2{{ .Values.x }}: }}"),
        secret("\n  key: |\n    first\n  hunter2\n  other: x"),
        secret("\n  key: |\n    first\n---\nhunter2"),
        secret(" {a: hunter2, b: 1, b: 2}"),
        with(json!([container])).to_string(),
        with(json!([container])).to_string().replace("\"image\"", "image\""),
        with(container.clone()).to_string(),
        format!("{}{stored}", with(json!([container]))),
        json!({"apiVersion": "v1", "kind": "List", "items": [stored, with(json!([container])), stored]}).to_string(),
        pod("a", "1") + "      env:\n        - name: KEY\n          value: %hunter2\n",
        pod("a", "1") + "      env: [{name: KEY,\n        value: hunter2, nodeSelector: {a: b}}]\n",
    ];
    for input in inputs {
        for format in FORMATS {
            let report = report(&input, format);
            assert!(report.contains("stdin") && !report.contains("hunter2"), "{input}\n{report}");
        }
    }
}

#[test]
fn line_beside_an_env_and_a_label_of_that_name_are_still_shown() {
    let input = pod("a", "1") + "      env: [{name: KEY, value: hunter2}]\n  nodeSelector: {env: prod}\n";
    let report = report(&input, "text");
    assert!(report.contains("|   nodeSelector: {env: prod}"), "{report}");
}

#[test]
fn json_and_sarif_escape_what_would_steer_a_terminal_and_lose_nothing() {
    let name = "a\u{9b}2J\u{202e}\u{200f}\u{2066}\u{7f}é";
    let input = pod(r#""a\x9b2J\u202e\u200f\u2066\x7fé""#, "64");
    for format in ["json", "sarif"] {
        let report = report(&input, format);
        assert!(report.contains(r"a\u009b2J\u202e\u200f\u2066\u007fé"), "{report}");
        assert!(report.chars().all(|c| c == '\n' || c == 'é' || !name[1..].contains(c) || c.is_ascii_graphic()));
    }
    assert_eq!(project().pipe(input, "lint --format json -").json()["results"][0]["name"], name);
}
