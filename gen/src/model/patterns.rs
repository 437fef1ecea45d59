//! The fixed bits of forms, lined up as the decoder reads them.

use isagen_runtime::{FormId, SpaceId};

use super::Model;

/// A form's fixed bits where the decoder sees them: a big-endian form is aligned at the top.
#[derive(Clone, Copy, Debug, Default)]
pub struct FixedBits {
    /// The form.
    pub form: FormId,
    /// The bits that have one value in all the form's words.
    pub mask: u128,
    /// The values of the bits in `mask`.
    pub value: u128,
    /// How far the form's bits were moved up.
    pub shift: u32,
    /// The form's length in bytes.
    pub len: u8,
}

/// The 32-bit words in the longest form.
pub fn chunks(model: &Model) -> u8 {
    let encodings = model.forms.iter().filter_map(|form| form.encoding);
    encodings.fold(1, |most, it| most.max(it.width.div_ceil(32)))
}

/// The fixed bits of the forms of each space.
pub fn patterns(model: &Model) -> Vec<Vec<FixedBits>> {
    let mut spaces = vec![Vec::new(); model.spaces.len()];
    let window = 32 * u32::from(chunks(model));
    for (id, form) in model.forms() {
        let Some(encoding) = form.encoding else {
            continue;
        };
        let shift = match model.settings.big_endian && form.space == SpaceId::MAIN {
            true => window - u32::from(encoding.width),
            false => 0,
        };
        spaces[form.space.index()].push(FixedBits {
            form: id,
            mask: encoding.mask << shift,
            value: (encoding.value & encoding.mask) << shift,
            shift,
            len: encoding.width.div_ceil(8),
        });
    }
    spaces
}
