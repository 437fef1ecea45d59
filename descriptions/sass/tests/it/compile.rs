//! LLVM IR to cubins. Kernels run in the simulator, whose approximations err at random.

use fastrand::Rng;
use isagen_backend::{Compiler, Error, Format};
use isagen_sass::control::hazards;
use isagen_sass::{Cubins, Sass};
use isagen_simulator::{self as simulator, Approximations, Kernel, Launch};
use object::{Object, ObjectSection};

pub fn compile(cpu: &str, ir: &str, format: Format) -> Result<Vec<u8>, Error> {
    let isa = Sass::cpu(cpu).unwrap().erased();
    let mut compiler = Compiler::new(isa).unwrap().with_container(Cubins::new(isa));
    compiler.compile(ir.as_bytes(), format)
}

pub fn text(cpu: &str, ir: &str) -> String {
    String::from_utf8(compile(cpu, ir, Format::Assembly).unwrap()).unwrap()
}

/// The names of the kernels that `ir` compiles to, sorted.
pub fn kernel_names(ir: &str) -> Vec<String> {
    let text = text("sm_90", ir);
    let names = text
        .lines()
        .filter_map(|it| it.trim().strip_prefix(".kernel "));
    let mut names = Vec::from_iter(names.map(str::to_owned));
    names.sort();
    names
}

/// A kernel `k(in, out, parameters)` whose `body` has the thread's own `%from` and `%to`.
pub fn kernel(ty: &str, parameters: &str, body: &str, rest: &str) -> String {
    format!(
        "define ptx_kernel void @k(ptr %in, ptr %out{parameters}) {{
        entry:
          %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
          %from = getelementptr [2 x i64], ptr %in, i32 %t
          %second = getelementptr i64, ptr %from, i32 1
          %to = getelementptr i64, ptr %out, i32 %t
          %a = load {ty}, ptr %from
          %b = load {ty}, ptr %second
          {body}
          ret void
        }}
        declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
        {rest}"
    )
}

/// What each thread stores, given its two operands. sm_89 and sm_90 have to agree but for NaNs.
pub fn run(ir: &str, operands: &[[u64; 2]], rest: &[u8]) -> Vec<u64> {
    let launch = Launch {
        kernel: "k".into(),
        blocks: 1,
        threads: operands.len() as u32,
        input: operands
            .iter()
            .flatten()
            .flat_map(|it| it.to_le_bytes())
            .collect(),
        output: 8 * operands.len(),
        rest: rest.into(),
    };
    let [old, new] = [89, 90].map(|architecture| {
        let cubin = compile(&format!("sm_{architecture}"), ir, Format::Object).unwrap();
        let mut kernel = Kernel::read(&cubin, "k").unwrap();
        kernel.shared += 1024;
        let outcome = simulator::run(&kernel, &launch, Approximations::Perturbed);
        outcome.unwrap().output
    });
    assert_eq!(old, new);
    new.as_chunks()
        .0
        .iter()
        .map(|it| u64::from_le_bytes(*it))
        .collect()
}

/// Each pair of `values`, and then random pairs.
pub fn pairs(values: &[u64]) -> Vec<[u64; 2]> {
    let mut random = Rng::with_seed(1);
    let all = values
        .iter()
        .flat_map(|&a| values.iter().map(move |&b| [a, b]));
    all.chain((0..1500).map(|_| [random.u64(..), random.u64(..) >> random.usize(..3)]))
        .collect()
}

fn computes(ty: &str, line: &str, declaration: &str, operands: &[[u64; 2]]) -> Vec<u64> {
    let body = format!("%r = {line}\nstore {ty} %r, ptr %to");
    run(&kernel(ty, "", &body, declaration), operands, &[])
}

