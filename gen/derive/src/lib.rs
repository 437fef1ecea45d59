//! Derives instruction tables from a description.
