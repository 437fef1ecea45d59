//! Runs the steps of a rule's body: instructions, computed numbers and trees of IR.

use isagen_gen::model::expression::ExprId;
use isagen_gen::select::{Body, Holder, IrTree, Operand, Step};
use isagen_runtime::select::Registers;
use isagen_runtime::tables::form::{Access, ClassKind};
use isagen_runtime::tables::select::{self, Action, Source};
use isagen_runtime::{FormId, Register};

use super::{Code, Slot, UNSETTLES};
use crate::claim::compare::events;
use crate::claim::story::Line;
use crate::claim::{Failure, is_void};
use crate::execute::{self, Argument, Given, Pin, Symbol};
use crate::term::Term;

impl Code<'_, '_> {
    /// Runs the steps of `body`, with the allocator's choice `pin`.
    pub(super) fn body(&mut self, body: &Body, pin: Option<(usize, Pin)>) {
        for (index, step) in body.steps.iter().enumerate() {
            let (path, before) = (
                self.run.path,
                [self.run.loads.len(), self.run.effects.len()],
            );
            match step {
                Step::Run(Action::Emit, form, arguments) => {
                    let pin = pin.filter(|it| it.0 == index).map(|it| it.1);
                    let (line, pins) = self.emit(FormId(*form as u16), arguments, pin);
                    self.story.steps.push((path, line));
                    self.pins.extend(pins.into_iter().map(|it| (index, it)));
                }
                Step::Run(action, number, arguments) => {
                    let slot = self.make(*action, *number as usize, arguments);
                    self.slots.push(slot);
                }
                Step::Select(tree) => self.select(tree),
            }
            self.story
                .steps
                .extend(events(self.machine, &self.run, before));
        }
    }

    /// What a step that is no instruction makes.
    fn make(&mut self, action: Action, number: usize, arguments: &[select::Argument]) -> Slot {
        let (machine, terms, rules) =
            (self.machine, &self.machine.terms, &self.machine.model.rules);
        let slot = |argument: &select::Argument| match argument.source {
            Source::Slot => self.slots[argument.value as usize].clone(),
            _ if matches!(action, Action::Join | Action::Part) => {
                let units = machine.model.units(Register(argument.value as u16));
                Slot::Registers(machine.read(&units, &[&self.run.registers]))
            }
            _ => Slot::Number(terms.integer(argument.value, 64)),
        };
        let slots = Vec::from_iter(arguments.iter().map(slot));
        let values = slots.iter().map(Slot::value);
        match (action, &slots[..]) {
            (Action::Symbol, _) => Slot::Symbol(machine.symbol_named(&rules.names[number])),
            (Action::Modify, [Slot::Symbol(symbol)]) => {
                let modifiers = [&symbol.modifiers[..], &[number]].concat();
                Slot::Symbol(Symbol {
                    modifiers,
                    ..*symbol
                })
            }
            (Action::Part, &[Slot::Registers(whole)]) => {
                let half = terms.width(whole) / 2;
                Slot::Registers(terms.extract(whole, number as u16 * half, half))
            }
            (Action::View, &[Slot::Registers(own)]) => {
                let (to, slot) = (arguments[0].class, arguments[0].value as usize);
                let whole = self.wholes.iter().find(|it| it.0 == slot);
                let kept = machine.kept_bits(to.class).max(terms.width(own));
                let known = whole.map_or(own, |it| terms.resize(it.1, kept, false));
                Slot::Registers(machine.padded(known, machine.model.bits_in(to)))
            }
            (Action::Join, _) => Slot::Registers(terms.join(values)),
            _ => {
                let operands = values.map(execute::Operand::Number).collect();
                let computed = machine.compute(&rules.expressions, ExprId(number as u32), operands);
                Slot::Number(computed.expect("the operands are numbers").0)
            }
        }
    }

