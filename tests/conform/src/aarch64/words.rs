//! Words to try on both disassemblers.

use fastrand::Rng;
use isagen_gen::Description;

fn bytes(words: impl Iterator<Item = u32>) -> Vec<u8> {
    words.flat_map(u32::to_le_bytes).collect()
}

pub fn uniform(random: &mut Rng, count: usize) -> Vec<u8> {
    bytes((0..count).map(|_| random.u64(..) as u32))
}

/// For each form, `count` words with its fixed bits, of which a quarter have one bit flipped. The
/// fields often hold what aliases depend on: zeros, the register 31, or another field's register.
pub fn near_forms(description: &Description, random: &mut Rng, count: usize) -> Vec<u8> {
    let encodings = description.model.forms.iter().filter_map(|it| it.encoding);
    let repeated = encodings.flat_map(|it| std::iter::repeat_n(it, count));
    bytes(repeated.map(|encoding| {
        let mut free = random.u64(..) as u32;
        for at in [5, 0, 10, 16] {
            let field = match random.u8(..8) {
                0 => 0,
                1 => 31,
                2 => free >> 5 & 31,
                _ => continue,
            };
            free = free & !(31 << at) | field << at;
        }
        let flipped = u32::from(random.u8(..4) == 0) << random.u8(..32);
        ((encoding.value & encoding.mask) as u32 | free & !encoding.mask as u32) ^ flipped
    }))
}

/// Every bitmask and bitfield, whose alias depends on all 13 bits of the field, in both sizes and
/// with or without the zero register; and the moves of the halfwords at which `mov` changes.
pub fn immediates() -> Vec<u8> {
    let operations = [0x3200_0000, 0x1300_0000, 0x3300_0000, 0x5300_0000];
    let fields = operations.into_iter().flat_map(|fixed: u32| {
        let sources = [fixed | 1 << 5, fixed | 31 << 5].into_iter();
        sources.flat_map(|word| (0..1 << 13).map(move |field| word | field << 10))
    });
    let moves = [0x1280_0000, 0x5280_0000]
        .into_iter()
        .flat_map(|fixed: u32| {
            let halfwords = [0, 1, 0x7fff, 0x8000, 0xfffe, 0xffff].into_iter();
            halfwords.flat_map(move |it| (0..4).map(move |place| fixed | place << 21 | it << 5))
        });
    bytes(fields.chain(moves).flat_map(|word| [word, word | 1 << 31]))
}

/// Every word of the system instructions whose register is `x1` or `xzr`.
pub fn system() -> Vec<u8> {
    bytes((0..1 << 17).flat_map(|field| [1, 31].map(|it| 0xd500_0000 | field << 5 | it)))
}

pub fn hints() -> Vec<u8> {
    bytes((0..128).map(|hint| 0xd503_201f | hint << 5))
}
