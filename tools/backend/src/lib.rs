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
mod banks;
mod convention;
mod emit;
mod error;
mod explain;
mod flow;
mod frame;
mod graph;
mod hoist;
mod ir;
mod kernel;
mod layout;
mod lists;
mod lower;
mod machine;
mod read;
mod registers;
mod schedule;
mod select;
mod symbols;
mod target;

pub use error::Error;
pub use explain::{Covered, Explanation};
pub use isagen_asm::Machine;
pub use kernel::{Container, Refusal};

use error::Fault;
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

/// A module, and the memory that its functions pass through in turn.
struct Work<'s, 't> {
    memo: select::Memo<'t>,
    reader: read::Reader<'s>,
    function: ir::Function<'s>,
    intrinsics: lower::Intrinsics,
    symbols: symbols::Symbols,
    graph: graph::Graph,
    scratch: select::Scratch,
    selected: machine::Code,
    finished: machine::Code,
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
        let target = Target::new(machine, &selector).map_err(Unsuitable)?;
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

    /// Compiles a module of LLVM IR.
    pub fn compile(&mut self, source: &[u8], format: Format) -> Result<Vec<u8>, Error> {
        self.module(source, format)
            .map_err(|fault| fault.locate(source))
    }

    /// How long the stages of the last [`Self::compile`] took.
    pub fn times(&self) -> Times {
        self.times
    }

    fn module(&mut self, source: &[u8], format: Format) -> error::Result<Vec<u8>> {
        let (target, times, mut last) = (&self.target, &mut self.times, Instant::now());
        let mut lap = || std::mem::replace(&mut last, Instant::now()).elapsed();
        *times = Times::default();
        let mut work = Work::new(source, target, &self.selector)?;
        let mut kernels = work.kernels(target, &mut self.container, format)?;
        let mut writer = emit::Writer::new(target, format == Format::Assembly);
        for id in std::mem::take(&mut work.reader.defined) {
            let flow = work.read(id, &mut kernels)?;
            times.read += lap();
            work.select(target, &flow, &mut kernels)?;
            times.select += lap();
            let stack = work.allocate(target)?;
            times.allocate += lap();
            layout::thread(&mut work.finished, &mut work.graph.tables);
            if let Some(kernels) = &mut kernels {
                kernels.write(&mut work, target, stack)?;
            } else {
                layout::arrange(&mut work.finished);
                let global = (id, &work.reader.module.globals[id as usize]);
                writer.function(&work.symbols, global, &work.finished, &work.graph.tables)?;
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
    fn new(source: &'s [u8], target: &Target<'t>, selector: &Selector<'t>) -> error::Result<Self>
    where
        't: 's,
    {
        let reader = read::read(source, target.data_model())?;
        Ok(Self {
            memo: select::Memo::new(selector.clone()),
            function: Default::default(),
            intrinsics: lower::Intrinsics::new(&reader.module),
            symbols: symbols::Symbols::new(&reader.module),
            graph: Default::default(),
            scratch: Default::default(),
            selected: Default::default(),
            finished: Default::default(),
            reader,
        })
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
    ) -> error::Result<flow::Flow> {
        if let Some(kernels) = kernels {
            return kernels.read(self, id);
        }
        self.reader.function(id, &mut self.function)?;
        Ok(flow::Flow::new(&self.reader.module, &self.function))
    }

    fn select(
        &mut self,
        target: &Target<'t>,
        flow: &flow::Flow,
        kernels: &mut Option<Kernels>,
    ) -> error::Result<()> {
        let (source, abi) = (
            (&self.reader.module, &self.function, flow),
            &target.convention,
        );
        lower::lower(
            source,
            &self.intrinsics,
            (
                abi,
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

    /// Gives the size of the frame.
    fn allocate(&mut self, target: &Target<'t>) -> error::Result<i64> {
        let (abi, mut needs) = (&target.convention, self.graph.needs);
        let at = self.reader.module.globals[self.function.global as usize].at;
        // Past large locals, the frame pointer reaches spill slots in one instruction.
        needs.frame_pointer |= !abi.kernel && needs.bytes as u64 > abi.near / 4 * 3;
        hoist::hoist(
            &mut self.selected,
            needs.dynamic.then_some(abi.stack_pointer.into()),
        );
        if abi.kernel {
            kernel::prepare(&mut self.selected, target);
        }
        let reserved = needs.frame_pointer.then_some(abi.frame_pointer);
        let options = allocate::Options {
            reserved,
            coalesce: !needs.returns_twice,
        };
        let allocation = allocate::allocate(&self.selected, &target.registers, options);
        let allocation = allocation
            .ok_or_else(|| Fault::new(at, "an instruction needs more registers than there are"))?;
        let out = Emitter::new(target, &mut self.finished, &mut self.symbols);
        frame::write(
            (&mut self.selected, &allocation),
            needs,
            &mut self.memo,
            out,
        )
        .map_err(|error| Fault::new(at, format!("cannot select the frame's code: {error}")))
    }
}
