//! What a page says about one form.

use isagen_gen::model::{Form, Operand, Part, match_classes};
use isagen_runtime::tables::form::{ClassKind, Role};
use isagen_runtime::{Condition, FormId, Register, SpaceId, set_bits};

use super::{Link, Site};
use crate::keys;
use crate::layout::{self, Owner};
use crate::samples::Sample;
use crate::workbench::spaced_hex;

/// How many colours the style sheet has for operands.
const COLOURS: usize = 10;

/// What the template `instruction.html` shows of a form.
pub struct FormView {
    pub name: String,
    /// The template in pieces, each with its style and its tooltip.
    pub syntax: Vec<(String, String, String)>,
    pub rows: Vec<Vec<Cell>>,
    pub operands: Vec<OperandView>,
    pub facts: Vec<(&'static str, Vec<Link>)>,
    pub rules: Vec<(String, Link)>,
    /// The text of its behaviour, if it has one.
    pub does: String,
    /// The source of each function that the behaviour calls.
    pub functions: Vec<String>,
}

/// A field in the drawing.
pub struct Cell {
    pub style: String,
    pub width: usize,
    pub high: u8,
    pub low: u8,
    pub text: String,
}

/// A row in the table of operands.
pub struct OperandView {
    pub style: String,
    pub name: String,
    pub class: Link,
    pub bits: String,
    pub access: &'static str,
    pub registers: String,
    pub values: String,
}

fn style(operand: usize) -> String {
    format!("c{}", operand % COLOURS)
}

impl Site<'_> {
    pub(super) fn form(&self, id: FormId) -> FormView {
        let form = self.model.form(id);
        let rows = form.encoding.iter().flat_map(|encoding| {
            let rows = layout::rows(self.model, form, encoding).into_iter();
            rows.map(|row| row.into_iter().map(|it| cell(it, encoding.value)).collect())
        });
        let operands = form.operands.iter().enumerate();
        let rules = self.rules[id.index()].iter().map(|rule| {
            let text = self.description.sources.text(rule.whole);
            (text.to_owned(), self.place_link(rule.whole))
        });
        let mut syntax = Vec::new();
        self.syntax(form, &form.syntax, &mut syntax);
        let (behaviour, sources) = (form.behaviour.as_ref(), &self.description.sources);
        let functions = behaviour.iter().flat_map(|it| it.function_texts(sources));
        FormView {
            does: behaviour.map(|it| it.text(sources)).unwrap_or_default(),
            functions: functions.map(|it| it.1).collect(),
            name: form.name.clone(),
            syntax,
            rows: rows.collect(),
            operands: operands
                .map(|(index, it)| self.operand(id, index, it))
                .collect(),
            facts: self.facts(id, form),
            rules: rules.collect(),
        }
    }

    fn syntax(&self, form: &Form, parts: &[Part], out: &mut Vec<(String, String, String)>) {
        for part in parts {
            match part {
                Part::Text(text) => out.push((text.clone(), String::new(), String::new())),
                Part::Operand(index) | Part::Tie(index) => {
                    let operand = &form.operands[usize::from(*index)];
                    let class = self.model.class(operand.class).name.clone();
                    out.push((operand.name.clone(), style((*index).into()), class));
                }
                Part::Optional { hidden, parts } => {
                    let title =
                        "optional".to_owned() + if *hidden { ", and not listed" } else { "" };
                    let bracket = |sign: &str| (sign.into(), "optional".into(), title.clone());
                    out.push(bracket("{"));
                    self.syntax(form, parts, out);
                    out.push(bracket("}"));
                }
            }
        }
    }

    fn operand(&self, id: FormId, index: usize, operand: &Operand) -> OperandView {
        let (model, class) = (self.model, self.model.class(operand.class));
        let text = |value| layout::value_text(model, operand, value);
        let all = super::pages::values(model, class);
        let values = match operand.default {
            Some(value) if operand.fixed => format!("only {}", text(value)),
            Some(value) => format!("{all}; default {}", text(value)),
            None => all,
        };
        let registers = match (class.kind, model.expressions.constant(operand.span)) {
            (ClassKind::Registers, Some(count)) => count.to_string(),
            (ClassKind::Registers, None) => {
                let reads = model.expressions.reads(operand.span).operands;
                let names = set_bits(reads).map(|it| &*model.form(id).operands[it].name);
                let names = names.collect::<Vec<_>>().join(", ");
                format!("by {}", if names.is_empty() { "CPU" } else { &names })
            }
            _ => String::new(),
        };
        OperandView {
            style: style(index),
            name: operand.name.clone(),
            class: Link::new(
                &class.name,
                self.class_link(&format!("MCK_{}", class.name)).href,
            ),
            bits: layout::positions(&operand.bits),
            access: layout::access(model, operand),
            registers,
            values,
        }
    }

