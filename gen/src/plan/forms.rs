//! Forms, fields and classes.

use isagen_runtime::tables::form::{
    Class, ClassKind, Coding, Constraints, Entry, Extension, Field, Form, Segment, span_alignment,
};
use isagen_runtime::tables::{form, program::Node};
use isagen_runtime::{Condition, Le16, Le32, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Description;
use super::row::rows;
use super::view::view;
use crate::model::expression::ExprId;
use crate::model::pool::{Distinct, Runs};
use crate::model::{self, Model, Operand};

view!(form::FormTables {
    stamp: u32,
    big_endian: bool,
    cell: form::Cell,
    prefix_shift: u8,
    prefix_width: u8,
    forms: Vec<Form>,
    constraints: Vec<Constraints>,
    operands: Vec<Le32>,
    fields: Vec<Field>,
    segments: Vec<Segment>,
    classes: Vec<Class>,
    entries: Vec<Entry>,
    lookup: Vec<Le16>,
    nodes: Vec<Node>,
});

rows! {
    form::Form { operands, count, width, needs, constraints, space, extended, role } with {
        fn note(&self, index: usize, model: &Model) -> Option<String> {
            Some(model.forms[index].name.clone())
        }
    };
    form::Cell { bits };
    form::Role[Ordinary, Prefix, Prefixed, Container];
    form::Constraints { constraint, checks };
    form::Field { segments, more, more_count, sign, certain, holes, bias, default, span, class,
        kind, coding, access, varies };
    form::Segment { mask, rotate, high };
    form::ClassKind[Registers, Enum, Integer, Relative, Address, Float, SubWord];
    form::Coding[Linear, Sparse, Fixed, Listed, Computed, Distance, Produced];
    form::Access[In, Out, InOut];
    form::Class { kind, min, max, scale, size, fraction, align, wraps, known, extension, constraint,
        decode, encode, entries, by_code, by_value } with {
        fn note(&self, index: usize, model: &Model) -> Option<String> {
            Some(model.classes[index].name.clone())
        }
    };
    form::Extension[Never, Optional, Always];
    form::Entry { code, value, needs, constant };
}

/// Builds the view.
pub fn build(Description { model, .. }: &Description) -> Data {
    let (mut entries, mut lookup) = (Vec::new(), Runs::default());
    let class = |it| class(model, it, &mut entries, &mut lookup);
    let classes = model.classes.values().map(class).collect();
    let mut codes = Vec::from_iter(model.classes.values().map(|it| Codes::of(model, it)));
    let (mut operands, mut segments) = (Runs::default(), Runs::default());
    let mut fields = Distinct::default();
    let mut constraints = Distinct::from_iter([Constraints::default()]);
    let forms = model.forms.iter().map(|form| {
        let mut checks = model.expressions.reads(form.constraint).operands;
        let ids = operands.add(form.operands.iter().enumerate().map(|(index, operand)| {
            let codes = &mut codes[operand.class.index()];
            let (field, has_gaps) = field(model, operand, codes, &mut segments);
            checks |= u32::from(has_gaps) << index;
            // The name is part of the key, so that each field has one for `InfoTables`.
            (fields.insert_full((field, operand.name.as_str())).0 as u32).to_le_bytes()
        }));
        let constraint = form.constraint.program();
        let (row, _) = constraints.insert_full(Constraints { constraint, checks });
        Form {
            operands: [0, 8, 16].map(|shift| (ids.0 >> shift) as u8),
            count: form.operands.len() as u8,
            width: form.encoding.map_or(0, |encoding| encoding.width),
            needs: form.needs,
            constraints: row as u16,
            space: form.space,
            extended: form.extended.unwrap_or(Form::NO_OPERAND),
            role: form.role,
        }
    });
    Data {
        stamp: stamp(model),
        big_endian: model.settings.big_endian,
        cell: model.settings.cell,
        prefix_shift: model.settings.prefix_shift,
        prefix_width: model.settings.prefix_width.max(1),
        forms: forms.collect(),
        constraints: constraints.into_iter().collect(),
        operands: operands.rows,
        fields: fields.into_iter().map(|(field, _)| field).collect(),
        segments: segments.rows,
        classes,
        entries,
        lookup: lookup.rows,
        nodes: super::programs::pack(&model.expressions),
    }
}

/// An FNV-1a hash of the names that an `Inst`'s numbers stand for. It is the same on every host,
/// so that generated files are too.
fn stamp(model: &Model) -> u32 {
    let forms = model.forms.iter().flat_map(|form| {
        let operands = form.operands.iter().map(|it| &it.name);
        operands.chain([&form.name])
    });
    let registers = model.registers.iter().map(|it| &it.name);
    let names = forms.chain(registers).chain([&model.settings.name]);
    let bytes = names.flat_map(|name| name.bytes().chain([0]));
    let step = |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    bytes.fold(0x811c_9dc5, step).max(1)
}

/// How a class's entries lie among the codes.
struct Codes {
    /// What is added to the first code to give its value.
    bias: i64,
    /// Whether `bias` is the same for all codes.
    is_linear: bool,
    /// How many codes have an entry on every CPU.
    count: usize,
    /// For each code, whether the code and its sum with `bias` stand for one another on every CPU.
    sure: Vec<bool>,
    /// The codes of constant registers, which end no span.
    constant: FxHashSet<u64>,
    /// The results of [`Self::certain`] so far.
    known: FxHashMap<(u32, u32), (u64, u64)>,
}

impl Codes {
    fn of(model: &Model, class: &model::Class) -> Self {
        let bias_of = |it: &model::Entry| i64::from(it.value) - i64::from(it.code);
        let bias = class.entries.first().map_or(0, bias_of);
        let (mut sure, mut count, mut values) = (Vec::new(), 0, FxHashSet::default());
        for alike in class.entries.chunk_by(|a, b| a.code == b.code) {
            let is_plain = alike[0].needs == Condition::ALWAYS && bias_of(&alike[0]) == bias;
            sure.resize(alike[0].code.into(), false);
            sure.push(is_plain && !values.contains(&alike[0].value));
            values.extend(alike.iter().map(|it| it.value));
            count += usize::from(alike.iter().any(|it| it.needs == Condition::ALWAYS));
        }
        let constant = class
            .entries
            .iter()
            .filter(|it| is_constant(model, class, it));
        Self {
            bias,
            constant: constant.map(|it| it.code.into()).collect(),
            is_linear: class.entries.iter().all(|it| bias_of(it) == bias),
            count,
            sure,
            known: FxHashMap::default(),
        }
    }

    /// [`Field::certain`] and [`Field::holes`] for `width` bits that start `span` registers.
    fn certain(&mut self, width: u32, span: u32) -> (u64, u64) {
        let is_sure = |code: u64| self.sure.get(code as usize) == Some(&true);
        let starts = |code: u64| {
            let last = code + u64::from(span.max(1)) - 1;
            code.is_multiple_of(span_alignment(span).into())
                && is_sure(code)
                && is_sure(last)
                && (last == code || !self.constant.contains(&last))
        };
        let within = |width: u32| {
            // The 64 codes after the last entry are holes that stand for all later ones.
            let codes = (0..1 << width).take(self.sure.len() + 64);
            let (all, holes) = ((1 << width) - 1, codes.filter(|&it| !starts(it)));
            (all, holes.fold(0, |holes, code| holes | 1 << (code % 64)))
        };
        let best = || match within(width.min(16)) {
            (_, u64::MAX) => within(width.min(6)),
            whole => whole,
        };
        *self.known.entry((width, span)).or_insert_with(best)
    }
}

fn is_constant(model: &Model, class: &model::Class, entry: &model::Entry) -> bool {
    let register = || &model.registers[usize::from(entry.value)];
    class.kind == ClassKind::Registers && register().constant.is_some()
}

/// The segments that gather `bits` into a field whose lowest bit has the weight `1 << scale`.
fn segments(bits: &[u8], scale: u8) -> Vec<Segment> {
    let mut segments = Vec::<Segment>::new();
    for (&bit, weight) in bits.iter().zip(scale..) {
        let (rotate, high, mask) = (bit.wrapping_sub(weight) % 64, bit >= 64, 1 << weight);
        let is_alike = |it: &&mut Segment| (it.rotate, it.high) == (rotate, high);
        match segments.iter_mut().find(is_alike) {
            Some(segment) => segment.mask |= mask,
            None => segments.push(Segment { mask, rotate, high }),
        }
    }
    segments
}

/// The field of `operand`, and whether some of its bit patterns are no value of its class.
fn field(
    model: &Model,
    operand: &Operand,
    codes: &mut Codes,
    pool: &mut Runs<Segment>,
) -> (Field, bool) {
    let class = model.class(operand.class);
    let width = operand.bits.len().max(class.width.into()) as u32;
    let has_gaps = match class.is_named() {
        true => !class.produced && 1usize.unbounded_shl(width) != codes.count,
        false => class.constraint != ExprId::TRUE || class.mapping.is_some(),
    };
    let coding = match class.kind {
        _ if operand.fixed => Coding::Fixed,
        _ if class.produced => Coding::Produced,
        _ if class.is_named() && !codes.is_linear => Coding::Listed,
        _ if class.mapping.is_some() => Coding::Computed,
        ClassKind::Address => Coding::Distance,
        _ if has_gaps => Coding::Sparse,
        _ => Coding::Linear,
    };
    let span = model.expressions.literal(operand.span);
    let all = u64::MAX.unbounded_shr(64 - width.min(64));
    let (bias, (certain, holes)) = match coding {
        Coding::Fixed => (operand.default.unwrap_or(0), (0, 0)),
        Coding::Produced => (0, (0, u64::MAX)),
        _ if class.is_named() => {
            let span = span.unwrap_or(1).clamp(0, u16::MAX.into());
            (codes.bias, codes.certain(width, span as u32))
        }
        Coding::Linear => (class.bias, (all << class.scale, 0)),
        _ => (class.bias, (0, u64::MAX)),
    };
    let segments = segments(&operand.bits, class.scale);
    let more = pool.add(segments.iter().skip(2).copied());
    let field = Field {
        certain,
        holes,
        segments: [0, 1].map(|index| segments.get(index).copied().unwrap_or_default()),
        more: more.0,
        more_count: more.1 as u8,
        varies: span.is_none(),
        sign: match class.signed && !operand.fixed {
            true => 1 << (class.width + class.scale - 1),
            false => 0,
        },
        bias,
        default: operand.default.unwrap_or(0),
        span: operand.span.program(),
        class: operand.class,
        kind: class.kind,
        coding,
        access: operand.access,
    };
    (field, has_gaps && !operand.fixed)
}

fn class(
    model: &Model,
    class: &model::Class,
    entries: &mut Vec<Entry>,
    lookup: &mut Runs<Le16>,
) -> Class {
    let (min, max) = class.range();
    let mut index = |place: &dyn Fn(&model::Entry) -> usize| {
        let len = class.entries.iter().map(|it| place(it) + 1).max();
        let mut firsts = vec![[0; 2]; len.unwrap_or(0)];
        for (position, entry) in class.entries.iter().enumerate().rev() {
            firsts[place(entry)] = (position as u16 + 1).to_le_bytes();
        }
        lookup.add(firsts)
    };
    let by_code = index(&|entry| entry.code.into());
    let by_value = match class.is_named() {
        true => index(&|entry| usize::from(entry.value) - min as usize),
        false => Span(0, 0),
    };
    let own = Span(entries.len() as u32, class.entries.len() as u32);
    entries.extend(class.entries.iter().map(|it| Entry {
        code: it.code,
        value: it.value,
        needs: it.needs,
        constant: is_constant(model, class, it),
    }));
    let extends = class.extension != Extension::Never;
    let (decode, encode) = class.mapping.unwrap_or((ExprId::TRUE, ExprId::TRUE));
    Class {
        kind: class.kind,
        min,
        max,
        scale: class.scale,
        size: match class.kind {
            ClassKind::Float => class.exponent,
            ClassKind::SubWord => class.space.0,
            _ if extends => model.settings.prefix_width,
            _ => class.width + class.scale,
        },
        fraction: class.fraction,
        align: class.align,
        wraps: class.wraps || extends,
        known: class.known,
        extension: class.extension,
        constraint: class.constraint.program(),
        decode: decode.program(),
        encode: encode.program(),
        entries: own,
        by_code,
        by_value,
    }
}
