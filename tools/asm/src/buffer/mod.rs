//! A code buffer with labels, for JITs.
//!
//! An instruction that a compiled encoder covers goes to a small array, with no other work. Labels,
//! packets and all else go to an [`Assembler`], which is made when it is first needed.

mod label;
mod patch;
mod typed;

use std::marker::PhantomData;

use isagen_runtime::{EncodeError, Inst, Target, Word};

pub use self::label::Label;
pub use self::patch::PatchPoint;
use crate::build::{Assembler, SymbolId};
use crate::error::{Error, Result, fail};
use crate::layout::ImageScratch;
use crate::limits::MAX_OUTPUT;
use crate::target::Machine;

/// The bytes of compiled encoders' output that are gathered before they are moved on.
const STAGE: usize = 1024;
/// A length of the stage that sends the next instruction to [`CodeBuffer::reopen`].
const CLOSED: u32 = 1 << 16;

/// Instructions for one address. Each takes its shortest form, and a branch the shortest that reaches.
///
/// With a target's type as `T`, from [`CodeBuffer::typed`], it has the methods of that target's `Emit`.
pub struct CodeBuffer<'t, T: ?Sized = dyn Target + 't> {
    /// Where the next word goes in `stage`, plus [`CLOSED`] if that has to be confirmed first.
    staged: u32,
    stage: [u8; STAGE + 16],
    /// The code before `stage`, as long as there is no assembler.
    plain: Vec<u8>,
    machine: Machine<'t>,
    address: u64,
    asm: Option<Box<Assembler<'t>>>,
    /// Whether `asm` holds any of the current code.
    uses_assembler: bool,
    /// Whether instructions are being gathered into a packet.
    in_packet: bool,
    scratch: ImageScratch<'t>,
    finished: Finished,
    target: PhantomData<&'t T>,
}

/// What a [`CodeBuffer`] made.
#[derive(Clone, Debug, Default)]
pub struct Finished {
    /// The code.
    pub bytes: Vec<u8>,
    addresses: Vec<(SymbolId, u64)>,
}

impl Finished {
    /// The address that `label` was bound to in this code.
    pub fn address(&self, label: Label) -> Option<u64> {
        let found = self
            .addresses
            .binary_search_by_key(&label.symbol.0, |it| it.0.0);
        found.ok().map(|index| self.addresses[index].1)
    }
}

impl<'t> CodeBuffer<'t> {
    /// An empty buffer for code that will run at `address`, on any target.
    #[inline]
    pub fn new(machine: impl Into<Machine<'t>>, address: u64) -> Self {
        Self::on(machine.into(), address)
    }
}

impl<'t, T: ?Sized> CodeBuffer<'t, T> {
    #[inline]
    fn on(machine: Machine<'t>, address: u64) -> Self {
        Self {
            staged: 0,
            stage: [0; STAGE + 16],
            plain: Vec::new(),
            machine,
            address,
            asm: None,
            uses_assembler: false,
            in_packet: false,
            scratch: ImageScratch::default(),
            finished: Finished::default(),
            target: PhantomData,
        }
    }

    /// Appends an instruction or an alias. On a target with packets it is a packet of one, except
    /// within [`Self::packet`].
    #[inline]
    pub fn push(&mut self, inst: impl Into<Inst>) -> Result<()> {
        let inst = &inst.into();
        match self.machine.isa.encode_compiled(inst) {
            Some(word) if self.stage_word(word) => Ok(()),
            _ => self.assemble(inst),
        }
    }

    /// Appends a packet.
    pub fn push_packet(&mut self, insts: &[Inst]) -> Result<()> {
        self.between_packets()?.packet(insts)
    }

    /// Appends the instructions that `write` gives as one packet, with the prefixes, pairs and order
    /// that it needs.
    pub fn packet(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.packet_with("", write)
    }

    /// Like [`Self::packet`], with the text after the closing bracket, such as `:endloop0`.
    pub fn packet_with(
        &mut self,
        suffixes: &str,
        write: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let asm = self.between_packets()?;
        let (mut rest, mut set) = (suffixes.trim(), 0);
        while !rest.is_empty() {
            let Some((suffix, len)) = asm.packets.tables.suffix(rest.as_bytes()) else {
                fail!("`{rest}` is no suffix of this target's packets");
            };
            (rest, set) = (rest[len..].trim_start(), set | suffix);
        }
        asm.begin_packet()?;
        self.in_packet = true;
        let written = write(self);
        self.in_packet = false;
        written.and_then(|()| self.assembler().close_packet(set))
    }

    /// Appends `bytes` as data.
    pub fn data(&mut self, bytes: &[u8]) -> Result<()> {
        self.between_packets()?.bytes(bytes)
    }

    /// Pads to an address that is a multiple of `bytes`, with instructions that do nothing.
    pub fn align(&mut self, bytes: u64) -> Result<()> {
        self.between_packets()?.align(bytes)
    }

