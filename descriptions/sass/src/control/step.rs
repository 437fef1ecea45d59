//! The registers that a word reads and writes, taken straight from its bits.
//!
//! Whole libraries pass through here, so what a form's operands are is worked out once, as a [`Shape`].

use std::ops::Range;

use isagen_runtime::form::{Access, ClassKind, Field};
use isagen_runtime::program::{Node, Op};
use isagen_runtime::{
    AttributeId, ClassId, Context, Decoded, Flow, FormId, Inst, Isa, Register, set_bits,
};

use super::timing::{Attributes, Timing};
use crate::{WORD, operand};

/// Each register file's class, and the slot of its first register. The gaps leave room for spans.
const FILES: [(&str, u16); 4] = [("R", 0), ("UR", UNIFORM), ("P", PREDICATES), ("UP", 776)];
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

/// A register operand.
struct Place<'t> {
    field: &'t Field,
    /// Where its class's codes start in the reader's `slots`.
    slots: usize,
    count: u8,
    role: Role,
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
    places: Vec<Place<'t>>,
    /// The registers that it does not name, and the mask that picks among them.
    implicit: Vec<Use>,
    picks: Option<&'t Field>,
    /// The bits that decide the spans, what they hold here, and the form's next shape.
    deciding: u128,
    decided: u128,
    next: u32,
}

/// Reads the words of one CPU.
pub struct Reader<'t> {
    pub isa: Isa<'t>,
    attributes: Attributes,
    files: [Option<ClassId>; FILES.len()],
    /// For each form, 1 + the position of its latest shape, or 0.
    latest: Vec<u32>,
    pub shapes: Vec<Shape<'t>>,
    /// For each of `classes`, the slots of its 256 codes.
    slots: Vec<u16>,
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
            attributes: Attributes::new(&isa),
            files: FILES.map(|(name, _)| isa.info().class(name)),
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
        let target = target.filter(|it| it % WORD as u64 == 0);
        let target = target.and_then(|it| usize::try_from(it / WORD as u64).ok());
        let goes = matches!(flow, Flow::Jump | Flow::Branch | Flow::Call);
        (flow, target.filter(|_| goes))
    }

    /// The position in `shapes` of the shape of `word`, which is a `form`.
    #[inline]
    pub fn shape(&mut self, form: FormId, word: u128) -> usize {
        let mut link = self.latest[form.index()];
        while let Some(position) = (link as usize).checked_sub(1) {
            let shape = &self.shapes[position];
            if word & shape.deciding == shape.decided {
                return position;
            }
            link = shape.next;
        }
        self.add_shape(form, word)
    }

    /// Appends the registers of `word`, but for the constant ones.
    #[inline]
    pub fn uses(&self, shape: &Shape, word: u128, uses: &mut Vec<Use>) {
        let forms = self.isa.forms();
        for &Place {
            field,
            slots,
            count,
            role,
        } in &shape.places
        {
            let first = self.slots[slots + (forms.take(field, word) & 255) as usize];
            if first != NO_SLOT {
                uses.push(Use { first, count, role });
            }
        }
        if !shape.implicit.is_empty() {
            let picked = shape.picks.map_or(u64::MAX, |it| forms.take(it, word));
            let implicit = shape.implicit.iter();
            uses.extend(implicit.filter(|it| picked >> (it.first % 8) & 1 == 1));
        }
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
        let known = self.classes.iter().position(|&it| it == class);
        if known.is_none() {
            let forms = self.isa.forms();
            for code in 0..256 {
                let entry =
                    forms.entry_with_code(self.isa.cpu(), &forms.classes[class.index()], code);
                let slot = entry.and_then(|it| self.slot(forms.entries[it].value));
                self.slots.push(slot.unwrap_or(NO_SLOT));
            }
            self.classes.push(class);
        }
        256 * known.unwrap_or(self.classes.len() - 1)
    }

    #[cold]
    fn add_shape(&mut self, form: FormId, word: u128) -> usize {
        let (isa, inst) = (self.isa, self.inst(form, word, 0));
        let (forms, info) = (isa.forms(), isa.info());
        let (mut places, mut deciding, mut reuse, mut hint) = (Vec::new(), 0, 0, 0);
        for (field, name) in forms.fields(form).zip(isa.operand_names(form)) {
            if field.kind != ClassKind::Registers {
                let class = info.class_names[field.class.index()].text(info.text);
                if class.starts_with("Reused") {
                    reuse |= forms.place(field, u64::MAX);
                } else if class == "Hint" {
                    hint = forms.place(field, u64::MAX);
                }
                continue;
            }
            for operand in set_bits(operands_read(forms.nodes, field.span.0)) {
                deciding |= forms.place(forms.field(form, operand), u64::MAX);
            }
            let roles: &[Role] = match field.access {
                Access::In if name == "guard" => &[Role::Guard],
                Access::In => &[Role::Source],
                Access::Out => &[Role::Result],
                Access::InOut => &[Role::Source, Role::Result],
            };
            let slots = self.slots_of(field.class);
            let count = forms.span(isa.cpu(), &inst, field).min(LONGEST_SPAN) as u8;
            places.extend(roles.iter().map(|&role| Place {
                field,
                slots,
                count,
                role,
            }));
        }
        let reads = info.implicit_reads(form).map(|it| (it, Role::Source));
        let implicit = reads.chain(info.implicit_writes(form).map(|it| (it, Role::Result)));
        let implicit = implicit.filter_map(|(register, role)| {
            let first = self.slot(register.0)?;
            Some(Use {
                first,
                count: 1,
                role,
            })
        });
        let picks = ["value", "mask"]
            .iter()
            .find_map(|name| operand(&isa, form, name));
        let flow = info.attribute_program(form, AttributeId::FLOW);
        let shape = Shape {
            form,
            timing: self.attributes.timing(&isa, &inst),
            reuse,
            hint,
            may_branch: operands_read(forms.nodes, flow.0) != 0 || isa.flow(&inst) != Flow::Next,
            places,
            implicit: implicit.collect(),
            picks: (picks.map(|it| forms.field(form, it)))
                .filter(|it| it.kind == ClassKind::Integer),
            deciding,
            decided: word & deciding,
            next: self.latest[form.index()],
        };
        self.shapes.push(shape);
        self.latest[form.index()] = self.shapes.len() as u32;
        self.shapes.len() - 1
    }
}
