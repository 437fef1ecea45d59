//! Offsets in the emulator's memory, which is bytes. Where a machine's addresses count wider cells,
//! an offset is the address times the bytes that keep a cell.

use isagen_runtime::Isa;

/// The offset of the last byte that keeps any of the machine's addresses.
pub fn last(isa: &Isa<'_>) -> u64 {
    let (last, bytes) = (isa.cpu().wrap_address(u64::MAX), isa.forms().cell.bytes());
    last.saturating_mul(bytes).saturating_add(bytes - 1)
}

/// The bits that an offset can have.
pub fn mask(isa: &Isa<'_>) -> u64 {
    u64::MAX.unbounded_shr(last(isa).leading_zeros())
}

/// `offset`, wrapped around at the end of the machine's addresses.
pub fn wrap(isa: &Isa<'_>, offset: u64) -> u64 {
    match last(isa) {
        last if offset > last => offset % (last + 1),
        _ => offset,
    }
}
