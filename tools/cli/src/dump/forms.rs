//! A form as JSON.

use isagen_gen::model::expression::ExprId;
use isagen_gen::model::{Meaning, Operand, Part, match_classes};
use isagen_runtime::tables::rewrite::{Argument, Source};
use isagen_runtime::{FormId, SpaceId};
use serde_json::{Map, Value, json};

use super::{Dump, variant};
use crate::keys;
use crate::workbench::spaced_hex;

impl Dump<'_> {
    pub(super) fn form(&self, id: FormId) -> Value {
        let (model, form) = (self.model, self.model.form(id));
        let instruction = &model.instructions[form.instruction];
        let encoding = form.encoding.map(|it| {
            let masks = [it.mask, it.value, it.ignored, it.framing];
            let [mask, value, ignored, framing] = masks.map(|bits| format!("{bits:#x}"));
            json!({
                "width": it.width,
                "mask": mask,
                "value": value,
                "ignored": ignored,
                "framing": framing,
            })
        });
        let attributes = model.attributes.keys().zip(&form.attributes);
        let attributes = attributes
            .filter(|(_, value)| model.expressions.literal(**value) != Some(0))
            .map(|(name, &value)| (name.clone(), self.expressions.of(value)));
        let example = self.samples.example(id).map(|sample| {
            let words = sample.words().ok();
            let bytes = words.map(|it| Vec::from_iter(it.iter().flat_map(|word| word.to_vec())));
            json!({
                "text": sample.text(),
                "bytes": bytes.map(|bytes| spaced_hex(&bytes)),
                "options": sample.options,
            })
        });
        json!({
            "name": form.name,
            "instruction": model.instructions.get_index(form.instruction).map(|it| it.0),
            "doc": instruction.doc,
            "group_docs": instruction.group_docs.iter().map(|it| &**it).collect::<Value>(),
            "groups": instruction.groups,
            "place": self.place(form.place),
            "keys": keys::of(model, form),
            "template": model.template(form),
            "syntax": syntax(&form.syntax),
            "match_classes": match_classes::of(model, form),
            "operands": form.operands.iter().map(|it| self.operand(it)).collect::<Value>(),
            "encoding": encoding,
            "space": (form.space != SpaceId::MAIN).then(|| &model.spaces[form.space.index()]),
            "needs": self.condition(form.needs),
            "where": self.expressions.of(form.constraint),
            "role": variant(form.role),
            "extended": form.extended,
            "produces": form.produces,
            "reads": self.register_names(&form.reads),
            "writes": self.register_names(&form.writes),
            "attributes": attributes.collect::<Map<_, _>>(),
            "means": form.meanings.iter().map(|it| self.meaning(it)).collect::<Value>(),
            "does": form.behaviour.as_ref().map(|it| {
                let sources = &self.description.sources;
                let functions = it.function_texts(sources).map(|(name, text)| (name.to_owned(), text.into()));
                json!({ "text": it.text(sources), "functions": Map::from_iter(functions) })
            }),
            "listed": form.listed,
            "beats": form.beats.iter().map(|it| it.text.as_str()).collect::<Value>(),
            "decode_rank": self.description.decode_rank(id),
            "example": example,
        })
    }

    fn operand(&self, operand: &Operand) -> Value {
        json!({
            "name": operand.name,
            "class": self.model.class(operand.class).name,
            "access": variant(operand.access),
            "bits": operand.bits,
            "default": operand.default,
            "fixed": operand.fixed,
            "follows": operand.follows,
            "span": self.expressions.of(operand.span),
        })
    }

    fn meaning(&self, meaning: &Meaning) -> Value {
        let calls = meaning.calls.iter().map(|(form, arguments)| {
            let arguments: Value = arguments.iter().map(|it| self.argument(it)).collect();
            json!({ "form": self.model.form(*form).name, "arguments": arguments })
        });
        json!({ "if": self.expressions.of(meaning.condition), "calls": calls.collect::<Value>() })
    }

    fn argument(&self, argument: &Argument) -> Value {
        let mut value = match argument.source {
            Source::Constant | Source::Omitted => json!({ "value": argument.value }),
            Source::Computed => {
                json!({ "value": self.expressions.of(ExprId(argument.value as u32)) })
            }
            Source::Operand => json!({ "operand": argument.value }),
            Source::Here => json!({ "here": true }),
        };
        let modifier = argument.modifier;
        if let Some((name, _)) = modifier.and_then(|it| self.model.modifiers.get_index(it.index()))
        {
            value["modifier"] = name.as_str().into();
        }
        value
    }
}

fn syntax(list: &[Part]) -> Value {
    let part = |part: &Part| match part {
        Part::Text(text) => json!({ "text": text }),
        Part::Operand(index) | Part::Tie(index) => json!({ "operand": index }),
        Part::Optional { hidden, parts } => json!({ "optional": syntax(parts), "hidden": hidden }),
    };
    list.iter().map(part).collect()
}
