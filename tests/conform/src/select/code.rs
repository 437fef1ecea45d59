//! The selector's instructions for a tree, with registers, as the text of a function.
//!
//! The function loads its inputs from `in`, stores its result in `out` and leaves through `fell`.
//! A branch that is taken leaves through `reached`.

use std::collections::BTreeSet;

use isagen_gen::Description;
use isagen_gen::select::{Grammar, Tree};
use isagen_runtime::select::{Ir, Operator, Registers, RuleId, Selector, Sink, Type};
use isagen_runtime::sink::Special;
use isagen_runtime::tables::form::{ClassKind, Extension};
use isagen_runtime::{Inst, Isa, ModifierId, Register, Style, Value};

use super::machine::Machine;
use super::{inputs, nodes, symbol_for, type_of};

/// The function for one tree.
pub struct Code {
    pub text: String,
    /// The rules that cover the tree itself.
    pub rules: BTreeSet<usize>,
}

/// What a [`Value::Symbol`] stands for.
enum Handle {
    /// A virtual register of this class.
    Virtual(Registers),
    /// A part of a register, by its index.
    Part(Value, usize),
    /// A register in the width of this class.
    View(Value, Registers),
    Symbol(String),
}

/// A step of the function, before its registers are chosen.
enum Line {
    Inst(Box<Inst>),
    /// A copy: the destination, then the source.
    Copy([Value; 2]),
    /// A library call: the function's name, then its arguments followed by its result.
    Call(String, Vec<(Type, Value)>),
}

/// A tree whose `value` leaves, known by their addresses, are in these registers.
struct Leaves<'t>(Vec<(&'t Tree, Vec<Value>)>);

impl<'t> Ir for Leaves<'t> {
    type Node = &'t Tree;

    fn operator(&self, node: &Tree) -> Operator {
        Operator(node.operator as u16)
    }

    fn operand(&self, node: &'t Tree, index: usize) -> &'t Tree {
        &node.operands[index]
    }

    fn constant(&self, node: &Tree) -> i64 {
        node.constant.expect("a constant has a number")
    }

    fn value(&self, node: &Tree, field: usize) -> Value {
        self.0
            .iter()
            .find(|(leaf, _)| std::ptr::eq(*leaf, node))
            .expect("a leaf has a value")
            .1[field]
    }
}

/// Collects what the selector emits for a tree.
struct Function<'a> {
    description: &'a Description,
    grammar: &'a Grammar,
    /// A copy of the selector, which finds the profile's operators by name.
    names: Selector<'a>,
    machine: &'a Machine,
    handles: Vec<Handle>,
    lines: Vec<Line>,
    rules: BTreeSet<usize>,
}

