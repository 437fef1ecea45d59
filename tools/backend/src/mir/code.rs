//! Machine instructions, compact and on virtual or physical registers.

use crate::lists::refill;
use crate::mir::graph::{Block, Label};
use crate::mir::symbols::Symbol;
use isagen_asm::CallFrame;
use isagen_runtime::{FormId, ModifierId};

/// A physical register's number in the description.
pub type Physical = u16;
/// An index into [`Registers::banks`](crate::target::registers::Registers::banks).
pub type BankId = u8;

/// Some of the registers, from [`Registers::subset`](crate::target::registers::Registers::subset).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SubsetId(pub u16);

impl SubsetId {
    pub const ALL: Self = Self(0);
}

/// What the `value` of an [`Operand`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Number,
    Physical,
    Virtual,
    Label,
    /// An index into [`Code::references`].
    Reference,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    pub value: i64,
    pub kind: Kind,
    pub reads: bool,
    pub writes: bool,
    /// Which unit of a virtual register is meant, if not all of it.
    pub part: Option<u8>,
    /// The registers of its bank that a virtual register may be in here.
    pub subset: SubsetId,
}

impl Operand {
    pub fn new(kind: Kind, value: impl Into<i64>) -> Self {
        Self {
            value: value.into(),
            kind,
            reads: true,
            writes: false,
            part: None,
            subset: SubsetId::ALL,
        }
    }

    /// A use of a physical register.
    pub fn physical(register: impl Into<i64>) -> Self {
        Self::new(Kind::Physical, register)
    }

    /// This operand as one that is written, and not read.
    pub fn written(self) -> Self {
        Self {
            reads: false,
            writes: true,
            ..self
        }
    }

    pub fn as_virtual(&self) -> Option<u32> {
        (self.kind == Kind::Virtual).then_some(self.value as u32)
    }
}

/// How the passes after selection may treat an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// The result depends only on the operands.
    Pure,
    /// An instruction that touches memory or has other effects.
    Plain,
    /// An instruction of a bundle, other than its last. No other instruction may be put after it.
    Joined,
    /// Not an instruction: the next instruction or bundle writes these physical registers.
    Reserve,
    /// A volatile or atomic access.
    Ordered,
    /// A call, which destroys the registers that are not preserved.
    Call,
    /// A return. The frame is taken down first.
    Return,
    /// A tail call. The frame is taken down first.
    TailCall,
    /// Not an instruction: pairs of a destination and a source, all copied at once.
    Moves,
    /// Not an instruction: gives its operand any value.
    Undefined,
    /// The loop of a reserved load and a conditional store, which the allocator sees as one
    /// instruction and so puts nothing into. The operands are the value found, a condition to work
    /// with, the address, the value expected, the value to store and their number of bits.
    CompareExchange,
    /// Not an instruction: nothing moves past it, or shares a packet across it.
    Barrier,
    /// Not an instruction: the place within a block that its operand names.
    Label,
    /// Not an instruction: from here on, the rule holds whose index in [`Code::unwind`] is the
    /// operand.
    Unwind,
}

#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub form: FormId,
    pub role: Role,
    /// The number of operands.
    pub count: u8,
    /// The index of the first operand in [`Code::operands`].
    pub first: u32,
}

impl Inst {
    pub fn operands(&self) -> std::ops::Range<usize> {
        self.first as usize..self.first as usize + usize::from(self.count)
    }
}

/// A symbolic operand, such as `%lo(x+4)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reference {
    pub symbol: Symbol,
    pub addend: i64,
    pub modifier: Option<ModifierId>,
}

/// A virtual register.
#[derive(Clone, Copy, Debug)]
pub struct Virtual {
    pub bank: BankId,
    /// Whether the register is written in several blocks. Any other is written in one block, which
    /// dominates its uses.
    pub variable: bool,
    /// Whether the register is a copy that has to stay one.
    pub is_distinct: bool,
}

/// A function's instructions.
#[derive(Debug, Default)]
pub struct Code {
    pub insts: Vec<Inst>,
    pub operands: Vec<Operand>,
    pub blocks: Vec<Block>,
    /// The blocks, in the order of their instructions.
    pub order: Vec<Label>,
    pub virtuals: Vec<Virtual>,
    pub references: Vec<Reference>,
    pub unwind: Vec<CallFrame>,
}

impl Code {
    pub fn clear(&mut self) {
        self.insts.clear();
        self.operands.clear();
        self.virtuals.clear();
        self.references.clear();
        self.unwind.clear();
    }

    #[inline]
    pub fn push(&mut self, form: FormId, role: Role, operands: impl IntoIterator<Item = Operand>) {
        let first = self.operands.len();
        self.operands.extend(operands);
        let count = (self.operands.len() - first) as u8;
        self.insts.push(Inst {
            form,
            role,
            count,
            first: first as u32,
        });
    }

    /// Adds an entry that has no form, only a role.
    pub fn push_pseudo(&mut self, role: Role, operands: impl IntoIterator<Item = Operand>) {
        self.push(FormId(0), role, operands);
    }

    #[inline]
    pub fn push_move(&mut self, to: Operand, from: Operand) {
        self.push_pseudo(Role::Moves, [to.written(), from]);
    }

    pub fn push_moves(&mut self, moves: impl IntoIterator<Item = (Operand, Operand)>) {
        let pairs = moves.into_iter().map(|(to, from)| [to.written(), from]);
        self.push_pseudo(Role::Moves, pairs.flatten());
    }

    pub fn add_virtual(&mut self, bank: BankId, variable: bool) -> Operand {
        self.virtuals.push(Virtual {
            bank,
            variable,
            is_distinct: false,
        });
        Operand::new(Kind::Virtual, self.virtuals.len() as u32 - 1)
    }

    #[inline]
    pub fn operands_of(&self, inst: &Inst) -> &[Operand] {
        &self.operands[inst.operands()]
    }

    /// The operands of `inst` that are virtual registers, each after its register's number.
    #[inline]
    pub fn virtuals_of(&self, inst: &Inst) -> impl Iterator<Item = (usize, &Operand)> {
        let operands = self.operands_of(inst).iter();
        operands.filter_map(|it| Some((it.as_virtual()? as usize, it)))
    }

    /// `inst` with a copy of its operands, which can be changed without changing the original.
    pub fn with_own_operands(&mut self, inst: Inst) -> Inst {
        let first = self.operands.len() as u32;
        self.operands.extend_from_within(inst.operands());
        Inst { first, ..inst }
    }

    #[inline]
    pub fn block(&self, block: Label) -> &Block {
        &self.blocks[block as usize]
    }

    /// The instructions of a block.
    pub fn body(&self, block: Label) -> &[Inst] {
        &self.insts[self.block(block).range()]
    }

    /// The edges that leave the blocks of [`Self::order`], as pairs of a source and a target.
    pub fn edges(&self) -> impl Iterator<Item = (Label, Label)> + Clone {
        let leaving = |&from: &Label| self.block(from).exit.successors().map(move |to| (from, to));
        self.order.iter().flat_map(leaving)
    }

    /// For each block, how many edges lead to it.
    pub fn entry_counts(&self) -> Vec<u32> {
        let mut counts = Vec::new();
        self.count_entries(&mut counts);
        counts
    }

    /// Puts [`Self::entry_counts`] in `counts`.
    pub fn count_entries(&self, counts: &mut Vec<u32>) {
        let counts = refill(counts, self.blocks.len(), 0);
        self.edges().for_each(|(_, to)| counts[to as usize] += 1);
    }
}
