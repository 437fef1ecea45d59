//! The one list of what LLVM IR may say that has no effect on the code that the back end writes.
//!
//! The reader obeys a name, finds it here or in the description's `no_effect`, or refuses it. A `*`
//! stands for any text.

/// Where a name stands in the IR.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NameKind {
    /// A word after a function's parameters or a variable's value, or in an attribute group.
    Attribute,
    /// The key of `"key"="value"`, wherever that stands.
    StringAttribute,
    /// A word before a parameter, an argument or a result.
    ValueAttribute,
    /// `!name !1` after an instruction or a global.
    Attachment,
    /// `!name = !{...}`.
    NamedMetadata,
    ModuleFlag,
    /// A part of the triple after the architecture and the vendor, without its version.
    System,
    /// An entry of `target-features`, with its sign.
    Feature,
    Bundle,
}

impl NameKind {
    /// What a message calls a name of this kind.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Attribute | Self::StringAttribute => "attribute",
            Self::ValueAttribute => "attribute or calling convention",
            Self::Attachment | Self::NamedMetadata => "metadata",
            Self::ModuleFlag => "module flag",
            Self::System => "system",
            Self::Feature => "feature",
            Self::Bundle => "operand bundle",
        }
    }

    /// Groups of names, each with spaces between them.
    pub fn names(self) -> &'static [&'static str] {
        match self {
            Self::Attribute => ATTRIBUTES,
            Self::StringAttribute => STRING_ATTRIBUTES,
            Self::ValueAttribute => VALUE_ATTRIBUTES,
            Self::Attachment => ATTACHMENTS,
            Self::NamedMetadata => NAMED_METADATA,
            Self::ModuleFlag => MODULE_FLAGS,
            Self::System => SYSTEMS,
            // Only a description knows its features. On `llvm.assume` every bundle is a promise,
            // and elsewhere every bundle changes the call.
            Self::Feature | Self::Bundle => &[],
        }
    }
}

const ATTRIBUTES: &[&str] = &[
    // Promises, which only an optimiser uses.
    "memory readnone readonly writeonly argmemonly inaccessiblememonly \
     inaccessiblemem_or_argmemonly mustprogress willreturn noreturn norecurse nofree nosync \
     nocallback speculatable allocsize allockind nodivergencesource nocreateundeforpoison \
     vscale_range coro_only_destroy_when_complete coro_elide_safe",
    // Advice to an optimiser.
    "alwaysinline inlinehint noinline flatten hot cold minsize optsize optnone optdebug \
     optforfuzzing builtin nonlazybind jumptable",
    // Bans on what the back end never does: it neither merges nor copies calls, makes none out of
    // other code, keeps nothing below the stack pointer and has no integers in float registers.
    "convergent noduplicate nomerge nooutline nobuiltin null_pointer_is_valid noredzone \
     noimplicitfloat nocf_check nossp",
    // Instrumentation that an earlier pass has put into the IR, or left out of it.
    "sanitize_address sanitize_hwaddress sanitize_memory sanitize_thread sanitize_type \
     sanitize_numerical_stability sanitize_realtime sanitize_realtime_blocking \
     sanitize_alloc_token sanitize_address_dyninit no_sanitize_address no_sanitize_hwaddress \
     nosanitize_bounds nosanitize_coverage disable_sanitizer_instrumentation noprofile skipprofile",
    // The address need not be unique, and here it always is.
    "unnamed_addr local_unnamed_addr",
];

