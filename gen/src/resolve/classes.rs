//! Classes of immediates.

use isagen_runtime::tables::form::{ClassKind, Extension};
use isagen_runtime::tables::program::Op;
use isagen_runtime::{ClassId, Condition, SpaceId};

use super::Resolver;
use crate::model::{Class, Entry};
use crate::syntax::tree::{self, Datum, Definitions, Expr, Name};

/// What messages call a value of a class that says nothing else.
const NUMBER: &str = "a number";

/// Each word of a `class` declaration, and how the word is written with its arguments.
const WORDS: [(&str, &str); 24] = [
    ("signed", "signed 12"),
    ("unsigned", "unsigned 5"),
    ("float", "float 8 23"),
    ("produced", "produced Gpr 3"),
    ("scale", "scale 4"),
    ("bias", "bias 1"),
    ("decode", "decode (value+1)"),
    ("encode", "encode (value-1)"),
    ("relative", "relative"),
    ("address", "address"),
    ("aligned", "aligned 4"),
    ("sign", "sign"),
    ("set", "set Gpr"),
    ("joined", "joined \"|\""),
    ("wraps", "wraps"),
    ("known", "known"),
    ("hex", "hex"),
    ("decimal", "decimal"),
    ("digits", "digits 2"),
    ("names", "names Enum"),
    ("spelled", "spelled \"S{2}_{3}\""),
    ("extends", "extends \"#\""),
    ("always", "always"),
    ("called", "called \"text\""),
];

