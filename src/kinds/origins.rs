//! The way back from a pod that podfit put together to the custom resource that it came from.

use std::collections::BTreeMap;

use json_patch::PatchOperation;
use jsonptr::{Pointer, PointerBuf};
use serde_json::{Value, json};

use crate::finding::{Finding, Fix};

#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    /// It is a copy of this field, so a change to the field is a change to it.
    Written(PointerBuf),
    /// It was worked out from this field, or comes from the object that this field names.
    Derived(PointerBuf),
}

impl Origin {
    pub fn pointer(&self) -> &Pointer {
        let (Self::Written(pointer) | Self::Derived(pointer)) = self;
        pointer
    }

    pub(super) fn below(&self, rest: &Pointer) -> Self {
        match self {
            Self::Written(pointer) => Self::Written(pointer.concat(rest)),
            derived @ Self::Derived(_) => derived.clone(),
        }
    }
}

/// The origins of the parts of one document. A part that has none shares that of its parent.
#[derive(Clone, Debug, Default)]
pub struct Origins(BTreeMap<PointerBuf, Origin>);

impl Origins {
    pub(super) fn insert(&mut self, place: PointerBuf, origin: Origin) {
        self.0.insert(place, origin);
    }

    pub fn of(&self, place: &Pointer) -> Origin {
        let mut ancestors = std::iter::successors(Some(place), |pointer| pointer.parent());
        let found = ancestors.find_map(|above| Some(self.0.get(above)?.below(place.strip_prefix(above)?)));
        found.unwrap_or_else(|| Origin::Derived(PointerBuf::new()))
    }

    /// Points a finding at `object`, and keeps those of its proposals that can be written there.
    pub fn trace(&self, finding: &mut Finding, object: &Value) {
        finding.pointer = self.of(&finding.pointer).pointer().to_buf();
        let proposals = std::mem::take(&mut finding.proposals);
        finding.proposals = proposals.into_iter().filter_map(|fix| self.rewrite(fix, object)).collect();
    }

    fn rewrite(&self, mut fix: Fix, object: &Value) -> Option<Fix> {
        let mut patched = object.clone();
        for operation in std::mem::take(&mut fix.patch) {
            let (path, value) = match operation {
                PatchOperation::Add(add) => (add.path, Some(add.value)),
                PatchOperation::Replace(replace) => (replace.path, Some(replace.value)),
                PatchOperation::Remove(remove) => (remove.path, None),
                _ => return None,
            };
            let Origin::Written(path) = self.of(&path) else { return None };
            let done = fix.patch.len();
            let list = path.split_back().filter(|(_, last)| last.encoded() == "-").map(|(list, _)| list.to_buf());
            fix = match (value, list) {
                (None, _) => fix.remove(path),
                (Some(item), Some(list)) if !list.resolve(&patched).is_ok_and(Value::is_array) => {
                    fix.set(&patched, list, json!([item]))
                }
                (Some(value), _) => fix.set(&patched, path, value),
            };
            json_patch::patch(&mut patched, &fix.patch[done..]).ok()?;
        }
        Some(fix)
    }
}
