//! The fixed bits of every form.

use isagen_runtime::Le64;

use super::Description;
use super::view::view;

view!(encode::EncodeTables { low: Vec<Le64>, high: Vec<Le64> });

/// Builds the view.
pub fn build(Description { model, .. }: &Description) -> Data {
    let encodings = model
        .forms
        .iter()
        .map(|form| form.encoding.unwrap_or_default());
    let words: Vec<_> = encodings
        .map(|it| it.value | it.framing & model.settings.lone_framing)
        .collect();
    let half = |shift: u32| {
        words
            .iter()
            .map(|word| ((word >> shift) as u64).to_le_bytes())
            .collect()
    };
    let is_wide = words.iter().any(|word| word >> 64 != 0);
    Data {
        low: half(0),
        high: if is_wide { half(64) } else { Vec::new() },
    }
}
