//! Input past each stated limit is refused, in a process that is killed if it takes much memory
//! or CPU time. The caps are several times what a refusal needs, so load does not matter.

use std::fs::File;

use crate::Folder;

const CAPS: &str = "ulimit -v 1000000; ulimit -t 20";

/// `count` lines, each made from its number and the next.
fn chain(count: usize, line: impl Fn(usize, usize) -> String) -> String {
    (0..count).map(|at| line(at, at + 1) + "\n").collect()
}

fn refuses(folder: &Folder, arguments: &str, message: &str) {
    folder.refuses(&format!("{CAPS}; isagen {arguments}"), message);
}

fn assembly(text: &str, message: &str) {
    let folder = Folder::with(&[("a.s", text)]);
    refuses(&folder, "asm --isa riscv a.s -o a.o", message);
}

fn description(text: &str, message: &str) {
    let folder = Folder::with(&[("a.isa", &format!("isa toy {{ word = 8 }}\n{text}"))]);
    refuses(&folder, "check a.isa", message);
}

fn module(text: &str, message: &str) {
    let folder = Folder::with(&[("a.ll", text)]);
    refuses(&folder, "compile --isa riscv a.ll -o a.o", message);
}

#[test]
fn macros_repeats_and_includes_nest_only_so_deep() {
    for text in [
        ".macro m\nm\nm\n.endm\nm",
        &(".rept 1\n".repeat(129) + &".endr\n".repeat(129)),
        ".include \"a.s\"\n.include \"a.s\"",
    ] {
        assembly(text, "nest more than 128 deep");
    }
}

#[test]
fn macros_and_repeats_make_only_so_much_text() {
    let doubling = chain(60, |at, next| {
        format!(".macro m{at}\nm{next}\nm{next}\n.endm")
    });
    for text in [
        ".rept 1 << 40\nnop\n.endr",
        ".rept 1 << 60\n.endr",
        ".rept 99999\n.rept 99999\n.rept 99999\n.endr\n.endr\n.endr",
        ".macro m a\nm \\a\\a\n.endm\nm x",
        &(doubling + ".macro m60\n.endm\nm0"),
        &(chain(20, |at, _| format!(".irpc c{at}, 0123456789")) + &".endr\n".repeat(20)),
    ] {
        assembly(text, "more than 128 MiB of text");
    }
}

#[test]
fn short_branches_that_are_repeated_do_not_fill_the_memory() {
    for (isa, body) in [("riscv", "j x;j x;j x"), ("hexagon", "jump x")] {
        let text = format!(".rept 99999\n.rept 9999\n{body}\n.endr\n.endr");
        let arguments = format!("asm --isa {isa} a.s -o a.o");
        refuses(
            &Folder::with(&[("a.s", &text)]),
            &arguments,
            "more than 128 MiB of text",
        );
    }
}

#[test]
fn includes_that_double_make_only_so_much_text() {
    let folder = Folder::with(&[("40.s", "")]);
    for at in 0..40 {
        folder.write(
            &format!("{at}.s"),
            format!(".include \"{}.s\"\n", at + 1).repeat(2),
        );
    }
    refuses(&folder, "asm --isa riscv 0.s", "more than 128 MiB of text");
}

#[test]
fn filling_and_alignment_are_bounded() {
    for (text, message) in [
        (".space (1 << 28) + 1", "more than 256 MiB"),
        (".fill 1 << 62, 8, 1", "more than 256 MiB"),
        (".org 1 << 40", "more than 256 MiB"),
        (".space -1", "cannot be a size"),
        (".bss\n.space 1 << 60", "at most 281474976710656 zeros"),
        (".lcomm x, 1 << 60", "at most 281474976710656 zeros"),
        (".p2align 25", "at most 16 MiB"),
        (".balign 1 << 25", "at most 16 MiB"),
    ] {
        assembly(text, message);
    }
}

#[test]
fn the_output_is_bounded() {
    let folder = Folder::with(&[("a.s", ".rept 1000\n.space 1 << 28\n.endr")]);
    let script = "ulimit -v 3000000; ulimit -t 60; isagen asm --isa riscv a.s -o a.o";
    folder.refuses(script, "larger than 1024 MiB");
}

#[test]
fn expressions_and_statements_are_bounded() {
    let doubling = chain(100, |at, next| format!(".set x{at}_, x{next}_ * x{next}_"));
    for (text, message) in [
        (format!(".word {}", "(".repeat(60_000)), "more than 64 deep"),
        (
            format!(".word {}1", "-".repeat(60_000)),
            "more than 64 deep",
        ),
        (
            format!(".word x{}", "*x".repeat(30_000)),
            "more than 1024 terms",
        ),
        (
            format!(".word x0_\n{doubling}.set x100_, 1"),
            "more than 1024 terms",
        ),
        (
            format!("add {}", "a0,".repeat(30_000)),
            "longer than 65535 bytes",
        ),
    ] {
        assembly(&text, message);
    }
}

