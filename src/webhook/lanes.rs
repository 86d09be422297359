//! Long reviews take turns on half of the processors, so that they slow each other and nothing else.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

use super::server::threads;

const TURN: Duration = Duration::from_millis(1);

static LANES: LazyLock<Vec<Mutex<()>>> = LazyLock::new(|| (0..threads() / 2).map(|_| Mutex::new(())).collect());
static ENTERED: AtomicUsize = AtomicUsize::new(0);

/// The right to keep a processor busy.
pub struct Lane {
    held: MutexGuard<'static, ()>,
    since: Instant,
}

impl Lane {
    pub fn enter() -> Self {
        let queue = || LANES[ENTERED.fetch_add(1, Ordering::Relaxed) % LANES.len()].lock();
        Self { held: LANES.iter().find_map(Mutex::try_lock).unwrap_or_else(queue), since: Instant::now() }
    }

    /// Lets any thread that wants this processor run, and after a turn the reviews that wait for the lane.
    pub fn share(&mut self) {
        if self.since.elapsed() >= TURN {
            MutexGuard::bump(&mut self.held);
            self.since = Instant::now();
        }
        std::thread::yield_now();
    }
}
