//! Random packets that are often legal, drawn from the description's own tables.

use std::collections::BTreeMap;

use fastrand::Rng;
use isagen_runtime::tables::form::{Access, ClassKind, Coding, Field, Role};
use isagen_runtime::tables::rewrite::{Call, Source};
use isagen_runtime::{FormId, Inst, Isa, SpaceId, Style};

const SUFFIXES: [&str; 5] = [
    ":endloop0",
    ":endloop1",
    ":endloop01",
    ":mem_noshuf",
    ":mem_noshuf",
];

/// Draws packets from one seed.
pub struct Generator<'t> {
    isa: Isa<'t>,
    random: Rng,
    /// Forms by their attributes, so that rare kinds come up as often as common ones.
    kinds: Vec<Vec<FormId>>,
    /// What duplexes and compounds are made from.
    pairable: Vec<Call>,
}

impl<'t> Generator<'t> {
    pub fn new(isa: Isa<'t>, seed: u64) -> Self {
        let (info, rewrites) = (isa.info(), isa.target().rewrite_tables());
        let (mut kinds, mut pairable) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for (id, form) in (0..).map(FormId).zip(isa.forms().forms) {
            let usable = isa.cpu().satisfies(form.needs) && form.role != Role::Prefix;
            if form.is_alias() || !usable {
                continue;
            }
            let meanings = rewrites.of(id).forwards.of(rewrites.meanings);
            pairable.extend(meanings.iter().flat_map(|it| it.calls.of(rewrites.calls)));
            if form.space == SpaceId::MAIN {
                let attributes = info.effects[info.forms[id.index()].1 as usize].attributes;
                kinds.entry(attributes).or_default().push(id);
            }
        }
        // Compounds repeat a few jumps many times.
        let mut counts = BTreeMap::new();
        pairable.retain(|call: &Call| {
            *counts
                .entry(call.form)
                .and_modify(|it| *it += 1)
                .or_insert(1)
                <= 3
        });
        let kinds = kinds.into_values().collect();
        Self {
            isa,
            random: Rng::with_seed(seed),
            kinds,
            pairable,
        }
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.random.usize(..count) == 0
    }

    fn any_form(&mut self) -> FormId {
        let kind = &self.kinds[self.random.usize(..self.kinds.len())];
        kind[self.random.usize(..kind.len())]
    }

    /// A packet's bytes. Half of the packets are one word of random bits. The rest are words of
    /// random forms, with random operand bits and now and then a wrong bit.
    pub fn words(&mut self) -> Vec<u8> {
        let len = if self.one_in(2) {
            0
        } else {
            1 + self.random.usize(..4)
        };
        let mut words: Vec<_> = (0..len).map(|_| self.near_word()).collect();
        for word in &mut words {
            *word |= if self.one_in(12) { 0x8000 } else { 0x4000 };
        }
        let random = self.random.u64(..) as u32 & !0xc000;
        match words.last_mut() {
            None => words.push(if self.one_in(2) {
                random
            } else {
                random | 0xc000
            }),
            Some(last) if self.one_in(4) => *last = random,
            Some(last) => *last |= 0xc000,
        }
        words.into_iter().flat_map(u32::to_le_bytes).collect()
    }

    /// A word of a random form or an extender, with its parse bits clear.
    fn near_word(&mut self) -> u32 {
        if self.one_in(10) {
            return self.random.u64(..) as u32 & 0x0fff_3fff;
        }
        let (form, forms) = (self.any_form(), self.isa.forms());
        let operands = forms
            .fields(form)
            .fold(0, |mask, field| mask | forms.place(field, u64::MAX));
        let fixed = u64::from_le_bytes(self.isa.target().encode_tables().low[form.index()]);
        let wrong = if self.one_in(8) {
            1 << self.random.usize(..32)
        } else {
            0
        };
        ((fixed | self.random.u64(..) & operands as u64) ^ wrong) as u32 & !0xc000
    }

