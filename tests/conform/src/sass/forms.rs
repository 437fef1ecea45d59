//! Random words of each SASS form.

use anyhow::{Context as _, Result};
use fastrand::Rng;
use isagen_gen::{Description, Options};
use isagen_runtime::tables::form::{ClassKind, Field};
use isagen_runtime::{Context, FormId, Isa, Target};

/// Some forms take only a few words in a million, such as a multiplication by one.
const TRIES: usize = 200_000;

/// `count` random words of each form that `cpu` has.
pub fn random_words(cpu: &str, count: usize) -> Result<Vec<u128>> {
    let path = isagen_harness::workspace::root().join("descriptions/sass/sass.isa");
    let description = Description::load(path, &Options::default())?;
    let isa =
        Isa::<dyn Target>::new(&description, cpu).map_err(|error| anyhow::anyhow!("{error}"))?;
    let (mut random, mut words) = (Rng::with_seed(0x5a55), Vec::new());
    let forms = (0..).map(FormId).zip(isa.forms().forms);
    for (form, _) in forms.filter(|(_, row)| isa.cpu().satisfies(row.needs)) {
        for _ in 0..count {
            let word = (0..TRIES).find_map(|_| attempt(&isa, form, &mut random));
            let word =
                word.with_context(|| format!("no word is {}", isa.info().form_name(form)))?;
            words.push(word);
        }
    }
    Ok(words)
}

fn attempt(isa: &Isa, form: FormId, random: &mut Rng) -> Option<u128> {
    let (forms, fixed) = (isa.forms(), isa.target().encode_tables());
    let [low, high] = [fixed.low, fixed.high].map(|half| u64::from_le_bytes(half[form.index()]));
    let mut word = u128::from(high) << 64 | u128::from(low);
    for field in forms.fields(form) {
        let has_value = |bits: &u128| {
            forms
                .read(isa.cpu(), field, *bits, &Context::default())
                .is_some()
        };
        word |= (0..1000)
            .map(|_| bits(isa, field, random))
            .find(has_value)
            .unwrap_or(0);
    }
    let decoded = isa.decode_word(&word.to_le_bytes(), &Context::default())?;
    // A group of registers that is out of line decodes, but does not encode.
    let encodes = isa
        .encode(&isa.bind(decoded).to_inst(), &Context::default())
        .is_ok();
    (decoded.form == form && encodes).then_some(word)
}

/// Bits for `field`, often those that print differently: none, all, one, or the lowest.
fn bits(isa: &Isa, field: &Field, random: &mut Rng) -> u128 {
    let forms = isa.forms();
    let all = forms.take(field, u128::MAX);
    let is_register = field.kind == ClassKind::Registers;
    let value = match random.usize(..8) {
        0 => 0,
        1 => all,
        2 if is_register => 63,
        2 => 1 << random.usize(..64 - (all | 1).leading_zeros() as usize),
        3..6 if is_register => random.u64(..) & !3,
        3 => (1 << random.usize(..17)) - 1,
        _ => random.u64(..),
    };
    forms.place(field, value & all)
}
