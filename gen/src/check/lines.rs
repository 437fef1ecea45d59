//! Whether a form takes a line, as a formula.
//!
//! The inputs of the circuit pick one line of a *source* template: which optional parts it has,
//! and which name or number stands at each step. A form's template is then run over that line as
//! the matcher would run it, along every way in which the two can line up.
//!
//! A symbol counts as the number that it turns out to be, so forms that take different numbers do
//! not overlap on symbols either.

use std::collections::BTreeMap;
use std::rc::Rc;

use isagen_runtime::FormId;
use isagen_runtime::tables::form::{ClassKind, Extension, Role};
use rustc_hash::FxHashMap;

use super::alignment::{Alignment, Move, State};
use super::templates::{Meeting, NUMBER, SetId, Sets, Step};
use crate::model::expression::ExprId;
use crate::model::logic::{Bit, Formulas, Operands, Undecided, Word, constant, resized};
use crate::model::{Class, Form};

/// The most ways for two templates to line up that are followed apart.
const MAX_READINGS: usize = 20_000;

/// A form, and the index of one of its templates.
pub(super) type Source = (FormId, usize);

/// The inputs that say what a line has at one step of its source.
pub(super) struct Slot {
    /// Whether an optional part is there.
    pub present: Bit,
    /// The position of the string in the step's set.
    pub choice: Word,
    /// A number's value.
    pub number: Word,
    /// The bits of a number as a float.
    pub float: Word,
    pub symbolic: Bit,
    /// Whether a number has the mark that asks for a prefix.
    pub marked: Bit,
    /// Whether a number is one that only a float takes.
    pub fractional: Bit,
}

/// One way to read the start of a line: when it applies, and the operands that will matter later.
#[derive(Clone)]
struct Reading {
    /// All of these are set. Readings that part and meet again keep what they had in common.
    applies: Vec<Bit>,
    operands: Operands,
    marked: Bit,
}

impl Reading {
    fn also(&mut self, condition: Bit) {
        self.applies
            .extend((condition != Bit::TRUE).then_some(condition));
    }
}

/// The source of a line and its reader, run side by side.
struct Run<'m> {
    forms: [&'m Form; 2],
    alignment: Alignment,
    /// A bit for each operand of the reader that a `where`, a span or a tie reads.
    kept: u32,
}

/// Makes the formulas, and keeps those that are needed again.
pub(super) struct Lines<'a, 'm> {
    pub formulas: &'a mut Formulas<'m>,
    pub sets: Sets<'m>,
    /// Whether registers have to start their spans. Without, a form takes more, but is much
    /// simpler.
    pub with_spans: bool,
    slots: Vec<Rc<Slot>>,
    taken: FxHashMap<(Source, FormId, bool), Result<Bit, Undecided>>,
    /// The results of [`Self::picks`] and [`Self::name_value`], by step and meeting.
    picked: FxHashMap<(usize, *const Meeting), Bit>,
    named: FxHashMap<(Option<usize>, *const Meeting), Word>,
}

impl<'a, 'm> Lines<'a, 'm> {
    pub fn new(formulas: &'a mut Formulas<'m>) -> Self {
        Self {
            sets: Sets::new(formulas.model),
            formulas,
            with_spans: true,
            slots: Vec::new(),
            taken: FxHashMap::default(),
            picked: FxHashMap::default(),
            named: FxHashMap::default(),
        }
    }

    pub fn slot(&mut self, step: usize) -> Rc<Slot> {
        let circuit = &mut self.formulas.circuit;
        while self.slots.len() <= step {
            self.slots.push(Rc::new(Slot {
                present: circuit.input(),
                choice: circuit.inputs(20),
                number: circuit.inputs(64),
                float: circuit.inputs(64),
                symbolic: circuit.input(),
                marked: circuit.input(),
                fractional: circuit.input(),
            }));
        }
        Rc::clone(&self.slots[step])
    }

    pub fn steps(&mut self, (form, index): Source) -> Vec<Step> {
        let (form, mut steps) = (self.formulas.model.form(form), Vec::new());
        self.sets.steps(
            form,
            form.templates().nth(index).unwrap_or_default(),
            &mut steps,
        );
        steps
    }

