//! The features and named CPUs of a description, and how a name selects a [`Cpu`].

use core::fmt;

use super::pool::Span;
use super::program::{Inputs, Node, Program, evaluate};
use crate::cpu::{Cpu, FeatureSet};
use crate::id::Condition;

/// The features, CPUs and conditions of a description.
#[derive(Clone, Copy, Debug)]
pub struct FeatureTables<'t> {
    /// The name after `isa`.
    pub name: &'t str,
    /// The Rust that the description asks for, or `""`.
    pub hook: &'t str,
    /// The CPU when none is named, or `""`.
    pub default_cpu: &'t str,
    /// The bits that branch targets wrap at.
    pub address_width: Program,
    /// The features; each has the bit of its position.
    pub features: &'t [FeatureRow],
    /// The CPUs.
    pub cpus: &'t [CpuRow],
    /// The conditions, by [`Condition`].
    pub conditions: &'t [ConditionRow],
    /// The terms of conditions: the features that have to be on, and those that have to be off.
    pub terms: &'t [(Span, Span)],
    /// The nodes of `address_width`.
    pub nodes: &'t [Node],
    /// The pool of sets of features, each as the [words](FeatureSet::words) that it needs.
    pub sets: &'t [u64],
    /// The pool of names.
    pub text: &'t str,
}

/// A feature.
#[derive(Clone, Copy, Debug)]
pub struct FeatureRow {
    /// The feature's name.
    pub name: Span,
    /// The feature itself and all that it implies, in [`FeatureTables::sets`].
    pub implies: Span,
    /// The condition under which the feature turns itself on, in [`FeatureTables::terms`].
    pub when: Span,
}

/// A CPU.
#[derive(Clone, Copy, Debug)]
pub struct CpuRow {
    /// The CPU's name.
    pub name: Span,
    /// The CPU's features with all that they imply, in [`FeatureTables::sets`].
    pub features: Span,
}

/// A condition on features.
#[derive(Clone, Copy, Debug)]
pub struct ConditionRow {
    /// How the description spells the condition.
    pub text: Span,
    /// The condition holds if any of these [`FeatureTables::terms`] does.
    pub terms: Span,
}

impl<'t> FeatureTables<'t> {
    /// The set of features that `span` stands for.
    #[inline(never)]
    pub fn set(&self, span: Span) -> FeatureSet {
        FeatureSet::from_words(span.of(self.sets))
    }

    /// Whether `features` satisfy any of `terms`.
    fn satisfies(&self, features: &FeatureSet, terms: Span) -> bool {
        let words = |set: Span| set.of(self.sets).iter().zip(&features.0);
        terms.of(self.terms).iter().any(|&(on, off)| {
            words(on).all(|(on, has)| on & !has == 0) && words(off).all(|(off, has)| off & has == 0)
        })
    }

    /// The CPU that has these features, those they imply, and those that then turn themselves on.
    pub fn cpu_with(&self, mut features: FeatureSet) -> Cpu {
        let mut before = !features;
        while before != features {
            before = features;
            for (bit, feature) in self.features.iter().enumerate() {
                if before.contains(bit) || self.satisfies(&before, feature.when) {
                    features |= self.set(feature.implies);
                }
            }
        }
        let mut cpu = Cpu::unconditional(features);
        for (index, condition) in self.conditions.iter().enumerate() {
            let fails = !self.satisfies(&features, condition.terms);
            cpu.conditions[index / 64] ^= u64::from(fails) << (index % 64);
        }
        let width = evaluate(self.nodes, self.address_width, Inputs::numbers(&cpu, &[]));
        cpu.address_mask >>= 64 - width.unwrap_or(0).clamp(1, 64);
        cpu
    }

