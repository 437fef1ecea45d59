//! Jumps, limits, breakpoints, faults and the host.

use isagen_run::{Emulator, Host, NoHost, Rights, Stop};

use crate::{assemble, boot, describe, get, register, set};

const TOY: &str = r#"
    isa toy { word = 16, address_width = 16 }
    registers R: 16 = r0..r3
    class near = signed 8 relative
    inst LI   { syntax "li {d: R}, {i: s8}",    bits 0001 00dd iiii iiii, does d = i }
    inst ADDI { syntax "addi {x: R}, {i: s8}",  bits 0010 00xx iiii iiii, does x += i }
    inst BNZ  { syntax "bnz {s: R}, {a: near}", bits 0011 00ss aaaa aaaa, does if s { pc = pc + a } }
    inst SWAP { syntax "swap {x: R}, {y: R}",   bits 0100 xxyy 0000 0000, does { x = y; y = x } }
    inst JALR { syntax "jalr {x: R}",           bits 0101 00xx 0000 0000, does { x = next_pc; call(x) } }
    inst DIV  { syntax "div {x: R}, {s: R}",    bits 0110 xxss 0000 0000, does { r3 = 9; x = x / s } }
    inst IN   { syntax "in {d: R}, {i: u8}",    bits 0111 00dd iiii iiii, does d = trunc(outside("in", i, r0)) }
    inst SYS  { syntax "sys",  bits 1000 0000 0000 0000, does { r1 = 7; system_call() } }
    inst HALT { syntax "halt", bits 1001 0000 0000 0000, does fault("halted") }
    inst ODD  { syntax "odd",  bits 1010 0000 0000 0000 }
    inst INC2 { syntax "inc2 {x: R}", bits 1011 00xx 0000 0000, means { ADDI(x, 1), ADDI(x, 1) } }
"#;

const LOOP: &str =
    "li r0, 100; li r1, 100; addi r2, 1; addi r1, -1; bnz r1, -4; addi r0, -1; bnz r0, -10; halt";
const LOOP_LENGTH: u64 = 1 + 100 * (1 + 100 * 3 + 2);

fn halted() -> Stop {
    Stop::Fault("halted".to_owned())
}

#[test]
fn a_run_counts_every_instruction_that_it_finishes() {
    let toy = describe(TOY);
    let mut emulator = boot(&toy, &assemble(&toy, LOOP));
    assert_eq!(emulator.run(&mut NoHost, u64::MAX), halted());
    assert_eq!(
        (get(&emulator, "r2"), emulator.executed(), emulator.pc()),
        (10_000, LOOP_LENGTH, 14)
    );
}

#[test]
fn a_limit_stops_where_as_many_steps_do() {
    let toy = describe(TOY);
    let code = assemble(&toy, LOOP);
    let (mut running, mut stepping) = (boot(&toy, &code), boot(&toy, &code));
    for limit in [0, 1, 255, 256, 257, 1000, 4321] {
        assert_eq!(running.run(&mut NoHost, limit), Stop::Limit);
        (0..limit).for_each(|_| drop(stepping.step(&mut NoHost).unwrap()));
        let state = |it: &Emulator<'_>| (it.pc(), it.executed(), get(it, "r2"));
        assert_eq!(state(&running), state(&stepping));
    }
}

#[test]
fn a_breakpoint_stops_code_that_was_already_translated() {
    let toy = describe(TOY);
    let mut emulator = boot(&toy, &assemble(&toy, LOOP));
    emulator.run(&mut NoHost, 1000);
    emulator.set_breakpoint(10, true);
    assert_eq!(emulator.run(&mut NoHost, u64::MAX), Stop::Breakpoint);
    assert_eq!((emulator.pc(), get(&emulator, "r2")), (10, 400));
    emulator.set_breakpoint(10, false);
    assert_eq!(emulator.run(&mut NoHost, u64::MAX), halted());
    assert_eq!(emulator.executed(), LOOP_LENGTH);
}

#[test]
fn an_instruction_reads_the_state_that_it_found() {
    let toy = describe(TOY);
    let mut emulator = boot(
        &toy,
        &assemble(
            &toy,
            "li r0, 1; li r1, 10; swap r0, r1; jalr r0; odd; inc2 r1; halt",
        ),
    );
    assert_eq!(emulator.run(&mut NoHost, u64::MAX), halted());
    assert_eq!([get(&emulator, "r0"), get(&emulator, "r1")], [8, 3]);
}

