//! Random clusters and pods, judged by podfit and by the real API server and scheduler.
//!
//! `PODFIT_PODS` sets how many pods are compared, and `PODFIT_SEED` the first cluster. Each cluster
//! has a seed of its own, so a failure is repeated with its seed and `PODFIT_PODS=1`.

mod constraints;
mod pods;
mod real;
mod storage;
mod world;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use self::real::{Outcome, Real};
use self::world::{Theme, World};
use crate::dice::{Dice, setting};
use crate::evidence;
use crate::harness::objects::list;

const PROBES_PER_CLUSTER: usize = 80;
const BINDINGS_PER_CLUSTER: usize = 16;

#[test]
fn podfit_agrees_with_the_scheduler_on_random_pods() {
    let (first_seed, wanted) = (setting("PODFIT_SEED", 1), setting("PODFIT_PODS", 1440) as usize);
    let real = Real::start();
    let mut run = Run { version: real.version(), real, seed: first_seed, tally: Tally::default(), faults: Vec::new() };
    while run.tally.pods < wanted {
        run.compare_one_cluster();
        run.seed += 1;
    }

    let Run { tally, faults, real, .. } = run;
    println!("Kubernetes {}, seeds {first_seed} to {}: {tally:#?}", real.plane.version(), run.seed - 1);
    drop(real);
    assert!(faults.is_empty(), "{} of {} pods disagree:\n{}", faults.len(), tally.pods, faults.join("\n"));
    if wanted >= 1000 {
        tally.assert_is_varied();
    }
}

struct Run {
    real: Real,
    /// Minor and patch.
    version: (u32, u32),
    seed: u64,
    tally: Tally,
    faults: Vec<String>,
}

impl Run {
    fn compare_one_cluster(&mut self) {
        let dice = &mut Dice::new(self.seed);
        let world = World::generate(dice, Theme::ALL[self.seed as usize % Theme::ALL.len()], self.version.0);
        let probes: Vec<_> =
            (0..PROBES_PER_CLUSTER).map(|n| pods::probe(dice, &world, &format!("probe-{n}"))).collect();
        self.real.load(&world, dice.pick(&[0, 0, 50]));
        let cluster = evidence::dump_with_header(&self.real.plane);
        let results = self.lint_by_some_route(&cluster, &probes);

        let scheduler = self.real.scheduler();
        let outcomes = self.real.ask(&probes);
        let mut growing = cluster.clone();
        for n in 0..BINDINGS_PER_CLUSTER {
            let pod = pods::scored(dice, &world, &format!("scored-{n}"));
            let result = self.lint_file(&growing, std::slice::from_ref(&pod)).remove(0);
            let (outcome, stored) = self.real.bind(&pod);
            let mut expected = self.expected(&outcome);
            if let (Ok(answer), Some(_)) = (&outcome, &stored) {
                let best = real::best_nodes(&scheduler.log(), &pod, answer);
                assert!(best.iter().any(|node| answer.bound_to.as_ref() == Some(node)), "bound outside {best:?}");
                self.tally.bindings += 1;
                self.tally.bindings_that_scores_decided += usize::from(best.len() < answer.feasible.len());
                expected.push(("bestNodes", vec![json!(best)]));
            }
            self.check(&growing, &pod, &result, &outcome, expected);
            pods::extend(&mut growing["items"], stored);
        }
        drop(scheduler);

        let lasting = self.ask_whether_it_lasts(&probes, &outcomes);
        for (((pod, result), outcome), verdicts) in probes.iter().zip(&results).zip(&outcomes).zip(lasting) {
            let mut expected = self.expected(outcome);
            expected.extend(verdicts.map(|verdicts| ("verdict", verdicts)));
            self.check(&cluster, pod, result, outcome, expected);
        }
    }

    /// For each pod with no place now, the right verdict: `never` only if the emptied, healthy cluster has none either.
    fn ask_whether_it_lasts(&mut self, probes: &[Value], outcomes: &[Outcome]) -> Vec<Option<Vec<Value>>> {
        let is_stuck =
            |at: &usize| matches!(&outcomes[*at], Ok(real) if real.feasible.is_empty() && real.preemptible.is_empty());
        let stuck: Vec<usize> = (0..probes.len()).filter(is_stuck).collect();
        let granted: Vec<Value> = stuck.iter().map(|&at| real::with_wishes_granted(&probes[at])).collect();
        self.real.empty_and_heal();
        let _scheduler = self.real.scheduler();

        let mut verdicts = vec![None; probes.len()];
        for (at, outcome) in stuck.into_iter().zip(self.real.ask(&granted)) {
            let has_a_place = !outcome.expect("a pod that was admitted before").feasible.is_empty();
            verdicts[at] = Some(if has_a_place { vec![json!("waits")] } else { vec![json!("never")] });
        }
        verdicts
    }

