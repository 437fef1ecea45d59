//! Runs machine code for any description whose instructions have a `does`.
//!
//! When execution first reaches an instruction, its behaviour is specialised to its operands and
//! becomes a few simple operations on one array of 64-bit slots. Those are cached in blocks that
//! link to one another, and an interpreter runs them.
//!
//! ```toml
//! [dependencies]
//! isagen-gen = "0.1"
//! isagen-run = "0.1"
//! isagen-runtime = "0.1"
//! ```
//!
//! ```
//! use isagen_run::{Emulator, Memory, NoHost, Rights, Stop};
//! use isagen_runtime::{Isa, Target};
//!
//! fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let text = r#"
//!         isa toy { word = 8, address_width = 8 }
//!         registers R: 8 = r0..r3
//!         inst ADD  { syntax "add {x: R}, {s: R}", bits 0001 xxss, does x += s }
//!         inst HALT { syntax "halt", bits 1111 1111, does fault("halted") }
//!     "#;
//!     let toy = isagen_gen::Description::parse("toy.isa", text, &Default::default())?;
//!     // Errors borrow the description's names, so it has to outlive `main` for `?`.
//!     let toy = &*Box::leak(Box::new(toy));
//!     let isa = Isa::new(toy as &dyn Target, "")?;
//!     let r1 = isa.info().register("r1").unwrap();
//!
//!     let mut memory = Memory::new(0, 256)?;
//!     memory.map(0, 256, Rights::ALL)?;
//!     memory.write(0, &[0b0001_0101, 0b0001_0101, 0xff])?;
//!
//!     let mut emulator = Emulator::new(isa, memory)?;
//!     emulator.set_register(r1, 5);
//!     assert_eq!(emulator.run(&mut NoHost, 100), Stop::Fault("halted".into()));
//!     assert_eq!(emulator.register(r1), 20);
//!     Ok(())
//! }
//! ```

pub mod analysis;
mod arithmetic;
mod code;
mod emulator;
#[doc(hidden)]
pub mod float;
#[cfg(feature = "gdb")]
pub mod gdb;
#[cfg(feature = "linux")]
pub mod linux;
mod lower;
mod memory;
mod offsets;
mod registers;
mod stop;
pub mod view;

pub use emulator::host::{Host, NoHost};
pub use emulator::{Change, Emulator, Step};
pub use memory::{Access, Memory, MemoryError, Rights};
pub use stop::{SetupError, Stop};
