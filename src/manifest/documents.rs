//! Splits an input into documents where kubectl splits it: by lines, before any parsing.

use std::collections::VecDeque;

use smol_str::SmolStr;

use super::tree::{Builder, Item, Node};
use super::{Problem, Source, Span, json, yaml};

/// One YAML document or JSON value that is not empty.
#[derive(Clone, Debug)]
pub struct Document {
    pub root: Node,
    /// The template that Helm names in a `# Source:` comment above it.
    pub template: Option<SmolStr>,
}

impl Source {
    /// The documents, each parsed when it is asked for. What kubectl would lose of one comes just before it.
    pub fn documents(&self) -> impl Iterator<Item = Result<Document, Problem>> {
        Documents {
            source: self,
            at: 0,
            json_values: self.text().trim_start().starts_with('{').then_some(0),
            builder: Builder::default(),
            alias_bytes: 0,
            ready: self.undecodable().map(Err).into_iter().collect(),
        }
    }
}

struct Documents<'a> {
    source: &'a Source,
    at: usize,
    /// How many JSON values have been read, or `None` once the input is taken for YAML.
    json_values: Option<usize>,
    builder: Builder,
    alias_bytes: usize,
    ready: VecDeque<Result<Document, Problem>>,
}

impl Iterator for Documents<'_> {
    type Item = Result<Document, Problem>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.is_empty() && self.at < self.source.text().len() {
            match self.json_values {
                Some(read) => self.read_json(read),
                None => self.read_yaml(None),
            }
        }
        self.ready.pop_front()
    }
}

impl Documents<'_> {
    fn read_json(&mut self, read: usize) {
        let text = self.source.text();
        if text[self.at..].trim_start().is_empty() {
            self.at = text.len();
            return;
        }
        match json::delimit(text, self.at) {
            Ok(value) => {
                (self.at, self.json_values) = (value.end(), Some(read + 1));
                let root = json::parse(text, value, &mut self.builder);
                self.accept(root, None);
            }
            // Flow-style YAML begins with a brace too, so kubectl gives YAML a try, but only this early.
            Err(problem) if read < 2 => {
                self.json_values = None;
                self.read_yaml(Some(problem));
            }
            Err(problem) => {
                self.at = text.len();
                self.ready.push_back(Err(problem));
            }
        }
    }

    fn read_yaml(&mut self, as_json: Option<Problem>) {
        let text = self.source.text();
        let separator = next_separator(text, self.at);
        let piece = Span::new(self.at, separator.map_or(text.len(), Span::start));
        self.at = separator.map_or(text.len(), Span::end);

        let written = &text[piece.start()..piece.end()];
        let root = yaml::parse(text, piece, &mut self.builder, &mut self.alias_bytes).map_err(|problem| {
            let as_json = as_json.filter(|_| written.trim_start_matches(['{', ' ', '\t', '\r', '\n']).starts_with('"'));
            unrendered(self.source, piece, &problem).or(as_json).unwrap_or(problem)
        });
        self.accept(root, helm_template(written));

        if let Some(line) = separator {
            let after = text[line.start() + 3..line.end()].trim();
            if !after.is_empty() && !after.starts_with('#') {
                let problem = Problem::unreadable(line, "only a comment may follow --- on its line");
                self.ready.push_back(Err(problem.with_help("begin the document on the next line")));
            }
        }
    }

    fn accept(&mut self, root: Result<Item, Problem>, template: Option<SmolStr>) {
        match root {
            Ok(root) => {
                let (root, lost) = self.builder.finish(root);
                self.ready.extend(lost.into_iter().map(Err));
                if !root.is_null() {
                    self.ready.push_back(Ok(Document { root, template }));
                }
            }
            Err(problem) => {
                self.builder.clear();
                self.ready.push_back(Err(problem));
            }
        }
    }
}

/// The next line that starts with `---`, with its ending.
fn next_separator(text: &str, from: usize) -> Option<Span> {
    let rest = &text.as_bytes()[from..];
    let start = if rest.starts_with(b"---") { 0 } else { memchr::memmem::find(rest, b"\n---")? + 1 };
    let end = memchr::memchr(b'\n', &rest[start..]).map_or(rest.len(), |length| start + length + 1);
    Some(Span::new(from + start, from + end))
}

fn helm_template(piece: &str) -> Option<SmolStr> {
    let mut comments = piece.lines().take_while(|line| line.starts_with('#') || line.trim().is_empty());
    comments.find_map(|line| line.strip_prefix("# Source: ")).map(|name| name.trim().into())
}

/// Puts a failure down to template actions, if they are its likely cause. Rendered manifests hold `{{` too,
/// in alerts and dashboards, so braces somewhere in the document are not enough.
fn unrendered(source: &Source, piece: Span, failure: &Problem) -> Option<Problem> {
    let find = |span: Span, mark: &str| source.text()[span.start()..span.end()].find(mark).map(|at| span.start() + at);
    let line = source.line_at(failure.span?.start());
    let on_failing_line = find(line, "{{").filter(|_| find(line, "}}").is_some());
    let marks = ["{{ .Values", "{{.Values", "{{ .Release", "{{ include ", "{{- include ", "{{- if .Values", "{{/*"];
    let at = on_failing_line.or_else(|| marks.iter().filter_map(|mark| find(piece, mark)).min())?;
    let problem = Problem::unreadable(Span::new(at, at + 2), "this is a template that has not been rendered");
    Some(problem.with_help("pipe the rendered chart in: helm template CHART | podfit lint -"))
}
