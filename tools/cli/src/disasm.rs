//! `isagen disasm`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use isagen_asm::Image;
use isagen_asm::listing::{self, Selection};
use isagen_runtime::Isa;

use crate::asm::{Format, address, base, read_raw};
use crate::failure::Usage;
use crate::targets::{self, BUILT_IN, Loaded};
use crate::{files, progress};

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
    let mut base = base(args.format, args.base)?;
    if matches!((args.start, args.stop), (Some(start), Some(stop)) if start >= stop) {
        bail!(Usage("`--stop` has to be above `--start`".into()));
    }
    let is_named = base.is_some() || args.target.isa.is_some();
    let named = is_named.then(|| args.target.load(false)).transpose()?;
    let name = || files::name(&args.file).display().to_string();
    let mut file = files::read_at_most(&args.file, u64::MAX)?;
    if let (Some(base), Some(loaded)) = (&mut base, &named) {
        let isa = args.target.isa(loaded.target())?;
        (*base, file) = read_raw(args.format, &isa, (args.base, file)).with_context(name)?;
    }
    let (image, loaded) = match (base, named) {
        (Some(base), Some(loaded)) => (Image::raw(&file, base), loaded),
        (_, named) => identify(&file, named)
            .map_err(|it| advice(&file, it))
            .with_context(name)?,
    };
    let target = loaded.target();
    let isa = match args.target.cpu {
        Some(_) => args.target.isa(target)?,
        None => args.target.change(image.isa(target).with_context(name)?)?,
    };

    // The options also have the last word over a CPU that the file names for some of its code.
    let choose = |named| match (&args.target.cpu, args.target.change(Isa::on(target, named))) {
        (None, Ok(changed)) => *changed.cpu(),
        _ => *isa.cpu(),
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
                let own = is_whole_source.then(|| targets::hooks(target).source(&file, out));
                let list =
                    || listing::write_with(machine, &choose, &image, &selection, format, out);
                own.flatten().unwrap_or_else(list).with_context(name)
            })
        })
    };
    // A listing on standard output shows its own progress, and a spinner would draw over it.
    match &args.output {
        Some(path) if path.as_os_str() != "-" => progress::during("disassembling", |_| write()),
        _ => write(),
    }
}

/// Reads an ELF file, and finds its target unless one is `named`.
pub fn identify(file: &[u8], named: Option<Loaded>) -> Result<(Image<'_>, Loaded)> {
    let image = Image::parse(file)?;
    let machine = image.machine.unwrap_or(0);
    let built_in = BUILT_IN.iter().find(|it| image.is_for(it.1));
    let Some(loaded) = named.or(built_in.map(|it| Loaded::BuiltIn(it.1))) else {
        bail!("no built-in target is ELF machine {machine}; name a description with `--isa`");
    };
    // A description that says nothing about ELF is taken at its user's word.
    if !image.is_for(loaded.target()) && loaded.target().object_tables().machine != 0 {
        bail!("its code is for ELF machine {machine}, not for the target named");
    }
    Ok((image, loaded))
}

/// What a built-in target knows to do with a `file` that cannot be read, or else `error`.
fn advice(file: &[u8], error: anyhow::Error) -> anyhow::Error {
    let advice = (BUILT_IN.iter()).find_map(|it| targets::hooks(it.1).advice(file));
    advice.map_or(error, anyhow::Error::msg)
}
