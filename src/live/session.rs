//! Reads a cluster once, for a command that then ends.

use anyhow::{Context, Result, anyhow, bail};
use serde_json::value::RawValue;
use tokio::runtime::{Builder, Runtime};

use super::Connection;
use super::api::{self, Api, Collection, Failure, Page};
use crate::cluster::{Change, Cluster};
use crate::model::{Kind, Version};

/// A blocking connection to an API server that has answered at least once.
pub struct Session {
    api: Api,
    runtime: Runtime,
    server: String,
    /// The namespace of the kubeconfig context, or `default`.
    pub namespace: String,
    /// As the server gives it, such as `v1.34.3-eks-1`.
    pub version: String,
}

/// How a list ended, short of an error.
#[derive(Debug, PartialEq)]
pub enum Listing {
    Complete,
    /// With the API server's explanation.
    Forbidden(String),
    /// The kind's CRD is absent.
    Unserved,
}

impl Session {
    pub fn open(connection: &Connection) -> Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build().context("cannot start the network client")?;
        let (client, server) = runtime.block_on(connection.client())?;
        let namespace = client.default_namespace().to_owned();
        let api = Api::new(client);
        let version =
            runtime.block_on(api.version()).with_context(|| format!("cannot reach the cluster at {server}"))?;
        Ok(Self { api, runtime, server, namespace, version })
    }

    /// Calls `each` with the `apiVersion` and the JSON of every object of the kind, page by page.
    /// Pods that have finished are left out.
    pub fn list(&self, kind: Kind, each: impl FnMut(&str, &RawValue) -> Result<()>) -> Result<Listing> {
        match self.runtime.block_on(self.api.locate(kind)) {
            Ok(collection) => self.pages(&collection, kind.plural(), each),
            Err(failure) => self.ended(kind.plural(), failure),
        }
    }

    /// Fills `cluster` with every kind, and returns a sentence for each thing that could not be read.
    pub fn load(&self, cluster: &mut Cluster) -> Result<Vec<String>> {
        let mut gaps = Vec::new();
        if let Some(version) = Version::parse(&self.version) {
            cluster.apply(Change::Version(version));
        }
        for &kind in Kind::ALL.iter() {
            let earlier = gaps.len();
            cluster.apply(Change::Listing(kind));
            let listing = self.list(kind, |_, object| {
                match api::read(kind, object) {
                    Ok(object) => cluster.apply(Change::Put(object)),
                    Err(unreadable) => gaps.push(unreadable.problem),
                }
                Ok(())
            })?;
            match listing {
                Listing::Complete => {
                    cluster.apply(Change::Listed(kind));
                    if let Some(problem) = gaps.get(earlier).filter(|_| kind.offers_nodes()) {
                        cluster.apply(Change::Lost(kind, problem.clone()));
                    }
                }
                Listing::Forbidden(why) if kind == Kind::Node => bail!("cannot list nodes at {}: {why}", self.server),
                Listing::Forbidden(why) => {
                    cluster.apply(Change::Lost(kind, format!("podfit is forbidden to list {}", kind.plural())));
                    gaps.push(why);
                }
                Listing::Unserved => cluster.apply(Change::Unserved(kind)),
            }
        }
        Ok(gaps)
    }

    fn pages(
        &self,
        collection: &Collection,
        plural: &str,
        mut each: impl FnMut(&str, &RawValue) -> Result<()>,
    ) -> Result<Listing> {
        let mut token = String::new();
        loop {
            let text = match self.runtime.block_on(self.api.page(collection, &token)) {
                Ok(text) => text,
                Err(failure) => return self.ended(plural, failure),
            };
            let page: Page = match serde_json::from_str(&text) {
                Ok(page) => page,
                Err(error) => return self.ended(plural, error.into()),
            };
            page.items().try_for_each(|object| each(&collection.api_version, object))?;
            token = page.metadata.next_page;
            if token.is_empty() {
                return Ok(Listing::Complete);
            }
        }
    }

    fn ended(&self, plural: &str, failure: Failure) -> Result<Listing> {
        match failure {
            Failure::Forbidden(why) => Ok(Listing::Forbidden(why)),
            Failure::NotFound => Ok(Listing::Unserved),
            failure => Err(anyhow!("cannot list {plural} at {}: {failure}", self.server)),
        }
    }
}
