//! The enums of opcodes and of match classes.

use std::fmt::Write;

use super::names::{Names, doc};
use crate::model::Model;
use crate::model::match_classes;
use crate::model::pool::Distinct;
use crate::plan::view::{Row, Writer};

pub(super) fn write(model: &Model, names: &Names, out: &mut Writer<'_>) {
    let (mut classes, mut runs, mut starts) = (Distinct::default(), Vec::new(), vec![[0; 4]]);
    let docs = model.forms.iter().map(|form| {
        let ids = match_classes::of(model, form)
            .into_iter()
            .map(|name| classes.insert_full(name).0 as u32);
        runs.extend(ids.map(u32::to_le_bytes));
        starts.push((runs.len() as u32).to_le_bytes());
        doc(&format!(
            "{}  {}",
            model.template(form),
            model.instructions[form.instruction].doc
        ))
    });
    let variants: Vec<_> = docs.zip(&names.opcodes).collect();
    enumeration(
        "Opcode",
        "A form of an instruction or an alias.",
        &variants,
        &mut out.text,
    );
    let variants: Vec<_> = classes.iter().map(|name| (String::new(), name)).collect();
    enumeration(
        "MatchClass",
        "A word, a sign or a class that the matcher reads.",
        &variants,
        &mut out.text,
    );

    out.text += "impl Opcode {
    /// Its id in the tables.
    #[inline]
    pub const fn form(self) -> runtime::FormId { runtime::FormId(self as u16) }

    /// Its name in the description.
    pub fn name(self) -> &'static str { tables::info_tables::VIEW.form_name(self.form()) }

    /// The index of its operand with this name, for `Inst::set`.
    pub fn operand(self, name: &str) -> Option<usize> {
        let mut names = tables::info_tables::VIEW.operand_names(&tables::form_tables::VIEW, self.form());
        names.position(|it| it == name)
    }

    /// Its match classes, in the order of its template.
    pub fn match_classes(self) -> runtime::Ids<'static, MatchClass> {
        static STARTS: &[runtime::Le32] = ";
    Row::write_all(&starts, out);
    out.text += ";\n        static RUNS: &[runtime::Le32] = ";
    Row::write_all(&runs, out);
    out.text += ";
        let start = |form: usize| u32::from_le_bytes(STARTS[form]) as usize;
        runtime::Ids::new(&RUNS[start(self as usize)..start(self as usize + 1)], MatchClass::ALL)
    }
}

";
}

/// A fieldless enum. Its `Debug` reads a table, since a derived one is a large `match`.
fn enumeration(name: &str, about: &str, variants: &[(String, &String)], out: &mut String) {
    _ = writeln!(
        out,
        "/// {about}\n#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]\npub enum {name} {{"
    );
    for (doc, variant) in variants {
        _ = writeln!(out, "    {doc} {variant},");
    }
    _ = write!(
        out,
        "}}\n\nimpl {name} {{\n    /// All of them, in order.\n    pub const ALL: &'static [Self] = &["
    );
    for (index, (_, variant)) in variants.iter().enumerate() {
        out.extend([
            if index % 4 == 0 { "\n        " } else { " " },
            name,
            "::",
            variant,
            ",",
        ]);
    }
    let text: Vec<_> = variants
        .iter()
        .map(|(_, variant)| variant.as_str())
        .collect();
    _ = write!(
        out,
        "\n    ];\n}}\n\nimpl ::core::fmt::Debug for {name} {{\n    \
         fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {{\n        \
         f.write_str({:?}.split(' ').nth(*self as usize).unwrap_or(\"\"))\n    }}\n}}\n\n",
        text.join(" ")
    );
}
