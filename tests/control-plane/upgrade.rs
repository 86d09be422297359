//! An install that was made before the optional kinds were read, under this binary.

use serde_json::{Value, json};

use crate::harness::objects::{node, pod, pod_spec};
use crate::harness::{Plane, podfit, run, until};
use crate::installed::{Installed, Reply, selecting};

#[test]
fn manifests_of_the_first_release_still_work_with_no_more_rights() {
    let installed = Installed::from(Plane::start(), "-f", "tests/fixtures/install-0.1.0.yaml");
    installed.plane.api.create(&node("general", "4", "8Gi"));
    let replica = installed.serve(&["--stale-after=9s"]);
    let started = std::time::Instant::now();
    until("whatever could go stale has had the time", || started.elapsed().as_secs() > 10);

    assert_eq!(replica.logged("stale"), [] as [Value; 0]);
    assert_eq!(replica.logged("state ConfigMap"), [] as [Value; 0]);
    let (typo, plain) = (pod("typo", selecting("disktype", "sdd")), pod("plain", pod_spec("1", "1Gi")));
    installed.dry_run(&typo).assert_denied("disktype=sdd");
    assert_eq!(installed.dry_run(&plain), Reply::Allowed);

    // The same account, through the commands.
    let account = installed.plane.service_account_kubeconfig("podfit", "podfit");
    let saved = installed.plane.path("cluster.json");
    run(podfit().env("KUBECONFIG", &account).args(["snapshot", "-o"]).arg(&saved), "").ok();
    for source in ["--live".to_owned(), format!("--cluster={}", saved.display())] {
        let mut lint = podfit();
        let report = run(
            lint.env("KUBECONFIG", &account).args(["lint", "--format=json", &source, "-"]),
            &format!("{typo}{plain}"),
        );
        assert_eq!(report.json()["summary"], json!({ "fits": 1, "never": 1 }), "{source}");
    }
}
