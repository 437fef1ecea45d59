//! The decode tree.
//!
//! Each node looks up the run of bits that leaves its forms in the smallest groups. A form that
//! does not fix some of those bits goes into every group that it may belong to.

use isagen_runtime::tables::decode::{Candidate, Link};
use isagen_runtime::tables::form::{FormTables, Role};
use isagen_runtime::tables::layout::{AliasPattern, Layout, Segments};
use isagen_runtime::tables::program::Program;
use isagen_runtime::{Cpu, Decoded, FormId, Le16, Le32, Target};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Description;
use super::alias_patterns;
use super::exact::{ExactPatterns, deciding_bits};
use super::layouts::{Layouts, column, narrow_forms};
use super::row::rows;
use super::view::view;
use crate::model::Model;
use crate::model::expression::ExprId;
use crate::model::patterns::{FixedBits, chunks};

view!(decode::DecodeTables {
    chunks: u8,
    shortest: u8,
    unknown_length: Option<Program>,
    lengths: Vec<u8>,
    root: u32,
    tree: Vec<Le32>,
    layout_of: Vec<Le16>,
    layouts: Vec<Layout>,
    numbers: Vec<Le16>,
    further: Vec<Segments>,
    alias_patterns_of: Vec<Le16>,
    alias_patterns: Vec<AliasPattern>,
});

rows! {
    layout::Layout { small_fields, wide, wide_field, count };
    layout::WideField { segments, further, sign, addend };
    layout::SmallField(shift, mask, start);
    layout::Segments(masks, rotations);
    layout::AliasPattern { mask, value, form, layout };
}

/// The most bits that one node looks up; 11 take the whole major opcode of common 32-bit words.
const WIDEST: u32 = 11;

/// Builds the view.
pub fn build(description: &Description) -> Data {
    let model = &description.model;
    let (mut spaces, chunks) = (description.fixed_bits.clone(), chunks(model));
    let shortest = spaces[0].iter().map(|it| it.len).min().unwrap_or(1);
    let usual = description.feature_tables().cpu("");
    let mut builder = TreeBuilder {
        model,
        usual: usual.unwrap_or(*Cpu::UNCONDITIONAL),
        forms: description.form_tables(),
        chunks,
        tree: vec![0; spaces.len()],
        built: FxHashMap::default(),
        exact: FxHashSet::default(),
        spare: Link::POSITIONS / 2,
    };
    let mut exact = ExactPatterns::new(model, builder.forms);
    for (space, patterns) in spaces.iter_mut().enumerate() {
        patterns.sort_by_key(|pattern| description.words.ranks[pattern.form.index()]);
        let split = Vec::from_iter(patterns.iter().flat_map(|pattern| {
            // Shorter forms are `refined` together, and a pattern for longer ones takes more room.
            let split = (chunks == 1 && pattern.len > 2).then(|| exact.of(pattern));
            let split = split
                .flatten()
                .inspect(|_| _ = builder.exact.insert(pattern.form));
            split.unwrap_or_else(|| vec![*pattern])
        }));
        builder.tree[space] = builder.node(&split, 0).0;
    }
    let (forms, mut layouts) = (builder.forms, Layouts::new(model, builder.forms));
    let fields = |form| Vec::from_iter(forms.fields(form).copied());
    let layout = |form| Some((form, layouts.add(&fields(form))?));
    let layout_of = column(narrow_forms(forms).filter_map(layout));
    let (alias_patterns_of, alias_patterns) = alias_patterns::build(description, &mut layouts);
    Data {
        lengths: lengths(model, &spaces[0]).unwrap_or_default(),
        root: builder.tree[0],
        layout_of,
        numbers: layouts.numbers(),
        layouts: layouts.rows.into_iter().collect(),
        further: layouts.further.into_iter().collect(),
        alias_patterns_of,
        alias_patterns,
        chunks,
        shortest,
        unknown_length: model.settings.unknown_length.map(ExprId::program),
        tree: builder.tree.into_iter().map(u32::to_le_bytes).collect(),
    }
}

