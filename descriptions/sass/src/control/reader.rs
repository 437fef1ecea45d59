//! The registers that a word reads and writes, taken straight from its bits.
//!
//! Whole libraries pass through here, so what a form's operands are is worked out once, as a
//! [`Shape`]. The registers of all four files are numbered together, and such a number is a *slot*.

use std::cell::Cell;
use std::ops::Range;

use isagen_runtime::tables::form::{Access, ClassKind, Field};
use isagen_runtime::tables::program::{Halt, Inputs, Program, evaluate_resolved};
use isagen_runtime::{AttributeId, ClassId, Context, Decoded, Flow, FormId, Inst, Isa, Register};

use super::fields::Layout;
use super::timing::Timing;
use crate::{WORD, roles};

/// The role of each register file's class, and the slot of its first register. The gaps leave room
/// for spans.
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

/// What an instruction uses a register as.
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
    /// The slot of the first register.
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

    /// Whether the registers are a thread's own, of 32 bits.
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
enum RareRegister<'t> {
    /// An operand whose bits are not adjacent.
    Split(&'t Field, RegisterField),
    /// A register that the instruction does not name, and the mask operand that says whether it is
    /// used.
    Implicit(Use, Option<&'t Field>),
}

/// What is the same for all words of a form that have the same spans and attributes.
#[cfg_attr(
    not(feature = "asm"),
    expect(dead_code, reason = "only cubins need some attributes")
)]
pub struct Shape<'t> {
    pub form: FormId,
    pub timing: Timing,
    /// The bits of the reuse flags.
    pub reuse: u128,
    /// The bits of the hint that stands in the place of reuse flags.
    pub hint: u128,
    /// Whether some of the words do not go on to the next.
    pub may_branch: bool,
    // These four are the attributes of their names.
    pub exits: bool,
    pub synchronizes: bool,
    pub reallocates: bool,
    pub reads_block_z: bool,
    /// The register operands, sources before results.
    fields: Vec<RegisterField>,
    others: Vec<RareRegister<'t>>,
    /// The bits of the operands that the spans and the attributes depend on.
    deciding: u128,
    /// What the words have in the `deciding` bits.
    decided: u128,
    /// 1 + the position of the form's shape before this one, or 0.
    next: u32,
}

/// Reads the words of one CPU.
pub struct Reader<'t> {
    pub isa: Isa<'t>,
    pub layout: Layout,
    /// Each attribute with its role.
    attributes: Vec<(&'t str, AttributeId)>,
    /// The classes of reuse flags, and those of hints.
    flag_classes: [Vec<ClassId>; 2],
    /// The class of each of [`FILES`].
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
    let (words, _) = code.as_chunks::<WORD>();
    words.iter().map(|it| u128::from_le_bytes(*it))
}

/// The bits of the operands that `program` reads when it runs on `inst`. It has the same value for
/// every word of that form which has the same contents there.
fn bits_read(isa: &Isa, inst: &Inst, program: Program) -> u128 {
    let (forms, inputs) = (isa.forms(), Inputs::of(isa.cpu(), inst));
    // The evaluator stops when it needs an operand that is marked as a symbol.
    let reads_any = |symbolic| {
        let inputs = Inputs { symbolic, ..inputs };
        evaluate_resolved(forms.nodes, program, inputs, 0) == Err(Halt::Unknown)
    };
    if !reads_any(u32::MAX) {
        return 0;
    }
    let read = (0..)
        .zip(forms.fields(inst.form))
        .filter(|it| reads_any(1 << it.0));
    read.fold(0, |bits, (_, field)| bits | forms.place(field, u64::MAX))
}

impl<'t> Reader<'t> {
    pub fn new(isa: Isa<'t>) -> Self {
        Self {
            isa,
            layout: Layout::new(&isa),
            attributes: roles::attributes(&isa),
            flag_classes: ["classes.reuse", "classes.hint"]
                .map(|key| roles::classes(&isa, key).collect()),
            files: FILES.map(|(key, _)| roles::classes(&isa, key).next()),
            latest: vec![0; isa.forms().forms.len()],
            shapes: Vec::new(),
            slots: Vec::new(),
            classes: Vec::new(),
        }
    }

