//! Finds forms that take the same word.
//!
//! Fixed bits rule out nearly every pair. For the rest, each form becomes a formula of the word,
//! the features and the packet around it, which says what the decoder would.

use isagen_runtime::FormId;
use isagen_runtime::tables::form::{ClassKind, Role};
use rustc_hash::FxHashMap;

use super::overlap::{
    CROWD, Comparison, Pairs, Precedence, for_each_group, force, settle, with_features,
};
use crate::model::expression::ExprId;
use crate::model::logic::{Bit, Formulas, Operands, Undecided, Word, constant, resized};
use crate::model::patterns::{FixedBits, patterns};
use crate::model::{Form, Operand};
use crate::syntax::diagnostic::Report;

/// Gives who wins each word, and the fixed bits of each space's forms. Where many forms have the
/// same fixed bits, these include the bits that a form's classes and `where` leave only one value.
pub(super) fn check(
    formulas: &mut Formulas<'_>,
    report: &mut Report,
) -> (Precedence, Vec<Vec<FixedBits>>) {
    let (model, circuit) = (formulas.model, &mut formulas.circuit);
    let mut spaces = patterns(model);
    let mut decoder = Decoder {
        patterns: spaces.iter().flatten().map(|it| (it.form, *it)).collect(),
        window: circuit.inputs(128),
        prefixed: circuit.input(),
        prefix: circuit.inputs(32),
        address: circuit.inputs(64),
        produced: resized(&circuit.inputs(16), 64, false),
        admitted: FxHashMap::default(),
        formulas,
    };
    let mut pairs = Pairs::default();
    for space in &mut spaces {
        for_each_group(space, 0, &mut |group| {
            if group.len() >= CROWD {
                group.iter_mut().for_each(|cube| decoder.narrow(cube));
            }
            pairs.add_agreeing(model, group);
        });
        space.sort_by_key(|cube| cube.form);
    }
    (settle(model, &mut decoder, pairs, report), spaces)
}

/// What the decoder reads, as inputs of a circuit.
struct Decoder<'a, 'm> {
    formulas: &'a mut Formulas<'m>,
    patterns: FxHashMap<FormId, FixedBits>,
    /// The bits of the word.
    window: Word,
    /// Whether a prefix comes before the word.
    prefixed: Bit,
    /// The value that the prefix supplies.
    prefix: Word,
    address: Word,
    /// The register that a `produced` operand stands for.
    produced: Word,
    /// The results of [`Self::admits`].
    admitted: FxHashMap<FormId, Result<Bit, Undecided>>,
}

impl Decoder<'_, '_> {
    /// Also fixes the bits of `cube` that its form's classes and `where` leave one value.
    fn narrow(&mut self, cube: &mut FixedBits) {
        let admits = self.admits(cube.form).unwrap_or(Bit::TRUE);
        for bit in self.formulas.circuit.forced_inputs(admits) {
            force(cube, bit.node().wrapping_sub(self.window[0].node()), bit);
        }
    }

    /// The bits of the window that hold `operand`, in a form that is moved up by `shift`.
    fn field(&self, operand: &Operand, shift: u32) -> Word {
        let window = &self.window[shift as usize..];
        Word::from_iter(operand.bits.iter().map(|&bit| window[usize::from(bit)]))
    }

    /// Whether a word that has the fixed bits of `id` also has operands that it takes.
    fn admits(&mut self, id: FormId) -> Result<Bit, Undecided> {
        if let Some(&known) = self.admitted.get(&id) {
            return known;
        }
        let admits = self.operands_fit(self.formulas.model.form(id), self.patterns[&id].shift);
        self.admitted.insert(id, admits);
        admits
    }

    fn operands_fit(&mut self, form: &Form, shift: u32) -> Result<Bit, Undecided> {
        let model = self.formulas.model;
        let (mut operands, mut tests) = (Operands::default(), Vec::new());
        let read = model.expressions.reads(form.constraint).operands;
        for (index, operand) in form.operands.iter().enumerate() {
            let (class, field) = (model.class(operand.class), self.field(operand, shift));
            let is_plain = class.constraint == ExprId::TRUE && class.mapping.is_none();
            let mut value = Word::new();
            if read >> index & 1 == 1 || !is_plain {
                let exists;
                (value, exists) = self.read(operand, &field, form.extendable() == Some(index))?;
                tests.extend([exists, self.formulas.meets(class, &value)?]);
            } else if class.is_named() && !class.produced && !operand.fixed {
                tests.push(self.formulas.has_entry(class, &field, |it| it.code));
            }
            operands.values.push(value);
        }
        tests.push(self.formulas.holds(form.constraint, &operands)?);
        Ok(self.formulas.circuit.all(tests))
    }

