//! Packets become bytes and fixups. The runtime's packer forms them; this keeps those that may
//! still take a prefix for a far branch, or padding for an alignment after them.

use isagen_runtime::Inst;
use isagen_runtime::object::Site;
use isagen_runtime::packet::{Formed, Hook, MAX_WORDS, Mode, Packer, Packet, PacketError, Prefix};
use isagen_runtime::packet::{PacketTables, Suffixes};

use crate::assembler::Assembler;
use crate::code::{Output, is_target};
use crate::error::{Error, Location, Result, fail};
use crate::expression::Expr;
use crate::section::{Fixup, FixupKind, Operand, Place, SectionId};
use crate::target::{Facts, Machine, modifier_bit};

pub(crate) struct Packets<'t> {
    pub tables: &'t PacketTables<'t>,
    hook: Option<&'t dyn Hook<'t>>,
    /// The packet that is being written, and where each of its instructions stands.
    open: Box<Packet>,
    locations: [Location; MAX_WORDS],
    kept: Vec<Formed>,
    last: Formed,
    /// Where `last` starts and ends, and its first fixup, unless it is kept already.
    last_place: Option<(Place, u64, usize)>,
    /// The modifiers of values that are made to fit an operand, and so ask for no prefix.
    narrow: u64,
}

impl<'t> Packets<'t> {
    pub fn new(Machine { isa, packet_hook }: Machine<'t>) -> Self {
        let narrow = isa.objects().relocations.iter().filter(|row| row.narrow);
        Self {
            tables: isa.target().packet_tables(),
            hook: packet_hook,
            open: Box::default(),
            locations: Default::default(),
            kept: Vec::new(),
            last: Formed::default(),
            last_place: None,
            narrow: narrow.fold(0, |all, row| all | row.modifiers) & !modifier_bit(None),
        }
    }

    #[inline]
    pub fn exist(&self) -> bool {
        self.tables.exist()
    }

    fn error(&self, error: PacketError) -> Error {
        let places: Vec<_> = error.items().map(|item| self.locations[item]).collect();
        Error::new(error).at_each(places)
    }
}

impl Output<'_> {
    /// Appends a packet, and tells whether it can grow.
    #[inline]
    fn packet(
        &mut self,
        packer: &Packer,
        formed: &Formed,
        may_grow: bool,
        at: impl Fn(usize, Expr) -> Location,
    ) -> Result<bool> {
        self.bytes.extend_from_slice(
            &packer
                .encode(formed, 0, |_, _, _| None)
                .map_err(Error::new)?,
        );
        if !formed.has_symbols() {
            return Ok(false);
        }
        let (isa, mut any_grows) = (packer.isa(), false);
        let len = isa.target().packet_tables().word_bytes;
        for part in packer.parts(formed) {
            let item = part.sources.checked_ilog2().unwrap_or(0) as u8;
            for (operand, handle) in part.symbols() {
                let extendable = isa.forms().form(part.form).extendable() == Some(operand);
                let extended = extendable && part.prefixed;
                let grows =
                    may_grow && extendable && !extended && is_target(isa, part.form, operand);
                let mut push = |site, offset, shift| {
                    let (form, operand, grows) = (part.form, operand as u8, grows.then_some(item));
                    let kind = FixupKind::Operand(Operand {
                        form,
                        operand,
                        site,
                        offset,
                        origin: 0,
                        len,
                        shift,
                        grows,
                    });
                    self.fixups.push(Fixup {
                        start: self.start,
                        expr: Expr(handle),
                        location: at(item.into(), Expr(handle)),
                        kind,
                    });
                };
                if extended {
                    push(Site::Prefix, part.offset - len, 0);
                }
                push(
                    if extended {
                        Site::Extended
                    } else {
                        Site::Whole
                    },
                    part.offset,
                    part.shift,
                );
                any_grows |= grows;
            }
        }
        Ok(any_grows)
    }
}