#[test]
fn a_stop_leaves_the_registers_as_they_were() {
    let toy = describe(TOY);
    for (line, stop) in [
        ("div r0, r1", Stop::Fault("a division by zero".to_owned())),
        ("in r3, 1", Stop::Outside("in".to_owned())),
        ("odd", Stop::NoBehaviour("ODD".to_owned())),
    ] {
        let mut emulator = boot(&toy, &assemble(&toy, &format!("li r3, 5; {line}")));
        assert_eq!(emulator.run(&mut NoHost, u64::MAX), stop);
        assert_eq!(
            (get(&emulator, "r3"), emulator.pc(), emulator.executed()),
            (5, 2, 1)
        );
        assert_eq!(emulator.text_at(2).as_deref(), Some(line));
    }
    assert_eq!(
        boot(&toy, &[0xff, 0xff]).run(&mut NoHost, u64::MAX),
        Stop::Unknown
    );
}

#[test]
fn the_host_answers_and_a_step_shows_what_it_changed() {
    struct Doubler;
    impl Host for Doubler {
        fn outside(&mut self, name: &str, values: &[u64], _: u64) -> Option<u64> {
            (name == "in").then(|| values[0] * 100 + values[1])
        }

        fn system_call(&mut self, emulator: &mut Emulator<'_>) -> Result<(), Stop> {
            set(emulator, "r2", 2 * get(emulator, "r1"));
            Ok(())
        }
    }
    let toy = describe(TOY);
    let mut emulator = boot(&toy, &assemble(&toy, "li r0, 4; in r0, 3; sys"));
    emulator.run(&mut Doubler, 2);
    assert_eq!(get(&emulator, "r0"), 304);
    let step = emulator.step(&mut Doubler).unwrap();
    let changes = Vec::from_iter(
        step.changes
            .into_iter()
            .map(|it| (it.register, it.old, it.new)),
    );
    let (r1, r2) = (register(&emulator, "r1"), register(&emulator, "r2"));
    assert_eq!(
        changes,
        [(r1, vec![0, 0], vec![7, 0]), (r2, vec![0, 0], vec![14, 0])]
    );
}

#[test]
fn a_cpu_of_which_the_behaviours_are_not_true_is_refused() {
    let toy = describe(
        r#"isa toy { word = 8 }
        feature narrow
        machine { needs = !narrow }
        inst NOP { syntax "nop", bits 0000 0000, does {} }"#,
    );
    let plain = isagen_runtime::Isa::new(&toy as &dyn isagen_runtime::Target, "").unwrap();
    let refusal = |isa| Emulator::new(isa, isagen_run::Memory::new(0, 256).unwrap()).err();
    assert_eq!(refusal(plain), None);
    let narrow = refusal(plain.with_features("+narrow").unwrap()).unwrap();
    assert_eq!(
        narrow.to_string(),
        "the emulator needs a CPU without narrow"
    );
}

/// The interpreter pauses after a fixed number of operations. Loops of many lengths put that pause
/// before, within and after each operation that has two halves or skips others.
#[test]
fn a_long_run_loses_no_operation() {
    let pairs = describe(
        r#"
        isa pairs { word = 8, address_width = 32 }
        registers R: 32 = lo, hi, count, sum, odd, idle
        inst LOAD  { syntax "load",  @0..7 = 1, does { let v = load(0x8000, 64); lo = v.32[0]; hi = v.32[1] } }
        inst STEP  { syntax "step",  @0..7 = 2, does { lo += 1; hi -= 3 } }
        inst STORE { syntax "store", @0..7 = 3, does store(0x8000, concat(hi, lo)) }
        inst CLEAR { syntax "clear", @0..7 = 4, does { lo = 0; hi = sum } }
        inst FADD  { syntax "fadd",  @0..7 = 5, does sum = fadd(sum, 0x3f80_0000, 0) }
        inst ODD   { syntax "odd",   @0..7 = 6, does if count[0] { odd += load(0x8000, 32) } }
        inst IDLE  { syntax "idle",  @0..7 = 7, does idle += 1 }
        inst LOOP  { syntax "loop",  @0..7 = 8, does { count -= 1; if count != 1 { pc = 0 } } }
        inst HALT  { syntax "halt",  @0..7 = 9, does fault("halted") }
        "#,
    );
    for idle in 0..24 {
        let idling = "idle; ".repeat(idle);
        let code = format!("load; step; store; clear; fadd; odd; {idling}loop; halt");
        let mut emulator = boot(&pairs, &assemble(&pairs, &code));
        set(&mut emulator, "count", 1000);
        assert_eq!(emulator.run(&mut NoHost, u64::MAX), halted());
        let stored = emulator.memory().bytes(0x8000, 8, Rights::READ).unwrap();
        assert_eq!(
            *stored,
            *[1000i32, -3000].map(i32::to_le_bytes).as_flattened()
        );
        assert_eq!(
            ["sum", "odd", "idle"].map(|name| get(&emulator, name)),
            [
                1000f32.to_bits().into(),
                (2..=1000).step_by(2).sum(),
                1000 * idle as u64
            ]
        );
    }
}
