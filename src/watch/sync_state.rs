//! Turns what the watchers hear into `Change`s, and keeps track of how far each kind can be trusted.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use tracing::{info, warn};

use super::api::Unreadable;
use crate::api::{Key, Kind, Object};
use crate::cluster::Change;

pub enum Report {
    Kind(Kind, Vec<WatchEvent>),
    /// The clock or the server's version.
    Plain(Change),
}

pub enum WatchEvent {
    Listing,
    Listed,
    Put(Object),
    Unreadable(Unreadable),
    Deleted(Key),
    /// The watch is alive and has nothing to say.
    Current,
    Unserved,
    Forbidden,
    Failed,
}

/// What the metrics say of one kind.
#[derive(Clone)]
pub struct Health {
    pub kind: Kind,
    /// When the API server last showed that the cache was current.
    pub heard: Instant,
    pub forbidden: bool,
    pub stale: bool,
    pub unreadable: usize,
    pub errors: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Unread,
    Listing,
    Listed,
    Unserved,
}

struct Account {
    health: Health,
    stage: Stage,
    /// The problem with each object that cannot be read, by namespace and name.
    unreadable: BTreeMap<(String, String), String>,
    /// The reason that the index was given for distrusting the kind.
    lost: Option<String>,
}

pub struct SyncState {
    accounts: Vec<Account>,
    stale_after: Duration,
}

impl SyncState {
    pub fn new(stale_after: Duration, now: Instant) -> Self {
        let account = |&kind| Account {
            health: Health { kind, heard: now, forbidden: false, stale: false, unreadable: 0, errors: 0 },
            stage: Stage::Unread,
            unreadable: BTreeMap::new(),
            lost: None,
        };
        Self { accounts: Kind::ALL.iter().map(account).collect(), stale_after }
    }

    pub fn record(&mut self, report: Report, now: Instant, changes: &mut Vec<Change>) {
        match report {
            Report::Kind(kind, event) => {
                let Some(account) = self.accounts.iter_mut().find(|account| account.health.kind == kind) else {
                    return;
                };
                event.into_iter().for_each(|event| account.record(event, now, changes));
                account.reconsider(self.stale_after, now, changes);
            }
            Report::Plain(change) => {
                changes.push(change);
                self.accounts.iter_mut().for_each(|account| account.reconsider(self.stale_after, now, changes));
            }
        }
    }

    /// Whether the first lists have ended. One kind that keeps failing, such as a CRD whose conversion
    /// webhook is down, does not hold the rest back for longer than it takes to go stale.
    pub fn is_settled(&self) -> bool {
        self.accounts.iter().all(|Account { health, stage, .. }| {
            let given_up = health.forbidden || (health.stale && health.kind != Kind::Node);
            given_up || matches!(stage, Stage::Listed | Stage::Unserved)
        })
    }

    pub fn health(&self) -> impl Iterator<Item = Health> {
        self.accounts.iter().map(|account| Health { unreadable: account.unreadable.len(), ..account.health.clone() })
    }
}

impl Account {
    fn record(&mut self, event: WatchEvent, now: Instant, changes: &mut Vec<Change>) {
        let kind = self.health.kind;
        if !matches!(event, WatchEvent::Failed | WatchEvent::Forbidden) {
            self.health.heard = now;
        }
        match event {
            WatchEvent::Listing => {
                self.stage = Stage::Listing;
                self.unreadable.clear();
                changes.push(Change::Listing(kind));
            }
            WatchEvent::Listed => {
                // The index forgets a loss on `Listed`, so one that still holds has to be told again.
                (self.stage, self.lost) = (Stage::Listed, None);
                changes.push(Change::Listed(kind));
            }
            WatchEvent::Put(object) => {
                if !self.unreadable.is_empty() {
                    self.unreadable.remove(&name(&object.key()));
                }
                changes.push(Change::Put(object));
            }
            WatchEvent::Unreadable(Unreadable { key, problem }) => {
                if self.unreadable.insert(name(&key), problem.clone()).is_none() {
                    warn!(kind = kind.id(), problem, "leaving an object out");
                }
                changes.push(Change::Delete(key));
            }
            WatchEvent::Deleted(key) => {
                self.unreadable.remove(&name(&key));
                changes.push(Change::Delete(key));
            }
            // Only a watch that works lifts the mark: an account may be allowed to list and not to watch.
            WatchEvent::Current => self.health.forbidden = false,
            WatchEvent::Unserved => {
                self.health.forbidden = false;
                if self.stage != Stage::Unserved || self.lost.is_some() {
                    (self.stage, self.lost) = (Stage::Unserved, None);
                    self.unreadable.clear();
                    changes.extend([Change::Listing(kind), Change::Listed(kind), Change::Unserved(kind)]);
                }
            }
            WatchEvent::Forbidden => {
                self.health.forbidden = true;
                // Nothing marks the objects of an optional kind as old, so they must not stay.
                if kind.is_optional() && self.stage != Stage::Unread {
                    (self.stage, self.lost) = (Stage::Unread, None);
                    changes.extend([Change::Listing(kind), Change::Listed(kind)]);
                }
            }
            WatchEvent::Failed => self.health.errors += 1,
        }
    }

