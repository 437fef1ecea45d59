//! The engines that run isagen's instruction tables.
