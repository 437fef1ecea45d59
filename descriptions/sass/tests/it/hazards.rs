//! Warnings about control fields that were written by hand.

use crate::warnings;

/// `text` draws one warning, which says `message` and points at `lines`. With `from` replaced by `to`,
/// it draws none.
fn check(text: &str, (message, lines): (&str, [usize; 2]), (from, to): (&str, &str)) {
    assert_eq!(warnings(text), [(message.to_owned(), lines.to_vec())]);
    assert_eq!(warnings(&text.replacen(from, to, 1)), []);
}

#[test]
fn a_result_needs_a_wait() {
    check(
        "[B------:R-:W2:-:S02] LDG.E.64 R0, desc[UR4][R8.64]
         [B0-----:R-:W-:-:S01] FADD R2, R1, R1",
        (
            "an earlier instruction may not have written R1 yet; wait on barrier 2",
            [2, 1],
        ),
        ("B0-----", "B--2---"),
    );
}

#[test]
fn a_source_is_not_overwritten_before_it_is_read() {
    check(
        "[B------:R-:W-:-:S02] STS [R8], R1
         [B0-----:R-:W-:-:S01] MOV R1, 0x1",
        (
            "an earlier instruction may not have read R1 yet; give that one a read barrier, and wait on it",
            [2, 1],
        ),
        ("R-", "R0"),
    );
}

#[test]
fn stalls_add_up_to_a_latency() {
    check(
        "[B------:R-:W-:-:S02] ISETP.EQ.AND P0, PT, R1, R2, PT
         [B------:R-:W-:-:S10] SEL R3, R4, R5, P1
         [B------:R-:W-:-:S05] @P0 EXIT",
        (
            "P0 is ready 13 cycles after the instruction that sets it, but the stalls add up to 12",
            [3, 1],
        ),
        ("S10", "S11"),
    );
}

#[test]
fn a_barrier_does_not_count_at_once() {
    check(
        "[B------:R-:W0:-:S01] LDS R0, [R1]
         [B0-----:R-:W-:-:S01] MOV R2, R0",
        (
            "a barrier can be waited on 2 cycles after the instruction that sets it, but the stalls add up to 1",
            [2, 1],
        ),
        ("S01", "S02"),
    );
}

#[test]
fn a_wait_that_a_branch_skips_is_missing() {
    check(
        "[B------:R-:W1:-:S02] LDS R0, [R1]
         [B-----5:R-:W-:-:S05] @P0 BRA over
         [B-1----:R-:W-:-:S01] NOP
         over: [B------:R-:W-:-:S01] MOV R2, R0",
        (
            "an earlier instruction may not have written R0 yet; wait on barrier 1",
            [4, 1],
        ),
        ("B-----5", "B-1----"),
    );
}

#[test]
fn a_loop_brings_its_loads_and_its_latencies_round() {
    check(
        "top: [B-----5:R-:W-:-:S04] FADD R2, R2, R0
         [B------:R-:W1:-:S01] LDS R0, [R1]
         [B------:R-:W-:-:S05] @P0 BRA top",
        (
            "an earlier instruction may not have written R0 yet; wait on barrier 1",
            [1, 2],
        ),
        ("B-----5", "B-1----"),
    );
    check(
        "top: [B------:R-:W-:-:S01] @P1 MOV R2, R0
         [B------:R-:W-:-:S07] ISETP.EQ.AND P1, PT, R1, R3, PT
         [B------:R-:W-:-:S05] @P0 BRA top",
        (
            "P1 is ready 13 cycles after the instruction that sets it, but the stalls add up to 12",
            [1, 2],
        ),
        ("S07", "S08"),
    );
}

#[test]
fn a_callees_load_comes_back_with_it() {
    check(
        "[B------:R-:W-:-:S05] CALL.REL.NOINC callee
         [B-----5:R-:W-:-:S01] MOV R2, R0
         [B------:R-:W-:-:S05] EXIT
         callee: [B------:R-:W1:-:S01] LDS R0, [R1]
         [B------:R-:W-:-:S05] RET.REL.NODEC R4 0x0",
        (
            "an earlier instruction may not have written R0 yet; wait on barrier 1",
            [2, 4],
        ),
        ("B-----5", "B-1----"),
    );
}

#[test]
fn shared_loads_finish_in_order_and_global_ones_do_not() {
    check(
        "[B------:R-:W-:-:S01] LDG.E R0, [R8]
         [B------:R-:W1:-:S02] LDS R1, [R10]
         [B-1----:R-:W-:-:S01] FADD R2, R0, R1",
        (
            "an earlier instruction may not have written R0 yet; give that one a write barrier, and wait on it",
            [3, 1],
        ),
        ("LDG.E", "LDS"),
    );
}

#[test]
fn a_count_down_leaves_the_latest_unfinished() {
    check(
        "[B------:R-:W5:-:S01] LDS R0, [R8]
         [B------:R-:W5:-:S02] LDS R1, [R8+0x4]
         [B------:R-:W-:Y:S04] DEPBAR.LE SB5, 0x1
         [B------:R-:W-:-:S01] MOV R2, R1",
        (
            "an earlier instruction may not have written R1 yet; wait on barrier 5",
            [4, 2],
        ),
        ("R2, R1", "R2, R0"),
    );
}

#[test]
fn opposite_guards_do_not_meet() {
    check(
        "[B------:R-:W0:-:S01] @P0 LDS R0, [R8]
         [B------:R-:W-:-:S01] @!P1 MOV R0, RZ",
        (
            "an earlier instruction may not have written R0 yet; wait on barrier 0",
            [2, 1],
        ),
        ("!P1", "!P0"),
    );
}
