//! What looks like life in an API server, and proves nothing.

use serde_json::Value;

use super::server::{Server, create, folder, mistyped, until};
use super::stand_in::StandIn;

const STALE: &str = "podfit_cache_stale{kind=\"Node\"}";

fn verdict(server: &Server) -> Value {
    server.ask(&create(&mistyped()))["auditAnnotations"]["verdict"].take()
}

/// A server that denies the pod, since no node has its label yet.
fn denying(api: &StandIn) -> Server {
    let flags = ["--kubeconfig=kubeconfig", "--stale-after=3s", "--deadline=5s"];
    let server = Server::start_in(folder(&[("kubeconfig", &api.kubeconfig)]), &flags);
    until("the pod is denied", || verdict(&server) == "never");
    server
}

#[test]
fn node_that_a_hung_watch_does_not_bring_is_found_all_the_same() {
    let api = StandIn::start(vec!["ssd", "hdd"]);
    let server = denying(&api);
    api.world.lock().nodes.push("sdd");
    until("the pod fits", || verdict(&server) == "fits");
    assert!(server.log().contains("the watch does not bring what the API server lists"));
}

#[test]
fn list_whose_second_page_keeps_failing_goes_stale_however_often_it_begins() {
    let api = StandIn::start(vec!["ssd", "hdd"]);
    let server = denying(&api);
    {
        let mut world = api.world.lock();
        (world.expires_watches, world.fails_second_page) = (true, true);
        world.nodes.push("sdd");
    }
    until("the nodes are stale", || server.metric(STALE) == Some(1.0));
    until("podfit has begun to list again", || server.log().contains("the watch has expired"));
    let failed = api.world.lock().pages_failed;
    until("two more first pages have come", || {
        assert_eq!((verdict(&server), server.metric(STALE)), ("unknown".into(), Some(1.0)));
        api.world.lock().pages_failed >= failed + 2
    });

    let mut world = api.world.lock();
    (world.expires_watches, world.fails_second_page) = (false, false);
    drop(world);
    until("the pod fits", || verdict(&server) == "fits");
}
