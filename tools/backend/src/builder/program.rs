//! The functions and the data that are compiled together.

use super::error::{BuildError, Calls};
use super::function::{FunctionBuilder, Scratch};
use super::types::Signature;
use crate::error::Fault;
use crate::ir::flow::Flow;
use crate::ir::{self, Constant, Function, Global, GlobalId, GlobalKind, Module, Setting};
use crate::ir::{TypeId, Types};
use rustc_hash::FxHashSet;
use std::sync::atomic::{AtomicU32, Ordering};

/// The greatest alignment of data and of a stack slot.
const MAX_ALIGN: u32 = 1 << 16;

/// Tells the handles of one program or one function from those of any other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Owner(u32);

impl Owner {
    pub fn new() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// A function or data of one [`Program`]. Any other program refuses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Symbol {
    pub(crate) id: GlobalId,
    owner: Owner,
}

/// A function of one [`Program`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FunctionId(Symbol);

/// Data of one [`Program`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DataId(Symbol);

impl From<FunctionId> for Symbol {
    fn from(function: FunctionId) -> Self {
        function.0
    }
}

impl From<DataId> for Symbol {
    fn from(data: DataId) -> Self {
        data.0
    }
}

/// Where a function is defined, and who sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Linkage {
    /// The program defines the function, and other objects may call it.
    Export,
    /// The program defines the function, and keeps it to itself.
    Local,
    /// Another object defines the function, so the program needs a linker.
    Import,
    /// The function lies at this address, which may be any distance from the program.
    At(u64),
}

/// A function that has been built.
#[derive(Default)]
pub(crate) struct Body {
    pub function: Function<'static>,
    pub flow: Flow,
}

/// What the builder knows of a global beyond the IR.
pub(super) struct Declaration {
    /// The signature of a function; an empty one for data.
    pub signature: Signature,
    /// Whether the global is a function whose body has yet to be built.
    pub lacks_body: bool,
}

/// Functions and data that are compiled together, and may name one another.
pub struct Program {
    pub(crate) module: Module<'static>,
    pub(crate) bodies: Vec<Body>,
    /// The bodies of before the last [`Self::clear`], whose memory is used again.
    pub(super) spare: Vec<Body>,
    pub(super) declarations: Vec<Declaration>,
    pub(super) calls: Calls,
    pub(super) scratch: Scratch,
    /// The intrinsic that traps, once a function has needed it.
    trap: Option<GlobalId>,
    names: FxHashSet<Box<str>>,
    owner: Owner,
}

impl Program {
    pub(crate) fn new(types: Types) -> Self {
        let mut module = Module::new(types);
        // Code that may lie anywhere suits a JIT and any executable.
        (module.flags.pic, module.flags.pie) = (true, true);
        Self {
            module,
            bodies: Vec::new(),
            spare: Vec::new(),
            declarations: Vec::new(),
            calls: Calls::default(),
            scratch: Scratch::default(),
            trap: None,
            names: FxHashSet::default(),
            owner: Owner::new(),
        }
    }

    /// Removes all functions and data, but keeps their memory for the next ones. Their handles are
    /// refused from now on.
    pub fn clear(&mut self) {
        self.module.globals.clear();
        self.spare.append(&mut self.bodies);
        self.declarations.clear();
        self.calls.clear();
        self.names.clear();
        (self.trap, self.owner) = (None, Owner::new());
    }

    /// The bytes in a [`Type::Ptr`](super::Type::Ptr).
    pub fn pointer_bytes(&self) -> u32 {
        self.module.types.bits(TypeId::PTR) / 8
    }

    /// Chooses the description's `convention` of this name, in place of the CPU's usual one.
    pub fn set_convention(&mut self, name: &str) {
        self.module.flags.abi = Some(Setting {
            value: name.as_bytes().to_vec().into(),
            ..Setting::default()
        });
    }

    /// Declares a function, so that it can be called before it is [defined](Self::define).
    ///
    /// One of LLVM's intrinsics, such as `llvm.ctpop` or `llvm.sqrt`, is imported by its name, and
    /// needs no linker unless its code calls the C library.
    #[track_caller]
    pub fn declare(
        &mut self,
        name: &str,
        linkage: Linkage,
        signature: &Signature,
    ) -> Result<FunctionId, BuildError> {
        let defined = matches!(linkage, Linkage::Export | Linkage::Local);
        let mut global = Global {
            kind: GlobalKind::Function { defined },
            local: defined,
            ..Global::default()
        };
        match linkage {
            Linkage::Local => global.linkage = ir::Linkage::Internal,
            Linkage::At(address) => global.fixed_address = Some(address),
            Linkage::Export | Linkage::Import => {}
        }
        let is_far = |address: u64| address.unbounded_shr(8 * self.pointer_bytes()) != 0;
        let checked = match name.starts_with("llvm.") {
            true if linkage == Linkage::Import => Ok(()),
            true => Err("a name that starts with `llvm.` can only be imported"),
            false if global.fixed_address.is_some_and(is_far) => {
                Err("the address does not fit the target's pointers")
            }
            false => signature.check(),
        };
        if let Err(message) = checked.and_then(|()| self.claim(name)) {
            return Err(BuildError::of(name.as_bytes(), message));
        }
        Ok(FunctionId(self.add(name, global, signature.clone())))
    }

