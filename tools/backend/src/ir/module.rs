//! A module's globals, and what its flags and attributes ask of their code.

use super::{Constant, GlobalId, IntExtension, MAX_DEPTH, Passing, TypeId, Types};
use isagen_runtime::Register;
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

static NO_ATTRIBUTES: LazyLock<Attributes<'static>> = LazyLock::new(Attributes::default);

pub struct Module<'s> {
    pub types: Types,
    pub globals: Vec<Global<'s>>,
    /// The target triple is this setting's value, which is empty if the module states none.
    pub triple: Setting<'s>,
    pub flags: Flags<'s>,
    /// For each `branch_weights` node of two weights, the chance of the first.
    pub chances: FxHashMap<u32, f32>,
    /// The names of [`Scope::Named`](super::Scope::Named).
    pub scopes: Vec<Cow<'s, [u8]>>,
    /// The statements of [`Op::Barrier`](super::Op::Barrier).
    pub barriers: Vec<Barrier>,
}

impl<'s> Module<'s> {
    /// A module with no globals.
    pub fn new(types: Types) -> Self {
        Self {
            types,
            globals: Vec::new(),
            triple: Setting::default(),
            flags: Flags::default(),
            chances: FxHashMap::default(),
            scopes: Vec::new(),
            barriers: Vec::new(),
        }
    }

    pub fn global(&self, id: GlobalId) -> &Global<'s> {
        &self.globals[id as usize]
    }

    /// The function or variable that an address lies in, past any aliases and casts.
    pub fn base_of<'m>(&'m self, mut address: &'m Constant) -> Option<GlobalId> {
        // A longer chain than this goes round in a circle.
        for _ in 0..self.globals.len() + MAX_DEPTH as usize {
            address = match address {
                Constant::Cast(_, _, inner) => inner,
                &Constant::Address(id, _) => match &self.global(id).kind {
                    GlobalKind::Alias(_, inner) => inner,
                    _ => return Some(id),
                },
                _ => break,
            }
        }
        None
    }
}

/// A key and its value as the text has them, such as `"target-cpu"="hexagonv68"`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Setting<'s> {
    pub key: Cow<'s, [u8]>,
    pub value: Cow<'s, [u8]>,
    /// The byte offset of the key.
    pub at: usize,
}

/// The module flags that change code.
#[derive(Debug, Default)]
pub struct Flags<'s> {
    /// The code is position-independent.
    pub pic: bool,
    /// The code goes into a program, and never into a shared library.
    pub pie: bool,
    pub code_model: CodeModel,
    /// `target-abi`: the name of the calling convention.
    pub abi: Option<Setting<'s>>,
    /// The variable that holds the stack protector's secret, if not `__stack_chk_guard`.
    pub guard: Option<String>,
}

impl Flags<'_> {
    /// Whether the code may end up in a shared library.
    pub fn shared(&self) -> bool {
        self.pic && !self.pie
    }
}

/// How far a symbol may be from address 0, or from the code that names it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CodeModel {
    /// The operator `absolute` reaches every symbol.
    #[default]
    Small,
    /// The operator `pcrel` reaches every symbol.
    Medium,
    /// A symbol may be anywhere, so its address is loaded from beside the function.
    Large,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Linkage {
    #[default]
    External,
    Private,
    Internal,
    Weak,
    ExternWeak,
    Common,
    Appending,
    AvailableExternally,
}

impl Linkage {
    /// Whether only this module can name the global.
    pub fn is_local(self) -> bool {
        matches!(self, Self::Private | Self::Internal)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Visibility {
    #[default]
    Default,
    Hidden,
    Protected,
}

/// How code finds a thread-local variable, from the most general way to the fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TlsModel {
    /// By a call. This model serves `localdynamic` too.
    GeneralDynamic,
    /// By an offset from the thread pointer that the loader writes.
    InitialExec,
    /// By an offset from the thread pointer that the linker knows.
    LocalExec,
}

/// A group of sections that the linker keeps or drops together.
#[derive(Clone, Debug)]
pub struct Comdat<'s> {
    pub name: Cow<'s, [u8]>,
    /// Whether the linker keeps only one group of this name.
    pub deduplicate: bool,
}

#[derive(Debug, Default)]
pub struct Global<'s> {
    pub name: Cow<'s, [u8]>,
    /// The byte offset at which the global is defined, or else first named.
    pub at: usize,
    pub kind: GlobalKind,
    pub linkage: Linkage,
    pub visibility: Visibility,
    /// Whether no other module's definition can replace the global when the program loads.
    pub local: bool,
    /// For a thread-local variable, the model that the text states.
    pub thread_local: Option<TlsModel>,
    /// Whether the global is a function with the calling convention that the reader's dialect adds.
    pub has_dialect_convention: bool,
    /// The address space.
    pub space: u32,
    /// Whether `llvm.used` lists the global, so that the linker keeps it though nothing refers to
    /// it.
    pub retained: bool,
    pub section: Option<Cow<'s, [u8]>>,
    pub comdat: Option<Comdat<'s>>,
    /// The address of a function that lies outside the module, if that is known.
    pub fixed_address: Option<u64>,
    /// The alignment; 0 if none is stated.
    pub align: u64,
    /// The attributes, which the globals of one attribute group share.
    pub attributes: Option<Arc<Attributes<'s>>>,
    /// For a function, how its result is extended and how its parameters are passed. These hold at
    /// each call too. The list is empty if no parameter has such an attribute.
    pub signature: (IntExtension, Box<[Passing]>),
}

