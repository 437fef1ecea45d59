//! The description says what the instructions do.

use isagen_gen::Description;

fn description() -> Description {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/sass.isa");
    Description::load(path, &Default::default()).unwrap()
}

#[test]
fn every_form_that_a_rule_uses_has_a_behaviour() {
    let model = description().model;
    let used = model.rules.rules.iter().flat_map(|rule| &rule.forms);
    let used = Vec::from_iter(used.map(|&it| model.form(it)));
    assert!(used.iter().any(|it| it.name == "IADD3.short.reg"));
    let lacking = used.iter().filter(|it| it.behaviour.is_none());
    assert_eq!(Vec::from_iter(lacking.map(|it| &it.name)), [""; 0]);
}
