//! The control fields of lines that state none.

use isagen_sass::Sass;
use isagen_sass::control::hazards;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use proptest::{collection::vec, prelude::any, sample::select};

use crate::{assemble, lines};

/// Each line of `rows` has the prefix that is expected, `|`, and the line as it is written.
fn check(rows: &str) {
    let rows = rows.trim().lines().map(|row| row.split_once('|').unwrap());
    let (expected, text): (Vec<_>, Vec<_>) =
        rows.map(|(prefix, line)| (prefix.trim(), line)).unzip();
    let found = lines(&assemble(&text.join("\n"), false).unwrap());
    assert_eq!(
        Vec::from_iter(found.iter().map(|it| &it[..21])),
        expected,
        "{found:#?}"
    );
}

#[test]
fn a_stall_lasts_until_the_next_has_its_operands() {
    // Four cycles within a unit, five between two, and thirteen to a guard.
    check(
        "[B------:R-:W-:Y:S04] | IADD3 R0, R1, R2, RZ
         [B------:R-:W-:-:S01] | LOP3.LUT R3, R0, R1, RZ, 0xc0, !PT
         [B------:R-:W-:Y:S04] | FADD R4, R5, R6
         [B------:R-:W-:Y:S05] | FMUL R7, R3, R4
         [B------:R-:W-:Y:S13] | FSETP.LT.AND P0, PT, R7, RZ, PT
         [B------:R-:W-:-:S01] | @P0 FADD R8, R5, R6
         [B------:R-:W-:-:S05] | EXIT",
    );
}

#[test]
fn each_load_is_waited_for_where_it_is_first_needed() {
    check(
        "[B------:R-:W0:-:S01] | LDG.E R0, desc[UR4][R8.64]
         [B------:R-:W1:-:S02] | LDS R1, [R10]
         [B-1----:R-:W-:Y:S04] | FADD R2, R1, R1
         [B0-----:R-:W-:-:S01] | FADD R3, R2, R0
         [B------:R-:W-:-:S05] | EXIT",
    );
}

#[test]
fn a_load_stays_under_way_past_a_guarded_exit() {
    check(
        "[B------:R-:W0:-:S01] | LDS R0, [R8]
         [B------:R-:W-:-:S05] | @P0 EXIT
         [B0-----:R-:W-:-:S01] | MOV R1, R0
         [B------:R-:W-:-:S05] | EXIT",
    );
}

#[test]
fn a_store_is_counted_only_if_a_source_is_overwritten() {
    check(
        "[B------:R-:W-:-:S01] | STS [R8], R1
         [B------:R0:W-:-:S02] | STS [R8+0x4], R2
         [B0-----:R-:W-:-:S01] | MOV R2, 0x1
         [B------:R-:W-:-:S05] | EXIT",
    );
}

#[test]
fn what_a_loop_leaves_unfinished_is_waited_for_at_its_top() {
    check(
        "[B0-----:R-:W-:-:S01] | top: FADD R2, R2, R1
         [B-1----:R-:W-:-:S01] | MOV R4, 0x1
         [B------:R-:W0:Y:S04] | LDS R1, [R8]
         [B------:R1:W-:-:S01] | STS [R9], R4
         [B------:R-:W-:-:S05] | @P0 BRA top
         [B------:R-:W-:-:S05] | EXIT",
    );
}

#[test]
fn a_latency_is_covered_along_a_branch_too() {
    check(
        "[B------:R-:W-:-:S01] | ISETP.EQ.AND P1, PT, R1, R2, PT
         [B------:R-:W-:Y:S12] | @P0 BRA over
         [B------:R-:W-:-:S05] | EXIT
         [B------:R-:W-:-:S01] | over: @P1 FADD R0, R1, R2
         [B------:R-:W-:-:S05] | EXIT",
    );
}

#[test]
fn what_was_not_measured_runs_alone() {
    check(
        "[B------:R-:W-:Y:S15] | MOV R4, 0x1
         [B012345:R-:W-:Y:S00] | HMMA.16816.F32 R0, R4, R8, R0
         [B012345:R1:W0:Y:S15] | MATCH.ANY R0, R1
         [B01----:R-:W-:-:S01] | NOP
         [B------:R-:W-:-:S05] | EXIT",
    );
}

