//! Finds and reads the manifests that a command is given: files, folders and standard input.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::Args;
use foldhash::HashSet;
use ignore::WalkBuilder;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::kustomize::Patches;
use super::parallel;
use crate::manifest::{MAX_BYTES, Manifest, Problem, Source};
use crate::report::STANDARD_INPUT;

/// How much of a large file a thread parses at a time.
const SECTION_BYTES: usize = 64 << 10;

#[derive(Args)]
pub struct InputArgs {
    /// Files, folders, or - for standard input
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,

    /// Pass over files and folders that match this pattern, written as in .gitignore; may be repeated
    #[arg(long, value_name = "PATTERN")]
    exclude: Vec<String>,

    /// The namespace of objects that name none [default: that of the context with --live, else default]
    #[arg(long, short)]
    pub namespace: Option<String>,
}

/// One file, or standard input.
pub struct Input {
    pub name: String,
    /// `None` if it could not be read as text.
    pub source: Option<Source>,
    pub contents: Vec<Result<Manifest, Problem>>,
}

impl InputArgs {
    /// Reads every input once, in order. `others` are the command's cluster and policy files: a folder
    /// may hold those beside its manifests.
    pub fn read(&self, others: &[&Path]) -> Result<Vec<Input>> {
        if self.paths.iter().any(|path| is_standard_input(path)) && others.iter().any(|path| is_standard_input(path)) {
            bail!("standard input can hold the manifests or the cluster, but not both");
        }
        let excluded = self.exclusions()?;
        let others: Vec<PathBuf> = others.iter().map(|path| identity(path)).collect();
        let (mut seen, mut patches) = (HashSet::default(), Patches::default());
        let mut inputs = Vec::new();
        for path in self.paths.iter().filter(|path| !is_excluded(&excluded, path)) {
            let is_folder = !is_standard_input(path) && path.is_dir();
            for found in if is_folder { walk(path, &excluded) } else { vec![Ok(path.clone())] } {
                match found {
                    Ok(file) => {
                        let identity = identity(&file);
                        let is_patch = !is_standard_input(&file) && patches.contains(&identity);
                        if !(is_folder && others.contains(&identity)) && seen.insert(identity) {
                            inputs.push(if is_patch { Input::patch(&file) } else { Input::read(&file) });
                        }
                    }
                    Err(error) => {
                        let problem = Problem::unreadable(None, format!("cannot read all of this folder: {error}"));
                        inputs.push(Input::failed(name(path), problem));
                    }
                }
            }
        }
        parse(&mut inputs);
        Ok(inputs)
    }

    fn exclusions(&self) -> Result<Gitignore> {
        let mut builder = GitignoreBuilder::new(std::env::current_dir().unwrap_or_default());
        for pattern in &self.exclude {
            let pattern = pattern.strip_prefix('.').filter(|rest| rest.starts_with('/')).unwrap_or(pattern);
            builder.add_line(None, pattern).context("--exclude has a bad pattern")?;
        }
        builder.build().context("--exclude has a bad pattern")
    }
}

impl Input {
    fn read(path: &Path) -> Self {
        let bytes = if is_standard_input(path) { read_all(io::stdin(), 0) } else { read_file(path) };
        match bytes.and_then(|bytes| Source::decode(name(path), bytes)) {
            Ok(source) => Self { name: name(path), contents: Vec::new(), source: Some(source) },
            Err(problem) => Self::failed(name(path), problem),
        }
    }

    fn patch(path: &Path) -> Self {
        let problem = Problem::not_a_manifest(None, "this is a Kustomize patch, and no whole object");
        Self::failed(name(path), problem.with_help("pipe the result in: kustomize build FOLDER | podfit lint -"))
    }

    fn failed(name: String, problem: Problem) -> Self {
        Self { name, source: None, contents: vec![Err(problem)] }
    }
}

fn parse(inputs: &mut [Input]) {
    let sources = inputs.iter().enumerate().filter_map(|(index, input)| Some((index, input.source.as_ref()?)));
    let sections: Vec<_> = sources
        .flat_map(|(index, source)| source.sections(SECTION_BYTES).into_iter().map(move |span| (index, source, span)))
        .collect();
    let parsed = parallel::map(&sections, 1, |&(index, source, span)| (index, Vec::from_iter(source.objects_in(span))));
    parsed.into_iter().for_each(|(index, contents)| inputs[index].contents.extend(contents));
}

/// The manifests below a folder, in name order.
fn walk(folder: &Path, excluded: &Gitignore) -> Vec<Result<PathBuf, ignore::Error>> {
    let excluded = excluded.clone();
    WalkBuilder::new(folder)
        // An unpacked archive must give what a checkout gives, whoever runs it. In a checkout, the search for
        // .gitignore files ends at its root.
        .require_git(identity(folder).ancestors().any(|above| above.join(".git").exists()))
        .git_global(false)
        .hidden(false)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(move |entry| {
            let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
            entry.file_name() != ".git" && !excluded.matched(entry.path(), is_folder).is_ignore()
        })
        .build()
        .map(|entry| entry.map(ignore::DirEntry::into_path))
        .filter(|found| found.as_ref().map_or(true, |path| is_manifest(path) && !is_hidden_setting(folder, path)))
        .collect()
}

/// A dangling link counts, so that it is reported. A pipe does not, since reading it might never end.
fn is_manifest(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "yaml" || ending == "yml" || ending == "json")
        && (path.is_file() || !path.exists())
}

/// kubectl reads hidden entries, and some teams keep manifests in `.k8s`. But most are other tools' settings,
/// which are not worth a note each.
fn is_hidden_setting(folder: &Path, path: &Path) -> bool {
    let is_hidden =
        path.strip_prefix(folder).unwrap_or(path).iter().any(|name| name.as_encoded_bytes().starts_with(b"."));
    is_hidden && !Input::read(path).source.is_some_and(|source| source.may_hold_objects())
}

fn is_excluded(excluded: &Gitignore, path: &Path) -> bool {
    let within = path.strip_prefix(excluded.path()).unwrap_or(path);
    let mut parts = within.ancestors().filter(|part| part.file_name().is_some());
    !is_standard_input(path) && parts.any(|part| excluded.matched(part, part != within || path.is_dir()).is_ignore())
}

fn is_standard_input(path: &Path) -> bool {
    path == Path::new("-")
}

/// What two paths to the same file have in common.
fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

fn name(path: &Path) -> String {
    match path.strip_prefix(".") {
        _ if is_standard_input(path) => STANDARD_INPUT.to_owned(),
        Ok(rest) if rest.file_name().is_some() => rest.display().to_string(),
        _ => path.display().to_string(),
    }
}

/// Reads a file, and refuses one past the limit without reading it.
pub fn read_file(path: &Path) -> Result<Vec<u8>, Problem> {
    let file = File::open(path).map_err(cannot_read)?;
    match usize::try_from(file.metadata().map_err(cannot_read)?.len()) {
        Ok(size) if size <= MAX_BYTES => read_all(file, size),
        _ => Err(Problem::too_large()),
    }
}

fn read_all(reader: impl Read, expected: usize) -> Result<Vec<u8>, Problem> {
    let mut bytes = Vec::with_capacity(expected);
    reader.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(cannot_read)?;
    Ok(bytes)
}

fn cannot_read(error: io::Error) -> Problem {
    Problem::unreadable(None, format!("cannot read this file: {error}"))
}