    /// The fields of podfit's result that the outcome settles, each with the values that it may have.
    fn expected(&self, outcome: &Outcome) -> Vec<(&'static str, Vec<Value>)> {
        let Ok(real) = outcome else { return vec![("verdict", vec![json!("invalid")])] };
        let verdicts = match (real.feasible.is_empty(), real.preemptible.is_empty()) {
            (false, _) => vec![json!("fits")],
            (true, false) => vec![json!("preempts")],
            (true, true) => vec![json!("waits"), json!("never")],
        };
        let mut expected = vec![
            ("verdict", verdicts),
            ("feasibleNodes", vec![json!(real.feasible)]),
            ("preemptibleNodes", vec![json!(real.preemptible)]),
        ];
        // podfit words its message as these releases do, whatever the server.
        if matches!(self.version, (34, 2..)) {
            expected.push(("schedulerMessage", vec![json!(real.message)]));
        }
        expected
    }

    fn check(
        &mut self,
        cluster: &Value,
        pod: &Value,
        result: &Value,
        outcome: &Outcome,
        expected: Vec<(&str, Vec<Value>)>,
    ) {
        self.tally.count(result, outcome);
        let wrong = expected.iter().filter(|(field, right)| !right.contains(&result[field]));
        let mut faults: Vec<_> =
            wrong.map(|(field, right)| format!("{field} is {}, not {}", result[field], right[0])).collect();
        if faults.is_empty() {
            return;
        }
        faults.extend(outcome.as_ref().err().map(|refusal| format!("the API server says: {refusal}")));
        let name = format!("differential-{}-{}", self.seed, pod["metadata"]["name"].as_str().expect("a name"));
        let folder = evidence::save(&name, cluster, pod);
        if self.faults.is_empty() {
            println!("# cluster.yaml\n{}---\n# input.yaml\n{}", evidence::yaml(cluster), evidence::yaml(pod));
        }
        self.faults.push(format!("{}: {}", folder.display(), faults.join("; ")));
    }

    /// The three ways for a cluster to reach podfit take turns, so that each is held to the scheduler.
    fn lint_by_some_route(&self, cluster: &Value, pods: &[Value]) -> Vec<Value> {
        match self.seed % 3 {
            0 => self.lint_file(cluster, pods),
            1 => self.lint(&["--live"], pods),
            _ => {
                self.real.plane.podfit(&["snapshot", "-o", "snapshot.json"], "").ok();
                self.lint(&["--cluster", "snapshot.json"], pods)
            }
        }
    }

    fn lint_file(&self, cluster: &Value, pods: &[Value]) -> Vec<Value> {
        self.real.plane.write("cluster.json", &cluster.to_string());
        self.lint(&["--cluster", "cluster.json"], pods)
    }

    fn lint(&self, source: &[&str], pods: &[Value]) -> Vec<Value> {
        let args = [&["lint", "--independent", "--nodes", "--format", "json", "-"], source].concat();
        let mut report = self.real.plane.podfit(&args, &list(pods).to_string()).json();
        let results: Vec<Value> = serde_json::from_value(report["results"].take()).expect("a list of results");
        assert_eq!(results.len(), pods.len(), "one result for each pod, at seed {}", self.seed);
        results
    }
}

/// What the run covered. One in which nearly everything fits would show little.
#[derive(Debug, Default)]
struct Tally {
    pods: usize,
    bindings: usize,
    bindings_that_scores_decided: usize,
    verdicts: BTreeMap<String, usize>,
    /// For each of the scheduler's reasons, how many pods with no feasible node were given it.
    reasons: BTreeMap<String, usize>,
}

impl Tally {
    fn count(&mut self, result: &Value, outcome: &Outcome) {
        self.pods += 1;
        *self.verdicts.entry(result["verdict"].as_str().unwrap_or_default().to_owned()).or_default() += 1;
        let message = outcome.as_ref().ok().and_then(|real| real.message.as_deref()?.split_once("available: "));
        for reason in message.into_iter().flat_map(|(_, reasons)| reasons.trim_end_matches('.').split(", ")) {
            let wording = reason.trim_start_matches(|c: char| c.is_ascii_digit()).split(['{', '"']).next();
            *self.reasons.entry(wording.unwrap_or_default().trim().to_owned()).or_default() += 1;
        }
    }

    fn assert_is_varied(&self) {
        for verdict in ["fits", "preempts", "waits", "never", "invalid"] {
            let count = self.verdicts.get(verdict).copied().unwrap_or_default();
            assert!(count * 50 >= self.pods, "under 2% of the pods got {verdict}");
        }
        assert!(self.bindings_that_scores_decided * 20 >= self.pods, "scores decided too few bindings");
        assert!(self.reasons.len() >= 15, "too few of the scheduler's reasons came up");
    }
}
