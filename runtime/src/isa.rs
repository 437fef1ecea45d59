//! A target together with a CPU. The other modules add their engines to it as methods.

use crate::cpu::Cpu;
use crate::tables::features::{CpuError, FeatureTables};
use crate::tables::form::FormTables;
use crate::tables::info::InfoTables;
use crate::target::Target;

/// A target and a CPU. Every engine is a method of this type, which is large enough to be worth
/// passing by reference.
pub struct Isa<'t, T: Target + ?Sized = dyn Target + 't> {
    target: &'t T,
    /// Every engine reads the form tables, so `dyn Target` is asked for them only once.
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
        let enabled = self.features().enabled(&self.cpu);
        f.debug_set().entries(enabled).finish()
    }
}

impl<'t, T: Target + ?Sized> Isa<'t, T> {
    /// `target` on the CPU of this name; `""` is the description's default.
    pub fn new(target: &'t T, cpu: &str) -> Result<Self, CpuError<'t>> {
        Ok(Self::on(target, target.feature_tables().cpu(cpu)?))
    }

    /// `target` on `cpu`, which comes from its own [`FeatureTables`].
    #[doc(hidden)]
    pub fn on(target: &'t T, cpu: Cpu) -> Self {
        Self {
            target,
            forms: target.form_tables(),
            cpu,
        }
    }

    /// This target and CPU after changes to the features, such as `+a,-b`.
    pub fn with_features(&self, changes: &str) -> Result<Self, CpuError<'t>> {
        let cpu = self.features().change(&self.cpu, changes)?;
        Ok(Self::on(self.target, cpu))
    }

    /// The target.
    #[doc(hidden)]
    #[inline]
    pub const fn target(&self) -> &'t T {
        self.target
    }

    /// The CPU.
    #[doc(hidden)]
    #[inline]
    pub const fn cpu(&self) -> &Cpu {
        &self.cpu
    }

    /// The target's features and CPUs.
    #[doc(hidden)]
    #[inline]
    pub fn features(&self) -> &'t FeatureTables<'t> {
        self.target.feature_tables()
    }

    /// The target's forms, operands and classes.
    #[doc(hidden)]
    #[inline]
    pub fn forms(&self) -> &'t FormTables<'t> {
        // Where the type is known, so are the tables' lengths and scalars.
        let is_erased = size_of::<&T>() > size_of::<usize>();
        match is_erased {
            true => self.forms,
            false => self.target.form_tables(),
        }
    }

    /// The target's names, attributes and implicit registers.
    #[inline]
    pub fn info(&self) -> &'t InfoTables<'t> {
        self.target.info_tables()
    }

    /// Keeps a call that cannot give an error from describing another target's instruction wrongly.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn assert_own(&self, stamp: u32) {
        let is_own = self.forms().is_own(stamp);
        assert!(is_own, "this instruction is for another target");
    }
}

impl<'t, T: Target> Isa<'t, T> {
    /// This `Isa` with the target's type forgotten, for code that serves every target. A program
    /// that calls this links all the target's tables.
    pub const fn erased(&self) -> Isa<'t> {
        Isa {
            target: self.target,
            forms: self.forms,
            cpu: self.cpu,
        }
    }
}
