//! Resolves `does`. Its expressions go through the same code as all others, which calls into this
//! folder for what only a behaviour has.
//!
//! Functions are written out at each call, so that they can take any width. Loops stay rolled; the
//! emulator unrolls them for the instructions that it meets.

mod actions;
mod agreement;
mod definitions;
mod meant;
mod statements;
mod system;

use std::sync::Arc;

use isagen_runtime::FormId;
use isagen_runtime::tables::form::ClassKind;
use rustc_hash::FxHashSet;

use super::Resolver;
use super::expression::{OperandNames, Reading, Site, Typed};
use super::frames::Frames;
use crate::model::Operand;
use crate::model::behaviour::{Behaviour, BindingUse, Facts, MAX_STEPS, Written};
use crate::model::expression::ExprId;
use crate::resolve::record::Fields;
use crate::syntax::source::{Place, Sources};
use crate::syntax::tree::{self, Datum, Expr, ExprKind, Path, StatementKind};
pub(super) use actions::{NAMES as ACTION_NAMES, program_counter};
pub(super) use definitions::Named;

/// The behaviour that is being resolved.
#[derive(Default)]
pub(super) struct Context {
    /// The `let`s, loop counters and parameters in scope, innermost last.
    locals: Vec<NamedValue>,
    /// Where the locals of the innermost function start; it does not see the others.
    first_visible: usize,
    /// For each variable by its number, whether it may be assigned.
    mutable: Vec<bool>,
    /// The number and the two ends of each loop around the current expression.
    loops: Vec<(i64, [i64; 2])>,
    /// How many `if`s are around the current expression.
    pub conditions: usize,
    /// How many expressions have been resolved, with functions and bindings written out.
    pub size: u64,
    operands: Vec<FormOperand>,
    bindings: Vec<BindingUse>,
    functions: Vec<Arc<tree::Function>>,
}

/// An operand of the form whose behaviour is being resolved.
struct FormOperand {
    name: Arc<str>,
    /// How many registers it spans, unless other operands or the features decide that.
    span: Option<i64>,
}

/// A name that stands for a value within a behaviour.
struct NamedValue {
    name: String,
    value: Typed,
    /// Its least and greatest values, if it takes the width of its place as a number does.
    range: Option<[i64; 2]>,
}

impl Context {
    /// The names of the locals, for suggestions.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.locals[self.first_visible..]
            .iter()
            .map(|it| it.name.as_str())
    }
}

