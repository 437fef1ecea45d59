//! What is known about a value in a rule's body, and whether it fits where it is put.

use isagen_runtime::select::Registers;
use isagen_runtime::tables::form::{ClassKind, Extension};
use isagen_runtime::tables::program::{Inputs, Program, evaluate};
use isagen_runtime::{ClassId, Register};

use crate::model::Model;
use crate::model::select::body::Operand;
use crate::model::select::constants::{Constants, MAX_LISTED};
use crate::model::select::grammar::{Holder, Nonterminal};

/// A value in a body.
#[derive(Clone, Debug)]
pub(super) struct Value {
    pub sort: Sort,
    /// The type whose home it is in, if that is known.
    pub ty: Option<usize>,
}

#[derive(Clone, Debug)]
pub(super) enum Sort {
    Registers(Operand, Registers),
    /// A register that the rule names.
    Named(Register),
    Number(Operand, Numbers),
    /// A member of a class, which may be a symbol.
    Field(Operand, ClassId),
    Symbol(Operand),
    /// The fields of a nonterminal; none for `void`.
    Fields(Vec<(String, Value)>),
}

/// The numbers that a value can be.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Numbers {
    pub set: Constants,
    /// Whether `set` is all of them, and not just a sample.
    pub complete: bool,
}

impl From<Sort> for Value {
    fn from(sort: Sort) -> Self {
        Self { sort, ty: None }
    }
}

impl Value {
    pub fn number(number: i64) -> Self {
        Sort::Number(
            Operand::Number(number),
            Numbers {
                set: Constants::listed([number]),
                complete: true,
            },
        )
        .into()
    }

    /// The value of `nonterminal` whose fields are in `slots`.
    pub fn of(nonterminal: &Nonterminal, slots: &[Operand], ty: Option<usize>) -> Self {
        let field = |((name, holder), &slot): (&(String, Holder), &Operand)| {
            let sort = match *holder {
                Holder::Registers(class) => Sort::Registers(slot, class),
                Holder::Number(class) => Sort::Field(slot, class),
                Holder::Symbol => Sort::Symbol(slot),
            };
            (name.clone(), Self::from(sort))
        };
        let mut fields: Vec<_> = nonterminal.fields.iter().zip(slots).map(field).collect();
        let sort = match &fields[..] {
            [(name, _)] if name.is_empty() => fields.remove(0).1.sort,
            _ => Sort::Fields(fields),
        };
        Self { sort, ty }
    }

    /// Its fields, or itself.
    pub fn spread(self) -> Vec<Self> {
        match self.sort {
            Sort::Fields(fields) => fields
                .into_iter()
                .flat_map(|(_, field)| field.spread())
                .collect(),
            _ => vec![self],
        }
    }

    /// What messages call it.
    pub fn describe(&self, model: &Model) -> String {
        match &self.sort {
            Sort::Registers(_, class) => describe(model, Holder::Registers(*class)),
            Sort::Named(register) => format!("`{}`", model.registers[register.index()].name),
            Sort::Number(..) => "a number".to_owned(),
            Sort::Field(_, class) => describe(model, Holder::Number(*class)),
            Sort::Symbol(_) => "a symbol".to_owned(),
            Sort::Fields(fields) => format!("{} values", fields.len()),
        }
    }