    /// Adds read-only data that the program keeps to itself, such as a string.
    #[track_caller]
    pub fn constant(&mut self, name: &str, bytes: &[u8], align: u32) -> Result<DataId, BuildError> {
        self.add_data(name, bytes, align, true)
    }

    /// Adds data that starts as `bytes` and may be written, by other objects too.
    #[track_caller]
    pub fn data(&mut self, name: &str, bytes: &[u8], align: u32) -> Result<DataId, BuildError> {
        self.add_data(name, bytes, align, false)
    }

    /// Starts the body of `function`, in its entry block. The program has the body once
    /// [`FunctionBuilder::finish`] succeeds; until then, the function can be defined anew.
    #[track_caller]
    pub fn define(&mut self, function: FunctionId) -> Result<FunctionBuilder<'_>, BuildError> {
        let Some(id) = self.own(function.0) else {
            return Err(BuildError::new("the function belongs to another program"));
        };
        let (declaration, global) = (&self.declarations[id as usize], self.module.global(id));
        let message = match declaration.lacks_body {
            true if !declaration.signature.variadic => return Ok(FunctionBuilder::new(self, id)),
            true => "a variadic function cannot be built",
            false if global.kind.is_defined() => "the function is already defined",
            false => "the function is declared to lie outside the program",
        };
        Err(BuildError::of(&global.name, message))
    }

    /// The global of `symbol`, if that is this program's.
    #[inline]
    pub(super) fn own(&self, symbol: Symbol) -> Option<GlobalId> {
        (symbol.owner == self.owner).then_some(symbol.id)
    }

    /// The handle of the global `id`.
    pub(crate) fn symbol(&self, id: GlobalId) -> Symbol {
        let owner = self.owner;
        Symbol { id, owner }
    }

    /// The intrinsic that traps, for a call at the position `at`.
    pub(super) fn trap(&mut self, at: usize) -> GlobalId {
        *self.trap.get_or_insert_with(|| {
            self.declarations.push(Declaration {
                signature: Signature::default(),
                lacks_body: false,
            });
            self.module.globals.push(Global {
                name: b"llvm.trap".into(),
                at,
                kind: GlobalKind::Function { defined: false },
                ..Global::default()
            });
            self.module.globals.len() as u32 - 1
        })
    }

    /// Checks that each function that the program is to define has its body.
    pub(crate) fn check_complete(&self) -> Result<(), Fault> {
        let missing = self.declarations.iter().position(|it| it.lacks_body);
        let message = "the function has no body; `define` it, and `finish` its builder";
        missing.map_or(Ok(()), |id| {
            Err(Fault::new(self.module.globals[id].at, message))
        })
    }

    /// Turns the position of `fault` into the place of the call that led to it.
    #[track_caller]
    pub(crate) fn locate(&self, fault: Fault) -> BuildError {
        self.calls.locate(&self.module, fault)
    }

    #[track_caller]
    fn add_data(
        &mut self,
        name: &str,
        bytes: &[u8],
        align: u32,
        constant: bool,
    ) -> Result<DataId, BuildError> {
        if let Err(message) = check_alignment(align).and_then(|()| self.claim(name)) {
            return Err(BuildError::of(name.as_bytes(), message));
        }
        let types = &mut self.module.types;
        let ty = types.intern(ir::Type::Array(bytes.len() as u64, TypeId::I8));
        types.lay_out(ty);
        let global = Global {
            kind: GlobalKind::Variable {
                ty,
                constant,
                value: Some(Constant::Bytes(bytes.into())),
            },
            linkage: match constant {
                true => ir::Linkage::Internal,
                false => ir::Linkage::External,
            },
            local: true,
            align: align.into(),
            ..Global::default()
        };
        Ok(DataId(self.add(name, global, Signature::default())))
    }

    /// Takes `name` for a new symbol.
    fn claim(&mut self, name: &str) -> Result<(), &'static str> {
        if name.is_empty() || name.contains('\0') || name.starts_with(".L") {
            Err("a name cannot be empty, hold a zero byte or start with `.L`")
        } else if self.names.insert(name.into()) {
            Ok(())
        } else {
            Err("the program already has a symbol of this name")
        }
    }

    #[track_caller]
    fn add(&mut self, name: &str, global: Global<'static>, signature: Signature) -> Symbol {
        let id = self.module.globals.len() as u32;
        self.calls.enter(id, None);
        self.declarations.push(Declaration {
            signature,
            lacks_body: matches!(global.kind, GlobalKind::Function { defined: true }),
        });
        self.module.globals.push(Global {
            name: name.as_bytes().to_vec().into(),
            at: self.calls.add(),
            ..global
        });
        self.symbol(id)
    }
}

pub(super) fn check_alignment(align: u32) -> Result<(), &'static str> {
    match align.is_power_of_two() && align <= MAX_ALIGN {
        true => Ok(()),
        false => Err("an alignment must be a power of two, and at most 65536"),
    }
}
