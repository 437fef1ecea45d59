//! The listing: `ADDRESS:<tab>BYTES<tab>TEXT`, with headings and relocations on lines of their own.

use isagen_runtime::tables::form::Cell;
use isagen_runtime::{Cpu, Sink, Style};

use super::TextBuffer;
use super::decoder::{Decoder, Found, noting_target};
use super::lines::{Chunk, Cursor, Line, jobs};
use super::outline::{Named, Outline, Part, print_name};
use crate::cache::{Cache, Key};
use crate::error::Result;
use crate::hex;
use crate::target::Machine;

/// The length of a word's text, and the text padded so that an entry fills two cache lines.
type CachedText = (u8, [u8; 103]);

/// What one thread needs to write lines.
struct Lister<'o, 't> {
    outline: &'o Outline<'o>,
    decoder: Decoder<'t>,
    /// The length of the word that starts with each byte; empty if no words are cached.
    lengths: &'t [u8],
    /// Whether words have line layouts, and nothing but their text is listed.
    is_plain: bool,
    cell: Cell,
    /// The CPU of the file as a whole.
    cpu: Cpu,
    /// The text of that CPU's words that have no target, which is the same wherever they stand.
    cache: Cache<3, { 1 << 13 }, CachedText>,
    /// The symbol that named the last target. Most branches stay within their function.
    named: Option<Named<'o>>,
}

pub(super) fn write(
    machine: Machine,
    outline: &Outline,
    parts: &[Part],
    buffer: &mut TextBuffer,
) -> Result<()> {
    let target = machine.isa.target();
    let is_plain = !target.line_tables().layouts.is_empty() && !Decoder::new(machine).has_hidden;
    // A word with a line layout is printed sooner than it is looked up.
    let lengths = match target.packet_tables().exist() || is_plain {
        true => &[],
        false => target.decode_tables().lengths,
    };
    let new_lister = || Lister {
        outline,
        decoder: Decoder::new(machine),
        lengths,
        is_plain,
        cell: machine.isa.forms().cell,
        cpu: *machine.isa.cpu(),
        cache: Cache::default(),
        named: None,
    };
    let write_job = |lister: &mut Lister, job: &Vec<Chunk>, buffer: &mut TextBuffer| {
        job.iter().try_for_each(|it| lister.chunk(it, buffer))
    };
    buffer.write_jobs(&jobs(machine, outline, parts), new_lister, write_job)
}

impl Lister<'_, '_> {
    fn chunk(&mut self, chunk: &Chunk, buffer: &mut TextBuffer) -> Result<()> {
        let (image, run) = (self.outline.image, &chunk.run);
        let section = &image.sections[chunk.section];
        if let Some(position) = chunk.starts_part.filter(|_| image.machine.is_some()) {
            buffer.text.extend((position != 0).then_some(b'\n'));
            buffer.text.put(b"Section ");
            print_name(&section.header.name, 0, &mut buffer.text);
            buffer.end_line()?;
        }
        for (count, symbol) in run.names.iter().enumerate() {
            buffer.text.put(if count == 0 { b"\n<" } else { b"<" });
            print_name(symbol.name, 0, &mut buffer.text);
            buffer.text.put(b">");
            buffer.end_line()?;
        }
        self.decoder.set_cpu(run.cpu);
        let is_cached = *run.cpu == self.cpu && !run.is_data;
        let lengths = if is_cached { self.lengths } else { &[] };
        let mut cursor = Cursor::new(section, chunk);
        while cursor.has_more() {
            if self.is_plain && !run.is_data && self.words(&mut cursor, chunk.section, buffer)? {
                break;
            }
            let size = lengths.get(usize::from(cursor.bytes[0]));
            let size = size
                .map(|&it| it.into())
                .filter(|&it| it <= cursor.bytes.len());
            let key = size.and_then(|size| Key::new(cursor.bytes, size, false));
            if let (Some(size), Some((len, text))) =
                (size, key.and_then(|key| self.cache.get(&key)))
            {
                let Some(line) = cursor.line(size) else {
                    continue;
                };
                start_line(&line, self.cell, &mut buffer.text);
                buffer.text.put_prefix(text, (*len).into());
                self.end_with_relocations(&line, buffer)?;
                continue;
            }
            self.decoder
                .decode(cursor.bytes, cursor.address, run.is_data);
            for index in 0..self.decoder.lines() {
                let Some(line) = cursor.line(self.decoder.line_size) else {
                    continue;
                };
                start_line(&line, self.cell, &mut buffer.text);
                let start = buffer.text.len();
                let is_fixed = self.body(index, &line, chunk.section, &mut buffer.text);
                if let Some(key) = key.filter(|_| is_fixed && self.decoder.found == Found::Word) {
                    self.add_to_cache(key, &buffer.text[start..]);
                }
                self.end_with_relocations(&line, buffer)?;
            }
        }
        Ok(())
    }

