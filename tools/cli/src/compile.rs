//! `isagen compile`, and `isagen explain` for a module of LLVM IR.

use std::path::{Path, PathBuf};

use anyhow::Result;
use isagen_backend::{Compiler, Error, Module, RequestedCpu};
use isagen_runtime::Isa;

use crate::failure::{Usage, located, show};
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
    /// Check each function's allocation of registers symbolically
    #[arg(long)]
    verify: bool,
    /// LLVM IR as text; - is standard input
    file: PathBuf,
}

/// Runs `work` on the module in `file`, and writes what it gives to `output`. The CPU is that of
/// `--cpu`, or else the one that the module asks for.
fn with_compiler(
    target: &targets::Choice,
    file: &Path,
    output: Option<&Path>,
    work: impl FnOnce(&mut Compiler, Module) -> Result<Vec<u8>, Error>,
) -> Result<()> {
    let (loaded, name) = (target.load(true)?, files::name(file));
    let isa = target.isa(loaded.target())?;
    let bytes = targets::with_machine(isa, |machine| {
        let compiler = targets::compiler(machine);
        let mut compiler =
            compiler.map_err(|why| Usage(format!("cannot compile for this target: {why}")))?;
        let source = files::read_large(file)?;
        let source = source.as_ref();
        let at = |message, place| located(message, name, source, place);
        let located = |error: Error| at(error.message, [error.line, error.column]);
        let module = compiler.read(source).map_err(located)?;
        let requested = target.cpu.is_none().then(|| module.cpu());
        if let Some(RequestedCpu { cpu, line }) = requested.transpose().map_err(located)?.flatten()
            && let requested = target.change(Isa::on(isa.target(), cpu))?
            && requested.cpu() != isa.cpu()
        {
            return targets::with_machine(requested, |machine| {
                let mut compiler = targets::compiler(machine).map_err(|why| {
                    let features =
                        Vec::from_iter(isa.features().enabled(requested.cpu())).join(", ");
                    let fault = format!("cannot compile for the module's CPU ({features}): {why}");
                    at(fault + "; `--cpu` chooses another", [line, 1])
                })?;
                work(&mut compiler, module).map_err(located)
            });
        }
        work(&mut compiler, module).map_err(located)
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
    let compile = |compiler: &mut Compiler, module: Module| {
        compiler.set_verification(args.verify);
        let bytes = progress::during("compiling", |_| compiler.compile_module(module, format))?;
        let times = compiler.times();
        let stages = [
            ("read", times.read),
            ("select", times.select),
            ("allocate", times.allocate),
            ("emit", times.emit),
        ];
        for (stage, time) in stages.into_iter().filter(|_| args.times) {
            show(format_args!("{stage:8} {:.4} s", time.as_secs_f64()));
        }
        Ok(bytes)
    };
    with_compiler(&args.target, &args.file, args.output.as_deref(), compile)
}

/// Shows which rule covers each line of one function of `file`, or of all.
pub fn explain(target: &targets::Choice, file: &Path, function: Option<&str>) -> Result<()> {
    with_compiler(target, file, None, |compiler, module| {
        let functions =
            compiler.explain_module(module, function.map(|name| name.trim_start_matches('@')))?;
        let texts: Vec<_> = functions.iter().map(ToString::to_string).collect();
        Ok(texts.join("\n").into())
    })
}
