//! Writes terms as SMT-LIB 2, in the logic of bit vectors and uninterpreted functions.

use std::fmt::Write;

use indexmap::IndexSet;

use super::{Function, Node, Op, Term, Terms};

/// A script that asks whether all the named `conditions` can hold at once.
pub fn script(terms: &Terms, conditions: &[(&str, Term)]) -> String {
    let roots = Vec::from_iter(conditions.iter().map(|it| it.1));
    let (mut text, mut functions) = (String::from("(set-logic QF_UFBV)\n"), IndexSet::new());
    for term in terms.cone(&roots) {
        let node = terms.node(term);
        let (own, result) = (name(term), sort(node.width));
        let value = match node.op {
            Op::Variable(_) => {
                _ = writeln!(text, "(declare-const {own} {result})");
                continue;
            }
            Op::Apply(function) => {
                let sorts = node.arguments.iter().map(|&it| sort(terms.width(it)));
                let signature = format!("({}) {result}", Vec::from_iter(sorts).join(" "));
                let (number, is_new) = functions.insert_full((function, signature.clone()));
                let function = format!("{}{number}", function_name(function));
                if is_new {
                    _ = writeln!(text, "(declare-fun {function} {signature})");
                }
                match node.op.commutes() {
                    true => commuting_call(&function, &node.arguments),
                    false => call(&function, &node.arguments),
                }
            }
            _ => operation(terms, &node),
        };
        _ = writeln!(text, "(define-fun {own} () {result} {value})");
    }
    for &(comment, condition) in conditions {
        _ = writeln!(text, "; {comment}\n(assert (= {} #b1))", name(condition));
    }
    text + "(check-sat)\n"
}

fn name(term: Term) -> String {
    format!("t{}", term.index())
}

fn sort(width: u16) -> String {
    format!("(_ BitVec {width})")
}

fn function_name(function: Function) -> &'static str {
    match function {
        Function::Load => "load",
        Function::Outside(_) => "outside",
        Function::Query(_) => "query",
        Function::Recursive(_) => "recursive",
        Function::Float(_) => "float",
        Function::Exceptions(_) => "exceptions",
    }
}

fn call(function: &str, arguments: &[Term]) -> String {
    let arguments = Vec::from_iter(arguments.iter().map(|&it| name(it)));
    match arguments.is_empty() {
        true => function.to_owned(),
        false => format!("({function} {})", arguments.join(" ")),
    }
}

/// A call that gives the function the lesser of the first two arguments first.
fn commuting_call(function: &str, arguments: &[Term]) -> String {
    let mut swapped = arguments.to_vec();
    swapped.swap(0, 1);
    let [straight, crossed] = [arguments, &swapped].map(|it| call(function, it));
    format!(
        "(ite {} {straight} {crossed})",
        call("bvule", &arguments[..2])
    )
}

/// The expression for a node that is no variable and no function's application.
fn operation(terms: &Terms, node: &Node) -> String {
    let (width, arguments) = (node.width, &node.arguments[..]);
    let plain = |function| call(function, arguments);
    let condition = |function| format!("(ite {} #b1 #b0)", plain(function));
    let by_sign = |is_signed, names: [&'static str; 2]| names[usize::from(is_signed)];
    let division = |function| {
        let (divisor, zero) = (name(arguments[1]), format!("(_ bv0 {width})"));
        format!("(ite (= {divisor} {zero}) {zero} {})", plain(function))
    };
    match node.op {
        Op::Constant(number) => format!("(_ bv{number} {width})"),
        Op::Not => plain("bvnot"),
        Op::And => plain("bvand"),
        Op::Or => plain("bvor"),
        Op::Xor => plain("bvxor"),
        Op::Add => plain("bvadd"),
        Op::Subtract => plain("bvsub"),
        Op::Multiply => plain("bvmul"),
        Op::Divide(is_signed) => division(by_sign(is_signed, ["bvudiv", "bvsdiv"])),
        Op::ShiftLeft => shift(terms, node, "bvshl", "zero_extend"),
        Op::ShiftRight(false) => shift(terms, node, "bvlshr", "zero_extend"),
        Op::ShiftRight(true) => shift(terms, node, "bvashr", "sign_extend"),
        Op::Equal => condition("="),
        Op::Less(is_signed) => condition(by_sign(is_signed, ["bvult", "bvslt"])),
        Op::Choose => {
            let [test, then, otherwise] = [0, 1, 2].map(|it| name(arguments[it]));
            format!("(ite (= {test} #b1) {then} {otherwise})")
        }
        Op::Concat => plain("concat"),
        Op::Extract(low) => plain(&format!("(_ extract {} {low})", low + width - 1)),
        Op::SignExtend => {
            let added = width - terms.width(arguments[0]);
            plain(&format!("(_ sign_extend {added})"))
        }
        Op::CountOnes | Op::LeadingZeros | Op::TrailingZeros => {
            let (value, own) = (name(arguments[0]), terms.width(arguments[0]));
            let bits = (0..own).map(|at| format!("((_ extract {at} {at}) {value})"));
            format!("((_ zero_extend 56) {})", count(node.op, bits.collect()))
        }
        Op::Variable(_) | Op::Apply(_) => unreachable!("these are declared"),
    }
}

/// A shift, whose two sides SMT-LIB wants equally wide.
fn shift(terms: &Terms, node: &Node, function: &str, extend: &str) -> String {
    let [value, count] = [0, 1].map(|it| node.arguments[it]);
    let common = node.width.max(terms.width(count));
    let value = format!("((_ {extend} {}) {})", common - node.width, name(value));
    let added = common - terms.width(count);
    let count = format!("((_ zero_extend {added}) {})", name(count));
    let top = node.width - 1;
    format!("((_ extract {top} 0) ({function} {value} {count}))")
}

/// A count of 8 bits over `bits`, which come low first.
fn count(op: Op, mut bits: Vec<String>) -> String {
    if op == Op::CountOnes {
        if let [bit] = &bits[..] {
            return format!("((_ zero_extend 7) {bit})");
        }
        let high = bits.split_off(bits.len() / 2);
        return format!("(bvadd {} {})", count(op, bits), count(op, high));
    } else if op == Op::LeadingZeros {
        bits.reverse();
    }
    let all = format!("(_ bv{} 8)", bits.len());
    (bits.iter().enumerate().rev()).fold(all, |later, (zeros, bit)| {
        format!("(ite (= {bit} #b1) (_ bv{zeros} 8) {later})")
    })
}
