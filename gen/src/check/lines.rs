//! Whether a form takes a line, as a formula.
//!
//! The inputs of the circuit pick one line of a *source* template: which optional parts it has,
//! and which name or number stands at each step. A form's template is then run over that line as
//! the matcher would run it, along every way in which the two can line up.
//!
//! A symbol counts as the number that it turns out to be, so forms that take different numbers do
//! not overlap on symbols either.

use std::collections::BTreeMap;
use std::iter::zip;
use std::rc::Rc;

use isagen_runtime::tables::form::{ClassKind, Extension, Role};
use isagen_runtime::{ClassId, FormId};
use rustc_hash::FxHashMap;

use super::alignment::{Alignment, Move, State};
use super::templates::{SetId, Sets, Step};
use crate::model::expression::ExprId;
use crate::model::logic::{Bit, Formulas, Operands, Undecided, Word, constant, resized};
use crate::model::{Class, Entry, Form, Operand, tokens};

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
    /// Whether a number is a symbol whose value is still unknown.
    pub symbolic: Bit,
    /// Whether a number has the mark that asks for a prefix.
    pub marked: Bit,
    /// Whether a number is one that only a float takes.
    pub fractional: Bit,
}

/// One way to read the start of a line: when it applies, and the operands that will matter later.
#[derive(Clone)]
struct Reading {
    /// The reading applies when all of these are set. Readings that part and meet again keep what
    /// they had in common.
    applies: Vec<Bit>,
    operands: Operands,
    /// Whether a number so far had the mark that asks for a prefix.
    marked: Bit,
}

impl Reading {
    /// Narrows the reading to the lines that `condition` holds for.
    fn require(&mut self, condition: Bit) {
        if condition != Bit::TRUE {
            self.applies.push(condition);
        }
    }

    /// Whether what follows cannot tell this reading from `other`.
    fn is_like(&self, other: &Self) -> bool {
        (&self.operands, self.marked) == (&other.operands, other.marked)
    }
}

/// The source of a line and its reader, run side by side.
struct Run<'m> {
    forms: [&'m Form; 2],
    alignment: Alignment,
    /// A bit for each operand of the reader that a `where`, a span or a tie reads.
    kept: u32,
    /// The operands that the reader's template leaves out, with their values.
    implied: Vec<(u8, ExprId)>,
}

/// Makes the formulas, and keeps those that are needed again.
pub(super) struct Lines<'a, 'm> {
    pub formulas: &'a mut Formulas<'m>,
    pub sets: Sets<'m>,
    /// Whether a register has to be one that can start its span. Without this test a form takes
    /// more lines, but its formula is much simpler.
    pub with_spans: bool,
    slots: Vec<Rc<Slot>>,
    /// The results of [`Self::takes`], with and without spans.
    taken: FxHashMap<(Source, FormId, bool), Result<Bit, Undecided>>,
    /// Whether a class takes a value, with a prefix for certain or not.
    fitting: FxHashMap<(ClassId, Word, bool), Result<Bit, Undecided>>,
}

impl<'a, 'm> Lines<'a, 'm> {
    pub fn new(formulas: &'a mut Formulas<'m>) -> Self {
        Self {
            sets: Sets::new(formulas.model),
            formulas,
            with_spans: true,
            slots: Vec::new(),
            taken: FxHashMap::default(),
            fitting: FxHashMap::default(),
        }
    }

    /// The inputs for the step of the source that has this position.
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

    /// The steps of the template `source`.
    pub fn steps(&mut self, (form, index): Source) -> Vec<Step> {
        let form = self.formulas.model.form(form);
        let template = form.templates().nth(index).unwrap_or_default();
        self.sets.steps(form, template)
    }

    /// Each template of `form`, the printed one first.
    pub fn sources(&self, form: FormId) -> impl Iterator<Item = Source> + use<> {
        (0..self.formulas.model.form(form).templates().count()).map(move |index| (form, index))
    }

    /// The inputs that pick a string of `set` at `step`.
    pub fn choice(&mut self, step: usize, set: SetId) -> Word {
        let count = self.sets.sets[set].choices.len();
        self.slot(step).choice[..count.next_power_of_two().ilog2() as usize].to_vec()
    }

