//! Code as source text that assembles to the same bytes.
//!
//! Each instruction's text is assembled again as it is written, and a word whose text gives other
//! bytes becomes `.inst`. So the promise rests on a check, not on the description being flawless.

use std::io::{self, Write};
use std::ops::Range;

use isagen_runtime::packet::Packer;
use isagen_runtime::sink::Special;
use isagen_runtime::{Sink, Style, Value};

use super::Page;
use super::decoder::{Decoder, Found, Watching};
use super::page::JOB;
use crate::assembler::Assembler;
use crate::error::{Errors, Location, Result};
use crate::fixup::read_word;
use crate::hex;
use crate::layout::Layout;
use crate::source::{NoHooks, Reader, Sources};
use crate::symbol::spelling;
use crate::target::{Facts, Machine};

/// Some code, and what its caller knows about it. Every list is sorted by address.
#[derive(Clone, Copy, Debug, Default)]
pub struct Code<'a> {
    /// The code.
    pub bytes: &'a [u8],
    /// The address of its first byte.
    pub address: u64,
    /// What the labels that are made for branch targets have after `.L`, to tell sections apart.
    pub prefix: &'a str,
    /// Labels to define. A branch uses one that starts with `.L`.
    pub labels: &'a [(u64, String)],
    /// Text to write for an operand: the instruction's address, the operand's index, and the text.
    pub operands: &'a [(u64, usize, String)],
    /// The address, name and value of each relocation, for `.reloc`.
    pub relocations: &'a [(u64, String)],
    /// Runs that cover the code, as offsets, and whether each is data. None means one run of code.
    pub runs: &'a [(Range<usize>, bool)],
}

/// Writes `code` as source text. `.exact` has to be in force where the text is assembled.
pub fn write_source<'t>(
    machine: impl Into<Machine<'t>>,
    code: &Code,
    out: &mut dyn io::Write,
) -> Result<()> {
    let mut page = Page::new(out);
    write(machine.into(), code, &mut page)?;
    page.flush()
}

pub(super) fn write(machine: Machine, code: &Code, page: &mut Page) -> Result<()> {
    let whole = [(0..code.bytes.len(), false)];
    let code = Code {
        runs: if code.runs.is_empty() {
            &whole
        } else {
            code.runs
        },
        ..*code
    };
    let (targets, jobs) = survey(&code, &mut Decoder::new(machine));
    page.share(&jobs, |share| {
        let (mut asm, mut sources, mut hooks) =
            (Assembler::at(machine, 0), Sources::default(), NoHooks);
        asm.set_exact(true);
        let mut writer = Writer {
            code,
            left: code,
            targets: &targets,
            decoder: Decoder::new(machine),
            checker: Reader::new(&mut asm, &mut sources, &mut hooks),
            text: Vec::new(),
        };
        share.run(|job, page| writer.job(job, page))
    })
}

/// Some of the code, which one thread writes.
#[derive(Default)]
struct Job {
    /// The offset at which the job before it ends.
    after: Option<usize>,
    /// Runs or pieces of them: where their lines start, the end of their run, and whether it is data.
    pieces: Vec<(Range<usize>, usize, bool)>,
    is_last: bool,
}

/// The branch targets at which an instruction or a packet starts, in order, and the jobs.
fn survey(code: &Code, decoder: &mut Decoder) -> (Vec<u64>, Vec<Job>) {
    let (mut targets, mut starts) = (Vec::new(), vec![0u8; code.bytes.len() / 8 + 1]);
    let mut mark = |offset: usize| starts[offset / 8] |= 1 << (offset % 8);
    mark(code.bytes.len());
    let (isa, mut jobs, mut job) = (*decoder.isa(), Vec::new(), Job::default());
    let mut has_target = vec![None; isa.forms().forms.len()];
    for (range, is_data) in code.runs {
        let (mut first, mut offset) = (range.start, range.start);
        while offset < range.end && !is_data {
            if offset - job.after.unwrap_or(0).min(offset) >= JOB && offset > first {
                job.pieces.push((first..offset, range.end, false));
                jobs.push(std::mem::take(&mut job));
                (job.after, first) = (Some(offset), offset);
            }
            let address = code.address.wrapping_add(offset as u64);
            decoder.decode(&code.bytes[offset..range.end], address, false);
            for inst in (0..decoder.lines()).flat_map(|line| decoder.insts(line)) {
                let target = || isa.bind(*inst).target();
                let is_relocated = || {
                    code.relocations
                        .binary_search_by_key(&inst.address(), |it| it.0)
                        .is_ok()
                };
                if *has_target[inst.form.index()].get_or_insert_with(|| target().is_some())
                    && !is_relocated()
                {
                    targets.extend(target());
                }
            }
            mark(offset);
            offset += decoder.size;
        }
        job.pieces.push((first..range.end, range.end, *is_data));
    }
    jobs.push(Job {
        is_last: true,
        ..job
    });
    targets.sort_unstable();
    targets.dedup();
    targets.retain(|target| {
        let offset = target.wrapping_sub(code.address);
        offset <= code.bytes.len() as u64 && starts[offset as usize / 8] >> (offset % 8) & 1 == 1
    });
    (targets, jobs)
}

