//! What a file says about the code in it: the header's flags, the ABI, and the mapping symbols that
//! tell code from data and one CPU's code from another's.

use isagen_runtime::tables::object::AbiRow;
use isagen_runtime::{Cpu, FeatureSet, Isa};

use super::{Assembler, SymbolId};
use crate::error::{Result, fail, listed};
use crate::object::isa_string;
use crate::target::IsaExt;

/// What the header's flags and the mapping symbols will be made from.
#[derive(Default)]
pub(crate) struct CodeIdentity {
    abi: Option<AbiRow>,
    /// The features that are on for any code.
    used_features: FeatureSet,
    /// The mapping symbols that start code, each with its position in the assembler's `cpus`.
    code_marks: Vec<(SymbolId, u32)>,
}

impl Assembler<'_> {
    /// Makes the header's flags name the ABI `name`, in place of the one that the CPU suggests.
    /// [`Self::finish`] fails if the file's CPU is not one that the ABI is for.
    pub fn set_abi(&mut self, name: &str) -> Result<()> {
        let tables = self.isa.objects();
        let name_of = |abi: &AbiRow| abi.name.text(tables.text);
        let Some(&abi) = tables.abis.iter().find(|abi| name_of(abi) == name) else {
            let known = listed(tables.abis.iter().map(name_of));
            fail!("unknown ABI `{name}`; the description declares {known}");
        };
        self.identity.abi = Some(abi);
        Ok(())
    }

    /// The header's flags. Of several values for the same bits the ABI's stands, or the greatest.
    pub(crate) fn header_flags(&self) -> Result<u32> {
        let (tables, cpu) = (self.isa.objects(), self.file_isa.cpu());
        let on = tables.flags.iter().filter(|row| {
            let has = |features: FeatureSet| features.contains(row.feature.into());
            has(cpu.features()) || row.anywhere && has(self.identity.used_features)
        });
        let flags = on.fold(0, |flags, row| flags & !row.mask | row.value);
        match self.identity.abi {
            None => Ok(flags),
            Some(abi) if cpu.satisfies(abi.needs) => Ok(flags & !abi.mask | abi.value),
            Some(abi) => fail!(
                "the ABI `{}` needs {}",
                abi.name.text(tables.text),
                self.isa.features().condition_text(abi.needs)
            ),
        }
    }

    /// Whether any instruction has been written.
    pub(crate) fn has_code(&self) -> bool {
        self.sections.iter().any(|it| it.code_features.is_some())
    }

    /// Notes that code, or data, starts here, with a mapping symbol if the target has them.
    pub(crate) fn mark_contents(&mut self, code: bool) -> Result<()> {
        let (tables, features) = (self.isa.objects(), self.isa.cpu().features());
        self.current().in_code = Some(code);
        let mut name = tables.data_symbol;
        if code {
            name = tables.code_symbol;
            self.current().code_features = Some(features);
            self.identity.used_features |= features;
        }
        if !self.current().header.is_code() || name.is_empty() || self.base.is_some() {
            return Ok(());
        }
        let mark = self.symbols.unlisted(name.as_bytes());
        self.symbols[mark].private = false;
        if code {
            let cpu = self.cpus.len() as u32 - 1;
            self.identity.code_marks.push((mark, cpu));
        }
        self.define(mark)
    }

    /// Has the next instruction get a mapping symbol, if its CPU is not that of the code before it.
    pub(crate) fn notice_cpu(&mut self) {
        let (features, section) = (self.isa.cpu().features(), self.current());
        if section.in_code == Some(true) && section.code_features != Some(features) {
            section.in_code = None;
        }
    }

    /// If any code is for other extensions than the file as a whole, adds an ISA string to the name
    /// of every mapping symbol of code. Readers disagree on what a plain one means after that.
    pub(crate) fn name_code_marks(&mut self) {
        let string_of = |cpu: Cpu| isa_string::of_cpu(&Isa::on(self.isa.target(), cpu));
        let file_cpu = *self.file_isa.cpu();
        let Some(usual) = string_of(file_cpu) else {
            return;
        };
        let marks = std::mem::take(&mut self.identity.code_marks);
        let mut others = std::collections::HashMap::new();
        for cpu in marks.iter().map(|it| self.cpus[it.1 as usize]) {
            if cpu != file_cpu {
                let string = || string_of(cpu).unwrap_or_default();
                others.entry(cpu.features()).or_insert_with(string);
            }
        }
        if others.values().all(|string| *string == usual) {
            return;
        }
        let start = self.isa.objects().code_symbol;
        for (mark, cpu) in marks {
            let string = others.get(&self.cpus[cpu as usize].features());
            let name = format!("{start}{}", string.unwrap_or(&usual));
            self.symbols.rename(mark, name.as_bytes());
        }
    }
}
