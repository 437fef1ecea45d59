//! The kinds of register that a search passes values in.

use std::collections::BTreeSet;

use isagen_gen::model::features::FeatureSet;
use isagen_gen::model::{Class, Model};
use isagen_gen::select::Holder;
use isagen_runtime::Register;
use isagen_runtime::select::Registers;

use crate::execute::Machine;

/// The register of flags. A search takes it for one more operand or result of an instruction, and
/// for one more field of a nonterminal.
#[derive(Clone, Copy)]
pub struct Flags {
    pub register: Register,
    pub class: Registers,
}

impl Flags {
    /// The first register that instructions write implicitly, and in which a nonterminal's `where`
    /// finds its value.
    pub fn of(model: &Model, features: FeatureSet) -> Option<Self> {
        let written = BTreeSet::from_iter(model.forms.iter().flat_map(|it| &it.writes));
        let (rules, machine) = (&model.rules, Machine::new(model, features, &[]));
        let stated = rules.meanings.nonterminals.iter().enumerate();
        let relations = Vec::from_iter(stated.filter(|it| it.1.is_some()).map(|(index, _)| {
            let value = machine.any_value(rules.grammar.nonterminals[index].ty);
            machine.stands_for(index, &machine.any_fields(index), value)
        }));
        let read = machine.terms.cone(&relations);
        let is_read = |it: &&&Register| read.contains(&machine.read(&[***it], &[]));
        let register = **written.iter().find(is_read)?;
        let class = model.registers[register.index()].class;
        Some(Self {
            register,
            class: Registers { class, span: 1 },
        })
    }

    pub fn holder(self) -> Holder {
        Holder::Registers(self.class)
    }
}

/// The classes of the registers in homes and nonterminals, and of their halves, up to 64 bits.
pub fn held_classes(model: &Model) -> BTreeSet<Registers> {
    let nonterminals = model.rules.grammar.nonterminals.iter();
    let classes = nonterminals.flat_map(|it| &it.fields);
    let classes = classes.filter_map(|field| match usual(model, field.1) {
        Holder::Registers(class) => Some(class),
        _ => None,
    });
    let with_halves = classes.flat_map(|it| [Some(it), half(model, it)]).flatten();
    with_halves.filter(|&it| model.bits_in(it) <= 64).collect()
}

/// `holder`, or the home that is its twin.
pub fn usual(model: &Model, holder: Holder) -> Holder {
    let (grammar, Holder::Registers(own)) = (&model.rules.grammar, holder) else {
        return holder;
    };
    let homes = grammar.types.iter().filter(|it| it.held);
    let mut fields = homes.flat_map(|it| &grammar.nonterminals[it.home()].fields);
    let twin = fields.find(|field| {
        matches!(field.1, Holder::Registers(home) if home.span == own.span
            && are_twins(model.class(home.class), model.class(own.class)))
    });
    twin.map_or(holder, |it| it.1)
}

/// Whether two classes differ in what just one code names, such as zero or the stack pointer.
pub fn are_twins(one: &Class, other: &Class) -> bool {
    let apart = one.entries.iter();
    let apart = apart.filter(|it| !other.holds(it.value.into()));
    one.entries.len() > 2 && one.entries.len() == other.entries.len() && apart.count() == 1
}

/// The class of `lo` and `hi`, if `class` is one of pairs.
pub fn half(model: &Model, class: Registers) -> Option<Registers> {
    model.parts(class).filter(|it| it.1 == 2).map(|it| it.0)
}

/// Whether the registers of `to` are those of `from` in another width.
pub fn is_view(model: &Model, from: Registers, to: Registers) -> bool {
    let first = Register(model.class(from.class).entries[0].value);
    from.span + to.span == 2
        && model.bits_in(from) != model.bits_in(to)
        && model.view(first, to.class).is_some()
}
