//! What differs between targets' files comes from keys of the description.

use isagen_asm::listing::{self, Format, Selection};
use isagen_asm::{Assembler, Image, Machine, assemble};
use isagen_gen::{Description, Options};
use isagen_hexagon::{Hexagon, Rules};
use isagen_runtime::{Isa, Target};

/// The sections of zeros that three variables go to under these `keys`, or the generator's message.
fn sections_of_zeros(keys: &str) -> Result<Vec<String>, String> {
    let text = format!(
        "isa toy {{ word = 8 }}\nelf {{ machine = 0x7777, {keys} }}\n\
         inst NOP {{ syntax \"nop\", bits 0000 0000 }}"
    );
    let toy = Description::parse("toy.isa", &text, &Options::default())
        .map_err(|failure| failure.report.diagnostics()[0].message.clone())?;
    let asm = Assembler::new(Isa::new(&toy as &dyn Target, "").unwrap());
    let object = assemble(
        asm,
        ".lcomm a, 4, 4, 2\n.lcomm b, 4, 4, 4\n.lcomm c, 16, 4, 4",
    )
    .unwrap();
    let headers = object.sections.into_iter().map(|it| it.header);
    let names = headers.filter(|it| it.is_zeros()).map(|it| it.name);
    Ok(names.map(|it| String::from_utf8(it).unwrap()).collect())
}

#[test]
fn the_description_names_the_section_of_small_variables() {
    let named = sections_of_zeros("small_data = 8, small_data_section = \".near{access}\"");
    assert_eq!(named.unwrap(), [".near2", ".near4", ".bss"]);
    assert_eq!(
        sections_of_zeros("small_data = 8").unwrap(),
        [".sbss", ".bss"]
    );
    assert_eq!(sections_of_zeros("small_data = 0").unwrap(), [".bss"]);
}

#[test]
fn a_wrong_or_useless_section_of_small_variables_is_refused() {
    let misspelt = sections_of_zeros("small_data = 8, small_data_section = \".near{size}\"");
    assert!(misspelt.unwrap_err().contains("`{access}`"));
    let useless = sections_of_zeros("small_data_section = \".near\"");
    assert!(useless.unwrap_err().contains("no variable is small data"));
}

#[test]
fn source_text_turns_on_the_features_that_were_assumed() {
    let object = |isa: Isa, text: &[u8]| {
        let rules = Rules::new(isa).unwrap();
        let packet_hook = Some(&rules as _);
        assemble(Assembler::new(Machine { isa, packet_hook }), text).unwrap()
    };
    let plain = Isa::new(&Hexagon, "hexagonv68").unwrap().erased();
    let first = object(
        plain.with_features("+hvx").unwrap(),
        b"v0.w = vadd(v1.w,v2.w)",
    );
    let file = first.to_elf().unwrap();
    let (image, mut source) = (Image::parse(&file).unwrap(), Vec::new());
    let isa = image.isa(&Hexagon).unwrap();
    let rules = Rules::new(isa).unwrap();
    let packet_hook = Some(&rules as _);
    let (machine, all) = (Machine { isa, packet_hook }, Selection::default());
    listing::write(machine, &image, &all, Format::Source, &mut source).unwrap();
    assert!(String::from_utf8_lossy(&source).contains("vadd"));
    assert_eq!(
        object(plain, &source).sections[0].data,
        first.sections[0].data
    );
}
