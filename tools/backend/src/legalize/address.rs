//! The addresses of functions and variables, as the code model and thread-local storage have them.

use super::Lowerer;
use crate::error::Fault;
use crate::ir::{CodeModel, Global, GlobalId, Linkage, TlsModel, TypeId, Visibility};
use crate::mir::graph::{Id, Motion, Node, Op, Ty};
use crate::mir::symbols::Symbol;

impl Lowerer<'_, '_> {
    /// The address of a symbol that the linker puts in the same program or library as this code.
    pub fn own_address(&mut self, symbol: Symbol) -> Id {
        let flags = &self.module.flags;
        match flags.code_model {
            CodeModel::Small if !flags.pic => self.address_by(Op::Absolute, symbol),
            CodeModel::Large => {
                let literal = self.symbols.fresh("literal");
                self.graph.literals.push((literal, symbol));
                let address = self.address_by(Op::Pcrel, literal);
                self.load_constant(self.word, address)
            }
            _ => self.address_by(Op::Pcrel, symbol),
        }
    }

    /// The address of a symbol that may be in another library, or missing and so at address 0.
    pub fn foreign_address(&mut self, symbol: Symbol) -> Id {
        let flags = &self.module.flags;
        match flags.pic || flags.code_model == CodeModel::Medium {
            true => self.address_by(Op::Got, symbol),
            false => self.own_address(symbol),
        }
    }

    fn address_by(&mut self, op: Op, symbol: Symbol) -> Id {
        let symbol = self.symbol(symbol, 0);
        self.node(op, self.word, &[symbol])
    }

    /// A load from memory that never changes.
    fn load_constant(&mut self, ty: Ty, address: Id) -> Id {
        self.push(Node::new(Op::Load, ty, &[address]).with_motion(Motion::Pure))
    }

    /// The address `addend` bytes past the start of a global.
    pub fn global_address(&mut self, id: GlobalId, addend: i64) -> Id {
        if let Some(custom) = self.custom {
            return custom.global_address(self, id, addend);
        }
        let (global, flags) = (self.module.global(id), &self.module.flags);
        // In a library the linker lets others replace any symbol that it exports.
        let is_exported = global.visibility == Visibility::Default && !global.linkage.is_local();
        let is_near = !flags.pic || global.local && !(flags.shared() && is_exported);
        let is_weak = global.linkage == Linkage::ExternWeak;
        let address = match global.thread_local {
            Some(stated) => self.thread_local(global, Symbol(id), stated),
            None if is_near && !is_weak => self.own_address(Symbol(id)),
            None if is_weak
                && self.abi.row.got_for_weak
                && flags.code_model != CodeModel::Large =>
            {
                self.address_by(Op::Got, Symbol(id))
            }
            None => self.foreign_address(Symbol(id)),
        };
        self.op_by(Op::Add, address, addend)
    }

    /// The address of a thread-local variable, by the fastest model that is known to serve.
    fn thread_local(&mut self, global: &Global, symbol: Symbol, stated: TlsModel) -> Id {
        let known = match (self.module.flags.shared(), global.local) {
            (true, _) => TlsModel::GeneralDynamic,
            (false, false) => TlsModel::InitialExec,
            (false, true) => TlsModel::LocalExec,
        };
        match stated.max(known) {
            TlsModel::LocalExec if self.operators.has(Op::TlsLocalExec, self.word) => {
                self.address_by(Op::TlsLocalExec, symbol)
            }
            TlsModel::LocalExec | TlsModel::InitialExec => self.address_by(Op::Tls, symbol),
            TlsModel::GeneralDynamic if self.has_descriptors() => {
                let call = (Op::TlsDescriptor, self.symbol(symbol, 0));
                let offset = self.call_plainly(call, &[], TypeId::PTR)[0];
                let thread = self.node(Op::ThreadPointer, self.word, &[]);
                self.op(Op::Add, thread, offset)
            }
            TlsModel::GeneralDynamic => {
                if !self.operators.has(Op::TlsIndex, self.word) {
                    let what = "a thread-local variable of a shared library, without the \
                        operator `tls_index` or `tls_descriptor`";
                    self.refused
                        .get_or_insert(Fault::unsupported(global.at, what));
                }
                let index = self.address_by(Op::TlsIndex, symbol);
                self.call_library("__tls_get_addr", &[(TypeId::PTR, &[index])], TypeId::PTR)[0]
            }
        }
    }

    /// Whether the description finds thread-local variables through descriptors.
    fn has_descriptors(&self) -> bool {
        self.operators.has(Op::TlsDescriptor, Ty::Void)
            && self.operators.has(Op::ThreadPointer, self.word)
    }

    /// The float with these `bits`. A `double` is loaded if building it would take many instructions.
    pub fn float_constant(&mut self, ty: Ty, bits: i64) -> Id {
        let significant = bits >> bits.trailing_zeros().min(63);
        let spare = significant.leading_zeros().max(significant.leading_ones());
        let can_build = !self.abi.holds(ty) || self.operators.has(Op::Const, ty);
        if can_build && (ty.bits() < 64 || 65 - spare <= self.abi.tables.constant_bits) {
            return self.number(ty, bits);
        } else if bits == 0 {
            let zero = self.number(Ty::I32, 0);
            return self.convert(Op::Sitofp, ty, zero);
        }
        let symbol = self.symbols.constant(bits);
        let address = self.own_address(symbol);
        self.load_constant(ty, address)
    }
}