    /// Where it is, if `holder` can take it, and otherwise why not.
    pub fn fit(&self, model: &Model, features: u128, holder: Holder) -> Result<Operand, String> {
        let mismatch = || {
            format!(
                "expected {}, found {}",
                describe(model, holder),
                self.describe(model)
            )
        };
        let numbers = |operand, set: &Constants, class| match taken(model, features, class)
            .and_then(|it| set.outside(&it))
        {
            Some(number) => Err(format!(
                "this can be {number}, which `{}` does not take",
                model.class(class).name
            )),
            None => Ok(operand),
        };
        match (&self.sort, holder) {
            (&Sort::Registers(operand, given), Holder::Registers(wanted)) => {
                let (entries, class) =
                    (&model.class(given.class).entries, model.class(wanted.class));
                let is_subset = given.class == wanted.class
                    || entries.iter().all(|it| class.holds(it.value.into()));
                (is_subset && given.span == wanted.span)
                    .then_some(operand)
                    .ok_or_else(mismatch)
            }
            (Sort::Named(register), Holder::Registers(wanted))
                if model.class(wanted.class).holds(register.0.into()) =>
            {
                Ok(Operand::Number(register.0.into()))
            }
            (Sort::Number(operand, given), Holder::Number(class)) => {
                numbers(*operand, &given.set, class)
            }
            (&Sort::Field(operand, given), Holder::Number(class)) if given == class => Ok(operand),
            (&Sort::Field(operand, given), Holder::Number(class))
                if takes_symbols(model, class) || !takes_symbols(model, given) =>
            {
                taken(model, features, given)
                    .map_or(Ok(operand), |set| numbers(operand, &set, class))
            }
            (&Sort::Symbol(operand), Holder::Number(class)) if takes_symbols(model, class) => {
                Ok(operand)
            }
            (&Sort::Symbol(operand), Holder::Symbol) => Ok(operand),
            _ => Err(mismatch()),
        }
    }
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

pub(super) fn takes_symbols(model: &Model, class: ClassId) -> bool {
    !model.class(class).known && !model.class(class).is_named()
}

/// The registers that those of `class` are made of, and how many; `None` if they have no parts.
pub(super) fn parts(model: &Model, class: Registers) -> Option<(Registers, usize)> {
    if class.span > 1 {
        return Some((Registers { span: 1, ..class }, class.span.into()));
    }
    let mut lists = model
        .class(class.class)
        .entries
        .iter()
        .map(|it| &model.registers[usize::from(it.value)].parts);
    let first = lists.next()?;
    let part = model.registers[first.first()?.index()].class;
    let is_alike = |list: &Vec<Register>| {
        list.len() == first.len() && list.iter().all(|it| model.class(part).holds(it.0.into()))
    };
    lists.all(is_alike).then_some((
        Registers {
            class: part,
            span: 1,
        },
        first.len(),
    ))
}

/// The values of `class` with no prefix; `None` if only a formula tells them and they are too many.
pub(super) fn members(model: &Model, features: u128, id: ClassId) -> Option<Constants> {
    let class = model.class(id);
    let (min, max) = class.range();
    if class.is_named() {
        return Some(Constants::listed(
            class.entries.iter().map(|entry| entry.value.into()),
        ));
    } else if min > max {
        return Some(Constants::multiples(i64::MIN, i64::MAX, class.scale.into()));
    }
    let is_aligned = class.bias.trailing_zeros() >= class.scale.into();
    if class.mapping.is_none() && class.constraint == Program::TRUE && is_aligned {
        return Some(Constants::multiples(min, max, class.scale.into()));
    }
    let run = |program, value| {
        evaluate(
            &model.programs.nodes,
            program,
            Inputs {
                features,
                operands: &[value],
                symbolic: 0,
            },
        )
        .ok()
    };
    let count = Some(1u128 << class.width).filter(|&count| count <= MAX_LISTED)?;
    let values = (0..count as i64).map(|field| min.wrapping_add(field << class.scale));
    let values = values.filter_map(|value| {
        class
            .mapping
            .map_or(Some(value), |(decode, _)| run(decode, value))
    });
    Some(Constants::listed(
        values.filter(|&value| run(class.constraint, value) != Some(0)),
    ))
}

/// The numbers that an operand of `class` takes, with a prefix or under either sign if it can.
pub(super) fn taken(model: &Model, features: u128, id: ClassId) -> Option<Constants> {
    let class = model.class(id);
    let either_sign = |bits: u8, zeros: u8| {
        let high = (1i128 << bits) - 1;
        Some(Constants::multiples(
            -1 << (bits.clamp(1, 64) - 1),
            high.min(i64::MAX.into()) as i64,
            zeros.into(),
        ))
    };
    match class.extension {
        Extension::Always => either_sign(model.settings.prefix_width, 0),
        Extension::Optional => either_sign(model.settings.prefix_width, class.scale),
        Extension::Never if class.kind == ClassKind::Address => None,
        Extension::Never if class.wraps => either_sign(class.width + class.scale, class.scale),
        Extension::Never => members(model, features, id),
    }
}
