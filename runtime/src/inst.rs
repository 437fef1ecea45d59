//! The two representations of an instruction: operand values, and decoded bits.

use crate::id::{FormId, Register};

/// The most operands that a form can have.
pub const MAX_OPERANDS: usize = 32;

/// An operand's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    /// An immediate, an enum's code or a [`Register`]'s number.
    Number(i64),
    /// The caller's handle for what is not known yet: an expression or a virtual register.
    Symbol(u32),
}

impl From<Register> for Value {
    fn from(register: Register) -> Self {
        Self::Number(register.0.into())
    }
}

/// A form and its operand values, in the order of its template.
///
/// Two instructions are equal when their forms and values are, however they were spelt.
#[derive(Clone, Copy)]
pub struct Inst {
    /// The form.
    pub form: FormId,
    /// How many of `values` are in use.
    pub count: u8,
    /// A bit for each operand whose value is a [`Value::Symbol`] handle.
    pub symbolic: u32,
    /// A bit for each operand that asks for a prefix.
    pub marked: u32,
    /// A bit for each operand that took its default because its part was left out.
    pub omitted: u32,
    /// A hash that identifies the target that parsed, built or decoded the instruction, so that any
    /// other target can refuse it. Every target accepts 0.
    #[doc(hidden)]
    pub stamp: u32,
    /// The operands' numbers or handles.
    pub values: [i64; MAX_OPERANDS],
}

impl Inst {
    /// An instruction with these operand values.
    ///
    /// # Panics
    /// If there are more than [`MAX_OPERANDS`].
    #[inline]
    pub fn new(form: FormId, operands: &[i64]) -> Self {
        let mut values = [0; MAX_OPERANDS];
        values[..operands.len()].copy_from_slice(operands);
        Self {
            form,
            count: operands.len() as u8,
            symbolic: 0,
            marked: 0,
            omitted: 0,
            stamp: 0,
            values,
        }
    }

    /// Starts over as `form` with `count` operands, which the caller then sets.
    #[doc(hidden)]
    #[inline]
    pub fn reset(&mut self, form: FormId, count: u8) {
        (self.form, self.count) = (form, count);
        (self.symbolic, self.marked, self.omitted, self.stamp) = (0, 0, 0, 0);
    }

    /// Overwrites this instruction with `other`. With few operands, that is quicker than
    /// assignment.
    #[inline(always)]
    pub fn copy_from(&mut self, other: &Self) {
        (self.form, self.count, self.stamp) = (other.form, other.count, other.stamp);
        (self.symbolic, self.marked, self.omitted) = (other.symbolic, other.marked, other.omitted);
        match other.count {
            ..=6 => self.values[..6].copy_from_slice(&other.values[..6]),
            _ => self.values = other.values,
        }
    }

    /// The numbers and handles in use.
    #[inline]
    pub fn values(&self) -> &[i64] {
        &self.values[..usize::from(self.count).min(MAX_OPERANDS)]
    }

    /// The value of an operand.
    #[inline]
    pub fn get(&self, operand: usize) -> Value {
        match self.symbolic >> operand & 1 {
            0 => Value::Number(self.values[operand]),
            _ => Value::Symbol(self.values[operand] as u32),
        }
    }

    /// Sets the value of an operand.
    #[inline]
    pub fn set(&mut self, operand: usize, value: Value) {
        let (number, symbolic) = match value {
            Value::Number(number) => (number, 0),
            Value::Symbol(handle) => (handle.into(), 1),
        };
        self.values[operand] = number;
        self.symbolic = self.symbolic & !(1 << operand) | symbolic << operand;
    }
}

impl Default for Inst {
    #[inline]
    fn default() -> Self {
        Self::new(FormId(0), &[])
    }
}

impl PartialEq for Inst {
    fn eq(&self, other: &Self) -> bool {
        (self.form, self.symbolic, self.values()) == (other.form, other.symbolic, other.values())
    }
}

impl Eq for Inst {}

impl core::fmt::Debug for Inst {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        write!(f, "{:?} ", self.form)?;
        let operands = (0..self.values().len()).map(|operand| self.get(operand));
        f.debug_list().entries(operands).finish()
    }
}

/// The surroundings that an instruction needs in order to be encoded or decoded: its address, and
/// in a packet its prefix and its producer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Context {
    /// What branch targets count from: the instruction's address, or its packet's.
    pub address: u64,
    /// The value of the prefix before the instruction. Encoding asks only whether there is one.
    pub prefix: Option<u32>,
    /// The register that a `produced` operand refers to.
    pub produced: Register,
    /// For encoding, the bits of a `produced` operand; 0 when it has no producer.
    pub distance: u8,
}

impl Context {
    /// The context of an instruction that stands alone at `address`.
    #[inline]
    pub const fn at(address: u64) -> Self {
        Self {
            address,
            prefix: None,
            produced: Register(0),
            distance: 0,
        }
    }
}

/// A decoded instruction: its form, bits and context. Operands are read from it on demand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Decoded {
    /// The instruction as one integer.
    pub bits: u128,
    /// The address, prefix and new value that the instruction was decoded with.
    pub context: Context,
    /// The form.
    pub form: FormId,
    /// The instruction's length in bytes.
    pub len: u8,
    /// The bytes from the start of the packet to the instruction.
    pub offset: u8,
}

impl Decoded {
    /// The address of the instruction itself, not that of its packet.
    #[inline]
    pub const fn address(&self) -> u64 {
        self.context.address.wrapping_add(self.offset as u64)
    }
}
