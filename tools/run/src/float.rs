//! IEEE 754 arithmetic in software, with every rounding mode and exception.
//!
//! Each operation works out its exact result as a 128-bit significand, whose lowest bit stands for
//! all that was lost, and [`Rounding::pack`] rounds that once. `rustc_apfloat` would not do: it has
//! no square root, and detects underflow by neither of the standard's rules.

use isagen_runtime::tables::behaviour::FloatOp;

use crate::arithmetic::Alu;

const INEXACT: u8 = 1;
const UNDERFLOW_AFTER_ROUNDING: u8 = 2;
const OVERFLOW: u8 = 4;
const DIVISION_BY_ZERO: u8 = 8;
const INVALID: u8 = 16;
const UNDERFLOW_BEFORE_ROUNDING: u8 = 32;

/// The number of rounding modes.
pub const MODES: i64 = 5;
/// A scale past this makes every finite float overflow or vanish.
pub const MAX_SCALE: i64 = 1 << 20;

/// An operation, with the widths of its first argument and of its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operation {
    pub op: FloatOp,
    pub from: u8,
    pub to: u8,
}

/// A binary format, by its width.
#[derive(Clone, Copy)]
struct Format(u8);

impl Format {
    /// The bits of the fraction.
    fn fraction(self) -> i32 {
        match self.0 {
            16 => 10,
            32 => 23,
            _ => 52,
        }
    }

    fn sign(self, negative: bool) -> u64 {
        u64::from(negative) << (self.0 - 1)
    }

    fn infinity(self) -> u64 {
        self.sign(true) - (1 << self.fraction())
    }

    /// The exponent of the lowest bit of a subnormal number.
    fn least_exponent(self) -> i32 {
        2 - (1 << (i32::from(self.0) - 2 - self.fraction())) - self.fraction()
    }

    fn unpack(self, bits: i64) -> Number {
        let (bits, fraction) = (bits as u64, self.fraction());
        let (negative, magnitude) = (bits & self.sign(true) != 0, bits & (self.sign(true) - 1));
        let steps = ((magnitude >> fraction) as i32 - 1).max(0);
        match magnitude.cmp(&self.infinity()) {
            std::cmp::Ordering::Greater => Number::Nan {
                signals: magnitude >> (fraction - 1) & 1 == 0,
            },
            std::cmp::Ordering::Equal => Number::Infinite { negative },
            std::cmp::Ordering::Less => Number::Finite(Finite {
                negative,
                significand: (magnitude - ((steps as u64) << fraction)).into(),
                exponent: self.least_exponent() + steps,
            }),
        }
    }
}

/// The number `significand * 2^exponent`, which may be zero.
#[derive(Clone, Copy)]
struct Finite {
    negative: bool,
    significand: u128,
    exponent: i32,
}

impl Finite {
    /// The same number, with the highest bit of its significand at position 125.
    fn normalised(self) -> Self {
        let shift = self.significand.leading_zeros() - 2;
        Self {
            significand: self.significand << shift,
            exponent: self.exponent - shift as i32,
            ..self
        }
    }
}

#[derive(Clone, Copy)]
enum Number {
    Finite(Finite),
    Infinite { negative: bool },
    Nan { signals: bool },
}

/// The result of an invalid operation.
const INVALID_RESULT: Number = Number::Nan { signals: true };

impl Number {
    fn is_negative(self) -> bool {
        matches!(
            self,
            Self::Finite(Finite { negative: true, .. }) | Self::Infinite { negative: true }
        )
    }

    fn with_sign(self, negative: bool) -> Self {
        match self {
            Self::Finite(finite) => Self::Finite(Finite { negative, ..finite }),
            Self::Infinite { .. } => Self::Infinite { negative },
            nan => nan,
        }
    }

    fn is_zero(self) -> bool {
        matches!(self, Self::Finite(Finite { significand: 0, .. }))
    }

