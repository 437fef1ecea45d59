//! Turns the selector's instructions and values into those of a [`Code`].

use super::{bundle, tree::Tree};
use crate::mir::code::{Code, Kind, Operand, Physical, Reference, Role};
use crate::mir::graph::{Id, Ty};
use crate::mir::symbols::{Symbol, Symbols};
use crate::target::Target;
use crate::target::placer::Placer;
use isagen_runtime::select::{self, Error, RuleId, Selector, Sink, Type};
use isagen_runtime::{Inst, ModifierId, Value};
use smallvec::SmallVec;

/// A register, a label or a symbol in 32 bits, which is how the selector carries the back end's
/// operands. Bits 30 and 31 give the kind, 26 to 29 a register's part plus one, and the rest an
/// index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handle(pub u32);

const PHYSICAL: u32 = 1 << 30;
const LABEL: u32 = 2 << 30;
const REFERENCE: u32 = 3 << 30;
const PART_SHIFT: u32 = 26;

impl Handle {
    /// The greatest index.
    pub const INDEX: u32 = (1 << PART_SHIFT) - 1;
    /// Stands for a value that has not been computed.
    pub const NONE: Self = Self(u32::MAX);

    pub fn physical(register: i64) -> Self {
        Self(PHYSICAL | register as u32)
    }

    pub fn label(block: i64) -> Self {
        Self(LABEL | block as u32)
    }

    /// Stands for the constant at `position` in a cached tree. It looks like a part of a physical
    /// register, which no real operand is.
    pub fn immediate(position: u32) -> Value {
        Value::Symbol(PHYSICAL | 1 << PART_SHIFT | position)
    }

    pub fn is_physical(self) -> bool {
        self.0 >> 30 == PHYSICAL >> 30
    }

    pub fn index(self) -> u32 {
        self.0 & Self::INDEX
    }

    pub fn with_index(self, index: u32) -> Self {
        Self(self.0 & !Self::INDEX | index)
    }

    #[inline]
    pub fn operand(self) -> Operand {
        let kind =
            [Kind::Virtual, Kind::Physical, Kind::Label, Kind::Reference][self.0 as usize >> 30];
        Operand {
            part: ((self.0 >> PART_SHIFT & 15) as u8).checked_sub(1),
            ..Operand::new(kind, self.index())
        }
    }
}

impl From<Value> for Handle {
    fn from(value: Value) -> Self {
        match value {
            Value::Number(register) => Self::physical(register),
            Value::Symbol(handle) => Self(handle),
        }
    }
}

impl From<Handle> for Value {
    fn from(handle: Handle) -> Self {
        match handle.is_physical() {
            true => Self::Number(handle.index().into()),
            false => Self::Symbol(handle.0),
        }
    }
}

/// The selector's sink, which appends to a [`Code`].
pub struct Emitter<'a, 't> {
    pub target: &'a Target<'t>,
    pub code: &'a mut Code,
    pub symbols: &'a mut Symbols,
    /// Whether registers are already allocated, so that an instruction with a tied operand needs no
    /// copy.
    pub in_place: bool,
    /// Each rule that was used, with its cost and its node's position, if an explanation is wanted.
    pub covered: Option<Vec<(RuleId, u32, usize)>>,
}

fn operand(value: Value) -> Operand {
    Handle::from(value).operand()
}

impl<'a, 't> Emitter<'a, 't> {
    pub fn new(target: &'a Target<'t>, code: &'a mut Code, symbols: &'a mut Symbols) -> Self {
        Self {
            target,
            code,
            symbols,
            in_place: false,
            covered: None,
        }
    }

    /// The handle of `modifier(symbol + addend)`.
    pub fn reference(
        &mut self,
        symbol: Symbol,
        addend: i64,
        modifier: Option<ModifierId>,
    ) -> Handle {
        self.code.references.push(Reference {
            symbol,
            addend,
            modifier,
        });
        Handle(REFERENCE | (self.code.references.len() as u32 - 1))
    }

    #[inline]
    pub fn temporary(&mut self, ty: Ty) -> Handle {
        Handle(self.code.add_virtual(self.target.bank(ty), false).value as u32)
    }

    /// A new register of this type that holds a copy of `from`.
    #[inline]
    pub fn copy(&mut self, ty: Ty, from: Operand) -> Handle {
        let to = self.temporary(ty);
        self.code.push_move(to.operand(), from);
        to
    }

