//! The built-in targets, set up as the `isagen` command sets them up.

use std::path::Path;

use isagen_aarch64::Aarch64;
use isagen_asm::{Assembler, Hooks, Machine, NoHooks, Object, Result, Sources};
use isagen_hexagon::{Hexagon, Rules};
use isagen_riscv::Riscv;
use isagen_runtime::{Isa, Target};
use isagen_sass::{Sass, SassHooks};

/// The CPUs that an input's first byte picks from. `seed.sh` counts on their order.
pub const CPUS: [(&dyn Target, &str); 9] = [
    (&Hexagon, "hexagonv68"),
    (&Hexagon, "hexagonv81_hvx"),
    (&Riscv, "rv64gc"),
    (&Riscv, "rv32gc"),
    (&Sass, "sm_90a"),
    (&Sass, "sm_80"),
    (&Sass, "sm_100a"),
    (&Sass, "sm_120a"),
    (&Aarch64, "all"),
];

/// The CPU that the first byte picks, and the other bytes.
pub fn choose(input: &[u8]) -> Option<(Isa<'static>, &[u8])> {
    let (first, rest) = input.split_first()?;
    let (target, cpu) = CPUS[usize::from(first.wrapping_sub(b'0')) % CPUS.len()];
    Some((Isa::new(target, cpu).expect("the CPU exists"), rest))
}

/// Runs `work` on `isa`, with the rules of its packets.
pub fn with_machine<T>(isa: Isa, work: impl FnOnce(Machine) -> T) -> T {
    let rules = (isa.features().hook == "hexagon").then(|| Rules::new(isa).unwrap());
    work(Machine {
        isa,
        packet_hook: rules.as_ref().map(|it| it as _),
    })
}

/// What the target adds to the assembler.
pub fn hooks<'t>(isa: Isa<'t>) -> Box<dyn Hooks + 't> {
    match isa.features().hook {
        "sass" => Box::new(SassHooks::new(isa.target())),
        _ => Box::new(NoHooks),
    }
}

/// Assembles raw code at `base`, or else an object.
pub fn assemble(isa: Isa, base: Option<u64>, text: &[u8], hooks: &mut dyn Hooks) -> Result<Object> {
    with_machine(isa, |machine| {
        let asm = base.map_or_else(|| Assembler::new(machine), |it| Assembler::at(machine, it));
        let mut sources = Sources::default();
        let object = sources.assemble(asm, Path::new("input.s"), text.to_vec(), hooks);
        sources.warnings.iter().for_each(show);
        object
    })
}

/// Assembles `text` to the target's kind of ELF file.
pub fn elf(isa: Isa, text: &[u8]) -> Result<Vec<u8>> {
    let mut hooks = hooks(isa);
    let object = assemble(isa, None, text, &mut *hooks)?;
    hooks.container(&object).unwrap_or_else(|| object.to_elf())
}

/// Formats a message, which quotes the input.
pub fn show(message: impl ToString) {
    assert!(!message.to_string().is_empty());
}

/// Whether `text` has `word`, in any case.
pub fn mentions(text: &[u8], word: &str) -> bool {
    text.windows(word.len())
        .any(|it| it.eq_ignore_ascii_case(word.as_bytes()))
}
