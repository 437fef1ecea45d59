//! What differs between targets' files comes from keys of the description.

use isagen_asm::listing::{self, Format, Selection};
use isagen_asm::{Assembler, Image, Machine, Object, SectionHeader, assemble};
use isagen_gen::{Description, Options};
use isagen_hexagon::{Hexagon, Rules};
use isagen_runtime::{Isa, Target};

/// A small description with these `records`, or the generator's first message.
fn toy(records: &str) -> Result<Description, String> {
    let text = format!(
        "isa toy {{ word = 8, cpu = core }}\nfeature fast\nfeature wide\ncpu core = fast\n\
         inst NOP {{ syntax \"nop\", bits 0000 0000 }}\n{records}"
    );
    Description::parse("toy.isa", &text, &Options::default())
        .map_err(|failure| failure.report.diagnostics()[0].message.clone())
}

fn object(toy: &Description, text: &str) -> Object {
    let isa = Isa::new(toy as &dyn Target, "").unwrap();
    assemble(Assembler::new(isa), text).unwrap()
}

/// The sections of zeros that three variables go to under these `keys` of the `elf` record.
fn sections_of_zeros(keys: &str) -> Result<Vec<String>, String> {
    let toy = toy(&format!("elf {{ machine = 0x7777, {keys} }}"))?;
    let text = ".lcomm a, 4, 4, 2\n.lcomm b, 4, 4, 4\n.lcomm c, 16, 4, 4";
    let headers = object(&toy, text).sections.into_iter().map(|it| it.header);
    let names = headers.filter(|it| it.is_zeros()).map(|it| it.name);
    Ok(names.map(|it| String::from_utf8(it).unwrap()).collect())
}

#[test]
fn the_description_names_its_own_sections() {
    let toy = toy("elf_section near { like = bss }").unwrap();
    let text = ".section .near\n.section .near.x, \"a\"\n.section .nearly\n.section .sbss";
    let headers = object(&toy, text).sections.into_iter().skip(1);
    let found = Vec::from_iter(headers.map(|it| (it.header.is_zeros(), it.header.flags)));
    let (read, write) = (SectionHeader::ALLOC, SectionHeader::WRITE);
    assert_eq!(
        found,
        [(true, read | write), (true, read), (false, 0), (false, 0)]
    );
}

#[test]
fn a_description_that_names_no_sections_has_the_usual_small_ones() {
    let file = object(&toy("").unwrap(), ".section .sdata\n.section .sbss");
    let headers = file.sections[1..].iter().map(|it| &it.header);
    let found = Vec::from_iter(headers.map(|it| (it.is_zeros(), it.flags)));
    let flags = SectionHeader::ALLOC | SectionHeader::WRITE;
    assert_eq!(found, [(false, flags), (true, flags)]);
}

const ELF: &str = "elf { machine = 0x7777, attributes = \".toy.attributes\", vendor = \"toy\" }";

#[test]
fn the_description_says_how_versions_are_written() {
    let records = |keys: &str| {
        toy(&format!(
            "{ELF}\nelf_attribute arch {{ tag = 5, cpu, bases = {{ core = fast }}, {keys} }}\n\
             elf_extension wide {{ version = \"1v2\" }}"
        ))
    };
    let toy = records("separator = \"v\"").unwrap();
    let file = object(&toy, ".attribute arch, \"core_wide_x3v4\"");
    assert!(file.sections[1].data.ends_with(b"corewide1v2_x3v4\0"));
    let fault = |keys| records(keys).err().unwrap();
    assert!(fault("separator = \"p\"").contains("a major and a minor version"));
    assert!(fault("separator = \"vv\"").contains("a small letter"));
    assert!(fault("order = wide").contains("has no `separator`"));
}

#[test]
fn versions_are_skipped_in_an_attribute_that_is_no_isa_string() {
    let toy = toy(&format!("{ELF}\nelf_attribute arch {{ tag = 5, cpu }}")).unwrap();
    let file = object(&toy, ".attribute arch, \"core2p1_wide1p0\"");
    let file = file.to_elf().unwrap();
    let isa = Image::parse(&file).unwrap().isa(&toy).unwrap();
    assert!(isa.features().enabled(isa.cpu()).any(|it| it == "wide"));
}

#[test]
fn source_text_keeps_a_file_name_that_is_not_ascii() {
    let (isa, mut source) = (super::riscv(), Vec::new());
    let first = assemble(Assembler::new(isa), ".file \"über.c\"").unwrap();
    let (file, all) = (first.to_elf().unwrap(), Selection::default());
    let image = Image::parse(&file).unwrap();
    listing::write(isa, &image, &all, Format::Source, &mut source).unwrap();
    let second = assemble(Assembler::new(isa), source).unwrap();
    assert_eq!(second.symbols[0].name, "über.c".as_bytes());
}

#[test]
fn the_description_names_the_section_of_small_variables() {
    let named = sections_of_zeros("small_data = 8, small_data_section = \".near{access}\"");
    assert_eq!(named.unwrap(), [".near2", ".near4", ".bss"]);
    assert_eq!(
        sections_of_zeros("small_data = 8").unwrap(),
        [".sbss.2", ".sbss.4", ".bss"]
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

#[test]
fn a_refusal_keeps_an_instruction_out_of_source_text_but_not_out_of_listings() {
    let records = "attribute risky\nrefusal risky { message = \"too far\" }\n\
                   inst HOP { syntax \"hop {n: u4}\", bits 0001 nnnn, risky = n > 9 }\n\
                   alias LEAP { syntax \"leap\", means HOP(15) }";
    let toy = toy(records).unwrap();
    let isa = Isa::new(&toy as &dyn Target, "").unwrap();
    assert_eq!(object(&toy, "hop 9").sections[0].data, [0x19]);
    for line in ["hop 10", "leap"] {
        let error = assemble(Assembler::new(isa), line).unwrap_err();
        assert_eq!(error.diagnostics()[0].message, "too far");
    }
    let decoded = isa.decode_all(&[0x1a], 0).next().unwrap().unwrap();
    assert_eq!(decoded.to_string(), "hop 10");
}

#[test]
fn records_that_name_nothing_or_contradict_themselves_are_refused() {
    for (records, message) in [
        (
            "refusal odd { message = \"no\" }",
            "unknown attribute `odd`",
        ),
        (
            "directive mark { relocation = R_NONE }",
            "unknown relocation `R_NONE`",
        ),
        (
            "modifier at \"@{x}\"\nliteral at { size = 4, pooled, section = \".lit\" }",
            "no `section` beside `pooled`",
        ),
        (
            "class page = signed 8 scale 2 relative aligned 4",
            "a `scale` of that size",
        ),
    ] {
        let error = toy(records).unwrap_err();
        assert!(error.contains(message), "{error}");
    }
}
