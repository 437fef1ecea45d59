//! The function builder. Its code runs in the emulator, on RISC-V and on Hexagon.

mod mistakes;
mod variables;

use isagen_backend::builder::{Access, Binary, Condition, Conversion, FunctionBuilder};
use isagen_backend::builder::{FunctionId, Linkage, Program, Signature, Type, Value};
use isagen_backend::{Compiler, Format, Image, Machine};
use isagen_hexagon::{Hexagon, Rules};
use isagen_riscv::Riscv;
use isagen_run::{Emulator, Memory, NoHost, Rights, Stop};

use super::{instructions, riscv_compiler};

/// The address of the code, with the stack below it; and the address that it returns to.
const CODE: u64 = 0x4_0000;
const EXIT: u64 = 0x100;

/// A compiler, and a processor for its code.
struct Bench<'t> {
    compiler: Compiler<'t>,
    emulator: Emulator<'t>,
    /// The stack pointer, the link register and the first two arguments.
    registers: [&'static str; 4],
}

fn on_both(mut test: impl FnMut(&mut Bench)) {
    let isa = Hexagon::cpu("hexagonv67").unwrap().erased();
    let rules = Rules::new(isa).unwrap();
    let packet_hook = Some(&rules as _);
    for (machine, registers) in [
        (
            Riscv::cpu("rv64gc").unwrap().erased().into(),
            ["sp", "ra", "a0", "a1"],
        ),
        (Machine { isa, packet_hook }, ["r29", "r31", "r0", "r1"]),
    ] {
        let mut memory = Memory::new(0, 2 * CODE).unwrap();
        memory.map(0, 2 * CODE, Rights::ALL).unwrap();
        let mut emulator = Emulator::new(machine.isa, memory).unwrap();
        emulator.set_breakpoint(EXIT, true);
        let compiler = Compiler::new(machine).unwrap();
        test(&mut Bench {
            compiler,
            emulator,
            registers,
        });
    }
}

/// The signature of most functions here.
fn of_two() -> Signature {
    Signature::new(&[Type::I32; 2], Type::I32)
}

/// Adds a function of two integers, which returns what `body` makes of them.
fn function(
    program: &mut Program,
    name: &str,
    body: impl FnOnce(&mut FunctionBuilder, Value, Value) -> Value,
) -> FunctionId {
    let id = program.declare(name, Linkage::Export, &of_two()).unwrap();
    let mut b = program.define(id).unwrap();
    let (x, y) = (b.parameter(0), b.parameter(1));
    let result = body(&mut b, x, y);
    b.ret(result);
    b.finish().unwrap();
    id
}

impl Bench<'_> {
    fn load(&mut self, program: &Program, address: u64) -> Image {
        let image = self.compiler.compile_at(program, address).unwrap();
        self.emulator
            .memory_mut()
            .write(address, &image.bytes)
            .unwrap();
        image
    }

    fn call(&mut self, address: u64, [x, y]: [i32; 2]) -> Result<i32, Stop> {
        let info = self.emulator.isa().info();
        let registers = self.registers.map(|name| info.register(name).unwrap());
        for (register, value) in registers.into_iter().zip([CODE, EXIT, x as u64, y as u64]) {
            self.emulator.set_register(register, value);
        }
        self.emulator.set_pc(address);
        match self.emulator.run(&mut NoHost, 1 << 20) {
            Stop::Breakpoint => Ok(self.emulator.register(registers[2]) as i32),
            stop => Err(stop),
        }
    }

    /// Compiles a function by itself, and gives its address.
    fn only(&mut self, body: impl FnOnce(&mut FunctionBuilder, Value, Value) -> Value) -> u64 {
        let mut program = self.compiler.program();
        let id = function(&mut program, "f", body);
        self.load(&program, CODE).address(id).unwrap()
    }
}

