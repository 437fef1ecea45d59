//! Rust identifiers for a description's names, and its text as documentation.

use heck::{ToShoutySnakeCase, ToSnakeCase, ToUpperCamelCase};
use isagen_runtime::generated::MAX_COMPILED_OPERANDS;
use isagen_runtime::{ClassId, ClassKind};
use proc_macro2::{Ident, TokenStream};
use quote::quote;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::pool::Distinct;
use crate::model::{Form, Model, Operand};
use crate::plan::row::word;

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
pub(super) fn distinct(names: impl IntoIterator<Item = String>, reserved: &[&str]) -> Vec<Ident> {
    Vec::from_iter(distinct_text(names, reserved).iter().map(|name| word(name)))
}

fn distinct_text(names: impl IntoIterator<Item = String>, reserved: &[&str]) -> Vec<String> {
    let mut taken: FxHashSet<_> = reserved.iter().map(|&name| name.to_owned()).collect();
    let names = names.into_iter().map(|mut name| {
        if !name.is_ascii() {
            name = name.replace(|letter: char| !letter.is_ascii(), "_");
        }
        let mut name = identifier(name);
        while !taken.insert(name.clone()) {
            name.push('_');
        }
        name
    });
    names.collect()
}

/// `text` escaped for a doc attribute, so that it is never Markdown or a doc test.
pub(super) fn doc(text: &str) -> String {
    let mut escaped = String::from(" ");
    for letter in text.trim().chars() {
        if "\\`*_[]<>#~&|:".contains(letter) {
            escaped.push('\\');
        }
        escaped.push(if letter.is_whitespace() { ' ' } else { letter });
    }
    escaped
}

/// The identifiers of a model's forms, classes and registers, by their ids.
pub(super) struct Names {
    pub opcodes: Vec<Ident>,
    /// The constructor of each form.
    pub functions: Vec<Ident>,
    /// For a form that has a few operands, some of them optional, the method that takes them all.
    pub whole_functions: Vec<Option<Ident>>,
    /// The operands of each form.
    pub operands: Vec<Vec<Ident>>,
    pub classes: Vec<Ident>,
    pub registers: Vec<Ident>,
}

impl Names {
    pub fn new(model: &Model) -> Self {
        let opcodes = model.forms.iter().map(|it| it.name.to_upper_camel_case());
        let classes = model.classes.keys().map(|it| it.to_upper_camel_case());
        let registers = model
            .registers
            .iter()
            .map(|it| it.name.to_ascii_uppercase());
        let usual = model.forms.iter().map(|it| it.name.to_snake_case());
        let whole = model.forms.iter().filter(|it| has_few_options(it));
        let whole = whole.map(|it| it.name.to_snake_case() + "_with");
        let mut functions = distinct(usual.chain(whole), &[]);
        let mut whole = functions.split_off(model.forms.len()).into_iter();
        let whole = model
            .forms
            .iter()
            .map(|it| has_few_options(it).then(|| whole.next())?);
        Self {
            opcodes: distinct(opcodes, &["ALL"]),
            functions,
            whole_functions: whole.collect(),
            operands: operands(model),
            classes: distinct(classes, &["Self"]),
            registers: distinct(registers, &["ALL"]),
        }
    }

    /// The type that [`class_of`] stands for, from within a module beside `class`.
    pub fn rust_type(&self, class: Option<ClassId>) -> TokenStream {
        let name = class.map(|class| &self.classes[class.index()]);
        name.map_or(quote!(i64), |name| quote!(class::#name))
    }
}

/// Whether `form` has optional operands, and few enough in all for a method to take each.
fn has_few_options(form: &Form) -> bool {
    (form.required().count() + 1..=MAX_COMPILED_OPERANDS).contains(&form.operands.len())
        && form.operands.iter().all(|it| !it.fixed)
}

/// The class whose Rust type the values of `operand` have; `None` if they are plain `i64`s.
pub(super) fn class_of(model: &Model, operand: &Operand) -> Option<ClassId> {
    let class = model.class(operand.class);
    matches!(class.kind, ClassKind::Registers | ClassKind::Enum)
        .then(|| class.base.unwrap_or(operand.class))
}

/// The names of each form's operands, as parameters, fields and methods.
fn operands(model: &Model) -> Vec<Vec<Ident>> {
    // Forms share a few hundred names, so each is converted once. Two that become the same
    // identifier share a number.
    let (mut known, mut identifiers) =
        (FxHashMap::default(), Distinct::from_iter(["of".to_owned()]));
    let forms = model.forms.iter().map(|form| {
        let (mut taken, mut names) = (vec![0], Vec::new());
        for Operand { name, .. } in &form.operands {
            let first = known.entry(name.as_str()).or_insert_with(|| {
                let text = distinct_text([name.to_snake_case()], &[]).remove(0);
                (word(&text), identifiers.insert_full(text).0)
            });
            let (mut ident, mut number) = first.clone();
            while taken.contains(&number) {
                let text = format!("{ident}_");
                (ident, number) = (word(&text), identifiers.insert_full(text).0);
            }
            taken.push(number);
            names.push(ident);
        }
        names
    });
    forms.collect()
}

/// The name of a constant for an enum's entry with this text.
pub(super) fn entry(model: &Model, text: &str) -> String {
    let words = crate::model::match_classes::of_token(model, text.trim_start_matches('.'));
    match words[4..].to_shouty_snake_case() {
        name if name.is_empty() => "NONE".to_owned(),
        name => name,
    }
}
