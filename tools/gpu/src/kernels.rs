//! The extension of the back end, and the order of its stages.

use crate::container::Container;
use crate::legalize::Kernel;
use crate::passes::{converge, divergence, guard, join, lift, write};
use crate::prepare::inline::Routines;
use crate::prepare::{KernelFacts, attributes, spaces, storage};
use crate::vocabulary::{self, Space, Vocabulary};
use isagen_backend::emit::layout;
use isagen_backend::error::{At, Fault, Result};
use isagen_backend::ir::flow::Flow;
use isagen_backend::ir::{FramePointer, GlobalId, TypeId};
use isagen_backend::llvm::Dialect;
use isagen_backend::pipeline::{Stages, Work};
use isagen_backend::target::Target;
use isagen_backend::{Extension, Format};

/// Compiles a module's kernels into a [`Container`].
pub struct Kernels<C>(C);

impl<C: Container> Kernels<C> {
    /// The extension that writes to `container`.
    pub fn new(container: C) -> Self {
        Self(container)
    }
}

impl<'t, C: Container + 't> From<Kernels<C>> for Box<dyn Extension<'t> + 't> {
    fn from(kernels: Kernels<C>) -> Self {
        Box::new(kernels)
    }
}

impl<'t, C: Container> Extension<'t> for Kernels<C> {
    fn dialect(&self, target: &Target<'t>) -> Dialect<'t> {
        let spaces = vocabulary::address_spaces(target);
        Dialect {
            convention: vocabulary::text(target, "convention"),
            annotations: vocabulary::text(target, "annotations"),
            address_spaces: spaces.iter().map(|it| it.0).collect(),
        }
    }

    fn start<'a, 's: 'a>(
        &'a mut self,
        work: &mut Work<'a, 's, 't>,
        format: Format,
    ) -> Result<Box<dyn Stages<'s> + 'a>> {
        let container = &mut self.0;
        let vocabulary = Vocabulary::new(work.target).at(0)?;
        container.start(format).at(0)?;
        work.reader.defined = find_kernels(work, container)?;
        let module = &work.reader.module;
        storage::refuse_aliases(module, &work.reader.defined)?;
        let storage = storage::variables(module, &vocabulary, container)?;
        Ok(Box::new(KernelStages {
            routines: Routines::new(container.routines()),
            container,
            vocabulary,
            facts: KernelFacts {
                storage,
                ..KernelFacts::default()
            },
            divergent: None,
            synchronises: Vec::new(),
            frame_bytes: 0,
        }))
    }
}

/// The functions that are marked as kernels, or else the external ones that return `void`.
fn find_kernels(work: &mut Work, container: &dyn Container) -> Result<Vec<GlobalId>> {
    let reader = &mut work.reader;
    let marked = |id: &GlobalId| {
        let global = &reader.module.globals[*id as usize];
        let mut settings = global.attributes().for_extension.iter();
        global.has_dialect_convention
            || settings.any(|it| container.marks_kernel(&it.key, &it.value))
    };
    let mut kernels: Vec<_> = reader.defined.iter().copied().filter(marked).collect();
    if kernels.is_empty() {
        for id in reader.defined.clone() {
            if !reader.module.globals[id as usize].linkage.is_local() {
                reader.function(id, &mut work.function)?;
                kernels.extend((work.function.result == TypeId::VOID).then_some(id));
            }
        }
    }
    if kernels.is_empty() {
        let message = "the module has no kernel, and no external function that returns void";
        return Err(Fault::new(0, message));
    }
    Ok(kernels)
}

/// The state of a module, and of its current kernel.
struct KernelStages<'a, 's> {
    container: &'a mut dyn Container,
    vocabulary: Vocabulary,
    routines: Routines<'s>,
    facts: KernelFacts,
    /// For each block, whether the threads that reach its branch may go different ways. `None` if
    /// they must not wait to converge.
    divergent: Option<Vec<bool>>,
    /// For each block, whether it waits for all the threads of the warp.
    synchronises: Vec<bool>,
    frame_bytes: i64,
}

impl<'s> Stages<'s> for KernelStages<'_, 's> {
    fn read(&mut self, work: &mut Work<'_, 's, '_>, id: GlobalId) -> Result<Flow> {
        work.reader.function(id, &mut work.function)?;
        let global = &mut work.reader.module.globals[id as usize];
        if work.function.result != TypeId::VOID || work.function.variadic {
            let message = "a kernel has no result and no variadic parameters";
            return Err(Fault::new(global.at, message));
        }
        // Nothing walks or unwinds a kernel's stack, which has a fixed size, and no container has
        // room for jump tables.
        let own = global.own_attributes();
        (own.frame_pointer, own.probe_stack) = (FramePointer::None, false);
        (own.unwind_table, own.no_unwind, own.no_jump_tables) = (false, true, true);
        self.container.open(&global.name).at(global.at)?;
        self.facts.flushes = attributes::kernel(global, &work.function, self.container)?;
        work.function = self.routines.inline(&mut work.reader, &work.function)?;
        let (module, function) = (&work.reader.module, &work.function);
        work.space.intrinsics.start(module);
        let (vocabulary, facts) = (&self.vocabulary, &mut self.facts);
        facts.parameters = storage::parameters(module, function, vocabulary, self.container)?;
        storage::shared(
            module,
            function,
            vocabulary,
            self.container,
            &mut facts.storage,
        )?;
        let flow = Flow::new(module, function);
        facts.spaces = spaces::infer(module, function, &flow, vocabulary);
        Ok(flow)
    }

    fn select(&mut self, work: &mut Work, flow: &Flow) -> Result<()> {
        let kernel = Kernel::new(&self.facts, &self.vocabulary);
        work.legalize(flow, Some(&kernel))?;
        let converges = !kernel.waits.get();
        self.divergent =
            converges.then(|| divergence::branches(&work.space.graph, &self.vocabulary));
        self.synchronises = self.vocabulary.synchronising_blocks(&work.space.graph);
        // The instructions have many operands, and growing would copy them into fresh pages.
        work.space.selected.clear();
        work.space
            .selected
            .operands
            .reserve(work.space.graph.nodes.len() * 16);
        work.space.select(work.target)
    }

    fn allocate(&mut self, work: &mut Work) -> Result<()> {
        let target = work.target;
        self.frame_bytes = work.allocate(|request, code| {
            let withheld = self.container.withheld();
            request.reserved.extend(withheld.iter().map(|it| it.0));
            request.stack_word = Space::Local.address(target.convention.word);
            request.stack_pointer_cast = self.vocabulary.pointer(Space::Local);
            lift::loads(code, target);
            join::merge(code);
        })?;
        Ok(())
    }

    fn write(&mut self, work: &mut Work) -> Result<()> {
        let (code, vocabulary) = (&mut work.space.finished, &self.vocabulary);
        layout::thread(code, &mut work.space.graph.tables);
        layout::prune(code);
        guard::absorb(code, work.target, vocabulary, &self.synchronises);
        layout::prune(code);
        if let Some(divergent) = &self.divergent {
            converge::insert(code, divergent, &self.synchronises, vocabulary);
        }
        let insts = write::instructions(code, work.target, vocabulary);
        let stack = self.frame_bytes.try_into().unwrap_or(u32::MAX);
        self.container.close(stack, &insts).at(work.global().at)
    }

    fn finish(self: Box<Self>, _: &mut Work) -> Result<Vec<u8>> {
        self.container.finish().at(0)
    }
}
