//! An alias has the facts of what it means.

use std::collections::BTreeSet;

use isagen_gen::model::Operand;
use isagen_gen::sample::Sampler;
use isagen_gen::{Description, Options};
use isagen_hexagon::Hexagon;
use isagen_riscv::Riscv;
use isagen_riscv::riscv::{build, class};
use isagen_runtime::tables::form::{Access, ClassKind, Coding};
use isagen_runtime::tables::program::Op;
use isagen_runtime::{AttributeId, Flow, Inst, Isa, ModifierId, Register, SpaceId};
use isagen_runtime::{Symbols, Value};

use crate::properties::TARGETS;

/// Takes the name `x`, and all that is made of it, for one unknown value.
struct X;

impl Symbols for X {
    fn symbol(&mut self, name: &[u8]) -> Option<Value> {
        self.here().filter(|_| name == b"x")
    }

    fn binary(&mut self, _: Op, _: Value, _: Value) -> Option<Value> {
        self.here()
    }

    fn modify(&mut self, _: ModifierId, _: Value) -> Option<Value> {
        self.here()
    }

    fn here(&mut self) -> Option<Value> {
        Some(Value::Symbol(7))
    }
}

/// The facts of `inst` on one line.
fn facts(isa: &Isa, inst: &Inst) -> String {
    let names = |registers: Vec<Register>| {
        Vec::from_iter(registers.into_iter().map(|it| isa.info().register_name(it))).join(" ")
    };
    let inst = isa.bind(*inst);
    let (reads, writes) = (
        names(inst.reads().collect()),
        names(inst.writes().collect()),
    );
    let target = inst
        .target()
        .map_or(String::new(), |it| format!(" to {it}"));
    format!(
        "{:?}{target} {:?} [{reads}] [{writes}]",
        inst.flow(),
        inst.memory()
    )
}

fn facts_of_line(isa: &Isa, line: &str) -> String {
    let mut inst = Inst::default();
    assert!(
        isa.match_into(SpaceId::MAIN, line.as_bytes(), &mut X, &mut inst),
        "{line}"
    );
    facts(isa, &inst)
}

#[test]
fn riscvs_pseudo_instructions_do_what_the_manual_says() {
    let isa = Riscv::cpu("rv64gc").unwrap();
    for (line, expected) in [
        ("ret", "Return None [ra] []"),
        ("jr ra", "Return None [ra] []"),
        ("jr a0", "Jump None [a0] []"),
        ("jalr a0", "Call None [a0] [ra]"),
        ("j 8", "Jump to 8 None [] []"),
        ("bgt a0, a1, 12", "Branch to 12 None [a1 a0] []"),
        ("call x", "Call None [] [ra]"),
        ("tail x", "Jump None [] [t1]"),
        ("lw a0, (a1)", "Next Load [a1] [a0]"),
        ("lw a0, x", "Next Load [] [a0]"),
        ("sw a0, x, t0", "Next Store [a0] [t0]"),
        ("fld fa0, x, t0", "Next Load [] [t0 fa0]"),
        ("li a0, 0x123456789abcdef", "Next None [] [a0]"),
        ("sext.b a0, a0", "Next None [a0] [a0]"),
        ("la a0, x", "Next None [] [a0]"),
        ("nop", "Next None [] []"),
    ] {
        assert_eq!(facts_of_line(&isa.erased(), line), expected, "{line}");
    }
    let pic = isa.with_features("+pic").unwrap();
    assert_eq!(
        facts_of_line(&pic.erased(), "la a0, x"),
        "Next Load [] [a0]"
    );
    assert_eq!(facts(&isa.erased(), &build::ret()), "Return None [ra] []");
}

#[test]
fn hexagons_aliases_do_what_the_manual_says() {
    let isa = Hexagon::cpu("").unwrap();
    for (line, expected) in [
        ("r0 = memw(r1)", "Next Load [r1] [r0]"),
        ("if (p0) jump 16", "Branch to 16 None [p0] []"),
        ("r1:0 = r3:2", "Next None [r3 r2] [r1_0]"),
    ] {
        assert_eq!(facts_of_line(&isa.erased(), line), expected, "{line}");
    }
    assert_eq!(isa.parse("dealloc_return").unwrap().flow(), Flow::Return);
}