#[test]
fn reuse_gives_way_to_a_long_stall_and_to_a_write() {
    let text = "ISETP.EQ.AND P0, PT, R1.reuse, R2, PT\n@P0 FADD R3, R4.reuse, R5\n\
                FADD R6, R7.reuse, R5\nMOV R7, 0x1\nEXIT";
    let kept = lines(&assemble(text, false).unwrap())
        .into_iter()
        .map(|it| it.contains("reuse"));
    assert_eq!(Vec::from_iter(kept), [false, true, false, false, false]);
}

#[test]
fn neighbours_with_a_prefix_give_way() {
    check(
        "[B------:R-:W0:-:S02] | [B------:R-:W-:-:S01] LDS R0, [R8]
         [B------:R-:W-:-:S01] | [B------:R-:W-:-:S01] LDS R5, [R8+0x4]
         [B------:R1:W-:-:S02] | [B------:R-:W-:-:S01] STS [R8], R2
         [B------:R-:W-:Y:S15] | [B------:R-:W-:-:S05] @P0 BRA 0x50
         [B------:R-:W-:Y:S15] | [B------:R-:W-:-:S01] MOV R1, 0x1
         [B012345:R-:W0:-:S02] | POPC R2, R0
         [B0--3--:R-:W-:-:S01] | [B---3--:R-:W-:-:S01] MOV R3, R2
         [B------:R-:W-:-:S01] | [B------:R-:W-:-:S01] MOV R4, R2",
    );
}

#[test]
fn padding_does_not_hide_a_line_from_its_neighbours() {
    let text = "NOP\n.balign 64\nLDS R0, [R1]\n[B------:R-:W-:-:S01] MOV R3, R0";
    assert_eq!(
        lines(&assemble(text, false).unwrap())[5],
        "[B0-----:R-:W-:-:S01] MOV R3, R0"
    );
}

/// `#` is a register, `%` a pair, `?` a predicate, `~` a uniform register and `$` a label.
const TEMPLATES: &[&str] = &[
    "IADD3 #, ?, #, #, RZ",
    "IADD3.X #, #, ~, RZ, ?, !PT",
    "FFMA #, #, #, #",
    "@? IMAD.WIDE %, #, #, %",
    "DFMA %, %, %, %",
    "DSETP.LT.AND ?, PT, %, %, ?",
    "ISETP.LT.AND ?, PT, #, ~, PT",
    "UIADD3 ~, ~, 0x1, URZ",
    "R2UR ~, #",
    "S2UR ~, SR_CTAID.X",
    "MUFU.RCP #, #",
    "@? LDG.E.64 %, desc[UR20][%.64]",
    "LDS #, [#+~]",
    "STS.64 [#], %",
    "SHFL.IDX ?, #, #, #, 0x1f",
    "BAR.SYNC 0x0",
    "@? BRA $",
    "@? BRA $",
    "BRA $",
    "CALL.REL.NOINC $",
    "@? RET.REL.NODEC % 0x0",
];

#[test]
fn random_programs_have_no_hazards() {
    const LENGTH: usize = 40;
    // Each line is a template, and a choice for each of its signs.
    let program = vec((select(TEMPLATES), any::<[u8; 8]>()), 1..=LENGTH);
    let config = Config {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&program, |program| {
        let mut text = String::new();
        for (label, (template, choices)) in program.iter().enumerate() {
            text += &format!("\nL{label}: ");
            let mut choices = choices.iter().cycle();
            let mut below = |count: usize| usize::from(*choices.next().unwrap()) % count;
            for sign in template.chars() {
                text += &match sign {
                    '#' => format!("R{}", below(12)),
                    '%' => format!("R{}", 2 * below(6)),
                    '?' => format!("P{}", below(3)),
                    '~' => format!("UR{}", below(3)),
                    '$' => format!("L{}", below(program.len())),
                    _ => sign.to_string(),
                };
            }
        }
        let code = assemble(&text, false).unwrap();
        let found = hazards(Sass::cpu("sm_90").unwrap().erased(), &code).unwrap();
        assert_eq!(found, [], "{:#?}", lines(&code));
        Ok(())
    });
    outcome.unwrap();
}
