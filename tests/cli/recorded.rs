//! Replays what the real API server and scheduler made of random pods.
//!
//! `PODFIT_REPLAY` names another folder of recordings, such as one that the control-plane suite has filled.

#[path = "../recording/mod.rs"]
mod recording;

use std::path::{Path, PathBuf};
use std::{env, fs};

use recording::{Recording, Tally};

#[test]
fn podfit_agrees_with_the_recorded_scheduler() {
    let kept = || Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/recorded");
    let folder = env::var_os("PODFIT_REPLAY").map_or_else(kept, PathBuf::from);
    let mut files: Vec<_> = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!files.is_empty(), "{} holds no recording", folder.display());
    files.sort();

    let mut tally = Tally::default();
    for file in files {
        let recording: Recording = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
        recording.replay(None, &mut tally);
    }
    tally.conclude();
}
