//! Where registers lie in the array of slots.
//!
//! Each register with no parts takes one slot for every 64 bits, low first. Its last slot is
//! extended with its top bit, as every value in the emulator is.

use isagen_runtime::{Isa, Register};

use crate::stop::SetupError;

/// The slots that registers may take. Temporaries and constants have the rest.
pub const REGISTER_SLOTS: usize = 1 << 14;

/// Up to 64 bits of a register.
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    pub slot: u16,
    pub width: u16,
    /// Its value, if the register is a constant.
    pub constant: Option<i64>,
}

/// The slots of a target's registers.
pub struct Layout {
    /// For each register, its pieces, low first.
    pieces: Vec<Vec<Piece>>,
    /// For each register, how many bits of its pieces it has. The others are cleared by a write.
    widths: Vec<u16>,
    /// For each slot, the register with no parts that it belongs to.
    pub owners: Vec<Register>,
}

impl Layout {
    /// The layout for `isa`, if it can be emulated.
    pub fn new(isa: &Isa<'_>) -> Result<Self, SetupError> {
        let tables = isa.target().behaviour_tables();
        if tables.forms.is_empty() {
            return Err(SetupError::NoBehaviours);
        } else if !isa.cpu().satisfies(tables.needs) {
            let needs = isa.features().condition_text(tables.needs);
            return Err(SetupError::OtherCpu(needs.to_owned()));
        }
        let info = isa.info();
        let all = || (0..=u16::MAX).map(Register).zip(info.registers);
        let (mut pieces, mut owners) = (vec![Vec::new(); info.registers.len()], Vec::new());
        for (register, row) in all().filter(|(it, _)| info.units(*it).eq([*it])) {
            for low in (0..row.width).step_by(64) {
                let width = (row.width - low).min(64);
                let constant = row
                    .constant
                    .map(|it| it.unbounded_shr(low.into()) << (64 - width) >> (64 - width));
                pieces[register.index()].push(Piece {
                    slot: owners.len() as u16,
                    width,
                    constant,
                });
                owners.push(register);
            }
            if owners.len() > REGISTER_SLOTS {
                return Err(SetupError::TooManyRegisters);
            }
        }
        for (register, _) in all() {
            let whole = info
                .units(register)
                .flat_map(|unit| pieces[unit.index()].clone());
            pieces[register.index()] = whole.collect();
        }
        let widths = pieces.iter().zip(info.registers).map(|(pieces, row)| {
            let all: u16 = pieces.iter().map(|it| it.width).sum();
            all.min(row.width)
        });
        Ok(Self {
            widths: widths.collect(),
            pieces,
            owners,
        })
    }

    /// The bits that `register` has, which are the lowest of its pieces.
    pub fn width(&self, register: Register) -> u16 {
        self.widths[register.index()]
    }

    /// Each piece of `register`, with the position of its lowest bit and how many of its bits the
    /// register has.
    pub fn shares(&self, register: Register) -> impl Iterator<Item = (Piece, u16, u16)> {
        let (width, mut end) = (self.width(register), 0);
        self.pieces(register).iter().map(move |&piece| {
            let start = end;
            end += piece.width;
            (piece, start, width.saturating_sub(start).min(piece.width))
        })
    }

    /// The pieces of `register`, low first.
    pub fn pieces(&self, register: Register) -> &[Piece] {
        &self.pieces[register.index()]
    }

    /// The contents of `register`, low byte first, where `slot` gives each slot's value.
    pub fn bytes(&self, register: Register, slot: impl Fn(u16) -> i64) -> Vec<u8> {
        let bits = self.shares(register).flat_map(|(piece, _, bits)| {
            let value = piece.constant.unwrap_or_else(|| slot(piece.slot));
            (0..bits).map(move |bit| (value >> bit & 1) as u8)
        });
        let bits = Vec::from_iter(bits);
        bits.chunks(8)
            .map(|byte| byte.iter().rfold(0, |all, bit| all << 1 | bit))
            .collect()
    }
}
