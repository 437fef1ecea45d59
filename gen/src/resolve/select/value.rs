//! What is known about a value in a rule's body, and whether it fits where it is put.

use isagen_runtime::select::Registers;
use isagen_runtime::{ClassId, Register};

use super::ranges::{Fault, Numbers, Ranges, Verdict};
use crate::model::Model;
use crate::model::logic::Undecided;
use crate::model::select::body::Operand;
use crate::model::select::{Holder, Nonterminal};

/// A value in a body.
#[derive(Clone, Debug)]
pub(super) struct Value {
    pub kind: ValueKind,
    /// The type whose home the value is in, if that is known.
    pub ty: Option<usize>,
}

/// What a value is, and where the body has it.
#[derive(Clone, Debug)]
pub(super) enum ValueKind {
    /// A register of a class, or a span of them, that the allocator picks.
    Registers(Operand, Registers),
    /// A register that the rule names.
    Named(Register),
    /// A constant, with the numbers that it can be.
    Number(Operand, Numbers),
    /// A member of a class, which may be a symbol.
    Field(Operand, ClassId),
    Symbol(Operand),
    /// The fields of a nonterminal; none for `void`.
    Fields(Vec<(String, Value)>),
}

impl From<ValueKind> for Value {
    fn from(kind: ValueKind) -> Self {
        Self { kind, ty: None }
    }
}

impl Value {
    /// The constant `number`.
    pub fn number(number: i64) -> Self {
        ValueKind::Number(Operand::Number(number), Numbers::only(number)).into()
    }

    /// The value of `nonterminal` whose fields are in `slots`.
    pub fn of(nonterminal: &Nonterminal, slots: &[Operand], ty: Option<usize>) -> Self {
        let field = |((name, holder), &slot): (&(String, Holder), &Operand)| {
            let kind = match *holder {
                Holder::Registers(class) => ValueKind::Registers(slot, class),
                Holder::Number(class) => ValueKind::Field(slot, class),
                Holder::Symbol => ValueKind::Symbol(slot),
            };
            (name.clone(), Self::from(kind))
        };
        let mut fields: Vec<_> = nonterminal.fields.iter().zip(slots).map(field).collect();
        let kind = match &fields[..] {
            [(name, _)] if name.is_empty() => fields.remove(0).1.kind,
            _ => ValueKind::Fields(fields),
        };
        Self { kind, ty }
    }

    /// The fields of the value, or just the value if it has none.
    pub fn spread(self) -> Vec<Self> {
        match self.kind {
            ValueKind::Fields(fields) => fields.into_iter().flat_map(|it| it.1.spread()).collect(),
            _ => vec![self],
        }
    }

    /// What messages call the value.
    pub fn describe(&self, model: &Model) -> String {
        match &self.kind {
            ValueKind::Registers(_, class) => describe(model, Holder::Registers(*class)),
            ValueKind::Named(register) => format!("`{}`", model.registers[register.index()].name),
            ValueKind::Number(..) => "a number".to_owned(),
            ValueKind::Field(_, class) => describe(model, Holder::Number(*class)),
            ValueKind::Symbol(_) => "a symbol".to_owned(),
            ValueKind::Fields(fields) => format!("{} values", fields.len()),
        }
    }

    /// Whether the value is a register that may lie outside `class`, unless an allocator keeps it in.
    pub fn exceeds(&self, model: &Model, class: ClassId) -> bool {
        matches!(self.kind, ValueKind::Registers(_, own)
            if own.class != class && !model.class(own.class).lies_within(model.class(class)))
    }

    /// Where the body has the value if `holder` can take it, and otherwise why not.
    pub fn fit(&self, ranges: Ranges<'_>, holder: Holder) -> Result<Operand, String> {
        let model = ranges.model;
        let takes_symbols = |class| model.class(class).takes_symbols();
        let (operand, numbers, class) = match (&self.kind, holder) {
            (&ValueKind::Registers(operand, given), Holder::Registers(wanted))
                if given == wanted
                    || given.span == wanted.span
                        && model.class(given.class).meets(model.class(wanted.class)) =>
            {
                return Ok(operand);
            }
            (ValueKind::Named(register), Holder::Registers(wanted))
                if model.class(wanted.class).holds(register.0.into()) =>
            {
                return Ok(Operand::Number(register.0.into()));
            }
            (ValueKind::Number(operand, given), Holder::Number(class)) => {
                (*operand, given.clone(), class)
            }
            (&ValueKind::Field(it, given), Holder::Number(class)) if given == class => {
                return Ok(it);
            }
            (&ValueKind::Field(operand, given), Holder::Number(class))
                if takes_symbols(class) || !takes_symbols(given) =>
            {
                (operand, ranges.member(operand, given), class)
            }
            (&ValueKind::Symbol(it), Holder::Number(class)) if takes_symbols(class) => {
                return Ok(it);
            }
            (&ValueKind::Symbol(it), Holder::Symbol) => return Ok(it),
            _ => {
                let (wanted, found) = (describe(model, holder), self.describe(model));
                return Err(format!("expected {wanted}, found {found}"));
            }
        };
        let verdict = ranges.find(Fault::Refused(numbers, class));
        misfit(verdict, &model.class(class).name).map_or(Ok(operand), Err)
    }
}

/// Why a number cannot go to the class or type called `name`, if `verdict` says that it cannot.
pub(super) fn misfit(verdict: Verdict, name: &str) -> Option<String> {
    Some(match verdict.transpose()? {
        Ok(number) => format!("this can be {number}, which `{name}` does not take"),
        Err(Undecided) => format!("cannot decide whether `{name}` takes all that this can be"),
    })
}

fn describe(model: &Model, holder: Holder) -> String {
    match holder {
        Holder::Registers(Registers { class, span: 1 }) => {
            format!("a register of `{}`", model.class(class).name)
        }
        Holder::Registers(Registers { class, span }) => {
            format!("`{}[{span}]`", model.class(class).name)
        }
        Holder::Number(class) => format!("a value of `{}`", model.class(class).name),
        Holder::Symbol => "a symbol".to_owned(),
    }
}
