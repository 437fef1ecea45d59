//! Writes variables, aliases, jump tables and pooled constants.

use super::output::{Content, Output};
use super::{Writer, section_name, within};
use crate::error::{Fault, Result};
use crate::ir::{
    Binary, Cast, Constant, Global, GlobalId, GlobalKind, Linkage, Module, TypeId, Visibility,
};
use crate::symbols::{Symbol, Symbols};
use isagen_asm::{Expr, SymbolId, SymbolKind};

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
    fn own_data(
        &mut self,
        symbols: &Symbols,
        tables: Vec<(SymbolId, Vec<SymbolId>)>,
    ) -> isagen_asm::Result<()> {
        let width = (self.module.types.bits(TypeId::PTR) / 8) as u8;
        for (table, entries) in tables {
            self.out.section(
                if self.module.pic {
                    Content::Relocated
                } else {
                    Content::ReadOnly
                },
                None,
            )?;
            self.out.align(width.into())?;
            self.out.define(table)?;
            for entry in entries {
                let address = self.out.assembler.address(entry, 0);
                self.out.value(width, address)?;
            }
        }
        for &(symbol, bits) in &symbols.pool {
            let symbol = self.out.id(symbols, symbol);
            self.out.section(Content::ReadOnly, None)?;
            self.out.align(8)?;
            self.out.define(symbol)?;
            self.out.bytes(&bits.to_le_bytes())?;
        }
        self.out.section(Content::StackNote, None)
    }

    fn global(&mut self, symbols: &Symbols, global: &Global, symbol: Symbol) -> Result<()> {
        let kind = if global.thread_local {
            SymbolKind::Tls
        } else {
            SymbolKind::Object
        };
        match &global.kind {
            GlobalKind::Variable {
                value: Some(value), ..
            } if global.linkage == Linkage::Appending => self.special_list(symbols, global, value),
            &GlobalKind::Variable {
                ty,
                constant,
                value: Some(ref value),
            } => {
                let (symbol, layout) = (self.out.id(symbols, symbol), self.module.types.layout(ty));
                let (size, align) = (
                    layout.size,
                    if global.align > 0 {
                        global.align
                    } else {
                        layout.align
                    },
                );
                self.out.declare(symbol, global, kind);
                if global.linkage == Linkage::Common {
                    return within(global, self.out.common(symbol, size.max(1), align));
                }
                let name = section_name(global)?;
                let zero = name.is_none() && is_zero(value);
                let addresses = || {
                    any_leaf(value, &|leaf| {
                        sum(leaf).is_some_and(|it| it.plus.is_some() && it.minus.is_none())
                    })
                };
                let content = match (global.thread_local, constant) {
                    (true, _) if zero => Content::ThreadZeros,
                    (true, _) => Content::ThreadData,
                    (_, true) if self.module.pic && addresses() => Content::Relocated,
                    (_, true) => Content::ReadOnly,
                    _ if zero => Content::Zeros,
                    _ => Content::Data,
                };
                within(global, self.out.section(content, name))?;
                within(
                    global,
                    self.out.align(align).and_then(|()| self.out.define(symbol)),
                )?;
                let mut image = Image {
                    global,
                    bytes: Vec::new(),
                    end: 0,
                };
                if !zero {
                    self.constant(symbols, &mut image, value, ty, 0)?;
                }
                self.flush(&mut image, size)?;
                within(global, self.out.close(symbol))
            }
            GlobalKind::Alias(value) => {
                let (symbol, address) = (
                    self.out.id(symbols, symbol),
                    self.expression(symbols, global, value)?,
                );
                let target = sum(value)
                    .and_then(|sum| sum.plus)
                    .map(|id| &self.module.globals[id as usize].kind);
                let function = matches!(target, Some(GlobalKind::Function { .. }));
                self.out.declare(
                    symbol,
                    global,
                    if function { SymbolKind::Function } else { kind },
                );
                within(global, self.out.assign(symbol, address))
            }
            GlobalKind::Variable { .. } | GlobalKind::Function { defined: false } => {
                if global.linkage == Linkage::ExternWeak
                    || global.visibility != Visibility::Default
                    || global.thread_local
                {
                    let symbol = self.out.id(symbols, symbol);
                    self.out.declare(
                        symbol,
                        global,
                        if global.thread_local {
                            kind
                        } else {
                            SymbolKind::None
                        },
                    );
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// `llvm.global_ctors` and the like.
    fn special_list(&mut self, symbols: &Symbols, global: &Global, list: &Constant) -> Result<()> {
        let (content, name) = match &*global.name {
            b"llvm.global_ctors" => (Content::Constructors, ".init_array"),
            b"llvm.global_dtors" => (Content::Destructors, ".fini_array"),
            b"llvm.used" | b"llvm.compiler.used" | b"llvm.global.annotations" => return Ok(()),
            _ => return Err(Fault::unsupported(global.at, "`appending` variables")),
        };
        let width = (self.module.types.bits(TypeId::PTR) / 8) as u8;
        let Constant::Aggregate(entries) = list else {
            return Ok(());
        };
        for entry in entries {
            let Constant::Aggregate(fields) = entry else {
                continue;
            };
            let [Constant::Int(priority), function, ..] = &fields[..] else {
                return Err(Fault::new(
                    global.at,
                    "each entry needs a priority and a function",
                ));
            };
            let name = if *priority == LAST_PRIORITY {
                name.into()
            } else {
                format!("{name}.{priority}")
            };
            let address = self.expression(symbols, global, function)?;
            within(global, self.out.section(content, Some(&name)))?;
            within(
                global,
                self.out
                    .align(width.into())
                    .and_then(|()| self.out.value(width, address)),
            )?;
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

    /// Writes what is in hand, and zeros up to `offset`.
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
