//! The interface: a compiler for one target, which runs each function of a module through the stages.

use crate::error::{self, At, Error, Fault};
use crate::pipeline::{Extension, Format, Objects, Stages, Work};
use crate::select;
use crate::target::{Target, convention};
use crate::workspace::Workspace;
use crate::{ir, llvm};
use isagen_asm::Machine;
use isagen_runtime::Cpu;
use isagen_runtime::tables::abi::ConventionRow;
use std::time::{Duration, Instant};

const NO_CONTAINER: &str = "this target needs a container, which the description's hook gives";

/// Why a target cannot be compiled for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unsuitable(String);

impl std::fmt::Display for Unsuitable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Unsuitable {}

/// The time that each stage took in the last compilation.
#[derive(Clone, Copy, Debug, Default)]
pub struct Times {
    /// Reading the text, and finding its dominators and loops.
    pub read: Duration,
    /// Legalising, building trees and selecting.
    pub select: Duration,
    /// Allocating registers and laying out frames.
    pub allocate: Duration,
    /// Ordering blocks, packing, assembling and writing.
    pub emit: Duration,
}

/// A compiler for one target and CPU. It keeps its memory and its caches from one compilation to
/// the next, so make one for each thread and keep it.
pub struct Compiler<'t> {
    pub(crate) target: Target<'t>,
    pub(crate) space: Workspace<'t>,
    /// The calling convention of a module that asks for none.
    pub(crate) usual: &'t ConventionRow,
    extension: Option<Box<dyn Extension<'t> + 't>>,
    caches: bool,
    verifies: bool,
    times: Times,
}

/// A module of which all but the functions' bodies has been read. Any [`Compiler`] for the same
/// target can compile it, if its CPU is of the module's architecture.
pub struct Module<'s> {
    pub(crate) source: &'s [u8],
    reader: llvm::Reader<'s>,
    reading: Duration,
}

/// The CPU that the attributes of a module's functions ask for.
#[derive(Clone, Copy, Debug)]
pub struct RequestedCpu {
    /// The CPU with the features that all of the functions may use.
    pub cpu: Cpu,
    /// The line, from 1, of the last attribute that took a feature away.
    pub line: usize,
}

impl Module<'_> {
    /// The CPU that `target-cpu` and `target-features` ask for; `None` if no function has them.
    pub fn cpu(&self) -> Result<Option<RequestedCpu>, Error> {
        let requested = self.reader.requested_cpu();
        let requested = requested.map_err(|fault| fault.locate(self.source))?;
        Ok(requested.map(|(cpu, at)| RequestedCpu {
            cpu,
            line: error::line_of(self.source, at),
        }))
    }
}

impl<'t> Compiler<'t> {
    /// A compiler for `machine`, whose description needs selection rules and a `convention`.
    pub fn new(machine: impl Into<Machine<'t>>) -> Result<Self, Unsuitable> {
        let machine = machine.into();
        let isa = machine.isa;
        if isa.target().abi_tables().conventions.is_empty() {
            let message = "the description has no `convention` record";
            return Err(Unsuitable(message.into()));
        }
        isa.selector().map_err(|it| Unsuitable(it.to_string()))?;
        let convention = convention::choose(&isa, None);
        let convention = convention.map_err(|fault| Unsuitable(fault.locate(b"").message))?;
        Self::with_convention(machine, convention)
    }

    /// A compiler that gives `convention` to a module that asks for none.
    pub(crate) fn with_convention(
        machine: Machine<'t>,
        convention: &'t ConventionRow,
    ) -> Result<Self, Unsuitable> {
        let selector = machine
            .isa
            .selector()
            .map_err(|it| Unsuitable(it.to_string()))?;
        let target = Target::new(machine, &selector, convention);
        let target = target
            .and_then(select::with_templates)
            .map_err(Unsuitable)?;
        Ok(Self {
            space: Workspace::new(&target),
            usual: convention,
            target,
            extension: None,
            caches: true,
            verifies: false,
            times: Times::default(),
        })
    }

    /// Has `container` write the code, for a target whose functions do not go into an ELF object.
    pub fn with_container(self, container: impl Into<Box<dyn Extension<'t> + 't>>) -> Self {
        Self {
            extension: Some(container.into()),
            ..self
        }
    }

