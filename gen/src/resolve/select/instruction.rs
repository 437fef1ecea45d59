//! Instructions in a rule's body: which form a call means, and what goes in each operand.

use isagen_runtime::select::Registers;
use isagen_runtime::tables::form::{Access, ClassKind};
use isagen_runtime::tables::select::{Action, Argument, Source};
use isagen_runtime::{FormId, MAX_OPERANDS};

use super::body::{BodyBuilder, Wanted};
use super::ranges::{Fault, Numbers, Ranges};
use super::value::{Value, ValueKind};
use crate::model::Form;
use crate::model::expression::Halt;
use crate::model::expression::Inputs;
use crate::model::select::body::Operand;
use crate::model::select::grammar::Holder;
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

impl BodyBuilder<'_, '_> {
    /// The forms that the name in `call` may stand for.
    fn forms_named(&mut self, call: &Call) -> Option<Vec<FormId>> {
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

        Some(forms)
    }

    /// The values of the arguments of `call`. One for an enum's operand in `forms` may name an
    /// entry.
    fn given<'c>(&mut self, call: &'c Call, forms: &[FormId]) -> Option<Vec<Given<'c>>> {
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

        Some(given)
    }

    /// Emits the instruction that `call` names, and gives its first `count` outputs.
    pub fn instruction(&mut self, call: &Call, count: usize) -> Option<Vec<Value>> {
        let (forms, name) = (self.forms_named(call)?, call.target.text());
        let given = self.given(call, &forms)?;
        let model = &*self.lowering.model;
        let (mut taking, mut nearest) = (Vec::new(), None::<Refusal>);
        for &form in &forms {
            match arguments(self.ranges(), model.form(form), &given, count, call.place) {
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
                .map(|(slot, class)| ValueKind::Registers(slot, class).into())
                .collect(),
        )
    }
}

/// The operands that a call gives by position.
fn positional(form: &Form) -> impl Iterator<Item = usize> {
    form.required()
        .filter(|&index| form.operands[index].access != Access::Out)
}

impl Refusal {
    /// A refusal whose hint shows how `form` is called.
    fn new(form: &Form, progress: usize, place: Place, message: String) -> Self {
        let hint = format!("it is `{}({})`", form.name, names(form, positional(form)));
        Self {
            progress,
            place,
            message,
            hint,
        }
    }
}

fn names(form: &Form, operands: impl Iterator<Item = usize>) -> String {
    Vec::from_iter(operands.map(|index| form.operands[index].name.as_str())).join(", ")
}

/// What the call gives for each operand of `form`.
fn assign<'g>(
    form: &Form,
    given: &'g [Given<'g>],
    call: Place,
) -> Result<Vec<Option<&'g Given<'g>>>, Refusal> {
    let mut values = vec![None; form.operands.len()];
    for argument in given {
        let Some(label) = argument.0 else { continue };
        let index = form
            .operands
            .iter()
            .position(|it| it.name == label.text && !it.fixed);
        if index.is_none_or(|index| values[index].replace(argument).is_some()) {
            let settable = (0..values.len()).filter(|&index| !form.operands[index].fixed);
            let message = format!(
                "`{}` has no operand `{}` left to set",
                form.name, label.text
            );
            return Err(Refusal {
                hint: format!("it has {}", names(form, settable)),
                ..Refusal::new(form, 0, label.place, message)
            });
        }
    }
    let open = Vec::from_iter(positional(form).filter(|&index| values[index].is_none()));
    let unnamed = Vec::from_iter(given.iter().filter(|argument| argument.0.is_none()));
    if open.len() != unnamed.len() {
        let message = format!(
            "`{}` takes {} arguments, not {}",
            form.name,
            open.len(),
            unnamed.len()
        );
        return Err(Refusal::new(form, 1, call, message));
    }
    open.into_iter()
        .zip(unnamed)
        .for_each(|(index, argument)| values[index] = Some(argument));
    Ok(values)
}

