//! `isagen disasm`.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail};
use isagen_asm::listing::{self, Selection};
use isagen_asm::{Image, hex};
use isagen_runtime::Isa;

use crate::asm::{Format, address, base};
use crate::failure::Usage;
use crate::files;
use crate::targets::{self, BUILT_IN, Loaded};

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
    /// Writes text that `isagen asm` turns back into the same bytes
    #[arg(long)]
    source: bool,
    /// Writes the listing as JSON
    #[arg(long, conflicts_with = "source")]
    json: bool,
    /// Only this function
    #[arg(long, value_name = "NAME")]
    symbol: Option<String>,
    /// Only from this address on
    #[arg(long, value_parser = address, value_name = "ADDRESS")]
    start: Option<u64>,
    /// Only below this address
    #[arg(long, value_parser = address, value_name = "ADDRESS")]
    stop: Option<u64>,
    /// Where to write; - is standard output
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// The code; - is standard input
    file: PathBuf,
}

pub fn run(args: Args) -> Result<()> {
    let base = base(args.format, args.base)?;
    if args
        .start
        .zip(args.stop)
        .is_some_and(|(start, stop)| start >= stop)
    {
        bail!(Usage("`--stop` has to be above `--start`".into()));
    }
    let named = (base.is_some() || args.target.isa.is_some())
        .then(|| args.target.load(false))
        .transpose()?;
    let name = || files::name(&args.file).display().to_string();
    let mut file = files::read_at_most(&args.file, u64::MAX)?;
    if let (Format::Hex, Some(loaded)) = (args.format, &named) {
        file = hex::read_for(&args.target.isa(loaded.target())?, &file).with_context(name)?;
    }
    let (image, loaded) = match (base, named) {
        (Some(base), Some(loaded)) => (Image::raw(&file, base), loaded),
        (_, named) => identify(&file, named).with_context(name)?,
    };
    let target = loaded.target();
    let isa = match args.target.cpu {
        Some(_) => args.target.isa(target)?,
        None => args.target.change(image.isa(target).with_context(name)?)?,
    };

    // The options also have the last word over a CPU that the file names for some of its code.
    let choose = |named| match args.target.cpu {
        Some(_) => *isa.cpu(),
        None => *args
            .target
            .change(Isa::on(target, named))
            .unwrap_or(isa)
            .cpu(),
    };
    let format = match (args.source, args.json) {
        (true, _) => listing::Format::Source,
        (_, true) => listing::Format::Json,
        _ => listing::Format::Listing,
    };
    let selection = Selection {
        symbol: args.symbol.clone(),
        start: args.start,
        stop: args.stop,
    };
    let is_whole_source = args.source && base.is_none() && selection == Selection::default();
    let inputs = [std::slice::from_ref(&args.file), &loaded.inputs()].concat();
    let write = || {
        files::write_with(args.output.as_deref(), &inputs, |out| {
            targets::with_machine(isa, |machine| {
                let own = is_whole_source
                    .then(|| targets::hooks(target).source(&file, out))
                    .flatten();
                let list =
                    || listing::write_with(machine, &choose, &image, &selection, format, out);
                own.unwrap_or_else(list).with_context(name)
            })
        })
    };
    // A listing on standard output shows its own progress, and a spinner would draw over it.
    match args
        .output
        .as_ref()
        .is_some_and(|path| path.as_os_str() != "-")
    {
        true => crate::progress::during("disassembling", |_| write()),
        false => write(),
    }
}

/// Reads an ELF file, and finds its target unless one is `named`.
pub fn identify(file: &[u8], named: Option<Loaded>) -> Result<(Image<'_>, Loaded)> {
    let advised = |error: anyhow::Error| {
        let advice = BUILT_IN
            .iter()
            .find_map(|it| targets::hooks(it.1).advice(file));
        advice.map_or(error, |advice| anyhow!(advice))
    };
    let image = Image::parse(file).map_err(|error| advised(error.into()))?;
    let machine = image.machine.unwrap_or(0);
    let built_in = || {
        BUILT_IN
            .iter()
            .find(|it| image.is_for(it.1))
            .map(|it| Loaded::BuiltIn(it.1))
    };
    match named.or_else(built_in) {
        // A description that says nothing about ELF is taken at its user's word.
        Some(loaded)
            if image.is_for(loaded.target()) || loaded.target().object_tables().machine == 0 =>
        {
            Ok((image, loaded))
        }
        Some(_) => Err(advised(anyhow!(
            "its code is for ELF machine {machine}, not for the target named"
        ))),
        None => Err(advised(anyhow!(
            "no built-in target is ELF machine {machine}; name a description with `--isa`"
        ))),
    }
}
