use std::path::Path;
use std::{env, fs};

use super::*;

const MANUAL: &str = include_str!("../../docs/policy.md");

fn policy(text: &str) -> Policy {
    Policy::parse("p.yaml", text).unwrap()
}

fn error(text: &str) -> String {
    Policy::parse("p.yaml", text).unwrap_err().to_string()
}

#[test]
fn empty_file_and_empty_sections_give_the_defaults() {
    for text in ["", "# later\n", "---\nexempt:\n  # namespaces: []\nrules:\nactions:\n  never:\npools:\n"] {
        assert_eq!(format!("{:?}", policy(text)), format!("{:?}", Policy::default()));
    }
}

#[test]
fn file_saved_on_windows_reads_like_a_clean_one() {
    let utf16: Vec<u8> = "\u{feff}mode: warn\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(Policy::parse("p.yaml", utf16).unwrap().mode(None), Mode::Warn);
}

#[test]
fn durations_need_a_unit() {
    let seconds = |text| policy(&format!("rememberNodesFor: {text}")).remember_nodes_for();
    assert_eq!(["0", "45s", "1h30m", "7d"].map(seconds), [0, 45, 5400, 604_800]);
    for text in ["600", "-1h", "soon"] {
        assert!(error(&format!("rememberNodesFor: {text}")).contains("is no duration"), "{text}");
    }
}

#[test]
fn mistake_is_given_its_line_and_the_nearest_valid_word() {
    for (text, expected) in [
        ("mode: warn\nexmept: {}", r#"p.yaml:2:1: unknown key "exmept"; did you mean exempt?"#),
        ("actions:\n  scalesUp: warn", r#"p.yaml:2:3: unknown key "scalesUp"; did you mean scales-up?"#),
        ("exempt:\n  pods:", r#"p.yaml:2:3: unknown key "pods"; the choices are namespaces, users and groups"#),
        ("pools:\n- name: a\n  maxNode: 3", r#"p.yaml:3:3: unknown key "maxNode"; did you mean maxNodes?"#),
        ("mode: enforced", r#"p.yaml:1:7: mode cannot be "enforced"; did you mean enforce?"#),
        ("mode: on", r#"p.yaml:1:7: mode cannot be "true"; the choices are enforce, warn and off"#),
        ("actions: {never: no}", r#"p.yaml:1:18: actions.never cannot be "off"; the choices are allow, warn and deny"#),
        ("rules:\n  taints: note", "p.yaml:2:3: unknown key \"taints\"; did you mean taint?"),
        (
            "rules:\n  taint: warn",
            r#"p.yaml:2:10: rules.taint cannot be "warn"; the choices are error, warning, note and off"#,
        ),
        (
            "actions: {fits: deny}",
            "p.yaml:1:17: actions.fits: deny would refuse every pod that can run; use allow or warn",
        ),
        ("denyWorkloads: never", r#"p.yaml:1:16: denyWorkloads: invalid type: string "never", expected a boolean"#),
        ("- mode", "p.yaml:1:1: a policy is a mapping of keys such as mode and actions"),
        ("mode: warn\n---\nmode: off", "p.yaml:3:1: a policy is one document; remove the --- above"),
    ] {
        assert_eq!(error(text), expected);
    }
    assert!(error("mode: warn\nmode: enforce").starts_with("p.yaml:1:1: mode is set again"));
    assert!(error("actions: [deny]").starts_with("p.yaml:1:1: actions: invalid type"));
    assert!(error("pools:\n- name: a\n  allocatable: {memory: 2GB}").starts_with("p.yaml:3:25: "));
    assert!(error("customKinds:\n- {group: a, kind: B, template: spec.template}").starts_with("p.yaml:2:33: "));
}

#[test]
fn examples_in_the_manual_are_valid_and_reach_the_engine() {
    let examples = MANUAL.split("```yaml\n").skip(1).map(|rest| policy(rest.split("```").next().unwrap()));
    let settings: Vec<_> = examples.map(|policy| policy.settings).collect();
    assert!(settings.iter().any(|settings| settings.no_other_pools && settings.pools.len() == 1));
    assert!(settings.iter().any(|settings| settings.custom_kinds.len() == 1));
}

#[test]
fn schema_and_manual_follow_the_types() {
    let schema =
        schemars::generate::SchemaSettings::draft07().into_generator().into_root_schema_for::<File>().to_value();
    let (path, text) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/policy.schema.json"), format!("{schema:#}\n"));
    if env::var_os("PODFIT_BLESS").is_some() {
        fs::write(&path, &text).unwrap();
    }
    assert!(fs::read_to_string(&path).is_ok_and(|saved| saved == text), "run this test again with PODFIT_BLESS=1");
    for key in schema["properties"].as_object().unwrap().keys() {
        assert!(MANUAL.contains(&format!("| `{key}` |")), "docs/policy.md lacks {key}");
    }
}
