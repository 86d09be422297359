//! A scratch folder to run podfit in.

use std::fs;
use std::path::{Path, PathBuf};

use assert_cmd::Command;
use serde_json::Value;
use tempfile::TempDir;

pub const PODFIT: &str = env!("CARGO_BIN_EXE_podfit");

pub struct Project(TempDir);

#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Project {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Adds a file, and the folders above it.
    pub fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    /// A program that runs in the folder, with no colour settings and no way to a real cluster.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(self.0.path()).env("KUBECONFIG", self.path("no-kubeconfig"));
        for name in ["NO_COLOR", "CLICOLOR", "CLICOLOR_FORCE", "KUBERNETES_SERVICE_HOST"] {
            command.env_remove(name);
        }
        command
    }

    /// Runs podfit with `arguments`, which are split at spaces.
    pub fn run(&self, arguments: &str) -> Run {
        self.pipe("", arguments)
    }

    pub fn pipe(&self, input: impl Into<Vec<u8>>, arguments: &str) -> Run {
        Run::of(self.command(PODFIT).args(arguments.split(' ')).write_stdin(input))
    }
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{}{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that it could not do its job, and that it said so on standard error.
    #[track_caller]
    pub fn refuses(self, cause: &str) {
        assert!(self.code == 2 && self.stderr.contains(cause), "{self:#?}");
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("no JSON in {self:#?}"))
    }

    /// "name verdict" for each result of a JSON report.
    #[track_caller]
    pub fn verdicts(&self) -> Vec<String> {
        let verdict = |result: &Value| format!("{} {}", result["name"], result["verdict"]).replace('"', "");
        self.json()["results"].as_array().unwrap().iter().map(verdict).collect()
    }

    /// The findings of a JSON report: the problems of the input, then those of each result.
    #[track_caller]
    pub fn findings(&self) -> Vec<Value> {
        let report = self.json();
        let lists = report["results"].as_array().unwrap().iter().map(|result| &result["findings"]);
        [&report["problems"]].into_iter().chain(lists).filter_map(Value::as_array).flatten().cloned().collect()
    }
}
