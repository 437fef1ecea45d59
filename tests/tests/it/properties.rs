//! Seeded properties that hold for every shipped description.

use std::cell::Cell;
use std::path::Path;
use std::sync::LazyLock;

use fastrand::Rng;
use isagen_aarch64::Aarch64;
use isagen_gen::sample::Sampler;
use isagen_gen::{Description, Options};
use isagen_hexagon::Hexagon;
use isagen_riscv::Riscv;
use isagen_runtime::tables::form::{ClassKind, Coding, Role};
use isagen_runtime::tables::program::Op;
use isagen_runtime::{
    Context, EncodeError, Inst, Isa, ModifierId, NoSymbols, Style, Symbols, Target, Value,
};
use isagen_sass::Sass;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// Each target's tables built at start-up, and the derive's.
pub static TARGETS: LazyLock<[(Description, &dyn Target); 4]> = LazyLock::new(|| {
    let load = |name: &str| {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("../descriptions")
            .join(name);
        Description::load(folder.join(name).with_extension("isa"), &Options::default()).unwrap()
    };
    [
        (load("hexagon"), &Hexagon),
        (load("riscv"), &Riscv),
        (load("sass"), &Sass),
        (load("aarch64"), &Aarch64),
    ]
});

/// A runner that tries the same `cases` inputs each time, and shrinks one that fails.
pub fn seeded(cases: u32) -> TestRunner {
    TestRunner::new(Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })
}

/// Takes every name for one symbol whose value is unknown.
pub struct AnySymbol;

impl Symbols for AnySymbol {
    fn symbol(&mut self, _: &[u8]) -> Option<Value> {
        self.here()
    }

    fn binary(&mut self, _: Op, _: Value, _: Value) -> Option<Value> {
        self.here()
    }

    fn modify(&mut self, _: ModifierId, _: Value) -> Option<Value> {
        self.here()
    }

    fn here(&mut self) -> Option<Value> {
        Some(Value::Symbol(0))
    }
}

/// The description that the derived tables of `isa` were made from.
fn description_of(isa: &Isa) -> &'static Description {
    let mut all = TARGETS.iter().map(|(description, _)| description);
    all.find(|it| it.model.settings.name == isa.features().name)
        .unwrap()
}

fn text(isa: &Isa, inst: &Inst, style: Style) -> String {
    let mut text = Vec::new();
    isa.print(inst, 0, style, &mut text);
    String::from_utf8(text).unwrap()
}

