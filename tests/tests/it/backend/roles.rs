//! SASS's Rust and the compiler of kernels find definitions through the `roles` and `kernels` records.

use std::path::Path;

use isagen_asm::{Assembler, Hooks, Sources};
use isagen_gen::{Description, Options};
use isagen_runtime::{Isa, Target};
use isagen_sass::{Cubins, Sass, SassHooks};

use super::*;
use crate::properties::TARGETS;
use crate::renaming::{definitions, renamed};

/// Lines that need each kind of role. The `FADD` lacks a wait.
const SOURCE: &str = ".kernel k
    S2R R0, SR_CTAID.Z
    LDG.E R1, desc[UR4][R2.64]
    FFMA R4, R1.reuse, R0, R0
    DEPBAR.LE SB0, 0x1
    R2P PR, R4, 0x3
@P1 BAR.SYNC 0x2
@!P0 STG.E desc[UR4][R2.64], R4
    [B------:R-:W2:-:S01] LDS R5, [R4]
    [B------:R-:W-:-:S01] FADD R6, R5, R5
    EXIT";

const KERNEL: &str = r#"
@s = addrspace(3) global [32 x float] undef
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
define ptx_kernel void @k(ptr %p) "denormal-fp-math-f32"="preserve-sign" {
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %q = getelementptr float, ptr %p, i32 %t
  %a = load float, ptr %q
  %b = load float, ptr addrspace(3) @s
  %c = fdiv float %a, %b
  store float %c, ptr %q
  ret void
}"#;

fn text() -> String {
    definitions(&TARGETS[2].0).concat().join("\n")
}

fn parse(text: &str, select: bool) -> Description {
    let options = Options {
        select,
        ..Options::default()
    };
    Description::parse("sass.isa", text, &options).unwrap_or_else(|error| panic!("{error}"))
}

/// `text` with each `old`, which has to be there, replaced by its `new`.
fn edited(text: String, edits: &[(&str, &str)]) -> String {
    edits.iter().fold(text, |text, (old, new)| {
        assert!(text.contains(old), "{old}");
        text.replace(old, new)
    })
}

/// The cubin of [`SOURCE`], and the warnings about it.
fn assembled(target: &dyn Target) -> Result<(Vec<u8>, Vec<String>), String> {
    let (mut sources, mut hooks) = (Sources::default(), SassHooks::new(target));
    let asm = Assembler::new(Isa::new(target, "sm_90a").unwrap());
    let object = sources.assemble(asm, Path::new("k.s"), SOURCE.into(), &mut hooks);
    let cubin = object.and_then(|object| hooks.container(&object).unwrap());
    let warnings = sources.warnings.into_iter().map(|it| it.message).collect();
    Ok((cubin.map_err(|error| error.to_string())?, warnings))
}

fn compiled(target: &dyn Target) -> Result<Vec<u8>, Error> {
    let isa = Isa::new(target, "sm_89").unwrap();
    let mut compiler = Compiler::new(isa).unwrap().with_container(Cubins::new(isa));
    compiler.compile(KERNEL.as_bytes(), Format::Object)
}

#[test]
fn renaming_definitions_changes_no_byte_of_a_cubin() {
    // This test asks for CPUs by name.
    let is_cpu = |name: &str| TARGETS[2].0.model.features.cpus.contains_key(name);
    let (text, names) = renamed(&TARGETS[2].0, &text(), is_cpu);
    assert!(
        ["Reused", "Hint", "UR"]
            .iter()
            .all(|it| names.contains_key(*it))
    );
    let edits = [
        ("writes_late", "tardy"),
        ("tardy = tardy", "writes_late = tardy"),
    ];
    let after = parse(&edited(text, &edits), true);
    assert_eq!(assembled(&Sass).unwrap().1.len(), 1);
    assert!(assembled(&after) == assembled(&Sass));
    assert!(compiled(&after).unwrap() == compiled(&Sass).unwrap());
}

#[test]
fn control_fields_follow_their_bits() {
    let swap = [
        ("reading @113..115", "reading @110..112"),
        ("writing @110..112", "writing @113..115"),
    ];
    let moved = parse(&edited(text(), &swap), false);
    let [(before, old), (after, new)] = [&Sass as &dyn Target, &moved].map(|target| {
        let ((cubin, warnings), mut source) = (assembled(target).unwrap(), Vec::new());
        SassHooks::new(target)
            .source(&cubin, &mut source)
            .unwrap()
            .unwrap();
        (cubin, (String::from_utf8(source).unwrap(), warnings))
    });
    assert!(before != after);
    assert_eq!(old, new);
}

#[test]
fn the_keys_of_kernels_may_stand_in_the_other_records() {
    let text = text();
    let start = text.find("kernels {").unwrap();
    let record = &text[start..=start + text[start..].find('}').unwrap()];
    let edits = [
        (record, ""),
        (
            "max_align = 16",
            "max_align = 16, kernel = \"ptx_kernel\", shared_space = 3",
        ),
        ("scratch = R0", "scratch = R0, parties = [B0, B1, B2, B3]"),
        (
            "free_signs, keep_conditions, early_loads, parts_in_place",
            "guard = \"guard\", unless = \"unless\", guarded = 7",
        ),
    ];
    assert!(
        compiled(&parse(&edited(text.clone(), &edits), true)).unwrap() == compiled(&Sass).unwrap()
    );
}

#[test]
fn a_missing_role_is_refused_with_the_record_to_add() {
    let lacking = parse(&edited(text(), &[(", hint = Hint", "")]), true);
    let isa = Isa::new(&lacking as &dyn Target, "sm_90").unwrap();
    for message in [
        assembled(&lacking).unwrap_err(),
        compiled(&lacking).unwrap_err().message,
        isagen_sass::control::assign(isa, &mut [0; 16], |_| true).unwrap_err(),
        isagen_sass::control::hazards(isa, &[0; 16]).unwrap_err(),
    ] {
        assert!(
            message.contains("`classes.hint`") && message.contains("hint = Hint"),
            "{message}"
        );
    }
}

#[test]
fn a_role_has_to_name_what_its_section_says() {
    let edits = [
        ("hint = Hint", "hint = Hunt"),
        ("exits = exits", "exits = exist"),
        ("specific = specific", "specific = special"),
        ("flush_mode = ftz", "flush_mode = fzt"),
        ("wait = wait", "wait = size"),
        ("varying = [thread_x", "varying = [thread_w"),
    ];
    let error = Description::parse("sass.isa", &edited(text(), &edits), &Options::default());
    let error = error.unwrap_err().to_string();
    for part in [
        "class `Hunt`",
        "attribute `exist`",
        "feature `special`",
        "operand `fzt`",
        "`size` has to lie in the same",
        "operator `thread_w`",
    ] {
        assert!(error.contains(part), "{part}\n{error}");
    }
}

#[test]
fn a_target_for_kernels_is_refused_without_its_container() {
    let mut compiler = Compiler::new(Sass::cpu("sm_90").unwrap().erased()).unwrap();
    let error = compiler
        .compile(KERNEL.as_bytes(), Format::Object)
        .unwrap_err();
    assert!(error.message.contains("needs a container"), "{error}");
}
