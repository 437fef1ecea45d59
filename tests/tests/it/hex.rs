//! Hex as other tools print it. Each text was made by its tool from `13 05 15 00 01 45 82 80`.

use isagen_asm::hex;
use isagen_gen::{Description, Options};
use isagen_runtime::Isa;

use crate::asm::riscv;

const BYTES: [u8; 8] = [0x13, 0x05, 0x15, 0x00, 0x01, 0x45, 0x82, 0x80];

#[test]
fn bytes_and_words_are_read_in_their_own_order() {
    for text in [
        "1305150001458280\n",
        " 13 05 15 00 01 45 82 80\n",
        "13051500\r0145\r8280",
        "[0x13,0x05,0x15,0x00]\n[0x01,0x45]\n[0x82,0x80]",
        "0x13, 0x5, 0x15, 0x0,\r\n0x1, 0x45, 0x82, 0x80,",
        "0x00150513 0x4501 0X8082",
        "0x8082450100150513",
    ] {
        assert_eq!(
            hex::read_for(&riscv(), text.as_bytes()).unwrap(),
            BYTES,
            "{text}"
        );
    }
}

#[test]
fn a_word_has_the_targets_byte_order_and_length() {
    let text = r#"isa toy { word = 24, endian = big }
        inst NOP { syntax "nop", rest = 0 }"#;
    let toy = Description::parse("toy.isa", text, &Options::default()).unwrap();
    let isa = Isa::new(&toy, "").unwrap().erased();
    assert_eq!(hex::read_for(&isa, b"0x010203").unwrap(), [1, 2, 3]);
    assert!(hex::read_for(&isa, b"0x0102").is_err());
    assert!(
        hex::read(b"0x0102")
            .unwrap_err()
            .to_string()
            .contains("is a word")
    );
}

#[test]
fn a_dump_is_refused_with_the_reason() {
    for (text, reason) in [
        (
            "000000 13 05 15 00 01 45 82 80\n000008\n",
            "`000000` is an offset",
        ),
        ("000000 13 05 15 00 01 45 82 80", "`000000` is an offset"),
        (
            "000000 00150513 80824501\n000008\n",
            "`000000` is an offset",
        ),
        ("000004 80824501\n000008\n", "`000004` is an offset"),
        (
            "000002 45010015 00008082\n000008\n",
            "`000002` is an offset",
        ),
        (
            "0000000 002423 000025 042401 100202\n0000010\n",
            "`0000000` is an offset",
        ),
        (
            "0000000 0513 0015 4501 8082\n0000008\n",
            "`0000000` is an offset",
        ),
        (
            "00000000: 1305 1500 0145 8280    .....E..\n",
            "`00000000:` is an offset",
        ),
        (
            "00000000  13 05 15 00 01 45 82 80  |.....E..|\n00000008\n",
            "is an offset",
        ),
        ("   0:\t00150513\taddi\ta0,a0,1\n", "`0:` is an offset"),
        (
            "0x1000:\t0x00150513\t0x80824501\n",
            "`0x1000:` is an offset",
        ),
        (
            "0x00001000 0x00150513\n0x00001004 0x80824501",
            "is an offset",
        ),
        (" 00 00 00 00\n*\n", "line 2: `*` stands for lines"),
        (
            "unsigned char a[] = {\n  0x13, 0x05\n};",
            "between the braces",
        ),
        ("{ 0x13, 0x05 }", "between the braces"),
        ("0x150513", "no whole word"),
        ("0x00150513, 0x13", "mixes bytes and words"),
        ("19, 5, 21, 0", "two digits"),
    ] {
        let message = hex::read_for(&riscv(), text.as_bytes())
            .unwrap_err()
            .to_string();
        assert!(message.contains(reason), "{text}: {message}");
    }
    let message = hex::read(b"\xff\xfe1\x003\x00").unwrap_err().to_string();
    assert!(message.contains("UTF-16"), "{message}");
}

#[test]
fn code_that_starts_with_zeros_is_no_dump() {
    for text in [
        "00000000 00000000\n00000000 00000000",
        "00 00 00\n02 00",
        "0000\n0002",
    ] {
        assert!(hex::read(text.as_bytes()).is_ok(), "{text}");
    }
    let long = [0; 40];
    assert_eq!(hex::read(&hex::lines(&long)).unwrap(), long);
}