    /// The inputs that pick a string of `set` at `step`.
    pub fn choice(&mut self, step: usize, set: SetId) -> Word {
        let width = self.sets.sets[set]
            .choices
            .len()
            .next_power_of_two()
            .ilog2();
        self.slot(step).choice[..width as usize].to_vec()
    }

    /// Whether `reader` takes the line of `source`, whatever features it needs itself.
    pub fn takes(&mut self, source: Source, reader: FormId) -> Result<Bit, Undecided> {
        if let Some(&known) = self.taken.get(&(source, reader, self.with_spans)) {
            return known;
        }
        let (model, form) = (self.formulas.model, self.formulas.model.form(reader));
        let spans = form
            .operands
            .iter()
            .enumerate()
            .filter(|it| it.1.span != ExprId::TRUE && self.with_spans);
        let spans = spans.map(|(index, it)| 1 << index | model.expressions.reads(it.span).operands);
        let read = spans.fold(
            model.expressions.reads(form.constraint).operands,
            |all, it| all | it,
        );
        let takes = (0..form.templates().count()).try_fold(Bit::FALSE, |any, index| {
            let steps = [self.steps(source), self.steps((reader, index))];
            let ties = steps[1].iter().map(|it| {
                if let Step::Again(_, operand) = it {
                    1 << operand
                } else {
                    0
                }
            });
            let kept = ties.fold(read, |all, it| all | it);
            let (forms, alignment) = (
                [model.form(source.0), form],
                Alignment::new(&mut self.sets, steps),
            );
            let run = Run {
                forms,
                alignment,
                kept,
            };
            let takes = match self.follow(&run, true)? {
                Some(takes) => takes,
                None => self.follow(&run, false)?.ok_or(Undecided)?,
            };
            Ok(self.formulas.circuit.or(any, takes))
        });
        self.taken.insert((source, reader, self.with_spans), takes);
        takes
    }

    /// Whether some way through `run` accepts the line. With `merge`, the readings that reach a
    /// state become one, which is right unless two apply to one line and differ; then this gives
    /// `None`.
    fn follow(&mut self, run: &Run<'m>, merge: bool) -> Result<Option<Bit>, Undecided> {
        let form = run.forms[1];
        let defaults = form.operands.iter().enumerate().map(|(index, it)| {
            constant(
                it.default.unwrap_or(0),
                64 * (run.kept as usize >> index & 1),
            )
        });
        let operands = Operands {
            values: defaults.collect(),
            symbolic: vec![Bit::FALSE; form.operands.len()],
        };
        let first = Reading {
            applies: Vec::new(),
            operands,
            marked: Bit::FALSE,
        };
        let mut open = BTreeMap::from([(State::default(), vec![first])]);
        let (mut takes, mut clash, mut count) = (Bit::FALSE, Bit::FALSE, 0);
        while let Some((state, readings)) = open.pop_first() {
            let Some(moves) = &run.alignment.moves[&state] else {
                break;
            };
            for reading in readings {
                count += 1;
                if count > MAX_READINGS {
                    return Err(Undecided);
                } else if moves.is_empty() {
                    let accepts = self.accepts(form, &reading)?;
                    takes = self.formulas.circuit.or(takes, accepts);
                }
                for (way, next) in moves {
                    let reading = self.advance(run, state, way, reading.clone())?;
                    let others = open.entry(*next).or_default();
                    match others.iter_mut().find(|it| {
                        merge || (&it.operands, it.marked) == (&reading.operands, reading.marked)
                    }) {
                        Some(other) => clash = self.merge(other, &reading, clash),
                        None => others.push(reading),
                    }
                }
            }
        }
        Ok((!self.formulas.circuit.is_possible(clash)?).then_some(takes))
    }

