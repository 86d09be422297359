//! The labels that a node which does not exist yet could have, and whether any choice of them suits a pod.

use std::borrow::Cow;
use std::cell::Cell;

use crate::api::{Labels, NodeSelector, NodeSelectorTerm, Operator, Requirement, Str, label};
use crate::text::wildcard;

/// The name of a node that is yet to come, and a value that no selector lists: neither can be a valid one.
const UNNAMED: &str = "<new>";

/// What the kubelet and the cloud give every node, whatever its pool says.
const STANDARD: &[&str] = &[label::OS, label::ARCH, label::ZONE, label::REGION, label::INSTANCE_TYPE];

/// How many comparisons one search may make. Alternatives multiply, so past this the pod is taken to fit.
const EFFORT: usize = 200_000;

#[derive(Clone, Debug)]
pub struct Offer<'a> {
    name: &'a str,
    fixed: Cow<'a, Labels>,
    /// Limits on the labels whose value is chosen for the pod.
    rules: Vec<Requirement>,
    /// Patterns for the further keys that may take any value. `None` if `fixed` is all that the node has.
    open: Option<Vec<&'a str>>,
    /// A domain whose keys are all open too.
    domain: Option<&'a str>,
}

impl<'a> Offer<'a> {
    /// A new node that is labelled like an existing one.
    pub fn like(labels: &'a Labels) -> Self {
        Self { name: UNNAMED, fixed: Cow::Borrowed(labels), rules: Vec::new(), open: None, domain: None }
    }

    /// The very node `name`, should it come back.
    pub fn returning(name: &'a str, labels: &'a Labels) -> Self {
        Self { name, ..Self::like(labels) }
    }

    /// The node `name`, once it has the `late` labels and each storage driver has copied its zone.
    pub fn unfinished(name: &'a str, labels: &Labels, late: impl IntoIterator<Item = &'a str>) -> Self {
        Self { name, rules: Vec::new(), open: Some(late.into_iter().collect()), ..Self::described(labels, &[], []) }
    }

    /// A node of which a pool tells only part: it has these labels, and the standard ones at any sensible value.
    pub fn described(labels: &Labels, rules: &[Requirement], open: impl IntoIterator<Item = &'a str>) -> Self {
        let fixed = labels.iter().map(|(key, value)| (canonical(key), value.clone())).collect();
        let rules = rules.iter().map(|rule| Requirement { key: canonical(&rule.key).into(), ..rule.clone() }).collect();
        let open = Some(STANDARD.iter().copied().chain(["node.kubernetes.io/windows-build"]).chain(open).collect());
        let mut offer = Self { name: UNNAMED, fixed: Cow::Owned(fixed), rules, open, domain: None };
        offer.close(label::OS, &["linux", "windows"]);
        offer.close(label::ARCH, &["amd64", "arm64"]);
        offer
    }

    pub fn set(&mut self, key: impl Into<Str>, value: impl Into<Str>) {
        self.fixed.to_mut().insert(key, value);
    }

    pub fn unset(&mut self, key: &str) {
        self.fixed.to_mut().remove(key);
    }

    pub fn open_domain(&mut self, domain: &'a str) {
        self.domain = Some(domain);
    }

    /// Closes one key of an open pattern, unless the pool speaks of it.
    pub fn forbid(&mut self, key: &str) {
        if self.rules_on(key).next().is_none() {
            self.rules.push(Requirement::absent(key));
        }
    }

    /// Holds `key` to the only values that it is known to take, unless the pool lists its own.
    pub fn close(&mut self, key: &str, values: &[&str]) {
        if !self.rules_on(key).any(|rule| matches!(rule.operator, Operator::In | Operator::DoesNotExist)) {
            self.rules.push(Requirement::new(key, Operator::In, values.iter().copied()));
        }
    }

    pub fn keys(&self) -> Vec<Str> {
        let ruled = self.rules.iter().filter(|rule| rule.operator != Operator::DoesNotExist).map(|rule| &rule.key);
        let open = self.open.iter().flatten().filter(|pattern| !pattern.contains('*')).map(Str::new);
        self.fixed.iter().map(|(key, _)| key).chain(ruled).cloned().chain(open).collect()
    }

    /// The labels that all its nodes have, but for the standard ones.
    pub fn marks(&self) -> impl Iterator<Item = (&Str, &Str)> {
        self.fixed.iter().filter(|(key, _)| !STANDARD.contains(&key.as_str()))
    }

