//! Between rules or profiles that are equally good, no name decides.

use isagen_gen::Description;
use isagen_gen::select::{Edge, Sampler};
use isagen_runtime::{Isa, Target};

use super::{TOY, cover, options, tree};
use crate::properties::TARGETS;
use crate::renaming::{definitions, renamed};

/// The mnemonics that the toy, with `lines` added, selects for the tree `words` on `cpu`. They have
/// to be the same whichever of `ONE` and `TWO` gets the name that sorts first.
fn winner(lines: &str, cpu: &str, words: &str) -> String {
    let [first, second] = [["a1", "z1"], ["z1", "a1"]].map(|[one, two]| {
        let named = |text: &str| text.replace("ONE", one).replace("TWO", two);
        let text = format!(
            r#"{TOY}
            inst INC {{ syntax "inc {{out d: R}}, {{s: R}}", bits 0100 000d ddss s000 }}
            inst DEC {{ syntax "dec {{out d: R}}, {{s: R}}", bits 0100 001d ddss s000 }}
            operator odd (byte) -> byte
            {}"#,
            named(lines)
        );
        let description = Description::parse("toy.isa", &text, &options()).unwrap();
        let isa = Isa::new(&description, &named(cpu)).unwrap();
        let cover = cover(&isa, &tree(&description, &mut words.split(' '))).unwrap();
        let template = |form| description.model.template(description.model.form(form));
        let mnemonics = cover
            .insts
            .iter()
            .map(|it| template(it.form)[..3].to_owned());
        Vec::from_iter(mnemonics).join(" ")
    });
    assert_eq!(first, second, "{lines}");
    first
}

#[test]
fn of_two_instructions_the_template_that_sorts_first_wins() {
    let lines = r#"
        inst ONE { syntax "shr {out d: R}, {s: R}", bits 0101 000d ddss s000 }
        inst TWO { syntax "shl {out d: R}, {s: R}", bits 0101 001d ddss s000 }
        select odd(x) => ONE(x)
        select odd(x) => TWO(x)"#;
    assert_eq!(winner(lines, "small", "odd value"), "shl");
}

#[test]
fn the_narrower_set_of_constants_wins() {
    let lines = "constants ONE = n for n in 0..3\nconstants TWO = n for n in 0..1
        select odd(x) => NEG(x) cost 5
        select odd(c: ONE) => DEC(r0)\nselect odd(c: TWO) => INC(r0)";
    assert_eq!(winner(lines, "small", "odd 1"), "inc");
    assert_eq!(winner(lines, "small", "odd 2"), "dec");
}

#[test]
fn nonterminals_that_look_alike_go_by_the_rules_that_derive_them() {
    let lines = "nonterminal ONE: byte in R\nnonterminal TWO: byte in R
        select x: byte as ONE => INC(x)\nselect x: byte as TWO => DEC(x)
        select odd(x: ONE) => NEG(x)\nselect odd(x: TWO) => NEG(x)";
    assert_eq!(winner(lines, "small", "odd value"), "dec neg");
}

#[test]
fn operators_in_bodies_go_by_the_rules_that_select_them() {
    let lines = "operator ONE TWO (byte) -> byte
        select ONE(x) => INC(x)\nselect TWO(x) => DEC(x)
        select odd(x) => ONE(x)\nselect odd(x) => TWO(x)";
    assert_eq!(winner(lines, "small", "odd value"), "dec");
}

#[test]
fn profiles_with_as_many_features_go_by_their_rules() {
    let lines = "feature ONE\nfeature TWO\ncpu both = ONE, TWO\nprofile ONE\nprofile TWO
        select odd(x) => NEG(x) cost 5
        select odd(x) => INC(x) needs ONE\nselect odd(x) => DEC(x) needs TWO";
    assert_eq!(winner(lines, "both", "odd value"), "dec");
}

#[test]
fn a_profile_turns_features_on_as_a_cpu_does() {
    // Both turn on in the first round, since neither is on before it.
    let lines = "feature seed\nfeature ONE when seed\nfeature TWO when seed && !ONE
        cpu seeded = seed\nprofile seeded
        select odd(x) => NEG(x) cost 5\nselect odd(x) => INC(x) needs ONE && TWO";
    assert_eq!(winner(lines, "seeded", "odd value"), "inc");
}

#[test]
fn renaming_definitions_changes_no_selected_instruction() {
    for (shipped, _) in &*TARGETS {
        let text = definitions(shipped).concat().join("\n");
        let (new_text, names) = renamed(shipped, &text, |_| false);
        let [before, after] =
            [&text, &new_text].map(|it| Description::parse("all.isa", it, &options()).unwrap());
        let new_name = |old: &str| names.get(old).map_or(old, |it| it).to_owned();
        let grammar = &before.model.rules.grammar;
        for (old, new) in before.profiles.iter().zip(&after.profiles) {
            assert_eq!(
                Vec::from_iter(old.name.split(' ').map(new_name)).join(" "),
                new.name
            );
            let isas = [(&before, old), (&after, new)]
                .map(|(it, profile)| Isa::on(it, it.feature_tables().cpu_with(profile.features)));
            let (mut seeded, mut compared) = (fastrand::Rng::with_seed(31), 0);
            let mut random = || seeded.u64(..);
            let mut sampler = Sampler::new(grammar, old, &mut random);
            for (production, depth) in old.productions.iter().flat_map(|it| [(it, 0), (it, 2)]) {
                let Some(tree) = sampler.tree(production, Edge::Any, depth) else {
                    continue;
                };
                let [old, new] = isas.each_ref().map(|isa| {
                    let insts = cover(isa, &tree).ok()?.insts.into_iter();
                    Some(Vec::from_iter(insts.map(|mut inst| {
                        let name = &isa.target().model.form(inst.form).name;
                        inst.form = Default::default();
                        (Vec::from_iter(name.split('.').map(new_name)), inst)
                    })))
                });
                compared += usize::from(old.is_some());
                assert_eq!(old, new, "{}", grammar.show(&tree));
            }
            assert!(compared >= old.winners.len(), "{compared} in {}", old.name);
        }
    }
}
