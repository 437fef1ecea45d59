//! `cargo xtask compare`: checks some forms of a description that is being written, or asks qemu
//! what some code does.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use isagen_runtime::FormId;

use super::code::Code;
use super::compare::Comparison;
use super::condition::parse_number;
use super::listed::{self, matches};
use super::machine::{Kind, Machine};
use super::state::{BLOCK, State};
use super::verdict::{Verdict, complaint, stale};
use super::{explain, load, page};

/// Compares what a description's instructions do with what they do under qemu.
#[derive(clap::Parser)]
#[command(bin_name = "cargo xtask compare")]
pub struct Args {
    /// The description, such as descriptions/hexagon/hexagon.isa.
    isa: PathBuf,
    /// Names of forms, in which `*` stands for any text, or the ends of paths of .isa files. The
    /// default is every form.
    forms: Vec<String>,
    /// Only this one of the description's machines.
    #[arg(long)]
    machine: Option<Kind>,
    /// The states for each form.
    #[arg(long, default_value_t = 100)]
    states: usize,
    /// Compares this many random packets that hold one of the forms, in place of single forms.
    #[arg(long)]
    packets: Option<usize>,
    /// Another seed gives other cases.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many differing cases to show for each form.
    #[arg(long, default_value_t = 1)]
    show: usize,
    /// Shows whole vectors and all differences.
    #[arg(long)]
    whole: bool,
    /// Shows what code does, as in `r0 = add(r1,r2) @@ r1=5 r2=-1 v0=[1 2] @0x1000=0x1234`. All
    /// else is zero. `;;` parts packets or instructions, and `-` reads a question from each line
    /// of standard input.
    #[arg(long)]
    ask: Vec<String>,
    /// Brings the tables of docs/oracles.md about this description up to date.
    #[arg(long)]
    write_page: bool,
    /// The folder that lists unchecked forms and faults of qemu's.
    #[arg(long, default_value = super::LISTED)]
    listed: PathBuf,
}

/// Does what `args` ask, and fails if anything differs.
pub fn run(args: &Args) -> Result<()> {
    let description = load(&args.isa)?;
    let isa = description.model.settings.name.as_str();
    let listed = listed::read(&args.listed, isa)?;
    if args.write_page {
        return page::write(Path::new(page::PATH), &description, &listed);
    }
    let mut questions = Vec::new();
    for question in &args.ask {
        match question.as_str() {
            "-" => questions.extend(std::io::stdin().lines().map_while(Result::ok)),
            _ => questions.push(question.clone()),
        }
    }
    let (mut wrong, mut all, mut compared) = (0, Vec::new(), Vec::new());
    let kinds = Kind::all_of(isa)?.iter();
    for &kind in kinds.filter(|it| args.machine.is_none_or(|own| own == **it)) {
        let machine = &Machine::new(kind, &description)?;
        let mut comparison = Comparison::new(machine, &listed)?;
        (comparison.seed, comparison.most_shown) = (args.seed, args.show);
        comparison.shows_whole = args.whole;
        for question in questions.iter().filter(|it| !it.trim().is_empty()) {
            let answer = ask(&mut comparison, question);
            println!(
                "{question}\n{}",
                answer.unwrap_or_else(|it| format!("  error: {it:#}"))
            );
        }
        if args.ask.is_empty() {
            let forms = Vec::from_iter(
                machine
                    .forms()
                    .filter(|&it| is_chosen(machine, it, &args.forms)),
            );
            let name = |form: FormId| description.model.form(form).name.as_str();
            all.extend(machine.forms().map(name));
            compared.extend(forms.iter().copied().map(name));
            wrong += match args.packets {
                Some(count) => packets(&mut comparison, &forms, count)?,
                None => each_form(&mut comparison, &forms, args.states)?,
            };
        }
    }
    if args.ask.is_empty() && args.packets.is_none() && args.machine.is_none() {
        ensure!(!compared.is_empty(), "the CPU has no such form");
        // A fault may be too rare for few states, so this is no error here.
        stale(&listed, &all, &compared)
            .iter()
            .for_each(|it| println!("warning: {it}"));
    }
    ensure!(wrong == 0, "{wrong} differ");
    Ok(())
}

