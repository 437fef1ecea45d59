//! ELF objects and cubins: their listings, their source text, and that text assembled again.

#![no_main]

use isagen_asm::Image;
use isagen_asm::listing::{self, Format, Selection};
use isagen_fuzz::{CPUS, elf, hooks, show, with_machine};

fn run(file: &[u8]) -> isagen_asm::Result<()> {
    let image = Image::parse(file)?;
    let Some((target, _)) = CPUS.iter().find(|it| image.is_for(it.0)) else {
        return Ok(());
    };
    let isa = image.isa(*target)?;
    let write = |format, out: &mut Vec<u8>| {
        with_machine(isa, |it| {
            listing::write(it, &image, &Selection::default(), format, out)
        })
    };
    for format in [Format::Listing, Format::Json] {
        write(format, &mut Vec::new())
            .err()
            .into_iter()
            .for_each(show);
    }
    let mut source = Vec::new();
    let own = hooks(isa).source(file, &mut source);
    own.unwrap_or_else(|| write(Format::Source, &mut source))?;
    elf(isa, &source).map(drop)
}

libfuzzer_sys::fuzz_target!(|file: &[u8]| run(file).err().into_iter().for_each(show));
