//! Loads and stores, in pieces that the emulator's memory serves.

use isagen_runtime::tables::form::Cell;
use smallvec::SmallVec;

use super::behaviour::Evaluation;
use super::bits::Bits;
use super::graph::Value;
use super::{Address, EffectKind};
use crate::arithmetic::{Alu, low_mask};

impl Evaluation<'_, '_> {
    /// The offset in the emulator's memory of the cell that is `index` after `address`.
    pub(super) fn offset_of(&mut self, address: Value, index: u16) -> Value {
        let (cell, mask) = (self.isa.forms().cell, self.isa.cpu().wrap_address(u64::MAX));
        if cell == Cell::BYTE {
            return address;
        }
        let address = self.graph().alu(Alu::Add, address, i64::from(index));
        let address = self.graph().alu(Alu::And, address, mask as i64);
        self.graph()
            .alu(Alu::Multiply, address, cell.bytes() as i64)
    }

    /// For each cell of a value of `width` bits at `start`, in memory order: the position of its
    /// lowest bit, and its offset in memory.
    fn cells(&mut self, start: Value, width: u16) -> Vec<(u16, Value)> {
        let (bits, big_endian) = (
            u16::from(self.isa.forms().cell.bits),
            self.isa.forms().big_endian,
        );
        let count = width / bits;
        let cells = (0..count).map(|index| {
            let position = if big_endian { count - 1 - index } else { index };
            (position * bits, self.offset_of(start, index))
        });
        cells.collect()
    }

    pub(super) fn load(&mut self, start: Value, width: u16) -> Bits {
        let cell = self.isa.forms().cell;
        if cell == Cell::BYTE {
            return self.load_bytes(start, width);
        }
        let mut parts = Vec::new();
        for (position, offset) in self.cells(start, width) {
            let stored = self.load_bytes(offset, 8 * cell.bytes() as u16);
            parts.push((
                position,
                self.graph()
                    .extract(&stored, Value::ZERO, cell.bits.into(), true),
            ));
        }
        parts.sort_by_key(|it| it.0);
        self.graph()
            .concatenate(&Vec::from_iter(parts.into_iter().map(|it| it.1)))
    }

    pub(super) fn store(&mut self, start: Value, value: &Bits) {
        let cell = self.isa.forms().cell;
        if cell == Cell::BYTE {
            return self.store_bytes(start, value);
        }
        for (position, offset) in self.cells(start, value.width) {
            let graph = self.graph();
            let part = graph.extract(value, i64::from(position).into(), cell.bits.into(), true);
            let padded = Bits::integer(graph.alu(Alu::And, part.low(), low_mask(cell.bits.into())));
            let stored = graph.extract(&padded, Value::ZERO, 8 * cell.bytes() as u16, true);
            self.store_bytes(offset, &stored);
        }
    }

    /// The accesses that make up one of `width` bits at `start`, each with its offset in bits.
    fn accesses(&mut self, start: Value, width: u16) -> SmallVec<[(i64, Address); 1]> {
        let aligned = self.tables.aligned && matches!(width, 16 | 32 | 64);
        let mut done = 0;
        let parts = std::iter::from_fn(|| {
            let bytes = 1 << (width / 8 - done).checked_ilog2()?.min(3);
            let start = self.lowered.graph.alu(Alu::Add, start, i64::from(done));
            done += u16::from(bytes);
            Some((
                i64::from(done - u16::from(bytes)) * 8,
                Address {
                    start,
                    bytes,
                    aligned,
                },
            ))
        });
        parts.collect()
    }

    /// `bits` as a little-endian access would move them, or the other way round.
    fn in_byte_order(&mut self, bits: Bits) -> Bits {
        match self.isa.forms().big_endian && bits.width > 8 {
            true => self.graph().reversed(Alu::SwapBytes, &bits),
            false => bits,
        }
    }

    fn load_bytes(&mut self, start: Value, width: u16) -> Bits {
        let parts = self.accesses(start, width).into_iter().map(|(_, address)| {
            let width = u16::from(address.bytes) * 8;
            Bits::narrow(
                self.effect_with_result(EffectKind::Load(address), width.into()),
                width,
            )
        });
        let parts = SmallVec::<[Bits; 1]>::from_iter(parts);
        let whole = self.graph().concatenate(&parts);
        self.in_byte_order(whole)
    }

    fn store_bytes(&mut self, start: Value, value: &Bits) {
        let value = self.in_byte_order(value.clone());
        for (offset, address) in self.accesses(start, value.width) {
            let (width, graph) = (u16::from(address.bytes) * 8, self.graph());
            let part = graph.extract(&value, offset.into(), width, true).low();
            let part = graph.low(part, width);
            self.effect(EffectKind::Store(address, part), self.path, None);
        }
    }
}
