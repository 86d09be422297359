//! The annotation that silences named rules on one object.

use jsonptr::PointerBuf;

use crate::finding::{Finding, Rule, Severity};
use crate::text::words::nearest;
use crate::workload::Subject;

/// Its value is rule ids, with commas between them.
const ANNOTATION: &str = "podfit/ignore-rules";

/// Drops the findings of the rules that the object or a pod template of it names, and warns of an id that is none.
pub fn silence(subject: &Subject, findings: &mut Vec<Finding>) {
    let templates = subject.pod_sets().iter().map(|pod_set| pod_set.template_pointer().to_buf());
    let mut holders: Vec<PointerBuf> = [PointerBuf::new()].into_iter().chain(templates).collect();
    holders.dedup();
    for mut pointer in holders {
        ["metadata", "annotations", ANNOTATION].into_iter().for_each(|token| pointer.push_back(token));
        let Some(ids) = pointer.resolve(subject.object).ok().and_then(|ids| ids.as_str()) else { continue };
        // There are not many rules, and each id that is none costs a search.
        for id in ids.split([',', ' ', '\n']).filter(|id| !id.is_empty()).take(Rule::ALL.len()) {
            match Rule::from_id(id) {
                Some(rule) => findings.retain(|finding| finding.rule != rule),
                None => findings.push(unknown(id, pointer.clone())),
            }
        }
    }
}

fn unknown(id: &str, pointer: PointerBuf) -> Finding {
    let meant = nearest(id, Rule::ALL.iter().map(|rule| rule.id()));
    let message = format!("{ANNOTATION} names {id}, which is no rule");
    let help = meant.map_or_else(|| "podfit rules lists them".to_owned(), |meant| format!("did you mean {meant}?"));
    Finding::new(Rule::UnknownRuleId, Severity::Warning, pointer, message).with_help(help)
}
