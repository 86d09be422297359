//! Live commands connect wherever kubectl does.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use serde_json::{Value, json};

use crate::harness::objects::{node, pod, pod_spec};
use crate::harness::{Plane, kube_program, podfit, run};
use crate::installed::text_of;

/// A proxy on loopback that takes every CONNECT to one address, and counts them.
fn tunnel_to(server: String) -> (String, Arc<AtomicUsize>) {
    let (listener, tunnels) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(AtomicUsize::new(0)));
    let (address, counted) = (listener.local_addr().unwrap().to_string(), tunnels.clone());
    let pump = |mut from: TcpStream, mut to: TcpStream| {
        thread::spawn(move || io::copy(&mut from, &mut to).and_then(|_| to.shutdown(Shutdown::Write)));
    };
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            assert!(head[0].starts_with("CONNECT "), "{head:?}");
            counted.fetch_add(1, Ordering::Relaxed);
            let upstream = TcpStream::connect(&server).unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            pump(client.try_clone().unwrap(), upstream.try_clone().unwrap());
            pump(upstream, client);
        }
    });
    (address, tunnels)
}

#[test]
fn live_command_takes_the_same_way_as_kubectl() {
    let plane = Plane::start();
    plane.api.create(&node("general", "4", "8Gi"));
    let direct: Value = serde_json::from_str(&text_of(plane.kubeconfig())).unwrap();
    let server = direct["clusters"][0]["cluster"]["server"].as_str().unwrap();
    let (proxy, tunnels) = tunnel_to(server.trim_start_matches("https://").to_owned());
    let variant = |name: &str, patch: Value| {
        let mut config = direct.clone();
        json_patch::merge(&mut config["clusters"][0]["cluster"], &patch);
        plane.write(name, &config.to_string()).display().to_string()
    };
    let plain = variant("plain", json!({}));
    let stated = variant("stated", json!({ "proxy-url": format!("http://{proxy}") }));
    // This address reaches the same server, but is not one of those that are never proxied.
    let unspecified = server.replace("127.0.0.1", "0.0.0.0");
    let behind = variant("behind", json!({ "server": unspecified, "tls-server-name": "localhost" }));
    let blank = plane.write("blank", "apiVersion: v1\nkind: Config\ncurrent-context: \"\"\n");
    let list = format!("{}:{}:{plain}", plane.path("missing").display(), blank.display());

    for (kubeconfig, no_proxy, is_tunnelled) in [
        (&behind, "other.example,", true),
        (&stated, "*", true),
        (&behind, "other.example,0.0.0.0/8", false),
        (&plain, "", false),
        (&list, "", false),
    ] {
        let (mut ours, mut theirs) = (podfit(), Command::new(kube_program("kubectl")));
        ours.args(["lint", "--live", "-"]);
        theirs.args(["get", "--raw=/version"]).env("KUBECACHEDIR", plane.path("kubectl-cache"));
        for mut command in [theirs, ours] {
            command
                .env("KUBECONFIG", kubeconfig)
                .env("HTTPS_PROXY", &proxy)
                .env("NO_PROXY", no_proxy)
                .env_remove("no_proxy");
            run(&mut command, &pod("web", pod_spec("1", "1Gi")).to_string()).ok();
            assert_eq!(tunnels.swap(0, Ordering::Relaxed) > 0, is_tunnelled, "{command:?}");
        }
    }
}
