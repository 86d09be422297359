//! What `serve` takes over in its process: the log and the signals.

use std::io::{self, IsTerminal};
use std::panic;

use tracing::{error, level_filters::LevelFilter};
use tracing_subscriber::EnvFilter;

use super::args::LogFormat;

/// The client library reports each failed request, which podfit does once an outage. At lower levels it
/// quotes answers, and an answer may be the Secret.
const QUIET_LIBRARIES: [&str; 2] = ["kube_client=off", "kube=off"];

pub fn start_log(format: LogFormat) {
    let filter = EnvFilter::builder().with_default_directive(LevelFilter::INFO.into()).from_env_lossy();
    let filter = QUIET_LIBRARIES.iter().filter_map(|text| text.parse().ok()).fold(filter, EnvFilter::add_directive);
    let log = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    match format {
        LogFormat::Text => log.with_ansi(io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none()).init(),
        LogFormat::Json => log.json().flatten_event(true).init(),
    }
    // A panic's message may quote the review, and a Pod's `env` holds secrets.
    panic::set_hook(Box::new(|panic| {
        error!(at = panic.location().map(ToString::to_string), "internal error; please report it");
    }));
}

#[derive(PartialEq)]
pub enum Stop {
    /// SIGTERM, as the kubelet sends while the Service may still route here.
    Terminate,
    Interrupt,
}

#[cfg(unix)]
pub struct Signals {
    terminate: tokio::signal::unix::Signal,
    interrupt: tokio::signal::unix::Signal,
}

#[cfg(unix)]
impl Signals {
    pub fn catch() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self { terminate: signal(SignalKind::terminate())?, interrupt: signal(SignalKind::interrupt())? })
    }

    pub async fn next(&mut self) -> Stop {
        tokio::select! {
            _ = self.terminate.recv() => Stop::Terminate,
            _ = self.interrupt.recv() => Stop::Interrupt,
        }
    }
}

#[cfg(windows)]
pub struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    pub fn catch() -> io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    pub async fn next(&mut self) -> Stop {
        self.0.recv().await;
        Stop::Interrupt
    }
}
