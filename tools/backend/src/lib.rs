//! Compiles LLVM's textual IR for any isagen target that has selection rules and a calling
//! convention.
//!
//! ```text
//! text -> read -> lower -> select -> hoist -> allocate -> frame -> layout -> schedule -> emit
//! ```
//!
//! ```
//! use isagen_backend::{Compiler, Format};
//!
//! let isa = isagen_riscv::Riscv::cpu("rv64gc").unwrap();
//! let module = b"define i64 @next(i64 %a) {\n %b = add i64 %a, 1\n ret i64 %b\n}";
//! let mut compiler = Compiler::new(isa.erased()).unwrap();
//! let text = compiler.compile(module, Format::Assembly).unwrap();
//! assert!(String::from_utf8(text).unwrap().contains("addi a0, a0, 1"));
//! ```

mod allocate;

mod emit;
mod error;
mod explain;

mod frame;

mod ir;
mod kernel;
mod legalize;
mod lists;
mod llvm;
mod mir;
mod select;

mod target;

pub use error::Error;
pub use explain::{Covered, Explanation};
pub use isagen_asm::Machine;
pub use kernel::{Container, Refusal};

use error::Fault;
use isagen_runtime::Cpu;
use isagen_runtime::select::Selector;
use kernel::Kernels;
use select::Emitter;
use std::time::{Duration, Instant};
use target::Target;

/// What to write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A relocatable ELF object.
    Object,
    /// Assembly text.
    Assembly,
}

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

/// A compiler for one target and CPU.
pub struct Compiler<'t> {
    target: Target<'t>,
    selector: Selector<'t>,
    container: Option<Box<dyn Container + 't>>,
    times: Times,
}

/// A module of which all but the functions' bodies has been read. Any [`Compiler`] for the same
/// target can compile it, whatever its CPU.
pub struct Module<'s> {
    source: &'s [u8],
    reader: llvm::Reader<'s>,
    reading: Duration,
}

/// The CPU that the attributes of a module's functions ask for.
#[derive(Clone, Copy, Debug)]
pub struct RequestedCpu {
    /// It has the features that all of the functions may use.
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

/// A module, and the memory that its functions pass through in turn.
struct Work<'s, 't> {
    memo: select::Memo<'t>,
    reader: llvm::Reader<'s>,
    function: ir::Function<'s>,
    intrinsics: legalize::Intrinsics,
    symbols: mir::symbols::Symbols,
    graph: mir::graph::Graph,
    scratch: select::Scratch,
    selected: mir::code::Code,
    finished: mir::code::Code,
}

impl<'t> Compiler<'t> {
    /// A compiler for `machine`, whose description needs selection rules and a `convention`.
    pub fn new(machine: impl Into<Machine<'t>>) -> Result<Self, Unsuitable> {
        let machine = machine.into();
        if machine.isa.target().abi_tables().architecture.is_empty() {
            return Err(Unsuitable(
                "the description has no `convention` record".into(),
            ));
        }
        let selector = machine
            .isa
            .selector()
            .map_err(|error| Unsuitable(error.to_string()))?;
        let convention = target::convention::choose(&machine.isa, None);
        let convention = convention.map_err(|fault| Unsuitable(fault.locate(b"").message))?;
        let target = Target::new(machine, &selector, convention).map_err(Unsuitable)?;
        Ok(Self {
            target,
            selector,
            container: None,
            times: Times::default(),
        })
    }

