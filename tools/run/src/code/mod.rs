//! Translated code: operations for the interpreter, and the cache that holds them.
//!
//! A *block* runs from an address to the first jump that is always taken, and leaves early through
//! any branch on the way. It takes only the quick accesses to memory. For anything else it gives up
//! at the start of the packet, which is then run alone and with care.

mod allocate;
mod choose;
pub mod execute;
mod handlers;
pub mod op;
mod schedule;

use isagen_runtime::Isa;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::lower::{EffectKind, Lowered, MAX_PACKET};
use crate::memory::Memory;
use crate::offsets;
use crate::registers::Layout;
use crate::stop::Stop;
use allocate::Allocator;
use execute::{TARGETS, Targets, target_index};
use op::{Code, Op, Slots, UNLINKED};
use schedule::Schedule;

/// A block ends once it has this many instructions.
const BLOCK_LENGTH: u16 = 128;
/// More instructions than any block has.
pub const MAX_BLOCK: u64 = 2 * BLOCK_LENGTH as u64;
/// The cache starts afresh once it has this many operations.
const MAX_OPS: usize = 1 << 23;

/// What translating needs of the emulator.
pub struct Source<'a, 't> {
    pub isa: &'a Isa<'t>,
    pub layout: &'a Layout,
    pub memory: &'a mut Memory,
    pub slots: &'a mut Slots,
}

/// Where the operations of a packet start.
#[derive(Clone, Copy)]
pub struct PacketStart {
    position: usize,
    pub address: u64,
    /// The instructions that its block runs before it.
    pub count: u16,
}

/// All the translated code.
pub struct Cache {
    pub ops: Vec<Op>,
    pub targets: Box<Targets>,
    /// The addresses at which a block gives up, so that the emulator can stop there.
    pub breakpoints: FxHashSet<u64>,
    blocks: FxHashMap<u64, usize>,
    singles: FxHashMap<u64, (usize, usize)>,
    /// Every packet of every block, in order.
    packets: Vec<PacketStart>,
    /// The position and the target of every direct branch, in order.
    branches: Vec<(usize, u64)>,
    lowered: Lowered,
    schedule: Schedule,
    allocator: Allocator,
}

impl Cache {
    pub fn new() -> Self {
        let (breakpoints, blocks, singles, packets, branches, lowered, schedule, allocator) =
            Default::default();
        let targets = vec![(0, -1); TARGETS]
            .try_into()
            .expect("it has that length");
        Self {
            ops: Vec::new(),
            targets,
            breakpoints,
            blocks,
            singles,
            packets,
            branches,
            lowered,
            schedule,
            allocator,
        }
    }

    /// Whether it should be cleared before it takes more code.
    pub fn is_full(&self) -> bool {
        self.ops.len() > MAX_OPS || self.allocator.is_crowded()
    }

    pub fn clear(&mut self, memory: &mut Memory) {
        for address in self.blocks.drain().map(|it| it.0) {
            self.targets[target_index(address)] = (0, -1);
        }
        self.ops.clear();
        self.singles.clear();
        self.packets.clear();
        self.branches.clear();
        self.allocator.forget_constants();
        memory.forget_code();
    }

    /// The address that the branch at `position` goes to.
    pub fn target_of(&self, position: usize) -> u64 {
        self.branches[self.branches.partition_point(|it| it.0 < position)].1
    }

    /// The packet of a block that the operation at `position` belongs to.
    pub fn packet_of(&self, position: usize) -> PacketStart {
        self.packets[self.packets.partition_point(|it| it.position <= position) - 1]
    }

    /// The position of the block at `address`, which is translated if need be.
    pub fn block(&mut self, source: &mut Source<'_, '_>, address: u64) -> usize {
        let start = self
            .blocks
            .get(&address)
            .copied()
            .unwrap_or_else(|| self.translate_block(source, address));
        self.targets[target_index(address)] = (address, start as i64);
        start
    }

