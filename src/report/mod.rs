//! Judgements, and the problems of the input, in each output format.

mod detail;
mod escape;
mod excerpt;
mod github;
mod json;
mod junit;
mod nodes;
pub mod pools;
mod sarif;
mod text;

use std::io::{self, Write};

use jsonptr::PointerBuf;

use crate::finding::{Finding, Rule, Severity, Verdict};
use crate::inspect::Detail;
use crate::judge::{Judgement, Replicas};
use crate::manifest::{Manifest, Position, Problem, ProblemKind, Source, Span};
pub use escape::printable;

/// The name of the source that `-` stands for.
pub const STANDARD_INPUT: &str = "<stdin>";

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// For people
    Text,
    /// For scripts
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// JUnit XML, with a test case for each workload
    Junit,
    /// Workflow commands, which GitHub Actions shows on the lines of a pull request
    Github,
}

/// How to write a report.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub format: Format,
    /// The least severity that is a failure.
    pub fail_on: Severity,
    /// Leave notes and the list of verdicts out of the formats that people read.
    pub quiet: bool,
    /// The result for each node was asked for.
    pub nodes: bool,
    /// Style text with ANSI escapes.
    pub colour: bool,
}

/// What a command found, in the order in which it is to be shown.
pub struct Report<'a> {
    entries: Vec<Entry<'a>>,
    /// What the summary says if nothing was judged.
    if_empty: &'static str,
    has_cluster: bool,
}

enum Entry<'a> {
    Judged(Box<Judgement>, Option<Origin<'a>>, Option<Box<Detail>>),
    Problem(Box<Finding>, Place<'a>),
}

/// Where a judged object was written.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub source: &'a Source,
    pub manifest: &'a Manifest,
}

impl<'a> Origin<'a> {
    fn place(self, span: Span) -> Place<'a> {
        Place {
            file: self.source.name(),
            template: self.manifest.template.as_deref(),
            span: Some((self.source, span)),
            manifest: Some(self.manifest),
        }
    }

    fn locate(self, finding: &Finding) -> Place<'a> {
        let node = &self.manifest.node;
        self.place(match finding.rule {
            Rule::MisspelledField => node.locate_key(&finding.pointer),
            _ => node.locate(&finding.pointer),
        })
    }
}

#[derive(Clone, Copy)]
struct Place<'a> {
    file: &'a str,
    template: Option<&'a str>,
    span: Option<(&'a Source, Span)>,
    /// The object that the span is in, if it was parsed and holds pods.
    manifest: Option<&'a Manifest>,
}

impl<'a> Place<'a> {
    /// Standard input is no file that a pull request could show, so the Helm template stands in for it.
    /// The lines of the rendered text say nothing about that template.
    fn piped_template(&self) -> Option<&'a str> {
        self.template.filter(|_| self.file == STANDARD_INPUT)
    }

    fn repository_path(&self) -> &'a str {
        self.piped_template().unwrap_or(self.file)
    }

    fn start(&self) -> Option<Position> {
        self.span.map(|(source, span)| source.position(span.start()))
    }

    /// Where the mark ends. Of a value that takes several lines, only the first is marked.
    fn end(&self) -> Option<Position> {
        let (source, span) = self.span?;
        Some(source.position(span.end().min(source.line_at(span.start()).end()).max(span.start())))
    }
}

/// A finding with all that a format needs to show it alone.
struct Diagnostic<'a> {
    finding: &'a Finding,
    /// `None` for a problem of the input.
    judgement: Option<&'a Judgement>,
    /// `None` for an object that came from a cluster.
    place: Option<Place<'a>>,
}

impl Diagnostic<'_> {
    /// "Deployment shop/web: no node has the label disktype=sdd".
    fn headline(&self) -> String {
        let Some(judgement) = self.judgement else { return self.finding.message.clone() };
        let Replicas { wanted, fit } = judgement.replicas;
        // What stops the next pod may be the workload's own earlier ones, which the message alone would not show.
        let is_partial = judgement.verdict == Verdict::Waits && (1..wanted).contains(&fit);
        if is_partial && self.finding.severity > Severity::Note {
            format!("{} ({fit} of {wanted} pods fit): {}", judgement.title(), self.finding.message)
        } else {
            format!("{}: {}", judgement.title(), self.finding.message)
        }
    }

    /// The labelled lines that follow the headline.
    fn details(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let pointer = self.finding.pointer.as_str();
        [
            ("field", Some(pointer).filter(|pointer| self.place.is_none() && !pointer.is_empty())),
            ("template", self.place.and_then(|place| place.template)),
            ("help", self.finding.help.as_deref()),
            ("checked fix", self.finding.fix.as_ref().map(|fix| fix.summary.as_str())),
        ]
        .into_iter()
        .filter_map(|(label, text)| Some((label, text?)))
    }

    /// The headline and the details, a line each.
    fn paragraph(&self) -> String {
        let details = self.details().map(|(label, text)| format!("\n{label}: {}", printable(text)));
        std::iter::once(printable(&self.headline()).into_owned()).chain(details).collect()
    }
}

