//! What a debugger is told of the machine.
//!
//! The debugger learns the registers from a target description, which is made from the `gdb`
//! records. So one architecture of gdbstub, whose registers are plain bytes, serves every target.

use std::num::NonZeroUsize;

use gdbstub::arch;

use crate::view::{Group, Shown};

/// The target description, in GDB's XML.
pub fn describe(groups: &[Group<'_>]) -> String {
    let escaped = |text: &str| {
        let safe = |it: char| it.is_ascii_alphanumeric() || "._-:".contains(it);
        let escape = |it| {
            if safe(it) {
                it.into()
            } else {
                format!("&#{};", u32::from(it))
            }
        };
        text.chars().map(escape).collect::<String>()
    };
    let mut xml = String::from("<?xml version=\"1.0\"?>\n<target version=\"1.0\">\n");
    if let Some(architecture) = groups.iter().find_map(|it| it.architecture) {
        xml += &format!("<architecture>{}</architecture>\n", escaped(architecture));
    }
    for group in groups {
        let (mut vectors, mut registers) = (Vec::new(), String::new());
        for Shown {
            name,
            register,
            size,
        } in &group.registers
        {
            let kind = match size {
                _ if register.is_none() => "code_ptr".to_owned(),
                4 if group.float => "ieee_single".to_owned(),
                8 if group.float => "ieee_double".to_owned(),
                1 | 2 | 4 | 8 => "int".to_owned(),
                _ => {
                    let vector =
                        format!("<vector id=\"b{size}\" type=\"uint8\" count=\"{size}\"/>");
                    vectors.extend((!vectors.contains(&vector)).then_some(vector));
                    format!("b{size}")
                }
            };
            let (name, bits) = (escaped(name), 8 * size);
            registers += &format!("<reg name=\"{name}\" bitsize=\"{bits}\" type=\"{kind}\"/>\n");
        }
        let (feature, vectors) = (escaped(group.feature), vectors.concat());
        xml += &format!("<feature name=\"{feature}\">{vectors}\n{registers}</feature>\n");
    }
    xml + "</target>\n"
}

pub enum AnyArchitecture {}

impl arch::Arch for AnyArchitecture {
    type Usize = u64;
    type Registers = AllRegisters;
    type BreakpointKind = usize;
    type RegId = RegisterNumber;
}

/// The bytes of all registers, as the protocol has them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AllRegisters {
    pub bytes: Vec<u8>,
    pub pc: u64,
}

impl arch::Registers for AllRegisters {
    type ProgramCounter = u64;

    fn pc(&self) -> u64 {
        self.pc
    }

    fn gdb_serialize(&self, write_byte: impl FnMut(Option<u8>)) {
        self.bytes.iter().copied().map(Some).for_each(write_byte);
    }

    fn gdb_deserialize(&mut self, bytes: &[u8]) -> Result<(), ()> {
        self.bytes = bytes.to_vec();
        Ok(())
    }
}

#[derive(Debug)]
pub struct RegisterNumber(pub usize);

impl arch::RegId for RegisterNumber {
    fn from_raw_id(number: usize) -> Option<(Self, Option<NonZeroUsize>)> {
        Some((Self(number), None))
    }
}
