//! Selects instructions for a small IR of its own, on Hexagon and on SASS.

use std::error::Error;

use isagen_hexagon::Hexagon;
use isagen_runtime::select::{Ir, Operator, Registers, Selector, Sink, Type};
use isagen_runtime::sink::Special;
use isagen_runtime::{Inst, Isa, ModifierId, Register, Style, Value};
use isagen_sass::Sass;

/// The IR: expressions over three inputs, all of one type.
enum Expr {
    Input(u32),
    Number(i64),
    Apply(&'static str, Vec<Expr>),
}

const INPUTS: [&str; 3] = ["a", "b", "c"];

/// Shows the selector an [`Expr`]. A compiler would look its operators up once, at start-up.
struct Typed<'a> {
    selector: Selector<'a>,
    ty: &'a str,
}

impl<'a> Ir for Typed<'a> {
    type Node = &'a Expr;

    fn operator(&self, node: &Expr) -> Operator {
        let name = match node {
            Expr::Input(_) => "value",
            Expr::Number(_) => "const",
            Expr::Apply(name, _) => name,
        };
        let operator = self.selector.operator(&format!("{name}.{}", self.ty));
        operator.expect("the target has the operator")
    }

    fn operand(&self, node: &'a Expr, index: usize) -> &'a Expr {
        let Expr::Apply(_, operands) = node else {
            unreachable!("a leaf has no operands")
        };
        &operands[index]
    }

    fn constant(&self, node: &Expr) -> i64 {
        let Expr::Number(number) = node else {
            unreachable!("only a number is a `const`")
        };
        *number
    }

    fn value(&self, node: &Expr, field: usize) -> Value {
        let Expr::Input(input) = node else {
            unreachable!("only an input is a `value`")
        };
        Value::Symbol(2 * input + field as u32)
    }
}

/// Prints the instructions, with a name for each virtual register.
struct Listing<'a> {
    isa: Isa<'a>,
    names: Vec<String>,
    registers: usize,
    text: Vec<u8>,
}

impl Listing<'_> {
    fn named(&mut self, name: String) -> Value {
        self.names.push(name);
        Value::Symbol(self.names.len() as u32 - 1)
    }

    fn name(&self, value: Value) -> String {
        match value {
            Value::Symbol(handle) => self.names[handle as usize].clone(),
            Value::Number(id) => self.isa.info().register_name(Register(id as u16)).into(),
        }
    }

    fn list(&self, values: impl IntoIterator<Item = Value>) -> String {
        Vec::from_iter(values.into_iter().map(|value| self.name(value))).join(", ")
    }

    fn line(&mut self, line: &str) {
        self.text.extend(format!("    {line}\n").bytes());
    }

    /// A new register that is set to `text`.
    fn define(&mut self, text: &str) -> Value {
        let value = self.register(Registers::default());
        self.line(&format!("{} = {text}", self.name(value)));
        value
    }
}

impl Sink for Listing<'_> {
    fn register(&mut self, _: Registers) -> Value {
        self.registers += 1;
        self.named(format!("t{}", self.registers))
    }

    // A register allocator removes this copy unless `from` is used again.
    fn tie(&mut self, _: Registers, from: Value) -> Option<Value> {
        Some(self.define(&self.name(from)))
    }

    fn part(&mut self, whole: Value, index: usize) -> Option<Value> {
        Some(self.named(self.name(whole) + [".lo", ".hi"][index]))
    }

    fn join(&mut self, _: Registers, parts: &[Value]) -> Option<Value> {
        Some(self.named(format!("[{}]", self.list(parts.iter().copied()))))
    }

    fn symbol(&mut self, name: &str) -> Option<Value> {
        Some(self.named(name.to_owned()))
    }

    fn modify(&mut self, symbol: Value, modifier: ModifierId) -> Option<Value> {
        let name = self.isa.modifier_name(modifier);
        Some(self.named(format!("{name}({})", self.name(symbol))))
    }

    fn call(&mut self, name: &str, arguments: &[(Type, Value)], _: Type) -> Option<Value> {
        let arguments = self.list(arguments.iter().map(|it| it.1));
        Some(self.define(&format!("{name}({arguments})")))
    }

    fn emit(&mut self, inst: &Inst) {
        let isa = self.isa;
        self.text.extend(b"    ");
        isa.print(inst, 0, Style::Source, self);
        self.text.push(b'\n');
    }
}

