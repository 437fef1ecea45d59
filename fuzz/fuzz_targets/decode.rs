//! Raw bytes through each decoder and printer. Their source text has to give the same bytes.

#![no_main]

use isagen_asm::Image;
use isagen_asm::listing::{self, Format, Selection};
use isagen_fuzz::{assemble, choose, hooks, with_machine};

const BASE: u64 = 0x1000;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((isa, code)) = choose(input).filter(|it| !it.1.is_empty()) else {
        return;
    };
    let [_, _, source] = [Format::Listing, Format::Json, Format::Source].map(|format| {
        let (image, mut text) = (Image::raw(code, BASE), Vec::new());
        with_machine(isa, |it| {
            listing::write(it, &image, &Selection::default(), format, &mut text)
        })
        .unwrap();
        text
    });
    let text = String::from_utf8_lossy(&source);
    match assemble(isa, Some(BASE), &source, &mut *hooks(isa)) {
        Ok(object) => assert_eq!(object.into_image(), code, "{text}"),
        Err(error) => panic!("{error}\n{text}"),
    }
});
