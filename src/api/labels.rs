//! Labels, and the selectors that match them.

use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Str;
use super::declare::api;
use crate::work;

/// A small map of strings, sorted by key.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Labels(Vec<(Str, Str)>);

impl Labels {
    pub fn get(&self, key: &str) -> Option<&str> {
        work::charge(1 + self.0.len());
        self.0.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn insert(&mut self, key: impl Into<Str>, value: impl Into<Str>) {
        let (key, value) = (key.into(), value.into());
        match self.0.binary_search_by(|(name, _)| name.cmp(&key)) {
            Ok(index) => self.0[index].1 = value,
            Err(index) => {
                work::charge(1 + self.0.len() - index);
                self.0.insert(index, (key, value));
            }
        }
    }

    pub fn remove(&mut self, key: &str) {
        self.0.retain(|(name, _)| name != key);
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Str, &Str)> + Clone {
        self.0.iter().map(|(key, value)| (key, value))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn shrink_to_fit(&mut self) {
        self.0.shrink_to_fit();
    }

    /// Each label as `key=value`, which is how a node selector reads it.
    pub fn requirements(&self) -> impl Iterator<Item = Requirement> {
        self.iter().map(|(key, value)| Requirement::equals(key.clone(), value.clone()))
    }

    /// Whether `other` has every one of these labels.
    pub fn all_in(&self, other: &Self) -> bool {
        self.iter().all(|(key, value)| other.get(key) == Some(value))
    }
}

impl<K: Into<Str>, V: Into<Str>> FromIterator<(K, V)> for Labels {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut labels = Self::default();
        for (key, value) in pairs {
            labels.insert(key, value);
        }
        labels
    }
}

impl Serialize for Labels {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for Labels {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Pairs;

        impl<'de> Visitor<'de> for Pairs {
            type Value = Labels;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a mapping of strings")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Labels, A::Error> {
                let mut labels = Labels::default();
                while let Some((key, value)) = map.next_entry::<Str, Option<Str>>()? {
                    // `kubectl apply` drops a key whose value is null.
                    if let Some(value) = value {
                        labels.insert(key, value);
                    }
                }
                Ok(labels)
            }
        }

        deserializer.deserialize_map(Pairs)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
    /// In a Karpenter NodePool only.
    Gte,
    /// In a Karpenter NodePool only.
    Lte,
    #[default]
    #[serde(rename = "")]
    Unset,
}

api! {
    struct Requirement {
        key: Str,
        operator: Operator,
        values: Vec<Str>,
    }

    /// A selector of pods, namespaces or volumes. An empty one matches everything.
    struct LabelSelector {
        match_labels: Labels,
        match_expressions: Vec<Requirement>,
    }
}

impl Requirement {
    /// The one key that `matchFields` takes.
    pub const NODE_NAME: &str = "metadata.name";

    pub fn new(key: impl Into<Str>, operator: Operator, values: impl IntoIterator<Item = impl Into<Str>>) -> Self {
        Self { key: key.into(), operator, values: values.into_iter().map(Into::into).collect() }
    }

    pub fn equals(key: impl Into<Str>, value: impl Into<Str>) -> Self {
        Self::new(key, Operator::In, [value])
    }

    pub fn exists(key: impl Into<Str>) -> Self {
        Self { key: key.into(), operator: Operator::Exists, values: Vec::new() }
    }

    pub fn absent(key: impl Into<Str>) -> Self {
        Self { key: key.into(), operator: Operator::DoesNotExist, values: Vec::new() }
    }

    /// Whether a label with this `value`, or without one, meets the requirement.
    pub fn accepts(&self, value: Option<&str>) -> bool {
        work::charge(1 + self.values.len());
        let listed = || value.is_some_and(|value| self.values.iter().any(|listed| listed == value));
        let order = || Some(value?.parse::<i64>().ok()?.cmp(&self.bound()?));
        match self.operator {
            Operator::In => listed(),
            Operator::NotIn => !listed(),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::Gt => order().is_some_and(|order| order.is_gt()),
            Operator::Lt => order().is_some_and(|order| order.is_lt()),
            Operator::Gte => order().is_some_and(|order| order.is_ge()),
            Operator::Lte => order().is_some_and(|order| order.is_le()),
            Operator::Unset => false,
        }
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.accepts(labels.get(&self.key))
    }

    /// The operand of a numeric comparison, if it is a number.
    pub fn bound(&self) -> Option<i64> {
        match self.values.as_slice() {
            [operand] => operand.parse().ok(),
            _ => None,
        }
    }
}

/// In the syntax of `kubectl get -l`.
impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (key, values) = (&self.key, self.values.join(", "));
        match self.operator {
            Operator::In if self.values.len() == 1 => write!(f, "{key}={values}"),
            Operator::NotIn if self.values.len() == 1 => write!(f, "{key}!={values}"),
            Operator::In => write!(f, "{key} in ({values})"),
            Operator::NotIn => write!(f, "{key} notin ({values})"),
            Operator::Exists | Operator::Unset => write!(f, "{key}"),
            Operator::DoesNotExist => write!(f, "!{key}"),
            Operator::Gt => write!(f, "{key}>{values}"),
            Operator::Lt => write!(f, "{key}<{values}"),
            Operator::Gte => write!(f, "{key}>={values}"),
            Operator::Lte => write!(f, "{key}<={values}"),
        }
    }
}

impl LabelSelector {
    pub fn of(labels: Labels) -> Self {
        Self { match_labels: labels, match_expressions: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.match_labels.all_in(labels) && self.match_expressions.iter().all(|requirement| requirement.matches(labels))
    }

    /// Every condition of the selector, as a requirement.
    pub fn requirements(&self) -> impl Iterator<Item = Requirement> {
        self.match_labels.requirements().chain(self.match_expressions.iter().cloned())
    }

    /// The keys that a match must have, each with the values that it may take: what an index can look up.
    pub fn anchors(&self) -> impl Iterator<Item = (&Str, &[Str])> {
        let labels = self.match_labels.iter().map(|(key, value)| (key, std::slice::from_ref(value)));
        let lists = self.match_expressions.iter().filter(|requirement| requirement.operator == Operator::In);
        labels.chain(lists.map(|requirement| (&requirement.key, requirement.values.as_slice())))
    }

    /// Adds `key operator own-value` for each of `keys` that `own` has, as `matchLabelKeys` does.
    pub fn merge_keys(&mut self, keys: &[Str], operator: Operator, own: &Labels) {
        for key in keys {
            let merged = own.get(key).map(|value| Requirement::new(key.clone(), operator, [value]));
            let merged = merged.filter(|merged| !self.match_expressions.contains(merged));
            self.match_expressions.extend(merged);
        }
    }
}

impl fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return f.write_str("any labels");
        }
        f.write_str(&self.requirements().map(|requirement| requirement.to_string()).collect::<Vec<_>>().join(", "))
    }
}
