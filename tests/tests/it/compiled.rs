//! Compiled codecs against the tables.

use std::collections::BTreeSet;

use fastrand::Rng;
use isagen_aarch64::{Aarch64, aarch64};
use isagen_asm::{Assembler, CodeBuffer};
use isagen_gen::Description;
use isagen_gen::model::{Encoding, Operand};
use isagen_gen::sample::Sampler;
use isagen_hexagon::{Hexagon, hexagon};
use isagen_riscv::{Riscv, riscv};
use isagen_runtime::packet::DecodedPacket;
use isagen_runtime::{
    ClassKind, Context, Cpu, Decoded, FormId, Inst, Instruction, Isa, Target, Word,
};
use isagen_sass::{Sass, sass};

use crate::derive::{Engines, engines};
use crate::properties::TARGETS;

#[derive(isagen_derive::InstrTable)]
#[isa(path = "../examples/mos6502.isa", compiled)]
struct Mos6502;

#[derive(isagen_derive::InstrTable)]
#[isa(path = "../examples/thumb.isa", compiled, run)]
struct Thumb;

#[derive(isagen_derive::InstrTable)]
#[isa(path = "../examples/pdp8.isa", compiled, run)]
struct Pdp8;

/// A target's `Instr::of`, `Instr::long` and `Instr::decode`, each giving an `Inst`.
struct Decoders<T: Target + 'static> {
    of: fn(&Instruction<'_, T, Decoded>) -> [Inst; 2],
    decode: Option<Decode<T>>,
}

