//! A code buffer with labels, for JITs.
//!
//! What a compiled encoder covers is appended to a vector, with no other work. Everything else, such as
//! a packet or a branch that has to grow, goes to an [`Assembler`], which is made when first needed.

mod branch;
mod label;
mod patch;
mod typed;

use std::marker::PhantomData;
use std::mem::take;

use isagen_runtime::{EncodeError, Inst, Target, Word};

pub use self::label::Label;
pub use self::patch::PatchPoint;
use self::{branch::Event, label::LabelState};
use crate::build::{Assembler, IdList};
use crate::error::{Error, Result, fail};
use crate::layout::ImageScratch;
use crate::limits::MAX_OUTPUT;
use crate::target::Machine;

/// The room for compiled encoders' words that is made at a time.
const ROOM: usize = 256;

/// Instructions for one address. Each takes its shortest form, and a branch the shortest that reaches.
///
/// With a target's type as `T`, from [`CodeBuffer::typed`], it has the methods of that target's `Emit`.
pub struct CodeBuffer<'t, T: ?Sized = dyn Target + 't> {
    /// The code that the assembler has not seen. While the assembler has to confirm that more may
    /// follow, this has no capacity, so that one test covers both that and a lack of room.
    plain: Vec<u8>,
    /// The memory of `plain` while that has none.
    spare: Vec<u8>,
    machine: Machine<'t>,
    address: u64,
    labels: IdList<LabelState>,
    /// The labels and branches of `plain`.
    events: Vec<Event>,
    /// Why the assembler could not take over the code, for `finish` to report.
    refusal: Option<Error>,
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
    /// The id of the label whose address comes first in `addresses`.
    first_label: u32,
    addresses: Vec<Option<u64>>,
}

impl Finished {
    /// The address that `label` has in this code, if it was bound.
    pub fn address(&self, label: Label) -> Option<u64> {
        *self
            .addresses
            .get(label.0.wrapping_sub(self.first_label) as usize)?
    }
}

impl<'t> CodeBuffer<'t> {
    /// An empty buffer for code that will run at `address`, on any target.
    #[inline(always)]
    pub fn new(machine: impl Into<Machine<'t>>, address: u64) -> Self {
        Self::on(machine.into(), address)
    }
}

