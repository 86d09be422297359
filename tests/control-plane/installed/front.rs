//! Stands in for a Service's address: it passes each new connection to the next endpoint.

use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;

pub struct Front {
    pub port: u16,
    endpoints: Arc<Mutex<Vec<u16>>>,
}

impl Front {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let front = Self { port: listener.local_addr().unwrap().port(), endpoints: Arc::default() };
        let endpoints = Arc::downgrade(&front.endpoints);
        thread::spawn(move || {
            for (turn, client) in listener.incoming().flatten().enumerate() {
                let Some(ports) = endpoints.upgrade().map(|endpoints| endpoints.lock().clone()) else { return };
                // As with kube-proxy, a dead endpoint is a failed connection and not a second try.
                let port = ports.get(turn % ports.len().max(1));
                if let Some(Ok(server)) = port.map(|port| TcpStream::connect(("127.0.0.1", *port))) {
                    pipe(&client, &server);
                    pipe(&server, &client);
                }
            }
        });
        front
    }

    pub fn set_endpoints(&self, ports: Vec<u16>) {
        *self.endpoints.lock() = ports;
    }
}

fn pipe(from: &TcpStream, to: &TcpStream) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    thread::spawn(move || {
        // However one side ends, the other is to see an end.
        _ = to.set_nodelay(true);
        _ = io::copy(&mut from, &mut to);
        _ = to.shutdown(Shutdown::Write);
    });
}
