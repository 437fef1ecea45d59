//! The stages that each function passes through, and how an [`Extension`] puts its own in their place.

use crate::emit::{self, layout};
use crate::error::{At, Fault, Result};
use crate::ir::flow::Flow;
use crate::ir::{Function, Global, GlobalId};
use crate::llvm::{Dialect, Reader};
use crate::mir::{code::Code, graph::Graph, symbols::Symbols};
use crate::select::{self, CachedSelector, Emitter};
use crate::target::Target;
use crate::{allocate, frame, legalize};

/// What to write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A relocatable ELF object.
    Object,
    /// Assembly text.
    Assembly,
}

/// Compiles for a target whose functions need stages of their own, and do not go into an ELF object.
///
/// `isagen_gpu::Kernels` is one. The methods see the inside of the back end, which may change in any
/// release.
pub trait Extension<'t> {
    /// What modules for `target` may say beyond plain IR.
    fn dialect(&self, target: &Target<'t>) -> Dialect<'t>;

    /// Starts a module, and may change which functions `work.reader.defined` lists.
    fn start<'a, 's: 'a>(
        &'a mut self,
        work: &mut Work<'a, 's, 't>,
        format: Format,
    ) -> Result<Box<dyn Stages<'s> + 'a>>;
}

/// The stages of one module. All but `finish` run for each function, in this order.
pub trait Stages<'s> {
    /// Fills `work.function`.
    fn read(&mut self, work: &mut Work<'_, 's, '_>, id: GlobalId) -> Result<Flow>;

    /// Fills `work.graph` and `work.selected`.
    fn select(&mut self, work: &mut Work, flow: &Flow) -> Result<()>;

    /// Fills `work.finished`.
    fn allocate(&mut self, work: &mut Work) -> Result<()>;

    /// Orders the blocks of `work.finished`, and adds them to the output.
    fn write(&mut self, work: &mut Work) -> Result<()>;

    /// The output.
    fn finish(self: Box<Self>, work: &Work) -> Result<Vec<u8>>;
}

/// A module, and the memory that its functions pass through in turn.
pub struct Work<'a, 's, 't> {
    pub target: &'a Target<'t>,
    pub reader: Reader<'s>,
    pub function: Function<'s>,
    pub intrinsics: legalize::Intrinsics,
    pub graph: Graph,
    /// The function on virtual registers.
    pub selected: Code,
    /// The function on physical registers, with its frame.
    pub finished: Code,
    pub(crate) scratch: select::Scratch,
    selector: CachedSelector<'t>,
    symbols: Symbols,
}

impl<'a, 's, 't> Work<'a, 's, 't> {
    pub(crate) fn new(reader: Reader<'s>, target: &'a Target<'t>) -> Self {
        Self {
            target,
            selector: CachedSelector::new(target.operators.selector().clone()),
            function: Default::default(),
            intrinsics: legalize::Intrinsics::new(&reader.module),
            symbols: Symbols::new(&reader.module),
            graph: Default::default(),
            scratch: Default::default(),
            selected: Default::default(),
            finished: Default::default(),
            reader,
        }
    }

    /// The name and the attributes of the current function.
    pub fn global(&self) -> &Global<'s> {
        self.reader.module.global(self.function.global)
    }

    /// Lowers `self.function` into `self.graph`.
    pub fn legalize(&mut self, flow: &Flow, custom: Option<&dyn legalize::Custom>) -> Result<()> {
        let source = (&self.reader.module, &self.function, flow);
        let out = (&mut self.symbols, &mut self.graph);
        legalize::lower(source, &self.intrinsics, (self.target, custom), out)
    }

    /// Selects `self.graph` into `self.selected`, which takes the graph's blocks.
    pub fn select(&mut self) -> Result<()> {
        let out = Emitter::new(self.target, &mut self.selected, &mut self.symbols);
        select::select(&mut self.graph, &mut self.selector, &mut self.scratch, out)
    }

    /// Allocates the registers of `self.selected`, writes the result with its frame to
    /// `self.finished`, and gives the size of the frame. `adjust` runs just before allocation.
    pub fn allocate(&mut self, adjust: impl FnOnce(&mut frame::Request, &mut Code)) -> Result<i64> {
        let (target, at) = (self.target, self.global().at);
        let mut request = frame::Request::new(target, self.global(), &self.graph, &self.selected)?;
        let stack = target.convention.stack_pointer.into();
        select::hoist(&mut self.selected, request.needs.dynamic.then_some(stack));
        adjust(&mut request, &mut self.selected);
        let options = allocate::Options {
            reserved: &request.reserved,
            coalesce: !request.needs.returns_twice,
        };
        let allocation = allocate::allocate(&self.selected, &target.registers, options);
        let allocation = allocation
            .ok_or_else(|| Fault::new(at, "an instruction needs more registers than there are"))?;
        let out = Emitter::new(target, &mut self.finished, &mut self.symbols);
        let allocated = (&mut self.selected, &allocation);
        frame::write(allocated, &request, &mut self.selector, out)
            .map_err(|error| Fault::new(at, format!("cannot select the frame's code: {error}")))
    }
}

/// The usual stages, which end in an ELF object or in its assembly text.
pub(crate) struct Objects<'a, 't>(emit::Writer<'a, 't>);

impl<'a, 't> Objects<'a, 't> {
    pub fn new(target: &'a Target<'t>, format: Format) -> Result<Self> {
        emit::Writer::new(target, format == Format::Assembly).map(Self)
    }
}

impl<'s> Stages<'s> for Objects<'_, '_> {
    fn read(&mut self, work: &mut Work<'_, 's, '_>, id: GlobalId) -> Result<Flow> {
        work.reader.function(id, &mut work.function)?;
        Ok(Flow::new(&work.reader.module, &work.function))
    }

    fn select(&mut self, work: &mut Work, flow: &Flow) -> Result<()> {
        work.legalize(flow, None)?;
        work.select()
    }

    fn allocate(&mut self, work: &mut Work) -> Result<()> {
        work.allocate(|_, _| {}).map(drop)
    }

    fn write(&mut self, work: &mut Work) -> Result<()> {
        layout::thread(&mut work.finished, &mut work.graph.tables);
        layout::arrange(&mut work.finished);
        let function = emit::FinishedFunction {
            module: &work.reader.module,
            id: work.function.global,
            symbols: &work.symbols,
            code: &work.finished,
            graph: &work.graph,
        };
        self.0.function(&function).at(work.global().at)
    }

    fn finish(self: Box<Self>, work: &Work) -> Result<Vec<u8>> {
        self.0.finish(&work.reader.module, &work.symbols)
    }
}
