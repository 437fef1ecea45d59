use std::fs;
use std::path::{Path, PathBuf};

use isagen_gen::syntax::source::Shipped;
use isagen_gen::{Description, Options};

use super::tokens::{self, Kind};

fn format(text: &str) -> String {
    super::format(Path::new("test.isa"), text).unwrap()
}

const UNTIDY: &str = r#"

isa toy{word=16,comment="//"}   // the header


registers R : 16 = r0..r3,
r4..r7 {

also sp=r7
}
class small=signed 3
class tiny_one  =  unsigned 2 where value!=0
group {
  syntax   "$op {out d: R},  {s: R}"
  bits 0000 oooo  --ss sddd
  where d!=s&&
  d!=-1+1

  /// Copies.
  inst MOVE{op="move",o=1,effects}// first
  // Between rows.
  inst OR {op = "or" , o = 12,effects} // second

}"#;

const TIDY: &str = r#"isa toy { word = 16, comment = "//" } // the header

registers R: 16 = r0..r3,
    r4..r7 {
    also sp = r7
}
class small    = signed 3
class tiny_one = unsigned 2 where value != 0
group {
    syntax "$op {out d: R},  {s: R}"
    bits   0000 oooo  --ss sddd
    where d != s &&
        d != -1 + 1

    /// Copies.
    inst MOVE { op = "move", o = 1,  effects } // first
    // Between rows.
    inst OR   { op = "or",   o = 12, effects } // second
}
"#;

#[test]
fn rows_align_and_comments_strings_and_pictures_stay() {
    assert_eq!(format(UNTIDY), TIDY);
    assert_eq!(format(TIDY), TIDY);
}

#[test]
fn line_endings_stay_and_a_byte_order_mark_goes() {
    let windows = format!("\u{feff}{}", UNTIDY.replace('\n', "\r\n"));
    assert_eq!(format(&windows), TIDY.replace('\n', "\r\n"));
}

#[test]
fn a_split_field_and_a_string_inside_a_template_stay_whole() {
    let text = "inst A { syntax \"a{z: Z = \"//\"}\", i @31,7,25..30, @0 = 1 }\n";
    assert_eq!(format(text), text);
}

#[test]
fn a_file_of_nothing_stays_empty() {
    assert_eq!(format(" \n\n"), "");
}

#[test]
fn a_syntax_error_is_refused_with_its_place() {
    let error = super::format(Path::new("test.isa"), "feature a\ninst {").unwrap_err();
    assert!(error.to_string().contains("test.isa:2:"), "{error}");
}

/// `text` with other indentation and wider gaps.
fn disarranged(text: &str) -> String {
    let mut out = String::new();
    for token_line in tokens::split(text) {
        for token in token_line {
            let gap = token.spaced || token.kind == Kind::Operator;
            out += ["", " ", "\t ", "   "][usize::from(gap) * (1 + out.len() % 3)];
            out += token.text;
        }
        out += " \n";
    }
    out
}

#[test]
fn shipped_descriptions_format_alike_however_spaced_and_give_the_same_tables() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../descriptions");
    let tables = |description: &Description| description.to_rust_file().to_string();
    for folder in fs::read_dir(root).unwrap() {
        let folder = folder.unwrap().path();
        let name = PathBuf::from(folder.file_name().unwrap()).with_extension("isa");
        let original = Description::load(folder.join(&name), &Options::default()).unwrap();
        let copy = tempfile::tempdir().unwrap();
        for file in &original.sources.files {
            if let Some((_, Shipped::Embedded(_))) = file.location.shipped {
                continue;
            }
            let formatted = format(&disarranged(&file.text));
            assert_eq!(formatted, format(&file.text), "{}", file.shown);
            assert_eq!(formatted, format(&formatted), "{}", file.shown);
            let path = copy
                .path()
                .join(file.location.path.strip_prefix(&folder).unwrap());
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, formatted).unwrap();
        }
        let formatted = Description::load(copy.path().join(&name), &Options::default()).unwrap();
        assert!(tables(&original) == tables(&formatted), "{name:?}");
    }
}
