//! The report for people: each finding with its source line, then the verdicts, then a summary.

use std::io::{self, Write};

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use anstyle::{AnsiColor, Style};

use super::{Diagnostic, Entry, Options, Place, Report, detail, is_unprintable, nodes, printable};
use crate::finding::{Rule, Severity, Verdict};
use crate::judge::Judgement;
use crate::manifest::{Position, Source, Span};
use crate::text::words::{agree, count};

/// How many bytes of a long line are shown around the marked value, and of the value itself.
const CONTEXT: usize = 80;

pub(super) fn write(report: &Report, options: Options, out: &mut impl Write) -> io::Result<()> {
    let renderer = if options.colour { Renderer::styled() } else { Renderer::plain() }.term_width(4 * CONTEXT);
    for entry in &report.entries {
        if let Entry::Judged(judgement, _, Some(more)) = entry {
            detail::write(judgement, more, options, out)?;
        }
        for diagnostic in report.diagnostics(entry, options) {
            writeln!(out, "{}\n", renderer.render(&[group(&diagnostic)]))?;
        }
    }
    if !options.quiet && report.has_cluster {
        verdicts(report, options, out)?;
    }
    writeln!(out, "{}", summary(report, options))
}

fn group(diagnostic: &Diagnostic) -> Group<'static> {
    let level = match diagnostic.finding.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let rule = diagnostic.finding.rule;
    let mut group =
        Group::with_title(level.primary_title(printable(&diagnostic.headline()).into_owned()).id(rule.id()));
    if let Some(Place { file, span, .. }) = diagnostic.place {
        let file = printable(file).into_owned();
        group = match span {
            Some((source, span)) => with_source(group, file, source, span, rule),
            None => group.element(Origin::path(file)),
        };
    }
    let details = diagnostic.details();
    group.elements(details.map(|(label, text)| Level::HELP.with_name(label).message(printable(text).into_owned())))
}

fn with_source(group: Group<'static>, file: String, source: &Source, span: Span, rule: Rule) -> Group<'static> {
    let (text, line) = (source.text(), source.line_at(span.start()));
    let Position { line: number, column } = source.position(span.start());
    let start = span.start().min(line.end());
    let end = text.floor_char_boundary(span.end().min(line.end()).min(start + CONTEXT));
    let from = text.ceil_char_boundary(start.saturating_sub(CONTEXT).max(line.start()));
    // A repeated key may be in a Secret, and its value has no business in the log of a CI job.
    let after = if rule == Rule::LostInput { 1 } else { CONTEXT };
    let to = text.floor_char_boundary((end + after).min(line.end()));

    let visible = |part: &str| part.replace(|c| c != '\t' && is_unprintable(c), "\u{fffd}");
    let ellipsis = |is_cut: bool| if is_cut { "..." } else { "" };
    let before = format!("{}{}", ellipsis(from > line.start()), visible(&text[from..start]));
    let marked = visible(&text[start..end]);
    let mark = AnnotationKind::Primary.span(before.len()..before.len() + marked.len());
    let shown = format!("{before}{marked}{}{}", visible(&text[end..to]), ellipsis(to < line.end()));
    let snippet = Snippet::source(shown).line_start(number).annotation(mark);
    if from == line.start() {
        group.element(snippet.path(file))
    } else {
        // A snippet would count the column from where the line was cut.
        group.element(Origin::path(file).line(number).char_column(column)).element(snippet)
    }
}

fn verdicts(report: &Report, options: Options, out: &mut impl Write) -> io::Result<()> {
    let verdict_width = report.judgements().map(|judgement| judgement.verdict.name().len()).max().unwrap_or(0);
    let title_width = report.judgements().map(|judgement| judgement.title().len()).max().unwrap_or(0).min(CONTEXT);
    for judgement in report.judgements() {
        let (verdict, title) = (judgement.verdict, judgement.title());
        let style = if options.colour { style(verdict) } else { Style::new() };
        let title = printable(&title);
        let line = format!("{style}{verdict:verdict_width$}{style:#}  {title:title_width$}  {}", room(judgement));
        writeln!(out, "{}", line.trim_end())?;
        judgement.nodes.iter().try_for_each(|table| nodes::write(table, out))?;
    }
    Ok(())
}

fn style(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Fits => AnsiColor::Green.on_default(),
        Verdict::Preempts | Verdict::ScalesUp => AnsiColor::Cyan.on_default(),
        Verdict::Waits => AnsiColor::Yellow.on_default(),
        Verdict::Never | Verdict::Invalid => AnsiColor::Red.on_default(),
        Verdict::Unknown | Verdict::Skipped => Style::new(),
    }
    .bold()
}

/// "2 of 3 replicas fit", where the verdict rests on a count.
fn room(judgement: &Judgement) -> String {
    if matches!(judgement.verdict, Verdict::Invalid | Verdict::Unknown | Verdict::Skipped) {
        return String::new();
    }
    let (fit, wanted) = (judgement.replicas.fit, judgement.replicas.wanted as usize);
    format!("{fit} of {} {}", count(wanted, "pod"), agree(wanted, "fits", "fit"))
}

/// "3 workloads: 2 fits, 1 never; 1 error, 2 notes".
pub(super) fn summary(report: &Report, options: Options) -> String {
    let verdicts = tally(Verdict::ALL.map(|verdict| {
        let n = report.judgements().filter(|judgement| judgement.verdict == verdict).count();
        (n, format!("{n} {verdict}"))
    }));
    let severities: Vec<Severity> = report.all_diagnostics(options).map(|shown| shown.finding.severity).collect();
    let findings = tally([Severity::Error, Severity::Warning, Severity::Note].map(|severity| {
        let n = severities.iter().filter(|found| **found == severity).count();
        (n, count(n, super::severity_name(severity)))
    }));
    let mut summary = match report.judgements().count() {
        0 => report.if_empty.to_owned(),
        n => format!("{}: {verdicts}", count(n, "workload")),
    };
    if !findings.is_empty() {
        summary += &format!("; {findings}");
    }
    if !report.has_cluster && !verdicts.is_empty() {
        summary += "; no cluster was given, so nothing was held against nodes (see --cluster and --live)";
    }
    summary
}

fn tally(counts: impl IntoIterator<Item = (usize, String)>) -> String {
    counts.into_iter().filter(|(n, _)| *n > 0).map(|(_, words)| words).collect::<Vec<_>>().join(", ")
}
