//! Seeded values that lean to edges, and states made of them.

use fastrand::Rng;
use isagen_runtime::Register;

use super::aarch64;
use super::code::Code;
use super::machine::{Kind, Machine};
use super::state::{State, number};

/// The bits of Hexagon's usr that instructions use: overflow, the float flags, the count of a
/// pipelined loop and the rounding mode.
const USR_BITS: u64 = 0x00c0_033f;
/// The bits of AArch64's fpcr that choose the rounding mode.
const FPCR_ROUNDING: u64 = 0x00c0_0000;
/// The bits of AArch64's fpcr that instructions use: the rounding mode, both kinds of flushing to
/// zero, the default NaN and the alternative half precision.
const FPCR_BITS: u64 = FPCR_ROUNDING | 0x0708_0000;
/// The sticky flags of AArch64's fpsr.
const FPSR_BITS: u64 = 0x0800_009f;

fn mask(width: u32) -> u64 {
    u64::MAX >> (64 - width)
}

/// An integer of `width` bits.
fn lane(random: &mut Rng, width: u32) -> u64 {
    let (top, any) = (1u64 << (width - 1), random.u64(..));
    let bit = 1u64 << random.u32(..width);
    let value = match random.u8(..20) {
        0 | 1 => 0,
        2 => 1,
        3 | 4 => u64::MAX,
        5 | 6 => top,
        7 | 8 => top - 1,
        9 => top.wrapping_add_signed(random.i64(-2..=2)),
        10 => bit,
        11 => bit - 1,
        12 => bit.wrapping_neg().wrapping_sub(any & 1),
        13 | 14 => count(random),
        15 => any & (bit - 1),
        16 => any | bit.wrapping_neg(),
        _ => any,
    };
    value & mask(width)
}

/// A shift count or a bit position, of either sign.
fn count(random: &mut Rng) -> u64 {
    let near_a_width = [0, 8, 16, 32, 64, 128][random.usize(..6)] + random.i64(-1..=1);
    let size = if random.bool() {
        near_a_width
    } else {
        random.i64(0..66)
    };
    (if random.u8(..3) == 0 { -size } else { size }) as u64
}

/// The bits of a float of 16, 32 or 64 bits.
fn float(random: &mut Rng, width: u32) -> u64 {
    let digits = match width {
        16 => 10,
        32 => 23,
        _ => 52,
    };
    let (most, precision) = (mask(width - 1 - digits) as i64, i64::from(digits));
    let bias = most / 2;
    let exponent = match random.u8(..16) {
        0..=2 => 0,
        3 | 4 => most,
        5 => random.i64(1..=2),
        6 => most - random.i64(1..=2),
        7 => bias + [precision, 31, 32, 63, 64][random.usize(..5)] + random.i64(-1..=0),
        8 => random.i64(1..precision + 4),
        // Products of these, and doubles that become singles, are near the ends of the range.
        9 => bias + [bias / 2, -bias / 2, 126, -126][random.usize(..4)] + random.i64(-1..=1),
        10 | 11 => bias + random.i64(-2..=2),
        12 | 13 => bias + random.i64(-precision - 3..66),
        _ => random.i64(0..=most),
    };
    let fraction = if random.u8(..5) == 0 {
        0
    } else {
        lane(random, digits)
    };
    u64::from(random.bool()) << (width - 1) | ((exponent & most) as u64) << digits | fraction
}

/// Fills `bytes` with floats of `width` bits. Some are those of `other`, or next to them, or
/// opposite.
fn fill_with_floats(random: &mut Rng, bytes: &mut [u8], width: u32, other: &[u8]) {
    let size = width as usize / 8;
    let mut others = other.chunks(size).map(number);
    for part in bytes.chunks_mut(size) {
        let value = match others.next().filter(|_| random.u8(..5) == 0) {
            Some(other) => other ^ [0, 1, 1 << (width - 1)][random.usize(..3)],
            None => float(random, width),
        };
        part.copy_from_slice(&value.to_le_bytes()[..size]);
    }
}

