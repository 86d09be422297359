//! Requests that are malformed, large or slow.

use std::io::{Read, Write};

use serde_json::json;

use super::server::{CERTIFICATE, Server, create, mistyped, pod, with};

const LIMIT: usize = 8 << 20;

#[test]
fn body_that_is_no_review_gets_400_with_the_cause() {
    let server = Server::start(&[]);
    let changed = |patch| with(create(&pod("1")), patch).to_string().into_bytes();
    for (body, cause) in [
        (Vec::new(), "EOF while parsing"),
        (b"kind: AdmissionReview".to_vec(), "line 1 column 1"),
        (b"\xff\xfe{}".to_vec(), "line 1 column 1"),
        (b"null".to_vec(), "expected a JSON object"),
        (pod("1").to_string().into_bytes(), "its kind is \"Pod\""),
        (changed(json!({ "apiVersion": "admission.k8s.io/v1beta1" })), "v1beta1"),
        (changed(json!({ "request": null })), "it has no request"),
        (changed(json!({ "request": { "uid": null } })), "uid is missing"),
    ] {
        let (code, text) = server.post(&body);
        assert!(code == 400 && text.contains(cause), "wanted {cause:?}, got {code} {text}");
    }
}

#[test]
fn object_that_cannot_be_read_is_allowed_with_a_warning() {
    let server = Server::start(&[]);
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    let nested = create(&with(mistyped(), json!({ "status": "DEEP" }))).to_string().replace("\"DEEP\"", &deep);
    let wrong_type = create(&with(mistyped(), json!({ "spec": { "containers": 7 } }))).to_string();
    for body in [nested, wrong_type, create(&json!("a pod")).to_string()] {
        let (code, text) = server.post(body.as_bytes());
        assert!(code == 200 && text.contains("\"allowed\":true,\"warnings\""), "{code} {text}");
    }
}

#[test]
fn review_of_8_mib_is_judged_and_one_byte_more_gets_413() {
    let server = Server::start(&[]);
    let mut body = create(&mistyped()).to_string().into_bytes();
    body.resize(LIMIT, b' ');
    let (code, text) = server.post(&body);
    assert!(code == 200 && text.contains("\"allowed\":false"), "{code} {text}");
    body.push(b' ');
    assert_eq!(server.post(&body), (413, "the body is larger than 8 MiB\n".to_owned()));
}

#[test]
fn body_that_promises_too_much_is_refused_before_it_is_sent() {
    let server = Server::start(&CERTIFICATE);
    let mut connection = server.connect().unwrap();
    connection.write_all(b"POST /validate HTTP/1.1\r\nHost: podfit\r\nContent-Length: 99999999999\r\n\r\n").unwrap();
    let mut answer = String::new();
    connection.read_to_string(&mut answer).unwrap();
    assert!(answer.starts_with("HTTP/1.1 413"), "{answer}");
}

#[test]
fn stalled_clients_are_dropped_and_hold_nobody_up() {
    let server = Server::start(&CERTIFICATE);
    let stalled = |text: &str| -> Box<dyn Read> {
        let mut connection = server.connect().unwrap();
        connection.write_all(text.as_bytes()).unwrap();
        Box::new(connection)
    };
    let clients = [
        Box::new(server.socket()),
        stalled(""),
        stalled("POST /validate HTTP/1.1\r\nHost: pod"),
        stalled("POST /validate HTTP/1.1\r\nHost: podfit\r\nContent-Length: 100\r\n\r\n{"),
    ];
    assert_eq!(server.ask(&create(&pod("1")))["allowed"], true);
    for mut client in clients {
        // Any end will do, but that of the client's own patience.
        let ended = client.read_to_end(&mut Vec::new()).map_err(|error| error.kind());
        assert_ne!(ended, Err(std::io::ErrorKind::WouldBlock));
    }
}
