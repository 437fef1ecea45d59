//! The memory and the caches that a compiler keeps from one function, and one module, to the next.

use crate::error::{At, Fault, Result};
use crate::ir::flow::Flow;
use crate::ir::{Function, Global, GlobalId, Module};
use crate::mir::{code::Code, graph::Graph, symbols::Symbols};
use crate::select::{self, CachedSelector, Emitter};
use crate::target::Target;
use crate::{allocate, emit, emit::layout, frame, legalize};

/// One function on its way through the stages. The caches hold for one [`Target`] only.
pub struct Workspace<'t> {
    pub intrinsics: legalize::Intrinsics,
    pub graph: Graph,
    /// The function on virtual registers.
    pub selected: Code,
    /// The function on physical registers, with its frame.
    pub finished: Code,
    pub(crate) scratch: select::Scratch,
    pub(crate) writer: emit::Writer<'t>,
    symbols: Symbols,
    selector: CachedSelector<'t>,
    hoister: select::Hoister,
    allocator: allocate::Allocator,
}

impl<'t> Workspace<'t> {
    pub(crate) fn new(target: &Target<'t>) -> Self {
        Self {
            selector: CachedSelector::new(target.operators.selector().clone()),
            writer: emit::Writer::new(target),
            intrinsics: Default::default(),
            hoister: Default::default(),
            allocator: Default::default(),
            symbols: Default::default(),
            graph: Default::default(),
            scratch: Default::default(),
            selected: Default::default(),
            finished: Default::default(),
        }
    }

    /// Gets ready for the functions of `module`.
    pub(crate) fn start(&mut self, module: &Module) {
        self.intrinsics.start(module);
        self.symbols.start(module);
        self.scratch.covers = None;
    }

    /// Lowers a function into `self.graph`.
    pub fn legalize(
        &mut self,
        target: &Target<'t>,
        source: (&Module, &Function, &Flow),
        custom: Option<&dyn legalize::Custom>,
    ) -> Result<()> {
        let out = (&mut self.symbols, &mut self.graph);
        legalize::lower(source, &self.intrinsics, (target, custom), out)
    }

    /// Selects `self.graph` into `self.selected`, which takes the graph's blocks.
    pub fn select(&mut self, target: &Target<'t>) -> Result<()> {
        let out = Emitter::new(target, &mut self.selected, &mut self.symbols);
        select::select(&mut self.graph, &mut self.selector, &mut self.scratch, out)
    }

    /// Allocates the registers of `self.selected`, writes the result with its frame to
    /// `self.finished`, and gives the size of the frame. `adjust` runs just before allocation.
    pub fn allocate(
        &mut self,
        target: &Target<'t>,
        function: &Global,
        adjust: impl FnOnce(&mut frame::Request, &mut Code),
    ) -> Result<i64> {
        let at = function.at;
        let mut request = frame::Request::new(target, function, &self.graph, &self.selected)?;
        let stack = target.convention.stack_pointer.into();
        self.hoister
            .hoist(&mut self.selected, request.needs.dynamic.then_some(stack));
        adjust(&mut request, &mut self.selected);
        let options = allocate::Options {
            reserved: &request.reserved,
            coalesce: !request.needs.returns_twice,
        };
        let allocation = self
            .allocator
            .allocate(&self.selected, &target.registers, options);
        let allocation = allocation
            .ok_or_else(|| Fault::new(at, "an instruction needs more registers than there are"))?;
        if target.verifies {
            let checker = allocate::Checker {
                code: &self.selected,
                registers: &target.registers,
                reserved: &request.reserved,
                allocation,
            };
            let wrong = |why| Fault::new(at, format!("the register allocator is at fault: {why}"));
            checker.check().map_err(wrong)?;
        }
        let out = Emitter::new(target, &mut self.finished, &mut self.symbols);
        let allocated = (&mut self.selected, &*allocation);
        frame::write(allocated, &request, &mut self.selector, out)
            .map_err(|error| Fault::new(at, format!("cannot select the frame's code: {error}")))
    }

    /// Orders the blocks of `self.finished`, and writes them as the function `id`.
    pub(crate) fn write(
        &mut self,
        target: &Target<'t>,
        module: &Module,
        id: GlobalId,
    ) -> Result<()> {
        // A lone block has no edges to thread, and only one order.
        if self.finished.order.len() > 1 {
            layout::thread(&mut self.finished, &mut self.graph.tables);
            layout::arrange(&mut self.finished);
        }
        let function = emit::FinishedFunction {
            target,
            module,
            id,
            symbols: &self.symbols,
            code: &self.finished,
            graph: &self.graph,
        };
        self.writer.function(&function).at(module.global(id).at)
    }

    /// Writes the data of `module`, and gives the whole output. For memory, `note` gets the address
    /// of each global in turn.
    pub(crate) fn finish(
        &mut self,
        target: &Target<'t>,
        module: &Module,
        note: impl FnMut(Option<u64>),
    ) -> Result<Vec<u8>> {
        self.writer.finish(target, module, &self.symbols, note)
    }
}
