//! Writes variables, aliases, jump tables and pooled constants.

use super::{JumpTable, Writer, output::Output, section::Content, within};
use crate::error::{Fault, Result};
use crate::ir::{
    Binary, Cast, Constant, Global, GlobalId, GlobalKind, Linkage, Module, Type, TypeId, Visibility,
};
use crate::mir::symbols::{Symbol, Symbols};
use isagen_asm::{Expr, SymbolKind};

/// The priority of a constructor that states none.
const LAST_PRIORITY: i64 = 65535;

/// An address that a linker can work out.
#[derive(Clone, Copy, Default)]
struct Sum {
    plus: Option<GlobalId>,
    minus: Option<GlobalId>,
    offset: i64,
}

fn sum(constant: &Constant) -> Option<Sum> {
    Some(match constant {
        Constant::Zero | Constant::Undefined => Sum::default(),
        &Constant::Int(offset) => Sum {
            offset,
            ..Sum::default()
        },
        &Constant::Address(global, offset) => Sum {
            plus: Some(global),
            minus: None,
            offset,
        },
        Constant::Cast(Cast::Resize, _, inner) => sum(inner).filter(|sum| sum.plus.is_some())?,
        Constant::Binary(op @ (Binary::Add | Binary::Sub), operands) => {
            let (a, mut b) = (sum(&operands[0])?, sum(&operands[1])?);
            if *op == Binary::Sub {
                b = Sum {
                    plus: b.minus,
                    minus: b.plus,
                    offset: b.offset.wrapping_neg(),
                };
            }
            if a.plus.and(b.plus).or(a.minus.and(b.minus)).is_some() {
                return None;
            }
            Sum {
                plus: a.plus.or(b.plus),
                minus: a.minus.or(b.minus),
                offset: a.offset.wrapping_add(b.offset),
            }
        }
        _ => return None,
    })
}

fn any_leaf(constant: &Constant, test: &impl Fn(&Constant) -> bool) -> bool {
    match constant {
        Constant::Aggregate(members) => members.iter().any(|member| any_leaf(member, test)),
        leaf => test(leaf),
    }
}

fn is_zero(constant: &Constant) -> bool {
    !any_leaf(constant, &|leaf| {
        !matches!(
            leaf,
            Constant::Zero | Constant::Undefined | Constant::Int(0)
        )
    })
}

fn variable_kind(global: &Global) -> SymbolKind {
    global
        .thread_local
        .map_or(SymbolKind::Object, |_| SymbolKind::Tls)
}

/// A variable's value as it is being written.
struct Image<'g> {
    global: &'g Global<'g>,
    /// Bytes not yet written, and the offset of their end.
    bytes: Vec<u8>,
    end: u64,
}

/// Writes what follows the code.
struct Data<'a, 't> {
    module: &'a Module<'a>,
    out: Output<'t>,
}

impl Writer<'_, '_> {
    pub fn finish(self, module: &Module, symbols: &Symbols) -> Result<Vec<u8>> {
        let mut data = Data {
            module,
            out: self.out,
        };
        for (global, id) in module.globals.iter().zip(0..) {
            data.out.assembler.set_origin(global.at);
            data.global(symbols, global, Symbol(id))?;
        }
        let bytes = data
            .own_data(symbols, self.tables)
            .and_then(|()| data.out.finish());
        bytes.map_err(|error| {
            let first = &error.diagnostics()[0];
            Fault::new(first.offset().unwrap_or(0), &first.message)
        })
    }
}

impl Data<'_, '_> {
    /// Writes the jump tables and the pooled constants.
    fn own_data(&mut self, symbols: &Symbols, tables: Vec<JumpTable>) -> isagen_asm::Result<()> {
        for table in tables {
            self.out.section(table.section)?;
            let mut label = Some(table.label);
            for entry in table.entries {
                self.out
                    .pointer(label.take(), self.pointer_bytes(), entry)?;
            }
        }
        for &(symbol, bits) in &symbols.pool {
            let symbol = self.out.id(symbols, symbol);
            self.out.section(Content::ReadOnly.header())?;
            self.out.align(8)?;
            self.out.define(symbol)?;
            self.out.bytes(&bits.to_le_bytes())?;
        }
        self.out.section(Content::StackNote.header())
    }

    fn pointer_bytes(&self) -> u8 {
        (self.module.types.bits(TypeId::PTR) / 8) as u8
    }

