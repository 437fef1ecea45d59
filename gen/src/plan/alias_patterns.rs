//! Works out in advance which bits make a listing show a word as another form.
//!
//! The rewrites of listings nearly always ask only whether operands are certain constants, which is
//! a question about bits. They are followed here with the operands left open, once for each answer.
//! A word for which they ask anything else gets an [`AliasPattern`] with no layout, and is rewritten
//! as it is printed.

use isagen_runtime::tables::form::{ClassKind, Coding, Field, FormTables};
use isagen_runtime::tables::layout::AliasPattern;
use isagen_runtime::tables::program::Program;
use isagen_runtime::tables::rewrite::{Meaning, RewriteTables, Source};
use isagen_runtime::{Condition, Cpu, FormId, Span, Target};

use super::Description;
use super::layouts::{Layouts, SMALL, column};
use super::programs::{Test, first_test};
use crate::model::Model;
use crate::model::expression::ExprId;

/// The most answers on the way to one pattern.
const MOST_ANSWERS: usize = 8;

/// An operand's value, in terms of the operands of the decoded form.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Term {
    Operand(usize),
    Constant(i64),
}

/// Why following the rewrites stopped.
pub(super) enum Stop {
    /// The rewrites ask whether this operand is this constant, for which it has these bits.
    Asks(usize, i64, u32),
    /// The rewrites ask what a pattern of bits cannot answer.
    Unsure,
}

/// Follows the listing's rewrites of `form` with its operands left open.
pub(super) struct RewriteTracer<'a> {
    model: &'a Model,
    forms: &'a FormTables<'a>,
    tables: &'a RewriteTables<'a>,
    form: FormId,
    /// The operands that were asked about, with the constant and the answer.
    answers: Vec<(usize, i64, bool)>,
}

/// Some bits of a word with their values, and what comes of the words that have them and match no
/// earlier pattern. That is `None` if the bits do not settle it.
pub(super) struct Pattern<T> {
    pub mask: u32,
    pub value: u32,
    pub outcome: Option<T>,
}

/// Works out something about a listing's text from the answers that a tracer has.
type Outcome<'f, T> = dyn FnMut(&RewriteTracer<'_>) -> Result<T, Stop> + 'f;

/// Where each form's patterns start, and all of them.
pub(super) fn build(
    description: &Description,
    layouts: &mut Layouts<'_>,
) -> (Vec<[u8; 2]>, Vec<AliasPattern>) {
    let (forms, tables) = (description.form_tables(), description.listing_tables());
    let row = |Pattern {
                   mask,
                   value,
                   outcome,
               }| {
        let (form, layout) = outcome.unwrap_or(((FormId(0), Condition::ALWAYS), u16::MAX));
        AliasPattern {
            mask,
            value,
            form,
            layout,
        }
    };
    let mut shown = |tracer: &RewriteTracer<'_>| {
        let (form, terms) = tracer.shown()?;
        let fields = Vec::from_iter(terms.into_iter().map(|term| tracer.field(term)));
        let layout = layouts.add(&fields).ok_or(Stop::Unsure)?;
        Ok(((form, forms.form(form).needs), layout))
    };
    // The forms that get no patterns of their own share the first.
    let mut patterns = vec![row(Pattern {
        mask: 0,
        value: 0,
        outcome: None,
    })];
    let ids = (0..=u16::MAX).take(forms.forms.len()).map(FormId);
    let starts = column(ids.filter_map(|form| {
        let start = patterns.len();
        (*tables.of(form) != Default::default()).then_some(())?;
        if !(1..=32).contains(&forms.form(form).width) || start >= 1 << 15 {
            return Some((form, 0));
        }
        let own = RewriteTracer::new(description, form).patterns(&mut shown);
        patterns.extend(own.into_iter().map(row));
        Some((form, start as u16))
    }));
    (starts, patterns)
}

impl<'a> RewriteTracer<'a> {
    pub fn new(description: &'a Description, form: FormId) -> Self {
        Self {
            model: &description.model,
            forms: description.form_tables(),
            tables: description.listing_tables(),
            form,
            answers: Vec::new(),
        }
    }

    /// Cuts the words of the form into patterns, each with one `outcome`. The last has no bits.
    pub fn patterns<T: PartialEq>(mut self, outcome: &mut Outcome<'_, T>) -> Vec<Pattern<T>> {
        let mut patterns = Vec::new();
        self.branch((0, 0), outcome, &mut patterns);
        patterns
    }

