//! Reads what a module says of its target: the triple, the data layout, the CPU and its features.

use super::Reader;
use super::no_effect::NameKind;
use super::scan::decimal;
use crate::error::{Fault, Result};
use crate::ir::{Attributes, Setting, TypeId};
use isagen_runtime::{Cpu, FeatureSet};
use std::rc::Rc;

/// The parts of a triple after the architecture, each without its version.
fn systems(triple: &[u8]) -> impl Iterator<Item = &[u8]> {
    triple.split(|&byte| byte == b'-').skip(1).map(|part| {
        let version = part.iter().position(u8::is_ascii_digit);
        &part[..version.unwrap_or(part.len())]
    })
}

/// Whether a triple has this vendor, system or environment.
pub fn triple_has(triple: &[u8], part: &str) -> bool {
    systems(triple).any(|it| it == part.as_bytes())
}

impl<'s> Reader<'s> {
    pub fn target(&mut self) -> Result<()> {
        self.scan.word();
        let key = self.scan.peek_word();
        if !self.scan.eat_word("triple") {
            self.scan.expect_word("datalayout")?;
        }
        self.scan.expect(b'=')?;
        let (at, value) = (self.scan.at, self.scan.string()?);
        if key != b"triple" {
            let mut parts = value.split(|&byte| byte == b'-');
            return parts.try_for_each(|part| self.layout_part(part, at));
        }
        let ours = self.model.abi.architecture;
        if !value.is_empty() && value.split(|&byte| byte == b'-').next() != Some(ours.as_bytes()) {
            let text = value.escape_ascii();
            let message = format!("the module is for \"{text}\", not for {ours}");
            return Err(Fault::new(at, message));
        }
        // Where a system follows the vendor, the vendor changes nothing.
        let vendor = usize::from(systems(&value).count() > 2);
        for system in systems(&value).skip(vendor).filter(|it| !it.is_empty()) {
            let mut conventions = self.model.abi.conventions.iter();
            if !conventions.any(|it| it.environment.text(self.model.abi.text).as_bytes() == system)
            {
                self.ignore(NameKind::System, system, at)?;
            }
        }
        let key = key.into();
        self.module.triple = Setting { key, value, at };
        Ok(())
    }

    /// Checks one part of the data layout against the target's own. A part that is left out is the
    /// target's.
    fn layout_part(&mut self, part: &[u8], at: usize) -> Result<()> {
        let Some((&letter, rest)) = part.split_first() else {
            return Ok(());
        };
        let mut numbers = rest.split(|&byte| byte == b':').map(decimal);
        let [first, second, third, _, fifth] = std::array::from_fn(|_| numbers.next().flatten());
        let (types, pointer) = (&mut self.module.types, u64::from(self.model.pointer_bits));
        let agrees = match (letter, first, second) {
            (b'e', None, None) => true,
            (b'm', ..) => part == b"m:e",
            (b'p', space, Some(size)) => {
                let usual = [Some(size), third, fifth.or(third)] == [Some(pointer); 3];
                self.odd_spaces.extend(space.filter(|_| !usual));
                usual || space.is_some_and(|space| space != 0)
            }
            (b'i', Some(bits @ 1..=128), Some(align)) => {
                let ty = types.int(bits as u32);
                types.layout(ty).align * 8 == align
            }
            // Types are laid out as they are met, so this has to come before any.
            (b'i', Some(256), Some(256)) if self.module.globals.is_empty() => {
                let natural = types.layout(TypeId::I128).align == 16;
                types.align_wide_integers(32);
                natural
            }
            (b'f', Some(bits), Some(align)) => bits == align,
            (b'a', _, align) => align.is_some_and(|bits| bits <= 8),
            (b'S', Some(bits), None) => bits <= u64::from(self.model.abi.stack_align) * 8,
            (b'A' | b'G' | b'P', space, None) => space == Some(0),
            // Vectors are refused where they stand, and the other two are for an optimiser.
            (b'v' | b'n' | b'F', ..) => true,
            _ => false,
        };
        if agrees {
            return Ok(());
        }
        let (part, ours) = (part.escape_ascii(), self.model.abi.architecture);
        let message = format!("the data layout's `{part}` does not hold for {ours}");
        Err(Fault::new(at, message))
    }

    /// Sorts `target-features` into those that the description declares, reserved registers and
    /// those with no effect, and refuses any other.
    pub fn features(&self, list: Setting<'s>, into: &mut Attributes<'s>) -> Result<()> {
        let (isa, mut declared) = (self.model.isa, Vec::new());
        let text = String::from_utf8_lossy(&list.value);
        for entry in text.split(',').filter(|it| !it.is_empty()) {
            let name = entry.strip_prefix(['+', '-']).unwrap_or_default();
            let reserved = name
                .split_once('-')
                .filter(|it| it.0.starts_with("reserve"));
            if isa.features().feature(name).is_some() {
                declared.push(entry);
            } else if let Some(register) = reserved.and_then(|it| isa.info().register(it.1)) {
                into.reserved.retain(|&it| it != register);
                into.reserved
                    .extend(entry.starts_with('+').then_some(register));
            } else {
                self.ignore(NameKind::Feature, entry.as_bytes(), list.at)?;
            }
        }
        let value = declared.join(",").into_bytes().into();
        into.features = Some(Setting { value, ..list });
        Ok(())
    }

    /// The CPU with the features that all the functions may use, and where the last of them was
    /// asked for; `None` if no function says.
    pub fn requested_cpu(&self) -> Result<Option<(Cpu, usize)>> {
        let globals = self
            .defined
            .iter()
            .map(|&id| &self.module.globals[id as usize]);
        let mut all: Vec<_> = globals.filter_map(|it| it.attributes.as_ref()).collect();
        all.dedup_by(|a, b| Rc::ptr_eq(a, b) || (&a.cpu, &a.features) == (&b.cpu, &b.features));
        let (mut common, mut seen) = (None, rustc_hash::FxHashSet::default());
        for attributes in all {
            let Some(at) = attributes
                .cpu
                .iter()
                .chain(&attributes.features)
                .map(|it| it.at)
                .max()
            else {
                continue;
            };
            if let Some(cpu) = seen
                .insert(at)
                .then(|| self.cpu_of(attributes))
                .transpose()?
                .flatten()
            {
                let (before, place) = common.unwrap_or((FeatureSet::ALL, at));
                let after = before & cpu.features();
                common = Some((after, if after == before { place } else { at }));
            }
        }
        Ok(common.map(|(features, at)| (self.model.isa.features().cpu_with(features), at)))
    }

    fn cpu_of(&self, Attributes { cpu, features, .. }: &Attributes) -> Result<Option<Cpu>> {
        let (tables, other) = (self.model.isa.features(), self.model.abi.other_cpus);
        let text = |it: &Setting| String::from_utf8_lossy(&it.value).into_owned();
        let name = cpu.as_ref().map(text).unwrap_or_default();
        let is_generic = name.is_empty() || name.starts_with("generic");
        let base = match tables.cpu(&name) {
            Ok(cpu) if !is_generic => Ok(cpu),
            Err(error) if !is_generic && other.is_empty() => {
                let message = format!("`target-cpu` is `{}`: {error}", name.escape_debug());
                return Err(Fault::new(cpu.as_ref().map_or(0, |it| it.at), message));
            }
            // The features then come from the command line, as they do for llc.
            _ if features.is_none() => return Ok(None),
            _ => tables.cpu(other),
        };
        let changes = features.as_ref().map(text).unwrap_or_default();
        Ok(base.and_then(|base| tables.change(&base, &changes)).ok())
    }
}
