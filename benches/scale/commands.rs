//! The built binary on large files, beside other programs that only read them.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use tempfile::TempDir;

use crate::cluster::{self, Shape};
use crate::harness::{self, Output, kube_program, podfit, tool};
use crate::measure::{cost, heading, memory, peak_memory, percentile, speed_up, time_once};

const RUNS: usize = 3;
/// Times the call alone, without the interpreter's start or the freeing of what it read.
const PYTHON_LOAD: &str = "import json, sys, time; t = time.perf_counter(); kept = json.load(open(sys.argv[1])); print(time.perf_counter() - t)";

pub fn load(shape: Shape) {
    let folder = TempDir::new().expect("a temporary folder");
    let file = write_cluster(folder.path(), shape);
    let probe = folder.path().join("probe.json");
    fs::write(&probe, cluster::plain().to_string()).expect("a file for the probe");
    let command = |name: &str| {
        let mut command = podfit();
        command.args([name, "--format", "json", "--cluster"]).arg(&file);
        command
    };

    let size = fs::metadata(&file).expect("the cluster file").len() / 1_000_000;
    heading(&format!("The cluster as one JSON List of {size} MB"), "podfit", "json.load");
    let (loading, report) = median_run(command("lint").arg(&probe));
    assert_eq!(report.json()["results"][0]["verdict"], "fits");
    let python = |_| {
        let output =
            harness::run(Command::new(tool("python3", "python")).args(["-c", PYTHON_LOAD]).arg(&file), "").ok();
        Duration::from_secs_f64(output.stdout.trim().parse().expect("seconds"))
    };
    cost("lint of one pod", loading, percentile(&mut (0..RUNS).map(python).collect::<Vec<_>>(), 50), 0.5);
    memory("its peak memory", peak_of(command("lint").arg(&probe)), None);

    heading("Auditing it", "audit", "lint of one pod");
    let (auditing, report) = median_run(command("audit").arg("--all-namespaces"));
    assert!(report.json()["results"].is_array());
    cost("every pod, none of which has an owner", auditing, loading, 3.0);
}

/// As many Deployments as twice the nodes of `shape`, against a cluster of 100.
pub fn lint(shape: Shape) {
    let (folder, count) = (TempDir::new().expect("a temporary folder"), shape.nodes * 2);
    let cluster = write_cluster(folder.path(), Shape { nodes: 100, ..shape });
    let file = folder.path().join("deployments.yaml");
    fs::write(&file, (0..count).map(cluster::deployment_yaml).collect::<String>()).expect("a file for the manifests");

    heading(&format!("{count} Deployments in YAML"), "podfit", "kubectl label");
    let (ours, report) =
        median_run(podfit().args(["lint", "--independent", "--format", "json", "--cluster"]).args([&cluster, &file]));
    assert_eq!(report.json()["summary"]["fits"], count);
    let mut kubectl = Command::new(kube_program("kubectl"));
    kubectl
        .env("KUBECONFIG", folder.path().join("none"))
        .args(["label", "--local", "-o", "name", "seen=yes", "-f"])
        .arg(&file);
    let (peer, names) = median_run(&mut kubectl);
    assert_eq!(names.ok().stdout.lines().count(), count);
    speed_up("lint --independent, against 100 nodes", ours, Some(peer), 5.0);
}

fn write_cluster(folder: &Path, shape: Shape) -> PathBuf {
    let path = folder.join("cluster.json");
    let write = || {
        let mut file = BufWriter::new(File::create(&path)?);
        for (index, object) in shape.objects().enumerate() {
            let before = if index == 0 { r#"{"apiVersion":"v1","kind":"List","items":["# } else { "," };
            write!(file, "{before}{object}")?;
        }
        writeln!(file, "]}}").and_then(|()| file.flush())
    };
    write().expect("a file for the cluster");
    path
}

fn median_run(command: &mut Command) -> (Duration, Output) {
    let mut runs: Vec<_> = (0..RUNS).map(|_| time_once(|| harness::run(command, ""))).collect();
    runs.sort_by_key(|(time, _)| *time);
    runs.swap_remove(RUNS / 2)
}

/// The kernel's high-water mark, last read within a millisecond of the exit.
fn peak_of(command: &mut Command) -> f64 {
    let mut child = command.stdout(Stdio::null()).spawn().expect("podfit starts");
    let mut peak = None;
    while child.try_wait().expect("podfit's status").is_none() {
        peak = peak_memory(child.id()).or(peak);
        thread::sleep(Duration::from_millis(1));
    }
    peak.expect("Linux's /proc")
}
