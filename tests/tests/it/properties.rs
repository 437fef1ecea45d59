//! Seeded properties that hold for every shipped description.

use std::path::Path;
use std::sync::LazyLock;

use isagen_gen::emit::Item;
use isagen_gen::sample::Sampler;
use isagen_gen::{Description, Options};
use isagen_hexagon::Hexagon;
use isagen_riscv::Riscv;
use isagen_runtime::tables::form::{Coding, Role};
use isagen_runtime::{Context, Inst, Isa, NoSymbols, Style, Target};
use isagen_sass::Sass;

/// Each target's tables built at start-up, and the derive's.
pub static TARGETS: LazyLock<[(Description, &dyn Target); 3]> = LazyLock::new(|| {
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
    ]
});

fn text(isa: &Isa, inst: &Inst, style: Style) -> String {
    let mut text = Vec::new();
    isa.print(inst, 0, style, &mut text);
    String::from_utf8(text).unwrap()
}

/// Calls `check` with random instances of every form that needs no other instruction beside it.
fn for_lone_instances(mut check: impl FnMut(&Isa, &Inst)) {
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
        let rank = |inst: &Inst| isa.target().match_tables().rows[inst.form.index()].rank;
        let name = isa.info().form_name(inst.form);
        if matched.form == inst.form {
            assert_eq!(*matched, *inst, "{name}: {line}");
        } else if rank(&matched) >= rank(inst) {
            // Spelling a number out wins over an operand, and then has to say the same.
            assert_eq!(
                matched.to_string(),
                line,
                "{name} came back as {}",
                matched.name()
            );
        }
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
fn layouts_and_guises_agree_with_reading_and_rewriting_each_operand() {
    let cpus: [(&dyn Target, _); 3] = [(&Riscv, "rv64gc"), (&Riscv, "rv32imc"), (&Hexagon, "")];
    for (target, cpu) in cpus {
        let (isa, mut sampler) = (
            Isa::new(target, cpu).unwrap(),
            Sampler::new(&TARGETS[1].0, 5),
        );
        // Aliases stand for words with many zeros.
        let sparse = (0..60_000).map(|_| {
            let [low, high, holes] = [(); 3].map(|()| sampler.bits());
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
        let mut sampler = Sampler::new(description, 11);
        let bytes: Vec<_> = (0..40_000)
            .flat_map(|_| sampler.bits().to_le_bytes())
            .skip(1)
            .collect();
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
    let (mut sampler, mut refused) = (Sampler::new(&TARGETS[0].0, 13), 0);
    for_lone_instances(|isa, inst| {
        if !sampler.bits().is_multiple_of(8) {
            return;
        }
        let mut line = text(isa, inst, Style::Source).into_bytes();
        let mut below = |count: usize| sampler.bits() as usize % count;
        let start = below(line.len() + 1);
        let end = line.len().min(start + below(4));
        line.splice(start..end, PIECES[below(PIECES.len())].bytes());
        let (space, mut matched) = (Default::default(), Inst::default());
        if isa.match_into(space, &line, &mut NoSymbols, &mut matched) {
            _ = isa.encode_alone(&matched, 0);
        } else {
            let mismatch = isa.mismatch(space, &line, &mut NoSymbols);
            assert!(mismatch.offset + mismatch.len <= line.len(), "{mismatch}");
            assert!(!mismatch.cause.to_string().is_empty());
            refused += 1;
        }
    });
    assert!(refused > 1000);
}

/// The definitions of all files of `description`, each with its lines, and without includes.
fn definitions(description: &Description) -> Vec<Vec<&str>> {
    let own = description
        .sources
        .files
        .iter()
        .filter(|file| file.location.shipped.is_none());
    let (mut definitions, mut documented) = (Vec::<Vec<_>>::new(), false);
    for line in own
        .flat_map(|file| file.text.lines())
        .filter(|line| !line.starts_with("include \""))
    {
        let starts = line.starts_with(char::is_alphabetic) || line.starts_with("///");
        if starts && !documented || definitions.is_empty() {
            definitions.push(Vec::new());
        }
        documented = line.starts_with("///");
        definitions.last_mut().unwrap().push(line);
    }
    definitions
}

#[test]
fn shuffling_definitions_and_rows_changes_no_table() {
    let item = Item {
        name: "Target",
        visibility: "",
    };
    for (description, _) in &*TARGETS {
        let (mut sampler, mut definitions) =
            (Sampler::new(description, 17), definitions(description));
        definitions.sort_by_cached_key(|_| sampler.bits());
        let is_row = |line: &str| line.trim_start().starts_with("inst ") && line.ends_with('}');
        for lines in &mut definitions {
            for rows in lines
                .chunk_by_mut(|a, b| is_row(a) == is_row(b))
                .filter(|rows| is_row(rows[0]))
            {
                // The first may have a doc comment.
                rows[1..].sort_by_cached_key(|_| sampler.bits());
            }
        }
        let shuffled = Description::parse(
            "all.isa",
            &definitions.concat().join("\n"),
            &Options::default(),
        );
        let [before, after] = [description, &shuffled.unwrap()].map(|it| it.to_rust(item));
        let differing = before.lines().zip(after.lines()).find(|(a, b)| a != b);
        let start = |line: &str| line.chars().take(200).collect::<String>();
        assert_eq!(
            differing.map(|(a, b)| (start(a), start(b))),
            None,
            "{description:?}"
        );
        assert_eq!(before.len(), after.len());
    }
}

#[test]
fn damaged_descriptions_load_or_get_located_errors() {
    let text = include_str!("../../descriptions/engines.isa");
    let words: Vec<_> = text
        .split_inclusive([' ', '{', '}', '(', ')', '"', ',', '\n'])
        .collect();
    let (mut sampler, mut refused) = (Sampler::new(&TARGETS[1].0, 19), 0);
    for _ in 0..1500 {
        let mut damaged = words.clone();
        let [to, from] = [(); 2].map(|()| sampler.bits() as usize % words.len());
        damaged[to] = ["", words[from], "0 ", "99999999999 "][sampler.bits() as usize % 4];
        match Description::parse("damaged.isa", &damaged.concat(), &Options::default()) {
            Ok(description) => assert!(description.to_rust_file().contains("pub enum Opcode")),
            Err(failure) => {
                assert!(
                    failure.to_string().contains("--> damaged.isa:"),
                    "{failure}"
                );
                refused += 1;
            }
        }
    }
    assert!(refused > 300);
}