    /// Runs `selector` on the tree at `root`, and gives what holds its value.
    pub(super) fn select(
        &mut self,
        selector: &mut Selector,
        tree: &Tree,
        root: Id,
    ) -> Result<Option<Handle>, Error> {
        let start = self.code.insts.len();
        let value = selector.select(tree, root, self)?.first().copied();
        if !self.in_place {
            bundle::make(self.target, self.code, start);
        }
        Ok(value.map(Handle::from))
    }

    /// Gives the last instruction a role.
    pub fn set_role(&mut self, role: Role) {
        if let Some(last) = self.code.insts.last_mut() {
            last.role = role;
        }
    }
}

impl Sink for Emitter<'_, '_> {
    fn register(&mut self, class: select::Registers) -> Value {
        let bank = self.target.bank_of_class(class).unwrap_or(0);
        Value::Symbol(self.code.add_virtual(bank, false).value as u32)
    }

    fn tie(&mut self, class: select::Registers, from: Value) -> Option<Value> {
        if self.in_place {
            return Some(from);
        }
        let to = self.register(class);
        self.code.push_move(operand(to), operand(from));
        Some(to)
    }

    fn part(&mut self, whole: Value, index: usize) -> Option<Value> {
        Some(match whole {
            Value::Symbol(handle) => {
                Value::Symbol(handle & Handle::INDEX | (index as u32 + 1) << PART_SHIFT)
            }
            Value::Number(register) => {
                let (registers, part) = (&self.target.registers, Some(index as u8));
                Value::Number(registers.part(register as Physical, part).into())
            }
        })
    }

    fn join(&mut self, class: select::Registers, parts: &[Value]) -> Option<Value> {
        let whole = self.register(class);
        let targets = (0..).map(|part| Operand {
            part: Some(part),
            ..operand(whole)
        });
        let sources = parts.iter().copied().map(operand);
        self.code.push_moves(targets.zip(sources));
        Some(whole)
    }

    fn view(
        &mut self,
        value: Value,
        from: select::Registers,
        to: select::Registers,
    ) -> Option<Value> {
        let banks = [from, to].map(|it| self.target.bank_of_class(it));
        if self.in_place || banks[0] == banks[1] {
            return Some(value);
        }
        self.tie(to, value)
    }

    fn symbol(&mut self, name: &str) -> Option<Value> {
        let symbol = self.symbols.named(name.as_bytes());
        Some(self.reference(symbol, 0, None).into())
    }

    fn modify(&mut self, symbol: Value, modifier: ModifierId) -> Option<Value> {
        let symbol = Some(operand(symbol)).filter(|it| it.kind == Kind::Reference)?;
        let plain = self.code.references[symbol.value as usize];
        let modified = self.reference(plain.symbol, plain.addend, Some(modifier));
        Some(modified.into())
    }

    fn call(&mut self, name: &str, arguments: &[(Type, Value)], result: Type) -> Option<Value> {
        let target = self.target;
        let place = |placer: &mut Placer, ty| {
            let register = placer.place_in_home(target.operators.ty(ty));
            register.map(Operand::physical)
        };
        let mut placer = target.convention.place_arguments();
        let pass = |&(ty, value)| Some((place(&mut placer, ty)?, operand(value)));
        let moves: Option<Vec<_>> = arguments.iter().map(pass).collect();
        self.code.push_moves(moves?);
        let callee = operand(self.symbol(name)?);
        let fill = |it: Operand| if it.kind == Kind::Label { callee } else { it };
        target.call.push(self.code, Role::Call, fill);
        let from = place(&mut target.convention.place_results(), result)?;
        Some(self.copy(target.operators.ty(result), from).into())
    }

    fn emit(&mut self, inst: &Inst) {
        let facts = self.target.facts(inst);
        let operands = inst.values().iter().enumerate().map(|(index, &value)| {
            let has = |mask: u32| mask >> index & 1 == 1;
            let plain = match has(inst.symbolic) {
                true => operand(Value::Symbol(value as u32)),
                false if has(facts.registers) => Operand::physical(value),
                false => Operand::new(Kind::Number, value),
            };
            facts.with_access(index, plain)
        });
        let mut operands: SmallVec<[_; 8]> = operands.collect();
        if !self.in_place {
            self.constrain(inst.form, facts, &mut operands);
        }
        self.code.push(inst.form, facts.role, operands);
    }

    fn covered(&mut self, rule: RuleId, cost: u32, node: usize) {
        if let Some(covered) = &mut self.covered {
            covered.push((rule, cost, node));
        }
    }
}
