//! LLVM IR through the whole back end.

#![no_main]

use isagen_backend::{Compiler, Format};
use isagen_fuzz::{choose, show, with_machine};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((isa, text)) = choose(input) else {
        return;
    };
    let format = if input[0] & 8 == 0 {
        Format::Object
    } else {
        Format::Assembly
    };
    with_machine(isa, |machine| {
        if let Ok(mut compiler) = Compiler::new(machine) {
            if isa.features().hook == "sass" {
                compiler = compiler.with_container(isagen_sass::Cubins::new(machine.isa));
            }
            compiler
                .compile(text, format)
                .err()
                .into_iter()
                .for_each(show);
        }
    });
});
