//! `isagen explain`: what a line or some bytes are, field by field, or why they are nothing.

mod bytes;
mod drawing;
mod line;
mod nearest;

use std::path::Path;

use anstream::{AutoStream, ColorChoice};
use anyhow::{Result, bail};
use isagen_asm::hex;

use crate::failure::Usage;
use crate::targets::Choice;
use crate::{asm, compile, files, workbench};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Choice,
    /// Reads the input as bytes, even if it could be a line
    #[arg(long)]
    hex: bool,
    /// The address of the code
    #[arg(long, value_parser = asm::address, value_name = "ADDRESS", default_value = "0")]
    base: u64,
    /// Of a .ll file, the one function to explain
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// A line of assembly, bytes in hex in memory order, or a file of LLVM IR
    #[arg(value_name = "LINE|HEX|FILE.ll", required = true)]
    input: Vec<String>,
}

pub fn run(args: Args) -> Result<()> {
    // A line can end in `.ll` too, but has spaces.
    if let [file] = &args.input[..]
        && file.ends_with(".ll")
        && (Path::new(file).exists() || !file.contains(' '))
    {
        return compile::explain(&args.target, Path::new(file), args.function.as_deref());
    }
    if args.function.is_some() {
        bail!(Usage("`--function` goes with one .ll file".into()));
    }
    let mut description = workbench::describe(&args.target)?;
    let (isa, input) = (args.target.isa(&description)?, args.input.join(" "));
    let has_digit = input.contains(|it: char| it.is_ascii_digit());
    let mut out = String::new();
    let result = match hex::read_for(&isa, input.as_bytes()) {
        bytes if args.hex => bytes::explain(&description, isa, &bytes?, args.base, &mut out),
        // A word such as `fadd` is more likely a wrong line than bytes.
        Ok(bytes) if isa.parse(&input).is_err() && (has_digit || is_one_letter(&input)) => {
            bytes::explain(&description, isa, &bytes, args.base, &mut out)
        }
        // Input that starts as hex does was not meant for a line.
        Err(error) if isa.parse(&input).is_err() && starts_as_hex(&input) => Err(error.into()),
        _ => {
            let cpu = *isa.cpu();
            line::explain(&mut description, cpu, &input, args.base, &mut out)
        }
    };
    let mut out = out.trim_end().to_owned() + if out.is_empty() { "" } else { "\n" };
    if AutoStream::choice(&std::io::stdout()) == ColorChoice::Never {
        out = anstream::adapter::strip_str(&out).to_string();
    }
    files::print(out.as_bytes())?;
    result
}

/// Whether `text` only repeats one letter, as `ffffffff` does.
fn is_one_letter(text: &str) -> bool {
    let mut letters = text.chars().filter(char::is_ascii_alphabetic);
    letters
        .next()
        .is_some_and(|first| letters.all(|it| it == first))
}

/// Whether `text` starts with `0x`, or with a number that is no label.
fn starts_as_hex(text: &str) -> bool {
    let text = text.trim_start();
    let digits = text.bytes().take_while(u8::is_ascii_hexdigit).count();
    let is_label = digits < 4 && text[digits..].starts_with(':');
    text.starts_with(|it: char| it.is_ascii_digit()) && !is_label
}
