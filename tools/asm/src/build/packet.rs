//! Packets become bytes and fixups. The runtime's packer forms them; this keeps those that may
//! still take a prefix for a far branch, or padding for an alignment after them.

use std::collections::BTreeSet;
use std::ops::Range;

use isagen_runtime::packet::{Arrangement, CachedEncoding, Encoded};
use isagen_runtime::packet::{Formed, Hook, MAX_WORDS, Mode, Packer, Packet, PacketError, Prefix};
use isagen_runtime::tables::object::{Site, modifier_bit};
use isagen_runtime::tables::packet::PacketTables;
use isagen_runtime::{Inst, Isa, set_bits};

use super::{Assembler, CodeWriter, Expr, Fixup, FixupKind, Operand, SectionOffset, is_undecided};
use crate::error::{Error, Location, Result, fail};
use crate::target::{IsaExt, Machine};

/// The builder's state on a target with packets.
pub(crate) struct Packets<'t> {
    pub tables: &'t PacketTables<'t>,
    hook: Option<&'t dyn Hook<'t>>,
    /// The packer for the current CPU, or why there is none.
    pub packer: Result<Packer<'t>>,
    /// The packet that is being written, and where each of its instructions stands.
    open: Box<Packet>,
    locations: [Location; MAX_WORDS],
    /// The packets that may change, each with the place of its parts in `kept_parts`.
    pub kept: Vec<(Arrangement, Range<u32>)>,
    pub kept_parts: Vec<Encoded>,
    /// A reused buffer for the fixups of a packet that is being encoded again.
    pub old_fixups: Vec<Fixup>,
    /// The last packet that was closed.
    last: Formed,
    /// Where `last` starts and ends, and its first fixup, unless it is kept already.
    last_place: Option<(SectionOffset, u64, usize)>,
    /// The modifiers of values that are made to fit an operand, and so ask for no prefix.
    narrow: u64,
    /// The handles of the branch targets that take no prefix, however far they are.
    pub pinned: BTreeSet<u32>,
}

impl<'t> Packets<'t> {
    pub fn new(machine @ Machine { isa, packet_hook }: Machine<'t>) -> Self {
        let narrow = isa.objects().relocations.iter().filter(|row| row.narrow);
        Self {
            tables: isa.target().packet_tables(),
            hook: packet_hook,
            packer: machine.packer(),
            open: Box::default(),
            locations: Default::default(),
            kept: Vec::new(),
            kept_parts: Vec::new(),
            old_fixups: Vec::new(),
            last: Formed::default(),
            last_place: None,
            pinned: BTreeSet::new(),
            narrow: narrow.fold(0, |all, row| all | row.modifiers) & !modifier_bit(None),
        }
    }

    /// Forgets all packets.
    pub fn clear(&mut self) {
        self.kept.clear();
        self.kept_parts.clear();
        self.pinned.clear();
        self.last_place = None;
    }

    #[inline]
    pub fn exist(&self) -> bool {
        self.tables.exist()
    }

    /// Notes the next instruction's location, and gives the packer and the open packet.
    #[inline]
    fn ready(&mut self, location: Location) -> Result<(&Packer<'t>, &mut Packet)> {
        if let Some(slot) = self.locations.get_mut(self.open.insts().len()) {
            *slot = location;
        }
        Ok((self.packer.as_ref().map_err(Error::clone)?, &mut self.open))
    }

    pub fn set_isa(&mut self, isa: Isa<'t>) {
        let packet_hook = self.hook;
        self.packer = Machine { isa, packet_hook }.packer();
    }
}

#[cold]
fn located(error: PacketError, locations: &[Location]) -> Error {
    let places: Vec<_> = error.items().map(|item| locations[item]).collect();
    Error::new(error).at_each(places)
}

impl CodeWriter<'_> {
    /// Appends a packet, and tells whether it can grow. `may_grow` tells whether a branch to the
    /// expression with a handle may get a prefix, and `at` gives the place of a fixup from the
    /// position of its instruction in the source and from its expression.
    #[inline]
    pub fn packet(
        &mut self,
        packer: &Packer,
        formed: &Formed,
        may_grow: impl Fn(u32) -> bool,
        at: impl Fn(usize, Expr) -> Location,
    ) -> Result<bool> {
        let (bytes, end) = (packer.encode_known(formed), self.bytes.len());
        let bytes = bytes.as_ref().map_err(Error::new)?;
        self.bytes.extend_from_slice(bytes.padded());
        self.bytes.truncate(end + bytes.len());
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
                let may_extend = extendable && !extended && isa.is_target(part.form, operand);
                let (grows, expr) = (may_extend && may_grow(handle), Expr(handle));
                let mut push = |site, offset, shift| {
                    let kind = FixupKind::Operand(Operand {
                        site,
                        offset,
                        shift,
                        grows: grows.then_some(item),
                        ..Operand::whole(part.form, operand, len)
                    });
                    let location = at(item.into(), expr);
                    self.fixups
                        .push(Fixup::new(self.start, expr, location, kind));
                };
                if extended {
                    push(Site::Prefix, part.offset - len, 0);
                    push(Site::Extended, part.offset, part.shift);
                } else {
                    push(Site::Whole, part.offset, part.shift);
                }
                any_grows |= grows;
            }
        }
        Ok(any_grows)
    }
}