impl Resolver<'_> {
    /// Reports names that two classes or operand definitions share.
    pub(super) fn class_names(&mut self, definitions: &Definitions) {
        let names = definitions.registers.iter().map(|it| &it.name);
        let names = names.chain(definitions.enums.iter().map(|it| &it.name));
        let names = names.chain(definitions.classes.iter().map(|it| &it.name));
        let names = names.chain(definitions.operands.iter().map(|it| &it.name));
        let mut names = self.sorted("class", names, |name| name);
        self.at_most(30_000, "classes", &mut names, |name| name);
    }

    /// Adds `class` unless one has its name, and gives the id of that name.
    pub(super) fn add_class(&mut self, class: Class) -> ClassId {
        let entry = self.model.classes.entry(class.name.clone());
        let id = ClassId(entry.index() as u16);
        entry.or_insert(class);
        id
    }

    /// Resolves each `class` declaration.
    pub(super) fn immediates(&mut self, definitions: &Definitions) {
        let mut declared: Vec<_> = definitions.classes.iter().collect();
        declared.sort_by_key(|class| &class.name.text);
        for class in declared {
            match self.immediate(class) {
                Some(class) => drop(self.add_class(class)),
                None => drop(self.failed.insert(class.name.text.clone())),
            }
        }
    }

    /// The class with this name. One like `u5` or `s14x4` is made on first use.
    pub fn find_class(&mut self, name: &str) -> Option<ClassId> {
        if let Some(index) = self.model.classes.get_index_of(name) {
            return Some(ClassId(index as u16));
        }
        let digits = name
            .strip_prefix(['u', 's'])
            .filter(|_| !self.failed.contains(name))?;
        let (width, scale) = digits.split_once('x').unwrap_or((digits, "1"));
        let (width, scale) = (width.parse::<u8>().ok()?, scale.parse::<u64>().ok()?);
        let fits = width != 0 && scale.is_power_of_two() && u32::from(width) + scale.ilog2() <= 64;
        let class = Class {
            width,
            signed: name.starts_with('s'),
            scale: fits.then(|| scale.ilog2() as u8)?,
            ..self.integers(name)
        };
        Some(self.add_class(class))
    }

    /// A class of integers with the description's defaults, and no width yet.
    fn integers(&self, name: &str) -> Class {
        Class {
            hex: self.model.settings.hex_numbers,
            called: NUMBER.to_owned(),
            ..Class::new(name, ClassKind::Integer)
        }
    }

    /// Adds the class of the sub-words of a space, which has the space's name.
    pub(super) fn sub_words(&mut self, name: &Name, space: SpaceId, width: u8) {
        if let Some(other) = self.model.classes.get(&name.text).and_then(|it| it.place) {
            self.report
                .duplicate("class", &name.text, other, name.place);
        }
        let (kind, place) = (ClassKind::SubWord, Some(name.place));
        self.add_class(Class {
            kind,
            place,
            space,
            width: width.min(64),
            ..self.integers(&name.text)
        });
    }

    fn immediate(&mut self, declared: &tree::Class) -> Option<Class> {
        let (doc, place) = (declared.doc.clone(), declared.name.place);
        let mut class = Class {
            doc,
            place: Some(place),
            ..self.integers(&declared.name.text)
        };
        let (mut rest, mut mapping) = (&declared.words[..], [None, None]);
        while let [first, after @ ..] = rest {
            let datum = |expr: &Expr| Datum::Expr(expr.clone());
            let (word, example) = WORDS[self.choice(&datum(first), &WORDS.map(|it| it.0))?];
            let Some((arguments, after)) = after.split_at_checked(example.split(' ').count() - 1)
            else {
                return self.expected(first.place, &format!("more after `{word}`"), example);
            };
            match (word, arguments) {
                ("decode" | "encode", [expr]) => {
                    mapping[usize::from(word == "encode")] = Some(self.program(expr, &["value"])?);
                }
                _ => self.word(
                    &mut class,
                    word,
                    &Vec::from_iter(arguments.iter().map(datum)),
                )?,
            }
            rest = after;
        }
        if let Some(constraint) = &declared.constraint {
            class.constraint = self.program(constraint, &["value"])?;
        }
        class.mapping = mapping[0].zip(mapping[1]);
        if class.called == NUMBER && (class.mapping.is_some() || declared.constraint.is_some()) {
            class.called = format!("{NUMBER} of the class {}", class.name);
        }
        let is_integer = class.kind == ClassKind::Integer && class.mark.is_empty();
        let is_plain = is_integer && class.entries.is_empty();
        let is_target = matches!(class.kind, ClassKind::Relative | ClassKind::Address);
        let counts_pages = class.scale == class.align && class.bias == 0;
        let (what, example) = match mapping {
            _ if class.width == 0 || u32::from(class.width) + u32::from(class.scale) > 64 => {
                ("a size from 1 to 64 bits, scale included", "signed 12")
            }
            [Some(_), None] | [None, Some(_)] => (
                "both `decode` and `encode`",
                "decode (value + 1) encode (value - 1)",
            ),
            [None, None]
                if class.kind == ClassKind::Float && class.width != class.float_width() =>
            {
                (
                    "`decode` and `encode`, since the field is not as wide as the float",
                    "float 8 23 unsigned 16 decode (value << 16) encode (value >> 16)",
                )
            }
            _ if class.extension != Extension::Never && class.mark.is_empty() => {
                ("the mark that asks for a prefix", "extends \"#\"")
            }
            [Some(_), _] if class.kind == ClassKind::Address => (
                "`relative` in place of `address`, beside `decode`",
                "signed 12 relative decode (value + 1) encode (value - 1)",
            ),
            _ if class.align != 0 && !is_target => (
                "`address` or `relative` beside `aligned`",
                "unsigned 7 address aligned 128",
            ),
            _ if class.kind == ClassKind::Relative && class.align != 0 && !counts_pages => (
                "a `scale` of that size and no `bias`, beside `relative` and `aligned`",
                "signed 21 scale 4096 relative aligned 4096",
            ),
            _ if !class.spelling.is_empty() && !can_be_spelled(&class) => (
                "an unsigned field whose bits are those in the braces, between the parts of a word",
                "unsigned 5 spelled \"S{2}_{3}\"",
            ),
            _ if class.has_sign && (!is_plain || class.members.is_some()) => {
                ("a plain integer beside `sign`", "signed 8 sign")
            }
            _ if class.members.is_none() && !class.joint.is_empty() => {
                ("`set` beside `joined`", "unsigned 4 set Flag joined \"|\"")
            }
            _ if class.members.is_some() && (!is_plain || class.signed) => (
                "a plain unsigned integer beside `set`",
                "unsigned 8 set Gpr",
            ),
            _ => return self.with_members(class),
        };
        self.expected(place, what, example)
    }

    /// Finishes `class`, if it is a set: each bit of a value has to stand for a member.
    fn with_members(&mut self, mut class: Class) -> Option<Class> {
        let Some(members) = class.members.map(|it| self.model.class(it)) else {
            return Some(class);
        };
        let suits =
            |it: &Entry| it.code < 32 && it.needs == Condition::ALWAYS && !it.text.is_empty();
        if !members.entries.iter().all(suits) {
            let message = format!("`{}` cannot be the members of a set", members.name);
            let hint = "each member has a name, a code below 32, and no condition";
            return self.refuse(class.place?, message, hint);
        }
        let all = members
            .entries
            .iter()
            .fold(0i64, |all, it| all | 1 << it.code);
        if class.mapping.is_some() || class.range().1 & !all != 0 || class.bias != 0 {
            let expressions = &mut self.model.expressions;
            let value = expressions.operand(0);
            let strays = expressions.with(Op::And, value, !all);
            let has_none = expressions.with(Op::Equal, strays, 0);
            class.constraint = expressions.and(has_none, class.constraint);
        }
        if class.joint.is_empty() {
            class.joint = ", ".to_owned();
        }
        class.known = true;
        Some(class)
    }

    /// Applies a `word` of a declaration to `class`.
    fn word(&mut self, class: &mut Class, word: &str, arguments: &[Datum]) -> Option<()> {
        match (word, arguments) {
            ("signed" | "unsigned", [width]) => {
                (class.signed, class.width) = (word == "signed", self.number(width)?);
            }
            ("float", [exponent, fraction]) => {
                let sizes = (self.number::<u8>(exponent)?, self.number(fraction)?);
                if !matches!(sizes, (2..=11, 1..=52)) {
                    let what = "2 to 11 bits of exponent and 1 to 52 of fraction";
                    return self.expected(exponent.place(), what, "float 8 23");
                }
                (class.kind, (class.exponent, class.fraction)) = (ClassKind::Float, sizes);
                if class.width == 0 {
                    class.width = class.float_width();
                }
                (class.known, class.called) = (true, "a floating-point number".to_owned());
            }
            ("produced", [base, width]) => {
                let base = self.base_class(base, ClassKind::Registers, "a register class")?;
                let registers = self.model.class(base).clone();
                (class.kind, class.entries) = (registers.kind, registers.entries);
                class.called = registers.called;
                (class.base, class.produced, class.width) = (Some(base), true, self.number(width)?);
            }
            ("names", [base]) => {
                class.base = Some(self.base_class(base, ClassKind::Enum, "an enum")?);
                class.entries = self.model.class(class.base?).entries.clone();
            }
            ("scale", [scale]) => match self.number::<u64>(scale)? {
                number if number.is_power_of_two() => class.scale = number.ilog2() as u8,
                _ => return self.expected(scale.place(), "a power of two", "scale 4"),
            },
            ("aligned", [bytes]) => match self.number::<u64>(bytes)? {
                number if number.is_power_of_two() => class.align = number.ilog2() as u8,
                _ => return self.expected(bytes.place(), "a power of two", "aligned 4"),
            },
            ("set", [members]) => {
                let name = self.name(members)?;
                let members = self.class_named(&name)?;
                if !self.model.class(members).is_named() {
                    let message = format!("`{}` is not a register class or an enum", name.text);
                    return self.refuse(name.place, message, "name one here");
                }
                class.members = Some(members);
            }
            ("joined", [text]) => {
                class.joint = self.text(text)?;
                let is_sign =
                    |it: char| it == ' ' || it.is_ascii_punctuation() && !"_-.".contains(it);
                if class.joint.is_empty() || !class.joint.chars().all(is_sign) {
                    let what = "spaces, and signs other than `-` and `.`";
                    return self.expected(text.place(), what, "joined \" | \"");
                }
            }
            ("spelled", [text]) => (class.spelling, class.known) = (self.text(text)?, true),
            ("sign", _) => class.has_sign = true,
            ("bias", [bias]) => class.bias = self.number(bias)?,
            ("digits", [digits]) => class.digits = self.number(digits)?,
            ("called", [text]) => class.called = self.text(text)?,
            ("extends", [mark]) => {
                class.mark = self.text(mark)?;
                if class.extension == Extension::Never {
                    class.extension = Extension::Optional;
                }
            }
            ("relative" | "address", _) => {
                class.kind = match word {
                    "relative" => ClassKind::Relative,
                    _ => ClassKind::Address,
                };
                class.called = "a branch target".to_owned();
            }
            ("always", _) => class.extension = Extension::Always,
            ("wraps", _) => class.wraps = true,
            ("known", _) => class.known = true,
            _ => class.hex = word == "hex",
        }
        Some(())
    }

    fn base_class(&mut self, datum: &Datum, kind: ClassKind, what: &str) -> Option<ClassId> {
        let name = self.name(datum)?;
        let base = self.class_named(&name)?;
        if self.model.class(base).kind != kind {
            let message = format!("`{}` is not {what}", name.text);
            return self.refuse(name.place, message, format!("name {what} here"));
        }
        Some(base)
    }
}

/// Whether the values of `class` are just its field, and its `spelling` is one word that has each
/// bit of that once. No digit may follow a group, since it would be read as part of the group.
fn can_be_spelled(class: &Class) -> bool {
    let (mut bits, mut rest) = (0, class.spelling.as_str());
    loop {
        let (text, group) = rest.split_once('{').unwrap_or((rest, ""));
        let is_word = text
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || it == '_');
        if !is_word || text.starts_with(|it: char| it.is_ascii_digit()) {
            return false;
        } else if text.len() == rest.len() {
            break;
        }
        let Some((size, after)) = group.split_once('}').filter(|_| !text.is_empty()) else {
            return false;
        };
        match size.parse::<u32>() {
            Ok(size @ 1..=32) if !group.starts_with('+') => (bits, rest) = (bits + size, after),
            _ => return false,
        }
    }
    let is_plain = class.kind == ClassKind::Integer && class.mark.is_empty() && !class.signed;
    let is_field = class.scale == 0 && class.bias == 0 && class.mapping.is_none();
    is_plain && is_field && class.members.is_none() && bits == u32::from(class.width) && bits < 64
}
