//! Follows files that may change under a running server.
//!
//! It polls their contents. A Secret or ConfigMap volume changes by swapping a symlink further up the
//! path, which file notifications and modification times both miss.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tracing::{info, warn};

use super::{Metrics, Source};

const PERIOD: Duration = Duration::from_millis(500);

type Contents<const N: usize> = Result<[Vec<u8>; N], String>;

/// `N` files that are loaded together, by `load`. That must change nothing if it fails.
pub struct Followed<const N: usize, F> {
    paths: [PathBuf; N],
    load: F,
    /// What `load` was last given, whether or not it took it.
    tried: Contents<N>,
    seen: Contents<N>,
}

impl<const N: usize, F: Fn(&[Vec<u8>; N]) -> Result<()>> Followed<N, F> {
    /// Loads the files for the first time, when there is nothing to fall back on.
    pub fn load(paths: [PathBuf; N], load: F) -> Result<Self> {
        let contents = read(&paths).map_err(anyhow::Error::msg)?;
        load(&contents)?;
        Ok(Self { paths, load, tried: Ok(contents.clone()), seen: Ok(contents) })
    }

    pub async fn follow(mut self, source: Source, metrics: Arc<Metrics>) {
        metrics.reloaded(source, true);
        loop {
            tokio::time::sleep(PERIOD).await;
            let Some(outcome) = self.poll() else { continue };
            metrics.reloaded(source, outcome.is_ok());
            match outcome {
                Ok(()) => info!(source = source.name(), "reloaded"),
                Err(error) => {
                    warn!(
                        source = source.name(),
                        error = format!("{error:#}"),
                        "cannot reload; keeping the last good one"
                    );
                }
            }
        }
    }

    /// Loads a change once two polls agree on it. A file that is half written may be valid as far as it
    /// goes.
    fn poll(&mut self) -> Option<Result<()>> {
        let before = std::mem::replace(&mut self.seen, read(&self.paths));
        if self.seen != before || self.seen == self.tried {
            return None;
        }
        self.tried = before;
        Some(self.tried.as_ref().map_err(|problem| anyhow::Error::msg(problem.clone())).and_then(&self.load))
    }
}

fn read<const N: usize>(paths: &[PathBuf; N]) -> Contents<N> {
    let mut contents = [const { Vec::new() }; N];
    for (path, content) in paths.iter().zip(&mut contents) {
        let read = fs::read(path).with_context(|| format!("cannot read {}", path.display()));
        *content = read.map_err(|error| format!("{error:#}"))?;
    }
    Ok(contents)
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    #[test]
    fn half_written_file_is_never_loaded_and_a_missing_one_is_reported_once() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("policy.yaml");
        fs::write(&path, "first").unwrap();
        let loaded = RefCell::new(Vec::new());
        let mut followed = Followed::load([path.clone()], |[text]| {
            loaded.borrow_mut().push(String::from_utf8(text.clone())?);
            Ok(())
        })
        .unwrap();

        for text in ["", "sec", "second", "second", "second"] {
            fs::write(&path, text).unwrap();
            followed.poll();
        }
        assert_eq!(*loaded.borrow(), ["first", "second"]);

        fs::remove_file(&path).unwrap();
        let outcomes: Vec<_> = (0..4).filter_map(|_| followed.poll()).collect();
        assert!(matches!(&outcomes[..], [Err(error)] if error.to_string().contains("policy.yaml")));
    }
}
