//! Rust identifiers for a description's names, and its text as documentation.

use heck::{ToShoutySnakeCase, ToSnakeCase, ToUpperCamelCase};
use isagen_runtime::tables::form::ClassKind;
use rustc_hash::FxHashSet;

use crate::model::{Model, Operand};

const KEYWORDS: &str = "_ Self abstract as async await become box break const continue crate do \
    dyn else enum extern false final fn for gen if impl in let loop macro match mod move mut \
    override priv pub ref return self static struct super trait true try type typeof unsafe \
    unsized use virtual where while yield";

/// `name`, of letters, digits and `_`, made into an identifier.
pub(super) fn identifier(name: String) -> String {
    match name.bytes().next() {
        None => "_0".to_owned(),
        Some(b'0'..=b'9') => format!("_{name}"),
        _ if name.len() <= 8 && is_keyword(&name) => name + "_",
        _ => name,
    }
}

fn is_keyword(name: &str) -> bool {
    static SET: std::sync::LazyLock<FxHashSet<&str>> =
        std::sync::LazyLock::new(|| KEYWORDS.split_whitespace().collect());
    SET.contains(name)
}

/// Identifiers for `names`. One that is already taken, or is in `reserved`, gains `_`s.
pub(super) fn distinct(names: impl IntoIterator<Item = String>, reserved: &[&str]) -> Vec<String> {
    let mut taken: FxHashSet<_> = reserved.iter().map(|&name| name.to_owned()).collect();
    let names = names.into_iter().map(|name| {
        let mut name = identifier(name);
        while !taken.insert(name.clone()) {
            name.push('_');
        }
        name
    });
    names.collect()
}

/// A doc attribute in which `text` is only text, never Markdown or a doc test.
pub(super) fn doc(text: &str) -> String {
    let mut escaped = String::new();
    for letter in text.trim().chars() {
        if "\\`*_[]<>#~&|:".contains(letter) {
            escaped.push('\\');
        }
        escaped.push(if letter.is_whitespace() { ' ' } else { letter });
    }
    format!("#[doc = {escaped:?}]")
}

/// The identifiers of a model's forms, classes and registers, by their ids.
pub(super) struct Names {
    pub opcodes: Vec<String>,
    pub classes: Vec<String>,
    pub registers: Vec<String>,
}

impl Names {
    pub fn new(model: &Model) -> Self {
        let registers = model
            .registers
            .iter()
            .map(|register| register.name.to_ascii_uppercase());
        Self {
            opcodes: distinct(
                model.forms.iter().map(|it| it.name.to_upper_camel_case()),
                &["ALL"],
            ),
            classes: distinct(
                model.classes.keys().map(|it| it.to_upper_camel_case()),
                &["Self"],
            ),
            registers: distinct(registers, &["ALL"]),
        }
    }

    /// The type of `operand`'s values, from within a module beside `class`, and whether that is a
    /// class's own.
    pub fn type_of(&self, model: &Model, operand: &Operand) -> (String, bool) {
        let class = model.class(operand.class);
        match class.kind {
            ClassKind::Registers | ClassKind::Enum => (
                format!(
                    "class::{}",
                    self.classes[class.base.unwrap_or(operand.class).index()]
                ),
                true,
            ),
            _ => ("i64".to_owned(), false),
        }
    }
}

/// The names of `operands` as parameters and methods.
pub(super) fn operands(operands: &[Operand]) -> Vec<String> {
    let names = operands.iter().map(|Operand { name, .. }| {
        match name.bytes().all(|it| it.is_ascii_lowercase()) {
            true => name.clone(),
            false => name.to_snake_case(),
        }
    });
    distinct(names, &["of"])
}

/// The name of a constant for an enum's entry with this text.
pub(super) fn entry(model: &Model, text: &str) -> String {
    let words = crate::model::match_classes::of_token(model, text.trim_start_matches('.'));
    match words[4..].to_shouty_snake_case() {
        name if name.is_empty() => "NONE".to_owned(),
        name => name,
    }
}
