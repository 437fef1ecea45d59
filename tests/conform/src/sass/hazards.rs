//! The hazard checker against NVIDIA's control fields, and ours against the checker.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use fastrand::Rng;
use isagen_harness::process::Run;
use isagen_harness::report::Tally;
use isagen_harness::{command, packages, workspace};

use super::CPUS;
use super::cubins::{all, assembler, source};
use crate::Options;

/// The length of a control prefix up to the end of its stall: `[B------:R-:W-:-:S01`.
const PREFIX: usize = 20;
/// The column of a prefix that says whether it waits on barrier 0.
const WAITS: usize = 2;
/// The column of a prefix that names the barrier of the result.
const WRITE_BARRIER: usize = 13;

/// `isagen asm` shows 50 warnings, and one removal can draw several.
const MOST_REMOVALS: usize = 6;

/// Our stalls may add up to this many times NVIDIA's.
const MOST_STALLS: f64 = 1.3;

fn cubins(options: &Options) -> Result<Vec<PathBuf>> {
    let cpus: &[&str] = if options.quick {
        &["sm_89", "sm_90a"]
    } else {
        &CPUS
    };
    let lists = cpus.iter().map(|cpu| all(cpu, options));
    Ok(lists.collect::<Result<Vec<_>>>()?.concat())
}

/// Assembles `lines`, and gives the lines of the messages that start a warning or give a place.
fn warnings(lines: &[String], cubin: &Path) -> Result<Vec<String>> {
    let output = assembler(&lines.join("\n"), cubin)?.output()?;
    let messages = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{messages}");
    Ok(messages
        .lines()
        .filter(|it| it.starts_with("warning") || it.trim_start().starts_with("-->"))
        .map(String::from)
        .collect())
}

fn lines(cubin: &Path) -> Result<Vec<String>> {
    Ok(source(cubin)?.lines().map(String::from).collect())
}

/// The column at which a line's control prefix starts, and the words of its instruction.
fn instruction(line: &str) -> Option<(usize, Vec<&str>)> {
    let start = line.find("\t[B")? + 1;
    let words = line[start..]
        .split_once("] ")?
        .1
        .split(|sign: char| !sign.is_alphanumeric() && sign != '@');
    Some((start, words.filter(|word| !word.is_empty()).collect()))
}

/// A wait that is needed for certain, found in the text alone: the line and the column of the first
/// wait on the barrier of the load at `index`, if that line names the register and straight code
/// leads there.
fn needed_wait(lines: &[String], index: usize) -> Option<(usize, usize)> {
    let (start, load) = instruction(&lines[index])?;
    let barrier = char::from(lines[index].as_bytes()[start + WRITE_BARRIER]).to_digit(10)?;
    let is_register = |word: &&&str| {
        word.strip_prefix('R')
            .is_some_and(|it| it.parse::<u8>().is_ok())
    };
    let register = load.iter().find(is_register).filter(|_| load[0] == "LDG")?;
    for (at, line) in lines.iter().enumerate().skip(index + 1) {
        let (start, words) = instruction(line)?;
        let column = start + WAITS + barrier as usize;
        if line.as_bytes()[column] != b'-' {
            return words.contains(register).then_some((at, column));
        } else if ["BRA", "BRX", "CALL", "RET", "EXIT", "DEPBAR"]
            .iter()
            .any(|it| words.contains(it))
        {
            return None;
        }
    }
    None
}

/// NVIDIA's code draws no warning. With a wait taken out of each kernel, each of those lines does.
pub fn nvidias(options: &Options) -> Result<String> {
    let out = workspace::scratch("sass-hazards")?.join("k.cubin");
    let (mut clean, mut caught, mut random) =
        (Tally::default(), Tally::default(), Rng::with_seed(7));
    for cubin in cubins(options)? {
        let mut lines = lines(&cubin)?;
        let found = warnings(&lines, &out)?;
        clean.case(found.is_empty(), || {
            format!("{}: {found:?}", cubin.display())
        });

        let parts: Vec<_> = (0..lines.len())
            .filter(|&it| lines[it].starts_with(".part"))
            .collect();
        let removals = parts.windows(2).filter_map(|part| {
            let waits = Vec::from_iter((part[0]..part[1]).filter_map(|it| needed_wait(&lines, it)));
            (!waits.is_empty()).then(|| waits[random.usize(..waits.len())])
        });
        let removals: Vec<_> = removals.take(MOST_REMOVALS).collect();
        for &(line, column) in &removals {
            lines[line].replace_range(column..=column, "-");
        }
        let found = warnings(&lines, &out)?;
        for (line, _) in removals {
            let is_found = found
                .iter()
                .any(|it| it.contains(&format!("k.s:{}:", line + 1)));
            caught.case(is_found, || format!("{}: {}", cubin.display(), lines[line]));
        }
    }
    Ok(format!(
        "{}; {}",
        clean.finish("cubins")?,
        caught.finish("removed waits")?
    ))
}

/// The sum of the stalls in `lines`.
fn stalls(lines: &[String]) -> f64 {
    let stall = |line: &String| {
        line[instruction(line)?.0..][PREFIX - 2..PREFIX]
            .parse::<f64>()
            .ok()
    };
    lines.iter().filter_map(stall).sum()
}

/// NVIDIA's kernels without their prefixes, all or some, get fields that nvdisasm takes and that
/// draw no warning.
pub fn ours(options: &Options) -> Result<String> {
    let folder = workspace::scratch("sass-control")?;
    let (out, again) = (folder.join("k.cubin"), folder.join("again.cubin"));
    let (mut tally, mut random, mut sums) = (Tally::default(), Rng::with_seed(7), [0.0; 2]);
    for cubin in cubins(options)? {
        let theirs = lines(&cubin)?;
        for one_in in [16, 1] {
            let strip = |line: &String| match instruction(line).zip(line.split_once("] ")) {
                Some(((start, _), (_, text))) if random.usize(..one_in) == 0 => {
                    [&line[..start], text].concat()
                }
                _ => line.clone(),
            };
            warnings(&Vec::from_iter(theirs.iter().map(strip)), &out)?;
            let ours = lines(&out)?;
            let found = warnings(&ours, &again)?;
            let is_known = !ours.iter().any(|line| line.contains("\t.inst "));
            tally.case(found.is_empty() && is_known, || {
                format!("{}: {found:?}", cubin.display())
            });
            if one_in == 1 {
                sums = [sums[0] + stalls(&ours), sums[1] + stalls(&theirs)];
            }
        }
        if !options.quick || random.usize(..8) == 0 {
            command!(packages::nvdisasm()?, "-ndf", "-c", &out).text()?;
        }
    }
    let ratio = sums[0] / sums[1];
    ensure!(
        ratio <= MOST_STALLS,
        "our stalls add up to {ratio:.2} times NVIDIA's"
    );
    Ok(format!(
        "{}; the stalls add up to {ratio:.2} times NVIDIA's",
        tally.finish("cubins")?
    ))
}
