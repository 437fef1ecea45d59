//! Resolves `@` positions to bits of the word, through bindings and the windows of operand
//! definitions.

use super::Resolver;
use super::expression::Site;
use super::frames::{Frame, Frames};
use crate::syntax::MAX_NESTING;
use crate::syntax::source::Place;
use crate::syntax::tree::{Position, Positions, Value};

impl Resolver<'_> {
    /// The bits of the word that `positions` name in `frame`, low first.
    pub(super) fn positions(
        &mut self,
        scope: &Frames<'_>,
        positions: &Positions,
        frame: usize,
        depth: usize,
    ) -> Option<Vec<u8>> {
        let mut bits = Vec::new();
        for part in positions.parts.iter().rev() {
            let (site, mut own) = (Site::new(scope, frame), 0..0);
            match part {
                Position::Range(low, high) => own = self.bit_range(*low, *high, positions.place)?,
                Position::Computed(ends) => {
                    let (low, high) = (
                        self.constant(&ends[0], site)?,
                        self.constant(&ends[1], site)?,
                    );
                    own = self.bit_range(low, high, positions.place)?;
                }
                Position::Variable(name) => match self.bound(scope, name, frame)? {
                    (Value::Positions(inner), home) if depth < MAX_NESTING => {
                        bits.extend(self.positions(scope, inner, home, depth + 1)?);
                    }
                    (value, _) => return self.wrong_binding(name, value, "`@` and bit positions"),
                },
            }
            for bit in own {
                bits.push(self.within(&scope.frames[frame], bit, positions.place)?);
            }
            if bits.len() > 128 {
                return self.expected(positions.place, "at most 128 bits", "@0..127");
            }
        }
        Some(bits)
    }

    /// The bit of the word that is `bit` within the window of `frame`.
    fn within(&mut self, frame: &Frame<'_>, bit: u8, place: Place) -> Option<u8> {
        let Some(window) = &frame.window else {
            return Some(bit);
        };
        window.get(usize::from(bit)).copied().or_else(|| {
            let count = window.len();
            let message =
                format!("bit {bit} is outside the {count} bits that this operand is given");
            let hint =
                "where a definition is used with `@`, its own positions count within those, from 0";
            self.refuse(place, message, hint)
        })
    }
}
