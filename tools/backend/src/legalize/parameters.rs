//! A function's own side of a call: its parameters and its result.

use super::Lowerer;
use super::passing::{BoundValues, Cargo, Carrier, Carriers};
use crate::error::Result;
use crate::mir::graph::{Exit, Id, Op};
use smallvec::smallvec;

impl Lowerer<'_, '_> {
    /// Receives the parameters, and defines their values.
    pub fn parameters(&mut self) -> Result<()> {
        let (function, mut placer) = (self.function, self.abi.place_arguments());
        let (is_indirect, mut carriers) =
            (self.returns_in_memory(function.result), Carriers::new());
        if is_indirect {
            carriers.push(Carrier::whole(
                placer.place_result_pointer(),
                self.word,
                Cargo::Part,
            ));
        }
        let mut copies = Vec::new();
        for (passing, value) in function.params.iter().zip(0..) {
            let (ty, on_stack) = (function.ty(value), self.abi.row.by_value_on_stack);
            if passing.is_plain()
                && let Some(carrier) = self.place_plain(&mut placer, ty, passing.extension)
            {
                carriers.push(carrier);
                continue;
            }
            match self.by_value(passing).filter(|_| on_stack) {
                Some((size, align)) => copies.push((value, placer.place_by_value(size, align))),
                None => {
                    self.place_argument(&mut placer, (ty, &self.shapes(ty), passing), &mut carriers)
                }
            }
        }
        self.check_frame(placer.stack)?;
        let spare = function
            .variadic
            .then(|| self.place_unnamed(&mut placer, &mut carriers));
        let mut received = carriers.iter().zip(self.receive(&carriers));
        self.base = match self.graph.needs.dynamic {
            true => self.stack_pointer(),
            false => self.register(self.abi.stack_pointer),
        };
        if self.link.is_some() {
            self.link = Some(self.node_with(Op::GetRegister, self.word, &[], self.abi.link.into()));
        }
        if is_indirect {
            self.result_memory = received.next().map(|it| it.1);
        }
        let mut copies = copies.into_iter().peekable();
        for value in 0..function.params.len() as u32 {
            let own = match copies.next_if(|copy| copy.0 == value) {
                Some((_, offset)) => {
                    let at = self.incoming().plus(offset);
                    smallvec![self.pointer_value(at)]
                }
                None => self.gather(&self.shapes(function.ty(value)), &mut received),
            };
            self.define(value, own);
        }
        if let Some(words) = spare {
            let values = Vec::from_iter(received.map(|it| it.1));
            self.store_unnamed(values.split_at(words), placer.stack)?;
        }
        Ok(())
    }

    /// Returns the value `parts`.
    pub fn leave(&mut self, parts: &[Id]) -> Result<()> {
        let (function, mut registers) = (self.function, BoundValues::new());
        if let Some(address) = self.result_memory {
            let access = self.natural_access(function.result);
            self.store(function.result, parts, address, access);
        }
        self.check_guard();
        let (ty, extension) = (function.result, function.result_extension);
        if let Some(carrier) = self.place_plain(&mut self.abi.place_results(), ty, extension) {
            self.pass(parts[0], &carrier, &mut registers);
        } else if !parts.is_empty() && self.result_memory.is_none() {
            let shapes = self.shapes(ty);
            let carriers = self.place_result(&shapes, extension).unwrap_or_default();
            self.send((&shapes, parts), &carriers, &mut registers)?;
        }
        self.transfer(Op::Return, &[], &registers);
        self.end(Exit::None);
        Ok(())
    }
}
