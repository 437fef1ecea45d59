//! A function in the selector's operators and types, and nothing else.
//!
//! Nodes stand in the order in which they run, and a node's operands come before it. A phi is a
//! *variable* that each predecessor sets and the block then gets.

use crate::ir::{Binary, Compare};
use crate::mir::code::Physical;
use crate::mir::symbols::Symbol;
use isagen_runtime::select::Operator;
use std::ops::{Index, Range};

/// An index into [`Graph::nodes`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Id(pub u32);

/// An index into [`Graph::blocks`].
pub type Label = u32;

/// The type of a node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ty {
    I1,
    #[default]
    I32,
    I64,
    F32,
    F64,
    /// An `fp128` in one register, which is only ever loaded, stored and passed.
    F128,
    Symbol,
    Void,
}

impl Ty {
    /// The types that registers may hold. Every target holds the first two.
    pub const VALUES: [Self; 6] = [
        Self::I1,
        Self::I32,
        Self::I64,
        Self::F32,
        Self::F64,
        Self::F128,
    ];

    pub fn name(self) -> &'static str {
        ["i1", "i32", "i64", "f32", "f64", "f128", "symbol", "void"][self as usize]
    }

    #[inline]
    pub fn bits(self) -> u32 {
        const BITS: &[u8] = &[1, 32, 64, 32, 64, 128, 0, 0];
        BITS[self as usize].into()
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64 | Self::F128)
    }

    /// The type that holds an integer of at most 64 bits.
    pub fn holding(bits: u32) -> Self {
        match bits {
            1 => Self::I1,
            ..=32 => Self::I32,
            _ => Self::I64,
        }
    }

    /// `value` as a constant of this type holds it: sign-extended from the type's width, or 0 or 1
    /// for `i1`.
    pub fn wrap(self, value: i64) -> i64 {
        let spare = self.bits().wrapping_neg() % 64;
        if self == Self::I1 {
            value & 1
        } else {
            value << spare >> spare
        }
    }
}

/// Where a node may run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    /// In each tree that uses the node, afresh.
    Free,
    /// Anywhere after its operands, or nowhere if it is unused.
    Pure,
    /// Anywhere after its operands and before the next write to memory.
    Read,
    /// Only where the node stands, or nowhere if it is unused.
    Pinned,
    /// Exactly where the node stands.
    Effect,
}

