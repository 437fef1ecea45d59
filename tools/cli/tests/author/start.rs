//! `new`, `fmt` and `completions`. `cargo xtask conform tools/new` also builds the new crate.

use crate::Desk;

#[test]
fn a_new_description_is_sound_and_formatted() {
    let desk = Desk::with("");
    desk.run(&["new", "my-cpu"]).expect(0, &[]);
    let ran = desk.run(&["check", "my-cpu/my_cpu.isa"]);
    assert!(ran.err.starts_with("my_cpu: 9 forms"), "{ran:?}");
    desk.run(&["fmt", "--check", "my-cpu/my_cpu.isa"])
        .expect(0, &[]);
    assert!(
        desk.read("my-cpu/src/lib.rs")
            .contains("pub struct MyCpuIsa;")
    );
}

#[test]
fn new_refuses_a_bad_name_and_a_folder_in_use() {
    let desk = Desk::with("");
    for name in ["9lives", "a b", "a\"b", "."] {
        desk.run(&["new", name])
            .expect(2, &["cannot name a target"]);
    }
    desk.run(&["new", "cpu"]).expect(0, &[]);
    desk.run(&["new", "cpu"]).expect(1, &["already exists"]);
}

#[test]
fn fmt_check_names_the_line_and_writes_nothing() {
    let desk = Desk::with("feature   narrow");
    let before = desk.read("toy.isa");
    desk.run(&["fmt", "--check", "toy.isa"])
        .expect(1, &["error: not formatted", "--> toy.isa:5:10"]);
    assert_eq!(desk.read("toy.isa"), before);
    desk.run(&["fmt", "toy.isa"]).expect(0, &[]);
    assert!(desk.read("toy.isa").ends_with("\nfeature narrow\n"));
    desk.run(&["fmt", "--check", "toy.isa"]).expect(0, &[]);
}

#[test]
fn completions_know_the_commands_and_their_options() {
    for shell in ["bash", "zsh", "fish"] {
        (Desk::with("").run(&["completions", shell])).expect(0, &["explain", "against"]);
    }
}
