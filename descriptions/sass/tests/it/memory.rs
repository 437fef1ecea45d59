//! Address spaces and atomics in compiled kernels.

use isagen_backend::Format;

use crate::compile::{compile, kernel, run, text};
use crate::records::size;

const CELLS: &str = "@cells = internal addrspace(3) global [8 x i32] undef";

#[test]
fn a_shared_address_survives_as_32_bits_in_memory() {
    let body =
        "%own = getelementptr i32, ptr addrspacecast (ptr addrspace(3) @cells to ptr), i32 %t
        store i32 %a, ptr %own
        %narrow = addrspacecast ptr %own to ptr addrspace(3)
        %number = ptrtoint ptr addrspace(3) %narrow to i32
        store volatile i32 %number, ptr %to
        %again = load volatile i32, ptr %to
        %pointer = inttoptr i32 %again to ptr addrspace(3)
        %generic = addrspacecast ptr addrspace(3) %pointer to ptr
        %x = load i32, ptr addrspace(3) %pointer
        %y = load i32, ptr %generic
        %r = add i32 %x, %y
        store i32 %r, ptr %to";
    let ir = kernel("i32", "", body, CELLS);
    assert_eq!(run(&ir, &[[5, 0], [6, 0]], &[]), [10, 12]);
    assert_eq!(text("sm_80", &ir).matches("LDS").count(), 2);
}

#[test]
fn a_pointer_of_a_space_is_an_offset_and_a_generic_one_is_not() {
    let third = "ptr addrspace(3) getelementptr (i32, ptr addrspace(3) @cells, i32 3)";
    let generic = format!("ptr addrspacecast ({third} to ptr)");
    for (pointer, is_offset) in [(third, true), (&generic, false)] {
        let body = format!(
            "store {pointer}, ptr %to
            %stored = load volatile i64, ptr %to
            %same = icmp eq i64 %stored, ptrtoint ({pointer} to i64)
            %low = and i64 %stored, -4294966273
            %offset = icmp eq i64 %low, 12
            %r = select i1 %offset, i64 2, i64 0
            %s = zext i1 %same to i64
            %both = or i64 %r, %s
            store i64 %both, ptr %to"
        );
        let expected = 1 + 2 * u64::from(is_offset);
        assert_eq!(
            run(&kernel("i32", "", &body, CELLS), &[[0, 0]], &[]),
            [expected]
        );
    }
}

#[test]
fn a_generic_pointer_from_memory_can_be_cast_to_its_space() {
    let shared = "getelementptr i32, ptr addrspacecast (ptr addrspace(3) @cells to ptr), i32 %t";
    let global = "getelementptr i8, ptr %second, i32 4";
    for (space, place, access) in [
        (1, global, "LDG"),
        (4, global, "LDG"),
        (3, shared, "LDS"),
        (5, "alloca i32", "LDL"),
    ] {
        let body = format!(
            "%place = {place}
            store i32 %a, ptr %place
            store volatile ptr %place, ptr %to
            %unknown = load volatile ptr, ptr %to
            %cast = addrspacecast ptr %unknown to ptr addrspace({space})
            store volatile ptr addrspace({space}) %cast, ptr %to
            %again = load volatile ptr addrspace({space}), ptr %to
            %x = load i32, ptr addrspace({space}) %again
            %r = zext i32 %x to i64
            store i64 %r, ptr %to"
        );
        let ir = kernel("i32", "", &body, CELLS);
        assert_eq!(run(&ir, &[[5, 0], [6, 0]], &[]), [5, 6], "{space}");
        let text = text("sm_90", &ir);
        let last = text
            .lines()
            .rfind(|it| it.starts_with("\tLD") && !it.contains("LDC"));
        assert!(last.unwrap().contains(access), "{text}");
    }
}

