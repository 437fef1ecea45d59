//! The fixed bits of every form.

use isagen_runtime::Le64;

use super::Description;
use super::view::view;
use crate::model::Form;

view!(encode::EncodeTables { low: Vec<Le64>, high: Vec<Le64> });

/// Builds the view.
pub fn build(Description { model, .. }: &Description) -> Data {
    let encoding = |form: &Form| form.encoding.unwrap_or_default();
    let (encodings, lone) = (
        model.forms.iter().map(encoding),
        model.settings.lone_framing,
    );
    let words = Vec::from_iter(encodings.map(|it| it.value | it.framing & lone));
    let half = |by| Vec::from_iter(words.iter().map(|it| ((it >> by) as u64).to_le_bytes()));
    let is_wide = words.iter().any(|word| word >> 64 != 0);
    Data {
        low: half(0u32),
        high: if is_wide { half(64) } else { Vec::new() },
    }
}