    /// The values that are spelled out for `key`.
    pub fn values(&self, key: &str) -> Vec<Str> {
        let key = self.key(key);
        if let Some(value) = self.fixed.get(key) {
            return vec![value.into()];
        }
        let listed = self.rules_on(key).find(|rule| rule.operator == Operator::In).into_iter();
        let allowed = |value: &&Str| self.rules_on(key).all(|rule| rule.accepts(Some(value)));
        listed.flat_map(|rule| &rule.values).filter(allowed).cloned().collect()
    }

    /// The largest number that the label `key` can hold, if the pool bounds it. A label that must be absent holds 0.
    pub fn ceiling(&self, key: &str) -> Option<i64> {
        let listed = self.values(key);
        if !listed.is_empty() {
            return listed.iter().map(|value| value.parse().ok()).collect::<Option<Vec<i64>>>()?.into_iter().max();
        }
        let absent = self.rules_on(key).any(|rule| rule.operator == Operator::DoesNotExist);
        if absent { Some(0) } else { bounds(self.rules_on(key)).1 }
    }

    /// The smallest number that the label `key` can hold, if the pool bounds it.
    pub fn floor(&self, key: &str) -> Option<i64> {
        let listed = self.values(key).iter().filter_map(|value| value.parse().ok()).min();
        listed.or(bounds(self.rules_on(key)).0)
    }

    /// Whether every such node is sure to match, which a label that is chosen for the pod leaves in doubt.
    pub fn surely_meets(&self, requirement: &Requirement) -> bool {
        let key = self.key(&requirement.key);
        match self.settled(key) {
            Some(value) => requirement.accepts(value),
            // A pool that does not say is far more likely to make Linux nodes than not.
            None if key == label::OS && self.values(key).len() > 1 => requirement.accepts(Some("linux")),
            None => match self.values(key).as_slice() {
                [] => requirement.operator == Operator::Exists && STANDARD.contains(&key),
                values => values.iter().all(|value| requirement.accepts(Some(value))),
            },
        }
    }

    /// What the node has in place of the label that a pod asks for, in words.
    pub fn instead_of(&self, key: &str) -> Option<String> {
        let key = self.key(key);
        match self.settled(key) {
            Some(Some(UNNAMED)) => Some("a new node has a new name".to_owned()),
            Some(value) => Some(format!("its nodes have {key}={}", value?)),
            None => {
                let rules: Vec<_> = self.rules_on(key).map(Requirement::to_string).collect();
                (!rules.is_empty()).then(|| format!("its nodes have {}", rules.join(" and ")))
            }
        }
    }

    fn key<'k>(&self, key: &'k str) -> &'k str {
        if self.open.is_some() { canonical(key) } else { key }
    }

    fn rules_on(&self, key: &str) -> impl Iterator<Item = &Requirement> + Clone {
        self.rules.iter().filter(move |rule| rule.key == key)
    }

    /// The label's value or its absence, unless it is chosen for the pod.
    fn settled(&self, key: &str) -> Option<Option<&str>> {
        if key == label::HOSTNAME && (self.name == UNNAMED || !self.fixed.has(key)) {
            return Some(Some(self.name));
        }
        let in_domain = || key.split_once('/').is_some_and(|(domain, _)| Some(domain) == self.domain);
        let is_open = || self.open.as_ref().is_some_and(|open| wildcard::any(open, key)) || in_domain();
        match self.fixed.get(key) {
            None if self.rules_on(key).next().is_some() || is_open() => None,
            value => Some(value),
        }
    }
}

/// The key that an older or a storage driver's spelling stands for.
fn canonical(key: &str) -> &str {
    match key {
        "kubernetes.azure.com/sku-cpu" => "karpenter.azure.com/sku-cpu",
        "kubernetes.azure.com/sku-memory" => "karpenter.azure.com/sku-memory",
        _ if is_driver_zone(key) => label::ZONE,
        _ => label::successor(key).unwrap_or(key),
    }
}

/// Whether a storage driver sets this label to the node's zone.
pub fn is_driver_zone(key: &str) -> bool {
    key == "topology.gke.io/zone" || key.starts_with("topology.") && key.contains(".csi.") && key.ends_with("/zone")
}

