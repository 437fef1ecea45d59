//! Values of any width, as lists of 64-bit chunks.

use isagen_runtime::tables::program::Op;
use smallvec::{SmallVec, smallvec};

use super::graph::{Graph, Value};
use crate::arithmetic::{Alu, Test, low_mask};

/// A bit vector. Its chunks are low first, and the last is extended with the vector's top bit.
#[derive(Clone, Debug, Default)]
pub struct Bits {
    pub width: u16,
    pub chunks: SmallVec<[Value; 2]>,
}

impl Bits {
    /// The vector of at most 64 bits that is `value`, which is already extended.
    pub fn narrow(value: Value, width: u16) -> Self {
        Self {
            width,
            chunks: smallvec![value],
        }
    }

    pub fn integer(value: impl Into<Value>) -> Self {
        Self::narrow(value.into(), 64)
    }

    /// The low 64 bits, or fewer extended with their sign.
    pub fn low(&self) -> Value {
        self.chunks[0]
    }

    /// The bits in the last chunk.
    fn top_width(&self) -> u16 {
        (self.width - 1) % 64 + 1
    }
}

fn chunks_in(width: u16) -> usize {
    width.div_ceil(64).into()
}

impl Graph {
    /// The low `width` bits of the chunks that `chunk` gives by their index.
    fn gather(&mut self, width: u16, mut chunk: impl FnMut(&mut Self, usize) -> Value) -> Bits {
        let mut bits = Bits {
            width,
            chunks: (0..chunks_in(width))
                .map(|index| chunk(self, index))
                .collect(),
        };
        let (top, last) = (i64::from(bits.top_width()), bits.chunks.len() - 1);
        bits.chunks[last] = self.alu(Alu::SignExtend, bits.chunks[last], top);
        bits
    }

    /// The chunk at `index` of `bits`, extended without end with its sign or with zeros.
    pub fn chunk(&mut self, bits: &Bits, index: usize, signed: bool) -> Value {
        let last = bits.chunks.len() - 1;
        match (index.cmp(&last), signed) {
            (std::cmp::Ordering::Greater, true) => self.alu(Alu::ShiftRight, bits.chunks[last], 63),
            (std::cmp::Ordering::Greater, false) => Value::ZERO,
            (std::cmp::Ordering::Equal, false) => self.alu(
                Alu::And,
                bits.chunks[last],
                low_mask(bits.top_width().into()),
            ),
            _ => bits.chunks[index],
        }
    }

    pub fn resize(&mut self, bits: &Bits, width: u16, signed: bool) -> Bits {
        self.gather(width, |graph, index| graph.chunk(bits, index, signed))
    }

    pub fn constant(&mut self, number: i64, width: u16) -> Bits {
        self.resize(&Bits::integer(number), width, true)
    }

    /// `width` bits of `bits` from the position `offset` up, with its sign or zeros past its end.
    pub fn extract(&mut self, bits: &Bits, offset: Value, width: u16, signed: bool) -> Bits {
        // Where all the bits are inside, what lies past the end makes no difference.
        let is_inside = offset
            .constant()
            .is_some_and(|it| (0..=i64::from(bits.width) - i64::from(width)).contains(&it));
        let signed = signed || is_inside;
        let (first, shift) = (
            self.alu(Alu::ShiftRightLogical, offset, 6),
            self.alu(Alu::And, offset, 63),
        );
        let right = if signed {
            Alu::ShiftRight
        } else {
            Alu::ShiftRightLogical
        };
        if bits.chunks.len() == 1 && width <= 64 {
            let whole = self.chunk(bits, 0, signed);
            return self.gather(width, |graph, _| graph.alu(right, whole, offset));
        }
        self.gather(width, |graph, index| {
            let mut chunk =
                |step: usize| graph.chosen_chunk(bits, first, (index + step) as i64, 1, signed);
            let wanted = (i64::from(width) - 64 * index as i64).min(64);
            let low = chunk(0);
            if shift.constant().is_some_and(|it| it + wanted <= 64) {
                return graph.alu(Alu::ShiftRight, low, shift);
            }
            let high = chunk(1);
            let back = graph.alu(Alu::Subtract, 64.into(), shift);
            let (low, high) = (
                graph.alu(Alu::ShiftRightLogical, low, shift),
                graph.alu(Alu::ShiftLeft, high, back),
            );
            graph.alu(Alu::Or, low, high)
        })
    }