    /// The assembler behind the buffer, for expressions and for data that refers to labels.
    pub fn assembler(&mut self) -> &mut Assembler<'t> {
        if !self.uses_assembler {
            self.start_assembler();
        }
        let asm = self.asm.as_mut().expect("it has been started");
        // Whoever gets the assembler may change what the next instruction has to become.
        let staged = std::mem::replace(&mut self.staged, CLOSED) % CLOSED;
        asm.append_code(&self.stage[..staged as usize]);
        asm
    }

    /// Lays the code out. It is an error if a label was used but never bound.
    pub fn finish(mut self) -> Result<Finished> {
        self.finish_in_place()?;
        Ok(self.finished)
    }

    /// Like [`Self::finish`], but keeps the buffer and its memory. The buffer is then empty, also
    /// after an error, and refuses its old labels.
    #[inline]
    pub fn finish_in_place(&mut self) -> Result<&Finished> {
        let last = self.address.checked_add(self.plain_len() as u64);
        let fits = last.is_some_and(|it| it == self.machine.isa.cpu().wrap_address(it));
        if self.uses_assembler || !fits {
            self.lay_out()?;
        } else {
            self.move_stage();
            std::mem::swap(&mut self.plain, &mut self.finished.bytes);
            self.finished.addresses.clear();
            self.restart(self.address);
        }
        Ok(&self.finished)
    }

    /// Empties the buffer but keeps its memory, for code that will run at `address`.
    #[inline]
    pub fn restart(&mut self, address: u64) {
        (self.staged, self.address, self.uses_assembler) = (0, address, false);
        self.plain.clear();
    }

    #[inline(never)]
    fn lay_out(&mut self) -> Result<()> {
        self.between_packets()?;
        self.restart(self.address);
        let asm = self.asm.as_mut().expect("it has been started");
        let Finished { bytes, addresses } = &mut self.finished;
        addresses.clear();
        let layout = asm.write_image(&mut self.scratch, bytes)?;
        addresses.extend(asm.symbols.ids().filter_map(|symbol| {
            let (section, offset) = asm.locate(symbol, layout)?;
            Some((symbol, layout.address(section).wrapping_add(offset)))
        }));
        Ok(())
    }

    #[cold]
    fn start_assembler(&mut self) {
        let asm = match &mut self.asm {
            Some(asm) => {
                asm.restart(self.address);
                asm
            }
            none => none.insert(Box::new(Assembler::at(self.machine, self.address))),
        };
        asm.append_code(&self.plain);
        self.plain.clear();
        self.uses_assembler = true;
    }

    fn between_packets(&mut self) -> Result<&mut Assembler<'t>> {
        if self.in_packet {
            fail!("only instructions can stand within a packet");
        }
        Ok(self.assembler())
    }

    /// Appends a compiled encoder's `word`, unless the assembler has to see its instruction.
    #[inline(always)]
    fn stage_word(&mut self, word: Word) -> bool {
        let mut at = self.staged as usize;
        if at > STAGE {
            if !self.reopen() {
                return false;
            }
            at = 0;
        }
        self.stage[at..at + 16].copy_from_slice(word.padded());
        self.staged = (at + word.size()) as u32;
        true
    }

    /// Empties the stage, and tells whether it may take more words.
    #[cold]
    #[inline(never)]
    fn reopen(&mut self) -> bool {
        let room = 2 * STAGE as u64;
        let is_open = match self.uses_assembler {
            true => self.assembler().takes_compiled_code(room),
            false => {
                self.move_stage();
                self.plain.len() as u64 + room <= MAX_OUTPUT
            }
        };
        self.staged = if is_open { 0 } else { CLOSED };
        is_open
    }

    #[inline]
    fn plain_len(&self) -> usize {
        self.plain.len() + (self.staged % CLOSED) as usize
    }

    #[inline]
    fn move_stage(&mut self) {
        let staged = std::mem::take(&mut self.staged) % CLOSED;
        self.plain.extend_from_slice(&self.stage[..staged as usize]);
    }

    #[inline(never)]
    fn assemble(&mut self, inst: &Inst) -> Result<()> {
        let (in_packet, asm) = (self.in_packet, self.assembler());
        let written = match in_packet {
            true => asm.packet_member(inst),
            false => asm.instruction(inst),
        };
        written.map_err(|error| named(asm, inst, error))
    }
}

/// `error`, after the names of the instruction and of the operand that it is about. A JIT has no
/// line of text to show.
#[cold]
fn named(asm: &Assembler<'_>, inst: &Inst, error: Error) -> Error {
    let (isa, forms) = (asm.isa(), asm.isa().forms());
    if forms.form_of(inst).is_err() {
        return error;
    }
    let form = isa.info().form_name(inst.form);
    let operand = match forms.check(isa.cpu(), inst, u32::MAX) {
        Err(EncodeError::Operand(index, _)) => isa.operand_names(inst.form).nth(index.into()),
        _ => None,
    };
    match operand {
        Some(operand) => Error::new(format_args!("`{operand}` of {form}: {error}")),
        None => Error::new(format_args!("{form}: {error}")),
    }
}
