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
use isagen_runtime::{Condition, Cpu, FormId, Span};

use super::layouts::{Layouts, column, narrow_forms};
use super::programs::{Test, first_test};

/// The most answers on the way to one pattern.
const MOST_ANSWERS: usize = 8;

/// An operand, in terms of the decoded form's.
#[derive(Clone, Copy, PartialEq)]
enum OperandValue {
    Operand(usize),
    Constant(i64),
}

/// Why following the rewrites stopped.
enum Stop {
    /// They ask whether this operand is this constant.
    Asks(usize, i64),
    /// They ask something else.
    Unsure,
}

struct RewriteTracer<'a> {
    forms: &'a FormTables<'a>,
    tables: &'a RewriteTables<'a>,
    form: FormId,
    /// The operands that were asked about, with the constant and the answer.
    answers: Vec<(usize, i64, bool)>,
}

/// Where each form's patterns start, and all of them.
pub(super) fn build(
    forms: &FormTables<'_>,
    tables: &RewriteTables<'_>,
    layouts: &mut Layouts<'_>,
) -> (Vec<[u8; 2]>, Vec<AliasPattern>) {
    let unsure = |form| AliasPattern {
        mask: 0,
        value: 0,
        form: (form, Condition::ALWAYS),
        layout: u16::MAX,
    };
    let (mut patterns, mut narrow) = (vec![unsure(FormId(0))], narrow_forms(forms).peekable());
    let ids = (0..=u16::MAX).take(forms.forms.len()).map(FormId);
    let starts = column(ids.filter_map(|form| {
        let has_room = narrow.next_if_eq(&form).is_some() && patterns.len() < 1 << 15;
        let start = patterns.len() as u16;
        if *tables.of(form) == Default::default() || !has_room {
            return (*tables.of(form) != Default::default()).then_some((form, 0));
        }
        let mut tracer = RewriteTracer {
            forms,
            tables,
            form,
            answers: Vec::new(),
        };
        tracer.branch(unsure(form), layouts, &mut patterns);
        Some((form, start))
    }));
    (starts, patterns)
}