/// The length of the instructions that start with each byte, if that byte settles it.
fn lengths(model: &Model, patterns: &[FixedBits]) -> Option<Vec<u8>> {
    let first = match model.settings.big_endian {
        true => 32 * u32::from(chunks(model)) - 8,
        false => 0,
    };
    let mut lengths = vec![patterns.first()?.len; 256];
    if patterns.iter().any(|it| it.len != lengths[0]) {
        lengths.fill(0);
        for pattern in patterns {
            for byte in keys(pattern, first, 8) {
                let before = std::mem::replace(&mut lengths[byte], pattern.len);
                [0, pattern.len].contains(&before).then_some(())?;
            }
        }
    }
    Some(lengths)
}

struct TreeBuilder<'a> {
    model: &'a Model,
    /// The default CPU.
    usual: Cpu,
    forms: &'a FormTables<'a>,
    chunks: u8,
    tree: Vec<u32>,
    /// The link for each list of patterns, each of which is its form and the low word of its value.
    built: FxHashMap<Vec<(FormId, u32)>, Link>,
    /// The forms whose patterns say all that their checks do.
    exact: FxHashSet<FormId>,
    /// The words of the tree that links and copies of candidates may still take.
    spare: usize,
}

/// The values of the `width` bits from `shift` up that `pattern` allows.
fn keys(pattern: &FixedBits, shift: u32, width: u32) -> impl Iterator<Item = usize> {
    let all = (1 << width) - 1;
    let free = !(pattern.mask >> shift) as usize & all;
    let value = (pattern.value >> shift) as usize & all;
    let subsets = std::iter::successors(Some(free), move |&it| (it != 0).then(|| (it - 1) & free));
    subsets.map(move |subset| value | subset)
}

