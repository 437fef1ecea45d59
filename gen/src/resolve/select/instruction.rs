//! Instructions in a rule's body: which form a call means, and what goes in each operand.

use isagen_runtime::select::Registers;
use isagen_runtime::tables::form::{Access, ClassKind};
use isagen_runtime::tables::program::{Inputs, evaluate, may_hold};
use isagen_runtime::tables::select::{Action, Argument, Source};
use isagen_runtime::{FormId, MAX_OPERANDS};

use super::body::{Builder, Wanted};
use super::value::{Sort, Value};
use crate::model::select::body::Operand;
use crate::model::select::grammar::Holder;
use crate::model::{Form, Model};
use crate::syntax::rules::Call;
use crate::syntax::source::Place;
use crate::syntax::tree::Name;

/// An argument, with its name if it has one.
type Given<'c> = (Option<&'c Name>, Value, Place);

/// Why a form does not take a call. The form that got furthest is the one to tell the author about.
struct Refusal {
    progress: usize,
    place: Place,
    message: String,
    hint: String,
}

impl Builder<'_, '_> {
    /// Emits the instruction that `call` names, and gives its first `count` outputs.
    pub fn instruction(&mut self, call: &Call, count: usize) -> Option<Vec<Value>> {
        let (model, name) = (&self.lowering.model, call.target.text());
        let all = &model.instructions[&call.target.names[0].text].forms;
        let mut forms = all.clone();
        forms.retain(|&form| {
            let mut alternatives = model.form(form).alternatives();
            call.target.names[1..]
                .iter()
                .all(|wanted| alternatives.any(|it| it == wanted.text))
        });
        if all.is_empty() {
            // Its own definition has an error.
            return None;
        } else if forms.is_empty() {
            let known = all.iter().map(|&form| model.form(form).name.as_str());
            self.lowering
                .report
                .unknown(call.target.place, "form", &name, known);
            return None;
        }

        let mut given: Vec<Given<'_>> = Vec::new();
        for (label, value) in &call.arguments {
            let (model, position) = (
                &self.lowering.model,
                given.iter().filter(|it| it.0.is_none()).count(),
            );
            let class = forms.iter().find_map(|&form| {
                let form = model.form(form);
                let index = match label {
                    Some(label) => form.operands.iter().position(|it| it.name == label.text),
                    None => positional(form).nth(position),
                };
                Some(form.operands[index?].class)
                    .filter(|&class| model.class(class).kind == ClassKind::Enum)
            });
            let values = self.value(value, Wanted { ty: None, class })?.spread();
            given.extend(
                values
                    .into_iter()
                    .map(|it| (label.as_ref(), it, value.place())),
            );
        }

        let model = &*self.lowering.model;
        let (mut taking, mut nearest) = (Vec::new(), None::<Refusal>);
        for &form in &forms {
            match arguments(
                model,
                self.features,
                model.form(form),
                &given,
                count,
                call.place,
            ) {
                Ok(arguments) => taking.push((form, arguments)),
                Err(refusal)
                    if nearest
                        .as_ref()
                        .is_none_or(|it| it.progress < refusal.progress) =>
                {
                    nearest = Some(refusal)
                }
                Err(_) => {}
            }
        }
        // A form that the profile lacks is still checked, and then leaves the rule out.
        let is_enabled = |(form, _): &(FormId, _)| self.satisfies(model.form(*form).needs);
        let enabled: Vec<&str> = taking
            .iter()
            .filter(|it| is_enabled(it))
            .map(|it| model.form(it.0).name.as_str())
            .collect();
        if let [first, second, ..] = enabled[..] {
            let message = format!("{} forms of `{name}` take these arguments", enabled.len());
            return self.lowering.refuse(
                call.target.place,
                message,
                format!("name one, such as `{first}` or `{second}`"),
            );
        }
        let chosen = taking.iter().position(is_enabled).unwrap_or(0);
        let Some((form, arguments)) = taking.into_iter().nth(chosen) else {
            let Refusal {
                place,
                message,
                hint,
                ..
            } = nearest?;
            return self.lowering.refuse(place, message, hint);
        };
        let made = arguments.iter().filter(|it| {
            matches!(
                it.source,
                Source::Fresh | Source::TiedSlot | Source::TiedNumber
            )
        });
        let classes: Vec<Registers> = made.map(|argument| argument.class).collect();
        self.body.needs.push(model.form(form).needs);
        let slots = self.body.run(Action::Emit, form.0.into(), arguments);
        Some(
            slots
                .into_iter()
                .zip(classes)
                .take(count)
                .map(|(slot, class)| Sort::Registers(slot, class).into())
                .collect(),
        )
    }
}

/// The operands that a call gives by position.
fn positional(form: &Form) -> impl Iterator<Item = usize> {
    form.required()
        .filter(|&index| form.operands[index].access != Access::Out)
}