impl RewriteTracer<'_> {
    /// Adds the patterns of the words that have the bits of `pattern` and none of those before.
    fn branch(
        &mut self,
        mut pattern: AliasPattern,
        layouts: &mut Layouts<'_>,
        patterns: &mut Vec<AliasPattern>,
    ) {
        match self.shown() {
            Ok((form, terms)) => {
                let fields = Vec::from_iter(terms.into_iter().map(|term| self.field(term)));
                pattern.form = (form, self.forms.form(form).needs);
                pattern.layout = layouts.add(&fields).unwrap_or(u16::MAX);
            }
            Err(Stop::Asks(operand, constant)) if self.answers.len() < MOST_ANSWERS => {
                let field = self.forms.field(self.form, operand);
                let place = |scaled| self.forms.place(field, scaled) as u32;
                let mask = pattern.mask | place(u64::MAX);
                let value = pattern.value | place(constant.wrapping_sub(field.bias) as u64);
                for (answer, pattern) in [
                    (
                        true,
                        AliasPattern {
                            mask,
                            value,
                            ..pattern
                        },
                    ),
                    (false, pattern),
                ] {
                    self.answers.push((operand, constant, answer));
                    self.branch(pattern, layouts, patterns);
                    self.answers.pop();
                }
                return;
            }
            Err(_) => {}
        }
        // A narrower pattern just before that shows the same is not needed.
        let is_alike = |it: &AliasPattern| (it.form, it.layout) == (pattern.form, pattern.layout);
        let is_within = |it: &AliasPattern| {
            it.mask != pattern.mask
                && it.mask & pattern.mask == pattern.mask
                && it.value & pattern.mask == pattern.value
        };
        while patterns
            .pop_if(|it| is_alike(it) && is_within(it))
            .is_some()
        {}
        patterns.push(pattern);
    }

    /// A field that reads `term`.
    fn field(&self, term: OperandValue) -> Field {
        match term {
            OperandValue::Operand(operand) => *self.forms.field(self.form, operand),
            OperandValue::Constant(bias) => Field {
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
    fn shown(&self) -> Result<(FormId, Vec<OperandValue>), Stop> {
        let (tables, mut form) = (self.tables, self.form);
        let term = |(operand, field): (usize, &Field)| match field.coding {
            Coding::Fixed => OperandValue::Constant(field.default),
            _ => OperandValue::Operand(operand),
        };
        let mut terms = Vec::from_iter(self.forms.fields(form).enumerate().map(term));
        for meaning in tables.of(form).forwards.of(tables.meanings) {
            if self.holds(meaning.condition, &terms)? {
                let call = &tables.calls[meaning.calls.0 as usize];
                let meant = self
                    .arguments(call.arguments)?
                    .into_iter()
                    .map(|it| match it {
                        OperandValue::Operand(operand) => terms[operand],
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
    fn arguments(&self, arguments: Span) -> Result<Vec<OperandValue>, Stop> {
        let arguments = arguments.of(self.tables.arguments).iter();
        let terms = arguments.map(|it| match (it.source, it.modifier) {
            (Source::Operand, None) => Ok(OperandValue::Operand(it.value as usize)),
            (Source::Constant, None) => Ok(OperandValue::Constant(it.value)),
            _ => Err(Stop::Unsure),
        });
        terms.collect()
    }

    /// The operands of the alias that has `meaning`, if it stands for `terms`.
    fn contracted(
        &self,
        meaning: &Meaning,
        terms: &[OperandValue],
    ) -> Result<Option<Vec<OperandValue>>, Stop> {
        let (forms, call) = (self.forms, &self.tables.calls[meaning.calls.0 as usize]);
        let mut bound = vec![None; forms.fields(meaning.form).len()];
        for (argument, &term) in self.arguments(call.arguments)?.into_iter().zip(terms) {
            let wanted = match argument {
                OperandValue::Operand(own) => *bound[own].get_or_insert(term),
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
            own.push(term.unwrap_or(OperandValue::Constant(field.default)));
        }
        let constraint = forms.constraint(forms.form(meaning.form));
        Ok((self.holds(constraint, &own)? && self.holds(meaning.condition, &own)?).then_some(own))
    }

    fn always_fits(&self, term: OperandValue, field: &Field) -> bool {
        let fits = |value| field.is_certain(value) && !field.varies;
        let own = match term {
            OperandValue::Constant(constant) => return fits(constant),
            OperandValue::Operand(operand) => self.forms.field(self.form, operand),
        };
        let class = self.forms.class(own);
        match own.kind {
            _ if (own.class, own.coding, Program::TRUE)
                == (field.class, field.coding, field.span) =>
            {
                true
            }
            ClassKind::Registers | ClassKind::Enum => class
                .entries
                .of(self.forms.entries)
                .iter()
                .all(|it| fits(it.value.into())),
            _ => {
                let ends = [
                    class.min,
                    class.min.saturating_add(1 << class.scale),
                    class.max,
                ];
                [own.coding, field.coding] == [Coding::Linear; 2] && ends.into_iter().all(fits)
            }
        }
    }

    fn holds(&self, mut condition: Program, terms: &[OperandValue]) -> Result<bool, Stop> {
        loop {
            condition = match first_test(self.forms.nodes, condition).ok_or(Stop::Unsure)? {
                Test::Decided(holds) => return Ok(holds),
                Test::Equality {
                    operand,
                    constant,
                    equal,
                    unequal,
                } => match self.equal(terms[operand], OperandValue::Constant(constant))? {
                    true => equal,
                    false => unequal,
                },
            };
        }
    }

    fn equal(&self, a: OperandValue, b: OperandValue) -> Result<bool, Stop> {
        let (operand, constant) = match (a, b) {
            _ if a == b => return Ok(true),
            (OperandValue::Constant(_), OperandValue::Constant(_)) => return Ok(false),
            (OperandValue::Operand(operand), OperandValue::Constant(constant))
            | (OperandValue::Constant(constant), OperandValue::Operand(operand)) => {
                (operand, constant)
            }
            _ => return Err(Stop::Unsure),
        };
        let mut own = self.answers.iter().filter(|it| it.0 == operand);
        if let Some(&(_, known, answer)) = own.find(|it| it.1 == constant || it.2) {
            return Ok(answer && known == constant);
        }
        // Here one pattern of bits gives the constant, or none does.
        let field = self.forms.field(self.form, operand);
        let bits = self
            .forms
            .place(field, constant.wrapping_sub(field.bias) as u64);
        let read = self
            .forms
            .read(Cpu::UNCONDITIONAL, field, bits, &Default::default());
        match field.coding {
            Coding::Linear | Coding::Sparse if read == Some(constant) => {
                Err(Stop::Asks(operand, constant))
            }
            Coding::Linear | Coding::Sparse => Ok(false),
            _ => Err(Stop::Unsure),
        }
    }
}