#[test]
fn each_condition_holds_where_rust_has_it_hold() {
    use Condition::*;
    let pairs = [[1, 2], [2, 2], [-1, 2], [2, -1], [2, i32::MAX]];
    on_both(|bench| {
        for (index, condition) in [Eq, Ne, Slt, Sle, Sgt, Sge, Ult, Ule, Ugt, Uge]
            .into_iter()
            .enumerate()
        {
            let code = bench.only(|b, x, y| {
                let holds = b.compare(condition, x, y);
                b.convert(Conversion::Zext, holds, Type::I32)
            });
            for [x, y] in pairs {
                let (u, v) = (x as u32, y as u32);
                let all = [
                    x == y,
                    x != y,
                    x < y,
                    x <= y,
                    x > y,
                    x >= y,
                    u < v,
                    u <= v,
                    u > v,
                    u >= v,
                ];
                assert_eq!(
                    bench.call(code, [x, y]),
                    Ok(all[index].into()),
                    "{condition:?}"
                );
            }
        }
        for (index, condition) in [Feq, Fne, Flt, Fle, Fgt, Fge, Unordered]
            .into_iter()
            .enumerate()
        {
            let code = bench.only(|b, x, y| {
                let [x, y] = [x, y].map(|it| b.convert(Conversion::Bitcast, it, Type::F32));
                let (holds, yes, no) = (
                    b.compare(condition, x, y),
                    b.int(Type::I32, 7),
                    b.int(Type::I32, 3),
                );
                b.select(holds, yes, no)
            });
            for [x, y] in [[1.0, 2.0], [2.0, 2.0], [2.0, -1.0], [2.0, f32::NAN]] {
                let all = [x == y, x != y, x < y, x <= y, x > y, x >= y, y.is_nan()];
                let result = bench.call(code, [x, y].map(|it| it.to_bits() as i32));
                assert_eq!(result, Ok(if all[index] { 7 } else { 3 }), "{condition:?}");
            }
        }
    });
}

#[test]
fn constants_and_conversions_keep_their_values() {
    on_both(|bench| {
        let code = bench.only(|b, x, y| {
            let (byte, wide) = (b.int(Type::I8, 0xfe), b.int(Type::I64, 3 << 32));
            let byte = b.convert(Conversion::Sext, byte, Type::I64);
            let x = b.convert(Conversion::Sext, x, Type::I64);
            let (product, shift) = (b.binary(Binary::Mul, x, wide), b.int(Type::I64, 32));
            let high = b.binary(Binary::Ashr, product, shift);
            let sum = b.binary(Binary::Add, high, byte);
            let sum = b.convert(Conversion::Trunc, sum, Type::I32);
            let (y, factor) = (b.convert(Conversion::Sitofp, y, Type::F32), b.f32(-2.5));
            let scaled = b.binary(Binary::Fmul, y, factor);
            let scaled = b.negate(scaled);
            let scaled = b.convert(Conversion::Fptosi, scaled, Type::I32);
            let tenth = b.f64(100.1);
            let hundred = b.convert(Conversion::Fptosi, tenth, Type::I32);
            let sum = b.binary(Binary::Add, sum, scaled);
            b.binary(Binary::Add, sum, hundred)
        });
        assert_eq!(bench.call(code, [-5, 4]), Ok(-5 * 3 - 2 + 10 + 100));
    });
}

#[test]
fn data_and_stack_slots_hold_what_is_stored() {
    on_both(|bench| {
        let mut program = bench.compiler.program();
        let table = program
            .constant("table", &[9, 1, 0, 2, 0, 3, 0], 1)
            .unwrap();
        let total = program.data("total", &[0; 4], 4).unwrap();
        let f = function(&mut program, "f", |b, index, y| {
            let (table, total) = (b.address(table), b.address(total));
            let element = b.element(table, index, 2);
            let entry = b.load_as(Access::Unaligned, Type::I16, element, 1);
            let entry = b.convert(Conversion::Zext, entry, Type::I32);
            let next = b.block();
            b.jump(next);
            b.switch_to(next);
            let slot = b.stack_slot(16, 8);
            b.store(y, slot, 12);
            b.store(entry, slot, 0);
            let (y, old) = (b.load(Type::I32, slot, 12), b.load(Type::I32, total, 0));
            let product = b.binary(Binary::Mul, entry, y);
            let new = b.binary(Binary::Add, old, product);
            b.store_as(Access::Volatile, new, total, 0);
            new
        });
        let image = bench.load(&program, CODE);
        let (code, total) = (image.address(f).unwrap(), image.address(total).unwrap());
        assert_eq!(bench.call(code, [2, 10]), Ok(30));
        assert_eq!(bench.call(code, [0, 7]), Ok(37));
        let stored = bench.emulator.memory().bytes(total, 4, Rights::ALL);
        assert_eq!(stored.unwrap(), [37, 0, 0, 0]);
    });
}