struct Writer<'a, 't> {
    code: Code<'a>,
    /// The same, less the labels, operands and relocations that were written.
    left: Code<'a>,
    targets: &'a [u64],
    decoder: Decoder<'t>,
    checker: Reader<'a, 't>,

    text: Vec<u8>,
}

/// Takes the items at the `size` addresses from `address` on, and any before, off the front.
fn take<'a, T>(items: &mut &'a [T], address: u64, size: usize, key: fn(&T) -> u64) -> &'a [T] {
    let is_due = |item: &&T| key(item).saturating_sub(address) < size as u64;
    items
        .split_off(..items.iter().take_while(is_due).count())
        .unwrap_or_default()
}

impl Writer<'_, '_> {
    fn job(&mut self, job: &Job, page: &mut Page) -> Result<()> {
        let code = self.code;
        let address = |offset: usize| code.address.wrapping_add(offset as u64);
        if let Some(last) = job.after.map(|end| address(end - 1)) {
            take(&mut self.left.labels, last, 1, |it| it.0);
            take(&mut self.left.operands, last, 1, |it| it.0);
            take(&mut self.left.relocations, last, 1, |it| it.0);
        }
        for (range, end, is_data) in &job.pieces {
            let mut offset = range.start;
            while offset < range.end {
                let (bytes, address) = (&code.bytes[offset..*end], address(offset));
                offset += match is_data {
                    true => self.data(bytes, address, page)?,
                    false => self.code(bytes, address, page)?,
                };
            }
        }
        match job.is_last {
            true => self.annotate(address(code.bytes.len()), 1, page),
            false => Ok(()),
        }
    }

    fn is_target(&self, address: u64) -> bool {
        self.targets.binary_search(&address).is_ok()
    }

    /// The caller's label at `address` that a branch can use.
    fn given_label(&self, address: u64) -> Option<&str> {
        let from = &self.code.labels[self.code.labels.partition_point(|it| it.0 < address)..];
        from.iter()
            .take_while(|it| it.0 == address)
            .map(|it| &*it.1)
            .find(|name| name.starts_with(".L"))
    }

    fn label(&self, address: u64) -> String {
        let made = || format!(".L{}{address:x}", self.code.prefix);
        spelling(
            self.given_label(address)
                .map_or_else(made, str::to_owned)
                .as_bytes(),
        )
    }

    /// Writes the labels and relocations of `size` bytes at `address`.
    fn annotate(&mut self, address: u64, size: usize, page: &mut Page) -> Result<()> {
        for (at, name) in take(&mut self.left.labels, address, size, |it| it.0) {
            match (spelling(name.as_bytes()), at.wrapping_sub(address) as i64) {
                (name, 0) => page.line(format_args!("{name}:"))?,
                (name, offset) => page.line(format_args!("\t.set {name}, .{offset:+}"))?,
            }
        }
        if self.is_target(address) && self.given_label(address).is_none() {
            let label = self.label(address);
            page.line(format_args!("{label}:"))?;
        }
        for (at, text) in take(&mut self.left.relocations, address, size, |it| it.0) {
            match at.wrapping_sub(address) {
                0 => page.line(format_args!("\t.reloc ., {text}"))?,
                offset => page.line(format_args!("\t.reloc .+{offset}, {text}"))?,
            }
        }
        Ok(())
    }

    /// Writes a line of data, and gives its size.
    fn data(&mut self, bytes: &[u8], address: u64, page: &mut Page) -> Result<usize> {
        self.annotate(address, 1, page)?;
        let next = [
            self.left.labels.first().map(|it| it.0),
            self.left.relocations.first().map(|it| it.0),
        ];
        let room = next
            .into_iter()
            .flatten()
            .min()
            .map_or(u64::MAX, |next| next - address);
        let bytes = &bytes[..room.min(bytes.len() as u64) as usize];
        let zeros = bytes.iter().take_while(|&&byte| byte == 0).count();
        if zeros >= 16 {
            return page.line(format_args!("\t.zero {zeros}")).map(|()| zeros);
        }
        let bytes = &bytes[..bytes.len().min(16)];
        self.bytes(bytes, page);
        page.end_line().map(|()| bytes.len())
    }

