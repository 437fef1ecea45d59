//! The interpreter.

use isagen_runtime::tables::behaviour::FloatOp;

use super::op::{Code, Op, Slots};
use crate::arithmetic::{Alu, Test};
use crate::float;
use crate::memory::QuickMemory;

/// The entries of the table of indirect jumps' targets.
pub const TARGETS: usize = 1 << 13;

/// For an address, at the index that [`target_index`] gives: that address and its block's position,
/// or a negative position.
pub type Targets = [(u64, i64); TARGETS];

pub fn target_index(address: u64) -> usize {
    (address >> 1) as usize % TARGETS
}

/// Memory and the host. A method that gives `None` stops the interpreter at its operation.
pub trait Bus {
    /// The bytes at `address`, which may not have a bit in common with `alignment`.
    fn load<const N: usize>(&mut self, address: u64, alignment: u8) -> Option<[u8; N]>;
    fn store<const N: usize>(&mut self, address: u64, alignment: u8, bytes: [u8; N]) -> Option<()>;

    /// Runs an operation that needs the host, whose slot `a` holds `value`.
    fn serve(&mut self, _op: Op, _value: i64) -> Option<i64> {
        None
    }
}

impl Bus for QuickMemory<'_> {
    #[inline(always)]
    fn load<const N: usize>(&mut self, address: u64, alignment: u8) -> Option<[u8; N]> {
        if N > 1 && address as u8 & alignment != 0 {
            return None;
        }
        QuickMemory::load(self, address)
    }

    #[inline(always)]
    fn store<const N: usize>(&mut self, address: u64, alignment: u8, bytes: [u8; N]) -> Option<()> {
        if N > 1 && address as u8 & alignment != 0 {
            return None;
        }
        QuickMemory::store(self, address, bytes)
    }
}

/// Why the interpreter came back.
pub enum Exit {
    /// The branch at this position was taken, and is unlinked or used up the fuel.
    Branch(usize),
    /// An indirect jump went to this address, whose block is not known, or used up the fuel.
    Indirect(u64),
    /// The bus declined the operation at this position. Its packet has written no register.
    Declined(usize),
}

