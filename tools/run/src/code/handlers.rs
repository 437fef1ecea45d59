//! What each operation does.

use isagen_runtime::tables::behaviour::FloatOp;

use super::execute::{Bus, Execution, Handler, Run};
use super::op::{Code, Op, Slots};
use crate::arithmetic::{Alu, Test};
use crate::float;

/// Defines the table of functions, by code. The names between the bars stand for the [`Execution`],
/// its operation, and the values in the slots `a` and `b`. A missing code does not compile.
macro_rules! handlers {
    (|$it:ident, $op:ident, $a:ident, $b:ident| $($code:ident => $body:expr,)*) => {
        const CODES: usize = [$(Code::$code),*].len();

        impl<'a, B: Bus + 'a> Run<'a, B> {
            #[allow(unused_variables)]
            pub const HANDLERS: &'a [Handler<'a, B>; CODES] = &{
                let mut table: [Handler<'a, B>; CODES] = [|_, _, _, _, fuel| fuel; CODES];
                $(table[Code::$code as usize] = |$op, rest, slots, run, fuel| {
                    let $it = Execution { op: $op, rest, slots, run, fuel };
                    let ($a, $b) = ($it.get($op.a), $it.get($op.b));
                    $body
                };)*
                table
            };
        }
    };
}

handlers! {
    |it, op, a, b|

    Move => it.give(a),
    Constant => it.give(op.extra.into()),
    TwoMoves => {
        let it = it.with(op.d, a);
        let second = it.get(op.c());
        it.with(op.b, second).go_on()
    },
    MoveThenConstant => it.with(op.d, a).with(op.b, op.extra.into()).go_on(),
    ConstantThenMove => {
        let it = it.with(op.b, op.extra.into());
        let second = it.get(op.a);
        it.give(second)
    },

    Add => it.give(Alu::Add.apply(a, b)),
    Subtract => it.give(Alu::Subtract.apply(a, b)),
    Multiply => it.give(Alu::Multiply.apply(a, b)),
    MultiplyHigh => it.give(Alu::MultiplyHigh.apply(a, b)),
    Divide => it.give(Alu::Divide.apply(a, b)),
    Remainder => it.give(Alu::Remainder.apply(a, b)),
    DivideUnsigned => it.give(Alu::DivideUnsigned.apply(a, b)),
    RemainderUnsigned => it.give(Alu::RemainderUnsigned.apply(a, b)),
    And => it.give(Alu::And.apply(a, b)),
    Or => it.give(Alu::Or.apply(a, b)),
    Xor => it.give(Alu::Xor.apply(a, b)),
    ShiftLeft => it.give(Alu::ShiftLeft.apply(a, b)),
    ShiftRightLogical => it.give(Alu::ShiftRightLogical.apply(a, b)),
    ShiftRight => it.give(Alu::ShiftRight.apply(a, b)),
    Min => it.give(Alu::Min.apply(a, b)),
    Max => it.give(Alu::Max.apply(a, b)),
    SignExtend => it.give(Alu::SignExtend.apply(a, b)),
    LeadingZeros => it.give(Alu::LeadingZeros.apply(a, b)),
    TrailingZeros => it.give(Alu::TrailingZeros.apply(a, b)),
    CountOnes => it.give(Alu::CountOnes.apply(a, b)),
    ReverseBits => it.give(Alu::ReverseBits.apply(a, b)),
    SwapBytes => it.give(Alu::SwapBytes.apply(a, b)),

    Word => it.give(word(a)),
    AddWord => it.give(word(Alu::Add.apply(a, b))),
    SubtractWord => it.give(word(Alu::Subtract.apply(a, b))),
    MultiplyWord => it.give(word(Alu::Multiply.apply(a, b))),
    ShiftLeftWord => it.give(word(Alu::ShiftLeft.apply(a, b))),
    AddShifted => it.give(a.wrapping_add(b.wrapping_shl(op.small.into()))),
    AddShiftedWord => it.give(word(a.wrapping_add(b.wrapping_shl(op.small.into())))),
    OrShifted => it.give(a | b.wrapping_shl(op.small.into())),
    OrMasked => {
        let mask = it.get(op.c());
        it.give(a | b & mask)
    },
    Field => it.give((a as u64).wrapping_shr(op.small.into()) as i64 & b),
    SignedField => it.give(a.wrapping_shl(op.small.into()).wrapping_shr(op.extra as u32)),
    Pair => it.give(pair(a, b)),

    SetEqual => it.give(set(Test::Equal.holds(a, b), op)),
    SetNotEqual => it.give(set(Test::NotEqual.holds(a, b), op)),
    SetLess => it.give(set(Test::Less.holds(a, b), op)),
    SetNotLess => it.give(set(Test::NotLess.holds(a, b), op)),
    SetBelow => it.give(set(Test::Below.holds(a, b), op)),
    SetNotBelow => it.give(set(Test::NotBelow.holds(a, b), op)),
    SetMeets => it.give(set(Test::Meets.holds(a, b), op)),
    SetDisjoint => it.give(set(Test::Disjoint.holds(a, b), op)),
    Select => {
        let meets = it.get(op.c()) & it.get(op.e()) != 0;
        it.give(std::hint::select_unpredictable(meets, a, b))
    },

    Load8 => it.load(|it, bytes| it.give(i8::from_le_bytes(bytes).into())),
    Load8Unsigned => it.load(|it, bytes| it.give(u8::from_le_bytes(bytes).into())),
    Load16 => it.load(|it, bytes| it.give(i16::from_le_bytes(bytes).into())),
    Load16Unsigned => it.load(|it, bytes| it.give(u16::from_le_bytes(bytes).into())),
    Load32 => it.load(|it, bytes| it.give(i32::from_le_bytes(bytes).into())),
    Load32Unsigned => it.load(|it, bytes| it.give(u32::from_le_bytes(bytes).into())),
    Load64 => it.load(|it, bytes| it.give(i64::from_le_bytes(bytes))),
    LoadPair => it.with_half(|it, high| {
        it.load(|it, bytes| {
            let both = i64::from_le_bytes(bytes);
            it.with(op.d, word(both)).with(high.d, both >> 32).go_on()
        })
    }),
    Store8 => it.store((b as u8).to_le_bytes()),
    Store16 => it.store((b as u16).to_le_bytes()),
    Store32 => it.store((b as u32).to_le_bytes()),
    Store64 => it.store(b.to_le_bytes()),
    StorePair => {
        let high = it.get(op.d);
        it.store(pair(b, high).to_le_bytes())
    },

    Float => it.with_half(|it, kind| {
        let result = run_float(op, kind, it.slots);
        it.give(result)
    }),

    SkipMeets => it.skip_if(Test::Meets),
    SkipDisjoint => it.skip_if(Test::Disjoint),
    BranchEqual => it.branch_if(Test::Equal),
    BranchNotEqual => it.branch_if(Test::NotEqual),
    BranchLess => it.branch_if(Test::Less),
    BranchNotLess => it.branch_if(Test::NotLess),
    BranchBelow => it.branch_if(Test::Below),
    BranchNotBelow => it.branch_if(Test::NotBelow),
    BranchMeets => it.branch_if(Test::Meets),
    BranchDisjoint => it.branch_if(Test::Disjoint),
    Jump => it.jump(),
    JumpIndirect => it.jump_indirect((a & b) as u64),

    Argument => it.serve(),
    Outside => it.serve(),
    SystemCall => it.serve(),
    Fault => it.serve(),
    High => unreachable!("a second half runs with its first"),
    FloatKind => unreachable!("a second half runs with its first"),
}

/// The low 32 bits of `value`, extended with their sign.
fn word(value: i64) -> i64 {
    i64::from(value as i32)
}

/// The low words of `low` and `high`, side by side.
fn pair(low: i64, high: i64) -> i64 {
    i64::from(low as u32) | high << 32
}

/// The number of `op` if its test `holds`, and otherwise 0.
fn set(holds: bool, op: &Op) -> i64 {
    -i64::from(holds) & i64::from(op.extra)
}

/// Runs a float operation, which takes the two halves `op` and `kind`, and gives its result.
#[inline(never)]
fn run_float(op: &Op, kind: &Op, slots: &mut Slots) -> i64 {
    let operation = float::Operation {
        op: FloatOp::ALL[usize::from(kind.small)],
        from: kind.extra as u8,
        to: (kind.extra >> 8) as u8,
    };
    let [a, b, c, control] = [op.a, op.b, op.c(), op.e()].map(|it| slots[usize::from(it)]);
    let (result, exceptions) = operation.apply([a, b, c], control);
    slots[usize::from(kind.d)] = exceptions.into();
    result
}
