//! A profile's operators and types, and the walk up a tree that looks up each node's state.

use alloc::vec::Vec;

use super::error::Failure;
use super::{Constraints, Error, Ir, MAX_DEPTH, Operator, Rule, Sink};
use crate::cpu::Cpu;
use crate::id::{FormId, Register};
use crate::inst::{Inst, Value};
use crate::isa::Isa;
use crate::tables::select::{
    HOME, MAX_OPERANDS, OperatorTable, Production, Profile, Registers, RuleId, SelectTables, Shape,
    Type,
};
use crate::target::Target;

/// A node with its state looked up.
#[derive(Clone, Copy, Debug)]
pub(super) struct Labelled {
    /// Where the productions of the node's state start in [`SelectTables::numbers`].
    pub(super) choices: u32,
    /// The positions of the node's operands; for a leaf, where its values start and end.
    pub(super) operands: [u32; MAX_OPERANDS],
}

/// Selects instructions for one CPU. It keeps its working memory from tree to tree.
#[derive(Clone, Debug)]
pub struct Selector<'t> {
    pub(super) tables: &'t SelectTables<'t>,
    profile: &'t Profile,
    operators: &'t [OperatorTable],
    pub(super) cpu: Cpu,
    pub(super) nodes: Vec<Labelled>,
    /// The leaves' values, and above them the values of the rules that are running.
    pub(super) values: Vec<Value>,
    pub(super) inst: Inst,
}

impl<'t, T: Target + ?Sized> Isa<'t, T> {
    /// A selector with the best profile that this CPU satisfies.
    pub fn selector(&self) -> Result<Selector<'t>, Error> {
        let (tables, cpu) = (self.target().select_tables(), self.cpu());
        let suits = |profile: &&Profile| {
            let mut conditions = profile.conditions.of(tables.conditions).iter();
            profile.features.is_subset(&cpu.features) && conditions.all(|&it| cpu.satisfies(it))
        };
        if tables.profiles.is_empty() {
            return Err(Error::NoRules);
        }
        let profile = tables.profiles.iter().find(suits).ok_or(Error::NoProfile)?;
        Ok(Selector {
            tables,
            profile,
            operators: profile.operators.of(tables.transitions),
            cpu: *cpu,
            nodes: Vec::new(),
            values: Vec::new(),
            inst: Inst::default(),
        })
    }
}