impl isagen_runtime::Sink for Listing<'_> {
    fn put(&mut self, text: &[u8]) {
        self.text.extend(text);
    }

    fn special(&mut self, operand: Special) -> bool {
        let Special::Symbol { handle, .. } = operand else {
            return false;
        };
        self.text.extend(self.names[handle as usize].bytes());
        true
    }
}

/// The instructions for `expr`, whose values have the type `ty`.
fn select(isa: Isa<'_>, ty: &str, expr: &Expr) -> Result<String, Box<dyn Error>> {
    let mut selector = isa.selector()?;
    let is_split = selector
        .type_named(ty)
        .is_some_and(|ty| selector.home(ty).len() == 2);
    let fields = if is_split { [".lo", ".hi"] } else { ["", ""] };
    let names = INPUTS
        .iter()
        .flat_map(|input| fields.map(|field| format!("{input}{field}")));
    let mut listing = Listing {
        isa,
        names: names.collect(),
        registers: 0,
        text: Vec::new(),
    };
    let ir = Typed {
        selector: selector.clone(),
        ty,
    };
    let result = selector.select(&ir, expr, &mut listing)?;
    let result = listing.list(result.iter().copied());
    listing.line(&format!("// the result is {result}"));
    Ok(String::from_utf8(listing.text)?)
}

/// Each case, with its instructions on each target.
fn cases() -> Result<String, Box<dyn Error>> {
    use Expr::{Apply, Input, Number};
    let hexagon = ("Hexagon", Hexagon::cpu("hexagonv68")?.erased());
    let sass = ("SASS", Sass::cpu("sm_90")?.erased());
    let binary = |name| Apply(name, vec![Input(0), Input(1)]);
    let mut text = String::new();
    for (title, ty, expr, targets) in [
        (
            "minnum(a, b)",
            "f32",
            binary("minnum"),
            &[hexagon, sass][..],
        ),
        ("a + b", "f64", binary("fadd"), &[hexagon, sass]),
        ("a * b", "f64", binary("fmul"), &[hexagon, sass]),
        (
            "a * b + c",
            "i32",
            Apply("add", vec![binary("mul"), Input(2)]),
            &[hexagon, sass],
        ),
        (
            "100 + a",
            "i32",
            Apply("add", vec![Number(100), Input(0)]),
            &[hexagon, sass],
        ),
        ("a + b", "i128", binary("add"), &[hexagon]),
        ("a + b", "i64", binary("add"), &[sass]),
    ] {
        for &(name, isa) in targets {
            text += &format!("{ty} {title} on {name}\n{}", select(isa, ty, &expr)?);
        }
    }
    Ok(text)
}

fn main() -> Result<(), Box<dyn Error>> {
    print!("{}", cases()?);
    Ok(())
}

#[test]
fn each_case_gives_the_instructions_that_the_vendors_compilers_use() {
    let expected = "\
f32 minnum(a, b) on Hexagon
    t1 = sfmin(a,b)
    // the result is t1
f32 minnum(a, b) on SASS
    FMNMX t1, a, b, PT
    // the result is t1
f64 a + b on Hexagon
    t1 = dfadd(a,b)
    // the result is t1
f64 a + b on SASS
    DADD t1, a, b
    // the result is t1
f64 a * b on Hexagon
    t1 = dfmpyfix(a,b)
    t2 = dfmpyfix(b,a)
    t3 = dfmpyll(t1,t2)
    t4 = t3
    t4 += dfmpylh(t1,t2)
    t5 = t4
    t5 += dfmpylh(t2,t1)
    t6 = t5
    t6 += dfmpyhh(t1,t2)
    // the result is t6
f64 a * b on SASS
    DMUL t1, a, b
    // the result is t1
i32 a * b + c on Hexagon
    t1 = c
    t1 += mpyi(a,b)
    // the result is t1
i32 a * b + c on SASS
    IMAD t1, a, b, c
    // the result is t1
i32 100 + a on Hexagon
    t1 = add(a,#100)
    // the result is t1
i32 100 + a on SASS
    IADD3 t1, a, 0x64, RZ
    // the result is t1
i128 a + b on Hexagon
    t1 = #0
    t2 = t1
    t4 = t2
    t3 = add(a.lo,b.lo,t4):carry
    t6 = t4
    t5 = add(a.hi,b.hi,t6):carry
    // the result is t3, t5
i64 a + b on SASS
    IADD3 t1, t2, a.lo, b.lo, RZ
    IADD3.X t3, a.hi, b.hi, RZ, t2, !PT
    // the result is [t1, t3]
";
    assert_eq!(cases().unwrap(), expected);
}
