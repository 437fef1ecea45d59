//! A form's encoding: pictures and positions, with every bit assigned exactly once.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::Resolver;
use super::expression::Site;
use super::frames::Frames;
use crate::model::{Encoding, Form, Operand, Settings};
use crate::syntax::source::Place;
use crate::syntax::tree::{Expr, Name, StatementKind, Value};

/// The low bits of `value` at the positions `bits`, low first.
pub(super) fn deposit(value: i64, bits: &[u8]) -> u128 {
    let place = |(&bit, index): (&u8, u32)| ((value >> index.min(63) & 1) as u128) << bit;
    bits.iter().zip(0..).map(place).fold(0, |all, it| all | it)
}

/// The set bits of `bits` as a message lists them: "bits 0..3, 7".
fn describe(mut bits: u128) -> String {
    let (mut runs, plural) = (Vec::new(), if bits.count_ones() == 1 { "" } else { "s" });
    while bits != 0 {
        let low = bits.trailing_zeros();
        let high = low + (bits >> low).trailing_ones() - 1;
        runs.push(match low == high {
            true => low.to_string(),
            false => format!("{low}..{high}"),
        });
        bits &= u128::MAX.unbounded_shl(high + 1);
    }
    format!("bit{plural} {}", runs.join(", "))
}

/// The bits of a form that are assigned so far.
#[derive(Default)]
pub(super) struct Layout {
    encoding: Encoding,
    /// Each set of assigned bits, with what assigns it.
    owners: Vec<(u128, Place)>,
    picture: Option<Place>,
    /// Where the instruction's name is.
    place: Place,
}

