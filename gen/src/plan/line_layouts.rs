//! The [`LineLayout`] of each pattern of bits that a listing shows in one way.

use isagen_runtime::tables::form::{ClassKind, Field, FormTables};
use isagen_runtime::tables::layout::{Segments, WideField};
use isagen_runtime::tables::line::{LineLayout, LineNumber, LineTables, TextSlot};
use isagen_runtime::tables::print::{Piece, PrintTables, ShortText, Then};
use isagen_runtime::{ClassId, Condition, Cpu, FormId, Isa, Le16, Le64, Target};
use rustc_hash::FxHashMap;

use super::Description;
use super::alias_patterns::{RewriteTracer, Stop, Term};
use super::layouts::{column, small_field_values, wide_field};
use super::row::rows;
use super::view::view;
use crate::model::pool::{Distinct, Runs};

view!(line::LineTables {
    starts: Vec<Le16>,
    patterns: Vec<Le64>,
    layouts: Vec<[u8; 32]>,
    texts: Vec<Le64>,
    numbers: Vec<LineNumber>,
    further: Vec<Segments>,
});

rows! {
    line::LineNumber { field, like, is_decimal };
}

/// The most patterns, so that a start fits its column. Later forms get none.
const MOST_PATTERNS: usize = 1 << 15;

/// The layout of words that are left to the general printer.
const GENERAL: LineLayout = LineLayout {
    slots: [TextSlot {
        shift: 0,
        mask: 0,
        start: 0,
    }; LineLayout::SLOTS],
    number: u16::MAX,
    needs: Condition::ALWAYS,
};

/// A field, and the class as which its value is printed.
type Printed = (Field, ClassId);

/// A part of a line.
enum Item {
    Text(String),
    /// An operand with a small field, as its position in [`Builder::choices`], and the text after it.
    Choice(usize, String),
    /// The operand at this position in [`Builder::numbers`].
    Number(usize),
}

struct Builder<'a> {
    description: &'a Description,
    forms: &'a FormTables<'a>,
    print: &'a PrintTables<'a>,
    /// Each operand that was tried as a small field, with its position in `choices` if it is one.
    tried: FxHashMap<Printed, Option<usize>>,
    /// The lowest bit of each small field, and its text for each code.
    choices: Vec<(u8, Vec<String>)>,
    /// The slot of each of `choices` with a text after it, if all of that fits a slot.
    slots: FxHashMap<(usize, String), Option<TextSlot>>,
    texts: Runs<Le64>,
    numbers: Distinct<LineNumber>,
    further: Distinct<Segments>,
    /// The first operand of each class that was printed as a number.
    first_uses: FxHashMap<ClassId, (FormId, u8)>,
}

/// Builds the view.
pub fn build(description: &Description) -> Data {
    // The words of packets would take more room than a program that lists them can spare.
    if description.packet_tables().exist() {
        return Data::default();
    }
    let mut builder = Builder::new(description);
    let (forms, mut patterns) = (builder.forms, Vec::new());
    let ids = (0..=u16::MAX).take(forms.forms.len()).map(FormId);
    let starts = column(ids.filter_map(|form| {
        let start = patterns.len();
        ((1..=32).contains(&forms.form(form).width) && start < MOST_PATTERNS).then_some(())?;
        let tracer = RewriteTracer::new(description, form);
        patterns.extend(tracer.patterns(&mut |tracer| builder.layout(tracer)));
        Some((form, start as u16))
    }));
    if patterns.is_empty() {
        return Data::default();
    }
    let bits = (patterns.iter()).map(|it| u64::from(it.mask) | u64::from(it.value) << 32);
    let layouts = patterns.iter().map(|it| it.outcome.unwrap_or(GENERAL));
    Data {
        starts,
        patterns: Vec::from_iter(bits.chain([0; LineTables::AT_ONCE]).map(u64::to_le_bytes)),
        layouts: layouts.map(|it| it.to_bytes()).collect(),
        texts: builder.texts.rows,
        numbers: builder.numbers.into_iter().collect(),
        further: builder.further.into_iter().collect(),
    }
}

