//! Kernels in assembly: what the simulator refuses, and behaviours that no compiled kernel shows.

use isagen_simulator::{Approximations, Kernel, Launch};

use crate::assemble;

/// Puts the thread's index in R0, its own output word's address in R2 and R3, and the descriptor
/// in UR4 and UR5.
const START: &str = "
    .kernel k
    .param in, 8
    .param out, 8
    .shared tile, 64
    LDC R1, c[0x0][0x28]
    ULDC.64 UR4, c[0x0][0x208]
    S2R R0, SR_TID.X
    LDC.64 R2, c[0x0][out]
    IMAD.WIDE.U32 R2, R0, 4, R2";

/// What each of four threads has in R4 after `lines`, which end at semicolons, or the error.
fn run(lines: &str) -> Result<Vec<u32>, String> {
    let lines = lines.replace(';', "\n");
    let text = format!("{START}\n{lines}\nSTG.E desc[UR4][R2.64], R4\nEXIT");
    let kernel = Kernel::read(&assemble(&text, true).unwrap(), "k").unwrap();
    let launch = Launch {
        kernel: "k".into(),
        blocks: 1,
        threads: 4,
        output: 16,
        ..Launch::default()
    };
    let outcome = isagen_simulator::run(&kernel, &launch, Approximations::Nearest);
    let output = outcome.map_err(|it| format!("{it:#}"))?.output;
    let words = output.as_chunks().0.iter();
    Ok(words.map(|it| u32::from_le_bytes(*it)).collect())
}

fn gives(lines: &str, expected: [u32; 4]) {
    assert_eq!(run(lines), Ok(expected.into()), "{lines}");
}

fn refuses(lines: &str, reason: &str) {
    let error = run(lines).unwrap_err();
    assert!(error.contains(reason), "{lines}: {error}");
}

/// Sets P0 in the threads 2 and 3.
const UPPER: &str = "ISETP.GE.AND P0, PT, R0, 2, PT";

#[test]
fn a_guard_that_fails_leaves_each_threads_own_result() {
    gives(&format!("{UPPER}; MOV R4, R0; @P0 MOV R4, 9"), [0, 1, 9, 9]);
    gives(
        &format!("{UPPER}; MOV R4, R0; @!P0 LDC R4, c[0x0][RZ]"),
        [4, 4, 2, 3],
    );
}

#[test]
fn a_uniform_instruction_runs_once_for_the_warp() {
    gives("UMOV UR6, 5; UIADD3 UR6, UR6, 1, URZ; MOV R4, UR6", [6; 4]);
}

#[test]
fn a_vote_counts_only_the_active_lanes() {
    gives(&format!("{UPPER}; VOTE.ANY R4, PT, P0"), [0b1100; 4]);
    let all = "VOTE.ALL P1, P0; SEL R4, RZ, 1, !P1";
    gives(&format!("{UPPER}; {all}"), [0; 4]);
    gives(&format!("{UPPER}; @!P0 EXIT; {all}"), [0, 0, 1, 1]);
    gives(&format!("{UPPER}; @P0 R2UR UR6, R0; MOV R4, UR6"), [2; 4]);
}

#[test]
fn a_shuffle_keeps_a_lanes_own_value_outside_the_bounds() {
    gives("SHFL.UP PT, R4, R0, 1, RZ", [0, 0, 1, 2]);
    gives("SHFL.DOWN PT, R4, R0, 1, 3", [1, 2, 3, 3]);
    gives("SHFL.BFLY PT, R4, R0, 2, 0x1f", [2, 3, 0, 1]);
    // Segments of two lanes.
    gives("SHFL.IDX PT, R4, R0, 1, 0x1e1f", [1, 1, 3, 3]);
    refuses("SHFL.IDX PT, R4, R0, 4, 0x1f", "lane 4 takes no part");
}

