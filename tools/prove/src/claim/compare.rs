//! The ways in which one run can differ from another.

use std::iter::zip;

use isagen_runtime::Register;

use super::Failure;
use super::story::Line;
use crate::execute::{Effect, EffectKind, Load, Machine, Run};
use crate::term::Term;

/// The failures of a run that should do what another does.
pub struct Comparison<'a, 'm> {
    machine: &'a Machine<'m>,
    expected: &'a Run,
    got: &'a Run,
    pub failures: Vec<Failure>,
}

impl<'a, 'm> Comparison<'a, 'm> {
    /// Compares the faults, the memory accesses, the other effects and the flow of two runs.
    pub fn new(machine: &'a Machine<'m>, expected: &'a Run, got: &'a Run) -> Self {
        let terms = &machine.terms;
        let fault = |faults, other, summary: &str, detail| Failure {
            happens: terms.and(faults, terms.not(other)),
            summary: summary.to_owned(),
            detail: Line::new(detail),
        };
        let failures = vec![
            fault(
                got.faults,
                expected.faults,
                "it faults",
                "expected no fault",
            ),
            fault(
                expected.faults,
                got.faults,
                "it does not fault",
                "expected a fault",
            ),
        ];
        let mut comparison = Self {
            machine,
            expected,
            got,
            failures,
        };
        comparison.loads();
        comparison.effects();
        comparison.flow();
        comparison
    }

    /// Adds a failure, which counts only where neither run faults.
    pub fn add(&mut self, happens: Term, summary: &str, detail: impl FnOnce() -> Line) {
        if happens != Term::FALSE {
            let terms = &self.machine.terms;
            let faults = terms.or(self.expected.faults, self.got.faults);
            self.failures.push(Failure {
                happens: terms.and(happens, terms.not(faults)),
                summary: summary.to_owned(),
                detail: detail(),
            });
        }
    }

    /// Compares these registers without parts.
    pub fn registers(&mut self, units: impl IntoIterator<Item = Register>) {
        let (machine, runs) = (self.machine, [self.expected, self.got]);
        for unit in units {
            if runs.iter().any(|it| it.registers.contains_key(&unit)) {
                let name = &machine.model.registers[unit.index()].text;
                let [expected, got] = runs.map(|it| machine.read(&[unit], &[&it.registers]));
                let summary = format!("it leaves another value in `{name}`");
                self.add(machine.terms.differs(expected, got), &summary, || {
                    Line::new("expected ")
                        .value(format!("{name} = "), expected)
                        .value(", got ", got)
                });
            }
        }
    }

    fn loads(&mut self) {
        let (machine, terms) = (self.machine, &self.machine.terms);
        let (expected, got) = (&self.expected.loads, &self.got.loads);
        let summary = "it makes other loads";
        for (own, others, words) in [
            (expected, got, "expected"),
            (got, expected, "did not expect"),
        ] {
            for load in own {
                let width = terms.width(load.value);
                let is_same = |other: &Load| {
                    let pairs = [
                        (load.position, other.position),
                        (load.address, other.address),
                    ];
                    terms.and(
                        other.guard,
                        terms.all(pairs.map(|(a, b)| terms.equal(a, b))),
                    )
                };
                let alike = others.iter().filter(|it| terms.width(it.value) == width);
                let is_alone = terms.and(load.guard, terms.not(terms.any(alike.map(is_same))));
                self.add(is_alone, summary, || {
                    Line::new(words).value(format!(" a load of {width} bits at "), load.address)
                });
            }
        }
        let [expected, got] = [expected, got].map(|it| machine.count(it.iter().map(|it| it.guard)));
        self.add(terms.differs(expected, got), summary, || {
            Line::default()
                .value("expected a count of ", expected)
                .value(" loads, got ", got)
        });
    }

    fn effects(&mut self) {
        let (machine, terms) = (self.machine, &self.machine.terms);
        let (expected, got) = (&self.expected.effects, &self.got.effects);
        for (own, others, words) in [
            (expected, got, "expected"),
            (got, expected, "did not expect"),
        ] {
            for effect in own {
                let widths =
                    |it: &Effect| Vec::from_iter(it.values.iter().map(|&it| terms.width(it)));
                let is_same = |other: &Effect| {
                    let values = zip(&effect.values, &other.values);
                    let same_values = terms.all(values.map(|(&a, &b)| terms.equal(a, b)));
                    let same_position = terms.equal(effect.position, other.position);
                    terms.all([other.guard, same_position, same_values])
                };
                let alike = (others.iter())
                    .filter(|it| it.kind == effect.kind && widths(it) == widths(effect));
                let is_alone = terms.and(effect.guard, terms.not(terms.any(alike.map(is_same))));
                let summary = match effect.kind {
                    EffectKind::Store => "it makes other stores",
                    _ => "it has other effects outside the model",
                };
                self.add(is_alone, summary, || describe(machine, effect, words));
            }
        }
    }

    fn flow(&mut self) {
        let (machine, terms) = (self.machine, &self.machine.terms);
        let [(should, expected), (does, got)] =
            [self.expected, self.got].map(|it| machine.exit(it));
        let summary = "control goes elsewhere";
        let jump = || Line::default().value("expected a jump to ", expected);
        self.add(terms.and(should, terms.not(does)), summary, || {
            jump().text(", got none")
        });
        self.add(terms.and(does, terms.not(should)), summary, || {
            Line::default().value("expected no jump, got one to ", got)
        });
        let strays = terms.all([should, does, terms.differs(expected, got)]);
        self.add(strays, summary, || jump().value(", got one to ", got));
    }
}

/// `words`, and then what `effect` is.
pub fn describe(machine: &Machine, effect: &Effect, words: &str) -> Line {
    let (line, values) = (Line::new(words), &effect.values);
    match effect.kind {
        EffectKind::Store => {
            let bits = machine.terms.width(values[1]);
            line.value(" a store of ", values[1])
                .value(format!(" in {bits} bits at "), values[0])
        }
        EffectKind::Outside(name) => {
            let name = Line::new(format!(
                "{:?}",
                machine.model.behaviours.strings[name as usize]
            ));
            let values = values.iter().map(|&it| it.into());
            line.text(" outside(")
                .list([name].into_iter().chain(values))
                .text(")")
        }
        EffectKind::SystemCall => line.text(" a system call"),
    }
}

/// A line for each load and effect that `run` has beyond those of `before`, with its condition.
pub fn events(machine: &Machine, run: &Run, before: [usize; 2]) -> Vec<(Term, Line)> {
    let loads = run.loads[before[0]..].iter().map(|load| {
        let line = Line::default().value("  it loads ", load.value);
        (load.guard, line.value(" from ", load.address))
    });
    let effects = run.effects[before[1]..].iter();
    loads
        .chain(effects.map(|it| (it.guard, describe(machine, it, "  it makes"))))
        .collect()
}
