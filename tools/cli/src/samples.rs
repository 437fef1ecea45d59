//! Instances of every form: a typical one to show, and those at its operands' boundaries.

use isagen_gen::Description;
use isagen_gen::model::{Class, Form};
use isagen_gen::sample::Sampler;
use isagen_runtime::tables::form::{ClassKind, Coding, Role};
use isagen_runtime::{
    Condition, Context, Cpu, EncodeError, FormId, Inst, Isa, NoSymbols, Style, Word,
};

/// How many values are tried, from one end of a class inwards, to find one that a form takes.
const TRIES: usize = 12;
/// How many random instances join those at the boundaries.
const RANDOM: usize = 2;

/// A CPU that samples can be made for.
#[derive(Clone)]
struct Host {
    cpu: Cpu,
    /// The command-line options that name the CPU; empty for the one that the user chose.
    options: String,
}

/// Makes instances of the forms of a description.
pub struct Samples<'d> {
    description: &'d Description,
    /// For each condition, CPUs that satisfy it, the chosen one first.
    hosts: Vec<Vec<Host>>,
}

/// An instance of a form, on a CPU that has it.
#[derive(Clone, Copy)]
pub struct Sample<'s> {
    pub isa: Isa<'s>,
    /// The command-line options that name the CPU; empty for the one that the user chose.
    pub options: &'s str,
    pub inst: Inst,
}

impl<'d> Samples<'d> {
    /// Samples on `chosen` where it has the form, and on some other CPU where it does not.
    pub fn new(description: &'d Description, chosen: Isa<'d>) -> Self {
        let features = &description.model.features;
        let host = |isa: Isa, options| Host {
            cpu: *isa.cpu(),
            options,
        };
        let mut named = vec![host(chosen, String::new())];
        named.extend(features.cpus.keys().filter_map(|name| {
            let isa = Isa::new(chosen.target(), name).ok()?;
            Some(host(isa, format!("--cpu {name}")))
        }));
        let hosts = features.conditions.iter().enumerate().map(|(id, terms)| {
            let changed = terms.0.iter().take(TRIES).filter_map(|term| {
                let on = Vec::from_iter(features.strongest(term.on));
                let changes = features
                    .features
                    .keys()
                    .enumerate()
                    .filter_map(|(bit, name)| {
                        let off = term.off.contains(bit).then(|| format!("-{name}"));
                        off.or_else(|| on.contains(&bit).then(|| format!("+{name}")))
                    });
                let changes = Vec::from_iter(changes).join(",");
                let isa = chosen.with_features(&changes).ok()?;
                Some(host(isa, format!("--features {changes}")))
            });
            let all = named.iter().cloned().chain(changed);
            Vec::from_iter(all.filter(|host| host.cpu.satisfies(Condition(id as u16))))
        });
        let hosts = hosts.collect();
        Self { description, hosts }
    }

    /// An instance with defaults, distinct registers and small numbers, as far as the form allows.
    pub fn typical(&self, id: FormId) -> Option<Sample<'_>> {
        let model = &self.description.model;
        let (form, mut sampler) = (model.form(id), self.sampler(id));
        let hosts = &self.hosts[form.needs.index()];
        let mut sample = (0..TRIES).flat_map(|_| hosts).find_map(|host| {
            Some(Sample {
                inst: sampler.inst(&host.cpu, id)?,
                isa: Isa::on(self.description, host.cpu),
                options: &host.options,
            })
        })?;
        // A `where` can hold one operand back until another has changed.
        let (mut open, mut taken) = (free_operands(form).collect::<Vec<_>>(), Vec::new());
        for _ in 0..2 {
            open.retain(|&index| {
                let operand = &form.operands[index];
                let class = model.class(operand.class);
                let is_register = class.kind == ClassKind::Registers;
                let plain = sample.plain_values(class, index).into_iter();
                let fresh = plain.filter(|value| !is_register || !taken.contains(value));
                let mut values = operand.default.into_iter().chain(fresh);
                let Some(changed) = values.find_map(|value| sample.with(index, value)) else {
                    return true;
                };
                sample = changed;
                taken.extend(is_register.then_some(sample.inst.values[index]));
                false
            });
        }
        Some(sample)
    }

    /// The [typical](Self::typical) instance, if it can be shown as a line.
    pub fn example(&self, id: FormId) -> Option<Sample<'_>> {
        self.typical(id).filter(|it| !it.holds_sub_words())
    }

    /// `typical`; then each operand in turn at its least and its greatest value, and with a prefix.
    pub fn boundaries<'s>(&self, typical: Sample<'s>) -> Vec<Sample<'s>> {
        let (model, id) = (&self.description.model, typical.inst.form);
        let (form, mut samples) = (model.form(id), vec![typical]);
        for index in free_operands(form) {
            for end in typical.ends(model.class(form.operands[index].class)) {
                let edge = end.into_iter().find_map(|value| typical.with(index, value));
                samples.extend(edge.filter(|edge| edge.inst != typical.inst));
            }
        }
        let forms = typical.isa.forms();
        if let Some(index) = forms.form(id).extendable() {
            let mut widest = typical;
            let scale = model.class(form.operands[index].class).scale;
            let greatest = i64::MAX >> (64 - model.settings.prefix_width);
            widest.inst.values[index] = greatest >> scale << scale;
            widest.inst.marked = 1 << index;
            let fits = forms.check(typical.isa.cpu(), &widest.inst, u32::MAX);
            samples.extend(fits.ok().map(|()| widest));
        }
        let mut sampler = self.sampler(id);
        let random = (0..RANDOM).filter_map(|_| sampler.inst(typical.isa.cpu(), id));
        samples.extend(random.map(|inst| typical.holding(inst)));
        samples
    }

    fn sampler(&self, id: FormId) -> Sampler<'d> {
        let mut sampler = Sampler::new(self.description, 1);
        sampler.favour(&[id]);
        sampler
    }
}

