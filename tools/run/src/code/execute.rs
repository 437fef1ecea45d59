//! The interpreter. Each operation has a function, which ends by calling that of the next.
//!
//! An optimised build turns those calls into jumps, which is quicker than a loop around a `match`.
//! No build has to, so a chain of calls runs at most [`CHAIN`] operations and then returns.

use std::slice::Iter;

use super::op::{Op, Slots};
use crate::arithmetic::Test;
use crate::memory::QuickMemory;

/// The most operations in one chain of calls.
const CHAIN: usize = 512;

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
pub fn execute(
    ops: &[Op],
    start: usize,
    slots: &mut Slots,
    targets: &Targets,
    bus: impl Bus,
    mut fuel: i64,
) -> (Exit, i64) {
    let mut run = Run {
        ops,
        targets,
        bus,
        end: start,
        spare: 0,
        exit: None,
    };
    loop {
        assert!(run.end < ops.len(), "a block ends in a jump");
        let rest = run.open(run.end, CHAIN);
        fuel = dispatch(rest, slots, &mut run, fuel);
        if let Some(exit) = run.exit {
            return (exit, fuel);
        }
    }
}

/// The function of an operation. It takes the fields of an [`Execution`], and gives the fuel.
pub type Handler<'a, B> = fn(&'a Op, Iter<'a, Op>, &mut Slots, &mut Run<'a, B>, i64) -> i64;

/// What the operations of one [`execute`] share, beyond what they pass on in registers.
pub struct Run<'a, B> {
    ops: &'a [Op],
    targets: &'a Targets,
    bus: B,
    /// The position at which the chain ends unless it branches, and at which the next one starts.
    end: usize,
    /// How many more operations the chain may run than there are up to `end`.
    spare: usize,
    exit: Option<Exit>,
}

impl<'a, B> Run<'a, B> {
    /// The operations from `position` on, for a chain that may run `allowed` more.
    #[inline(always)]
    fn open(&mut self, position: usize, allowed: usize) -> Iter<'a, Op> {
        let block = self.ops.get(position..).unwrap_or_default();
        let len = block.len().min(allowed);
        (self.end, self.spare) = (position + len, allowed - len);
        block[..len].iter()
    }
}

/// Runs the first operation of `rest`, and so all that follow.
#[inline(always)]
fn dispatch<'a, B: Bus + 'a>(
    mut rest: Iter<'a, Op>,
    slots: &mut Slots,
    run: &mut Run<'a, B>,
    fuel: i64,
) -> i64 {
    match rest.next() {
        Some(op) => Run::HANDLERS[op.code as usize](op, rest, slots, run, fuel),
        None => fuel,
    }
}

/// One operation as it runs. Each method that takes `self` ends it, and gives the chain's fuel.
pub struct Execution<'s, 'a, B> {
    pub op: &'a Op,
    /// The operations that the chain has left, unless it branches.
    pub rest: Iter<'a, Op>,
    pub slots: &'s mut Slots,
    pub run: &'s mut Run<'a, B>,
    pub fuel: i64,
}

impl<'a, B: Bus + 'a> Execution<'_, 'a, B> {
    #[inline(always)]
    pub fn get(&self, slot: u16) -> i64 {
        self.slots[usize::from(slot)]
    }

    /// Writes `value` to `slot`, as a part of the operation.
    #[inline(always)]
    pub fn with(self, slot: u16, value: i64) -> Self {
        self.slots[usize::from(slot)] = value;
        self
    }

    /// Writes `value` to the slot `d`, and goes on.
    #[inline(always)]
    pub fn give(self, value: i64) -> i64 {
        let slot = self.op.d;
        self.with(slot, value).go_on()
    }

    #[inline(always)]
    pub fn go_on(self) -> i64 {
        dispatch(self.rest, self.slots, self.run, self.fuel)
    }

    /// Hands the operation's second half to `finish`. If this chain lacks it, the next chain starts
    /// with the operation.
    #[inline(always)]
    pub fn with_half(mut self, finish: impl FnOnce(Self, &'a Op) -> i64) -> i64 {
        match self.rest.next() {
            Some(half) => finish(self, half),
            None => {
                self.run.end -= 1;
                self.fuel
            }
        }
    }

    /// Hands the bytes at the operation's address to `finish`.
    #[inline(always)]
    pub fn load<const N: usize>(self, finish: impl FnOnce(Self, [u8; N]) -> i64) -> i64 {
        match self.run.bus.load(self.address(), self.op.small) {
            Some(bytes) => finish(self, bytes),
            None => self.decline(),
        }
    }

    #[inline(always)]
    pub fn store<const N: usize>(self, bytes: [u8; N]) -> i64 {
        match self.run.bus.store(self.address(), self.op.small, bytes) {
            Some(()) => self.go_on(),
            None => self.decline(),
        }
    }

    /// Has the bus run the operation.
    #[inline(always)]
    pub fn serve(self) -> i64 {
        match self.run.bus.serve(*self.op, self.get(self.op.a)) {
            Some(value) => self.give(value),
            None => self.decline(),
        }
    }

    #[inline(always)]
    pub fn skip_if(self, test: Test) -> i64 {
        if !self.holds(test) {
            return self.go_on();
        }
        let position = self.after() + self.op.extra as usize;
        self.go_to(position)
    }

    #[inline(always)]
    pub fn branch_if(self, test: Test) -> i64 {
        match self.holds(test) {
            true => self.jump(),
            false => self.go_on(),
        }
    }

    #[inline(always)]
    pub fn jump(self) -> i64 {
        let block = self.op.extra.into();
        self.leave(block, |it| Exit::Branch(it.after() - 1))
    }

    #[inline(always)]
    pub fn jump_indirect(self, address: u64) -> i64 {
        let (known, block) = self.run.targets[target_index(address)];
        let block = if known == address { block } else { -1 };
        self.leave(block, |_| Exit::Indirect(address))
    }

    #[inline(always)]
    pub fn holds(&self, test: Test) -> bool {
        test.holds(self.get(self.op.a), self.get(self.op.b))
    }

    /// Leaves the block for the one at the position `block`, or with `exit` if that is negative or
    /// the fuel is used up.
    #[inline(always)]
    fn leave(mut self, block: i64, exit: impl FnOnce(&Self) -> Exit) -> i64 {
        self.fuel -= i64::from(self.op.d);
        if block | self.fuel >= 0 {
            return self.go_to(block as usize);
        }
        self.run.exit = Some(exit(&self));
        self.fuel
    }

    #[inline(always)]
    fn go_to(mut self, position: usize) -> i64 {
        self.rest = self.run.open(position, self.rest.len() + self.run.spare);
        self.go_on()
    }

    #[inline(always)]
    fn decline(self) -> i64 {
        self.run.exit = Some(Exit::Declined(self.after() - 1));
        self.fuel
    }

    /// The position after what the operation has taken from the chain.
    #[inline(always)]
    fn after(&self) -> usize {
        self.run.end - self.rest.len()
    }

    #[inline(always)]
    fn address(&self) -> u64 {
        self.get(self.op.a).wrapping_add(self.op.extra.into()) as u64
    }
}
