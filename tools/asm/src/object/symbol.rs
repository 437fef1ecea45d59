//! An entry of a finished symbol table.

/// Where a symbol is defined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    /// In another object.
    Undefined,
    /// Nowhere: it is a number.
    Absolute,
    /// By the linker; its value is its alignment.
    Common,
    /// In the section with this index.
    Section(usize),
}

/// A finished symbol.
#[derive(Clone, Debug)]
pub struct ObjectSymbol {
    /// Its name.
    pub name: Vec<u8>,
    /// Where it is defined.
    pub home: Home,
    /// Its offset in its section, or its value.
    pub value: u64,
    /// The size of what it names.
    pub size: u64,
    /// Which objects see it.
    pub binding: Binding,
    /// What it names.
    pub kind: SymbolKind,
    /// `st_other`: the visibility, and the target's own bits.
    pub other: u8,
    /// The target's own `st_shndx`, for a common symbol that has to be in small data.
    pub small_common: Option<u16>,
}

/// Which objects see a symbol. The numbers are ELF's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Binding {
    /// Only this one. A local symbol that is never defined becomes global.
    #[default]
    Local = 0,
    /// All of them.
    Global = 1,
    /// All of them, and another may define it instead.
    Weak = 2,
    /// All of them, and a process has only one of this name, whatever libraries it loads.
    Unique = 10,
}

/// What a symbol names. The numbers are ELF's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SymbolKind {
    /// Not stated.
    #[default]
    None = 0,
    /// Data.
    Object = 1,
    /// Code.
    Function = 2,
    /// A source file.
    File = 4,
    /// Thread-local data.
    Tls = 6,
    /// Code that returns the address of the function to use.
    IndirectFunction = 10,
}

/// Which components see a global symbol. The numbers are ELF's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Visibility {
    /// All of them.
    #[default]
    Default = 0,
    /// Only this one, and never through a pointer.
    Internal = 1,
    /// Only this one.
    Hidden = 2,
    /// All of them, but none can replace it.
    Protected = 3,
}