/// The operands that have one value whenever the rule applies, and a bit for each of the others.
fn known_operands(form: &Form, values: &[Option<&Given<'_>>]) -> ([i64; MAX_OPERANDS], u32) {
    let (mut numbers, mut symbolic) = ([0; MAX_OPERANDS], 0);
    for (index, (operand, value)) in form.operands.iter().zip(values).enumerate() {
        match (value.map(|(_, value, _)| &value.kind), operand.default) {
            (Some(&ValueKind::Number(Operand::Number(number), _)), _) => numbers[index] = number,
            (Some(ValueKind::Named(register)), _) => numbers[index] = register.0.into(),
            (None, Some(default)) if operand.access != Access::Out || operand.fixed => {
                numbers[index] = default
            }
            _ => symbolic |= 1 << index,
        }
    }
    (numbers, symbolic)
}

/// The arguments of `form` for a call that wants `count` outputs.
fn arguments(
    ranges: Ranges<'_>,
    form: &Form,
    given: &[Given<'_>],
    count: usize,
    call: Place,
) -> Result<Vec<Argument>, Refusal> {
    let (model, values) = (ranges.model, assign(form, given, call)?);
    let (numbers, symbolic) = known_operands(form, &values);
    let inputs = Inputs {
        features: &ranges.features,
        operands: &numbers,
        symbolic,
    };
    let (mut arguments, mut outputs) = (Vec::new(), 0);
    for (index, (operand, value)) in form.operands.iter().zip(&values).enumerate() {
        let refuse = |place, message| Refusal::new(form, 2 + index, place, message);
        let Ok(span @ 0..=255) = model.expressions.evaluate(operand.span, inputs) else {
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
                    .fit(ranges, holder)
                    .map_err(|message| refuse(*place, message))?;
                match operand.access {
                    Access::InOut if is_register => source.tied(class),
                    Access::Out if is_register && !matches!(value.kind, ValueKind::Named(_)) => {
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
    let fault = match outputs < count {
        true => Some(format!(
            "`{}` gives {outputs} results, not {count}",
            form.name
        )),
        false => broken_condition(ranges, form, &values, inputs),
    };
    fault.map_or(Ok(arguments), |it| {
        Err(Refusal::new(form, 2 + form.operands.len(), call, it))
    })
}

/// Why some constants in `values` break a `where` of `form`, if any do. `known` has the operands
/// whose values are the same each time.
fn broken_condition(
    ranges: Ranges<'_>,
    form: &Form,
    values: &[Option<&Given<'_>>],
    known: Inputs<'_>,
) -> Option<String> {
    let (name, expressions) = (&form.name, &ranges.model.expressions);
    if let Ok(0) | Err(Halt::Fault) = expressions.evaluate(form.constraint, known) {
        return Some(format!("these arguments break a `where` of `{name}`"));
    }
    form.constraints.iter().find_map(|&(_, condition)| {
        let (reads, mut varies) = (expressions.reads(condition).operands, false);
        let operands = Vec::from_iter(values.iter().enumerate().map(|(index, value)| {
            let numbers = match value.map(|it| &it.1.kind) {
                _ if reads >> index & 1 == 0 => return None,
                _ if known.symbolic >> index & 1 == 0 => {
                    return Some(Numbers::only(known.operands[index]));
                }
                Some(ValueKind::Number(_, numbers)) => numbers.clone(),
                Some(&ValueKind::Field(operand, class)) => ranges.member(operand, class),
                _ => return None,
            };
            varies = true;
            Some(numbers)
        }));
        Some(
            match varies
                .then(|| ranges.find(Fault::Breaks(condition, operands)))?
                .transpose()?
            {
                Ok(number) => {
                    format!("an argument can be {number}, which breaks a `where` of `{name}`")
                }
                Err(_) => {
                    format!("cannot decide whether these arguments keep a `where` of `{name}`")
                }
            },
        )
    })
}
