//! Leaves to the linker the distances that no data relocation can hold: those in LEB128 and in
//! unwind rules, where they lie across code that the linker may shorten.

use isagen_runtime::tables::object::RelocationPair;

use crate::build::{Assembler, Fixup, FixupKind, FragmentKind, Layout, SectionOffset, Sum};
use crate::error::{Error, Location, Result};
use crate::target::IsaExt;

impl Assembler<'_> {
    /// Has the linker put `distance` at `place`, with the relocations of `pair`.
    pub(crate) fn relocate_distance(
        &mut self,
        (place, location): (SectionOffset, Location),
        pair: RelocationPair,
        distance: &Sum,
    ) {
        let ends = [
            (pair.set, distance.plus, distance.constant),
            (pair.subtract, distance.minus, 0),
        ];
        for (kind, symbol, addend) in ends {
            let expr = match symbol {
                Some(symbol) => self.address(symbol, addend),
                None => self.constant(addend),
            };
            let fixup = Fixup::new(place.offset as u32, expr, location, FixupKind::stated(kind));
            self.sections[place.section.index()].fixups.push(fixup);
        }
    }

    /// Adds relocations to each number in LEB128 that a linker may change.
    pub(super) fn relocate_leb128(&mut self, layout: &Layout) -> Result<()> {
        let has_movable = self.sections.iter().any(|it| !it.movable.is_empty());
        let Some(relaxation) = self.isa.objects().relaxation.filter(|_| has_movable) else {
            return Ok(());
        };
        for section in self.section_ids() {
            for index in 0..self.sections[section.index()].fragments.len() {
                let fragment = self.sections[section.index()].fragments[index];
                let FragmentKind::Leb128 { expr, signed } = fragment.kind else {
                    continue;
                };
                let located = |error: Error| error.at(fragment.location);
                let sum = self.evaluate_for_linker(expr, layout).map_err(located)?;
                if sum.number().is_some() {
                    continue;
                } else if signed {
                    let fault = "a linker may change this distance, and cannot in a signed LEB128";
                    return Err(located(Error::new(fault)));
                }
                let place = (section.at(fragment.start), fragment.location);
                self.relocate_distance(place, relaxation.leb128, &sum);
            }
        }
        Ok(())
    }
}