fn is_chosen(machine: &Machine<'_>, form: FormId, patterns: &[String]) -> bool {
    let form = machine.description.model.form(form);
    let file = &machine.description.sources.file(form.place).location.path;
    let names = |pattern: &String| matches(pattern, &form.name) || file.ends_with(pattern);
    patterns.is_empty() || patterns.iter().any(names)
}

fn each_form(comparison: &mut Comparison<'_>, forms: &[FormId], states: usize) -> Result<usize> {
    let verdict = Verdict::of(comparison, forms, states)?;
    verdict.wrong.iter().for_each(|it| println!("{it}"));
    if let names @ [_, ..] = &verdict.without_behaviour[..] {
        let first = names[..names.len().min(40)].join(" ");
        println!("{} forms have no behaviour: {first}", names.len());
    }
    println!("{}: {}", comparison.machine.kind.name(), verdict.summary());
    Ok(verdict.wrong.len())
}

fn packets(comparison: &mut Comparison<'_>, forms: &[FormId], count: usize) -> Result<usize> {
    let score = comparison.packets(count, forms)?;
    if score.differ != 0 || score.compared() < count {
        println!("{}", complaint(&score, count));
    }
    println!("{}", score.summary_of_packets());
    Ok(score.differ)
}

/// What both sides make of the code and the state in `question`.
fn ask(comparison: &mut Comparison<'_>, question: &str) -> Result<String> {
    let machine = comparison.machine;
    let (lines, settings) = question.split_once("@@").unwrap_or((question, ""));
    let code = Code::assemble(machine, lines.split(";;"))?;
    let mut state = parse_state(machine, settings)?;
    comparison.ours.load(&code)?;
    let ours = comparison.ours.run(&code, &mut state, None);
    let theirs = comparison.qemu.run(&[(&code.bytes, &state)])?.remove(0);
    let qemu = explain::changes(machine, &code, &state, &theirs);
    let ours = match ours {
        Ok(ours) if ours.differences(&theirs, machine).is_empty() => "the same".to_owned(),
        Ok(ours) => explain::changes(machine, &code, &state, &ours),
        Err(unfit) => unfit.to_string(),
    };
    Ok(format!("  qemu: {qemu}\n  ours: {ours}"))
}

/// The state that settings such as `r1=5 v0=[1 ff] @0x100=7` give. Words in brackets are
/// hexadecimal, and repeat to fill a register.
fn parse_state(machine: &Machine<'_>, mut settings: &str) -> Result<State> {
    let mut state = State::default();
    state.registers.resize(machine.sizes[1], 0);
    while let Some((name, rest)) = settings.split_once('=') {
        let (name, mut bytes, value) = (name.trim(), Vec::new(), rest.trim_start());
        let bad = || format!("expected a number, or words in brackets, after `{name}=`");
        let list = value.strip_prefix('[').and_then(|it| it.split_once(']'));
        if let Some((words, rest)) = list {
            for word in words.split_whitespace() {
                bytes.extend(
                    u32::from_str_radix(word, 16)
                        .with_context(bad)?
                        .to_le_bytes(),
                );
            }
            settings = rest;
        } else {
            let (text, rest) = value.split_once(' ').unwrap_or((value, ""));
            bytes.extend(parse_number(text).with_context(bad)?.to_le_bytes());
            settings = rest;
        }
        if let Some(address) = name.strip_prefix('@').and_then(parse_number) {
            for (address, byte) in (address..).zip(bytes) {
                ensure!(
                    machine.kind.can_map(address),
                    "the driver has no memory at {name}"
                );
                let offset = address % BLOCK as u64;
                state.memory.entry(address - offset).or_insert([0; BLOCK])[offset as usize] = byte;
            }
        } else {
            let register = machine.isa.info().register(name);
            let register = register.with_context(|| format!("no register is called `{name}`"))?;
            state.set(
                machine,
                register,
                &bytes.repeat(if list.is_some() { 128 } else { 1 }),
            );
        }
    }
    ensure!(
        settings.trim().is_empty(),
        "expected `=` after `{settings}`"
    );
    Ok(state)
}