impl<'t> Assembler<'t> {
    #[inline]
    fn machine(&self) -> Machine<'t> {
        Machine {
            isa: self.isa,
            packet_hook: self.packets.hook,
        }
    }

    /// Writes `insts` as one packet, with the prefixes, pairs and order that it needs.
    pub fn packet(&mut self, insts: &[Inst]) -> Result<()> {
        self.packet_with(insts, Suffixes::default())
    }

    /// The same, with what follows a packet's closing bracket.
    pub fn packet_with(&mut self, insts: &[Inst], suffixes: Suffixes) -> Result<()> {
        if !self.packets.exist() {
            fail!("this target has no packets");
        }
        self.open_packet();
        insts.iter().try_for_each(|inst| self.add_to_packet(inst))?;
        self.close_packet(suffixes)
    }

    #[inline]
    pub(crate) fn open_packet(&mut self) {
        self.packets.open.clear();
    }

    /// Says that the last instruction and the next share a word.
    pub(crate) fn join_in_packet(&mut self) {
        self.packets.open.join();
    }

    #[inline]
    pub(crate) fn add_to_packet(&mut self, inst: &Inst) -> Result<()> {
        let waiting = if self.has_addresses {
            self.with_addresses(inst)
        } else {
            None
        };
        let inst = waiting.as_ref().unwrap_or(inst);
        if self.isa.forms().form(inst.form).is_alias() {
            return self.with_expansion(inst, |asm, insts| {
                insts.iter().try_for_each(|it| asm.add_to_packet(it))
            });
        }
        let is_narrow = |operand: usize| {
            let sum = self.evaluate(Expr(inst.values[operand] as u32), None);
            sum.is_ok_and(|sum| {
                (modifier_bit(sum.modifier) | modifier_bit(sum.formula)) & self.packets.narrow != 0
            })
        };
        let prefix = if isagen_runtime::set_bits(inst.symbolic).any(is_narrow) {
            Prefix::Never
        } else {
            Prefix::Auto
        };
        let (machine, packets) = (self.machine(), &mut self.packets);
        let first = packets.open.insts().len();
        let pushed = machine.with_packer(|packer| {
            packer
                .push(&mut packets.open, inst, prefix)
                .map_err(Error::new)
        });
        packets.locations[first..packets.open.insts().len()].fill(self.location);
        pushed
    }

    #[inline]
    pub(crate) fn close_packet(&mut self, suffixes: Suffixes) -> Result<()> {
        let (machine, exact, section) = (self.machine(), self.exact, self.current_section());
        self.begin(true, 8 * MAX_WORDS as u64)?;
        let (start, packets) = (self.place(), &mut self.packets);
        let section = &mut self.sections[section.index()];
        let (first, fixups) = (section.data.len(), section.fixups.len());
        packets.open.suffixes = suffixes;
        packets.last_place = None;
        let grows = machine.with_packer(|packer| {
            let formed = packer.form(
                &packets.open,
                if exact { Mode::Exact } else { Mode::Arrange },
            );
            packets.last = formed.map_err(|error| packets.error(error))?;
            let mut output = Output {
                bytes: &mut section.data,
                fixups: &mut section.fixups,
                start: first as u32,
                first,
            };
            output.packet(packer, &packets.last, !exact, |item, _| {
                packets.locations[item]
            })
        })?;
        packets.last_place =
            (!exact && section.data.len() > first).then_some((start, section.len(), fixups));
        if grows {
            self.keep_last_packet();
        }
        Ok(())
    }

    /// Keeps the packet that ends here, if one does and padding may go into it.
    pub(crate) fn keep_for_padding(&mut self) {
        let (here, packets) = (self.place(), &self.packets);
        let ends_here = |&(start, end, _): &(Place, u64, usize)| {
            start.section == here.section && end == here.offset
        };
        if packets.last_place.as_ref().is_some_and(ends_here)
            && !packets.last.has_symbols()
            && !self.current().has_labels
        {
            self.keep_last_packet();
        }
    }

    fn keep_last_packet(&mut self) {
        if let Some((start, _, fixups)) = self.packets.last_place.take() {
            self.add_unit(start.offset as u32, fixups, self.packets.kept.len() as u32);
            self.packets.kept.push(self.packets.last);
        }
    }

    /// Changes a unit's packet, and encodes it again if `change` says that it did.
    fn reform(
        &mut self,
        at: (SectionId, usize),
        unit: usize,
        change: impl FnOnce(&Packer, &mut Formed) -> Result<bool>,
    ) -> Result<bool> {
        let kept = self.units[unit].kept as usize;
        self.machine().with_packer(|packer| {
            let mut formed = self.packets.kept[kept];
            if !change(packer, &mut formed)? {
                return Ok(false);
            }
            self.packets.kept[kept] = formed;
            let old = self.units[unit]
                .fixups
                .clone()
                .map(|index| self.sections[at.0.index()].fixups[index as usize]);
            let old: Vec<_> = old.collect();
            let location = |_, expr| {
                old.iter()
                    .find(|it| it.expr == expr)
                    .map(|it| it.location)
                    .unwrap_or_default()
            };
            self.replace(at, unit, |output| {
                output.packet(packer, &formed, true, location).map(drop)
            })?;
            Ok(true)
        })
    }

    /// Gives a prefix to the branch that was written as `item`. A full packet is an error only if the
    /// prefix is `needed`: a linker may yet find the target close by.
    pub(crate) fn extend_packet(
        &mut self,
        at: (SectionId, usize),
        unit: usize,
        item: u8,
        needed: bool,
    ) -> Result<bool> {
        self.reform(at, unit, |packer, formed| {
            let part = packer
                .parts(formed)
                .find(|part| part.sources >> item & 1 == 1);
            match part.map(|part| packer.extend(formed, &part)) {
                Some(Err(error)) if needed => {
                    fail!("the target is so far that it needs a prefix, but {error}")
                }
                extended => Ok(matches!(extended, Some(Ok(())))),
            }
        })
    }

    /// Puts up to `size` bytes of fillers in a unit's packet, and tells whether it took any.
    pub(crate) fn pad_packet(
        &mut self,
        at: (SectionId, usize),
        unit: usize,
        size: u32,
    ) -> Result<bool> {
        let word = u32::from(self.packets.tables.word_bytes);
        let size = if self.units[unit].fixups.is_empty() {
            size
        } else {
            0
        };
        self.reform(at, unit, |packer, formed| {
            Ok(size.is_multiple_of(word) && packer.pad(formed, (size / word) as usize) != 0)
        })
    }
}
