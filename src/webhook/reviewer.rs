//! Gets every request an answer in time, whatever goes wrong while it is judged.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Bytes;
use parking_lot::RwLock;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout_at};

use super::decision::{Admission, Decision, Fault};
use super::protocol::Request;
use super::server::threads;
use crate::finding::Verdict;
use crate::policy::{Action, Policy};
use crate::watch::Cache;

/// Nearly every review takes microseconds, less than handing it to another thread would. So it is first
/// tried where it arrived, and only one that is large or outlasts this starts again on a thread of its own.
const FIRST_TRY: Duration = Duration::from_millis(5);
const SMALL_BODY: usize = 64 << 10;

/// The policy in force. A reload swaps it, and a review keeps the one that it began with.
pub struct SharedPolicy(RwLock<Arc<Policy>>);

impl SharedPolicy {
    pub fn new(policy: Policy) -> Self {
        Self(RwLock::new(Arc::new(policy)))
    }

    pub fn get(&self) -> Arc<Policy> {
        self.0.read().clone()
    }

    pub fn set(&self, policy: Policy) {
        *self.0.write() = Arc::new(policy);
    }
}

#[derive(Clone, Copy)]
pub struct Timing {
    /// The longest that a review may take.
    pub deadline: Duration,
    /// How long a denial waits for the watch to bring a node or pool that was created just before.
    pub denial_grace: Duration,
}

pub struct Reviewer {
    cache: Arc<Cache>,
    policy: Arc<SharedPolicy>,
    timing: Timing,
    /// Bounds the long reviews that run at once.
    turns: Arc<Semaphore>,
}

impl Reviewer {
    pub fn new(cache: Arc<Cache>, policy: Arc<SharedPolicy>, timing: Timing) -> Self {
        Self { cache, policy, timing, turns: Arc::new(Semaphore::new(threads())) }
    }

    /// `timeout` is how long the API server will wait. It rounds that up, and the answer has to travel back.
    pub(super) fn allowance(&self, timeout: Option<Duration>) -> Duration {
        timeout.map_or(self.timing.deadline, |timeout| self.timing.deadline.min(timeout / 2))
    }

    /// `request` is `body`, parsed.
    pub(super) async fn review(self: &Arc<Self>, body: &Bytes, request: &Request<'_>, deadline: Instant) -> Decision {
        let revision = self.cache.revision();
        let decision = self.in_time(body, request, deadline).await;
        if decision.action != Action::Deny || !self.cache.is_watched() || self.timing.denial_grace.is_zero() {
            return decision;
        }
        sleep(self.timing.denial_grace.min(deadline.saturating_duration_since(Instant::now()) / 2)).await;
        if self.cache.revision() == revision { decision } else { self.in_time(body, request, deadline).await }
    }

    async fn in_time(self: &Arc<Self>, body: &Bytes, request: &Request<'_>, deadline: Instant) -> Decision {
        if body.len() <= SMALL_BODY {
            let (decision, finished) = self.attempt(request, deadline.min(Instant::now() + FIRST_TRY));
            if Instant::now() >= deadline {
                return cut_short(decision);
            } else if finished {
                return decision;
            }
        }
        let (reviewer, body) = (self.clone(), body.clone());
        let second_try = async move {
            let turn = reviewer.turns.clone().acquire_owned().await.ok()?;
            let work = move || {
                let _turn = turn;
                // The judge stops early enough to say what it did not finish.
                let stop = deadline - deadline.saturating_duration_since(Instant::now()) / 4;
                let (decision, finished) = reviewer.attempt(&Request::parse(&body).ok()?, stop);
                Some(if finished { decision } else { cut_short(decision) })
            };
            tokio::task::spawn_blocking(work).await.ok()?
        };
        match timeout_at(deadline.into(), second_try).await {
            Ok(decision) => decision.unwrap_or_else(|| Decision::fail_open(Fault::Panic)),
            Err(_) => Decision::fail_open(Fault::Deadline),
        }
    }

    /// The decision, and whether it was reached before `stop`.
    fn attempt(&self, request: &Request<'_>, stop: Instant) -> (Decision, bool) {
        let stopped = Cell::new(false);
        let out_of_time = || {
            stopped.set(stopped.get() || Instant::now() >= stop);
            stopped.get()
        };
        let decision = contain(|| {
            let objects = match request.objects() {
                Ok(Some(objects)) => objects,
                Ok(None) => return Decision::unjudged(),
                Err(_) => return Decision::fail_open(Fault::Unreadable),
            };
            let policy = self.policy.get();
            let Some(case) = Admission::new(request, &objects, &policy) else { return Decision::unjudged() };
            case.exemption().unwrap_or_else(|| {
                let is_ready = self.cache.is_ready();
                let Some(cluster) = self.cache.read_until(stop) else {
                    stopped.set(true);
                    return Decision::fail_open(Fault::Deadline);
                };
                case.decide(&cluster, is_ready, &out_of_time)
            })
        });
        (decision, !stopped.get())
    }
}

/// A review only reads shared state, so a panic leaves nothing half done.
fn contain(review: impl FnOnce() -> Decision) -> Decision {
    catch_unwind(AssertUnwindSafe(review)).unwrap_or_else(|_| Decision::fail_open(Fault::Panic))
}

/// What stands of a decision that the judge did not finish. `never` is settled before anything slow begins;
/// any other verdict may rest on part of the replicas, so it cannot deny and must not pass in silence.
fn cut_short(decision: Decision) -> Decision {
    match decision.action {
        _ if matches!(decision.verdict, Verdict::Never | Verdict::Skipped) => decision,
        Action::Warn => Decision { fault: decision.fault.or(Some(Fault::Deadline)), ..decision },
        Action::Allow | Action::Deny => Decision::fail_open(Fault::Deadline),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn panic_allows_with_a_warning() {
        let decision = contain(|| panic!("a fault in the engine"));
        assert!(decision.answer.denial.is_none());
        assert_eq!(decision.fault, Some(Fault::Panic));
        assert_eq!(decision.answer.warnings, ["podfit: allowed without a check: podfit met an internal error"]);
    }
}
