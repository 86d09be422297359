//! Charts that nothing in the repository installs.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread;

use super::*;

/// Serves the chart of [`with_chart`] as a chart repository on loopback, and gives its address.
pub fn chart_repository() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let project = with_chart(Project::new(), "web");
    for arguments in [&["package", "web"][..], &["repo", "index", ".", "--url", &url]] {
        Run::of(command(&project, tool("helm", "kubernetes-helm")).args(arguments)).exits(0);
    }
    let files = ["index.yaml", "web-1.0.0.tgz"].map(|name| (name, fs::read(project.path(name)).unwrap()));
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let request: String = lines.take_while(|line| !line.is_empty()).collect();
            let body = files.iter().find(|(name, _)| request.contains(name)).map_or(&[][..], |(_, body)| body);
            let head = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len());
            stream.write_all(&[head.as_bytes(), body].concat()).unwrap();
        }
    });
    url
}

#[test]
fn each_file_of_values_is_a_root_and_has_the_mark_if_it_has_the_value() {
    let project = with_chart(repository(), "charts/web")
        .with("charts/web/values-prod.yaml", "other: {cpu: 500}\napp:\n  cpu: 500\n");
    let expected = [
        "charts/web: default/web fits",
        "charts/web/values-prod.yaml: default/web never at charts/web/values-prod.yaml:3",
    ];
    assert_eq!(results(&report(&project)), expected);

    let run = lint(&project, "--fix --cluster cluster.yaml .").exits(1);
    assert!(
        run.stderr.contains("a template made the value") && run.stdout.contains("root: charts/web/values-prod"),
        "{run:?}"
    );
}

#[test]
fn value_that_the_template_writes_is_marked_there() {
    let project = with_chart(repository(), "web").with("web/templates/web.yaml", DEPLOYMENT.replace("100m", "500"));
    let project = project.with("web/values.yaml", "unused: {requests: {cpu: 500}}\n");
    assert_eq!(results(&report(&project)), ["web: default/web never at web/templates/web.yaml:19"]);
}

#[test]
fn dependencies_are_fetched_or_copied_and_one_that_cannot_be_is_not_checked() {
    let umbrella = |url: &str| {
        format!(
            "apiVersion: v2\nname: shop\nversion: 1.0.0\ndependencies: [{{name: web, version: 1.x, repository: '{url}'}}]"
        )
    };
    let project = with_chart(repository(), "web")
        .with("web/values.yaml", "replicaCount: 1\napp: {cpu: 500}\n")
        .with("local/Chart.yaml", umbrella("file://../web"))
        .with("remote/Chart.yaml", umbrella(&chart_repository()))
        .with("remote/values.yaml", "web:\n  app:\n    cpu: 600\n")
        .with("unreachable/Chart.yaml", umbrella("http://127.0.0.1:1"));
    let run = report(&project);
    assert_eq!(
        results(&run),
        ["local: default/shop never at web/values.yaml:2", "remote: default/shop never at remote/values.yaml:3"]
    );
    assert_not_checked(&run, &["unreachable was not built: helm"]);
}

#[test]
fn build_that_does_not_end_is_stopped() {
    let endless = "{{ range until 99999 }}{{ range until 99999 }}{{ end }}{{ end }}";
    let project = with_chart(repository(), "web").with("web/templates/slow.yaml", endless);
    assert_not_checked(&lint(&project, "--render-timeout 300ms --format json ."), &["helm took longer than 300ms"]);
}