impl Sink for Function<'_> {
    fn register(&mut self, class: Registers) -> Value {
        self.handle(Handle::Virtual(class))
    }

    fn tie(&mut self, class: Registers, from: Value) -> Option<Value> {
        // Frames are made in the stack pointer itself.
        if from == self.description.model.abi.stack_pointer.into() {
            return Some(from);
        }
        let to = self.register(class);
        self.lines.push(Line::Copy([to, from]));
        Some(to)
    }

    fn part(&mut self, whole: Value, index: usize) -> Option<Value> {
        Some(self.handle(Handle::Part(whole, index)))
    }

    fn join(&mut self, class: Registers, parts: &[Value]) -> Option<Value> {
        let whole = self.register(class);
        for (index, &from) in parts.iter().enumerate() {
            let to = self.part(whole, index)?;
            self.lines.push(Line::Copy([to, from]));
        }
        Some(whole)
    }

    fn view(&mut self, value: Value, _: Registers, to: Registers) -> Option<Value> {
        Some(self.handle(Handle::View(value, to)))
    }

    fn symbol(&mut self, name: &str) -> Option<Value> {
        Some(self.handle(Handle::Symbol(name.to_owned())))
    }

    fn modify(&mut self, symbol: Value, modifier: ModifierId) -> Option<Value> {
        let modifier = &self.description.model.modifiers[modifier.index()];
        let name = self.name(symbol).expect("only symbols are modified");
        self.symbol(&format!("{}{name}{}", modifier.before, modifier.after))
    }

    fn call(&mut self, name: &str, arguments: &[(Type, Value)], result: Type) -> Option<Value> {
        let isagen_gen::select::Holder::Registers(class) =
            self.grammar.nonterminals[usize::from(result.0)].fields[0].1
        else {
            unreachable!("a home is made of registers");
        };
        let value = self.register(class);
        self.lines.push(Line::Call(
            name.to_owned(),
            [arguments, &[(result, value)]].concat(),
        ));
        Some(value)
    }

    fn emit(&mut self, inst: &Inst) {
        let (model, mut inst) = (&self.description.model, *inst);
        // A leaf may be a constant register that its operand's class lacks.
        for (index, operand) in model.form(inst.form).operands.iter().enumerate() {
            let class = model.class(operand.class);
            if let from @ Value::Number(register) = inst.get(index)
                && class.kind == ClassKind::Registers
                && !class.holds(register)
            {
                let class = operand.class;
                let copy = self.tie(Registers { class, span: 1 }, from);
                inst.set(index, copy.unwrap_or(from));
            }
        }
        self.lines.push(Line::Inst(Box::new(inst)));
    }

    fn covered(&mut self, rule: RuleId, _: u32, _: usize) {
        self.rules.insert(rule.0.into());
    }
}

impl Code {
    /// Selects code for `tree`. `None` if that needs more registers than the machine lists.
    pub fn select<'a>(
        machine: &'a Machine,
        isa: &Isa<'a, Description>,
        selector: &mut Selector<'a>,
        tree: &Tree,
    ) -> Option<Self> {
        let description = isa.target();
        let grammar = &description.model.rules.grammar;
        let (handles, lines, rules) = Default::default();
        let mut function = Function {
            description,
            grammar,
            names: selector.clone(),
            machine,
            handles,
            lines,
            rules,
        };
        let base = |node: &Tree| grammar.operators[node.operator].base.as_str();

        let mut leaves = Leaves(Vec::new());
        for (slot, leaf) in inputs(grammar, tree).into_iter().enumerate() {
            let load = |(ty, offset)| {
                function.access(
                    selector,
                    &format!("load.{ty}"),
                    "in",
                    16 * slot + offset,
                    None,
                )
            };
            leaves.0.push((
                leaf,
                words(type_of(grammar, leaf))
                    .into_iter()
                    .flat_map(load)
                    .collect(),
            ));
        }
        for node in nodes(tree) {
            for leaf in node
                .operands
                .iter()
                .filter(|leaf| type_of(grammar, leaf) == "symbol")
            {
                leaves
                    .0
                    .push((leaf, vec![function.symbol(symbol_for(base(node)))?]));
            }
            if base(node) == "store_conditional" {
                let load = format!("load_reserved.{}", type_of(grammar, &node.operands[1]));
                function.access(selector, &load, "memory", super::cases::AIM, None);
            }
        }
        function.rules.clear();
        let result = selector
            .select(&leaves, tree, &mut function)
            .expect("the tree is well typed")
            .to_vec();
        let rules = std::mem::take(&mut function.rules);
        for (mut value, (mut ty, offset)) in result.into_iter().zip(words(type_of(grammar, tree))) {
            // Widening shows all the bits of the register, so it checks how the type is held.
            if matches!(ty, "i1" | "i32") && ty != machine.widest {
                let widen = function.node(
                    &format!("sext.{}.{ty}", machine.widest),
                    vec![function.node(&format!("value.{ty}"), vec![])],
                );
                let leaves = Leaves(vec![(&widen.operands[0], vec![value])]);
                (value, ty) = (
                    selector.select(&leaves, &widen, &mut function).ok()?[0],
                    machine.widest,
                );
            }
            function.access(
                selector,
                &format!("store.{ty}"),
                "out",
                offset,
                Some((ty, value)),
            );
        }

        let [before, after] = if base(tree).starts_with("call") {
            machine.around_call
        } else {
            let frame = machine.around_frame.iter().find(|it| it.0 == base(tree));
            frame.map_or(["", ""], |it| it.1)
        };
        let (body, leave) = (function.text(isa, &function.allocate(isa)?), machine.leave);
        Some(Self {
            text: format!("{before}\n{body}{after}\n    {leave} fell\n1:  {leave} reached\n"),
            rules,
        })
    }
}

