//! A steady stream of reviews through the API server, each of which podfit must answer.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread::{self, JoinHandle};

use super::{DENIED, impossible};
use crate::harness::{Api, until};

const CLIENTS: usize = 4;

pub struct Load {
    stop: Arc<AtomicBool>,
    calls: Arc<AtomicUsize>,
    clients: Vec<JoinHandle<Vec<String>>>,
}

impl Load {
    /// Each request is one that podfit denies, so an answer from anybody else stands out.
    pub fn start(api: &Api) -> Self {
        let (stop, calls) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicUsize::new(0)));
        let client = |_| {
            let (api, stop, calls) = (api.clone(), stop.clone(), calls.clone());
            thread::spawn(move || {
                let mut failures = Vec::new();
                while !stop.load(Relaxed) {
                    match api.call("POST", "/api/v1/namespaces/default/pods?dryRun=All", Some(&impossible())) {
                        Err(refusal) if refusal.message.contains(DENIED) => {}
                        Err(refusal) => failures.push(refusal.message),
                        Ok(_) => failures.push("admitted".to_owned()),
                    }
                    calls.fetch_add(1, Relaxed);
                }
                failures
            })
        };
        let load = Self { clients: (0..CLIENTS).map(client).collect(), stop, calls };
        load.wait_for_more();
        load
    }

    pub fn wait_for_more(&self) {
        let wanted = self.calls.load(Relaxed) + 10 * CLIENTS;
        until("more reviews have been answered", || self.calls.load(Relaxed) >= wanted);
    }

    #[track_caller]
    pub fn assert_none_failed(mut self) {
        self.wait_for_more();
        self.stop.store(true, Relaxed);
        let failures: Vec<String> = self.clients.drain(..).flat_map(|client| client.join().unwrap()).collect();
        let calls = self.calls.load(Relaxed);
        assert!(failures.is_empty(), "{} of {calls} calls failed, first: {}", failures.len(), failures[0]);
        println!("{calls} calls, none failed");
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.stop.store(true, Relaxed);
    }
}