impl<'s> Global<'s> {
    pub fn attributes(&self) -> &Attributes<'s> {
        self.attributes.as_deref().unwrap_or(&NO_ATTRIBUTES)
    }

    /// The type and the first value of a variable that this module defines.
    pub fn initializer(&self) -> Option<(TypeId, &Constant)> {
        match &self.kind {
            GlobalKind::Variable { ty, value, .. } => Some((*ty, value.as_ref()?)),
            _ => None,
        }
    }

    /// The attributes, to be changed for this global alone.
    pub fn own_attributes(&mut self) -> &mut Attributes<'s> {
        Arc::make_mut(self.attributes.get_or_insert_default())
    }
}

#[derive(Debug, Default)]
pub enum GlobalKind {
    /// Named, but not yet declared.
    #[default]
    Unknown,
    Function {
        defined: bool,
    },
    Variable {
        ty: TypeId,
        constant: bool,
        value: Option<Constant>,
    },
    /// Another name for an address, which holds a value of the type.
    Alias(TypeId, Constant),
    /// A block whose address is taken.
    Label,
}

impl GlobalKind {
    /// Whether this module gives the global its address.
    pub fn is_defined(&self) -> bool {
        !matches!(
            self,
            Self::Unknown | Self::Function { defined: false } | Self::Variable { value: None, .. }
        )
    }
}

/// When a function checks that its frame was not overrun.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protection {
    #[default]
    Never,
    /// `ssp` and `sspstrong`: when the address of a local is taken.
    Exposed,
    /// `sspreq`.
    Always,
}

/// When a function links its frame into the chain of frame pointers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FramePointer {
    /// Never; the register may hold any value.
    #[default]
    None,
    /// Never, but the register holds no other value.
    Reserved,
    /// When the function calls another.
    NonLeaf,
    All,
}

/// The sections that `#pragma clang section` names for each kind of global.
#[derive(Clone, Debug, Default)]
pub struct Sections<'s> {
    pub code: Option<Cow<'s, [u8]>>,
    pub zeros: Option<Cow<'s, [u8]>>,
    pub data: Option<Cow<'s, [u8]>>,
    pub read_only: Option<Cow<'s, [u8]>>,
    pub relocated: Option<Cow<'s, [u8]>>,
}

/// The attributes of a function, a variable or a call that change code.
#[derive(Clone, Debug, Default)]
pub struct Attributes<'s> {
    pub returns_twice: bool,
    /// `nounwind`: no exception passes through the function.
    pub no_unwind: bool,
    /// `uwtable` or a personality: the function has unwind tables even with `nounwind`.
    pub unwind_table: bool,
    pub no_jump_tables: bool,
    pub no_tail_calls: bool,
    pub protection: Protection,
    pub frame_pointer: FramePointer,
    /// Whether each page of the stack is touched as the frame grows.
    pub probe_stack: bool,
    /// `stack-probe-size`: the bytes in a page of the stack, if not 4096.
    pub probe_size: Option<u32>,
    /// `dontcall-error`: a call of the function is an error with this message.
    pub forbidden: Option<Cow<'s, [u8]>>,
    pub sections: Sections<'s>,
    /// `target-cpu`.
    pub cpu: Option<Setting<'s>>,
    /// `target-features`, with only those that the description declares.
    pub features: Option<Setting<'s>>,
    /// The registers that `target-features` reserves.
    pub reserved: Vec<Register>,
    /// Whether `target-features` forbids accesses that are not aligned.
    pub aligns_strictly: bool,
    /// The string attributes and annotations that the reader leaves for an extension to obey or refuse.
    pub for_extension: Vec<Setting<'s>>,
}

/// Inline assembly with no instruction in it, such as `asm volatile("" ::: "memory")`.
#[derive(Debug, Default)]
pub struct Barrier {
    /// What each member of the result holds.
    pub outputs: Vec<BarrierOutput>,
    /// Outputs in memory that are tied to an input: the operands of the value and of the address.
    pub stores: Vec<(usize, usize)>,
    /// The registers that the statement lists as clobbered.
    pub clobbers: Vec<Register>,
}

/// What an output of a [`Barrier`] holds.
#[derive(Clone, Copy, Debug)]
pub enum BarrierOutput {
    Undefined,
    /// The value of this operand.
    Input(usize),
    /// Whatever this register, which is never allocated, holds.
    Register(Register),
}

impl Attributes<'_> {
    /// With `probe-stack`, how many bytes apart the function has to touch its growing stack.
    pub fn probe_interval(&self, stack_align: u32) -> Option<i64> {
        const PAGE: u32 = 4096;
        let bytes = self.probe_size.unwrap_or(PAGE).max(stack_align);
        self.probe_stack
            .then_some((bytes / stack_align * stack_align).into())
    }
}