#[test]
fn atomics_update_memory_in_the_order_of_the_lanes() {
    // All threads work on the first output word, which starts as 0, and keep what they found.
    let update = |data: &str, operation: &str| {
        format!("LDC.64 R6, c[0x0][out]; {data}; ATOMG.E{operation} PT, R4, desc[UR4][R6.64], R5")
    };
    let minus_one = u32::MAX;
    gives(&update("MOV R5, 2", ".INC"), [0, 1, 2, 0]);
    gives(&update("MOV R5, 2", ".DEC"), [0, 2, 1, 0]);
    gives(&update("IADD3 R5, R0, 7, RZ", ".EXCH"), [0, 7, 8, 9]);
    gives(
        &update("IADD3 R5, -R0, RZ, RZ", ".MAX"),
        [0, 0, minus_one, minus_one],
    );
    gives(
        &update("IADD3 R5, -R0, RZ, RZ", ".MIN.S32"),
        [0, 0, minus_one, minus_one - 1],
    );
}

#[test]
fn saturation_clamps_a_single_and_makes_a_nan_zero() {
    let [half, one] = [0.5f32, 1.0].map(f32::to_bits);
    gives(
        "I2FP.F32.S32 R5, R0; FADD.SAT R4, R5, -0.5",
        [0, half, one, one],
    );
    gives("FMUL.SAT R4, RZ, +INF", [0; 4]);
    gives("FMUL R4, RZ, +INF", [0x7fff_ffff; 4]);
}

#[test]
fn a_wrong_access_is_refused() {
    refuses("LDG.E R4, desc[UR4][R2.64+0x1]", "is not aligned");
    refuses("LDG.E.128 R4, desc[UR4][R2.64+0x8]", "is not aligned");
    refuses("LDG.E R4, desc[UR4][R2.64+0x4]", "out of bounds");
    refuses("LDG.E R4, desc[UR4][RZ.64]", "is not in global memory");
    refuses("LDG.E R4, desc[UR6][R2.64]", "the descriptor is not loaded");
    refuses("LDL R4, [R1+-0x4]", "is not in the frame");
    // The block is not the first of its cluster, so its shared memory does not start at 0.
    refuses("LDS R4, [tile]", "out of bounds");
}

#[test]
fn only_a_generic_access_reaches_shared_memory_through_its_window() {
    let window = "S2R R6, SR_CgaCtaId; LEA R6, R6, tile, 24; S2R R7, SR_SWINHI; STS [R6], R0";
    gives(&format!("{window}; LD.E R4, desc[UR4][R6.64]"), [3; 4]);
    refuses(
        &format!("{window}; LDG.E R4, desc[UR4][R6.64]"),
        "cannot reach",
    );
}

#[test]
fn threads_that_part_meet_only_at_a_barrier() {
    let parted = format!("{UPPER}; BSSY B0, .Lmet; @P0 BRA .Ljoin; NOP; .Ljoin:");
    let vote = ".Lmet: VOTE.ANY R4, PT, PT";
    gives(&format!("{parted} BSYNC B0; {vote}"), [0b1111; 4]);
    gives(
        &format!("{parted} NOP; {vote}"),
        [0b0011, 0b0011, 0b1100, 0b1100],
    );
    refuses(
        &format!("{parted} BAR.SYNC 0; {vote}"),
        "only a part of the warp",
    );
    refuses(
        &format!("{UPPER}; BSSY B0, .Lmet; @P0 WARPSYNC.ALL; BSYNC B0; {vote}"),
        "wait for each other",
    );
}

#[test]
fn what_the_description_does_not_know_is_refused_with_its_place() {
    refuses(
        "PRMT.F4E R4, R0, R0, R0",
        "at 0x50: PRMT.F4E R4, R0, R0, R0: the description does not say",
    );
    refuses(
        "NOP; BMSK R4, R0, R0",
        "at 0x60: BMSK R4, R0, R0: the description does not say",
    );
    refuses("BPT.TRAP 1", "it traps");
}
