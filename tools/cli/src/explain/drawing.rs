//! Draws an instruction for a terminal: where its form is, its fields, and its operands.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use isagen_gen::Description;
use isagen_gen::model::{Form, match_classes};
use isagen_runtime::{Condition, Inst, Isa, Register, Value};

use crate::layout::{self, Field, Owner};

pub const BOLD: Style = Style::new().bold();
pub const WRONG: Style = AnsiColor::Red.on_default().bold();
const FAINT: Style = Style::new().dimmed();

fn colour(owner: Owner) -> Style {
    use AnsiColor::{Blue, Cyan, Green, Magenta, Yellow};
    match owner {
        Owner::Fixed => Style::new(),
        Owner::Ignored | Owner::Framing => FAINT,
        Owner::Operand(index) => [Cyan, Yellow, Green, Magenta, Blue][index % 5].on_default(),
    }
}

/// The name of `form`, its place in the description, and its template.
pub fn heading(description: &Description, form: &Form, out: &mut String) {
    let (name, place) = (&form.name, description.sources.locate(form.place));
    _ = writeln!(out, "  {BOLD}{name}{BOLD:#}  {FAINT}{place}{FAINT:#}");
    fact("syntax", &description.model.template(form), out);
}

/// A labelled line, unless there is nothing to say.
pub fn fact(label: &str, text: &str, out: &mut String) {
    if !text.is_empty() {
        _ = writeln!(out, "  {FAINT}{label:8}{FAINT:#}{text}");
    }
}

/// All about `inst`, whose bits are `word` unless it has none.
pub fn instruction(
    description: &Description,
    isa: Isa,
    inst: &Inst,
    word: Option<u128>,
    out: &mut String,
) {
    let model = &description.model;
    let form = model.form(inst.form);
    heading(description, form, out);
    let instruction = &model.instructions[form.instruction];
    let group = instruction.group_docs.last().map_or("", |doc| doc);
    let doc = match &*instruction.doc {
        "" => group,
        own => own,
    };
    fact("about", &doc.trim().replace('\n', " "), out);
    fact("classes", &match_classes::of(model, form).join(" "), out);
    if form.needs != Condition::ALWAYS {
        fact("needs", &model.features.text(form.needs), out);
    }
    let names = |registers: &mut dyn Iterator<Item = Register>| {
        Vec::from_iter(registers.map(|it| &*model.registers[it.index()].text)).join(" ")
    };
    fact("reads", &names(&mut isa.reads(inst)), out);
    fact("writes", &names(&mut isa.writes(inst)), out);
    let does = form
        .behaviour
        .as_ref()
        .map(|it| it.text(&description.sources));
    fact(
        "does",
        &does.unwrap_or_default().replace('\n', "\n          "),
        out,
    );
    for meaning in form.meanings.iter().filter(|_| form.behaviour.is_none()) {
        let text = layout::one_line(description.sources.text(meaning.place));
        fact("means", text.trim_start_matches("means "), out);
    }
    out.push('\n');
    if let (Some(word), Some(encoding)) = (word, &form.encoding) {
        for row in layout::rows(model, form, encoding) {
            fields(&row, word, 0, out);
        }
        out.push('\n');
    }
    operands(description, form, inst, out);
}

/// Draws one row of `word` in boxes, with a caret under each bit that is set in `wrong`.
pub fn fields(row: &[Field], word: u128, wrong: u128, out: &mut String) {
    let [mut top, mut digits, mut bottom] = ["  ┌", "  │", "  └"].map(String::from);
    let [mut numbers, mut labels, mut carets] = ["   "; 3].map(String::from);
    for (index, field) in row.iter().enumerate() {
        let (high, low) = (field.high.to_string(), field.low.to_string());
        let low = if field.width() == 1 { "" } else { &low };
        let label = match field.owner {
            Owner::Ignored if field.width() < field.label.len() => "-",
            _ => &field.label,
        };
        let ends = high.len() + low.len() + usize::from(!low.is_empty());
        let width = field.width().max(label.len()).max(ends);
        let (style, is_last) = (colour(field.owner), index + 1 == row.len());
        let (tee, foot) = if is_last {
            ('┐', '┘')
        } else {
            ('┬', '┴')
        };
        let marks = field.digits(wrong).replace('0', " ").replace('1', "^");
        _ = match low {
            "" => write!(numbers, "{high:^width$} "),
            _ => write!(numbers, "{high}{low:>0$} ", width - high.len()),
        };
        _ = write!(top, "{}{tee}", "─".repeat(width));
        _ = write!(digits, "{style}{:^width$}{style:#}│", field.digits(word));
        _ = write!(bottom, "{}{foot}", "─".repeat(width));
        let gap = width - label.len();
        labels += &" ".repeat(gap / 2);
        labels.extend((!label.is_empty()).then(|| format!("{style}{label}{style:#}")));
        labels += &" ".repeat(gap.div_ceil(2) + 1);
        _ = write!(carets, "{marks:^width$} ");
    }
    let numbers = numbers.trim_end();
    _ = writeln!(out, "{FAINT}{numbers}{FAINT:#}\n{top}\n{digits}\n{bottom}");
    if carets.contains('^') {
        _ = writeln!(out, "{WRONG}{}{WRONG:#}", carets.trim_end());
    }
    _ = writeln!(out, "{}", labels.trim_end());
}

/// The table of the operands of `inst`.
fn operands(description: &Description, form: &Form, inst: &Inst, out: &mut String) {
    let model = &description.model;
    let mut rows = vec![["operand", "bits", "value", "class", ""].map(String::from)];
    rows.extend(form.operands.iter().enumerate().map(|(index, operand)| {
        [
            operand.name.clone(),
            layout::positions(&operand.bits),
            match inst.get(index) {
                Value::Number(value) => layout::value_text(model, operand, value),
                Value::Symbol(_) => "a symbol".to_owned(),
            },
            model.class(operand.class).name.clone(),
            layout::access(model, operand).to_owned(),
        ]
    }));
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths = [0, 1, 2, 3, 4].map(|column| width(column).unwrap_or(0));
    for (index, row) in rows.iter().enumerate().filter(|_| rows.len() > 1) {
        let style = index
            .checked_sub(1)
            .map_or(FAINT, |it| colour(Owner::Operand(it)));
        let cells = row.iter().zip(widths);
        let line = String::from_iter(cells.map(|(cell, width)| format!("  {cell:width$}")));
        _ = writeln!(out, "{style}{}{style:#}", line.trim_end());
    }
    out.push('\n');
}
