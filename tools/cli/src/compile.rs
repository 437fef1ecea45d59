//! `isagen compile`, and `isagen explain` for a module of LLVM IR.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use isagen_backend::{Compiler, Times};

use crate::failure::{Usage, show};
use crate::{files, progress, targets};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// A relocatable object
    Elf,
    /// Assembly text
    Asm,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: targets::Choice,
    /// What to write [default: elf with -o, else asm]
    #[arg(short, long)]
    format: Option<Format>,
    /// Where to write it; - is standard output
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Show how long each stage took
    #[arg(long)]
    times: bool,
    /// LLVM IR as text; - is standard input
    file: PathBuf,
}

/// Runs `work` on the text of `file`, and writes what it gives to `output`.
fn with_compiler(
    target: &targets::Choice,
    file: &Path,
    output: Option<&Path>,
    work: impl FnOnce(&mut Compiler, &[u8]) -> Result<Vec<u8>, isagen_backend::Error>,
) -> Result<()> {
    let loaded = target.load(true)?;
    let bytes = targets::with_machine(target.isa(loaded.target())?, |machine| {
        let compiler = targets::compiler(machine);
        let mut compiler =
            compiler.map_err(|why| Usage(format!("cannot compile for this target: {why}")))?;
        work(&mut compiler, &files::read(file)?)
            .map_err(|error| anyhow!("{}:{error}", files::name(file).display()))
    })?;
    let mut inputs = loaded.inputs();
    inputs.push(file.into());
    files::write(output, &inputs, &bytes)
}

pub fn run(args: Args) -> Result<()> {
    let format = match (args.format, &args.output) {
        (Some(Format::Elf), _) | (None, Some(_)) => isagen_backend::Format::Object,
        _ => isagen_backend::Format::Assembly,
    };
    with_compiler(
        &args.target,
        &args.file,
        args.output.as_deref(),
        |compiler, source| {
            let bytes = progress::during("compiling", |_| compiler.compile(source, format))?;
            let Times {
                read,
                select,
                allocate,
                emit,
            } = compiler.times();
            let stages = [
                ("read", read),
                ("select", select),
                ("allocate", allocate),
                ("emit", emit),
            ];
            for (stage, time) in stages.into_iter().filter(|_| args.times) {
                show(format_args!("{stage:8} {:.4} s", time.as_secs_f64()));
            }
            Ok(bytes)
        },
    )
}

/// Shows which rule covers each line of one function of `file`, or of all.
pub fn explain(target: &targets::Choice, file: &Path, function: Option<&str>) -> Result<()> {
    with_compiler(target, file, None, |compiler, source| {
        let functions =
            compiler.explain(source, function.map(|name| name.trim_start_matches('@')))?;
        let texts: Vec<_> = functions.iter().map(ToString::to_string).collect();
        Ok(texts.join("\n").into())
    })
}