impl<'t> Assembler<'t> {
    /// Writes `insts` as one packet, with the prefixes, pairs and order that it needs.
    pub fn packet(&mut self, insts: &[Inst]) -> Result<()> {
        self.packet_with(insts, 0)
    }

    /// Like [`Self::packet`], with the suffixes that follow the closing bracket, such as
    /// `:endloop0`.
    pub fn packet_with(&mut self, insts: &[Inst], suffixes: u8) -> Result<()> {
        self.begin_packet()?;
        insts.iter().try_for_each(|inst| self.packet_member(inst))?;
        self.close_packet(suffixes)
    }

    /// Opens a packet, unless the target has none.
    pub(crate) fn begin_packet(&mut self) -> Result<()> {
        if !self.packets.exist() {
            fail!("this target has no packets");
        }
        self.open_packet();
        Ok(())
    }

    /// Adds `inst`, which comes from a caller, to the open packet.
    #[inline]
    pub(crate) fn packet_member(&mut self, inst: &Inst) -> Result<()> {
        self.check_handles(inst)?;
        self.add_to_packet(inst)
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
        if self.has_addresses
            && let Some(waiting) = self.with_addresses(inst)
        {
            return self.add_to_packet(&waiting);
        }
        if self.isa.forms().form(inst.form).is_alias() {
            return self.with_expansion(inst, |asm, insts| {
                insts.iter().try_for_each(|it| asm.add_to_packet(it))
            });
        }
        self.keep_if_undecided(inst);
        let is_narrow = |operand: usize| {
            let sum = self
                .evaluate(Expr::of(inst, operand), None)
                .unwrap_or_default();
            (modifier_bit(sum.modifier) | modifier_bit(sum.formula)) & self.packets.narrow != 0
        };
        let has_narrow = set_bits(inst.symbolic).any(is_narrow);
        let prefix = if has_narrow {
            Prefix::Never
        } else {
            Prefix::Auto
        };
        let (packer, packet) = self.packets.ready(self.location)?;
        packer.push(packet, inst, prefix).map_err(Error::new)
    }

    /// The encoding of `inst` as a member of a packet, which [`Self::add_with_encoding`] can reuse.
    pub(crate) fn encoding(&mut self, inst: &Inst) -> Option<CachedEncoding> {
        let is_reusable = !self.has_addresses && !is_undecided(&self.isa, inst);
        let packer = self.packets.packer.as_ref().ok().filter(|_| is_reusable)?;
        packer.digest(inst, &mut self.short)
    }

    #[inline]
    pub(crate) fn add_with_encoding(
        &mut self,
        inst: &Inst,
        encoding: CachedEncoding,
    ) -> Result<()> {
        let (packer, packet) = self.packets.ready(self.location)?;
        packer
            .push_digested(packet, inst, encoding)
            .map_err(Error::new)
    }

    #[inline]
    pub(crate) fn close_packet(&mut self, suffixes: u8) -> Result<()> {
        let (exact, section) = (self.exact, self.current_section());
        self.begin(true, 8 * MAX_WORDS as u64)?;
        let (start, packets) = (self.place(), &mut self.packets);
        let section = &mut self.sections[section.index()];
        let (first, fixups) = (section.data.len(), section.fixups.len());
        packets.open.suffixes = suffixes;
        packets.last_place = None;
        let packer = packets.packer.as_ref().map_err(Error::clone)?;
        let mode = if exact { Mode::Exact } else { Mode::Arrange };
        let formed = packer.form_into(&packets.open, mode, &mut packets.last);
        formed.map_err(|error| located(error, &packets.locations))?;
        let mut writer = CodeWriter::new(&mut section.data, &mut section.fixups, first as u32);
        let at = |item: usize, _| packets.locations[item];
        let may_grow = |handle| !exact && !packets.pinned.contains(&handle);
        let grows = writer.packet(packer, &packets.last, may_grow, at)?;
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
        let ends_here = |&(start, end, _): &(SectionOffset, u64, usize)| {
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
            self.add_relaxable(start.offset as u32, fixups, self.packets.kept.len() as u32);
            let packets = &mut self.packets;
            let ((arrangement, parts), first) = (packets.last.split(), packets.kept_parts.len());
            packets.kept_parts.extend_from_slice(parts);
            let parts = first as u32..packets.kept_parts.len() as u32;
            packets.kept.push((*arrangement, parts));
        }
    }
}
