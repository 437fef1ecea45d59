//! Assembles and lists whole files for any isagen target.
