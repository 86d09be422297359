//! Lists and watches one kind for ever, and reports what it hears.
//!
//! kube's own watcher is not used: it builds whole objects, holds back bookmarks and the end of a watch,
//! which are the only signs of life in a quiet cluster, and stops at an object that it cannot read.

use std::pin::pin;
use std::time::Duration;

use futures::AsyncBufReadExt;
use kube::core::Status;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::mpsc::Sender;
use tokio::time::{Instant, sleep, timeout_at};
use tracing::{debug, warn};

use super::api::{self, Api, Collection, DISCOVERY_LASTS, Header, Start};
use super::failure::Failure;
use super::sync_state::{Report, WatchEvent};
use crate::api::{Kind, Version};

const FIRST_PAUSE: Duration = Duration::from_millis(200);
/// Short, because reviews resume the moment the API server is back.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// A watch from an expired version opens well and fails in its first event, so opening proves nothing
/// until this long has passed.
const PROBATION: Duration = Duration::from_millis(500);
/// A watch that the server has not ended this long after it should have is on a dead connection.
const OVERDUE: Duration = Duration::from_secs(10);

pub struct Watcher {
    api: Api,
    kind: Kind,
    reports: Sender<Report>,
    /// How long each watch lasts. Its orderly end shows that a silent connection was alive.
    lasting: Duration,
    pause: Duration,
    /// The failure last logged, so that an outage takes one line and not one a retry.
    logged: Option<String>,
}

#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

impl Watcher {
    pub fn new(api: Api, kind: Kind, reports: Sender<Report>, lasting: Duration) -> Self {
        Self { api, kind, reports, lasting, pause: FIRST_PAUSE, logged: None }
    }

    pub async fn run(mut self) {
        // How many more times the kind may be missing before what was listed of it is dropped.
        let mut doubts = 0;
        loop {
            let failure = match self.list().await {
                Ok((collection, version)) => {
                    doubts = self.lasting.as_secs().div_ceil(DISCOVERY_LASTS.as_secs());
                    self.follow(&collection, version).await
                }
                Err(failure) => failure,
            };
            match failure {
                // Forgetting every pool for a moment's gap in discovery would deny the pods that need them.
                // Waiting costs nothing, since a CRD that is deleted has its objects deleted first.
                Failure::NotFound if doubts > 0 => {
                    doubts -= 1;
                    self.tell(vec![WatchEvent::Failed]).await;
                    sleep(DISCOVERY_LASTS).await;
                }
                Failure::NotFound => {
                    self.tell(vec![WatchEvent::Unserved]).await;
                    sleep(DISCOVERY_LASTS).await;
                }
                Failure::Forbidden(why) => {
                    self.tell(vec![WatchEvent::Forbidden]).await;
                    self.back_off(why).await;
                }
                Failure::Expired => {
                    debug!(kind = self.kind.id(), "the watch has expired; listing again");
                    self.wait().await;
                }
                Failure::Other(why) => self.back_off(why).await,
            }
        }
    }

    async fn list(&mut self) -> Result<(Collection, String), Failure> {
        let collection = self.api.locate(self.kind).await?;
        let mut page = self.api.page(&collection, &self.start().await).await?;
        self.tell(vec![WatchEvent::Listing]).await;
        loop {
            while let Some(items) = page.items().await? {
                let event = items.iter().map(|object| self.read(object)).collect();
                self.tell(event).await;
            }
            let position = page.end()?;
            if position.next_page.is_empty() {
                self.tell(vec![WatchEvent::Listed]).await;
                return Ok((collection, position.resource_version));
            }
            page = self.api.page(&collection, &Start::After(position.next_page)).await?;
        }
    }

    /// Pods are most of a cluster, and no denial rests on them, so they may lag until the watch catches up.
    async fn start(&self) -> Start {
        let streams = async || {
            self.api.version().await.ok().and_then(|it| Version::parse(&it)).is_some_and(Version::streams_lists)
        };
        if self.kind == Kind::Pod && streams().await { Start::Cached } else { Start::Latest }
    }

    /// Watches from `version` until only a new list can help.
    async fn follow(&mut self, collection: &Collection, mut version: String) -> Failure {
        loop {
            match self.watch(collection, &mut version).await {
                Ok(()) => {}
                Err(Failure::Other(why)) => self.back_off(why).await,
                Err(failure) => return failure,
            }
        }
    }

    async fn watch(&mut self, collection: &Collection, version: &mut String) -> Result<(), Failure> {
        let overdue = Instant::now() + self.lasting + OVERDUE;
        let mut stream = pin!(timeout_at(overdue, self.api.watch(collection, version, self.lasting)).await??);
        let proven = Instant::now() + PROBATION;
        if timeout_at(proven, stream.fill_buf()).await.is_err() {
            self.confirm().await;
        }
        let mut line = Vec::new();
        while timeout_at(overdue, stream.read_until(b'\n', &mut line)).await?.map_err(Failure::other)? > 0 {
            let event: Event = serde_json::from_slice(&line)?;
            if event.r#type == "ERROR" {
                let status: Status = serde_json::from_str(event.object.get())?;
                return Err(Failure::of_status(status.code, status.message));
            }
            let header = Header::of(event.object)?;
            let event = match event.r#type {
                "ADDED" | "MODIFIED" => self.read(event.object),
                "DELETED" => WatchEvent::Deleted(header.key(self.kind)),
                _ => WatchEvent::Current,
            };
            self.tell(vec![event]).await;
            *version = header.resource_version;
            line.clear();
        }
        if Instant::now() < proven {
            // Something ends watches as soon as they open, as an API server does while it shuts down.
            self.wait().await;
        } else {
            self.confirm().await;
        }
        Ok(())
    }

    fn read(&self, object: &RawValue) -> WatchEvent {
        api::read(self.kind, object).map_or_else(WatchEvent::Unreadable, WatchEvent::Put)
    }

    async fn confirm(&mut self) {
        (self.pause, self.logged) = (FIRST_PAUSE, None);
        self.tell(vec![WatchEvent::Current]).await;
    }

    async fn back_off(&mut self, why: String) {
        self.tell(vec![WatchEvent::Failed]).await;
        if self.logged.as_ref() != Some(&why) {
            warn!(kind = self.kind.id(), error = why, "cannot list or watch; retrying");
            self.logged = Some(why);
        }
        self.wait().await;
    }

    async fn wait(&mut self) {
        // The clock's last digits are jitter enough to keep replicas from retrying in step.
        let jitter = f64::from(jiff::Timestamp::now().subsec_microsecond() % 1000) / 2000.0;
        sleep(self.pause.mul_f64(0.5 + jitter)).await;
        self.pause = (self.pause * 2).min(LONGEST_PAUSE);
    }

    async fn tell(&self, event: Vec<WatchEvent>) {
        // The writer is gone only when the process is ending.
        _ = self.reports.send(Report::Kind(self.kind, event)).await;
    }
}
