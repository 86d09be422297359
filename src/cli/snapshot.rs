//! `podfit snapshot`: saves what scheduling needs from a live cluster.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::console::{print, tell};
use crate::live::{Connection, Listing, Session};
use crate::model::Kind;
use crate::snapshot::Draft;
use crate::words::count;

const ROLE_HINT: &str = "the ClusterRole podfit-snapshot in manifests/snapshot-role.yaml allows all that is needed";

#[derive(clap::Args)]
pub struct Snapshot {
    /// Where to save it, compressed if the name ends in .gz [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,

    #[command(flatten)]
    connection: Connection,
}

impl Snapshot {
    pub fn run(self) -> Result<ExitCode> {
        let draft = take(&Session::open(&self.connection)?)?;
        match self.output.filter(|path| path != Path::new("-")) {
            Some(path) => {
                draft.save(&path).with_context(|| format!("cannot write {}", path.display()))?;
                let [nodes, pods] =
                    [(Kind::Node, "node"), (Kind::Pod, "pod")].map(|(kind, noun)| count(draft.len(kind), noun));
                tell("note", &format!("saved {nodes} and {pods} to {}", path.display()));
            }
            None => print(|out| draft.write(out))?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn take(session: &Session) -> Result<Draft> {
    // indicatif draws only if standard error is a terminal.
    let progress = ProgressBar::new(Kind::ALL.len() as u64)
        .with_style(ProgressStyle::with_template("{spinner} [{bar:24}] {msg}")?.progress_chars("=> "))
        .with_finish(ProgressFinish::AndClear);
    progress.enable_steady_tick(Duration::from_millis(100));
    let warn = |message: String| progress.suspend(|| tell("warning", &message));

    let mut draft = Draft::new(jiff::Timestamp::now(), &session.version);
    let mut is_partial = false;
    for &kind in Kind::ALL {
        let plural = kind.plural();
        progress.set_message(plural);
        let listing = session.list(kind, |_, object| {
            if let Err(problem) = draft.add(kind, object) {
                warn(problem);
            }
            progress.set_message(format!("{plural}: {}", draft.len(kind)));
            Ok(())
        })?;
        match listing {
            Listing::Complete => draft.complete(kind),
            Listing::Unserved => {}
            Listing::Forbidden(why) if kind == Kind::Node => bail!("a snapshot needs the nodes: {why}; {ROLE_HINT}"),
            Listing::Forbidden(why) => {
                warn(format!("the snapshot lacks {plural}: {why}"));
                draft.unread(kind, format!("the snapshot's author was forbidden to list {plural}"));
                is_partial = true;
            }
        }
        progress.inc(1);
    }
    if is_partial {
        warn(format!("a verdict that needs what the snapshot lacks will be unknown; {ROLE_HINT}"));
    }
    Ok(draft)
}