    /// Compiles a module of LLVM IR for this compiler's CPU, whichever the module names.
    pub fn compile(&mut self, source: &[u8], format: Format) -> Result<Vec<u8>, Error> {
        self.compile_module(self.read(source)?, format)
    }

    /// Reads a module, so that [`Module::cpu`] can choose the compiler for it.
    pub fn read<'s>(&self, source: &'s [u8]) -> Result<Module<'s>, Error>
    where
        't: 's,
    {
        let start = Instant::now();
        let dialect = self.extension.as_ref().map(|it| it.dialect(&self.target));
        if dialect.is_none() && !self.target.abi.calls {
            return Err(Fault::new(0, NO_CONTAINER).locate(source));
        }
        let reader = llvm::read(source, self.target.data_model(), dialect);
        Ok(Module {
            source,
            reader: reader.map_err(|fault| fault.locate(source))?,
            reading: start.elapsed(),
        })
    }

    /// Compiles a module that has been [read](Self::read).
    pub fn compile_module(&mut self, module: Module, format: Format) -> Result<Vec<u8>, Error> {
        let source = module.source;
        self.module(module, format)
            .map_err(|fault| fault.locate(source))
    }

    /// Takes up the calling convention that `module` asks for, and starts work on it.
    pub(crate) fn start<'a, 's: 'a>(
        &'a mut self,
        module: Module<'s>,
        format: Format,
    ) -> error::Result<(Work<'a, 's, 't>, Box<dyn Stages<'s> + 'a>)> {
        let (reader, target) = (module.reader, &self.target);
        reader.check_model(target.data_model())?;
        let convention = convention::choose(&target.isa, Some(&reader.module))?;
        self.prepare(convention, &reader.module)?;
        let mut work = Work {
            target: &self.target,
            reader,
            function: Default::default(),
            space: &mut self.space,
        };
        let stages = match &mut self.extension {
            Some(extension) => extension.start(&mut work, format)?,
            None if self.target.abi.calls => {
                work.space.writer.start(&self.target, format.into())?;
                Box::new(Objects)
            }
            None => return Err(Fault::new(0, NO_CONTAINER)),
        };
        Ok((work, stages))
    }

    /// Gets ready for the functions of `module`, under this calling convention.
    pub(crate) fn prepare(
        &mut self,
        convention: &'t ConventionRow,
        module: &ir::Module,
    ) -> error::Result<()> {
        let old = &self.target;
        if convention.name != old.convention.row.name {
            let target = Target::new(old.machine, old.operators.selector(), convention);
            self.target = target.and_then(select::with_templates).at(0)?;
            self.space = Workspace::new(&self.target);
        }
        (self.target.caches, self.target.verifies) = (self.caches, self.verifies);
        self.space.start(module);
        Ok(())
    }

    /// Turns the caches of selected trees, legal packets and encodings on or off. They change no output.
    #[doc(hidden)]
    pub fn set_caches(&mut self, on: bool) {
        self.caches = on;
    }

    /// Has a symbolic checker follow each function's allocation of registers along every path, and
    /// makes a fault that it finds an error. That takes several times as long as compiling.
    pub fn set_verification(&mut self, on: bool) {
        self.verifies = on;
    }

    /// How long the stages of the last [`Self::compile`] took.
    pub fn times(&self) -> Times {
        self.times
    }

    fn module(&mut self, module: Module, format: Format) -> error::Result<Vec<u8>> {
        let mut times = Times {
            read: module.reading,
            ..Times::default()
        };
        let (mut work, mut stages) = self.start(module, format)?;
        let mut last = Instant::now();
        let mut lap = || std::mem::replace(&mut last, Instant::now()).elapsed();
        for id in std::mem::take(&mut work.reader.defined) {
            let flow = stages.read(&mut work, id)?;
            times.read += lap();
            stages.select(&mut work, &flow)?;
            times.select += lap();
            stages.allocate(&mut work)?;
            times.allocate += lap();
            stages.write(&mut work)?;
            times.emit += lap();
        }
        let bytes = stages.finish(&mut work)?;
        times.emit += lap();
        self.times = times;
        Ok(bytes)
    }
}
