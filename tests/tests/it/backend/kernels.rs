//! Where the threads of a warp meet again, and what a kernel may not hold.

use isagen_sass::{Cubins, Sass};

use super::*;

fn compiled(body: &str) -> Result<String, Error> {
    let source = format!(
        "declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
         declare void @llvm.nvvm.barrier.cta.sync.aligned.all(i32)
         declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
         declare void @llvm.memcpy.element.unordered.atomic.p0.p0.i64(ptr, ptr, i64, i32)
         define ptx_kernel void @k(ptr %p, i64 %n) {{
           %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
           %odd = trunc i32 %t to i1
           %low = icmp ult i32 %t, 8
           {body}
           ret void
         }}"
    );
    let isa = Sass::cpu("sm_90").unwrap().erased();
    let mut compiler = Compiler::new(isa).unwrap().with_container(Cubins::new(isa));
    let text = compiler.compile(source.as_bytes(), Format::Assembly)?;
    Ok(String::from_utf8(text).unwrap())
}

/// The barrier of each `BSSY` in the kernel with this body.
fn barriers(body: &str) -> Vec<String> {
    let text = compiled(body).unwrap();
    let operands = text.split("BSSY ").skip(1);
    Vec::from_iter(operands.map(|it| it[..it.find(',').unwrap()].to_owned()))
}

/// Too many instructions to run under a guard.
fn work() -> String {
    "store volatile i32 %t, ptr %p\n".repeat(12)
}

/// The block `NAME.entry`, then a loop that each thread leaves at another time, and then some work.
fn divergent_loop(name: &str) -> String {
    let work = work();
    format!(
        "{name}.entry: {work} br label %{name}
         {name}: %{name}.i = phi i32 [0, %{name}.entry], [%{name}.next, %{name}]
           %{name}.next = add i32 %{name}.i, 1
           %{name}.more = icmp ult i32 %{name}.i, %t
           br i1 %{name}.more, label %{name}, label %{name}.done
         {name}.done: {work}"
    )
}

#[test]
fn regions_share_a_barrier_only_if_one_ends_before_the_other_starts() {
    let [a, b] = ["a", "b"].map(divergent_loop);
    let in_turn = format!("br label %a.entry\n{a} br label %b.entry\n{b}");
    assert_eq!(barriers(&in_turn), ["B0", "B0"]);

    let side_by_side = |after: &str| {
        let mut found = barriers(&format!(
            "br i1 %odd, label %a.entry, label %b.entry
             {a} br label %end\n{b} br label %end\nend: {after}"
        ));
        found.sort();
        found
    };
    assert_eq!(side_by_side(""), ["B0", "B1"]);
    assert_eq!(side_by_side(&work()), ["B0", "B1", "B2"]);
}

#[test]
fn a_region_that_two_groups_of_threads_could_enter_is_dropped() {
    // The odd and the even threads both come to the loop, but some odd ones leave on the way.
    let kernel = |leaving: &str| {
        barriers(&format!(
            "br i1 %odd, label %test, label %a.entry
             test: {} br i1 %low, label %leave, label %a.entry
             leave: {leaving} br label %end
             {} br label %end\nend:",
            work(),
            divergent_loop("a")
        ))
    };
    assert_eq!(kernel(&work()), [""; 0]);
    // A guarded `EXIT` takes threads out of the barrier, so the rest can meet before the loop.
    assert_eq!(kernel(""), ["B0", "B0"]);
}

#[test]
fn no_thread_waits_to_converge_while_others_wait_for_it_at_a_barrier() {
    let kernel = |inside: &str| {
        let work = work();
        barriers(&format!(
            "br i1 %low, label %some, label %all
             some: {work} {inside} br label %all\nall: {work}"
        ))
    };
    assert_eq!(kernel(""), ["B0"]);
    let barrier = "call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)\n";
    assert_eq!(kernel(barrier), [""; 0]);
}

#[test]
fn a_copy_that_no_routine_stands_for_is_refused() {
    let refusal = |call: &str| {
        compiled(&format!("call void @llvm.memcpy.{call}"))
            .unwrap_err()
            .message
    };
    assert_eq!(
        refusal("p0.p0.i64(ptr %p, ptr %p, {} zeroinitializer, i1 false)"),
        "the intrinsic is called with the wrong types"
    );
    let atomic =
        "element.unordered.atomic.p0.p0.i64(ptr align 8 %p, ptr align 8 %p, i64 %n, i32 8)";
    assert!(refusal(atomic).starts_with("unsupported: the intrinsic `llvm.memcpy.element"));
}
