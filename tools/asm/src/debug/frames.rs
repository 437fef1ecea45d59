//! `.cfi_*`, which become `.eh_frame` or `.debug_frame`.

use gimli::write::{
    Address, CallFrameInstruction as Rule, CommonInformationEntry, DebugFrame, EhFrame, Expression,
    FrameDescriptionEntry, FrameTable,
};
use gimli::{DwEhPe, Register};

use super::{Table, encoding};
use crate::assembler::Assembler;
use crate::error::{Error, Location, Result, fail, quoted};
use crate::layout::Layout;
use crate::object::SectionHeader;
use crate::section::Place;
use crate::source::Arguments;
use crate::target::Facts;

struct Frame {
    location: Location,
    start: Place,
    end: Place,
    /// Whether the rules that hold on entry are left out.
    simple: bool,
    signal: bool,
    return_address: Register,
    personality: Option<(DwEhPe, Address)>,
    lsda: Option<(DwEhPe, Address)>,
    rules: Vec<(Place, Rule)>,
    /// The distance of the frame's address from its register, and those that were remembered.
    offset: i32,
    remembered: Vec<i32>,
}

#[derive(Default)]
pub(crate) struct Frames {
    frames: Vec<Frame>,
    open: Option<Frame>,
    no_eh_frame: bool,
    debug_frame: bool,
}

fn register(args: &mut Arguments, asm: &mut Assembler) -> Result<Register> {
    if args.peek().first().is_some_and(u8::is_ascii_digit) {
        return args.number(asm, "a register's number").map(Register);
    }
    let name = args.until_comma();
    let info = asm.isa.info();
    let register = str::from_utf8(name)
        .ok()
        .and_then(|name| info.register(name));
    match register.and_then(|register| info.registers[register.index()].dwarf) {
        Some(number) => Ok(Register(number)),
        None => fail!("{} is not a register with a DWARF number", quoted(name)),
    }
}

fn register_and_offset(args: &mut Arguments, asm: &mut Assembler) -> Result<(Register, i32)> {
    let register = register(args, asm)?;
    args.expect(b',')?;
    Ok((register, args.number(asm, "an offset")?))
}

fn pointer(args: &mut Arguments, asm: &mut Assembler) -> Result<Option<(DwEhPe, Address)>> {
    let encoding = DwEhPe(args.number(asm, "a pointer's encoding")?);
    if encoding == gimli::DW_EH_PE_omit {
        return Ok(None);
    }
    if ![gimli::DW_EH_PE_absptr, gimli::DW_EH_PE_pcrel].contains(&encoding.application()) {
        fail!("a pointer is either absolute or relative to its own place");
    }
    args.expect(b',')?;
    Ok(Some((
        encoding,
        Address::Symbol {
            symbol: args.name(asm)?.0 as usize,
            addend: 0,
        },
    )))
}

/// The rule that `.cfi_escape` spells in bytes; gimli writes no raw ones.
fn escape(args: &mut Arguments, asm: &mut Assembler) -> Result<Rule> {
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
    let opcode = args.number(asm, "a byte")?;
    let mut bytes = Vec::new();
    while args.comma() {
        bytes.push(args.number(asm, "a byte")?);
    }
    rule(opcode, &mut &bytes[..]).ok_or_else(|| {
        Error::new("`.cfi_escape` takes one rule: an expression, or the size of the arguments")
    })
}

impl Frames {
    /// Runs the directive `.cfi_NAME`, if there is one.
    pub fn directive(
        &mut self,
        name: &[u8],
        args: &mut Arguments,
        asm: &mut Assembler,
    ) -> Result<bool> {
        match name {
            b"sections" => self.choose_sections(args)?,
            b"startproc" => {
                asm.has_debug_tables = true;
                self.start(args, asm)?;
            }
            _ => {
                let Some(frame) = &mut self.open else {
                    fail!("there is no open `.cfi_startproc`")
                };
                if frame.start.section != asm.current_section() {
                    fail!("the open `.cfi_startproc` is in another section");
                }
                if name != b"endproc" {
                    return frame.directive(name, args, asm);
                }
                frame.end = asm.place();
                self.frames.extend(self.open.take());
            }
        }
        Ok(true)
    }

    fn choose_sections(&mut self, args: &mut Arguments) -> Result<()> {
        (self.no_eh_frame, self.debug_frame) = (true, false);
        while !args.is_empty() {
            match args.word()? {
                b".eh_frame" => self.no_eh_frame = false,
                b".debug_frame" => self.debug_frame = true,
                other => fail!(
                    "expected `.eh_frame` or `.debug_frame`, not {}",
                    quoted(other)
                ),
            }
            args.comma();
        }
        Ok(())
    }

    fn start(&mut self, args: &mut Arguments, asm: &Assembler) -> Result<()> {
        let Some(return_address) = asm.isa.objects().return_address else {
            fail!("the description has no `unwind` record");
        };
        let frame = Frame {
            location: asm.location,
            start: asm.place(),
            end: asm.place(),
            simple: args.keyword(b"simple"),
            signal: false,
            return_address: Register(return_address),
            personality: None,
            lsda: None,
            rules: Vec::new(),
            offset: 0,
            remembered: Vec::new(),
        };
        self.open
            .replace(frame)
            .map_or(Ok(()), |unclosed| Err(unclosed.never_ends()))
    }