impl<'t> Selector<'t> {
    /// The name of the profile in use.
    pub fn profile(&self) -> &'t str {
        self.profile.name.text(self.tables.text)
    }

    /// The operator with this full name, such as `zext.i64.i32`, if the profile has it.
    pub fn operator(&self, name: &str) -> Option<Operator> {
        let (names, text) = (self.tables.operators, self.tables.text);
        // Operators that differ only in a type which the profile chooses have one name.
        let first = names.partition_point(|it| it.text(text) < name);
        let mut named = (first..names.len()).take_while(|&it| names[it].text(text) == name);
        let found = named.find(|&it| self.operators[it].shape != Shape::Absent)?;
        Some(Operator(found as u16))
    }

    /// The operators of the profile, by name.
    pub fn operators(&self) -> impl Iterator<Item = Operator> + use<'t> {
        let numbered = (0..).map(Operator).zip(self.operators);
        numbered.filter_map(|(operator, it)| (it.shape != Shape::Absent).then_some(operator))
    }

    /// The names of the operators that the description has, and the profile has not.
    #[doc(hidden)]
    pub fn left_out(&self) -> impl Iterator<Item = &'t str> {
        let names = self
            .tables
            .operators
            .iter()
            .map(|it| it.text(self.tables.text));
        names.filter(|it| self.operator(it).is_none())
    }

    /// The productions that cover some tree in this profile.
    #[doc(hidden)]
    pub fn productions(&self) -> impl Iterator<Item = &'t Production> {
        let numbers = self.profile.productions.of(self.tables.numbers).iter();
        numbers.map(|it| &self.tables.productions[usize::from(u16::from_le_bytes(*it))])
    }

    /// Operands of `form`, each with a register of its class that it cannot be. This and the next
    /// three are what a `where` or a `means` asks of an allocator. Operands are counted in the order
    /// of the template.
    pub fn excluded(&self, form: FormId) -> &'t [(u8, Register)] {
        self.constraints(form).excluded
    }

    /// A bit for each output of `form` that may share no register with an input.
    pub fn early(&self, form: FormId) -> u32 {
        self.constraints(form).early
    }

    /// A bit for each input of `form` that needs a register of its own, even where another has the
    /// same value.
    pub fn distinct(&self, form: FormId) -> u32 {
        self.constraints(form).distinct
    }

    /// Outputs of `form`, each with the input whose register it has to be.
    pub fn tied(&self, form: FormId) -> &'t [(u8, u8)] {
        self.constraints(form).tied
    }

    /// The full name of `operator`.
    pub fn name(&self, operator: Operator) -> &'t str {
        self.tables.operators[usize::from(operator.0)].text(self.tables.text)
    }

    /// The types of the operands of `operator`, and of its result.
    pub fn signature(&self, operator: Operator) -> (&'t [Type], Type) {
        let table = &self.operators[usize::from(operator.0)];
        (&table.operands[..usize::from(table.count)], table.result)
    }

    /// Whether some rule for `operator` calls a library function through [`Sink::call`].
    pub fn may_call(&self, operator: Operator) -> bool {
        self.operators[usize::from(operator.0)].calls
    }

    /// A number that two constants of the `const` operator share only if the same rules cover them,
    /// in any tree.
    pub fn kind(&self, operator: Operator, constant: i64) -> Option<u16> {
        let table = self.operators.get(usize::from(operator.0));
        let table = table.filter(|it| it.shape == Shape::Constant)?;
        Some(self.tables.constant_state(table, constant)? as u16)
    }

    /// The type with this name.
    pub fn type_named(&self, name: &str) -> Option<Type> {
        let (mut types, text) = (self.tables.types.iter(), self.tables.text);
        Some(Type(types.position(|ty| ty.name.text(text) == name)? as u8))
    }

    /// The name of `ty`.
    pub fn type_name(&self, ty: Type) -> &'t str {
        let row = &self.tables.types[usize::from(ty.0)];
        row.name.text(self.tables.text)
    }

    /// The registers that hold a value of `ty` between trees: one for most types, none for `void`
    /// and `symbol`.
    pub fn home(&self, ty: Type) -> &'t [Registers] {
        let row = &self.tables.types[usize::from(ty.0)];
        row.home.of(self.tables.registers)
    }

    /// What a register allocator has to keep to wherever a rule emits `form`.
    #[doc(hidden)]
    pub fn constraints(&self, form: FormId) -> Constraints<'t> {
        let (tables, rows) = (self.tables, self.tables.constraints);
        let row = rows.binary_search_by_key(&form, |it| it.form).ok();
        row.map_or_else(Constraints::default, |row| Constraints {
            excluded: rows[row].excluded.of(tables.excluded),
            early: rows[row].early,
            distinct: rows[row].distinct,
            tied: rows[row].tied.of(tables.tied),
        })
    }

    /// Where `rule` stands.
    #[doc(hidden)]
    pub fn rule(&self, rule: RuleId) -> Rule<'t> {
        let (row, text) = (&self.tables.rules[usize::from(rule.0)], self.tables.text);
        Rule {
            text: row.text.text(text),
            file: row.file.text(text),
            line: row.line,
        }
    }

    /// Emits the cheapest instructions for the tree at `root`, and gives its value, in the
    /// registers of [`Self::home`]. That may be a leaf's own value or a constant register.
    ///
    /// Operands are computed in no fixed order. An unknown, ill-typed or too deep tree emits nothing.
    pub fn select<I: Ir + ?Sized, S: Sink + ?Sized>(
        &mut self,
        ir: &I,
        root: I::Node,
        sink: &mut S,
    ) -> Result<&[Value], Error> {
        self.nodes.clear();
        self.values.clear();
        self.label(ir, root, 0).map_err(|it| self.explain(it))?;
        let result = self.values.len();
        self.reduce(0, HOME, sink).map_err(|it| self.explain(it))?;
        Ok(&self.values[result..])
    }

    /// Appends the tree at `node` to `nodes`, and gives its type and state.
    #[inline(always)]
    fn label<I: Ir + ?Sized>(
        &mut self,
        ir: &I,
        node: I::Node,
        depth: usize,
    ) -> Result<(Type, u32), Failure> {
        let (operator, tables) = (ir.operator(node), self.tables);
        let table = self.operators.get(usize::from(operator.0));
        let table = table.ok_or(Failure::Unknown(operator))?;
        let (position, start) = (self.nodes.len(), self.values.len() as u32);
        let operands = [start, start + u32::from(table.fields), 0];
        self.nodes.push(Labelled {
            choices: 0,
            operands,
        });
        let state = match table.shape {
            Shape::Absent => return Err(Failure::Unknown(operator)),
            Shape::Value if table.fields == 1 => {
                self.values.push(ir.value(node, 0));
                table.table
            }
            Shape::Value => {
                for field in 0..table.fields {
                    self.values.push(ir.value(node, field.into()));
                }
                table.table
            }
            Shape::Constant => {
                let value = ir.constant(node);
                self.values.push(ir.immediate(node));
                let state = tables.constant_state(table, value);
                state.ok_or(Failure::Constant(operator, value))?
            }
            Shape::Inner if depth == MAX_DEPTH => return Err(Failure::TooDeep),
            Shape::Inner => self.label_operands(ir, node, table, position, depth)?,
        };
        self.nodes[position].choices = table.choices + state * u32::from(table.nonterminals);
        Ok((table.result, state))
    }

    /// The state of an inner node. The recursion is here, so that a leaf costs no call.
    #[inline(never)]
    fn label_operands<I: Ir + ?Sized>(
        &mut self,
        ir: &I,
        node: I::Node,
        table: &OperatorTable,
        position: usize,
        depth: usize,
    ) -> Result<u32, Failure> {
        let mut cell = table.table;
        for index in 0..usize::from(table.count) {
            self.nodes[position].operands[index] = self.nodes.len() as u32;
            let (ty, state) = self.label(ir, ir.operand(node, index), depth + 1)?;
            if ty != table.operands[index] {
                return Err(Failure::IllTyped(ir.operator(node), index as u8, ty));
            }
            cell += self.tables.number(table.views[index] + state) * table.strides[index];
        }
        Ok(self.tables.number(cell))
    }
}
