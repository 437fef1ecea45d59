//! Explains a line: the form of each statement, and the words that the assembler makes of them.

use std::fmt::Write;

use anyhow::{Result, bail, ensure};
use isagen_gen::Description;
use isagen_gen::model::Model;
use isagen_runtime::packet::JOIN;
use isagen_runtime::tables::program::Op;
use isagen_runtime::{Cpu, Inst, Isa, ModifierId, SpaceId, Symbols, Value};

use super::drawing::{self, BOLD};
use super::{bytes, nearest};
use crate::samples::Sample;
use crate::workbench::assemble;

/// Takes every name but a register's for a symbol whose value is unknown.
pub struct AnySymbols<'a>(pub &'a Model);

impl Symbols for AnySymbols<'_> {
    fn symbol(&mut self, name: &[u8]) -> Option<Value> {
        let is_register = self
            .0
            .register_names
            .contains_key(str::from_utf8(name).ok()?);
        self.here().filter(|_| !is_register)
    }

    fn binary(&mut self, _: Op, _: Value, _: Value) -> Option<Value> {
        self.here()
    }

    fn modify(&mut self, _: ModifierId, _: Value) -> Option<Value> {
        self.here()
    }

    fn here(&mut self) -> Option<Value> {
        Some(Value::Symbol(0))
    }
}

pub fn explain(
    description: &mut Description,
    cpu: Cpu,
    line: &str,
    base: u64,
    out: &mut String,
) -> Result<()> {
    let isa: Isa = Isa::on(description, cpu);
    let assembled = assemble_code(isa, line, base);
    let mut matched = Vec::new();
    for statement in statements(description, isa, line) {
        let (text, mut inst) = (statement.as_bytes(), Inst::default());
        let symbols = &mut AnySymbols(&description.model);
        if isa.match_into(SpaceId::MAIN, text, symbols, &mut inst) {
            matched.push((statement, inst));
        } else if assembled.is_err() {
            let mismatch = isa.mismatch(SpaceId::MAIN, text, symbols).to_string();
            nearest::forms(description, cpu, statement, out);
            bail!("no form matches `{statement}`: {mismatch}");
        }
    }

    let code = assembled.as_deref().unwrap_or_default();
    let decoded = Vec::from_iter(isa.decode_all(code, base).flatten().map(|it| it.form));
    for &(statement, inst) in matched.iter().filter(|it| !decoded.contains(&it.1.form)) {
        _ = writeln!(out, "{BOLD}{statement}{BOLD:#}\n");
        let options = "";
        let mut context = Sample { isa, options, inst }.context();
        context.address = base;
        let bits = isa.encode_known(&inst, &context).ok().map(|it| it.bits());
        drawing::instruction(description, isa, &inst, bits, out);
    }
    match assembled {
        Ok(code) => {
            if !out.is_empty() {
                *out += "It assembles to:\n\n";
            }
            bytes::explain(description, isa, &code, base, out)
        }
        Err(error) if matched.iter().any(|(_, inst)| inst.symbolic != 0) => {
            _ = writeln!(out, "It has no bytes by itself: {error}");
            Ok(())
        }
        Err(error) => Err(error),
    }
}

fn assemble_code(isa: Isa, line: &str, base: u64) -> Result<Vec<u8>> {
    let code = assemble(isa, line, base)?;
    ensure!(!code.is_empty(), "this line holds no instruction");
    Ok(code)
}

/// The instructions on `line`, without its comment and its packet's brackets.
fn statements<'l>(description: &Description, isa: Isa, line: &'l str) -> Vec<&'l str> {
    let (settings, packets) = (&description.model.settings, isa.target().packet_tables());
    let comments = settings.comments.iter().filter_map(|it| line.find(it));
    let mut line = line[..comments.min().unwrap_or(line.len())].trim();
    let mut separators = vec!["\n", &settings.separator];
    if packets.exist() {
        separators.extend([packets.separator, JOIN]);
        if let Some(inner) = line.strip_prefix(packets.open) {
            line = inner.rsplit_once(packets.close).map_or(inner, |it| it.0);
        }
    }
    let mut statements = vec![line];
    for separator in separators.into_iter().filter(|it| !it.is_empty()) {
        let parts = statements.into_iter().flat_map(|it| it.split(separator));
        statements = parts.map(str::trim).filter(|it| !it.is_empty()).collect();
    }
    statements
}
