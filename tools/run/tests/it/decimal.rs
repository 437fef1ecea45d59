//! The 6502 example's decimal mode, which the conformance check's simulator gets wrong.

use isagen_gen::Description;
use isagen_run::NoHost;

use crate::{assemble, boot, get, set};

#[test]
fn the_6502_adds_and_subtracts_all_pairs_of_two_decimal_digits() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/mos6502.isa");
    let mos6502 = Description::load(path, &Default::default()).unwrap();
    let mut emulator = boot(&mos6502, &assemble(&mos6502, "adc $f000; sbc $f000"));
    let digits = |number: u64| number / 10 * 16 + number % 10;
    set(&mut emulator, "decimal", 1);
    for (a, b) in (0..100).flat_map(|a| (0..100).map(move |b| (a, b))) {
        let memory = emulator.memory_mut();
        memory.write(0xf000, &[digits(b) as u8]).unwrap();
        for carry in [0, 1] {
            // A subtraction adds the nines' complement, so its carry says that it did not borrow.
            for (address, sum) in [(0, a + b + carry), (3, a + (99 - b) + carry)] {
                set(&mut emulator, "A", digits(a));
                set(&mut emulator, "carry", carry);
                emulator.set_pc(address);
                emulator.step(&mut NoHost).unwrap();
                let found = (get(&emulator, "A"), get(&emulator, "carry"));
                assert_eq!(found, (digits(sum % 100), sum / 100), "{a}, {b}, {carry}");
            }
        }
    }
}
