//! Writes a failing case down as YAML that `podfit lint` reads.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

/// Saves `cluster.yaml` and `input.yaml` under `target/tmp`, and gives the folder.
pub fn save(name: &str, cluster: &Value, input: &Value) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    fs::create_dir_all(&folder).expect("a folder for the case");
    for (file, value) in [("cluster.yaml", cluster), ("input.yaml", input)] {
        fs::write(folder.join(file), yaml(value)).expect("a file for the case");
    }
    folder
}

/// Block style down to the values that fit a line, which stay JSON so that nothing needs YAML's quoting rules.
pub fn yaml(value: &Value) -> String {
    const WIDTH: usize = 100;
    let entry = |lead: String, value: &Value| match value.to_string() {
        line if line.len() <= WIDTH || value.is_string() => format!("{lead} {line}\n"),
        _ => yaml(value).lines().fold(lead + "\n", |text, line| text + "  " + line + "\n"),
    };
    match value {
        Value::Object(fields) => fields.iter().map(|(key, value)| entry(format!("{key}:"), value)).collect(),
        Value::Array(items) => items.iter().map(|item| entry("-".to_owned(), item)).collect(),
        scalar => format!("{scalar}\n"),
    }
}
