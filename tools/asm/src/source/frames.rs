//! The `.cfi_*` directives.

use super::arguments::Arguments;
use crate::build::{Assembler, CallFrame, EncodedPointer};
use crate::error::{Result, fail, quoted};

/// Runs the directive `.cfi_NAME`, if there is one.
pub(super) fn directive(name: &[u8], args: &mut Arguments, asm: &mut Assembler) -> Result<bool> {
    let of_each_register = match name {
        b"restore" => CallFrame::Restore,
        b"undefined" => CallFrame::Undefined,
        b"same_value" => CallFrame::SameValue,
        _ => {
            return match instruction(name, args, asm)? {
                Some(instruction) => asm.call_frame(&instruction).map(|()| true),
                None => Ok(false),
            };
        }
    };
    loop {
        let instruction = of_each_register(register(args, asm)?);
        asm.call_frame(&instruction)?;
        if !args.comma() {
            return Ok(true);
        }
    }
}

/// What the directive `.cfi_NAME` says, if there is one.
fn instruction(
    name: &[u8],
    args: &mut Arguments,
    asm: &mut Assembler,
) -> Result<Option<CallFrame>> {
    let mut with_offset = |make: fn(u16, i32) -> CallFrame| -> Result<_> {
        let register = register(args, asm)?;
        Ok(make(register, args.next_number(asm, "an offset")?))
    };
    Ok(Some(match name {
        b"offset" => with_offset(CallFrame::Offset)?,
        b"rel_offset" => with_offset(CallFrame::RelOffset)?,
        b"val_offset" => with_offset(CallFrame::ValOffset)?,
        b"def_cfa" => with_offset(CallFrame::DefCfa)?,
        b"def_cfa_register" => CallFrame::DefCfaRegister(register(args, asm)?),
        b"def_cfa_offset" => CallFrame::DefCfaOffset(args.number(asm, "an offset")?),
        b"adjust_cfa_offset" => CallFrame::AdjustCfaOffset(args.number(asm, "an offset")?),
        b"register" => {
            let saved = register(args, asm)?;
            args.expect(b',')?;
            CallFrame::Register(saved, register(args, asm)?)
        }
        b"remember_state" => CallFrame::RememberState,
        b"restore_state" => CallFrame::RestoreState,
        b"negate_ra_state" => CallFrame::NegateRaState,
        b"escape" => CallFrame::Escape(args.numbers(asm, "a byte")?),
        b"sections" => sections(args)?,
        b"startproc" if args.keyword(b"simple") => CallFrame::StartSimple,
        b"startproc" => CallFrame::Start,
        b"endproc" => CallFrame::End,
        b"personality" => CallFrame::Personality(pointer(args, asm)?),
        b"lsda" => CallFrame::Lsda(pointer(args, asm)?),
        b"return_column" => CallFrame::ReturnColumn(register(args, asm)?),
        b"signal_frame" => CallFrame::SignalFrame,
        _ => return Ok(None),
    }))
}

fn register(args: &mut Arguments, asm: &mut Assembler) -> Result<u16> {
    if let [b'0'..=b'9' | b'(', ..] = args.peek() {
        return args.number(asm, "a register's number");
    }
    let (name, info) = (args.until_comma(), asm.isa.info());
    let register = str::from_utf8(name).ok().and_then(|it| info.register(it));
    match register.and_then(|register| info.registers[register.index()].dwarf) {
        Some(number) => Ok(number),
        None => fail!("{} is not a register with a DWARF number", quoted(name)),
    }
}

fn pointer(args: &mut Arguments, asm: &mut Assembler) -> Result<Option<EncodedPointer>> {
    let encoding = args.number(asm, "a pointer's encoding")?;
    if encoding == gimli::DW_EH_PE_omit.0 {
        return Ok(None);
    }
    args.expect(b',')?;
    let symbol = args.symbol_name()?.into();
    Ok(Some(EncodedPointer { encoding, symbol }))
}

fn sections(args: &mut Arguments) -> Result<CallFrame> {
    let (mut eh_frame, mut debug_frame) = (false, false);
    while !args.is_empty() {
        match args.word()? {
            b".eh_frame" => eh_frame = true,
            b".debug_frame" => debug_frame = true,
            other => fail!(
                "expected `.eh_frame` or `.debug_frame`, not {}",
                quoted(other)
            ),
        }
        args.comma();
    }
    Ok(CallFrame::Sections {
        eh_frame,
        debug_frame,
    })
}