    /// The NaN that an operation on the two gives, if either is one.
    fn either_nan(self, other: Self) -> Option<Self> {
        match (self, other) {
            (Self::Nan { signals: true }, _) | (_, Self::Nan { signals: true }) => {
                Some(INVALID_RESULT)
            }
            (nan @ Self::Nan { .. }, _) | (_, nan @ Self::Nan { .. }) => Some(nan),
            _ => None,
        }
    }

    fn times(self, other: Self) -> Self {
        let negative = self.is_negative() != other.is_negative();
        self.either_nan(other).unwrap_or(match (self, other) {
            (Self::Finite(a), Self::Finite(b)) => Self::Finite(Finite {
                negative,
                significand: a.significand * b.significand,
                exponent: a.exponent + b.exponent,
            }),
            _ if self.is_zero() || other.is_zero() => INVALID_RESULT,
            _ => Self::Infinite { negative },
        })
    }

    fn square_root(self) -> Self {
        match self {
            _ if self.is_zero() => self,
            _ if self.is_negative() => INVALID_RESULT,
            Self::Finite(finite) => {
                let finite = finite.normalised();
                let square = finite.significand << (finite.exponent & 1);
                let root = square.isqrt();
                let significand = root | u128::from(root * root != square);
                Self::Finite(Finite {
                    significand,
                    exponent: finite.exponent >> 1,
                    ..finite
                })
            }
            _ => self,
        }
    }
}

/// A rounding mode, and the exceptions so far.
struct Rounding {
    mode: u8,
    raised: u8,
}

impl Rounding {
    const DOWN: u8 = 2;

    /// Whether a magnitude is rounded up. `lost` is what it loses, as a fraction of 2^128.
    fn goes_up(&self, negative: bool, is_odd: bool, lost: u128) -> bool {
        const HALF: u128 = 1 << 127;
        match self.mode {
            0 => lost > HALF || lost == HALF && is_odd,
            1 => false,
            Self::DOWN => lost != 0 && negative,
            3 => lost != 0 && !negative,
            _ => lost >= HALF,
        }
    }

    /// The magnitude of `number` in units of `2^unit`, and whether that is inexact. It has to fit.
    fn in_units(&self, number: Finite, unit: i32) -> (u128, bool) {
        let (whole, lost) = match unit - number.exponent {
            shift @ ..=0 => (number.significand << -shift, 0),
            shift @ 1..128 => (
                number.significand >> shift,
                number.significand << (128 - shift),
            ),
            _ => (0, number.significand.min(1)),
        };
        (
            whole + u128::from(self.goes_up(number.negative, whole & 1 == 1, lost)),
            lost != 0,
        )
    }

    fn pack(&mut self, number: Number, format: Format) -> u64 {
        let (sign, fraction) = (format.sign(number.is_negative()), format.fraction());
        let finite = match number {
            Number::Finite(finite) if finite.significand != 0 => finite,
            Number::Finite(_) => return sign,
            Number::Infinite { .. } => return sign | format.infinity(),
            Number::Nan { signals } => {
                self.raised |= if signals { INVALID } else { 0 };
                return format.infinity() | 1 << (fraction - 1);
            }
        };
        // The exponent of the last place, were the format's exponents unbounded.
        let unit = finite.exponent + finite.significand.ilog2() as i32 - fraction;
        let least = format.least_exponent();
        let (rounded, is_inexact) = self.in_units(finite, unit.max(least));
        let magnitude = (((unit.max(least) - least) as u128) << fraction) + rounded;
        if magnitude >= format.infinity().into() {
            self.raised |= OVERFLOW | INEXACT;
            return sign
                | (format.infinity() - u64::from(!self.goes_up(finite.negative, true, u128::MAX)));
        }
        if is_inexact {
            self.raised |= INEXACT;
            if unit < least {
                let carries = unit + 1 == least && self.in_units(finite, unit).0 == 2 << fraction;
                self.raised |=
                    UNDERFLOW_BEFORE_ROUNDING | if carries { 0 } else { UNDERFLOW_AFTER_ROUNDING };
            }
        }
        sign | magnitude as u64
    }

