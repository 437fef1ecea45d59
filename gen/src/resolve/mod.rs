//! Syntax tree to model. Each stage resolves one kind of definition and reports what it cannot.

mod abi;
mod aliases;
mod behaviour;
mod bits;
mod calls;
mod classes;
mod declarations;
mod entries;
pub mod expression;
mod forms;
mod frames;
mod glue;
mod groups;
mod inverses;
mod meanings;
mod names;
mod object;
mod operands;
mod packet;
mod positions;
pub mod record;
mod registers;
mod select;
mod settings;
mod spellings;
mod statements;
mod template;
mod widths;

use rustc_hash::FxHashSet;

use crate::model::Model;
use crate::syntax::diagnostic::Report;
use crate::syntax::source::{Place, Sources};
use crate::syntax::tree::{Definitions, Name};

/// The kinds of record that something reads.
const RECORDS: &[&str] = &[
    "isa",
    "convention",
    "frame",
    "tuning",
    "llvm",
    "kernels",
    "roles",
    "machine",
    "proofs",
    "linux",
    "hwcap",
    "counter",
    "gdb",
    "packet",
    "spelling",
];

/// The keywords whose misspelling parses as a record.
const KEYWORDS: [&str; 7] = [
    "inst", "alias", "group", "space", "operand", "enum", "feature",
];

/// A model in the making, and where its errors go. A method that gives `None` has reported why.
pub struct Resolver<'a> {
    /// The model so far.
    pub model: &'a mut Model,
    /// The diagnostics so far.
    pub report: &'a mut Report,
    /// Classes and instructions whose definitions have errors, so that uses do not add more.
    failed: FxHashSet<String>,
    /// How many bindings the current expression has expanded.
    expansions: usize,
    /// The place and frame of each binding that is being expanded, outermost first.
    open_bindings: Vec<(Place, usize)>,
    /// The behaviour that is being resolved, if one is.
    context: Option<behaviour::Context>,
    /// The least and greatest address, if they are the same on every CPU and fit 63 bits.
    address_range: Option<[i64; 2]>,
}

impl<'a> Resolver<'a> {
    /// Goes on resolving into `model`.
    pub fn new(model: &'a mut Model, report: &'a mut Report) -> Self {
        Self {
            model,
            report,
            failed: FxHashSet::default(),
            expansions: 0,
            open_bindings: Vec::new(),
            context: None,
            address_range: None,
        }
    }

    /// `items` in the order of their names. One that repeats a name is reported as a duplicate
    /// `what`, and left out.
    pub fn sorted<'t, T>(
        &mut self,
        what: &str,
        items: impl IntoIterator<Item = &'t T>,
        name: impl Fn(&T) -> &Name,
    ) -> Vec<&'t T> {
        let mut items: Vec<_> = items.into_iter().collect();
        items.sort_by(|a, b| name(a).text.cmp(&name(b).text));
        items.dedup_by(|later, first| {
            let (Name { text, place }, first) = (name(later), name(first));
            if *text == first.text {
                self.report.duplicate(what, text, first.place, *place);
            }
            *text == first.text
        });
        items
    }

    /// Reports a mistake, and gives `None` for the caller to give up with.
    pub(crate) fn refuse<T>(
        &mut self,
        place: Place,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> Option<T> {
        self.report.refuse(place, message, hint)
    }

    /// Reports a mistake that the caller can go on after.
    fn complain(&mut self, place: Place, message: impl Into<String>, hint: impl Into<String>) {
        self.report.error(place, message).hint(hint);
    }
}

/// Resolves `definitions`. The model is whole only if no error was reported.
pub(crate) fn lower(sources: &Sources, definitions: &Definitions, report: &mut Report) -> Model {
    let mut model = Model {
        records: definitions.records.clone(),
        examples: definitions.examples.clone(),
        ..Model::default()
    };
    model.records.sort_by_cached_key(|record| {
        let name = record.name.as_ref().map(|name| name.text.clone());
        let fields = record.fields.iter();
        let keys = fields.flat_map(|it| [it.key.place, it.value.place()]);
        let content = record.when.iter().map(|when| when.place).chain(keys);
        let content: Vec<_> = content.map(|place| sources.text(place)).collect();
        (record.kind.text.clone(), name, content)
    });

    let mut resolver = Resolver::new(&mut model, report);
    resolver.features(definitions);
    resolver.attributes(definitions);
    resolver.class_names(definitions);
    resolver.registers(definitions);
    resolver.enums(definitions);
    resolver.functions(definitions);
    resolver.settings(sources, definitions);
    resolver.immediates(definitions);
    resolver.forms(definitions);
    aliases::inherit_facts(resolver.model);
    resolver.spelling_records();
    resolver.machine();
    resolver.model.rules = select::resolve(&mut resolver, sources, &definitions.selection);
    resolver.model.packets = resolver.packets();
    resolver.system_records();
    resolver.uncalled_functions(sources);
    resolver.model.objects = crate::model::object::Objects::lower(&mut resolver);
    resolver.model.abi = resolver.abi();
    if resolver.report.errors() == 0 {
        select::carried::resolve(resolver.model, resolver.report);
        select::constraints::resolve(resolver.model, resolver.report);
    }
    resolver.glue_suffixes();
    let kinds = || (RECORDS.iter().copied()).chain(object::KINDS.iter().map(|it| it.0));
    for Name { text, place } in definitions.records.iter().map(|it| &it.kind) {
        if !kinds().any(|kind| kind == text) {
            let known = kinds().chain(KEYWORDS);
            report.unknown(*place, "kind of definition", text, known);
        }
    }
    model
}