impl<'a> Builder<'a> {
    fn new(description: &'a Description) -> Self {
        let mut texts = Runs::default();
        // A slot that is not used has the first text, and a line with no number the first number.
        texts.add([ShortText::default().0]);
        let no_number = LineNumber {
            field: WideField::ZERO,
            like: (FormId(0), u8::MAX),
            is_decimal: true,
        };
        Self {
            description,
            forms: description.form_tables(),
            print: description.print_tables(),
            tried: FxHashMap::default(),
            choices: Vec::new(),
            slots: FxHashMap::default(),
            texts,
            numbers: Distinct::from_iter([no_number]),
            further: Distinct::default(),
            first_uses: FxHashMap::default(),
        }
    }

    /// The layout of the words for which `tracer` has its answers.
    fn layout(&mut self, tracer: &RewriteTracer<'_>) -> Result<LineLayout, Stop> {
        let (form, terms) = tracer.shown()?;
        let mut layout = LineLayout {
            number: 0,
            needs: self.forms.form(form).needs,
            ..GENERAL
        };
        let mut next = 0;
        for item in self.items(tracer, form, &terms)? {
            let slots = match item {
                Item::Number(number) if next <= LineLayout::BEFORE && layout.number == 0 => {
                    (layout.number, next) = (number as u16, LineLayout::BEFORE);
                    continue;
                }
                Item::Number(_) => None,
                Item::Text(text) => self.fixed(&text),
                Item::Choice(choice, after) => match self.chosen(choice, &after) {
                    Some(joined) => Some(vec![joined]),
                    None => (self.chosen(choice, "").zip(self.fixed(&after)))
                        .map(|(first, rest)| [vec![first], rest].concat()),
                },
            };
            for slot in slots.ok_or(Stop::Unsure)? {
                *layout.slots.get_mut(next).ok_or(Stop::Unsure)? = slot;
                next += 1;
            }
        }
        Ok(layout)
    }

    /// What the printer goes through for `form`, whose operands are `terms`.
    fn items(
        &mut self,
        tracer: &RewriteTracer<'_>,
        form: FormId,
        terms: &[Term],
    ) -> Result<Vec<Item>, Stop> {
        let (print, mut items) = (self.print, vec![Item::Text(String::new())]);
        let mut pieces = print.run(form).iter().map(|&id| print.piece(id));
        while let Some(piece) = pieces.next() {
            append(&mut items, piece.text.as_str());
            let shows = match piece.then {
                Then::End => break,
                Then::Text => continue,
                Then::Signed => return Err(Stop::Unsure),
                Then::Hidden => false,
                Then::Optional => self.shows(tracer, piece, form, terms)?,
                Then::Name | Then::Decimal | Then::Operand => {
                    let field = tracer.field(terms[usize::from(piece.operand)]);
                    match self.operand(form, piece, &field).ok_or(Stop::Unsure)? {
                        Item::Text(text) => append(&mut items, &text),
                        item => items.push(item),
                    }
                    continue;
                }
            };
            if !shows {
                pieces.by_ref().take(piece.skip.into()).for_each(drop);
            }
        }
        Ok(items)
    }

    /// Whether the optional `part` is printed: it is unless all its operands have their defaults.
    fn shows(
        &self,
        tracer: &RewriteTracer<'_>,
        part: &Piece,
        form: FormId,
        terms: &[Term],
    ) -> Result<bool, Stop> {
        for operand in (part.operand..part.operand + part.count).map(usize::from) {
            let default = Term::Constant(self.forms.field(form, operand).default);
            if !tracer.equal(terms[operand], default)? {
                return Ok(true);
            }
        }
        Ok(part.count == 0)
    }