    fn sum(&self, a: Number, b: Number) -> Number {
        let opposed = a.is_negative() != b.is_negative();
        let (a, b) = match (a.either_nan(b), a, b) {
            (Some(nan), ..) => return nan,
            (_, Number::Infinite { .. }, Number::Infinite { .. }) if opposed => {
                return INVALID_RESULT;
            }
            _ if a.is_zero() && b.is_zero() && opposed => {
                return a.with_sign(self.mode == Self::DOWN);
            }
            _ if a.is_zero() => return b,
            (_, Number::Finite(x), Number::Finite(y)) if !b.is_zero() => {
                (x.normalised(), y.normalised())
            }
            (_, _, Number::Infinite { .. }) => return b,
            _ => return a,
        };
        let a_is_larger = (a.exponent, a.significand) > (b.exponent, b.significand);
        let (large, small) = if a_is_larger { (a, b) } else { (b, a) };
        let shift = (large.exponent - small.exponent).min(127);
        let kept = small.significand >> shift;
        let aligned = kept | u128::from(kept << shift != small.significand);
        let significand = if opposed {
            large.significand - aligned
        } else {
            large.significand + aligned
        };
        let negative = if significand == 0 {
            self.mode == Self::DOWN
        } else {
            large.negative
        };
        Number::Finite(Finite {
            negative,
            significand,
            exponent: large.exponent,
        })
    }

    fn quotient(&mut self, a: Number, b: Number) -> Number {
        let negative = a.is_negative() != b.is_negative();
        let zero = Number::Finite(Finite {
            negative,
            significand: 0,
            exponent: 0,
        });
        match (a.either_nan(b), a, b) {
            (Some(nan), ..) => nan,
            (_, Number::Infinite { .. }, Number::Infinite { .. }) => INVALID_RESULT,
            _ if a.is_zero() && b.is_zero() => INVALID_RESULT,
            (_, _, Number::Infinite { .. }) => zero,
            _ if a.is_zero() => zero,
            (_, Number::Finite(_), _) if b.is_zero() => {
                self.raised |= DIVISION_BY_ZERO;
                Number::Infinite { negative }
            }
            (_, Number::Finite(a), Number::Finite(b)) => {
                let a = a.normalised();
                let whole = a.significand / b.significand;
                let significand = whole | u128::from(whole * b.significand != a.significand);
                Number::Finite(Finite {
                    negative,
                    significand,
                    exponent: a.exponent - b.exponent,
                })
            }
            _ => Number::Infinite { negative },
        }
    }

    /// `number` as an integer from `least` to `greatest`.
    fn integer(&mut self, number: Number, least: i128, greatest: i128) -> u64 {
        let (magnitude, is_inexact) = match number {
            Number::Finite(finite) if finite.exponent <= 64 => self.in_units(finite, 0),
            Number::Nan { .. } => {
                self.raised |= INVALID;
                return 0;
            }
            _ => (1 << 100, false),
        };
        let value = if number.is_negative() {
            -(magnitude as i128)
        } else {
            magnitude as i128
        };
        let nearest = value.clamp(least, greatest);
        self.raised |= if nearest == value {
            u8::from(is_inexact)
        } else {
            INVALID
        };
        nearest as u64
    }
}

