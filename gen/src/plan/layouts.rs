//! The [`Layout`] of each form that can have one.

use isagen_runtime::tables::form::{Coding, Field, Form, FormTables};
use isagen_runtime::tables::layout::{LAYOUT_OPERANDS, Layout, NUMBERS, Segments, SmallField};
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
        let layout = (0..LAYOUT_OPERANDS).rev().find_map(|wide| {
            let others = (0..LAYOUT_OPERANDS).filter(|&at| at != wide);
            let mut others = others.map(|at| small_fields[at]);
            let mut layout = Layout {
                small_fields: [others.next()??, others.next()??, others.next()??],
                wide: wide as u8,
                segments: Segments::default(),
                further: u8::MAX,
                sign: 0,
                addend: 0,
                count: fields.len() as u8,
            };
            let widened = fields.get(wide).map(|it| self.widen(&mut layout, it));
            widened.unwrap_or(Some(())).map(|()| layout)
        });
        let position = self.rows.insert_full(layout?).0;
        (position < u16::MAX.into()).then_some(position as u16)
    }

    /// Makes `field` the wide operand of `layout`, if it can be.
    fn widen(&mut self, layout: &mut Layout, field: &Field) -> Option<()> {
        field.coding.is_direct().then_some(())?;
        let further = field.further().of(self.forms.segments);
        let mut groups = [Segments::default(); 2];
        for (at, segment) in field.segments.iter().chain(further).enumerate() {
            let group = groups.get_mut(at / 4)?;
            (group.0[at % 4], group.1[at % 4]) =
                ({ segment.mask }.try_into().ok()?, segment.rotate % 32);
        }
        (layout.segments, layout.sign) = (groups[0], field.sign.try_into().ok()?);
        let addend = field.bias.checked_sub(layout.sign.into())?;
        layout.addend = addend.try_into().ok()?;
        if groups[1] != Segments::default() {
            (self.further.len() < u8::MAX.into()).then_some(())?;
            layout.further = self.further.insert_full(groups[1]).0 as u8;
        }
        Some(())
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
        let (forms, bits) = (self.forms, self.forms.place(field, u64::MAX));
        let shift = bits.trailing_zeros() % 128;
        let mask =
            Some(bits >> shift).filter(|mask| self.is_settled(field) && mask >> SMALL == 0)?;
        let value = |code: u128| {
            let value = forms.read(Cpu::UNCONDITIONAL, field, code << shift, &Context::at(0));
            i16::try_from(value.unwrap_or(0)).ok()
        };
        let values: Vec<_> = (0..=mask).map(value).collect::<Option<_>>()?;
        let mut starts = (0..self.numbers.len()).step_by(SmallField::STEP);
        let known = starts.find(|&start| self.numbers[start..].starts_with(&values));
        let start = known.unwrap_or(self.numbers.len().next_multiple_of(SmallField::STEP));
        let step = u8::try_from(start / SmallField::STEP).ok()?;
        if known.is_none() {
            self.numbers.resize(start, 0);
            self.numbers.extend(values);
        }
        Some(SmallField(shift as u8, mask as u8, step))
    }

    /// Whether the value of `field` is the same on every CPU and in every context.
    fn is_settled(&self, field: &Field) -> bool {
        let (class, expressions) = (self.forms.class(field), &self.model.expressions);
        match field.coding {
            Coding::Linear | Coding::Sparse | Coding::Fixed => true,
            Coding::Listed => {
                let mut entries = class.entries.of(self.forms.entries).iter();
                entries.all(|it| it.needs == Condition::ALWAYS)
            }
            Coding::Computed => !expressions.reads(ExprId(class.decode.0)).features,
            Coding::Distance | Coding::Produced => false,
        }
    }
}
