//! The objects that admission and the scheduler consult about a pod.

use std::collections::BTreeMap;

use super::declare::api;
use super::{Labels, Meta, PreemptionPolicy, Resources, Selector, Str, Toleration};

api! {
    struct Namespace {
        metadata: Meta,
    }

    struct PriorityClass {
        metadata: Meta,
        value: i32,
        global_default: bool,
        preemption_policy: PreemptionPolicy,
    }

    struct RuntimeClass {
        metadata: Meta,
        overhead: Overhead,
        scheduling: RuntimeScheduling,
    }

    struct Overhead {
        pod_fixed: Resources,
    }

    struct RuntimeScheduling {
        node_selector: Labels,
        tolerations: Vec<Toleration>,
    }

    struct LimitRange {
        metadata: Meta,
        spec: LimitRangeSpec,
    }

    struct LimitRangeSpec {
        limits: Vec<LimitItem>,
    }

    struct LimitItem {
        r#type: Str,
        min: Resources,
        max: Resources,
        default: Resources,
        default_request: Resources,
        max_limit_request_ratio: Resources,
    }

    struct Quota {
        metadata: Meta,
        spec: QuotaSpec,
        status: QuotaStatus,
    }

    struct QuotaSpec {
        hard: Resources,
        scopes: Vec<Str>,
        scope_selector: ScopeSelector,
    }

    struct ScopeSelector {
        match_expressions: Vec<ScopeRequirement>,
    }

    struct ScopeRequirement {
        scope_name: Str,
        operator: super::Operator,
        values: Vec<Str>,
    }

    struct QuotaStatus {
        used: Resources,
    }

    /// A PodDisruptionBudget.
    struct Budget {
        metadata: Meta,
        spec: BudgetSpec,
        status: BudgetStatus,
    }

    struct BudgetSpec {
        selector: Option<Selector>,
    }

    struct BudgetStatus {
        disruptions_allowed: i32,
        disrupted_pods: BTreeMap<Str, Str>,
    }

    /// Its selector decides which pods the default spread keeps apart.
    struct Service {
        metadata: Meta,
        spec: ServiceSpec,
    }

    struct ServiceSpec {
        selector: Labels,
    }
}
