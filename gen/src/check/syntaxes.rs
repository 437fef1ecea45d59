//! Finds forms that take the same line.
//!
//! The trie shows which pairs can. Whether they do, and whether one lies within the other, depends
//! on operand values too, so the matcher itself is run on seeded samples of each.

use isagen_runtime::tables::lexicon::{FIRST_WORD, Symbol};
use isagen_runtime::text::Observer;
use isagen_runtime::{Cpu, FormId, Inst, Isa, NoSymbols, Style, Target};
use rustc_hash::FxHashMap;

use super::overlap::{Overlap, settle};
use super::paths::{NUMBER, meeting};
use crate::plan::Description;
use crate::sample::Sampler;
use crate::syntax::diagnostic::Report;

const SAMPLES: usize = 24;

pub(super) fn check(description: &Description, report: &mut Report) -> Vec<u16> {
    let model = &description.model;
    let pairs = meeting(description.match_tables(), 20_000 + 20 * model.forms.len());
    let mut checker = Checker {
        description,
        samples: FxHashMap::default(),
    };
    let overlaps = pairs
        .iter()
        .filter_map(|(forms, path)| checker.overlap(*forms, path))
        .collect();
    settle(model, "their syntax", overlaps, report)
}

/// A line, and the forms that accept it.
struct Tried(Vec<u8>, Vec<FormId>);

struct Accepted(Vec<FormId>);

impl Observer for Accepted {
    fn accept(&mut self, inst: &Inst) {
        self.0.push(inst.form);
    }
}

struct Checker<'a> {
    description: &'a Description,
    /// The samples of a form on a CPU with some features.
    samples: FxHashMap<(FormId, u128), Vec<Tried>>,
}

impl Checker<'_> {
    fn overlap(&mut self, forms: [FormId; 2], path: &[Symbol]) -> Option<Overlap> {
        let model = &self.description.model;
        let [a, b] = forms.map(|form| model.form(form).needs);
        let (mut witness, mut has_more) = (None, [false; 2]);
        let cpus = self.description.cpus_for(&model.features.both(a, b));
        for cpu in &cpus {
            for (side, form) in forms.into_iter().enumerate() {
                for Tried(line, accepted) in self
                    .samples(cpu, form)
                    .iter()
                    .filter(|it| it.1.contains(&form))
                {
                    match accepted.contains(&forms[1 - side]) {
                        true => drop(witness.get_or_insert_with(|| line.clone())),
                        false => has_more[side] = true,
                    }
                }
            }
        }
        let witness = witness.or_else(|| {
            let numbers = ["0", "1", "-1", "16", "256"]
                .into_iter()
                .take(1 + 4 * usize::from(path.contains(&NUMBER)));
            let lines = numbers.map(|number| self.spell(path, number));
            let mut tried = lines.flat_map(|line| cpus.iter().map(move |cpu| (cpu, line.clone())));
            tried.find_map(|(cpu, line)| {
                let Tried(line, accepted) = self.try_line(cpu, forms[0], line);
                forms
                    .iter()
                    .all(|form| accepted.contains(form))
                    .then_some(line)
            })
        })?;
        let witness = format!("the line `{}`", String::from_utf8_lossy(&witness).trim());
        Some(Overlap {
            forms,
            has_more,
            witness,
        })
    }

    fn spell(&self, path: &[Symbol], number: &str) -> Vec<u8> {
        let (mut line, mut after_word) = (String::new(), false);
        for &symbol in path {
            let text = if symbol == NUMBER {
                number
            } else {
                self.description.lexicon().spell(symbol)
            };
            let is_word = symbol == NUMBER || symbol >= FIRST_WORD;
            line.extend([
                if after_word && is_word && !text.starts_with('.') {
                    " "
                } else {
                    ""
                },
                text,
            ]);
            after_word = is_word;
        }
        line.into_bytes()
    }

    fn try_line(&self, cpu: &Cpu, form: FormId, line: Vec<u8>) -> Tried {
        let (isa, mut accepted) = (Isa::on(self.description, *cpu), Accepted(Vec::new()));
        isa.observe_match(
            self.description.model.form(form).space,
            &line,
            &mut NoSymbols,
            &mut accepted,
        );
        Tried(line, accepted.0)
    }

    fn samples(&mut self, cpu: &Cpu, form: FormId) -> &[Tried] {
        let key = (form, cpu.features());
        if !self.samples.contains_key(&key) {
            let (isa, mut sampler) = (
                Isa::on(self.description, *cpu),
                Sampler::new(self.description, 1),
            );
            sampler.favour(&[form]);
            let extendable = isa.forms().form(form).extendable();
            let tried = (0..SAMPLES).filter_map(|round| {
                let (mut inst, mut line) = (sampler.inst(cpu, form)?, Vec::new());
                inst.marked |= extendable
                    .filter(|_| round == 1)
                    .map_or(0, |operand| 1 << operand);
                inst.omitted = if round % 2 == 0 { u32::MAX } else { 0 };
                isa.print(&inst, 0, Style::Source, &mut line);
                Some(self.try_line(cpu, form, line))
            });
            self.samples.insert(key, tried.collect());
        }
        &self.samples[&key]
    }
}