#[test]
fn one_run_reports_only_so_many_errors() {
    let folder = Folder::with(&[("a.s", &"nope\n".repeat(1_000_000))]);
    let script = format!("{CAPS}; isagen asm --isa riscv a.s 2>&1 | grep -c 'unknown instruction'");
    assert_eq!(folder.output(&script), b"50\n");
}

#[test]
fn a_huge_file_is_refused_before_it_is_read() {
    let folder = Folder::with(&[
        ("a.s", ".incbin \"huge.ll\""),
        ("b.s", ".include \"huge.ll\""),
    ]);
    let huge = File::create(folder.0.path().join("huge.ll")).unwrap();
    huge.set_len(5 << 30).unwrap();
    for (arguments, message) in [
        ("asm --isa riscv huge.ll", "larger than 2048 MiB"),
        ("compile --isa riscv huge.ll", "larger than 2048 MiB"),
        ("explain --isa riscv huge.ll", "larger than 2048 MiB"),
        ("asm --isa riscv a.s", "longer than 1 GiB"),
        ("asm --isa riscv b.s", "longer than 1 GiB"),
        ("check huge.ll", "larger than 64 MiB"),
        ("fmt huge.ll", "larger than 64 MiB"),
        ("check - < /dev/zero", "larger than 64 MiB"),
    ] {
        refuses(&folder, arguments, message);
    }
}

#[test]
fn a_description_nests_only_so_deep() {
    description(&"group {\n".repeat(100_000), "nest more than 64 deep");
    description(
        &format!("fn f(x) = {}", "(".repeat(100_000)),
        "nest more than 64 deep",
    );
    description("include \"a.isa\"", "includes itself");
    let folder = Folder::with(&[]);
    for at in 0..100 {
        folder.write(&format!("{at}.isa"), format!("include \"{}.isa\"", at + 1));
    }
    refuses(&folder, "check 0.isa", "includes nest more than 64 deep");
}

#[test]
fn a_group_expands_only_so_far() {
    let choices = |count| {
        (0..count)
            .map(|at| format!("{{a{at}: Either}}"))
            .collect::<String>()
    };
    let group = |count, members: &str| {
        let syntax = choices(count);
        format!(
            "operand Either {{ x \"+\", y \"-\" }}\ngroup {{ syntax \"$op{syntax}\", rest = 0\n{members}}}"
        )
    };
    let members = |count| chain(count, |at, _| format!("inst I{at} {{ op = \"i{at}\" }}"));
    description(&group(30, &members(1)), "more than 4096 forms");
    description(&group(12, &members(1000)), "more than 65000 forms");

    let halves = chain(50, |at, next| {
        format!("operand O{at} \"{{a: O{next}}}{{b: O{next}}}\"")
    });
    let inst = "operand O50 \"\"\ninst A { syntax \"a{o: O0}\", rest = 0 }";
    description(&(halves + inst), "template is too long");
    let parts: String = (0..40).map(|at| format!("{{? x{at}}}")).collect();
    description(
        &format!("inst A {{ syntax \"a{parts}\", rest = 0 }}"),
        "too long",
    );
}

#[test]
fn classes_and_conditions_are_bounded() {
    description(
        "registers R: 8 = r0..r99999999999",
        "more than 16,384 entries",
    );
    description(
        &chain(1025, |at, _| format!("feature f{at}")),
        "more than 1024 features",
    );
    let features = chain(60, |at, _| format!("feature a{at}\nfeature b{at}"));
    let needs = chain(60, |at, _| format!("needs a{at} || b{at}"));
    description(
        &format!("{features}inst A {{ syntax \"a\", rest = 0\n{needs}}}"),
        "more than 256 cases",
    );
}

#[test]
fn a_module_nests_and_expands_only_so_far() {
    let deep = format!("@g = global {}i8", "[1 x ".repeat(100_000));
    module(&deep, "nested more than 200 deep");
    let deep = format!(
        "@g = global ptr {}null",
        "getelementptr (i8, ptr ".repeat(100_000)
    );
    module(&deep, "nested more than 200 deep");
    module(
        "@g = constant [1000000000000 x i8] zeroinitializer",
        "more than 256 MiB",
    );
    module("@g = global i8 1, align 4294967296", "at most 16777216");
    module("@g = global i8000000 0", "1 to 16384 bits");
    let halves = chain(40, |at, next| {
        format!("%s{at} = type {{ %s{next}, %s{next} }}")
    });
    let copy = "%s40 = type { i8 }\ndefine void @f(ptr %p, ptr %q) {\n\
                %v = load %s0, ptr %p\nstore %s0 %v, ptr %q\nret void\n}";
    module(&(halves + copy), "over 4096 members");
}
