//! What a run covered, and where podfit disagreed.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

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
    verdicts: BTreeMap<String, usize>,
    /// For each of the scheduler's reasons, how many pods with no feasible node were given it.
    reasons: BTreeMap<String, usize>,
}

impl Tally {
    pub fn count(&mut self, trial: &Trial) {
        let coverage = &mut self.coverage;
        coverage.pods += 1;
        coverage.bindings += usize::from(trial.bound.is_some());
        coverage.bindings_that_scores_decided += usize::from(trial.best().len() < trial.feasible.len());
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

    /// Fails on any disagreement, and prints the first as YAML. A long run also fails if it shows too little.
    pub fn conclude(self) {
        let Self { coverage, faults } = self;
        println!("{coverage:#?}");
        if let Some((first, _)) = faults.first() {
            for file in ["cluster.yaml", "input.yaml"] {
                println!("--- # {file}\n{}", fs::read_to_string(first.join(file)).expect("the saved case"));
            }
            let lines: Vec<_> = faults.iter().map(|(case, fault)| format!("{}: {fault}", case.display())).collect();
            panic!("{} of {} pods disagree:\n{}", faults.len(), coverage.pods, lines.join("\n"));
        }
        if coverage.pods >= 1000 {
            coverage.assert_is_varied();
        }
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
