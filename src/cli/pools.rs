//! `podfit pools`.

use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, ValueEnum};

use super::args::{ClusterArgs, PolicyArgs};
use super::console::print;
use crate::autoscaler::summaries;
use crate::report::pools;

#[derive(Args)]
pub struct Pools {
    /// Print `pools:` for the policy, with an entry to fill in for each pool that podfit is unsure of
    #[arg(long, conflicts_with = "format")]
    draft: bool,

    /// The form of the report
    #[arg(long, value_enum, default_value = "text")]
    format: Format,

    #[command(flatten)]
    cluster: ClusterArgs,

    #[command(flatten)]
    policy: PolicyArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Pools {
    pub fn run(self) -> Result<ExitCode> {
        let policy = self.policy.load()?;
        let found = summaries(&self.cluster.load_or_connect()?.cluster, policy.settings());
        print(|out| match self.format {
            _ if self.draft => pools::draft(&found, out),
            Format::Text => pools::text(&found, out),
            Format::Json => pools::json(&found, out),
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
