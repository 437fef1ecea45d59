//! Resolves `meaning`, the `where` of homes and nonterminals, and the `proofs` record.

use std::cmp::Reverse;

use isagen_runtime::tables::form::ClassKind;

use super::declare::Declarations;
use crate::model::Model;
use crate::model::expression::{ExprId, INTEGER, MAX_WIDTH};
use crate::model::select::{Definition, Holder, Meanings, Type};
use crate::resolve::Resolver;
use crate::resolve::behaviour::Named;
use crate::syntax::rules::{Items, Meaning, Nonterminal};
use crate::syntax::source::Sources;
use crate::syntax::tree::{Expr, Name};

/// The meanings so far.
struct Builder<'a, 'l> {
    resolver: &'a mut Resolver<'l>,
    declarations: &'a Declarations,
    meanings: Meanings,
}

/// Resolves the meanings among `items`.
pub(super) fn resolve(
    resolver: &mut Resolver<'_>,
    sources: &Sources,
    declarations: &Declarations,
    items: &Items,
) -> Meanings {
    let (model, grammar) = (&*resolver.model, &declarations.grammar);
    let meanings = Meanings {
        widths: grammar
            .types
            .iter()
            .map(|it| width(model, declarations, it))
            .collect(),
        operators: vec![None; grammar.operators.len()],
        nonterminals: vec![None; grammar.nonterminals.len()],
        carried: vec![Default::default(); grammar.nonterminals.len()],
        modifiers: vec![None; model.modifiers.len()],
        observed: model.behaviours.stack.into_iter().collect(),
        ..Meanings::default()
    };
    let mut builder = Builder {
        resolver,
        declarations,
        meanings,
    };
    builder.record();
    builder.relations(items);
    builder.modifiers(items);
    builder.operators(sources, items);
    builder.meanings
}

/// The bits in a value of `ty`.
fn width(model: &Model, declarations: &Declarations, ty: &Type) -> u16 {
    let fields = declarations.grammar.nonterminals[ty.home()].fields.iter();
    match ty.constants {
        Some((low, high)) => (64 - high.abs_diff(low).leading_zeros()) as u16,
        None => fields.fold(0, |sum, it| sum.saturating_add(bits(model, it.1))),
    }
}

/// The bits that a meaning sees in a field.
fn bits(model: &Model, holder: Holder) -> u16 {
    match holder {
        Holder::Registers(registers) => model.bits_in(registers),
        Holder::Number(_) | Holder::Symbol => INTEGER,
    }
}

