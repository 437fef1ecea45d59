//! `isagen asm`.

use std::num::ParseIntError;
use std::path::PathBuf;

use anyhow::{Result, bail};
use isagen_asm::{Assembler, MAIN_BANK, Machine, Object, Sources, hex, images};
use isagen_runtime::Isa;

use crate::failure::{Failure, Rendered, Usage, show};
use crate::{files, targets};

/// The formats of files of code.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// An ELF file: an object, or a cubin
    Elf,
    /// The raw bytes
    Bin,
    /// The raw bytes in hex, in memory order
    Hex,
    /// Intel HEX
    Ihex,
    /// Words in hex, as Verilog's $readmemh reads them
    Memh,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: targets::Choice,
    /// The ABI that the object says it follows, such as lp64 [default: by the CPU's features]
    #[arg(long)]
    abi: Option<String>,
    /// What to write [default: elf with -o, else hex]
    #[arg(short, long)]
    format: Option<Format>,
    /// The address of raw code
    #[arg(long, value_parser = address, value_name = "ADDRESS")]
    base: Option<u64>,
    /// The bank of raw code to write, where several have contents; main is the one with .text
    #[arg(long, value_name = "NAME")]
    bank: Option<String>,
    /// Where to write it; - is standard output
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// A folder where .include and .incbin also look
    #[arg(short = 'I', value_name = "FOLDER")]
    include: Vec<PathBuf>,
    /// The assembly text; - is standard input
    file: PathBuf,
}

/// Reads an address, in decimal or after `0x` in hex.
pub fn address(text: &str) -> Result<u64, ParseIntError> {
    match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => text.parse(),
    }
}

/// The address of the code in a file of `format`, unless the file gives it.
pub fn base(format: Format, base: Option<u64>) -> Result<Option<u64>> {
    if format == Format::Elf && base.is_some() {
        let message = "`--base` places raw code; add `-f bin` or `-f hex`";
        bail!(Usage(message.into()));
    }
    Ok((format != Format::Elf).then_some(base.unwrap_or(0)))
}

/// The address and the bytes of the raw code in `file`, for which the user may give a `base`.
pub fn read_raw(
    format: Format,
    isa: &Isa,
    (base, file): (Option<u64>, Vec<u8>),
) -> Result<(u64, Vec<u8>)> {
    let (own, bytes) = match format {
        Format::Elf | Format::Bin => (None, file),
        Format::Hex => (None, hex::read_for(isa, &file)?),
        Format::Ihex => images::read_ihex(isa, &file).map(|it| (Some(it.0), it.1))?,
        Format::Memh => images::read_memh(isa, &file)?,
    };
    if let Some((own, base)) = own.zip(base).filter(|it| it.0 != it.1) {
        bail!("it says that it starts at {own:#x}, not at {base:#x}; leave out `--base`");
    }
    images::check_cells(isa, &bytes)?;
    Ok((own.or(base).unwrap_or(0), bytes))
}

/// The address and the bytes of the `bank` that the user names, or else of the only one with any.
fn image(object: Object, isa: &Isa, bank: Option<&str>) -> Result<(u64, Vec<u8>)> {
    let tables = isa.target().object_tables();
    let names = tables.banks.iter().map(|it| it.name.text(tables.text));
    let known = Vec::from_iter([MAIN_BANK].into_iter().chain(names));
    let filled = object.filled_banks();
    let chosen = match (bank, &filled[..]) {
        (Some(bank), _) if known.contains(&bank) => bank,
        (Some(bank), _) => bail!(Usage(format!(
            "--bank: `{bank}` is none of {}",
            known.join(", ")
        ))),
        (None, []) => MAIN_BANK,
        (None, [only]) => only,
        (None, _) => bail!(
            "the banks {} all have contents; choose one with `--bank`",
            filled.join(", ")
        ),
    };
    Ok(object.into_bank(chosen))
}

/// An assembler of raw code at `base`, or else of an object.
pub fn assembler(machine: Machine, base: Option<u64>) -> Assembler {
    match base {
        Some(base) => Assembler::at(machine, base),
        None => Assembler::new(machine),
    }
}

/// The assembler's messages, in colour, which [`show`] takes out where it is not wanted.
fn rendered(error: isagen_asm::Error) -> Failure {
    let messages = error.diagnostics().iter().map(|it| it.render(true));
    Rendered(messages.collect::<Vec<_>>().join("\n\n"))
}

pub fn run(args: Args) -> Result<()> {
    let usual = args.output.as_ref().map_or(Format::Hex, |_| Format::Elf);
    let format = args.format.unwrap_or(usual);
    let base = base(format, args.base)?;
    if base.is_none() && args.bank.is_some() {
        bail!(Usage(
            "`--bank` chooses raw code; add `-f bin` or `-f hex`".into()
        ));
    }
    let loaded = args.target.load(false)?;
    let isa = args.target.isa(loaded.target())?;
    let text = files::read_large(&args.file)?;

    let (mut sources, mut hooks) = (Sources::default(), targets::hooks(loaded.target()));
    sources.search = args.include;
    let object = targets::with_machine(isa, |machine| {
        let mut asm = assembler(machine, base);
        if let Some(abi) = &args.abi {
            let chosen = asm.set_abi(abi);
            chosen.map_err(|error| Usage(format!("--abi: {error}")))?;
        }
        let name = files::name(&args.file);
        Ok(crate::progress::during("assembling", |_| {
            sources.assemble_held(asm, name, text, &mut *hooks)
        }))
    })?;
    for warning in &sources.warnings {
        show(warning.render(true) + "\n");
    }
    let object = object.map_err(rendered)?;

    let bytes = match format {
        Format::Elf => hooks
            .container(&object)
            .unwrap_or_else(|| object.to_elf())
            .map_err(rendered)?,
        _ => {
            let (base, bytes) = image(object, &isa, args.bank.as_deref())?;
            match format {
                Format::Hex => hex::lines(&bytes),
                Format::Ihex => images::ihex(&isa, base, &bytes).map_err(rendered)?,
                Format::Memh => images::memh(&isa, base, &bytes).map_err(rendered)?,
                _ => bytes,
            }
        }
    };
    let inputs = [&[args.file], sources.included(), &loaded.inputs()].concat();
    files::write(args.output.as_deref(), &inputs, &bytes)
}
