//! `isagen run`.

mod report;

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail};
use isagen_run::gdb::{self, Ending};
use isagen_run::linux::{LoadError, Process, Setup};
use isagen_run::{SetupError, Stop};
use isagen_runtime::Isa;

use crate::asm::{Format, address, base, read_raw};
use crate::failure::{Usage, show};
use crate::{disasm, files, targets};

const SIGPIPE: u8 = 13;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: targets::Choice,
    /// What the file is. An ELF file's header gives the target, CPU and features
    #[arg(short, long, default_value = "elf")]
    format: Format,
    /// The address of raw code
    #[arg(long, value_parser = address, value_name = "ADDRESS")]
    base: Option<u64>,
    /// Where to start [default: the ELF header's entry, or the first byte of raw code]
    #[arg(long, value_parser = address, value_name = "ADDRESS")]
    entry: Option<u64>,
    /// Ends with status 0 on reaching this address [default: the end of raw code]
    #[arg(long, value_parser = address, value_name = "ADDRESS")]
    until: Option<u64>,
    /// A folder whose files the program may read and write
    #[arg(long, value_name = "FOLDER")]
    dir: Vec<PathBuf>,
    /// The most memory that the program may have, in bytes or with K, M or G
    #[arg(long, value_parser = size, value_name = "SIZE", default_value = "1G")]
    memory: u64,
    /// Stops after this many instructions
    #[arg(long, value_name = "COUNT")]
    limit: Option<u64>,
    /// Says how many instructions ran
    #[arg(long)]
    count: bool,
    /// Shows each instruction with what it changed
    #[arg(long)]
    trace: bool,
    /// Shows the registers when the program has ended
    #[arg(long)]
    registers: bool,
    /// Waits for a debugger on this port of 127.0.0.1; 0 is any free port, - the standard streams
    #[arg(long, value_parser = debugger, value_name = "PORT", conflicts_with_all = ["limit", "trace"])]
    gdb: Option<Debugger>,
    /// A static Linux executable, or raw code; - is standard input
    program: PathBuf,
    /// The program's arguments
    #[arg(last = true, value_name = "ARGS")]
    arguments: Vec<OsString>,
}

/// Where a debugger connects.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Debugger {
    Port(u16),
    StandardStreams,
}

fn debugger(text: &str) -> Result<Debugger> {
    Ok(match text {
        "-" | "stdio" => Debugger::StandardStreams,
        _ => Debugger::Port(
            text.parse()
                .ok()
                .context("expected a port's number, or -")?,
        ),
    })
}

/// Reads a number of bytes, such as `64M`.
fn size(text: &str) -> Result<u64> {
    let units = [(['K', 'k'], 10), (['M', 'm'], 20), (['G', 'g'], 30)];
    let suffixed = |(unit, shift)| Some((text.strip_suffix(unit)?, shift));
    let (number, shift) = units.into_iter().find_map(suffixed).unwrap_or((text, 0));
    let bytes = address(number)
        .ok()
        .and_then(|it| it.checked_mul(1 << shift));
    bytes
        .filter(|&it| it > 0)
        .context("expected a size, such as 64M")
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut base = base(args.format, args.base)?;
    if base.is_some() && !args.arguments.is_empty() {
        bail!(Usage("raw code takes no arguments".into()));
    }
    let named = (base.is_some() || args.target.isa.is_some()).then(|| args.target.load(false));
    let named = named.transpose()?;
    let name = || files::name(&args.program).display().to_string();
    let mut file = files::read(&args.program)?;
    let (loaded, image) = match (base, named) {
        (Some(_), Some(loaded)) => (loaded, None),
        (_, named) => {
            let (image, loaded) = disasm::identify(&file, named).with_context(name)?;
            (loaded, Some(image))
        }
    };
    let target = loaded.target();
    let isa = match image.filter(|_| args.target.cpu.is_none()) {
        Some(image) => args.target.change(image.isa(target).with_context(name)?)?,
        None => args.target.isa(target)?,
    };
    if let Some(base) = &mut base {
        (*base, file) = read_raw(args.format, &isa, (args.base, file)).with_context(name)?;
    }
    let mut process = load(&args, isa, &file, base).map_err(|error| match error {
        LoadError::Folder(..) => anyhow!("--dir: {error}"),
        LoadError::TooLarge(_) => anyhow!("{}: {error}; raise `--memory`", name()),
        LoadError::Setup(SetupError::NoBehaviours) => {
            anyhow!("`isagen run` cannot run {} code", isa.features().name)
        }
        LoadError::Memory(_) => anyhow!("{error}; lower `--memory`"),
        _ => anyhow!("{}: {error}", name()),
    })?;
    let limit = args.limit.unwrap_or(u64::MAX);
    let stop = match args.gdb.map(|it| debug(&mut process, it)).transpose()? {
        Some(Ending::Stopped(stop)) => stop,
        Some(Ending::Killed) => bail!("the debugger killed the program"),
        _ if args.trace => trace(&mut process, limit)?,
        _ => process.run(limit),
    };
    Ok(conclude(&args, &process, &stop).into())
}

