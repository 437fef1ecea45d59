//! Reads and checks the `packet` record.

use isagen_runtime::tables::packet::{MAX_WORDS, Pair, Run};
use isagen_runtime::{AttributeId, FormId, SpaceId};

use crate::model::Form;
use crate::model::packet::{Packets, Suffix};
use crate::resolve::Resolver;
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

impl Resolver<'_> {
    /// The description's packets; the default has no words, and stands for none.
    pub fn packets(&mut self) -> Packets {
        let records: Vec<_> = self.model.records("packet").cloned().collect();
        if let [first, second, ..] = &records[..] {
            let (first, second) = (first.kind.place, second.kind.place);
            self.report.duplicate("record", "packet", first, second);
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
        if let Some(datum) = fields.get("counted") {
            let names = Vec::from_iter(self.model.attributes.keys().cloned());
            packets.counted = Some(AttributeId(self.one_of(datum, &names)? as u16));
        }
        self.check_words(packets.frame, frame.place());
        Some(packets)
    }

    fn one_of(&mut self, datum: &Datum, names: &[String]) -> Option<usize> {
        self.choice(datum, &Vec::from_iter(names.iter().map(String::as_str)))
    }

    fn bracket(&mut self, fields: Fields<'_>, key: &str, default: &str) -> Option<String> {
        let Some(datum) = fields.get(key) else {
            return Some(default.to_owned());
        };
        let text = self.text(datum)?;
        if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_punctuation()) {
            return self.expected(datum.place(), "one or more signs", &format!("{default:?}"));
        }
        Some(text)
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
            (run.shift, run.width) = (part[0], part.len() as u8);
        }
        if parts.next().is_some() {
            let hint = format!("use at most {N} range(s)");
            return self.refuse(datum.place(), "these bits are too scattered", hint);
        }
        Some(runs)
    }

    /// A value of the framing bits that means nothing else.
    fn framing(&mut self, datum: &Datum, frame: Run, taken: &[u8]) -> Option<u8> {
        let value: u8 = self.number(datum)?;
        if u64::from(value) >> frame.width != 0 || frame.width > 8 {
            let hint = "`frame` has at most 8 bits, and the value has to fit them";
            let message = format!("{value} does not fit the framing bits");
            return self.refuse(datum.place(), message, hint);
        }
        if taken.contains(&value) {
            let message = format!("the framing value {value} already has a meaning");
            let hint = "choose a value that nothing else uses";
            return self.refuse(datum.place(), message, hint);
        }
        Some(value)
    }

    fn filler(&mut self, datum: &Datum) -> Option<FormId> {
        let name = self.name(datum)?;
        let id = self.form_named(&name)?;
        let form = self.model.form(id);
        if !form.operands.is_empty() || form.encoding.is_none() || form.space != SpaceId::MAIN {
            let hint = "name an `inst` with no operands";
            return self.refuse(name.place, "this cannot pad a packet", hint);
        }
        Some(id)
    }

    fn pair(&mut self, datum: &Datum, taken: &[u8], packets: &mut Packets) -> Option<()> {
        let keys = ["frame", "first", "second", "select", "spaces"];
        let fields = self.nested(datum, &keys)?;
        let [frame, first, second, spaces] =
            ["frame", "first", "second", "spaces"].map(|key| self.required(fields, key));
        let frame = self.framing(frame?, packets.frame, taken)?;
        let ([first], [second]) = (self.runs(first?)?, self.runs(second?)?);
        let select = fields.get("select").map(|it| self.runs(it));
        let select @ [high, low] = select.unwrap_or(Some(Default::default()))?;
        let runs = [packets.frame, first, second, high, low];
        let covered = runs.iter().fold(0, |bits, run| bits | run.place(u64::MAX));
        let total = runs.iter().map(|run| u32::from(run.width)).sum();
        if covered.count_ones() != total || total != u32::from(self.model.settings.word) {
            let message = "the parts of this pair do not make a word";
            let hint = "`frame`, `first`, `second` and `select` have to name each bit once";
            return self.refuse(fields.place, message, hint);
        }
        let rows = spaces?.items();
        if (rows.len().max(1) - 1) >> (high.width + low.width) != 0 {
            let message = "`select` cannot pick this many rows";
            return self.refuse(spaces?.place(), message, "give it more bits");
        }
        for row in rows {
            let [a, b] = row.items() else {
                return self.expected(row.place(), "two spaces", "[First, Second]");
            };
            let spaces = (self.half_space(a, first)?, self.half_space(b, second)?);
            packets.spaces.push(spaces);
        }
        packets.pair = Pair {
            frame,
            first,
            second,
            select,
        };
        Some(())
    }

    /// A space whose forms are as wide as `half`.
    fn half_space(&mut self, datum: &Datum, half: Run) -> Option<SpaceId> {
        let names = self.model.spaces[1..].to_vec();
        let space = SpaceId(self.one_of(datum, &names)? as u8 + 1);
        let misfit = |form: &&Form| {
            form.space == space && form.encoding.is_some_and(|it| it.width != half.width)
        };
        let Some(form) = self.model.forms.iter().find(misfit) else {
            return Some(space);
        };
        let (name, width) = (&form.name, half.width);
        let message = format!("`{name}` does not have this half's {width} bits");
        self.report
            .error(datum.place(), message)
            .label(form.place, "it is defined here")
            .hint(format!("give the space `width {width}`"));
        None
    }

    fn suffixes(&mut self, items: &[Datum], taken: &[u8], packets: &mut Packets) -> Option<()> {
        let keys = ["text", "word", "frame", "means", "needs", "does"];
        let items = items.iter().map(|item| self.nested(item, &keys));
        let mut items = items.collect::<Option<Vec<_>>>()?;
        items.sort_by_key(|fields| fields.get("means").is_some());
        for (position, fields) in items.into_iter().enumerate() {
            let datum = self.required(fields, "text")?;
            let text = self.text(datum)?;
            let known = &packets.suffixes;
            let find = |text: &str| known.iter().find(|it| it.text.eq_ignore_ascii_case(text));
            if text.is_empty() || find(&text).is_some() {
                let message = "this suffix has no text of its own";
                return self.refuse(datum.place(), message, "give it another");
            }
            let (mut set, mut mark) = (0, None);
            if let Some(means) = fields.get("means") {
                for part in means.items() {
                    let Some(found) = find(&self.text(part)?) else {
                        let hint = "name one that has no `means`";
                        return self.refuse(part.place(), "no suffix has this text", hint);
                    };
                    set |= found.set;
                }
            } else if let Some(own) = 1u8.checked_shl(position as u32) {
                (set, mark) = (own, self.suffix_mark(fields, taken, packets)?);
            } else {
                let hint = "use `means` for those that combine others";
                return self.refuse(fields.place, "there are more than 8 suffixes", hint);
            }
            if let Some(datum) = fields.get("does") {
                self.suffix_behaviour(set, datum)?;
            }
            let needs = fields.get("needs");
            let needs = needs.map_or(Some(None), |datum| self.expr(datum).map(Some))?;
            let needs = self.model.features.condition(needs, self.report)?;
            packets.suffixes.push(Suffix {
                text,
                set,
                mark,
                needs,
            });
        }
        Some(())
    }

    /// The `word` and `frame` of a suffix, if it has them; `None` after an error.
    fn suffix_mark(
        &mut self,
        fields: Fields<'_>,
        taken: &[u8],
        packets: &Packets,
    ) -> Option<Option<(u8, u8)>> {
        if fields.get("word").or(fields.get("frame")).is_none() {
            return Some(None);
        }
        let [word, frame] = ["word", "frame"].map(|key| self.required(fields, key));
        let (word, frame) = (word?, self.framing(frame?, packets.frame, taken)?);
        let mark = (self.number::<u8>(word)?, frame);
        let mut marks = packets.suffixes.iter().filter_map(|it| it.mark);
        if marks.any(|it| it.0 == mark.0) || mark.0 >= packets.words - 1 {
            let hint = "each suffix needs a word of its own that is not the last";
            return self.refuse(word.place(), "this word cannot hold the suffix", hint);
        }
        Some(Some(mark))
    }

    /// Checks that every whole instruction is one word that leaves the framing bits alone.
    fn check_words(&mut self, frame: Run, place: Place) {
        let (word, framing) = (self.model.settings.word, frame.place(u64::MAX).into());
        for form @ Form { name, .. } in &self.model.forms {
            let whole = form.encoding.filter(|_| form.space == SpaceId::MAIN);
            if whole.is_some_and(|it| it.width != word || it.framing != framing) {
                self.report
                    .error(form.place, format!("`{name}` is not a word of a packet"))
                    .label(place, "these bits frame the packet")
                    .hint(format!("give it {word} bits, with `.` for exactly those"));
            }
            let classes = form.operands.iter().map(|it| self.model.class(it.class));
            let consumed = classes.filter(|class| class.produced).count();
            if form.produces.len() > 2 || consumed > usize::from(form.space == SpaceId::MAIN) {
                self.report
                    .error(form.place, format!("`{name}` has too many new values"))
                    .hint("a word produces at most two and takes at most one; a half takes none");
            }
        }
    }
}
