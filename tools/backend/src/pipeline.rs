//! The stages that each function passes through, and how an [`Extension`] puts its own in their place.

use crate::emit;
use crate::error::Result;
use crate::frame::Request;
use crate::ir::flow::Flow;
use crate::ir::{Function, Global, GlobalId};
use crate::legalize::Custom;
use crate::llvm::{Dialect, Reader};
use crate::mir::code::Code;
use crate::target::Target;
use crate::workspace::Workspace;

/// What to write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A relocatable ELF object.
    Object,
    /// Assembly text.
    Assembly,
}

impl From<Format> for emit::Destination {
    fn from(format: Format) -> Self {
        match format {
            Format::Object => Self::Object,
            Format::Assembly => Self::Text,
        }
    }
}

/// Compiles for a target whose functions need stages of their own, and do not go into an ELF object.
///
/// `isagen_gpu::Kernels` is one. The methods see the inside of the back end, which may change in any
/// release.
pub trait Extension<'t>: Send {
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

    /// Fills `work.space.graph` and `work.space.selected`.
    fn select(&mut self, work: &mut Work, flow: &Flow) -> Result<()>;

    /// Fills `work.space.finished`.
    fn allocate(&mut self, work: &mut Work) -> Result<()>;

    /// Orders the blocks of `work.space.finished`, and adds them to the output.
    fn write(&mut self, work: &mut Work) -> Result<()>;

    /// The output.
    fn finish(self: Box<Self>, work: &mut Work) -> Result<Vec<u8>>;
}

/// A module of text, and the memory that its functions pass through in turn.
pub struct Work<'a, 's, 't> {
    pub target: &'a Target<'t>,
    pub reader: Reader<'s>,
    pub function: Function<'s>,
    pub space: &'a mut Workspace<'t>,
}

impl<'s> Work<'_, 's, '_> {
    /// The name and the attributes of the current function.
    pub fn global(&self) -> &Global<'s> {
        self.reader.module.global(self.function.global)
    }

    /// Runs [`Workspace::legalize`] on the current function.
    pub fn legalize(&mut self, flow: &Flow, custom: Option<&dyn Custom>) -> Result<()> {
        let source = (&self.reader.module, &self.function, flow);
        self.space.legalize(self.target, source, custom)
    }

    /// Runs [`Workspace::allocate`] on the current function.
    pub fn allocate(&mut self, adjust: impl FnOnce(&mut Request, &mut Code)) -> Result<i64> {
        let function = self.reader.module.global(self.function.global);
        self.space.allocate(self.target, function, adjust)
    }
}

/// The usual stages, which end in an ELF object or in its assembly text.
pub(crate) struct Objects;

impl<'s> Stages<'s> for Objects {
    fn read(&mut self, work: &mut Work<'_, 's, '_>, id: GlobalId) -> Result<Flow> {
        work.reader.function(id, &mut work.function)?;
        Ok(Flow::new(&work.reader.module, &work.function))
    }

    fn select(&mut self, work: &mut Work, flow: &Flow) -> Result<()> {
        work.legalize(flow, None)?;
        work.space.select(work.target)
    }

    fn allocate(&mut self, work: &mut Work) -> Result<()> {
        work.allocate(|_, _| {}).map(drop)
    }

    fn write(&mut self, work: &mut Work) -> Result<()> {
        let (module, id) = (&work.reader.module, work.function.global);
        work.space.write(work.target, module, id)
    }

    fn finish(self: Box<Self>, work: &mut Work) -> Result<Vec<u8>> {
        work.space.finish(work.target, &work.reader.module, |_| ())
    }
}
