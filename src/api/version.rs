//! The Kubernetes version, and what it changes for scheduling.

use std::fmt;

/// A minor release of Kubernetes 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(u16);

/// The version assumed where the server's is not known.
impl Default for Version {
    fn default() -> Self {
        Self(34)
    }
}

impl Version {
    /// Reads a `gitVersion` such as `v1.34.3-eks-1`.
    pub fn parse(text: &str) -> Option<Self> {
        let minor = text.trim().trim_start_matches('v').strip_prefix("1.")?;
        minor.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok().map(Self)
    }

    pub fn merges_affinity_label_keys(self) -> bool {
        self.0 >= 31
    }

    /// Whether the API server merges them. The scheduler applies them in any case.
    pub fn merges_spread_label_keys(self) -> bool {
        self.0 >= 34
    }

    /// Whether the API server sends a list item by item. An older one builds the whole answer in its memory.
    pub fn streams_lists(self) -> bool {
        self.0 >= 33
    }

    pub fn counts_sidecar_ports(self) -> bool {
        self.0 >= 33
    }

    pub fn validates_node_affinity_values(self) -> bool {
        self.0 >= 33
    }

    pub fn resizes_in_place(self) -> bool {
        self.0 >= 33
    }

    pub fn skips_balance_without_requests(self) -> bool {
        self.0 >= 33
    }

    /// Whether LeastAllocated adds a running pod's sidecars to its containers.
    pub fn scores_sidecars(self) -> bool {
        self.0 >= 32
    }

    pub fn counts_volume_attachments(self) -> bool {
        self.0 >= 32
    }

    pub fn has_pod_level_resources(self) -> bool {
        self.0 >= 34
    }

    /// Whether a namespace selector that an empty label set satisfies covers every namespace, for an incoming pod.
    pub fn widens_negative_namespace_selectors(self) -> bool {
        self.0 >= 34
    }

    pub fn may_compare_tolerations(self) -> bool {
        self.0 >= 35
    }

    pub fn scores_change_in_balance(self) -> bool {
        self.0 >= 36
    }

    /// Whether a DRA driver may serve an extended resource that no node lists.
    pub fn may_back_extended_resources_with_claims(self) -> bool {
        self.0 >= 36
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_versions_that_providers_report() {
        for text in ["v1.32.3", "v1.32.9-eks-113cf36", "v1.32.4+k3s1", "1.32"] {
            assert_eq!(Version::parse(text), Some(Version(32)), "{text}");
        }
        assert_eq!(Version::parse("latest"), None);
    }
}
