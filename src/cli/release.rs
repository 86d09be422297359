//! Sorts a command's input into what is judged and what supports it, and puts the answers back in input order.

use jsonptr::PointerBuf;
use serde_json::Value;

use super::input::Input;
use crate::admission::charge_released_claims;
use crate::api::{Kind, Object};
use crate::cluster::{Change, Cluster};
use crate::finding::{Finding, Rule, Severity, pointer_to};
use crate::judge::Judgement;
use crate::kinds::References;
use crate::manifest::{Manifest, Source, Span};
use crate::policy::Policy;
use crate::report::{Origin, Report};
use crate::text::serde_error::plain;
use crate::workload::Subject;

pub struct Release<'a> {
    /// The objects that may hold pods, in input order.
    pub candidates: Vec<&'a Manifest>,
    parts: Vec<Part<'a>>,
    namespace: &'a str,
    policy: &'a Policy,
}

enum Part<'a> {
    Candidate(Origin<'a>),
    Problem(Box<Finding>, &'a str, Option<(&'a Source, Span)>),
}

impl<'a> Release<'a> {
    /// Applies the supporting objects (classes, claims, quotas, pools) to the cluster, wherever they stand.
    pub fn prepare(inputs: &'a [Input], namespace: &'a str, policy: &'a Policy, cluster: &mut Cluster) -> Self {
        let (mut parts, mut candidates) = (Vec::new(), Vec::new());
        for Input { name, source, contents } in inputs {
            for content in contents {
                let (finding, span) = match (content, source) {
                    (Ok(manifest), Some(source)) => match role(manifest, namespace) {
                        Ok(Role::Candidate) => {
                            candidates.push(manifest);
                            parts.push(Part::Candidate(Origin { source, manifest }));
                            continue;
                        }
                        Ok(Role::Support(object)) => {
                            cluster.apply(Change::Release(object));
                            continue;
                        }
                        Ok(Role::Bystander) => continue,
                        Err(finding) => {
                            let span = manifest.node.locate(&finding.pointer);
                            (finding, Some(span))
                        }
                    },
                    (Ok(_), None) => continue,
                    (Err(problem), _) => (Box::new(problem.into()), problem.span),
                };
                parts.push(Part::Problem(finding, name, source.as_ref().zip(span)));
            }
        }
        charge_released_claims(cluster);
        Self { candidates, parts, namespace, policy }
    }

    /// The value of a candidate as something to judge, unless it holds no pods.
    pub fn subject<'v>(&'v self, object: &'v Value) -> Option<Subject<'v>> {
        let mut subject = Subject::read(object, self.namespace, self.policy.settings())?;
        subject.references = References { release: &self.candidates, default_namespace: self.namespace, cluster: None };
        subject.exempt = self.policy.exemption(&subject, None);
        Some(subject)
    }

    /// Takes one answer for each candidate.
    pub fn report(self, judgements: impl IntoIterator<Item = Option<Judgement>>) -> Report<'a> {
        let mut report = Report::new("no workload was found");
        let mut judgements = judgements.into_iter();
        for part in self.parts {
            match part {
                Part::Candidate(origin) => {
                    if let Some(mut judgement) = judgements.next().flatten() {
                        self.policy.grade(&mut judgement);
                        report.add(judgement, Some(origin));
                    }
                }
                Part::Problem(finding, file, span) => {
                    let mut findings = vec![*finding];
                    self.policy.adjust(&mut findings);
                    findings.into_iter().for_each(|finding| report.add_problem(finding, file, span));
                }
            }
        }
        report
    }
}

enum Role {
    Candidate,
    Support(Object),
    Bystander,
}

fn role(manifest: &Manifest, namespace: &str) -> Result<Role, Box<Finding>> {
    if let Some(finding) = mistyped(manifest) {
        return Err(Box::new(finding));
    }
    match Kind::of(&manifest.api_version, &manifest.kind) {
        // The one ConfigMap that matters is written by an autoscaler, never by a release.
        Some(Kind::StatusConfigMap) => Ok(Role::Bystander),
        // It has pods of its own, and its node pools find it among the candidates.
        Some(Kind::Kafka) => Ok(Role::Candidate),
        Some(kind) if kind != Kind::Pod && !Kind::WORKLOADS.contains(&kind) => {
            let value = manifest.value();
            Object::read_in(kind, &value, namespace).map(Role::Support).map_err(|error| bad_field(kind, &value, &error))
        }
        _ => Ok(Role::Candidate),
    }
}

/// A workload under a type that Kubernetes does not serve would otherwise pass as an object with no pods.
fn mistyped(manifest: &Manifest) -> Option<Finding> {
    let Manifest { api_version, kind: written, .. } = manifest;
    let kind = Kind::meant(api_version, written)?;
    let (served, field) = (kind.api_version(), if written == kind.name() { "apiVersion" } else { "kind" });
    let message = format!("Kubernetes serves no {written} in {api_version}, so this object was left out");
    let finding = Finding::new(Rule::InvalidField, Severity::Error, PointerBuf::from_tokens([field]), message);
    Some(finding.with_help(format!("write apiVersion: {served} and kind: {kind}")))
}

fn bad_field(kind: Kind, value: &Value, error: &serde_json::Error) -> Box<Finding> {
    let pointer = pointer_to(&Object::fault_path(kind, value));
    let name = value["metadata"]["name"].as_str().unwrap_or_default();
    let finding =
        Finding::new(Rule::InvalidField, Severity::Error, pointer, format!("{kind} {name}: {}", plain(error)));
    Box::new(finding.with_help("the workloads were judged without this object"))
}