    /// Runs one instruction. Gives a line about it, and the allocator's other choices.
    fn emit(
        &mut self,
        id: FormId,
        arguments: &[select::Argument],
        pin: Option<Pin>,
    ) -> (Line, Vec<Pin>) {
        let (machine, model) = (self.machine, self.machine.model);
        let (form, mut shown) = (model.form(id), Vec::new());
        let given = Vec::from_iter(form.operands.iter().zip(arguments).map(
            |(operand, argument)| {
                let given = self.given(operand.class, argument);
                let line = match given {
                    Given::Fixed(Argument::Register(it)) | Given::InPlace(_, it) => {
                        Line::new(&model.registers[it.index()].text)
                    }
                    Given::Fixed(Argument::Symbol(ref symbol)) => {
                        let names = symbol.modifiers.iter().rev();
                        let names = names.filter_map(|&it| model.modifiers.get_index(it));
                        let line =
                            Line::new(String::from_iter(names.map(|it| format!("{}(", it.0))));
                        line.value("", symbol.address)
                            .text(")".repeat(symbol.modifiers.len()))
                    }
                    Given::Fixed(Argument::Number(it))
                    | Given::Input(_, it)
                    | Given::Output(_, it) => it.into(),
                };
                match argument.source {
                    Source::Fresh | Source::Omitted => {}
                    _ if operand.fixed => {}
                    _ if operand.default.is_none() && operand.access != Access::Out => {
                        shown.push(line)
                    }
                    _ => shown.push(Line::new(format!("{}: ", operand.name)).list([line])),
                }
                given
            },
        ));
        let (outputs, pins) = machine.emit(&mut self.run, id, &given, pin);
        let (outputs, wholes): (Vec<_>, Vec<_>) = outputs.into_iter().unzip();
        self.wholes.extend((self.slots.len()..).zip(wholes));
        let mut line = Line::new(format!("{}(", form.name)).list(shown).text(")");
        if !outputs.is_empty() {
            line = line
                .text(" gives ")
                .list(outputs.iter().map(|&it| it.into()));
        }
        if let Some((operand, register)) = pin {
            let (operand, register) = (&form.operands[operand], &model.registers[register.index()]);
            let shares = given.iter().any(|it| matches!(it, Given::Input(..)));
            line = line.text(match operand.access == Access::Out && shares {
                true => format!(", if `{}` is an input's register", operand.name),
                false => format!(", if `{}` is `{}`", operand.name, register.text),
            });
        }
        self.slots.extend(outputs.into_iter().map(Slot::Registers));
        (line, pins)
    }

    /// What `argument` gives an operand of `class`.
    fn given(&self, class: isagen_runtime::ClassId, argument: &select::Argument) -> Given {
        let (machine, terms, model) = (self.machine, &self.machine.terms, self.machine.model);
        let (register, own) = (Register(argument.value as u16), argument.class);
        let slot = || &self.slots[argument.value as usize];
        match argument.source {
            Source::Fresh => Given::Output(own, terms.variable(model.bits_in(own))),
            Source::TiedSlot => Given::Output(own, slot().value()),
            // Frames are made in the stack pointer itself.
            Source::TiedNumber if model.behaviours.stack == Some(register) => {
                Given::InPlace(own, register)
            }
            Source::TiedNumber => Given::Output(own, machine.contents(&self.run, register, own)),
            Source::Slot => match slot() {
                &Slot::Registers(value) => {
                    let span = terms.width(value) / model.bits_in(Registers { class, span: 1 });
                    let span = span as u8;
                    Given::Input(Registers { class, span }, value)
                }
                &Slot::Number(number) => Given::Fixed(Argument::Number(number)),
                Slot::Symbol(symbol) => Given::Fixed(Argument::Symbol(symbol.clone())),
            },
            _ if model.class(class).kind == ClassKind::Registers => {
                Given::Fixed(Argument::Register(register))
            }
            _ => Given::Fixed(Argument::Number(terms.integer(argument.value, 64))),
        }
    }