/// The types and offsets of the registers that hold a value of `ty`.
fn words(ty: &str) -> Vec<(&str, usize)> {
    if ty == "i128" {
        vec![("i64", 0), ("i64", 8)]
    } else {
        vec![(ty, 0)]
    }
}

impl Function<'_> {
    fn handle(&mut self, handle: Handle) -> Value {
        self.handles.push(handle);
        Value::Symbol(self.handles.len() as u32 - 1)
    }

    fn name(&self, value: Value) -> Option<String> {
        match value {
            Value::Symbol(handle) => match &self.handles[handle as usize] {
                Handle::Symbol(name) => Some(name.clone()),
                _ => None,
            },
            Value::Number(_) => None,
        }
    }

    fn node(&self, operator: &str, operands: Vec<Tree>) -> Tree {
        let operator = self.names.operator(operator);
        Tree {
            operator: operator.expect("the prelude has the operator").0.into(),
            constant: None,
            operands,
        }
    }

    /// Selects a load from, or a store of `stored` to, `symbol` plus `offset`.
    fn access(
        &mut self,
        selector: &mut Selector<'_>,
        operator: &str,
        symbol: &str,
        offset: usize,
        stored: Option<(&str, Value)>,
    ) -> Vec<Value> {
        let address = self.node("pcrel", vec![self.node("value.symbol", vec![])]);
        let value = stored.map(|(ty, _)| self.node(&format!("value.{ty}"), vec![]));
        let tree = self.node(operator, std::iter::once(address).chain(value).collect());
        let mut leaves = Leaves(vec![(
            &tree.operands[0].operands[0],
            vec![self.handle(Handle::Symbol(format!("{symbol}+{offset}")))],
        )]);
        leaves
            .0
            .extend(stored.map(|(_, value)| (&tree.operands[1], vec![value])));
        selector
            .select(&leaves, &tree, self)
            .expect("the tree is well typed")
            .to_vec()
    }

    /// The virtual register that `value` is, or is a part of.
    fn whole(&self, value: Value) -> Option<usize> {
        let Value::Symbol(handle) = value else {
            return None;
        };
        match self.handles[handle as usize] {
            Handle::Virtual(_) => Some(handle as usize),
            Handle::Part(whole, _) | Handle::View(whole, _) => self.whole(whole),
            Handle::Symbol(_) => None,
        }
    }

    /// A register for each virtual one, from the first line that names it to the last.
    fn allocate(&self, isa: &Isa<'_, Description>) -> Option<Vec<Register>> {
        let mut lives = vec![(usize::MAX, 0); self.handles.len()];
        for (position, line) in self.lines.iter().enumerate() {
            let values: Vec<Value> = match line {
                Line::Inst(inst) => (0..inst.values().len())
                    .map(|operand| inst.get(operand))
                    .collect(),
                Line::Copy(values) => values.to_vec(),
                Line::Call(_, values) => values.iter().map(|(_, value)| *value).collect(),
            };
            for handle in values.into_iter().filter_map(|value| self.whole(value)) {
                lives[handle] = (lives[handle].0.min(position), position);
            }
        }
        let model = &self.description.model;
        let mut free_from = vec![0; model.registers.len()];
        let mut registers = vec![Register(0); self.handles.len()];
        for (handle, &(first, last)) in lives.iter().enumerate() {
            let Handle::Virtual(class) = self.handles[handle] else {
                continue;
            };
            let crosses = self.lines[first..last]
                .iter()
                .skip(1)
                .any(|line| matches!(line, Line::Call(..)));
            let usable = |pool: &str, register| {
                let is_listed = |unit| {
                    pool.split(' ')
                        .any(|name| name == isa.info().register_name(unit))
                };
                isa.info()
                    .units(register)
                    .all(|unit| free_from[unit.index()] <= first && is_listed(unit))
            };
            let class = || {
                model
                    .class(class.class)
                    .entries
                    .iter()
                    .map(|entry| Register(entry.value))
            };
            let temporary =
                class().find(|&register| !crosses && usable(self.machine.temporary, register));
            registers[handle] = temporary
                .or_else(|| class().find(|&register| usable(self.machine.kept, register)))?;
            isa.info()
                .units(registers[handle])
                .for_each(|unit| free_from[unit.index()] = last + 1);
        }
        Some(registers)
    }

    fn physical(&self, value: Value, registers: &[Register]) -> Register {
        match value {
            Value::Number(register) => Register(register as u16),
            Value::Symbol(handle) => match self.handles[handle as usize] {
                Handle::Part(whole, index) => {
                    self.description.model.registers[self.physical(whole, registers).index()].parts
                        [index]
                }
                Handle::View(whole, to) => {
                    let model = &self.description.model;
                    let view = model.view(self.physical(whole, registers), to.class);
                    view.expect("the classes lie in the same registers")
                }
                _ => registers[handle as usize],
            },
        }
    }

    fn text(&self, isa: &Isa<'_, Description>, registers: &[Register]) -> String {
        let name = |value| {
            self.description.model.registers[self.physical(value, registers).index()]
                .text
                .as_str()
        };
        let Machine {
            copy,
            arguments,
            around_call: [before, after],
            ..
        } = *self.machine;
        let mut lines = Vec::new();
        for line in &self.lines {
            match line {
                Line::Inst(inst) => lines.push(self.print(isa, **inst, registers)),
                Line::Copy([to, from]) => lines.push(copy(name(*to), name(*from))),
                Line::Call(function, values) => {
                    let place = |ty: Type, index: usize| {
                        arguments(&self.grammar.types[usize::from(ty.0)].name)[index]
                    };
                    let (&(ty, result), given) = values.split_last().expect("a call has a result");
                    lines.extend(
                        given
                            .iter()
                            .enumerate()
                            .map(|(index, &(ty, it))| copy(place(ty, index), name(it))),
                    );
                    lines.extend([
                        before.to_owned(),
                        format!("{} {function}", self.machine.call),
                        after.to_owned(),
                    ]);
                    lines.push(copy(name(result), place(ty, 0)));
                }
            }
        }
        lines.iter().flat_map(|line| ["    ", line, "\n"]).collect()
    }

    fn print(&self, isa: &Isa<'_, Description>, mut inst: Inst, registers: &[Register]) -> String {
        for (operand, field) in isa.forms().fields(inst.form).enumerate() {
            let value = inst.get(operand);
            if field.kind == ClassKind::Registers {
                inst.set(operand, self.physical(value, registers).into());
            } else if field.kind == ClassKind::Integer
                && isa.forms().class(field).extension != Extension::Never
            {
                inst.marked |= u32::from(self.name(value).is_some()) << operand;
            }
        }
        let mut printed = Printed(self, Vec::new());
        isa.print(&inst, 0, Style::Source, &mut printed);
        String::from_utf8_lossy(&printed.1).into_owned()
    }
}

/// An instruction's text, with the names of the function's symbols.
struct Printed<'a>(&'a Function<'a>, Vec<u8>);

impl isagen_runtime::Sink for Printed<'_> {
    fn put(&mut self, text: &[u8]) {
        self.1.extend(text);
    }

    fn special(&mut self, operand: Special) -> bool {
        let Special::Symbol { handle, .. } = operand else {
            return false;
        };
        self.0
            .name(Value::Symbol(handle))
            .map(|name| self.put(name.as_bytes()))
            .is_some()
    }
}
