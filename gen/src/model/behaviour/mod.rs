//! What instructions do: the trees of `does`, and the `machine` record.

mod facts;

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use isagen_runtime::Register;
use isagen_runtime::tables::behaviour::Phase;
use isagen_runtime::tables::system::{CapabilityRow, CounterRow, GdbRow, LinuxRow};

use super::expression::{ExprId, Expressions};
use crate::syntax::source::{Place, Sources};
use crate::syntax::tree;
pub use facts::{Facts, MAX_STEPS, RegisterSet};

/// What all the behaviours of a description share.
#[derive(Debug, Default)]
pub struct Behaviours {
    /// The trees. They have a pool of their own, so that the runtime's programs do not hold them.
    pub expressions: Expressions,
    /// The functions that see the state, by name.
    pub functions: IndexMap<String, Arc<tree::Function>>,
    /// The strings of `fault` and `outside`, and of the `gdb` records.
    pub strings: IndexSet<String>,
    /// A set of a packet's suffixes, and what it does.
    pub suffixes: Vec<(u8, Behaviour)>,
    /// The CPUs of which the behaviours are true.
    pub needs: isagen_runtime::Condition,
    /// The registers that take the AND of a packet's writes.
    pub anded: Vec<Register>,
    /// Whether small accesses have to be aligned.
    pub aligned: bool,
    /// Whether the instruction after a jump runs before the jump lands.
    pub delay_slot: bool,
    /// The flag of the branches whose delay slot runs only if they are taken.
    pub annulling: Option<isagen_runtime::AttributeId>,
    /// The stack pointer.
    pub stack: Option<Register>,
    /// The `linux` record.
    pub linux: Option<LinuxRow>,
    /// The `hwcap` records, in the order of their bits.
    pub capabilities: Vec<CapabilityRow>,
    /// The `counter` records.
    pub counters: Vec<CounterRow>,
    /// The `gdb` records, those with `pc` first.
    pub gdb: Vec<GdbRow>,
    /// The registers of the `gdb` records. `None` is `pc`.
    pub gdb_registers: Vec<Option<Register>>,
}

/// The `does` of one form or suffix.
#[derive(Debug)]
pub struct Behaviour {
    /// Its tree, in [`Behaviours::expressions`].
    pub root: ExprId,
    /// When it is worked out within a packet.
    pub phase: Phase,
    /// Where it is written.
    pub place: Place,
    /// The bindings that it uses, in the order of their uses.
    pub bindings: Vec<BindingUse>,
    /// The functions that it calls, directly or not.
    pub functions: Vec<Arc<tree::Function>>,
}

/// A binding's name within a `does`.
#[derive(Clone, Debug)]
pub struct BindingUse {
    /// Where the name stands.
    pub name: Place,
    /// What the behaviour's text has in place of the name.
    pub value: Written,
    /// Whether the value is an operation, which needs parentheses beside another.
    pub is_compound: bool,
}

/// The text that a name within a `does` stands for.
#[derive(Clone, Debug)]
pub enum Written {
    /// A binding's value, which is written here.
    Source(Place),
    /// The whole name of an operand, which its operand definition calls by a shorter one.
    Operand(Arc<str>),
}

impl Behaviour {
    /// The source of this behaviour with its bindings written out, such as `d = s + t`.
    pub fn text(&self, sources: &Sources) -> String {
        let mut text = String::new();
        self.write(
            self.place,
            sources,
            &mut self.bindings.iter().collect(),
            &mut text,
        );
        let mut depth = 0usize;
        let lines = text.lines().map(str::trim).map(|line| {
            let indent = depth.saturating_sub(line.starts_with(['}', ')']).into());
            depth = (depth + line.matches(['{', '(']).count())
                .saturating_sub(line.matches(['}', ')']).count());
            "    ".repeat(indent) + line
        });
        Vec::from_iter(lines).join("\n")
    }

    /// The name and the source of each function that this behaviour calls.
    pub fn function_texts(&self, sources: &Sources) -> impl Iterator<Item = (&str, String)> {
        self.functions.iter().map(|function| {
            let source = sources.text(function.name.place.to(function.body.place));
            (function.name.text.as_str(), format!("fn {source}"))
        })
    }

    /// Appends the source at `place`. Each of the `unwritten` uses is written out once.
    fn write(
        &self,
        place: Place,
        sources: &Sources,
        unwritten: &mut Vec<&BindingUse>,
        text: &mut String,
    ) {
        let mut rest = place;
        loop {
            let inside = unwritten.iter().enumerate().filter(|(_, it)| {
                it.name.file == rest.file && rest.start <= it.name.start && it.name.end <= rest.end
            });
            let Some((index, _)) = inside.min_by_key(|(_, it)| it.name.start) else {
                return *text += sources.text(rest);
            };
            let binding = unwritten.remove(index);
            *text += sources.text(Place {
                end: binding.name.start,
                ..rest
            });
            rest.start = binding.name.end;
            let (before, after) = (text.trim_end(), sources.text(rest).trim_start_matches(' '));
            let is_compared = ["==", "!=", "<=", ">="]
                .iter()
                .any(|it| before.ends_with(it));
            let starts = before.is_empty()
                || before.ends_with(['=', '(', '[', '{', ',', ';']) && !is_compared
                || before.ends_with("if");
            let ends = after.is_empty() || after.starts_with([')', ']', '{', '}', ',', ';', '\n']);
            let brackets = if binding.is_compound && !(starts && ends) {
                ["(", ")"]
            } else {
                [""; 2]
            };
            *text += brackets[0];
            match &binding.value {
                Written::Source(value) => self.write(*value, sources, unwritten, text),
                Written::Operand(name) => *text += name,
            }
            *text += brackets[1];
        }
    }
}
