//! A module as it was read or built: typed, in SSA form, and not yet fit for any machine.

mod arithmetic;
pub mod build;
pub mod flow;
mod module;
mod types;

pub use arithmetic::{Binary, Conversion};
pub use module::{Attributes, Barrier, CodeModel, Comdat, FramePointer, Global, GlobalKind};
pub use module::{BarrierOutput, Linkage, Module, Protection, Setting, TlsModel, Visibility};
pub use types::{MAX_BITS, MAX_DEPTH, Type, TypeId, Types};

use std::{borrow::Cow, ops::Range};

/// An index into [`Module::globals`].
pub type GlobalId = u32;
/// An index into [`Function::values`].
pub type ValueId = u32;
/// An index into [`Function::blocks`]; the entry is 0.
pub type BlockId = u32;

/// A constant of a type that its context gives.
#[derive(Clone, Debug, PartialEq)]
pub enum Constant {
    /// An integer, sign-extended to any width, or the bits of a float.
    Int(i64),
    /// An integer or a float of more than 64 bits, in 64-bit limbs with the low one first.
    Wide(Box<[u64]>),
    /// All zeros, of any type.
    Zero,
    /// `undef` or `poison`.
    Undefined,
    /// The address of a global, plus a number of bytes.
    Address(GlobalId, i64),
    Bytes(Box<[u8]>),
    Aggregate(Box<[Constant]>),
    Binary(Binary, Box<[Constant; 2]>),
    /// A cast from the given type.
    Cast(Cast, TypeId, Box<Constant>),
}

impl Constant {
    /// Whether the constant is a scalar or `zeroinitializer` that zeros can stand for.
    pub fn is_zero(&self) -> bool {
        matches!(self, Self::Zero | Self::Undefined | Self::Int(0))
    }

    /// Calls `visit` with each constant that is no aggregate, its type and its offset in memory. The
    /// whole has the type `ty` and starts at `offset`.
    pub fn try_for_each_leaf<E>(
        &self,
        types: &Types,
        (ty, offset): (TypeId, u64),
        visit: &mut impl FnMut(&Self, TypeId, u64) -> Result<(), E>,
    ) -> Result<(), E> {
        let Self::Aggregate(members) = self else {
            return visit(self, ty, offset);
        };
        for (member, (ty, at)) in members.iter().zip(types.members(ty)) {
            member.try_for_each_leaf(types, (ty, offset + at), visit)?;
        }
        Ok(())
    }

    /// Appends a string, or a number of `bits` bits with its low byte first and zeros past those bits.
    /// Gives `None` for any other constant.
    pub fn append_bytes(&self, bits: u32, out: &mut Vec<u8>) -> Option<()> {
        let bytes = 0..bits.div_ceil(8) as usize;
        match self {
            Self::Bytes(text) => out.extend_from_slice(text),
            Self::Int(int) => out.extend(bytes.map(|it| (int >> (it * 8).min(63)) as u8)),
            Self::Wide(limbs) => out.extend(bytes.map(|it| limbs[it / 8].to_le_bytes()[it % 8])),
            _ => return None,
        }
        if let Some(last) = out.last_mut() {
            *last &= u8::MAX >> (bits.wrapping_neg() % 8);
        }
        Some(())
    }
}

/// A parameter, a constant or the result of an instruction.
#[derive(Clone, Debug)]
pub struct Value {
    pub ty: TypeId,
    pub uses: u32,
    /// `None` for a parameter or an instruction's result.
    pub constant: Option<Constant>,
}

/// The name of a local value or block.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Name<'s> {
    Number(u32),
    Text(Cow<'s, [u8]>),
}

#[derive(Debug)]
pub struct Block<'s> {
    pub name: Name<'s>,
    pub insts: Range<u32>,
    /// The symbol that `blockaddress` constants name.
    pub address: Option<GlobalId>,
}

#[derive(Debug, Default)]
pub struct Function<'s> {
    pub global: GlobalId,
    pub result: TypeId,
    pub result_extension: IntExtension,
    /// The first values are the parameters.
    pub params: Vec<Passing>,
    pub variadic: bool,
    pub values: Vec<Value>,
    pub blocks: Vec<Block<'s>>,
    pub insts: Vec<Inst>,
    /// Value ids, block ids and indices, as each [`Op`] says.
    pub operands: Vec<u32>,
    pub calls: Vec<Call>,
    pub passings: Vec<Passing>,
    /// The terms of every `getelementptr`: an index and its stride.
    pub terms: Vec<(ValueId, i64)>,
    /// The block that instructions are being added to.
    pub current: BlockId,
    /// How many of the operands belong to instructions that have been ended.
    pub taken_operands: u32,
}

