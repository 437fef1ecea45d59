//! The isagen command.

fn main() {}