/// The lowest and the highest number that the numeric comparisons allow.
fn bounds<'r>(requirements: impl Iterator<Item = &'r Requirement> + Clone) -> (Option<i64>, Option<i64>) {
    let bounds = requirements.filter_map(|requirement| Some((requirement.operator, requirement.bound()?)));
    let lows = bounds.clone().filter_map(|(operator, bound)| match operator {
        Operator::Gt => Some(bound.saturating_add(1)),
        Operator::Gte => Some(bound),
        _ => None,
    });
    let highs = bounds.filter_map(|(operator, bound)| match operator {
        Operator::Lt => Some(bound.saturating_sub(1)),
        Operator::Lte => Some(bound),
        _ => None,
    });
    (lows.max(), highs.min())
}

/// A search for labels that meet several requirements and selectors at once.
pub struct Search<'a> {
    offer: &'a Offer<'a>,
    chosen: Vec<&'a Requirement>,
    /// The first requirement that could not be met.
    unmet: Option<&'a Requirement>,
    effort: Cell<usize>,
}

impl<'a> Search<'a> {
    /// Finds labels that meet all of `required` and one term of each selector, or else a requirement in the way.
    pub fn run(
        offer: &'a Offer<'a>,
        required: impl IntoIterator<Item = &'a Requirement>,
        selectors: &[&'a NodeSelector],
    ) -> Result<(), Option<&'a Requirement>> {
        let mut search = Self { offer, chosen: Vec::new(), unmet: None, effort: Cell::new(0) };
        let found = required.into_iter().all(|requirement| search.choose(requirement)) && search.descend(selectors);
        if found { Ok(()) } else { Err(search.unmet) }
    }

    fn descend(&mut self, selectors: &[&'a NodeSelector]) -> bool {
        let Some((selector, rest)) = selectors.split_first().filter(|_| !self.spend(100)) else { return true };
        selector.terms.iter().any(|term| {
            let depth = self.chosen.len();
            let found = self.choose_term(term) && self.descend(rest);
            self.chosen.truncate(depth);
            found
        })
    }

    fn choose_term(&mut self, term: &'a NodeSelectorTerm) -> bool {
        let other_name = term.match_fields.iter().find(|requirement| !requirement.accepts(Some(self.offer.name)));
        self.unmet = self.unmet.or(other_name);
        !term.is_empty() && other_name.is_none() && term.match_expressions.iter().all(|it| self.choose(it))
    }

    fn choose(&mut self, requirement: &'a Requirement) -> bool {
        let key = self.offer.key(&requirement.key);
        let possible = match self.offer.settled(key) {
            Some(value) => requirement.accepts(value),
            None => {
                self.chosen.push(requirement);
                self.spend(self.chosen.len()) || self.has_value(key)
            }
        };
        if !possible {
            self.unmet.get_or_insert(requirement);
        }
        possible
    }

    /// Whether some value of `key`, or its absence, meets both the pool's rules and what has been chosen.
    fn has_value(&self, key: &str) -> bool {
        let chosen = self.chosen.iter().copied().filter(|chosen| self.offer.key(&chosen.key) == key);
        let all: Vec<&Requirement> = self.offer.rules_on(key).chain(chosen).collect();
        let size = all.iter().map(|requirement| requirement.values.len() + 1).sum();
        let accepted = |value: Option<&str>| self.spend(size) || all.iter().all(|it| it.accepts(value));
        let lists = all.iter().filter(|requirement| requirement.operator == Operator::In);
        if let Some(shortest) = lists.min_by_key(|requirement| requirement.values.len()) {
            return shortest.values.iter().any(|value| accepted(Some(value)));
        }
        // Exclusions rule out fewer than `size` numbers, so one of that many in a row is free if any is.
        let mut steps = 0..i64::try_from(size).unwrap_or(i64::MAX);
        match bounds(all.iter().copied()) {
            (None, None) => accepted(Some(UNNAMED)) || (!STANDARD.contains(&key) && accepted(None)),
            (_, Some(high)) => steps.any(|step| accepted(Some(&high.saturating_sub(step).to_string()))),
            (Some(low), None) => steps.any(|step| accepted(Some(&low.saturating_add(step).to_string()))),
        }
    }

    /// Counts work, and says whether the search has done all that it may.
    fn spend(&self, work: usize) -> bool {
        self.effort.set(self.effort.get().saturating_add(work));
        self.effort.get() > EFFORT
    }
}