impl TreeBuilder<'_> {
    fn node(&mut self, patterns: &[FixedBits], tested: u128) -> Link {
        if patterns.is_empty() {
            return Link::NONE;
        }
        let key = Vec::from_iter(patterns.iter().map(|it| (it.form, it.value as u32)));
        if let Some(&link) = self.built.get(&key) {
            return link;
        }
        let position = self.tree.len();
        let link = match self.best_run(patterns, tested) {
            None => self
                .refined(patterns)
                .unwrap_or_else(|| self.leaf(patterns, false)),
            Some((shift, width)) => {
                let mut groups = vec![Vec::new(); 1 << width];
                for pattern in patterns {
                    keys(pattern, shift, width).for_each(|key| groups[key].push(*pattern));
                }
                self.tree.resize(position + groups.len(), 0);
                let tested = tested | ((1 << width) - 1) << shift;
                for (key, group) in groups.iter().enumerate() {
                    self.tree[position + key] = self.node(group, tested).0;
                }
                Link::new(position, shift, width)
            }
        };
        self.built.insert(key, link);
        link
    }

    /// The lowest bit and the width of the run after which a form has the fewest others beside it.
    fn best_run(&mut self, patterns: &[FixedBits], tested: u128) -> Option<(u32, u32)> {
        let any = |bits: fn(&FixedBits) -> u128| patterns.iter().fold(0, |all, it| all | bits(it));
        let useful = any(|it| it.value) & any(|it| it.mask & !it.value) & !tested;
        let widest = (patterns.len().ilog2() + 2).min(WIDEST);
        let starts = (0..128).filter(|shift| useful >> shift & 1 == 1);
        let runs = starts.filter_map(|shift| {
            let widths = (1..=widest.min(64 - shift % 64)).rev();
            let mut widths = widths.filter(|width| useful >> (shift + width - 1) & 1 == 1);
            let (width, copies) = widths.find_map(|width| {
                let free = |it: &FixedBits| !(it.mask >> shift) as u32 & ((1 << width) - 1);
                let copies: usize = patterns.iter().map(|it| 1 << free(it).count_ones()).sum();
                (copies <= 8 * patterns.len()).then_some((width, copies))
            })?;
            let (mut sizes, keys) = (vec![0; 1 << width], |it| keys(it, shift, width));
            for key in patterns.iter().flat_map(keys) {
                sizes[key] += 1;
            }
            let crowd = |it| keys(it).map(|key| sizes[key]).max();
            let crowds: usize = patterns.iter().filter_map(crowd).sum();
            Some((crowds, copies, width, shift))
        });
        let (_, copies, width, shift) = runs.min()?;
        let cost = (1 << width) + (copies - patterns.len()) * (1 + 2 * usize::from(self.chunks));
        self.spare = self.spare.checked_sub(cost)?;
        Some((shift, width))
    }

    /// A last look-up among short forms that differ only in their exceptions, such as a register
    /// that must not be zero. Dense code is full of those, and it spares them every check.
    fn refined(&mut self, patterns: &[FixedBits]) -> Option<Link> {
        let (model, forms) = (self.model, self.forms);
        let mut deciding = 0;
        for pattern in patterns {
            deciding |= pattern.mask ^ patterns[0].mask;
            (pattern.len <= 2).then_some(())?;
            deciding |= deciding_bits(model, forms, pattern.form)? << pattern.shift;
        }
        let shift = deciding.trailing_zeros();
        let width = Some(deciding.checked_ilog2()? + 1 - shift).filter(|&it| it <= WIDEST)?;
        (shift / 64 == (shift + width - 1) / 64).then_some(())?;
        self.spare = self.spare.checked_sub(2 << width)?;
        let (position, mut leaves) = (self.tree.len(), FxHashMap::default());
        self.tree.resize(position + (1 << width), 0);
        for key in 0..1 << width {
            let window = (key as u128) << shift;
            let takes = |it: &&FixedBits| {
                let decoded = Decoded {
                    bits: window >> it.shift,
                    form: it.form,
                    ..Decoded::default()
                };
                (window ^ it.value) & it.mask & deciding == 0
                    && forms.admits(Cpu::UNCONDITIONAL, &decoded)
            };
            let takers = Vec::from_iter(patterns.iter().filter(takes).copied());
            let ids = Vec::from_iter(takers.iter().map(|it| it.form));
            let leaf = leaves
                .entry(ids)
                .or_insert_with(|| self.leaf(&takers, true));
            self.tree[position + key] = leaf.0;
        }
        Some(Link::new(position, shift, width))
    }

    /// A leaf of `patterns`; if `is_checked`, the way to it has checked their operands.
    fn leaf(&mut self, patterns: &[FixedBits], is_checked: bool) -> Link {
        if patterns.is_empty() {
            return Link::NONE;
        }
        // Of forms that no CPU has together, the default CPU's comes first.
        let (mut patterns, features) = (patterns.to_vec(), &self.model.features);
        let needs = Vec::from_iter(patterns.iter().map(|it| self.forms.form(it.form).needs));
        if let Some(usual) = needs.iter().position(|&it| self.usual.satisfies(it))
            && !(0..usual).any(|at| features.can_meet(needs[at], needs[usual]))
        {
            patterns[..=usual].rotate_right(1);
        }
        let link = Link::new(self.tree.len(), 0, 0);
        for (index, pattern) in patterns.iter().enumerate() {
            let (form, last) = (self.forms.form(pattern.form), index + 1 == patterns.len());
            let is_checked = is_checked || self.exact.contains(&pattern.form);
            let checked = !is_checked && (form.role == Role::Prefixed || form.constraints != 0);
            let head = Candidate::new(pattern.form, form, checked, last);
            self.tree.push(head.0);
            for shift in (0..self.chunks).map(|chunk| 32 * chunk) {
                let chunk = |bits: u128| (bits >> shift) as u32;
                self.tree.extend([pattern.mask, pattern.value].map(chunk));
            }
        }
        link
    }
}