    /// The value of `operand`, whose bits are `field`, and whether it has one.
    fn read(
        &mut self,
        operand: &Operand,
        field: &[Bit],
        extendable: bool,
    ) -> Result<(Word, Bit), Undecided> {
        let model = self.formulas.model;
        let class = model.class(operand.class);
        let (mut value, exists) = match operand.default {
            Some(value) if operand.fixed => return Ok((constant(value, 64), Bit::TRUE)),
            _ if class.produced => return Ok((self.produced.clone(), Bit::TRUE)),
            _ => self.formulas.decode(class, field)?,
        };
        let circuit = &mut self.formulas.circuit;
        if class.kind == ClassKind::Address {
            let mut origin = circuit.offset(&self.address, class.bias);
            origin[..class.align.into()].fill(Bit::FALSE);
            let origin = circuit.offset(&origin, class.bias.wrapping_neg());
            value = circuit.add(&value, &origin);
        }
        if !extendable {
            return Ok((value, exists));
        }
        let shift = model.settings.prefix_shift.min(32).into();
        let width = model.settings.prefix_width.clamp(1, 32).into();
        let whole = [&resized(field, shift, false), &self.prefix[shift..]].concat();
        let whole = resized(&whole[..width], 64, class.signed);
        let value = circuit.select(self.prefixed, &whole, &value);
        Ok((value, circuit.or(self.prefixed, exists)))
    }

    /// Whether each form takes the window, on a CPU and in a packet where both could stand. The
    /// bits that both fix are left out: they agree, and no operand reads them.
    fn takes(&mut self, forms: [FormId; 2]) -> Result<[Bit; 2], Undecided> {
        let mut both = Vec::new();
        for form in forms.map(|it| self.formulas.model.form(it)) {
            both.push(self.formulas.satisfies(form.needs));
            both.push(match form.role {
                Role::Prefixed => self.prefixed,
                _ if form.role == Role::Container || form.extendable().is_some() => Bit::TRUE,
                _ => !self.prefixed,
            });
        }
        let both = self.formulas.circuit.all(both);
        let [a, b] = forms.map(|it| self.patterns[&it]);
        let mut takes = |own: FixedBits, other: FixedBits| {
            let admits = self.admits(own.form)?;
            let only = own.mask & !other.mask;
            let fixed = (0..128 - only.leading_zeros() as usize).filter(|bit| only >> bit & 1 == 1);
            let fixed = fixed.map(|bit| self.window[bit].is(own.value >> bit & 1 == 1));
            Ok(self.formulas.circuit.all(fixed.chain([both, admits])))
        };
        Ok([takes(a, b)?, takes(b, a)?])
    }
}

impl Comparison for Decoder<'_, '_> {
    const WHAT: &'static str = "their encodings";

    fn overlap(&mut self, forms: [FormId; 2]) -> Result<bool, Undecided> {
        let [a, b] = self.takes(forms)?;
        let both = self.formulas.circuit.and(a, b);
        self.formulas.circuit.is_possible(both)
    }

    fn has_more(&mut self, forms: [FormId; 2]) -> Result<[bool; 2], Undecided> {
        let ([a, b], circuit) = (self.takes(forms)?, &mut self.formulas.circuit);
        Ok([circuit.exceeds(a, b)?, circuit.exceeds(b, a)?])
    }

    fn witness(&mut self, forms: [FormId; 2]) -> Result<String, Undecided> {
        let (model, takes) = (self.formulas.model, self.takes(forms)?);
        let [a, b] = forms.map(|it| self.patterns[&it]);
        let longer = if a.len >= b.len { a } else { b };
        let form = model.form(longer.form);
        // The least values of the operands, in the order of the template.
        let mut order = [self.formulas.features(), &[self.prefixed]].concat();
        for operand in &form.operands {
            order.extend(self.field(operand, longer.shift).iter().rev());
        }
        order.extend(&self.window);
        let circuit = &mut self.formulas.circuit;
        let both = circuit.all(takes);
        let found = circuit.least(both, &order)?.ok_or(Undecided)?;
        let framing = form.encoding.map_or(0, |it| it.framing) & model.settings.lone_framing;
        let window = circuit.value(&found, &self.window) | a.value | b.value;
        let word = window >> longer.shift | framing;
        let after = match circuit.value(&found, &[self.prefixed]) {
            0 => "",
            _ => " after a prefix",
        };
        let digits = 2 + 2 * usize::from(longer.len);
        let features = with_features(self.formulas, &found);
        Ok(format!("the word {word:#0digits$x}{after}{features}"))
    }
}
