//! Tells Kustomize's patches from manifests. A patch looks like an object, but holds only the fields that it changes.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use serde_json::Value;

use crate::manifest::Source;

const NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// The patches that each folder's kustomization lists, read when the folder is first asked about.
#[derive(Default)]
pub struct Patches(HashMap<PathBuf, Vec<PathBuf>>);

impl Patches {
    /// `file` must be canonical. Kustomize takes a patch only from a kustomization's own folder, or below it.
    pub fn contains(&mut self, file: &Path) -> bool {
        file.ancestors().skip(1).any(|folder| {
            let patches = self.0.entry(folder.to_owned()).or_insert_with(|| listed(folder).unwrap_or_default());
            patches.iter().any(|patch| patch == file)
        })
    }
}

fn listed(folder: &Path) -> Option<Vec<PathBuf>> {
    let path = NAMES.iter().map(|name| folder.join(name)).find(|path| path.is_file())?;
    let source = Source::decode("", std::fs::read(path).ok()?).ok()?;
    let kustomization = source.documents().find_map(Result::ok)?.root.value();
    let lists = ["patches", "patchesStrategicMerge", "patchesJson6902"].map(|key| kustomization[key].as_array());
    let paths = lists.into_iter().flatten().flatten().map(|patch| patch.get("path").unwrap_or(patch));
    Some(paths.filter_map(Value::as_str).filter_map(|path| folder.join(path).canonicalize().ok()).collect())
}
