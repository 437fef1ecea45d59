//! Packets: instructions that issue together, in words that carry their own framing.
//!
//! Decoding a packet needs only the description. Forming one goes through a [`Packer`], which leaves
//! what is legal, and in which order, to a [`Hook`]. Nothing here allocates.
//!
//! A set of *suffixes*, such as `:endloop0`, is a `u8` with a bit for each suffix of the `packet`
//! record that has no `means`, in the record's order.

mod cached;
mod check;
mod formed;
mod hook;
mod packer;
mod read;
mod text;
mod written;

pub use crate::error::PacketError;
#[doc(inline)]
pub use crate::tables::packet::MAX_WORDS;
pub use cached::CachedEncoding;
pub use formed::{Encoded, Formed, Part};
pub use hook::{Arrangement, Hook, Member};
pub use packer::{Mode, Packer};
pub use read::DecodedPacket;
pub use text::JOIN;
pub use written::{Packet, Prefix};
