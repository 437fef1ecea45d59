//! The right side of a rule, as straight-line steps over numbered slots.

use isagen_runtime::select::{Registers, Type};
use isagen_runtime::tables::select::{Action, Argument, Source};

use super::constants::Constants;

/// What a rule does. The first slots hold the values of the pattern's leaves, and the others what
/// the steps make.
#[derive(Clone, Debug, Default)]
pub struct Body {
    /// How many slots the leaves fill.
    pub inputs: usize,
    /// How many slots there are so far.
    pub slots: usize,
    /// The steps, in order.
    pub steps: Vec<Step>,
    /// The fields of the nonterminal that the rule derives.
    pub results: Vec<Operand>,
    /// The features that the rule and its forms need.
    pub needs: Vec<isagen_runtime::Condition>,
}

/// One step of a body, which fills the next slots.
#[derive(Clone, Debug)]
pub enum Step {
    /// A step that the runtime runs; see [`Action`].
    Run(Action, u32, Vec<Argument>),
    /// The selection of a tree, which makes the fields of its type's home.
    Select(IrTree),
}

/// A value in a body.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// The value in this slot.
    Slot(usize),
    /// A constant, or the number of a register that the rule names.
    Number(i64),
}

/// A tree of IR in a body.
#[derive(Clone, Debug)]
pub enum IrTree {
    /// The fields of a type's home.
    Held(usize, Vec<Operand>),
    /// A constant of a type, known to be in a set.
    Constant(usize, Constants, Operand),
    /// An operator, and its operands.
    Operator(usize, Vec<IrTree>),
}

impl Operand {
    /// The value as the argument of a step.
    pub(crate) fn argument(self) -> Argument {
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
    pub(crate) fn tied(self, class: Registers) -> Argument {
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
    pub(crate) fn renamed(self, slots: &[Self]) -> Self {
        match self {
            Self::Slot(slot) => slots[slot],
            number => number,
        }
    }
}

/// Whether `argument` is a register that its instruction writes, and that so takes the next slot.
pub(crate) fn is_output(argument: &Argument) -> bool {
    use Source::{Fresh, TiedNumber, TiedSlot};
    matches!(argument.source, Fresh | TiedSlot | TiedNumber)
}

impl Body {
    /// Takes the next `count` slots.
    pub(crate) fn take(&mut self, count: usize) -> Vec<Operand> {
        self.slots += count;
        Vec::from_iter((self.slots - count..self.slots).map(Operand::Slot))
    }

    /// Appends a step, and gives the values that the step makes.
    pub(crate) fn run(
        &mut self,
        action: Action,
        number: u32,
        arguments: Vec<Argument>,
    ) -> Vec<Operand> {
        let count = match action {
            Action::Emit => arguments.iter().filter(|it| is_output(it)).count(),
            _ => 1,
        };
        self.steps.push(Step::Run(action, number, arguments));
        self.take(count)
    }

    /// Appends a step that makes one value from `arguments`, and gives that value.
    pub(crate) fn make(&mut self, action: Action, number: usize, arguments: &[Operand]) -> Operand {
        let arguments = arguments.iter().map(|it| it.argument()).collect();
        self.run(action, number as u32, arguments)[0]
    }

    /// Appends `step` of another body, whose slots have become `slots`, unless the step is IR.
    pub(crate) fn copy(&mut self, step: &Step, slots: &mut Vec<Operand>) {
        let Step::Run(action, number, arguments) = step else {
            return;
        };
        let arguments = arguments.iter().map(|&(mut own)| {
            let moved = match own.source {
                Source::Slot => slots[own.value as usize].argument(),
                Source::TiedSlot => slots[own.value as usize].tied(own.class),
                _ => own,
            };
            (own.source, own.value) = (moved.source, moved.value);
            own
        });
        slots.extend(self.run(*action, *number, arguments.collect()));
    }

    /// This body, which has no IR, for leaves that fill the slots in this `order`. `sizes` has the
    /// number of slots of each leaf.
    pub(crate) fn with_leaves_in(&self, order: &[usize], sizes: &[usize]) -> Self {
        let (mut body, mut leaves) = (Self::default(), vec![Vec::new(); sizes.len()]);
        order
            .iter()
            .for_each(|&leaf| leaves[leaf] = body.take(sizes[leaf]));
        let mut slots = leaves.concat();
        self.steps
            .iter()
            .for_each(|step| body.copy(step, &mut slots));
        body.results = self.results.iter().map(|it| it.renamed(&slots)).collect();
        body
    }

    /// The number that each step with this `action` has, such as the form that it emits.
    pub fn numbers(&self, action: Action) -> impl Iterator<Item = u32> {
        self.steps.iter().filter_map(move |step| match *step {
            Step::Run(own, number, _) if own == action => Some(number),
            _ => None,
        })
    }

    /// How many steps have this `action`.
    pub fn count(&self, action: Action) -> usize {
        self.numbers(action).count()
    }

    /// Whether the body holds trees of IR that are yet to be selected.
    pub fn selects(&self) -> bool {
        self.steps.iter().any(|it| matches!(it, Step::Select(_)))
    }
}
