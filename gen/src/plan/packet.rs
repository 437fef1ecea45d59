//! The tables of the `packet` record, and how each form relates to the rest of its packet.

use isagen_runtime::tables::form::Role;
use isagen_runtime::tables::packet::{Pair, Run, Suffix, Traits};
use isagen_runtime::{FormId, Le16, SpaceId};

use super::Description;
use super::row::rows;
use super::view::view;
use crate::model::pool::{Distinct, Texts};
use crate::model::{Form, Model, Part};

view!(packet::PacketTables {
    words: u8,
    word_bytes: u8,
    frame: Run,
    more: u8,
    last: u8,
    open: String,
    close: String,
    separator: String,
    filler: Option<FormId>,
    prefix: Option<FormId>,
    suffixes: Vec<Suffix>,
    pair: Pair,
    spaces: Vec<(SpaceId, SpaceId)>,
    traits_of: Vec<Le16>,
    traits: Vec<Traits>,
    halves: Vec<Le16>,
    text: String,
});

rows! {
    packet::Run { shift, width };
    packet::Suffix { text, set, mark, needs };
    packet::Pair { frame, first, second, select };
    packet::Traits { consumes, produces, counted, compound };
}

/// Builds the view.
pub fn build(Description { model, .. }: &Description) -> Data {
    let (packets, mut texts) = (&model.packets, Texts::default());
    if packets.words == 0 {
        return Data::default();
    }
    let mut suffixes = Vec::from_iter(packets.suffixes.iter().map(|it| Suffix {
        text: texts.add(&it.text),
        set: it.set,
        mark: it.mark,
        needs: it.needs,
    }));
    suffixes.sort_by_key(|suffix| suffix.set.count_zeros());
    let mut distinct = Distinct::default();
    let row = |form| (distinct.insert_full(traits(model, form)).0 as u16).to_le_bytes();
    let halves = model.registers.iter().zip(0..=u16::MAX);
    let halves = halves.flat_map(|(register, id)| match register.parts[..] {
        [low, high] => [low.0, high.0],
        _ => [id, id],
    });
    let prefix = model.forms().find(|(_, form)| form.role == Role::Prefix);
    Data {
        words: packets.words,
        word_bytes: model.settings.word / 8,
        frame: packets.frame,
        more: packets.more,
        last: packets.last,
        open: packets.open.clone(),
        close: packets.close.clone(),
        separator: packets.separator.clone(),
        filler: packets.filler,
        prefix: prefix.map(|(id, _)| id),
        suffixes,
        pair: packets.pair,
        spaces: packets.spaces.clone(),
        traits_of: model.forms.iter().map(row).collect(),
        traits: distinct.into_iter().collect(),
        halves: halves.map(u16::to_le_bytes).collect(),
        text: texts.text,
    }
}

fn traits(model: &Model, form: &Form) -> Traits {
    let (packets, mut operands) = (&model.packets, form.operands.iter());
    let consumes = operands.position(|it| model.class(it.class).produced);
    let counted = packets.counted.map(|it| form.attributes[it.index()]);
    let counted = counted.and_then(|value| model.expressions.constant(value));
    let separates = |it: &Part| matches!(it, Part::Text(text) if text.contains(&packets.separator));
    Traits {
        consumes: consumes.map(|operand| operand as u8),
        produces: [0, 1].map(|at| form.produces.get(at).copied()),
        counted: counted.is_some_and(|value| value != 0),
        compound: form.syntax.iter().any(separates) && !form.meanings.is_empty(),
    }
}
