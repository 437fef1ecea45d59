//! The evaluator. It has the runtime's limits, so the two give an expression the same value.

use isagen_runtime::tables::program::{Halt, Inputs, extend};

use super::{Expr, ExprId, Expressions, INTEGER};
use crate::model::logic::{Bit, Circuit, Word, constant, resized};

/// The most calls in progress.
pub const MAX_CALLS: u32 = 64;
const MAX_DEPTH: u32 = 2000;
/// The most operations in one evaluation.
pub const MAX_STEPS: u32 = 100_000;

/// A value of at most 64 bits, extended with its sign, or the bits of a wider one.
#[derive(Clone)]
enum Value {
    Narrow(i64),
    Wide(Word),
}

impl Value {
    fn of(bits: Word) -> Self {
        match bits.len() > INTEGER.into() {
            true => Self::Wide(bits),
            false => Self::Narrow(Self::Wide(bits).low()),
        }
    }

    fn bits(self, width: u16) -> Word {
        match self {
            Self::Narrow(number) => constant(number, width.into()),
            Self::Wide(bits) => resized(&bits, width.into(), true),
        }
    }

    fn low(&self) -> i64 {
        match self {
            Self::Narrow(number) => *number,
            Self::Wide(bits) => (resized(bits, 64, true).iter().rev())
                .fold(0, |number, &bit| number << 1 | i64::from(bit == Bit::TRUE)),
        }
    }
}

impl Expressions {
    /// The value of `id`: the low 64 bits, or fewer extended with their sign.
    pub fn evaluate(&self, id: ExprId, inputs: Inputs<'_>) -> Result<i64, Halt> {
        let mut evaluation = Evaluation {
            pool: self,
            inputs,
            calls: 0,
            depth: 0,
            steps: 0,
        };
        Ok(evaluation.value(id, &[])?.low())
    }
}

struct Evaluation<'a> {
    pool: &'a Expressions,
    inputs: Inputs<'a>,
    calls: u32,
    depth: u32,
    steps: u32,
}

impl Evaluation<'_> {
    fn value(&mut self, id: ExprId, parameters: &[Value]) -> Result<Value, Halt> {
        Ok(Value::Narrow(match self.pool[id] {
            Expr::Constant(number) => number,
            Expr::Operand(index) if self.inputs.symbolic >> index & 1 == 1 => {
                return Err(Halt::Unknown);
            }
            Expr::Operand(index) => *self
                .inputs
                .operands
                .get(index as usize)
                .ok_or(Halt::Fault)?,
            Expr::Symbolic(index) => (self.inputs.symbolic >> index & 1).into(),
            Expr::Feature(index) => self.inputs.features.contains(index as usize).into(),
            Expr::Parameter(index) => {
                return parameters.get(index as usize).cloned().ok_or(Halt::Fault);
            }
            _ if self.depth == MAX_DEPTH || self.steps == MAX_STEPS => return Err(Halt::Fault),
            _ => {
                (self.depth, self.steps) = (self.depth + 1, self.steps + 1);
                let value = self.operation(id, parameters);
                self.depth -= 1;
                return value;
            }
        }))
    }

    fn operation(&mut self, id: ExprId, parameters: &[Value]) -> Result<Value, Halt> {
        let (pool, width) = (self.pool, self.pool.width(id));
        match pool[id] {
            Expr::Binary(op, a, b) => {
                let (left, right) = (self.value(a, parameters)?, self.value(b, parameters)?);
                if pool.width(a) <= INTEGER {
                    let number = op.apply(left.low(), right.low()).ok_or(Halt::Fault)?;
                    return Ok(Value::Narrow(extend(number, width.into(), true)));
                }
                // A circuit whose inputs are constants folds to its result.
                let (left, right) = (left.bits(pool.width(a)), right.bits(pool.width(b)));
                match Circuit::default().apply(op, &left, &right) {
                    (bits, Bit::FALSE) => Ok(Value::of(bits)),
                    _ => Err(Halt::Fault),
                }
            }
            Expr::Resize(value) => Ok(Value::of(self.value(value, parameters)?.bits(width))),
            Expr::If(test, then, otherwise) => {
                let holds = self.value(test, parameters)?.low() != 0;
                self.value(if holds { then } else { otherwise }, parameters)
            }
            Expr::Call(body, ref arguments) if self.calls < MAX_CALLS => {
                let arguments = arguments.iter().map(|&it| self.value(it, parameters));
                let arguments = arguments.collect::<Result<Vec<_>, _>>()?;
                self.calls += 1;
                let value = self.value(body, &arguments);
                self.calls -= 1;
                value
            }
            Expr::Body(body) => self.value(body, parameters),
            _ => Err(Halt::Fault),
        }
    }
}