/// Runs `ops` from `start`. Each branch that is taken subtracts its block's instructions from
/// `fuel`, and execution goes on while that is not negative. Gives the fuel that is left.
#[inline(never)]
pub fn execute(
    ops: &[Op],
    start: usize,
    slots: &mut Slots,
    targets: &Targets,
    mut bus: impl Bus,
    mut fuel: i64,
) -> (Exit, i64) {
    let mut rest = ops[start..].iter();
    loop {
        let op = rest.next().expect("a block ends in a jump");
        macro_rules! position {
            () => {
                ops.len() - rest.len() - 1
            };
        }
        macro_rules! slot {
            (c) => {
                slots[usize::from(op.extra as u16)]
            };
            (e) => {
                slots[usize::from((op.extra >> 16) as u16)]
            };
            ($field:ident) => {
                slots[usize::from(op.$field)]
            };
        }
        macro_rules! alu {
            ($alu:ident) => {
                Alu::$alu.apply(slot!(a), slot!(b))
            };
        }
        macro_rules! holds {
            ($test:ident) => {
                Test::$test.holds(slot!(a), slot!(b))
            };
        }
        macro_rules! set {
            ($test:ident) => {
                -i64::from(holds!($test)) & i64::from(op.extra)
            };
        }
        macro_rules! served {
            ($result:expr) => {
                match $result {
                    Some(result) => result,
                    None => return (Exit::Declined(position!()), fuel),
                }
            };
        }
        macro_rules! address {
            () => {
                slot!(a).wrapping_add(op.extra.into()) as u64
            };
        }
        macro_rules! load {
            ($type:ty) => {
                served!(bus.load(address!(), op.small).map(<$type>::from_le_bytes)).into()
            };
        }
        macro_rules! store {
            ($value:expr) => {{
                served!(bus.store(address!(), op.small, $value.to_le_bytes()));
                continue;
            }};
        }
        macro_rules! skip {
            ($test:ident) => {{
                if holds!($test) {
                    rest.nth(op.extra as usize - 1);
                }
                continue;
            }};
        }
        macro_rules! go {
            ($position:expr, $exit:expr) => {{
                fuel -= i64::from(op.d);
                match ops.get($position as usize..) {
                    Some(block) if fuel >= 0 => rest = block.iter(),
                    _ => return ($exit, fuel),
                }
                continue;
            }};
        }
        macro_rules! branch {
            ($test:ident) => {{
                if holds!($test) {
                    go!(op.extra, Exit::Branch(position!()))
                }
                continue;
            }};
        }
        let word = |value: i64| i64::from(value as i32);
        let pair = |low: i64, high: i64| i64::from(low as u32) | high << 32;
        slot!(d) = match op.code {
            Code::Move => slot!(a),
            Code::Constant => op.extra.into(),
            Code::TwoMoves => {
                slot!(d) = slot!(a);
                slot!(b) = slot!(c);
                continue;
            }
            Code::MoveThenConstant => {
                slot!(d) = slot!(a);
                slot!(b) = op.extra.into();
                continue;
            }
            Code::ConstantThenMove => {
                slot!(b) = op.extra.into();
                slot!(a)
            }
            Code::Add => alu!(Add),
            Code::AddWord => word(alu!(Add)),
            Code::Subtract => alu!(Subtract),
            Code::SubtractWord => word(alu!(Subtract)),
            Code::Multiply => alu!(Multiply),
            Code::MultiplyWord => word(alu!(Multiply)),
            Code::MultiplyHigh => alu!(MultiplyHigh),
            Code::Divide => alu!(Divide),
            Code::Remainder => alu!(Remainder),
            Code::DivideUnsigned => alu!(DivideUnsigned),
            Code::RemainderUnsigned => alu!(RemainderUnsigned),
            Code::And => alu!(And),
            Code::Or => alu!(Or),
            Code::Xor => alu!(Xor),
            Code::ShiftLeft => alu!(ShiftLeft),
            Code::ShiftLeftWord => word(alu!(ShiftLeft)),
            Code::ShiftRightLogical => alu!(ShiftRightLogical),
            Code::ShiftRight => alu!(ShiftRight),
            Code::Min => alu!(Min),
            Code::Max => alu!(Max),
            Code::SignExtend => alu!(SignExtend),
            Code::Word => word(slot!(a)),
            Code::LeadingZeros => alu!(LeadingZeros),
            Code::TrailingZeros => alu!(TrailingZeros),
            Code::CountOnes => alu!(CountOnes),
            Code::ReverseBits => alu!(ReverseBits),
            Code::SwapBytes => alu!(SwapBytes),
            Code::AddShifted => slot!(a).wrapping_add(slot!(b).wrapping_shl(op.small.into())),
            Code::AddShiftedWord => {
                word(slot!(a).wrapping_add(slot!(b).wrapping_shl(op.small.into())))
            }
            Code::OrShifted => slot!(a) | slot!(b).wrapping_shl(op.small.into()),
            Code::OrMasked => slot!(a) | slot!(b) & slot!(c),
            Code::Field => (slot!(a) as u64).wrapping_shr(op.small.into()) as i64 & slot!(b),
            Code::SignedField => slot!(a)
                .wrapping_shl(op.small.into())
                .wrapping_shr(op.extra as u32),
            Code::Pair => pair(slot!(a), slot!(b)),
            Code::SetEqual => set!(Equal),
            Code::SetNotEqual => set!(NotEqual),
            Code::SetLess => set!(Less),
            Code::SetNotLess => set!(NotLess),
            Code::SetBelow => set!(Below),
            Code::SetNotBelow => set!(NotBelow),
            Code::SetMeets => set!(Meets),
            Code::SetDisjoint => set!(Disjoint),
            Code::Select => {
                std::hint::select_unpredictable(slot!(c) & slot!(e) != 0, slot!(a), slot!(b))
            }
            Code::Load8 => load!(i8),
            Code::Load8Unsigned => load!(u8),
            Code::Load16 => load!(i16),
            Code::Load16Unsigned => load!(u16),
            Code::Load32 => load!(i32),
            Code::Load32Unsigned => load!(u32),
            Code::Load64 => load!(i64),
            Code::LoadPair => {
                let (both, high): (i64, _) = (load!(i64), rest.next().expect("its half follows"));
                slot!(d) = word(both);
                slots[usize::from(high.d)] = both >> 32;
                continue;
            }
            Code::Store8 => store!(slot!(b) as u8),
            Code::Store16 => store!(slot!(b) as u16),
            Code::Store32 => store!(slot!(b) as u32),
            Code::Store64 => store!(slot!(b)),
            Code::StorePair => store!(pair(slot!(b), slot!(d))),
            Code::Float => run_float(op, rest.next().expect("its second half follows"), slots),
            Code::SkipMeets => skip!(Meets),
            Code::SkipDisjoint => skip!(Disjoint),
            Code::BranchEqual => branch!(Equal),
            Code::BranchNotEqual => branch!(NotEqual),
            Code::BranchLess => branch!(Less),
            Code::BranchNotLess => branch!(NotLess),
            Code::BranchBelow => branch!(Below),
            Code::BranchNotBelow => branch!(NotBelow),
            Code::BranchMeets => branch!(Meets),
            Code::BranchDisjoint => branch!(Disjoint),
            Code::Jump => go!(op.extra, Exit::Branch(position!())),
            Code::JumpIndirect => {
                let address = alu!(And) as u64;
                let (known, block) = targets[target_index(address)];
                go!(
                    if known == address { block } else { -1 },
                    Exit::Indirect(address)
                )
            }
            Code::Argument
            | Code::Outside
            | Code::SystemCall
            | Code::Fault
            | Code::FloatKind
            | Code::High => {
                served!(bus.serve(*op, slot!(a)))
            }
        };
    }
}

/// Runs a float operation, which takes the two halves `op` and `kind`, and gives its result.
#[inline(never)]
fn run_float(op: &Op, kind: &Op, slots: &mut Slots) -> i64 {
    let operation = float::Operation {
        op: FloatOp::ALL[usize::from(kind.small)],
        from: kind.extra as u8,
        to: (kind.extra >> 8) as u8,
    };
    let [a, b, c, control] =
        [op.a, op.b, op.extra as u16, (op.extra >> 16) as u16].map(|it| slots[usize::from(it)]);
    let (result, exceptions) = operation.apply([a, b, c], control);
    slots[usize::from(kind.d)] = exceptions.into();
    result
}
