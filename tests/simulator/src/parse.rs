//! Reads nvdisasm's listing of a cubin, or the text of `isagen compile -f asm`.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};

/// The text of some kernels.
pub struct Listing(HashMap<String, Vec<String>>);

/// A register of a thread or of its warp. The index is `None` for `RZ`, `URZ`, `PT` and `UPT`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Register {
    pub uniform: bool,
    pub index: Option<usize>,
}

/// Registers and an offset that are added up.
#[derive(Clone, Debug, Default)]
pub(super) struct Address {
    /// Each register, with its scale.
    pub terms: Vec<(Register, i64)>,
    pub offset: i64,
    pub descriptor: Option<Register>,
}

/// What an operand names.
#[derive(Clone, Debug)]
pub(super) enum Kind {
    Register(Register),
    Predicate(Register),
    Integer(i64),
    Real(f64),
    /// A constant bank, and an address in it.
    Constant(usize, Address),
    Memory(Address),
    /// The position of an instruction.
    Target(usize),
    /// Any other word, such as a special register or a convergence barrier.
    Name(String),
}

#[derive(Clone, Debug)]
pub(super) struct Operand {
    pub kind: Kind,
    /// Whether `-` stands before the operand.
    pub minus: bool,
    /// Whether `~` or `!` stands before the operand.
    pub inverse: bool,
    /// Whether the operand stands between `|` and `|`.
    pub absolute: bool,
}

#[derive(Debug)]
pub(super) struct Inst {
    pub text: String,
    pub guard: Option<Operand>,
    /// The mnemonic. A uniform instruction has that of its ordinary form: `MOV` for `UMOV`.
    pub name: String,
    pub uniform: bool,
    pub modifiers: Vec<String>,
    pub operands: Vec<Operand>,
}

impl Inst {
    pub fn has(&self, modifier: &str) -> bool {
        self.modifiers.iter().any(|it| it == modifier)
    }

    /// How many predicates stand in a row from operand `from` on.
    pub fn predicates(&self, from: usize) -> usize {
        let rest = self.operands[from..].iter();
        rest.take_while(|it| matches!(it.kind, Kind::Predicate(_)))
            .count()
    }
}

/// Each mnemonic with the modifiers that are understood.
const KNOWN: &[(&str, &str)] = &[
    (
        "NOP YIELD ERRBAR CGAERRBAR EXIT BRA BSSY BSYNC BREAK S2R CS2R",
        "32",
    ),
    ("MOV SEL FSEL PRMT IABS POPC BREV VIADD FCHK P2R", ""),
    ("CALL RET BPT", "REL NOINC NODEC TRAP"),
    ("WARPSYNC BAR VOTE", "ALL ANY SYNC DEFER_BLOCKING"),
    ("MEMBAR CCTL", "SC CTA GPU SYS IVALL"),
    ("IADD3 IMAD LEA", "X HI WIDE U32 MOV SHL IADD SX32"),
    ("LOP3 PLOP3", "LUT"),
    ("SHF", "L R W HI U32 S32 U64 S64"),
    ("FLO SGXT IMNMX VIMNMX VIADDMNMX", "U32"),
    ("ISETP", "LT EQ LE GT NE GE AND OR XOR U32 EX"),
    (
        "FSETP DSETP",
        "LT EQ LE GT NE GE NUM NAN LTU EQU LEU GTU NEU GEU AND OR XOR FTZ MIN MAX",
    ),
    ("FADD FMUL FFMA DADD DMUL DFMA FMNMX", "FTZ RM RP RZ"),
    ("HFMA2", "MMA"),
    ("MUFU", "RCP RSQ RCP64H RSQ64H"),
    (
        "F2F FRND F2I",
        "F32 F64 U32 U64 S64 FTZ NTZ FLOOR CEIL TRUNC",
    ),
    ("I2F I2FP", "F32 F64 S32 U32 S64 U64 RP"),
    (
        "LDC LD LDG LDS LDL ST STG STS STL",
        "E U8 S8 U16 S16 64 128 STRONG SYS CONSTANT LU",
    ),
    (
        "ATOM ATOMG ATOMS RED REDG",
        "E ADD CAS CAST SPIN 64 F32 F64 FTZ RN STRONG GPU SYS",
    ),
];

