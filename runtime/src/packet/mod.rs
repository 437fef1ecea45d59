//! Packets: instructions that issue together, in words that carry their own framing.
//!
//! Decoding a packet needs only the description. Forming one goes through a [`Packer`], which leaves
//! what is legal, and in which order, to a [`Hook`]. Nothing here allocates.

mod cached;
mod check;
mod error;
mod formed;
mod hook;
mod packer;
mod read;
mod text;
mod written;

#[doc(inline)]
pub use crate::tables::packet::{MAX_WORDS, Suffixes};
pub use cached::CachedEncoding;
pub use error::{Fault, PacketError};
pub use formed::{Encoded, Formed, PacketBytes, Part};
pub use hook::{Arrangement, Hook, Kind, Member, Shapes};
pub use packer::{Mode, Packer};
pub use read::DecodedPacket;
pub use text::{JOIN, ParseError};
pub use written::{Packet, Prefix};
