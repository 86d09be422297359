//! Random clusters and pods, judged by podfit and by the real API server and scheduler.
//!
//! `PODFIT_PODS` sets how many pods are compared, and `PODFIT_SEED` the first cluster. Each cluster
//! has a seed of its own, so a failure is repeated with its seed and `PODFIT_PODS=1`.
//! `PODFIT_RECORD` names a folder in which to keep the real side, for `tests/cli/recorded.rs` to replay.

mod constraints;
mod device_capacity;
mod devices;
mod pods;
mod profiles;
mod real;
mod storage;
mod world;

use std::path::Path;
use std::{env, fs};

use serde_json::Value;

use self::real::Real;
use self::world::{Theme, World};
use crate::dice::{Dice, setting};
use crate::evidence;
use crate::harness::Plane;
use crate::harness::objects::list;
use crate::recording::{LINT, Recording, Tally};

const PROBES_PER_CLUSTER: usize = 80;
const BINDINGS_PER_CLUSTER: usize = 20;

#[test]
fn podfit_agrees_with_the_scheduler_on_random_pods() {
    compare(Real::start(false), &Theme::ALL, setting("PODFIT_PODS", 1500)).conclude();
}

/// Kubernetes 1.34 has behind gates what 1.36 turns on.
#[test]
fn podfit_agrees_with_the_scheduler_on_gated_device_features() {
    compare(Real::start(true), &[Theme::Devices], setting("PODFIT_GATED_PODS", 300)).assert_agreement();
}

fn compare(mut real: Real, themes: &[Theme], wanted: u64) -> Tally {
    let (mut seed, mut tally) = (setting("PODFIT_SEED", 1), Tally::default());
    println!("Kubernetes {}, from seed {seed}", real.plane.version());
    while tally.coverage.pods < wanted as usize {
        compare_one_cluster(&mut real, seed, themes[seed as usize % themes.len()], &mut tally);
        seed += 1;
    }
    // The plane stops here. A panic while it runs would also print the logs of its servers.
    tally
}

fn compare_one_cluster(real: &mut Real, seed: u64, theme: Theme, tally: &mut Tally) {
    let dice = &mut Dice::new(seed);
    let world = World::generate(dice, theme, real.minor(), real.is_gated);
    let probes: Vec<_> = (0..PROBES_PER_CLUSTER).map(|n| pods::probe(dice, &world, &format!("probe-{n}"))).collect();
    let scored: Vec<_> =
        (0..BINDINGS_PER_CLUSTER).map(|n| pods::scored(dice, &world, &format!("scored-{n}"))).collect();

    real.load(&world, dice.pick(&[0, 0, 50]));
    let cluster = evidence::dump_with_header(&real.plane);
    let results = lint_from_the_api(&real.plane, seed, world.scheduler.as_ref(), &probes);
    let recording = Recording { seed, cluster, scheduler: world.scheduler, truth: real.judge(probes, scored) };
    if let Some(folder) = env::var_os("PODFIT_RECORD") {
        let text = serde_json::to_string(&recording).expect("JSON");
        fs::create_dir_all(&folder).expect("a folder for the recordings");
        fs::write(Path::new(&folder).join(format!("seed-{seed}.json")), text).expect("a writable folder");
    }
    recording.replay(results, tally);
}

/// The three ways for a cluster to reach podfit take turns, so that each is held to the scheduler.
/// `None` leaves it to the replay, which uses a file.
fn lint_from_the_api(plane: &Plane, seed: u64, scheduler: Option<&Value>, pods: &[Value]) -> Option<Vec<Value>> {
    let source: &[&str] = match seed % 3 {
        0 => return None,
        1 => &["--live"],
        _ => {
            plane.podfit(&["snapshot", "-o", "snapshot.json"], "").ok();
            &["--cluster", "snapshot.json"]
        }
    };
    let configured = scheduler.map(|config| plane.write("profiles.json", &config.to_string()));
    let profiles: &[&str] = if configured.is_some() { &["--scheduler-config", "profiles.json"] } else { &[] };
    let mut report = plane.podfit(&[&LINT, source, profiles].concat(), &list(pods).to_string()).json();
    Some(serde_json::from_value(report["results"].take()).expect("a list of results"))
}
