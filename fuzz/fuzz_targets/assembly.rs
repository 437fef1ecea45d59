//! Assembly text for each built-in target, to an ELF file or to raw code.

#![no_main]

use isagen_fuzz::{assemble, choose, elf, hooks, mentions, show};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // The fuzzer is not to read the machine's files.
    let reads_files = |text| mentions(text, "include") || mentions(text, "incbin");
    let Some((isa, text)) = choose(input).filter(|it| !reads_files(it.1)) else {
        return;
    };
    let bytes = match input[0] & 8 {
        0 => elf(isa, text),
        _ => assemble(isa, Some(0x1000), text, &mut *hooks(isa)).map(|it| it.into_image()),
    };
    bytes.err().into_iter().for_each(show);
});