    fn bytes(&mut self, bytes: &[u8], page: &mut Page) {
        for (count, byte) in bytes.iter().enumerate() {
            page.text
                .put(if count == 0 { b"\t.byte 0x" } else { b", 0x" });
            hex::write(&[*byte], &mut page.text);
        }
    }

    /// Writes an instruction or a packet, and gives its size.
    fn code(&mut self, bytes: &[u8], address: u64, page: &mut Page) -> Result<usize> {
        self.decoder.decode(bytes, address, false);
        let bytes = &bytes[..self.decoder.size];
        self.annotate(address, bytes.len(), page)?;
        let operands = take(&mut self.left.operands, address, bytes.len(), |it| it.0);
        let has_target = self.print(address, None);
        if has_target.is_none() || !self.assembles_to(bytes, address) {
            return self.raw(bytes, page).map(|()| bytes.len());
        }
        if has_target == Some(true) || !operands.is_empty() {
            self.print(address, Some(operands));
        }
        page.text.push(b'\t');
        page.text.put(&self.text);
        page.end_line().map(|()| bytes.len())
    }

    /// Prints what was decoded, and tells whether a label can stand for a target of it. With
    /// `operands`, it uses them and the labels; without, `.` stands in for the labels.
    fn print(&mut self, address: u64, operands: Option<&[(u64, usize, String)]>) -> Option<bool> {
        let (mut text, mut has_label) = (std::mem::take(&mut self.text), false);
        let Decoder {
            machine,
            found,
            packer,
            packet,
            scratch,
            ..
        } = &mut self.decoder;
        let unpacks = |packer: &Packer| packer.unpack(packet, scratch).is_ok();
        let packer = packer.filter(|_| *found == Found::Packet).filter(unpacks);
        let (machine, found) = (*machine, *found);
        let isa = &machine.isa;
        let is_absolute = self.checker.asm.has_addresses;
        let special = |out: &mut Vec<u8>, special| match (special, operands) {
            (Special::Symbol { handle, .. }, Some(operands)) => out
                .write_all(operands[handle as usize].2.as_bytes())
                .is_ok(),
            (Special::Target { address: target }, _) => {
                let is_labelled = self.is_target(target);
                has_label |= is_labelled;
                match operands {
                    Some(_) if is_labelled => out.write_all(self.label(target).as_bytes()).is_ok(),
                    _ if is_labelled || is_absolute => {
                        write!(out, ".{:+}", self.checker.asm.distance(address, target)).is_ok()
                    }
                    _ => false,
                }
            }
            _ => false,
        };
        text.clear();
        let sink = &mut Watching {
            out: &mut text,
            special,
        };
        let printed = match found {
            Found::Word => {
                let mut inst = isa.bind(self.decoder.word).to_inst();
                for (handle, &(_, operand, _)) in (0..).zip(operands.unwrap_or_default()) {
                    inst.set(operand, Value::Symbol(handle));
                }
                isa.print(&inst, address, Style::Source, sink);
                Some(())
            }
            _ => packer.map(|packer| packer.print(&self.decoder.scratch, sink)),
        };
        self.text = text;
        printed.map(|()| has_label)
    }

    fn assembles_to(&mut self, bytes: &[u8], address: u64) -> bool {
        let read = self
            .checker
            .read(&self.text, Location::default().expanded())
            .and(self.checker.check());
        let (asm, mut errors) = (&mut *self.checker.asm, Errors::default());
        let (mut data, id) = (
            std::mem::take(&mut asm.sections[0].data),
            asm.current_section(),
        );
        let fixups = &asm.sections[0].fixups;
        let fixed = fixups.is_empty()
            || asm
                .fix(
                    (id, &mut data),
                    fixups,
                    &Layout::fixed(address),
                    &mut errors,
                )
                .is_ok();
        let same = read.is_ok() && fixed && errors.finish().is_ok() && data == bytes;
        data.clear();
        asm.sections[0].data = data;
        asm.sections[0].fixups.clear();
        asm.nodes.clear();
        same
    }

    /// Writes what has no exact spelling as numbers, with its listing's text as a comment.
    fn raw(&mut self, bytes: &[u8], page: &mut Page) -> Result<()> {
        let isa = *self.decoder.isa();
        for (line, word) in bytes.chunks(self.decoder.line_size).enumerate() {
            if word.len() <= 16 && isa.unknown_length(&[word, &[0; 64]].concat()) == word.len() {
                let (bits, digits) = (read_word(word, isa.is_big_endian()), 2 * word.len());
                let _ = write!(page.text, "\t.inst 0x{bits:0digits$x}");
            } else {
                self.bytes(word, page);
            }
            page.text.put(b" /* ");
            self.decoder.print(line, word, &mut page.text);
            page.text.put(b" */");
            page.end_line()?;
        }
        Ok(())
    }
}
