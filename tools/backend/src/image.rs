//! Compiles a [`Program`]: to bytes for an address, to an object or to assembly text.

use crate::builder::{BuildError, Program, Symbol};
use crate::compiler::Compiler;
use crate::emit::Destination;
use crate::error::{Fault, Result};
use crate::ir::Types;
use crate::pipeline::Format;
use crate::target::convention;

/// A program's code and then its data, ready to run at one address.
#[derive(Clone, Debug)]
pub struct Image {
    /// The bytes, of which the first belongs at the address that was given to the compiler.
    pub bytes: Vec<u8>,
    addresses: Vec<(Symbol, Option<u64>)>,
}

impl Image {
    /// The address of a function or of data. `None` if it is imported, or another program's.
    pub fn address(&self, symbol: impl Into<Symbol>) -> Option<u64> {
        let symbol = symbol.into();
        let &(own, address) = self.addresses.get(symbol.id as usize)?;
        address.filter(|_| own == symbol)
    }
}

impl Compiler<'_> {
    /// An empty program, for this compiler and any other whose target has pointers as wide.
    pub fn program(&self) -> Program {
        let bits = self.target.convention.word.bits();
        Program::new(Types::new(
            bits,
            self.target.convention.row.max_align.into(),
        ))
    }

    /// Compiles `program` to run at `address`, with no linker.
    ///
    /// Where an operation needs a function of the C library or of compiler-rt, such as a division
    /// on a target that has none, the program has to define a function of that name or give its
    /// [address](crate::builder::Linkage::At).
    #[track_caller]
    pub fn compile_at(&mut self, program: &Program, address: u64) -> Result<Image, BuildError> {
        let mut addresses = Vec::with_capacity(program.module.globals.len());
        let note = |address: Option<u64>| {
            let id = addresses.len() as u32;
            let fixed = program.module.global(id).fixed_address;
            addresses.push((program.symbol(id), fixed.or(address)));
        };
        let bytes = self.write(program, Destination::Memory(address), note);
        match bytes {
            Ok(bytes) => Ok(Image { bytes, addresses }),
            Err(fault) => Err(program.locate(fault)),
        }
    }

    /// Compiles `program` to position-independent code for an executable, with unwind tables.
    #[track_caller]
    pub fn compile_program(
        &mut self,
        program: &Program,
        format: Format,
    ) -> Result<Vec<u8>, BuildError> {
        match self.write(program, format.into(), |_| ()) {
            Ok(bytes) => Ok(bytes),
            Err(fault) => Err(program.locate(fault)),
        }
    }

    /// Runs each function through the stages, and gives the output. For memory, `note` gets the
    /// address of each global in turn.
    fn write(
        &mut self,
        program: &Program,
        destination: Destination,
        note: impl FnMut(Option<u64>),
    ) -> Result<Vec<u8>> {
        let (module, target) = (&program.module, &self.target);
        if !target.abi.calls {
            let message = "this target takes only kernels, which come from LLVM IR";
            return Err(Fault::new(0, message));
        } else if 8 * program.pointer_bytes() != target.convention.word.bits() {
            let message = "the program was made for a target with pointers of another width";
            return Err(Fault::new(0, message));
        }
        program.check_complete()?;
        let convention = match module.flags.abi {
            Some(_) => convention::choose(&target.isa, Some(module))?,
            None => self.usual,
        };
        self.prepare(convention, module)?;
        let (target, space) = (&self.target, &mut self.space);
        space.writer.start(target, destination)?;
        let has_tables = !matches!(destination, Destination::Memory(_));
        for body in &program.bodies {
            let id = body.function.global;
            space.legalize(target, (module, &body.function, &body.flow), None)?;
            space.select(target)?;
            space.allocate(target, module.global(id), |frame, _| {
                frame.unwinds &= has_tables
            })?;
            space.write(target, module, id)?;
        }
        space.finish(target, module, note)
    }
}