impl Builder<'_, '_> {
    /// Compiles `expr`, and notes the registers and the functions that it uses.
    fn compile(&mut self, expr: &Expr, locals: &[Named<'_>], width: Option<u16>) -> Option<ExprId> {
        if locals.iter().any(|it| it.width > MAX_WIDTH) {
            let message = format!("this is about a value of more than {MAX_WIDTH} bits");
            return self.resolver.refuse(expr.place, message, "split its type");
        }
        let (behaviour, facts) = self.resolver.definition(expr, locals, width)?;
        let called = behaviour.functions.iter().map(|it| it.name.text.clone());
        self.meanings.functions.extend(called);
        // What `proofs` reads is compared by value, since it may share a register with flags.
        if !locals.is_empty() {
            let used = [facts.reads.implicit, facts.writes.implicit];
            self.meanings.observed.extend(used.into_iter().flatten());
        }
        Some(behaviour.root)
    }

    fn record(&mut self) {
        let records = Vec::from_iter(self.resolver.model.records("proofs").cloned());
        if let [first, second, ..] = &records[..] {
            let (first, second) = (first.kind.place, second.kind.place);
            self.resolver
                .report
                .duplicate("record", "proofs", first, second);
        }
        let Some(record) = records.first() else {
            return;
        };
        let keys = ["rounding", "assumes"];
        let fields = self
            .resolver
            .fields(&record.fields, record.kind.place, &keys);
        [self.meanings.rounding, self.meanings.assumes] = keys.map(|key| {
            let expr = self.resolver.expr(fields.get(key)?)?;
            self.compile(expr, &[], None)
        });
    }

    fn relations(&mut self, items: &Items) {
        let declarations = self.declarations;
        for (index, own) in declarations.grammar.nonterminals.iter().enumerate() {
            let ty = &declarations.grammar.types[own.ty];
            let is_of_type = |name: &Name| {
                (declarations.types.get(&name.text)).is_some_and(|it| it.contains(&own.ty))
            };
            let item = match ty.home() == index {
                true => items
                    .holds
                    .iter()
                    .find(|it| it.types.iter().any(is_of_type)),
                false => items
                    .nonterminals
                    .iter()
                    .find(|it| it.name.text == own.name && it.types.iter().any(is_of_type)),
            };
            if let Some(item) = item.filter(|_| ty.held) {
                let observed = std::mem::take(&mut self.meanings.observed);
                self.meanings.nonterminals[index] = self.relation(index, item);
                let mentioned = std::mem::replace(&mut self.meanings.observed, observed);
                let units = mentioned
                    .iter()
                    .flat_map(|&it| self.resolver.model.units(it));
                match ty.home() == index {
                    true => self.meanings.observed.extend(units),
                    false => self.meanings.carried[index].extend(units),
                }
            }
        }
    }

    fn relation(&mut self, nonterminal: usize, item: &Nonterminal) -> Option<ExprId> {
        let (model, expr) = (&*self.resolver.model, item.relation.as_ref()?);
        let own = &self.declarations.grammar.nonterminals[nonterminal];
        let value = Named::new("value", self.meanings.widths[own.ty]);
        let mut locals = vec![
            Named::new("rounding", INTEGER),
            value,
            Named::new("", INTEGER),
        ];
        locals.extend(own.fields.iter().map(|(name, holder)| {
            let (lone, class) = match *holder {
                Holder::Number(class) => ("number", Some(class)),
                _ => ("register", None),
            };
            Named {
                class: class.filter(|&it| model.class(it).kind == ClassKind::Enum),
                ..Named::new(
                    if name.is_empty() { lone } else { name },
                    bits(model, *holder),
                )
            }
        }));
        let (known, label) = (
            self.resolver.report.len(),
            &self.declarations.grammar.types[own.ty],
        );
        let relation = self.compile(expr, &locals, None);
        let label = format!("for `{}`", label.name);
        self.resolver
            .report
            .label_since(known, item.types[0].place, &label);
        relation
    }

    fn modifiers(&mut self, items: &Items) {
        let mut stated = Vec::new();
        for item in items.meanings.iter().filter(|it| it.is_modifier) {
            if item.name.len() > 1 || item.parameters.len() != 1 || item.allows.is_some() {
                let message = "a modifier has one operand, no types and one result";
                let hint = "write `meaning modifier lo(x) = x & 0xff`";
                self.resolver.complain(item.place, message, hint);
            } else {
                stated.extend(item.name[0].iter().map(|name| (name, item)));
            }
        }
        for &(name, item) in self.resolver.sorted("meaning of", &stated, |it| it.0) {
            let known = &self.resolver.model.modifiers;
            match known.get_index_of(&name.text) {
                Some(index) => {
                    self.meanings.modifiers[index] = self.definition(item, &[INTEGER], INTEGER);
                }
                None => {
                    _ = (self.resolver.report).refuse_name::<()>("modifier", name, known.keys())
                }
            }
        }
    }

    /// Gives each operator its meaning: the description's before the prelude's, and of those the
    /// one that names the most types. The prelude's meanings are only for its own operators.
    fn operators(&mut self, sources: &Sources, items: &Items) {
        let (declarations, grammar) = (self.declarations, &self.declarations.grammar);
        let mut candidates = vec![Vec::new(); grammar.operators.len()];
        for item in items.meanings.iter().filter(|it| !it.is_modifier) {
            let (count, is_shipped) = (item.parameters.len(), sources.is_in_prelude(item.place));
            let named = declarations.operators_named(self.resolver, &item.name, count, item.place);
            for operator in named.unwrap_or_default() {
                let own = &grammar.operators[operator];
                if own.operands.len() != count {
                    let hint = "a constant means its bits";
                    self.resolver
                        .complain(item.place, "`const` has no `meaning`", hint);
                } else if !is_shipped || sources.is_in_prelude(own.place) {
                    candidates[operator].push(((is_shipped, Reverse(item.name.len())), item));
                }
            }
        }
        let mut shipped = Vec::new();
        for (operator, mut candidates) in candidates.into_iter().enumerate() {
            candidates.sort_by_key(|it| it.0);
            match candidates[..] {
                [(a, first), (b, second), ..] if a == b => {
                    let name = &grammar.operators[operator].name;
                    (self.resolver.report).duplicate("meaning of", name, first.place, second.place);
                }
                _ if !grammar.holds(operator) => {}
                [((true, _), item), ..] => shipped.push((operator, item)),
                [(_, item), ..] => self.operator(operator, item),
                [] => {}
            }
        }

        // A function of the description's may have the name of one that is built in.
        let model = &mut *self.resolver.model;
        let functions = std::mem::take(&mut model.functions);
        let seeing_state = model.behaviours.functions.clone();
        (model.behaviours.functions).retain(|_, it| sources.is_in_prelude(it.name.place));
        // An operator has no meaning where the prelude's does not suit its types, as that of
        // `load` does not suit a `ptr` of more than 64 bits.
        let report = std::mem::take(self.resolver.report);
        for (operator, item) in shipped {
            self.operator(operator, item);
        }
        *self.resolver.report = report;
        self.resolver.model.functions = functions;
        self.resolver.model.behaviours.functions = seeing_state;
    }

    fn operator(&mut self, operator: usize, item: &Meaning) {
        let (own, widths) = (
            &self.declarations.grammar.operators[operator],
            &self.meanings.widths,
        );
        let operands = Vec::from_iter(own.operands.iter().map(|&ty| widths[ty]));
        let known = self.resolver.report.len();
        self.meanings.operators[operator] = self.definition(item, &operands, widths[own.result]);
        let label = format!("as the meaning of `{}`", own.name);
        self.resolver.report.label_since(known, item.place, &label);
    }

    /// Compiles `item` for operands and a result that have these widths.
    fn definition(&mut self, item: &Meaning, operands: &[u16], result: u16) -> Option<Definition> {
        self.resolver.sorted("parameter", &item.parameters, |it| it);
        let if_any = |name| if result == 0 { "" } else { name };
        let mut locals = vec![
            Named::new("rounding", INTEGER),
            Named::new(if_any("result"), result),
            Named::new("", result),
        ];
        let parameters = item.parameters.iter().zip(operands);
        locals.extend(parameters.map(|(name, &width)| Named::new(&name.text, width)));

        locals[1].is_unknown = result > 0;
        let value = self.compile(&item.value, &locals, Some(result))?;
        locals[1].is_unknown = false;
        let mut clause = |expr: &Option<Expr>, locals: &[Named<'_>]| match expr {
            Some(expr) => self.compile(expr, locals, None).map(Some),
            None => Some(None),
        };
        let assumes = clause(&item.assumes, &locals)?;
        locals[2].name = if_any("other");
        Some(Definition {
            place: item.place,
            value,
            assumes,
            allows: clause(&item.allows, &locals)?,
        })
    }
}
