//! What a run covered, and where podfit disagreed.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use super::Trial;

#[derive(Default)]
pub struct Tally {
    pub coverage: Coverage,
    /// Each with the folder that holds its case.
    faults: Vec<(PathBuf, String)>,
}

#[derive(Debug, Default)]
pub struct Coverage {
    pub pods: usize,
    bindings: usize,
    bindings_that_scores_decided: usize,
    pub evictions: usize,
    with_claims: usize,
    bound_with_claims: usize,
    allocator_errors: usize,
    /// The pods that no free devices would suit, and how many of them podfit denies.
    hopeless_claims: usize,
    denied_claims: usize,
    with_profiles: usize,
    verdicts: BTreeMap<String, usize>,
    /// For each of the scheduler's reasons, how many pods with no feasible node were given it.
    reasons: BTreeMap<String, usize>,
}

impl Tally {
    pub fn count(&mut self, trial: &Trial, result: &Value) {
        let coverage = &mut self.coverage;
        coverage.pods += 1;
        coverage.bindings += usize::from(trial.bound.is_some());
        coverage.bindings_that_scores_decided += usize::from(trial.best().len() < trial.feasible.len());
        coverage.with_claims += usize::from(trial.pod["spec"].get("resourceClaims").is_some());
        coverage.bound_with_claims += usize::from(!trial.claims.is_empty());
        coverage.allocator_errors += usize::from(trial.met_allocator_error());
        let is_hopeless = trial.may_wait && trial.pod["spec"].get("resourceClaims").is_some();
        coverage.hopeless_claims += usize::from(is_hopeless);
        coverage.denied_claims += usize::from(is_hopeless && result["verdict"] == "never");
        coverage.with_profiles += usize::from(trial.pod["spec"].get("schedulerName").is_some());
        *coverage.verdicts.entry(trial.verdict.clone()).or_default() += 1;
        let message = trial.message.as_deref().and_then(|message| message.split_once("available: "));
        for reason in message.into_iter().flat_map(|(_, reasons)| reasons.trim_end_matches('.').split(", ")) {
            let unnamed = reason.trim_start_matches(|c: char| c.is_ascii_digit()).split(['{', '}', '"']).step_by(2);
            *coverage.reasons.entry(unnamed.map(str::trim).collect::<Vec<_>>().join(" ")).or_default() += 1;
        }
    }

    pub fn disagree(&mut self, case: PathBuf, fault: String) {
        self.faults.push((case, fault));
    }

    /// Fails on any disagreement. A long run also fails if it shows too little.
    pub fn conclude(self) {
        self.assert_agreement();
        if self.coverage.pods >= 1000 {
            self.coverage.assert_is_varied();
        }
    }

    /// Prints the first disagreement as YAML.
    pub fn assert_agreement(&self) {
        let Self { coverage, faults } = self;
        println!("{coverage:#?}");
        if let Some((first, _)) = faults.first() {
            for file in ["cluster.yaml", "input.yaml"] {
                println!("--- # {file}\n{}", fs::read_to_string(first.join(file)).expect("the saved case"));
            }
            let lines: Vec<_> = faults.iter().map(|(case, fault)| format!("{}: {fault}", case.display())).collect();
            panic!("{} of {} pods disagree:\n{}", faults.len(), coverage.pods, lines.join("\n"));
        }
        assert!(
            coverage.hopeless_claims < 30 || coverage.denied_claims * 3 >= coverage.hopeless_claims,
            "podfit denies too few claims"
        );
    }
}

impl Coverage {
    fn assert_is_varied(&self) {
        for verdict in ["fits", "preempts", "waits", "never", "invalid"] {
            let count = self.verdicts.get(verdict).copied().unwrap_or_default();
            assert!(count * 50 >= self.pods, "under 2% of the pods got {verdict}");
        }
        assert!(self.bindings_that_scores_decided * 20 >= self.pods, "scores decided too few bindings");
        assert!(self.evictions >= self.pods / 1500, "the scheduler had too few choices of where to preempt");
        assert!(self.reasons.len() >= 15, "too few of the scheduler's reasons came up");
    }
}
