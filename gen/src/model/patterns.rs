//! The fixed bits of forms, lined up as the decoder reads them.

use isagen_runtime::{FormId, SpaceId};

use super::Model;

/// A form's fixed bits where the decoder sees them: a big-endian form is aligned at the top.
#[derive(Clone, Copy, Debug)]
pub struct FixedBits {
    /// The form.
    pub form: FormId,
    /// Its fixed bits.
    pub mask: u128,
    /// Their values.
    pub value: u128,
    /// How far it was moved up.
    pub shift: u32,
    /// Its length in bytes.
    pub len: u8,
}

/// The 32-bit words in the longest form.
pub fn chunks(model: &Model) -> u8 {
    let encodings = model.forms.iter().filter_map(|form| form.encoding);
    encodings
        .map(|encoding| encoding.width.div_ceil(32))
        .max()
        .unwrap_or(1)
}

/// The patterns of the forms of each space.
pub fn patterns(model: &Model) -> Vec<Vec<FixedBits>> {
    let (mut spaces, window) = (
        vec![Vec::new(); model.spaces.len()],
        32 * u32::from(chunks(model)),
    );
    for (id, form) in model.forms() {
        let Some(encoding) = form.encoding else {
            continue;
        };
        let at_top = model.settings.big_endian && form.space == SpaceId::MAIN;
        let shift = if at_top {
            window - u32::from(encoding.width)
        } else {
            0
        };
        let (mask, value) = (
            encoding.mask << shift,
            (encoding.value & encoding.mask) << shift,
        );
        spaces[form.space.index()].push(FixedBits {
            form: id,
            mask,
            value,
            shift,
            len: encoding.width.div_ceil(8),
        });
    }
    spaces
}
