//! Atomic updates are one instruction, or a loop that hardware promises to let finish.

use super::*;

/// Updates among more live values than there are registers, with a call for them to outlive.
fn under_pressure(update: &str, ty: &str, live: usize) -> String {
    let mut text =
        format!("declare void @g()\ndefine void @f(ptr %p, ptr %q, {ty} %a, {ty} %b) {{\n");
    for n in 0..live {
        text += &format!("%v{n} = load volatile i32, ptr %q\n%c{n} = icmp eq i32 %v{n}, {n}\n");
    }
    text += &match update {
        "cmpxchg" => format!(
            "%pair = cmpxchg ptr %p, {ty} %a, {ty} %b seq_cst seq_cst\n%old = extractvalue {{{ty}, i1}} %pair, 0\n"
        ),
        _ => format!("%old = atomicrmw {update} ptr %p, {ty} %a monotonic\n"),
    };
    for n in 0..live {
        text += &format!("store volatile i32 %v{n}, ptr %q\nstore volatile i1 %c{n}, ptr %q\n");
    }
    text + &format!("call void @g()\nstore {ty} %old, ptr %q\nret void\n}}")
}

/// Each loop's lines, from the label before its reserved load to the branch after its store.
fn loops<'t>(text: &'t str, load: &str) -> Vec<Vec<&'t str>> {
    let lines: Vec<_> = text.lines().map(str::trim).collect();
    let starts = (0..lines.len()).filter(|&at| lines[at].contains(load));
    let one = |start: usize| {
        let label = lines[start - 1].strip_suffix(':').expect(text);
        let length = lines[start..]
            .iter()
            .position(|line| line.contains(label))
            .expect(text);
        lines[start..=start + length + 1].to_vec()
    };
    starts.map(one).collect()
}

#[test]
fn nothing_but_a_forward_branch_stands_between_a_reservation_and_its_store() {
    let updates = ["cmpxchg", "nand", "add", "xchg", "min", "umax"];
    let integers = updates
        .iter()
        .flat_map(|it| ["i8", "i16", "i32", "i64"].map(|ty| (*it, ty)));
    for (update, ty) in integers.chain([("fadd", "float"), ("fmax", "double")]) {
        for live in [0, 20, 40] {
            let source = under_pressure(update, ty, live);
            let [riscv, hexagon] = on_both(|compiler| assembly(compiler, &source));
            assert_eq!(
                riscv.matches("\tlr.").count() + riscv.matches("\tamo").count(),
                1
            );
            for lines in loops(&riscv, "lr.") {
                let [load, exit, store, again, done] = lines[..] else {
                    panic!("{lines:?}")
                };
                assert!(
                    store.starts_with("sc.") && again.starts_with("bne "),
                    "{lines:?}"
                );
                assert!(exit.starts_with("bne ") && exit.ends_with(done.trim_end_matches(':')));
                // The load's result is in none of the registers that the loop reads again.
                let found = load.split([' ', ',']).nth(1).unwrap();
                assert!(
                    !store.contains(&format!(" {found},"))
                        && !store.contains(&format!("({found})"))
                );
            }
            let load = if ty == "i64" || ty == "double" {
                "= memd_locked"
            } else {
                "= memw_locked"
            };
            let [lines] = &loops(&hexagon, load)[..] else {
                panic!("{hexagon}")
            };
            let accesses: Vec<_> = lines.iter().filter(|line| line.contains("mem")).collect();
            assert!(
                accesses.len() == 2 && accesses.iter().all(|it| it.contains("_locked")),
                "{lines:?}"
            );
            assert!(lines.len() <= 7, "{lines:?}");
        }
    }
}

#[test]
fn riscv_updates_memory_in_one_instruction_where_it_has_one() {
    for (update, ty, expected) in [
        ("add", "i64", "amoadd.d"),
        ("sub", "i32", "amoadd.w"),
        ("xchg", "double", "amoswap.d"),
        ("min", "i32", "amomin.w"),
        ("umax", "i64", "amomaxu.d"),
        ("and", "i8", "amoand.w"),
        ("xor", "i16", "amoxor.w"),
    ] {
        let code = riscv(&under_pressure(update, ty, 0));
        assert!(code.contains(expected) && !code.contains("fence"), "{code}");
    }
}
