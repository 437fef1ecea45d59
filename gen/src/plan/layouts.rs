//! The [`Layout`] of each form that can have one.

use isagen_runtime::tables::form::{Coding, Field, Form, FormTables};
use isagen_runtime::tables::layout::{
    LAYOUT_OPERANDS, Layout, NUMBERS, Segments, SmallField, WideField,
};
use isagen_runtime::{Condition, Context, Cpu, FormId, Le16};
use rustc_hash::FxHashMap;

use crate::model::Model;
use crate::model::expression::ExprId;
use crate::model::pool::Distinct;

/// The most bits in a field whose values are listed.
pub(super) const SMALL: u32 = 6;

/// The distinct layouts, and what they refer to.
pub(super) struct Layouts<'a> {
    model: &'a Model,
    forms: &'a FormTables<'a>,
    pub rows: Distinct<Layout>,
    pub further: Distinct<Segments>,
    numbers: Vec<i16>,
    /// Each field that was tried as a small field.
    small_fields: FxHashMap<Field, Option<SmallField>>,
}

/// The forms that are short enough for a layout, and have few enough operands.
pub(super) fn narrow_forms(forms: &FormTables<'_>) -> impl Iterator<Item = FormId> {
    let is_narrow = |it: &Form| (1..=32).contains(&it.width) && it.count <= LAYOUT_OPERANDS as u8;
    let rows = forms.forms.iter().zip(0..=u16::MAX);
    rows.filter_map(move |(form, id)| is_narrow(form).then_some(FormId(id)))
}

/// A column that has `rows` for some forms, in order, and the greatest number for the others.
pub(super) fn column(rows: impl Iterator<Item = (FormId, u16)>) -> Vec<Le16> {
    let mut column = Vec::new();
    for (form, row) in rows {
        column.resize(form.index(), u16::MAX.to_le_bytes());
        column.push(row.to_le_bytes());
    }
    column
}

impl<'a> Layouts<'a> {
    pub fn new(model: &'a Model, forms: &'a FormTables<'a>) -> Self {
        let (rows, further, numbers, small_fields) = Default::default();
        let mut layouts = Self {
            model,
            forms,
            rows,
            further,
            numbers,
            small_fields,
        };
        // The list of numbers is short, so the fields that most forms have go into it first.
        let mut uses = vec![0; forms.fields.len()];
        for &id in narrow_forms(forms).flat_map(|form| forms.field_ids(form)) {
            uses[u32::from_le_bytes(id) as usize] += 1;
        }
        let mut used = Vec::from_iter(uses.into_iter().zip(forms.fields).filter(|it| it.0 != 0));
        used.sort_by_key(|it| -it.0);
        for (_, field) in used {
            layouts.small_field(field);
        }
        layouts
    }

    /// The values of the small fields.
    pub fn numbers(&self) -> Vec<Le16> {
        let mut numbers = Vec::from_iter(self.numbers.iter().map(|it| it.to_le_bytes()));
        numbers.resize(if self.rows.is_empty() { 0 } else { NUMBERS }, [0; 2]);
        numbers
    }

    /// The position of the layout that reads `fields`, if one can.
    pub fn add(&mut self, fields: &[Field]) -> Option<u16> {
        let mut small_fields = [Some(SmallField::default()); LAYOUT_OPERANDS];
        for (at, field) in fields.iter().enumerate() {
            *small_fields.get_mut(at)? = self.small_field(field);
        }
        let layout = (0..LAYOUT_OPERANDS - 1).rev().find_map(|wide| {
            let others = (0..LAYOUT_OPERANDS).filter(|&at| at != wide);
            let mut others = others.map(|at| small_fields[at]);
            let mut next = || others.next().flatten();
            Some(Layout {
                small_fields: [next()?, next()?, next()?, next()?],
                wide: wide as u8,
                wide_field: match fields.get(wide) {
                    Some(field) => wide_field(self.forms, field, &mut self.further)?,
                    None => WideField::ZERO,
                },
                count: fields.len() as u8,
            })
        });
        let position = self.rows.insert_full(layout?).0;
        (position < u16::MAX.into()).then_some(position as u16)
    }

    fn small_field(&mut self, field: &Field) -> Option<SmallField> {
        if let Some(&known) = self.small_fields.get(field) {
            return known;
        }
        let small_field = self.list(field);
        self.small_fields.insert(*field, small_field);
        small_field
    }

    /// Lists the values of `field`, if it is small and its bits alone give them.
    fn list(&mut self, field: &Field) -> Option<SmallField> {
        let (shift, values) = small_field_values(self.model, self.forms, field)?;
        let values = values.iter().map(|it| i16::try_from(it.unwrap_or(0)).ok());
        let values: Vec<_> = values.collect::<Option<_>>()?;
        let mask = (values.len() - 1) as u8;
        let mut starts = (0..self.numbers.len()).step_by(SmallField::STEP);
        let known = starts.find(|&start| self.numbers[start..].starts_with(&values));
        let start = known.unwrap_or(self.numbers.len().next_multiple_of(SmallField::STEP));
        let step = u8::try_from(start / SmallField::STEP).ok()?;
        if known.is_none() {
            self.numbers.resize(start, 0);
            self.numbers.extend(values);
        }
        Some(SmallField(shift, mask, step))
    }
}

/// `field` as a wide field, if it can be one. Its segments after the first four go into `further`.
pub(super) fn wide_field(
    forms: &FormTables<'_>,
    field: &Field,
    further: &mut Distinct<Segments>,
) -> Option<WideField> {
    field.coding.is_direct().then_some(())?;
    let segments = field
        .segments
        .iter()
        .chain(field.further().of(forms.segments));
    let mut groups = [Segments::default(); 2];
    for (at, segment) in segments.enumerate() {
        let group = groups.get_mut(at / 4)?;
        (group.0[at % 4], group.1[at % 4]) =
            ({ segment.mask }.try_into().ok()?, segment.rotate % 32);
    }
    let sign: u32 = field.sign.try_into().ok()?;
    let mut wide = WideField {
        segments: groups[0],
        further: u8::MAX,
        sign,
        addend: field.bias.checked_sub(sign.into())?.try_into().ok()?,
    };
    if groups[1] != Segments::default() {
        (further.len() < u8::MAX.into()).then_some(())?;
        wide.further = further.insert_full(groups[1]).0 as u8;
    }
    Some(wide)
}

/// The lowest bit of `field` and its value for each code, if it is small and its bits alone give
/// the value. The last code is the field's mask.
pub(super) fn small_field_values(
    model: &Model,
    forms: &FormTables<'_>,
    field: &Field,
) -> Option<(u8, Vec<Option<i64>>)> {
    let (class, bits) = (forms.class(field), forms.place(field, u64::MAX));
    let is_settled = match field.coding {
        Coding::Linear | Coding::Sparse | Coding::Fixed => true,
        Coding::Listed => {
            let mut entries = class.entries.of(forms.entries).iter();
            entries.all(|it| it.needs == Condition::ALWAYS)
        }
        Coding::Computed => !model.expressions.reads(ExprId(class.decode.0)).features,
        Coding::Distance | Coding::Produced => false,
    };
    let shift = bits.trailing_zeros() % 128;
    let mask = Some(bits >> shift).filter(|mask| is_settled && mask >> SMALL == 0)?;
    let value = |code: u128| forms.read(Cpu::UNCONDITIONAL, field, code << shift, &Context::at(0));
    Some((shift as u8, (0..=mask).map(value).collect()))
}