    /// The values of `operands` as the fields of `nonterminal`.
    pub(super) fn fields(&self, operands: &[Operand], nonterminal: usize) -> Vec<Term> {
        let (machine, model) = (self.machine, self.machine.model);
        let holders = &model.rules.grammar.nonterminals[nonterminal].fields;
        let field = |(operand, (_, holder)): (&Operand, &(_, Holder))| match (*operand, *holder) {
            (Operand::Number(register), Holder::Registers(class)) => {
                machine.contents(&self.run, Register(register as u16), class)
            }
            (Operand::Number(number), _) => machine.terms.integer(number, 64),
            (Operand::Slot(slot), holder) => match (&self.slots[slot], holder) {
                (Slot::Symbol(symbol), Holder::Number(class)) => machine.linked(
                    symbol,
                    model.class(class),
                    machine.any_address(),
                    Term::TRUE,
                ),
                (Slot::Symbol(symbol), _) if !symbol.modifiers.is_empty() => {
                    machine.give_up("it gives IR a symbol that is under a modifier".to_owned());
                    symbol.address
                }
                (slot, _) => slot.value(),
            },
        };
        operands.iter().zip(holders).map(field).collect()
    }

    fn fail(&mut self, condition: Term, summary: String, detail: Line) {
        let happens = self.machine.terms.and(self.run.path, condition);
        self.failures.push(Failure {
            happens,
            summary,
            detail,
        });
    }

    /// Runs a tree of IR as any code that right rules may select for it.
    fn select(&mut self, tree: &IrTree) {
        let (machine, rules, start) = (self.machine, &self.machine.model.rules, self.machine.run());
        let detail = Line::new("expected `rounding` and `assumes` of `proofs` to hold for the IR");
        self.fail(self.unsettles(&start), UNSETTLES.to_owned(), detail);
        let (value, ty) = self.meaning(tree);
        if !is_void(&rules.grammar.types[ty]) {
            self.take(rules.grammar.types[ty].home(), value);
        }
        // Those rules may change any register that no meaning mentions.
        let observed = rules.meanings.observed.iter();
        let observed = Vec::from_iter(observed.flat_map(|&it| machine.model.units(it)));
        let mut changed = Vec::from_iter(self.run.registers.iter_mut());
        changed.sort_by_key(|it| *it.0);
        for (_, value) in changed.into_iter().filter(|it| !observed.contains(it.0)) {
            *value = machine.terms.variable(machine.terms.width(*value));
        }
        if self.run.registers.keys().any(|it| !observed.contains(it)) {
            machine.assume(machine.terms.not(self.unsettles(&start)));
        }
    }

    /// Any value that `tree` may give, and its type.
    fn meaning(&mut self, tree: &IrTree) -> (Term, usize) {
        let (machine, terms, rules) =
            (self.machine, &self.machine.terms, &self.machine.model.rules);
        match *tree {
            IrTree::Constant(ty, _, operand) => {
                let number = match operand {
                    Operand::Slot(slot) => self.slots[slot].value(),
                    Operand::Number(number) => terms.integer(number, 64),
                };
                (terms.resize(number, rules.meanings.widths[ty], true), ty)
            }
            IrTree::Held(ty, ref operands) => {
                let (own, home) = (&rules.grammar.types[ty], rules.grammar.types[ty].home());
                let fields = self.fields(operands, home);
                let value = machine.held(&self.run, home, &fields);
                let summary = format!("it gives IR a register that holds no `{}`", own.name);
                let detail = Line::new(format!("expected `{}` in its home, got ", own.name));
                let is_held = machine.stands_for(home, &fields, value);
                self.fail(
                    terms.not(is_held),
                    summary,
                    self.with_fields(detail, home, &fields),
                );
                (value, ty)
            }
            IrTree::Operator(operator, ref operands) => {
                let operands = Vec::from_iter(operands.iter().map(|it| self.meaning(it).0));
                let (own, path, end) = (
                    &rules.grammar.operators[operator],
                    self.run.path,
                    machine.any_address(),
                );
                let outcome = machine.operate(&mut self.run, operator, &operands, end);
                let value = machine.any_allowed(&outcome);
                let call = Line::new(format!("{}(", own.name));
                let mut line = call.list(operands.iter().map(|&it| it.into())).text(")");
                self.failures.push(Failure {
                    happens: terms.and(path, terms.not(outcome.assumed)),
                    summary: format!("it breaks what `{}` assumes", own.name),
                    detail: line.clone().text(" has no meaning"),
                });
                if !is_void(&rules.grammar.types[own.result]) {
                    line = line.value(" gives ", value);
                }
                self.story
                    .steps
                    .push((terms.and(path, outcome.assumed), line));
                self.run.pc = end;
                (value, own.result)
            }
        }
    }
}
