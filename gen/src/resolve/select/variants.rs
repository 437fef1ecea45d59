//! Types that differ between profiles, as `ptr` does after `type ptr = i64 else i32`.
//!
//! The profiles that choose alike share a *variant* of the declarations. One grammar has the operators
//! and the nonterminals of all variants, and each rule is resolved once for each.

use indexmap::IndexMap;

use super::declare::Declarations;
use crate::syntax::rules::{Items, Profile, Type};
use crate::syntax::tree::Name;

/// A bit for each variant. There are no more variants than profiles.
pub(super) type Variants = u32;

/// What the names of types stand for in the profiles that choose alike.
#[derive(Clone, Default)]
pub(super) struct Variant {
    /// For each `type` with an `else`, how many of its choices these profiles pass over.
    pub passed: Vec<usize>,
    /// The types that each name of a type or a set stands for.
    pub types: IndexMap<String, Vec<usize>>,
    /// The types that were passed over.
    pub lacks: Vec<usize>,
}

/// The `type`s that have an `else`, by name.
fn choosing(items: &Items) -> Vec<&Type> {
    let mut types = Vec::from_iter(items.types.iter().filter(|it| !it.fallbacks.is_empty()));
    types.sort_by_key(|it| &it.name.text);
    types
}

/// What `ty` may stand for, best first.
fn choices(ty: &Type) -> impl Iterator<Item = &[Name]> {
    [&ty.members[..]].into_iter().chain(ty.fallbacks.chunks(1))
}

/// The [`Variant::passed`] of `profile`.
pub(super) fn passed_by(profile: &Profile, items: &Items) -> Vec<usize> {
    let is_lacking = |names: &&[Name]| names.iter().all(|it| profile.is_without(&it.text));
    let passed = |ty: &Type| {
        choices(ty)
            .take_while(is_lacking)
            .count()
            .min(ty.fallbacks.len())
    };
    choosing(items).into_iter().map(passed).collect()
}

impl Variant {
    /// The variants that the profiles need, with no types yet. The one with the best choices is first.
    pub fn all(items: &Items) -> Vec<Self> {
        let mut all = Vec::from_iter(items.profiles.iter().map(|it| passed_by(it, items)));
        all.extend(all.is_empty().then(|| vec![0; choosing(items).len()]));
        all.sort();
        all.dedup();
        let variant = |passed| Self {
            passed,
            ..Self::default()
        };
        all.into_iter()
            .take(Variants::BITS as usize)
            .map(variant)
            .collect()
    }

    /// The names that the set `ty` stands for here, and those that it passes over.
    pub fn members<'t>(&self, ty: &'t Type, items: &Items) -> (&'t [Name], Vec<&'t [Name]>) {
        let position = choosing(items)
            .iter()
            .position(|it| it.name.text == ty.name.text);
        let passed = position.map_or(0, |it| self.passed[it]);
        let chosen = choices(ty).nth(passed).unwrap_or_default();
        (chosen, choices(ty).take(passed).collect())
    }
}

impl Declarations {
    /// The declarations as the rules of the variant `index` see them.
    pub fn variant(&self, index: usize) -> Self {
        let mut own = self.clone();
        for &ty in &self.variants[index].lacks {
            own.grammar.types[ty].held = false;
        }
        (own.types, own.visible) = (self.variants[index].types.clone(), 1 << index);
        own
    }

    /// Whether rules can name the operator with this position.
    pub fn has_operator(&self, operator: usize) -> bool {
        self.operator_variants[operator] & self.visible != 0
    }

    /// Whether rules can name the nonterminal with this position.
    pub fn has_nonterminal(&self, nonterminal: usize) -> bool {
        self.nonterminal_variants[nonterminal] & self.visible != 0
    }

    /// The variants in which one of `names` stands for the type `ty`.
    pub fn variants_with(&self, names: &[Name], ty: usize) -> Variants {
        let has = |it: &Variant| {
            let mut sets = names.iter().filter_map(|name| it.types.get(&name.text));
            sets.any(|set| set.contains(&ty))
        };
        let bits = self.variants.iter().zip(0..);
        bits.map(|(variant, bit)| Variants::from(has(variant)) << bit)
            .sum()
    }
}
