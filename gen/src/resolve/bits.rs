//! A form's encoding: pictures and positions, with every bit assigned exactly once.

use super::Lowering;
use super::expression::Site;
use super::frames::Frames;
use crate::model::{Encoding, Operand};
use crate::syntax::source::Place;
use crate::syntax::tree::{Expr, Name, StatementKind, Value};

/// The low bits of `value` at the positions `bits`, low first.
pub(super) fn deposit(value: i64, bits: &[u8]) -> u128 {
    let placed = bits
        .iter()
        .enumerate()
        .map(|(index, &bit)| (((value >> index.min(63)) & 1) as u128) << bit);
    placed.fold(0, |word, bit| word | bit)
}

/// `bits` as positions are written, lowest first.
fn describe(mut bits: u128) -> String {
    let (mut runs, plural) = (Vec::new(), if bits.count_ones() == 1 { "" } else { "s" });
    while bits != 0 {
        let low = bits.trailing_zeros();
        let high = low + (bits >> low).trailing_ones() - 1;
        runs.push(if low == high {
            low.to_string()
        } else {
            format!("{low}..{high}")
        });
        bits &= u128::MAX.unbounded_shl(high + 1);
    }
    format!("bit{plural} {}", runs.join(", "))
}

/// The bits assigned so far, and by what.
pub(super) struct Layout {
    encoding: Encoding,
    owners: Vec<(u128, Place)>,
    picture: Option<Place>,
    /// The instruction's name.
    place: Place,
}

