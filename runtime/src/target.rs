//! A target's tables, and a target together with a CPU.

use crate::abi::AbiTables;
use crate::cpu::{CpuError, FeatureTables};
use crate::decode::DecodeTables;
use crate::encode::EncodeTables;
use crate::expression::TextTables;
use crate::form::FormTables;
use crate::info::InfoTables;
use crate::lex::Lexicon;
use crate::object::ObjectTables;
use crate::packet::PacketTables;
use crate::print::PrintTables;
use crate::rewrite::RewriteTables;
use crate::select::SelectTables;
use crate::trie::MatchTables;
use crate::{Cpu, FormId};

/// The tables of one description, static or built at start-up.
///
/// Each job has its own view, so a program that names its target's type links only the views of
/// the jobs that it does. `dyn Target` links them all.
pub trait Target: Sync {
    /// Features and CPUs.
    fn feature_tables(&self) -> &FeatureTables<'_>;
    /// Forms, operands and classes.
    fn form_tables(&self) -> &FormTables<'_>;
    /// The decode tree.
    fn decode_tables(&self) -> &DecodeTables<'_>;
    /// The forms' fixed bits.
    fn encode_tables(&self) -> &EncodeTables<'_>;
    /// The forms' text.
    fn print_tables(&self) -> &PrintTables<'_>;
    /// The words that the matcher knows.
    fn lexicon(&self) -> &Lexicon<'_>;
    /// The matcher's trie.
    fn match_tables(&self) -> &MatchTables<'_>;
    /// How expressions and statements are written.
    fn text_tables(&self) -> &TextTables<'_>;
    /// The rewrites that assembling uses.
    fn rewrite_tables(&self) -> &RewriteTables<'_>;
    /// The rewrites that listings use.
    fn listing_tables(&self) -> &RewriteTables<'_>;
    /// Names, attributes and implicit registers.
    fn info_tables(&self) -> &InfoTables<'_>;
    /// The selector's automata; empty unless they were asked for.
    fn select_tables(&self) -> &SelectTables<'_>;
    /// Calling conventions and frames.
    fn abi_tables(&self) -> &AbiTables<'_> {
        &AbiTables::NONE
    }
    /// How words make packets.
    fn packet_tables(&self) -> &PacketTables<'_>;
    /// ELF, directives and relocations.
    fn object_tables(&self) -> &ObjectTables<'_>;
}

/// A target whose forms have an enum, as the derive gives them.
pub trait Opcodes: Target {
    /// The enum.
    type Opcode: Copy;

    /// The variant for `form`.
    fn opcode(form: FormId) -> Self::Opcode;
}

/// A target and a CPU. Every engine is a method of this.
pub struct Isa<'t, T: Target + ?Sized = dyn Target + 't> {
    target: &'t T,
    /// Every engine reads these, so `dyn Target` is asked for them only once.
    forms: &'t FormTables<'t>,
    cpu: Cpu,
}

impl<T: Target + ?Sized> Clone for Isa<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Target + ?Sized> Copy for Isa<'_, T> {}

impl<T: Target + ?Sized> core::fmt::Debug for Isa<'_, T> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        write!(f, "{} ", self.features().name)?;
        f.debug_set()
            .entries(self.features().enabled(&self.cpu))
            .finish()
    }
}

impl<'t, T: Target + ?Sized> Isa<'t, T> {
    /// `target` on the CPU of this name; `""` is the description's default.
    pub fn new(target: &'t T, cpu: &str) -> Result<Self, CpuError<'t>> {
        Ok(Self::on(target, target.feature_tables().cpu(cpu)?))
    }

    /// `target` on `cpu`, which comes from its own [`FeatureTables`].
    pub fn on(target: &'t T, cpu: Cpu) -> Self {
        Self {
            target,
            forms: target.form_tables(),
            cpu,
        }
    }

    /// The same after changes such as `+a,-b`.
    pub fn with_features(&self, changes: &str) -> Result<Self, CpuError<'t>> {
        Ok(Self::on(
            self.target,
            self.features().change(&self.cpu, changes)?,
        ))
    }

    /// The target.
    #[inline]
    pub const fn target(&self) -> &'t T {
        self.target
    }

    /// The CPU.
    #[inline]
    pub const fn cpu(&self) -> &Cpu {
        &self.cpu
    }

    /// The target's features and CPUs.
    #[inline]
    pub fn features(&self) -> &'t FeatureTables<'t> {
        self.target.feature_tables()
    }

    /// The target's forms, operands and classes.
    #[inline]
    pub fn forms(&self) -> &'t FormTables<'t> {
        // Where the type is known, so are the tables' lengths and scalars.
        let is_erased = size_of::<&T>() > size_of::<usize>();
        if is_erased {
            self.forms
        } else {
            self.target.form_tables()
        }
    }

    /// The target's names, attributes and implicit registers.
    #[inline]
    pub fn info(&self) -> &'t InfoTables<'t> {
        self.target.info_tables()
    }
}

impl<'t, T: Target> Isa<'t, T> {
    /// The same with the target's type forgotten, for code that serves every target.
    pub const fn erased(&self) -> Isa<'t> {
        Isa {
            target: self.target,
            forms: self.forms,
            cpu: self.cpu,
        }
    }
}