impl<'s> Function<'s> {
    /// Adds a value that has no use yet.
    #[inline]
    pub fn add_value(&mut self, ty: TypeId, constant: Option<Constant>) -> ValueId {
        let uses = 0;
        self.values.push(Value { ty, uses, constant });
        self.values.len() as u32 - 1
    }

    /// Adds a block with no instructions.
    pub fn add_block(&mut self, name: Name<'s>) -> BlockId {
        self.blocks.push(Block {
            name,
            insts: 0..0,
            address: None,
        });
        self.blocks.len() as u32 - 1
    }

    /// The global whose very address `value` is.
    pub fn named_global(&self, value: ValueId) -> Option<GlobalId> {
        match self.values[value as usize].constant {
            Some(Constant::Address(global, 0)) => Some(global),
            _ => None,
        }
    }

    /// The indices and strides of the `getelementptr` with these operands.
    pub fn terms_of(&self, operands: &[u32]) -> &[(ValueId, i64)] {
        &self.terms[operands[1] as usize..operands[2] as usize]
    }

    /// Empties the function, but keeps its memory.
    pub fn clear(&mut self) {
        (self.variadic, self.taken_operands) = (false, 0);
        self.params.clear();
        self.values.clear();
        self.blocks.clear();
        self.insts.clear();
        self.operands.clear();
        self.calls.clear();
        self.passings.clear();
        self.terms.clear();
    }

    pub fn insts_of(&self, block: BlockId) -> &[Inst] {
        let range = &self.blocks[block as usize].insts;
        &self.insts[range.start as usize..range.end as usize]
    }

    pub fn terminator(&self, block: BlockId) -> &Inst {
        &self.insts[self.blocks[block as usize].insts.end as usize - 1]
    }

    pub fn operands_of(&self, inst: &Inst) -> &[u32] {
        &self.operands[inst.operands.start as usize..inst.operands.end as usize]
    }

    /// The blocks that a block may go to, with repeats.
    pub fn successors(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        let inst = self.terminator(block);
        let (skip, step) = match inst.op {
            Op::Jump => (0, 1),
            Op::Branch { .. } | Op::IndirectJump => (1, 1),
            Op::Switch => (1, 2),
            _ => (usize::MAX, 1),
        };
        let operands = self.operands_of(inst).iter().copied();
        operands.skip(skip).step_by(step)
    }

    pub fn ty(&self, value: ValueId) -> TypeId {
        self.values[value as usize].ty
    }

    /// The value, if it is an integer constant of at most 64 bits.
    pub fn int(&self, value: ValueId) -> Option<i64> {
        match self.values[value as usize].constant {
            Some(Constant::Int(int)) => Some(int),
            Some(Constant::Zero) => Some(0),
            _ => None,
        }
    }
}

/// What fills a register past the width of a narrow integer: `zeroext`, `signext` or neither.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum IntExtension {
    #[default]
    Any,
    Zero,
    Sign,
}

/// The attributes of a parameter or argument that change how it is passed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Passing {
    pub extension: IntExtension,
    /// The `align` attribute; 0 if there is none.
    pub align: u32,
    /// The pointer stands for a copy of a value of this type.
    pub by_value: Option<TypeId>,
    /// The `alignstack` attribute; 0 if there is none.
    pub stack_align: u16,
    /// The pointer is to memory for the function's result, as `sret` says.
    pub is_result: bool,
}

impl Passing {
    /// Whether the value goes where its type alone would put it.
    #[inline]
    pub fn is_plain(&self) -> bool {
        self.by_value.is_none() && !self.is_result
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Call {
    /// The first argument's index in [`Function::passings`].
    pub passings: u32,
    /// How many arguments come before the variadic ones.
    pub fixed: u32,
    pub result_extension: IntExtension,
    pub tail: Tail,
    pub returns_twice: bool,
}

/// Whether a call is marked `tail` (`May`) or `musttail` (`Must`).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tail {
    No,
    May,
    Must,
}

#[derive(Clone, Debug)]
pub struct Inst {
    pub op: Op,
    /// The result's type.
    pub ty: TypeId,
    /// The result's value; meaningless if the type is `void`.
    pub result: ValueId,
    pub operands: Range<u32>,
    /// Whether the instruction has the flag `contract` or `fast`.
    pub contract: bool,
    /// The instruction's position in its source: a byte offset in text, or the number of a call
    /// of the function builder.
    pub at: u32,
}

/// An operation. Operands are values, in the order of the text, unless said otherwise.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Op {
    Binary(Binary),
    Negate,
    Compare(Compare),
    Cast(Cast),
    Select,
    Freeze,
    /// The operands are pairs of a value and a block.
    Phi,
    /// `getelementptr`, with the sum of its constant indices in bytes. The operands are the base,
    /// and the start and end of a run of [`Function::terms`].
    Offset(i64),
    /// The operand is the number of elements.
    Alloca {
        ty: TypeId,
        align: u32,
    },
    Load(Access),
    Store(Access),
    Fence(Order),
    Update(Update, Order),
    CompareExchange(Order),
    /// Empty inline assembly; holds an index into [`Module::barriers`].
    Barrier(u32),
    /// `extractvalue`. The operands are an aggregate and indices.
    Extract,
    /// `insertvalue`. The operands are an aggregate, a member and indices.
    Insert,
    /// The callee, then the arguments; holds an index into [`Function::calls`].
    Call(u32),
    VaArg,
    Return,
    /// The operand is a block.
    Jump,
    /// The operands are a condition and two blocks. `profile` is the number of the `!prof` node.
    Branch {
        profile: Option<u32>,
    },
    /// The operands are a value and the default block, then pairs of a constant and a block.
    Switch,
    /// `indirectbr`. The operands are an address and blocks.
    IndirectJump,
    Unreachable,
}

