//! Instructions in a rule's body: which form a call means, and what goes in each operand.

use isagen_runtime::select::Registers;
use isagen_runtime::tables::form::{Access, ClassKind};
use isagen_runtime::tables::select::{Action, Argument, Source};
use isagen_runtime::{FormId, MAX_OPERANDS};

use super::body::{BodyBuilder, Wanted};
use super::ranges::{Fault, Numbers, Ranges};
use super::value::{Value, ValueKind};
use crate::model::Form;
use crate::model::expression::{Halt, Inputs};
use crate::model::select::body::{Operand, is_output};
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
    /// The values of the arguments of `call`. An argument may name an entry of an enum if all the
    /// `forms` that take an enum in its position take that one.
    fn given<'c>(&mut self, call: &'c Call, forms: &[FormId]) -> Option<Vec<Given<'c>>> {
        let mut given: Vec<Given<'_>> = Vec::new();
        for (label, value) in &call.arguments {
            let position = given.iter().filter(|it| it.0.is_none()).count();
            let model = &self.resolver.model;
            let classes = forms.iter().map(|&it| model.form(it)).filter_map(|form| {
                let index = match label {
                    Some(label) => form.operands.iter().position(|it| it.name == label.text),
                    None => form.positional().nth(position),
                };
                Some(form.operands[index?].class)
            });
            let mut enums = classes.filter(|&it| model.class(it).kind == ClassKind::Enum);
            let class = enums.next().filter(|&first| enums.all(|it| it == first));
            for field in self.value(value, Wanted { ty: None, class })?.spread() {
                given.push((label.as_ref(), field, value.place()));
            }
        }
        Some(given)
    }

    /// Emits the instruction that `call` names, and gives its first `count` outputs.
    pub fn instruction(&mut self, call: &Call, count: usize) -> Option<Vec<Value>> {
        let name = Name::new(call.target.text(), call.target.place);
        let forms = self.resolver.forms_named(&name)?;
        let (given, model) = (self.given(call, &forms)?, &*self.resolver.model);
        let (mut taking, mut refusals) = (Vec::new(), Vec::new());
        for id in forms {
            let form = model.form(id);
            let is_on = model.features.satisfied(form.needs, self.features);
            match arguments(self.ranges(), form, &given, count, call.place) {
                Ok(arguments) => {
                    let values = assign(form, &given, call.place).unwrap_or_default();
                    let mut pairs = values.iter().zip(&form.operands);
                    let narrows =
                        pairs.any(|(it, own)| it.is_some_and(|it| it.1.exceeds(model, own.class)));
                    taking.push(((!is_on, narrows), id, arguments));
                }
                Err(refusal) => refusals.push(refusal),
            }
        }
        // A form that the profile lacks is still checked, and then leaves the rule out. One that
        // takes only some of a value's registers comes after one that takes all.
        taking.sort_by_key(|(rank, ..)| *rank);
        if let [(best, first, _), (rank @ (false, _), second, _), ..] = taking[..]
            && rank == best
        {
            let count = taking.iter().filter(|it| it.0 == best).count();
            let message = format!("{count} forms of `{}` take these arguments", name.text);
            let [first, second] = [first, second].map(|it| &model.form(it).name);
            let hint = format!("name one, such as `{first}` or `{second}`");
            return self.resolver.refuse(name.place, message, hint);
        }
        let Some((_, form, arguments)) = taking.into_iter().next() else {
            let nearest = refusals.into_iter().rev().max_by_key(|it| it.progress)?;
            return (self.resolver).refuse(nearest.place, nearest.message, nearest.hint);
        };
        let classes = Vec::from_iter(
            arguments
                .iter()
                .filter(|it| is_output(it))
                .map(|it| it.class),
        );
        self.body.needs.push(model.form(form).needs);
        let slots = self.body.run(Action::Emit, form.0.into(), arguments);
        let outputs = slots.into_iter().zip(classes).take(count);
        Some(
            outputs
                .map(|(slot, class)| ValueKind::Registers(slot, class).into())
                .collect(),
        )
    }
}

