//! Registers that are the low bits of others, in steps, in analysis and in a debugger's view.

use isagen_run::analysis::{Address, Analyser, Condition, Effects};
use isagen_run::{NoHost, view};
use isagen_runtime::{Isa, Target};

use crate::{assemble, boot, describe, get, register, set};

const TOY: &str = r#"
    isa toy { word = 16 }
    registers X: 64 = x0..x2, xzr { constant xzr = 0 }
    registers W: 32 = w0..w2, wzr { low X }
    registers V: 128 = v0, v1
    registers H: 16 = h0, h1 { low V }
    gdb core { feature = "core", registers = [W, pc, h0] }

    inst NOT { syntax "not {d: W}, {s: W}", bits 0001 0000 0000 ddss, does d = ~s }
    inst LD  { syntax "ld {d: H}, {s: X}, {t: W}", bits 0010 0000 000d sstt, does d = load(s + sext(t), 16) }
    inst BN  { syntax "bn {s: W}, {t: X}", bits 0011 0000 0000 sstt, does if s[31] == 1 { pc = t } }
"#;

fn analyse(line: &str) -> Effects {
    let toy = describe(TOY);
    let mut analyser = Analyser::new(Isa::new(&toy as &dyn Target, "").unwrap()).unwrap();
    let mut effects = analyser.analyse(&assemble(&toy, line), 0).unwrap();
    effects.remove(0)
}

#[test]
fn a_step_shows_the_whole_register_that_a_low_write_changes() {
    let toy = describe(TOY);
    let mut emulator = boot(&toy, &assemble(&toy, "not w0, w1; ld h1, xzr, w2"));
    let [x0, v1] = ["x0", "v1"].map(|it| register(&emulator, it));
    // The low word of x0 already has the result, so only the clearing changes it.
    set(&mut emulator, "x0", 0x1111_1111_ffff_fffe);
    set(&mut emulator, "x1", 0x2222_2222_0000_0001);
    set(&mut emulator, "x2", 0x3333_3333_0000_0000);
    emulator.set_register_bytes(v1, &[0xff; 16]);
    let changes = [(); 2].map(|()| emulator.step(&mut NoHost).unwrap().changes);
    let changes = changes
        .iter()
        .flatten()
        .map(|it| (it.register, &it.new[..]));
    // The load takes the bytes of `not w0, w1`.
    let (word, half) = (0xffff_fffe_u64.to_le_bytes(), 0x1001_u128.to_le_bytes());
    assert_eq!(Vec::from_iter(changes), [(x0, &word[..]), (v1, &half[..])]);
}

#[test]
fn a_debugger_reads_only_the_low_bits_and_clears_the_others_when_it_writes() {
    let toy = describe(TOY);
    let mut emulator = boot(&toy, &[]);
    set(&mut emulator, "x1", 0x1111_2222_8333_4444);
    let shown = view::groups(&emulator).remove(0).registers;
    assert_eq!(
        Vec::from_iter(shown.iter().map(|it| it.size)),
        [4, 4, 4, 4, 8, 2]
    );
    assert_eq!(shown[1].read(&emulator), [0x44, 0x44, 0x33, 0x83]);
    shown[1].write(&mut emulator, &[1, 0, 0, 0x80]);
    assert_eq!(get(&emulator, "x1"), 0x8000_0001);
    let state = emulator
        .registers()
        .map(|it| emulator.isa().info().register_name(it));
    let mut state = Vec::from_iter(state);
    state.sort_unstable();
    assert_eq!(state, ["v0", "v1", "x0", "x1", "x2", "xzr"]);
}

#[test]
fn analysis_names_a_write_as_written_and_a_source_by_its_whole_register() {
    let toy = describe(TOY);
    let named = |name| register(&boot(&toy, &[]), name);
    let load = analyse("ld h1, x0, w2");
    assert_eq!(load.writes, [(named("h1"), Condition::Always)]);
    // An extended word is not the register's contents, so the address is not `Based`.
    let sources = vec![named("x0"), named("x2")];
    assert_eq!(load.accesses[0].address, Address::Computed(sources));
    assert_eq!(analyse("not wzr, w1").writes, []);
    let branch = analyse("bn w1, x2").transfers.remove(0);
    assert_eq!(branch.condition, Condition::AnySet(named("x1"), 1 << 31));
}