    /// The chunk of `bits` at `base + direction * distance`. Below the first there are zeros.
    fn chosen_chunk(
        &mut self,
        bits: &Bits,
        distance: Value,
        base: i64,
        direction: i64,
        signed: bool,
    ) -> Value {
        let at =
            |graph: &mut Self, distance: i64| match usize::try_from(base + direction * distance) {
                Ok(index) => graph.chunk(bits, index, signed),
                Err(_) => Value::ZERO,
            };
        if let Value::Constant(distance) = distance {
            return at(self, distance);
        }
        let farthest = (bits.chunks.len() as i64).min(self.known(distance).ones);
        let beyond = at(self, farthest);
        (0..farthest).fold(beyond, |otherwise, candidate| {
            let (is, chunk) = (
                self.compare(Test::Equal, distance, candidate),
                at(self, candidate),
            );
            self.select(is, chunk, otherwise)
        })
    }

    /// The low `width` bits of `bits`, extended with zeros and shifted left by `count`.
    fn shift_left(&mut self, bits: &Bits, count: Value, width: u16) -> Bits {
        if width <= 64 {
            let low = if bits.width < width {
                self.chunk(bits, 0, false)
            } else {
                self.low(bits.low(), width)
            };
            return self.gather(width, |graph, _| graph.alu(Alu::ShiftLeft, low, count));
        }
        let bits = self.resize(bits, width, false);
        let (whole, shift) = (
            self.alu(Alu::ShiftRightLogical, count, 6),
            self.alu(Alu::And, count, 63),
        );
        let back = self.alu(Alu::Subtract, 64.into(), shift);
        self.gather(width, |graph, index| {
            let [own, below] =
                [0, 1].map(|step| graph.chosen_chunk(&bits, whole, index as i64 - step, -1, true));
            let (own, below) = (
                graph.alu(Alu::ShiftLeft, own, shift),
                graph.alu(Alu::ShiftRightLogical, below, back),
            );
            graph.alu(Alu::Or, own, below)
        })
    }

    /// `whole` with the bits from `offset` up replaced by `part`. Those past the end are lost.
    pub fn insert(&mut self, whole: &Bits, offset: Value, part: &Bits) -> Bits {
        let ones = self.constant(-1, part.width);
        let width = whole.width.next_multiple_of(64);
        let [mask, placed] = [&ones, part].map(|it| self.shift_left(it, offset, width));
        self.gather(whole.width, |graph, index| {
            let outside = graph.alu(Alu::Xor, mask.chunks[index], -1);
            let kept = graph.alu(Alu::And, whole.chunks[index], outside);
            graph.alu(Alu::Or, kept, placed.chunks[index])
        })
    }

    /// The vectors side by side, the first lowest.
    pub fn concatenate(&mut self, parts: &[Bits]) -> Bits {
        if let [only] = parts {
            return only.clone();
        }
        let width = parts.iter().map(|it| it.width).sum();
        let (mut chunks, mut offset) = (vec![Value::ZERO; chunks_in(width) + 1], 0);
        for part in parts {
            for index in 0..part.chunks.len() {
                let (chunk, at) = (
                    self.chunk(part, index, false),
                    usize::from(offset / 64) + index,
                );
                let shift = i64::from(offset % 64);
                for (at, alu, count) in [
                    (at, Alu::ShiftLeft, shift),
                    (at + 1, Alu::ShiftRightLogical, 64 - shift),
                ] {
                    let moved = self.alu(alu, chunk, count);
                    chunks[at] = self.alu(Alu::Or, chunks[at], moved);
                }
            }
            offset += part.width;
        }
        self.gather(width, |_, index| chunks[index])
    }

