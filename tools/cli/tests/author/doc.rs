use std::fs;

use crate::{Desk, shipped};

const DOC: [&str; 5] = ["doc", "--isa", "toy.isa", "-o", "site"];

#[test]
fn a_page_has_its_form_and_every_link_leads_somewhere() {
    let desk = Desk::with("");
    desk.run(&DOC).expect(0, &[]);
    let page = desk.read("site/inst/INC.html");
    for text in [
        "Adds one.",
        "1 0 1 0 0 0",
        "inc r1",
        ">a1<",
        "INC_R",
        "read and written",
        "toy.isa:5",
    ] {
        assert!(page.contains(text), "no {text:?} in {page}");
    }
    let list = desk.read("site/.isagen-doc");
    for path in list.lines().map(|it| format!("site/{it}")) {
        for rest in desk.read(&path).split("href=\"").skip(1) {
            let href = rest.split('"').next().unwrap();
            let (file, id) = href.split_once('#').unwrap_or((href, ""));
            let target = fs::read_to_string(desk.path(&path).with_file_name(file)).expect(href);
            assert!(
                id.is_empty() || target.contains(&format!("id=\"{id}\"")),
                "{href}"
            );
        }
    }
}

#[test]
fn text_from_a_description_stays_text() {
    let desk = Desk::with(
        r#"/// <img src=x> & "more"
           enum E { "<img>", "\"><img>" }
           /// </p><img src=x>
           inst TAG { syntax "<img {e: E}", bits 0000 000e }"#,
    );
    desk.run(&DOC).expect(0, &[]);
    for path in desk.read("site/.isagen-doc").lines() {
        assert!(
            !desk.read(&format!("site/{path}")).contains("<img"),
            "{path}"
        );
    }
    assert!(
        desk.read("site/inst/TAG.html")
            .contains("&#60;/p&#62;&#60;img src=x&#62;")
    );
}

#[test]
fn names_that_differ_only_in_case_get_pages_of_their_own() {
    let desk = Desk::with(r#"inst Inc { syntax "up", bits 0000 0000 }"#);
    desk.run(&DOC).expect(0, &[]);
    assert!(desk.read("site/inst/Inc-2.html").contains("<h1>Inc</h1>"));
}

#[test]
fn only_its_own_files_are_replaced_or_removed() {
    let desk = Desk::with(r#"inst OLD { syntax "old", bits 0000 0000 }"#);
    desk.run(&["doc", "--isa", "toy.isa", "-o", "."])
        .expect(1, &["holds other files"]);
    desk.run(&DOC).expect(0, &[]);
    fs::write(desk.path("site/inst/notes.html"), "mine").unwrap();
    fs::write(desk.path("toy.isa"), crate::TOY).unwrap();
    desk.run(&DOC).expect(0, &[]);
    assert!(!desk.path("site/inst/OLD.html").exists());
    assert_eq!(desk.read("site/inst/notes.html"), "mine");
}

#[test]
fn a_form_lists_the_rules_that_emit_it() {
    let desk = Desk::with("");
    desk.run(&["doc", "--isa", &shipped("riscv"), "-o", "site"])
        .expect(0, &[]);
    assert!(desk.read("site/inst/MULW.html").contains("<pre>select "));
}

#[cfg(feature = "hexagon")]
#[test]
fn the_carry_class_lists_seven_forms() {
    let desk = Desk::with("");
    desk.run(&["doc", "--isa", "hexagon", "-o", "site"])
        .expect(0, &[]);
    let page = desk.read("site/class/MCK_carry.html");
    assert_eq!(page.matches("href=\"../inst/").count(), 7, "{page}");
    assert!(page.contains(">A4_addp_c<"), "{page}");
}
