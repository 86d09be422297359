//! The index that reviews read, and the one thread that writes to it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use kube::Client;
use parking_lot::{Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard};
use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio::task::JoinSet;
use tokio::time::sleep;
use tracing::info;

use super::api::Api;
use super::sync_state::{Health, Report, SyncState};
use super::watcher::Watcher;
use crate::api::{Kind, Version};
use crate::cluster::{Change, Cluster};

/// Reports that may wait for the writer. A report is at most one stretch of a list, so this bounds memory.
const BACKLOG: usize = 32;
/// Changes applied in one hold of the lock.
const BATCH: usize = 128;
/// A waiting writer holds up new readers, so it waits only this long before it lets them pass.
const POLITE_WAIT: Duration = Duration::from_millis(1);
const POLITE_PAUSE: Duration = Duration::from_millis(10);
/// After this long it keeps its place in the queue, which the readers' own deadlines then bound.
const PATIENCE: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_secs(1);
const VERSION_PERIOD: Duration = Duration::from_secs(300);

pub struct Cache {
    cluster: RwLock<Cluster>,
    watched: bool,
    ready: AtomicBool,
    revision: AtomicU64,
    health: Mutex<Vec<Health>>,
}

pub struct Watching<F> {
    pub client: Client,
    pub stale_after: Duration,
    /// For how many seconds the shapes of departed nodes count. It is asked anew, as the policy may change.
    pub remember_nodes_for: F,
}

impl Cache {
    /// A cluster that is complete as it is.
    pub fn fixed(cluster: Cluster) -> Self {
        Self { cluster: RwLock::new(cluster), watched: false, ready: AtomicBool::new(true), ..Self::unfilled() }
    }

    /// Not ready until [`Self::watch`] has filled it.
    pub fn unfilled() -> Self {
        Self {
            cluster: RwLock::default(),
            watched: true,
            ready: AtomicBool::new(false),
            revision: AtomicU64::new(0),
            health: Mutex::default(),
        }
    }

    pub fn is_ready(&self) -> bool {
        self.ready.load(Ordering::Acquire)
    }

    pub fn is_watched(&self) -> bool {
        self.watched
    }

    /// Moves whenever something other than a pod changes.
    pub fn revision(&self) -> u64 {
        self.revision.load(Ordering::Acquire)
    }

    pub fn read_until(&self, deadline: Instant) -> Option<RwLockReadGuard<'_, Cluster>> {
        self.cluster.try_read_until(deadline)
    }

    /// Empty for a fixed cluster.
    pub fn health(&self) -> Vec<Health> {
        self.health.lock().clone()
    }

    /// Keeps the index current. It returns only if a part of it has panicked, and the process must then
    /// end: an index that nobody updates would go on denying by what it once knew.
    pub async fn watch(self: Arc<Self>, watching: Watching<impl Fn() -> i64 + Send + 'static>) -> Result<()> {
        let Watching { client, stale_after, remember_nodes_for } = watching;
        let api = Api::new(client);
        let (reports, inbox) = mpsc::channel(BACKLOG);
        let mut parts = JoinSet::new();
        for &kind in Kind::ALL.iter() {
            parts.spawn(Watcher::new(api.clone(), kind, reports.clone(), stale_after / 3).run());
        }
        parts.spawn(follow_version(api, reports.clone()));
        parts.spawn(async move {
            loop {
                let tick = Change::Tick { now: jiff::Timestamp::now().as_second(), remember_for: remember_nodes_for() };
                _ = reports.send(Report::Plain(tick)).await;
                sleep(TICK).await;
            }
        });
        parts.spawn_blocking(move || self.write(inbox, SyncState::new(stale_after, Instant::now())));
        parts.join_next().await;
        bail!("the cache of the cluster has stopped, through a fault in podfit")
    }

    fn write(&self, mut inbox: Receiver<Report>, mut sync_state: SyncState) {
        let started = Instant::now();
        let (mut reports, mut changes) = (Vec::new(), Vec::new());
        while inbox.blocking_recv_many(&mut reports, BACKLOG) > 0 {
            let mut beyond_pods = false;
            for report in reports.drain(..) {
                beyond_pods |= matches!(report, Report::Kind(kind, _) if kind != Kind::Pod);
                sync_state.record(report, Instant::now(), &mut changes);
                if changes.len() >= BATCH {
                    self.apply(changes.drain(..));
                }
            }
            self.apply(changes.drain(..));
            self.revision.fetch_add(u64::from(beyond_pods), Ordering::Release);
            self.health.lock().splice(.., sync_state.health());
            if !self.is_ready() && sync_state.is_settled() {
                let cluster = self.cluster.read();
                let (nodes, pods) = (cluster.len(Kind::Node), cluster.len(Kind::Pod));
                info!(nodes, pods, seconds = started.elapsed().as_secs(), "read the cluster");
                self.ready.store(true, Ordering::Release);
            }
        }
    }

    /// Applies the changes in order, holding the lock for a batch at a time.
    pub fn apply(&self, changes: impl IntoIterator<Item = Change>) {
        let mut changes = changes.into_iter().peekable();
        while changes.peek().is_some() {
            let mut cluster = self.lock_politely();
            changes.by_ref().take(BATCH).for_each(|change| cluster.apply(change));
            // No review may see a list as complete without the word, just behind it, that it has a gap.
            while let Some(lost) = changes.next_if(|change| matches!(change, Change::Lost(..) | Change::Unread(..))) {
                cluster.apply(lost);
            }
            RwLockWriteGuard::unlock_fair(cluster);
        }
    }

    fn lock_politely(&self) -> RwLockWriteGuard<'_, Cluster> {
        let started = Instant::now();
        while started.elapsed() < PATIENCE {
            if let Some(cluster) = self.cluster.try_write_for(POLITE_WAIT) {
                return cluster;
            }
            std::thread::sleep(POLITE_PAUSE);
        }
        self.cluster.write()
    }
}

async fn follow_version(api: Api, reports: Sender<Report>) {
    loop {
        // A failure here is one that the watchers meet and report too.
        let answer = api.version().await;
        if let Some(version) = answer.as_deref().ok().and_then(Version::parse) {
            _ = reports.send(Report::Plain(Change::Version(version))).await;
        }
        sleep(if answer.is_ok() { VERSION_PERIOD } else { 5 * TICK }).await;
    }
}
