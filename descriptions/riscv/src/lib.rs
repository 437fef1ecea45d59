//! RISC-V for isagen.