    /// Gives it what a target for kernels needs to write them.
    pub fn with_container(self, container: impl Container + 't) -> Self {
        Self {
            container: Some(Box::new(container)),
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
        let reader = llvm::read(source, self.target.data_model());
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
    fn start<'s>(&mut self, module: Module<'s>) -> error::Result<Work<'s, 't>> {
        let (reader, target) = (module.reader, &self.target);
        if !reader.is_for(target.abi) {
            return Err(Fault::new(0, "the module was read for another target"));
        }
        let convention = target::convention::choose(&target.isa, Some(&reader.module))?;
        if convention.name != target.row.name {
            let target = Target::new(target.machine, &self.selector, convention);
            self.target = target.map_err(|why| Fault::new(0, why))?;
        }
        Ok(Work::new(reader, &self.selector))
    }

    /// How long the stages of the last [`Self::compile`] took.
    pub fn times(&self) -> Times {
        self.times
    }

    fn module(&mut self, module: Module, format: Format) -> error::Result<Vec<u8>> {
        self.times = Times {
            read: module.reading,
            ..Times::default()
        };
        let mut work = self.start(module)?;
        let (target, times, mut last) = (&self.target, &mut self.times, Instant::now());
        let mut lap = || std::mem::replace(&mut last, Instant::now()).elapsed();
        let mut kernels = work.kernels(target, &mut self.container, format)?;
        let mut writer = emit::Writer::new(target, format == Format::Assembly)?;
        for id in std::mem::take(&mut work.reader.defined) {
            let flow = work.read(id, &mut kernels)?;
            times.read += lap();
            work.select(target, &flow, &mut kernels)?;
            times.select += lap();
            let stack = work.allocate(target, kernels.as_ref().map_or(&[], Kernels::withheld))?;
            times.allocate += lap();
            emit::layout::thread(&mut work.finished, &mut work.graph.tables);
            if let Some(kernels) = &mut kernels {
                kernels.write(&mut work, target, stack)?;
            } else {
                emit::layout::arrange(&mut work.finished);
                let function = (&work.reader.module, id);
                writer.function(&work.symbols, function, &work.finished, &work.graph)?;
            }
            times.emit += lap();
        }
        let bytes = match kernels {
            Some(kernels) => kernels.finish()?,
            None => writer.finish(&work.reader.module, &work.symbols)?,
        };
        times.emit += lap();
        Ok(bytes)
    }
}

impl<'s, 't> Work<'s, 't> {
    fn new(reader: llvm::Reader<'s>, selector: &Selector<'t>) -> Self {
        Self {
            memo: select::Memo::new(selector.clone()),
            function: Default::default(),
            intrinsics: legalize::Intrinsics::new(&reader.module),
            symbols: mir::symbols::Symbols::new(&reader.module),
            graph: Default::default(),
            scratch: Default::default(),
            selected: Default::default(),
            finished: Default::default(),
            reader,
        }
    }

    /// The state of the module's kernels, if the target is for those.
    fn kernels<'c>(
        &mut self,
        target: &'c Target,
        container: &'c mut Option<Box<dyn Container + 't>>,
        format: Format,
    ) -> error::Result<Option<Kernels<'c, 's>>> {
        let Some(vocabulary) = &target.vocabulary else {
            return Ok(None);
        };
        let missing = || {
            Fault::new(
                0,
                "kernels need a container, which the description's hook gives",
            )
        };
        let container = container.as_mut().ok_or_else(missing)?;
        container.start(format);
        Kernels::new(self, vocabulary, container.as_mut()).map(Some)
    }

    fn read(
        &mut self,
        id: ir::GlobalId,
        kernels: &mut Option<Kernels<'_, 's>>,
    ) -> error::Result<ir::flow::Flow> {
        if let Some(kernels) = kernels {
            return kernels.read(self, id);
        }
        self.reader.function(id, &mut self.function)?;
        Ok(ir::flow::Flow::new(&self.reader.module, &self.function))
    }

    fn select(
        &mut self,
        target: &Target<'t>,
        flow: &ir::flow::Flow,
        kernels: &mut Option<Kernels>,
    ) -> error::Result<()> {
        let source = (&self.reader.module, &self.function, flow);
        legalize::lower(
            source,
            &self.intrinsics,
            (
                target,
                kernels
                    .as_ref()
                    .map(|it| it.for_lowering(target.operators.selector())),
            ),
            &mut self.symbols,
            &mut self.graph,
        )?;
        if let Some(kernels) = kernels {
            kernels.lowered(&self.graph);
        }
        let out = Emitter::new(target, &mut self.selected, &mut self.symbols);
        select::select(&mut self.graph, &mut self.memo, &mut self.scratch, out)
    }

    /// Allocates registers other than `withheld`, and gives the size of the frame.
    fn allocate(
        &mut self,
        target: &Target<'t>,
        withheld: &[mir::code::Physical],
    ) -> error::Result<i64> {
        let function = &self.reader.module.globals[self.function.global as usize];
        let mut request = frame::Request::new(target, function, &self.graph, &self.selected)?;
        request.reserved.extend(withheld);
        let (abi, needs, at) = (&target.convention, request.needs, function.at);
        select::hoist(
            &mut self.selected,
            needs.dynamic.then_some(abi.stack_pointer.into()),
        );
        if abi.kernel {
            kernel::prepare(&mut self.selected, target);
        }
        let options = allocate::Options {
            reserved: &request.reserved,
            coalesce: !needs.returns_twice,
        };
        let allocation = allocate::allocate(&self.selected, &target.registers, options);
        let allocation = allocation
            .ok_or_else(|| Fault::new(at, "an instruction needs more registers than there are"))?;
        let out = Emitter::new(target, &mut self.finished, &mut self.symbols);
        frame::write(
            (&mut self.selected, &allocation),
            &request,
            &mut self.memo,
            out,
        )
        .map_err(|error| Fault::new(at, format!("cannot select the frame's code: {error}")))
    }
}
