//! A form's `where` that reads a symbol is checked once the symbol has a value, or refused.

use isagen_asm::{Assembler, Machine, assemble};
use isagen_gen::{Description, Options};
use isagen_runtime::{Isa, Target};

const TOY: &str = r#"
    isa toy { word = 16, endian = big, address_width = 16 }
    elf { machine = 0x7777 }
    relocation R_NEAR { number = 1, relative, width = 8 }
    relocation R_BYTE { number = 2, width = 8 }
    class near = signed 8 scale 2 relative
    inst NOP  { syntax "nop",           bits 0000 0000 0000 0000 }
    inst B    { syntax "b {k: near}",   bits 0000 0001 kkkk kkkk, flow = jump }
    inst SKIP { syntax "skip {k: near}", bits 0000 0010 kkkk kkkk, flow = jump, where k > 0 }
    inst ODD  { syntax "odd {i: u8}",   bits 0000 0011 iiii iiii, where (i & 1) == 1 }
    inst ANY  { syntax "any {i: u8}",   bits 0000 0100 iiii iiii, where symbolic(i) || i != 7 }
    alias LOOP { syntax "loop {k: near}", where k < 0, means B(k) }
"#;

/// The code of the object that `text` makes, or its first error after the line's number.
fn outcome(machine: Machine, text: &str) -> Result<Vec<u8>, String> {
    match assemble(Assembler::new(machine), text) {
        Ok(mut object) => Ok(object.sections.swap_remove(0).data),
        Err(error) => {
            let first = &error.diagnostics()[0];
            Err(format!("{}: {}", first.excerpts[0].line, first.message))
        }
    }
}

fn on_toy(text: &str) -> Result<Vec<u8>, String> {
    let toy = Description::parse("toy.isa", TOY, &Options::default()).unwrap();
    outcome(Isa::new(&toy as &dyn Target, "").unwrap().into(), text)
}

#[track_caller]
fn assert_refused(outcome: Result<Vec<u8>, String>, start: &str, condition: &str) {
    let error = outcome.unwrap_err();
    assert!(
        error.starts_with(start) && error.contains(condition),
        "{error}"
    );
}

#[test]
fn a_condition_on_a_branch_target_is_checked_against_its_distance() {
    assert_eq!(
        on_toy("nop\n1: nop\nloop 1b"),
        Ok(vec![0, 0, 0, 0, 1, 0xff])
    );
    assert_eq!(on_toy("nop\nskip 1f\n1:"), Ok(vec![0, 0, 2, 1]));
    let broken = "2: a symbol here turns out";
    assert_refused(on_toy("nop\nloop 1f\n1:"), broken, "`k < 0`");
    assert_refused(on_toy("nop\n1: loop 1b"), broken, "`k < 0`");
    assert_refused(on_toy("1: nop\nskip 1b"), broken, "`k > 0`");
}

#[test]
fn a_condition_that_only_a_linker_could_check_is_refused() {
    let unknown = "2: only a linker will know";
    assert_refused(on_toy("nop\nloop outside"), unknown, "`k < 0`");
    assert_refused(on_toy("nop\nskip f\n.weak f\nf:"), unknown, "`k > 0`");
    assert_refused(on_toy("nop\nodd outside"), unknown, "== 1`");
    assert_eq!(on_toy("odd later\n.set later, 3"), Ok(vec![3, 3]));
}

#[test]
fn a_condition_that_holds_for_every_address_lets_a_linker_give_the_value() {
    assert_eq!(on_toy("any outside"), Ok(vec![4, 0]));
    super::on_hexagon(|machine| {
        let written_out = outcome(machine, "r1:0 = combine(#0,##outside)").unwrap();
        assert_eq!(outcome(machine, "r1:0 = ##outside"), Ok(written_out));
        let distance = outcome(machine, "r1:0 = ##outside@PCREL");
        assert_refused(distance, "1: only a linker will know", "i >= 0");
    });
}