impl Refusal {
    /// A refusal whose hint shows how `form` is called.
    fn new(form: &Form, progress: usize, place: Place, message: String) -> Self {
        let hint = format!("it is `{}({})`", form.name, names(form, form.positional()));
        Self {
            progress,
            place,
            message,
            hint,
        }
    }
}

/// The names of these `operands` of `form`, joined by commas.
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
        let mut settable = (0..values.len()).filter(|&index| !form.operands[index].fixed);
        let all = settable.clone();
        let index = settable.find(|&index| form.operands[index].name == label.text);
        if index.is_none_or(|index| values[index].replace(argument).is_some()) {
            let (name, operand) = (&form.name, &label.text);
            let message = format!("`{name}` has no operand `{operand}` left to set");
            return Err(Refusal {
                hint: format!("it has {}", names(form, all)),
                ..Refusal::new(form, 0, label.place, message)
            });
        }
    }
    let open = Vec::from_iter(form.positional().filter(|&index| values[index].is_none()));
    let unnamed = Vec::from_iter(given.iter().filter(|argument| argument.0.is_none()));
    if open.len() != unnamed.len() {
        let (name, wanted, found) = (&form.name, open.len(), unnamed.len());
        let message = format!("`{name}` takes {wanted} arguments, not {found}");
        return Err(Refusal::new(form, 1, call, message));
    }
    for (index, argument) in open.into_iter().zip(unnamed) {
        values[index] = Some(argument);
    }
    Ok(values)
}

/// The value of each operand that has one whenever the rule applies, and a bit for each of the
/// others.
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
        let name = &operand.name;
        let refuse = |place, message| Refusal::new(form, 2 + index, place, message);
        let Ok(span @ 0..=255) = model.expressions.evaluate(operand.span, inputs) else {
            let message = format!("how many registers `{name}` spans is not known here");
            return Err(refuse(call, message));
        };
        let class = Registers {
            class: operand.class,
            span: span as u8,
        };
        let is_register = model.class(operand.class).kind == ClassKind::Registers;
        let holder = match is_register {
            true => Holder::Registers(class),
            false => Holder::Number(operand.class),
        };
        let without_slot = |source, number| Argument {
            source,
            ..Operand::Number(number).argument()
        };
        let is_wanted = operand.access == Access::Out && is_register && outputs < count;
        arguments.push(match (value, operand.default) {
            (Some((_, value, place)), _) => {
                let source = value.fit(ranges, holder).map_err(|it| refuse(*place, it))?;
                match operand.access {
                    Access::InOut if is_register => source.tied(class),
                    Access::Out if is_register && !matches!(value.kind, ValueKind::Named(_)) => {
                        let message = "only a register's name can be given as an output";
                        return Err(refuse(*place, message.to_owned()));
                    }
                    _ => source.argument(),
                }
            }
            (None, Some(default)) if operand.fixed => without_slot(Source::Number, default),
            (None, Some(default)) if !is_wanted => without_slot(Source::Omitted, default),
            (None, _) if is_register => Argument {
                class,
                ..without_slot(Source::Fresh, 0)
            },
            (None, _) => {
                return Err(refuse(
                    call,
                    format!("`{name}` needs a value, given by name"),
                ));
            }
        });
        outputs += usize::from(is_output(&arguments[index]));
    }
    let too_few = || format!("`{}` gives {outputs} results, not {count}", form.name);
    let fault = (outputs < count).then(too_few);
    match fault.or_else(|| broken_condition(ranges, form, &values, inputs)) {
        Some(message) => Err(Refusal::new(form, 2 + values.len(), call, message)),
        None => Ok(arguments),
    }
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
        let verdict = varies.then(|| ranges.find(Fault::Breaks(condition, operands)))?;
        Some(match verdict.transpose()? {
            Ok(number) => {
                format!("an argument can be {number}, which breaks a `where` of `{name}`")
            }
            Err(_) => format!("cannot decide whether these arguments keep a `where` of `{name}`"),
        })
    })
}
