//! A code buffer that knows its target's type, and so has a method for each instruction.

use isagen_runtime::generated::Buffer;
use isagen_runtime::generated::Encoder;
use isagen_runtime::packet::Hook;
use isagen_runtime::{Cpu, FormId, Isa, Target, Value, Word, set_bits};

use super::CodeBuffer;
use crate::error::{Error, Result};
use crate::target::Machine;

impl<'t, T: Target> CodeBuffer<'t, T> {
    /// An empty buffer for code that will run at `address`. With the target's `Emit` in scope, it
    /// has a method for each instruction.
    #[inline]
    pub fn typed(isa: &Isa<'t, T>, address: u64) -> Self {
        Self::on(isa.erased().into(), address)
    }

    /// Like [`Self::typed`], for a target whose description names a packet hook.
    pub fn typed_with_hook(isa: &Isa<'t, T>, hook: &'t dyn Hook<'t>, address: u64) -> Self {
        let (isa, packet_hook) = (isa.erased(), Some(hook));
        Self::on(Machine { isa, packet_hook }, address)
    }
}

impl<T: Target> Buffer<T> for CodeBuffer<'_, T> {
    type Error = Error;

    #[inline(always)]
    fn cpu(&self) -> &Cpu {
        self.machine.isa.cpu()
    }

    #[inline(always)]
    fn put_word(&mut self, word: Word) -> bool {
        self.append(word)
    }

    #[inline(always)]
    fn put_branch<const N: usize>(
        &mut self,
        branch: (FormId, usize, u32),
        values: [i64; N],
        encode: Encoder<N>,
    ) -> bool {
        self.append_branch(branch, values, encode).is_some()
    }

    #[cold]
    #[inline(never)]
    fn put_values(&mut self, form: FormId, given: u32, values: &[Value]) -> Result<()> {
        let forms = self.machine.isa.forms();
        let mut inst = forms.instance((form, forms.form(form).count, given), &[]);
        for (operand, &value) in set_bits(given).zip(values) {
            inst.set(operand, value);
        }
        self.assemble(&mut inst)
    }
}
