//! Remembers what the instructions that a compiler gives came to; most are ones that it gave before.

use isagen_runtime::OperandError;
use isagen_runtime::packet::CachedEncoding;
use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::{Inst, set_bits};

use super::{Assembler, Expr};
use crate::cache::{Cache, Key};
use crate::error::{Error, Result};

/// The bytes of an instruction, with zeros after them.
#[derive(Clone, Copy)]
pub(crate) struct Bytes {
    len: u8,
    padded: [u8; 16],
}

impl Bytes {
    #[inline]
    pub fn new(bytes: &[u8]) -> Option<Self> {
        let mut padded = [0; 16];
        padded.get_mut(..bytes.len())?.copy_from_slice(bytes);
        Some(Self {
            len: bytes.len() as u8,
            padded,
        })
    }
}

#[derive(Default)]
pub(crate) struct Known {
    words: Cache<3, { 1 << 12 }, Bytes>,
    digests: Cache<3, { 1 << 12 }, Option<CachedEncoding>>,
}

impl Assembler<'_> {
    /// The key of `inst` as things stand, if it has a few small operands and at most one symbol.
    #[inline]
    fn key(&self, inst: &Inst) -> Option<Key<3>> {
        let mut values = [0; 4];
        for (index, &value) in inst.values().iter().enumerate() {
            let value = if inst.symbolic >> index & 1 == 1 {
                0
            } else {
                value
            };
            *values.get_mut(index)? = u64::from(i32::try_from(value).ok()? as u32);
        }
        let flags = u64::from(inst.symbolic | inst.marked << 4 | (inst.omitted % 16) << 8);
        let head = u64::from(self.revision) << 32 | flags << 16 | u64::from(inst.form.0);
        Some(Key([
            head,
            values[0] << 32 | values[1],
            values[2] << 32 | values[3],
        ]))
    }

    /// Writes an instruction, whose symbolic operands are [`Expr`](crate::build::Expr)s. An alias is
    /// expanded, a shorter form is used if there is one, and a branch grows if it has to. On a target
    /// with packets, it is a packet by itself.
    #[inline]
    pub fn instruction(&mut self, inst: &Inst) -> Result<()> {
        self.check_handles(inst)?;
        let may_repeat = inst.symbolic == 0 && !self.packets.exist();
        let Some(key) = may_repeat.then(|| self.key(inst)).flatten() else {
            return self.check_and_write(inst);
        };
        if let Some(&bytes) = self.known.words.get(&key) {
            return self.repeat(&bytes);
        }
        let mark = self.mark();
        self.used_position = false;
        self.check_and_write(inst)?;
        if let Some(bytes) = self.bytes_since(mark) {
            self.known.words.put(key, bytes);
        }
        Ok(())
    }

    /// Checks that `inst` is this target's, and that each of its symbols is an expression of this
    /// assembler in an operand that takes a number.
    #[inline]
    pub(crate) fn check_handles(&self, inst: &Inst) -> Result<()> {
        let forms = self.isa.forms();
        forms.form_of(inst).map_err(Error::new)?;
        set_bits(inst.symbolic).try_for_each(|operand| match forms.field(inst.form, operand).kind {
            ClassKind::Registers => Err(Error::new(OperandError::VirtualRegister)),
            ClassKind::Enum | ClassKind::Float => Err(Error::new(OperandError::Symbolic)),
            _ => self.check_expr(Expr(inst.values[operand] as u32)),
        })
    }

    fn check_and_write(&mut self, inst: &Inst) -> Result<()> {
        self.isa
            .forms()
            .check(self.isa.cpu(), inst, u32::MAX)
            .map_err(Error::new)?;
        self.new_instruction(inst)
    }

    /// Adds `inst` to the open packet.
    #[inline]
    pub(crate) fn add_known(&mut self, inst: &Inst) -> Result<()> {
        self.check_handles(inst)?;
        let key = self.key(inst);
        let digest = match key.and_then(|key| self.known.digests.get(&key)) {
            Some(&digest) => digest,
            None => key.and_then(|key| {
                let digest = self.digest(inst);
                self.known.digests.put(key, digest);
                digest
            }),
        };
        match digest {
            Some(digest) => self.add_digested(inst, digest),
            None => self.add_to_packet(inst),
        }
    }

    /// How many bytes and fixups the current section has.
    #[inline]
    pub(crate) fn mark(&mut self) -> (usize, usize) {
        (self.current().data.len(), self.current().fixups.len())
    }

    /// What was written since `mark`, if it would be the same anywhere.
    #[inline]
    pub(crate) fn bytes_since(&mut self, (start, fixups): (usize, usize)) -> Option<Bytes> {
        let is_settled = !self.used_position && self.current().fixups.len() == fixups;
        Bytes::new(&self.current().data[start..]).filter(|it| is_settled && it.len != 0)
    }

    /// Writes the bytes of an instruction again.
    #[inline]
    pub(crate) fn repeat(&mut self, Bytes { len, padded }: &Bytes) -> Result<()> {
        let data = &mut self.begin(true, 16)?.data;
        data.extend_from_slice(padded);
        data.truncate(data.len() - padded.len() + usize::from(*len));
        Ok(())
    }
}