    /// Tells the index if the reason to distrust the kind has changed.
    fn reconsider(&mut self, stale_after: Duration, now: Instant, changes: &mut Vec<Change>) {
        let kind = self.health.kind;
        let stale = !self.health.forbidden && now.duration_since(self.health.heard) > stale_after;
        match (std::mem::replace(&mut self.health.stale, stale), stale) {
            (false, true) => warn!(kind = kind.id(), "the cache is stale; verdicts that need this kind are unknown"),
            (true, false) => info!(kind = kind.id(), "in touch with the API server again"),
            _ => {}
        }
        let lost = if self.health.forbidden {
            Some(format!("podfit is forbidden to list and watch {}", kind.plural()))
        } else if stale {
            let seconds = stale_after.as_secs();
            Some(format!("podfit has heard nothing of {} from the API server for over {seconds}s", kind.plural()))
        } else if self.stage == Stage::Listing && self.lost.is_some() {
            // Half a list mends nothing.
            return;
        } else {
            self.unreadable.values().next().filter(|_| kind.offers_nodes()).cloned()
        };
        if lost != self.lost {
            changes.push(match lost.clone() {
                Some(why) if self.health.forbidden => Change::withheld(kind, why),
                Some(why) => Change::Lost(kind, why),
                None => Change::Regained(kind),
            });
            self.lost = lost;
        }
    }
}

fn name(key: &Key) -> (String, String) {
    (key.namespace.to_string(), key.name.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A ledger on a clock that the test moves. Kinds go stale after 60 seconds.
    struct Bench {
        sync_state: SyncState,
        now: Instant,
    }

    impl Bench {
        fn new() -> Self {
            let now = Instant::now();
            Self { sync_state: SyncState::new(Duration::from_secs(60), now), now }
        }

        fn listed() -> Self {
            let mut bench = Self::new();
            for &kind in Kind::ALL.iter() {
                bench.hear(kind, [WatchEvent::Listing, WatchEvent::Listed]);
            }
            bench
        }

        /// The last word to the index on whether to trust `kind`, if there was one.
        fn trust(&mut self, kind: Kind, report: Report) -> Option<bool> {
            let mut changes = Vec::new();
            self.sync_state.record(report, self.now, &mut changes);
            changes.iter().rev().find_map(|change| match change {
                Change::Lost(of, _) if *of == kind => Some(false),
                Change::Regained(of) | Change::Listed(of) if *of == kind => Some(true),
                _ => None,
            })
        }

        fn hear<const N: usize>(&mut self, kind: Kind, event: [WatchEvent; N]) -> Option<bool> {
            self.trust(kind, Report::Kind(kind, event.into()))
        }

        fn pass(&mut self, seconds: u64) -> Option<bool> {
            self.now += Duration::from_secs(seconds);
            self.trust(Kind::Node, Report::Plain(Change::Tick { now: 0, remember_for: 0 }))
        }
    }

    fn key(kind: Kind) -> Key {
        Key { kind, namespace: "".into(), name: "odd".into() }
    }

    fn unreadable(kind: Kind) -> WatchEvent {
        WatchEvent::Unreadable(Unreadable { key: key(kind), problem: "odd".to_owned() })
    }

    #[test]
    fn quiet_watch_stays_fresh_and_failing_one_goes_stale_until_it_recovers() {
        let mut bench = Bench::listed();
        for _ in 0..10 {
            assert_eq!(bench.pass(20), None);
            assert_eq!(bench.hear(Kind::Node, [WatchEvent::Current]), None);
        }
        assert_eq!(bench.pass(59), None);
        assert_eq!(bench.hear(Kind::Node, [WatchEvent::Failed]), None);
        assert_eq!(bench.pass(2), Some(false));
        assert_eq!(bench.hear(Kind::Node, [WatchEvent::Current]), Some(true));
    }

    #[test]
    fn stale_kind_is_trusted_only_once_its_relist_ends() {
        let mut bench = Bench::listed();
        assert_eq!(bench.pass(61), Some(false));
        assert_eq!(bench.hear(Kind::Node, [WatchEvent::Listing]), None);
        assert_eq!(bench.hear(Kind::Node, [WatchEvent::Listed]), Some(true));
    }

    #[test]
    fn unreadable_node_is_distrusted_until_it_goes_but_unreadable_pod_is_only_left_out() {
        let mut bench = Bench::listed();
        assert_eq!(bench.hear(Kind::Pod, [unreadable(Kind::Pod)]), None);
        assert_eq!(bench.hear(Kind::Node, [unreadable(Kind::Node)]), Some(false));
        assert_eq!(
            bench.hear(Kind::Node, [WatchEvent::Listing, unreadable(Kind::Node), WatchEvent::Listed]),
            Some(false)
        );
        assert_eq!(bench.hear(Kind::Node, [WatchEvent::Deleted(key(Kind::Node))]), Some(true));
    }

    #[test]
    fn kind_that_may_be_listed_but_not_watched_stays_distrusted() {
        let mut bench = Bench::listed();
        assert_eq!(bench.hear(Kind::Pod, [WatchEvent::Forbidden]), Some(false));
        assert_eq!(bench.hear(Kind::Pod, [WatchEvent::Listing, WatchEvent::Listed]), Some(false));
        assert_eq!(bench.hear(Kind::Pod, [WatchEvent::Current]), Some(true));
    }

    #[test]
    fn start_waits_for_nodes_for_ever_and_for_another_kind_until_it_is_stale() {
        for (failing, settles) in [(Kind::NodePool, true), (Kind::Node, false)] {
            let mut bench = Bench::new();
            for &kind in Kind::ALL.iter().filter(|kind| **kind != failing) {
                bench.hear(kind, [WatchEvent::Listing, WatchEvent::Listed]);
            }
            assert!(!bench.sync_state.is_settled());
            bench.pass(61);
            assert_eq!(bench.sync_state.is_settled(), settles);
        }
    }
}