macro_rules! rounds_correctly {
    ($name:ident, $float:ty, $ty:literal, $suffix:literal) => {
        #[test]
        fn $name() {
            let (least, two) = (<$float>::MIN_POSITIVE, (2.0 as $float));
            let sizes = [
                0.0,
                <$float>::from_bits(1),
                <$float>::from_bits(3),
                least.next_down(),
                least,
                1.0,
                two.next_down(),
                two,
                3.0,
                <$float>::MAX,
                <$float>::INFINITY,
                <$float>::NAN,
            ];
            let values: Vec<u64> = sizes
                .iter()
                .flat_map(|&it| [it, -it])
                .map(|it| it.to_bits() as _)
                .collect();
            let operands = pairs(&values);
            let check = |line: String, declaration: String, exact: fn($float, $float) -> $float| {
                for (pair, ours) in
                    operands
                        .iter()
                        .zip(computes($ty, &line, &declaration, &operands))
                {
                    let [a, b, ours] =
                        [pair[0], pair[1], ours].map(|it| <$float>::from_bits(it as _));
                    let right = ours.to_bits() == exact(a, b).to_bits()
                        || ours.is_nan() && exact(a, b).is_nan();
                    assert!(right, "{line} of {a:e} and {b:e} gave {ours:e}");
                }
            };
            check(format!("fdiv {} %a, %b", $ty), String::new(), |a, b| a / b);
            for (name, exact) in [
                ("sqrt", (|a, _| a.sqrt()) as fn($float, $float) -> $float),
                ("round", |a, _| a.round()),
            ] {
                let function = format!("{0} @llvm.{name}.{1}({0}", $ty, $suffix);
                check(
                    format!("call {function} %a)"),
                    format!("declare {function})"),
                    exact,
                );
            }
        }
    };
}

rounds_correctly!(
    singles_are_divided_rooted_and_rounded_exactly,
    f32,
    "float",
    "f32"
);
rounds_correctly!(
    doubles_are_divided_rooted_and_rounded_exactly,
    f64,
    "double",
    "f64"
);

#[test]
fn exp_of_a_single_is_within_one_ulp() {
    let inputs: Vec<f32> = (-2100..1770).map(|step| step as f32 / 19.97).collect();
    let operands: Vec<_> = inputs.iter().map(|it| [it.to_bits().into(), 0]).collect();
    let results = computes(
        "float",
        "call float @llvm.exp.f32(float %a)",
        "declare float @llvm.exp.f32(float)",
        &operands,
    );
    for (x, ours) in inputs.into_iter().zip(results) {
        let (ours, exact) = (f32::from_bits(ours as u32), f64::from(x).exp());
        assert!(
            f64::from(ours.next_down()) < exact && exact < f64::from(ours.next_up()),
            "exp({x}) gave {ours:e}"
        );
    }
}

#[test]
fn integers_of_each_width_are_divided_exactly() {
    let values = [
        1,
        2,
        3,
        0xff,
        0xffff_fffe,
        0x8000_0001,
        (1 << 53) + 1,
        u64::MAX - 2,
    ];
    for bits in [8, 32, 64] {
        let signed = |x: u64| i128::from((x << (64 - bits)) as i64 >> (64 - bits));
        let (ty, mask) = (format!("i{bits}"), u64::MAX >> (64 - bits));
        let mut operands = pairs(&values);
        operands.retain(|it| ![0, -1].contains(&signed(it[1])));
        let expected: Vec<_> = operands
            .iter()
            .map(|it| (it[0] & mask) / (it[1] & mask))
            .collect();
        assert_eq!(
            computes(&ty, &format!("udiv {ty} %a, %b"), "", &operands),
            expected
        );
        let expected: Vec<_> = operands
            .iter()
            .map(|it| (signed(it[0]) % signed(it[1])) as u64 & mask)
            .collect();
        assert_eq!(
            computes(&ty, &format!("srem {ty} %a, %b"), "", &operands),
            expected
        );
    }
}

/// Each thread counts down from its operand, and then reads its neighbour's count.
fn divergent() -> String {
    let body = "br label %loop
        loop:
          %left = phi i32 [ %a, %entry ], [ %fewer, %loop ]
          %sum = phi i32 [ 0, %entry ], [ %more, %loop ]
          %more = add i32 %sum, %left
          %fewer = add i32 %left, -1
          %again = icmp sgt i32 %fewer, 0
          br i1 %again, label %loop, label %done
        done:
          %own = getelementptr i32, ptr addrspacecast (ptr addrspace(3) @sums to ptr), i32 %t
          store i32 %more, ptr %own
          call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
          %u = xor i32 %t, 33
          %other = getelementptr i32, ptr addrspacecast (ptr addrspace(3) @sums to ptr), i32 %u
          %r = load i32, ptr %other
          store i32 %r, ptr %to";
    let rest = "@sums = internal addrspace(3) global [64 x i32] undef
        declare void @llvm.nvvm.barrier.cta.sync.aligned.all(i32)";
    kernel("i32", "", body, rest)
}