    /// Adds the patterns of the words that have `value` in `mask`, and match none of those before.
    fn branch<T: PartialEq>(
        &mut self,
        (mask, value): (u32, u32),
        outcome: &mut Outcome<'_, T>,
        patterns: &mut Vec<Pattern<T>>,
    ) {
        let outcome = match outcome(self) {
            Err(Stop::Asks(operand, constant, bits)) if self.answers.len() < MOST_ANSWERS => {
                let field = self.forms.field(self.form, operand);
                let narrower = (
                    mask | self.forms.place(field, u64::MAX) as u32,
                    value | bits,
                );
                for (answer, bits) in [(true, narrower), (false, (mask, value))] {
                    self.answers.push((operand, constant, answer));
                    self.branch(bits, outcome, patterns);
                    self.answers.pop();
                }
                return;
            }
            settled => settled.ok(),
        };
        // A narrower pattern just before that shows the same is not needed.
        let is_needless = |it: &mut Pattern<T>| {
            it.outcome == outcome && it.mask & mask == mask && it.value & mask == value
        };
        while patterns.pop_if(is_needless).is_some() {}
        patterns.push(Pattern {
            mask,
            value,
            outcome,
        });
    }

    /// A field that reads `term`.
    pub fn field(&self, term: Term) -> Field {
        match term {
            Term::Operand(operand) => *self.forms.field(self.form, operand),
            Term::Constant(bias) => Field {
                segments: Default::default(),
                more_count: 0,
                sign: 0,
                bias,
                coding: Coding::Fixed,
                ..self.forms.fields[0]
            },
        }
    }

    /// The form and operands that are shown, as [`isagen_runtime::Isa::as_listed`] finds them.
    pub fn shown(&self) -> Result<(FormId, Vec<Term>), Stop> {
        let (tables, mut form) = (self.tables, self.form);
        let term = |(operand, field): (usize, &Field)| match field.coding {
            Coding::Fixed => Term::Constant(field.default),
            _ => Term::Operand(operand),
        };
        let mut terms = Vec::from_iter(self.forms.fields(form).enumerate().map(term));
        for meaning in tables.of(form).forwards.of(tables.meanings) {
            if self.holds(meaning.condition, &terms)? {
                let call = &tables.calls[meaning.calls.0 as usize];
                let arguments = self.arguments(call.arguments)?;
                let meant = arguments.into_iter().map(|it| match it {
                    Term::Operand(operand) => terms[operand],
                    constant => constant,
                });
                (form, terms) = (call.form, meant.collect());
                break;
            }
        }
        for meaning in tables.of(form).backwards.of(tables.meanings) {
            if let Some(terms) = self.contracted(meaning, &terms)? {
                return Ok((meaning.form, terms));
            }
        }
        Ok((form, terms))
    }

    /// The arguments of a call, in terms of the operands of the form that has it.
    fn arguments(&self, arguments: Span) -> Result<Vec<Term>, Stop> {
        let arguments = arguments.of(self.tables.arguments).iter();
        let terms = arguments.map(|it| match (it.source, it.modifier) {
            (Source::Operand, None) => Ok(Term::Operand(it.value as usize)),
            (Source::Constant | Source::Omitted, None) => Ok(Term::Constant(it.value)),
            _ => Err(Stop::Unsure),
        });
        terms.collect()
    }

    /// The operands of the alias that has `meaning`, if it stands for `terms`.
    fn contracted(&self, meaning: &Meaning, terms: &[Term]) -> Result<Option<Vec<Term>>, Stop> {
        let (forms, call) = (self.forms, &self.tables.calls[meaning.calls.0 as usize]);
        let mut bound = vec![None; forms.fields(meaning.form).len()];
        for (argument, &term) in self.arguments(call.arguments)?.into_iter().zip(terms) {
            let wanted = match argument {
                Term::Operand(own) => *bound[own].get_or_insert(term),
                constant => constant,
            };
            if !self.equal(term, wanted)? {
                return Ok(None);
            }
        }
        let mut own = Vec::new();
        for (field, term) in forms.fields(meaning.form).zip(bound) {
            if term.is_some_and(|term| !self.always_fits(term, field)) {
                return Err(Stop::Unsure);
            }
            own.push(term.unwrap_or(Term::Constant(field.default)));
        }
        let constraint = forms.constraint(forms.form(meaning.form));
        Ok((self.holds(constraint, &own)? && self.holds(meaning.condition, &own)?).then_some(own))
    }

