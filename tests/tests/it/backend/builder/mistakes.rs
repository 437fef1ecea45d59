//! Each malformed function or program gets an error that names its place.

use isagen_backend::builder::{Binary, Block, BuildError, Condition, Conversion, FunctionBuilder};
use isagen_backend::builder::{Linkage, Program, Signature, Type, Value};
use isagen_backend::{Compiler, Format};

use super::super::{on_both, riscv_compiler};
use super::{function, of_two};

/// An error's text, after the caller's place, which has to be in this file.
fn text(error: BuildError) -> String {
    assert_eq!(error.caller.file(), file!(), "{error}");
    let text = error.to_string();
    text.split_once(": ").unwrap().1.into()
}

/// Builds `f(i32, i32) -> i32` with `body`, and checks the error after the function's name.
#[track_caller]
fn refuses(expected: &str, body: impl FnOnce(&mut FunctionBuilder, Value)) {
    let mut program = riscv_compiler("rv64gc").program();
    let f = program.declare("f", Linkage::Export, &of_two()).unwrap();
    let mut b = program.define(f).unwrap();
    let x = b.parameter(0);
    body(&mut b, x);
    let error = text(b.finish().unwrap_err());
    assert!(
        error.starts_with(&format!("in `f`, block {expected}")),
        "{error}"
    );
}

/// Ends the block with a branch to two new ones, and gives those.
fn fork(b: &mut FunctionBuilder, x: Value) -> [Block; 2] {
    let (holds, yes, no) = (b.compare(Condition::Slt, x, x), b.block(), b.block());
    b.branch(holds, yes, no);
    [yes, no]
}

#[test]
fn an_error_has_the_line_of_the_call_and_only_the_first_counts() {
    let mut program = riscv_compiler("rv64gc").program();
    let f = program.declare("f", Linkage::Export, &of_two()).unwrap();
    let mut b = program.define(f).unwrap();
    let (x, wide) = (b.parameter(0), b.int(Type::I64, 1));
    let double = b.binary(Binary::Add, x, x);
    let (wrong, line) = (b.binary(Binary::Add, double, wide), line!());
    b.store(wrong, wrong, 4);
    b.ret(None);
    let error = b.finish().unwrap_err();
    assert_eq!(error.caller.line(), line);
    let expected = "in `f`, block 0, instruction 1: the last operand is i64, but must be i32";
    assert_eq!(text(error), expected);
    // The function can be built again.
    let mut b = program.define(f).unwrap();
    let x = b.parameter(0);
    b.ret(x);
    assert_eq!(b.finish(), Ok(()));
}

#[test]
fn an_operand_of_the_wrong_type_is_refused() {
    let first = |expected: &str, body: fn(&mut FunctionBuilder, Value)| {
        refuses(&format!("0, instruction 0: {expected}"), body);
    };
    first("the operands must be floats", |b, x| {
        _ = b.binary(Binary::Fadd, x, x)
    });
    first("the operands must be floats", |b, x| _ = b.negate(x));
    first("the operands must be floats", |b, x| {
        _ = b.compare(Condition::Flt, x, x)
    });
    first("`zext` cannot turn i32 into i8", |b, x| {
        _ = b.convert(Conversion::Zext, x, Type::I8)
    });
    first("the condition is i32, but must be i1", |b, x| {
        _ = b.select(x, x, x)
    });
    first("the address is i32, but must be a pointer", |b, x| {
        _ = b.load(Type::I8, x, 0)
    });
    first("the address is i32, but must be a pointer", |b, x| {
        b.store(x, x, 8)
    });
    first("the callee is i32, but must be ptr", |b, x| {
        _ = b.call_indirect(&of_two(), x, &[x, x])
    });
    first("the result is void, but must be i32", |b, _| b.ret(None));
    first("256 does not fit i8", |b, _| _ = b.int(Type::I8, 256));
    first("-129 does not fit i8", |b, _| _ = b.int(Type::I8, -129));
    first("`int` makes integers and pointers", |b, _| {
        _ = b.int(Type::F64, 1)
    });
    first("there is no parameter 2, but only 2", |b, _| {
        _ = b.parameter(2)
    });
    first("an alignment must be a power of two", |b, _| {
        _ = b.stack_slot(8, 3)
    });
    first("the index is ptr, but must be an integer", |b, _| {
        let pointer = b.int(Type::Ptr, 0);
        b.element(pointer, pointer, 1);
    });
    first(
        "the variable's new value is i32, but must be double",
        |b, x| {
            let variable = b.variable(Type::F64);
            b.set(variable, x);
        },
    );
    first("two cases have the value 4294967295", |b, x| {
        let to = b.block();
        b.switch(x, &[(-1, to), (u32::MAX.into(), to)], to);
    });
}

