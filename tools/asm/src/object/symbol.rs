//! An entry of a finished symbol table.

/// Where a symbol is defined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    /// In another object.
    Undefined,
    /// Nowhere: the symbol is a number.
    Absolute,
    /// By the linker. The symbol's value is the alignment that it asks for.
    Common,
    /// In the section with this index.
    Section(usize),
}

/// A finished symbol.
#[derive(Clone, Debug)]
pub struct ObjectSymbol {
    /// The symbol's name.
    pub name: Vec<u8>,
    /// Where the symbol is defined.
    pub home: Home,
    /// The symbol's offset in its section, or its value.
    pub value: u64,
    /// The size of what the symbol names.
    pub size: u64,
    /// Which objects see the symbol.
    pub binding: Binding,
    /// What the symbol names.
    pub kind: SymbolKind,
    /// `st_other`: the visibility, and the target's own bits.
    pub other: u8,
    /// The target's own `st_shndx`, for a common symbol that has to be in small data.
    pub small_common: Option<u16>,
}

/// Which objects see a symbol. The numbers are ELF's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Binding {
    /// Only its own object. A local symbol that is never defined becomes global.
    #[default]
    Local = 0,
    /// All objects.
    Global = 1,
    /// All objects, and another may define the symbol instead.
    Weak = 2,
    /// All objects, and a process has only one symbol of this name, whatever libraries it loads.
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
    /// All executables and shared libraries.
    #[default]
    Default = 0,
    /// Only its own executable or library, and no other through a pointer.
    Internal = 1,
    /// Only its own executable or library.
    Hidden = 2,
    /// All executables and shared libraries, but none can replace the symbol.
    Protected = 3,
}