    /// The CPU of this name, which feature names may follow. `""` is the default CPU.
    pub fn cpu(&'t self, name: &str) -> Result<Cpu, CpuError<'t>> {
        let name = match name {
            "" => self.default_cpu,
            _ => name,
        };
        let found = self.cpus.iter().filter_map(|cpu| {
            let suffix = strip_name(name, cpu.name.text(self.text))?;
            self.suffix_features(suffix).map(|_| (suffix, cpu.features))
        });
        let bare = name.is_empty().then_some(("", Span::default()));
        let found = found.min_by_key(|(suffix, _)| suffix.len()).or(bare);
        let (suffix, own) = found.ok_or(CpuError(self, None))?;
        Ok(self.cpu_with(self.set(own) | self.suffix_features(suffix).unwrap_or_default()))
    }

    /// The features that `suffix` names one after another, each by the longest name that fits.
    fn suffix_features(&self, mut suffix: &str) -> Option<FeatureSet> {
        let mut features = FeatureSet::EMPTY;
        while !suffix.is_empty() {
            let word = suffix.trim_start_matches('_');
            let found = self.features.iter().filter_map(|feature| {
                let rest = strip_name(word, feature.name.text(self.text))?;
                Some((rest, feature.implies))
            });
            let (rest, implied) = found.min_by_key(|(rest, _)| rest.len())?;
            (suffix, features) = (rest, features | self.set(implied));
        }
        Some(features)
    }

    /// `cpu` after changes such as `+a,-b`, applied from left to right.
    pub fn change(&'t self, cpu: &Cpu, changes: &str) -> Result<Cpu, CpuError<'t>> {
        let mut features = cpu.features();
        let changes = changes.split(',').map(str::trim_ascii).enumerate();
        for (position, change) in changes.filter(|(_, change)| !change.is_empty()) {
            let bit = self.feature(change.trim_start_matches(['+', '-']));
            let bit = bit.ok_or(CpuError(self, Some(position)))?;
            if !change.starts_with('-') {
                features |= self.set(self.features[bit].implies);
                continue;
            }
            let depends = |&other: &usize| self.set(self.features[other].implies).contains(bit);
            features &= !FeatureSet::from_iter((0..self.features.len()).filter(depends));
        }
        Ok(self.cpu_with(features))
    }

    /// The bit of the feature with this name.
    pub fn feature(&self, name: &str) -> Option<usize> {
        let is_named = |row: &FeatureRow| strip_name(name, row.name.text(self.text)) == Some("");
        self.features.iter().position(is_named)
    }

    /// The names of the features that are on.
    pub fn enabled(&self, cpu: &Cpu) -> impl Iterator<Item = &'t str> + use<'t> {
        let (features, text, on) = (self.features, self.text, cpu.features().iter());
        on.filter_map(move |bit| Some(features.get(bit)?.name.text(text)))
    }

    /// How the description spells `condition`.
    pub fn condition_text(&self, condition: Condition) -> &'t str {
        self.conditions[condition.index()].text.text(self.text)
    }
}

/// `text` after `name`, taking either case, and `-` or `.` for `_`.
fn strip_name<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let (head, rest) = text.split_at_checked(name.len())?;
    let same =
        |(a, b): (u8, u8)| a.eq_ignore_ascii_case(&b) || matches!((a, b), (b'-' | b'.', b'_'));
    head.bytes().zip(name.bytes()).all(same).then_some(rest)
}

/// A CPU or feature that the description does not declare. It prints those that it does.
#[derive(Clone, Copy)]
pub struct CpuError<'t>(&'t FeatureTables<'t>, Option<usize>);

impl CpuError<'_> {
    /// For an unknown feature, its position in the list of changes, counted from 0.
    pub const fn change(&self) -> Option<usize> {
        self.1
    }
}

impl fmt::Display for CpuError<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(tables, change) = self;
        let (what, names): (_, &mut dyn Iterator<Item = Span>) = match change {
            None => ("CPU", &mut tables.cpus.iter().map(|row| row.name)),
            Some(_) => ("feature", &mut tables.features.iter().map(|row| row.name)),
        };
        write!(f, "unknown {what}; the description declares")?;
        let mut separator = " ";
        for name in names {
            write!(f, "{separator}{}", name.text(tables.text))?;
            separator = ", ";
        }
        f.write_str(if separator == " " { " none" } else { "" })
    }
}

impl fmt::Debug for CpuError<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl core::error::Error for CpuError<'_> {}