impl Resolver<'_> {
    /// Fixes the bits that statements fix, and gives operands the bits that statements place.
    pub(super) fn lay_out(&mut self, scope: &mut Frames<'_>) -> Option<Layout> {
        let (width, mut layout) = (self.stated_width(scope)?, Layout::default());
        layout.place = scope.place;
        layout.encoding.width = width.unwrap_or(self.model.settings.word);
        let statements = Vec::from_iter(scope.statements());
        let picture = statements.iter().rev().find_map(|(_, it)| match &it.kind {
            StatementKind::Picture(picture) => Some(picture),
            _ => None,
        });
        let mut whole = picture.map_or(Some(()), |it| self.picture(scope, it, width, &mut layout));
        for (frame, statement) in statements {
            let placed = self.place_bits(scope, frame, &statement.kind, &mut layout);
            whole = whole.and(placed);
        }
        whole.map(|()| layout)
    }

    /// Carries out a statement, if it is one that gives positions.
    fn place_bits(
        &mut self,
        scope: &mut Frames<'_>,
        frame: usize,
        kind: &StatementKind,
        layout: &mut Layout,
    ) -> Option<()> {
        use StatementKind::{Fixed, Ignored, Placement};
        let (Fixed(positions, _) | Ignored(positions, _) | Placement(_, positions)) = kind else {
            return Some(());
        };
        let (bits, place) = (self.positions(scope, positions, frame, 0)?, positions.place);
        let mask = match kind {
            Placement(path, _) => {
                let name = Name::new(path.text(), path.place);
                return self.place_name(scope, &name, frame, bits, layout);
            }
            Fixed(_, value) | Ignored(_, Some(value)) => {
                self.fix(scope, (value, frame), &bits, place, layout)?
            }
            _ => self.claim(&bits, place, layout)?,
        };
        match kind {
            Fixed(..) => layout.encoding.mask |= mask,
            _ => layout.encoding.ignored |= mask,
        }
        Some(())
    }

    /// Assigns the bits that `picture` draws. `width` is the width that the form states.
    fn picture(
        &mut self,
        scope: &mut Frames<'_>,
        picture: &Name,
        width: Option<u8>,
        layout: &mut Layout,
    ) -> Option<()> {
        let signs = picture.text.char_indices().rev().filter(|it| it.1 != ' ');
        let drawn = self.width(signs.clone().count() as i64, picture.place)?;
        if width.map_or(drawn % self.model.settings.cell.bits != 0, |width| {
            width != drawn
        }) {
            let wanted = width.map_or(self.whole_cells(), |it| it.to_string());
            let message = format!("this picture has {drawn} bits, not {wanted}");
            let hint = "draw every bit; groups of four make them easy to count";
            return self.refuse(picture.place, message, hint);
        }
        (layout.encoding.width, layout.picture) = (drawn, Some(picture.place));
        // For each sign, the stretch of the picture that has it, and its bits.
        let mut kinds = IndexMap::<char, (Place, Vec<u8>), FxBuildHasher>::default();
        for ((offset, sign), bit) in signs.zip(0..) {
            let start = picture.place.start + offset as u32;
            let (place, bits) = kinds.entry(sign).or_insert((picture.place, Vec::new()));
            place.start = start;
            if bits.is_empty() {
                place.end = start + 1;
            }
            bits.push(bit);
        }
        let mut whole = Some(());
        for (sign, (place, bits)) in kinds.into_iter().filter(|kind| kind.0 != '?') {
            if sign.is_ascii_alphabetic() {
                let name = Name::new(sign, place);
                whole = self.place_name(scope, &name, 0, bits, layout).and(whole);
                continue;
            }
            let mask = self.claim(&bits, picture.place, layout)?;
            match sign {
                '-' => layout.encoding.ignored |= mask,
                '.' => layout.encoding.framing |= mask,
                _ => layout.encoding.mask |= mask,
            }
            layout.encoding.value |= if sign == '1' { mask } else { 0 };
        }
        whole
    }

    /// Gives `bits` to the operand or the binding with this name.
    fn place_name(
        &mut self,
        scope: &mut Frames<'_>,
        name: &Name,
        frame: usize,
        bits: Vec<u8>,
        layout: &mut Layout,
    ) -> Option<()> {
        let Name { text, place } = name;
        if let Some(index) = scope.operand(text, frame) {
            let operand = &mut scope.operands[index];
            if !operand.bits.is_empty() {
                self.report
                    .error(*place, format!("the operand `{text}` is placed twice"))
                    .label(operand.place, "this operand")
                    .hint("give its bits in one place; a split field is written `@31,7..10`");
                return None;
            }
            operand.bits = bits;
            return Some(());
        }
        let Some((Value::Expr(value), home)) = scope.binding(text, frame) else {
            let hint = format!("name an operand `{text}`, or bind it as in `{text} = 0`");
            self.report
                .error(*place, format!("nothing gives the bits of `{text}`"))
                .label(layout.place, "in this instruction")
                .hint(hint);
            return None;
        };
        layout.encoding.mask |= self.fix(scope, (value, home), &bits, *place, layout)?;
        Some(())
    }

    /// Claims `bits` and gives them the value of `expr`. The result is their mask.
    fn fix(
        &mut self,
        scope: &Frames<'_>,
        (expr, frame): (&Expr, usize),
        bits: &[u8],
        place: Place,
        layout: &mut Layout,
    ) -> Option<u128> {
        let value = self.constant(expr, Site::new(scope, frame))?;
        let count = bits.len();
        if count < 64 && !matches!(value >> count, 0 | -1) {
            let bound = expr.name().and_then(|it| scope.binding(&it.text, frame));
            let written = bound.map_or(expr.place, |it| it.0.place());
            let most = (1u64 << count) - 1;
            self.report
                .error(written, format!("{value} does not fit in {count} bits"))
                .label(place, "these bits")
                .hint(format!("the greatest value that fits is {most}"));
            return None;
        }
        layout.encoding.value |= deposit(value, bits);
        self.claim(bits, place, layout)
    }

    /// Notes that what stands at `place` assigns `bits`, which nothing else may. Gives their mask.
    fn claim(&mut self, bits: &[u8], place: Place, layout: &mut Layout) -> Option<u128> {
        let (mask, width) = (deposit(-1, bits), layout.encoding.width);
        let outside = mask & u128::MAX.unbounded_shl(width.into());
        let other = layout.owners.iter().copied().find(|it| it.0 & mask != 0);
        layout.owners.push((mask, place));
        if outside != 0 {
            let message = format!(
                "an instruction of {width} bits has no {}",
                describe(outside)
            );
            let hint = "bits are numbered from 0; `width` or a picture sets another length";
            self.complain(place, message, hint);
        } else if let Some((taken, other)) = other {
            self.report
                .error(place, format!("{} assigned twice", subject(taken & mask)))
                .label(other, "also assigned here")
                .label(layout.place, "in this instruction")
                .hint("give each bit to one operand or one fixed value");
        } else if mask.count_ones() as usize != bits.len() {
            self.complain(place, "these positions repeat a bit", "list each bit once");
        } else {
            return Some(mask);
        }
        None
    }

    /// Adds the operands to `layout` and checks that no bit is left.
    pub(super) fn encoding(
        &mut self,
        scope: &Frames<'_>,
        mut layout: Layout,
        in_space: bool,
    ) -> Option<Encoding> {
        let mut whole = Some(());
        let operands = scope.operands.iter();
        for operand in operands.filter(|it| !it.fixed && it.follows.is_none()) {
            let claimed = self.claim(&operand.bits, operand.place, &mut layout);
            whole = whole
                .and(claimed)
                .and(self.fits_field(operand, layout.place));
        }
        whole?;
        let mut encoding = layout.encoding;
        if !encoding.width.is_multiple_of(self.model.settings.cell.bits) && !in_space {
            let message = format!("this instruction has {} bits", encoding.width);
            let hint = format!(
                "outside a `space`, an instruction is {}",
                self.whole_cells()
            );
            return self.refuse(layout.place, message, hint);
        }
        let all = u128::MAX >> (128 - encoding.width);
        let left = layout.owners.iter().fold(all, |left, it| left & !it.0);
        if let Some((Value::Expr(value), frame)) = scope.binding("rest", 0) {
            encoding.mask |= left;
            if self.constant(value, Site::new(scope, frame))? != 0 {
                encoding.value |= left;
            }
        } else if left != 0 {
            let message = format!("{} not assigned", subject(left));
            let hint = "fix them as in `@0..3 = 0`, `ignore` them, or add `rest = 0`";
            return self.refuse(layout.picture.unwrap_or(layout.place), message, hint);
        }
        Some(encoding)
    }

    /// What messages call a length that fills whole addresses.
    fn whole_cells(&self) -> String {
        match self.model.settings.cell.bits {
            8 => "a whole number of bytes".to_owned(),
            bits => format!("a whole number of cells of {bits} bits"),
        }
    }

    /// Moves the bits of `form` from where they are drawn to where they are stored: with the words
    /// in their order, and with zeros above each cell that does not fill its bytes.
    pub(super) fn store_bits(&mut self, form: &mut Form) -> Option<()> {
        let Settings {
            word,
            cell,
            swaps_words,
            ..
        } = self.model.settings;
        let Some(encoding) = form
            .encoding
            .as_mut()
            .filter(|_| swaps_words || cell.bits % 8 != 0)
        else {
            return Some(());
        };
        let (width, room) = (encoding.width, 8 * cell.bytes() as u8);
        let stored = (width / cell.bits).saturating_mul(room);
        let hint = match stored {
            129.. => format!("it may have at most {} cells", 128 / room),
            _ if swaps_words && !width.is_multiple_of(word) => {
                format!("with a `word_order`, it is a whole number of words of {word} bits")
            }
            _ => String::new(),
        };
        if !hint.is_empty() {
            return self.refuse(
                form.place,
                format!("this instruction has {width} bits"),
                hint,
            );
        }
        let moved = |mut bit: u8| {
            if swaps_words {
                bit = width - word - bit / word * word + bit % word;
            }
            bit / cell.bits * room + bit % cell.bits
        };
        let spread =
            |bits: u128| (0..width).fold(0, |all, bit| all | (bits >> bit & 1) << moved(bit));
        let padding = u128::MAX >> (128 - stored) & !spread(u128::MAX);
        *encoding = Encoding {
            width: stored,
            mask: spread(encoding.mask) | padding,
            value: spread(encoding.value),
            ignored: spread(encoding.ignored),
            framing: spread(encoding.framing),
        };
        for bit in form.operands.iter_mut().flat_map(|it| &mut it.bits) {
            *bit = moved(*bit);
        }
        Some(())
    }

    /// Checks that `operand` has as many bits as its class needs.
    fn fits_field(&mut self, operand: &Operand, instruction: Place) -> Option<()> {
        let (class, given) = (self.model.class(operand.class), operand.bits.len());
        let needed = usize::from(class.width);
        if given == needed || class.is_named() && !class.produced && (needed..=16).contains(&given)
        {
            return Some(());
        }
        let (name, class, last) = (&operand.name, &class.name, needed.saturating_sub(1));
        let message =
            format!("the operand `{name}` has {given} bits, but `{class}` needs {needed}");
        self.report
            .error(operand.place, message)
            .label(instruction, "in this instruction")
            .hint(match given {
                0 => format!("draw it in the picture, or place it as in `{name} @0..{last}`"),
                _ => "change its bits or its class".to_owned(),
            });
        None
    }
}

/// `bits` as the start of a sentence: "bit 3 is" or "bits 0..3 are".
fn subject(bits: u128) -> String {
    let verb = if bits.count_ones() == 1 { "is" } else { "are" };
    format!("{} {verb}", describe(bits))
}