impl Op {
    pub fn ends_block(self) -> bool {
        use Op::*;
        matches!(
            self,
            Return | Jump | Branch { .. } | Switch | IndirectJump | Unreachable
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub align: u32,
    /// Whether the access is volatile or atomic, and so happens exactly once and in order.
    pub exact: bool,
    /// Whether the access is atomic, and so cannot be made in pieces.
    pub atomic: bool,
    pub order: Order,
}

impl Access {
    /// An access that is neither volatile nor atomic.
    pub fn plain(align: u32) -> Self {
        Self {
            align,
            exact: false,
            atomic: false,
            order: Order::default(),
        }
    }
}

/// How an atomic operation orders the accesses around it. The default is `monotonic`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Order {
    pub acquire: bool,
    pub release: bool,
    /// `seq_cst`, which also acquires and releases.
    pub sequential: bool,
    pub scope: Scope,
}

impl Order {
    pub fn is_relaxed(self) -> bool {
        !self.acquire && !self.release
    }
}

/// The threads for which an atomic operation is ordered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    #[default]
    System,
    /// A `syncscope`, by its index in [`Module::scopes`].
    Named(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cast {
    /// Truncates or fills with zeros.
    Resize,
    /// `zext nneg`: either extension is right.
    ExtendPositive,
    SignExtend,
    Bits,
    /// `addrspacecast`.
    Space,
    Float,
    ToSigned,
    ToUnsigned,
    FromSigned,
    FromUnsigned,
}

/// A comparison, as the set of outcomes for which it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Compare(pub u8);

impl Compare {
    pub const EQUAL: u8 = 1;
    pub const GREATER: u8 = 2;
    pub const LESS: u8 = 4;
    pub const UNORDERED: u8 = 8;
    pub const SIGNED: u8 = 16;
    pub const FLOAT: u8 = 32;

    pub const EQ: Self = Self(1);
    pub const UGT: Self = Self(2);
    pub const UGE: Self = Self(3);
    pub const ULT: Self = Self(4);
    pub const ULE: Self = Self(5);
    pub const NE: Self = Self(6);
    pub const SGT: Self = Self(16 + 2);
    pub const SGE: Self = Self(16 + 3);
    pub const SLT: Self = Self(16 + 4);
    pub const SLE: Self = Self(16 + 5);

    /// The names of the float comparisons, by outcomes.
    pub const FLOAT_NAMES: [&str; 16] = [
        "false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge",
        "ult", "ule", "une", "true",
    ];
    pub const INTEGERS: [(&str, Self); 10] = [
        ("eq", Self::EQ),
        ("ne", Self::NE),
        ("slt", Self::SLT),
        ("sgt", Self::SGT),
        ("ult", Self::ULT),
        ("ugt", Self::UGT),
        ("sle", Self::SLE),
        ("sge", Self::SGE),
        ("ule", Self::ULE),
        ("uge", Self::UGE),
    ];

    pub const fn float(outcomes: u8) -> Self {
        Self(Self::FLOAT | outcomes)
    }

    pub fn has(self, flag: u8) -> bool {
        self.0 & flag != 0
    }

    pub fn is_equality(self) -> bool {
        self == Self::EQ || self == Self::NE
    }

    pub fn inverse(self) -> Self {
        Self(self.0 ^ if self.has(Self::FLOAT) { 15 } else { 7 })
    }

    /// The comparison with its operands exchanged.
    pub fn swapped(self) -> Self {
        Self(self.0 & !6 | (self.0 & 2) << 1 | (self.0 & 4) >> 1)
    }

    pub fn unsigned(self) -> Self {
        Self(self.0 & !Self::SIGNED)
    }
}

/// What `atomicrmw` does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    Exchange,
    Nand,
    Binary(Binary),
    /// A minimum or maximum: keeps the old value if this comparison holds between that value and
    /// the operand.
    Keep(Compare),
    FloatMin,
    FloatMax,
}
