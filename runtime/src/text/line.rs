//! The printer's line buffer.

use crate::sink::{CHUNK, Sink, Special};
use crate::tables::print::ShortText;

/// Gathers a line on the stack, where short text is copied with no check, for another sink.
pub(crate) struct Line<'s> {
    buffer: [u8; Line::ROOM + CHUNK],
    pub len: usize,
    has_specials: bool,
    sink: &'s mut dyn Sink,
}

impl<'s> Line<'s> {
    const ROOM: usize = 128;

    #[inline(always)]
    pub fn new(sink: &'s mut impl Sink) -> Self {
        Self {
            buffer: [0; Line::ROOM + CHUNK],
            len: 0,
            has_specials: sink.has_specials(),
            sink,
        }
    }

    /// Makes room for two short texts after `len`, flushing if need be, and gives the new length.
    /// The printer keeps the length in a register, and so passes it in.
    #[inline(always)]
    pub fn with_room(&mut self, len: usize) -> usize {
        if len < Self::ROOM - ShortText::BYTES {
            return len;
        }
        self.spill(len);
        0
    }

    #[inline(never)]
    fn spill(&mut self, len: usize) {
        self.len = len;
        self.flush();
    }

    /// Writes `text` at `len`, and gives the length after it.
    #[inline(always)]
    pub fn short(&mut self, len: usize, text: ShortText) -> usize {
        text.write(&mut self.buffer, len % Self::ROOM)
    }

    #[inline(always)]
    pub fn flush(&mut self) {
        self.sink.put_prefix(&self.buffer, self.len);
        self.len = 0;
    }
}

impl Sink for Line<'_> {
    fn put(&mut self, text: &[u8]) {
        match self.buffer.get_mut(self.len..self.len + text.len()) {
            Some(room) => {
                room.copy_from_slice(text);
                self.len += text.len();
            }
            None => {
                self.flush();
                self.sink.put(text);
            }
        }
    }

    #[inline(always)]
    fn put_prefix(&mut self, text: &[u8], len: usize) {
        match text.first_chunk::<CHUNK>() {
            Some(chunk) if len <= CHUNK && self.len <= Self::ROOM => {
                self.buffer[self.len..][..CHUNK].copy_from_slice(chunk);
                self.len += len;
            }
            _ => self.put(&text[..len]),
        }
    }

    #[inline]
    fn special(&mut self, operand: Special) -> bool {
        self.has_specials && {
            self.spill(self.len);
            self.sink.special(operand)
        }
    }
}
