//! Writes variables, aliases, jump tables and pooled constants.

use super::{Destination, JumpTable, Writer, output::Output, section::Content};
use crate::error::{At, Fault, Result};
use crate::ir::{
    Binary, Cast, Constant, Global, GlobalId, GlobalKind, Linkage, Module, Type, TypeId, Visibility,
};
use crate::mir::symbols::{Symbol, Symbols};
use crate::target::Target;
use isagen_asm::{Expr, SymbolId, SymbolKind};

/// The outcome of writing a part of a global. [`Writer::finish`] locates an error at the global.
type Written<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// The priority of a constructor that states none.
const LAST_PRIORITY: i64 = 65535;

/// An address that a linker can work out: `plus - minus + offset`.
#[derive(Clone, Copy)]
struct Sum {
    plus: Option<GlobalId>,
    minus: Option<GlobalId>,
    offset: i64,
}

fn sum(constant: &Constant) -> Option<Sum> {
    let (plus, minus, offset) = match constant {
        Constant::Zero | Constant::Undefined => (None, None, 0),
        &Constant::Int(offset) => (None, None, offset),
        &Constant::Address(global, offset) => (Some(global), None, offset),
        Constant::Cast(Cast::Resize, _, inner) => return sum(inner).filter(|it| it.plus.is_some()),
        Constant::Binary(op @ (Binary::Add | Binary::Sub), operands) => {
            let (a, mut b) = (sum(&operands[0])?, sum(&operands[1])?);
            if *op == Binary::Sub {
                (b.plus, b.minus, b.offset) = (b.minus, b.plus, b.offset.wrapping_neg());
            }
            if a.plus.and(b.plus).or(a.minus.and(b.minus)).is_some() {
                return None;
            }
            let offset = a.offset.wrapping_add(b.offset);
            (a.plus.or(b.plus), a.minus.or(b.minus), offset)
        }
        _ => return None,
    };
    Some(Sum {
        plus,
        minus,
        offset,
    })
}

fn any_leaf(constant: &Constant, test: fn(&Constant) -> bool) -> bool {
    match constant {
        Constant::Aggregate(members) => members.iter().any(|member| any_leaf(member, test)),
        leaf => test(leaf),
    }
}

fn is_all_zeros(constant: &Constant) -> bool {
    !any_leaf(constant, |leaf| !leaf.is_zero())
}

/// Whether a leaf is an address that changes with the place at which the program is loaded.
fn is_absolute(leaf: &Constant) -> bool {
    sum(leaf).is_some_and(|it| it.plus.is_some() && it.minus.is_none())
}

/// The kind of the symbol of `global`, which is `usual` unless the global is thread-local.
fn kind_of(global: &Global, usual: SymbolKind) -> SymbolKind {
    global.thread_local.map_or(usual, |_| SymbolKind::Tls)
}

/// Writes what follows the code.
struct Data<'a, 't> {
    module: &'a Module<'a>,
    symbols: &'a Symbols,
    out: &'a mut Output<'t>,
    /// The bytes of the current variable that are not yet written.
    pending: Vec<u8>,
    /// The offset in the current variable at which `pending` starts.
    written: u64,
}

impl<'t> Writer<'t> {
    /// Writes the module's data, and gives the whole output. For memory, `note` gets the address of
    /// each global in turn.
    pub fn finish(
        &mut self,
        target: &Target<'t>,
        module: &Module,
        symbols: &Symbols,
        note: impl FnMut(Option<u64>),
    ) -> Result<Vec<u8>> {
        let mut data = Data {
            module,
            symbols,
            out: &mut self.out,
            pending: Vec::new(),
            written: 0,
        };
        for (global, id) in module.globals.iter().zip(0..) {
            data.out.assembler.set_origin(global.at);
            data.global(global, id).at(global.at)?;
        }
        let written = data.own_data(std::mem::take(&mut self.tables));
        let bytes =
            written.and_then(|()| data.out.finish(target.machine, module.globals.len(), note));
        bytes.map_err(|error| {
            let first = &error.diagnostics()[0];
            Fault::new(first.offset().unwrap_or(0), &first.message)
        })
    }
}