#[test]
fn threads_that_part_in_a_loop_meet_before_a_barrier() {
    let operands: Vec<_> = (0..64).map(|t| [t, 0]).collect();
    let expected: Vec<_> = (0..64).map(|t| (t ^ 33) * ((t ^ 33) + 1) / 2).collect();
    assert_eq!(run(&divergent(), &operands, &[]), expected);
    let text = text("sm_90", &divergent());
    let places =
        ["BSSY B0", "BSYNC B0", "STS", "BAR.SYNC", "LDS"].map(|it| text.find(it).expect(it));
    assert!(places.is_sorted(), "{text}");
}

#[test]
fn a_loop_that_all_threads_leave_together_needs_no_convergence() {
    assert!(
        !text(
            "sm_90",
            &divergent().replace("[ %a, %entry ]", "[ 9, %entry ]")
        )
        .contains("BSSY")
    );
}

#[test]
fn a_cubin_has_no_hazard() {
    for cpu in ["sm_80", "sm_89", "sm_90"] {
        let cubin = compile(cpu, &divergent(), Format::Object).unwrap();
        let file = object::File::parse(&*cubin).unwrap();
        let code = file.section_by_name(".text.k").unwrap().data().unwrap();
        assert!(code.len() > 20 * 16);
        assert_eq!(
            hazards(Sass::cpu(cpu).unwrap().erased(), code)
                .unwrap()
                .len(),
            0
        );
    }
}

#[test]
fn values_are_spilled_when_registers_run_out() {
    let mut body = String::from("%v0 = add i64 %a, %b\n%s0 = add i64 %a, 0\n");
    let count = 150;
    body.extend((1..=count).map(|at| format!("%v{at} = mul i64 %v{}, %b\n", at - 1)));
    body.extend((1..=count).map(|at| {
        format!(
            "%s{at} = xor i64 %s{}, %v{}\nstore i64 %s{at}, ptr %to\n",
            at - 1,
            count + 1 - at
        )
    }));
    let ir = kernel("i64", "", &body, "");
    assert!(text("sm_90", &ir).contains("STL.64"));
    let (a, b) = (0x1234_5678_9abc_u64, 0xdead_beef_0123_4567_u64);
    let expected = (1..=count).fold(a, |all, at| all ^ (a + b).wrapping_mul(b.wrapping_pow(at)));
    assert_eq!(run(&ir, &[[a, b]], &[]), [expected]);
}

#[test]
fn parameters_are_packed_as_cuda_packs_them() {
    let body = "%field = getelementptr i8, ptr %s, i32 INDEX
        %byte = load i8, ptr %field
        %w = sext i8 %c to i64
        %x = zext i16 %h to i64
        %y = zext i8 %byte to i64
        %z = select i1 %flag, i64 %w, i64 0
        %sum = add i64 %x, %y
        %r = add i64 %sum, %z
        store i64 %r, ptr %to";
    let parameters = ", i1 %flag, i8 %c, i16 %h, ptr byval({ i32, i8, i8 }) align 4 %s";
    let bytes = [1, 0xfe, 0x00, 0x10, 1, 2, 3, 4, 5, 6, 7, 8];
    for (index, copied) in [("5", false), ("%a", true)] {
        let ir = kernel("i32", parameters, &body.replace("INDEX", index), "");
        assert_eq!(run(&ir, &[[5, 0]], &bytes), [0x1000 + 6 - 2]);
        assert_eq!(text("sm_90", &ir).contains(".stack"), copied);
    }
}

#[test]
fn arrays_of_shared_memory_that_the_launch_sizes_start_after_the_others() {
    let body = "store i32 %a, ptr addrspacecast (ptr addrspace(3) @first to ptr)
        store i32 %b, ptr addrspacecast (ptr addrspace(3) @fixed to ptr)
        %r = load i32, ptr addrspacecast (ptr addrspace(3) @second to ptr)
        store i32 %r, ptr %to";
    let rest = "@first = external addrspace(3) global [0 x i32]
        @second = external addrspace(3) global [0 x i32]
        @fixed = internal addrspace(3) global i32 undef";
    assert_eq!(run(&kernel("i32", "", body, rest), &[[7, 8]], &[]), [7]);
}