    /// The operand of `piece` in `form`, whose value is in `field` of the word.
    fn operand(&mut self, form: FormId, piece: &Piece, field: &Field) -> Option<Item> {
        let class = self.forms.field(form, piece.operand.into()).class;
        let choice = self.tried.get(&(*field, class)).copied();
        let choice = choice.unwrap_or_else(|| {
            let texts = self.texts_by_code(form, piece, field);
            let choice = texts.is_some().then_some(self.choices.len());
            self.choices.extend(texts);
            self.tried.insert((*field, class), choice);
            choice
        });
        let Some(choice) = choice else {
            let number = LineNumber {
                field: wide_field(self.forms, field, &mut self.further)?,
                like: *(self.first_uses.entry(class)).or_insert((form, piece.operand)),
                is_decimal: piece.then == Then::Decimal,
            };
            let position = self.numbers.insert_full(number).0;
            return (position < u16::MAX.into()).then_some(Item::Number(position));
        };
        Some(match &self.choices[choice].1[..] {
            [only] => Item::Text(only.clone()),
            _ => Item::Choice(choice, String::new()),
        })
    }

    /// The lowest bit of `field` and the text of the operand of `piece` for each code, if the field
    /// is small and the texts are short and the same on every CPU and at every address.
    fn texts_by_code(
        &self,
        form: FormId,
        piece: &Piece,
        field: &Field,
    ) -> Option<(u8, Vec<String>)> {
        let own = self.forms.field(form, piece.operand.into());
        let mut entries = self.forms.class(own).entries.of(self.forms.entries).iter();
        let is_settled = entries.all(|it| it.needs == Condition::ALWAYS)
            && self.print.formats[own.class.index()].members.is_none()
            && matches!(
                own.kind,
                ClassKind::Registers | ClassKind::Enum | ClassKind::Integer
            );
        (is_settled || piece.then == Then::Name).then_some(())?;
        let (shift, values) = small_field_values(&self.description.model, self.forms, field)?;
        let isa = Isa::on(self.description, *Cpu::UNCONDITIONAL);
        let text = |value: Option<i64>| {
            let mut text = Vec::new();
            match (value, piece.then) {
                (None, _) => {}
                (Some(value), Then::Name) => text = self.print.name(piece, value).as_str().into(),
                (Some(value), _) => isa.print_operand((form, piece.operand), value, 0, &mut text),
            }
            String::from_utf8(text)
                .ok()
                .filter(|it| it.len() <= ShortText::BYTES)
        };
        Some((shift, values.into_iter().map(text).collect::<Option<_>>()?))
    }

    /// The slot for one of the `choices` with the text `after` it, if those fit one.
    fn chosen(&mut self, choice: usize, after: &str) -> Option<TextSlot> {
        let (shift, texts) = &self.choices[choice];
        *(self.slots.entry((choice, after.to_owned()))).or_insert_with(|| {
            let joined = texts
                .iter()
                .map(|it| Some(ShortText::new(&[it, after].concat())?.0));
            let start = self.texts.add(joined.collect::<Option<Vec<_>>>()?).0;
            Some(TextSlot {
                shift: *shift,
                mask: (texts.len() - 1) as u8,
                start: start.try_into().ok()?,
            })
        })
    }

    /// The slots that always give `text`.
    fn fixed(&mut self, text: &str) -> Option<Vec<TextSlot>> {
        let slot = |part: ShortText| {
            let start = self.texts.add([part.0]).0.try_into().ok()?;
            Some(TextSlot {
                start,
                ..TextSlot::default()
            })
        };
        ShortText::split(text).map(slot).collect()
    }
}

/// Adds `text` to the end of the line that `items` make.
fn append(items: &mut Vec<Item>, text: &str) {
    match items.last_mut() {
        Some(Item::Text(before) | Item::Choice(_, before)) => before.push_str(text),
        _ => items.push(Item::Text(text.to_owned())),
    }
}
