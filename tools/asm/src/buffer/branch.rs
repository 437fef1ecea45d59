//! Branches that need no assembler, because each reaches its label in the form that it starts with.
//!
//! Such a branch is encoded at once, and again with its true distance when the code is finished. If
//! its size would change, the assembler is given all the code so far, and relaxes it.

use isagen_runtime::generated::{Encoder, MAX_COMPILED_OPERANDS};
use isagen_runtime::{FormId, Inst};

use super::{CodeBuffer, Label};
use crate::error::Result;

/// What the assembler has to be told, in order, if it takes over.
#[derive(Clone, Copy)]
pub(super) enum Event {
    /// A label was bound at this offset.
    Bound(Label, u32),
    /// A label stands for this address.
    Fixed(Label, u64),
    Branch(Branch),
}

#[derive(Clone, Copy)]
pub(super) struct Branch {
    offset: u32,
    size: u8,
    form: FormId,
    label: Label,
    /// The index of the operand that is the distance to `label`.
    target: u8,
    /// Whether the label was already bound, so that the bytes are final.
    is_final: bool,
    count: u8,
    values: [i64; MAX_COMPILED_OPERANDS],
}

impl<T: ?Sized> CodeBuffer<'_, T> {
    /// Appends `form`, whose operand `target` is the label with this `handle`, unless that takes the
    /// assembler. `values` has all the operands, and `encode` is the form's compiled encoder.
    #[inline(always)]
    pub(super) fn append_branch<const N: usize>(
        &mut self,
        (form, target, handle): (FormId, usize, u32),
        mut values: [i64; N],
        encode: Encoder<N>,
    ) -> Option<()> {
        let label = Label::of(handle).filter(|_| !self.uses_assembler)?;
        let (address, offset) = (self.labels.get(label.0)?.address, self.plain.len());
        let here = self.address.wrapping_add(offset as u64);
        values[target] = address.map_or(0, |it| it.wrapping_sub(here) as i64);
        let (word, mut all) = (
            encode(self.machine.isa.cpu(), values)?,
            [0; MAX_COMPILED_OPERANDS],
        );
        all.get_mut(..N)?.copy_from_slice(&values);
        self.append(word).then_some(())?;
        self.events.push(Event::Branch(Branch {
            offset: offset as u32,
            size: word.size() as u8,
            form,
            label,
            target: target as u8,
            is_final: address.is_some(),
            count: N as u8,
            values: all,
        }));
        Some(())
    }

    /// Gives each branch in `plain` its distance. `None` if one has no label or does not reach.
    #[inline]
    pub(super) fn aim_branches(&mut self) -> Option<()> {
        let isa = &self.machine.isa;
        for event in &self.events {
            let Event::Branch(
                branch @ Branch {
                    is_final: false, ..
                },
            ) = event
            else {
                continue;
            };
            let (here, mut values) = (
                self.address.wrapping_add(branch.offset.into()),
                branch.values,
            );
            let address = self.labels.get(branch.label.0)?.address?;
            values[usize::from(branch.target)] = address.wrapping_sub(here) as i64;
            let word = (isa.target()).encode_compiled(
                isa.cpu(),
                branch.form,
                &values[..branch.count.into()],
            )?;
            (word.size() == usize::from(branch.size)).then_some(())?;
            self.plain[branch.offset as usize..][..word.size()].copy_from_slice(&word);
        }
        Some(())
    }

    /// Gives the assembler the code in `plain` with its labels and branches, and any new fixed labels.
    pub(super) fn replay(&mut self) -> Result<()> {
        let asm = self.asm.as_mut().expect("it has been started");
        let (mut done, labels) = (0, &mut self.labels);
        for event in self.events.drain(..) {
            let (Event::Bound(label, _)
            | Event::Fixed(label, _)
            | Event::Branch(Branch { label, .. })) = event;
            let (symbol, address) = labels.get_mut(label.0).expect("it was checked").twin(asm);
            if let Event::Bound(_, offset) | Event::Branch(Branch { offset, .. }) = event {
                asm.append_code(&self.plain[done..offset as usize]);
                done = offset as usize;
            }
            match event {
                Event::Bound(..) => asm.define(symbol)?,
                Event::Fixed(_, address) => {
                    let address = asm.constant(address as i64);
                    asm.assign(symbol, address)?;
                }
                Event::Branch(branch) => {
                    let mut inst = Inst::new(branch.form, &branch.values[..branch.count.into()]);
                    inst.set(branch.target.into(), address.into());
                    asm.instruction(&inst)?;
                    done += usize::from(branch.size);
                }
            }
        }
        asm.append_code(&self.plain[done..]);
        self.plain.clear();
        Ok(())
    }
}
