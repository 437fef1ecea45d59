//! Errors, located at the call of the builder that led to them.

use crate::error::Fault;
use crate::ir::{BlockId, GlobalId, Module};
use std::fmt;
use std::panic::Location;

/// Why a [`Program`](super::Program) was not built, or not compiled.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BuildError {
    /// The name of the function or the data at fault; `None` if the fault is the whole program's.
    pub symbol: Option<String>,
    /// The place in that function's body, if the fault lies there.
    pub place: Option<Place>,
    /// The Rust call that added what is wrong.
    pub caller: &'static Location<'static>,
    /// What is wrong.
    pub message: String,
}

/// A place in the body of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Place {
    /// The [index](super::Block::index) of the block.
    pub block: u32,
    /// How many instructions, and reads and writes of variables, come before it in the block.
    pub instruction: u32,
}

impl BuildError {
    /// An error of the whole program, at the caller.
    #[track_caller]
    pub(crate) fn new(message: impl ToString) -> Self {
        Self {
            symbol: None,
            place: None,
            caller: Location::caller(),
            message: message.to_string(),
        }
    }

    /// An error of the symbol `name`, at the caller.
    #[track_caller]
    pub(super) fn of(name: &[u8], message: impl ToString) -> Self {
        Self {
            symbol: Some(String::from_utf8_lossy(name).into_owned()),
            ..Self::new(message)
        }
    }
}

impl fmt::Display for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.caller)?;
        if let Some(symbol) = &self.symbol {
            write!(f, "in `{}`", symbol.escape_debug())?;
            if let Some(Place { block, instruction }) = self.place {
                write!(f, ", block {block}, instruction {instruction}")?;
            }
            f.write_str(": ")?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for BuildError {}

/// The calls that have added to a program. A call's number, from 1, is the position that the back
/// end's errors give; 0 stands for the whole program.
#[derive(Default)]
pub(super) struct Calls {
    callers: Vec<&'static Location<'static>>,
    runs: Vec<Run>,
}

/// Consecutive calls that added to one declaration, or to one block.
struct Run {
    first: usize,
    global: GlobalId,
    block: Option<BlockId>,
}

impl Calls {
    pub fn clear(&mut self) {
        self.callers.clear();
        self.runs.clear();
    }

    /// Notes that the next calls add to `block` of `global`, or to its declaration.
    pub fn enter(&mut self, global: GlobalId, block: Option<BlockId>) {
        let first = self.callers.len() + 1;
        self.runs.push(Run {
            first,
            global,
            block,
        });
    }

    /// Notes the caller, and gives the call's number.
    #[inline]
    #[track_caller]
    pub fn add(&mut self) -> usize {
        self.callers.push(Location::caller());
        self.callers.len()
    }

    /// Turns the position of `fault` into the place of that call.
    #[cold]
    #[track_caller]
    pub fn locate(&self, module: &Module, fault: Fault) -> BuildError {
        let (at, message) = fault.into_parts();
        let run = self.runs.iter().rfind(|run| run.first <= at);
        let (Some(run), Some(caller)) = (run, self.callers.get(at.wrapping_sub(1))) else {
            return BuildError::new(message);
        };
        let instruction = (at - run.first) as u32;
        BuildError {
            place: run.block.map(|block| Place { block, instruction }),
            caller,
            ..BuildError::of(&module.global(run.global).name, message)
        }
    }
}