    /// Lists words of a plain target until one does not decode, and tells whether none is left.
    #[inline(never)]
    fn words(
        &mut self,
        cursor: &mut Cursor,
        section: usize,
        buffer: &mut TextBuffer,
    ) -> Result<bool> {
        let isa = *self.decoder.isa();
        let mut words = isa.decode_all(cursor.bytes, self.cell.count(cursor.address));
        while cursor.has_more() {
            let Some(Ok(word)) = words.next() else {
                return Ok(false);
            };
            let Some(line) = cursor.line(word.len.into()) else {
                continue;
            };
            start_line(&line, self.cell, &mut buffer.text);
            let mut target = None;
            word.print(
                Style::Listing,
                &mut noting_target(&mut buffer.text, &mut target),
            );
            if let Some(target) = target {
                self.name_target(target, &line, section, &mut buffer.text);
            }
            self.end_with_relocations(&line, buffer)?;
        }
        Ok(true)
    }

    /// Writes which symbol the branch on `line` goes to.
    #[inline]
    fn name_target(&mut self, target: u64, line: &Line, section: usize, text: &mut Vec<u8>) {
        // Until it is linked, a relocated branch points nowhere in particular.
        if (line.relocations.is_empty() || !self.outline.image.relocatable)
            && let Some(symbol) = self.outline.name_of(target, section, &mut self.named)
        {
            text.put(b" <");
            let offset = target.wrapping_sub(symbol.address) as i64;
            print_name(symbol.name, offset, text);
            text.push(b'>');
        }
    }

    /// Writes the text of what was decoded, and tells whether it is the same at every address.
    #[inline]
    fn body(&mut self, index: usize, line: &Line, section: usize, text: &mut Vec<u8>) -> bool {
        let target = self.decoder.print(index, line.bytes, text);
        if let Some(target) = target {
            self.name_target(target, line, section, text);
        }
        if self.decoder.has_hidden {
            text.push(b'\t');
            self.decoder.print_hidden(index, text);
        }
        target.is_none()
    }

    #[inline]
    fn add_to_cache(&mut self, key: Key<3>, text: &[u8]) {
        let mut cache: CachedText = (text.len() as u8, [0; 103]);
        if let Some(room) = cache.1.get_mut(..text.len()) {
            room.copy_from_slice(text);
            self.cache.put(key, cache);
        }
    }

    #[inline(always)]
    fn end_with_relocations(&self, line: &Line, buffer: &mut TextBuffer) -> Result<()> {
        for relocation in line.relocations {
            buffer.text.put(b"\n\t\t\t");
            let name = self.outline.relocation_name(relocation.kind);
            buffer.text.put(name.as_bytes());
            buffer.text.push(b' ');
            self.outline.print_referent(relocation, &mut buffer.text);
        }
        buffer.end_line()
    }
}

#[inline(always)]
fn start_line(line: &Line, cell: Cell, text: &mut Vec<u8>) {
    text.put_hex(cell.count(line.address), 1);
    text.put(b":\t");
    hex::write(line.bytes, text);
    text.push(b'\t');
}
