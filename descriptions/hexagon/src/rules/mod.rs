//! Hexagon's packet rules, as docs/hexagon.md states them, over the attributes of `units.isa`.

mod arrange;
mod facts;
mod legal;
mod order;

use core::fmt;

use isagen_runtime::packet::{Arrangement, Hook, Packer, Packet, PacketError};
use isagen_runtime::{ClassId, FormId, Inst, Isa, Register};

use facts::{Attributes, Facts};

/// The forms whose facts are worked out in advance. A larger description reads the rest each time.
const CACHED: usize = 3072;
const CACHED_REGISTERS: usize = 512;
/// The bit of pc in a footprint.
const READ_ONLY: u64 = 1 << 63;

/// The hook that `hook = "hexagon"` names. It works on any description that includes this one.
pub struct Rules<'t> {
    isa: Isa<'t>,
    attributes: Attributes,
    facts: [Facts; CACHED],
    /// The facts of a duplex without a branch, and with one.
    duplexes: [Facts; 2],
    /// For each register, a bit for each of its parts. Rare registers share bits.
    footprints: [u64; CACHED_REGISTERS],
    predicates: ClassId,
    pc: Register,
    /// Each `:endloop`, and the registers of its loop.
    loops: [(u8, [Register; 2]); 2],
    /// The suffix `:mem_noshuf`, which keeps memory accesses in their written order.
    in_order: u8,
}

/// A name that the rules need, and that the description does not declare.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Undeclared(pub &'static str);

impl fmt::Display for Undeclared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(name) = self;
        write!(
            f,
            "the hook `hexagon` needs the description to declare `{name}`"
        )
    }
}

impl core::error::Error for Undeclared {}

impl<'t> Rules<'t> {
    /// The rules for the CPU of `isa`.
    pub fn new(isa: Isa<'t>) -> Result<Self, Undeclared> {
        let (info, packets) = (isa.info(), isa.target().packet_tables());
        let register = |name| info.register(name).ok_or(Undeclared(name));
        let suffix = |text: &'static str| {
            let found = packets.suffix(text.as_bytes());
            found.map(|(set, _)| set).ok_or(Undeclared(text))
        };
        let mut rules = Self {
            isa,
            duplexes: [false, true].map(Facts::of_duplex),
            attributes: Attributes::find(info)?,
            facts: [Facts::default(); CACHED],
            footprints: [u64::MAX; CACHED_REGISTERS],
            predicates: info.class("PredRegs").ok_or(Undeclared("PredRegs"))?,
            pc: register("pc")?,
            loops: [
                (suffix(":endloop0")?, [register("sa0")?, register("lc0")?]),
                (suffix(":endloop1")?, [register("sa1")?, register("lc1")?]),
            ],
            in_order: suffix(":mem_noshuf")?,
        };
        for ((id, facts), form) in (0..).zip(&mut rules.facts).zip(isa.forms().forms) {
            if !form.is_alias() {
                *facts = rules.attributes.read(&isa, FormId(id));
            }
        }
        let general = info.class("IntRegs").ok_or(Undeclared("IntRegs"))?;
        let common = [general, rules.predicates];
        let (forms, pc) = (isa.forms(), rules.pc);
        let code = |class: ClassId, unit: Register| {
            let class = &forms.classes[class.index()];
            let entry = forms.entry_with_value(isa.cpu(), class, unit.0.into());
            entry.map(|entry| forms.entries[entry].code)
        };
        let bit = |unit| match common.map(|class| code(class, unit)) {
            _ if unit == pc => READ_ONLY,
            [Some(general), _] => 1 << (general % 32),
            [_, Some(predicate)] => 1 << (32 + predicate % 4),
            _ => 1 << (36 + unit.0 % 27),
        };
        for (id, footprint) in (0..info.registers.len() as u16).zip(&mut rules.footprints) {
            *footprint = info.units(Register(id)).fold(0, |bits, it| bits | bit(it));
        }
        Ok(rules)
    }

    /// A bit for each part of `register`. Registers whose footprints do not meet do not overlap.
    #[inline]
    fn footprint(&self, register: i64) -> u64 {
        *self.footprints.get(register as usize).unwrap_or(&u64::MAX)
    }

    #[inline]
    fn facts(&self, form: FormId) -> Facts {
        let cached = self.facts.get(form.index()).copied();
        cached.unwrap_or_else(|| self.attributes.read(&self.isa, form))
    }
}

impl<'t> Hook<'t> for Rules<'t> {
    fn check(&self, insts: &[Inst], suffixes: u8) -> Result<(), PacketError<'t>> {
        legal::check(self, insts, suffixes)
    }

    fn feeds(&self, producer: &Inst, consumer: &Inst) -> bool {
        legal::feeds(self, producer, consumer)
    }

    fn order(&self, arrangement: &mut Arrangement) -> Result<(), PacketError<'t>> {
        order::order(self, arrangement)
    }

    fn arrange(
        &self,
        arrangement: &mut Arrangement,
        packer: &Packer<'t>,
        packet: &Packet,
    ) -> Result<(), PacketError<'t>> {
        arrange::arrange(self, arrangement, packer, packet)
    }
}
