//! All of the model but its forms.

use isagen_gen::model::Class;
use isagen_gen::model::features::{FeatureSet, Terms};
use isagen_gen::syntax::tree::{Datum, ExprKind, Field};
use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::{Condition, Register};
use serde_json::{Map, Value, json};

use super::{Dump, variant};

impl Dump<'_> {
    pub(super) fn settings(&self) -> Value {
        let it = &self.model.settings;
        let prefix = json!({ "kept": it.prefix_shift, "width": it.prefix_width });
        json!({
            "name": it.name,
            "doc": it.doc,
            "word": it.word,
            "endian": if it.big_endian { "big" } else { "little" },
            "comments": it.comments,
            "separator": it.separator,
            "ignore_case": it.ignore_case,
            "optional": it.optional,
            "hex": (it.hex != 0).then_some(char::from(it.hex)),
            "binary": (it.binary != 0).then_some(char::from(it.binary)),
            "greedy_modifiers": it.greedy_modifiers,
            "cpu": it.cpu,
            "hook": it.hook.as_ref().map(|hook| &hook.text),
            "address_width": self.expressions.of(it.address_width),
            "unknown_length": it.unknown_length.map(|length| self.expressions.of(length)),
            "lone_framing": format!("{:#x}", it.lone_framing),
            "prefix": (it.prefix_width != 0).then_some(prefix),
        })
    }

    fn feature_names(&self, set: FeatureSet) -> Vec<&str> {
        Vec::from_iter(set.iter().map(|bit| self.model.features.name(bit)))
    }

    fn terms(&self, terms: &Terms) -> Value {
        let terms = terms.0.iter().map(|term| {
            let on = self.model.features.strongest(term.on);
            let on = self.feature_names(on.collect());
            json!({ "on": on, "off": self.feature_names(term.off) })
        });
        terms.collect()
    }

    /// The terms of `condition`; null if it always holds.
    pub(super) fn condition(&self, condition: Condition) -> Value {
        match condition {
            Condition::ALWAYS => Value::Null,
            _ => self.terms(&self.model.features.conditions[condition.index()]),
        }
    }

    pub(super) fn features(&self) -> impl Iterator<Item = Value> {
        self.model.features.features.iter().map(|(name, feature)| {
            json!({
                "name": name,
                "doc": feature.doc,
                "place": self.place(feature.place),
                "implies": self.feature_names(feature.implies),
                "when": self.terms(&feature.when),
            })
        })
    }

    pub(super) fn cpus(&self) -> impl Iterator<Item = Value> {
        let cpus = self.model.features.cpus.iter();
        cpus.map(|(name, &set)| json!({ "name": name, "features": self.feature_names(set) }))
    }

    pub(super) fn register_names(&self, registers: &[Register]) -> Vec<&str> {
        let name = |register: &Register| self.model.registers[register.index()].name.as_str();
        registers.iter().map(name).collect()
    }

    pub(super) fn registers(&self) -> impl Iterator<Item = Value> {
        self.model.registers.iter().map(|register| {
            json!({
                "name": register.name,
                "text": register.text,
                "also": register.also,
                "width": register.width,
                "parts": self.register_names(&register.parts),
                "low": register.whole.map(|it| &self.model.registers[it.index()].name),
                "constant": register.constant,
                "dwarf": register.dwarf,
            })
        })
    }

    pub(super) fn classes(&self) -> impl Iterator<Item = Value> {
        self.model.classes.values().map(|class| self.class(class))
    }

    fn class(&self, class: &Class) -> Value {
        let entries = class.entries.iter().map(|entry| {
            json!({
                "code": entry.code,
                "value": entry.value,
                "text": entry.text,
                "needs": self.condition(entry.needs),
                "columns": entry.columns,
            })
        });
        let is_sub_word = class.kind == ClassKind::SubWord;
        json!({
            "name": class.name,
            "doc": class.doc,
            "place": class.place.map(|place| self.place(place)),
            "kind": variant(class.kind),
            "called": class.called,
            "width": class.width,
            "signed": class.signed,
            "scale": 1u64 << class.scale,
            "bias": class.bias,
            "aligned": 1u64 << class.align,
            "sign": class.has_sign,
            "set": class.members.map(|it| &self.model.class(it).name),
            "joined": class.joint,
            "spelled": class.spelling,
            "exponent": class.exponent,
            "fraction": class.fraction,
            "wraps": class.wraps,
            "known": class.known,
            "hex": class.hex,
            "digits": class.digits,
            "extends": variant(class.extension),
            "mark": class.mark,
            "where": self.expressions.of(class.constraint),
            "decode": class.mapping.map(|(decode, _)| self.expressions.of(decode)),
            "encode": class.mapping.map(|(_, encode)| self.expressions.of(encode)),
            "produced": class.produced,
            "space": is_sub_word.then(|| &self.model.spaces[class.space.index()]),
            "columns": class.columns,
            "entries": entries.collect::<Value>(),
        })
    }

    pub(super) fn attributes(&self) -> impl Iterator<Item = Value> {
        self.model.attributes.iter().map(|(name, it)| {
            json!({ "name": name, "doc": it.doc, "flag": it.is_flag, "values": it.values })
        })
    }

    pub(super) fn modifiers(&self) -> impl Iterator<Item = Value> {
        self.model.modifiers.iter().map(|(name, it)| {
            let formula = it.formula.map(|formula| self.expressions.of(formula));
            json!({ "name": name, "before": it.before, "after": it.after, "formula": formula })
        })
    }

    pub(super) fn rules(&self) -> impl Iterator<Item = Value> {
        self.model.rules.rules.iter().map(|rule| {
            let forms = rule.forms.iter().map(|&it| &*self.model.form(it).name);
            json!({
                "text": self.description.sources.text(rule.whole),
                "place": self.place(rule.whole),
                "forms": forms.collect::<Value>(),
            })
        })
    }

    pub(super) fn records(&self) -> impl Iterator<Item = Value> {
        let records = self.model.records.iter().filter(|it| it.kind.text != "isa");
        records.map(|record| {
            json!({
                "kind": record.kind.text,
                "name": record.name.as_ref().map(|name| &name.text),
                "when": record.when.as_ref().map(|it| self.description.sources.text(it.place)),
                "place": self.place(record.kind.place),
                "fields": self.fields(&record.fields),
            })
        })
    }

    fn fields(&self, fields: &[Field]) -> Value {
        let entry = |it: &Field| (it.key.text.clone(), self.datum(&it.value));
        Map::from_iter(fields.iter().map(entry)).into()
    }

    fn datum(&self, datum: &Datum) -> Value {
        let source = || self.description.sources.text(datum.place()).into();
        match datum {
            Datum::List(items, _) => items.iter().map(|item| self.datum(item)).collect(),
            Datum::Record(fields, _) => self.fields(fields),
            Datum::Positions(_) => source(),
            Datum::Expr(expr) => match &expr.kind {
                ExprKind::Number(number) => (*number).into(),
                ExprKind::Text(text) => text.as_str().into(),
                _ => source(),
            },
        }
    }

    pub(super) fn examples(&self) -> impl Iterator<Item = Value> {
        self.model.examples.iter().map(|it| {
            let cpu = it.cpu.as_ref().map(|cpu| &cpu.text);
            json!({ "text": it.line.text, "bytes": it.bytes.text, "cpu": cpu })
        })
    }
}