    pub fn select_bits(&mut self, test: Value, then: &Bits, otherwise: &Bits) -> Bits {
        let chunks = then.chunks.iter().zip(&otherwise.chunks);
        Bits {
            width: then.width,
            chunks: chunks.map(|(&a, &b)| self.select(test, a, b)).collect(),
        }
    }

    /// The arithmetic of expressions. A division is of at most 64 bits, and is total.
    pub fn binary(&mut self, op: Op, a: &Bits, b: &Bits) -> Bits {
        let mut compared = |test, a, b| Bits::integer(self.compare_bits(test, a, b));
        let alu = match op {
            Op::Equal => return compared(Test::Equal, a, b),
            Op::NotEqual => return compared(Test::NotEqual, a, b),
            Op::Less => return compared(Test::Less, a, b),
            Op::GreaterOrEqual => return compared(Test::NotLess, a, b),
            Op::Greater => return compared(Test::Less, b, a),
            Op::LessOrEqual => return compared(Test::NotLess, b, a),
            Op::Min | Op::Max if a.width > 64 => {
                let test = self.compare_bits(
                    if op == Op::Min {
                        Test::Less
                    } else {
                        Test::NotLess
                    },
                    a,
                    b,
                );
                return self.select_bits(test, a, b);
            }
            Op::Add | Op::Subtract => return self.sum(a, b, op == Op::Subtract),
            Op::Multiply => return self.product(a, b),
            Op::ShiftLeft => return self.shift_left(a, b.low(), a.width),
            Op::ShiftRight | Op::LogicalShiftRight => {
                return self.extract(a, b.low(), a.width, op == Op::ShiftRight);
            }
            Op::SignExtend | Op::ZeroExtend => {
                return self.extend(a, b.low(), op == Op::SignExtend);
            }
            Op::LeadingZeros | Op::TrailingZeros | Op::CountOnes => {
                return Bits::integer(self.count(op, a));
            }
            Op::And => Alu::And,
            Op::Or => Alu::Or,
            Op::Xor => Alu::Xor,
            Op::Min => Alu::Min,
            Op::Max => Alu::Max,
            Op::Divide => Alu::Divide,
            Op::Remainder => Alu::Remainder,
            _ => unreachable!("a binary node holds arithmetic"),
        };
        self.gather(a.width, |graph, index| {
            graph.alu(alu, a.chunks[index], b.chunks[index])
        })
    }

    /// `alu`, an unsigned division or remainder, on vectors of at most 64 bits.
    pub fn unsigned(&mut self, alu: Alu, a: &Bits, b: &Bits) -> Bits {
        let (x, y) = (self.chunk(a, 0, false), self.chunk(b, 0, false));
        self.gather(a.width, |graph, _| graph.alu(alu, x, y))
    }

    pub fn compare_bits(&mut self, test: Test, a: &Bits, b: &Bits) -> Value {
        let (last, low_test) = (
            a.chunks.len() - 1,
            match test {
                Test::Less => Test::Below,
                Test::NotLess => Test::NotBelow,
                other => other,
            },
        );
        // The highest chunks that differ decide.
        (0..=last).fold(Value::ZERO, |below, index| {
            let (x, y) = (a.chunks[index], b.chunks[index]);
            let own = self.compare(if index == last { test } else { low_test }, x, y);
            let are_equal = if index == 0 {
                Value::ZERO
            } else {
                self.compare(Test::Equal, x, y)
            };
            self.select(are_equal, below, own)
        })
    }

