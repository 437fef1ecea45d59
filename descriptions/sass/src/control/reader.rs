//! The registers that a word reads and writes, taken straight from its bits.
//!
//! Whole libraries pass through here, so what a form's operands are is worked out once, as a [`Shape`].

use std::ops::Range;

use isagen_runtime::tables::form::{Access, ClassKind, Field};
use isagen_runtime::tables::program::{Node, Op};
use isagen_runtime::{
    AttributeId, ClassId, Context, Decoded, Flow, FormId, Inst, Isa, Register, set_bits,
};

use super::fields::Layout;
use super::timing::{Attributes, Timing};
use crate::{WORD, roles};

/// The role of each register file's class, and the slot of its first register. The gaps leave room for spans.
const FILES: [(&str, u16); 4] = [
    ("classes.general", 0),
    ("classes.uniform", UNIFORM),
    ("classes.predicates", PREDICATES),
    ("classes.uniform_predicates", 776),
];
const UNIFORM: u16 = 384;
const PREDICATES: u16 = 768;
const NO_SLOT: u16 = u16::MAX;
/// No span reaches this slot.
pub const SLOTS: usize = 1024;
const LONGEST_SPAN: u32 = 128;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    #[default]
    Guard,
    Source,
    Result,
}

/// Consecutive registers that an instruction reads or writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Use {
    pub first: u16,
    pub count: u8,
    pub role: Role,
}

impl Use {
    #[inline]
    pub fn slots(self) -> Range<usize> {
        self.first.into()..usize::from(self.first) + usize::from(self.count)
    }

    /// Gives `visit` each slot. Most uses have one, which costs no loop.
    #[inline(always)]
    pub fn each(self, mut visit: impl FnMut(usize)) {
        visit(self.first.into());
        if self.count > 1 {
            self.slots().skip(1).for_each(visit);
        }
    }

    #[inline]
    pub fn overlaps(self, other: Self) -> bool {
        let (mine, theirs) = (self.slots(), other.slots());
        mine.start < theirs.end && theirs.start < mine.end
    }

    #[inline]
    pub fn writes(self) -> bool {
        self.role == Role::Result
    }

    /// Whether they are a thread's own registers of 32 bits.
    #[inline]
    pub fn is_general(self) -> bool {
        self.first < UNIFORM
    }

    #[inline]
    pub fn is_predicate(self) -> bool {
        self.first >= PREDICATES
    }
}

/// A register operand whose bits are adjacent, in one half of the word.
#[derive(Clone, Copy)]
struct RegisterField {
    /// The position of the operand's class in [`Reader::slots`].
    slots: u16,
    is_high: bool,
    shift: u8,
    mask: u8,
    count: u8,
    role: Role,
}

/// A register that is no plain [`RegisterField`]. These are rare.
enum Other<'t> {
    Split(&'t Field, RegisterField),
    /// A register that the instruction does not name, and the mask operand that says whether it is used.
    Implicit(Use, Option<&'t Field>),
}

/// What is the same for all words of a form that have the same spans.
pub struct Shape<'t> {
    pub form: FormId,
    pub timing: Timing,
    /// The bits of its reuse flags, and of the hint that stands in their place.
    pub reuse: u128,
    pub hint: u128,
    /// Whether some of its words do not go on to the next.
    pub may_branch: bool,
    /// The register operands, sources before results.
    places: Vec<RegisterField>,
    others: Vec<Other<'t>>,
    /// The bits that decide the spans, what they hold here, and the form's next shape.
    deciding: u128,
    decided: u128,
    next: u32,
}

/// Reads the words of one CPU.
pub struct Reader<'t> {
    pub isa: Isa<'t>,
    pub layout: Layout,
    attributes: Attributes,
    exits: Option<AttributeId>,
    files: [Option<ClassId>; FILES.len()],
    /// For each form, 1 + the position of its latest shape, or 0.
    latest: Vec<u32>,
    pub shapes: Vec<Shape<'t>>,
    /// For each of `classes`, the slots of its 256 codes.
    slots: Vec<[u16; 256]>,
    classes: Vec<ClassId>,
}

/// The words of `code`.
pub fn words(code: &[u8]) -> impl ExactSizeIterator<Item = u128> {
    code.as_chunks::<WORD>()
        .0
        .iter()
        .map(|it| u128::from_le_bytes(*it))
}