impl<'t, T: ?Sized> CodeBuffer<'t, T> {
    #[inline(always)]
    fn on(machine: Machine<'t>, address: u64) -> Self {
        Self {
            plain: Vec::new(),
            spare: Vec::new(),
            machine,
            address,
            labels: IdList::default(),
            events: Vec::new(),
            refusal: None,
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
    #[inline(always)]
    pub fn push(&mut self, inst: impl Into<Inst>) -> Result<()> {
        let inst = inst.into();
        match self.machine.isa.encode_compiled(&inst) {
            Some(word) if self.append(word) => Ok(()),
            // With a copy here, the instruction needs no place in memory on the way above.
            _ => {
                let mut copy = Inst::default();
                copy.copy_from(&inst);
                self.assemble(&mut copy)
            }
        }
    }

    /// Appends a packet.
    pub fn push_packet(&mut self, insts: &[Inst]) -> Result<()> {
        self.packet(|code| insts.iter().try_for_each(|&inst| code.push(inst)))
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
        if !self.uses_assembler || !self.events.is_empty() {
            self.hand_over();
        }
        let asm = self.asm.as_mut().expect("it has been started");
        // Whoever gets the assembler may change what the next instruction has to become.
        if self.plain.capacity() != 0 {
            asm.append_code(&self.plain);
            self.plain.clear();
            self.spare = take(&mut self.plain);
        }
        asm
    }

    /// Lays the code out. It is an error if a label was used but never bound.
    #[inline(always)]
    pub fn finish(mut self) -> Result<Finished> {
        self.finish_in_place()?;
        Ok(self.finished)
    }

    /// Like [`Self::finish`], but keeps the buffer and its memory. The buffer is then empty, also
    /// after an error, and refuses its old labels.
    #[inline]
    pub fn finish_in_place(&mut self) -> Result<&Finished> {
        self.finished.first_label = self.labels.ids().start;
        self.finished.addresses.clear();
        let result = self.finish_plain().map_or_else(|| self.lay_out(), Ok);
        self.restart(self.address);
        result.map(|()| &self.finished)
    }

    /// Empties the buffer but keeps its memory, for code that will run at `address`.
    #[inline]
    pub fn restart(&mut self, address: u64) {
        (self.address, self.uses_assembler) = (address, false);
        self.refusal = None;
        self.plain.clear();
        self.events.clear();
        self.labels.renew();
    }

    /// Finishes code that needs no assembler.
    #[inline(always)]
    fn finish_plain(&mut self) -> Option<()> {
        let end = self.address.checked_add(self.plain.len() as u64)?;
        let fits = self.plain.len() as u64 <= MAX_OUTPUT
            && end == self.machine.isa.cpu().wrap_address(end);
        (fits && !self.uses_assembler).then_some(())?;
        if !self.labels.ids().is_empty() {
            self.aim_branches()?;
            let addresses = self.labels.iter().map(|it| it.address);
            self.finished.addresses.extend(addresses);
        }
        std::mem::swap(&mut self.plain, &mut self.finished.bytes);
        Some(())
    }

    #[inline(never)]
    fn lay_out(&mut self) -> Result<()> {
        self.between_packets()?;
        self.refusal.take().map_or(Ok(()), Err)?;
        let asm = self.asm.as_mut().expect("it has been started");
        let layout = asm.write_image(&mut self.scratch, &mut self.finished.bytes)?;
        self.finished
            .addresses
            .extend(self.labels.iter().map(|label| {
                let place = label
                    .twin
                    .and_then(|(symbol, _)| asm.locate(symbol, layout));
                let bound =
                    place.map(|(section, offset)| layout.address(section).wrapping_add(offset));
                bound.or(label.address)
            }));
        Ok(())
    }

    /// Starts the assembler if it is not in use, and tells it what it has missed.
    #[cold]
    fn hand_over(&mut self) {
        if !std::mem::replace(&mut self.uses_assembler, true) {
            match &mut self.asm {
                Some(asm) => asm.restart(self.address),
                none => *none = Some(Box::new(Assembler::at(self.machine, self.address))),
            }
        }
        if let Err(error) = self.replay() {
            self.refusal.get_or_insert(error);
        }
    }

    fn between_packets(&mut self) -> Result<&mut Assembler<'t>> {
        if self.in_packet {
            fail!("only instructions can stand within a packet");
        }
        Ok(self.assembler())
    }

    /// Appends a compiled encoder's `word`, unless the assembler has to see its instruction.
    #[inline(always)]
    fn append(&mut self, word: Word) -> bool {
        if self.plain.capacity() - self.plain.len() < 16 {
            return self.make_room_for(u128::from_le_bytes(*word.padded()), word.size());
        }
        match word.size() {
            4 => self.plain.extend_from_slice(&word.padded()[..4]),
            2 => self.plain.extend_from_slice(&word.padded()[..2]),
            size => {
                let end = self.plain.len() + size;
                self.plain.extend_from_slice(word.padded());
                self.plain.truncate(end);
            }
        }
        true
    }

    /// Does what [`Self::append`] does for the first `size` of `bytes`, where `plain` has no room.
    #[cold]
    #[inline(never)]
    fn make_room_for(&mut self, bytes: u128, size: usize) -> bool {
        let is_open = match self.uses_assembler {
            true => self.assembler().takes_compiled_code(),
            false => self.plain.len() as u64 <= MAX_OUTPUT,
        };
        if is_open {
            if self.plain.capacity() == 0 {
                self.plain = take(&mut self.spare);
            }
            self.plain.reserve(ROOM);
            self.plain.extend_from_slice(&bytes.to_le_bytes()[..size]);
        }
        is_open
    }

    #[inline(never)]
    fn assemble(&mut self, inst: &mut Inst) -> Result<()> {
        self.translate_labels(inst)?;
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
