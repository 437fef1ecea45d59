//! The shipped descriptions.

use std::path::Path;

use isagen_gen::{Description, Options};
use isagen_prove::{Verdict, prove};

pub fn load(target: &str) -> Description {
    let path = format!("../../descriptions/{target}/{target}.isa");
    Description::load(
        Path::new(env!("CARGO_MANIFEST_DIR")).join(path),
        &Options::default(),
    )
    .unwrap()
}

/// The left side of each claim of `target` that is neither proved nor a library call.
fn unproved(target: &str) -> Vec<(String, Verdict)> {
    let description = load(target);
    let proofs = prove(&description.model);
    assert!(proofs.len() > 400);
    let others = proofs
        .into_iter()
        .filter(|it| !matches!(it.verdict, Verdict::Proved | Verdict::Assumed));
    let left = |place| {
        description
            .sources
            .text(place)
            .split(" =>")
            .next()
            .unwrap()
            .to_owned()
    };
    others
        .map(|it| (left(it.claim.place(&description.model)), it.verdict))
        .collect()
}

#[test]
fn every_claim_about_aarch64_and_sass_is_proved() {
    assert_eq!(unproved("aarch64"), []);
    assert_eq!(unproved("sass"), []);
}

#[test]
fn only_riscvs_listed_floats_are_left_to_tests() {
    let rules = ["f64(c: ListedDouble)", "f32(c: ListedSingle)"];
    let tested = rules.map(|it| (format!("select const.{it}"), Verdict::Tested));
    assert_eq!(unproved("riscv"), tested);
}

#[test]
fn only_hexagons_product_of_doubles_is_left_to_tests() {
    assert_eq!(
        unproved("hexagon"),
        [("select fmul.f64(a, b)".to_owned(), Verdict::Tested)]
    );
}
