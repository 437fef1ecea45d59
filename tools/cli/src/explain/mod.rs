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
    let result = match read_bytes(&input, isa.forms().big_endian) {
        bytes if args.hex => bytes::explain(&description, isa, &bytes?, args.base, &mut out),
        // A word such as `fadd` is more likely a wrong line than bytes.
        Ok(bytes) if isa.parse(&input).is_err() && (has_digit || is_one_letter(&input)) => {
            bytes::explain(&description, isa, &bytes, args.base, &mut out)
        }
        _ => {
            let cpu = *isa.cpu();
            line::explain(&mut description, cpu, &input, args.base, &mut out)
        }
    };
    let mut out = out.trim_end().to_owned() + if out.is_empty() { "" } else { "\n" };
    if AutoStream::choice(&std::io::stdout()) == ColorChoice::Never {
        out = anstream::adapter::strip_str(&out).to_string();
    }
    files::write(None, &[""; 0], out.as_bytes())?;
    result
}

/// Bytes in memory order, or one number after `0x`, which is a whole word.
fn read_bytes(text: &str, big_endian: bool) -> isagen_asm::Result<Vec<u8>> {
    let mut bytes = hex::read(text.as_bytes())?;
    let digits = text.trim().strip_prefix("0x");
    if !big_endian && digits.is_some_and(|it| it.bytes().all(|digit| digit.is_ascii_hexdigit())) {
        bytes.reverse();
    }
    Ok(bytes)
}

/// Whether `text` only repeats one letter, as `ffffffff` does.
fn is_one_letter(text: &str) -> bool {
    let mut letters = text.chars().filter(char::is_ascii_alphabetic);
    letters
        .next()
        .is_some_and(|first| letters.all(|it| it == first))
}