#[test]
fn an_alias_keeps_its_facts_with_virtual_registers_and_on_a_cpu_that_lacks_it() {
    let isa = Riscv::cpu("rv64gc").unwrap();
    let mut jump = build::jr(class::Gpr::from_code(10).unwrap());
    jump.set(0, Value::Symbol(3));
    assert_eq!(isa.flow(&jump), Flow::Jump);

    let load = isa.parse("ld a0, (a1)").unwrap().to_inst();
    let narrow = Riscv::cpu("rv32i").unwrap();
    assert_eq!(facts(&narrow.erased(), &load), "Next Load [a1] [a0]");
}

#[test]
fn the_facts_of_several_instructions_add_up() {
    let text = r#"
        isa toy { word = 16 }
        registers R: 8 = r0..r3
        class near = signed 6 scale 2 relative
        inst SKIP { syntax "skip {s: R}",             bits 0000 0000 0000 00ss, flow = branch }
        inst GO   { syntax "go {t: near}",            bits 0001 0000 00tt tttt, flow = jump }
        inst LD   { syntax "ld {out d: R}, {s: R}",   bits 0010 0000 0000 ddss, memory = load }
        inst ST   { syntax "st {v: R}, {s: R}",       bits 0011 0000 0000 vvss, memory = store }
        alias COPY  { syntax "copy {a: R}, {b: R}",   means { LD(r3, a), ST(r3, b) } }
        alias MAYBE { syntax "maybe {a: R}",          means { SKIP(a), LD(r3, a), ST(r3, a) } }
        alias FAR   { syntax "far {a: R}, {t: near}", means { SKIP(a), GO(t) } }
        alias EXIT  { syntax "exit",                  means GO(0), flow = stop, reads r0 }
        alias GET   { syntax "get {d: R}",            means LD(d, r0) }
    "#;
    let toy = Description::parse("toy.isa", text, &Options::default()).unwrap();
    let isa = Isa::new(&toy, "").unwrap().erased();
    for (line, expected) in [
        ("copy r0, r1", "Next Both [r0 r1] [r3]"),
        ("copy r0, r3", "Next Both [r0] [r3]"),
        ("maybe r1", "Branch Both [r1 r3] [r3]"),
        ("far r1, 8", "Branch to 10 None [r1] []"),
        ("exit", "Stop to 0 None [r0] []"),
        ("get r2", "Next Load [r0] [r2]"),
    ] {
        assert_eq!(facts_of_line(&isa, line), expected, "{line}");
    }
    let get = isa.parse("get r2").unwrap();
    assert_eq!(get.operands().next().unwrap().access, Access::Out);
}

/// Compares `alias` with `meant`, the instructions with bits that it expands to.
fn compare(isa: &Isa, alias: &Inst, meant: &[Inst]) {
    let (info, name) = (isa.info(), format!("{:?}", isa.bind(*alias)));
    for attribute in (0..info.attributes.len() as u16).map(AttributeId) {
        let mut values = meant.iter().map(|it| isa.attribute(it, attribute));
        let first = values.find(|&it| it != 0).unwrap_or(0);
        assert!(
            values.all(|it| it == 0),
            "{name} needs a rule for adding up"
        );
        assert_eq!(
            isa.attribute(alias, attribute),
            first,
            "{name}: {attribute:?}"
        );
    }
    let (mut reads, mut writes) = (BTreeSet::new(), BTreeSet::new());
    for inst in meant {
        reads.extend(isa.reads(inst).filter(|it| !writes.contains(it)));
        writes.extend(isa.writes(inst));
    }
    assert_eq!(BTreeSet::from_iter(isa.reads(alias)), reads, "{name}");
    assert_eq!(BTreeSet::from_iter(isa.writes(alias)), writes, "{name}");
    let target = meant.iter().find_map(|it| isa.branch_target(it, 0x1000));
    assert_eq!(isa.branch_target(alias, 0x1000), target, "{name}");
    if let [only] = meant {
        assert_eq!(facts(isa, alias), facts(isa, only), "{name}");
    }

    // The operands' accesses and the implicit registers show every write, and invent no read.
    let units = |all: &mut dyn Iterator<Item = Register>| {
        BTreeSet::from_iter(all.flat_map(|it| info.units(it)))
    };
    let operands = |unused: Access| {
        let (forms, mut registers) = (isa.forms(), Vec::new());
        for (operand, field) in isa.bind(*alias).operands().zip(forms.fields(alias.form)) {
            if let Some(first) = operand.register().filter(|_| operand.access != unused) {
                let span = 0..forms.span(isa.cpu(), alias, field) as u16;
                registers.extend(span.map(|it| Register(first.0 + it)));
            }
        }
        let registers = registers.into_iter();
        registers.filter(|it| info.registers[it.index()].constant.is_none())
    };
    let stated = units(&mut operands(Access::In).chain(info.implicit_writes(alias.form)));
    assert_eq!(stated, units(&mut writes.into_iter()), "{name}");
    let stated = units(&mut operands(Access::Out).chain(info.implicit_reads(alias.form)));
    let named = Vec::from_iter(isa.bind(*alias).operands().filter_map(|it| it.register()));
    if BTreeSet::from_iter(&named).len() == named.len() {
        assert!(stated.is_subset(&units(&mut reads.into_iter())), "{name}");
    }
}

