//! Reads inline assembly that has no instruction in it. Programs use it to keep a compiler from
//! moving accesses to memory, or from dropping or folding a value.

use super::Reader;
use crate::error::{Fault, Result};
use crate::ir::{Barrier, BarrierOutput, Function, TypeId};
use isagen_runtime::Register;

/// Where an output goes: the index of a result, or of the operand that is its address in memory.
#[derive(Clone, Copy)]
enum Destination {
    Result(usize),
    Memory(usize),
}

impl<'s> Reader<'s> {
    /// Reads the text of a statement that starts at `at`, and refuses any but white space.
    pub fn empty_template(&mut self, at: usize) -> Result<()> {
        match self.scan.string()?.trim_ascii() {
            [] => Ok(()),
            _ => Err(Fault::unsupported(at, "inline assembly")),
        }
    }

    /// Reads from `asm` to the end of the arguments, and gives an index into the module's barriers.
    pub fn assembly(&mut self, f: &mut Function<'s>, result: TypeId) -> Result<u32> {
        let at = self.scan.at;
        self.scan.expect_word("asm")?;
        for word in ["sideeffect", "alignstack", "inteldialect", "unwind"] {
            self.scan.eat_word(word);
        }
        self.empty_template(at)?;
        self.scan.expect(b',')?;
        let (at, constraints) = (self.scan.at, self.scan.string()?);
        let first = f.operands.len();
        self.arguments(f)?;
        let operands: Vec<_> = f.operands[first..].iter().map(|&it| f.ty(it)).collect();
        let barrier = self.constraints(&String::from_utf8_lossy(&constraints), &operands, at)?;
        let types = &self.module.types;
        let results: Vec<_> = match barrier.outputs.len() {
            0 if result == TypeId::VOID => Vec::new(),
            1 => vec![result],
            _ => types.members(result).map(|member| member.0).collect(),
        };
        let scalars = results.iter().all(|&ty| types.bits(ty) > 0);
        if !scalars
            || results.len() != barrier.outputs.len()
            || results.is_empty() != (result == TypeId::VOID)
        {
            return Err(Fault::new(at, "the result does not suit the constraints"));
        }
        self.module.barriers.push(barrier);
        Ok(self.module.barriers.len() as u32 - 1)
    }

    /// What a list of constraints, such as `=r,0,~{memory}`, asks of a statement whose operands
    /// have these types.
    fn constraints(&self, list: &str, operands: &[TypeId], at: usize) -> Result<Barrier> {
        let (types, mut barrier) = (&self.module.types, Barrier::default());
        let mismatch = || Fault::new(at, "the arguments do not suit the constraints");
        let (mut destinations, mut next) = (Vec::new(), 0..operands.len());
        for constraint in list.split(',').filter(|it| !it.is_empty()) {
            // Any of the alternatives will do.
            let first = constraint.split('|').next().unwrap_or_default();
            let code = first.trim_start_matches(['=', '~', '&', '*', '%']);
            let register = self.register_in_braces(code);
            if first.starts_with('~') {
                barrier.clobbers.extend(register);
            } else if first.starts_with('=') && !first.contains('*') {
                destinations.push(Destination::Result(barrier.outputs.len()));
                barrier.outputs.push(match register {
                    Some(register) if !self.model.abi.allocate.contains(&register) => {
                        BarrierOutput::Register(register)
                    }
                    _ if code.starts_with('{') => return Err(fixed_register(constraint, at)),
                    _ => BarrierOutput::Undefined,
                });
            } else if code.starts_with('{') {
                return Err(fixed_register(constraint, at));
            } else if first.starts_with('=') {
                let address = next.next().filter(|&it| operands[it] == TypeId::PTR);
                destinations.push(Destination::Memory(address.ok_or_else(mismatch)?));
            } else {
                let input = next.next().ok_or_else(mismatch)?;
                let Ok(tied) = code.parse::<usize>() else {
                    continue;
                };
                let is_scalar = types.bits(operands[input]) > 0;
                match destinations.get(tied).filter(|_| is_scalar) {
                    Some(&Destination::Memory(address)) => barrier.stores.push((input, address)),
                    Some(&Destination::Result(index)) => match &mut barrier.outputs[index] {
                        BarrierOutput::Register(_) => return Err(fixed_register(list, at)),
                        output => *output = BarrierOutput::Input(input),
                    },
                    None => return Err(mismatch()),
                }
            }
        }
        next.next().map_or(Ok(barrier), |_| Err(mismatch()))
    }

    /// The register that a constraint such as `{a0}` names.
    fn register_in_braces(&self, code: &str) -> Option<Register> {
        let name = code.strip_prefix('{')?.strip_suffix('}')?;
        self.model.isa.info().register(&name.to_ascii_lowercase())
    }
}

#[cold]
fn fixed_register(constraint: &str, at: usize) -> Fault {
    let constraint = constraint.escape_debug();
    Fault::unsupported(
        at,
        format!("inline assembly that puts a value in a named register (`{constraint}`)"),
    )
}
