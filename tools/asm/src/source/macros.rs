//! `.macro`, `.rept`, `.irp` and `.irpc`: text that is stored, and read again with arguments.

use std::io::Write;
use std::rc::Rc;

use super::arguments::Arguments;
use super::reader::{Flow, Reader};
use super::scan::{Piece, Scanner, name_length, string_length};
use crate::error::{Error, Location, Result, fail, quoted};
use crate::limits::MAX_EXPANSION;

/// What a statement costs at least. A short one takes as long to read as a long one, and may leave
/// as much behind.
const STATEMENT_COST: usize = 32;

#[derive(Default)]
struct Parameter {
    name: Vec<u8>,
    default: Vec<u8>,
    required: bool,
    takes_rest: bool,
}

pub(super) struct Macro {
    parameters: Vec<Parameter>,
    body: Vec<u8>,
}

impl Reader<'_, '_> {
    /// The text up to the directive that ends the block just opened.
    fn block<'s>(&self, scanner: &mut Scanner<'s>, end: &str) -> Result<(&'s [u8], Location)> {
        let openers: &[&str] = if end == ".endm" {
            &[".macro"]
        } else {
            &[".rept", ".irp", ".irpc"]
        };
        let (opened, start) = (scanner.location(), scanner.span().1);
        let mut depth = 0usize;
        while let Some(piece) = scanner.next(&self.signs)? {
            let Piece::Statement(statement) = piece else {
                continue;
            };
            let mut rest = &statement[..];
            while let [b':', after @ ..] = &rest[name_length(rest)..] {
                rest = after.trim_ascii_start();
            }
            let is = |name: &str| rest[..name_length(rest)].eq_ignore_ascii_case(name.as_bytes());
            if openers.iter().any(|name| is(name)) {
                depth += 1;
            } else if is(end) || end == ".endm" && is(".endmacro") {
                let Some(outer) = depth.checked_sub(1) else {
                    return Ok(
                        scanner.slice(start, scanner.span().0 + statement.len() - rest.len())
                    );
                };
                depth = outer;
            }
        }
        Err(Error::new(format_args!("this block has no `{end}`")).at(opened))
    }

    pub(super) fn define_macro(
        &mut self,
        args: &mut Arguments,
        scanner: &mut Scanner,
    ) -> Result<()> {
        let body = self.block(scanner, ".endm")?.0.to_vec();
        let name = args.word()?;
        let mut parameters = Vec::new();
        args.comma();
        while !args.is_empty() {
            let mut parameter = Parameter {
                name: args.word()?.to_vec(),
                ..Parameter::default()
            };
            if args.eat(b':') {
                match args.word()? {
                    b"req" => parameter.required = true,
                    b"vararg" => parameter.takes_rest = true,
                    other => fail!("expected `req` or `vararg`, not {}", quoted(other)),
                }
            }
            if args.eat(b'=') {
                parameter.default = argument(args).to_vec();
            }
            parameters.push(parameter);
            args.comma();
        }
        if self.macros.contains_key(name) {
            fail!(
                "the macro {} is already defined; remove it with `.purgem`",
                quoted(name)
            );
        }
        self.asm.revise();
        self.macros
            .insert(name.to_vec(), Rc::new(Macro { parameters, body }));
        Ok(())
    }

    pub(super) fn purge_macro(&mut self, args: &mut Arguments) -> Result<()> {
        let name = args.word()?;
        if self.macros.remove(name).is_none() {
            fail!("there is no macro {}", quoted(name));
        }
        Ok(())
    }

    pub(super) fn expand_macro(&mut self, definition: &Macro, args: &mut Arguments) -> Result<()> {
        let parameters = &definition.parameters;
        let mut values: Vec<(&[u8], &[u8])> = parameters
            .iter()
            .map(|p| (&p.name[..], &p.default[..]))
            .collect();
        let mut next = 0;
        while !args.is_empty() {
            let (name, after) = args.peek().split_at(name_length(args.peek()));
            let named = parameters
                .iter()
                .position(|parameter| parameter.name == name);
            if let (Some(index), [b'=', value @ ..]) = (named, after.trim_ascii_start())
                && !value.starts_with(b"=")
            {
                args.advance(args.peek().len() - value.len());
                next = index;
            }
            let Some(parameter) = parameters.get(next) else {
                return Err(args.error(format_args!("the macro takes {next} arguments")));
            };
            let value = if parameter.takes_rest {
                args.rest()
            } else {
                argument(args)
            };
            if !value.is_empty() {
                values[next].1 = value;
            }
            next += 1;
            args.comma();
        }
        let mut given = parameters.iter().zip(&values);
        if let Some((missing, _)) = given.find(|(p, (_, value))| p.required && value.is_empty()) {
            fail!("the macro needs a value for {}", quoted(&missing.name));
        }
        self.macro_depth += 1;
        let result = self.expand(&definition.body, &values, self.asm.location);
        self.macro_depth -= 1;
        self.expansions += 1;
        if self.flow == Flow::LeaveMacro {
            self.flow = Flow::Read;
        }
        result
    }

    pub(super) fn repeat(&mut self, args: &mut Arguments, scanner: &mut Scanner) -> Result<()> {
        let (body, origin) = self.block(scanner, ".endr")?;
        let count: usize = args.number(self.asm, "a count")?;
        self.spend(count.saturating_mul(self.cost(body)))?;
        self.each(0..count, |reader, _| reader.nested(body, origin))
    }

    /// `.irp`, or with `by_character`, `.irpc`.
    pub(super) fn iterate(
        &mut self,
        args: &mut Arguments,
        scanner: &mut Scanner,
        by_character: bool,
    ) -> Result<()> {
        let location = self.asm.location;
        let (body, _) = self.block(scanner, ".endr")?;
        let name = args.word()?;
        args.comma();
        let mut values = Vec::new();
        while !args.is_empty() {
            let value = argument(args);
            if by_character {
                values.extend(value.chunks(1))
            } else {
                values.push(value)
            }
            args.comma();
        }
        if values.is_empty() {
            values.push(&[]);
        }
        self.each(values, |reader, value| {
            reader.expand(body, &[(name, value)], location)
        })
    }

    /// Reads a body once for each item, until one pass has an error that all would repeat.
    fn each<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        read: impl Fn(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        let errors = self.errors.count();
        for item in items {
            read(self, item)?;
            if self.flow != Flow::Read || self.errors.count() > errors {
                break;
            }
        }
        Ok(())
    }

    fn expand(&mut self, body: &[u8], values: &[(&[u8], &[u8])], at: Location) -> Result<()> {
        let cost = self.cost(body);
        self.spend(cost)?;
        let mut text = Vec::with_capacity(body.len() + 64);
        let mut rest = body;
        while let Some(length) = memchr::memchr(b'\\', rest) {
            text.extend_from_slice(&rest[..length]);
            rest = &rest[length + 1..];
            // `\name.suffix` is the parameter `name` unless one is called `name.suffix`.
            let name = &rest[..name_length(rest)];
            let stem = name.split(|&byte| byte == b'.').next().unwrap_or(name);
            let find = |name: &[u8]| values.iter().find(|(parameter, _)| *parameter == name);
            let used = match (find(name).or_else(|| find(stem)), rest) {
                (Some((name, value)), _) => {
                    self.spend(value.len())?;
                    text.extend_from_slice(value);
                    name.len()
                }
                (None, [b'(', b')', ..]) => 2,
                (None, [b'@', ..]) => write!(text, "{}", self.expansions).map(|()| 1).unwrap_or(1),
                (None, [b'\\', ..]) => {
                    text.extend_from_slice(b"\\\\");
                    1
                }
                (None, _) => {
                    text.push(b'\\');
                    0
                }
            };
            rest = &rest[used..];
        }
        text.extend_from_slice(rest);
        // Arguments can hold statements too.
        self.spend(self.cost(&text).saturating_sub(cost.max(text.len())))?;
        self.nested(&text, at.expanded())
    }

    /// What reading `text` counts for against the limit.
    pub(super) fn cost(&self, text: &[u8]) -> usize {
        let separator = self.asm.isa.target().text_tables().separator.bytes().next();
        let breaks = memchr::memchr2_iter(b'\n', separator.unwrap_or(b'\n'), text.trim_ascii());
        text.len().max((1 + breaks.count()) * STATEMENT_COST)
    }

    /// Counts text that is read on top of the main file against the limit.
    pub(super) fn spend(&mut self, bytes: usize) -> Result<()> {
        self.expanded = self.expanded.saturating_add(bytes);
        if self.expanded > MAX_EXPANSION {
            let limit = MAX_EXPANSION >> 20;
            return Err(Error::limit(format_args!(
                "macros, repeats and includes make more than {limit} MiB of text"
            )));
        }
        Ok(())
    }
}

/// One argument: up to a comma, or to white space that stands beside no operator. The quotes around
/// a whole argument are dropped.
fn argument<'s>(args: &mut Arguments<'s>) -> &'s [u8] {
    let text = args.peek();
    let is_operator = |byte: Option<&u8>| byte.is_some_and(|byte| b"+-*/&|^<>=".contains(byte));
    let (mut length, mut depth) = (0, 0usize);
    while let Some(&byte) = text.get(length) {
        match byte {
            b'"' => length += string_length(&text[length..]) - 1,
            b'(' | b'[' => depth += 1,
            b')' | b']' => depth = depth.saturating_sub(1),
            b',' if depth == 0 => break,
            b' ' | b'\t' if depth == 0 => {
                let after = text[length..].trim_ascii_start();
                if !is_operator(text[..length].last()) && !is_operator(after.first()) {
                    break;
                }
                length = text.len() - after.len() - 1;
            }
            _ => {}
        }
        length += 1;
    }
    args.advance(length);
    match &text[..length] {
        whole @ [b'"', inner @ .., b'"'] if string_length(whole) == length => inner,
        whole => whole,
    }
}
