//! `.macro`, `.rept`, `.irp` and `.irpc`: text that is stored, and read again with arguments.

use std::borrow::Cow;
use std::cell::Cell;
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
    /// `:req`.
    required: bool,
    /// `:vararg`.
    takes_rest: bool,
}

pub(super) struct Macro {
    parameters: Vec<Parameter>,
    body: Vec<u8>,
    uses: Cell<u64>,
}

/// What a body is expanded with.
struct Bindings<'v> {
    /// The parameters' names and values.
    values: &'v [(&'v [u8], Cow<'v, [u8]>)],
    /// `\@`: how many macros were expanded before.
    serial: u64,
    /// `\+`: how many times this body was expanded before.
    pass: u64,
}

impl<'v> Bindings<'v> {
    fn new(values: &'v [(&[u8], Cow<[u8]>)], serial: u64, pass: u64) -> Self {
        Self {
            values,
            serial,
            pass,
        }
    }
}

impl Reader<'_, '_> {
    /// The text up to the directive that ends the block just opened.
    fn block<'s>(&self, scanner: &mut Scanner<'s>, end: &str) -> Result<(&'s [u8], Location)> {
        let openers: &[&str] = match end {
            ".endm" => &[".macro"],
            _ => &[".rept", ".rep", ".irp", ".irpc"],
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
                    let stop = scanner.span().0 + statement.len() - rest.len();
                    return Ok(scanner.slice(start, stop));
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
                parameter.default = argument(args).into_owned();
            }
            parameters.push(parameter);
            args.comma();
        }
        if self.macros.contains_key(name) {
            let name = quoted(name);
            fail!("the macro {name} is already defined; remove it with `.purgem`");
        }
        self.asm.invalidate_cache();
        let definition = Macro {
            parameters,
            body,
            uses: Cell::new(0),
        };
        self.macros.insert(name.to_vec(), Rc::new(definition));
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
        let defaults = parameters
            .iter()
            .map(|it| (&it.name[..], Cow::from(&it.default)));
        let mut values = Vec::from_iter(defaults);
        let mut next = 0;
        while !args.is_empty() {
            let (name, after) = args.peek().split_at(name_length(args.peek()));
            let named = parameters.iter().position(|it| it.name == name);
            if let (Some(index), [b'=', value @ ..]) = (named, after.trim_ascii_start())
                && !value.starts_with(b"=")
            {
                args.advance(args.peek().len() - value.len());
                next = index;
            }
            let Some(parameter) = parameters.get(next) else {
                return Err(args.error(format_args!("the macro takes {next} arguments")));
            };
            let value = match parameter.takes_rest {
                true => args.rest().into(),
                false => argument(args),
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
        let pass = definition.uses.replace(definition.uses.get() + 1);
        let bindings = Bindings::new(&values, self.expansions, pass);
        self.expansions += 1;
        let location = self.asm.location;
        self.until_exit(|reader| reader.expand(&definition.body, &bindings, location))
    }

    /// Runs `read`, which `.exitm` may end.
    fn until_exit(&mut self, read: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.macro_depth += 1;
        let result = read(self);
        self.macro_depth -= 1;
        if self.flow == Flow::LeaveMacro {
            self.flow = Flow::Read;
        }
        result
    }

    pub(super) fn repeat(&mut self, args: &mut Arguments, scanner: &mut Scanner) -> Result<()> {
        let (body, origin) = self.block(scanner, ".endr")?;
        let count: usize = args.number(self.asm, "a count")?;
        self.spend(count.saturating_mul(self.cost(body)))?;
        if memchr::memmem::find(body, b"\\+").is_none() {
            return self.each(0..count, |reader, _| reader.nested(body, origin));
        }
        self.each(0..count as u64, |reader, pass| {
            reader.expand(body, &Bindings::new(&[], reader.expansions, pass), origin)
        })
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
            match by_character {
                true => values.extend(value.iter().map(|&byte| vec![byte].into())),
                false => values.push(value),
            }
            args.comma();
        }
        if values.is_empty() {
            values.push(Cow::default());
        }
        self.each((0..).zip(values), |reader, (pass, value)| {
            let (values, serial) = ([(name, value)], reader.expansions);
            reader.expand(body, &Bindings::new(&values, serial, pass), location)
        })
    }

    /// Reads a body once for each item, until one pass has an error that all would repeat.
    fn each<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        read: impl Fn(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        let errors = self.errors.count;
        self.until_exit(|reader| {
            for item in items {
                read(reader, item)?;
                if reader.flow != Flow::Read || reader.errors.count > errors {
                    break;
                }
            }
            Ok(())
        })
    }

    /// Reads `body` with the `bindings` put in. All of it stands `at` one place in the source.
    fn expand(&mut self, body: &[u8], bindings: &Bindings, at: Location) -> Result<()> {
        let cost = self.cost(body);
        self.spend(cost)?;
        let mut text = Vec::with_capacity(body.len() + 64);
        // Where the text that is not copied yet starts, and where the last string ends.
        let (mut copied, mut string_end) = (0, 0);
        for at in memchr::memchr2_iter(b'\\', b'"', body) {
            if body[at] == b'"' {
                if at >= string_end {
                    string_end = at + string_length(&body[at..]);
                }
                continue;
            }
            if let Some((value, length)) = bindings.substitute(&body[at + 1..], at < string_end) {
                self.spend(value.len())?;
                text.extend_from_slice(&body[copied..at]);
                text.extend_from_slice(&value);
                copied = at + 1 + length;
            }
        }
        text.extend_from_slice(&body[copied..]);
        // Arguments can hold statements too.
        self.spend(self.cost(&text).saturating_sub(cost.max(text.len())))?;
        self.nested(&text, at.expanded())
    }

    /// What reading `text` counts for against the limit.
    pub(super) fn cost(&self, text: &[u8]) -> usize {
        let separator = self.asm.isa.target().text_tables().separator.bytes().next();
        let lines = text.trim_ascii();
        let breaks = memchr::memchr3_iter(b'\n', b'\r', separator.unwrap_or(b'\n'), lines);
        let breaks = breaks.filter(|&at| !matches!(lines[at..], [b'\r', b'\n', ..]));
        text.len().max((1 + breaks.count()) * STATEMENT_COST)
    }

    /// Counts text that is read on top of the main file against the limit.
    pub(super) fn spend(&mut self, bytes: usize) -> Result<()> {
        self.expanded = self.expanded.saturating_add(bytes);
        if self.expanded > MAX_EXPANSION {
            let limit = MAX_EXPANSION >> 20;
            let message =
                format!("macros, repeats and includes make more than {limit} MiB of text");
            return Err(Error::limit(message));
        }
        Ok(())
    }
}