#[test]
fn a_switch_takes_its_case_and_a_trap_stops() {
    on_both(|bench| {
        let code = bench.only(|b, x, _| {
            let ([default, done], result) = ([b.block(), b.block()], b.variable(Type::I32));
            let cases = [-1, 0, 1, 2, 4, 5].map(|number| (number, b.block()));
            b.switch(x, &cases, default);
            for (number, block) in cases {
                b.switch_to(block);
                let square = b.int(Type::I32, number * number + 1);
                b.set(result, square);
                b.jump(done);
            }
            b.switch_to(default);
            b.trap();
            assert!(b.has_ended());
            b.switch_to(done);
            b.get(result)
        });
        for x in [-1, 0, 1, 2, 4, 5] {
            assert_eq!(bench.call(code, [x, 0]), Ok(x * x + 1));
        }
        assert!(
            bench
                .call(code, [3, 0])
                .is_err_and(|stop| stop != Stop::Limit)
        );
    });
}

#[test]
fn a_call_reaches_a_fixed_address_a_pointer_and_an_intrinsic() {
    on_both(|bench| {
        let mut program = bench.compiler.program();
        function(&mut program, "minus", |b, x, y| b.binary(Binary::Sub, x, y));
        bench.load(&program, 0x1000);
        program.clear();
        let minus = program
            .declare("minus", Linkage::At(0x1000), &of_two())
            .unwrap();
        let larger = program
            .declare("llvm.smax", Linkage::Import, &of_two())
            .unwrap();
        let times = function(&mut program, "times", |b, x, y| b.binary(Binary::Mul, x, y));
        let f = function(&mut program, "f", |b, x, y| {
            let (difference, pointer) = (b.call(minus, &[x, y]).unwrap(), b.address(times));
            let product = b
                .call_indirect(&of_two(), pointer, &[difference, x])
                .unwrap();
            let product = b.call(times, &[product, y]).unwrap();
            b.call(larger, &[product, y]).unwrap()
        });
        let image = bench.load(&program, CODE);
        assert_eq!(
            [minus, larger].map(|it| image.address(it)),
            [Some(0x1000), None]
        );
        assert_eq!(bench.call(image.address(f).unwrap(), [7, 3]), Ok(4 * 7 * 3));
        assert_eq!(bench.call(image.address(f).unwrap(), [2, 3]), Ok(3));
    });
}

#[test]
fn a_fixed_address_may_be_any_distance_away() {
    let mut compiler = riscv_compiler("rv64gc");
    let mut program = compiler.program();
    let far = program
        .declare("far", Linkage::At(1 << 46), &of_two())
        .unwrap();
    function(&mut program, "f", |b, x, y| b.call(far, &[x, y]).unwrap());
    let image = compiler.compile_at(&program, CODE).unwrap();
    on_both(|bench| {
        if bench.registers[0] == "sp" {
            bench
                .emulator
                .memory_mut()
                .write(CODE, &image.bytes)
                .unwrap();
            assert_eq!(bench.call(CODE, [0, 0]), Err(Stop::NotExecutable));
            assert_eq!(bench.emulator.pc(), 1 << 46);
        }
    });
}

