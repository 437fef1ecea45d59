//! The `packet` record: its checks, and the tables that frame packets.

use isagen_runtime::tables::form::Role;
use isagen_runtime::tables::packet::{MAX_WORDS, Pair, Run, Suffix, Suffixes, Traits};
use isagen_runtime::{FormId, SpaceId, Span};

use crate::model::packet::Packets;
use crate::model::pool::Distinct;
use crate::model::{Form, Model, Part};
use crate::resolve::Lowering;
use crate::resolve::record::Fields;
use crate::syntax::source::Place;
use crate::syntax::tree::Datum;

const KEYS: &[&str] = &[
    "words",
    "frame",
    "more",
    "last",
    "open",
    "close",
    "separator",
    "filler",
    "suffixes",
    "pair",
    "counted",
];

impl Lowering<'_> {
    /// The description's packets; the default has no words, and stands for none.
    pub fn packets(&mut self) -> Packets {
        let records: Vec<_> = self.model.records("packet").cloned().collect();
        if let [first, second, ..] = &records[..] {
            self.report
                .duplicate("record", "packet", first.kind.place, second.kind.place);
        }
        let packets = records.first().and_then(|record| {
            let fields = self.fields(&record.fields, record.kind.place, KEYS);
            self.packet_record(fields)
        });
        packets.unwrap_or_default()
    }

    fn packet_record(&mut self, fields: Fields<'_>) -> Option<Packets> {
        let width = self.model.settings.word;
        if width > 64 || !width.is_multiple_of(8) {
            let message = format!("a packet cannot be made of {width}-bit words");
            return self.refuse(fields.place, message, "`word` is a multiple of 8, up to 64");
        }
        let [words, frame, more, last] =
            ["words", "frame", "more", "last"].map(|key| self.required(fields, key));
        let (words, frame) = (words?, frame?);
        let mut packets = Packets {
            words: self.number(words)?,
            word_bytes: width / 8,
            frame: self.runs::<1>(frame)?[0],
            open: self.bracket(fields, "open", "{")?,
            close: self.bracket(fields, "close", "}")?,
            separator: self.bracket(fields, "separator", ";")?,
            ..Packets::default()
        };
        if !(1..=MAX_WORDS).contains(&packets.words.into()) {
            let hint = format!("it has from 1 to {MAX_WORDS}");
            return self.refuse(words.place(), "a packet cannot have this many words", hint);
        }
        packets.more = self.framing(more?, packets.frame, &[])?;
        packets.last = self.framing(last?, packets.frame, &[packets.more])?;
        let mut taken = vec![packets.more, packets.last];
        if let Some(pair) = fields.get("pair") {
            self.pair(pair, &taken, &mut packets)?;
            taken.push(packets.pair.frame);
        }
        self.suffixes(fields.list("suffixes"), &taken, &mut packets)?;
        if let Some(filler) = fields.get("filler") {
            packets.filler = Some(self.filler(filler)?);
        }
        let counted = match fields.get("counted") {
            Some(datum) => {
                let names: Vec<_> = self.model.attributes.keys().cloned().collect();
                Some(self.choice(datum, &names.iter().map(String::as_str).collect::<Vec<_>>())?)
            }
            None => None,
        };
        self.check_words(packets.frame, frame.place());
        let model = &*self.model;
        let prefixes = model.forms().filter(|(_, form)| form.role == Role::Prefix);
        packets.prefix = prefixes.map(|(id, _)| id).next();
        let rows = model
            .forms
            .iter()
            .map(|form| traits(model, form, counted, &packets.separator));
        let mut distinct = Distinct::default();
        packets.traits_of = rows
            .map(|it| (distinct.insert_full(it).0 as u16).to_le_bytes())
            .collect();
        packets.traits = distinct.into_iter().collect();
        for (id, register) in (0u16..).zip(&model.registers) {
            let halves = match register.parts[..] {
                [low, high] => [low.0, high.0],
                _ => [id, id],
            };
            packets.halves.extend(halves.map(u16::to_le_bytes));
        }
        Some(packets)
    }

    fn bracket(&mut self, fields: Fields<'_>, key: &str, default: &str) -> Option<String> {
        let Some(datum) = fields.get(key) else {
            return Some(default.to_owned());
        };
        let text = self.text(datum)?;
        match !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_punctuation()) {
            true => Some(text),
            false => self.expected(
                datum.place(),
                "one or more signs",
                &format!("\"{default}\""),
            ),
        }
    }

    /// Positions in a word as at most `N` runs, the lowest part last.
    fn runs<const N: usize>(&mut self, datum: &Datum) -> Option<[Run; N]> {
        let (bits, width) = (self.bit_positions(datum)?, self.model.settings.word);
        if bits.iter().any(|&bit| bit >= width) || bits.len() >= width.into() {
            let hint = format!("name some of the bits from 0 to {}", width - 1);
            return self.refuse(datum.place(), "these bits are not part of a word", hint);
        }
        let mut runs = [Run::default(); N];
        let mut parts = bits.chunk_by(|low, high| low + 1 == *high);
        for (run, part) in runs.iter_mut().rev().zip(&mut parts) {
            *run = Run {
                shift: part[0],
                width: part.len() as u8,
            };
        }
        match parts.next() {
            None => Some(runs),
            Some(_) => self.refuse(
                datum.place(),
                "these bits are too scattered",
                format!("use at most {N} range(s)"),
            ),
        }
    }

    /// A value of the framing bits that means nothing else.
    fn framing(&mut self, datum: &Datum, frame: Run, taken: &[u8]) -> Option<u8> {
        let value: u8 = self.number(datum)?;
        if u64::from(value) >> frame.width != 0 || frame.width > 8 {
            let hint = "`frame` has at most 8 bits, and the value has to fit them";
            return self.refuse(
                datum.place(),
                format!("{value} does not fit the framing bits"),
                hint,
            );
        }
        if taken.contains(&value) {
            let message = format!("the framing value {value} already has a meaning");
            return self.refuse(
                datum.place(),
                message,
                "choose a value that nothing else uses",
            );
        }
        Some(value)
    }

    fn filler(&mut self, datum: &Datum) -> Option<FormId> {
        let name = self.name(datum)?;
        let id = self.form_named(&name)?;
        let form = self.model.form(id);
        match form.operands.is_empty() && form.encoding.is_some() && form.space == SpaceId::MAIN {
            true => Some(id),
            false => self.refuse(
                name.place,
                "this cannot pad a packet",
                "name an `inst` with no operands",
            ),
        }
    }

    fn pair(&mut self, datum: &Datum, taken: &[u8], packets: &mut Packets) -> Option<()> {
        let keys = ["frame", "first", "second", "select", "spaces"];
        let fields = self.nested(datum, &keys)?;
        let [frame, first, second, spaces] =
            ["frame", "first", "second", "spaces"].map(|key| self.required(fields, key));
        let pair = Pair {
            frame: self.framing(frame?, packets.frame, taken)?,
            first: self.runs::<1>(first?)?[0],
            second: self.runs::<1>(second?)?[0],
            select: fields
                .get("select")
                .map_or(Some(Default::default()), |it| self.runs(it))?,
        };
        let runs = [
            packets.frame,
            pair.first,
            pair.second,
            pair.select[0],
            pair.select[1],
        ];
        let covered = runs.iter().fold(0, |bits, run| bits | run.place(u64::MAX));
        let (word, total) = (
            self.model.settings.word,
            runs.iter().map(|run| u32::from(run.width)).sum(),
        );
        if covered.count_ones() != total || total != u32::from(word) {
            let hint = "`frame`, `first`, `second` and `select` have to name each bit once";
            return self.refuse(
                fields.place,
                "the parts of this pair do not make a word",
                hint,
            );
        }
        let rows = spaces?.items();
        if (rows.len().max(1) - 1) >> (pair.select[0].width + pair.select[1].width) != 0 {
            return self.refuse(
                spaces?.place(),
                "`select` cannot pick this many rows",
                "give it more bits",
            );
        }
        for row in rows {
            let [first, second] = row.items() else {
                return self.expected(row.place(), "two spaces", "[First, Second]");
            };
            packets.spaces.push((
                self.half_space(first, pair.first)?,
                self.half_space(second, pair.second)?,
            ));
        }
        packets.pair = pair;
        Some(())
    }

    /// A space whose forms are as wide as `half`.
    fn half_space(&mut self, datum: &Datum, half: Run) -> Option<SpaceId> {
        let names = self.model.spaces[1..].to_vec();
        let position = self.choice(datum, &names.iter().map(String::as_str).collect::<Vec<_>>())?;
        let space = SpaceId(position as u8 + 1);
        let misfit = |form: &&Form| {
            form.space == space && form.encoding.is_some_and(|it| it.width != half.width)
        };
        let Some(form) = self.model.forms.iter().find(misfit) else {
            return Some(space);
        };
        self.report
            .error(
                datum.place(),
                format!(
                    "`{}` does not have this half's {} bits",
                    form.name, half.width
                ),
            )
            .label(form.place, "it is defined here")
            .hint(format!("give the space `width {}`", half.width));
        None
    }

    fn suffixes(&mut self, items: &[Datum], taken: &[u8], packets: &mut Packets) -> Option<()> {
        let keys = ["text", "word", "frame", "means", "needs"];
        let items = items.iter().map(|item| self.nested(item, &keys));
        let mut items = items.collect::<Option<Vec<_>>>()?;
        items.sort_by_key(|fields| fields.get("means").is_some());
        for (position, fields) in items.into_iter().enumerate() {
            let datum = self.required(fields, "text")?;
            let text = self.text(datum)?;
            let find = |text: &str| {
                packets
                    .suffixes
                    .iter()
                    .find(|it| it.text.text(&packets.text).eq_ignore_ascii_case(text))
            };
            if text.is_empty() || find(&text).is_some() {
                return self.refuse(
                    datum.place(),
                    "this suffix has no text of its own",
                    "give it another",
                );
            }
            let (mut set, mut mark) = (0, None);
            if let Some(means) = fields.get("means") {
                for part in means.items() {
                    let Some(found) = find(&self.text(part)?) else {
                        return self.refuse(
                            part.place(),
                            "no suffix has this text",
                            "name one that has no `means`",
                        );
                    };
                    set |= found.set.0;
                }
            } else if let Some(own) = 1u8.checked_shl(position as u32) {
                (set, mark) = (own, self.suffix_mark(fields, taken, packets)?);
            } else {
                return self.refuse(
                    fields.place,
                    "there are more than 8 suffixes",
                    "use `means` for those that combine others",
                );
            }
            let needs = fields
                .get("needs")
                .map_or(Some(None), |datum| self.expr(datum).map(Some))?;
            let needs = self.model.features.condition(needs, self.report)?;
            let span = Span(packets.text.len() as u32, text.len() as u32);
            packets.suffixes.push(Suffix {
                text: span,
                set: Suffixes(set),
                mark,
                needs,
            });
            packets.text += &text;
        }
        packets
            .suffixes
            .sort_by_key(|suffix| std::cmp::Reverse(suffix.set.0.count_ones()));
        Some(())
    }

    fn suffix_mark(
        &mut self,
        fields: Fields<'_>,
        taken: &[u8],
        packets: &Packets,
    ) -> Option<Option<(u8, u8)>> {
        if fields.get("word").or(fields.get("frame")).is_none() {
            return Some(None);
        }
        let (word, frame) = (
            self.required(fields, "word")?,
            self.required(fields, "frame")?,
        );
        let mark = (
            self.number::<u8>(word)?,
            self.framing(frame, packets.frame, taken)?,
        );
        let shared = packets
            .suffixes
            .iter()
            .any(|other| other.mark.is_some_and(|it| it.0 == mark.0));
        if shared || mark.0 >= packets.words - 1 {
            let hint = "each suffix needs a word of its own that is not the last";
            return self.refuse(word.place(), "this word cannot hold the suffix", hint);
        }
        Some(Some(mark))
    }

    /// Every whole instruction is one word that leaves the framing bits alone.
    fn check_words(&mut self, frame: Run, place: Place) {
        let word = self.model.settings.word;
        for form in &self.model.forms {
            let whole = form.encoding.filter(|_| form.space == SpaceId::MAIN);
            if whole
                .is_some_and(|it| it.width != word || it.framing != frame.place(u64::MAX).into())
            {
                self.report
                    .error(
                        form.place,
                        format!("`{}` is not a word of a packet", form.name),
                    )
                    .label(place, "these bits frame the packet")
                    .hint(format!("give it {word} bits, with `.` for exactly those"));
            }
            let consumed = form
                .operands
                .iter()
                .filter(|it| self.model.class(it.class).produced);
            if form.produces.len() > 2
                || consumed.count() > usize::from(form.space == SpaceId::MAIN)
            {
                self.report
                    .error(
                        form.place,
                        format!("`{}` has too many new values", form.name),
                    )
                    .hint("a word produces at most two and takes at most one; a half takes none");
            }
        }
    }
}

fn traits(model: &Model, form: &Form, counted: Option<usize>, separator: &str) -> Traits {
    let consumes = form
        .operands
        .iter()
        .position(|it| model.class(it.class).produced);
    let counted =
        counted.and_then(|attribute| model.expressions.constant(form.attributes[attribute]));
    let separates = |part: &Part| matches!(part, Part::Text(text) if text.contains(separator));
    Traits {
        consumes: consumes.map(|operand| operand as u8),
        produces: [0, 1].map(|at| form.produces.get(at).copied()),
        counted: counted.is_some_and(|value| value != 0),
        compound: form.syntax.iter().any(separates) && !form.meanings.is_empty(),
    }
}
