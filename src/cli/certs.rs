//! `podfit certs`.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use tempfile::NamedTempFile;

use super::console;
use crate::tls::{LOOPBACK_NAMES, issue, service_names};

#[derive(clap::Args)]
pub struct Certs {
    /// The folder for ca.crt, tls.crt and tls.key
    #[arg(short, long, value_name = "DIR", default_value = "certs")]
    output: PathBuf,

    /// The Service that the API server calls
    #[arg(long, value_name = "NAME", default_value = "podfit")]
    service: String,

    /// The Service's namespace
    #[arg(short, long, value_name = "NAME", default_value = "podfit")]
    namespace: String,

    /// A further DNS name or IP address; the Service's names and loopback are always included
    #[arg(long = "host", value_name = "NAME")]
    hosts: Vec<String>,

    /// How long the certificates last
    #[arg(long, default_value_t = 365, value_parser = clap::value_parser!(u64).range(1..=36_500))]
    days: u64,

    /// Replace files that exist
    #[arg(long)]
    force: bool,
}

impl Certs {
    pub fn run(self) -> Result<ExitCode> {
        let mut names = service_names(&self.service, &self.namespace).to_vec();
        names.extend(LOOPBACK_NAMES.map(str::to_owned));
        names.extend(self.hosts);
        let issued = issue(&names, Timestamp::now().as_second(), Duration::from_secs(self.days * 86_400))?;
        let files = [("ca.crt", issued.authority), ("tls.crt", issued.certificate), ("tls.key", issued.key)]
            .map(|(name, text)| (self.output.join(name), text));

        if let Some((path, _)) = files.iter().find(|(path, _)| !self.force && path.symlink_metadata().is_ok()) {
            bail!("{} exists; pass --force to replace it, or choose another --output", path.display());
        }
        fs::create_dir_all(&self.output)
            .with_context(|| format!("cannot make the folder {}", self.output.display()))?;
        // All three are written before any is put in place, so a full disk leaves an old set whole.
        let drafts = files.iter().map(|(path, text)| {
            draft(&self.output, path, text).with_context(|| format!("cannot write {}", path.display()))
        });
        for (draft, (path, _)) in drafts.collect::<Result<Vec<_>>>()?.into_iter().zip(&files) {
            draft
                .persist(path)
                .map_err(|refused| refused.error)
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        let (folder, names) = (self.output.display(), names.join(", "));
        console::print(|out| writeln!(out, "wrote ca.crt, tls.crt and tls.key to {folder}, for {names}"))?;
        Ok(ExitCode::SUCCESS)
    }
}

/// A temporary file is its owner's alone, which suits the key. The certificates are public.
fn draft(folder: &Path, path: &Path, text: &str) -> std::io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    #[cfg(unix)]
    if path.extension().is_some_and(|extension| extension == "crt") {
        file.as_file().set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644))?;
    }
    Ok(file)
}