    fn sum(&mut self, a: &Bits, b: &Bits, subtracts: bool) -> Bits {
        let (alu, last, mut carry) = (
            if subtracts { Alu::Subtract } else { Alu::Add },
            a.chunks.len() - 1,
            Value::ZERO,
        );
        self.gather(a.width, |graph, index| {
            let [x, y] = [a, b].map(|it| {
                if last == 0 {
                    graph.low(it.low(), it.width)
                } else {
                    it.chunks[index]
                }
            });
            let partial = graph.alu(alu, x, y);
            let whole = graph.alu(alu, partial, carry);
            if index < last {
                let wraps = if subtracts {
                    [(x, y), (partial, carry)]
                } else {
                    [(partial, x), (whole, carry)]
                };
                let [first, second] =
                    wraps.map(|(less, more)| graph.compare(Test::Below, less, more));
                carry = graph.alu(Alu::Or, first, second);
            }
            whole
        })
    }

    fn product(&mut self, a: &Bits, b: &Bits) -> Bits {
        if a.width <= 64 {
            let (x, y) = (self.low(a.low(), a.width), self.low(b.low(), a.width));
            return self.gather(a.width, |graph, _| graph.alu(Alu::Multiply, x, y));
        }
        let mut total = self.constant(0, a.width);
        for (place, &factor) in b.chunks.iter().enumerate() {
            for (alu, place) in [(Alu::Multiply, place), (Alu::MultiplyHigh, place + 1)] {
                let row = self.gather(a.width, |graph, index| match index.checked_sub(place) {
                    Some(own) => graph.alu(alu, a.chunks[own], factor),
                    None => Value::ZERO,
                });
                total = self.sum(&total, &row, false);
            }
        }
        total
    }

    /// The low `count` bits of `bits`, extended. A count past the width leaves it as it is.
    fn extend(&mut self, bits: &Bits, count: Value, signed: bool) -> Bits {
        let width = i64::from(bits.width);
        if let Value::Constant(count @ 1..) = count {
            let low = self.resize(bits, count.min(width) as u16, true);
            return self.resize(&low, bits.width, signed);
        }
        let (is_within, spare) = (
            self.compare(Test::Below, count, width),
            self.alu(Alu::Subtract, width.into(), count),
        );
        let spare = self.select(is_within, spare, Value::ZERO);
        let raised = self.shift_left(bits, spare, bits.width);
        self.extract(&raised, spare, bits.width, signed)
    }

    fn count(&mut self, op: Op, bits: &Bits) -> Value {
        let mut chunks =
            Vec::from_iter((0..bits.chunks.len()).map(|index| self.chunk(bits, index, false)));
        let alu = match op {
            Op::CountOnes => Alu::CountOnes,
            Op::LeadingZeros => Alu::LeadingZeros,
            _ => Alu::TrailingZeros,
        };
        if alu == Alu::TrailingZeros {
            chunks.reverse();
        }
        // Each chunk adds to the count of those after it in the direction of counting.
        let total = chunks.into_iter().fold(Value::ZERO, |mut rest, chunk| {
            if alu != Alu::CountOnes {
                let stops = self.truth(chunk);
                rest = self.select(stops, Value::ZERO, rest);
            }
            let own = self.alu(alu, chunk, 0);
            self.alu(Alu::Add, own, rest)
        });
        match alu {
            Alu::LeadingZeros => self.alu(Alu::Subtract, total, i64::from(64 - bits.top_width())),
            Alu::TrailingZeros if bits.top_width() < 64 => {
                self.alu(Alu::Min, total, i64::from(bits.width))
            }
            _ => total,
        }
    }

    /// `bits` with its bits, or its bytes, in the opposite order.
    pub fn reversed(&mut self, alu: Alu, bits: &Bits) -> Bits {
        let chunks = bits
            .chunks
            .iter()
            .rev()
            .map(|&chunk| self.alu(alu, chunk, 0))
            .collect();
        let whole = Bits {
            width: bits.width.next_multiple_of(64),
            chunks,
        };
        self.extract(
            &whole,
            i64::from(64 - bits.top_width()).into(),
            bits.width,
            true,
        )
    }
}
