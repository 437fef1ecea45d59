//! An encoder for each form, which gives the bytes that the assembler writes for numeric operands:
//! an alias is expanded, and each instruction takes its shortest form.
//!
//! The generator follows the `means` ahead of time, and leaves only the tests on operands and
//! features to the Rust. An encoder gives `None` for bad operands, and for the rare ones that need
//! an address, a prefix or a recursive alias. The caller then asks the tables.

use isagen_runtime::tables::form::{FormTables, Role};
use isagen_runtime::tables::object::modifier_bit;
use isagen_runtime::tables::program::Program;
use isagen_runtime::tables::rewrite::{Argument, Meaning, RewriteTables, Source};
use isagen_runtime::{FormId, SpaceId, Target};
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{ToTokens, format_ident, quote};

use super::fields::{Fields, Placed};
use crate::emit::expression::{ExpressionWriter, Term};
use crate::emit::names::Names;
use crate::emit::readers::{Readers, satisfies};
use crate::plan::Description;

/// The most `means` that one encoder tries.
const MOST_MEANINGS: u32 = 200;
/// The most aliases inside one another.
const MOST_NESTED: usize = 8;
/// The most bytes that an encoder gives.
const MOST_BYTES: u8 = 16;

/// The module of encoders, and which forms have one.
pub(super) struct Encoders {
    pub module: TokenStream,
    pub exists: Vec<bool>,
}

/// Why no Rust is written for an instruction.
pub(super) enum Gap {
    /// The operands fit on no CPU.
    Never,
    /// Only the tables can tell what becomes of it.
    Tables,
}

/// An instruction whose operands have been tested.
pub(super) struct Tested {
    form: FormId,
    pub operands: Vec<Term>,
    /// The instruction as a `u128`.
    bits: TokenStream,
}

/// Rust that gives a `Word`, and the most bytes in that.
struct Bytes(TokenStream, u8);

/// A block of Rust, and the statement that leaves it when a test fails.
pub(super) struct Attempt {
    pub statements: TokenStream,
    fail: TokenStream,
}

pub(super) struct Writer<'a> {
    description: &'a Description,
    forms: &'a FormTables<'a>,
    rewrites: &'a RewriteTables<'a>,
    expressions: &'a ExpressionWriter<'a>,
    pub fields: Fields<'a>,
    /// The aliases that are being expanded.
    open: Vec<FormId>,
    /// How many variables and labels the current encoder has.
    named: u32,
    meanings: u32,
}

