//! The names of match classes: `MCK_add`, `MCK__comma`, `MCK_DoubleRegs`.

use crate::model::tokens;
use crate::model::{Form, Model, Part};

#[rustfmt::skip]
const SIGNS: [(char, &str); 31] = [
    ('!', "bang"), ('"', "quote"), ('#', "hash"), ('$', "dollar"), ('%', "percent"), ('&', "and"),
    ('\'', "tick"), ('(', "lparen"), (')', "rparen"), ('*', "star"), ('+', "plus"), (',', "comma"),
    ('-', "minus"), ('.', "dot"), ('/', "slash"), (':', "colon"), (';', "semicolon"), ('<', "lt"),
    ('=', "eq"), ('>', "gt"), ('?', "question"), ('@', "at"), ('[', "lbracket"), ('\\', "backslash"),
    (']', "rbracket"), ('^', "caret"), ('`', "backtick"), ('{', "lbrace"), ('|', "bar"),
    ('}', "rbrace"), ('~', "tilde"),
];

/// The name of the match class of a word or a sign.
pub fn of_token(model: &Model, token: &str) -> String {
    let mut name = "MCK_".to_owned();
    let token = tokens::folded(&model.settings, token);
    for (at, letter) in token.char_indices() {
        if letter.is_ascii_alphanumeric() || letter == '_' {
            name.push(letter);
            continue;
        }
        match SIGNS.iter().find(|(sign, _)| *sign == letter) {
            Some((_, word)) => name.extend(["_", word]),
            None => name += &format!("_u{:x}", u32::from(letter)),
        }
        if at + letter.len_utf8() < token.len() {
            name.push('_');
        }
    }
    // A word keeps apart from a class of the same name.
    if model.classes.contains_key(&name[4..]) {
        name.push('_');
    }
    name
}

/// The names of the match classes of `form`, in the order of its template.
pub fn of(model: &Model, form: &Form) -> Vec<String> {
    let (mut names, bytes) = (Vec::new(), &model.settings.bytes);
    Part::leaves(&form.syntax, &mut |part| match part {
        Part::Text(text) => {
            names.extend(tokens::split(bytes, text).map(|it| of_token(model, it.0)))
        }
        Part::Operand(index) | Part::Tie(index) => {
            let class = model.operand_class(form, *index);
            names.push(match class.is_glued {
                true => of_token(model, &class.name),
                false => format!("MCK_{}", class.name),
            });
        }
        Part::Optional { .. } => {}
    });
    names
}