#[test]
fn every_shipped_alias_has_the_facts_of_its_expansion() {
    let mut aliases = 0;
    for (description, derived) in &*TARGETS {
        let (model, mut sampler) = (&description.model, Sampler::new(description, 13));
        for (id, form) in model.forms().filter(|it| it.1.encoding.is_none()) {
            // A CPU for the alias together with each form that it names, and every named CPU.
            let (features, calls) = (
                &model.features,
                form.meanings.iter().flat_map(|it| &it.calls),
            );
            let needs = calls.map(|call| features.both(form.needs, model.form(call.0).needs));
            let mut cpus = Vec::from_iter(needs.flat_map(|it| description.cpus_for(&it)));
            let named = features
                .cpus
                .keys()
                .filter_map(|it| Isa::new(*derived, it).ok());
            cpus.extend(named.map(|it| *it.cpu()));
            let mut compared = 0;
            let rounds = cpus.iter().flat_map(|it| [it; 4]).cycle().enumerate();
            for (round, cpu) in rounds.take(400 * cpus.len()) {
                // Few values suit some aliases, so those get more rounds, near their own constants.
                let is_extra = round >= 4 * cpus.len();
                if is_extra && compared > 0 {
                    break;
                }
                sampler.favour(is_extra.then_some(id).as_slice());
                let (isa, forms) = (Isa::on(*derived, *cpu), derived.form_tables());
                let mut alias = sampler.inst(cpu, id).unwrap_or_else(|| {
                    // It takes only symbols or a few floats, which the sampler does not make.
                    let plain = |it: &Operand| match model.class(it.class) {
                        class if class.kind == ClassKind::Float => 1f64.to_bits() as i64,
                        class => class.entries.last().map_or(0, |it| it.value.into()),
                    };
                    let value = |it: &Operand| it.default.unwrap_or_else(|| plain(it));
                    Inst::new(id, &Vec::from_iter(form.operands.iter().map(value)))
                });
                for (operand, field) in forms.fields(id).enumerate() {
                    let is_free = field.coding != Coding::Fixed && !forms.class(field).known;
                    let is_last = operand + 1 == form.operands.len();
                    let is_chosen = round % 4 == 0 || round % 4 == 1 && is_last;
                    if is_chosen && is_free && field.kind != ClassKind::Registers {
                        alias.set(operand, Value::Symbol(1));
                    }
                }
                let mut meant = Vec::new();
                if isa
                    .expand(&alias, &mut X, &mut |it| meant.push(*it))
                    .is_ok()
                {
                    compare(&isa, &alias, &meant);
                    compared += 1;
                }
            }
            assert!(compared > 0, "no instance of {} expands", form.name);
            aliases += 1;
        }
    }
    assert!(aliases > 600, "{aliases}");
}
