//! The matcher's steps that take an expression or a floating-point number.

use super::{Observer, Walk};
use crate::codec::symbols::Syntax;
use crate::inst::Value;
use crate::tables::trie::{Action, Reader, Step};
use crate::text::expression::{self, Fault, is_name_byte};
use crate::text::mismatch::Miss;
use crate::text::{float, spelled};

/// A value and the offset after its text, or the offset of a mistake and what it is.
type Read = Result<(Value, usize), (usize, Miss)>;

impl<O: Observer> Walk<'_, O> {
    #[inline(never)]
    pub(super) fn number(&mut self, at: u32, step: Step, token: usize) -> bool {
        let tables = self.views.tables;
        let reader = &tables.readers[step.argument() as usize];
        let (line, mut start) = (self.line, self.tokens.start(token));
        self.observer.operand(step.operand(), start);
        if reader.joint.1 != 0 {
            return self.set(at, step, reader, token);
        } else if reader.has_sign {
            match line.get(start) {
                Some(b'+') => start += 1,
                Some(b'-') => {}
                _ => return self.miss(token, Miss::Literal(b'+'.into())).is_some(),
            }
        } else if reader.names != 0 && self.name(at, step, reader.names, (token, token)) {
            return true;
        }
        let mark = reader.mark.of(tables.text.as_bytes());
        let pairs = mark.iter().zip(&line[start..]);
        let signs = pairs.take_while(|(a, b)| a == b).count();
        start += signs;
        let is_subtracted = token != 0 && self.tokens.symbol(token - 1) == b'-'.into();
        let place = (start, is_subtracted && !reader.has_sign);
        let runs_on = start != 0 && line.get(start) == Some(&b'.') && is_name_byte(line[start - 1]);
        let read = match runs_on {
            true => Err((start, Miss::Class(step.argument()))),
            false => self.read_number(step, reader, line, place),
        };
        let (value, end) = match read {
            Ok(read) => read,
            Err((offset, miss)) => {
                self.observer.miss(offset, miss);
                return false;
            }
        };
        let marks = (signs, mark.len());
        // In `put 3 -5`, the sign may start the next operand.
        if end - start > 3
            && let Some(cut) = loose_sign(&line[start..end]).map(|it| start + it)
            && let Ok((first, end)) = self.read_number(step, reader, &line[..cut], place)
            && self.take_number(at, step, (token, start..end), first, marks)
        {
            return true;
        }
        self.take_number(at, step, (token, start..end), value, marks)
    }

    /// Goes on after `value`, which stands at `text` from `token` on. Of the `whole` mark that asks
    /// for a prefix, it has so many `signs` before it.
    #[inline(always)]
    fn take_number(
        &mut self,
        at: u32,
        step: Step,
        (mut token, text): (usize, core::ops::Range<usize>),
        value: Value,
        (signs, whole): (usize, usize),
    ) -> bool {
        let operand = step.operand();
        if step.tied() && self.inst.get(operand) != value {
            return self.miss(token, Miss::Tie).is_some();
        }
        if let Value::Symbol(handle) = value
            && (1..whole).contains(&signs)
        {
            self.symbols.pin(handle);
        }
        let before = (self.inst.symbolic, self.inst.marked, self.swallowed);
        self.inst.set(operand, value);
        self.inst.marked |= u32::from(signs == whole && signs != 0) << operand;
        self.swallowed += match value {
            Value::Symbol(_) => text.len(),
            Value::Number(_) => usize::from(self.line.get(text.start) == Some(&b'(')),
        };
        let matched = match self.tokens.cut {
            true => self.run_from(at + 1, text.end),
            false => {
                while self.tokens.start(token) < text.end {
                    token += 1;
                }
                self.run(at + 1, token)
            }
        };
        if !matched {
            (self.inst.symbolic, self.inst.marked, self.swallowed) = before;
        }
        matched
    }

    /// Goes on after a long expression, with tokens that are read afresh from `offset`.
    #[cold]
    fn run_from(&mut self, at: u32, offset: usize) -> bool {
        let before = self.tokens;
        self.tokens.read(self.views.lexicon, self.line, offset);
        let matched = self.run(at, 0);
        self.tokens = before;
        matched
    }

    /// Reads the number of `line` at `place`, which is as for [`expression::parse`].
    #[inline]
    fn read_number(
        &mut self,
        step: Step,
        reader: &Reader,
        line: &[u8],
        place @ (start, _): (usize, bool),
    ) -> Read {
        let (forms, cpu) = (self.views.forms, self.cpu);
        let expected = (start, Miss::Class(step.argument()));
        if step.action() == Action::Float {
            let format = float::Format::of(&forms.classes[reader.class.index()]);
            let (bits, len) = float::parse(&line[start..], format).ok_or(expected)?;
            return Ok((Value::Number(bits as i64), start + len));
        }
        if reader.spelling.1 != 0 {
            let pattern = reader.spelling.of(self.views.tables.text.as_bytes());
            let (value, len) = spelled::parse(&line[start..], pattern).ok_or(expected)?;
            return Ok((Value::Number(value), start + len));
        }
        let tables = self.views.text;
        let parsed = expression::parse(Syntax { tables, forms, cpu }, line, place, self.symbols);
        parsed.map_err(|error| match error.fault {
            Fault::Missing | Fault::Symbol if error.offset == start => expected,
            fault => (error.offset, Miss::Expression(fault)),
        })
    }
}

/// The offset in `text` of the first minus sign that has white space before it and none after it.
#[inline]
fn loose_sign(text: &[u8]) -> Option<usize> {
    let is_loose = |it: &[u8]| matches!(*it, [b' ' | b'\t', b'-', next] if next > b' ');
    text.windows(3).position(is_loose).map(|blank| blank + 1)
}
