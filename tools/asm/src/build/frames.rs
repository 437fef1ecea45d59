//! Gathers call-frame instructions into the rules of each procedure.

use gimli::write::{Address, CallFrameInstruction as Rule, Expression};
use gimli::{DwEhPe, Register};

use super::{Assembler, CallFrame, EncodedPointer, SectionOffset};
use crate::error::{Error, Location, Result, fail};
use crate::target::IsaExt;

/// A procedure, from `.cfi_startproc` to `.cfi_endproc`.
pub(crate) struct Frame {
    pub location: Location,
    pub start: SectionOffset,
    pub end: SectionOffset,
    /// Whether the rules that hold on entry are left out.
    pub simple: bool,
    /// Whether the procedure returns from a signal handler.
    pub signal: bool,
    pub return_address: Register,
    pub personality: Option<(DwEhPe, Address)>,
    pub lsda: Option<(DwEhPe, Address)>,
    pub rules: Vec<(SectionOffset, Rule)>,
    /// The CFA's offset from its register.
    offset: i32,
    /// The values of `offset` that `.cfi_remember_state` saved.
    remembered: Vec<i32>,
}

/// The procedures of a file, and the tables that they are wanted in.
#[derive(Default)]
pub(crate) struct Frames {
    pub frames: Vec<Frame>,
    open: Option<Frame>,
    pub no_eh_frame: bool,
    pub debug_frame: bool,
}

/// The rule that `.cfi_escape` spells in bytes; gimli writes no raw ones.
fn escape(bytes: &[u8]) -> Result<Rule> {
    fn number(bytes: &mut &[u8]) -> Option<u32> {
        let length = bytes.iter().take(4).position(|byte| byte & 0x80 == 0)? + 1;
        let digits = bytes.split_off(..length)?.iter().rev();
        Some(digits.fold(0, |value, byte| value << 7 | u32::from(byte & 0x7f)))
    }
    fn rule(opcode: u8, bytes: &mut &[u8]) -> Option<Rule> {
        let register = |bytes: &mut &[u8]| Some(Register(number(bytes)?.try_into().ok()?));
        let block = |bytes: &mut &[u8]| {
            (number(bytes)? as usize == bytes.len()).then(|| Expression::raw(bytes.to_vec()))
        };
        Some(match gimli::DwCfa(opcode) {
            gimli::DW_CFA_def_cfa_expression => Rule::CfaExpression(block(bytes)?),
            gimli::DW_CFA_expression => Rule::Expression(register(bytes)?, block(bytes)?),
            gimli::DW_CFA_val_expression => Rule::ValExpression(register(bytes)?, block(bytes)?),
            gimli::DW_CFA_GNU_args_size => {
                Rule::ArgsSize(number(bytes).filter(|_| bytes.is_empty())?)
            }
            _ => return None,
        })
    }
    let parts = bytes.split_first();
    let fault = "`.cfi_escape` takes one rule: an expression, or the size of the arguments";
    let rule = parts.and_then(|(&opcode, mut rest)| rule(opcode, &mut rest));
    rule.ok_or_else(|| Error::new(fault))
}