/// The arguments of `form` for a call that wants `count` outputs.
fn arguments(
    model: &Model,
    features: u128,
    form: &Form,
    given: &[Given<'_>],
    count: usize,
    call: Place,
) -> Result<Vec<Argument>, Refusal> {
    let names = |indices: &mut dyn Iterator<Item = usize>| -> String {
        indices
            .map(|index| form.operands[index].name.as_str())
            .collect::<Vec<_>>()
            .join(", ")
    };
    let refuse = |progress, place, message: String| {
        let hint = format!("it is `{}({})`", form.name, names(&mut positional(form)));
        Refusal {
            progress,
            place,
            message,
            hint,
        }
    };
    let mut values: Vec<Option<&Given<'_>>> = vec![None; form.operands.len()];
    for argument in given {
        let Some(label) = argument.0 else { continue };
        let index = form
            .operands
            .iter()
            .position(|it| it.name == label.text && !it.fixed);
        if index.is_none_or(|index| values[index].replace(argument).is_some()) {
            let settable = &mut (0..values.len()).filter(|&index| !form.operands[index].fixed);
            let message = format!(
                "`{}` has no operand `{}` left to set",
                form.name, label.text
            );
            return Err(Refusal {
                hint: format!("it has {}", names(settable)),
                ..refuse(0, label.place, message)
            });
        }
    }
    let open: Vec<usize> = positional(form)
        .filter(|&index| values[index].is_none())
        .collect();
    let unnamed: Vec<_> = given
        .iter()
        .filter(|argument| argument.0.is_none())
        .collect();
    if open.len() != unnamed.len() {
        return Err(refuse(
            1,
            call,
            format!(
                "`{}` takes {} arguments, not {}",
                form.name,
                open.len(),
                unnamed.len()
            ),
        ));
    }
    open.into_iter()
        .zip(unnamed)
        .for_each(|(index, argument)| values[index] = Some(argument));

    // The operands that are known now, for spans and `where`.
    let (mut numbers, mut symbolic) = ([0; MAX_OPERANDS], 0);
    for (index, (operand, value)) in form.operands.iter().zip(&values).enumerate() {
        match (value.map(|(_, value, _)| &value.sort), operand.default) {
            (Some(&Sort::Number(Operand::Number(number), _)), _) => numbers[index] = number,
            (Some(Sort::Named(register)), _) => numbers[index] = register.0.into(),
            (None, Some(default)) if operand.access != Access::Out || operand.fixed => {
                numbers[index] = default
            }
            _ => symbolic |= 1 << index,
        }
    }
    let inputs = Inputs {
        features,
        operands: &numbers,
        symbolic,
    };

    let (mut arguments, mut outputs) = (Vec::new(), 0);
    for (index, (operand, value)) in form.operands.iter().zip(values).enumerate() {
        let refuse = |place, message| refuse(2 + index, place, message);
        let Ok(span @ 0..=255) = evaluate(&model.programs.nodes, operand.span, inputs) else {
            return Err(refuse(
                call,
                format!(
                    "how many registers `{}` spans is not known here",
                    operand.name
                ),
            ));
        };
        let class = Registers {
            class: operand.class,
            span: span as u8,
        };
        let is_register = model.class(operand.class).kind == ClassKind::Registers;
        let holder = if is_register {
            Holder::Registers(class)
        } else {
            Holder::Number(operand.class)
        };
        let is_wanted =
            operand.access == Access::Out && is_register && !operand.fixed && outputs < count;
        arguments.push(match (value, operand.default) {
            (Some((_, value, place)), _) => {
                let source = value
                    .fit(model, features, holder)
                    .map_err(|message| refuse(*place, message))?;
                match operand.access {
                    Access::InOut if is_register => source.tied(class),
                    Access::Out if is_register && !matches!(value.sort, Sort::Named(_)) => {
                        return Err(refuse(
                            *place,
                            "only a register's name can be given as an output".to_owned(),
                        ));
                    }
                    _ => source.argument(),
                }
            }
            (None, Some(default)) if !is_wanted => {
                let source = if operand.fixed {
                    Source::Number
                } else {
                    Source::Omitted
                };
                Argument {
                    source,
                    ..Operand::Number(default).argument()
                }
            }
            (None, _) if is_register => Argument {
                source: Source::Fresh,
                class,
                ..Operand::Number(0).argument()
            },
            (None, _) => {
                return Err(refuse(
                    call,
                    format!("`{}` needs a value, given by name", operand.name),
                ));
            }
        });
        outputs += usize::from(matches!(
            arguments[index].source,
            Source::Fresh | Source::TiedSlot | Source::TiedNumber
        ));
    }
    let progress = 2 + form.operands.len();
    if outputs < count {
        return Err(refuse(
            progress,
            call,
            format!("`{}` gives {outputs} results, not {count}", form.name),
        ));
    } else if !may_hold(&model.programs.nodes, form.constraint, inputs) {
        return Err(refuse(
            progress,
            call,
            format!("these arguments break a `where` of `{}`", form.name),
        ));
    }
    Ok(arguments)
}
