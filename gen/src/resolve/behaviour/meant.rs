//! The facts of an instruction that has no `does`, and that `means` others which have one.

use isagen_runtime::tables::form::{Access, ClassKind};
use isagen_runtime::tables::rewrite::{Argument, MAX_DEPTH, Source};
use isagen_runtime::{AttributeId, FormId, Register};

use crate::model::behaviour::{Facts, RegisterSet};
use crate::model::expression::ExprId;
use crate::model::{Form, Model};
use crate::resolve::Resolver;
use crate::resolve::frames::Frames;

impl Resolver<'_> {
    /// Gives each such form the facts of its first `means`. `scopes` has the names of every form.
    pub(in crate::resolve) fn meant_facts(&mut self, scopes: &[Frames<'_>]) {
        let mut is_known = Vec::from_iter(self.model.forms.iter().map(|it| it.behaviour.is_some()));
        // What a form means may itself have its facts this way, so each round goes one level on.
        for _ in 0..MAX_DEPTH {
            let ready = self.model.forms().filter(|(id, form)| {
                let calls = form.meanings.first().map_or(&[][..], |it| &it.calls);
                let is_ready = !calls.is_empty() && calls.iter().all(|it| is_known[it.0.index()]);
                is_ready
                    && !is_known[id.index()]
                    && form.encoding.is_some()
                    && !is_far_branch(self.model, form)
            });
            let ready = Vec::from_iter(ready.map(|it| it.0));
            if ready.is_empty() {
                break;
            }
            for id in ready {
                let (facts, place) = (
                    self.facts_of_meaning(id),
                    self.model.form(id).meanings[0].place,
                );
                self.agree(id, &scopes[id.index()], &facts, place);
                is_known[id.index()] = true;
            }
        }
    }

    fn facts_of_meaning(&mut self, id: FormId) -> Facts {
        let mut pool = std::mem::take(&mut self.model.expressions);
        let (model, form) = (&*self.model, self.model.form(id));
        let mut facts = Facts {
            flow: pool.number(0),
            ..Facts::default()
        };
        for (callee, arguments) in &form.meanings[0].calls {
            let callee = model.form(*callee);
            let passed = |unused: Access, implicit: &[Register]| {
                let mut set = RegisterSet {
                    operands: 0,
                    implicit: implicit.to_vec(),
                };
                let operands = callee.operands.iter().zip(arguments);
                for (operand, argument) in operands.filter(|it| it.0.access != unused) {
                    if model.class(operand.class).kind == ClassKind::Registers {
                        set.add(argument_register(model, &pool, form, argument));
                    }
                }
                set
            };
            let (mut reads, writes) = (
                passed(Access::Out, &callee.reads),
                passed(Access::In, &callee.writes),
            );
            // An operand that an earlier instruction wrote is no input of the whole.
            reads.operands &= !facts.writes.operands;
            facts.reads.add(reads);
            facts.writes.add(writes);

            let values = Vec::from_iter(arguments.iter().map(|it| match it.source {
                Source::Operand => pool.operand(it.value as usize),
                Source::Computed => ExprId(it.value as u32),
                _ => pool.number(it.value),
            }));
            let [flow, memory, effects] =
                [AttributeId::FLOW, AttributeId::MEMORY, AttributeId::EFFECTS]
                    .map(|it| pool.with_operands(callee.attributes[it.index()], &values));
            facts.flow = match pool.literal(facts.flow) {
                Some(0) => flow,
                _ => pool.choose(facts.flow, facts.flow, flow),
            };
            facts.memory |= pool.literal(memory).unwrap_or(3);
            facts.reaches_outside |= pool.literal(effects) != Some(0);
        }
        self.model.expressions = pool;
        facts
    }
}

/// Whether `form` means a longer way to branch, and not what it does itself.
fn is_far_branch(model: &Model, form: &Form) -> bool {
    let calls = &form.meanings[0].calls;
    let mut operands = calls.iter().flat_map(|it| &model.form(it.0).operands);
    calls.len() > 1
        && model.records("packet").next().is_none()
        && operands.any(|it| model.class(it.class).kind == ClassKind::Relative)
}

/// The register of `form` that `argument` passes on.
fn argument_register(
    model: &Model,
    pool: &crate::model::expression::Expressions,
    form: &Form,
    argument: &Argument,
) -> RegisterSet {
    let is_register =
        |index: &usize| model.class(form.operands[*index].class).kind == ClassKind::Registers;
    let mut own = (0..form.operands.len()).filter(is_register);
    let mut set = RegisterSet::default();
    match argument.source {
        Source::Operand => set.operands = 1 << argument.value,
        Source::Computed => {
            let read = pool.reads(ExprId(argument.value as u32)).operands;
            set.operands = own.map(|index| read & 1 << index).sum();
        }
        _ => match own.find(|&it| {
            form.operands[it].fixed && form.operands[it].default == Some(argument.value)
        }) {
            Some(index) => set.operands = 1 << index,
            None if model.registers[argument.value as usize].constant.is_some() => {}
            None => set.implicit.push(Register(argument.value as u16)),
        },
    }
    set
}
