//! `--fix` and `--diff`: applies checked fixes to the inputs in memory, and judges again until none is left.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, bail};
use clap::Args;
use json_patch::{PatchOperation, ReplaceOperation};

use super::environments::Batch;
use crate::cli::FINDINGS;
use crate::cli::console::{print, tell};
use crate::finding::{Finding, Fix};
use crate::fix;
use crate::input::Input;
use crate::judge::Judgement;
use crate::report::{Origin, Report};
use crate::text::words::{agree, count, list};

/// An object gets one fix a pass, since each was checked alone.
const MAX_PASSES: usize = 12;

#[derive(Args)]
#[command(next_help_heading = "Fixes")]
pub struct FixArgs {
    /// Write the checked fixes that correct a typo, such as 500 for 500m, into the files
    #[arg(long)]
    fix: bool,

    /// Also write those that change what is asked for, such as a lower request or a new toleration
    #[arg(long)]
    unsafe_fixes: bool,

    /// Show the fixes as a diff, in place of the report, and write nothing
    #[arg(long, conflicts_with = "write_baseline")]
    pub diff: bool,
}

/// The files that fixes have changed, none of them yet on disk.
#[derive(Default)]
pub struct Changes {
    files: BTreeMap<PathBuf, ChangedFile>,
    /// Each field of an object is tried once: by its root, file, title and pointer.
    tried: BTreeSet<[String; 4]>,
    /// How many fixes the last pass left out as unsafe.
    unsafe_left: usize,
}

struct ChangedFile {
    name: String,
    old: String,
    new: String,
    may_hold_secrets: bool,
    fixes: BTreeSet<String>,
}

/// A fix as it applies to a file.
struct Edit<'a> {
    input: &'a Input,
    path: &'a Path,
    /// Where its object or document begins.
    start: usize,
    patch: Vec<PatchOperation>,
}

type Offer<'a> = (Origin<'a>, &'a Judgement, &'a Finding, &'a Fix);

impl FixArgs {
    pub fn is_asked(&self) -> bool {
        self.fix || self.unsafe_fixes || self.diff
    }

    pub fn plan(&self, batches: &mut [Batch], mut judge: impl FnMut(&[Batch]) -> Report) -> Changes {
        let mut changes = Changes::default();
        for _ in 0..MAX_PASSES {
            if !changes.pass(&judge(batches), self.unsafe_fixes) {
                break;
            }
            for input in batches.iter_mut().flat_map(|batch| &mut batch.inputs) {
                let changed = input.path.as_ref().and_then(|path| changes.files.get(path));
                if let Some(file) = changed.filter(|file| file.new != input.text()) {
                    *input = Arc::new(input.with_text(&file.new));
                }
            }
        }
        if changes.unsafe_left > 0 {
            let (n, more) = (changes.unsafe_left, agree(changes.unsafe_left, "fix changes", "fixes change"));
            tell("note", &format!("{n} checked {more} what is asked for; see --diff --unsafe-fixes"));
        }
        changes
    }
}

impl Changes {
    /// Tries the next fix of each object, and tells whether there was any.
    fn pass(&mut self, report: &Report, takes_unsafe: bool) -> bool {
        let field = |(origin, judgement, finding, _): &Offer| {
            let root = origin.root.unwrap_or_default();
            [root.into(), origin.input.name.clone(), judgement.title(), finding.pointer.to_string()]
        };
        let offers = report.judged().flat_map(|(origin, judgement)| {
            judgement.findings.iter().filter_map(move |it| Some((origin, judgement, it, it.fix.as_ref()?)))
        });
        let (safe, others): (Vec<Offer>, Vec<Offer>) = offers
            .filter(|offer| !self.tried.contains(&field(offer)))
            .partition(|(origin, .., fix)| fix::is_safe(&origin.manifest.value(), &fix.patch));
        self.unsafe_left = if takes_unsafe { 0 } else { others.len() };
        // Once the slips are mended, there may be no need for the others.
        let mut offers = if safe.is_empty() && takes_unsafe { others } else { safe };
        // What a build printed is not judged again, and takes only fixes that each replace a value of their own.
        offers.dedup_by(|a, b| std::ptr::eq(a.1, b.1) && a.0.input.tracer.is_none());
        self.tried.extend(offers.iter().map(field));

        let mut edits = Vec::new();
        for offer @ (origin, _, _, fix) in &offers {
            let parts = Edit::of(*origin, fix).and_then(|parts| unless_shared(parts, offer, report));
            for edit in parts.inspect_err(|why| refuse(offer, why)).unwrap_or_default() {
                // A place that was found in text which has changed since is found anew by the next run.
                let is_stale = self.files.get(edit.path).is_some_and(|file| file.new != edit.input.text());
                if !is_stale && !edits.iter().any(|(other, _)| edit.is_same(other)) {
                    edits.push((edit, offer));
                }
            }
        }
        // From the end of a file backwards, so that no edit moves the place of the next.
        edits.sort_by_key(|(edit, _)| std::cmp::Reverse(edit.start));
        for (Edit { input, path, start, patch }, offer) in edits {
            let file = self.files.entry(path.to_owned()).or_insert_with(|| ChangedFile::of(input));
            match fix::apply(&mut file.new, start, &patch) {
                Ok(()) => file.fixes.extend([format!("{}: {}", offer.1.title(), offer.3.summary)]),
                Err(refusal) => refuse(offer, &refusal.to_string()),
            }
        }
        !offers.is_empty()
    }

