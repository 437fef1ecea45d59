//! The instructions that unwind tables are made of, as a compiler or a `.cfi_*` directive gives
//! them.

use std::fmt;

use crate::spelling::spelling;

/// The address of a symbol in an unwind table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EncodedPointer {
    /// A `DW_EH_PE_*` value, such as `0x9b`: four bytes that count from their own place to a
    /// pointer.
    pub encoding: u8,
    /// The symbol's name.
    pub symbol: Vec<u8>,
}

/// An instruction for [`Assembler::call_frame`](crate::Assembler::call_frame), which displays as
/// its `.cfi_*` directive.
///
/// Registers have their DWARF numbers. The CFA, or canonical frame address, is the address that
/// saved registers are found from. A rule holds from the place where it is given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CallFrame {
    /// Chooses the tables of the whole file. The default is only `.eh_frame`.
    Sections {
        /// Whether to write `.eh_frame`, which a running program unwinds with.
        eh_frame: bool,
        /// Whether to write `.debug_frame`, which only debuggers read.
        debug_frame: bool,
    },
    /// Starts a procedure, whose CFA is in the register that the description's `unwind` names.
    Start,
    /// Starts a procedure with no rule at all.
    StartSimple,
    /// Ends the procedure.
    End,
    /// The CFA is this register plus this offset.
    DefCfa(u16, i32),
    /// The CFA counts from this register, and keeps its offset.
    DefCfaRegister(u16),
    /// The CFA has this offset, and keeps its register.
    DefCfaOffset(i32),
    /// The CFA's offset from its register changes by this much.
    AdjustCfaOffset(i32),
    /// The register is saved at this offset from the CFA.
    Offset(u16, i32),
    /// The register is saved at this offset from the CFA's register.
    RelOffset(u16, i32),
    /// The caller's value of the register is the CFA plus this offset.
    ValOffset(u16, i32),
    /// The first register is saved in the second.
    Register(u16, u16),
    /// The register has the rule that it had on entry.
    Restore(u16),
    /// The register still has the caller's value.
    SameValue(u16),
    /// The caller's value of the register is lost.
    Undefined(u16),
    /// Pushes all the rules on a stack.
    RememberState,
    /// Pops the rules that [`Self::RememberState`] pushed.
    RestoreState,
    /// The return address has gained a signature, or has lost it.
    NegateRaState,
    /// One rule in DWARF's encoding: an expression, or `DW_CFA_GNU_args_size`.
    Escape(Vec<u8>),
    /// The procedure's personality routine, or none.
    Personality(Option<EncodedPointer>),
    /// The table that the personality routine reads for this procedure, or none.
    Lsda(Option<EncodedPointer>),
    /// The procedure's return address is in this register.
    ReturnColumn(u16),
    /// The procedure returns from a signal handler.
    SignalFrame,
}

impl fmt::Display for CallFrame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pointer = |pointer: &Option<EncodedPointer>| match pointer {
            Some(it) => format!("{}, {}", it.encoding, spelling(&it.symbol)),
            None => gimli::DW_EH_PE_omit.0.to_string(),
        };
        f.write_str(".cfi_")?;
        match self {
            Self::Sections {
                eh_frame,
                debug_frame,
            } => {
                let names = [
                    eh_frame.then_some(" .eh_frame"),
                    debug_frame.then_some(" .debug_frame"),
                ];
                write!(
                    f,
                    "sections{}",
                    Vec::from_iter(names.into_iter().flatten()).join(",")
                )
            }
            Self::Start => f.write_str("startproc"),
            Self::StartSimple => f.write_str("startproc simple"),
            Self::End => f.write_str("endproc"),
            Self::DefCfa(register, offset) => write!(f, "def_cfa {register}, {offset}"),
            Self::DefCfaRegister(register) => write!(f, "def_cfa_register {register}"),
            Self::DefCfaOffset(offset) => write!(f, "def_cfa_offset {offset}"),
            Self::AdjustCfaOffset(change) => write!(f, "adjust_cfa_offset {change}"),
            Self::Offset(register, offset) => write!(f, "offset {register}, {offset}"),
            Self::RelOffset(register, offset) => write!(f, "rel_offset {register}, {offset}"),
            Self::ValOffset(register, offset) => write!(f, "val_offset {register}, {offset}"),
            Self::Register(saved, holder) => write!(f, "register {saved}, {holder}"),
            Self::Restore(register) => write!(f, "restore {register}"),
            Self::SameValue(register) => write!(f, "same_value {register}"),
            Self::Undefined(register) => write!(f, "undefined {register}"),
            Self::RememberState => f.write_str("remember_state"),
            Self::RestoreState => f.write_str("restore_state"),
            Self::NegateRaState => f.write_str("negate_ra_state"),
            Self::Escape(bytes) => {
                let bytes = Vec::from_iter(bytes.iter().map(|byte| format!("{byte:#04x}")));
                write!(f, "escape {}", bytes.join(", "))
            }
            Self::Personality(routine) => write!(f, "personality {}", pointer(routine)),
            Self::Lsda(table) => write!(f, "lsda {}", pointer(table)),
            Self::ReturnColumn(register) => write!(f, "return_column {register}"),
            Self::SignalFrame => f.write_str("signal_frame"),
        }
    }
}
