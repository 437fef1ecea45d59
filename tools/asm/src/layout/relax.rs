//! Settles the size of every fragment. Branches start short and only ever grow.
//!
//! A round looks at every branch against the same addresses, as other assemblers do, so that the
//! sizes come out the same. A chain of branches that push one another out of reach would take a
//! round for each, so later rounds sweep up and down in turn and see each growth at once.

use super::Reach;
use super::grow::CodeFragment;
use crate::build::{
    Assembler, Definition, FixupKind, Fragment, FragmentKind, Layout, SectionId, SectionLayout,
    leb128, padding, too_large,
};
use crate::error::{Errors, Result, fail};
use crate::limits::MAX_OUTPUT;
use crate::target::IsaExt;

/// The rounds before sweeping starts. Compilers' output takes three or four.
const PLAIN_ROUNDS: u32 = 16;
/// The rounds after which every branch that is still short is made long.
const MAX_ROUNDS: u32 = 80;
/// The rounds after which a gap whose size still changes is an error.
const MAX_GAP_ROUNDS: u32 = MAX_ROUNDS + 16;

impl Assembler<'_> {
    pub(crate) fn section_ids(&self) -> impl Iterator<Item = SectionId> + use<> {
        (0..self.sections.len() as u32).map(SectionId)
    }

    /// Gives every fragment its final size.
    pub(crate) fn lay_out(&mut self) -> Result<Layout> {
        let mut layout = Layout::default();
        self.lay_out_in(&mut layout).map(|()| layout)
    }

    /// Like [`Self::lay_out`], in the memory of an earlier `layout`.
    pub(super) fn lay_out_in(&mut self, layout: &mut Layout) -> Result<()> {
        layout
            .0
            .resize_with(self.sections.len(), SectionLayout::default);
        for (table, section) in layout.0.iter_mut().zip(&self.sections) {
            table.start(section);
        }
        self.settle(layout)?;
        if self.packets.exist() && self.pad_packets(layout)? {
            self.settle(layout)?;
        }
        for section in self.section_ids() {
            for fragment in &self.sections[section.index()].fragments {
                if let FragmentKind::Org(..) | FragmentKind::Fill(..) = fragment.kind {
                    let checked = self.check_gap(section, fragment, layout);
                    checked.map_err(|error| error.at(fragment.location))?;
                }
            }
        }
        Ok(())
    }

    /// Relaxes all sections, round after round, until no size changes.
    fn settle(&mut self, layout: &mut Layout) -> Result<()> {
        for round in 0.. {
            self.measure(layout)?;
            let (mut changed, mut errors) = (false, Errors::default());
            for section in self.section_ids() {
                changed |= self.relax(section, layout, round, &mut errors)?;
            }
            errors.finish()?;
            if !changed {
                break;
            }
        }
        Ok(())
    }

    /// Sizes the padding, adds up the growth, and places the sections of raw output.
    fn measure(&mut self, layout: &mut Layout) -> Result<()> {
        let mut total = 0;
        for id in self.section_ids() {
            let origin = self.origin(id);
            let (table, mut growth) = (&mut layout.0[id.index()], 0);
            (table.growth[0], table.pending) = (0, (0..0, 0));
            for index in 0..self.sections[id.index()].fragments.len() {
                let fragment = &self.sections[id.index()].fragments[index];
                let size = match fragment.kind {
                    FragmentKind::Align { power, most, .. } => {
                        let start = (i64::from(fragment.start) + growth) as u64;
                        let cell = self.isa.cell();
                        let address = origin.wrapping_add(cell.count(start));
                        padding(address, 1 << power, most) * cell.bytes() as u32
                    }
                    // All that comes before it is measured, so most gaps are right at once.
                    FragmentKind::Org(..) | FragmentKind::Fill(..) => {
                        self.gap_size(id, fragment, layout)
                    }
                    FragmentKind::Leb128 { .. } | FragmentKind::Code(_) => fragment.size,
                };
                let fragment = &mut self.sections[id.index()].fragments[index];
                fragment.size = size;
                growth += fragment.growth();
                layout.0[id.index()].growth[index + 1] = growth;
            }
            total += self.sections[id.index()].data.len() as i64 + growth;
        }
        if total as u64 > MAX_OUTPUT {
            return Err(too_large());
        }
        self.base
            .map_or(Ok(()), |base| self.place_sections(base, layout))
    }

    /// One round over a section; tells whether anything grew.
    fn relax(
        &mut self,
        id: SectionId,
        layout: &mut Layout,
        round: u32,
        errors: &mut Errors,
    ) -> Result<bool> {
        let count = self.sections[id.index()].fragments.len();
        let sweeps = round >= PLAIN_ROUNDS;
        let downwards = sweeps && round.is_multiple_of(2);
        let mut changed = false;
        for step in 0..count {
            let index = if downwards { count - 1 - step } else { step };
            let before = self.sections[id.index()].fragments[index];
            let relaxed = self.relax_fragment((id, index), &before, layout, round);
            errors.note(relaxed, before.location)?;
            let size = self.sections[id.index()].fragments[index].size;
            let grown = i64::from(size) - i64::from(before.size);
            changed |= grown != 0;
            if sweeps {
                // Only distances matter here, so going down, growth moves what lies before it.
                let table = &mut layout.0[id.index()];
                let (shift, entry, lacking) = match downwards {
                    true => (table.pending.1 - grown, index, 0..index),
                    false => (table.pending.1 + grown, index + 1, index + 2..count + 1),
                };
                table.growth[entry] += shift;
                table.pending = (lacking, shift);
            }
        }
        Ok(changed)
    }

    /// Gives the fragment at `index` in `section`, which is `old` so far, the size that it needs.
    #[inline]
    fn relax_fragment(
        &mut self,
        (section, index): (SectionId, usize),
        old: &Fragment,
        layout: &Layout,
        round: u32,
    ) -> Result<()> {
        let size = match old.kind {
            FragmentKind::Align { .. } => return Ok(()),
            FragmentKind::Code(relaxable) => {
                let code = CodeFragment::new(section, index, relaxable);
                return self.relax_code(code, layout, round >= MAX_ROUNDS);
            }
            FragmentKind::Leb128 { expr, signed } => {
                leb128(self.final_number(expr, layout)?, signed, old.size as usize).len() as u32
            }
            FragmentKind::Org(..) | FragmentKind::Fill(..) => {
                let size = self.gap_size(section, old, layout);
                if size != old.size && round >= MAX_GAP_ROUNDS {
                    fail!("this size depends on itself, and does not settle");
                }
                size
            }
        };
        self.sections[section.index()].fragments[index].size = size;
        Ok(())
    }

    /// Grows the first branch of `code` that may not reach; with `give_up`, the first that can
    /// grow.
    #[inline]
    fn relax_code(&mut self, code: CodeFragment, layout: &Layout, give_up: bool) -> Result<()> {
        for index in self.relaxables[code.relaxable].fixups.clone() {
            let fixup = &self.sections[code.section.index()].fixups[index as usize];
            let FixupKind::Operand(operand) = &fixup.kind else {
                continue;
            };
            let Some(item) = operand.grows else { continue };
            match self.reach(code.section, fixup, operand, layout) {
                Reach::InRange | Reach::Linked if !give_up => {}
                _ if !self.packets.exist() => return self.grow_branch(code),
                reach => {
                    let (location, needed) = (fixup.location, reach == Reach::OutOfRange);
                    let extended = self.add_prefix(code, item, needed);
                    if extended.map_err(|error| error.at(location))? {
                        break;
                    }
                }
            }
        }
        Ok(())
    }

    /// Moves padding into the packet before it, where it costs no time. To give LLVM's bytes, this
    /// stops at the least offset, 0 aside, that a label of any section has.
    fn pad_packets(&mut self, layout: &Layout) -> Result<bool> {
        if self.has_debug_tables {
            return Ok(false);
        }
        let offsets = self
            .symbols
            .ids()
            .filter_map(|id| match self.symbols[id].definition {
                Definition::Label(place) => Some(layout.offset(place)).filter(|&it| it != 0),
                _ => None,
            });
        let first_label = offsets.min().unwrap_or(u64::MAX);
        let mut padded = false;
        for section in self.section_ids() {
            for index in 1..self.sections[section.index()].fragments.len() {
                let fragments = &self.sections[section.index()].fragments;
                let (packet, padding) = (fragments[index - 1], fragments[index]);
                if layout.offset(section.at(packet.end)) >= first_label {
                    break;
                }
                if let (FragmentKind::Code(relaxable), FragmentKind::Align { fill: None, .. }) =
                    (packet.kind, padding.kind)
                    && packet.end == padding.start
                {
                    let code = CodeFragment::new(section, index - 1, relaxable);
                    padded |= self.pad_packet(code, padding.size)?;
                }
            }
        }
        Ok(padded)
    }
}
