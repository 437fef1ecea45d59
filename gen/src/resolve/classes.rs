//! Classes of immediates.

use isagen_runtime::tables::form::{ClassKind, Extension};
use isagen_runtime::{ClassId, SpaceId};

use super::Lowering;
use crate::model::Class;
use crate::syntax::tree::{self, Datum, Definitions, Expr, Name};

/// What messages call a value of a class that says nothing else.
const NUMBER: &str = "a number";

/// Each word of a `class` declaration, and how the word is written with its arguments.
const WORDS: [(&str, &str); 19] = [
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
    ("wraps", "wraps"),
    ("known", "known"),
    ("hex", "hex"),
    ("decimal", "decimal"),
    ("digits", "digits 2"),
    ("names", "names Enum"),
    ("extends", "extends \"#\""),
    ("always", "always"),
    ("called", "called \"text\""),
];

impl Lowering<'_> {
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
        let (what, example) = match mapping {
            _ if class.width == 0 || u32::from(class.width) + u32::from(class.scale) > 64 => {
                ("a size from 1 to 64 bits, scale included", "signed 12")
            }
            [Some(_), None] | [None, Some(_)] => (
                "both `decode` and `encode`",
                "decode (value + 1) encode (value - 1)",
            ),
            _ if class.extension != Extension::Never && class.mark.is_empty() => {
                ("the mark that asks for a prefix", "extends \"#\"")
            }
            _ => return Some(class),
        };
        self.expected(place, what, example)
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
                (class.kind, class.width, class.fraction) =
                    (ClassKind::Float, 1 + sizes.0 + sizes.1, sizes.1);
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