impl Operation {
    /// The result, extended with its top bit, and the exceptions. `control` is the rounding mode,
    /// plus 256 times the power of two by which a multiply-add scales.
    pub fn apply(self, [a, b, c]: [i64; 3], control: i64) -> (i64, u8) {
        let mut rounding = Rounding {
            mode: control as u8,
            raised: 0,
        };
        let number = |bits| Format(self.from).unpack(bits);
        let whole = |negative, magnitude: u64| {
            Number::Finite(Finite {
                negative,
                significand: magnitude.into(),
                exponent: 0,
            })
        };
        let finish =
            |bits: u64, raised| (Alu::SignExtend.apply(bits as i64, self.to.into()), raised);
        let exact = match self.op {
            FloatOp::Add => rounding.sum(number(a), number(b)),
            FloatOp::Subtract => {
                rounding.sum(number(a), number(b).with_sign(!number(b).is_negative()))
            }
            FloatOp::Multiply => number(a).times(number(b)),
            FloatOp::Divide => rounding.quotient(number(a), number(b)),
            FloatOp::SquareRoot => number(a).square_root(),
            FloatOp::MultiplyAdd => match rounding.sum(number(a).times(number(b)), number(c)) {
                Number::Finite(it) => Number::Finite(Finite {
                    exponent: it.exponent + (control >> 8) as i32,
                    ..it
                }),
                other => other,
            },
            FloatOp::Convert => number(a),
            FloatOp::FromSigned => whole(a < 0, a.unsigned_abs()),
            FloatOp::FromUnsigned => whole(false, a as u64 & u64::MAX >> (64 - self.from)),
            FloatOp::ToSigned | FloatOp::ToUnsigned => {
                let least = if self.op == FloatOp::ToSigned {
                    -1 << (self.to - 1)
                } else {
                    0
                };
                let bits = rounding.integer(number(a), least, least + (1 << self.to) - 1);
                return finish(bits, rounding.raised);
            }
        };
        let bits = rounding.pack(exact, Format(self.to));
        finish(bits, rounding.raised)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn double(op: FloatOp, arguments: [f64; 3], mode: i64) -> (f64, u8) {
        let operation = Operation {
            op,
            from: 64,
            to: 64,
        };
        let (bits, raised) = operation.apply(arguments.map(|it| it.to_bits() as i64), mode);
        (f64::from_bits(bits as u64), raised)
    }

    #[test]
    fn rounding_to_nearest_agrees_with_the_host() {
        let mut random = fastrand::Rng::with_seed(1);
        let exponents = [
            0, 1, 2, 52, 500, 970, 1022, 1023, 1024, 1076, 2045, 2046, 2047,
        ];
        for _ in 0..50_000 {
            let [a, b, c] = [(); 3].map(|()| {
                let fraction = (random.u64(..) >> random.u32(12..64))
                    ^ (u64::from(random.bool()) * (u64::MAX >> 12));
                let exponent: u64 = exponents[random.usize(..exponents.len())];
                f64::from_bits(u64::from(random.bool()) << 63 | exponent << 52 | fraction)
            });
            for (op, expected) in [
                (FloatOp::Add, a + b),
                (FloatOp::Subtract, a - b),
                (FloatOp::Multiply, a * b),
                (FloatOp::Divide, a / b),
                (FloatOp::SquareRoot, a.sqrt()),
                (FloatOp::MultiplyAdd, a.mul_add(b, c)),
            ] {
                let (got, _) = double(op, [a, b, c], 0);
                let agrees =
                    got.to_bits() == expected.to_bits() || got.is_nan() && expected.is_nan();
                assert!(agrees, "{op:?} of {a:e}, {b:e} and {c:e} gave {got:e}");
            }
        }
    }

    #[test]
    fn a_tie_goes_where_each_mode_says() {
        let (half, next) = (f64::EPSILON / 2.0, 1.0 + f64::EPSILON);
        let sums = [0, 1, 2, 3, 4].map(|mode| double(FloatOp::Add, [-1.0, -half, 0.0], mode));
        assert_eq!(
            sums,
            [-1.0, -1.0, -next, -1.0, -next].map(|it| (it, INEXACT))
        );
    }

    #[test]
    fn the_two_rules_for_tininess_differ_just_below_the_least_normal_number() {
        // The product is the least normal number times 1 - 2^-104, which rounds up to it.
        let factors = [
            1.0 - f64::EPSILON,
            f64::MIN_POSITIVE * (1.0 + f64::EPSILON),
            0.0,
        ];
        let expected = (f64::MIN_POSITIVE, INEXACT | UNDERFLOW_BEFORE_ROUNDING);
        assert_eq!(double(FloatOp::Multiply, factors, 0), expected);
    }
}
