//! Control fields that are right whatever stands around an instruction, if slow.
//!
//! The recipe is that of NVIDIA's compiler without optimisation: wait on every barrier, stall as long
//! as possible, and count on a barrier whatever is read or written late. Among instructions that
//! state their own fields, the neighbours have to give way too: see [`Control::mend`].

use std::collections::HashSet;

use isagen_runtime::form::Access;
use isagen_runtime::{AttributeId, ClassId, Context, Inst, Isa, Register};

use crate::{WORD, decode};

// The prefix comes first in every template.
const WAIT: usize = 0;
const READ: usize = 1;
const WRITE: usize = 2;
const PACE: usize = 3;

const NO_BARRIER: i64 = 7;
const WRITE_BARRIER: i64 = 0;
const READ_BARRIER: i64 = 1;
const DRAIN: i64 = 0;
const LONGEST_STALL: i64 = 15;

/// No fixed latency lasts for more instructions than this.
const LONGEST_LATENCY: usize = 64;

/// Chooses control fields from the attributes in the description.
#[derive(Clone, Copy, Debug)]
pub struct Control<'t> {
    isa: Isa<'t>,
    reads_late: AttributeId,
    writes_late: AttributeId,
    drains: AttributeId,
    general: ClassId,
}

impl<'t> Control<'t> {
    /// `None` if the description lacks the attributes that this needs.
    pub fn new(isa: Isa<'t>) -> Option<Self> {
        let info = isa.info();
        Some(Self {
            isa,
            reads_late: info.attribute("reads_late")?,
            writes_late: info.attribute("writes_late")?,
            drains: info.attribute("drains")?,
            general: info.class("R")?,
        })
    }

    /// Whether `inst` was written without a prefix.
    #[inline]
    pub fn is_unstated(inst: &Inst) -> bool {
        inst.omitted >> PACE & 1 == 1
    }

    /// Gives safe fields to an instruction whose fields have their defaults.
    ///
    /// A `.reuse` rules out the longest stalls, so it stays only where a shorter one is enough.
    pub fn make_safe(&self, inst: &mut Inst) {
        let barrier = |late, barrier| {
            if self.has(inst, late) {
                barrier
            } else {
                NO_BARRIER
            }
        };
        let read = barrier(self.reads_late, READ_BARRIER);
        let write = barrier(self.writes_late, WRITE_BARRIER);
        self.set_if_allowed(inst, READ, read);
        self.set_if_allowed(inst, WRITE, write);
        let mut results = self
            .isa
            .forms()
            .fields(inst.form)
            .filter(|it| it.access != Access::In);
        let quick = results.all(|field| field.class == self.general)
            && self.isa.info().implicit_writes(inst.form).next().is_none();
        if self.has(inst, self.drains) {
            self.slow_down(inst, DRAIN);
        } else if !quick || self.reuse_flags(inst).next().is_none() {
            self.slow_down(inst, LONGEST_STALL);
        }
    }

    /// Changes the instructions of `code` that state their fields as far as the others need it.
    /// `unstated` tells for each word whether [`Self::make_safe`] gave it its fields.
    ///
    /// What comes before such a word stalls until its results are there, what comes after waits for
    /// the word's, and a late access to one of its registers that no barrier counted gets one.
    pub fn mend(&self, code: &mut [u8], unstated: &[bool]) {
        let isa = &self.isa;
        let is_unstated = |index: usize| unstated.get(index) == Some(&true);
        let (mut read, mut written) = (HashSet::new(), HashSet::<Register>::new());
        for index in (0..unstated.len()).filter(|&index| unstated[index]) {
            if let Some(inst) = decode(isa, code, index * WORD) {
                read.extend(isa.reads(&inst));
                written.extend(isa.writes(&inst));
            }
        }
        let (mut pending, mut draining_until) = (0, 0);
        for index in 0..code.len() / WORD {
            let Some(before) = decode(isa, code, index * WORD) else {
                continue;
            };
            let mut inst = before;
            if self.has(&inst, self.drains) {
                draining_until = index + LONGEST_LATENCY;
            }
            let waits = inst.values[WAIT] | pending;
            if pending != 0 && self.set_if_allowed(&mut inst, WAIT, waits) {
                pending = 0;
            }
            if is_unstated(index) {
                pending |= (1 << inst.values[READ] | 1 << inst.values[WRITE]) & !(1 << NO_BARRIER);
                continue;
            }
            let target = isa
                .branch_target(&inst, 0)
                .map(|target| target as usize / WORD);
            let late_result = self.has(&inst, self.writes_late)
                && isa
                    .writes(&inst)
                    .any(|it| read.contains(&it) || written.contains(&it));
            let late_source = self.has(&inst, self.reads_late)
                && isa.reads(&inst).any(|it| written.contains(&it));
            if late_result && inst.values[WRITE] == NO_BARRIER {
                self.set_if_allowed(&mut inst, WRITE, WRITE_BARRIER);
            }
            // A result arrives only after the sources were read.
            if late_source && (inst.values[READ], inst.values[WRITE]) == (NO_BARRIER, NO_BARRIER) {
                self.set_if_allowed(&mut inst, READ, READ_BARRIER);
            }
            if is_unstated(index + 1) || target.is_some_and(is_unstated) {
                let drains = index < draining_until || inst.values[PACE] == DRAIN;
                self.slow_down(&mut inst, if drains { DRAIN } else { LONGEST_STALL });
            }
            let offset = index * WORD;
            if inst != before
                && let Ok(word) = isa.encode(&inst, &Context::at(offset as u64))
            {
                code[offset..offset + WORD].copy_from_slice(&word);
            }
        }
    }

    /// Whether a word waits on all that it can, as one without a prefix does and padding does not.
    #[cfg(feature = "asm")]
    pub(crate) fn waits_fully(&self, inst: &Inst) -> bool {
        inst.values[WAIT] == self.isa.forms().field(inst.form, WAIT).default
    }

    fn has(&self, inst: &Inst, attribute: AttributeId) -> bool {
        self.isa.attribute(inst, attribute) != 0
    }

    /// Some instructions take no barrier, or cannot wait.
    fn set_if_allowed(&self, inst: &mut Inst, operand: usize, value: i64) -> bool {
        let before = std::mem::replace(&mut inst.values[operand], value);
        let allowed = before == value || self.isa.encode_known(inst, &Context::default()).is_ok();
        if !allowed {
            inst.values[operand] = before;
        }
        allowed
    }

    /// The positions of the reuse flags that are set.
    fn reuse_flags(&self, inst: &Inst) -> impl Iterator<Item = usize> + use<'t> {
        let flags = self
            .isa
            .operand_names(inst.form)
            .zip(inst.values())
            .enumerate();
        let set = flags.filter(|(_, (name, value))| **value == 1 && name.ends_with("reuse"));
        isagen_runtime::set_bits(set.fold(0, |mask, (operand, _)| mask | 1 << operand))
    }

    fn slow_down(&self, inst: &mut Inst, pace: i64) {
        self.reuse_flags(inst)
            .for_each(|flag| inst.values[flag] = 0);
        inst.values[PACE] = pace;
    }
}
