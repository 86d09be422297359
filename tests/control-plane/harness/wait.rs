//! Polling for what other processes do in their own time.

use std::thread;
use std::time::{Duration, Instant};

/// Long enough for a loaded machine. It is only ever spent by a test that fails.
const PATIENCE: Duration = Duration::from_secs(120);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

/// Polls until `probe` gives a value. `what` completes "gave up waiting until ...".
#[track_caller]
pub fn eventually<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    eventually_within(PATIENCE, what, probe)
}

#[track_caller]
pub fn eventually_within<T>(patience: Duration, what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(value) = probe() {
            return value;
        }
        let waited = started.elapsed();
        assert!(waited < patience, "gave up waiting until {what}");
        thread::sleep((waited / 4).clamp(Duration::from_millis(2), LONGEST_PAUSE));
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}
