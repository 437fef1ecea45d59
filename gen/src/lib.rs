//! Turns an instruction set description into checked tables.