    fn facts(&self, id: FormId, form: &Form) -> Vec<(&'static str, Vec<Link>)> {
        let (model, sources) = (self.model, &self.description.sources);
        let example = self.examples[id.index()].as_ref();
        let registers = |list: &[Register]| {
            let texts = list.iter().map(|it| &model.registers[it.index()].text);
            texts.map(Link::plain).collect()
        };
        let source = |place| layout::one_line(sources.text(place));
        let needs = (form.needs != Condition::ALWAYS).then(|| model.features.text(form.needs));
        let space = (form.space != SpaceId::MAIN).then(|| &model.spaces[form.space.index()]);
        let means = form.meanings.iter().map(|meaning| {
            let href = meaning.calls.first().map(|it| self.form_link(it.0).href);
            let text = source(meaning.place);
            Link::new(text.trim_start_matches("means "), href.unwrap_or_default())
        });
        let mut classes = Vec::<Link>::new();
        for name in match_classes::of(model, form) {
            if !classes.iter().any(|known| known.text == name) {
                classes.push(self.class_link(&name));
            }
        }
        let plain = |texts: Vec<String>| texts.into_iter().map(Link::plain).collect();
        let conditions = form.constraints.iter().map(|it| source(it.0));
        let mut facts = vec![
            ("Example", plain(Vec::from_iter(example.map(Sample::text)))),
            ("Bytes", plain(example.map(bytes).unwrap_or_default())),
            ("Needs", needs.into_iter().map(Link::plain).collect()),
            ("Space", space.into_iter().map(Link::plain).collect()),
            ("Where", plain(conditions.collect())),
            ("Also reads", registers(&form.reads)),
            ("Also writes", registers(&form.writes)),
            ("Attributes", self.attributes(form)),
            ("Means", means.collect()),
            ("Key", plain(keys::of(model, form))),
            ("Match classes", classes),
            ("Source", vec![self.place_link(form.place)]),
        ];
        facts.iter_mut().for_each(|(_, items)| items.dedup());
        facts.retain(|(_, items)| !items.is_empty());
        facts
    }

    fn attributes(&self, form: &Form) -> Vec<Link> {
        let all = self.model.attributes.iter().zip(&form.attributes);
        let texts = all.filter_map(|((name, attribute), &program)| {
            Some(match self.model.expressions.constant(program) {
                Some(0) => return None,
                None => format!("{name} (varies)"),
                Some(_) if attribute.is_flag => name.clone(),
                Some(slots) if name == "slots" => {
                    let each = set_bits(slots as u32).map(|it| format!(" {it}"));
                    format!("slots{}", each.collect::<String>())
                }
                Some(value) => match attribute.values.get(value as usize) {
                    Some(value) => format!("{name} = {value}"),
                    None => format!("{name} = {value}"),
                },
            })
        });
        texts.map(Link::plain).collect()
    }
}

fn cell(field: layout::Field, value: u128) -> Cell {
    let digits = || Vec::from_iter(field.digits(value).chars().map(String::from)).join(" ");
    let (style, text) = match field.owner {
        Owner::Fixed => ("fixed".to_owned(), digits()),
        Owner::Ignored => ("ignored".to_owned(), vec!["-"; field.width()].join(" ")),
        Owner::Framing => ("framing".to_owned(), field.label.clone()),
        // A narrow field's name can wrap after its dots.
        Owner::Operand(index) => (style(index), field.label.replace('.', ".\u{200b}")),
    };
    Cell {
        style,
        width: field.width(),
        high: field.high,
        low: field.low,
        text,
    }
}

/// An example's bytes, and what they take for granted.
fn bytes(sample: &Sample) -> Vec<String> {
    let (form, context) = (sample.isa.forms().form(sample.inst.form), sample.context());
    let Ok(words) = sample.words() else {
        return Vec::new();
    };
    let is_prefixed = context.prefix.is_some() && form.role != Role::Prefix;
    let options = format!("with {}", sample.options);
    let notes = [
        (form.space != SpaceId::MAIN, "as a sub-word by itself"),
        (is_prefixed, "after its prefix"),
        (context.distance != 0, "just after its producer"),
        (!sample.options.is_empty(), &options),
    ];
    let notes = notes
        .iter()
        .filter(|it| it.0)
        .map(|it| format!("({})", it.1));
    words.iter().map(|it| spaced_hex(it)).chain(notes).collect()
}
