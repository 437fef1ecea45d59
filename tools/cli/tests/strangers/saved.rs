//! Files as people save them give the same result as clean ones.

use crate::{Folder, MODULE, TOY};

/// `clean` in each way that it may be saved, and in all at once. `comment` starts a comment.
fn ways_to_save(clean: &str, comment: &str) -> Vec<String> {
    let remark = format!(" {comment} größer ≥ 「x」 \"{{\n");
    let changes: [&dyn Fn(&str) -> String; 5] = [
        &|text| text.replace("\n  ", "\n\t").replace(", ", ",\t"),
        &|text| text.replace("}\n", &format!("}}{remark}")) + &remark,
        &|text| text.replace('\n', "\r\n"),
        &|text| text.trim_end().to_owned(),
        &|text| format!("\u{feff}{text}"),
    ];
    let all = changes
        .iter()
        .fold(clean.to_owned(), |text, change| change(&text));
    changes
        .iter()
        .map(|change| change(clean))
        .chain([all])
        .collect()
}

/// Checks that each of `scripts` prints the same, whichever of `texts` the file `name` holds.
fn all_alike(folder: &Folder, name: &str, clean: &str, texts: &[String], scripts: &[&str]) {
    for script in scripts {
        folder.write(name, clean);
        let expected = folder.output(script);
        assert!(!expected.is_empty(), "{script}");
        for text in texts {
            folder.write(name, text);
            assert!(folder.output(script) == expected, "{script}: {text:?}");
        }
    }
}

#[test]
fn a_description_is_read_alike() {
    let folder = Folder::with(&[("a.s", "inc r1"), ("outer.isa", "include \"a.isa\"")]);
    let scripts = [
        "isagen check a.isa 2>&1",
        "isagen gen a.isa",
        "isagen gen outer.isa",
        "isagen gen - < a.isa",
        "isagen asm --isa a.isa a.s",
        "isagen dump --isa a.isa",
        "isagen explain --isa a.isa a1",
        "isagen fmt - < a.isa | isagen gen -",
    ];
    all_alike(&folder, "a.isa", TOY, &ways_to_save(TOY, "//"), &scripts);
}

/// What every target reads: a macro, a repeat, a condition, labels and strings.
const DIRECTIVES: &str = r#"
.macro pair a, b=2
  .byte \a, \b
.endm
.data
text:
  .asciz "ä;#//"
  pair 1
.irp n, 3, 4
.if \n == 3
  pair \n, 5
.endif
.endr
"#;

const HEXAGON: &str = "
start:
  { r1:0 = add(r3:2, r5:4, p1):carry
    r6 = memw(sp+#0xc) }:endloop0
  { p0 = cmp.eq(r0, #1); if (p0.new) jump:nt 8 }
  { v0.w = vadd(v1.w, v2.w) }
  jumpr lr
";

#[test]
fn assembly_is_read_alike() {
    let folder = Folder::with(&[("outer.s", ".include \"a.s\"\n")]);
    for (target, comment, code) in [
        (
            "riscv",
            "#",
            "start:\n  li a0, 0x12345\n  beqz a0, start\n  ret\n",
        ),
        ("hexagon --features +hvx", "//", HEXAGON),
        (
            "sass --cpu sm_90",
            "//",
            "  IADD3 R0, R1, R2, RZ ;\n  EXIT ;\n",
        ),
    ] {
        let scripts =
            ["a.s", "outer.s", "- < a.s"].map(|it| format!("isagen asm --isa {target} {it}"));
        let scripts = scripts.each_ref().map(String::as_str);
        for clean in [
            [code, DIRECTIVES].concat(),
            [DIRECTIVES, ".text\n", code].concat(),
        ] {
            all_alike(
                &folder,
                "a.s",
                &clean,
                &ways_to_save(&clean, comment),
                &scripts,
            );
        }
    }
}

#[test]
fn upper_case_is_read_where_the_target_ignores_case() {
    let clean = [HEXAGON, ".word 0xabc\n.p2align 4\n"].concat();
    let script = "isagen asm --isa hexagon --features +hvx a.s";
    all_alike(
        &Folder::with(&[]),
        "a.s",
        &clean,
        &[clean.to_uppercase()],
        &[script],
    );
}

#[test]
fn the_bytes_of_a_string_pass_through() {
    let (folder, bytes) = (Folder::with(&[]), b"\xff\xe4\t\r \xef\xbb\xbf\xc3\xa4/*;#");
    folder.write(
        "a.s",
        [b".ascii \"", &bytes[..], b"\" /* \xff */\r\n"].concat(),
    );
    for isa in ["riscv", "hexagon"] {
        assert_eq!(
            folder.output(&format!("isagen asm --isa {isa} -f bin a.s")),
            bytes
        );
    }
}

#[test]
fn a_module_is_read_alike() {
    let scripts = [
        "isagen compile --isa riscv a.ll",
        "isagen compile --isa hexagon -f elf - < a.ll",
        "isagen explain --isa riscv a.ll | tr -d ' \\t'",
    ];
    all_alike(
        &Folder::with(&[]),
        "a.ll",
        MODULE,
        &ways_to_save(MODULE, ";"),
        &scripts,
    );
}

#[test]
fn hex_is_read_in_every_spelling() {
    let spellings = [
        "20C4C2C2",
        "20 c4 c2 c2\r\n",
        "20\tc4\nc2c2\n\n",
        "\u{feff}20c4c2c2",
        "0x20 0xc4 0xc2 0xc2",
        "0X20,0XC4,0XC2,0XC2,",
        "[0x20, 0xc4, 0xc2, 0xc2]",
        "0xc2c2c420",
    ];
    let scripts = [
        "isagen disasm --isa hexagon -f hex a.hex",
        "isagen explain --isa hexagon \"$(cat a.hex)\"",
    ];
    all_alike(
        &Folder::with(&[]),
        "a.hex",
        "20c4c2c2\n",
        &spellings.map(String::from),
        &scripts,
    );
}

#[test]
fn disasm_and_explain_read_hex_alike() {
    let folder = Folder::with(&[]);
    let commands = |hex: &str| {
        [
            format!("echo '{hex}' | isagen disasm --isa riscv -f hex -"),
            format!("isagen explain --isa riscv '{hex}'"),
        ]
    };
    for script in ["0x00150513", "13051500", "0x13 0x05 0x15 0x00"]
        .map(commands)
        .concat()
    {
        let text = String::from_utf8(folder.output(&script)).unwrap();
        assert!(text.contains("a0, a0, 1"), "{script}: {text}");
    }
    for script in commands("000000 13 05 15 00") {
        folder.refuses(&script, "is an offset");
    }
}