/// A line without its comments and its closing `;`.
fn bare(line: &str) -> &str {
    let line = line.trim();
    let line = line
        .strip_prefix("/*")
        .and_then(|it| it.split_once("*/"))
        .map_or(line, |it| it.1);
    line.split("//")
        .next()
        .unwrap_or_default()
        .trim()
        .trim_end_matches([';', ' '])
}

fn is_instruction(line: &str) -> bool {
    line.starts_with(|first: char| first == '@' || first.is_ascii_uppercase())
        && !line.ends_with(':')
}

impl Listing {
    /// Splits `text` into its kernels.
    pub fn new(text: &str) -> Self {
        let (mut kernels, mut name) = (HashMap::<_, Vec<_>>::new(), "");
        for line in text.lines().map(bare) {
            let section = line
                .strip_prefix(".section")
                .and_then(|it| it.trim().strip_prefix(".text."));
            let section = section.and_then(|it| it.split(',').next());
            if let Some(next) = section.or(line.strip_prefix(".kernel ")) {
                name = next;
            } else if is_instruction(line) || line.ends_with(':') {
                kernels
                    .entry(name.to_owned())
                    .or_default()
                    .push(line.to_owned());
            }
        }
        Self(kernels)
    }

    /// The kernels' names, sorted.
    pub fn names(&self) -> Vec<&str> {
        let mut names: Vec<_> = self.0.keys().map(String::as_str).collect();
        names.sort_unstable();
        names
    }

    /// A kernel's lines, and the position of each label.
    fn lines(&self, name: &str) -> Result<(Vec<&str>, HashMap<&str, usize>)> {
        let (mut lines, mut labels) = (Vec::new(), HashMap::new());
        for line in self
            .0
            .get(name)
            .with_context(|| format!("no kernel `{name}`"))?
        {
            match line.strip_suffix(':') {
                Some(label) => drop(labels.insert(label, lines.len())),
                None => lines.push(line.as_str()),
            }
        }
        Ok((lines, labels))
    }

    pub(super) fn kernel(&self, name: &str) -> Result<Vec<Inst>> {
        let (lines, labels) = self.lines(name)?;
        let read = |line: &&str| instruction(line, &labels).with_context(|| format!("`{line}`"));
        lines.iter().map(read).collect()
    }
}

/// A kernel's instructions, with single spaces and with positions in kind of labels, and without
/// the branch to itself and the padding that end it in a cubin.
pub fn instruction_lines(listing: &Listing, name: &str) -> Result<Vec<String>> {
    let (lines, labels) = listing.lines(name)?;
    let word = |word: &str| {
        labels
            .get(label(word))
            .map_or(word.to_owned(), |at| format!("#{at}"))
    };
    let line = |line: &&str| {
        line.split_whitespace()
            .map(word)
            .collect::<Vec<_>>()
            .join(" ")
            .replace(" ,", ",")
    };
    let mut lines: Vec<String> = lines.iter().map(line).collect();
    if lines.last().is_some_and(|it| it == "NOP") {
        while lines.pop().is_some_and(|it| it == "NOP") {}
    }
    Ok(lines)
}

fn label(word: &str) -> &str {
    word.trim_start_matches(['`', '(']).trim_end_matches(')')
}