/// Fills `bytes` with lanes of one width.
pub fn fill(random: &mut Rng, bytes: &mut [u8]) {
    let size = (1 << random.u8(..4)).max(bytes.len().min(4) * random.usize(..2));
    let size = size.min(bytes.len());
    let (way, below) = (random.u8(..10), 1 << random.u8(1..11));
    let is_wide = bytes.len() > 8;
    for part in bytes.chunks_mut(size) {
        let value = match way {
            0 | 1 => random.u64(..),
            2 => count(random),
            // Indices into tables, and offsets of a scatter.
            3 | 4 if is_wide => random.u64(..below),
            _ => lane(random, 8 * size as u32),
        };
        part.copy_from_slice(&value.to_le_bytes()[..part.len()]);
    }
}

/// A number of `size` bytes.
pub fn integer(random: &mut Rng, size: usize) -> u64 {
    let mut bytes = [0; 8];
    fill(random, &mut bytes[..size]);
    u64::from_le_bytes(bytes)
}

/// Draws states for one machine.
pub struct Values<'m> {
    pub machine: &'m Machine<'m>,
    pub random: Rng,
}

impl Values<'_> {
    /// A state with `size` bytes of registers, all random.
    pub fn background(&mut self, size: usize) -> State {
        let mut state = State::default();
        state.registers.resize(size, 0);
        for unit in self.machine.units_within(size) {
            self.random.fill(&mut state.registers[unit.bytes.clone()]);
            self.tidy(&mut state, unit.register);
        }
        state
    }

    /// Draws the registers that `code` uses.
    pub fn draw(&mut self, state: &mut State, code: &Code) {
        let mut earlier = Vec::from_iter(code.constants.iter().map(|it| it.to_le_bytes().to_vec()));
        for &register in &code.registers {
            let mut bytes = state.bytes(self.machine, register);
            if !bytes.is_empty() {
                self.value(register, &mut bytes, code, &earlier);
                self.set(state, register, &bytes);
                earlier.push(bytes);
            }
        }
    }

    /// Brings the offsets of each gather and scatter into its region, past which qemu does not stop.
    /// Those of a scatter that adds are aligned too, since qemu rounds them in their register.
    pub fn keep_in_regions(&self, state: &mut State, code: &Code) {
        let (machine, isa) = (self.machine, &self.machine.isa);
        for inst in &code.insts {
            let form = isa.info().form_name(inst.form);
            let operand = |name| {
                let index = isa.operand_names(inst.form).position(|it| it == name)?;
                Some(Register(inst.values[index] as u16))
            };
            if form.starts_with("V6_vS32b") && code.text.contains("vtmp.new") {
                // qemu does not align this store. A few that are not aligned keep its fault in sight.
                let shown = operand("s").filter(|&it| state.number(machine, it) & 0x380 != 0x380);
                for base in shown.into_iter().chain(operand("x")) {
                    let aligned = state.number(machine, base) & !127;
                    self.set(state, base, &aligned.to_le_bytes());
                }
            }
            if !form.starts_with("V6_vgather") && !form.starts_with("V6_vscatter") {
                continue;
            }
            let [region, offsets] = ["m", "u"].map(|it| operand(it).expect("the form has it"));
            let last = state.number(machine, region) & 0xfff;
            self.set(state, region, &last.to_le_bytes());
            if let Some(base) = operand("p").and(operand("s")) {
                // qemu also touches the lanes that a predicate leaves out, so they share a page.
                let start = state.number(machine, base);
                let start = start & !0xfff | (start & 0xfff).min(0xffc_u64.saturating_sub(last));
                self.set(state, base, &start.to_le_bytes());
            }
            let adds = form.ends_with("_add");
            let allowed = ((1u32 << (last + 1).ilog2()) - 1) & if adds { !3 } else { !0 };
            let is_narrow = form.contains("mh") && !form.contains("mhw");
            let allowed = &allowed.to_le_bytes()[..if is_narrow { 2 } else { 4 }];
            let mut bytes = state.bytes(machine, offsets);
            for (byte, mask) in bytes.iter_mut().zip(allowed.iter().cycle()) {
                *byte &= mask;
            }
            self.set(state, offsets, &bytes);
        }
    }

    /// Sets `register` to the nearest value to `bytes` that it can hold.
    pub fn set(&self, state: &mut State, register: Register, bytes: &[u8]) {
        state.set(self.machine, register, bytes);
        for unit in self.machine.units_of(register) {
            self.tidy(state, unit.register);
        }
    }

    fn tidy(&self, state: &mut State, register: Register) {
        let machine = self.machine;
        let Some(unit) = machine.unit(register) else {
            return;
        };
        let Some(bytes) = state.registers.get_mut(unit.bytes.clone()) else {
            return;
        };
        let value = match (machine.kind, machine.name(register)) {
            (Kind::Hexagon, "usr") => number(bytes) & USR_BITS,
            (Kind::Hexagon, "gp") => number(bytes) & !63,
            (Kind::Hexagon, _) => return,
            (_, "nzcv") => number(bytes) & 15,
            (_, "fpcr") => number(bytes) & FPCR_BITS,
            (_, "fpsr") => number(bytes) & FPSR_BITS,
            (_, "fflags") => number(bytes) & 31,
            (_, "frm") => number(bytes) & 7,
            (Kind::Riscv32, name) if !name.starts_with('f') => number(bytes) as i32 as u64,
            _ => return,
        };
        bytes.copy_from_slice(&value.to_le_bytes()[..bytes.len()]);
    }

    /// Draws the contents of `register`. They are often related to one of the `earlier` values,
    /// since random operands would never be equal.
    fn value(&mut self, register: Register, bytes: &mut [u8], code: &Code, earlier: &[Vec<u8>]) {
        let (kind, name) = (self.machine.kind, self.machine.name(register));
        let (random, size) = (&mut self.random, bytes.len());
        let other = random.choice(earlier).map_or(&[][..], Vec::as_slice);
        let is_float = match kind {
            Kind::Hexagon => code.has_floats && name.starts_with('r'),
            Kind::Riscv32 | Kind::Riscv64 => name.starts_with('f'),
            Kind::Aarch64 => match aarch64::float_width(&code.text, name) {
                // Conversions from integers read the same registers as those from floats.
                Some(width) if size > 8 && random.u8(..6) != 0 => {
                    return fill_with_floats(random, bytes, width, other);
                }
                _ => false,
            },
        };
        let value = match (name, random.u8(..16)) {
            // A sticky flag shows nothing once it is set.
            ("fflags" | "fpsr", ..12) => 0,
            ("fpcr", ..8) => random.u64(..) & FPCR_ROUNDING,
            ("usr", ..12) => random.u64(..) & !0x3f,
            ("frm", ..15) => random.u64(..5),
            ("usr" | "fflags" | "frm" | "fpcr" | "fpsr" | "nzcv", _) => random.u64(..),
            ("gp" | "framelimit" | "framekey", ..8) if kind == Kind::Hexagon => 0,
            ("lc0" | "lc1", ..10) => random.u64(..4),
            ("m0" | "m1", ..6) => random.u64(..300) | random.u64(..) & 0xf0fe_0000,
            ("m0" | "m1", ..8) => random.u64(..300) | random.u64(..) & 0xfffe_0000,
            ("m0" | "m1", ..11) => (1 << random.u8(1..12)) - 1,
            ("cs0" | "cs1", ..14) => number(other).wrapping_sub(random.u64(..100)),
            (_, ..3) if size > 8 && other.len() == size => {
                fill(random, bytes);
                let lane = 1 << random.u8(..3);
                for (own, other) in bytes.chunks_mut(lane).zip(other.chunks(lane)) {
                    if random.bool() {
                        own.copy_from_slice(other);
                    }
                }
                return;
            }
            _ if size > 8 => return fill(random, bytes),
            (_, 0 | 1) => number(other),
            (_, 2) if is_float => number(other) ^ [1, 1 << 31, 1 << 63][random.usize(..3)],
            (_, 2) => number(other).wrapping_add_signed(random.i64(-1..=1)),
            (_, 3) if !is_float => number(other) ^ random.u64(..) & 0xff << (8 * random.u8(..8)),
            (_, ..15) if is_float && !code.float_widths.is_empty() => {
                let width = code.float_widths[random.usize(..code.float_widths.len())];
                float(random, width) | !mask(width)
            }
            (_, ..14) if is_float => float(random, 8 * size as u32),
            (_, 4 | 5) => count(random),
            _ if kind == Kind::Riscv32 && !is_float => integer(random, 4),
            _ => integer(random, size),
        };
        bytes.copy_from_slice(&value.to_le_bytes()[..size]);
    }
}