#[test]
fn a_product_is_fused_only_where_the_ir_allows_it() {
    for (flag, fused) in [("", false), ("contract", true)] {
        let body = format!(
            "%p = fmul {flag} float %a, %b\n%n = fsub {flag} float 1.0, %p\nstore float %n, ptr %to"
        );
        assert_eq!(
            text("sm_90", &kernel("float", "", &body, "")).contains("FFMA"),
            fused
        );
    }
}

#[test]
fn logic_of_three_inputs_is_one_instruction() {
    let body = "%x = and i32 %a, %t\n%n = xor i32 %t, -1\n%y = and i32 %n, %b\n%r = or i32 %x, %y\nstore i32 %r, ptr %to";
    let ir = kernel("i32", "", body, "");
    assert_eq!(text("sm_90", &ir).matches("LOP3").count(), 1);
    assert_eq!(run(&ir, &[[5, 6]; 4], &[]), [6, 7, 4, 5]);
}

#[test]
fn a_parameter_is_an_operand_before_sm_90_and_loaded_from_then_on() {
    let ir = kernel(
        "float",
        ", float %k",
        "%r = fmul float %a, %k\nstore float %r, ptr %to",
        "",
    );
    let line = |cpu, bank| {
        text(cpu, &ir)
            .lines()
            .find(|it| it.contains(bank))
            .unwrap()
            .trim()
            .to_owned()
    };
    assert!(line("sm_89", "c[0x0][0x170]").starts_with("FMUL"));
    assert!(line("sm_90", "c[0x0][0x220]").starts_with("LDC"));
}

#[test]
fn without_marks_the_external_void_functions_are_the_kernels() {
    let ir = "define void @a() { ret void }\ndefine internal void @b() { ret void }\ndefine i32 @c() { ret i32 0 }\n";
    assert_eq!(kernel_names(ir), ["a"]);
    let marked = format!("{ir}define ptx_kernel void @d() {{ ret void }}");
    assert_eq!(kernel_names(&marked), ["d"]);
}

#[test]
fn what_a_kernel_cannot_do_is_refused_by_name_at_its_line() {
    let cases = [
        (
            "call void @helper()",
            "declare void @helper()",
            "a call to `helper`",
        ),
        (
            "call void @isagen.pause()",
            "declare void @isagen.pause()",
            "a call to `isagen.pause`",
        ),
        ("call void %in()", "", "a call through a pointer"),
        (
            "%r = call float @llvm.sin.f32(float 1.0)",
            "declare float @llvm.sin.f32(float)",
            "`sinf`",
        ),
        (
            "%r = call i32 @llvm.nvvm.read.ptx.sreg.smid()",
            "declare i32 @llvm.nvvm.read.ptx.sreg.smid()",
            "`llvm.nvvm.read.ptx.sreg.smid`",
        ),
        (
            "%r = call i32 @llvm.exp.f32(i32 1)",
            "declare i32 @llvm.exp.f32(i32)",
            "the wrong types",
        ),
        ("%r = frem float 1.0, 2.0", "", "`frem float`"),
        ("%r = udiv i128 1, 2", "", "`udiv i128`"),
        ("%r = alloca i8, i32 %a", "", "`alloca`"),
        (
            "%r = atomicrmw add ptr %in, i8 1 monotonic",
            "",
            "fewer than 32 bits",
        ),
        (
            "%r = load i32, ptr @far",
            "@far = external global i32",
            "`@far`",
        ),
    ];
    for (line, rest, name) in cases {
        let error = compile("sm_90", &kernel("i32", "", line, rest), Format::Object).unwrap_err();
        assert!(
            error.message.contains(name) && error.line == 9,
            "{line}: {error}"
        );
    }
}

#[test]
fn too_much_shared_memory_is_refused_at_its_variable() {
    let ir = format!(
        "@big = internal addrspace(3) global [65536 x i8] undef\n{}",
        kernel("i8", "", "store i8 %a, ptr addrspace(3) @big", "")
    );
    let error = compile("sm_90", &ir, Format::Object).unwrap_err();
    assert!(
        error.line == 1 && error.message.contains("49152"),
        "{error}"
    );
}
