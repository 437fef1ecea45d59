//! Whole files against llvm-mc and llvm-objdump, for each target with ELF objects. The area
//! `aarch64` lists that target's checks.

pub(crate) mod cases;
mod inputs;
pub(crate) mod linked;
pub(crate) mod listing;
pub(crate) mod objects;
pub(crate) mod words;

use std::fs;

use anyhow::{Result, ensure};
use isagen_harness::command;
use isagen_harness::corpus::{Emit, Program};
use isagen_harness::cross::Target;
use isagen_harness::process::Run;
use isagen_harness::report::Tally;
use isagen_harness::workspace::{isagen, scratch, stem};

use self::inputs::Input;
pub(crate) use self::inputs::Isa;
use crate::Options;

pub const CHECKS: &[crate::Check] = &[
    ("hexagon-objects", |options| {
        same_objects(Isa::Hexagon, options)
    }),
    ("hexagon-cases", |_| cases::check(Isa::Hexagon)),
    ("hexagon-listings", |options| {
        same_listings(Isa::Hexagon, options)
    }),
    ("hexagon-source", |options| {
        source_survives(Isa::Hexagon, options)
    }),
    ("hexagon-linked", |options| {
        linked::check(Isa::Hexagon, options)
    }),
    ("hexagon-lua", |_| {
        lua_runs(
            Target::HexagonMusl,
            &["--isa", "hexagon", "--cpu", "hexagonv67"],
        )
    }),
    ("riscv-objects", |options| same_objects(Isa::Riscv, options)),
    ("riscv-cases", |_| cases::check(Isa::Riscv)),
    ("riscv-listings", |options| {
        same_listings(Isa::Riscv, options)
    }),
    ("riscv-source", |options| {
        source_survives(Isa::Riscv, options)
    }),
    ("riscv-linked", |options| linked::check(Isa::Riscv, options)),
    ("riscv-lua", |_| {
        lua_runs(Target::Riscv64, &["--isa", "riscv"])
    }),
    ("riscv-lua-relaxed", |_| {
        lua_runs(Target::Riscv64, &["--isa", "riscv", "--features=+relax"])
    }),
];

/// Runs `compare` on each input, and counts those that pass.
fn each(
    isa: Isa,
    options: &Options,
    things: &str,
    compare: impl Fn(&Input) -> Result<()>,
) -> Result<String> {
    let mut tally = Tally::default();
    for input in isa.inputs(options.quick)? {
        tally.succeeds(input.path.display(), compare(&input));
    }
    tally.finish(things)
}

pub(crate) fn same_objects(isa: Isa, options: &Options) -> Result<String> {
    let ours = scratch(&format!("{}-objects", isa.name()))?.join("ours.o");
    each(isa, options, "objects", |input| {
        input
            .isagen("asm")?
            .arg(&input.path)
            .arg("-o")
            .arg(&ours)
            .run()?;
        objects::compare(&ours, &input.reference()?)
    })
}

pub(crate) fn same_listings(isa: Isa, options: &Options) -> Result<String> {
    each(isa, options, "listings", |input| {
        listing::compare(&input.reference()?, input.hvx)
    })
}

/// The `--source` text of llvm-mc's and clang's objects has no raw word, and assembles to the same
/// code and data.
pub(crate) fn source_survives(isa: Isa, options: &Options) -> Result<String> {
    let folder = scratch(&format!("{}-source", isa.name()))?;
    let (text, again) = (folder.join("source.s"), folder.join("again.o"));
    each(isa, options, "programs' objects", |input| {
        for object in [Some(input.reference()?), input.compiled()?]
            .iter()
            .flatten()
        {
            command!(isagen()?, "disasm", "--source", object, "-o", text).run()?;
            let source = fs::read_to_string(&text)?;
            let raw = source
                .lines()
                .find(|line| line.trim_start().starts_with(".inst"));
            ensure!(raw.is_none(), "{} needs {raw:?}", object.display());
            input
                .isagen("asm")?
                .arg(&text)
                .arg("-o")
                .arg(&again)
                .run()?;
            objects::compare_loaded(&again, object)?;
        }
        Ok(())
    })
}

/// Lua, assembled by isagen from clang's text, runs a script. `isa` holds the options of `asm`.
pub(crate) fn lua_runs(target: Target, isa: &[&str]) -> Result<String> {
    const SCRIPT: &str = r#"
        local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end
        local words = {}
        for word in ("one description five jobs"):gmatch("%a+") do words[#words + 1] = word end
        table.sort(words)
        local function squares() for i = 2, 9 do coroutine.yield(i * i) end end
        local next_square = coroutine.wrap(squares)
        print(fib(20), table.concat(words, ","), ("%.4f"):format(math.sqrt(2)))
        print(next_square() + next_square(), select(2, pcall(error, "caught")), 1 << 40)
    "#;
    const EXPECTED: &str = "6765\tdescription,five,jobs,one\t1.4142\n13\tcaught\t1099511627776\n";

    let folder = scratch(&format!("{}-lua", target.name()))?;
    let mut objects = Vec::new();
    for source in Program::Lua.compile(target, Emit::Assembly, &[])? {
        let object = folder.join(stem(&source)).with_extension("o");
        command!(isagen()?, "asm", source, "-o", object)
            .args(isa)
            .run()?;
        objects.push(object);
    }
    let (lua, script) = (folder.join("lua"), folder.join("test.lua"));
    target.link(&objects, &lua)?;
    fs::write(&script, SCRIPT)?;
    let printed = target.qemu().arg(&lua).arg(&script).text()?;
    ensure!(
        printed == EXPECTED,
        "Lua printed {printed:?}, not {EXPECTED:?}"
    );
    Ok(format!(
        "{} objects link, and Lua runs a script",
        objects.len()
    ))
}