    fn changed(&self) -> impl Iterator<Item = (&PathBuf, &ChangedFile)> {
        self.files.iter().filter(|(_, file)| file.old != file.new)
    }

    /// Prints the diff. As with `diff` itself, the status is 1 if there is one.
    pub fn show(&self) -> Result<ExitCode> {
        for (_, ChangedFile { name, old, new, may_hold_secrets, fixes }) in self.changed() {
            match fix::diff(name, old, new, *may_hold_secrets) {
                Some(diff) => print(|out| out.write_all(diff.as_bytes()))?,
                None => {
                    let why = "its changed lines may hold the values of env or of a Secret, so they are not shown";
                    tell("warning", &format!("{name}: {why}: {}", list(fixes, usize::MAX)));
                }
            }
        }
        Ok(if self.changed().next().is_some() { ExitCode::from(FINDINGS) } else { ExitCode::SUCCESS })
    }

    /// Writes every file that can be written, and tells whether there was any.
    pub fn save(&self) -> Result<bool> {
        let mut failures = Vec::new();
        for (path, ChangedFile { name, old, new, fixes, .. }) in self.changed() {
            match fix::save(path, old, new) {
                Ok(()) => fixes.iter().for_each(|fix| tell("fixed", &format!("{name}: {fix}"))),
                Err(error) => {
                    failures.push(format!("{name} was left without its {}: {error}", count(fixes.len(), "change")))
                }
            }
        }
        if !failures.is_empty() {
            bail!("{}", failures.join("\n"));
        }
        Ok(self.changed().next().is_some())
    }
}

impl ChangedFile {
    fn of(input: &Input) -> Self {
        let may_hold_secrets = input.source.as_ref().is_some_and(|source| source.may_hold_secrets());
        let (name, text) = (input.name.clone(), input.text().to_owned());
        Self { name, old: text.clone(), new: text, may_hold_secrets, fixes: BTreeSet::new() }
    }
}

fn refuse((origin, judgement, finding, fix): &Offer, why: &str) {
    let place = origin.locate(finding).file_and_line();
    tell("warning", &format!("{place}: {} was not fixed ({}): {why}", judgement.title(), fix.summary));
}

impl<'a> Edit<'a> {
    /// The values of an object that was built may each stand in another file.
    fn of(Origin { input, manifest, .. }: Origin<'a>, fix: &Fix) -> Result<Vec<Self>, &'static str> {
        if manifest.template.is_some() {
            return Err("a template made the value");
        }
        let Some(tracer) = &input.tracer else {
            let path = input.path.as_deref().filter(|path| path.is_file()).ok_or("it was not read from a file")?;
            return Ok(vec![Self { input, path, start: manifest.node.span().start(), patch: fix.patch.clone() }]);
        };
        let object = manifest.value();
        let edit = |operation: &PatchOperation| {
            let PatchOperation::Replace(ReplaceOperation { path, value }) = operation else {
                return Err("in what Kustomize builds, podfit only replaces values");
            };
            let field = tracer.trace(&object, path).and_then(|mark| mark.field);
            let edit = field.and_then(|(input, document, path)| {
                let patch = vec![PatchOperation::Replace(ReplaceOperation { path, value: value.clone() })];
                Some(Self { input, path: input.path.as_deref()?, start: document.start(), patch })
            });
            edit.ok_or("the value comes from an inline patch, a variable or a template")
        };
        fix.patch.iter().map(edit).collect()
    }

    fn is_same(&self, other: &Self) -> bool {
        (self.start, self.path, &self.patch) == (other.start, other.path, &other.patch)
    }
}

/// A base that several roots share is changed only if the fix was found right for each.
fn unless_shared<'a>(edits: Vec<Edit<'a>>, offer: &Offer, report: &Report) -> Result<Vec<Edit<'a>>, &'static str> {
    let (origin, judgement, _, fix) = offer;
    let reads_it =
        |other| Edit::of(other, fix).iter().flatten().any(|theirs| edits.iter().any(|it| it.is_same(theirs)));
    let wants_it = |theirs: &Judgement| theirs.findings.iter().flat_map(|it| &it.fix).any(|it| it.patch == fix.patch);
    let mut alike = report.judged().filter(|(_, theirs)| origin.root.is_some() && theirs.kind == judgement.kind);
    if alike.any(|(other, theirs)| !wants_it(theirs) && reads_it(other)) {
        return Err("another root deploys the same value, and needs no such change");
    }
    Ok(edits)
}