macro_rules! operators {
    ($($motion:ident: $($(#[$doc:meta])* $op:ident = $name:literal),*;)*) => {
        /// An operator; the prelude gives those with a name their meaning.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Op { $($($(#[$doc])* $op,)*)* }

        impl Op {
            pub const NAMES: &[&str] = &[$($($name,)*)*];

            pub fn motion(self) -> Motion {
                match self { $($(Self::$op)|* => Motion::$motion,)* }
            }
        }
    };
}

operators! {
    Free:
        Const = "const",
        /// The physical register `value`.
        Register = "value",
        /// The [`Symbol`] in the first operand's place, plus `value`.
        Symbol = "value",
        /// The block `value`.
        Label = "value",
        Absolute = "absolute", Pcrel = "pcrel",
        /// An address in the frame: a base and a constant that is final only once the function
        /// has been lowered.
        Local = "add";
    Pure:
        Add = "add", Sub = "sub", Mul = "mul", Smulh = "smulh", Umulh = "umulh",
        Sdiv = "sdiv", Udiv = "udiv", Srem = "srem", Urem = "urem",
        Shl = "shl", Lshr = "lshr", Ashr = "ashr", Rotl = "rotl", Rotr = "rotr",
        And = "and", Or = "or", Xor = "xor",
        Smin = "smin", Smax = "smax", Umin = "umin", Umax = "umax", Abs = "abs",
        Ctpop = "ctpop", Ctlz = "ctlz", Cttz = "cttz", Bswap = "bswap", Bitreverse = "bitreverse",
        Sext8 = "sext8", Sext16 = "sext16", Zext = "zext", Sext = "sext", Trunc = "trunc",
        /// `value` holds the [`Compare`].
        Compare = "",
        Select = "select",
        Sitofp = "sitofp", Uitofp = "uitofp", Fptosi = "fptosi", Fptoui = "fptoui",
        Fpext = "fpext", Fptrunc = "fptrunc", Bitcast = "bitcast",
        Fadd = "fadd", Fsub = "fsub", Fmul = "fmul", Fdiv = "fdiv", Frem = "frem",
        Minnum = "minnum", Maxnum = "maxnum", Copysign = "copysign",
        Fneg = "fneg", Fabs = "fabs", Sqrt = "sqrt", Fma = "fma", Fmuladd = "fmuladd",
        Got = "got", Tls = "tls",
        /// Operators that a description may declare, beyond the prelude's.
        TlsLocalExec = "tls_local_exec", TlsIndex = "tls_index", ThreadPointer = "thread_pointer";
    Read:
        Load = "load", LoadU8 = "load_u8", LoadS8 = "load_s8",
        LoadU16 = "load_u16", LoadS16 = "load_s16";
    Pinned:
        /// The variable `value`.
        Get = "",
        /// What the physical register `value` holds now.
        GetRegister = "",
        /// A parameter, or the result of the call before it, in the physical register `value`.
        Received = "",
        Copy = "copy";
    Effect:
        Store = "store", Store8 = "store8", Store16 = "store16",
        LoadReserved = "load_reserved", StoreConditional = "store_conditional", Fence = "fence",
        /// An atomic compare-and-exchange of an address, the expected value and the new one. Gives
        /// the value that was found. The loop is written only once registers have been allocated.
        CompareExchange = "",
        /// No instruction, but a point that no access to memory moves past.
        Barrier = "",
        /// Sets the variable `value`; with no operand, to anything.
        Set = "",
        SetRegister = "",
        /// A value for the next call or return, in the physical register `value`.
        Argument = "",
        Call = "call", CallIndirect = "call_indirect", TailCall = "tail_call",
        /// A tail call through a register.
        TailJump = "jump_indirect",
        Return = "return", Trap = "trap",
        Jump = "jump", JumpIndirect = "jump_indirect", Brif = "brif",
        /// Operators that a description may declare, beyond the prelude's.
        JumpFar = "jump_far", RoundingMode = "rounding_mode", DebugTrap = "debug_trap",
        /// A call that gives a thread-local variable's offset from the thread pointer.
        TlsDescriptor = "tls_descriptor",
        AtomicSwap = "atomic_swap", AtomicAdd = "atomic_add",
        AtomicAnd = "atomic_and", AtomicOr = "atomic_or", AtomicXor = "atomic_xor",
        AtomicSmin = "atomic_smin", AtomicSmax = "atomic_smax",
        AtomicUmin = "atomic_umin", AtomicUmax = "atomic_umax",
        /// The description's operator with the number `value`. Each such node has its own motion.
        Declared = "",
        Enter = "enter", Leave = "leave", LeaveReturn = "leave_return";
}

impl From<Binary> for Op {
    #[inline]
    fn from(binary: Binary) -> Self {
        match binary {
            Binary::Add => Self::Add,
            Binary::Sub => Self::Sub,
            Binary::Mul => Self::Mul,
            Binary::Sdiv => Self::Sdiv,
            Binary::Udiv => Self::Udiv,
            Binary::Srem => Self::Srem,
            Binary::Urem => Self::Urem,
            Binary::Shl => Self::Shl,
            Binary::Lshr => Self::Lshr,
            Binary::Ashr => Self::Ashr,
            Binary::And => Self::And,
            Binary::Or => Self::Or,
            Binary::Xor => Self::Xor,
            Binary::Fadd => Self::Fadd,
            Binary::Fsub => Self::Fsub,
            Binary::Fmul => Self::Fmul,
            Binary::Fdiv => Self::Fdiv,
            Binary::Frem => Self::Frem,
        }
    }
}

/// One operation of a graph.
#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub op: Op,
    pub ty: Ty,
    /// The type that names the operator: for a conversion, comparison or store, its operand's.
    pub from: Ty,
    pub motion: Motion,
    pub arity: u8,
    /// How many high bits are known to be zero.
    pub zeros: u8,
    /// How many high bits are known to equal each other.
    pub signs: u8,
    /// Whether the IR uses the node's value only once.
    pub sole: bool,
    /// Whether the node is the next value of a loop's variable. Its users should not reach past it
    /// to the old value, which would keep both alive.
    pub steps: bool,
    /// Whether the node is a product that may be fused with the sum that uses it.
    pub contract: bool,
    /// Whether a store is volatile or atomic, and so may not be combined with another instruction.
    pub exact: bool,
    pub operands: [Id; 3],
    /// A constant, a register, a variable or a block, as the [`Op`] says.
    pub value: i64,
    /// The byte offset of the IR that the node comes from.
    pub at: u32,
}

impl Node {
    #[inline(always)]
    pub fn new(op: Op, ty: Ty, operands: &[Id]) -> Self {
        Self {
            op,
            ty,
            from: ty,
            motion: op.motion(),
            arity: operands.len() as u8,
            zeros: 0,
            signs: 1,
            sole: false,
            steps: false,
            contract: false,
            exact: false,
            operands: std::array::from_fn(|index| operands.get(index).copied().unwrap_or_default()),
            value: 0,
            at: 0,
        }
    }

    /// A node with no operands, such as a constant or a register.
    pub fn leaf(op: Op, ty: Ty, value: impl Into<i64>) -> Self {
        Self::new(op, ty, &[]).with_value(value)
    }

    /// A node of an operator that the description declares.
    pub fn declared(operator: Operator, ty: Ty, operands: &[Id]) -> Self {
        Self::new(Op::Declared, ty, operands).with_value(operator.0)
    }

    #[inline(always)]
    pub fn with_value(mut self, value: impl Into<i64>) -> Self {
        self.value = value.into();
        self
    }

    #[inline(always)]
    pub fn with_from(self, from: Ty) -> Self {
        Self { from, ..self }
    }

    #[inline(always)]
    pub fn with_motion(self, motion: Motion) -> Self {
        Self { motion, ..self }
    }

    /// Whether this is a node of the declared `operator`.
    pub fn is(&self, operator: Operator) -> bool {
        self.op == Op::Declared && self.value == i64::from(operator.0)
    }

    pub fn operands(&self) -> &[Id] {
        &self.operands[..self.arity as usize]
    }

    pub fn compare(&self) -> Compare {
        Compare(self.value as u8)
    }

    pub fn symbol(&self) -> Symbol {
        Symbol(self.operands[0].0)
    }
}

/// Where control goes at the end of a block.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Exit {
    /// Nowhere in this function.
    #[default]
    None,
    Jump(Label),
    /// The last node branches to `taken`, with this chance.
    Branch {
        taken: Label,
        other: Label,
        chance: f32,
    },
    /// The last node jumps to one of these.
    Indirect(Box<[Label]>),
}

impl Exit {
    pub fn is_branch(&self) -> bool {
        matches!(self, Self::Branch { .. })
    }
    /// Replaces each successor `s` by `to(s)`.
    pub fn redirect(&mut self, to: impl Fn(Label) -> Label) {
        match self {
            Self::None => {}
            Self::Jump(only) => *only = to(*only),
            Self::Branch { taken, other, .. } => (*taken, *other) = (to(*taken), to(*other)),
            Self::Indirect(targets) => targets.iter_mut().for_each(|it| *it = to(*it)),
        }
    }

    pub fn successors(&self) -> impl Iterator<Item = Label> + Clone {
        let (direct, indirect): (_, &[Label]) = match self {
            Self::None => ([None, None], &[]),
            Self::Jump(to) => ([Some(*to), None], &[]),
            Self::Branch { taken, other, .. } => ([Some(*taken), Some(*other)], &[]),
            Self::Indirect(targets) => ([None, None], targets),
        };
        direct.into_iter().flatten().chain(indirect.iter().copied())
    }
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    /// The block's nodes; after selection, its instructions.
    pub body: Range<u32>,
    pub exit: Exit,
    /// How often the block is estimated to run in one call of the function.
    pub frequency: f32,
    /// For a block in a loop, a block outside that loop which runs before it.
    pub preheader: Option<Label>,
    /// The symbol that `blockaddress` constants name.
    pub address: Option<Symbol>,
    /// Whether nothing reaches the block, so that it is not in the order and has no code.
    pub unreachable: bool,
}

impl Block {
    /// [`Self::body`] as indices.
    pub fn range(&self) -> Range<usize> {
        self.body.start as usize..self.body.end as usize
    }
}

/// What a function needs of its stack frame, before registers are allocated.
#[derive(Clone, Copy, Debug, Default)]
pub struct FrameNeeds {
    /// Bytes of outgoing arguments and locals, from the stack pointer up.
    pub bytes: i64,
    /// Bytes just under the incoming arguments, where variadic ones from registers are stored.
    pub variadic_bytes: i64,
    pub frame_pointer: bool,
    /// The link and the caller's frame pointer lie where a walk up the frames looks for them.
    pub chain: bool,
    /// The stack pointer changes within the body.
    pub dynamic: bool,
    /// A call may return a second time, so no two values may share a stack slot.
    pub returns_twice: bool,
}

#[derive(Debug, Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub blocks: Vec<Block>,
    /// The blocks in the order of their nodes, each after its dominators.
    pub order: Vec<Label>,
    /// The type of each variable.
    pub variables: Vec<Ty>,
    /// The jump tables, each with its symbol.
    pub tables: Vec<(Symbol, Box<[Label]>)>,
    /// Words that follow the function's code, each with the symbol whose address it holds.
    pub literals: Vec<(Symbol, Symbol)>,
    /// The registers that inline assembly lists as clobbered.
    pub clobbers: Vec<Physical>,
    pub needs: FrameNeeds,
}

impl Graph {
    /// Empties the graph, but keeps its memory.
    pub fn clear(&mut self) {
        self.nodes.clear();
        self.blocks.clear();
        self.order.clear();
        self.variables.clear();
        self.tables.clear();
        self.literals.clear();
        self.clobbers.clear();
        self.needs = FrameNeeds::default();
    }

    /// The nodes of a block.
    pub fn body(&self, block: Label) -> &[Node] {
        &self.nodes[self.blocks[block as usize].range()]
    }
}

impl Index<Id> for Graph {
    type Output = Node;

    #[inline]
    fn index(&self, id: Id) -> &Node {
        &self.nodes[id.0 as usize]
    }
}