impl Data<'_, '_> {
    /// Writes the jump tables and the pooled constants.
    fn own_data(&mut self, tables: Vec<JumpTable>) -> isagen_asm::Result<()> {
        let width = self.pointer_bytes();
        for table in tables {
            self.out.section(table.section)?;
            let mut label = Some(table.label);
            for entry in table.entries {
                self.out.pointer(label.take(), width, entry)?;
            }
        }
        for &(symbol, bits) in &self.symbols.pool {
            let symbol = self.out.id(self.symbols, symbol);
            self.out.section(Content::ReadOnly.header())?;
            self.out.align(8)?;
            self.out.define(symbol)?;
            self.out.bytes(&bits.to_le_bytes())?;
        }
        match self.out.destination {
            Destination::Memory(_) => Ok(()),
            _ => self.out.section(Content::StackNote.header()),
        }
    }

    fn pointer_bytes(&self) -> u8 {
        (self.module.types.bits(TypeId::PTR) / 8) as u8
    }

    fn symbol(&mut self, id: GlobalId) -> SymbolId {
        self.out.id(self.symbols, Symbol(id))
    }

    fn global(&mut self, global: &Global, id: GlobalId) -> Written {
        // The program's own calls go through a pointer, but those that lowering adds use the name.
        if let Some((address, symbol)) = global.fixed_address.zip(self.out.used_id(Symbol(id))) {
            let address = self.out.assembler.constant(address as i64);
            return Ok(self.out.assign(symbol, address)?);
        }
        match (&global.kind, global.initializer()) {
            (_, Some((_, list))) if global.linkage == Linkage::Appending => self.list(global, list),
            // The texts of annotations are for passes over the IR.
            _ if global.section.as_deref() == Some(b"llvm.metadata") => Ok(()),
            (_, Some((ty, value))) => self.variable(id, ty, value),
            (GlobalKind::Alias(ty, value), _) => self.alias(id, *ty, value),
            (GlobalKind::Variable { .. } | GlobalKind::Function { defined: false }, _) => {
                let kind = kind_of(global, SymbolKind::None);
                if global.linkage == Linkage::ExternWeak
                    || global.visibility != Visibility::Default
                    || kind != SymbolKind::None
                {
                    let symbol = self.symbol(id);
                    self.out.declare(symbol, global, kind);
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn variable(&mut self, id: GlobalId, ty: TypeId, value: &Constant) -> Written {
        let (module, symbol) = (self.module, self.symbol(id));
        let (global, layout) = (module.global(id), module.types.layout(ty));
        let align = match global.align {
            0 => layout.align,
            stated => stated,
        };
        let kind = kind_of(global, SymbolKind::Object);
        self.out.declare(symbol, global, kind);
        if global.linkage == Linkage::Common {
            if global.section.is_some() || global.thread_local.is_some() {
                return Err("unsupported: `common` with a section or a thread".into());
            }
            return Ok(self.out.common(symbol, layout.size.max(1), align)?);
        }
        let is_constant = matches!(global.kind, GlobalKind::Variable { constant: true, .. });
        // Other objects may put contents into a named section.
        let is_blank = is_all_zeros(value) && global.section.is_none();
        let content = match (global.thread_local, is_constant, is_blank) {
            (Some(_), _, true) => Content::ThreadZeros,
            (Some(_), ..) => Content::ThreadData,
            (_, true, _) if module.flags.pic && any_leaf(value, is_absolute) => Content::Relocated,
            (_, true, _) => Content::ReadOnly,
            (.., true) => Content::Zeros,
            _ => Content::Data,
        };
        let header = content.header_for(global, self.out.assembler.isa());
        self.out.section(header)?;
        self.out.align(align)?;
        self.out.define(symbol)?;
        self.written = 0;
        if !is_all_zeros(value) {
            let write = &mut |leaf: &_, ty, offset| self.leaf(leaf, ty, offset);
            value.try_for_each_leaf(&module.types, (ty, 0), write)?;
        }
        self.flush(layout.size)?;
        Ok(self.out.close(symbol)?)
    }

    fn alias(&mut self, id: GlobalId, ty: TypeId, value: &Constant) -> Written {
        let (module, symbol) = (self.module, self.symbol(id));
        let base = module.base_of(value).map(|id| &module.global(id).kind);
        if base.is_some_and(|kind| !kind.is_defined()) {
            return Err("an alias has to name a definition".into());
        }
        let (global, address) = (module.global(id), self.expression(value)?);
        let is_function = matches!(base, Some(GlobalKind::Function { .. }))
            || matches!(module.types.get(ty), Type::Function { .. });
        let kind = match is_function {
            true => SymbolKind::Function,
            false => kind_of(global, SymbolKind::Object),
        };
        self.out.declare(symbol, global, kind);
        self.out.assign(symbol, address)?;
        if let Some(bytes) = module.types.size(ty).filter(|_| !is_function) {
            self.out.size(symbol, bytes)?;
        }
        Ok(())
    }

    /// Writes an `appending` list, such as `llvm.global_ctors`.
    fn list(&mut self, global: &Global, list: &Constant) -> Written {
        let content = match &*global.name {
            b"llvm.global_ctors" => Content::Constructors,
            b"llvm.global_dtors" => Content::Destructors,
            // The reader has marked what the first lists, and the others are for passes.
            b"llvm.used" | b"llvm.compiler.used" | b"llvm.global.annotations" => return Ok(()),
            _ => return Err("unsupported: `appending` variables".into()),
        };
        let Constant::Aggregate(entries) = list else {
            return Ok(());
        };
        for entry in entries {
            let Constant::Aggregate(fields) = entry else {
                continue;
            };
            let [Constant::Int(priority), function, rest @ ..] = &fields[..] else {
                return Err("each entry needs a priority and a function".into());
            };
            // An entry that names a global runs only if this module's copy of that is kept.
            let key = rest.first().and_then(|key| self.module.base_of(key));
            let mut header = match key.map(|id| self.module.global(id)) {
                _ if is_all_zeros(function) => continue,
                Some(key) if !key.kind.is_defined() => continue,
                Some(key) => content.header_beside(key),
                None => content.header(),
            };
            if *priority != LAST_PRIORITY {
                header.name.extend(format!(".{priority}").bytes());
            }
            let (address, width) = (self.expression(function)?, self.pointer_bytes());
            self.out.section(header)?;
            self.out.align(width.into())?;
            self.out.value(width, address)?;
        }
        Ok(())
    }

    /// The assembler's expression for an address.
    fn expression(&mut self, constant: &Constant) -> Written<Expr> {
        let sum = sum(constant).ok_or("unsupported: a constant that no relocation can express")?;
        let mut expr = match sum.plus.map(|plus| self.symbol(plus)) {
            Some(plus) => self.out.assembler.address(plus, sum.offset),
            None => self.out.assembler.constant(sum.offset),
        };
        if let Some(minus) = sum.minus.map(|minus| self.symbol(minus)) {
            let minus = self.out.assembler.address(minus, 0);
            expr = self.out.assembler.subtract(expr, minus);
        }
        Ok(expr)
    }

    /// Writes the pending bytes, and zeros up to `offset`.
    fn flush(&mut self, offset: u64) -> Written {
        for line in self.pending.chunks(1 << 12) {
            self.out.bytes(line)?;
        }
        let end = self.written + self.pending.len() as u64;
        self.out.zeros(offset - end)?;
        self.pending.clear();
        self.written = offset;
        Ok(())
    }

    /// Writes a constant that is no aggregate, at `offset` in the current variable.
    fn leaf(&mut self, value: &Constant, ty: TypeId, offset: u64) -> Written {
        let (types, length) = (&self.module.types, offset - self.written);
        match value {
            Constant::Zero | Constant::Undefined => return Ok(()),
            _ if length > self.pending.len() as u64 + 16 => self.flush(offset)?,
            _ => self.pending.resize(length as usize, 0),
        }
        let bits = types.bits(ty);
        if value.append_bytes(bits, &mut self.pending).is_some() {
            return Ok(());
        } else if !matches!(bits, 32 | 64) || bits > types.bits(TypeId::PTR) {
            return Err(format!("unsupported: an address in {}", types.show(ty)).into());
        }
        let expr = self.expression(value)?;
        self.flush(offset)?;
        self.written += u64::from(bits / 8);
        Ok(self.out.value((bits / 8) as u8, expr)?)
    }
}