fn load<'t>(
    args: &Args,
    isa: Isa<'t>,
    file: &[u8],
    base: Option<u64>,
) -> Result<Process<'t>, LoadError> {
    let arguments = args.arguments.iter().map(OsString::as_os_str);
    let arguments = [args.program.as_os_str()].into_iter().chain(arguments);
    let mut setup = Setup {
        arguments: arguments.map(|it| it.as_encoded_bytes().into()).collect(),
        folders: args.dir.clone(),
        memory: args.memory,
        errors: Box::new(io::stderr()),
        ..Setup::default()
    };
    setup.terminals[2] = io::stderr().is_terminal();
    if args.gdb == Some(Debugger::StandardStreams) {
        setup.output = Box::new(io::stderr());
    } else {
        (setup.input, setup.terminals[0]) = (Box::new(io::stdin()), io::stdin().is_terminal());
        (setup.output, setup.terminals[1]) = (Box::new(io::stdout()), io::stdout().is_terminal());
    }
    let mut process = match base {
        Some(base) => Process::from_raw(isa, file, base, setup)?,
        None => Process::from_elf(isa, file, setup)?,
    };
    for (option, address) in [("--entry", args.entry), ("--until", args.until)] {
        if address.is_some_and(|it| isa.cpu().wrap_address(it) != it) {
            let reason = format!("`{option}` is past the machine's last address");
            return Err(LoadError::Unsuitable(reason));
        }
    }
    let offset = |address: u64| isa.forms().cell.size(address);
    if let Some(entry) = args.entry {
        process.emulator.set_pc(offset(entry));
    }
    if args.until.is_some() {
        process.end_at(args.until.map(offset));
    }
    Ok(process)
}

fn debug(process: &mut Process<'_>, debugger: Debugger) -> Result<Ending> {
    let Debugger::Port(port) = debugger else {
        return Ok(gdb::serve(process, io::stdin(), io::stdout())?);
    };
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    let listener = listener.with_context(|| format!("cannot listen on port {port}"))?;
    show(format_args!(
        "waiting for a debugger on {}",
        listener.local_addr()?
    ));
    let (stream, _) = listener.accept()?;
    drop(listener);
    stream.set_nodelay(true)?;
    Ok(gdb::serve(process, stream.try_clone()?, stream)?)
}

/// Runs step by step, with a line on standard error for each.
fn trace(process: &mut Process<'_>, limit: u64) -> Result<Stop> {
    let lines = report::Lines::new(&process.emulator);
    while process.emulator.executed() < limit {
        // The text is read first, since the instruction may overwrite itself.
        let (line, before) = (
            lines.instruction(&process.emulator),
            process.emulator.executed(),
        );
        let step = process.step();
        let line = match &step {
            Ok(step) => line + &lines.effects(step),
            Err(_) if process.emulator.executed() > before => line,
            Err(stop) => return Ok(stop.clone()),
        };
        let written = io::stderr().write_all((line + "\n").as_bytes());
        written.context("cannot write the trace")?;
        if let Err(stop) = step {
            return Ok(stop);
        }
    }
    // No instruction runs, but the program may have reached its end.
    Ok(process.run(0))
}

/// Says what there is to say after a run, and gives the exit status.
fn conclude(args: &Args, process: &Process<'_>, stop: &Stop) -> u8 {
    let (emulator, lines) = (&process.emulator, report::Lines::new(&process.emulator));
    for number in process.unserved_calls() {
        show(format_args!(
            "warning: system call {number} is not served, and failed with ENOSYS"
        ));
    }
    let status = match (stop, process.fatal_signal()) {
        (Stop::Exited(status), _) => *status as u8,
        (_, Some(signal)) => 128 + signal,
        _ => 1,
    };
    // As in a shell, a reader that has closed its pipe is no cause for a message.
    let is_quiet = process.fatal_signal() == Some(SIGPIPE);
    if !matches!(stop, Stop::Exited(_)) && !is_quiet {
        let (instruction, registers) = (lines.instruction(emulator), lines.registers(emulator));
        show(format_args!(
            "error: at {:#x}: {stop}\n{instruction}\n{registers}",
            emulator.isa().forms().cell.count(emulator.pc())
        ));
    } else if args.registers {
        show(lines.registers(emulator));
    }
    if let Some(path) = process.refused_path().filter(|_| status != 0 && !is_quiet) {
        show(format_args!(
            "note: the program tried to open {path:?}, which no `--dir` holds"
        ));
    }
    if args.count {
        show(format_args!("{} instructions", emulator.executed()));
    }
    status
}
