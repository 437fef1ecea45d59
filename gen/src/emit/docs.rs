//! The documentation of each form: its sentence, its syntax and what it does.

use proc_macro2::TokenStream;
use quote::quote;

use super::names::doc;
use crate::model::Form;
use crate::plan::Description;

/// A doc attribute for each form.
pub(super) fn of_forms(description: &Description) -> Vec<TokenStream> {
    let texts = description.model.forms.iter();
    let texts = texts.map(|form| of_form(description, form));
    texts.map(|text| quote!(#[doc = #text])).collect()
}

fn of_form(Description { model, sources, .. }: &Description, form: &Form) -> String {
    let instruction = &model.instructions[form.instruction];
    let about = match instruction.group_docs.last() {
        Some(group) if instruction.doc.is_empty() => group,
        _ => instruction.doc.as_str(),
    };
    let mut code = model.template(form);
    if let Some(behaviour) = &form.behaviour {
        code = code + "\ndoes " + &behaviour.text(sources);
    }
    for meaning in form.meanings.iter().filter(|_| form.behaviour.is_none()) {
        let calls = meaning
            .calls
            .iter()
            .map(|it| model.form(it.0).name.as_str());
        code = code + "\nmeans " + &Vec::from_iter(calls).join(", ");
    }
    // No line of the description's text can close a fence that is longer than all its backticks.
    let fence = "`".repeat(3 + code.matches('`').count());
    let code = code.replace(['\t', '\r'], " ");
    format!(
        "{}\n\n{fence}text\n{code}\n{fence}",
        doc(about).trim_start()
    )
}