impl<'a> Report<'a> {
    /// `if_empty` is the summary of a report that judged nothing, such as "no workload was found".
    pub fn new(if_empty: &'static str) -> Self {
        Self { entries: Vec::new(), if_empty, has_cluster: true }
    }

    /// Says once, in the summary, that no cluster was given, in place of a note on every workload.
    pub fn without_cluster(&mut self) {
        self.has_cluster = false;
    }

    pub fn add(&mut self, judgement: Judgement, origin: Option<Origin<'a>>) {
        self.entries.push(Entry::Judged(Box::new(judgement), origin, None));
    }

    /// Takes what `why`, `audit` or `capacity` adds to each judgement, in the order in which they were added.
    pub fn describe(&mut self, details: impl IntoIterator<Item = Option<Detail>>) {
        let mut details = details.into_iter();
        for entry in &mut self.entries {
            if let Entry::Judged(.., detail) = entry {
                *detail = details.next().flatten().map(Box::new);
            }
        }
    }

    /// Adds a finding about a file, or about something in it that holds no pods.
    pub fn add_problem(&mut self, finding: Finding, file: &'a str, span: Option<(&'a Source, Span)>) {
        self.entries.push(Entry::Problem(Box::new(finding), Place { file, template: None, span, manifest: None }));
    }

    /// Whether some of the input could not be read, and so went unchecked.
    pub fn is_incomplete(&self) -> bool {
        self.entries.iter().flat_map(Entry::findings).any(is_unreadable)
    }

    pub fn worst(&self) -> Option<Severity> {
        self.entries.iter().flat_map(Entry::findings).map(|finding| finding.severity).max()
    }

    pub fn write(&self, options: Options, out: &mut impl Write) -> io::Result<()> {
        match options.format {
            Format::Text => text::write(self, options, out),
            Format::Json => json::write(self, options, out),
            Format::Sarif => sarif::write(self, options, out),
            Format::Junit => junit::write(self, options, out),
            Format::Github => github::write(self, options, out),
        }
    }

    fn judgements(&self) -> impl Iterator<Item = &Judgement> {
        self.entries.iter().filter_map(Entry::judgement)
    }

    fn diagnostics<'s>(&'s self, entry: &'s Entry<'a>, options: Options) -> impl Iterator<Item = Diagnostic<'s>> {
        let is_shown = move |finding: &&Finding| {
            finding.severity > Severity::Note
                || !options.quiet && (self.has_cluster || finding.rule != Rule::CannotTell)
        };
        entry.findings().iter().filter(is_shown).map(move |finding| Diagnostic {
            finding,
            judgement: entry.judgement(),
            place: match entry {
                Entry::Judged(_, origin, _) => origin.map(|origin| origin.locate(finding)),
                Entry::Problem(_, place) => Some(*place),
            },
        })
    }

    fn all_diagnostics(&self, options: Options) -> impl Iterator<Item = Diagnostic<'_>> {
        self.entries.iter().flat_map(move |entry| self.diagnostics(entry, options))
    }
}

impl Entry<'_> {
    fn judgement(&self) -> Option<&Judgement> {
        match self {
            Self::Judged(judgement, ..) => Some(judgement),
            Self::Problem(..) => None,
        }
    }

    fn findings(&self) -> &[Finding] {
        match self {
            Self::Judged(judgement, ..) => &judgement.findings,
            Self::Problem(finding, _) => std::slice::from_ref(finding),
        }
    }
}

impl From<&Problem> for Finding {
    fn from(problem: &Problem) -> Self {
        let (rule, severity) = match problem.kind {
            ProblemKind::Unreadable => (Rule::UnreadableInput, Severity::Error),
            ProblemKind::Lost => (Rule::LostInput, Severity::Warning),
            ProblemKind::NotAManifest => (Rule::NotAManifest, Severity::Note),
        };
        Self { help: problem.help.clone(), ..Self::new(rule, severity, PointerBuf::new(), &problem.message) }
    }
}

fn is_unreadable(finding: &Finding) -> bool {
    finding.rule == Rule::UnreadableInput && finding.severity == Severity::Error
}

fn severity_name(severity: Severity) -> &'static str {
    match severity {
        Severity::Note => "note",
        Severity::Warning => "warning",
        Severity::Error => "error",
    }
}