#[test]
fn a_call_has_to_fit_its_signature() {
    let calls = |expected: &str, signature: Signature, types: &[Type]| {
        refuses(&format!("0, instruction 0: {expected}"), |b, _| {
            let (callee, float) = (b.int(Type::Ptr, 64), b.f32(0.0));
            let value = |&ty| if ty == Type::F32 { float } else { b.int(ty, 0) };
            let arguments = Vec::from_iter(types.iter().map(value));
            b.call_indirect(&signature, callee, &arguments);
        });
    };
    let (variadic, narrow) = (
        Signature::default().variadic(),
        Signature::new(&[], Type::I8),
    );
    calls(
        "the call has 1 arguments, but the signature takes 2",
        of_two(),
        &[Type::I32],
    );
    calls(
        "the call has 3 arguments, but the signature takes 2",
        of_two(),
        &[Type::I32; 3],
    );
    calls(
        "argument 1 is i64, but must be i32",
        of_two(),
        &[Type::I32, Type::I64],
    );
    calls("C takes no variadic float", variadic.clone(), &[Type::F32]);
    calls("an i8 or i16 cannot cross a call", variadic, &[Type::I16]);
    calls("an i8 or i16 cannot cross a call", narrow, &[]);
}

#[test]
fn each_block_is_filled_once_and_ends_once() {
    refuses("0, instruction 0: the block does not end", |_, _| {});
    refuses("0, instruction 1: the block has already ended", |b, x| {
        b.ret(x);
        b.ret(x);
    });
    refuses(
        "0, instruction 0: block 1 starts before this block has ended",
        |b, _| {
            let next = b.block();
            b.switch_to(next);
        },
    );
    refuses("0, instruction 1: block 2 is never filled", |b, x| {
        let [yes, _] = fork(b, x);
        b.switch_to(yes);
        b.ret(x);
    });
    refuses(
        "1, instruction 1: block 1 has already been filled",
        |b, x| {
            let [yes, _] = fork(b, x);
            b.switch_to(yes);
            b.ret(x);
            b.switch_to(yes);
        },
    );
}

#[test]
fn a_value_and_a_variable_have_to_be_defined_on_every_path() {
    refuses("2, instruction 0: an operand comes from block 1", |b, x| {
        let [yes, no] = fork(b, x);
        b.switch_to(yes);
        let sum = b.binary(Binary::Add, x, x);
        b.jump(no);
        b.switch_to(no);
        b.ret(sum);
    });
    refuses(
        "2, instruction 0: variable 0 is not set on every path",
        |b, x| {
            let (variable, [yes, no]) = (b.variable(Type::I32), fork(b, x));
            b.switch_to(yes);
            b.set(variable, x);
            b.jump(no);
            b.switch_to(no);
            let value = b.get(variable);
            b.ret(value);
        },
    );
}

