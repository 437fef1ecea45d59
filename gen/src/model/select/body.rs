//! The right side of a rule, as straight-line steps over numbered slots.

use isagen_runtime::select::{Registers, Type};
use isagen_runtime::tables::select::{Action, Argument, Source};

use super::constants::Constants;

/// What a rule does. Its slots are its leaves' values, and then those that its steps make.
#[derive(Clone, Debug, Default)]
pub(crate) struct Body {
    /// How many slots its leaves fill.
    pub inputs: usize,
    /// How many slots there are so far.
    pub slots: usize,
    pub steps: Vec<Step>,
    pub results: Vec<Operand>,
    /// The conditions of its forms.
    pub needs: Vec<isagen_runtime::Condition>,
}

#[derive(Clone, Debug)]
pub(crate) enum Step {
    /// A step that the runtime runs; see [`Action`].
    Run(Action, u32, Vec<Argument>),
    /// The selection of a tree, which makes the fields of its type's home.
    Select(IrTree),
}

/// A value in a body.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operand {
    Slot(usize),
    Number(i64),
}

/// A tree of IR in a body.
#[derive(Clone, Debug)]
pub(crate) enum IrTree {
    /// The fields of a type's home.
    Held(usize, Vec<Operand>),
    /// A constant of a type, known to be in a set.
    Constant(usize, Constants, Operand),
    Operator(usize, Vec<IrTree>),
}

impl Operand {
    pub fn argument(self) -> Argument {
        let (source, value) = match self {
            Self::Slot(slot) => (Source::Slot, slot as i64),
            Self::Number(number) => (Source::Number, number),
        };
        Argument {
            source,
            value,
            class: Registers::default(),
            ty: Type::default(),
        }
    }

    /// The argument for an operand that is read and written.
    pub fn tied(self, class: Registers) -> Argument {
        let source = match self {
            Self::Slot(_) => Source::TiedSlot,
            Self::Number(_) => Source::TiedNumber,
        };
        Argument {
            source,
            class,
            ..self.argument()
        }
    }

    /// This value in another body, where the slot `n` has become `slots[n]`.
    pub fn renamed(self, slots: &[Self]) -> Self {
        match self {
            Self::Slot(slot) => slots[slot],
            number => number,
        }
    }
}

impl Body {
    /// Takes the next `count` slots.
    pub fn take(&mut self, count: usize) -> Vec<Operand> {
        self.slots += count;
        (self.slots - count..self.slots)
            .map(Operand::Slot)
            .collect()
    }

    /// Appends a step, and gives the values that it makes.
    pub fn run(&mut self, action: Action, number: u32, arguments: Vec<Argument>) -> Vec<Operand> {
        let makes = |argument: &&Argument| {
            matches!(
                argument.source,
                Source::Fresh | Source::TiedSlot | Source::TiedNumber
            )
        };
        let count = if action == Action::Emit {
            arguments.iter().filter(makes).count()
        } else {
            1
        };
        self.steps.push(Step::Run(action, number, arguments));
        self.take(count)
    }

    /// Appends a step of another body, whose slots have become `slots`.
    pub fn copy(
        &mut self,
        action: Action,
        number: u32,
        arguments: &[Argument],
        slots: &mut Vec<Operand>,
    ) {
        let rename = |argument: &Argument| match argument.source {
            Source::Slot => {
                let Argument { source, value, .. } = slots[argument.value as usize].argument();
                Argument {
                    source,
                    value,
                    ..*argument
                }
            }
            Source::TiedSlot => slots[argument.value as usize].tied(argument.class),
            _ => *argument,
        };
        let arguments = arguments.iter().map(rename).collect();
        slots.extend(self.run(action, number, arguments));
    }

    /// How many steps do this.
    pub fn count(&self, action: Action) -> usize {
        self.steps
            .iter()
            .filter(|step| matches!(step, Step::Run(it, ..) if *it == action))
            .count()
    }

    /// The forms that it emits.
    pub fn forms(&self) -> impl Iterator<Item = isagen_runtime::FormId> {
        self.steps.iter().filter_map(|step| match step {
            Step::Run(Action::Emit, form, _) => Some(isagen_runtime::FormId(*form as u16)),
            _ => None,
        })
    }

    /// Whether it holds trees that are yet to be selected.
    pub fn selects(&self) -> bool {
        self.steps
            .iter()
            .any(|step| matches!(step, Step::Select(_)))
    }
}