    /// A packet's text: one to four instructions that favour the operands of duplexes.
    pub fn text(&mut self) -> String {
        let pairing = self.random.usize(..3);
        let len = [1, 2, 2, 3, 3, 3, 4, 4][self.random.usize(..8)];
        let mut insts = Vec::new();
        for _ in 0..len {
            let inst = if self.random.usize(..2) < pairing {
                self.pairable_inst(&insts)
            } else {
                let form = self.any_form();
                self.inst(form, &insts)
            };
            insts.push(inst);
        }
        let turn = self.random.usize(..len);
        insts.rotate_left(turn);
        let print = |inst: &Inst| {
            let mut text = Vec::new();
            self.isa.print(inst, 0, Style::Source, &mut text);
            String::from_utf8_lossy(&text).into_owned()
        };
        let body = insts.iter().map(print).collect::<Vec<_>>().join("; ");
        format!(
            "{{ {body} }}{}",
            SUFFIXES.get(self.random.usize(..20)).unwrap_or(&"")
        )
    }

    /// An instruction that mostly has the constants that its short form asks for.
    fn pairable_inst(&mut self, before: &[Inst]) -> Inst {
        let call = self.pairable[self.random.usize(..self.pairable.len())];
        let mut inst = self.inst(call.form, before);
        let arguments = call
            .arguments
            .of(self.isa.target().rewrite_tables().arguments);
        for (value, argument) in inst.values.iter_mut().zip(arguments) {
            if argument.source == Source::Constant && !self.one_in(10) {
                *value = argument.value;
            }
        }
        inst
    }

    fn inst(&mut self, form: FormId, before: &[Inst]) -> Inst {
        let forms = self.isa.forms();
        let mut inst = forms.blank(form);
        for (operand, field) in forms.fields(form).enumerate() {
            inst.values[operand] = match field.kind {
                _ if field.coding == Coding::Fixed => continue,
                ClassKind::Registers => self.register(field, before, &inst.values[..operand]),
                _ => self.number(field),
            };
        }
        if let Some(operand) = forms.form(form).extendable() {
            let prefixed = self.one_in(10) || forms.form(form).role == Role::Prefixed;
            inst.marked = u32::from(prefixed) << operand;
        }
        inst
    }

    /// A register for `field`. A new value or a predicate is often one that the instructions
    /// `before` write, and another source is often one of the instruction's `own` operands.
    fn register(&mut self, field: &Field, before: &[Inst], own: &[i64]) -> i64 {
        let (isa, forms) = (self.isa, self.isa.forms());
        let class = forms.class(field);
        let holds = |value: &i64| forms.entry_with_value(isa.cpu(), class, *value).is_some();
        let written = before.iter().flat_map(|inst| isa.writes(inst));
        let written = written
            .flat_map(|it| isa.info().units(it))
            .map(|it| i64::from(it.0));
        let mut related: Vec<_> = written.filter(holds).collect();
        let wants_result = field.coding == Coding::Produced || class.entries.1 == 4;
        if !wants_result {
            related = own.iter().copied().filter(holds).collect();
        }
        if field.access == Access::In && !related.is_empty() && (wants_result || self.one_in(3)) {
            return related[self.random.usize(..related.len())];
        }
        let entries = class.entries.of(forms.entries).iter();
        let entries: Vec<_> = entries.filter(|it| isa.cpu().satisfies(it.needs)).collect();
        let count = entries.len();
        let place = match self.random.usize(..8) {
            0 => count - 1 - self.random.usize(..count.min(3)),
            1 => self.random.usize(..count),
            _ => self.random.usize(..count.div_ceil(4).max(2).min(count)),
        };
        entries[place].value.into()
    }

    fn number(&mut self, field: &Field) -> i64 {
        let class = self.isa.forms().class(field);
        let any = (class.min >> class.scale)
            + self
                .random
                .usize(..((class.max - class.min) >> class.scale) as usize + 1)
                as i64;
        let edges = [0, 0, 1, 1, -1, 2, 3, 7, 8, 15, 16, 31, 32, 63, 64, 255, any];
        (edges[self.random.usize(..edges.len())] << class.scale).clamp(class.min, class.max)
    }
}
