//! Gives the language's functions to isagen's builder. Nothing here depends on the target.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};
use isagen_backend::builder::{Binary, Block, Condition, Conversion, FunctionBuilder, FunctionId};
use isagen_backend::builder::{Linkage, Program, Signature, Type::I32, Value, Variable};

use crate::parse::Expr::{self, List, Name, Number};

/// Adds the functions that `items` define to `program`, and gives `main`. The function `print` lies
/// at the address `print`.
pub fn lower(program: &mut Program, items: &[Expr], print: u64) -> Result<FunctionId> {
    let taking = |count| Signature::new(&vec![I32; count], I32);
    let print = program.declare("print", Linkage::At(print), &taking(1))?;
    let (mut functions, mut bodies) = (HashMap::from([("print", print)]), Vec::new());
    for item in items {
        let items = if let List(items) = item {
            &items[..]
        } else {
            &[]
        };
        match items {
            [Name(word), Name(name), List(parameters), body @ ..] if word == "fn" => {
                let function = program.declare(name, Linkage::Export, &taking(parameters.len()))?;
                functions.insert(name, function);
                bodies.push((function, parameters, body));
            }
            _ => bail!("expected `(fn NAME (PARAMETERS) BODY)`, but found {item:?}"),
        }
    }
    for (function, parameters, body) in bodies {
        let mut lowerer = Lowerer {
            builder: program.define(function)?,
            functions: &functions,
            variables: HashMap::new(),
        };
        for (index, parameter) in parameters.iter().enumerate() {
            let value = lowerer.builder.parameter(index);
            lowerer.set(parameter, value)?;
        }
        let result = lowerer.sequence(body)?;
        lowerer.builder.ret(result);
        lowerer.builder.finish()?;
    }
    functions.get("main").copied().context("there is no `main`")
}

struct Lowerer<'a> {
    builder: FunctionBuilder<'a>,
    functions: &'a HashMap<&'a str, FunctionId>,
    variables: HashMap<&'a str, Variable>,
}

impl<'a> Lowerer<'a> {
    fn expression(&mut self, expr: &'a Expr) -> Result<Value> {
        match expr {
            &Number(number) => Ok(self.builder.int(I32, number.into())),
            Name(name) => {
                let variable = self.variables.get(name.as_str());
                let variable = variable.with_context(|| format!("`{name}` is not set"))?;
                Ok(self.builder.get(*variable))
            }
            List(items) => match &items[..] {
                [Name(word), arguments @ ..] => self.form(word, arguments),
                _ => bail!("a list has to start with a name, unlike {expr:?}"),
            },
        }
    }

    /// The list that starts with `word`.
    fn form(&mut self, word: &str, arguments: &'a [Expr]) -> Result<Value> {
        match (word, arguments) {
            ("set", [name, value]) => {
                let value = self.expression(value)?;
                self.set(name, value).map(|()| value)
            }
            ("if", [condition, yes, no]) => {
                let [first, second, join] = [(); 3].map(|()| self.builder.block());
                let result = self.builder.variable(I32);
                self.branch(condition, first, second)?;
                for (block, arm) in [(first, yes), (second, no)] {
                    self.builder.switch_to(block);
                    let value = self.expression(arm)?;
                    self.builder.set(result, value);
                    self.builder.jump(join);
                }
                self.builder.switch_to(join);
                Ok(self.builder.get(result))
            }
            ("while", [condition, body @ ..]) => {
                let [head, inside, done] = [(); 3].map(|()| self.builder.block());
                self.builder.jump(head);
                self.builder.switch_to(head);
                self.branch(condition, inside, done)?;
                self.builder.switch_to(inside);
                self.sequence(body)?;
                self.builder.jump(head);
                self.builder.switch_to(done);
                Ok(self.builder.int(I32, 0))
            }
            _ => {
                let values = arguments.iter().map(|it| self.expression(it));
                let values = values.collect::<Result<Vec<_>>>()?;
                self.apply(word, &values)
            }
        }
    }

    /// Applies the operator or the function `word`.
    fn apply(&mut self, word: &str, values: &[Value]) -> Result<Value> {
        let builder = &mut self.builder;
        Ok(match (word, values) {
            ("+", &[a, b]) => builder.binary(Binary::Add, a, b),
            ("-", &[a, b]) => builder.binary(Binary::Sub, a, b),
            ("*", &[a, b]) => builder.binary(Binary::Mul, a, b),
            ("<", &[a, b]) => {
                let less = builder.compare(Condition::Slt, a, b);
                builder.convert(Conversion::Zext, less, I32)
            }
            _ => (self.functions.get(word))
                .and_then(|&function| builder.call(function, values))
                .with_context(|| format!("nothing called `{word}` takes these arguments"))?,
        })
    }

    /// Each of `body` in turn, and the value of the last.
    fn sequence(&mut self, body: &'a [Expr]) -> Result<Value> {
        let zero = self.builder.int(I32, 0);
        body.iter().try_fold(zero, |_, it| self.expression(it))
    }

    /// Goes to `yes` if `condition` is not 0, and otherwise to `no`.
    fn branch(&mut self, condition: &'a Expr, yes: Block, no: Block) -> Result<()> {
        let (value, zero) = (self.expression(condition)?, self.builder.int(I32, 0));
        let holds = self.builder.compare(Condition::Ne, value, zero);
        self.builder.branch(holds, yes, no);
        Ok(())
    }

    fn set(&mut self, name: &'a Expr, value: Value) -> Result<()> {
        let Name(name) = name else {
            bail!("expected a variable, but found {name:?}");
        };
        let variable = self.variables.entry(name);
        let variable = *variable.or_insert_with(|| self.builder.variable(I32));
        self.builder.set(variable, value);
        Ok(())
    }
}