impl Lowering<'_> {
    /// Fixes the bits that statements fix, and gives operands the bits that statements place.
    pub(super) fn lay_out(
        &mut self,
        scope: &mut Frames<'_>,
        width: Option<u8>,
        place: Place,
    ) -> Option<Layout> {
        let mut layout = Layout {
            encoding: Encoding::default(),
            owners: Vec::new(),
            picture: None,
            place,
        };
        layout.encoding.width = width.unwrap_or(self.model.settings.word);
        let statements: Vec<_> = scope.statements().collect();
        let picture = statements
            .iter()
            .rev()
            .find_map(|(_, statement)| match &statement.kind {
                StatementKind::Picture(picture) => Some(picture),
                _ => None,
            });
        let mut whole = picture.map_or(Some(()), |picture| {
            self.picture(scope, picture, width, &mut layout)
        });
        for (frame, statement) in statements {
            whole = self
                .place_bits(scope, frame, &statement.kind, &mut layout)
                .and(whole);
        }
        whole.map(|()| layout)
    }

    fn place_bits(
        &mut self,
        scope: &mut Frames<'_>,
        frame: usize,
        kind: &StatementKind,
        layout: &mut Layout,
    ) -> Option<()> {
        match kind {
            StatementKind::Fixed(positions, value) => {
                let bits = self.positions(scope, positions, frame, 0)?;
                layout.encoding.mask |=
                    self.fix(scope, (value, frame), &bits, positions.place, layout)?;
            }
            StatementKind::Ignored(positions, value) => {
                let bits = self.positions(scope, positions, frame, 0)?;
                layout.encoding.ignored |= match value {
                    Some(value) => {
                        self.fix(scope, (value, frame), &bits, positions.place, layout)?
                    }
                    None => self.claim(&bits, positions.place, layout)?,
                };
            }
            StatementKind::Placement(path, positions) => {
                let bits = self.positions(scope, positions, frame, 0)?;
                self.place_name(
                    scope,
                    &Name {
                        text: path.text(),
                        place: path.place,
                    },
                    frame,
                    bits,
                    layout,
                )?;
            }
            _ => {}
        }
        Some(())
    }

    fn picture(
        &mut self,
        scope: &mut Frames<'_>,
        picture: &Name,
        width: Option<u8>,
        layout: &mut Layout,
    ) -> Option<()> {
        let signs: Vec<_> = picture
            .text
            .bytes()
            .enumerate()
            .filter(|it| it.1 != b' ')
            .rev()
            .collect();
        let drawn = self.width(signs.len() as i64, picture.place)?;
        if width.map_or(drawn % 8 != 0, |width| width != drawn) {
            let wanted = width.map_or("a whole number of bytes".to_owned(), |width| {
                width.to_string()
            });
            self.report
                .error(
                    picture.place,
                    format!("this picture has {drawn} bits, not {wanted}"),
                )
                .hint("draw every bit; groups of four make them easy to count");
            return None;
        }
        (layout.encoding.width, layout.picture) = (drawn, Some(picture.place));
        let mut kinds: Vec<(u8, Place, Vec<u8>)> = Vec::new();
        for (bit, &(offset, sign)) in signs.iter().enumerate() {
            let start = picture.place.start + offset as u32;
            match kinds.iter_mut().find(|kind| kind.0 == sign) {
                Some((_, place, bits)) => {
                    place.start = start;
                    bits.push(bit as u8);
                }
                None => kinds.push((
                    sign,
                    Place {
                        start,
                        end: start + 1,
                        ..picture.place
                    },
                    vec![bit as u8],
                )),
            }
        }
        let mut whole = Some(());
        for (sign, place, bits) in kinds.into_iter().filter(|kind| kind.0 != b'?') {
            if sign.is_ascii_alphabetic() {
                let name = Name {
                    text: char::from(sign).into(),
                    place,
                };
                whole = self.place_name(scope, &name, 0, bits, layout).and(whole);
                continue;
            }
            let (mask, encoding) = (
                self.claim(&bits, picture.place, layout)?,
                &mut layout.encoding,
            );
            match sign {
                b'-' => encoding.ignored |= mask,
                b'.' => encoding.framing |= mask,
                b'0' => encoding.mask |= mask,
                _ => {
                    (encoding.mask, encoding.value) = (encoding.mask | mask, encoding.value | mask)
                }
            }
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
        if let Some(index) = scope.operand(&name.text, frame) {
            let operand = &mut scope.operands[index];
            if !operand.bits.is_empty() {
                self.report
                    .error(
                        name.place,
                        format!("the operand `{}` is placed twice", name.text),
                    )
                    .label(operand.place, "this operand")
                    .hint("give its bits in one place; a split field is written `@31,7..10`");
                return None;
            }
            operand.bits = bits;
            return Some(());
        }
        let Some((Value::Expr(value), home)) = scope.binding(&name.text, frame) else {
            self.report
                .error(
                    name.place,
                    format!("nothing gives the bits of `{}`", name.text),
                )
                .label(layout.place, "in this instruction")
                .hint(format!(
                    "name an operand `{0}`, or bind it as in `{0} = 0`",
                    name.text
                ));
            return None;
        };
        layout.encoding.mask |= self.fix(scope, (value, home), &bits, name.place, layout)?;
        Some(())
    }

    fn fix(
        &mut self,
        scope: &Frames<'_>,
        (expr, frame): (&Expr, usize),
        bits: &[u8],
        place: Place,
        layout: &mut Layout,
    ) -> Option<u128> {
        let value = self.constant(expr, Site::new(scope, frame))?;
        if bits.len() < 64 && !matches!(value >> bits.len(), 0 | -1) {
            let bound = expr
                .name()
                .and_then(|name| scope.binding(&name.text, frame));
            self.report
                .error(
                    bound.map_or(expr.place, |it| it.0.place()),
                    format!("{value} does not fit in {} bits", bits.len()),
                )
                .label(place, "these bits")
                .hint(format!(
                    "the greatest value that fits is {}",
                    (1u64 << bits.len()) - 1
                ));
            return None;
        }
        layout.encoding.value |= deposit(value, bits);
        self.claim(bits, place, layout)
    }

    fn claim(&mut self, bits: &[u8], place: Place, layout: &mut Layout) -> Option<u128> {
        let (mask, width) = (deposit(-1, bits), layout.encoding.width);
        let outside = mask & u128::MAX.unbounded_shl(width.into());
        let other = layout
            .owners
            .iter()
            .find(|owner| owner.0 & mask != 0)
            .copied();
        layout.owners.push((mask, place));
        if outside != 0 {
            self.report
                .error(
                    place,
                    format!(
                        "an instruction of {width} bits has no {}",
                        describe(outside)
                    ),
                )
                .hint("bits are numbered from 0; `width` or a picture sets another length");
        } else if let Some((taken, other)) = other {
            self.report
                .error(place, format!("{} assigned twice", subject(taken & mask)))
                .label(other, "also assigned here")
                .label(layout.place, "in this instruction")
                .hint("give each bit to one operand or one fixed value");
        } else if mask.count_ones() as usize != bits.len() {
            self.report
                .error(place, "these positions repeat a bit")
                .hint("list each bit once");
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
        for operand in scope
            .operands
            .iter()
            .filter(|it| !it.fixed && it.follows.is_none())
        {
            let claimed = self.claim(&operand.bits, operand.place, &mut layout);
            whole = self
                .fits_field(operand, layout.place)
                .and(claimed)
                .and(whole);
        }
        whole?;
        let mut encoding = layout.encoding;
        if !encoding.width.is_multiple_of(8) && !in_space {
            self.report
                .error(
                    layout.place,
                    format!("this instruction has {} bits", encoding.width),
                )
                .hint("outside a `space`, an instruction is a whole number of bytes");
            return None;
        }
        let left = layout
            .owners
            .iter()
            .fold(u128::MAX >> (128 - encoding.width), |left, it| left & !it.0);
        match scope.binding("rest", 0) {
            Some((Value::Expr(value), frame)) => {
                encoding.mask |= left;
                encoding.value |= if self.constant(value, Site::new(scope, frame))? == 0 {
                    0
                } else {
                    left
                };
            }
            _ if left != 0 => {
                self.report
                    .error(
                        layout.picture.unwrap_or(layout.place),
                        format!("{} not assigned", subject(left)),
                    )
                    .hint("fix them as in `@0..3 = 0`, `ignore` them, or add `rest = 0`");
                return None;
            }
            _ => {}
        }
        Some(encoding)
    }

    fn fits_field(&mut self, operand: &Operand, instruction: Place) -> Option<()> {
        let (class, given) = (self.model.class(operand.class), operand.bits.len());
        let needed = usize::from(class.width);
        if given == needed || class.is_named() && !class.produced && (needed..=16).contains(&given)
        {
            return Some(());
        }
        let name = &operand.name;
        self.report
            .error(
                operand.place,
                format!(
                    "the operand `{name}` has {given} bits, but `{}` needs {needed}",
                    class.name
                ),
            )
            .label(instruction, "in this instruction")
            .hint(match given {
                0 => format!(
                    "draw it in the picture, or place it as in `{name} @0..{}`",
                    needed - 1
                ),
                _ => "change its bits or its class".to_owned(),
            });
        None
    }
}

fn subject(bits: u128) -> String {
    format!(
        "{} {}",
        describe(bits),
        if bits.count_ones() == 1 { "is" } else { "are" }
    )
}
