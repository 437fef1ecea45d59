//! Qualcomm Hexagon for isagen: v5 to v81, with HVX.
//!
//! [`Hexagon`] holds the tables, which are all that decoding needs. To form packets, give
//! [`Rules`] to a [`Packer`](isagen_runtime::packet::Packer).
//!
//! ```toml
//! [dependencies]
//! isagen-hexagon = "0.1"
//! isagen-runtime = "0.1"
//! ```
//!
//! ```
//! use isagen_hexagon::{Hexagon, Rules};
//! use isagen_runtime::packet::{DecodedPacket, Mode, Packer};
//!
//! fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let isa = Hexagon::cpu("hexagonv68")?.erased();
//!     let rules = Rules::new(isa)?;
//!     let packer = Packer::new(isa, &rules);
//!
//!     let packet = packer.assemble_text("{ r0 = #1; r1 = #2 }", 0, Mode::Arrange);
//!     let bytes = packet.map_err(|error| error.to_string())?;
//!     assert_eq!(*bytes, [0x21, 0x28, 0x10, 0x28]);
//!
//!     let mut decoded = DecodedPacket::default();
//!     assert!(isa.decode_packet(&bytes, 0, &mut decoded));
//!     assert_eq!(isa.bind(decoded.insts()[1]).to_string(), "r1 = #2");
//!     Ok(())
//! }
//! ```

#![no_std]

mod rules;

pub use rules::{Rules, Undeclared};

/// The tables of `hexagon.isa`.
#[derive(isagen_derive::InstrTable)]
#[isa(path = "hexagon.isa", select)]
#[cfg_attr(feature = "compiled", isa(compiled))]
#[cfg_attr(feature = "serde", isa(serde))]
#[cfg_attr(feature = "run", isa(run))]
pub struct Hexagon;
