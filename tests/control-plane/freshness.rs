//! podfit denies only on a view that it has shown to be current.

use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::harness::objects::{node, pod};
use crate::harness::{Plane, until};
use crate::installed::{Installed, selecting};

const AGE: &str = "podfit_cache_age_seconds{kind=\"Node\"}";

#[test]
fn with_etcd_paused_denials_stop_within_stale_after_and_resume_afterwards() {
    const STALE_AFTER: Duration = Duration::from_secs(9);
    let installed = Installed::new();
    installed.plane.api.create(&node("general", "4", "8Gi"));
    let replica = installed.serve(&["--stale-after=9s"]);
    let typo = pod("typo", selecting("disktype", "sdd"));
    let is_denied = || replica.verdict(&typo) == ("never".to_owned(), false);
    let signal =
        |signal| kill_process(Pid::from_raw(installed.plane.etcd.id().cast_signed()).unwrap(), signal).unwrap();
    until("it is denied", is_denied);

    signal(Signal::STOP);
    let paused = Instant::now();
    // A slow machine only makes the question later, which cannot fail this.
    until("the limit has passed", || paused.elapsed() > STALE_AFTER);
    assert_eq!(replica.verdict(&typo), ("unknown".to_owned(), true));
    replica.wait_for_metric("podfit_cache_stale{kind=\"Node\"}", 1.0);
    assert_eq!(replica.verdict(&typo), ("unknown".to_owned(), true));

    signal(Signal::CONT);
    until("it is denied again", is_denied);
}

/// Without the API server's cache there are no bookmarks, as in effect there are none before Kubernetes 1.31.
#[test]
fn quiet_cluster_is_not_a_stale_one_with_or_without_bookmarks() {
    for flag in ["--watch-cache=true", "--watch-cache=false"] {
        let installed = Installed::on(Plane::start_with(&[flag]));
        // Enough that podfit first tries the cheaper proof.
        (0..60).for_each(|n| _ = installed.plane.api.create(&node(&format!("node-{n}"), "4", "8Gi")));
        let replica = installed.serve(&["--stale-after=18s"]);
        let started = Instant::now();
        until("a proof is younger than the start by more than the limit", || {
            started.elapsed().as_secs_f64() - replica.metric(AGE).unwrap() > 18.0
        });
        assert_eq!(replica.logged("stale"), [] as [Value; 0], "{flag}");
        assert_eq!(replica.metric("podfit_watch_errors_total{kind=\"Node\"}"), Some(0.0));
        installed.dry_run(&pod("typo", selecting("disktype", "sdd"))).assert_denied("disktype=sdd");
    }
}
