//! The passes over a kernel's graph and machine code, in the order in which they run: [`divergence`],
//! [`lift`], [`join`], and once registers are allocated [`guard`], [`converge`] and [`write`].

pub mod converge;
pub mod divergence;
pub mod guard;
pub mod join;
pub mod lift;
pub mod write;
