//! Reads what a module says of its target: the triple, the data layout, the CPU and its features.

use super::no_effect::NameKind;
use super::scan::decimal;
use super::{DataModel, Reader};
use crate::error::{Fault, Result};
use crate::ir::{Attributes, Setting, TypeId};
use isagen_runtime::{Cpu, FeatureSet, Register};
use memchr::memmem;
use rustc_hash::FxHashSet;

/// The entries of a `target-features` that the description declares, and the registers that it reserves.
pub type FeatureList = (String, Vec<Register>);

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

/// The first part of a triple.
pub fn architecture_of(triple: &[u8]) -> &[u8] {
    triple.split(|&byte| byte == b'-').next().unwrap_or(triple)
}

impl<'t> DataModel<'t> {
    /// The first part of the triple that a module has to have.
    pub fn architecture(&self) -> &'t str {
        self.convention.architecture.text(self.abi.text)
    }

    /// The first of `other_cpus` that is of this architecture, or else the first of all.
    fn other_cpu(&self) -> Option<Cpu> {
        let (abi, features) = (self.abi, self.isa.features());
        let is_own = |cpu: &Cpu| {
            let mut rows = abi.conventions.iter();
            rows.any(|row| {
                row.architecture.text(abi.text) == self.architecture() && cpu.satisfies(row.needs)
            })
        };
        let mut cpus =
            (abi.other_cpus.iter()).filter_map(|it| features.cpu(it.text(abi.text)).ok());
        cpus.clone().find(is_own).or(cpus.next())
    }

    /// This model, or that of another of the description's architectures if the module `text` has
    /// its triple. The data layout comes before the triple, so this looks ahead.
    pub(super) fn for_module(self, text: &[u8]) -> Self {
        let (abi, start) = (self.abi, b"target triple = \"");
        let mut others = abi.conventions.iter();
        if others.all(|it| it.architecture.text(abi.text) == self.architecture()) {
            return self;
        }
        let starts_line = |&at: &usize| {
            text[..at]
                .iter()
                .rev()
                .take_while(|&&it| it != b'\n')
                .all(u8::is_ascii_whitespace)
        };
        let found = memmem::find_iter(text, start).find(starts_line);
        let triple = found.and_then(|at| text[at + start.len()..].split(|&it| it == b'"').next());
        let wanted = triple
            .map(architecture_of)
            .filter(|&it| it != self.architecture().as_bytes());
        let mut rows = abi.conventions.iter();
        let row = rows.find(|it| Some(it.architecture.text(abi.text).as_bytes()) == wanted);
        let other = row.and_then(|convention| {
            let cpu = Self { convention, ..self }.other_cpu()?;
            Some(Self {
                convention,
                pointer_bits: cpu.wrap_address(u64::MAX).count_ones(),
                ..self
            })
        });
        other.unwrap_or(self)
    }
}

impl<'s> Reader<'s> {
    /// Reads `target triple = ...` or `target datalayout = ...`.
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
        let ours = self.model.architecture();
        if !value.is_empty() && architecture_of(&value) != ours.as_bytes() {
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
        let (part, ours) = (part.escape_ascii(), self.model.architecture());
        let message = format!("the data layout's `{part}` does not hold for {ours}");
        Err(Fault::new(at, message))
    }

    /// Obeys the attribute `target-features`.
    pub fn features(&mut self, list: Setting<'s>, into: &mut Attributes<'s>) -> Result<()> {
        if !self.feature_lists.contains_key(&list.value) {
            let sorted = self.sort_features(&list)?;
            self.feature_lists.insert(list.value.clone(), sorted);
        }
        let (declared, reserved) = self.feature_lists[&list.value].clone();
        let strict = self.model.abi.unaligned_unless.as_bytes();
        // Of entries that differ only in their sign, the last counts.
        let mut entries = list.value.split(|&byte| byte == b',');
        into.aligns_strictly = entries.rfind(|it| it.get(1..) == strict.get(1..)) == Some(strict);
        let value = declared.into_bytes().into();
        (into.features, into.reserved) = (Some(Setting { value, ..list }), reserved);
        Ok(())
    }

    /// Keeps the features that the description declares and the reserved registers. Refuses any other
    /// entry of `list`, unless it has no effect.
    fn sort_features(&self, list: &Setting) -> Result<FeatureList> {
        let (isa, text) = (self.model.isa, String::from_utf8_lossy(&list.value));
        let (mut declared, mut reserved) = (Vec::new(), Vec::new());
        for entry in text.split(',').filter(|it| !it.is_empty()) {
            let name = entry.strip_prefix(['+', '-']).unwrap_or_default();
            if isa.features().feature(name).is_some() {
                declared.push(entry);
            } else if let Some((verb, register)) = name.split_once('-')
                && verb.starts_with("reserve")
                && let Some(register) = isa.info().register(register)
            {
                reserved.retain(|&it| it != register);
                reserved.extend(entry.starts_with('+').then_some(register));
            } else if entry != self.model.abi.unaligned_unless {
                self.ignore(NameKind::Feature, entry.as_bytes(), list.at)?;
            }
        }
        Ok((declared.join(","), reserved))
    }

    /// The CPU with the features that all the functions may use, and the offset of the last attribute
    /// that took a feature away. `None` if no function names a CPU or features.
    pub fn requested_cpu(&self) -> Result<Option<(Cpu, usize)>> {
        let (mut common, mut seen) = (None, FxHashSet::default());
        for &id in &self.defined {
            let attributes @ Attributes { cpu, features, .. } = self.module.global(id).attributes();
            let texts = [cpu, features].map(|it| it.as_ref().map(|it| &it.value));
            if let Some(at) = cpu.iter().chain(features).map(|it| it.at).max()
                && seen.insert(texts)
                && let Some(cpu) = self.cpu_of(attributes)?
            {
                let (before, place) = common.unwrap_or((FeatureSet::ALL, at));
                let after = before & cpu.features();
                common = Some((after, if after == before { place } else { at }));
            }
        }
        Ok(common.map(|(features, at)| (self.model.isa.features().cpu_with(features), at)))
    }

    /// The CPU that one function's attributes ask for, if they decide it.
    fn cpu_of(&self, Attributes { cpu, features, .. }: &Attributes) -> Result<Option<Cpu>> {
        let (tables, other) = (self.model.isa.features(), self.model.other_cpu());
        let text = |it: &Setting| String::from_utf8_lossy(&it.value).into_owned();
        let name = cpu.as_ref().map(text).unwrap_or_default();
        let is_generic = name.is_empty() || name.starts_with("generic");
        let base = match tables.cpu(&name) {
            Ok(cpu) if !is_generic => Some(cpu),
            Err(error) if !is_generic && other.is_none() => {
                let message = format!("`target-cpu` is `{}`: {error}", name.escape_debug());
                return Err(Fault::new(cpu.as_ref().map_or(0, |it| it.at), message));
            }
            // The features then come from the command line, as they do for llc.
            _ if features.is_none() => return Ok(None),
            _ => other,
        };
        let changes = features.as_ref().map(text).unwrap_or_default();
        Ok(base.and_then(|base| tables.change(&base, &changes).ok()))
    }
}
