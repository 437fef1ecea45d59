//! What an input may ask for. Each limit is far above real use, and passing one is a quick error.

/// Bytes in all sections together, those of zeros aside.
pub const MAX_OUTPUT: u64 = 1 << 30;
/// Bytes in a section that holds only zeros.
pub const MAX_ZEROS: u64 = 1 << 48;
/// Bytes that one `.space`, `.fill` or `.org` writes.
pub const MAX_FILL: u64 = 1 << 28;
/// The greatest alignment.
pub const MAX_ALIGN: u64 = 1 << 24;
/// Macros, repeats and includes inside one another.
pub const MAX_NESTING: usize = 128;
/// Bytes of text that macros, repeats and includes make.
pub const MAX_EXPANSION: usize = 1 << 27;
/// Terms in an expression that waits for symbols, those of the symbols' own expressions included.
pub const MAX_TERMS: u32 = 1024;
