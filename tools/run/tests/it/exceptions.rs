//! The exceptions of float operators.

use isagen_run::NoHost;

use crate::{assemble, boot, describe, get, set};

const TOY: &str = r#"
    isa toy { word = 8 }
    registers R: 32 = r0..r3
    inst DIVS {
        syntax "divs", bits 0000 0001
        does {
            let first = fdiv(r0, 0, 0)
            if r3 != 0 { r1 = trunc(take_raised()) }
            r0 = first ^ fsqrt(r0, 0)
            r2 = trunc(raised())
        }
    }
"#;

#[test]
fn exceptions_that_are_taken_no_longer_count() {
    const TWO: u64 = 0x4000_0000;
    const INEXACT: u64 = 1;
    const DIVISION_BY_ZERO: u64 = 8;
    let toy = describe(TOY);
    let taken_and_left = |takes| {
        let mut emulator = boot(&toy, &assemble(&toy, "divs"));
        set(&mut emulator, "r0", TWO);
        set(&mut emulator, "r3", takes);
        emulator.step(&mut NoHost).unwrap();
        [get(&emulator, "r1"), get(&emulator, "r2")]
    };
    assert_eq!(taken_and_left(1), [DIVISION_BY_ZERO, INEXACT]);
    assert_eq!(taken_and_left(0), [0, DIVISION_BY_ZERO | INEXACT]);
}