/// Writes an encoder for each form that can have one. Each takes the operands with no default, and a
/// form with a few optional operands has a second one that takes them all.
pub(super) fn write(
    description: &Description,
    names: &Names,
    expressions: &ExpressionWriter<'_>,
) -> Encoders {
    let (model, forms) = (&description.model, description.form_tables());
    let mut writer = Writer::new(description, description.rewrite_tables(), expressions);
    // The bits of an instruction in a packet depend on its neighbours, and a code buffer's own
    // branches count in bytes.
    let has_encoders = !description.packet_tables().exist() && forms.cell.bits == 8;
    let functions = Vec::from_iter(model.forms().map(|(id, form)| {
        (has_encoders && form.space == SpaceId::MAIN).then_some(())?;
        let parameters = Vec::from_iter(form.required().map(|it| format_ident!("operand{it}")));
        let mut next = parameters.iter();
        let operands = form.operands.iter().map(|operand| match operand.default {
            Some(default) => Term::Constant(default),
            None => Term::Rust(next.next().into_token_stream()),
        });
        let (operands, name) = (Vec::from_iter(operands), &names.functions[id.index()]);
        let Some(whole) = &names.whole_functions[id.index()] else {
            return Some(function(name, &parameters, writer.body(id, operands).ok()?));
        };
        let all = Vec::from_iter((0..operands.len()).map(|it| format_ident!("operand{it}")));
        let terms = all.iter().map(|it| Term::Rust(it.into_token_stream()));
        let general = function(whole, &all, writer.body(id, terms.collect()).ok()?);
        let usual = function(name, &parameters, quote!(#whole(cpu, [#(#operands),*])));
        Some(quote!(#general #usual))
    }));
    let (imports, fields) = (Readers::imports(), writer.fields.functions(expressions));
    Encoders {
        exists: functions.iter().map(Option::is_some).collect(),
        module: quote! {
            mod encoders {
                #imports
                use ::isagen_runtime::{ClassId, Cpu, Word, generated::{Bounds, join as __join}};
                #(#functions)*
                #fields
            }
        },
    }
}

fn function(name: &Ident, parameters: &[Ident], body: TokenStream) -> TokenStream {
    let count = parameters.len();
    quote! {
        #[inline(always)]
        pub fn #name(cpu: &Cpu, [#(#parameters),*]: [i64; #count]) -> Option<Word> { #body }
    }
}

impl Attempt {
    pub fn new(fail: TokenStream) -> Self {
        let statements = TokenStream::new();
        Self { statements, fail }
    }

    /// Goes on only if `test`, a `bool`, holds.
    fn require(&mut self, test: TokenStream) {
        let fail = &self.fail;
        self.statements.extend(quote!(if !(#test) { #fail }));
    }

    /// Goes on only if `term` is not 0.
    fn require_true(&mut self, term: Term) -> Result<(), Gap> {
        match term {
            Term::Constant(0) => return Err(Gap::Never),
            Term::Constant(_) => {}
            Term::Rust(value) => self.require(quote!(#value != 0)),
        }
        Ok(())
    }

    fn require_equal(&mut self, a: &Term, b: &Term) -> Result<(), Gap> {
        match (a, b) {
            (Term::Constant(a), Term::Constant(b)) => (a == b).then_some(()).ok_or(Gap::Never)?,
            _ => self.require(quote!(#a == #b)),
        }
        Ok(())
    }
}

impl<'a> Writer<'a> {
    pub fn new(
        description: &'a Description,
        rewrites: &'a RewriteTables<'a>,
        expressions: &'a ExpressionWriter<'a>,
    ) -> Self {
        let forms = description.form_tables();
        Self {
            description,
            forms,
            rewrites,
            expressions,
            fields: Fields::new(forms, &description.model.expressions),
            open: Vec::new(),
            named: 0,
            meanings: 0,
        }
    }

    fn body(&mut self, form: FormId, operands: Vec<Term>) -> Result<TokenStream, Gap> {
        (self.named, self.meanings) = (0, 0);
        let mut attempt = Attempt::new(quote!(return None));
        let tested = self.test(form, operands, &mut attempt)?;
        let (Bytes(word, _), statements) = (self.bytes(&tested)?, attempt.statements);
        Ok(quote!(#statements Some(#word)))
    }

    fn name(&mut self, stem: &str) -> Ident {
        self.named += 1;
        format_ident!("{stem}{}", self.named)
    }

    pub fn label(&mut self, stem: &str) -> TokenStream {
        let quote = proc_macro2::Punct::new('\'', proc_macro2::Spacing::Joint);
        let name = self.name(stem);
        quote!(#quote #name)
    }

    fn value(&self, program: Program, operands: &[Term], attempt: &Attempt) -> Term {
        self.expressions.write(program, operands, &attempt.fail)
    }

    /// Adds to `attempt` the tests that the CPU has `form`, and that `operands` fit it.
    fn test(
        &mut self,
        form: FormId,
        operands: Vec<Term>,
        attempt: &mut Attempt,
    ) -> Result<Tested, Gap> {
        let (row, encoding) = (
            self.forms.form(form),
            self.description.model.form(form).encoding,
        );
        (row.role == Role::Ordinary)
            .then_some(())
            .ok_or(Gap::Tables)?;
        if let Some(test) = satisfies(row.needs) {
            attempt.require(test);
        }
        let (mut fixed, mut fields) = (encoding.map_or(0, |it| it.value), Vec::new());
        for (field, value) in self.forms.fields(form).zip(&operands) {
            match self.fields.place(field, value).ok_or(Gap::Tables)? {
                Placed::Bits(bits) => fixed |= bits,
                Placed::Never => return Err(Gap::Never),
                Placed::Rust(bits) => fields.push(bits),
            }
            if field.span == Program::TRUE {
                continue;
            }
            // A span that has no value is one register, so only the tables can go on from there.
            match self
                .expressions
                .write(field.span, &operands, &quote!(return None))
            {
                Term::Constant(..=1) => {}
                count => {
                    let class = field.class.0;
                    let count = quote!(i64::clamp(#count, 0, 0xffff) as u32);
                    attempt.require(
                        quote!(FORMS.starts_span(cpu, ClassId(#class), #value, #count).is_ok()),
                    );
                }
            }
        }
        attempt.require_true(self.value(self.forms.constraint(row), &operands, attempt))?;
        let (bits, fail) = (self.name("bits"), &attempt.fail);
        let fixed: Literal = format!("{fixed:#x}").parse().expect("it is a number");
        let join = quote!(let Some(#bits) = __join(#fixed, [#(#fields),*]) else { #fail };);
        attempt.statements.extend(join);
        let bits = bits.into_token_stream();
        Ok(Tested {
            form,
            operands,
            bits,
        })
    }

    /// The bytes of `inst`: by the first of its `means` that fits if it is an alias, and otherwise
    /// in the first shorter form that fits.
    fn bytes(&mut self, inst: &Tested) -> Result<Bytes, Gap> {
        let (rewrites, is_alias) = (
            self.rewrites.of(inst.form),
            self.forms.form(inst.form).is_alias(),
        );
        if self.open.contains(&inst.form) || self.open.len() == MOST_NESTED {
            return Err(Gap::Tables);
        }
        let meanings = if is_alias {
            rewrites.forwards
        } else {
            rewrites.backwards
        };
        let (chosen, mut tries) = (self.label("chosen"), TokenStream::new());
        let Bytes(otherwise, mut most) = match is_alias {
            true => Bytes(quote!(return None), 0),
            false => self.word(inst),
        };
        self.open.push(inst.form);
        for meaning in meanings.of(self.rewrites.meanings) {
            let label = self.label("meaning");
            let mut attempt = Attempt::new(quote!(break #label));
            self.meanings += 1;
            let bytes = match is_alias {
                _ if self.meanings > MOST_MEANINGS => Err(Gap::Tables),
                true => self.expand(meaning, &inst.operands, &mut attempt),
                false => {
                    (self.contract(meaning, &inst.operands, &mut attempt)).map(|it| self.word(&it))
                }
            };
            let statements = attempt.statements;
            tries.extend(match bytes {
                Ok(Bytes(word, len)) => {
                    most = most.max(len);
                    quote!(#label: { #statements break #chosen #word; })
                }
                Err(Gap::Tables) => quote!(#label: { #statements return None; }),
                Err(Gap::Never) => continue,
            });
        }
        self.open.pop();
        match (most, tries.is_empty()) {
            (0, _) => Err(Gap::Tables),
            (_, true) => Ok(Bytes(otherwise, most)),
            _ => Ok(Bytes(quote!((#chosen: { #tries #otherwise })), most)),
        }
    }

    fn word(&self, Tested { form, bits, .. }: &Tested) -> Bytes {
        let (len, big_endian) = (
            self.forms.form(*form).width.div_ceil(8),
            self.forms.big_endian,
        );
        Bytes(quote!(Word::new(#bits, #len, #big_endian)), len)
    }

    /// Runs `meaning` forwards from an alias's `operands`.
    fn expand(
        &mut self,
        meaning: &Meaning,
        operands: &[Term],
        attempt: &mut Attempt,
    ) -> Result<Bytes, Gap> {
        attempt.require_true(self.value(meaning.condition, operands, attempt))?;
        let mut insts = Vec::new();
        for call in meaning.calls.of(self.rewrites.calls) {
            let arguments = call.arguments.of(self.rewrites.arguments).iter();
            let arguments = arguments.map(|it| self.argument(it, operands, attempt));
            let arguments = arguments.collect::<Result<_, _>>()?;
            insts.push(self.test(call.form, arguments, attempt)?);
        }
        let mut all = insts.iter().map(|inst| self.bytes(inst));
        let first = all.next().ok_or(Gap::Tables)??;
        all.try_fold(first, |Bytes(before, so_far), next| {
            let Bytes(next, len) = next?;
            let joined = Bytes(quote!(Word::then(#before, #next)), so_far + len);
            (joined.1 <= MOST_BYTES)
                .then_some(joined)
                .ok_or(Gap::Tables)
        })
    }

    fn argument(
        &mut self,
        argument: &Argument,
        operands: &[Term],
        attempt: &mut Attempt,
    ) -> Result<Term, Gap> {
        let mut value = match argument.source {
            Source::Constant | Source::Omitted => Term::Constant(argument.value),
            Source::Operand => operands[argument.value as usize].clone(),
            Source::Computed => self.value(Program(argument.value as u32), operands, attempt),
            Source::Here => return Err(Gap::Tables),
        };
        if let Some(modifier) = argument.modifier {
            let formula = self.description.text_tables().modifiers[modifier.index()].formula;
            let waiting = self.description.object_tables().waiting_modifiers();
            if formula == Program::TRUE || waiting & modifier_bit(Some(modifier)) != 0 {
                return Err(Gap::Tables);
            }
            value = self.value(formula, &[value], attempt);
        }
        if let Term::Rust(tokens) = &value
            && (argument.source == Source::Computed || argument.modifier.is_some())
        {
            let name = self.name("value");
            attempt.statements.extend(quote!(let #name = #tokens;));
            value = Term::Rust(name.into_token_stream());
        }
        Ok(value)
    }

    /// Runs `meaning` backwards, to the shorter instruction or the alias that stands for the
    /// instruction with the operands `long`.
    pub fn contract(
        &mut self,
        meaning: &Meaning,
        long: &[Term],
        attempt: &mut Attempt,
    ) -> Result<Tested, Gap> {
        let (short, calls) = (meaning.form, meaning.calls.of(self.rewrites.calls));
        if calls.len() != 1 || self.forms.form(short).space != SpaceId::MAIN {
            return Err(Gap::Never);
        }
        // On a CPU with no shorter forms, this one test then skips them all.
        if let Some(test) = satisfies(self.forms.form(short).needs) {
            attempt.require(test);
        }
        let arguments = calls[0]
            .arguments
            .of(self.rewrites.arguments)
            .iter()
            .zip(long);
        let mut bound = vec![None; self.forms.fields(short).len()];
        for (argument, value) in arguments.clone() {
            match argument.source {
                Source::Operand => match &mut bound[argument.value as usize] {
                    Some(earlier) => attempt.require_equal(earlier, value)?,
                    free => *free = Some(value.clone()),
                },
                Source::Constant | Source::Omitted => {
                    attempt.require_equal(&Term::Constant(argument.value), value)?;
                }
                Source::Computed => {}
                Source::Here => return Err(Gap::Never),
            }
        }
        for &(own, inverse) in meaning.inverses.of(self.rewrites.inverses) {
            let (value, name) = (self.value(inverse, long, attempt), self.name("value"));
            attempt.statements.extend(quote!(let #name = #value;));
            bound[usize::from(own)] = Some(Term::Rust(name.into_token_stream()));
        }
        let operands = bound.into_iter().zip(self.forms.fields(short));
        let operands =
            Vec::from_iter(operands.map(|(it, field)| it.unwrap_or(Term::Constant(field.default))));
        for (argument, value) in arguments.filter(|it| it.0.source == Source::Computed) {
            let computed = self.value(Program(argument.value as u32), &operands, attempt);
            attempt.require_equal(&computed, value)?;
        }
        attempt.require_true(self.value(meaning.condition, &operands, attempt))?;
        self.test(short, operands, attempt)
    }
}