const STRING_ATTRIBUTES: &[&str] = &[
    // Leave to be inexact, where the back end is exact.
    "no-trapping-math no-infs-fp-math no-nans-fp-math no-signed-zeros-fp-math unsafe-fp-math \
     approx-func-fp-math less-precise-fpmad reciprocal-estimates \
     correctly-rounded-divide-sqrt-fp-math",
    // Advice and promises to an optimiser.
    "tune-cpu no-builtin* min-legal-vector-width prefer-vector-width vector-function-abi-variant \
     alloc-family alloc-variant-zeroed modular-format null-pointer-is-valid \
     uniform-work-group-size use-sample-profile profile-sample-accurate \
     sample-profile-suffix-elision-policy no-inline-line-tables cfi-canonical-jump-table",
    // What the inliner is told, and the notes that it leaves on calls.
    "function-inline-* call-inline-cost call-threshold-bonus inline-remark inline-max-stacksize",
    // Every buffer is protected, whatever its size; the other two ask for less than is done.
    "stack-protector-buffer-size no-realign-stack no-stack-arg-probe",
    // Warnings.
    "warn-stack-size dontcall-warn",
];

const VALUE_ATTRIBUTES: &[&str] = &[
    // Promises about a value. The commonest stand first.
    "noundef nonnull captures dereferenceable readonly range noalias writeonly readnone \
     initializes dereferenceable_or_null nocapture nofree returned immarg allocalign allocptr \
     nofpclass writable dead_on_unwind dead_on_return noext elementtype",
    // A compiler is free to choose these conventions, and the back end chooses C's.
    "ccc fastcc coldcc",
];

const ATTACHMENTS: &[&str] = &[
    // Debug information, which is not written.
    "dbg DIAssignID srcloc annotation heapallocsite inline_history",
    // Promises about values, memory and calls.
    "tbaa tbaa.struct noalias alias.scope noalias.addrspace noundef nonnull range align \
     dereferenceable dereferenceable_or_null invariant.load invariant.group captures nofree \
     callees callback callee_type type vcall_visibility mmra coro.outside.frame",
    // Advice about loops, caches, precision and placement.
    "llvm.loop llvm.access.group llvm.mem.parallel_loop_access irr_loop unpredictable \
     make.implicit nontemporal fpmath section_prefix prof",
    // Notes for passes that have run.
    "nosanitize memprof callsite alloc_token PGOFuncName PGOName guid clang.*",
];

const NAMED_METADATA: &[&str] = &[
    // Who made the module, and from what.
    "llvm.ident llvm.commandline llvm.dbg.cu opencl.*",
    // Notes for passes that have run.
    "llvm.errno.tbaa llvm.asan.globals llvm.gcov llvm.tysan.globals",
];

const MODULE_FLAGS: &[&str] = &[
    // Debug information, which is not written.
    "Dwarf?Version Debug?Info?Version DWARF64 debug-info-assignment-tracking",
    // What each function's attributes and each global's `dso_local` say again.
    "uwtable frame-pointer probe-stack stack-probe-size *-isa direct-access-external-data \
     SemanticInterposition",
    // Leave to use a small data section, and limits that only other targets have.
    "SmallDataLimit Large?Data?Threshold RtLibUseGOT",
    // Facts of the source language, and notes for passes that have run.
    "wchar_size min_enum_size openmp openmp-device SDK?Version ProfileSummary CG?Profile \
     EnableSplitLTOUnit ThinLTO UnifiedLTO Virtual?Function?Elim nosanitize_* Cross-DSO?CFI \
     CFI?Canonical?Jump?Tables cfi-normalize-integers",
];

/// Systems with ELF files, the processor's own ABI, native thread-local storage and a stack guard
/// in a global variable.
const SYSTEMS: &[&str] = &[
    "unknown none elf linux gnu musl uclibc freebsd netbsd hurd haiku rtems nuttx hermit redox \
     serenity managarm mlibc llvm",
];

/// Whether `name` fits a pattern. One `*` stands for any text, and a `?` before it for a space.
pub fn fits(pattern: &str, name: &[u8]) -> bool {
    let same = |&(&own, &other): &(&u8, &u8)| own == other || (own, other) == (b'?', b' ');
    let start = pattern.as_bytes().iter().take_while(|&&it| it != b'*');
    let common = start.zip(name).take_while(same).count();
    match &pattern.as_bytes()[common..] {
        [] => common == name.len(),
        [b'*', end @ ..] => name[common..].ends_with(end),
        _ => false,
    }
}