fn instruction(text: &str, labels: &HashMap<&str, usize>) -> Result<Inst> {
    let mut words = text
        .split([' ', ','])
        .filter(|word| !word.is_empty())
        .peekable();
    let guard = words.next_if(|word| word.starts_with('@'));
    let mut parts = words.next().context("no mnemonic")?.split('.');
    let mnemonic = parts.next().unwrap_or_default();
    let name = match mnemonic {
        "S2UR" => "S2R",
        "R2UR" => "MOV",
        "VOTEU" => "VOTE",
        _ => mnemonic.strip_prefix('U').unwrap_or(mnemonic),
    };
    let known = KNOWN.iter().find(|it| it.0.split(' ').any(|it| it == name));
    let known = known.context("the simulator lacks this mnemonic")?.1;
    let modifiers: Vec<String> = parts.map(str::to_owned).collect();
    for modifier in &modifiers {
        ensure!(
            known.split(' ').any(|it| it == modifier),
            "the simulator lacks .{modifier}"
        );
    }
    Ok(Inst {
        text: text.to_owned(),
        guard: guard.map(|word| operand(&word[1..], labels)).transpose()?,
        name: name.to_owned(),
        uniform: name != mnemonic,
        modifiers,
        operands: words
            .map(|word| operand(word, labels))
            .collect::<Result<_>>()?,
    })
}

fn register(text: &str, letter: char, constant: &str) -> Option<Register> {
    let (uniform, text) = text
        .strip_prefix('U')
        .map_or((false, text), |rest| (true, rest));
    let index = text.strip_prefix(letter)?;
    let index = if index == constant {
        None
    } else {
        Some(index.parse().ok()?)
    };
    Some(Register { uniform, index })
}

fn integer(text: &str) -> Option<i64> {
    let (sign, text) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    Some(sign * i64::from_str_radix(text.strip_prefix("0x")?, 16).ok()?)
}

fn real(text: &str) -> Option<f64> {
    let name = text.split('(').next()?;
    match name.trim_start_matches(['+', '-']) {
        "QNAN" | "SNAN" => Some(if name.starts_with('-') {
            -f64::NAN
        } else {
            f64::NAN
        }),
        _ => name.parse().ok(),
    }
}

/// What stands between `[` and `]`.
fn address(text: &str) -> Result<Address> {
    let mut address = Address::default();
    for term in text.trim_end_matches(']').split('+') {
        let (name, suffix) = term.split_once('.').unwrap_or((term, ""));
        let scale = match suffix {
            "" | "64" => 1,
            _ => suffix
                .strip_prefix('X')
                .context("an unknown kind of address")?
                .parse()?,
        };
        match register(name, 'R', "Z") {
            Some(register) => address.terms.push((register, scale)),
            None => address.offset = integer(name).context("an unknown kind of address")?,
        }
    }
    Ok(address)
}

fn operand(word: &str, labels: &HashMap<&str, usize>) -> Result<Operand> {
    let word = word.trim_end_matches(".reuse");
    if let Some(kind) = integer(word)
        .map(Kind::Integer)
        .or(real(word).map(Kind::Real))
    {
        return Ok(Operand {
            kind,
            minus: false,
            inverse: false,
            absolute: false,
        });
    }
    let text = word.trim_matches(['-', '~', '!', '|']);
    let kind = if let Some(register) = register(text, 'R', "Z") {
        Kind::Register(register)
    } else if let Some(predicate) = register(text, 'P', "T") {
        Kind::Predicate(predicate)
    } else if let Some(&target) = labels.get(label(text)) {
        Kind::Target(target)
    } else if let Some(inside) = text.strip_prefix('[') {
        Kind::Memory(address(inside)?)
    } else if let Some((first, inside)) = text.split_once("][") {
        match first.split_once('[') {
            Some(("c", bank)) => {
                Kind::Constant(integer(bank).context("no bank")? as usize, address(inside)?)
            }
            Some(("desc", name)) => Kind::Memory(Address {
                descriptor: register(name, 'R', "Z"),
                ..address(inside)?
            }),
            _ => bail!("the simulator lacks the operand `{word}`"),
        }
    } else {
        Kind::Name(text.to_owned())
    };
    let (minus, inverse) = (word.starts_with('-'), word.starts_with(['~', '!']));
    Ok(Operand {
        kind,
        minus,
        inverse,
        absolute: word.contains('|'),
    })
}