    fn translate_block(&mut self, source: &mut Source<'_, '_>, mut address: u64) -> usize {
        let (start, mut count) = (self.ops.len(), 0);
        self.blocks.insert(address, start);
        loop {
            self.packets.push(PacketStart {
                position: self.ops.len(),
                address,
                count,
            });
            let is_quick = !self.breakpoints.contains(&address)
                && self.lower(source, address).is_ok()
                && can_be_repeated(&self.lowered)
                && self.emit(source, address, count).is_ok();
            if !is_quick {
                self.ops.push(Op {
                    code: Code::Fault,
                    small: 0,
                    d: 0,
                    a: 0,
                    b: 0,
                    extra: 0,
                });
                return start;
            } else if self.schedule.always_jumps {
                return start;
            }
            (address, count) = (
                self.after(source, address),
                count + self.lowered.count.max(1),
            );
            if count >= BLOCK_LENGTH || self.blocks.contains_key(&address) || self.is_full() {
                self.jump(address, count);
                return start;
            }
        }
    }

    /// The position and the size in bytes of the packet at `address` by itself, which is translated if need be.
    pub fn single(
        &mut self,
        source: &mut Source<'_, '_>,
        address: u64,
    ) -> Result<(usize, usize), Stop> {
        if !self.singles.contains_key(&address) {
            let start = self.ops.len();
            self.lower(source, address)?;
            self.emit(source, address, 0)?;
            self.jump(self.after(source, address), self.lowered.count.max(1));
            self.singles.insert(address, (start, self.lowered.size));
        }
        Ok(self.singles[&address])
    }

    fn lower(&mut self, source: &Source<'_, '_>, address: u64) -> Result<(), Stop> {
        let bytes = source.memory.instructions(address, MAX_PACKET);
        self.lowered.read(source.isa, source.layout, bytes, address)
    }

    /// The address after the packet that was just lowered from `address`.
    fn after(&self, source: &Source<'_, '_>, address: u64) -> u64 {
        offsets::wrap(source.isa, address.wrapping_add(self.lowered.size as u64))
    }

    /// Appends the packet that was just lowered, which has `count` instructions before it in its block.
    fn emit(&mut self, source: &mut Source<'_, '_>, address: u64, count: u16) -> Result<(), Stop> {
        let start = self.ops.len();
        self.schedule
            .make(&self.lowered, offsets::mask(source.isa) as i64);
        if self
            .allocator
            .emit(
                &self.lowered.graph,
                &self.schedule,
                source.slots,
                &mut self.ops,
            )
            .is_none()
        {
            self.ops.truncate(start);
            return Err(Stop::Fault(
                "this packet holds too many values at once for the emulator".to_owned(),
            ));
        }
        let first_jump = self.ops.len() - self.schedule.jumps.len();
        for (position, (_, target)) in (first_jump..).zip(&self.schedule.jumps) {
            self.ops[position].d = count + self.lowered.count.max(1);
            if let Some(target) = target {
                self.ops[position].extra = UNLINKED;
                self.branches.push((position, *target));
            }
        }
        source.memory.mark_code(address, self.lowered.size);
        Ok(())
    }

    fn jump(&mut self, target: u64, count: u16) {
        self.branches.push((self.ops.len(), target));
        self.ops.push(Op {
            code: Code::Jump,
            small: 0,
            d: count,
            a: 0,
            b: 0,
            extra: UNLINKED,
        });
    }
}

/// Whether `packet` can give up at any of its effects and start again. A store is harmless to
/// repeat, unless the packet may have loaded the bytes that it replaced.
fn can_be_repeated(packet: &Lowered) -> bool {
    let (is_load, is_store) = (
        |kind: &EffectKind| matches!(kind, EffectKind::Load(_)),
        |kind: &EffectKind| matches!(kind, EffectKind::Store(..)),
    );
    let mut effects = smallvec::SmallVec::<[_; 4]>::from_iter(&packet.effects);
    effects.sort_by_key(|it| it.member);
    let mut kinds = effects.iter().map(|it| &it.kind);
    !(kinds.any(is_load) && kinds.any(is_store) && kinds.next().is_some())
}
