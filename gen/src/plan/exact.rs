//! Replaces a form's checks on small operands by a few more patterns of bits.
//!
//! A shift with three kinds in two bits, or a count that has to be below 32, would otherwise make
//! the decoder read and test that operand in every word of the form.

use isagen_runtime::tables::form::{Coding, FormTables, Role};
use isagen_runtime::tables::program::Program;
use isagen_runtime::{Condition, Cpu, Decoded, FormId, Le32, SpaceId, set_bits};
use rustc_hash::FxHashMap;

use crate::model::Model;
use crate::model::expression::ExprId;
use crate::model::patterns::FixedBits;

/// The most bits whose values are all tried.
const MOST_BITS: u32 = 9;
/// The most patterns that stand for one form.
const MOST_PATTERNS: usize = 4;

/// A mask, and the values of its bits.
type Cube = (u32, u32);

/// The bits of `id` that decide whether it takes a word that has its fixed bits, if nothing else
/// does: neither features, nor the address, nor other words.
pub(super) fn deciding_bits(model: &Model, forms: &FormTables<'_>, id: FormId) -> Option<u128> {
    let form = forms.form(id);
    let constraints = forms.constraints[usize::from(form.constraints)];
    let is_settled = |it: Program| !model.expressions.reads(ExprId(it.0)).features;
    let is_plain =
        form.space == SpaceId::MAIN && form.role == Role::Ordinary && form.extendable().is_none();
    (is_plain && is_settled(constraints.constraint)).then_some(())?;
    set_bits(constraints.checks).try_fold(0, |deciding, operand| {
        let field = forms.field(id, operand);
        let class = forms.class(field);
        let mut entries = class.entries.of(forms.entries).iter();
        let is_fixed = entries.all(|it| it.needs == Condition::ALWAYS)
            && is_settled(class.constraint)
            && is_settled(class.decode)
            && !matches!(field.coding, Coding::Distance | Coding::Produced);
        is_fixed.then(|| deciding | forms.place(field, u64::MAX))
    })
}

/// Finds the patterns of forms of up to 32 bits, once for all that have the same checks.
pub(super) struct ExactPatterns<'a> {
    model: &'a Model,
    forms: &'a FormTables<'a>,
    /// The cubes for a row of constraints and the fields that it checks.
    known: FxHashMap<(u16, Vec<Le32>), Option<Vec<Cube>>>,
}

impl<'a> ExactPatterns<'a> {
    pub fn new(model: &'a Model, forms: &'a FormTables<'a>) -> Self {
        let known = FxHashMap::default();
        Self {
            model,
            forms,
            known,
        }
    }

    /// A few patterns that together have just the words that the form of `pattern` takes.
    pub fn of(&mut self, pattern: &FixedBits) -> Option<Vec<FixedBits>> {
        let (model, forms, form) = (self.model, self.forms, pattern.form);
        let row = Some(forms.form(form).constraints).filter(|&it| it != 0)?;
        let deciding = deciding_bits(model, forms, form).filter(|it| it.count_ones() <= MOST_BITS);
        let deciding = u32::try_from(deciding?).ok()?;
        let checked = set_bits(forms.constraints[usize::from(row)].checks);
        let key = (row, checked.map(|it| forms.field_ids(form)[it]).collect());
        let takes = |word: u32| {
            let (bits, rest) = (word.into(), Decoded::default());
            forms.admits(Cpu::UNCONDITIONAL, &Decoded { bits, form, ..rest })
        };
        let found = || Some(cubes(deciding, 0, &takes)).filter(|it| it.len() <= MOST_PATTERNS);
        let cubes = self.known.entry(key).or_insert_with(found).as_ref()?;
        let narrowed = |&(mask, value): &Cube| FixedBits {
            mask: pattern.mask | u128::from(mask) << pattern.shift,
            value: pattern.value | u128::from(value) << pattern.shift,
            ..*pattern
        };
        Some(cubes.iter().map(narrowed).collect())
    }
}

/// Disjoint cubes over the bits `open`, which cover the words that `takes` accepts among those that
/// are `word` in the other bits.
fn cubes(open: u32, word: u32, takes: &dyn Fn(u32) -> bool) -> Vec<Cube> {
    let Some(bit) = open.checked_ilog2().map(|it| 1 << it) else {
        return Vec::from_iter(takes(word).then_some((0, 0)));
    };
    let [clear, set] = [0, bit].map(|it| cubes(open ^ bit, word | it, takes));
    let with_clear = clear.iter().map(|it| match set.contains(it) {
        true => *it,
        false => (it.0 | bit, it.1),
    });
    let only_set = set.iter().filter(|it| !clear.contains(it));
    with_clear
        .chain(only_set.map(|it| (it.0 | bit, it.1 | bit)))
        .collect()
}
