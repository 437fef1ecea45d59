//! Descriptions through the generator, and the tables of those that pass through the engines.

#![no_main]

use isagen_asm::listing::{self, Format, Selection};
use isagen_asm::{Image, NoHooks};
use isagen_fuzz::{assemble, show};
use isagen_gen::{Description, Options};
use isagen_runtime::{Isa, Target};

libfuzzer_sys::fuzz_target!(|text: &str| {
    // The fuzzer is not to read the machine's files.
    if text
        .split("include")
        .skip(1)
        .any(|rest| !rest.starts_with(" <"))
    {
        return;
    }
    let options = Options {
        select: text.contains("select"),
        ..Options::default()
    };
    let description = match Description::parse("input.isa", text, &options) {
        Ok(description) => description,
        Err(failure) => return show(failure),
    };
    show(description.to_rust_file());
    let isa = Isa::<dyn Target>::new(&description, "");
    if let Some(isa) = isa.ok().filter(|it| it.features().hook.is_empty()) {
        // The description's own last bytes serve as code.
        let code = &text.as_bytes()[text.len().saturating_sub(64)..];
        let (image, mut source) = (Image::raw(code, 0), Vec::new());
        let written = listing::write(
            isa,
            &image,
            &Selection::default(),
            Format::Source,
            &mut source,
        );
        let again = written.and_then(|()| assemble(isa, Some(0), &source, &mut NoHooks));
        again.err().into_iter().for_each(show);
    }
});