    pub fn check_closed(&self) -> Result<()> {
        self.open
            .as_ref()
            .map_or(Ok(()), |frame| Err(frame.never_ends()))
    }

    pub fn write(self, asm: &mut Assembler, layout: &Layout) -> Result<()> {
        if self.frames.is_empty() {
            return Ok(());
        }
        if !self.no_eh_frame {
            let mut table = EhFrame(Table::new(asm));
            self.table(asm, layout, true)
                .write_eh_frame(&mut table)
                .map_err(Error::new)?;
            append(table.0, asm, b".eh_frame", SectionHeader::ALLOC)?;
        }
        if self.debug_frame {
            let mut table = DebugFrame(Table::new(asm));
            self.table(asm, layout, false)
                .write_debug_frame(&mut table)
                .map_err(Error::new)?;
            append(table.0, asm, b".debug_frame", 0)?;
        }
        Ok(())
    }

    fn table(&self, asm: &mut Assembler, layout: &Layout, for_unwinding: bool) -> FrameTable {
        let encoding = encoding(asm, if for_unwinding { 1 } else { 4 });
        let frame_register = asm.isa.objects().frame.map(Register);
        let mut table = FrameTable::default();
        for frame in &self.frames {
            // Factors of one can say any offset.
            let mut common = CommonInformationEntry::new(encoding, 1, -1, frame.return_address);
            if let Some(register) = frame_register.filter(|_| !frame.simple) {
                common.add_instruction(Rule::Cfa(register, 0));
            }
            let start = layout.offset(frame.start);
            let distance = |place| (layout.offset(place) - start) as u32;
            let address = Address::Symbol {
                symbol: asm.label_at(frame.start).0 as usize,
                addend: 0,
            };
            let mut entry = FrameDescriptionEntry::new(address, distance(frame.end));
            if for_unwinding {
                common.fde_address_encoding = gimli::DW_EH_PE_pcrel | gimli::DW_EH_PE_sdata4;
                common.signal_trampoline = frame.signal;
                common.personality = frame.personality;
                (common.lsda_encoding, entry.lsda) = frame.lsda.unzip();
            }
            for (place, rule) in &frame.rules {
                entry.add_instruction(distance(*place), rule.clone());
            }
            let common = table.add_cie(common);
            table.add_fde(common, entry);
        }
        table
    }
}

fn append(table: Table, asm: &mut Assembler, name: &[u8], flags: u64) -> Result<()> {
    let section = asm.declare_section(SectionHeader {
        flags,
        ..SectionHeader::named(name)
    });
    asm.within(section, |asm| asm.align(asm.isa.address_size().into()))?;
    table.append(asm, section)
}

impl Frame {
    fn never_ends(&self) -> Error {
        Error::new("this `.cfi_startproc` has no `.cfi_endproc`").at(self.location)
    }

    fn directive(
        &mut self,
        name: &[u8],
        args: &mut Arguments,
        asm: &mut Assembler,
    ) -> Result<bool> {
        let too_far = || Error::new("the offset does not fit 32 bits");
        let rule = match name {
            b"offset" => register_and_offset(args, asm).map(|(r, at)| Rule::Offset(r, at))?,
            b"val_offset" => {
                register_and_offset(args, asm).map(|(r, at)| Rule::ValOffset(r, at))?
            }
            b"rel_offset" => {
                let (register, at) = register_and_offset(args, asm)?;
                Rule::Offset(register, at.checked_sub(self.offset).ok_or_else(too_far)?)
            }
            b"def_cfa" => register_and_offset(args, asm).map(|(r, at)| Rule::Cfa(r, at))?,
            b"def_cfa_register" => Rule::CfaRegister(register(args, asm)?),
            b"def_cfa_offset" => Rule::CfaOffset(args.number(asm, "an offset")?),
            b"adjust_cfa_offset" => {
                let change = args.number(asm, "an offset")?;
                Rule::CfaOffset(self.offset.checked_add(change).ok_or_else(too_far)?)
            }
            b"restore" => Rule::Restore(register(args, asm)?),
            b"undefined" => Rule::Undefined(register(args, asm)?),
            b"same_value" => Rule::SameValue(register(args, asm)?),
            b"register" => {
                let saved = register(args, asm)?;
                args.expect(b',')?;
                Rule::Register(saved, register(args, asm)?)
            }
            b"remember_state" => Rule::RememberState,
            b"restore_state" => Rule::RestoreState,
            b"escape" => escape(args, asm)?,
            _ => return self.property(name, args, asm),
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
        self.rules.push((asm.place(), rule));
        Ok(true)
    }

    /// Runs a directive that describes the whole frame.
    fn property(&mut self, name: &[u8], args: &mut Arguments, asm: &mut Assembler) -> Result<bool> {
        match name {
            b"personality" => self.personality = pointer(args, asm)?,
            b"lsda" => self.lsda = pointer(args, asm)?,
            b"return_column" => self.return_address = register(args, asm)?,
            b"signal_frame" => self.signal = true,
            _ => return Ok(false),
        }
        Ok(true)
    }
}