/// Calls `check` with random instances of every form that needs no other instruction beside it.
fn for_lone_instances(mut check: impl FnMut(&Isa<'static>, &Inst)) {
    for (description, derived) in &*TARGETS {
        let (mut sampler, forms) = (Sampler::new(description, 7), derived.form_tables());
        for (id, form) in description.model.forms() {
            let needs_producer = forms
                .fields(id)
                .any(|field| field.coding == Coding::Produced);
            if form.encoding.is_none()
                || form.space.0 != 0
                || form.role == Role::Prefixed
                || needs_producer
            {
                continue;
            }
            let cpus =
                description.cpus_for(&description.model.features.conditions[form.needs.index()]);
            sampler.favour(&[id]);
            let mut checked = 0;
            for cpu in cpus.iter().cycle().take(24) {
                if let Some(inst) = sampler.inst(cpu, id) {
                    check(&Isa::on(*derived, *cpu), &inst);
                    checked += 1;
                }
            }
            assert!(checked > 0, "no operands fit {}", form.name);
        }
    }
}

#[test]
fn random_operands_survive_printing_and_matching() {
    for_lone_instances(|isa, inst| {
        let line = text(isa, inst, Style::Source);
        let matched = isa
            .parse(&line)
            .unwrap_or_else(|error| panic!("{line}: {error}"));
        let name = isa.info().form_name(inst.form);
        if matched.form == inst.form {
            assert_eq!(*matched, *inst, "{name}: {line}");
            return;
        }
        // Another form has the line: one that wins over this one, or that spells a number out.
        let winners = &description_of(isa).lines.winners[inst.form.index()];
        assert!(
            winners.contains(&matched.form) || matched.to_string() == line,
            "{name} came back as {}: {line}",
            matched.name()
        );
    });
}

#[test]
fn random_operands_survive_encoding_and_decoding() {
    for_lone_instances(|isa, inst| {
        let (line, context) = (text(isa, inst, Style::Source), Context::at(0));
        let word = isa
            .encode(inst, &context)
            .unwrap_or_else(|error| panic!("{line}: {error}"));
        let decoded = isa
            .decode_word(&word, &context)
            .unwrap_or_else(|| panic!("{line}: {word:?}"));
        let decoded = isa.bind(decoded).to_inst();
        if decoded.form == inst.form {
            assert_eq!(decoded, *inst, "{line}");
        } else {
            // A narrower form has won, and has to stand for the same bits.
            assert_eq!(isa.encode(&decoded, &context), Ok(word), "{line}");
        }
    });
}

#[test]
fn layouts_and_alias_patterns_agree_with_reading_and_rewriting_each_operand() {
    let cpus: [(&dyn Target, _); 4] = [
        (&Riscv, "rv64gc"),
        (&Riscv, "rv32imc"),
        (&Hexagon, ""),
        (&Aarch64, "armv8.2-a"),
    ];
    for (target, cpu) in cpus {
        let (isa, mut random) = (Isa::new(target, cpu).unwrap(), Rng::with_seed(5));
        // Aliases stand for words with many zeros.
        let sparse = (0..60_000).map(|_| {
            let [low, high, holes] = [(); 3].map(|()| random.u64(..));
            (low & (high | 0xc07f) & (holes | 0xf0ff) | 3) as u32
        });
        let mut compared = 0;
        for word in (0..1 << 16).chain(sparse) {
            for found in isa.decode_all(&word.to_le_bytes(), 64).take(2).flatten() {
                let values =
                    Vec::from_iter((0..found.operands().len()).map(|it| found.operand(it)));
                assert_eq!(
                    Vec::from_iter(found.operands().map(|it| it.value)),
                    values,
                    "{word:#x}"
                );
                assert_eq!(
                    found.operands().fold(0, |all, it| all ^ it.value),
                    values.iter().fold(0, |all, it| all ^ it)
                );
                let mut rewritten = Vec::new();
                isa.print(
                    &Inst::new(found.form, &values),
                    found.context.address,
                    Style::Listing,
                    &mut rewritten,
                );
                assert_eq!(found.to_string().as_bytes(), rewritten, "{word:#x}");
                compared += 1;
            }
        }
        assert!(compared > 20_000, "{compared} on {cpu}");
    }
}

#[test]
fn random_bytes_decode_alike_from_static_and_loaded_tables() {
    for (description, derived) in &*TARGETS {
        let mut bytes = vec![0; 319_999];
        Rng::with_seed(11).fill(&mut bytes);
        for cpu in description.model.features.cpus.keys().step_by(2) {
            let listing = |target: &dyn Target| {
                let isa = Isa::new(target, cpu).unwrap();
                let lines = isa
                    .decode_all(&bytes, u64::MAX - 64)
                    .map(|found| match found {
                        Ok(inst) => format!(
                            "{inst} {:?} {:?} {}",
                            inst.flow(),
                            inst.target(),
                            inst.reads().count()
                        ),
                        Err(unknown) => unknown.to_string(),
                    });
                lines.collect::<Vec<_>>()
            };
            assert!(listing(description) == listing(*derived), "{cpu}");
        }
    }
}

#[test]
fn damaged_lines_match_or_get_an_error_within_the_line() {
    const PIECES: [&str; 16] = [
        "(",
        ")",
        ",",
        "#",
        "##",
        "-",
        ".",
        ":",
        " ",
        "0x",
        "99999999999999999999",
        "é",
        "\0",
        "'",
        "%lo(",
        "1f",
    ];
    let mut lines = Vec::new();
    for_lone_instances(|isa, inst| lines.push((*isa, text(isa, inst, Style::Source))));
    let (damage, refused) = (
        (
            0..lines.len(),
            any::<Index>(),
            0..4usize,
            select(&PIECES[..]),
        ),
        Cell::new(0),
    );
    let encoded = Cell::new(0);
    let result = seeded(12_000).run(&damage, |(index, start, len, piece)| {
        let (isa, mut line) = (lines[index].0, lines[index].1.clone().into_bytes());
        let start = start.index(line.len() + 1);
        line.splice(start..line.len().min(start + len), piece.bytes());
        let (space, mut matched) = (Default::default(), Inst::default());
        if isa.match_into(space, &line, &mut NoSymbols, &mut matched) {
            // Whatever matched prints as a line that matches again.
            let again = text(&isa, &matched, Style::Source);
            prop_assert!(
                isa.parse(&again).is_ok(),
                "{}: {again}",
                line.escape_ascii()
            );
            // What matches has a word that decodes, unless it is an alias, needs a prefix, or has
            // an absolute target, whose reach depends on the instruction's address.
            let model = &description_of(&isa).model;
            let form = model.form(matched.form);
            match isa.encode(&matched, &Context::at(0)) {
                Ok(word) => {
                    prop_assert!(isa.decode_word(&word, &Context::at(0)).is_some(), "{again}");
                    encoded.set(encoded.get() + 1);
                }
                Err(EncodeError::Alias) => prop_assert!(form.encoding.is_none(), "{again}"),
                Err(EncodeError::Operand(index, _)) => {
                    let is_target = model.operand_class(form, index).kind == ClassKind::Address;
                    prop_assert!(is_target || form.extended == Some(index), "{again}");
                }
                Err(error) => prop_assert_eq!(error, EncodeError::Prefix, "{}", again),
            }
        } else {
            let mismatch = isa.mismatch(space, &line, &mut NoSymbols);
            prop_assert!(mismatch.offset + mismatch.len <= line.len(), "{mismatch}");
            prop_assert!(!mismatch.cause.to_string().is_empty());
            refused.set(refused.get() + 1);
        }
        Ok(())
    });
    result.unwrap();
    assert!(
        refused.get() > 1000 && encoded.get() > 300,
        "{refused:?} {encoded:?}"
    );
}

#[test]
fn damaged_descriptions_load_or_get_located_errors() {
    let words = Vec::from_iter(
        crate::engines::TEXT.split_inclusive([' ', '{', '}', '(', ')', '"', ',', '\n']),
    );
    let pieces =
        prop_oneof![3 => select(&["", "0 ", "99999999999 "][..]), 1 => select(words.clone())];
    let refused = Cell::new(0);
    let result = seeded(1500).run(&(0..words.len(), pieces), |(index, piece)| {
        let mut damaged = words.clone();
        damaged[index] = piece;
        match Description::parse("damaged.isa", &damaged.concat(), &Options::default()) {
            Ok(description) => prop_assert!(
                description
                    .to_rust_file()
                    .to_string()
                    .contains("pub enum Opcode")
            ),
            Err(failure) => {
                prop_assert!(
                    failure.to_string().contains("--> damaged.isa:"),
                    "{failure}"
                );
                refused.set(refused.get() + 1);
            }
        }
        Ok(())
    });
    result.unwrap();
    assert!(refused.get() > 300);
}
