//! Kernels: functions that many threads run in step, and that call nothing.
//!
//! They pass through the same stages as other functions. These are added:
//!
//! ```text
//! read -> inline -> spaces -> lower -> divergence -> select -> lift -> join -> ... -> guard -> converge -> write
//! ```

mod attributes;
mod container;
mod converge;
mod divergence;
mod guard;
mod inline;
mod join;
mod lift;
mod places;
mod spaces;
mod vocabulary;
mod write;

pub use container::{Container, Refusal};
pub use places::Place;
pub use spaces::Space;
pub use vocabulary::Vocabulary;

use crate::emit::layout;
use crate::error::{Fault, Result};
use crate::ir::flow::Flow;
use crate::ir::{GlobalId, Linkage, TypeId};
use crate::mir::code::{Code, Physical};
use crate::mir::graph::Graph;
use crate::target::Target;
use crate::{Work, legalize};
use inline::Routines;
use isagen_runtime::select::Selector;

/// What lowering needs to know of the kernel in hand.
#[derive(Default)]
pub struct Entry {
    /// Each parameter's address in the memory that `constant` reads.
    pub parameters: Vec<u32>,
    /// Where each global is.
    pub places: Vec<Place>,
    /// Which memory each value points into.
    pub spaces: Vec<Space>,
    /// Whether its arithmetic takes and gives zero for a subnormal single.
    pub flushes: bool,
}

/// Readies selected code for the allocator.
pub fn prepare(code: &mut Code, target: &Target) {
    lift::loads(code, target);
    join::merge(code);
}

/// The state of a module of kernels.
pub struct Kernels<'c, 's> {
    container: &'c mut dyn Container,
    vocabulary: &'c Vocabulary,
    routines: Routines<'s>,
    entry: Entry,
    /// For each block, whether the threads that reach its branch may go different ways.
    divergent: Vec<bool>,
    withheld: Vec<Physical>,
}

impl<'c, 's> Kernels<'c, 's> {
    /// Lays out the module's variables, and leaves only kernels among its functions.
    pub(crate) fn new(
        work: &mut Work<'s, '_>,
        vocabulary: &'c Vocabulary,
        container: &'c mut dyn Container,
    ) -> Result<Self> {
        let reader = &mut work.reader;
        let marked = |id: &GlobalId| {
            let global = &reader.module.globals[*id as usize];
            let mut settings = global.attributes().for_container.iter();
            global.kernel || settings.any(|it| container.marks_kernel(&it.key, &it.value))
        };
        let mut kernels: Vec<_> = reader.defined.iter().copied().filter(marked).collect();
        for id in if kernels.is_empty() {
            reader.defined.clone()
        } else {
            Vec::new()
        } {
            let linkage = reader.module.globals[id as usize].linkage;
            if !matches!(linkage, Linkage::Private | Linkage::Internal) {
                reader.function(id, &mut work.function)?;
                kernels.extend((work.function.result == TypeId::VOID).then_some(id));
            }
        }
        if kernels.is_empty() {
            let message = "the module has no kernel, and no external function that returns void";
            return Err(Fault::new(0, message));
        }
        reader.defined = kernels;
        places::refuse_aliases(&reader.module, &reader.defined)?;
        let places = places::variables(&reader.module, vocabulary, container)?;
        Ok(Self {
            routines: Routines::new(container.routines()),
            container,
            vocabulary,
            entry: Entry {
                places,
                ..Entry::default()
            },
            divergent: Vec::new(),
            withheld: Vec::new(),
        })
    }

    /// Reads a kernel and inlines its routines.
    pub fn read(&mut self, work: &mut Work<'s, '_>, id: GlobalId) -> Result<Flow> {
        work.reader.function(id, &mut work.function)?;
        if work.function.result != TypeId::VOID || work.function.variadic {
            let at = work.reader.module.globals[id as usize].at;
            return Err(Fault::new(
                at,
                "a kernel has no result and no variadic parameters",
            ));
        }
        let global = &work.reader.module.globals[id as usize];
        let opened = self.container.open(&global.name);
        opened.map_err(|why| Fault::new(global.at, why))?;
        self.entry.flushes = attributes::kernel(global, &work.function, self.container)?;
        self.withheld = self.container.withheld().iter().map(|it| it.0).collect();

        work.function = self.routines.inline(&mut work.reader, &work.function)?;
        let (module, function) = (&work.reader.module, &work.function);
        work.intrinsics = legalize::Intrinsics::new(module);
        places::kernel(
            module,
            function,
            self.vocabulary,
            self.container,
            &mut self.entry,
        )?;
        let flow = Flow::new(module, function);
        self.entry.spaces = spaces::infer(module, function, &flow, self.vocabulary);
        Ok(flow)
    }

    /// The registers that the kernel in hand may not use.
    pub fn withheld(&self) -> &[Physical] {
        &self.withheld
    }

    pub fn for_lowering<'a>(&'a self, selector: &'a Selector<'a>) -> legalize::Kernel<'a> {
        legalize::Kernel {
            entry: &self.entry,
            vocabulary: self.vocabulary,
            selector,
        }
    }

    /// Looks at the graph, before selection takes its blocks.
    pub fn lowered(&mut self, graph: &Graph) {
        self.divergent = divergence::branches(graph, self.vocabulary);
    }

    /// Gives the allocated code, whose frame has `stack` bytes, to the container.
    pub fn write(&mut self, work: &mut Work, target: &Target, stack: i64) -> Result<()> {
        let (code, vocabulary) = (&mut work.finished, self.vocabulary);
        guard::absorb(code, target, vocabulary);
        layout::prune(code);
        if !work.graph.needs.waits {
            converge::insert(code, &self.divergent, vocabulary);
        }
        let insts = write::instructions(code, target, vocabulary);
        let at = work.reader.module.globals[work.function.global as usize].at;
        let closed = self
            .container
            .close(stack.try_into().unwrap_or(u32::MAX), &insts);
        closed.map_err(|why| Fault::new(at, why))
    }

    pub fn finish(self) -> Result<Vec<u8>> {
        self.container.finish().map_err(|why| Fault::new(0, why))
    }
}
