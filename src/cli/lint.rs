//! `podfit lint`: judges the workloads in files, as one release or each alone.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};
use serde_json::Value;

use super::args::{ClusterArgs, OutputArgs, PolicyArgs};
use super::input::{Input, InputArgs};
use super::parallel;
use super::release::Release;
use crate::cluster::Cluster;
use crate::judge::{Judge, Judgement};
use crate::policy::Policy;
use crate::report::{Report, STANDARD_INPUT};

/// How many independent objects are worth a thread.
const BATCH: usize = 64;

#[derive(clap::Args)]
pub struct Lint {
    #[command(flatten)]
    input: InputArgs,

    /// Judge each object alone, and not all as one release that shares the cluster's room
    #[arg(long)]
    independent: bool,

    /// Succeed even if the input holds no Kubernetes object at all
    #[arg(long)]
    allow_empty: bool,

    #[command(flatten)]
    cluster: ClusterArgs,

    #[command(flatten)]
    policy: PolicyArgs,

    #[command(flatten)]
    output: OutputArgs,
}

impl Lint {
    pub fn run(self) -> Result<ExitCode> {
        let policy = self.policy.load()?;
        let others: Vec<&Path> = self.cluster.files.iter().map(PathBuf::as_path).chain(self.policy.file()).collect();
        let inputs = self.input.read(&others)?;
        let mut target = self.cluster.load()?;
        let namespace = target.namespace(self.input.namespace.as_deref()).to_owned();

        let release = Release::prepare(&inputs, &namespace, &policy, &mut target.cluster);
        let judgements = self.judge(&release, &mut target.cluster, &policy);
        let mut report = release.report(judgements);
        if !self.cluster.is_given() {
            report.without_cluster();
        }
        self.refuse_empty(&inputs, &report)?;
        let status = self.output.print(&report);
        // The process is about to end, and freeing all this object by object would be much of its run.
        std::mem::forget((target.cluster, report));
        std::mem::forget(inputs);
        status
    }

    /// One answer for each of the release's manifests: `None` for those that hold no pods.
    fn judge(&self, release: &Release, cluster: &mut Cluster, policy: &Policy) -> Vec<Option<Judgement>> {
        let judge = || Judge { nodes: self.output.nodes, ..Judge::new(policy.settings()) };
        if self.independent {
            return parallel::map(&release.candidates, BATCH, |manifest| {
                let object = manifest.value();
                release.subject(&object).map(|subject| judge().alone(cluster, &subject))
            });
        }
        let objects: Vec<Value> = release.candidates.iter().map(|manifest| manifest.value()).collect();
        let read: Vec<_> = objects.iter().map(|object| release.subject(object)).collect();
        let holds_pods: Vec<bool> = read.iter().map(Option::is_some).collect();
        let subjects: Vec<_> = read.into_iter().flatten().collect();
        let mut judgements = judge().release(cluster, &subjects).into_iter();
        holds_pods.into_iter().map(|holds| if holds { judgements.next() } else { None }).collect()
    }

    /// A check of nothing must not pass for a clean one: it is what a failed command before the pipe leaves.
    fn refuse_empty(&self, inputs: &[Input], report: &Report) -> Result<()> {
        let is_empty = |input: &Input| input.contents.iter().all(Result::is_err);
        if self.allow_empty || report.is_incomplete() {
            return Ok(());
        }
        if inputs.iter().any(|input| input.name == STANDARD_INPUT && is_empty(input)) {
            bail!("standard input holds no Kubernetes object; did the command before the pipe fail?");
        }
        if inputs.is_empty() {
            bail!("found no .yaml, .yml or .json file that is not ignored by git or excluded");
        }
        if inputs.iter().all(is_empty) {
            let names = crate::text::words::list(inputs.iter().map(|input| &input.name), 3);
            let why = inputs.iter().flat_map(|input| &input.contents).find_map(|content| content.as_ref().err());
            bail!("found no Kubernetes object in {names}{}", why.map(|why| format!("; {why}")).unwrap_or_default());
        }
        Ok(())
    }
}