impl Bindings<'_> {
    /// What stands for a backslash and the start of `text`, and how much of `text` that takes.
    fn substitute(&self, text: &[u8], in_string: bool) -> Option<(Cow<'_, [u8]>, usize)> {
        let number = |number: u64| Some((number.to_string().into_bytes().into(), 1));
        let name = match text {
            [b'(', b')', ..] => return Some((Cow::default(), 2)),
            [b'@', ..] => return number(self.serial),
            [b'+', ..] => return number(self.pass),
            _ => &text[..name_length(text)],
        };
        let find = |name: &[u8]| self.values.iter().find(|(parameter, _)| *parameter == name);
        // Where it can be no escape, `\name.suffix` is the parameter `name` and the suffix.
        let before_dot = name.split(|&byte| byte == b'.').next();
        let (name, value) = find(name).or_else(|| find(before_dot.filter(|_| !in_string)?))?;
        Some((value[..].into(), name.len()))
    }
}

/// One argument: up to a comma, or to white space that stands beside no operator. The white space
/// beside an operator is dropped, and so are the quotes around a whole argument.
fn argument<'s>(args: &mut Arguments<'s>) -> Cow<'s, [u8]> {
    let text = args.peek();
    let is_operator = |byte: Option<&u8>| byte.is_some_and(|byte| b"+-*/&|^<>=!~".contains(byte));
    let (mut length, mut parentheses, mut brackets) = (0, 0usize, 0usize);
    // The text before the last white space that was dropped, and where the rest starts.
    let (mut joined, mut start) = (Vec::new(), 0);
    loop {
        match text[length..] {
            [] => break,
            [b'"', ..] => length += string_length(&text[length..]) - 1,
            [b'\'', b'\\', _, b'\'', ..] => length += 3,
            [b'\'', _, b'\'', ..] => length += 2,
            [b'(', ..] => parentheses += 1,
            [b')', ..] => parentheses = parentheses.saturating_sub(1),
            [b'[', ..] => brackets += 1,
            [b']', ..] => brackets = brackets.saturating_sub(1),
            [b',', ..] if parentheses == 0 => break,
            [b' ' | b'\t', ..] if parentheses + brackets == 0 => {
                let after = text[length..].trim_ascii_start();
                if !is_operator(text[..length].last()) && !is_operator(after.first()) {
                    break;
                }
                joined.extend_from_slice(&text[start..length]);
                start = text.len() - after.len();
                length = start - 1;
            }
            _ => {}
        }
        length += 1;
    }
    args.advance(length);
    match &text[start..length] {
        rest if start != 0 => [&joined, rest].concat().into(),
        whole @ [b'"', inner @ .., b'"'] if string_length(whole) == length => inner.into(),
        whole => whole.into(),
    }
}
