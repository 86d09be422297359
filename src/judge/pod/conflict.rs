//! Why no node meets all the lasting facts.

use super::eligibility::{Fact, Lasting};
use super::phrases::{Among, feature};
use super::{Case, warning};
use crate::api::{NodeSelector, Requirement, label};
use crate::cluster::NodeSet;
use crate::finding::{Finding, Rule, at};
use crate::text::words::agree;

const MOST_FINDINGS: usize = 5;

impl<'a> Case<'a> {
    /// Applies the facts in order, and reports each that would leave no node instead of applying it.
    ///
    /// So every fault is found in one pass, be it a fact that no node meets or a conflict between several.
    pub(super) fn conflicts(&self, lasting: &Lasting) -> Vec<Finding> {
        let (mut left, mut applied, mut findings) = (lasting.scope.clone(), Vec::new(), Vec::new());
        for (index, (fact, passing)) in lasting.facts.iter().enumerate() {
            let next = left.clone().and(passing);
            if !next.is_empty() {
                if next.len() < left.len() {
                    applied.push(index);
                }
                left = next;
                continue;
            }
            let others = fewest(lasting, &applied, passing);
            let among = self.described(lasting, &others);
            findings.push(match fact {
                Fact::Os(os) => self.wrong_os(os, &among),
                Fact::Label(requirement) => self.unmet_selector(requirement, &among),
                Fact::Affinity => self.unmet_affinity(&among),
                Fact::Key(key, user) => self.missing_key(key, *user, &among),
                Fact::Volume(pin) => self.out_of_reach(pin, &among),
                Fact::Taints if others.is_empty() => self.untolerated(&self.described(lasting, &applied), &left),
                Fact::Taints => self.untolerated(&among, &left),
                Fact::Size(name) => {
                    let larger = lasting.scope.clone().and(passing);
                    let barred = others.first().map(|&other| self.bar(&lasting.facts[other], &larger));
                    self.too_large(name, &self.usable(lasting, &left), barred)
                }
            });
            if findings.len() == MOST_FINDINGS {
                break;
            }
        }
        findings
            .extend(self.narrowing_volume(lasting).filter(|pin| findings.iter().all(|it| it.pointer != pin.pointer)));
        // Two entries for one volume or one topology key may fail in the same words.
        findings.dedup_by(|a, b| a.message == b.message);
        findings
    }

    /// "the 3 nodes it may use".
    pub(super) fn usable(&self, lasting: &Lasting, nodes: &NodeSet) -> Among<'a> {
        self.among(&lasting.scope).narrowed(nodes, "it may use".to_owned())
    }

    fn described(&self, lasting: &Lasting, facts: &[usize]) -> Among<'a> {
        let facts = facts.iter().map(|&index| &lasting.facts[index]);
        facts.fold(self.among(&lasting.scope), |among, (fact, passing)| among.narrowed(passing, self.qualifier(fact)))
    }

    /// What sets apart the nodes that meet a fact.
    fn qualifier(&self, fact: &Fact) -> String {
        match fact {
            Fact::Os(os) => format!("that run {os}"),
            Fact::Label(requirement) => format!("with {requirement}"),
            Fact::Affinity => match self.spec().affinity.node_affinity.required.as_ref().and_then(sole_requirement) {
                Some(requirement) => format!("with {}", feature(requirement)),
                None => "matching its node affinity".to_owned(),
            },
            Fact::Key(key, _) => format!("with the label {key}"),
            Fact::Volume(pin) => format!("within reach of claim {}", pin.claim),
            Fact::Size(name) => format!("with {}", self.asked(name)),
            Fact::Taints => "whose taints it tolerates".to_owned(),
        }
    }

    /// Those of `nodes` that fail a fact, and a phrase that says how: "lack pool=gpu".
    pub(super) fn bar(&self, (fact, passing): &(Fact, NodeSet), nodes: &NodeSet) -> (NodeSet, String) {
        let failing = nodes.clone().minus(passing);
        let verb = |one, many| agree(failing.len(), one, many);
        let how = match fact {
            Fact::Os(os) => format!("{} not run {os}", verb("does", "do")),
            Fact::Label(requirement) => format!("{} {requirement}", verb("lacks", "lack")),
            Fact::Affinity => format!("{} not match its node affinity", verb("does", "do")),
            Fact::Key(key, _) => format!("{} the label {key}", verb("lacks", "lack")),
            Fact::Volume(pin) => format!("cannot reach the volume of claim {}", pin.claim),
            Fact::Size(name) if !self.cluster().nodes_allocating(name, 1).overlaps(&failing) => {
                format!("{} no {name}", verb("allocates", "allocate"))
            }
            Fact::Size(name) => format!("{} less than {}", verb("allocates", "allocate"), self.asked(name)),
            Fact::Taints => {
                let taints = self.taints_on(&failing, |taint| self.bars_for_good(taint));
                format!("{} {}", verb("has", "have"), super::taints::phrase(&taints))
            }
        };
        (failing, how)
    }

    fn wrong_os(&self, os: &str, among: &Among) -> Finding {
        let pointer = if self.spec().os.name == os {
            at!(self.spec_pointer(), "os", "name")
        } else {
            at!(self.subject.template_pointer(), "metadata", "labels", label::OS)
        };
        warning(Rule::NodeName, pointer, format!("it is for {os}, which {} does not run", among.all()))
    }
}

/// The fewest of the `applied` facts that still leave none of `passing`.
fn fewest(lasting: &Lasting, applied: &[usize], passing: &NodeSet) -> Vec<usize> {
    let mut needed = applied.to_vec();
    for spared in applied.iter().rev() {
        if lasting.meeting(|index, _| index != *spared && needed.contains(&index)).and(passing).is_empty() {
            needed.retain(|index| index != spared);
        }
    }
    needed
}

fn sole_requirement(selector: &NodeSelector) -> Option<&Requirement> {
    let [term] = selector.terms.as_slice() else { return None };
    match (term.match_expressions.as_slice(), term.match_fields.as_slice()) {
        ([requirement], []) | ([], [requirement]) => Some(requirement),
        _ => None,
    }
}