    #[inline]
    pub fn form(&self, word: u128) -> Option<FormId> {
        let (bytes, context) = (word.to_le_bytes(), Context::default());
        self.isa.decode_word(&bytes, &context).map(|it| it.form)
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

    /// Where execution goes after the word with this index, and the index of its target if it names
    /// one.
    pub fn flow(&self, shape: &Shape, word: u128, index: usize) -> (Flow, Option<usize>) {
        let inst = self.inst(shape.form, word, index);
        let (flow, target) = (self.isa.flow(&inst), self.isa.branch_target(&inst, 0));
        // The threads that take a guarded exit go nowhere.
        if flow == Flow::Branch && shape.exits {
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
        for &field in &shape.fields {
            let own = self.use_of(field, halves[usize::from(field.is_high)] >> field.shift);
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
            RareRegister::Split(bits, field) => Some(self.use_of(field, forms.take(bits, word))),
            RareRegister::Implicit(own, picks) => {
                let picked = picks.map_or(u64::MAX, |it| forms.take(it, word));
                (picked >> (own.first % 8) & 1 == 1).then_some(own)
            }
        });
        all.filter(|it| it.first != NO_SLOT).for_each(visit);
    }

    /// The registers that `field` names if it holds `code`.
    #[inline(always)]
    fn use_of(&self, field: RegisterField, code: u64) -> Use {
        Use {
            first: self.slots[usize::from(field.slots)][usize::from(code as u8 & field.mask)],
            count: field.count,
            role: field.role,
        }
    }

    /// The register in `slot`.
    pub fn register(&self, slot: usize) -> Option<Register> {
        let file = FILES.iter().rposition(|it| usize::from(it.1) <= slot)?;
        let forms = self.isa.forms();
        let class = &forms.classes[self.files[file]?.index()];
        let code = slot as u16 - FILES[file].1;
        let entry = forms.entry_with_code(self.isa.cpu(), class, code.into())?;
        Some(Register(forms.entries[entry].value))
    }

    /// The slot of `register`, unless it is constant.
    fn slot(&self, register: u16) -> Option<u16> {
        let (forms, mut files) = (self.isa.forms(), self.files.iter().zip(FILES));
        files.find_map(|(class, (_, first))| {
            let class = &forms.classes[(*class)?.index()];
            let entry = forms.entry_with_value(self.isa.cpu(), class, register.into())?;
            (!forms.entries[entry].constant).then_some(first + forms.entries[entry].code % 256)
        })
    }

    /// The position in `slots` of the table for `class`, which is added if need be.
    fn slots_of(&mut self, class: ClassId) -> usize {
        if let Some(known) = self.classes.iter().position(|&it| it == class) {
            return known;
        }
        let (forms, cpu) = (self.isa.forms(), self.isa.cpu());
        let slots = std::array::from_fn(|code| {
            let entry = forms.entry_with_code(cpu, &forms.classes[class.index()], code as i64);
            let slot = entry.and_then(|it| self.slot(forms.entries[it].value));
            slot.unwrap_or(NO_SLOT)
        });
        self.slots.push(slots);
        self.classes.push(class);
        self.classes.len() - 1
    }

    /// The register operands of `inst` whose bits are adjacent, and all its other registers.
    fn registers_of(&mut self, inst: &Inst) -> (Vec<RegisterField>, Vec<RareRegister<'t>>) {
        let (isa, form) = (self.isa, inst.form);
        let (forms, info) = (isa.forms(), isa.info());
        let (mut plain, mut others) = (Vec::<RegisterField>::new(), Vec::new());
        let guard = roles::operand(&isa, form, "operands.guard");
        let fields = forms.fields(form).enumerate();
        for (index, field) in fields.filter(|it| it.1.kind == ClassKind::Registers) {
            let uses: &[Role] = match field.access {
                Access::In if guard == Some(index) => &[Role::Guard],
                Access::In => &[Role::Source],
                Access::Out => &[Role::Result],
                Access::InOut => &[Role::Source, Role::Result],
            };
            let all = forms.take(field, u128::MAX);
            let shift = forms.place(field, 1).trailing_zeros() % 128;
            let is_plain = forms.place(field, all) == u128::from(all) << shift
                && all.leading_zeros() >= shift % 64;
            for &role in uses {
                let own = RegisterField {
                    slots: self.slots_of(field.class) as u16,
                    is_high: shift >= 64,
                    shift: (shift % 64) as u8,
                    mask: all as u8,
                    count: forms.span(isa.cpu(), inst, field).min(LONGEST_SPAN) as u8,
                    role,
                };
                match is_plain {
                    true => plain.push(own),
                    false => others.push(RareRegister::Split(field, own)),
                }
            }
        }
        plain.sort_by_key(|it| it.role);
        let reads = info.implicit_reads(form).map(|it| (it, Role::Source));
        let implicit = reads.chain(info.implicit_writes(form).map(|it| (it, Role::Result)));
        others.extend(implicit.filter_map(|(register, role)| {
            let (first, count) = (self.slot(register.0)?, 1);
            let mask = roles::operand(&isa, form, "operands.predicate_mask");
            let mask = mask
                .map(|it| forms.field(form, it))
                .filter(|it| it.kind == ClassKind::Integer);
            Some(RareRegister::Implicit(Use { first, count, role }, mask))
        }));
        (plain, others)
    }

    #[cold]
    fn add_shape(&mut self, form: FormId, word: u128) -> usize {
        let (isa, inst) = (self.isa, self.inst(form, word, 0));
        let (forms, info, (fields, others)) = (isa.forms(), isa.info(), self.registers_of(&inst));
        let [reuse, hint] = self.flag_classes.each_ref().map(|classes| {
            let own = forms.fields(form).filter(|it| classes.contains(&it.class));
            own.fold(0, |bits, field| bits | forms.place(field, u64::MAX))
        });
        let spans = forms.fields(form).filter(|it| it.span != Program::TRUE);
        let deciding = Cell::new(spans.fold(0, |bits, it| bits | bits_read(&isa, &inst, it.span)));
        let bits_for = |attribute| bits_read(&isa, &inst, info.attribute_program(form, attribute));
        let value = |role: &str| {
            let found = self.attributes.iter().find(|it| it.0 == role);
            found.map_or(0, |&(_, attribute)| {
                deciding.set(deciding.get() | bits_for(attribute));
                isa.attribute(&inst, attribute)
            })
        };
        self.shapes.push(Shape {
            form,
            timing: Timing::new(value),
            reuse,
            hint,
            may_branch: bits_for(AttributeId::FLOW) != 0 || isa.flow(&inst) != Flow::Next,
            exits: value("exits") != 0,
            synchronizes: value("synchronizes") != 0,
            reallocates: value("reallocates") != 0,
            reads_block_z: value("reads_block_z") != 0,
            fields,
            others,
            deciding: deciding.get(),
            decided: word & deciding.get(),
            next: self.latest[form.index()],
        });
        self.latest[form.index()] = self.shapes.len() as u32;
        self.shapes.len() - 1
    }
}
