//! Compiles LLVM IR for any isagen target.