#[test]
fn a_library_function_is_the_programs_own_of_that_name() {
    on_both(|bench| {
        let signature = Signature::new(&[Type::F32; 2], Type::F32);
        let remainder = |b: &mut FunctionBuilder, x, y| {
            let [x, y] = [x, y].map(|it| b.convert(Conversion::Sitofp, it, Type::F32));
            let remainder = b.binary(Binary::Frem, x, y);
            b.convert(Conversion::Fptosi, remainder, Type::I32)
        };
        let mut program = bench.compiler.program();
        let f = function(&mut program, "f", remainder);
        let error = bench.compiler.compile_at(&program, CODE).unwrap_err();
        assert!(
            error
                .to_string()
                .ends_with("in `f`: `fmodf` is not defined"),
            "{error}"
        );

        let fmodf = program
            .declare("fmodf", Linkage::Local, &signature)
            .unwrap();
        let mut b = program.define(fmodf).unwrap();
        let (x, y) = (b.parameter(0), b.parameter(1));
        let difference = b.binary(Binary::Fsub, x, y);
        b.ret(difference);
        b.finish().unwrap();
        let image = bench.load(&program, 0x1000);
        assert_eq!(bench.call(image.address(f).unwrap(), [9, 5]), Ok(4));

        program.clear();
        let address = Linkage::At(image.address(fmodf).unwrap());
        program.declare("fmodf", address, &signature).unwrap();
        function(&mut program, "f", remainder);
        bench.load(&program, CODE);
        assert_eq!(bench.call(CODE, [13, 7]), Ok(6));
    });
}

/// A function that calls `printf` with a constant, and the same in LLVM's text.
fn greeting(program: &mut Program) -> &'static str {
    let signature = Signature::new(&[Type::Ptr], Type::I32).variadic();
    let printf = program
        .declare("printf", Linkage::Import, &signature)
        .unwrap();
    let text = program.constant("text", b"%d %f\0", 1).unwrap();
    function(program, "greet", |b, x, _| {
        let (text, one) = (b.address(text), b.f64(1.0));
        b.call(printf, &[text, x, one]).unwrap()
    });
    r#"declare i32 @printf(ptr, ...)
       @text = internal constant [6 x i8] c"%d %f\00", align 1
       define dso_local i32 @greet(i32 %x, i32 %y) {
         %n = call i32 (ptr, ...) @printf(ptr @text, i32 %x, double 1.0)
         ret i32 %n
       }"#
}

#[test]
fn an_object_is_the_one_that_llvms_text_gives() {
    super::on_both(|compiler| {
        let mut program = compiler.program();
        let source = super::with_flags(
            greeting(&mut program),
            &["\"PIC Level\", i32 2", "\"PIE Level\", i32 2"],
        );
        for format in [Format::Assembly, Format::Object] {
            let built = compiler.compile_program(&program, format).unwrap();
            assert!(built == compiler.compile(source.as_bytes(), format).unwrap());
        }
        let object = compiler.compile_program(&program, Format::Object).unwrap();
        assert!(object.starts_with(b"\x7fELF"));
    });
}

#[test]
fn a_program_may_choose_its_convention() {
    let mut compiler = riscv_compiler("rv64gc");
    let mut program = compiler.program();
    let half = program.declare("half", Linkage::Export, &Signature::new(&[], Type::F64));
    let mut b = program.define(half.unwrap()).unwrap();
    let half = b.f64(0.5);
    b.ret(half);
    b.finish().unwrap();
    let mut uses_floats = |program: &Program| {
        let text = compiler.compile_program(program, Format::Assembly).unwrap();
        instructions(str::from_utf8(&text).unwrap()).contains("fa0")
    };
    assert!(uses_floats(&program));
    program.set_convention("lp64");
    assert!(!uses_floats(&program));
}

#[test]
fn a_compiler_and_a_program_move_to_another_thread() {
    let mut compiler = riscv_compiler("rv64gc");
    let mut program = compiler.program();
    function(&mut program, "f", |b, x, y| b.binary(Binary::Xor, x, y));
    let here = compiler.compile_at(&program, 0).unwrap();
    let there = std::thread::spawn(move || compiler.compile_at(&program, 0));
    assert_eq!(there.join().unwrap().unwrap().bytes, here.bytes);
}