    /// Adds `new` to `reading`. Gives `clash`, and the lines that both apply to if they differ.
    fn merge(&mut self, reading: &mut Reading, new: &Reading, mut clash: Bit) -> Bit {
        let circuit = &mut self.formulas.circuit;
        let common = reading
            .applies
            .iter()
            .zip(&new.applies)
            .take_while(|(a, b)| a == b)
            .count();
        let (is_old, is_new) = (
            circuit.all(reading.applies.drain(common..)),
            circuit.all(new.applies[common..].iter().copied()),
        );
        if (&reading.operands, reading.marked) != (&new.operands, new.marked) {
            let both = circuit.and(is_old, is_new);
            clash = circuit.or(clash, both);
            let (own, other) = (&mut reading.operands, &new.operands);
            for (own, other) in own
                .values
                .iter_mut()
                .chain([&mut own.symbolic])
                .zip(other.values.iter().chain([&other.symbolic]))
            {
                if own != other {
                    *own = circuit.select(is_new, other, own);
                }
            }
            reading.marked = circuit.choose(is_new, new.marked, reading.marked);
        }
        reading.also(circuit.or(is_old, is_new));
        clash
    }

    fn advance(
        &mut self,
        run: &Run<'m>,
        state: State,
        way: &Move,
        mut reading: Reading,
    ) -> Result<Reading, Undecided> {
        let (steps, at) = (run.alignment.steps_at(state), state.0);
        let sets = steps.map(|step| step.and_then(Step::set));
        let applies = match (way, sets) {
            (&Move::Optional { side: 0, present }, _) => self.slot(at[0]).present.is(present),
            (&Move::Empty { side: 0, choice }, [Some(set), _]) => {
                let own = self.choice(at[0], set);
                self.formulas.circuit.is_number(&own, choice.into())
            }
            (&Move::Empty { choice, .. }, [_, Some(set)]) => {
                let choice = self.sets.sets[set].choices[choice as usize].clone();
                let (is_on, fits) = (
                    self.formulas.satisfies(choice.needs),
                    self.read(
                        run,
                        at,
                        &mut reading,
                        |_| Some(constant(choice.value.into(), 64)),
                        false,
                    )?,
                );
                self.formulas.circuit.and(is_on, fits)
            }
            (Move::Both(meetings, index), _) => {
                let meeting = &meetings[*index];
                let picks = sets[0].map_or(Bit::TRUE, |set| self.picks(at[0], set, meeting));
                let Some(set) = sets[1] else {
                    reading.also(picks);
                    return Ok(reading);
                };
                let choice = &self.sets.sets[set].choices[meeting.pairs[0][1] as usize];
                let (needs, is_number) = (choice.needs, choice.tokens == [NUMBER]);
                let value = |lines: &mut Self| {
                    (!is_number)
                        .then(|| lines.name_value(sets[0].map(|it| (at[0], it)), set, meeting))
                };
                let (is_on, fits) = (
                    self.formulas.satisfies(needs),
                    self.read(run, at, &mut reading, value, is_number)?,
                );
                self.formulas.circuit.all([picks, is_on, fits])
            }
            _ => Bit::TRUE,
        };
        reading.also(applies);
        Ok(reading)
    }

    /// Whether the source has one of the strings of `meeting` at `step`.
    fn picks(&mut self, step: usize, set: SetId, meeting: &Meeting) -> Bit {
        if self.sets.sets[set].choices.len() == 1 {
            return Bit::TRUE;
        } else if let Some(&known) = self.picked.get(&(step, meeting as _)) {
            return known;
        }
        let choice = self.choice(step, set);
        let picks = self.formulas.circuit.is_among(
            &choice,
            &Vec::from_iter(meeting.pairs.iter().map(|it| it[0])),
        );
        *self.picked.entry((step, meeting)).or_insert(picks)
    }

    /// The value of the name in `set` that the source's string meets.
    fn name_value(
        &mut self,
        source: Option<(usize, SetId)>,
        set: SetId,
        meeting: &Meeting,
    ) -> Word {
        let key = (source.map(|it| it.0), meeting as _);
        if let Some(known) = self.named.get(&key) {
            return known.clone();
        }
        let choice = source.map_or(Word::new(), |(step, set)| self.choice(step, set));
        let rows = meeting
            .pairs
            .iter()
            .map(|it| (it[0], self.sets.sets[set].choices[it[1] as usize].value));
        let value = self
            .formulas
            .circuit
            .look_up(&choice, &Vec::from_iter(rows));
        self.named.entry(key).or_insert(value).clone()
    }

