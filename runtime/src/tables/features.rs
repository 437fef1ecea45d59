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
    /// The nodes of the expressions above.
    pub nodes: &'t [Node],
    /// The pool of names.
    pub text: &'t str,
}

/// A feature.
#[derive(Clone, Copy, Debug)]
pub struct FeatureRow {
    /// Its name.
    pub name: Span,
    /// The feature itself and all that it implies.
    pub implies: FeatureSet,
    /// The condition under which it turns itself on.
    pub when: Program,
}

/// A CPU.
#[derive(Clone, Copy, Debug)]
pub struct CpuRow {
    /// Its name.
    pub name: Span,
    /// Its features, with all that they imply.
    pub features: FeatureSet,
}

/// A condition on features.
#[derive(Clone, Copy, Debug)]
pub struct ConditionRow {
    /// How the description spells it.
    pub text: Span,
    /// Whether it holds.
    pub test: Program,
}

impl<'t> FeatureTables<'t> {
    /// The CPU that has these features, those they imply, and those that then turn themselves on.
    pub fn cpu_with(&self, mut features: FeatureSet) -> Cpu {
        let value = |program, features: &FeatureSet| {
            let inputs = Inputs {
                features,
                ..Inputs::default()
            };
            evaluate(self.nodes, program, inputs).unwrap_or(0)
        };
        let mut before = !features;
        while before != features {
            before = features;
            for (bit, feature) in self.features.iter().enumerate() {
                if before.contains(bit) || value(feature.when, &before) != 0 {
                    features |= feature.implies;
                }
            }
        }
        let mut cpu = Cpu::unconditional(features);
        for (index, condition) in self.conditions.iter().enumerate() {
            cpu.conditions[index / 64] ^=
                u64::from(value(condition.test, &features) == 0) << (index % 64);
        }
        cpu.address_mask >>= 64 - value(self.address_width, &features).clamp(1, 64);
        cpu
    }

    /// The CPU of this name, which feature names may follow. `""` is the default CPU.
    pub fn cpu(&self, name: &str) -> Result<Cpu, CpuError<'t>> {
        let name = if name.is_empty() {
            self.default_cpu
        } else {
            name
        };
        let cpus = self.cpus.iter().filter_map(|cpu| {
            let rest = strip_name(name, cpu.name.text(self.text))?;
            Some((rest.len(), cpu.features | self.suffix_features(rest)?))
        });
        match cpus.min() {
            Some((_, features)) => Ok(self.cpu_with(features)),
            None if name.is_empty() => Ok(self.cpu_with(FeatureSet::EMPTY)),
            None => Err(CpuError::UnknownCpu(self.cpus, self.text)),
        }
    }

    fn suffix_features(&self, mut suffix: &str) -> Option<FeatureSet> {
        let mut features = FeatureSet::EMPTY;
        while !suffix.is_empty() {
            let word = suffix.trim_start_matches('_');
            let found = self.features.iter().filter_map(|feature| {
                let rest = strip_name(word, feature.name.text(self.text))?;
                Some((rest, feature.implies))
            });
            let (rest, implied) = found.min_by_key(|(rest, _)| rest.len())?;
            (suffix, features) = (rest, features | implied);
        }
        Some(features)
    }

    /// `cpu` after changes such as `+a,-b`, applied from left to right.
    pub fn change(&self, cpu: &Cpu, changes: &str) -> Result<Cpu, CpuError<'t>> {
        let mut features = cpu.features();
        let changes = changes.split(',').map(str::trim_ascii).enumerate();
        for (position, change) in changes.filter(|(_, change)| !change.is_empty()) {
            let Some(bit) = self.feature(change.trim_start_matches(['+', '-'])) else {
                return Err(CpuError::UnknownFeature(position, self.features, self.text));
            };
            if !change.starts_with('-') {
                features |= self.features[bit].implies;
                continue;
            }
            let depends = |&other: &usize| self.features[other].implies.contains(bit);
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
        let (on, text) = (cpu.features(), self.text);
        let features = self.features.iter().enumerate();
        features
            .filter(move |(bit, _)| on.contains(*bit))
            .map(move |(_, feature)| feature.name.text(text))
    }

    /// How the description spells `condition`.
    pub fn condition_text(&self, condition: Condition) -> &'t str {
        self.conditions[condition.index()].text.text(self.text)
    }
}

/// `text` after `name`, taking either case and `-` for `_`.
fn strip_name<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let (head, rest) = text.split_at_checked(name.len())?;
    let same = |(a, b): (u8, u8)| a.eq_ignore_ascii_case(&b) || (a, b) == (b'-', b'_');
    head.bytes().zip(name.bytes()).all(same).then_some(rest)
}

/// A CPU or feature that the description does not declare. It prints those that it does.
#[derive(Clone, Copy)]
pub enum CpuError<'t> {
    /// No CPU has the name.
    UnknownCpu(&'t [CpuRow], &'t str),
    /// The change at this position in the list, counted from 0, names no feature.
    UnknownFeature(usize, &'t [FeatureRow], &'t str),
}

impl fmt::Display for CpuError<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (what, text, names): (_, _, &mut dyn Iterator<Item = Span>) = match *self {
            Self::UnknownCpu(rows, text) => ("CPU", text, &mut rows.iter().map(|row| row.name)),
            Self::UnknownFeature(_, rows, text) => {
                ("feature", text, &mut rows.iter().map(|row| row.name))
            }
        };
        write!(f, "unknown {what}; the description declares")?;
        let mut separator = " ";
        for name in names {
            write!(f, "{separator}{}", name.text(text))?;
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
