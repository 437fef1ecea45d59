//! Writes the description's expressions as Rust.
//!
//! The Rust has a variable `cpu`, and `FORMS`, `Op` and `Program` in scope.

use std::cell::OnceCell;

use isagen_runtime::Op;
use isagen_runtime::tables::program::Program;
use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, format_ident, quote};

use crate::model::expression::{Expr, ExprId, Expressions};

/// The most operations that are written out. A larger expression is left to the evaluator.
const MOST_OPERATIONS: u32 = 300;

/// An `i64` in generated Rust.
#[derive(Clone)]
pub(super) enum Term {
    /// A number that is known while generating.
    Constant(i64),
    /// Rust that can stand as an operand of any operator.
    Rust(TokenStream),
}

impl ToTokens for Term {
    fn to_tokens(&self, out: &mut TokenStream) {
        match self {
            Self::Constant(number) => Literal::i64_suffixed(*number).to_tokens(out),
            Self::Rust(tokens) => tokens.to_tokens(out),
        }
    }
}

/// Writes the expressions of one description.
pub(super) struct ExpressionWriter<'a> {
    typed: &'a Expressions,
    integers: OnceCell<Expressions>,
}

impl<'a> ExpressionWriter<'a> {
    pub fn new(typed: &'a Expressions) -> Self {
        let integers = OnceCell::new();
        Self { typed, integers }
    }

    /// The value of `program` for `operands`, none of which is a symbol. Where it has no value, as
    /// after a division by zero, the Rust runs `fail`, which must not come back.
    pub fn write(&self, program: Program, operands: &[Term], fail: &TokenStream) -> Term {
        let mut inliner = Inliner {
            pool: self.integers.get_or_init(|| self.typed.as_integers()),
            operands,
            fail,
            operations: 0,
            open: Vec::new(),
        };
        inliner.term(ExprId(program.0), &[]).unwrap_or_else(|| {
            let program = program.0;
            or_fail(
                quote!(FORMS.evaluate(cpu, Program(#program), &[#(#operands),*])),
                fail,
            )
        })
    }
}

/// The number in `option`, or else `fail`.
pub(super) fn or_fail(option: TokenStream, fail: &TokenStream) -> Term {
    Term::Rust(quote!((match #option { Some(number) => number, None => #fail })))
}

/// Writes one expression with its functions inlined.
struct Inliner<'a> {
    pool: &'a Expressions,
    operands: &'a [Term],
    fail: &'a TokenStream,
    operations: u32,
    /// The bodies of the functions that are being inlined.
    open: Vec<ExprId>,
}

impl Inliner<'_> {
    /// `None` if the expression is recursive or too large.
    fn term(&mut self, id: ExprId, parameters: &[Term]) -> Option<Term> {
        self.operations += 1;
        (self.operations <= MOST_OPERATIONS).then_some(())?;
        Some(match self.pool[id] {
            Expr::Constant(number) => Term::Constant(number),
            Expr::Operand(index) => self.operands.get(index as usize)?.clone(),
            Expr::Parameter(index) => parameters.get(index as usize)?.clone(),
            Expr::Symbolic(_) => Term::Constant(0),
            Expr::Feature(index) => {
                let index = Literal::u32_unsuffixed(index);
                Term::Rust(quote!((cpu.has(#index) as i64)))
            }
            Expr::Binary(op, a, b) => {
                let (a, b) = (self.term(a, parameters)?, self.term(b, parameters)?);
                self.binary(op, a, b)
            }
            Expr::If(test, then, otherwise) => match self.term(test, parameters)? {
                Term::Constant(0) => self.term(otherwise, parameters)?,
                Term::Constant(_) => self.term(then, parameters)?,
                test => {
                    let (a, b) = (
                        self.term(then, parameters)?,
                        self.term(otherwise, parameters)?,
                    );
                    Term::Rust(quote!((if #test != 0 { #a } else { #b })))
                }
            },
            Expr::Call(body, ref arguments) if !self.open.contains(&body) => {
                self.call(body, arguments, parameters)?
            }
            Expr::Body(body) => self.term(body, parameters)?,
            _ => return None,
        })
    }

    fn call(&mut self, body: ExprId, arguments: &[ExprId], outer: &[Term]) -> Option<Term> {
        let (mut lets, mut parameters) = (TokenStream::new(), Vec::new());
        for &argument in arguments {
            let mut value = self.term(argument, outer)?;
            if let Term::Rust(tokens) = &value {
                let name = format_ident!("argument{}", self.operations);
                lets.extend(quote!(let #name = #tokens;));
                value = Term::Rust(name.into_token_stream());
            }
            parameters.push(value);
        }
        self.open.push(body);
        let result = self.term(body, &parameters)?;
        self.open.pop();
        Some(match lets.is_empty() {
            true => result,
            false => Term::Rust(quote!(({ #lets #result }))),
        })
    }

    fn binary(&self, op: Op, a: Term, b: Term) -> Term {
        let fail = self.fail;
        if let (&Term::Constant(a), &Term::Constant(b)) = (&a, &b) {
            let no_value = || Term::Rust(quote!(({ #fail } as i64)));
            return op.apply(a, b).map_or_else(no_value, Term::Constant);
        }
        Term::Rust(match op {
            Op::Add => quote!(i64::wrapping_add(#a, #b)),
            Op::Subtract => quote!(i64::wrapping_sub(#a, #b)),
            Op::And => quote!((#a & #b)),
            Op::Or => quote!((#a | #b)),
            Op::Equal => quote!(((#a == #b) as i64)),
            Op::NotEqual => quote!(((#a != #b) as i64)),
            _ => {
                let op = format_ident!("{op:?}");
                return or_fail(quote!(Op::#op.apply(#a, #b)), fail);
            }
        })
    }
}