    /// Gives the reader's operand, if its step has one, a name's value or else the source's number.
    /// The result is whether the operand takes that.
    fn read(
        &mut self,
        run: &Run<'m>,
        at: [usize; 2],
        reading: &mut Reading,
        name: impl FnOnce(&mut Self) -> Option<Word>,
        is_number: bool,
    ) -> Result<Bit, Undecided> {
        let (index, is_tie) = match run.alignment.steps[1][at[1]] {
            Step::Take(_, Some(operand)) => (usize::from(operand), false),
            Step::Again(_, operand) => (usize::from(operand), true),
            _ => return Ok(Bit::TRUE),
        };
        let (model, form) = (self.formulas.model, run.forms[1]);
        let (operand, is_kept) = (&form.operands[index], run.kept >> index & 1 == 1);
        let class = model.class(operand.class);
        if class.is_named() && !operand.fixed && !is_kept {
            return Ok(Bit::TRUE);
        }
        let (mut tests, mut symbolic, mut marked) = (Vec::new(), Bit::FALSE, Bit::FALSE);
        let value = match name(self).filter(|_| !is_number) {
            Some(value) => value,
            None => {
                let (slot, source) = (
                    self.slot(at[0]),
                    class_at(self.formulas, run.forms[0], run.alignment.steps[0][at[0]])
                        .unwrap_or(class),
                );
                (symbolic, marked) = (slot.symbolic, slot.marked);
                tests.extend((class.known || operand.fixed).then_some(!symbolic));
                tests.extend(
                    (class.extension == Extension::Never || class.mark != source.mark)
                        .then_some(!marked),
                );
                tests.extend((class.kind != ClassKind::Float).then_some(!slot.fractional));
                let format = |it: &Class| (it.kind, it.width, it.fraction);
                match class.kind {
                    // The circuit does not convert between formats, so a condition cannot be
                    // followed through that.
                    ClassKind::Float
                        if format(class) != format(source)
                            && (is_kept || operand.fixed || class.constraint != ExprId::TRUE) =>
                    {
                        return Err(Undecided);
                    }
                    ClassKind::Float => resized(&slot.float[..class.width.into()], 64, false),
                    _ => slot.number.clone(),
                }
            }
        };
        if operand.fixed {
            tests.push(
                self.formulas
                    .circuit
                    .is_number(&value, operand.default.unwrap_or(0)),
            );
        } else if !class.is_named() {
            let mut fits = self
                .formulas
                .takes(class, &value, form.role == Role::Prefixed)?;
            if class.extension != Extension::Never {
                let splits = self.formulas.fits_prefix(&value);
                fits = self.formulas.circuit.choose(marked, splits, fits);
            }
            tests.push(fits);
        }
        let (circuit, operands) = (&mut self.formulas.circuit, &mut reading.operands);
        if is_tie {
            tests.extend([
                circuit.equal(&operands.values[index], &value),
                !circuit.xor(operands.symbolic[index], symbolic),
            ]);
        } else if is_kept {
            (operands.values[index], operands.symbolic[index]) = (value, symbolic);
        }
        if form.role == Role::Prefixed {
            reading.marked = circuit.or(reading.marked, marked);
        }
        Ok(circuit.all(tests))
    }

    /// Whether `form` accepts a reading of a whole line.
    fn accepts(&mut self, form: &Form, reading: &Reading) -> Result<Bit, Undecided> {
        let mut tests = reading.applies.clone();
        tests.push(self.formulas.holds(form.constraint, &reading.operands)?);
        tests.extend((form.role == Role::Prefixed).then_some(reading.marked));
        for (operand, value) in form
            .operands
            .iter()
            .zip(&reading.operands.values)
            .filter(|it| it.0.span != ExprId::TRUE && self.with_spans)
        {
            let (count, fails) = self.formulas.value(operand.span, &reading.operands)?;
            let starts =
                self.formulas
                    .starts_span(self.formulas.model.class(operand.class), value, &count);
            tests.push(self.formulas.circuit.or(fails, starts));
        }
        Ok(self.formulas.circuit.all(tests))
    }
}

/// The class of the operand that `step` of `form` reads, if it reads one.
pub(super) fn class_at<'m>(formulas: &Formulas<'m>, form: &Form, step: Step) -> Option<&'m Class> {
    let (Step::Take(_, Some(operand)) | Step::Again(_, operand)) = step else {
        return None;
    };
    Some(
        formulas
            .model
            .class(form.operands[usize::from(operand)].class),
    )
}
