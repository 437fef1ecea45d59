//! Compiles a small module for each part of the back end that writes code by itself, so that a
//! missing relocation or DWARF number shows.

use super::{Flaw, Subject};
use crate::compiler::Compiler;
use crate::pipeline::Format;

/// What each module has, the operators that only some profiles have for it, and its text.
const SAMPLES: &[(&str, &[&str], &str)] = &[
    (
        "a call and a loop",
        &["eq.i32", "add.i32"],
        "declare i32 @g(i32)
        define i32 @f(i32 %a) uwtable {
        entry: br label %again
        again: %b = phi i32 [%a, %entry], [%c, %again]
            %c = call i32 @g(i32 %b)
            %same = icmp eq i32 %c, %a
            br i1 %same, label %again, label %done
        done: %sum = add i32 %b, %c
            ret i32 %sum
        }",
    ),
    (
        // A rule may give a constant as a fixed register, which the rule for `copy` then has to take.
        "constants as arguments and results",
        &[],
        "declare void @g(ptr, i32, i32, i32)
        define i32 @f() { call void @g(ptr null, i32 0, i32 1, i32 -1)
            ret i32 0 }",
    ),
    (
        "a variable at a fixed address",
        &["absolute"],
        "@v = dso_local global i32 1
        define ptr @f() { store i32 2, ptr @v
            ret ptr @v }",
    ),
    (
        "position-independent code",
        &["pcrel", "got"],
        "@own = internal global i32 1
        @other = external global ptr
        define void @f() { store ptr @own, ptr @other
            ret void }
        !llvm.module.flags = !{!1}
        !1 = !{i32 8, !\"PIC Level\", i32 2}",
    ),
    (
        "tail calls and calls through pointers",
        &["tail_call", "jump_indirect", "call_indirect"],
        "define void @f(ptr %p) { call void %p()
            tail call void %p()
            ret void }
        define void @g(ptr %p) { tail call void @f(ptr %p)
            ret void }",
    ),
    (
        "a large frame that grows",
        &["and.i32", "sub.i32"],
        "declare void @g(ptr, ptr)
        define void @f(i32 %n) uwtable { %large = alloca [100000 x i8]
            %grown = alloca i8, i32 %n
            call void @g(ptr %large, ptr %grown)
            ret void }",
    ),
    (
        "an atomic exchange",
        &["load_reserved.i32", "store_conditional.i32", "fence"],
        "define void @f(ptr %p, i32 %a, i32 %b) {
            %old = cmpxchg ptr %p, i32 %a, i32 %b seq_cst seq_cst
            ret void }",
    ),
];

/// Adds a flaw for each sample that `compiler` fails on, under the convention with this `name`.
pub fn check(compiler: &mut Compiler, name: &str, flaws: &mut Vec<Flaw>) {
    compiler.set_verification(true);
    let mut causes = Vec::new();
    for &(what, needs, text) in SAMPLES {
        let selector = compiler.target.operators.selector();
        if needs.iter().any(|it| selector.operator(it).is_none()) {
            continue;
        }
        let abi =
            format!("!llvm.module.flags = !{{!0}}\n!0 = !{{i32 1, !\"target-abi\", !\"{name}\"}}");
        if let Err(error) = compiler.compile(format!("{text}\n{abi}\n").as_bytes(), Format::Object)
            && !causes.contains(&error.message)
        {
            let message = format!("the back end cannot compile {what}: {}", error.message);
            let hint = "look at the rules for that, and at the `frame` and object records";
            flaws.push(Flaw::new(Subject::Convention(name.into()), message, hint));
            causes.push(error.message);
        }
    }
}
