//! A cubin of the instructions that the libraries lack, which ptxas makes from `snippets.txt`.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use isagen_harness::process::Run;
use isagen_harness::{cache, command, packages};

use super::choices;

/// What the kernels of the snippets may refer to.
const SHARED: &str = "
.address_size 64
.global .texref texture;
.func (.param .b32 r) helper(.param .b32 x) {
    .reg .b32 v; ld.param.b32 v, [x]; div.rn.f32 v, 0f3f800000, v; st.param.b32 [r], v; ret;
}
";

/// The cubin for `cpu`.
pub fn cubin(cpu: &str) -> Result<PathBuf> {
    let name = cpu.trim_start_matches("sm_");
    let number: u32 = name.trim_end_matches('a').parse()?;
    let takes =
        |first: &str| first == name || first.parse().is_ok_and(|first: u32| first <= number);
    let lines = include_str!("snippets.txt")
        .lines()
        .filter_map(|line| line.split_once(' '));
    let bodies = lines
        .filter(|(first, _)| takes(first))
        .flat_map(|(_, body)| choices(body));
    compile(
        cpu,
        &(SHARED.to_owned() + &bodies.enumerate().map(kernel).collect::<String>()),
    )
}

/// What ptxas makes of `ptx`, which has no header.
pub fn compile(cpu: &str, ptx: &str) -> Result<PathBuf> {
    let (ptx, ptxas) = (
        format!(".version 9.0\n.target {cpu}\n{ptx}"),
        packages::ptxas()?,
    );
    cache::entry(
        &format!("sass/{}.{cpu}.cubin", cache::digest((&ptx, &ptxas))),
        |cubin| {
            let source = cubin.with_extension("ptx");
            fs::write(&source, &ptx)?;
            command!(&ptxas, "-arch", cpu, source, "-o", cubin).run()
        },
    )
}

/// Splits the text after a `%`: `r0-3, x` gives `r`, `0..=3` and `, x`.
fn registers(text: &str) -> Option<(&str, std::ops::RangeInclusive<u32>, &str)> {
    fn number(text: &str) -> Option<(u32, &str)> {
        let end = text.find(|c: char| !c.is_ascii_digit())?;
        Some((text[..end].parse().ok()?, &text[end..]))
    }
    let kind = ["ud", "u", "r", "d", "h", "q", "p"]
        .into_iter()
        .find(|kind| text.starts_with(kind))?;
    let (first, rest) = number(&text[kind.len()..])?;
    let (last, rest) = rest
        .strip_prefix('-')
        .and_then(number)
        .unwrap_or((first, rest));
    Some((kind, first..=last, rest))
}

/// A kernel that loads the registers which `body` names, runs it, and stores them again.
fn kernel((index, body): (usize, String)) -> String {
    let body = body.replace('&', "|");
    let mut pieces = body.split('%');
    let (mut body, mut used) = (
        pieces.next().unwrap_or_default().to_owned(),
        BTreeSet::new(),
    );
    for piece in pieces {
        let Some((kind, numbers, rest)) = registers(piece) else {
            body += &format!("%{piece}");
            continue;
        };
        let names: Vec<String> = numbers.map(|number| format!("%{kind}{number}")).collect();
        body += &(names.join(",") + rest);
        used.extend(names.into_iter().map(|name| (kind, name)));
    }
    let (mut before, mut after) = (String::new(), String::new());
    for (slot, (kind, name)) in used.into_iter().enumerate() {
        let (from, to) = (
            format!("[a+{}]", 16 * slot),
            format!("[a+{}]", 512 + 16 * slot),
        );
        let width = match kind {
            "p" => "pred",
            "h" => "b16",
            "r" | "u" => "b32",
            "d" | "ud" => "b64",
            _ => "b128",
        };
        before += &format!(".reg .{width} {name}; ");
        match kind {
            "u" | "ud" => {
                before += &format!("ld.param.{width} {name}, [args+{}];\n", 8 * slot % 120)
            }
            "p" => {
                before += &format!("ld.global.b32 w, {from}; setp.ne.u32 {name}, w, 0;\n");
                after += &format!("@{name} st.global.b32 {to}, 1;\n");
            }
            _ => {
                before += &format!("ld.global.{width} {name}, {from};\n");
                after += &format!("st.global.{width} {to}, {name};\n");
            }
        }
    }
    format!(
        ".visible .entry k{index}(.param .align 8 .b8 args[128]) {{\n\
         .reg .b64 a; .reg .b32 w;\n\
         ld.param.u64 a, [args+120]; mov.u32 w, %tid.x; mad.wide.u32 a, w, 1024, a;\n\
         {before}{body}\n{after}ret;\n}}\n"
    )
}
