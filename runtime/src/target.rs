//! The trait through which the engines reach the tables of a description.

use crate::cpu::Cpu;
use crate::id::FormId;
use crate::tables::abi::AbiTables;
use crate::tables::behaviour::BehaviourTables;
use crate::tables::decode::DecodeTables;
use crate::tables::encode::EncodeTables;
use crate::tables::features::FeatureTables;
use crate::tables::form::FormTables;
use crate::tables::info::InfoTables;
use crate::tables::layout::ListedValues;
use crate::tables::lexicon::Lexicon;
use crate::tables::line::LineTables;
use crate::tables::object::ObjectTables;
use crate::tables::packet::PacketTables;
use crate::tables::print::PrintTables;
use crate::tables::rewrite::RewriteTables;
use crate::tables::select::SelectTables;
use crate::tables::text::TextTables;
use crate::tables::trie::MatchTables;
use crate::word::Word;

/// The most operands of a form that [`Target::encode_compiled`] covers.
pub const MAX_COMPILED_OPERANDS: usize = 5;

/// The tables of one description, static or built at start-up.
///
/// The derive and `isagen_gen::Description` implement this trait; its methods are not for users.
/// Each job has its own view, so a program that names its target's type links only the views of
/// the jobs that it does. `dyn Target` links them all.
pub trait Target: Sync {
    /// The derive's enum of forms, or [`FormId`] for a description that is loaded at start-up.
    type Opcode: Copy
    where
        Self: Sized;

    /// The opcode of `form`.
    #[doc(hidden)]
    fn opcode(form: FormId) -> Self::Opcode
    where
        Self: Sized;

    /// Runs the compiled encoder of `form` on all its operands, if it has one.
    #[doc(hidden)]
    #[inline]
    fn encode_compiled(&self, cpu: &Cpu, form: FormId, values: &[i64]) -> Option<Word> {
        let _ = (cpu, form, values);
        None
    }

    /// Whether `form`, whose fixed bits `word` has, also takes its operands, if that test is compiled.
    #[doc(hidden)]
    #[inline]
    fn admits_compiled(&self, cpu: &Cpu, form: FormId, word: u32) -> Option<bool> {
        let _ = (cpu, form, word);
        None
    }

    /// The form that a listing shows for `word`, which is a `form`, if that choice is compiled. Its
    /// operands are put in `values`.
    #[doc(hidden)]
    #[inline]
    fn list_compiled(
        &self,
        cpu: &Cpu,
        form: FormId,
        word: u32,
        values: &mut ListedValues,
    ) -> Option<FormId> {
        let _ = (cpu, form, word, values);
        None
    }

    /// Features and CPUs.
    #[doc(hidden)]
    fn feature_tables(&self) -> &FeatureTables<'_>;
    /// Forms, operands and classes.
    #[doc(hidden)]
    fn form_tables(&self) -> &FormTables<'_>;
    /// The decode tree.
    #[doc(hidden)]
    fn decode_tables(&self) -> &DecodeTables<'_>;
    /// The forms' fixed bits.
    #[doc(hidden)]
    fn encode_tables(&self) -> &EncodeTables<'_>;
    /// The forms' text.
    #[doc(hidden)]
    fn print_tables(&self) -> &PrintTables<'_>;
    /// The text of listed words, by their bits.
    #[doc(hidden)]
    fn line_tables(&self) -> &LineTables<'_>;
    /// The words that the matcher knows.
    #[doc(hidden)]
    fn lexicon(&self) -> &Lexicon<'_>;
    /// The matcher's trie.
    #[doc(hidden)]
    fn match_tables(&self) -> &MatchTables<'_>;
    /// How expressions and statements are written.
    #[doc(hidden)]
    fn text_tables(&self) -> &TextTables<'_>;
    /// The rewrites that assembling uses.
    #[doc(hidden)]
    fn rewrite_tables(&self) -> &RewriteTables<'_>;
    /// The rewrites that listings use.
    #[doc(hidden)]
    fn listing_tables(&self) -> &RewriteTables<'_>;
    /// Names, attributes and implicit registers.
    #[doc(hidden)]
    fn info_tables(&self) -> &InfoTables<'_>;
    /// The selector's automata; empty unless they were asked for.
    #[doc(hidden)]
    fn select_tables(&self) -> &SelectTables<'_>;
    /// Calling conventions and frames.
    #[doc(hidden)]
    fn abi_tables(&self) -> &AbiTables<'_>;
    /// What the instructions do; empty unless the emulator was asked for.
    #[doc(hidden)]
    fn behaviour_tables(&self) -> &BehaviourTables<'_> {
        &BehaviourTables::NONE
    }
    /// How words make packets.
    #[doc(hidden)]
    fn packet_tables(&self) -> &PacketTables<'_>;
    /// ELF, directives and relocations.
    #[doc(hidden)]
    fn object_tables(&self) -> &ObjectTables<'_>;
}