#[test]
fn copies_fills_and_atomics_take_pointers_of_a_space() {
    for bytes in [8, 28] {
        let body = format!(
            "%wide = addrspacecast ptr %to to ptr addrspace(1)
            %last = getelementptr i32, ptr addrspace(3) @cells, i32 1
            call void @llvm.memset.p3.i32(ptr addrspace(3) @cells, i8 1, i32 {bytes}, i1 false)
            %x = atomicrmw add ptr addrspace(3) %last, i32 %a monotonic
            %y = cmpxchg ptr addrspace(3) @cells, i32 16843009, i32 %b monotonic monotonic
            call void @llvm.memcpy.p1.p3.i32(
                ptr addrspace(1) %wide, ptr addrspace(3) @cells, i32 8, i1 false)"
        );
        let rest = format!(
            "{CELLS}\ndeclare void @llvm.memset.p3.i32(ptr addrspace(3), i8, i32, i1)
            declare void @llvm.memcpy.p1.p3.i32(ptr addrspace(1), ptr addrspace(3), i32, i1)"
        );
        let ir = kernel("i32", "", &body, &rest);
        assert_eq!(run(&ir, &[[2, 7]], &[]), [0x0101_0103_0000_0007]);
    }
}

#[test]
fn shared_memory_that_the_launch_sizes_is_not_static() {
    let rest = "@late = external addrspace(3) global [0 x i32]";
    let ir = kernel("i32", "", "store i32 %a, ptr addrspace(3) @late", rest);
    let cubin = compile("sm_80", &ir, Format::Object).unwrap();
    assert_eq!(size(&cubin, ".nv.shared.k"), Some(0));
}

#[test]
fn an_atomic_addition_keeps_subnormal_numbers() {
    let body = "store float %a, ptr %to
        %old = atomicrmw fadd ptr %to, float %b monotonic
        %high = getelementptr float, ptr %to, i32 1
        store float %old, ptr %high";
    // Around 2^-101, from which on no subnormal number can matter.
    let sizes = [
        0,
        1,
        0x7f_ffff,
        0x80_0000,
        0x80_0001,
        0xc80_0000,
        0xc80_0001,
        0xcff_ffff,
        0xd00_0000,
        0x3f80_0000,
    ];
    let values = Vec::from_iter(sizes.into_iter().flat_map(|it: u64| [it, it | 1 << 31]));
    let operands = values
        .iter()
        .flat_map(|&a| values.iter().map(move |&b| [a, b]));
    let operands = Vec::from_iter(operands);
    let expected = operands.iter().map(|pair| {
        let [a, b] = pair.map(|it| f32::from_bits(it as u32));
        pair[0] << 32 | u64::from((a + b).to_bits())
    });
    let ir = kernel("float", "", body, "");
    assert_eq!(run(&ir, &operands, &[]), Vec::from_iter(expected));
    assert!(text("sm_90", &ir).contains("ATOMG.E.ADD.F32"));
}

#[test]
fn an_atomic_update_has_the_fences_that_its_ordering_asks_for() {
    for (line, expected) in [
        ("atomicrmw add ptr %to, i32 1 monotonic", "ATOMG"),
        ("atomicrmw add ptr %to, i32 1 acquire", "ATOMG SYS"),
        ("atomicrmw xchg ptr %to, i32 1 release", "SYS ATOMG"),
        ("atomicrmw add ptr %to, i32 1 seq_cst", "SYS ATOMG SYS"),
        (
            "atomicrmw add ptr addrspace(3) @cells, i32 1 seq_cst",
            "CTA ATOMS CTA",
        ),
    ] {
        let body = format!("%r = {line}\nstore i32 %r, ptr %from");
        let text = text("sm_90", &kernel("i32", "", &body, CELLS));
        let steps = text.split_whitespace().filter_map(|word| {
            let atomic = word.get(..5).filter(|it| it.starts_with("ATOM"));
            word.strip_prefix("MEMBAR.SC.").or(atomic)
        });
        assert_eq!(Vec::from_iter(steps).join(" "), expected, "{line}");
    }
}