impl Resolver<'_> {
    /// The value of the innermost local that `path` starts with, and its range if it takes any width.
    pub(super) fn behaviour_local(&self, path: &Path) -> Option<(Typed, Option<[i64; 2]>)> {
        let context = self.context.as_ref().filter(|_| !path.dollar)?;
        let mut visible = context.locals[context.first_visible..].iter().rev();
        visible
            .find(|it| it.name == path.names[0].text)
            .map(|it| (it.value, it.range))
    }

    /// Notes that the binding whose name stands at `name` has `value`, for the behaviour's text.
    pub(super) fn note_binding(&mut self, name: Place, value: &Expr) {
        if let Some(context) = &mut self.context {
            let is_compound = matches!(
                value.kind,
                ExprKind::Binary(..) | ExprKind::And(_) | ExprKind::Or(_) | ExprKind::If(_)
            );
            context.bindings.push(BindingUse {
                name,
                value: Written::Source(value.place),
                is_compound,
            });
        }
    }

    /// Notes that an operand definition names the operand `index` at `name`. The behaviour's text
    /// then has the operand's whole name there, such as `b.r` for `r`.
    pub(super) fn note_operand(&mut self, name: Place, index: usize) {
        if let Some(context) = &mut self.context {
            context.bindings.push(BindingUse {
                name,
                value: Written::Operand(Arc::clone(&context.operands[index].name)),
                is_compound: false,
            });
        }
    }

    /// Resolves the innermost `does` of the form `id`, and gives the form the facts that follow.
    pub(super) fn form_behaviour(&mut self, id: FormId, scope: &Frames<'_>) {
        let stated = scope.statements().filter_map(|(frame, it)| match &it.kind {
            StatementKind::Does(body) => Some((frame, body)),
            _ => None,
        });
        let form = self.model.form(id);
        let Some((frame, body)) = stated.last() else {
            return;
        };
        if form.encoding.is_none() {
            // An alias does what it means. It may still be in a group whose instructions have a `does`.
            return scope.mark_all_used();
        }
        let (place, label) = (form.place, format!("as part of `{}`", form.name));
        let known = self.report.len();
        if let Some((behaviour, mut facts)) =
            self.behaviour(body, Site::new(scope, frame), &scope.operands)
        {
            let model = &mut *self.model;
            facts.flow = model
                .expressions
                .import(&model.behaviours.expressions, facts.flow);
            self.agree(id, scope, &facts, body.place);
            self.model.forms[id.index()].behaviour = Some(behaviour);
        }
        self.report.label_since(known, place, &label);
    }

    /// Resolves what the packet suffixes in `set` do.
    pub(super) fn suffix_behaviour(&mut self, set: u8, datum: &Datum) -> Option<()> {
        let body = self.expr(datum)?;
        let (behaviour, _) = self.behaviour(body, Site::new(&OperandNames(&[]), 0), &[])?;
        self.model.behaviours.suffixes.push((set, behaviour));
        Some(())
    }

    fn behaviour(
        &mut self,
        body: &Expr,
        site: Site<'_>,
        operands: &[Operand],
    ) -> Option<(Behaviour, Facts)> {
        let site = Site {
            reading: Reading::Contents,
            ..site
        };
        self.seeing_state(body.place, operands, |this| this.statement(body, site))
    }

    /// Runs `compile`, which resolves the source at `place` into the pool of the behaviours.
    fn seeing_state(
        &mut self,
        place: Place,
        operands: &[Operand],
        compile: impl FnOnce(&mut Self) -> Option<ExprId>,
    ) -> Option<(Behaviour, Facts)> {
        let model = &mut *self.model;
        let address_width = model.expressions.constant(model.settings.address_width);
        self.address_range = address_width
            .filter(|it| (1..64).contains(it))
            .map(|it| [0, (1 << it) - 1]);
        let known = operands.iter().map(|it| FormOperand {
            name: it.name.as_str().into(),
            span: model.expressions.literal(it.span),
        });
        self.context = Some(Context {
            operands: known.collect(),
            ..Context::default()
        });
        std::mem::swap(&mut model.expressions, &mut model.behaviours.expressions);
        let root = compile(self);
        let context = self.context.take()?;
        let mut pool = std::mem::take(&mut self.model.expressions);
        let facts = root.map(|root| Facts::of(self.model, &mut pool, operands, root));
        self.model.expressions = std::mem::replace(&mut self.model.behaviours.expressions, pool);
        let (root, facts) = (root?, facts?);
        if facts.steps > MAX_STEPS {
            return self.too_many_steps(place);
        }
        let behaviour = Behaviour {
            root,
            phase: facts.phase,
            place,
            bindings: context.bindings,
            functions: context.functions,
        };
        Some((behaviour, facts))
    }

    pub(super) fn too_many_steps<T>(&mut self, place: Place) -> Option<T> {
        let message =
            format!("this takes more than {MAX_STEPS} steps with its loops and calls written out");
        self.refuse(
            place,
            message,
            "hand the work to the host with `outside(\"name\")`",
        )
    }

    /// Resolves the `machine` record.
    pub(super) fn machine(&mut self) {
        let records = Vec::from_iter(self.model.records("machine").cloned());
        if let [first, second, ..] = &records[..] {
            self.report
                .duplicate("record", "machine", first.kind.place, second.kind.place);
        }
        let Some(record) = records.first() else {
            return;
        };
        let fields = self.fields(
            &record.fields,
            record.kind.place,
            &[
                "needs",
                "stack",
                "aligned",
                "anded",
                "delay_slot",
                "annulling",
            ],
        );
        let needs = fields.get("needs").and_then(|it| self.expr(it));
        let needs = self.model.features.condition(needs, self.report);
        self.model.behaviours.needs = needs.unwrap_or_default();
        self.model.behaviours.aligned = self.flag(fields, "aligned");
        if self.model.behaviours.aligned && self.model.settings.cell.bits != 8 {
            let message = "`aligned` is for machines whose addresses count bytes";
            self.complain(
                record.kind.place,
                message,
                "let the behaviours `fault` instead",
            );
        }
        self.delay_slot(fields);
        let stack = fields.get("stack").and_then(|it| self.expr(it));
        self.model.behaviours.stack = stack.and_then(|it| self.register(it));
        for datum in fields.list("anded") {
            let Some(class) = self.name(datum).and_then(|it| self.class_named(&it)) else {
                continue;
            };
            let class = &self.model.classes[class.index()];
            if class.kind != ClassKind::Registers {
                self.expected::<()>(datum.place(), "a register class", "anded = [PredRegs]");
                continue;
            }
            let registers = class
                .entries
                .iter()
                .map(|it| isagen_runtime::Register(it.value));
            self.model.behaviours.anded.extend(registers);
        }
    }

    /// Reads the keys of the `machine` record that are about delay slots.
    fn delay_slot(&mut self, fields: Fields<'_>) -> Option<()> {
        let has_slot = self.flag(fields, "delay_slot") || fields.get("annulling").is_some();
        self.model.behaviours.delay_slot = has_slot;
        if has_slot && self.model.records("packet").next().is_some() {
            let message = "a machine with packets cannot have a delay slot";
            return self.refuse(fields.place, message, "remove one or the other");
        }
        let name = self.name(fields.get("annulling")?)?;
        let Some(index) = self.model.attributes.get_index_of(&name.text) else {
            return (self.report).refuse_name("attribute", &name, self.model.attributes.keys());
        };
        self.model.behaviours.annulling = Some(isagen_runtime::AttributeId(index as _));
        Some(())
    }

    /// Warns of each function that sees the state and that nothing calls, since only a call checks it.
    pub(super) fn uncalled_functions(&mut self, sources: &Sources) {
        let model = &*self.model;
        let of_forms = model.forms.iter().filter_map(|it| it.behaviour.as_ref());
        let all = of_forms.chain(model.behaviours.suffixes.iter().map(|it| &it.1));
        let called = FxHashSet::from_iter(all.flat_map(|it| &it.functions).map(|it| &it.name.text));
        for (name, function) in &model.behaviours.functions {
            let is_called = called.contains(name) || model.rules.meanings.functions.contains(name);
            let is_shipped = sources.is_in_prelude(function.name.place);
            if !is_called && !is_shipped && self.report.errors() == 0 {
                self.report
                    .warning(
                        function.name.place,
                        format!("no `does` calls `{name}`, so it is not checked"),
                    )
                    .hint("call it, or remove it");
            }
        }
    }
}