/// The operands whose values can change by themselves.
fn free_operands(form: &Form) -> impl Iterator<Item = usize> {
    let leads = |index| {
        form.operands
            .iter()
            .any(|it| it.follows == Some(index as u8))
    };
    (0..form.operands.len()).filter(move |&index| {
        let operand = &form.operands[index];
        !operand.fixed && operand.follows.is_none() && !leads(index)
    })
}

/// The numbers at each end of a class of immediates, before any `decode`, outermost first.
fn end_numbers(class: &Class) -> [impl Iterator<Item = i64> + use<>; 2] {
    let ((least, greatest), step) = (class.range(), 1i64 << class.scale);
    let count = 1usize.checked_shl(class.width.into()).unwrap_or(TRIES);
    [(least, step), (greatest, step.wrapping_neg())].map(|(end, step)| {
        (0..count.min(TRIES) as i64).map(move |n| end.wrapping_add(n.wrapping_mul(step)))
    })
}

impl<'s> Sample<'s> {
    /// A sample of `inst` on this one's CPU.
    pub fn holding(&self, inst: Inst) -> Self {
        Self { inst, ..*self }
    }

    /// This sample with another value for one operand, if the form takes that with no prefix.
    fn with(mut self, operand: usize, value: i64) -> Option<Self> {
        let (forms, cpu) = (self.isa.forms(), self.isa.cpu());
        self.inst.values[operand] = value;
        let field = forms.field(self.inst.form, operand);
        forms.code(cpu, field, value, 0).ok()?;
        forms.check(cpu, &self.inst, u32::MAX).ok()?;
        Some(self)
    }

    /// The value that `class` has where its field holds `number`.
    fn decoded(&self, class: &Class, number: i64) -> Option<i64> {
        let Some((decode, _)) = class.mapping else {
            return Some(number);
        };
        self.isa
            .forms()
            .compute(self.isa.cpu(), decode.program(), number)
    }

    /// The values at each end of `class`, outermost first.
    fn ends(&self, class: &Class) -> [Vec<i64>; 2] {
        if !class.is_named() {
            let decoded = |number| self.decoded(class, number);
            return end_numbers(class).map(|end| end.filter_map(decoded).collect());
        }
        let entries = class.entries.iter();
        let enabled = entries.filter(|entry| self.isa.cpu().satisfies(entry.needs));
        let values = enabled.map(|entry| i64::from(entry.value));
        let first = values.clone().take(TRIES).collect();
        [first, values.rev().take(TRIES).collect()]
    }

    /// Values of `class` that look ordinary, the best first.
    fn plain_values(&self, class: &Class, operand: usize) -> Vec<i64> {
        let values = class.entries.iter().map(|entry| i64::from(entry.value));
        match class.kind {
            // The first register is often special, and so are some forms that name it.
            ClassKind::Registers => values
                .clone()
                .skip(1)
                .take(32)
                .chain(values.take(1))
                .collect(),
            ClassKind::Enum => {
                let empty = class.value_named("");
                empty.into_iter().chain(values.take(TRIES)).collect()
            }
            ClassKind::Float if class.mapping.is_none() => {
                let bias = (1 << (class.exponent - 1)) - 1;
                vec![(bias << class.fraction) | (1 << class.fraction >> 1)]
            }
            _ => {
                let fields = [3 + operand as i64, 2, 1, 0].into_iter();
                let numbers = fields.map(|field| (field << class.scale).wrapping_add(class.bias));
                numbers.filter_map(|it| self.decoded(class, it)).collect()
            }
        }
    }

    /// The sample's source text.
    pub fn text(&self) -> String {
        self.isa.bind(self.inst).to_string()
    }

    /// The sample's source text without the hidden parts.
    pub fn brief(&self) -> String {
        let (mut inst, mut text) = (self.inst, Vec::new());
        inst.omitted = u32::MAX;
        self.isa.print(&inst, 0, Style::Source, &mut text);
        String::from_utf8_lossy(&text).into_owned()
    }

    /// The surroundings that the sample needs: a prefix, and a producer just before it.
    pub fn context(&self) -> Context {
        let (forms, inst, mut context) = (self.isa.forms(), &self.inst, Context::default());
        if let Some(index) = forms.form(inst.form).extendable()
            && forms.needs_prefix(self.isa.cpu(), inst)
        {
            let halves = forms.split(forms.field(inst.form, index), inst.values[index]);
            context.prefix = Some(halves.map_or(0, |(prefix, _)| prefix));
        }
        for (field, &value) in forms.fields(inst.form).zip(inst.values()) {
            if field.coding == Coding::Produced {
                (context.produced.0, context.distance) = (value as u16, 2);
            }
        }
        context
    }

    /// The sample's word in its [context](Self::context), or the words that it means, at address 0.
    pub fn words(&self) -> Result<Vec<Word>, EncodeError<'s>> {
        let (mut words, mut address) = (Vec::new(), 0);
        self.isa.expand(&self.inst, &mut NoSymbols, &mut |&inst| {
            let mut context = self.holding(inst).context();
            context.address = address;
            let word = self.isa.encode(&inst, &context);
            address += word.map_or(0, |word| word.len() as u64);
            words.push(word);
        })?;
        words.into_iter().collect()
    }

    /// Whether the form's operands are whole instructions, which a sample does not make.
    pub fn holds_sub_words(&self) -> bool {
        self.isa.forms().form(self.inst.form).role == Role::Container
    }
}