type Decode<T> = fn(&Isa<'static, T>, &[u8]) -> Option<(Inst, usize)>;

macro_rules! decoders {
    ($module:ident $(, $decode:ident)?) => {
        Decoders {
            of: |found| [$module::Instr::of(found).into(), $module::Instr::long(found).into()],
            decode: None$(.or(Some((|isa, bytes| {
                let (instr, len) = $module::Instr::$decode(isa, bytes, ADDRESS)?;
                Some((instr.into(), len))
            }) as Decode<_>)))?,
        }
    };
}

const ADDRESS: u64 = 0x1230;

fn load(path: &str) -> Description {
    let path = format!("{}/{path}", env!("CARGO_MANIFEST_DIR"));
    Description::load(path, &Default::default()).unwrap()
}

/// Every CPU that some form asks for.
fn cpus(description: &Description) -> Vec<Cpu> {
    let conditions = description.model.features.conditions.iter();
    let mut cpus = Vec::from_iter(conditions.flat_map(|it| description.cpus_for(it)));
    cpus.sort_by_key(Cpu::features);
    cpus.dedup();
    cpus
}

/// A whole word of each form that stands alone, since seeded bits meet few forms' `where`s.
fn sampled_words(description: &Description) -> impl Iterator<Item = Encoding> {
    let (model, mut sampler) = (&description.model, Sampler::new(description, 1));
    let main = model.forms().filter(|(_, it)| it.space.0 == 0);
    main.filter_map(move |(id, form)| {
        let cpu = *description
            .cpus_for(&model.features.conditions[form.needs.index()])
            .first()?;
        let word = Isa::on(description, cpu).encode(&sampler.inst(&cpu, id)?, &Context::at(0));
        let (value, mask) = (word.ok()?.bits(), u128::MAX);
        Some(Encoding {
            value,
            mask,
            ..form.encoding?
        })
    })
}

/// Decodes `count` words both ways. Each is a form's fixed bits with seeded ones between them, and
/// now and then a flipped bit or nothing but seeded bits. Gives the forms that never came up.
fn unseen_forms<T: Target>(
    target: &'static T,
    description: &Description,
    count: usize,
    decoders: Decoders<T>,
) -> Vec<String> {
    let (model, mut rng) = (&description.model, Rng::with_seed(1));
    let main = model.forms.iter().filter(|it| it.space.0 == 0);
    let mut encodings = Vec::from_iter(main.filter_map(|it| it.encoding));
    encodings.extend(sampled_words(description));
    let isas = Vec::from_iter(
        cpus(description)
            .into_iter()
            .map(|cpu| Isa::on(target, cpu)),
    );
    let (mut seen, mut packet) = (vec![false; model.forms.len()], DecodedPacket::default());
    let (mut bytes, mut words) = (Vec::new(), 0);
    while words < count {
        let isa = rng.choice(&isas).unwrap();
        bytes.clear();
        for _ in 0..if decoders.decode.is_some() { 1 } else { 3 } {
            let encoding = rng.choice(&encodings).unwrap();
            let (free, sparse) = (rng.u128(..), rng.u128(..) & rng.u128(..) & rng.u128(..));
            let free = [free, sparse, !sparse][rng.usize(..3)];
            let bits = match (
                rng.u8(..8),
                encoding.value & encoding.mask | free & !encoding.mask,
            ) {
                (0, _) => free,
                (1, bits) => bits ^ 1 << rng.u8(..encoding.width),
                (_, bits) => bits,
            };
            let bits = bits & u128::MAX >> (128 - encoding.width);
            bytes.extend_from_slice(&Word::new(
                bits,
                encoding.width.div_ceil(8),
                model.settings.big_endian,
            ));
            words += 1;
        }
        let mut context = Context::at(ADDRESS);
        context.prefix = (decoders.decode.is_none() && rng.bool()).then(|| rng.u32(..) << 6);
        let alone = isa.decode_word(&bytes, &context);
        let mut found = Vec::from_iter(alone);
        if let Some(decode) = decoders.decode {
            let expected = alone.map(|it| (isa.bind(it).to_inst(), it.len.into()));
            assert_eq!(decode(isa, &bytes), expected, "{bytes:02x?}");
        } else if isa.decode_packet(&bytes, ADDRESS, &mut packet) {
            found.extend(packet.insts());
        }
        for found in found.iter().map(|&it| isa.bind(it)) {
            assert_eq!(
                (decoders.of)(&found),
                [found.to_inst(), *found.long()],
                "{found:?}"
            );
            seen[found.form.index()] = true;
        }
    }
    let unseen = model
        .forms
        .iter()
        .zip(seen)
        .filter(|(form, seen)| form.encoding.is_some() && !seen);
    unseen.map(|it| it.0.name.clone()).collect()
}

const NONE: [&str; 0] = [];
/// Thumb's forms that take an address. Their words decode as the forms that take an offset.
const LABELLED: [&str; 2] = ["ADR.label", "LDRpc.label"];

#[test]
fn hexagon_decodes_ten_million_words_as_its_tables_do() {
    assert_eq!(
        unseen_forms(&Hexagon, &TARGETS[0].0, 10_000_000, decoders!(hexagon)),
        NONE
    );
}

#[test]
fn riscv_decodes_ten_million_words_as_its_tables_do() {
    assert_eq!(
        unseen_forms(&Riscv, &TARGETS[1].0, 10_000_000, decoders!(riscv, decode)),
        NONE
    );
}

#[test]
fn aarch64_decodes_ten_million_words_as_its_tables_do() {
    assert_eq!(
        unseen_forms(
            &Aarch64,
            &TARGETS[3].0,
            10_000_000,
            decoders!(aarch64, decode)
        ),
        NONE
    );
}

#[test]
fn sass_decodes_ten_million_words_as_its_tables_do() {
    assert_eq!(
        unseen_forms(&Sass, &TARGETS[2].0, 10_000_000, decoders!(sass, decode)),
        NONE
    );
}

#[test]
fn big_endian_and_byte_coded_machines_decode_as_their_tables_do() {
    let (engines, mos6502) = (
        load("descriptions/engines.isa"),
        load("../examples/mos6502.isa"),
    );
    assert_eq!(
        unseen_forms(&Engines, &engines, 100_000, decoders!(engines, decode)),
        NONE
    );
    assert_eq!(
        unseen_forms(&Mos6502, &mos6502, 100_000, decoders!(mos6502, decode)),
        NONE
    );
}

#[test]
fn swapped_words_and_wide_cells_decode_as_their_tables_do() {
    let (thumb, pdp8) = (load("../examples/thumb.isa"), load("../examples/pdp8.isa"));
    assert_eq!(
        unseen_forms(&Thumb, &thumb, 300_000, decoders!(thumb, decode)),
        LABELLED
    );
    // A word on the first page decodes as the form with a `z`.
    let unseen = unseen_forms(&Pdp8, &pdp8, 100_000, decoders!(pdp8, decode));
    assert!(unseen.iter().all(|it| it.ends_with(".zero")), "{unseen:?}");
}

/// Holds `encode`, which takes the operands with no default, against an assembler that has only
/// tables, on `count` instances of each form. Gives the forms for which it left good operands to them.
fn declined_forms(
    description: &Description,
    count: usize,
    encode: impl Fn(&Cpu, FormId, &[i64]) -> Option<Word>,
) -> BTreeSet<&str> {
    let (mut sampler, mut rng, mut declined) = (
        Sampler::new(description, 3),
        Rng::with_seed(2),
        BTreeSet::new(),
    );
    for cpu in cpus(description) {
        let mut code = CodeBuffer::new(Isa::on(description as &dyn Target, cpu), 0);
        for (id, form) in (0..count).flat_map(|_| description.model.forms()) {
            let (mut inst, required) = (
                description.form_tables().blank(id),
                Vec::from_iter(form.required()),
            );
            let sample = sampler.inst(&cpu, id).unwrap_or(inst);
            for &operand in &required {
                // Shorter forms ask for small numbers, for certain registers, and for equal ones.
                inst.values[operand] = match rng.u8(..10) {
                    0 | 1 => inst.values[required[0]],
                    2 => rng.i64(-40..70),
                    3 => rng.i64(-70..70) << rng.u8(..4),
                    4 if rng.bool() => rng.i64(..) >> rng.u8(..64) << rng.u8(..20),
                    _ => sample.values[operand],
                };
            }
            let values = Vec::from_iter(required.iter().map(|&it| inst.values[it]));
            let pushed = code.push(inst);
            let expected = code
                .finish_in_place()
                .ok()
                .filter(|_| pushed.is_ok())
                .map(|it| &it.bytes[..]);
            match encode(&cpu, id, &values) {
                Some(word) => assert_eq!(Some(&word[..]), expected, "{} {values:?}", form.name),
                None if expected.is_some() && cpu.satisfies(form.needs) => {
                    _ = declined.insert(&*form.name)
                }
                None => {}
            }
        }
    }
    declined
}

#[test]
fn riscv_encodes_as_its_tables_do_and_leaves_them_only_addresses_and_long_constants() {
    let declined = declined_forms(&TARGETS[1].0, 40, |cpu, form, values| {
        Riscv.encode_required(cpu, form, values)
    });
    let forms = &TARGETS[1].0.model.forms;
    let takes_symbol = |name: &&str| {
        forms
            .iter()
            .any(|it| it.name == *name && TARGETS[1].0.model.template(it).contains(": symbol}"))
    };
    assert_eq!(
        Vec::from_iter(declined.into_iter().filter(|it| !takes_symbol(it))),
        ["LI"]
    );
}

#[test]
fn aarch64_encodes_as_its_tables_do_and_leaves_them_only_pools_and_modifiers() {
    let declined = declined_forms(&TARGETS[3].0, 2, |cpu, form, values| {
        Aarch64.encode_required(cpu, form, values)
    });
    let is_expected = |it: &&str| it.starts_with("LDR_value.") || it.contains("_part.");
    assert!(declined.iter().all(is_expected), "{declined:?}");
}

#[test]
fn sass_encodes_as_its_tables_do_and_leaves_them_only_addresses() {
    let declined = declined_forms(&TARGETS[2].0, 8, |cpu, form, values| {
        Sass.encode_required(cpu, form, values)
    });
    let model = &TARGETS[2].0.model;
    let is_address = |it: &Operand| model.class(it.class).kind == ClassKind::Address;
    let branches = model
        .forms
        .iter()
        .filter(|it| it.operands.iter().any(is_address));
    let branches = BTreeSet::from_iter(branches.map(|it| it.name.as_str()));
    assert_eq!(Vec::from_iter(&declined - &branches), NONE);
}

#[test]
fn a_big_endian_machine_encodes_as_its_tables_do() {
    let engines = load("descriptions/engines.isa");
    let declined = declined_forms(&engines, 500, |cpu, form, values| {
        Engines.encode_required(cpu, form, values)
    });
    assert_eq!(Vec::from_iter(declined), ["SET"]);
}

#[test]
fn swapped_words_encode_as_their_tables_do() {
    let thumb = load("../examples/thumb.isa");
    let declined = declined_forms(&thumb, 500, |cpu, form, values| {
        Thumb.encode_required(cpu, form, values)
    });
    assert_eq!(Vec::from_iter(declined), LABELLED);
}

#[test]
fn an_exact_assembler_does_not_compress_through_the_encoders() {
    let mut asm = Assembler::at(Riscv::cpu("rv64gc").unwrap().erased(), 0);
    asm.set_exact(true);
    asm.instruction(&riscv::build::nop()).unwrap();
    assert_eq!(asm.finish().unwrap().into_image(), [0x13, 0, 0, 0]);
}

#[test]
fn a_match_takes_an_instruction_apart_and_sees_a_compressed_one_as_its_long_form() {
    use riscv::reg::{A0, SP};
    let isa = Riscv::cpu("rv64gc").unwrap();
    let (instr, len) = riscv::Instr::decode_long(&isa, &[0x22, 0x65], 0).unwrap();
    assert!(
        matches!(
            instr,
            riscv::Instr::Ld {
                rd: A0,
                offset: 8,
                rs1: SP
            }
        ),
        "{instr:?}"
    );
    assert_eq!((instr.to_string(), len), ("ld a0, 8(sp)".to_owned(), 2));
    let (short, _) = riscv::Instr::decode(&isa, &[0x22, 0x65], 0).unwrap();
    assert_eq!(format!("{short:?}"), "CLdsp `c.ldsp a0, 8(sp)`");
    assert_eq!(
        (size_of::<riscv::Instr>(), size_of::<hexagon::Instr>()),
        (24, 24)
    );
}
