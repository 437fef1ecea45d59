//! The [`Layout`] of each form that can have one.

use isagen_runtime::form::{Coding, Field, FormTables};
use isagen_runtime::layout::{FEW, Lane, Layout, NUMBERS, Nth};
use isagen_runtime::{Condition, Context, Cpu, FormId, Le16, Le32};
use rustc_hash::FxHashMap;

use super::pool::Distinct;
use super::view::rows;
use crate::model::Model;

rows!(Layout: Nth);

const NTH: [Nth; FEW] = [Nth::First, Nth::Second, Nth::Third, Nth::Fourth];
/// The most bits in a field whose values are listed.
const SMALL: u32 = 6;

/// The columns of the decode tables that layouts take.
#[derive(Default)]
pub(super) struct Layouts {
    pub of_form: Vec<Le16>,
    pub rows: Vec<Layout>,
    pub numbers: Vec<Le16>,
}

struct Builder<'a> {
    model: &'a Model,
    forms: &'a FormTables<'a>,
    numbers: Vec<i16>,
    /// The shift, mask and start of each field that was tried as a lane.
    lanes: FxHashMap<Le32, Option<(u8, u8, u8)>>,
}

pub(super) fn build(model: &Model, forms: &FormTables<'_>) -> Layouts {
    let mut builder = Builder {
        model,
        forms,
        numbers: Vec::new(),
        lanes: FxHashMap::default(),
    };
    // The list of numbers is short, so the fields that most forms have go into it first.
    let mut uses = FxHashMap::<Le32, usize>::default();
    let narrow = || {
        model
            .forms()
            .map(|it| it.0)
            .filter(|&it| is_narrow(forms, it))
    };
    for &id in narrow().flat_map(|form| forms.field_ids(form)) {
        *uses.entry(id).or_default() += 1;
    }
    let mut uses = Vec::from_iter(uses);
    uses.sort_by_key(|&(id, count)| (std::cmp::Reverse(count), id));
    for (id, _) in uses {
        let lane = builder.lane(&forms.fields[u32::from_le_bytes(id) as usize]);
        builder.lanes.insert(id, lane);
    }
    let (mut of_form, mut rows) = (Vec::new(), Distinct::default());
    for form in narrow() {
        if let Some(layout) = builder.layout(form) {
            of_form.resize(form.index(), [0xff; 2]);
            of_form.push((rows.insert_full(layout).0 as u16).to_le_bytes());
        }
    }
    builder
        .numbers
        .resize(if rows.is_empty() { 0 } else { NUMBERS }, 0);
    Layouts {
        of_form,
        rows: rows.into_iter().collect(),
        numbers: builder.numbers.iter().map(|it| it.to_le_bytes()).collect(),
    }
}

fn is_narrow(forms: &FormTables<'_>, form: FormId) -> bool {
    let form = forms.form(form);
    (1..=32).contains(&form.width) && usize::from(form.count) <= FEW
}

impl Builder<'_> {
    fn layout(&self, form: FormId) -> Option<Layout> {
        let ids = self.forms.field_ids(form);
        let lane = |at: usize| ids.get(at).map_or(Some((0, 0, 0)), |id| self.lanes[id]);
        (0..FEW).rev().find_map(|wide| {
            let mut others = (0..FEW)
                .filter(|&at| at != wide)
                .map(|at| lane(at).map(|(shift, mask, start)| Lane(NTH[at], shift, mask, start)));
            let mut layout = Layout {
                lanes: [others.next()??, others.next()??, others.next()??],
                wide: NTH[wide],
                masks: [0; 4],
                rotates: [0; 4],
                sign: 0,
                addend: 0,
                count: ids.len() as u8,
            };
            if wide < ids.len() {
                self.widen(&mut layout, self.forms.field(form, wide))?;
            }
            Some(layout)
        })
    }

    /// Makes `field` the wide operand of `layout`, if it can be.
    fn widen(&self, layout: &mut Layout, field: &Field) -> Option<()> {
        let further = field.further().of(self.forms.segments);
        for (at, segment) in field.segments.iter().chain(further).enumerate() {
            *layout.masks.get_mut(at)? = { segment.mask }.try_into().ok()?;
            layout.rotates[at] = segment.rotate % 32;
        }
        layout.sign = field.sign.try_into().ok()?;
        layout.addend = field
            .bias
            .checked_sub(layout.sign.into())?
            .try_into()
            .ok()?;
        matches!(
            field.coding,
            Coding::Linear | Coding::Sparse | Coding::Fixed
        )
        .then_some(())
    }

    /// Lists the values of `field`, if it is small and its bits alone give them.
    fn lane(&mut self, field: &Field) -> Option<(u8, u8, u8)> {
        let (forms, bits) = (self.forms, self.forms.place(field, u64::MAX));
        let class = forms.class(field);
        let is_settled = match field.coding {
            Coding::Linear | Coding::Sparse | Coding::Fixed => true,
            Coding::Listed => {
                let mut entries = class.entries.of(forms.entries).iter();
                entries.all(|it| it.needs == Condition::ALWAYS)
            }
            Coding::Computed => !self.model.programs.reads(class.decode).features,
            Coding::Distance | Coding::Produced => false,
        };
        let shift = bits.trailing_zeros() % 128;
        let mask = Some(bits >> shift).filter(|mask| is_settled && mask >> SMALL == 0)?;
        let value = |code: u128| {
            let value = forms.read(
                &Cpu::unconditional(0),
                field,
                code << shift,
                &Context::at(0),
            );
            i16::try_from(value.unwrap_or(0)).ok()
        };
        let values: Vec<_> = (0..=mask).map(value).collect::<Option<_>>()?;
        let mut starts = (0..self.numbers.len()).step_by(Lane::STEP);
        let known = starts.find(|&start| self.numbers[start..].starts_with(&values));
        let start = known.unwrap_or(self.numbers.len().next_multiple_of(Lane::STEP));
        let step = u8::try_from(start / Lane::STEP).ok()?;
        if known.is_none() {
            self.numbers.resize(start, 0);
            self.numbers.extend(values);
        }
        Some((shift as u8, mask as u8, step))
    }
}