/// A bit for each operand that the expression at `node` reads.
fn operands_read(nodes: &[Node], node: u32) -> u32 {
    match nodes[node as usize] {
        Node(Op::Constant | Op::Feature | Op::Parameter | Op::Body, ..) => 0,
        Node(Op::Operand | Op::Symbolic | Op::Compare, operand, _) => 1 << (operand & 31),
        Node(Op::TrailingZeros | Op::LeadingZeros | Op::CountOnes, a, _) => operands_read(nodes, a),
        Node(_, a, b) => operands_read(nodes, a) | operands_read(nodes, b),
    }
}

impl<'t> Reader<'t> {
    pub fn new(isa: Isa<'t>) -> Self {
        Self {
            isa,
            layout: Layout::new(&isa),
            attributes: Attributes::new(&isa),
            exits: roles::attribute(&isa, "attributes.exits"),
            files: FILES.map(|(key, _)| roles::classes(&isa, key).next()),
            latest: vec![0; isa.forms().forms.len()],
            shapes: Vec::new(),
            slots: Vec::new(),
            classes: Vec::new(),
        }
    }

    #[inline]
    pub fn form(&self, word: u128) -> Option<FormId> {
        let decoded = self
            .isa
            .decode_word(&word.to_le_bytes(), &Context::default());
        decoded.map(|it| it.form)
    }

    /// All the operands of the word with this index.
    pub fn inst(&self, form: FormId, bits: u128, index: usize) -> Inst {
        let decoded = Decoded {
            bits,
            context: Context::at((index * WORD) as u64),
            form,
            len: WORD as u8,
            offset: 0,
        };
        self.isa.bind(decoded).to_inst()
    }

    /// Where execution goes after the word with this index, and the index of its target if it names one.
    pub fn flow(&self, form: FormId, word: u128, index: usize) -> (Flow, Option<usize>) {
        let inst = self.inst(form, word, index);
        let (flow, target) = (self.isa.flow(&inst), self.isa.branch_target(&inst, 0));
        // The threads that take a guarded exit go nowhere.
        if flow == Flow::Branch
            && self
                .exits
                .is_some_and(|it| self.isa.attribute(&inst, it) != 0)
        {
            return (Flow::Next, None);
        }
        let target = target.filter(|it| it % WORD as u64 == 0);
        let target = target.and_then(|it| usize::try_from(it / WORD as u64).ok());
        let goes = matches!(flow, Flow::Jump | Flow::Branch | Flow::Call);
        (flow, target.filter(|_| goes))
    }

    /// The position in `shapes` of the shape of `word`, which is a `form`.
    #[inline]
    pub fn shape(&mut self, form: FormId, word: u128) -> usize {
        let known = self.known_shape(form, word);
        known.unwrap_or_else(|| self.add_shape(form, word))
    }

    /// [`Self::shape`], if a word of that shape has been seen.
    #[inline]
    pub fn known_shape(&self, form: FormId, word: u128) -> Option<usize> {
        let mut link = self.latest[form.index()];
        loop {
            let position = (link as usize).checked_sub(1)?;
            let shape = &self.shapes[position];
            if word & shape.deciding == shape.decided {
                return Some(position);
            }
            link = shape.next;
        }
    }

    /// Gives `visit` the registers of `word`, but for the constant ones.
    #[inline(always)]
    pub fn uses(&self, shape: &Shape, word: u128, mut visit: impl FnMut(Use)) {
        let halves = [word as u64, (word >> 64) as u64];
        for &place in &shape.places {
            let own = self.place(place, halves[usize::from(place.is_high)] >> place.shift);
            if own.first != NO_SLOT {
                visit(own);
            }
        }
        if !shape.others.is_empty() {
            self.other_uses(shape, word, &mut visit);
        }
    }

    #[cold]
    fn other_uses(&self, shape: &Shape, word: u128, visit: &mut dyn FnMut(Use)) {
        let forms = self.isa.forms();
        let all = shape.others.iter().filter_map(|other| match *other {
            Other::Split(field, place) => Some(self.place(place, forms.take(field, word))),
            Other::Implicit(own, picks) => {
                let picked = picks.map_or(u64::MAX, |it| forms.take(it, word));
                (picked >> (own.first % 8) & 1 == 1).then_some(own)
            }
        });
        all.filter(|it| it.first != NO_SLOT).for_each(visit);
    }

    #[inline(always)]
    fn place(
        &self,
        RegisterField {
            slots,
            mask,
            count,
            role,
            ..
        }: RegisterField,
        code: u64,
    ) -> Use {
        let first = self.slots[usize::from(slots)][usize::from(code as u8 & mask)];
        Use { first, count, role }
    }