impl Assembler<'_> {
    /// Adds to the unwind tables, at the place of what is written next. In a packet, that is the
    /// packet's start. [`Self::finish`] writes the tables, unless the output is raw.
    pub fn call_frame(&mut self, instruction: &CallFrame) -> Result<()> {
        match *instruction {
            CallFrame::Sections {
                eh_frame,
                debug_frame,
            } => (self.frames.no_eh_frame, self.frames.debug_frame) = (!eh_frame, debug_frame),
            CallFrame::Start => self.start_frame(false)?,
            CallFrame::StartSimple => self.start_frame(true)?,
            CallFrame::End => {
                self.open_frame()?.end = self.place();
                self.frames.frames.extend(self.frames.open.take());
            }
            CallFrame::Personality(ref routine) => {
                self.open_frame()?.personality = self.encoded_pointer(routine.as_ref())?;
            }
            CallFrame::Lsda(ref table) => {
                self.open_frame()?.lsda = self.encoded_pointer(table.as_ref())?;
            }
            CallFrame::ReturnColumn(register) => {
                self.open_frame()?.return_address = Register(register);
            }
            CallFrame::SignalFrame => self.open_frame()?.signal = true,
            _ => {
                let place = self.place();
                self.open_frame()?.add_rule(place, instruction)?;
            }
        }
        Ok(())
    }

    fn open_frame(&mut self) -> Result<&mut Frame> {
        let section = self.current_section();
        match &mut self.frames.open {
            Some(frame) if frame.start.section == section => Ok(frame),
            Some(_) => fail!("the open `.cfi_startproc` is in another section"),
            None => fail!("there is no open `.cfi_startproc`"),
        }
    }

    fn start_frame(&mut self, simple: bool) -> Result<()> {
        let Some(return_address) = self.isa.objects().return_address else {
            fail!("the description has no `unwind` record");
        };
        self.has_debug_tables = true;
        let frame = Frame {
            location: self.location,
            start: self.place(),
            end: self.place(),
            simple,
            signal: false,
            return_address: Register(return_address),
            personality: None,
            lsda: None,
            rules: Vec::new(),
            offset: 0,
            remembered: Vec::new(),
        };
        let unclosed = self.frames.open.replace(frame);
        unclosed.map_or(Ok(()), |unclosed| Err(unclosed.never_ends()))
    }

    fn encoded_pointer(
        &mut self,
        pointer: Option<&EncodedPointer>,
    ) -> Result<Option<(DwEhPe, Address)>> {
        let Some(pointer) = pointer else {
            return Ok(None);
        };
        let encoding = DwEhPe(pointer.encoding);
        if ![gimli::DW_EH_PE_absptr, gimli::DW_EH_PE_pcrel].contains(&encoding.application()) {
            fail!("a pointer is either absolute or relative to its own place");
        }
        let symbol = self.symbol(&pointer.symbol).0 as usize;
        Ok(Some((encoding, Address::Symbol { symbol, addend: 0 })))
    }
}

impl Frames {
    pub fn check_closed(&self) -> Result<()> {
        self.open
            .as_ref()
            .map_or(Ok(()), |frame| Err(frame.never_ends()))
    }
}

impl Frame {
    fn never_ends(&self) -> Error {
        Error::new("this `.cfi_startproc` has no `.cfi_endproc`").at(self.location)
    }

    /// Adds the rule that `instruction` states, if it states one.
    fn add_rule(&mut self, place: SectionOffset, instruction: &CallFrame) -> Result<()> {
        let too_far = || Error::new("the offset does not fit 32 bits");
        let rule = match *instruction {
            CallFrame::Offset(register, at) => Rule::Offset(Register(register), at),
            CallFrame::ValOffset(register, at) => Rule::ValOffset(Register(register), at),
            CallFrame::RelOffset(register, at) => {
                let at = at.checked_sub(self.offset).ok_or_else(too_far)?;
                Rule::Offset(Register(register), at)
            }
            CallFrame::DefCfa(register, offset) => Rule::Cfa(Register(register), offset),
            CallFrame::DefCfaRegister(register) => Rule::CfaRegister(Register(register)),
            CallFrame::DefCfaOffset(offset) => Rule::CfaOffset(offset),
            CallFrame::AdjustCfaOffset(change) => {
                Rule::CfaOffset(self.offset.checked_add(change).ok_or_else(too_far)?)
            }
            CallFrame::Restore(register) => Rule::Restore(Register(register)),
            CallFrame::Undefined(register) => Rule::Undefined(Register(register)),
            CallFrame::SameValue(register) => Rule::SameValue(Register(register)),
            CallFrame::Register(saved, holder) => Rule::Register(Register(saved), Register(holder)),
            CallFrame::RememberState => Rule::RememberState,
            CallFrame::RestoreState => Rule::RestoreState,
            CallFrame::NegateRaState => Rule::NegateRaState,
            CallFrame::Escape(ref bytes) => escape(bytes)?,
            _ => return Ok(()),
        };
        match rule {
            Rule::Cfa(_, offset) | Rule::CfaOffset(offset) => self.offset = offset,
            Rule::RememberState => self.remembered.push(self.offset),
            Rule::RestoreState => match self.remembered.pop() {
                Some(offset) => self.offset = offset,
                None => fail!("there is no `.cfi_remember_state` to undo"),
            },
            _ => {}
        }
        self.rules.push((place, rule));
        Ok(())
    }
}