#[test]
fn a_handle_of_another_function_or_program_is_refused() {
    let (mut program, mut handles) = (riscv_compiler("rv64gc").program(), None);
    let g = function(&mut program, "g", |b, x, _| {
        handles = Some((x, b.block(), b.variable(Type::I32)));
        x
    });
    let (value, block, variable) = handles.unwrap();
    let at = |what| format!("0, instruction 0: {what} belongs to another");
    refuses(&at("an operand"), |b, _| b.ret(value));
    refuses(&at("a target"), |b, _| b.jump(block));
    refuses(&at("the block"), |b, _| b.switch_to(block));
    refuses(&at("the variable"), |b, _| _ = b.get(variable));
    refuses(&at("the function or the data"), |b, x| {
        _ = b.call(g, &[x, x])
    });
    program.clear();
    let f = function(&mut program, "f", |_, x, _| x);
    let error = program.define(g).err().unwrap();
    assert_eq!(text(error), "the function belongs to another program");
    let image = riscv_compiler("rv64gc").compile_at(&program, 8).unwrap();
    assert_eq!([f, g].map(|it| image.address(it)), [Some(8), None]);
}

#[test]
fn a_bad_declaration_is_refused() {
    let mut program = riscv_compiler("rv64gc").program();
    let f = function(&mut program, "f", |_, x, _| x);
    let mut declare = |name, linkage| text(program.declare(name, linkage, &of_two()).unwrap_err());
    assert_eq!(
        declare("f", Linkage::Import),
        "in `f`: the program already has a symbol of this name"
    );
    for name in ["", "a\0", ".Ltable1"] {
        assert!(declare(name, Linkage::Local).contains("a name cannot be empty"));
    }
    assert!(declare("llvm.own", Linkage::Local).ends_with("can only be imported"));
    assert!(text(program.data("d", &[], 0).unwrap_err()).starts_with("in `d`: an alignment"));
    let outside = program.declare("g", Linkage::At(0), &of_two()).unwrap();
    let variadic = program
        .declare("h", Linkage::Local, &of_two().variadic())
        .unwrap();
    assert_eq!(
        [f, outside, variadic].map(|it| text(program.define(it).err().unwrap())),
        [
            "in `f`: the function is already defined",
            "in `g`: the function is declared to lie outside the program",
            "in `h`: a variadic function cannot be built"
        ]
    );
}

/// Why `program` has no bytes. The compiler has to be of use afterwards.
fn failure(compiler: &mut Compiler, program: &Program) -> String {
    let error = text(compiler.compile_at(program, 0).unwrap_err());
    let mut good = compiler.program();
    function(&mut good, "f", |_, x, _| x);
    let bytes = compiler.compile_at(&good, 0).unwrap().bytes;
    assert!(bytes.len() <= 4, "{bytes:x?}");
    error
}

#[test]
fn what_only_compiling_finds_has_a_place_too() {
    let [wide, mut narrow] = on_both(|compiler| {
        let mut program = compiler.program();
        program.declare("f", Linkage::Export, &of_two()).unwrap();
        assert!(failure(compiler, &program).starts_with("in `f`: the function has no body"));
        for (callee, expected) in [
            (
                "llvm.sqrt",
                "in `f`, block 0, instruction 0: the intrinsic is called with the wrong",
            ),
            (
                "llvm.new",
                "in `f`, block 0, instruction 0: unsupported: the intrinsic `llvm.new`",
            ),
            ("absent", "in `f`: `absent` is not defined"),
        ] {
            program.clear();
            let callee = program.declare(callee, Linkage::Import, &of_two()).unwrap();
            let f = program.declare("f", Linkage::Export, &of_two()).unwrap();
            let mut b = program.define(f).unwrap();
            let x = b.parameter(0);
            let result = b.call(callee, &[x, x]);
            b.ret(result);
            b.finish().unwrap();
            let error = failure(compiler, &program);
            assert!(error.starts_with(expected), "{error}");
        }
        program.set_convention("pascal");
        assert!(failure(compiler, &program).starts_with("unsupported: the ABI of `pascal`"));
        compiler.program()
    });
    assert_eq!([wide.pointer_bytes(), narrow.pointer_bytes()], [8, 4]);
    let error = narrow
        .declare("f", Linkage::At(1 << 32), &of_two())
        .unwrap_err();
    assert_eq!(
        text(error),
        "in `f`: the address does not fit the target's pointers"
    );
    let error = riscv_compiler("rv64gc").compile_program(&narrow, Format::Object);
    assert!(text(error.unwrap_err()).ends_with("pointers of another width"));
}
