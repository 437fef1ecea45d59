//! Runs a description's `example`s through the assembler.

use isagen_asm::hex;
use isagen_gen::Description;
use isagen_gen::syntax::diagnostic::Report;
use isagen_runtime::Isa;

use crate::workbench::{assemble, spaced_hex};

pub fn check(description: &Description, report: &mut Report) {
    for example in &description.model.examples {
        let cpu = example.cpu.clone().unwrap_or_default();
        let Ok(isa) = Isa::new(description as _, &cpu.text) else {
            let known = description.model.features.cpus.keys().map(String::as_str);
            report.unknown(cpu.place, "CPU", &cpu.text, known);
            continue;
        };
        let Ok(expected) = hex::read(example.bytes.text.as_bytes()) else {
            let error = report.error(example.bytes.place, "these are not bytes in hex");
            error.hint("write two digits for each byte, in memory order: \"13 05 15 00\"");
            continue;
        };
        match assemble(isa, &example.line.text, 0) {
            Ok(bytes) if bytes == expected => {}
            Ok(bytes) => {
                let message = format!("this example assembles to `{}`", spaced_hex(&bytes));
                let hint = match bytes.iter().eq(expected.iter().rev()) {
                    true => "the bytes are reversed: write them in memory order, or check `endian`",
                    false => "`isagen explain` shows the fields of the line, and of these bytes",
                };
                report.error(example.bytes.place, message).hint(hint);
            }
            Err(error) => {
                let message = format!("this example does not assemble: {error}");
                let hint = "`isagen explain` shows the nearest forms";
                report.error(example.line.place, message).hint(hint);
            }
        }
    }
}