    /// The register in `slot`.
    pub fn register(&self, slot: usize) -> Option<Register> {
        let file = FILES.iter().rposition(|it| usize::from(it.1) <= slot)?;
        let forms = self.isa.forms();
        let (class, code) = (
            &forms.classes[self.files[file]?.index()],
            slot as u16 - FILES[file].1,
        );
        let entry = forms.entry_with_code(self.isa.cpu(), class, code.into())?;
        Some(Register(forms.entries[entry].value))
    }

    fn slot(&self, register: u16) -> Option<u16> {
        let forms = self.isa.forms();
        self.files
            .iter()
            .zip(FILES)
            .find_map(|(class, (_, first))| {
                let class = &forms.classes[(*class)?.index()];
                let entry = forms.entries
                    [forms.entry_with_value(self.isa.cpu(), class, register.into())?];
                (!entry.constant).then_some(first + entry.code % 256)
            })
    }

    fn slots_of(&mut self, class: ClassId) -> usize {
        if let Some(known) = self.classes.iter().position(|&it| it == class) {
            return known;
        }
        let (forms, cpu) = (self.isa.forms(), self.isa.cpu());
        let slots = std::array::from_fn(|code| {
            let entry = forms.entry_with_code(cpu, &forms.classes[class.index()], code as i64);
            entry
                .and_then(|it| self.slot(forms.entries[it].value))
                .unwrap_or(NO_SLOT)
        });
        self.slots.push(slots);
        self.classes.push(class);
        self.classes.len() - 1
    }

    #[cold]
    fn add_shape(&mut self, form: FormId, word: u128) -> usize {
        let (isa, inst) = (self.isa, self.inst(form, word, 0));
        let (forms, info) = (isa.forms(), isa.info());
        let (mut places, mut others) = (Vec::<RegisterField>::new(), Vec::new());
        let (mut deciding, mut reuse, mut hint) = (0, 0, 0);
        let guard = roles::operand(&isa, form, "operands.guard");
        for (index, field) in forms.fields(form).enumerate() {
            if field.kind != ClassKind::Registers {
                let has_role = |key| roles::classes(&isa, key).any(|it| it == field.class);
                if has_role("classes.reuse") {
                    reuse |= forms.place(field, u64::MAX);
                } else if has_role("classes.hint") {
                    hint = forms.place(field, u64::MAX);
                }
                continue;
            }
            for operand in set_bits(operands_read(forms.nodes, field.span.0)) {
                deciding |= forms.place(forms.field(form, operand), u64::MAX);
            }
            let uses: &[Role] = match field.access {
                Access::In if guard == Some(index) => &[Role::Guard],
                Access::In => &[Role::Source],
                Access::Out => &[Role::Result],
                Access::InOut => &[Role::Source, Role::Result],
            };
            let (all, shift) = (
                forms.take(field, u128::MAX),
                forms.place(field, 1).trailing_zeros() % 128,
            );
            let is_plain = forms.place(field, all) == u128::from(all) << shift
                && all.leading_zeros() >= shift % 64;
            for &role in uses {
                let place = RegisterField {
                    slots: self.slots_of(field.class) as u16,
                    is_high: shift >= 64,
                    shift: (shift % 64) as u8,
                    mask: all as u8,
                    count: forms.span(isa.cpu(), &inst, field).min(LONGEST_SPAN) as u8,
                    role,
                };
                match is_plain {
                    true => places.push(place),
                    false => others.push(Other::Split(field, place)),
                }
            }
        }
        places.sort_by_key(|it| it.role);
        let picks = roles::operand(&isa, form, "operands.predicate_mask");
        let picks = picks
            .map(|it| forms.field(form, it))
            .filter(|it| it.kind == ClassKind::Integer);
        let reads = info.implicit_reads(form).map(|it| (it, Role::Source));
        let implicit = reads.chain(info.implicit_writes(form).map(|it| (it, Role::Result)));
        others.extend(implicit.filter_map(|(register, role)| {
            let first = self.slot(register.0)?;
            Some(Other::Implicit(
                Use {
                    first,
                    count: 1,
                    role,
                },
                picks,
            ))
        }));
        let flow = info.attribute_program(form, AttributeId::FLOW);
        let shape = Shape {
            form,
            timing: self.attributes.timing(&isa, &inst),
            reuse,
            hint,
            may_branch: operands_read(forms.nodes, flow.0) != 0 || isa.flow(&inst) != Flow::Next,
            places,
            others,
            deciding,
            decided: word & deciding,
            next: self.latest[form.index()],
        };
        self.shapes.push(shape);
        self.latest[form.index()] = self.shapes.len() as u32;
        self.shapes.len() - 1
    }
}