    /// Whether `reader` takes the line of `source`, whatever features it needs itself.
    pub fn takes(&mut self, source: Source, reader: FormId) -> Result<Bit, Undecided> {
        if let Some(&known) = self.taken.get(&(source, reader, self.with_spans)) {
            return known;
        }
        let takes = self.sources(reader).try_fold(Bit::FALSE, |any, reader| {
            let run = self.run([source, reader]);
            let takes = match self.follow(&run, true)? {
                Some(takes) => takes,
                None => self.follow(&run, false)?.ok_or(Undecided)?,
            };
            Ok(self.formulas.circuit.or(any, takes))
        });
        self.taken.insert((source, reader, self.with_spans), takes);
        takes
    }

    /// Lines up the source's template and the reader's.
    fn run(&mut self, templates: [Source; 2]) -> Run<'m> {
        let model = self.formulas.model;
        let forms = templates.map(|(form, _)| model.form(form));
        let steps = templates.map(|it| self.steps(it));
        let mut kept = model.expressions.reads(forms[1].constraint).operands;
        for (index, operand) in forms[1].operands.iter().enumerate() {
            if self.with_spans && operand.span != ExprId::TRUE {
                kept |= 1 << index | model.expressions.reads(operand.span).operands;
            }
        }
        for step in &steps[1] {
            if let Step::Again(_, operand) = step {
                kept |= 1 << operand;
            }
        }
        let template = forms[1].templates().nth(templates[1].1);
        Run {
            forms,
            implied: forms[1].implied(template.unwrap_or_default()),
            alignment: Alignment::new(&mut self.sets, steps),
            kept,
        }
    }

    /// Whether some way through `run` accepts the line. With `merge`, the readings that reach a
    /// state become one, which is right unless two apply to one line and differ; then this gives
    /// `None`.
    fn follow(&mut self, run: &Run<'m>, merge: bool) -> Result<Option<Bit>, Undecided> {
        let form = run.forms[1];
        let defaults =
            zip(&form.operands, 0..).map(|(operand, index)| match run.kept >> index & 1 {
                0 => Word::new(),
                _ => constant(operand.default.unwrap_or(0), 64),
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
            for mut reading in readings {
                count += 1;
                if count > MAX_READINGS {
                    return Err(Undecided);
                } else if moves.is_empty() {
                    self.imply(run, &mut reading)?;
                    let accepts = self.accepts(form, &reading)?;
                    takes = self.formulas.circuit.or(takes, accepts);
                }
                for (way, next) in moves {
                    let mut reading = reading.clone();
                    self.advance(run, state.at, way, &mut reading)?;
                    let others = open.entry(*next).or_default();
                    match others.iter_mut().find(|it| merge || it.is_like(&reading)) {
                        Some(other) => clash = self.merge(other, &reading, clash),
                        None => others.push(reading),
                    }
                }
            }
        }
        Ok((!self.formulas.circuit.is_possible(clash)?).then_some(takes))
    }

    /// Adds `new` to `reading`. Gives the lines in `clash`, and if the two readings differ, also
    /// the lines that both apply to.
    fn merge(&mut self, reading: &mut Reading, new: &Reading, mut clash: Bit) -> Bit {
        let circuit = &mut self.formulas.circuit;
        let common = zip(&reading.applies, &new.applies).take_while(|(a, b)| a == b);
        let common = common.count();
        let is_old = circuit.all(reading.applies.drain(common..));
        let is_new = circuit.all(new.applies[common..].iter().copied());
        if !reading.is_like(new) {
            let both = circuit.and(is_old, is_new);
            clash = circuit.or(clash, both);
            let (own, other) = (&mut reading.operands, &new.operands);
            for (own, other) in zip(&mut own.values, &other.values).filter(|(a, b)| a != b) {
                *own = circuit.select(is_new, other, own);
            }
            own.symbolic = circuit.select(is_new, &other.symbolic, &own.symbolic);
            reading.marked = circuit.choose(is_new, new.marked, reading.marked);
        }
        reading.require(circuit.or(is_old, is_new));
        clash
    }

    /// Takes `reading` along `way`, from the steps `at`.
    fn advance(
        &mut self,
        run: &Run<'m>,
        at: [usize; 2],
        way: &Move,
        reading: &mut Reading,
    ) -> Result<(), Undecided> {
        let ([source, reader], pairs) = match *way {
            Move::Take(sets, ref pairs) => (sets, pairs),
            Move::Optional { side, present } => {
                if side == 0 {
                    reading.require(self.slot(at[0]).present.is(present));
                }
                return Ok(());
            }
        };
        let choice = source.map_or(Word::new(), |set| self.choice(at[0], set));
        let picked = Vec::from_iter(pairs.iter().map(|it| it[0]));
        reading.require(self.formulas.circuit.is_among(&choice, &picked));
        let Some(set) = reader else { return Ok(()) };
        let own = |pair: &[u32; 2]| &self.sets.sets[set].choices[pair[1] as usize];
        reading.require(self.formulas.satisfies(own(&pairs[0]).needs));

        let (form, step) = (run.forms[1], run.alignment.steps[1][at[1]]);
        let Some(index) = step.operand().map(usize::from) else {
            return Ok(());
        };
        let (operand, is_kept) = (&form.operands[index], run.kept >> index & 1 == 1);
        let class = self.formulas.model.class(operand.class);
        if class.is_named() && !operand.fixed && !is_kept {
            return Ok(());
        }
        let (value, symbolic, marked) = if own(&pairs[0]).is_number() {
            self.number(run, at[0], operand, is_kept, reading)?
        } else if own(&pairs[0]).is_members() {
            (
                self.members(run, at[0], class, reading),
                Bit::FALSE,
                Bit::FALSE,
            )
        } else {
            let mut half = |shift| {
                let rows = pairs
                    .iter()
                    .map(|it| (it[0], (own(it).value >> shift) as u16));
                self.formulas
                    .circuit
                    .look_up(&choice, &Vec::from_iter(rows))
            };
            let mut value = half(0);
            if class.members.is_some() {
                value[16..32].copy_from_slice(&half(16)[..16]);
            }
            (value, Bit::FALSE, Bit::FALSE)
        };
        let (formulas, prefixed) = (&mut *self.formulas, form.role == Role::Prefixed);
        if let Some(only) = operand.default.filter(|_| operand.fixed) {
            reading.require(formulas.circuit.is_number(&value, only));
        } else if !class.is_named() {
            let known = self.fitting.entry((operand.class, value.clone(), prefixed));
            let mut fits = (*known.or_insert_with(|| formulas.takes(class, &value, prefixed)))?;
            if class.extension != Extension::Never {
                let splits = formulas.fits_prefix(&value);
                fits = formulas.circuit.choose(marked, splits, fits);
            }
            reading.require(fits);
        }
        let circuit = &mut formulas.circuit;
        if let Step::Again(..) = step {
            reading.require(circuit.equal(&reading.operands.values[index], &value));
            reading.require(!circuit.xor(reading.operands.symbolic[index], symbolic));
        } else if is_kept {
            (
                reading.operands.values[index],
                reading.operands.symbolic[index],
            ) = (value, symbolic);
        }
        if prefixed {
            reading.marked = circuit.or(reading.marked, marked);
        }
        Ok(())
    }

    /// The number at `step` of the source as the reader's `operand` sees it, whether it is a symbol
    /// and whether it is marked. This narrows `reading` to the kinds of number that `operand`
    /// takes.
    fn number(
        &mut self,
        run: &Run<'m>,
        step: usize,
        operand: &Operand,
        is_kept: bool,
        reading: &mut Reading,
    ) -> Result<(Word, Bit, Bit), Undecided> {
        let (model, slot) = (self.formulas.model, self.slot(step));
        let class = model.class(operand.class);
        let source = run.alignment.steps[0][step].operand();
        let source = source.map_or(class, |it| model.operand_class(run.forms[0], it));
        if class.known || operand.fixed {
            reading.require(!slot.symbolic);
        }
        if class.extension == Extension::Never || class.mark != source.mark {
            reading.require(!slot.marked);
        }
        if class.kind != ClassKind::Float {
            reading.require(!slot.fractional);
            return Ok((slot.number.clone(), slot.symbolic, slot.marked));
        }
        // The circuit does not convert between formats, so a condition cannot be followed through
        // a conversion.
        let format = |it: &Class| (it.kind, it.exponent, it.fraction);
        let is_tested = is_kept || operand.fixed || class.constraint != ExprId::TRUE;
        if (is_tested || class.mapping.is_some()) && format(class) != format(source) {
            return Err(Undecided);
        }
        let bits = resized(&slot.float[..class.float_width().into()], 64, false);
        Ok((bits, slot.symbolic, slot.marked))
    }

    /// The several members at `step` of the source as a value of `class`, which is a set. This
    /// narrows `reading` to the lines whose members and joints `class` has.
    fn members(
        &mut self,
        run: &Run<'m>,
        step: usize,
        class: &Class,
        reading: &mut Reading,
    ) -> Word {
        let (model, slot) = (self.formulas.model, self.slot(step));
        let source = run.alignment.steps[0][step].operand();
        let source = source.map_or(class, |it| model.operand_class(run.forms[0], it));
        let signs = |it: &Class| {
            Vec::from_iter(
                tokens::split(&model.settings.bytes, &it.joint).map(|it| it.0.to_owned()),
            )
        };
        reading.require(Bit::TRUE.is(signs(source) == signs(class)));
        let [written, read] =
            [source, class].map(|it| it.members.map_or(&[][..], |it| &model.class(it).entries));
        let is_alike = |a: &Entry, b: &Entry| {
            tokens::folded(&model.settings, &a.text) == tokens::folded(&model.settings, &b.text)
        };
        let (circuit, mut value) = (&mut self.formulas.circuit, constant(0, 64));
        let (mut any, mut several) = (Bit::FALSE, Bit::FALSE);
        for (code, &is_there) in (0..).zip(&slot.number) {
            let mut names = written.iter().filter(|it| it.code == code);
            match names.find_map(|name| read.iter().find(|it| is_alike(name, it))) {
                Some(own) => {
                    value[usize::from(own.code)] =
                        circuit.or(value[usize::from(own.code)], is_there)
                }
                None => reading.require(!is_there),
            }
            let is_another = circuit.and(any, is_there);
            (any, several) = (circuit.or(any, is_there), circuit.or(several, is_another));
        }
        reading.require(several);
        value
    }

    /// Gives `reading` the operands that the reader's template leaves out, and narrows it to the
    /// lines for which their classes have those values.
    fn imply(&mut self, run: &Run<'m>, reading: &mut Reading) -> Result<(), Undecided> {
        let formulas = &mut *self.formulas;
        for &(operand, formula) in &run.implied {
            let (value, fails) = formulas.value(formula, &reading.operands)?;
            let mut is_member = Bit::FALSE;
            for entry in &*formulas.model.operand_class(run.forms[1], operand).entries {
                let is_there = formulas.satisfies(entry.needs);
                let is_it = formulas.circuit.is_number(&value, entry.value.into());
                let both = formulas.circuit.and(is_there, is_it);
                is_member = formulas.circuit.or(is_member, both);
            }
            reading.require(!fails);
            reading.require(is_member);
            reading.operands.values[usize::from(operand)] = value;
        }
        Ok(())
    }

    /// Whether `form` accepts a reading of a whole line.
    fn accepts(&mut self, form: &Form, reading: &Reading) -> Result<Bit, Undecided> {
        let (formulas, mut tests) = (&mut *self.formulas, reading.applies.clone());
        tests.push(formulas.holds(form.constraint, &reading.operands)?);
        tests.extend((form.role == Role::Prefixed).then_some(reading.marked));
        for (operand, value) in zip(&form.operands, &reading.operands.values) {
            if self.with_spans && operand.span != ExprId::TRUE {
                let (count, fails) = formulas.value(operand.span, &reading.operands)?;
                let starts =
                    formulas.starts_span(formulas.model.class(operand.class), value, &count);
                tests.push(formulas.circuit.or(fails, starts));
            }
        }
        Ok(formulas.circuit.all(tests))
    }
}