    fn always_fits(&self, term: Term, field: &Field) -> bool {
        let fits = |value| field.is_certain(value) && !field.varies;
        let own = match term {
            Term::Constant(constant) => return fits(constant),
            Term::Operand(operand) => self.forms.field(self.form, operand),
        };
        if (own.class, own.coding, Program::TRUE) == (field.class, field.coding, field.span) {
            return true;
        }
        let class = self.forms.class(own);
        if let ClassKind::Registers | ClassKind::Enum = own.kind {
            let mut entries = class.entries.of(self.forms.entries).iter();
            return entries.all(|it| fits(it.value.into()));
        }
        let second = class.min.saturating_add(1 << class.scale);
        [own.coding, field.coding] == [Coding::Linear; 2]
            && [class.min, second, class.max].into_iter().all(fits)
    }

    fn holds(&self, mut condition: Program, terms: &[Term]) -> Result<bool, Stop> {
        loop {
            condition = match first_test(self.forms.nodes, condition).ok_or(Stop::Unsure)? {
                Test::Decided(holds) => return Ok(holds),
                Test::Equality(operand, constant, [equal, unequal]) => {
                    let is_equal = self.equal(terms[operand], Term::Constant(constant))?;
                    if is_equal { equal } else { unequal }
                }
            };
        }
    }

    /// Whether `a` and `b` have the same value.
    pub fn equal(&self, a: Term, b: Term) -> Result<bool, Stop> {
        let (operand, constant) = match (a, b) {
            _ if a == b => return Ok(true),
            (Term::Constant(_), Term::Constant(_)) => return Ok(false),
            (Term::Operand(operand), Term::Constant(constant))
            | (Term::Constant(constant), Term::Operand(operand)) => (operand, constant),
            _ => return Err(Stop::Unsure),
        };
        let mut own = self.answers.iter().filter(|it| it.0 == operand);
        if let Some(&(_, known, answer)) = own.find(|it| it.1 == constant || it.2) {
            return Ok(answer && known == constant);
        }
        let (forms, field) = (self.forms, self.forms.field(self.form, operand));
        let scaled = match field.coding {
            Coding::Linear | Coding::Sparse => constant.wrapping_sub(field.bias) as u64,
            Coding::Listed => {
                let entries = forms.class(field).entries.of(forms.entries);
                let mut own = entries.iter().filter(|it| i64::from(it.value) == constant);
                let Some(first) = own.next() else {
                    return Ok(false);
                };
                let is_settled = entries.iter().all(|it| it.needs == Condition::ALWAYS);
                if !is_settled || own.any(|it| it.code != first.code) {
                    return Err(Stop::Unsure);
                }
                first.code.into()
            }
            Coding::Computed => return self.equals_computed(operand, constant),
            _ => return Err(Stop::Unsure),
        };
        // Here one pattern of bits gives the constant, or none does.
        let bits = forms.place(field, scaled);
        match forms.read(Cpu::UNCONDITIONAL, field, bits, &Default::default()) {
            Some(read) if read == constant => Err(Stop::Asks(operand, constant, bits as u32)),
            _ => Ok(false),
        }
    }

    /// [`Self::equal`] for an operand whose class has a `decode`, by trying each of its few codes.
    fn equals_computed(&self, operand: usize, constant: i64) -> Result<bool, Stop> {
        let (forms, field) = (self.forms, self.forms.field(self.form, operand));
        let (class, width) = (
            forms.class(field),
            forms.place(field, u64::MAX).count_ones(),
        );
        if width > SMALL
            || self
                .model
                .expressions
                .reads(ExprId(class.decode.0))
                .features
        {
            return Err(Stop::Unsure);
        }
        let read = |&bits: &u128| forms.read(Cpu::UNCONDITIONAL, field, bits, &Default::default());
        let words = (0..1 << width).map(|code| forms.place(field, code << class.scale));
        match Vec::from_iter(words.filter(|it| read(it) == Some(constant)))[..] {
            [] => Ok(false),
            [bits] => Err(Stop::Asks(operand, constant, bits as u32)),
            _ => Err(Stop::Unsure),
        }
    }
}
