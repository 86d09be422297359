//! Argo CD's Applications.

use super::charts::chart_repository;
use super::*;

const HERE: &str = "repoURL: 'https://example.com/shop/deploy'";

fn application(name: &str, source: &str) -> String {
    format!(
        "\
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: {name}
spec:
  destination: {{server: 'https://kubernetes.default.svc', namespace: shop}}
  {source}
"
    )
}

#[test]
fn value_is_traced_through_an_application_that_a_chart_makes() {
    let source =
        format!("source:\n    {HERE}\n    path: web\n    helm:\n      values: |{{{{ toYaml .values | nindent 8 }}}}");
    let template = format!("{{{{ range .Values.apps }}}}\n{}{{{{ end }}}}", application("{{ .name }}", &source));
    let values = "\
apps:
  - name: cart
    values: {app: {cpu: 500}}
  - name: search
    values: {app: {cpu: 500}}
";
    let project = with_chart(repository(), "web")
        .with("apps/Chart.yaml", "apiVersion: v2\nname: apps\nversion: 1.0.0\n")
        .with("apps/templates/apps.yaml", template)
        .with("apps/values.yaml", values)
        .with("root.yaml", application("root", &format!("source: {{{HERE}, path: apps}}")));
    let expected = [
        "Application root: shop/cart never at apps/values.yaml:3",
        "Application root: shop/search never at apps/values.yaml:5",
    ];
    assert_eq!(results(&report(&project)), expected);
}

#[test]
fn each_kind_of_source_is_built_or_counted() {
    let remote = format!("repoURL: '{}', chart: web, targetRevision: 1.0.0", chart_repository());
    let sources = [
        format!("source: {{{HERE}, path: base, kustomize: {{namePrefix: a-}}}}"),
        format!("source: {{{HERE}, path: plain, directory: {{recurse: true, exclude: 'old/*'}}}}"),
        format!("source: {{{HERE}, path: web, helm: {{parameters: [{{name: app.cpu, value: '500'}}]}}}}"),
        format!("sources: [{{{remote}, helm: {{valueFiles: [$own/large.yaml]}}}}, {{{HERE}, ref: own}}]"),
        format!("source: {{{HERE}, path: base, plugin: {{name: run}}}}"),
        "source: {repoURL: 'https://example.com/shop/other', path: base}".to_owned(),
    ];
    let applications: String =
        "abcdef".chars().zip(&sources).map(|(name, it)| application(&name.to_string(), it)).collect();
    let project = with_chart(with_base(repository()), "web")
        .with("plain/new/web.yaml", DEPLOYMENT)
        .with("plain/old/notes.yaml", "{")
        .with("large.yaml", "app: {cpu: 600}")
        .with("argo.yaml", applications);
    let run = report(&project);
    let expected = [
        "Application a: shop/a-web fits",
        "Application b: shop/web fits",
        "Application c: shop/c never at argo.yaml:24",
        "Application d: shop/d never at large.yaml:1",
    ];
    assert_eq!(results(&run), expected);
    assert_not_checked(&run, &["a plugin of Argo CD", "shop/other is not in this repository"]);
}

#[test]
fn applications_for_other_clusters_do_not_share_room() {
    let child = |name: &str| {
        application(name, &format!("source: {{{HERE}, path: app}}"))
            .replace("server: 'https://kubernetes.default.svc'", &format!("name: {name}"))
    };
    let project = repository()
        .with("app/web.yaml", DEPLOYMENT.replace("100m", "3"))
        .with("apps/children.yaml", child("east") + &child("west"))
        .with("apps/root.yaml", application("root", &format!("source: {{{HERE}, path: apps}}")));
    assert_eq!(
        results(&report(&project)),
        ["Application root for east: shop/web fits", "Application root for west: shop/web fits"]
    );
}