    fn global(&mut self, symbols: &Symbols, global: &Global, symbol: Symbol) -> Result<()> {
        match &global.kind {
            GlobalKind::Variable {
                value: Some(value), ..
            } if global.linkage == Linkage::Appending => self.special_list(symbols, global, value),
            // The texts of annotations are for passes over the IR.
            _ if global.section.as_deref() == Some(b"llvm.metadata") => Ok(()),
            &GlobalKind::Variable {
                ty,
                constant,
                value: Some(ref value),
            } => self.variable(symbols, (global, symbol), (ty, value), constant),
            GlobalKind::Alias(ty, value) => self.alias(symbols, (global, symbol), *ty, value),
            GlobalKind::Variable { .. } | GlobalKind::Function { defined: false } => {
                let kind = global
                    .thread_local
                    .map_or(SymbolKind::None, |_| SymbolKind::Tls);
                if global.linkage == Linkage::ExternWeak
                    || global.visibility != Visibility::Default
                    || kind != SymbolKind::None
                {
                    let symbol = self.out.id(symbols, symbol);
                    self.out.declare(symbol, global, kind);
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn variable(
        &mut self,
        symbols: &Symbols,
        (global, symbol): (&Global, Symbol),
        (ty, value): (TypeId, &Constant),
        constant: bool,
    ) -> Result<()> {
        let (symbol, layout) = (self.out.id(symbols, symbol), self.module.types.layout(ty));
        let align = Some(global.align)
            .filter(|&it| it > 0)
            .unwrap_or(layout.align);
        let is_plain = global.section.is_none() && global.thread_local.is_none();
        if global.linkage == Linkage::Common && is_plain {
            self.out.declare(symbol, global, SymbolKind::Object);
            return within(global, self.out.common(symbol, layout.size.max(1), align));
        } else if global.linkage == Linkage::Common {
            return Err(Fault::unsupported(
                global.at,
                "`common` with a section or a thread",
            ));
        }
        self.out.declare(symbol, global, variable_kind(global));
        let zero = is_zero(value);
        let has_addresses = || {
            any_leaf(value, &|leaf| {
                sum(leaf).is_some_and(|it| it.plus.is_some() && it.minus.is_none())
            })
        };
        // Other objects may put contents into a named section.
        let content = match (
            global.thread_local,
            constant,
            zero && global.section.is_none(),
        ) {
            (Some(_), _, true) => Content::ThreadZeros,
            (Some(_), ..) => Content::ThreadData,
            (_, true, _) if self.module.flags.pic && has_addresses() => Content::Relocated,
            (_, true, _) => Content::ReadOnly,
            (.., true) => Content::Zeros,
            _ => Content::Data,
        };
        let started = (self.out.section(content.header_for(global)))
            .and_then(|()| self.out.align(align))
            .and_then(|()| self.out.define(symbol));
        within(global, started)?;
        let mut image = Image {
            global,
            bytes: Vec::new(),
            end: 0,
        };
        if !zero {
            self.constant(symbols, &mut image, value, ty, 0)?;
        }
        self.flush(&mut image, layout.size)?;
        within(global, self.out.close(symbol))
    }

    fn alias(
        &mut self,
        symbols: &Symbols,
        (global, symbol): (&Global, Symbol),
        ty: TypeId,
        value: &Constant,
    ) -> Result<()> {
        let (module, symbol) = (self.module, self.out.id(symbols, symbol));
        let base = module
            .base_of(value)
            .map(|id| &module.globals[id as usize].kind);
        if base.is_some_and(|kind| !kind.is_defined()) {
            return Err(Fault::new(global.at, "an alias has to name a definition"));
        }
        let address = self.expression(symbols, global, value)?;
        let is_function = matches!(base, Some(GlobalKind::Function { .. }))
            || matches!(module.types.get(ty), Type::Function { .. });
        let kind = match is_function {
            true => SymbolKind::Function,
            false => variable_kind(global),
        };
        self.out.declare(symbol, global, kind);
        within(global, self.out.assign(symbol, address))?;
        match module.types.size(ty).filter(|_| !is_function) {
            Some(bytes) => within(global, self.out.size(symbol, bytes)),
            None => Ok(()),
        }
    }

    /// `llvm.global_ctors` and the like.
    fn special_list(&mut self, symbols: &Symbols, global: &Global, list: &Constant) -> Result<()> {
        let content = match &*global.name {
            b"llvm.global_ctors" => Content::Constructors,
            b"llvm.global_dtors" => Content::Destructors,
            // The reader has marked what the first lists, and the others are for passes.
            b"llvm.used" | b"llvm.compiler.used" | b"llvm.global.annotations" => return Ok(()),
            _ => return Err(Fault::unsupported(global.at, "`appending` variables")),
        };
        let Constant::Aggregate(entries) = list else {
            return Ok(());
        };
        for entry in entries {
            let Constant::Aggregate(fields) = entry else {
                continue;
            };
            let [Constant::Int(priority), function, rest @ ..] = &fields[..] else {
                return Err(Fault::new(
                    global.at,
                    "each entry needs a priority and a function",
                ));
            };
            // An entry that names a global runs only if this module's copy of that is kept.
            let key = rest.first().and_then(|key| self.module.base_of(key));
            let mut header = match key.map(|id| &self.module.globals[id as usize]) {
                _ if is_zero(function) => continue,
                Some(key) if !key.kind.is_defined() => continue,
                Some(key) => content.header_beside(key),
                None => content.header(),
            };
            if *priority != LAST_PRIORITY {
                header.name.extend(format!(".{priority}").bytes());
            }
            let (address, width) = (
                self.expression(symbols, global, function)?,
                self.pointer_bytes(),
            );
            let written = (self.out.section(header))
                .and_then(|()| self.out.align(width.into()))
                .and_then(|()| self.out.value(width, address));
            within(global, written)?;
        }
        Ok(())
    }

    fn expression(
        &mut self,
        symbols: &Symbols,
        global: &Global,
        constant: &Constant,
    ) -> Result<Expr> {
        let refused = || Fault::unsupported(global.at, "a constant that no relocation can express");
        let sum = sum(constant).ok_or_else(refused)?;
        let mut expr = match sum.plus.map(|plus| self.out.id(symbols, Symbol(plus))) {
            Some(plus) => self.out.assembler.address(plus, sum.offset),
            None => self.out.assembler.constant(sum.offset),
        };
        if let Some(minus) = sum.minus.map(|minus| self.out.id(symbols, Symbol(minus))) {
            let minus = self.out.assembler.address(minus, 0);
            expr = self.out.assembler.subtract(expr, minus);
        }
        Ok(expr)
    }

    /// Writes the pending bytes, and zeros up to `offset`.
    fn flush(&mut self, image: &mut Image, offset: u64) -> Result<()> {
        for line in image.bytes.chunks(1 << 12) {
            within(image.global, self.out.bytes(line))?;
        }
        image.bytes.clear();
        within(
            image.global,
            self.out
                .zeros(offset - std::mem::replace(&mut image.end, offset)),
        )
    }

    fn constant(
        &mut self,
        symbols: &Symbols,
        image: &mut Image,
        value: &Constant,
        ty: TypeId,
        offset: u64,
    ) -> Result<()> {
        let types = &self.module.types;
        let bits = types.bits(ty);
        let width = bits.div_ceil(8) as usize;
        match value {
            Constant::Zero | Constant::Undefined => return Ok(()),
            Constant::Aggregate(members) => {
                let mut members = members.iter().zip(types.members(ty));
                return members.try_for_each(|(member, (ty, at))| {
                    self.constant(symbols, image, member, ty, offset + at)
                });
            }
            _ if offset - image.end > 16 => self.flush(image, offset)?,
            _ => image
                .bytes
                .resize(image.bytes.len() + (offset - image.end) as usize, 0),
        }
        let start = image.bytes.len();
        match value {
            Constant::Int(_) | Constant::Wide(_) => {
                image.bytes.extend(value.bytes(bits).into_iter().flatten())
            }
            Constant::Bytes(bytes) => image.bytes.extend_from_slice(bytes),
            _ if matches!(bits, 32 | 64) && bits <= types.bits(TypeId::PTR) => {
                let expr = self.expression(symbols, image.global, value)?;
                image.end = offset;
                self.flush(image, offset)?;
                image.end += width as u64;
                return within(image.global, self.out.value(width as u8, expr));
            }
            _ => {
                return Err(Fault::unsupported(
                    image.global.at,
                    format!("an address in {}", types.show(ty)),
                ));
            }
        }
        image.end = offset + (image.bytes.len() - start) as u64;
        Ok(())
    }
}
