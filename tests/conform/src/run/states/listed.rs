//! The lists in ../listed: forms that qemu cannot check, and faults of qemu's. docs/oracles.md has
//! their format.

use std::cell::Cell;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use isagen_harness::workspace;
use isagen_runtime::{ClassKind, Inst, Register};

use super::code::Code;
use super::condition::{Condition, Reading, parse_number};
use super::machine::Machine;
use super::ours::Case;
use super::state::{Difference, Outcome};

/// One `unchecked` or `fault`.
#[derive(Default)]
pub struct Entry {
    /// The file and the line of the entry.
    pub place: String,
    pub is_fault: bool,
    /// Names of forms, in which `*` stands for any text.
    pub forms: Vec<String>,
    /// If any, one of these forms has to be in the code too.
    pub with: Vec<String>,
    /// None of these forms may be in the code.
    pub without: Vec<String>,
    /// Its `when`, as written and as parsed.
    pub when: Option<(String, Condition)>,
    /// What may differ, each with the bits that may.
    pub places: Vec<(String, u64)>,
    pub because: String,
    /// How many cases it has excused.
    pub uses: Cell<usize>,
}

/// Whether `pattern` is `name`, where `*` stands for any text.
pub fn matches(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else {
        return pattern == name;
    };
    let tail = name.strip_prefix(start);
    tail.is_some_and(|tail| (0..=tail.len()).any(|at| matches(rest, &tail[at..])))
}

/// The entries of the files in `folder` whose names start with `isa`.
pub fn read(folder: &Path, isa: &str) -> Result<Vec<Entry>> {
    let mut entries = Vec::<Entry>::new();
    for path in workspace::files(folder, ".txt")? {
        let name = workspace::stem(&path);
        if !name.starts_with(isa) {
            continue;
        }
        // A line that starts with no key goes on from the one before.
        let mut statements = Vec::<(usize, String)>::new();
        for (line, number) in fs::read_to_string(&path)?.lines().zip(1..) {
            let is_continued = line.starts_with("        ");
            match statements.last_mut() {
                _ if line.trim().is_empty() || line.starts_with('#') => {}
                Some((_, last)) if is_continued => *last += &format!(" {}", line.trim()),
                _ => statements.push((number, line.trim().to_owned())),
            }
        }
        for (number, statement) in statements {
            let place = format!("{name}.txt:{number}");
            add(&mut entries, &statement, &place).context(place)?;
        }
    }
    for entry in &entries {
        let place = &entry.place;
        ensure!(!entry.because.is_empty(), "{place}: expected a `because`");
        ensure!(
            entry.is_fault != entry.places.is_empty(),
            "{place}: a `fault`, and only a `fault`, has an `in`"
        );
    }
    Ok(entries)
}

fn add(entries: &mut Vec<Entry>, statement: &str, place: &str) -> Result<()> {
    let (key, value) = statement
        .split_once(' ')
        .context("expected a key and a value")?;
    let names = || value.split_whitespace().map(str::to_owned).collect();
    if key == "unchecked" || key == "fault" {
        entries.push(Entry {
            place: place.to_owned(),
            is_fault: key == "fault",
            forms: names(),
            ..Entry::default()
        });
        return Ok(());
    }
    let entry = entries
        .last_mut()
        .context("expected `unchecked` or `fault`")?;
    match key {
        "with" => entry.with = names(),
        "without" => entry.without = names(),
        "when" => entry.when = Some((value.to_owned(), Condition::parse(value)?)),
        "because" => entry.because = value.to_owned(),
        "in" => {
            for part in value.split(',') {
                let (name, bits) = part.split_once('&').unwrap_or((part, "-1"));
                let bits = parse_number(bits.trim()).context("expected a number after `&`")?;
                entry.places.push((name.trim().to_owned(), bits));
            }
        }
        _ => bail!("expected `unchecked`, `fault`, `with`, `without`, `when`, `in` or `because`"),
    }
    Ok(())
}

/// What a name in an entry stands for.
enum Named {
    Number(u64),
    Register(Register),
}

/// The operand of `inst` with this name, or else the register.
fn look_up(machine: &Machine<'_>, inst: &Inst, name: &str) -> Option<Named> {
    let isa = &machine.isa;
    let Some(operand) = isa.operand_names(inst.form).position(|it| it == name) else {
        return match name {
            "extended" => Some(Named::Number((inst.marked != 0).into())),
            _ => isa.info().register(name).map(Named::Register),
        };
    };
    let value = inst.values[operand];
    Some(match isa.forms().field(inst.form, operand).kind {
        ClassKind::Registers => Named::Register(Register(value as u16)),
        _ => Named::Number(value as u64),
    })
}

impl Entry {
    /// Whether the entry is about the form with this name.
    pub fn names(&self, form: &str) -> bool {
        self.forms.iter().any(|pattern| matches(pattern, form))
    }

    /// Whether the entry depends on the other instructions of a packet.
    pub fn is_of_packets(&self) -> bool {
        !self.with.is_empty() || !self.without.is_empty()
    }

    /// Takes from `differences` those that this fault excuses.
    pub fn excuse(
        &self,
        machine: &Machine<'_>,
        (code, case, theirs): (&Code, &Case, &Outcome),
        differences: &mut Vec<Difference>,
    ) {
        let name = |inst: &Inst| machine.isa.info().form_name(inst.form);
        let before = differences.clone();
        for (position, inst) in code.insts.iter().enumerate() {
            let has_other = |patterns: &[String]| {
                let mut others = code.insts.iter().enumerate().filter(|it| it.0 != position);
                others.any(|(_, other)| patterns.iter().any(|it| matches(it, name(other))))
            };
            let read = |reading, name: &str| match (look_up(machine, inst, name)?, reading) {
                (Named::Number(number), _) => Some(number),
                (Named::Register(it), Reading::Code) => Some(it.0.into()),
                (Named::Register(it), Reading::Before) => Some(case.before.number(machine, it)),
                (Named::Register(it), Reading::Ours) => {
                    Some(case.ours.state()?.number(machine, it))
                }
                (Named::Register(it), Reading::Qemu) => Some(theirs.state()?.number(machine, it)),
            };
            let holds = |(_, when): &(String, Condition)| when.value(&read).unwrap_or(0) != 0;
            if self.names(name(inst))
                && (self.with.is_empty() || has_other(&self.with))
                && !has_other(&self.without)
                && self.when.as_ref().is_none_or(holds)
            {
                differences.retain_mut(|it| !self.allows(machine, inst, it));
            }
        }
        self.uses
            .set(self.uses.get() + usize::from(*differences != before));
    }

    /// Clears the bits of `difference` that may differ, and gives whether nothing is left of it.
    fn allows(&self, machine: &Machine<'_>, inst: &Inst, difference: &mut Difference) -> bool {
        self.places
            .iter()
            .any(|(name, allowed)| match (&mut *difference, name.as_str()) {
                (Difference::Memory, "memory") | (Difference::Pc, "pc") => true,
                (Difference::Trap, "trap") | (Difference::Crash, "crash") => true,
                (Difference::Register(unit, bits), _) => {
                    let Some(Named::Register(register)) = look_up(machine, inst, name) else {
                        return false;
                    };
                    let mut allowed = *allowed;
                    for part in machine.units_of(register) {
                        if part.register == *unit {
                            *bits &= !allowed;
                        }
                        allowed = allowed.rotate_right(8 * part.bytes.len() as u32);
                    }
                    *bits == 0
                }
                _ => false,
            })
    }
}
